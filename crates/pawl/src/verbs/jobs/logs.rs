//! `pawl logs`.

use pawl_client::output::Source;
use pawl_host::home::Home;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::State;
use pawl_wire::Client;
use pawl_wire::excerpt::{ExcerptRequest, MOST_BYTES};
use std::io::{self, Write};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Options {
    /// A job of your own; a manager may name any
    #[arg(value_parser = crate::verbs::job_id)]
    job: JobId,
    /// Keep showing new output until the job ends
    #[arg(short, long)]
    follow: bool,
}

/// Prints what follows the offsets. The outer error is a failure to write, and the inner one a failure to read.
fn copy_new(source: &mut Source, offsets: &mut [u64; 2]) -> io::Result<Result<(), Fault>> {
    let streams: [&mut dyn Write; 2] = [&mut io::stdout(), &mut io::stderr()];
    for (stream, (out, offset)) in streams.into_iter().zip(offsets).enumerate() {
        loop {
            let excerpt = match source.read(ExcerptRequest { stream, offset: Some(*offset), most: MOST_BYTES }) {
                Ok(excerpt) => excerpt,
                Err(fault) => return Ok(Err(fault)),
            };
            out.write_all(&excerpt.bytes).and_then(|()| out.flush())?;
            *offset = excerpt.next;
            if (excerpt.bytes.len() as u64) < MOST_BYTES {
                break;
            }
        }
    }
    Ok(Ok(()))
}

pub fn run(Options { job: id, follow }: Options) -> anyhow::Result<()> {
    let mut client = Client::connect(Home::in_use())?;
    match client.look_up(id).map(|view| view.job) {
        Ok(job) if job.array.is_some() || job.spec.is_interactive() => {
            // These have no output to show, and `Source::of` says why.
            Source::of(&client, &job)?;
        }
        Ok(job) if job.state == State::Waiting && !follow => anyhow::bail!("job {id} has not started; -f waits for it"),
        _ => {}
    }
    let mut offsets = [0; 2];
    let mut kept = None;
    let mut job = client.await_job(id, false)?;
    let (sender, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(Client::connect(Home::in_use()).and_then(|mut client| client.await_job(id, true)))
    });
    let mut failures = 0;
    loop {
        let is_fresh = kept.is_none();
        let source = kept.take().map_or_else(|| Source::of(&client, &job), Ok);
        let passed = match source {
            Ok(mut source) => copy_new(&mut source, &mut offsets)?.map(|()| source),
            Err(fault) => Err(fault),
        };
        match passed {
            Ok(_) if !follow || job.end().is_some() => return Ok(()),
            Ok(source) => {
                kept = Some(source);
                failures = 0;
            }
            Err(fault) if fault.cause == Cause::NotOwner || (is_fresh && job.end().is_some()) => {
                return Err(fault.into());
            }
            // A refusal may only mean that the job has just ended.
            Err(fault) if failures >= 10 && (!follow || fault.cause != Cause::NodeDown) => return Err(fault.into()),
            Err(_) => failures += 1,
        }
        if let Ok(end) = ended.recv_timeout(POLL) {
            job = end?;
        }
    }
}
