//! The little that Pawl needs of a database. Statements are in the SQL that both understand, with `?1` for a value.

use crate::{Result, StoreError, body};
use serde::de::DeserializeOwned;
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// The database is made if it is missing.
    Write,
}

#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Number(i64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Only bytes can be absent.
    Null,
}

pub struct Statement<'a> {
    pub text: &'static str,
    pub cells: Vec<Cell<'a>>,
}

/// A statement and its values.
macro_rules! sql {
    ($text:expr $(, $cell:expr)* $(,)?) => {
        $crate::sql::Statement { text: $text, cells: vec![$($crate::sql::Cell::from($cell)),*] }
    };
}
pub(crate) use sql;

pub trait Database: Send {
    fn read(&self, query: &Statement, each_row: &mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()>;
    /// In their order. Returns how many rows the last one changed.
    fn run(&self, statements: &[Statement]) -> Result<u64>;
    fn script(&self, text: &str) -> Result<()>;
    /// Begins a transaction whose reads all see one state.
    fn begin_reading(&self) -> Result<()>;
    /// Begins a transaction during which the epoch cannot change, and fails unless it is this one.
    fn begin_writing(&self, epoch: u64) -> Result<()>;
    fn commit(&self) -> Result<()>;
    /// If this fails the connection is lost, and the transaction with it.
    fn roll_back(&self);

    /// None if it has no tables of Pawl's yet.
    fn format(&self) -> Result<Option<i64>>;
    /// The statement that records a format, as part of a transaction.
    fn stamp(&self, format: i64) -> String;
    fn create(&self, schema: &str, format: i64) -> Result<()>;
    /// Makes each commit of this connection durable before it returns.
    fn require_durability(&self) -> Result<()>;
    /// Upkeep whose failure loses nothing.
    fn catch_up(&self) {}
    /// Lets the write-ahead log start over, if this is the one to see to that.
    fn checkpoint(&self) {}
    /// Looks for damage, if that can be done in a moment.
    fn inspect(&self) -> Result<()>;

    /// Lets a later leader find this connection.
    fn label_as_leader(&self, epoch: u64) -> Result<()>;
    /// Ends the connections of that epoch's leader, which may be frozen while it holds locks.
    fn disconnect_leader(&self, epoch: u64) -> Result<()>;
}

impl dyn Database {
    pub fn rows<T>(&self, query: Statement, read: impl Fn(&[Cell]) -> Result<T>) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.read(&query, &mut |row| {
            found.push(read(row)?);
            Ok(())
        })?;
        Ok(found)
    }

    pub fn bodies<T: DeserializeOwned>(&self, query: Statement) -> Result<Vec<T>> {
        self.rows(query, |row| row[0].decode())
    }

    pub fn number(&self, query: Statement) -> Result<i64> {
        Ok(self.rows(query, |row| row[0].number())?.pop().unwrap_or(0))
    }

    /// Stores all that `work` does, or nothing.
    pub fn transaction<T>(&self, epoch: u64, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let attempt = || {
            self.begin_writing(epoch)?;
            let result = work()?;
            self.commit()?;
            Ok(result)
        };
        let outcome = attempt();
        if outcome.is_err() {
            self.roll_back();
        }
        outcome
    }

    pub fn hold(&self) -> Result<Held<'_>> {
        self.begin_reading().map(|()| Held(self))
    }
}

/// The reads until this is dropped see one state.
pub struct Held<'a>(&'a dyn Database);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.roll_back();
    }
}

fn mistyped() -> StoreError {
    StoreError::Damaged("a column holds a value of the wrong type".into())
}

impl Cell<'_> {
    pub fn number(&self) -> Result<i64> {
        if let Self::Number(number) = self { Ok(*number) } else { Err(mistyped()) }
    }

    pub fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(mistyped()) }
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(mistyped()) }
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        body::decode(self.bytes()?)
    }

    pub fn detach(&self) -> Cell<'static> {
        match self {
            Self::Number(number) => Cell::Number(*number),
            Self::Text(text) => Cell::Text(text.to_string().into()),
            Self::Bytes(bytes) => bytes.to_vec().into(),
            Self::Null => Cell::Null,
        }
    }
}

impl From<i64> for Cell<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number.min(i64::MAX as u64) as i64)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<Vec<u8>> for Cell<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}
