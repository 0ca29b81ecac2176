//! Why a home's server cannot use its database. A server in that state answers nobody, so it leaves the cause in a file
//! that every command can read.

use crate::home::{Home, replace_file};
use pawl_model::Time;
use pawl_model::fault::{Cause, Fault};
use std::path::PathBuf;

pub struct Outage {
    pub since: Time,
    pub cause: String,
}

fn path(home: &Home) -> PathBuf {
    home.0.join("outage")
}

impl Outage {
    pub fn read(home: &Home) -> Option<Self> {
        let text = std::fs::read_to_string(path(home)).ok()?;
        let (since, cause) = text.trim_end().split_once(' ')?;
        Some(Self { since: since.parse().ok()?, cause: cause.into() })
    }

    /// Begins an outage, or updates the cause of the present one. If that fails, commands only lack the cause.
    pub fn record(home: &Home, cause: &str) {
        let since = match Self::read(home) {
            Some(known) if known.cause == cause => return,
            Some(known) => known.since,
            None => crate::now(),
        };
        let _ = replace_file(&path(home), format!("{since} {cause}\n").as_bytes(), 0o644);
    }

    /// What a command is told.
    pub fn refusal(cause: &str) -> Fault {
        Fault::new(Cause::System, format!("the server is out of service: {cause}"))
    }

    pub fn clear(home: &Home) {
        let _ = std::fs::remove_file(path(home));
    }
}
