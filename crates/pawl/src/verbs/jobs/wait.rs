//! `pawl wait`.

use crate::console::table;
use pawl_client::records::JobRecord;
use pawl_host::home::Home;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{JobQuery, JobView, Target};
use pawl_wire::{Client, ClientError};
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

/// The status of timeout(1).
const TIMED_OUT: i32 = 124;
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Options {
    /// The jobs or arrays to wait for
    #[arg(required = true, value_parser = crate::verbs::job_id)]
    jobs: Vec<JobId>,
    /// Give up with status 124 after this long, and leave the jobs alone
    #[arg(long, value_name = "[[HH:]MM:]SS", value_parser = crate::verbs::duration)]
    timeout: Option<u64>,
    /// Print the ended jobs as a JSON array
    #[arg(long)]
    json: bool,
}

fn progress(jobs: impl Iterator<Item = Arc<Job>>) -> String {
    let [total, running, succeeded, failed] =
        jobs.map(|job| job.progress()).fold([0; 4], |[total, running, succeeded, failed], own| {
            [total + own.total, running + own.running, succeeded + own.succeeded, failed + own.failed]
        });
    let bar = table::bar((succeeded + failed) as f64 / total.max(1) as f64, 24);
    format!("{bar} {}/{total} ended, {failed} failed, {running} running", succeeded + failed)
}

/// The status is 0 only if all succeeded.
pub fn run(Options { jobs, timeout, json }: Options) -> anyhow::Result<i32> {
    let mut client = Client::connect(Home::in_use())?;
    let began = Instant::now();
    let mut errors = std::io::stderr();
    let query = JobQuery { targets: jobs.iter().map(|id| Target::Job((*id).into())).collect(), ..JobQuery::default() };
    let mut look =
        || Ok::<_, ClientError>(client.jobs_in_any_state(query.clone())?.into_iter().map(|entry| entry.found));
    // A mistyped id is reported before the wait for the others.
    look()?.try_for_each(|found| found.map(drop))?;
    let (sender, ends) = channel();
    std::thread::spawn(move || {
        sender.send(
            Client::connect(Home::in_use()).and_then(|mut client| {
                jobs.iter().map(|id| client.await_job(*id, true)).collect::<Result<Vec<_>, _>>()
            }),
        )
    });
    let ended = loop {
        if errors.is_terminal() {
            write!(errors, "\r{}\x1b[K", progress(look()?.flatten().map(|view| view.job)))?;
        }
        match ends.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) if timeout.is_none_or(|seconds| began.elapsed().as_secs() < seconds) => {}
            ended => break ended.ok().transpose()?,
        }
    };
    if errors.is_terminal() {
        writeln!(
            errors,
            "{}",
            ended.iter().map(|jobs| format!("\r{}\x1b[K", progress(jobs.iter().cloned()))).collect::<String>()
        )?;
    }
    let Some(ended) = ended else {
        crate::console::say("pawl: not all of the jobs have ended in that time");
        return Ok(TIMED_OUT);
    };
    let records: Vec<_> = ended
        .into_iter()
        .map(|job| JobRecord::of(&JobView::bare(job), &client.welcome.server, pawl_host::now()))
        .collect();
    if json {
        table::print_json(&records)?;
    } else {
        for job in &records {
            let reason = pawl_dialect::printable(job.reason.as_deref().unwrap_or_default());
            writeln!(std::io::stdout(), "{} {}: {reason}", job.id, job.state)?;
        }
    }
    Ok(records.iter().any(|job| job.state != "succeeded").into())
}
