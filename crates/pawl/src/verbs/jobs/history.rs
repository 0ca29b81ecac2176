//! `pawl history`.

use crate::console::advise;
use crate::console::table::{self, Csv};
use pawl_client::records::JobRecord;
use pawl_client::{format, overview, times};
use pawl_host::home::Home;
use pawl_model::message::{Cursor, Search, Situation};
use pawl_model::{Time, bounds};
use pawl_wire::Client;
use std::io::Write;

/// Which ended jobs are meant.
#[derive(clap::Args)]
pub struct Filter {
    /// Only this user's jobs
    #[arg(short, long)]
    pub user: Option<String>,
    /// Only the jobs of this queue
    #[arg(short, long)]
    queue: Option<String>,
    /// Only jobs whose name contains this, ignoring case
    #[arg(short = 'N', long)]
    name: Option<String>,
    /// Only jobs that ran on this node
    #[arg(long)]
    node: Option<String>,
    /// Any of: succeeded, failed, timeout, out-of-memory, deleted, aborted
    #[arg(long, value_delimiter = ',', value_parser = outcome)]
    outcome: Vec<Situation>,
    /// Ended at or after: yesterday, monday, "last month", 3d, 2030-01-31, "2030-01-31 14:00"
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Ended before
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
}

fn time(text: &str) -> Result<Time, String> {
    times::parse(text, pawl_host::now())
}

fn outcome(text: &str) -> Result<Situation, String> {
    let words = || {
        Vec::from_iter(Situation::ALL.into_iter().filter(|situation| situation.is_final()).map(Situation::word))
            .join(", ")
    };
    text.parse()
        .ok()
        .filter(|situation: &Situation| situation.is_final())
        .ok_or_else(|| format!("expected one of {}", words()))
}

impl Filter {
    pub fn search(self) -> Search {
        let Self { user, queue, name, node, outcome, since, until } = self;
        Search {
            is_of_history: true,
            user,
            queue,
            name,
            node,
            situations: outcome,
            since,
            until,
            most: bounds::PAGE,
            ..Search::default()
        }
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// The same as --since and --until, as in: since yesterday until 2 hours ago
    #[arg(value_name = "since TIME [until TIME]")]
    period: Vec<String>,
    #[command(flatten)]
    filter: Filter,
    /// Everyone's jobs [default: your own, or everyone's for an operator or a manager]
    #[arg(short, long, conflicts_with = "user")]
    all: bool,
    /// List at most this many jobs, the latest first; 0 for all [default: 50, or all with --json or --csv]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print a JSON array
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print every field, for a spreadsheet
    #[arg(long)]
    csv: bool,
}

fn read_period(words: &[String], search: &mut Search) -> Result<(), String> {
    let words: Vec<&str> = words.iter().flat_map(|word| word.split_whitespace()).collect();
    for phrase in words.chunk_by(|_, next| !matches!(*next, "since" | "until")) {
        let bound = match phrase[0] {
            "since" => &mut search.since,
            "until" => &mut search.until,
            other => return Err(format!("expected since or until, not {other}; `pawl report JOB` tells of one job")),
        };
        *bound = Some(time(&phrase[1..].join(" "))?);
    }
    Ok(())
}

fn row(job: JobRecord) -> [String; 9] {
    let cut = |text: &str, width| table::fit(text, width).trim_end().to_owned();
    let state = match job.exit_status {
        Some(status) if job.state == "failed" && job.elements.is_none() => format!("failed ({status})"),
        _ => job.state.into(),
    };
    let ended = job.ended.map(format::date).unwrap_or_default();
    let ran = job.used_walltime.map(format::span).unwrap_or("-".into());
    [
        job.short_id().into(),
        cut(&job.name, 24),
        job.user,
        job.queue,
        state,
        ended,
        ran,
        job.cpus.to_string(),
        cut(&job.nodes, 24),
    ]
}

/// Passes up to `left` records to `take`, fetching a page at a time. Returns a cursor if more jobs match.
fn each(
    client: &mut Client,
    mut search: Search,
    mut left: usize,
    mut take: impl FnMut(JobRecord) -> std::io::Result<()>,
) -> anyhow::Result<Option<Cursor>> {
    loop {
        let (jobs, next) = overview::find(client, Search { most: left.min(bounds::PAGE), ..search.clone() })?;
        left -= jobs.len();
        search.after = next;
        jobs.into_iter().try_for_each(&mut take)?;
        if left == 0 || next.is_none() {
            return Ok(next);
        }
    }
}

pub fn run(Options { period, filter, all, limit, json, csv }: Options) -> anyhow::Result<()> {
    let mut search = filter.search();
    let mut out = std::io::BufWriter::new(std::io::stdout());
    read_period(&period, &mut search).map_err(anyhow::Error::msg)?;
    let mut client = Client::connect(Home::in_use())?;
    if !all && client.welcome.rank == pawl_model::access::Rank::User {
        search.user.get_or_insert(client.welcome.user.to_string());
    }
    let most = limit.or((!json && !csv).then_some(50)).filter(|most| *most > 0).unwrap_or(usize::MAX);
    if csv {
        let mut csv = Csv::begin::<JobRecord>()?;
        each(&mut client, search, most, |job| csv.add(&job))?;
        return Ok(csv.finish()?);
    } else if json {
        let mut opening = "[";
        each(&mut client, search, most, |job| {
            write!(out, "{}\n{}", std::mem::replace(&mut opening, ","), serde_json::to_string(&job)?)
        })?;
        writeln!(out, "{}]", if opening == "[" { "[" } else { "\n" })?;
        return Ok(out.flush()?);
    }
    let mut rows = Vec::new();
    let rest = each(&mut client, search, most, |job| {
        rows.push(row(job));
        Ok(())
    })?;
    let note = if rows.is_empty() {
        Some("No ended job matches.")
    } else {
        rest.map(|_| "There are earlier jobs; -n 0 lists all.")
    };
    write!(
        out,
        "{}",
        table::format(["JOB", "NAME", "USER", "QUEUE", "OUTCOME", "ENDED", "RAN", "CPUS", "NODES"], rows)
    )?;
    out.flush()?;
    if let Some(note) = note {
        advise(note);
    }
    Ok(())
}
