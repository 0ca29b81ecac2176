//! Passing on what a job adds to its files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// A line longer than this is passed on in pieces.
const LINE_BYTES: u64 = 1 << 20;

/// How much of each file of one stream has been passed on.
#[derive(Default)]
pub struct Follower(BTreeMap<PathBuf, u64>);

impl Follower {
    pub fn add(&mut self, path: PathBuf) {
        self.0.entry(path).or_default();
    }

    pub fn add_all_in(&mut self, folder: &Path) {
        let Ok(entries) = std::fs::read_dir(folder) else { return };
        for entry in entries.flatten() {
            self.add(entry.path());
        }
    }

    /// `whole_lines` keeps the lines of different files from running into each other.
    pub fn copy_new(&mut self, out: &mut impl Write, whole_lines: bool) -> io::Result<()> {
        for (path, passed) in &mut self.0 {
            let Some(size) = path.metadata().ok().filter(|found| found.is_file()).map(|found| found.len()) else {
                continue;
            };
            if size < *passed {
                *passed = 0;
            }
            if size == *passed {
                continue;
            }
            let Ok(mut file) = File::open(path) else { continue };
            file.seek(SeekFrom::Start(*passed))?;
            let mut added = BufReader::new(file.take(size - *passed));
            let mut line = Vec::new();
            while added.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
                if whole_lines && !line.ends_with(b"\n") && (line.len() as u64) < LINE_BYTES {
                    break;
                }
                out.write_all(&line)?;
                *passed += std::mem::take(&mut line).len() as u64;
            }
        }
        out.flush()
    }
}
