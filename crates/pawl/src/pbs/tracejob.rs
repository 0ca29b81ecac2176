use crate::call::CommandResult;
use crate::console::{Console, reason, say};
use crate::job::act;
use jiff::civil::{Date, DateTime};
use pawl_dialect::manuals::TRACEJOB;
use pawl_dialect::options::Arguments;
use pawl_dialect::printable;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_model::Dialect;
use pawl_model::id::{JobRef, Part};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

const STAMP: &str = "%m/%d/%Y %H:%M:%S";
/// The kinds of line that `-f` can name, each a bit, from the lowest.
const KINDS: [&str; 9] = ["error", "system", "admin", "job", "job_usage", "security", "sched", "debug", "debug2"];

struct LogEntry {
    at: DateTime,
    source: char,
    kind: u32,
    job: JobRef,
    message: String,
}

pub fn run(console: &mut Console, dialect: Dialect, arguments: &Arguments) -> CommandResult {
    let number = |flag, default: usize| {
        let parse = |text: String| text.parse().map_err(|_| TRACEJOB.illegal(dialect, flag, &text, "a number"));
        arguments.value(flag).map_or(Ok(default), parse)
    };
    let days = number("n", 1)?;
    let repeats = number("c", 15)?;
    let width = number("w", 0)?;
    let mut hidden = 0;
    for text in arguments.values("f") {
        let named = KINDS.iter().position(|kind| *kind == text).map(|bit| 1 << bit);
        let bits = named.or(u32::from_str_radix(text.trim_start_matches("0x"), 16).ok());
        hidden |= bits.ok_or_else(|| TRACEJOB.illegal(dialect, "f", &text, &format!("one of {}", KINDS.join(", "))))?;
    }
    let jobs = arguments.operands().iter().map(|typed| act::job("tracejob", typed)).collect::<Result<Vec<_>, _>>()?;
    if jobs.is_empty() {
        return Err(TRACEJOB.misuse(dialect, ""));
    }
    let mut lines = read_logs(arguments, days, &jobs)?;
    lines.retain(|line| line.kind & hidden == 0);
    lines.sort_by_key(|line| line.at);
    for (job, typed) in jobs.iter().zip(arguments.operands()) {
        let own: Vec<&LogEntry> = lines.iter().filter(|line| is_about(job, &line.job)).collect();
        let Some(first) = own.first() else {
            let text = format!(
                "tracejob: Couldn't find Job Id {typed} in logs of past {days} day{}",
                if days == 1 { "" } else { "s" }
            );
            console.fail(Complaint::new(text, 0).hint("-n reads more days"));
            continue;
        };
        console.print(&format!("\nJob: {}\n\n", job.in_full(first.job.server.as_deref().unwrap_or_default())))?;
        let mut seen: HashMap<&str, (usize, usize)> = HashMap::new();
        for (position, line) in own.iter().enumerate() {
            let (count, last) = seen.entry(&line.message).or_default();
            *count += 1;
            *last = position;
        }
        for (position, line) in own.iter().enumerate() {
            let (count, last) = seen[line.message.as_str()];
            if count <= repeats || position == last || arguments.has("z") {
                console.print(&format!(
                    "{} {:2}   {}\n",
                    line.at.strftime(STAMP),
                    format!(" {}", line.source),
                    folded(&line.message, width)
                ))?;
            }
        }
    }
    Ok(())
}

/// An array's lines include those of its elements.
fn is_about(wanted: &JobRef, logged: &JobRef) -> bool {
    wanted.number == logged.number
        && match (&wanted.part, &logged.part) {
            (Part::Elements(chosen), Part::Element(index)) => chosen.contains(*index),
            (wanted, logged) => matches!(wanted, Part::Plain | Part::Array) || wanted == logged,
        }
}

fn folded(message: &str, width: usize) -> String {
    const INDENT: usize = 25;
    let letters: Vec<char> = printable(message).chars().collect();
    let room = if width > INDENT { width - INDENT } else { usize::MAX };
    letters.chunks(room).map(String::from_iter).collect::<Vec<_>>().join(&format!("\n{:INDENT$}", ""))
}

fn read_logs(arguments: &Arguments, days: usize, jobs: &[JobRef]) -> Result<Vec<LogEntry>, Complaint> {
    let home = arguments.value("p").map_or_else(Home::in_use, |path| Home(path.into()));
    if !home.logs().is_dir() {
        return Err(Complaint::new(format!("tracejob: there are no logs in {}", home.0.display()), 1));
    }
    let nodes = std::fs::read_dir(home.nodes()).into_iter().flatten().flatten();
    let nodes = nodes.map(|node| ("m", 'M', pawl_host::home::NodeHome(node.path()).logs()));
    let folders = [("s", 'S', home.logs())].into_iter().chain(nodes).chain([("a", 'A', home.accounting())]);
    let today = pawl_host::log::local(pawl_host::now()).date();
    let mut lines = Vec::new();
    for (_, source, folder) in folders.filter(|(flag, ..)| !arguments.has(flag)) {
        let read = files(&folder, today, days)
            .and_then(|files| files.iter().try_for_each(|file| read_log(file, source, jobs, &mut lines)));
        // Most users may not read the accounting log, so that failure is shown only with -v.
        if let Some(error) = read.err().filter(|_| arguments.has("v") || (source != 'A' && !arguments.has("q"))) {
            say(&format!("{}: {}", folder.display(), reason(&error)));
        }
    }
    Ok(lines)
}

/// The files of the last days, oldest first. A day's file may have been set aside as `NAME.1` and so on.
fn files(folder: &Path, today: Date, days: usize) -> io::Result<Vec<PathBuf>> {
    let place = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        let day = Date::strptime("%Y%m%d", name.split('.').next()?).ok()?;
        let generation: i64 = name.rsplit_once('.').and_then(|(_, number)| number.parse().ok()).unwrap_or(0);
        (i64::from((today - day).get_days()) < days as i64).then_some((day, -generation, path))
    };
    let found: std::collections::BTreeSet<_> =
        std::fs::read_dir(folder)?.flatten().filter_map(|entry| place(entry.path())).collect();
    Ok(found.into_iter().map(|(.., path)| path).collect())
}

fn read_log(path: &Path, source: char, jobs: &[JobRef], lines: &mut Vec<LogEntry>) -> io::Result<()> {
    for bytes in BufReader::new(std::fs::File::open(path)?).split(b'\n') {
        let bytes = bytes?;
        let text = String::from_utf8_lossy(&bytes);
        let fields: Vec<&str> = text.splitn(if source == 'A' { 4 } else { 6 }, ';').collect();
        let (stamp, kind, id, message) = match fields[..] {
            [stamp, _, id, message] => (stamp, "10", id, message),
            [stamp, kind, _, _, id, message] => (stamp, kind, id, message),
            _ => continue,
        };
        let Some(job) = JobRef::parse(id).filter(|logged| jobs.iter().any(|wanted| is_about(wanted, logged))) else {
            continue;
        };
        let kind = u32::from_str_radix(kind, 16).unwrap_or(0);
        if let Ok(at) = DateTime::strptime(STAMP, stamp) {
            lines.push(LogEntry { at, source, kind, job, message: message.into() });
        }
    }
    Ok(())
}
