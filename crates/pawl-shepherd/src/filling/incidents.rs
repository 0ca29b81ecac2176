//! Who has filled a disk of this node, and when. A job can fail on a disk that is well again before its own shepherd
//! looks, so the shepherd that finds the cause leaves a note for the others.
//!
//! A note is named by a uid and holds the folder. It counts by its time alone, as a full disk may leave it empty.

use crate::record::Spec;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// It lies beside the folder of records.
fn notes_folder(spec: &Spec) -> PathBuf {
    spec.record.parent().unwrap_or(&spec.record).with_file_name("filled")
}

pub fn note(spec: &Spec, owner: u32, folder: &str) {
    let notes = notes_folder(spec);
    let _ = std::fs::create_dir_all(&notes).and_then(|()| std::fs::write(notes.join(owner.to_string()), folder));
}

fn read(note: &Path, since: SystemTime) -> Option<String> {
    if note.metadata().ok()?.modified().ok()? < since {
        return None;
    }
    let folder = std::fs::read_to_string(note).ok().filter(|folder| !folder.is_empty());
    Some(folder.unwrap_or_else(|| "a temporary folder".into()))
}

pub fn filled_by(spec: &Spec, owner: u32, since: SystemTime) -> Option<String> {
    read(&notes_folder(spec).join(owner.to_string()), since)
}

pub fn filled_by_anyone(spec: &Spec, since: SystemTime) -> Option<String> {
    std::fs::read_dir(notes_folder(spec)).ok()?.flatten().find_map(|entry| read(&entry.path(), since))
}
