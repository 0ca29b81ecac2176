//! Connections for the daemons.

use crate::tls::{self, Credentials, Proof};
use rustix::net::sockopt;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// How long a connection may take to be made, and its caller to say who it is.
pub const GREETING_TIME: Duration = Duration::from_secs(10);
/// How long to wait for a port that is in use.
const RELEASE_TIME: Duration = Duration::from_secs(3);

pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

pub async fn in_time<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(limit, work).await?
}

/// Makes a connection whose other end has vanished break within half a minute.
pub fn tune(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, Duration::from_secs(10))?;
    sockopt::set_tcp_keepintvl(&stream, Duration::from_secs(5))?;
    sockopt::set_tcp_user_timeout(&stream, 25_000)?;
    Ok(stream)
}

/// The kernel frees a killed daemon's lock at once, but may close all its connections before it frees its port.
fn when_free<T>(mut bind: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    loop {
        match bind() {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && began.elapsed() < RELEASE_TIME => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

/// The unspecified IPv6 address stands for every address, of whichever families the kernel has.
pub fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let bind = |address: SocketAddr| {
        use rustix::net::{AddressFamily, SocketFlags, SocketType};
        let family = if address.is_ipv6() { AddressFamily::INET6 } else { AddressFamily::INET };
        let socket =
            rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, false)?;
        }
        sockopt::set_socket_reuseaddr(&socket, true)?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, 4096)?;
        Ok::<_, io::Error>(socket.into())
    };
    let lacks_family = |error: &io::Error| error.raw_os_error() == Some(rustix::io::Errno::AFNOSUPPORT.raw_os_error());
    when_free(|| match bind(address) {
        Err(error) if lacks_family(&error) && address.ip().is_unspecified() => {
            bind((std::net::Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        bound => bound,
    })
}

/// The first of several attempts to succeed, or else the most telling error.
pub async fn first_of<T: Send + 'static, F: Future<Output = io::Result<T>> + Send + 'static>(
    attempts: impl IntoIterator<Item = F>,
) -> io::Result<T> {
    let mut running: tokio::task::JoinSet<_> =
        attempts.into_iter().map(|attempt| in_time(GREETING_TIME / 2, attempt)).collect();
    let mut worst = io::Error::other("it has no address");
    while let Some(result) = running.join_next().await {
        let weight = |error: &io::Error| {
            [io::ErrorKind::ConnectionRefused, io::ErrorKind::TimedOut, io::ErrorKind::PermissionDenied]
                .iter()
                .position(|kind| *kind == error.kind())
        };
        match result? {
            Ok(found) => return Ok(found),
            Err(error) if weight(&error) >= weight(&worst) => worst = error,
            Err(_) => {}
        }
    }
    Err(worst)
}

/// The client's side of TLS. Returns the stream only if `check` accepts the other side.
pub async fn secure<T>(
    stream: impl Duplex + 'static,
    own: &Credentials,
    check: impl FnOnce(&Proof) -> io::Result<T>,
) -> io::Result<(Stream, T)> {
    let stream = TlsConnector::from(own.client.clone()).connect(tls::name(tls::HOST), stream).await?;
    let checked = check(&Proof::of(stream.get_ref().1)?)?;
    Ok((Box::new(stream), checked))
}

/// The server's side of TLS. Returns the stream, what the caller has proven, and the connection's [`tls::binding`].
pub async fn answer(
    stream: impl Duplex + 'static,
    own: &Credentials,
) -> io::Result<(Stream, io::Result<Proof>, [u8; 32])> {
    let stream = in_time(GREETING_TIME, TlsAcceptor::from(own.server.clone()).accept(stream)).await?;
    let proof = Proof::of(stream.get_ref().1);
    let binding = tls::binding(stream.get_ref().1)?;
    Ok((Box::new(stream), proof, binding))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::TcpListener;

    #[test]
    fn a_port_in_use_is_refused_unless_it_comes_free() {
        let holder = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = holder.local_addr().unwrap();
        let mut holder = Some(holder);
        assert_eq!(listen(address).unwrap_err().kind(), io::ErrorKind::AddrInUse);
        let next = when_free(|| TcpListener::bind(address).inspect_err(|_| holder = None));
        assert_eq!(next.unwrap().local_addr().unwrap(), address);
    }
}
