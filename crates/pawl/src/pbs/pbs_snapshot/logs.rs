//! The last days of a folder of logs.

use super::bundle::Bundle;
use pawl_host::log;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

pub fn is_closed(folder: &Path) -> bool {
    fs::read_dir(folder).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// Today counts as one of the days. A host that has no such log has no such folder in its snapshot.
pub fn add(
    bundle: &mut Bundle,
    name: &str,
    folder: &Path,
    days: u16,
    filter: impl Fn(&str) -> Option<String>,
) -> io::Result<()> {
    let Some(earlier_days) = days.checked_sub(1) else { return Ok(()) };
    let first_day = log::file_name(log::local(pawl_host::now() - i64::from(earlier_days) * 86_400).date());
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => {
            if error.kind() != ErrorKind::NotFound {
                bundle.note_missing(name, error);
            }
            return Ok(());
        }
    };
    for entry in entries {
        let entry = entry?;
        let file = entry.file_name().to_string_lossy().into_owned();
        let day = file.get(..first_day.len()).filter(|day| day.bytes().all(|byte| byte.is_ascii_digit()));
        if day.is_none_or(|day| day < first_day.as_str()) {
            continue;
        }
        let copy = format!("{name}/{file}");
        match File::open(entry.path()) {
            Ok(source) => bundle.copy(&copy, source, &filter)?,
            Err(error) => bundle.note_missing(&copy, error),
        }
    }
    Ok(())
}
