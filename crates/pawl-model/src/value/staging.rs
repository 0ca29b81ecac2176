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
    /// `LOCAL@HOST:REMOTE`
    pub fn parse(text: &str) -> Option<Self> {
        let (local, rest) = text.split_once('@')?;
        let (host, remote) = rest.split_once(':')?;
        let is_whole = ![local, host, remote].contains(&"");
        is_whole.then(|| Self { local: local.into(), host: Some(host.into()), remote: remote.into() })
    }
}

/// The host and the path in `[HOST:]PATH`.
pub fn split_host(text: &str) -> (Option<&str>, &str) {
    let named = text.split_once(':').filter(|(host, _)| !host.is_empty() && !host.contains(['/', '$', '~']));
    named.map_or((None, text), |(host, path)| (Some(host), path))
}
