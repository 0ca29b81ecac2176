//! The record and the socket of an attempt that is over, kept a moment for the next one.
//!
//! To make a file, ext4 without a journal looks at each that was removed in the last seconds. In a run of brief jobs
//! that took longer than all else that the agent does.

use crate::jobs::records::socket_of;
use crate::jobs::shepherds::LONGEST_IDLE;
use pawl_host::home::make_folder;
use pawl_model::job::RunId;
use std::collections::HashMap;
use std::fs::{File, remove_file, rename};
use std::io;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub struct SpareRecords {
    folder: PathBuf,
    /// The sockets of the attempts that have ended, and whose shepherds will not touch the record again.
    vacated: HashMap<RunId, UnixListener>,
    ready: Vec<Spare>,
    count: u64,
}

struct Spare {
    /// It is empty.
    record: PathBuf,
    listener: UnixListener,
    since: Instant,
}

fn move_both(from: &Path, to: &Path) -> io::Result<()> {
    rename(from, to)?;
    rename(socket_of(from), socket_of(to))
}

impl SpareRecords {
    /// Removes those of an earlier agent.
    pub fn new(folder: PathBuf) -> anyhow::Result<Self> {
        make_folder(&folder, 0o700)?;
        std::fs::read_dir(&folder)?.flatten().for_each(|old| drop(remove_file(old.path())));
        Ok(Self { folder, vacated: HashMap::new(), ready: Vec::new(), count: 0 })
    }

    /// Only once the attempt's end is known: until then, a socket that answers means a shepherd that is at work.
    pub fn note_vacated(&mut self, id: RunId, listener: UnixListener) {
        self.vacated.insert(id, listener);
    }

    /// For an attempt that is being erased. What this leaves in its place is to be removed.
    pub fn keep(&mut self, id: RunId, path: &Path) {
        let Some(listener) = self.vacated.remove(&id) else { return };
        self.count += 1;
        let record = self.folder.join(self.count.to_string());
        // It is closed while it is still empty, or ext4 would write what comes next to the disk at once.
        let is_emptied = File::options().write(true).truncate(true).open(path).is_ok();
        if is_emptied && move_both(path, &record).is_ok() {
            self.ready.push(Spare { record, listener, since: Instant::now() });
        }
    }

    /// Puts an empty record at this path, and its socket beside it.
    pub fn take(&mut self, path: &Path) -> Option<UnixListener> {
        let spare = self.ready.pop()?;
        move_both(&spare.record, path).ok().map(|()| spare.listener)
    }

    pub fn remove_unused(&mut self) {
        for Spare { record, .. } in self.ready.extract_if(.., |spare| spare.since.elapsed() >= LONGEST_IDLE) {
            let _ = (remove_file(socket_of(&record)), remove_file(record));
        }
    }
}
