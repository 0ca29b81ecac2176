//! Finding the lines about some jobs in the logs of a home.

use crate::home::Home;
use crate::log::{self, STAMP};
use jiff::civil::{Date, DateTime};
use pawl_model::Time;
use pawl_model::id::{JobRef, Part};
use pawl_model::message::{LogLine, LogSource, Trace, TraceQuery};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

/// PBS's event type for a job's use of resources, which every accounting record counts as.
const JOB_USAGE: u32 = 0x10;

/// How much more a search may do.
#[derive(Clone, Copy)]
pub struct Budget {
    pub bytes_read: u64,
    pub bytes_found: u64,
}

impl Budget {
    pub const UNLIMITED: Self = Self { bytes_read: u64::MAX, bytes_found: u64::MAX };

    fn is_spent(self) -> bool {
        self.bytes_read == 0 || self.bytes_found == 0
    }
}

/// Ordered from the newest day back, and within a day as the lines were written.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LogFile {
    day: Reverse<Date>,
    source: LogSource,
    /// A day's file may have been rolled to `NAME.1`, `NAME.2` and so on, of which the highest is the oldest.
    generation: Reverse<u64>,
    path: PathBuf,
}

/// An array's lines include those of its elements.
pub fn is_about(wanted: &JobRef, logged: &JobRef) -> bool {
    wanted.number == logged.number
        && match (&wanted.part, &logged.part) {
            (Part::Elements(chosen), Part::Element(index)) => chosen.contains(*index),
            (wanted, logged) => matches!(wanted, Part::Plain | Part::Array) || wanted == logged,
        }
}

/// In the hour that repeats when clocks go back, this is the later of the two times.
pub fn time_of(line: &LogLine) -> Option<Time> {
    let local = DateTime::strptime(STAMP, &line.stamp).ok()?;
    let time = jiff::tz::TimeZone::system().to_ambiguous_timestamp(local).later().ok()?;
    Some(time.as_second())
}

/// Reads with this process's own rights. The newest days come first, so a spent budget costs the oldest lines.
pub fn search(home: &Home, query: &TraceQuery, mut budget: Budget) -> Trace {
    let mut trace = Trace::default();
    let mut folders = vec![(LogSource::Server, home.logs()), (LogSource::Accounting, home.accounting())];
    folders.extend(home.node_homes().map(|node| (LogSource::Node, node.logs())));
    folders.retain(|(source, _)| query.sources.contains(source));
    let mut files = Vec::new();
    for (source, folder) in folders {
        match files_in(&folder, source, query.days) {
            Ok(found) => files.extend(found),
            Err(error) => trace.failures.push((source, describe(&folder, &error))),
        }
    }
    files.sort();
    let mut wanted: HashMap<u64, Vec<&JobRef>> = HashMap::new();
    for job in &query.jobs {
        wanted.entry(job.number).or_default().push(job);
    }
    for file in files {
        if let Err(error) = search_file(&file, &wanted, &mut budget, &mut trace.lines) {
            trace.failures.push((file.source, describe(&file.path, &error)));
        }
        if budget.is_spent() {
            trace.is_truncated = true;
            break;
        }
    }
    trace.lines.sort_by_cached_key(time_of);
    trace
}

fn describe(path: &Path, error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(code) => format!("{}: {}", path.display(), nix::errno::Errno::from_raw(code).desc()),
        None => format!("{}: {error}", path.display()),
    }
}

fn files_in(folder: &Path, source: LogSource, days: u64) -> io::Result<Vec<LogFile>> {
    let today = log::local(crate::now()).date();
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)?.flatten() {
        let path = entry.path();
        let Some(day) = log::day_of(&path) else { continue };
        if log::days_between(day, today) < days {
            let generation = path.extension().and_then(|number| number.to_str()?.parse().ok()).unwrap_or(0);
            files.push(LogFile { day: Reverse(day), source, generation: Reverse(generation), path });
        }
    }
    Ok(files)
}

fn search_file(
    file: &LogFile,
    wanted: &HashMap<u64, Vec<&JobRef>>,
    budget: &mut Budget,
    found: &mut Vec<LogLine>,
) -> io::Result<()> {
    let mut reader = BufReader::new(std::fs::File::open(&file.path)?);
    let mut bytes = Vec::new();
    while !budget.is_spent() {
        bytes.clear();
        let length = reader.read_until(b'\n', &mut bytes)? as u64;
        if length == 0 {
            break;
        }
        budget.bytes_read = budget.bytes_read.saturating_sub(length);
        if let Some(line) = parse(String::from_utf8_lossy(&bytes).trim_end_matches('\n'), file.source, wanted) {
            found.push(line);
            budget.bytes_found = budget.bytes_found.saturating_sub(length);
        }
    }
    Ok(())
}

/// None unless the line is about one of the wanted jobs.
fn parse(text: &str, source: LogSource, wanted: &HashMap<u64, Vec<&JobRef>>) -> Option<LogLine> {
    let is_accounting = source == LogSource::Accounting;
    let mut fields = text.splitn(if is_accounting { 4 } else { 6 }, ';');
    let stamp = fields.next()?;
    let mask = fields.next()?;
    let object_kind = if is_accounting { "Job" } else { fields.nth(1)? };
    // A node or a queue can have a name that reads as a job's id.
    if !matches!(object_kind, "Job" | "Hook") {
        return None;
    }
    let job = JobRef::parse(fields.next()?)?;
    if !wanted.get(&job.number)?.iter().any(|wanted| is_about(wanted, &job)) {
        return None;
    }
    DateTime::strptime(STAMP, stamp).ok()?;
    Some(LogLine {
        stamp: stamp.into(),
        source,
        event_type: if is_accounting { JOB_USAGE } else { u32::from_str_radix(mask, 16).unwrap_or(0) },
        is_from_hook: object_kind == "Hook",
        job,
        message: fields.next()?.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_costs_the_oldest_days_and_is_reported() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home(folder.path().into());
        std::fs::create_dir(home.logs()).unwrap();
        for (age, message) in [(0, "new"), (2, "old")] {
            let moment = log::local(crate::now() - age * 86_400);
            let line = |job| format!("{};0008;Server@head;Job;{job}.head;{message}\n", moment.strftime(STAMP));
            std::fs::write(home.logs().join(log::file_name(moment.date())), line(7) + &line(70)).unwrap();
        }
        let query = TraceQuery { jobs: vec![JobRef::parse("7").unwrap()], days: 5, sources: vec![LogSource::Server] };
        let messages = |budget| {
            let trace = search(&home, &query, budget);
            (Vec::from_iter(trace.lines.into_iter().map(|line| line.message)).join(" "), trace.is_truncated)
        };
        assert_eq!(messages(Budget::UNLIMITED), ("old new".into(), false));
        assert_eq!(messages(Budget { bytes_read: 60, ..Budget::UNLIMITED }), ("new".into(), true));
        assert_eq!(messages(Budget { bytes_found: 10, ..Budget::UNLIMITED }), ("new".into(), true));
    }
}
