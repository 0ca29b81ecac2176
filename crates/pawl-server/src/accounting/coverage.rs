//! Since when the accounting files are whole, which a restore must know.
//!
//! A day without records has no file, and neither has one whose file was expired, moved or compressed. To tell them
//! apart, the days that have had a file are listed in `accounting.json`, beside the folder.

use jiff::civil::Date;
use pawl_host::home::replace_file;
use pawl_host::log;
use pawl_model::Time;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

#[derive(PartialEq, Serialize, Deserialize)]
struct Coverage {
    /// No record from this time on is missing, as long as all of `files` are there.
    whole_since: Time,
    files: BTreeSet<String>,
}

fn day_of(name: &str) -> Option<Date> {
    Date::strptime("%Y%m%d", name.get(..8)?).ok()
}

fn start_of(day: Date) -> Time {
    day.to_zoned_datetime(jiff::tz::TimeZone::system()).map_or(Time::MAX, |start| start.timestamp().as_second())
}

/// The first time after all the records that a file can have held.
fn end_of(name: &str, now: Time) -> Time {
    day_of(name).and_then(|day| day.tomorrow().ok()).map_or(Time::MAX, start_of).min(now + 1)
}

/// Brings the list up to date, and returns the time from which no record is missing. Call this before and after a file is
/// begun, so that a new file is not taken for the one that it replaces.
pub fn update(folder: &Path, now: Time) -> Time {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let filled = entries.filter(|entry| entry.path().metadata().is_ok_and(|file| file.len() > 0));
    let names = filled.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| day_of(name).is_some());
    let (files, renamed): (BTreeSet<_>, BTreeSet<_>) = names.partition(|name| name.len() == 8);

    let path = folder.with_extension("json");
    let listed: Option<Coverage> = std::fs::read(&path).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let whole_since = match &listed {
        Some(listed) => {
            listed.files.difference(&files).map(|name| end_of(name, now)).fold(listed.whole_since, Time::max)
        }
        // Pawl 0.1.0 kept no list. The oldest files are the first to go.
        None => {
            let oldest = files.first().and_then(|name| day_of(name)).unwrap_or(log::local(now).date());
            renamed.iter().map(|name| end_of(name, now)).fold(start_of(oldest), Time::max)
        }
    };
    let coverage = Coverage { whole_since, files };
    // The accounting log must not wait for this. If it fails, the next update makes up for it.
    if listed.as_ref() != Some(&coverage)
        && let Ok(text) = serde_json::to_vec(&coverage)
    {
        let _ = replace_file(&path, &text, 0o600);
    }
    whole_since
}

/// Notes that records up to now may be missing, though no file is.
pub fn note_gap(folder: &Path, now: Time) -> std::io::Result<()> {
    let coverage = Coverage { whole_since: now + 1, files: BTreeSet::new() };
    replace_file(&folder.with_extension("json"), &serde_json::to_vec(&coverage)?, 0o600)?;
    update(folder, now);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn june(day: i8) -> Time {
        start_of(jiff::civil::date(2026, 6, day))
    }

    fn folder_with(home: &Path, names: &[&str]) -> std::path::PathBuf {
        let folder = home.join("accounting");
        std::fs::create_dir_all(&folder).unwrap();
        for name in names {
            std::fs::write(folder.join(name), "record\n").unwrap();
        }
        folder
    }

    #[test]
    fn a_file_that_is_gone_is_a_gap_and_a_quiet_day_is_none() {
        let home = tempfile::tempdir().unwrap();
        let folder = folder_with(home.path(), &["20260601", "20260604", "20260608"]);
        assert_eq!(update(&folder, june(10)), june(1));
        std::fs::remove_file(folder.join("20260604")).unwrap();
        assert_eq!(update(&folder, june(10)), june(5));
        // As when a restore puts back the part of it that the backup has.
        folder_with(home.path(), &["20260604"]);
        assert_eq!(update(&folder, june(10)), june(5));
        std::fs::write(folder.join("20260608"), "").unwrap();
        assert_eq!(update(&folder, june(10)), june(9));
    }

    #[test]
    fn without_a_list_a_compressed_file_is_a_gap() {
        let home = tempfile::tempdir().unwrap();
        let folder = folder_with(home.path(), &["20260601", "20260604.gz", "20260608"]);
        assert_eq!(update(&folder, june(10)), june(5));
    }
}
