//! X11 connections inside a task's channel. Of the X11 setup request that opens each, only the fixed part is sent, and
//! never the cookie.

use crate::channel::{Channel, Piece};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub const FIRST_PORT: u16 = 6000;
pub const SCHEME: &[u8] = b"MIT-MAGIC-COOKIE-1";
/// The byte order, the protocol's version and two lengths.
pub const HEAD: usize = 12;

/// A whole X11 setup request, with the byte order and version of `head`. With an empty cookie it offers no
/// authentication.
pub fn opening(head: &[u8], cookie: &[u8]) -> Vec<u8> {
    let scheme = if cookie.is_empty() { &[] } else { SCHEME };
    let length = |field: &[u8]| {
        if head[0] == b'B' { (field.len() as u16).to_be_bytes() } else { (field.len() as u16).to_le_bytes() }
    };
    let padded = |field: &[u8]| [field, &[0; 3][..field.len().next_multiple_of(4) - field.len()]].concat();
    [&head[..6], &length(scheme), &length(cookie), &[0; 2], &padded(scheme), &padded(cookie)].concat()
}

#[derive(Clone)]
pub struct Connections {
    channel: Channel,
    open: Arc<Mutex<HashMap<u32, Arc<File>>>>,
}

impl Connections {
    pub fn new(channel: Channel) -> Self {
        Self { channel, open: Arc::default() }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u32, Arc<File>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends `first`, and from then on what the socket gives.
    pub fn carry(&self, id: u32, socket: OwnedFd, first: Option<Vec<u8>>) -> io::Result<()> {
        let socket = Arc::new(File::from(socket));
        let channel = self.channel.clone();
        self.open().insert(id, socket.clone());
        if let Some(bytes) = first {
            channel.send(Piece::Display(id, bytes.into()));
        }
        std::thread::Builder::new().spawn(move || channel.send_all(&*socket, |bytes| Piece::Display(id, bytes)))?;
        Ok(())
    }

    /// Writes what the other side has sent. Empty bytes close the connection.
    pub fn pass(&self, id: u32, bytes: &[u8]) {
        let Some(socket) = self.open().get(&id).cloned() else { return };
        if bytes.is_empty() || (&*socket).write_all(bytes).is_err() {
            let _ = rustix::net::shutdown(&*socket, rustix::net::Shutdown::Both);
            self.open().remove(&id);
        }
    }
}
