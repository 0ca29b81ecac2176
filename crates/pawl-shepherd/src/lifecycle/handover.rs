//! How an agent hands a job to a shepherd, and learns that the shepherd can take another.
//!
//! Starting this program costs more than many jobs do, so a shepherd that a job has left as good as
//! new waits for the next. It exits when the agent closes its end.

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use std::ffi::OsStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The agent's end, and the shepherd's standard input.
pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(net::AddressFamily::UNIX, net::SocketType::SEQPACKET, net::SocketFlags::CLOEXEC, None)?)
}

fn send(desk: impl AsFd, bytes: &[u8], listener: &UnixListener) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let passed = [listener.as_fd()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&passed));
    net::sendmsg(desk, &[IoSlice::new(bytes)], &mut control, net::SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Returns how many bytes came with the listener.
fn receive(desk: impl AsFd, bytes: &mut [u8]) -> io::Result<(usize, UnixListener)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let got = net::recvmsg(desk, &mut [IoSliceMut::new(bytes)], &mut control, net::RecvFlags::CMSG_CLOEXEC)?;
    let passed = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut passed) => passed.next(),
        _ => None,
    });
    Ok((got.bytes, passed.ok_or(io::ErrorKind::UnexpectedEof)?.into()))
}

/// The listener stays open on its way, so the job's socket answers from now until a shepherd is done with it.
pub fn hand_over(desk: impl AsFd, record: &Path, listener: &UnixListener) -> io::Result<()> {
    send(desk, record.as_os_str().as_bytes(), listener)
}

/// None once the agent has no more.
pub(crate) fn next_job(desk: impl AsFd) -> Option<(PathBuf, UnixListener)> {
    let mut path = [0; nix::libc::PATH_MAX as usize];
    let (length, listener) = receive(desk, &mut path).ok()?;
    Some((OsStr::from_bytes(&path[..length]).into(), listener))
}

/// Whether a job comes, or the agent closes its end, within this time.
pub(crate) fn calls_within(desk: impl AsFd, patience: Duration) -> bool {
    let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
    poll(&mut [PollFd::new(desk.as_fd(), PollFlags::POLLIN)], timeout) == Ok(1)
}

/// Gives the last job's listener back.
pub(crate) fn say_free(desk: impl AsFd, listener: UnixListener) -> bool {
    send(desk, &[0], &listener).is_ok()
}

/// Fails if the shepherd has exited instead.
pub fn hear_free(desk: impl AsFd) -> io::Result<UnixListener> {
    receive(desk, &mut [0]).map(|(_, listener)| listener)
}
