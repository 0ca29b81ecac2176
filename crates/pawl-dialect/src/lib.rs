//! PBS as text: options, directives, qmgr's language, tables, JSON, XML, accounting lines and
//! error numbers. No sockets, and nothing of the core.

pub mod clock;
mod input;
mod output;
pub mod refusal;

pub use input::{manuals, options, qmgr, qsub, recurrence, select};
pub use output::{accounting, hook, log, mail, maui, status, table, why};

use pawl_model::access::Rank;
use pawl_model::{Dialect, Name, Time};
use std::borrow::Cow;

/// Who an object is being shown to, and when.
#[derive(Clone, Debug)]
pub struct Audience {
    pub dialect: Dialect,
    pub server: Name,
    pub rank: Rank,
    pub now: Time,
}

/// The release whose behaviour a dialect follows. Tools compare it to choose their options.
pub fn version(dialect: Dialect) -> &'static str {
    dialect.pick("23.06.06", "6.1.3")
}

/// Text that can neither drive a terminal nor start a new line: control characters read as `^X`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !pawl_model::may_have_controls(text) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\0'..='\x1f' | '\x7f' => shown.extend(['^', char::from(c as u8 ^ 0x40)]),
            _ if c.is_control() => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown.into()
}
