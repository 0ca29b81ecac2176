//! `PBS_HOME/aux/JOBID` on a job's first node, where the scripts and hooks of a PBS site look for its node file.
//!
//! Root's scripts trust it, so it is a copy that the job cannot change. A job runs without it if it cannot be written.

use crate::launch::node_file;
use crate::record::Spec;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

/// The file counts against no quota of the job's owner, who could otherwise fill the home by asking for ranks.
const MOST_RANKS_PER_NODE: u64 = 4096;

fn folder(spec: &Spec) -> PathBuf {
    spec.home.join("aux")
}

/// A reader finds either the old list or the new one whole.
pub fn write(spec: &Spec) {
    let launch = &spec.launch;
    let ranks: u64 = launch.ranks.iter().map(|entry| entry.ranks).sum();
    if !launch.is_first_node() || ranks > MOST_RANKS_PER_NODE * launch.node_rank.node_count as u64 {
        return;
    }
    let folder = folder(spec);
    let new = folder.join(format!(".{}", launch.full_id));
    let replace = || -> io::Result<()> {
        let file = match File::create(&new) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                std::fs::create_dir_all(&folder)?;
                File::create(&new)?
            }
            created => created?,
        };
        node_file::write_nodes(file, &launch.ranks)?;
        std::fs::rename(&new, folder.join(&launch.full_id))
    };
    if replace().is_err() {
        let _ = std::fs::remove_file(&new);
        // An old list would name nodes that the job has released.
        remove(spec);
    }
}

pub fn remove(spec: &Spec) {
    if spec.launch.is_first_node() {
        let _ = std::fs::remove_file(folder(spec).join(&spec.launch.full_id));
    }
}
