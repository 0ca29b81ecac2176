//! What a server is started with.

use anyhow::Context;
use pawl_host::daemon::Lock;
use pawl_host::home::{Home, make_folder, make_log_folder};
use pawl_host::log::Log;
use pawl_model::node::Head;
use pawl_model::{Dialect, Name};
use std::net::{IpAddr, SocketAddr, TcpListener};

pub struct Settings {
    pub home: Home,
    /// This head's name, which a new cluster takes too.
    pub name: Name,
    /// Used only when a new cluster is created.
    pub dialect: Dialect,
    pub listen: Option<SocketAddr>,
    /// Other servers may use the same database. This one then listens only on its port, and only while it leads.
    pub is_shared: bool,
    /// Messages to log at the start.
    pub notices: Vec<String>,
}

impl Settings {
    pub(crate) fn addresses(&self) -> Vec<IpAddr> {
        self.listen.map(|address| pawl_host::network::addresses(address.ip())).unwrap_or_default()
    }

    pub(crate) fn head(&self) -> Head {
        let port = self.listen.map_or(0, |address| address.port());
        let numbered = self.addresses().into_iter().map(|address| SocketAddr::new(address, port).to_string());
        let named =
            self.listen.filter(|address| address.ip().is_unspecified()).map(|_| format!("{}:{port}", self.name));
        Head { name: self.name.clone(), addresses: named.into_iter().chain(numbered).collect() }
    }

    pub(crate) fn log(&self) -> Log {
        Log::new(self.home.logs(), format!("Server@{}", self.name))
    }

    pub(crate) fn bind(&self) -> anyhow::Result<Option<TcpListener>> {
        let bind = |address| pawl_wire::net::listen(address).with_context(|| format!("cannot listen on {address}"));
        self.listen.map(bind).transpose()
    }
}

/// Makes the server's folders, and keeps any other server or maintenance command out of the home.
pub(crate) fn lock_home(home: &Home) -> anyhow::Result<Lock> {
    make_folder(&home.0, 0o755)?;
    home.claim()?;
    for (path, mode) in [(home.private(), 0o700), (home.accounting(), 0o755), (home.journal(), 0o700)] {
        make_folder(&path, mode)?;
    }
    make_log_folder(&home.logs())?;
    // A node that is no longer started has no agent to close its logs.
    for node in home.node_homes().filter(|node| node.logs().is_dir()) {
        make_log_folder(&node.logs())?;
    }
    Lock::take(&home.lock())
}
