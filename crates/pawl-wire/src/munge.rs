//! MUNGE as proof of identity, for a submit host with no agent.
//!
//! Each side's credential carries the TLS connection's own binding, so it is worth nothing on any
//! other connection, and no certificate is needed to know the server.

use crate::agent::agent_beside;
use crate::tls::{self, denied};
use crate::{Hello, Role, frame};
use pawl_host::munge;
use pawl_model::fault::Fault;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A firewall may hide the agent's port from a submit host, which must not hold up the wait for a restarting server.
const AGENT_TIMEOUT: Duration = Duration::from_secs(1);

type Stream = rustls::StreamOwned<rustls::ClientConnection, TcpStream>;

/// The server's credential, which answers [`Role::Munge`].
pub type ServerCredential = Result<String, Fault>;

fn payload(side: &str, binding: &[u8; 32]) -> Vec<u8> {
    [side.as_bytes(), binding].concat()
}

/// Checks a command's credential. Returns its uid, and the credential that proves this side in return.
pub fn accept(credential: &str, binding: &[u8; 32]) -> io::Result<(u32, String)> {
    let (uid, said) = munge::decode(credential)?;
    if said != payload("command", binding) {
        return Err(denied("the credential was made for another connection"));
    }
    Ok((uid, munge::encode(&payload("server", binding))?))
}

/// Tries each of a host's addresses. The error is that of the first.
fn connect(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let mut first_error = None;
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, timeout) {
            Ok(socket) => return Ok(socket),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(io::ErrorKind::HostUnreachable.into()))
}

/// A connection to a server that runs as root in this host's MUNGE realm. Its greeting follows. During an
/// outage no server listens, and the greeting is a refusal from the agent beside it.
pub(crate) fn dial(address: &str) -> io::Result<Stream> {
    munge::require()
        .map_err(|error| io::Error::other(format!("this host has no agent (`pawl join` gives it one), and {error}")))?;
    match connect(address, TIMEOUT) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => agent_beside(address)
            .and_then(|agent| connect(&agent, AGENT_TIMEOUT).and_then(authenticate).ok())
            .ok_or(error),
        socket => authenticate(socket?),
    }
}

fn authenticate(mut socket: TcpStream) -> io::Result<Stream> {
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
