//! `tracejob`. Whoever may read the logs reads them directly, and needs no server. For anyone else the server reads them.

use crate::call::{CommandResult, failure};
use crate::console::{Console, say};
use crate::job::act;
use pawl_dialect::manuals::TRACEJOB;
use pawl_dialect::options::Arguments;
use pawl_dialect::printable;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_host::trace::{self, Budget};
use pawl_model::message::{LogLine, LogSource, Trace, TraceQuery};
use pawl_model::{Dialect, bounds};
use pawl_wire::{Client, ClientError};
use std::collections::HashMap;
use std::io::ErrorKind;

/// The kinds of line that `-f` can name, each a bit, from the lowest.
const KINDS: [&str; 9] = ["error", "system", "admin", "job", "job_usage", "security", "sched", "debug", "debug2"];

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
    let sources = [("s", LogSource::Server), ("m", LogSource::Node), ("a", LogSource::Accounting)];
    let sources = sources.into_iter().filter(|(flag, _)| !arguments.has(flag)).map(|(_, source)| source).collect();
    let query = TraceQuery { jobs, days: days as u64, sources };
    let mut found = gather(dialect, arguments, &query)?;
    for (source, why) in &found.failures {
        // Most users may not read the accounting log, so that failure is shown only with -v.
        if arguments.has("v") || (*source != LogSource::Accounting && !arguments.has("q")) {
            say(why);
        }
    }
    if found.is_truncated {
        say("tracejob: lines are missing, since the server reads at most 1 GiB of logs and returns at most 16 MiB");
    }
    found.lines.retain(|line| line.event_type & hidden == 0);
    let most_repeats = if arguments.has("z") { usize::MAX } else { repeats };
    for (job, typed) in query.jobs.iter().zip(arguments.operands()) {
        let lines: Vec<&LogLine> = found.lines.iter().filter(|line| trace::is_about(job, &line.job)).collect();
        let Some(first) = lines.first() else {
            let plural = if days == 1 { "" } else { "s" };
            let text = format!("tracejob: Couldn't find Job Id {typed} in logs of past {days} day{plural}");
            console.fail(Complaint::new(text, 0).hint("-n reads more days"));
            continue;
        };
        console.print(&format!("\nJob: {}\n\n", job.in_full(first.job.server.as_deref().unwrap_or_default())))?;
        print_lines(console, &lines, most_repeats, width)?;
    }
    Ok(())
}

fn gather(dialect: Dialect, arguments: &Arguments, query: &TraceQuery) -> Result<Trace, Complaint> {
    let named = arguments.value("p").map(|path| Home(path.into()));
    let home = named.clone().unwrap_or_else(Home::in_use);
    let Err(error) = std::fs::read_dir(home.logs()) else {
        return Ok(trace::search(&home, query, Budget::UNLIMITED));
    };
    let client = match named {
        None => Client::connect(home.clone()),
        Some(_) if error.kind() == ErrorKind::PermissionDenied => Client::connect_here(home.clone()),
        Some(_) => return Err(Complaint::new(format!("tracejob: there are no logs in {}", home.0.display()), 1)),
    };
    // The server never sends accounting records: the files' own modes say who may read those.
    let mut own_part = query.clone();
    own_part.sources.retain(|source| *source == LogSource::Accounting);
    let accounting = trace::search(&home, &own_part, Budget::UNLIMITED);
    let mut found =
        client.and_then(|client| ask_server(client, query)).map_err(|error| failure(&TRACEJOB, dialect, "", error))?;
    found.lines.extend(accounting.lines);
    found.failures.extend(accounting.failures);
    found.lines.sort_by_cached_key(trace::time_of);
    Ok(found)
}

fn ask_server(mut client: Client, query: &TraceQuery) -> Result<Trace, ClientError> {
    // All the ids of one array go in one request, or a line that two of them cover would come twice.
    let mut jobs = query.jobs.clone();
    jobs.sort_by_key(|job| job.number);
    let mut batches = vec![Vec::new()];
    for of_one_job in jobs.chunk_by(|one, next| one.number == next.number) {
        match batches.last_mut() {
            Some(batch) if batch.len() + of_one_job.len() <= bounds::PAGE => batch.extend_from_slice(of_one_job),
            _ => batches.push(of_one_job.to_vec()),
        }
    }
    let mut all = Trace::default();
    for jobs in batches {
        let part = client.trace(TraceQuery { jobs, days: query.days, sources: query.sources.clone() })?;
        all.lines.extend(part.lines);
        all.is_truncated |= part.is_truncated;
        all.failures = part.failures;
    }
    Ok(all)
}

/// Of a message that occurs more than `most_repeats` times, only the last is printed.
fn print_lines(console: &mut Console, lines: &[&LogLine], most_repeats: usize, width: usize) -> CommandResult {
    let mut positions: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, line) in lines.iter().enumerate() {
        positions.entry(&line.message).or_default().push(position);
    }
    for (position, line) in lines.iter().enumerate() {
        let same = &positions[line.message.as_str()];
        if same.len() <= most_repeats || same.last() == Some(&position) {
            let source = match line.source {
                LogSource::Server => 'S',
                LogSource::Node => 'M',
                LogSource::Accounting => 'A',
            };
            console.print(&format!("{}  {source}   {}\n", line.stamp, folded(&line.message, width)))?;
        }
    }
    Ok(())
}

fn folded(message: &str, width: usize) -> String {
    const INDENT: usize = 25;
    let letters: Vec<char> = printable(message).chars().collect();
    let room = if width > INDENT { width - INDENT } else { usize::MAX };
    letters.chunks(room).map(String::from_iter).collect::<Vec<_>>().join(&format!("\n{:INDENT$}", ""))
}
