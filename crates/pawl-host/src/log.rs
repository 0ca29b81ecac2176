//! Logs of one file a day, in PBS's layout.

use jiff::civil::Date;
use pawl_model::Time;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The format of the date and time that begin each line.
pub const STAMP: &str = "%m/%d/%Y %H:%M:%S";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub keep_days: Option<u64>,
    /// A day's file is rolled to `NAME.1` when it reaches this size.
    pub most_kilobytes: Option<u64>,
    /// How many rolled files are kept for one day.
    pub depth: Option<u64>,
}

pub struct Log {
    folder: PathBuf,
    source: String,
    /// Ends the name of each day's file.
    pub suffix: String,
    retention: Retention,
    open: Option<(Date, File)>,
}

pub fn local(time: Time) -> jiff::ZonedDateTime {
    jiff::Timestamp::from_second(time).unwrap_or(jiff::Timestamp::MAX).to_zoned_datetime(jiff::tz::TimeZone::system())
}

pub fn file_name(day: Date) -> String {
    day.strftime("%Y%m%d").to_string()
}

/// The day that a log file is named after.
pub(crate) fn day_of(path: &Path) -> Option<Date> {
    Date::strptime("%Y%m%d", path.file_name()?.to_str()?.split('.').next()?).ok()
}

/// Zero if `day` lies ahead.
pub(crate) fn days_between(day: Date, today: Date) -> u64 {
    u64::try_from((today - day).get_days()).unwrap_or(0)
}

/// Removes the files of the days that lie more than `days` before `today`.
pub fn remove_old(folder: &Path, today: Date, days: Option<u64>) {
    let Some(days) = days.filter(|days| *days > 0) else { return };
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if day_of(&entry.path()).is_some_and(|day| days_between(day, today) > days) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

impl Log {
    pub fn new(folder: PathBuf, source: String) -> Self {
        Self { folder, source, suffix: String::new(), retention: Retention::default(), open: None }
    }

    pub fn retain(&mut self, retention: Retention) {
        if retention != self.retention {
            self.retention = retention;
            // Old files are removed when the next one is opened.
            self.open = None;
        }
    }

    /// A log that cannot be written must not stop its daemon.
    pub fn write(&mut self, kind: &str, subject: &str, message: &str) {
        self.write_all([[kind, subject, message]]);
    }

    /// Each is a kind of object, its name, and a message.
    pub fn write_all<'a>(&mut self, entries: impl IntoIterator<Item = [&'a str; 3]>) {
        let mut entries = entries.into_iter().peekable();
        if entries.peek().is_none() {
            return;
        }
        if let Err(error) = self.write_at(crate::now(), entries) {
            let _ = writeln!(std::io::stderr(), "cannot write to {}: {error}", self.folder.display());
        }
    }

    fn write_at<'a>(&mut self, time: Time, entries: impl IntoIterator<Item = [&'a str; 3]>) -> std::io::Result<()> {
        let moment = local(time);
        let path = self.folder.join(file_name(moment.date()) + &self.suffix);
        let file = match &mut self.open {
            Some((day, file)) if *day == moment.date() => file,
            open => {
                remove_old(&self.folder, local(time - crate::clock::read().unproven).date(), self.retention.keep_days);
                &mut open.insert((moment.date(), File::options().append(true).create(true).open(&path)?)).1
            }
        };
        let stamp = moment.strftime(STAMP).to_string();
        let mut text = String::new();
        for [kind, subject, message] in entries {
            let event_type = if kind == "Job" { "0008" } else { "0004" };
            let fields = [stamp.as_str(), event_type, &self.source, kind, subject, message];
            for (part, end) in fields.into_iter().zip(";;;;;\n".chars()) {
                if pawl_model::may_have_controls(part) {
                    text += &part.replace(char::is_control, " ")
                } else {
                    text += part
                }
                text.push(end);
            }
        }
        file.write_all(text.as_bytes())?;
        if let Some(most) = self.retention.most_kilobytes.filter(|most| *most > 0)
            && file.metadata()?.len() / 1024 >= most
        {
            self.open = None;
            let rolled = |generation: u64| path.with_added_extension(generation.to_string());
            let depth = self.retention.depth.unwrap_or(1).max(1);
            let existing = (1..depth).take_while(|generation| rolled(*generation).exists()).count() as u64;
            for generation in (1..=existing).rev() {
                std::fs::rename(rolled(generation), rolled(generation + 1))?;
            }
            std::fs::rename(&path, rolled(1))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(folder: &Path) -> usize {
        std::fs::read_dir(folder).unwrap().count()
    }

    #[test]
    fn old_days_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log::new(folder.path().into(), "test".into());
        log.retain(Retention { keep_days: Some(2), ..Retention::default() });
        for day in 0..10 {
            log.write_at(1_000_000_000 + day * 86_400, [["Svr", "x", "y"]]).unwrap();
        }
        assert_eq!(files(folder.path()), 3);
    }

    #[test]
    fn a_full_file_is_set_aside_to_the_chosen_depth() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log::new(folder.path().into(), "test".into());
        log.retain(Retention { most_kilobytes: Some(1), depth: Some(3), ..Retention::default() });
        for _ in 0..9 {
            log.write_at(1_000_000_000, [["Svr", "x", &"y".repeat(1024)]]).unwrap();
        }
        log.write_at(1_000_000_000, [["Job", "1.head", "two\nlines"]]).unwrap();
        assert_eq!(files(folder.path()), 4);
        let today = std::fs::read_to_string(folder.path().join(file_name(local(1_000_000_000).date()))).unwrap();
        assert!(today.ends_with(";0008;test;Job;1.head;two lines\n"), "{today}");
    }
}
