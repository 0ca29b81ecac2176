//! Where a cluster keeps its files.

use anyhow::Context;
use nix::unistd::geteuid;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

const SYSTEM_HOME: &str = "/var/spool/pawl";

#[derive(Clone, Debug)]
pub struct Home(pub PathBuf);

/// One agent's part of a home.
#[derive(Clone, Debug)]
pub struct NodeHome(pub PathBuf);

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Home {
    /// The home of a cluster that this account starts.
    pub fn own() -> Self {
        let state = || variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        let personal = || state().filter(|_| !geteuid().is_root()).map(|state| state.join("pawl"));
        Self(variable("PBS_HOME").or_else(personal).unwrap_or(SYSTEM_HOME.into()))
    }

    /// The home of the cluster that this account's commands talk to: its own if that is up.
    pub fn in_use() -> Self {
        let (own, system) = (Self::own(), Self(SYSTEM_HOME.into()));
        if variable("PBS_HOME").is_none() && !own.socket().exists() && system.socket().exists() { system } else { own }
    }

    /// Exists from the start of a cluster until it is stopped on purpose.
    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn layout(&self) -> PathBuf {
        self.0.join("layout.json")
    }

    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub fn private(&self) -> PathBuf {
        self.0.join("server_priv")
    }

    pub fn lock(&self) -> PathBuf {
        self.private().join("server.lock")
    }

    pub fn database(&self) -> PathBuf {
        self.private().join("pawl.db")
    }

    pub fn accounting(&self) -> PathBuf {
        self.private().join("accounting")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("server_logs")
    }

    pub fn nodes(&self) -> PathBuf {
        self.0.join("nodes")
    }

    pub fn node(&self, name: &str) -> NodeHome {
        NodeHome(self.nodes().join(name))
    }
}

impl NodeHome {
    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn private(&self) -> PathBuf {
        self.0.join("mom_priv")
    }

    pub fn lock(&self) -> PathBuf {
        self.private().join("mom.lock")
    }

    pub fn config(&self) -> PathBuf {
        self.private().join("config")
    }

    pub fn runs(&self) -> PathBuf {
        self.private().join("jobs")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("mom_logs")
    }
}

/// Makes a folder if it is missing, and refuses one whose contents another account could replace.
pub fn make_folder(path: &Path, mode: u32) -> anyhow::Result<()> {
    let made = std::fs::DirBuilder::new().recursive(true).mode(mode).create(path).and_then(|()| path.metadata());
    let found = made.with_context(|| format!("cannot make the folder {}", path.display()))?;
    let path = path.display();
    anyhow::ensure!(found.uid() == geteuid().as_raw(), "{path} belongs to another account (uid {})", found.uid());
    let open_to_others = if geteuid().is_root() { 0o022 } else { 0o002 };
    anyhow::ensure!(
        found.mode() & open_to_others == 0,
        "other accounts may write to {path}; mend that with chmod go-w"
    );
    Ok(())
}
