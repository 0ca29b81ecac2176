//! How an agent hands a job to a shepherd, and learns that the shepherd can take another.
//!
//! They share a socket that is the shepherd's standard input. A shepherd exits when the agent closes its end.

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use std::ffi::OsStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

/// The agent's end, and the shepherd's standard input.
pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(net::AddressFamily::UNIX, net::SocketType::SEQPACKET, net::SocketFlags::CLOEXEC, None)?)
}

fn send(socket: impl AsFd, bytes: &[u8], listener: &UnixListener) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let passed = [listener.as_fd()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&passed));
    net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, net::SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Returns how many bytes came with the listener.
fn receive(socket: impl AsFd, bytes: &mut [u8]) -> io::Result<(usize, UnixListener)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let got = net::recvmsg(socket, &mut [IoSliceMut::new(bytes)], &mut control, net::RecvFlags::CMSG_CLOEXEC)?;
    let passed = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut passed) => passed.next(),
        _ => None,
    });
    Ok((got.bytes, passed.ok_or(io::ErrorKind::UnexpectedEof)?.into()))
}

/// The listener stays open on its way, so the job's socket answers from now until a shepherd is done with it.
pub fn hand_over(socket: impl AsFd, record: &Path, listener: &UnixListener) -> io::Result<()> {
    send(socket, record.as_os_str().as_bytes(), listener)
}

/// None once the agent has no more.
pub(crate) fn next_job(socket: impl AsFd) -> Option<(PathBuf, UnixListener)> {
    let mut path = [0; nix::libc::PATH_MAX as usize];
    let (length, listener) = receive(socket, &mut path).ok()?;
    Some((OsStr::from_bytes(&path[..length]).into(), listener))
}

/// Returns whether the agent is still there.
pub(crate) fn say_free(socket: impl AsFd) -> bool {
    net::send(socket, &[0], net::SendFlags::NOSIGNAL).is_ok()
}

/// False if the shepherd has exited instead.
pub fn hear_free(socket: impl AsFd) -> io::Result<bool> {
    Ok(net::recv(socket, &mut [0], net::RecvFlags::empty())?.0 > 0)
}
