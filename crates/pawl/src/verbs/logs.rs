//! `pawl logs`.

use anyhow::{Context, bail};
use pawl_host::home::Home;
use pawl_model::id::JobId;
use pawl_model::job::{Job, State};
use pawl_model::request::{JobQuery, Query, Reply, Target};
use pawl_wire::agent::{JobCall, Obstacle};
use pawl_wire::channel::Piece;
use pawl_wire::{Client, ClientError, frame};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

const LOOK: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Options {
    /// A job of your own; a manager may name any
    #[arg(value_parser = super::job_id)]
    job: JobId,
    /// Go on until the job ends
    #[arg(short, long)]
    follow: bool,
}

fn await_job(job: JobId, to_end: bool) -> anyhow::Result<Arc<Job>> {
    let Reply::Job(job) = Client::connect(Home::in_use())?.read(Query::Await { job, to_end })? else {
        bail!("the server did not answer with the job")
    };
    Ok(job)
}

fn stream(which: usize) -> Box<dyn Write> {
    if which == 0 { Box::new(io::stdout()) } else { Box::new(io::stderr()) }
}

pub fn run(Options { job: id, follow }: Options) -> anyhow::Result<()> {
    let (home, query) = (Home::in_use(), JobQuery { targets: vec![Target::Job(id.into())], ..JobQuery::default() });
    let listed = Client::connect(home.clone())
        .and_then(|mut client| client.jobs(query))
        .map_err(|error: ClientError| anyhow::anyhow!(error))?;
    match listed.into_iter().find_map(|entry| entry.found.ok()).map(|view| view.job) {
        Some(job) if job.array.is_some() => bail!("job {id} is an array; name one element, as in {}[1]", id.number),
        Some(job) if job.settings.is_on("interactive") => bail!("job {id} is interactive, and writes to its terminal"),
        Some(job) if job.state == State::Waiting && !follow => bail!("job {id} has not started; -f waits for it"),
        _ => {}
    }
    let (mut offsets, mut link, mut job) = ([0; 2], None, await_job(id, false)?);
    let (sender, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(await_job(id, true)));
    let mut failures = 0;
    loop {
        // An open link can still read the files after the job has ended.
        let reached = match link.take() {
            None if job.end().is_some() => return print_files(&job, offsets),
            None => pawl_wire::call_agent(&home, &home.agent_socket(), JobCall::Logs(id)),
            Some(link) => Ok(link),
        };
        match reached.map(|mut stream| Ok::<_, io::Error>(fetch(&mut stream, &mut offsets)?.map(|()| stream))) {
            Ok(Err(unwritable)) => return Err(unwritable.into()),
            Ok(Ok(Ok(_))) if !follow || job.end().is_some() => return Ok(()),
            Ok(Ok(Ok(stream))) => (link, failures) = (Some(stream), 0),
            // A refusal may only mean that the job has just ended.
            Err(obstacle) if failures >= 10 && (!follow || matches!(obstacle, Obstacle::Denied(_))) => bail!(obstacle),
            Ok(Ok(Err(_))) if failures >= 10 => bail!("the files of job {id} cannot be read on its node"),
            _ => failures += 1,
        }
        if let Ok(end) = ended.recv_timeout(LOOK) {
            job = end?;
        }
    }
}

/// Prints what follows the offsets. The inner error is the connection's.
fn fetch(link: &mut UnixStream, offsets: &mut [u64; 2]) -> io::Result<io::Result<()>> {
    let mut next = frame::write(link, offsets).and_then(|()| frame::read(link, frame::MEDIUM));
    loop {
        let (which, bytes) = match next {
            Ok(Piece::Output(bytes)) => (0, bytes),
            Ok(Piece::Errors(bytes)) => (1, bytes),
            end => return Ok(end.map(drop)),
        };
        stream(which).write_all(&bytes).and_then(|()| stream(which).flush())?;
        offsets[which] += bytes.len() as u64;
        next = frame::read(link, frame::MEDIUM);
    }
}

/// Once a job has ended, its output is wherever it was sent.
fn print_files(job: &Job, offsets: [u64; 2]) -> anyhow::Result<()> {
    let run = job.last_run().with_context(|| format!("job {} never ran", job.id))?;
    run.undelivered.iter().try_for_each(|why| Err(anyhow::anyhow!("job {} has ended, and {why}", job.id)))?;
    let mut paths = Vec::from(
        run.process.as_ref().with_context(|| format!("job {} never opened its files", job.id))?.destinations(),
    );
    paths.dedup();
    for (which, path) in paths.into_iter().enumerate() {
        let mut file = std::fs::File::open(path).with_context(|| {
            format!("job {} has ended, and {path} (of host {}) cannot be read here", job.id, job.owner.host)
        })?;
        file.seek(SeekFrom::Start(offsets[which]))?;
        io::copy(&mut file, &mut stream(which))?;
    }
    Ok(())
}
