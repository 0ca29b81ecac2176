//! Finding the `torque.cfg` and the submit filter of this host.

use crate::console::reason;
use nix::unistd::geteuid;
use pawl_dialect::qsub::torque_cfg::TorqueCfg;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_host::legacy;
use pawl_model::Dialect;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Where TORQUE finds a filter that the file does not name.
const DEFAULT_FILTERS: [&str; 3] =
    ["/usr/local/libexec/qsub_filter", "/usr/libexec/qsub_filter", "/usr/local/sbin/torque_submitfilter"];

/// The settings of this host, with the full path of any filter. `dialect` is the server's.
pub fn load(dialect: Dialect, warnings: &mut Vec<String>) -> Result<TorqueCfg, Complaint> {
    let home = Home::in_use();
    // A user's own cluster does not take the place of a TORQUE that is installed on the same host.
    let replaces_torque = dialect == Dialect::Torque && !home.0.metadata().is_ok_and(|found| found.uid() != 0);
    let path: Option<PathBuf> = if replaces_torque {
        legacy::find(&home.0, legacy::TORQUE_CFG)
    } else {
        Some(home.torque_cfg()).filter(|path| path.exists())
    };
    let mut config = path.as_deref().map(|path| read(path, warnings)).transpose()?.unwrap_or_default();
    if replaces_torque && config.submit_filter.is_none() {
        config.submit_filter = DEFAULT_FILTERS.into_iter().find(|path| Path::new(path).exists()).map(String::from);
    }
    Ok(config)
}

/// Both from one open file, since whoever owns a folder on the path can make it lead elsewhere in between.
fn read_with_metadata(path: &Path) -> io::Result<(Vec<u8>, Metadata)> {
    let mut file = File::open(path)?;
    let mut contents = Vec::new();
    file.read_to_end(&mut contents)?;
    Ok((contents, file.metadata()?))
}

fn read(path: &Path, warnings: &mut Vec<String>) -> Result<TorqueCfg, Complaint> {
    let unusable = |why: String| Complaint::new(format!("qsub: cannot use {}: {why}", path.display()), 1);
    let (contents, file) = read_with_metadata(path).map_err(|error| unusable(reason(&error)))?;
    let mut config = TorqueCfg::parse(contents).map_err(unusable)?;
    // Root may point `PBS_HOME` at a user's cluster, and must not run that user's programs.
    let is_trusted = |found: Metadata| [0, geteuid().as_raw()].contains(&found.uid());
    let names_program = config.submit_filter.is_some() || config.xauth.is_some();
    if names_program && !(is_trusted(file) && path.with_file_name(".").metadata().is_ok_and(is_trusted)) {
        return Err(unusable("it names a program, and it or its folder belongs to another user".into()));
    }
    warnings.extend(config.refusals.iter().map(|refusal| format!("{}, {refusal}", path.display())));
    // A relative path must not lead to a program in whichever folder a user submits from.
    if let Some(filter) = &mut config.submit_filter {
        *filter = path.with_file_name("").join(filter.as_str()).display().to_string();
    }
    Ok(config)
}
