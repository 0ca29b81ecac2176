//! The user's end of X forwarding.

use pawl_wire::channel::{Channel, Piece};
use pawl_wire::x11::{self, Connections};
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

/// What `$DISPLAY` names.
pub struct XDisplay {
    host: String,
    number: u16,
    cookie: Vec<u8>,
}

pub struct XForwarder {
    screen: XDisplay,
    channel: Channel,
    connections: Connections,
    seen: std::collections::HashSet<u32>,
}

impl XDisplay {
    pub fn find(xauth: Option<&str>) -> Option<Self> {
        let name = std::env::var("DISPLAY").ok()?;
        let (host, rest) = name.rsplit_once(':')?;
        let number = rest.split('.').next()?.parse().ok().filter(|number| *number < 50_000)?;
        // A display that asks for no cookie has no entry, and its host may have no xauth.
        let listed = std::process::Command::new(xauth.unwrap_or("xauth"))
            .args(["list", &name])
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        let cookie = String::from_utf8_lossy(&listed).lines().find_map(|line| {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [_, scheme, cookie] if scheme.as_bytes() == x11::SCHEME => hex::decode(cookie).ok(),
                _ => None,
            }
        });
        Some(Self { host: host.into(), number, cookie: cookie.unwrap_or_default() })
    }

    fn connect(&self, head: &[u8]) -> io::Result<OwnedFd> {
        let socket: OwnedFd = match self.host.as_str() {
            "" | "unix" => UnixStream::connect(format!("/tmp/.X11-unix/X{}", self.number))?.into(),
            host => TcpStream::connect((host, x11::FIRST_PORT + self.number))?.into(),
        };
        std::fs::File::from(socket.try_clone()?).write_all(&x11::opening(head, &self.cookie))?;
        Ok(socket)
    }

    pub fn serve(self, channel: &Channel) -> XForwarder {
        XForwarder {
            screen: self,
            channel: channel.clone(),
            connections: Connections::new(channel.clone()),
            seen: Default::default(),
        }
    }
}

impl XForwarder {
    pub fn pass(&mut self, id: u32, bytes: &[u8]) {
        if !self.seen.insert(id) || bytes.len() != x11::HEAD {
            self.connections.pass(id, bytes);
        } else if self.screen.connect(bytes).and_then(|socket| self.connections.carry(id, socket, None)).is_err() {
            self.channel.send(Piece::Display(id, Default::default()));
        }
    }
}
