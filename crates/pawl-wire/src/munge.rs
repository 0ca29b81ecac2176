//! MUNGE as proof of identity, for a submit host with no agent.
//!
//! Each side's credential carries the TLS connection's own binding, so it is worth nothing on any
//! other connection, and no certificate is needed to know the server.

use crate::tls::{self, denied};
use crate::{Hello, Role, frame};
use pawl_host::munge;
use pawl_model::fault::Fault;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The server's credential, which answers [`Role::Munge`].
pub type ServerCredential = Result<String, Fault>;

pub fn payload(side: &str, binding: &[u8; 32]) -> Vec<u8> {
    [side.as_bytes(), binding].concat()
}

/// Tries each of a host's addresses. The error is that of the first.
fn connect(address: &str) -> io::Result<TcpStream> {
    let mut first_error = None;
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, TIMEOUT) {
            Ok(socket) => return Ok(socket),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(io::ErrorKind::HostUnreachable.into()))
}

/// A connection to a server that runs as root in this host's MUNGE realm. Its greeting follows.
pub(crate) fn dial(address: &str) -> io::Result<rustls::StreamOwned<rustls::ClientConnection, TcpStream>> {
    munge::require()
        .map_err(|error| io::Error::other(format!("this host has no agent (`pawl join` gives it one), and {error}")))?;
    let mut socket = connect(address)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    let mut connection = tls::keyless()
        .and_then(|config| rustls::ClientConnection::new(config, tls::name(tls::SERVER)))
        .map_err(io::Error::other)?;
    connection.complete_io(&mut socket)?;
    let binding = tls::binding(&connection)?;
    let mut stream = rustls::StreamOwned::new(connection, socket);
    frame::write(&mut stream, &Hello::new(Role::Munge(munge::encode(&payload("command", &binding))?)))?;
    let countersign: ServerCredential = frame::read(&mut stream, frame::SMALL)?;
    if munge::decode(&countersign.map_err(|fault| denied(&fault.hint))?)? != (0, payload("server", &binding)) {
        return Err(denied("what answers there is not a server that root runs"));
    }
    stream.sock.set_read_timeout(None)?;
    Ok(stream)
}
