//! A command of `server_dyn_res`, and what its output means.

use crate::Name;
use crate::attribute::Catalog;
use crate::value::{Kind, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceScript {
    pub resource: Name,
    /// For `/bin/sh -c`.
    pub command: Name,
    /// Its time limit in seconds.
    pub alarm: Option<u64>,
}

impl ResourceScript {
    /// The first word of a command, without its quotes. None unless that is an absolute path.
    pub fn program_of(command: &str) -> Option<&str> {
        let word = match command.chars().next()? {
            quote @ ('"' | '\'') => command[1..].split_once(quote)?.0,
            _ => command.split(' ').next()?,
        };
        word.starts_with('/').then_some(word)
    }

    pub fn program(&self) -> &str {
        Self::program_of(&self.command).unwrap_or(&self.command)
    }

    fn kind(&self, catalog: &Catalog) -> Kind {
        catalog.find(&self.resource).map_or(Kind::Text, |(kind, _)| kind)
    }

    /// The error follows the program's name in a sentence.
    pub fn value(&self, line: &str, catalog: &Catalog) -> Result<Value, String> {
        let line = line.trim();
        // A script that subtracts what is in use may well come out below zero.
        let kind = match self.kind(catalog) {
            Kind::Count => Kind::Integer,
            kind => kind,
        };
        let is_plain_flag = line.eq_ignore_ascii_case("true") || line.eq_ignore_ascii_case("false");
        let value = kind.parse(line).filter(|_| kind != Kind::Flag || is_plain_flag);
        value.ok_or_else(|| {
            let shown: String = line.chars().take(60).collect();
            format!("printed {shown:?} in place of {}", kind.expected())
        })
    }

    /// What there is of the resource while the script fails.
    pub fn nothing(&self, catalog: &Catalog) -> Value {
        if self.kind(catalog) == Kind::Flag { Value::Flag(false) } else { catalog.value(&self.resource, 0) }
    }
}
