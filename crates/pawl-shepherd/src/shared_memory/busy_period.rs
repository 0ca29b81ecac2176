//! A busy period lasts for as long as one user has a job on the node at every moment. Its last job removes what none of
//! them can be shown to have made. The others' records may be gone by then, so they leave it notes in a file.

use super::segments;
use crate::record::{Entry, RunRecord, Spec, Writer};
use pawl_wire::{frame, keys};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Jobs cause the notes, and must not be able to fill the spool with them.
const MOST_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    /// The System V segments that were there before the period.
    OlderSegments(Vec<i32>),
    /// A path that holds results of a job.
    Result(OsString),
}

#[derive(Default)]
pub(super) struct BusyPeriod {
    pub older_segments: Vec<i32>,
    pub results: HashSet<PathBuf>,
    /// Some results may not have been noted.
    pub is_incomplete: bool,
}

/// It lies beside the folder of records.
fn notes_path(record: &Path, user: &str) -> PathBuf {
    let records = record.parent().unwrap_or(record);
    records.with_file_name("busy").join(format!("{:.16}", keys::digest(user.as_bytes())))
}

/// In one write, as several shepherds may append at once.
fn append(path: &Path, note: &Note) -> io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
    if file.metadata()?.len() >= MOST_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    file.write_all(&frame::encode(note)?)
}

/// For an agent, before it launches the job with this record, if the user has no other on the node.
pub fn begin(record: &Path, user: &str) {
    let path = notes_path(record, user);
    let _ = std::fs::remove_file(&path);
    let ids = Vec::from_iter(segments::all().iter().map(|segment| segment.id));
    if !ids.is_empty() {
        let _ = append(&path, &Note::OlderSegments(ids));
    }
}

pub(super) fn note(spec: &Spec, note: &Note) {
    let _ = append(&notes_path(&spec.record, &spec.launch.user), note);
}

/// Tells the owner's other jobs not to leave the clearing to this one. Each job does so before it looks for leftovers and
/// for other jobs, so of jobs that end together at least one sees all that they left, and finds that it is the last.
pub(super) fn leave(spec: &Spec) {
    let _ = Writer::open(&spec.record).and_then(|mut record| record.append(&Entry::Clearing));
}

/// The node's other jobs that go on. A job can be without a process: before its start, and on a sister between its tasks.
pub fn other_jobs(spec: &Spec) -> impl Iterator<Item = Spec> {
    let entries = spec.record.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(move |path| path.extension() == spec.record.extension() && *path != spec.record)
        .filter_map(|path| RunRecord::read(&path).ok())
        .filter(|record| record.end.is_none() && !record.is_clearing)
        .filter_map(|record| record.spec)
}

/// What the owner's jobs of this period have had to leave on the node. If the notes cannot be trusted, that is anything.
pub fn kept_results(spec: &Spec) -> HashSet<PathBuf> {
    match BusyPeriod::read(spec) {
        Some(period) if !period.is_incomplete => period.results,
        _ => HashSet::from([PathBuf::from("/")]),
    }
}

impl BusyPeriod {
    /// None unless this job is the last of the period, or if the notes cannot be trusted.
    pub fn ended_by(spec: &Spec) -> Option<Self> {
        if other_jobs(spec).any(|other| other.launch.user == spec.launch.user) {
            return None;
        }
        Self::read(spec)
    }

    fn read(spec: &Spec) -> Option<Self> {
        let bytes = match std::fs::read(notes_path(&spec.record, &spec.launch.user)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.ok()?,
        };
        let mut period = Self { is_incomplete: bytes.len() as u64 >= MOST_BYTES, ..Self::default() };
        let mut unread = &bytes[..];
        while !unread.is_empty() {
            // A note that a full disk has cut short hides all later ones.
            match frame::read(&mut unread, frame::ANY).ok()? {
                Note::OlderSegments(ids) => period.older_segments = ids,
                Note::Result(result) => {
                    period.results.insert(result.into());
                }
            }
        }
        Some(period)
    }
}
