//! The files by which OpenPBS and TORQUE are set up. Pawl reads them and never writes them.

use std::path::{Path, PathBuf};

pub const TORQUE_CFG: &str = "torque.cfg";
pub const NODES: &str = "server_priv/nodes";
pub const NODE_CONFIG: &str = "mom_priv/config";
pub const ENVIRONMENT: &str = "pbs_environment";
pub const DEFAULT_HOMES: [&str; 3] = ["/var/spool/torque", "/var/lib/torque", "/var/spool/pbs"];
/// The files that the distributions' packages of TORQUE keep outside the home.
const IN_ETC: [(&str, &str); 2] = [("server_name", "/etc/torque/server_name"), (NODE_CONFIG, "/etc/torque/mom/config")];

/// The lines of a file, without comments and blanks. A missing file has none.
pub fn lines(path: &Path) -> Vec<String> {
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    let lines =
        text.lines().map(|line| line.trim_start_matches('\u{feff}').split('#').next().unwrap_or_default().trim());
    lines.filter(|line| !line.is_empty()).map(String::from).collect()
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `NAME=VALUE`, as in `pbs.conf` and `pbs_environment`.
pub fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim_start_matches("export ").split_once('=')?;
    Some((name.trim().into(), value.trim().trim_matches(['"', '\'']).into()))
}

/// From the environment, else from `pbs.conf`.
pub fn setting(name: &str) -> Option<String> {
    let value = |line: &String| assignment(line).filter(|(key, _)| key == name).map(|(_, value)| value);
    let path = || variable("PBS_CONF_FILE").unwrap_or("/etc/pbs.conf".into());
    variable(name).or_else(|| lines(path().as_ref()).iter().rev().find_map(value).filter(|value| !value.is_empty()))
}

/// Whether another batch system keeps its state here.
pub fn is_foreign(home: &Path) -> bool {
    let has = |name: &str| home.join(name).exists();
    !["layout.json", "up.lock", "server_priv/pawl.db", "server_priv/witness.json"].into_iter().any(has)
        && ["server_priv", "datastore", "mom_priv/jobs", "mom_logs"].into_iter().any(has)
}

/// This file, in the first old home that has it.
pub fn find(preferred: &Path, name: &str) -> Option<PathBuf> {
    let homes = [preferred.into()]
        .into_iter()
        .chain(setting("PBS_HOME").map(PathBuf::from))
        .chain(DEFAULT_HOMES.map(PathBuf::from));
    let in_etc = IN_ETC.into_iter().filter(|(own, _)| *own == name).map(|(_, path)| PathBuf::from(path));
    homes.map(|home: PathBuf| home.join(name)).chain(in_etc).find(|path| path.exists())
}

/// The server that this host was set up for, as `HOST` or `HOST:PORT`.
pub fn server(preferred: &Path) -> Option<String> {
    let in_file =
        || lines(&find(preferred, "server_name")?).first()?.split(',').next().map(|name| name.trim().to_owned());
    let name = variable("PBS_DEFAULT").or_else(|| setting("PBS_SERVER")).or_else(in_file)?;
    match setting("PBS_BATCH_SERVICE_PORT").and_then(|port| port.parse().ok()) {
        Some(port) => Some(crate::network::with_port(&name, port)),
        None => Some(name),
    }
}
