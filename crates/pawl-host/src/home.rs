//! Where a cluster keeps its files.

mod claim;

use crate::{legacy, trust};
use anyhow::Context;
use nix::unistd::geteuid;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub const SYSTEM_HOME: &str = "/var/spool/pawl";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(pub PathBuf);

/// One agent's part of a home.
#[derive(Clone, Debug)]
pub struct NodeHome(pub PathBuf);

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Home {
    /// The home that the environment or `pbs.conf` names, unless OpenPBS or TORQUE keeps its own state there.
    fn named(path: Option<PathBuf>) -> Option<Self> {
        path.filter(|path| !legacy::is_foreign(path)).map(Self)
    }

    /// The home that the units and root's commands use. An old guide may have led to a cluster where PBS has its home.
    pub fn system() -> Self {
        if let Some(named) = Self::named(legacy::setting("PBS_HOME").map(PathBuf::from)) {
            return named;
        }
        let usual = Self(SYSTEM_HOME.into());
        if usual.layout().exists() {
            return usual;
        }
        let mut old = legacy::DEFAULT_HOMES.into_iter().map(|path| Self(path.into()));
        old.find(|home| trust::require(&home.layout()).is_ok()).unwrap_or(usual)
    }

    /// The home of a cluster that this account starts.
    pub fn own() -> Self {
        let state = || variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        let personal =
            || state().filter(|_| !geteuid().is_root()).map(|state| Self(state.join("pawl")).or_of_this_host());
        Self::named(variable("PBS_HOME")).or_else(personal).unwrap_or_else(Self::system)
    }

    /// The home of the cluster that this account's commands talk to: its own if that is up.
    pub fn in_use() -> Self {
        if let Some(named) = Self::named(variable("PBS_HOME")) {
            return named;
        }
        let own = Self::own();
        if own.socket().exists() {
            return own;
        }
        let system = Self::system();
        if system.socket().exists() { system } else { own }
    }

    /// The agent that serves this process: inside a job that of its node, else the home's own.
    pub fn agent_socket(&self) -> PathBuf {
        let of_job =
            legacy::variable("PAWL_NODE").map(|node| self.node(&node).socket()).filter(|socket| socket.exists());
        of_job.unwrap_or_else(|| self.agent_link())
    }

    /// A link to the socket of the home's own agent.
    pub fn agent_link(&self) -> PathBuf {
        self.0.join("agent")
    }

    /// The site's settings for `qsub` on this host.
    pub fn torque_cfg(&self) -> PathBuf {
        self.0.join(legacy::TORQUE_CFG)
    }

    /// Holds the address of PostgreSQL, if the cluster is kept there.
    pub fn database_setting(&self) -> PathBuf {
        self.private().join("database")
    }

    /// The high-water mark, by which a stale database is noticed.
    pub fn high_water_mark(&self) -> PathBuf {
        self.private().join("witness.json")
    }

    /// When the server last ran, by which a clock that is wrong at its start is noticed.
    pub fn last_time(&self) -> PathBuf {
        self.private().join("last_time")
    }

    /// The code of the one server that this host may join without a token.
    pub fn confirmed_server(&self) -> PathBuf {
        self.0.join("confirmed_server")
    }

    /// Exists from the start of a cluster until it is stopped on purpose.
    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn layout(&self) -> PathBuf {
        self.0.join("layout.json")
    }

    /// Held while daemons are started or stopped. It is never written, so it dates from the home's first start.
    pub fn start_lock(&self) -> PathBuf {
        self.0.join("up.lock")
    }

    /// TORQUE's `nodes` file as it was when it was last read.
    pub fn nodes_as_read(&self) -> PathBuf {
        self.private().join("nodes_as_read")
    }

    /// Which of this machine's GPUs has which number.
    pub fn gpu_numbers(&self) -> PathBuf {
        self.0.join("gpus.json")
    }

    /// Where hooks find the `pbs` package.
    pub fn python(&self) -> PathBuf {
        self.0.join("lib/python")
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

    /// The accounts with which the server logs in to mail relays.
    pub fn smtp_credentials(&self) -> PathBuf {
        self.private().join("smtp_credentials")
    }

    pub fn accounting(&self) -> PathBuf {
        self.private().join("accounting")
    }

    /// What has been done to jobs that the accounting log does not say.
    pub fn journal(&self) -> PathBuf {
        self.private().join("journal")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("server_logs")
    }

    pub fn nodes(&self) -> PathBuf {
        self.0.join("nodes")
    }

    pub fn node_homes(&self) -> impl Iterator<Item = NodeHome> {
        std::fs::read_dir(self.nodes()).into_iter().flatten().flatten().map(|entry| NodeHome(entry.path()))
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

    /// The folder of the files that define vnodes.
    pub fn vnode_definitions(&self) -> PathBuf {
        self.private().join("config.d")
    }

    pub fn key(&self) -> PathBuf {
        self.private().join("host.key")
    }

    pub fn certificate(&self) -> PathBuf {
        self.private().join("host.certificate")
    }

    pub fn known_heads(&self) -> PathBuf {
        self.private().join("heads")
    }

    /// When the agent last ran.
    pub fn last_time(&self) -> PathBuf {
        self.private().join("last_time")
    }

    /// Why the server refuses this machine, for as long as it does.
    pub fn refusal(&self) -> PathBuf {
        self.private().join("refusal")
    }

    /// It exists while the server refuses this machine for good.
    pub fn copy(&self) -> PathBuf {
        self.private().join("copy")
    }

    /// It exists while the server has yet to decide whether this machine is the host.
    pub fn doubt(&self) -> PathBuf {
        self.private().join("doubt")
    }

    pub fn images(&self) -> PathBuf {
        self.private().join("checkpoint")
    }

    pub fn runs(&self) -> PathBuf {
        self.private().join("jobs")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("mom_logs")
    }
}

/// After a crash the file is whole, in its old form or its new.
pub fn replace_file(path: &Path, contents: &[u8], mode: u32) -> std::io::Result<()> {
    let fresh = path.with_added_extension("new");
    // In a shared folder, what has that name may be another account's file or link.
    let _ = std::fs::remove_file(&fresh);
    let mut file = std::fs::File::options().write(true).create_new(true).mode(mode).open(&fresh)?;
    std::io::Write::write_all(&mut file, contents)?;
    file.sync_all()?;
    std::fs::rename(fresh, path)?;
    sync_folder_of(path)
}

/// Points a symbolic link at `target` in one step, so that it is never missing.
pub fn replace_link(path: &Path, target: &Path) -> std::io::Result<()> {
    let fresh = path.with_added_extension("new");
    let _ = std::fs::remove_file(&fresh);
    std::os::unix::fs::symlink(target, &fresh)?;
    std::fs::rename(fresh, path)
}

/// A name is on disk only once its folder has been synced.
pub fn sync_folder_of(path: &Path) -> std::io::Result<()> {
    std::fs::File::open(std::path::absolute(path)?.with_file_name(""))?.sync_all()
}

/// None if it is missing. It is refused if others could read it.
pub fn read_secret(path: &Path) -> std::io::Result<Option<Vec<u8>>> {
    match path.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Ok(found) if found.mode() & 0o077 != 0 => {
            Err(std::io::Error::other("other accounts may read it; mend that with chmod 600"))
        }
        _ => std::fs::read(path).map(Some),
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

/// Logs name every user's jobs and can quote their variables, so a folder of them that is open to all is closed. One
/// that an administrator has opened only to a group stays so.
pub fn make_log_folder(path: &Path) -> anyhow::Result<()> {
    // The folder above holds a socket that every account must reach.
    if let Some(parent) = path.parent() {
        make_folder(parent, 0o755)?;
    }
    make_folder(path, 0o700)?;
    if path.metadata()?.mode() & 0o007 != 0 {
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o700))
            .with_context(|| format!("cannot close {} to other accounts", path.display()))?;
    }
    Ok(())
}
