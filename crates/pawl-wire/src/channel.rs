//! The conversation with one task, which outlasts its connections.
//!
//! Each side numbers its pieces and keeps them until the other has taken them, so a new connection
//! carries on where the last one broke. Only the two ends hold anything; agents pass bytes.

use crate::frame;
use pawl_model::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How many pieces may be on their way.
const WINDOW: usize = 16;
pub const PIECE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Piece {
    /// The caller's first.
    Start(Box<Task>),
    /// Empty at the end of the input.
    Input(Bytes),
    Output(Bytes),
    Errors(Bytes),
    Resize(Window),
    Signal(i32),
    /// Bytes of one of the task's X connections; empty when it closes.
    Display(u32, Bytes),
    /// The task's last: its exit code, or 256 plus the signal.
    Exit(i32),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub work: TaskCommand,
    /// The caller's own. Those that describe the job on that node override them.
    pub variables: Vec<(Bytes, Bytes)>,
    /// Used if the node has it.
    pub folder: Option<Bytes>,
    /// Its line in the node file.
    pub rank: Option<u32>,
    pub terminal: Option<Window>,
    pub forwards_x: bool,
}

impl Task {
    pub fn new(work: TaskCommand) -> Self {
        Self { work, variables: Vec::new(), folder: None, rank: None, terminal: None, forwards_x: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskCommand {
    /// A command, or else a shell, after the login profiles have run.
    Login(Vec<Bytes>),
    /// A line for the login shell itself, once it has read its profiles.
    LoginLine(Bytes),
    /// A line for the shell, as rsh takes one.
    Line(Bytes),
    Program(Vec<Bytes>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Serialize, Deserialize)]
enum Packet {
    Piece(u64, Piece),
    /// So many pieces have been taken.
    Taken(u64),
}

#[derive(Default)]
struct State {
    /// The encoded pieces from number `confirmed` on.
    outbox: VecDeque<Arc<Vec<u8>>>,
    confirmed: u64,
    /// The other side's pieces from number `taken` on.
    inbox: VecDeque<Piece>,
    taken: u64,
    /// The value of `taken` that the other side was last sent.
    told: u64,
    /// The current connection, and how many there have been.
    link: Option<UnixStream>,
    links: u64,
    is_closed: bool,
}

#[derive(Clone, Default)]
pub struct Channel {
    state: Arc<Mutex<State>>,
    changed: Arc<Condvar>,
}

impl Channel {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn when(&self, holds: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.state(), |state| !holds(state)).unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the condition came to hold in time.
    fn within(&self, patience: Duration, holds: impl Fn(&State) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), patience, |state| !holds(state));
        let (_state, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
        !timeout.timed_out()
    }

    fn update<T>(&self, mut state: MutexGuard<State>, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut state);
        self.changed.notify_all();
        result
    }

    /// Waits while the other side is behind. After [`Self::close`], pieces are dropped.
    pub fn send(&self, piece: Piece) {
        self.update(self.when(|state| state.outbox.len() < WINDOW || state.is_closed), |state| {
            let packet = Packet::Piece(state.confirmed + state.outbox.len() as u64, piece);
            if !state.is_closed
                && let Ok(encoded) = frame::encode(&packet)
            {
                state.outbox.push_back(Arc::new(encoded));
            }
        });
    }

    /// Sends all that a source gives, and then an empty piece.
    pub fn send_all(&self, mut source: impl Read, wrap: impl Fn(Bytes) -> Piece) {
        let mut buffer = vec![0; PIECE_BYTES];
        loop {
            match source.read(&mut buffer) {
                Ok(count @ 1..) => self.send(wrap(buffer[..count].to_vec().into())),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return self.send(wrap(Bytes::new())),
            }
        }
    }

    /// None once the channel is closed and empty.
    pub fn receive(&self) -> Option<Piece> {
        self.update(self.when(|state| !state.inbox.is_empty() || state.is_closed), |state| {
            let piece = state.inbox.pop_front()?;
            state.taken += 1;
            Some(piece)
        })
    }

    /// Stops waiting for the other side.
    pub fn close(&self) {
        self.update(self.state(), |state| state.is_closed = true);
    }

    /// Waits until the other side has taken everything, or has been given up.
    pub fn drain(&self) {
        drop(self.when(|state| state.outbox.is_empty() || state.is_closed));
    }

    /// Waits, briefly, until the other side has been told of all that was taken.
    pub fn confirm(&self) {
        self.within(Duration::from_secs(2), |state| state.told == state.taken);
    }

    /// Returns once there has been no connection for so long.
    pub fn await_no_connection(&self, patience: Duration) {
        loop {
            let links = self.when(|state| state.link.is_none()).links;
            if !self.within(patience, |state| state.links > links) {
                return;
            }
        }
    }

    /// Uses a connection in place of any other, until it breaks or is replaced.
    pub fn carry(&self, stream: &UnixStream) {
        let number = self.update(self.state(), |state| {
            if let Some(old) = std::mem::replace(&mut state.link, stream.try_clone().ok()) {
                let _ = old.shutdown(std::net::Shutdown::Both);
            }
            state.links += 1;
            state.links
        });
        std::thread::scope(|scope| {
            scope.spawn(|| self.write_to(stream, number));
            let mut reader = BufReader::new(stream);
            while let Ok(packet) = frame::read(&mut reader, frame::REQUEST) {
                self.update(self.state(), |state| state.take_in(packet));
            }
            let _ = stream.shutdown(std::net::Shutdown::Both);
            self.update(self.state(), |state| {
                if state.links == number {
                    state.link = None;
                }
            });
        });
    }

    fn write_to(&self, mut stream: &UnixStream, number: u64) -> std::io::Result<()> {
        let mut next = 0;
        let mut told = 0;
        loop {
            let is_stale = |state: &State| state.links != number || state.link.is_none();
            let position = |state: &State| next.max(state.confirmed) - state.confirmed;
            let state =
                self.when(|state| is_stale(state) || state.taken > told || position(state) < state.outbox.len() as u64);
            if is_stale(&state) {
                return Ok(());
            }
            let piece = state.outbox.get(position(&state) as usize).cloned();
            let taken = state.taken;
            next = next.max(state.confirmed) + u64::from(piece.is_some());
            drop(state);
            if taken > told {
                frame::write(&mut stream, &Packet::Taken(taken))?;
                told = taken;
                self.update(self.state(), |state| state.told = taken);
            }
            if let Some(piece) = piece {
                stream.write_all(&piece)?;
            }
        }
    }
}

impl State {
    fn take_in(&mut self, packet: Packet) {
        match packet {
            Packet::Piece(number, piece)
                if number == self.taken + self.inbox.len() as u64 && self.inbox.len() < WINDOW =>
            {
                self.inbox.push_back(piece)
            }
            Packet::Piece(..) => {}
            Packet::Taken(count) => {
                let fresh = count.saturating_sub(self.confirmed).min(self.outbox.len() as u64);
                self.outbox.drain(..fresh as usize);
                self.confirmed += fresh;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_piece_arrives_once_and_in_order_however_often_the_connection_breaks() {
        let near = Channel::default();
        let far = Channel::default();
        let connect = || {
            let (one, other) = UnixStream::pair().unwrap();
            for (end, stream) in [(near.clone(), one.try_clone().unwrap()), (far.clone(), other)] {
                let links = end.state().links;
                std::thread::spawn({
                    let end = end.clone();
                    move || end.carry(&stream)
                });
                drop(end.when(|state| state.links > links));
            }
            one
        };
        let sender = near.clone();
        std::thread::spawn(move || {
            for number in 0..2000 {
                sender.send(Piece::Exit(number));
            }
        });
        let mut link = connect();
        for number in 0..2000 {
            assert_eq!(far.receive(), Some(Piece::Exit(number)));
            if number % 37 == 0 {
                link.shutdown(std::net::Shutdown::Both).unwrap();
                link = connect();
            }
        }
        near.drain();
    }
}
