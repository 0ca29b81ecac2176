//! `pawl run`.

mod follow;

use crate::call::{Call, CommandResult};
use crate::console::{advise, reason, say, unwritable};
use crate::job::submit::{self, Interruption};
use follow::Follower;
use pawl_dialect::manuals::QSUB;
use pawl_dialect::options::Manual;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::comment;
use pawl_host::home::Home;
use pawl_model::Dialect;
use pawl_model::attribute::{Edit, JobKey};
use pawl_model::id::JobId;
use pawl_model::job::{Job, Outcome};
use pawl_model::message::{Action, Command, Deletion, Ended, JobQuery, Query, Reply, Target};
use pawl_wire::{Client, ClientError};
use std::io::{BufWriter, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

pub static MANUAL: Manual = Manual {
    name: "pawl run",
    summary: "submit a job, show its output as it comes, and exit with its status",
    description: "Takes what qsub takes. The job's output goes to standard output and its errors to standard\n\
                  error; files that the job names with -o or -e are written too. Ctrl-C deletes the job.\n\n\
                  The status is the script's, 128 plus the signal that ended it, or 1 if it never ran.",
    ..QSUB
};

const POLL: Duration = Duration::from_millis(20);
/// How often a person is told why the job still waits.
const EXPLAIN: Duration = Duration::from_secs(2);

struct Streams {
    /// Where the output and the errors go unless the job names its own files.
    folders: [PathBuf; 2],
    followers: [Follower; 2],
}

pub fn run(call: &mut Call) -> CommandResult {
    let failed = |error: std::io::Error| {
        Complaint::new(format!("pawl run: cannot prepare for the job's output: {}", reason(&error)), 1)
    };
    let mut draft = submit::draft(call)?;
    if draft.is_on("interactive") {
        return Err(call.misuse("for an interactive job, use qsub -I"));
    }
    let signals = Interruption::catch().map_err(failed)?;
    let scratch = tempfile::Builder::new().prefix("pawl-run.").tempdir().map_err(failed)?;
    let mut streams =
        Streams { folders: ["out", "err"].map(|name| scratch.path().join(name)), followers: Default::default() };
    for (attribute, folder) in ["Output_Path", "Error_Path"].into_iter().zip(&streams.folders) {
        std::fs::create_dir(folder).map_err(failed)?;
        if draft.value(attribute).is_none() {
            draft.submission.edits.push(Edit::set(attribute, format!("{}/", folder.display())));
        }
    }
    // A file that is removed as soon as the job ends could not be read to its end.
    draft.submission.edits.retain(|edit| edit.attribute != "Remove_Files");
    let (id, full_id) = submit::send(call, &draft)?;
    let interruption = signals.delete_on_arrival(id);
    let job = follow(call, id, draft.submission.array.is_some(), &mut streams).inspect_err(|_| {
        // Its output has nowhere to go any more.
        let deletion = Command::Act { jobs: vec![id.into()], action: Action::Delete(Deletion::default()) };
        let _ = Client::connect_within(Home::in_use(), Duration::ZERO).and_then(|mut client| client.change(deletion));
    })?;
    call.console.status = interruption.get().map_or_else(|| report_end(&job, &full_id), |signal| 128 + signal);
    Ok(())
}

/// Delivers the job twice: when its files are open, and when it has ended.
fn watch(id: JobId) -> Receiver<Result<Reply, ClientError>> {
    let (sender, replies) = channel();
    std::thread::spawn(move || {
        for to_end in [false, true] {
            let _ = sender.send(
                Client::connect(Home::in_use()).and_then(|mut client| client.read(Query::Await { job: id, to_end })),
            );
        }
    });
    replies
}

fn follow(call: &mut Call, id: JobId, is_array: bool, streams: &mut Streams) -> Result<Arc<Job>, Complaint> {
    let replies = watch(id);
    let mut pause = POLL;
    let mut explained = Instant::now();
    let mut last_reason = String::new();
    let mut is_watched = std::io::stderr().is_terminal();
    loop {
        match replies.recv_timeout(pause) {
            Ok(Ok(Reply::Job(job))) => {
                is_watched = false;
                streams.add_files_of(&job);
                if job.end().is_some() {
                    let query = JobQuery {
                        targets: vec![Target::Job(id.into())],
                        ended: Ended::Kept,
                        elements: true,
                        ..JobQuery::default()
                    };
                    if is_array {
                        let _ = call.client.for_each_job(query, |view| streams.add_files_of(&view.job));
                    }
                    streams.copy_new(call, false)?;
                    return Ok(job);
                }
            }
            Ok(Err(error)) => return Err(call.failure("", error)),
            Ok(Ok(_)) | Err(RecvTimeoutError::Disconnected) => return Err(call.unexpected()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if is_watched && explained.elapsed() >= EXPLAIN {
            if let Some(reason) = why_it_waits(call, id)
                && reason != last_reason
            {
                advise(&format!("pawl run: job {id}: {reason}"));
                last_reason = reason;
            }
            explained = Instant::now();
        }
        // An array of thousands of files is looked at less often.
        let began = Instant::now();
        streams.copy_new(call, is_array)?;
        pause = (began.elapsed() * 4).clamp(POLL, EXPLAIN);
    }
}

fn why_it_waits(call: &mut Call, id: JobId) -> Option<String> {
    let view = call
        .client
        .jobs(JobQuery { targets: vec![Target::Job(id.into())], ..JobQuery::default() })
        .ok()?
        .pop()?
        .found
        .ok()?;
    comment::obstacle(&view)
}

impl Streams {
    fn add_files_of(&mut self, job: &Job) {
        let Some(process) = job.last_run().and_then(|run| run.process.as_ref()) else { return };
        let is_all_errors = job.spec.as_written.get(JobKey::JOIN_PATH) == Some("eo");
        let [output, error] = process.destinations();
        self.followers[usize::from(is_all_errors)].add(output.into());
        if error != output {
            self.followers[1].add(error.into());
        }
    }

    fn copy_new(&mut self, call: &mut Call, whole_lines: bool) -> CommandResult {
        for (follower, folder) in self.followers.iter_mut().zip(&self.folders) {
            follower.add_all_in(folder);
        }
        let [output, errors] = &mut self.followers;
        output.copy_new(&mut call.console.out, whole_lines).map_err(unwritable)?;
        errors.copy_new(&mut BufWriter::new(std::io::stderr()), whole_lines).map_err(unwritable)
    }
}

/// Returns the exit status. It also prints why the job ended, where the job's own errors would not show that.
fn report_end(job: &Arc<Job>, full_id: &str) -> i32 {
    let Some(end) = job.end() else { return 1 };
    let status = match end.outcome {
        Outcome::Exited(code) => code,
        Outcome::Signalled(signal) => 128 + signal,
        Outcome::Exceeded(_) => 128 + nix::libc::SIGTERM,
        Outcome::OutOfMemory(_) => 128 + nix::libc::SIGKILL,
        _ => 1,
    };
    if let Some(why) = job.last_run().and_then(|run| run.undelivered.as_ref()) {
        say(&format!("pawl run: job {full_id}: {why}"));
    }
    if job.last_run().is_some_and(|run| run.is_output_disk_full) {
        say(&format!("pawl run: job {full_id}: {}", pawl_model::job::Run::OUTPUT_DISK_FULL));
    }
    if let Some(by) = &end.deleted_by {
        say(&format!("pawl run: job {full_id} was deleted by {by}"));
        return status.max(1);
    } else if matches!(
        end.outcome,
        Outcome::NotStarted(_) | Outcome::Lost(_) | Outcome::Aborted(_) | Outcome::FilledNode(_)
    ) {
        let view = pawl_model::message::JobView::bare(job.clone());
        say(&format!("pawl run: {full_id}: {}", comment::comment(&view, Dialect::OpenPbs).unwrap_or_default()));
    }
    status
}
