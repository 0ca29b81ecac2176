//! Connecting to a Unix socket, however long its path.

use std::io;
use std::path::Path;
use tokio::net::UnixStream;

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let stream = pawl_host::socket::connect(path)?;
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}
