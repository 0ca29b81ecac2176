//! The node's end of X forwarding. Programs prove themselves with a cookie made here, and the
//! real display's cookie never leaves its host.

use anyhow::Context;
use pawl_wire::channel::Channel;
use pawl_wire::keys::digest;
use pawl_wire::x11::{self, Connections};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

/// Above those that sshd hands out first.
const NUMBERS: std::ops::Range<u16> = 50..1000;

/// Gives the command a `DISPLAY` whose connections go through the channel.
pub fn offer(scratch: &Path, command: &mut Command, channel: &Channel) -> anyhow::Result<Connections> {
    let bind = |number| Some((number, TcpListener::bind((Ipv4Addr::LOCALHOST, x11::FIRST_PORT + number)).ok()?));
    let (number, listener) = NUMBERS.into_iter().find_map(bind).context("no display number is free")?;
    let cookie = pawl_host::random()?.to_be_bytes();
    let (mut file, path) = tempfile::Builder::new().prefix("Xauthority").tempfile_in(scratch)?.keep()?;
    // One entry, for any address: the family, then four strings with their lengths.
    let fields = [&[], number.to_string().as_bytes(), x11::SCHEME, &cookie]
        .map(|field| [&(field.len() as u16).to_be_bytes(), field].concat());
    file.write_all(&[&[0xff, 0xff], &fields.concat()[..]].concat())?;
    command.env("DISPLAY", format!("localhost:{number}.0")).env("XAUTHORITY", path);

    let connections = Connections::new(channel.clone());
    let known = connections.clone();
    std::thread::spawn(move || {
        for (mut stream, id) in listener.incoming().flatten().zip(0..) {
            let known = known.clone();
            std::thread::spawn(move || {
                admit(&mut stream, &cookie).and_then(|opening| known.carry(id, stream.into(), Some(opening)))
            });
        }
    });
    Ok(connections)
}

/// Reads a connection's opening, and returns its fixed part if the cookie is right.
fn admit(stream: &mut TcpStream, cookie: &[u8; 16]) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(std::time::Duration::from_secs(10)))?;
    let mut opening = vec![0; x11::opening(&[0; x11::HEAD], cookie).len()];
    stream.read_exact(&mut opening)?;
    let expected = x11::opening(&opening[..x11::HEAD], cookie);
    // Compared as digests, so that the time taken says nothing of the cookie.
    if digest(&opening[x11::HEAD..]) != digest(&expected[x11::HEAD..]) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.set_read_timeout(None)?;
    Ok(opening[..x11::HEAD].to_vec())
}
