//! Keeping a home on a network file system to one host at a time.
//!
//! SQLite's shared memory, Unix sockets and process ids all work there, but only among the processes of one host. Locks
//! cannot be relied on to keep another host out, since a mount may keep them local. So the host makes a link named
//! `host` that holds its name, which the file server does atomically, and `pawl down` removes it.

use super::Home;
use crate::daemon::Lock;
use crate::file_system::is_on_network;
use anyhow::Context;
use std::io::ErrorKind;
use std::path::PathBuf;

impl Home {
    fn claim_link(&self) -> PathBuf {
        self.0.join("host")
    }

    /// The other host that is using this home. A claim means nothing in a copy on a local disk.
    pub fn other_host(&self) -> Option<String> {
        let holder = self.claim_link().read_link().ok()?.to_string_lossy().into_owned();
        (holder != crate::short_host_name() && is_on_network(&self.0)).then_some(holder)
    }

    /// Fails if the home is in use from somewhere else.
    pub fn require_here(&self) -> anyhow::Result<()> {
        let home = self.0.display();
        let advice = "For a cluster of this host's own, set PBS_HOME to another folder, best on a local disk";
        if let Some(host) = self.other_host() {
            anyhow::bail!(
                "{home} is on a network file system, and in use on {host}; run this there. {advice}. If {host} is down for \
                 good, remove {}",
                self.claim_link().display()
            );
        }
        let mut locks = self.node_homes().map(|node| node.lock()).chain([self.lock()]);
        anyhow::ensure!(
            !locks.any(|lock| Lock::is_held_elsewhere(&lock)),
            "the daemons of {home} run on another host or in another container; run this there. {advice}"
        );
        Ok(())
    }

    /// For work that only reads the database, which another container on the same disk may do.
    pub fn require_same_host(&self) -> anyhow::Result<()> {
        if is_on_network(&self.0) { self.require_here() } else { Ok(()) }
    }

    /// Keeps other hosts out until [`Self::release`]. The folder must exist, and this process must hold none of its
    /// daemons' locks, since looking at one would drop it.
    pub fn claim(&self) -> anyhow::Result<()> {
        self.require_here()?;
        if !is_on_network(&self.0) {
            return Ok(());
        }
        match std::os::unix::fs::symlink(crate::short_host_name(), self.claim_link()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.require_here(),
            made => made.with_context(|| format!("cannot make the link {}", self.claim_link().display())),
        }
    }

    /// Call this only once all of the home's daemons have stopped.
    pub fn release(&self) {
        let _ = std::fs::remove_file(self.claim_link());
    }

    /// If this is a host's own default home, says which other host is using the account's usual one.
    pub fn usual_home_elsewhere(&self) -> Option<String> {
        let usual = Self(self.0.to_str()?.strip_suffix(&format!("-{}", crate::short_host_name()))?.into());
        let host = usual.other_host()?;
        Some(format!("the cluster in {} runs on {host}, and its socket works only there", usual.0.display()))
    }

    /// For a default home, which every host with the account's home directory would choose: this one, or else one beside
    /// it for this host alone.
    pub(super) fn or_of_this_host(self) -> Self {
        let mut own = self.0.clone().into_os_string();
        own.push(format!("-{}", crate::short_host_name()));
        let own = Self(own.into());
        if own.layout().exists() || self.other_host().is_some() { own } else { self }
    }
}
