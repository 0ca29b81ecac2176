//! `stagein` and `stageout`.

use crate::Name;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Staging {
    /// On the job's first node, from the folder that the job starts in.
    pub local: String,
    /// None for the node's own file system.
    pub host: Option<Name>,
    /// From the home folder, as with scp.
    pub remote: String,
}

impl Staging {
    /// `LOCAL@HOST:REMOTE`. Either path may hold an `@`, as the home of an account with a domain does.
    pub fn parse(text: &str) -> Option<Self> {
        let has_host = |at: &usize| text[at + 1..].split_once(':').is_some_and(|(host, _)| !host.contains(['@', '/']));
        let at = text.match_indices('@').map(|(at, _)| at).find(has_host)?;
        let local = &text[..at];
        let (host, remote) = text[at + 1..].split_once(':')?;
        let is_whole = ![local, host, remote].contains(&"");
        is_whole.then(|| Self { local: local.into(), host: Some(host.into()), remote: remote.into() })
    }
}

/// The host and the path in `[HOST:]PATH`.
pub fn split_host(text: &str) -> (Option<&str>, &str) {
    let named = text.split_once(':').filter(|(host, _)| !host.is_empty() && !host.contains(['/', '$', '~']));
    named.map_or((None, text), |(host, path)| (Some(host), path))
}
