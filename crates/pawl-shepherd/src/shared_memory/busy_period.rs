//! A busy period lasts for as long as one user has a job on the node at every moment. Its last job removes what none of
//! them can be shown to have made. The others' records may be gone by then, so they leave it notes in a file.

use super::segments;
use crate::record::{RunRecord, Spec};
use pawl_wire::{frame, keys};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    /// The System V segments that were there before the period.
    OlderSegments(Vec<i32>),
    /// A path in `/dev/shm` that holds results of a job.
    Result(OsString),
    /// The job with this record will remove nothing more.
    Left(OsString),
}

#[derive(Default)]
pub(super) struct BusyPeriod {
    pub older_segments: Vec<i32>,
    pub results: Vec<PathBuf>,
}

/// It lies beside the folder of records.
fn notes_path(record: &Path, user: &str) -> PathBuf {
    let records = record.parent().unwrap_or(record);
    records.with_file_name("busy").join(format!("{:.16}", keys::digest(user.as_bytes())))
}

/// In one write, as several shepherds may append at once.
fn append(path: &Path, note: &Note) -> io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().append(true).create(true).mode(0o600).open(path)?.write_all(&frame::encode(note)?)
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

/// A job can be without a process: before its start, and on a sister between its tasks.
fn other_jobs(spec: &Spec) -> Vec<PathBuf> {
    let is_owners = |record: RunRecord| {
        record.end.is_none() && record.spec.is_some_and(|other| other.launch.user == spec.launch.user)
    };
    let entries = spec.record.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.extension() == spec.record.extension() && RunRecord::read(path).is_ok_and(is_owners))
        .filter(|path| *path != spec.record)
        .collect()
}

impl BusyPeriod {
    /// None unless this job is the last of the period, or if the notes cannot be trusted. Each job writes before it
    /// reads, so of jobs that end together at least one finds that it is the last.
    pub fn leave(spec: &Spec) -> Option<Self> {
        let path = notes_path(&spec.record, &spec.launch.user);
        append(&path, &Note::Left(spec.record.clone().into())).ok()?;
        let mut others = other_jobs(spec);
        let mut period = Self::default();
        let mut has_own_note = false;
        for note in frame::read_all(&std::fs::read(&path).ok()?) {
            match note {
                Note::OlderSegments(ids) => period.older_segments = ids,
                Note::Result(result) => period.results.push(result.into()),
                Note::Left(record) => {
                    has_own_note |= record == spec.record;
                    others.retain(|other| *other != record);
                }
            }
        }
        // A note that a full disk has cut short hides all later ones.
        if has_own_note && others.is_empty() { Some(period) } else { None }
    }
}
