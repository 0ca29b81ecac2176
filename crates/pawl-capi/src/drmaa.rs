//! A DRMAA 1.0 session. A process has at most one, which any of its threads may use.

pub mod template;

use crate::lock;
use pawl_dialect::status::job;
use pawl_host::home::Home;
use pawl_model::Dialect;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{Holds, Job, Outcome, Stage};
use pawl_model::message::{Action, Deletion, JobQuery, Target};
use pawl_wire::{Client, ClientError};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use template::Template;

/// The text of each `DRMAA_ERRNO_*`, indexed by its number.
pub const ERRORS: [&str; 26] = [
    "success",
    "internal error",
    "the server cannot be reached",
    "permission denied",
    "invalid argument",
    "no active session",
    "out of memory",
    "invalid contact string",
    "the default contact cannot be used",
    "no default contact was chosen",
    "the session cannot be opened",
    "a session is already active",
    "the session cannot be closed",
    "invalid format of an attribute",
    "invalid value of an attribute",
    "conflicting attributes",
    "try again later",
    "the server refuses the job",
    "no such job",
    "the job is not suspended",
    "the job is not running",
    "the job cannot be held",
    "the job is not held",
    "the time ran out",
    "the job has no record of its usage",
    "no more elements",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Internal = 1,
    Unreachable,
    Unauthorized,
    InvalidArgument,
    NoSession,
    InvalidContact = 7,
    CannotOpen = 10,
    AlreadyOpen,
    BadFormat = 13,
    BadValue,
    TryLater = 16,
    Denied,
    InvalidJob,
    CannotResume,
    CannotSuspend,
    CannotHold,
    CannotRelease,
    Timeout,
    NoMore = 25,
}

pub struct Error(pub Code, pub String);

pub type Answer<T> = Result<T, Error>;

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self(code, ERRORS[code as usize].into())
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        let code = match error.cause() {
            None => Code::Unreachable,
            Some(Cause::UnknownJob | Cause::NoSuchElement) => Code::InvalidJob,
            Some(Cause::Unauthorized | Cause::NotOwner) => Code::Unauthorized,
            Some(Cause::QueueFull | Cause::QueueFullForUser | Cause::LimitReached(_) | Cause::ShuttingDown) => {
                Code::TryLater
            }
            Some(Cause::System) => Code::Internal,
            Some(_) => Code::Denied,
        };
        Self(code, error.to_string())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        ClientError::from(fault).into()
    }
}

const ANY: &str = "DRMAA_JOB_IDS_SESSION_ANY";
const ALL: &str = "DRMAA_JOB_IDS_SESSION_ALL";
/// In place of an exit status, for a job that never ran or that ended with neither a code nor a signal.
pub const ABORTED: i32 = 1 << 16;

struct Session {
    client: Client,
    /// Submitted here, and not yet waited for.
    own: BTreeSet<JobId>,
    reaped: BTreeSet<JobId>,
}

/// It is never held during a wait.
static SESSION: Mutex<Option<Session>> = Mutex::new(None);

fn in_session<T>(work: impl FnOnce(&mut Session) -> Answer<T>) -> Answer<T> {
    work(lock(&SESSION).as_mut().ok_or(Code::NoSession)?)
}

pub fn open(contact: &str) -> Answer<()> {
    let mut session = lock(&SESSION);
    if session.is_some() {
        return Err(Code::AlreadyOpen.into());
    }
    let client = Client::connect(Home::in_use()).map_err(|error| Error(Code::CannotOpen, error.to_string()))?;
    if !client.welcome.is_called(contact) {
        return Err(Error(Code::InvalidContact, format!("this cluster's server is {}", client.welcome.server)));
    }
    *session = Some(Session { client, own: BTreeSet::new(), reaped: BTreeSet::new() });
    Ok(())
}

pub fn close() -> Answer<()> {
    Ok(lock(&SESSION).take().map(drop).ok_or(Code::NoSession)?)
}

pub fn require_session() -> Answer<()> {
    in_session(|_| Ok(()))
}

pub fn contact() -> String {
    in_session(|session| Ok(session.client.welcome.server.to_string()))
        .unwrap_or_else(|_| crate::batch::default_server())
}

/// With `bulk`, the first index, the last and the step of an array.
pub fn submit(template: &Template, bulk: Option<[i32; 3]>) -> Answer<Vec<String>> {
    in_session(|Session { client, own, .. }| {
        let submission = template.submission(&client.welcome, bulk)?;
        let indices = submission.array.clone();
        let (id, _) = client.submit(submission)?;
        let ids = indices.map_or(vec![id], |indices| indices.iter().map(|index| id.element(index)).collect());
        own.extend(&ids);
        Ok(ids.iter().map(|id| format!("{id}.{}", client.welcome.server)).collect())
    })
}

impl Session {
    fn named(&self, name: &str) -> Answer<Vec<JobId>> {
        let parsed = || JobRef::parse(name).map(|job| vec![job.id()]).ok_or(Code::InvalidJob);
        Ok(if [ANY, ALL].contains(&name) { self.own.iter().copied().collect() } else { parsed()? })
    }

    fn look(&mut self, ids: &[JobId]) -> Answer<Vec<Arc<Job>>> {
        let mut jobs = Vec::new();
        for some in ids.chunks(pawl_model::bounds::IDS) {
            let query =
                JobQuery { targets: some.iter().map(|id| Target::Job((*id).into())).collect(), ..JobQuery::default() };
            for entry in self.client.jobs_in_any_state(query)? {
                jobs.push(entry.found?.job);
            }
        }
        Ok(jobs)
    }

    fn reap(&mut self, id: JobId) {
        self.own.remove(&id);
        self.reaped.insert(id);
    }
}

pub fn control(name: &str, action: i32) -> Answer<()> {
    let (action, unfit) = match action {
        0 => (Action::Suspend, Code::CannotSuspend),
        1 => (Action::Resume, Code::CannotResume),
        2 => (Action::Hold(Holds::USER), Code::CannotHold),
        3 => (Action::Release(Holds::USER), Code::CannotRelease),
        4 => (Action::Delete(Deletion::default()), Code::InvalidJob),
        _ => return Err(Code::InvalidArgument.into()),
    };
    in_session(|session| {
        let mut first_error = Ok(());
        for id in session.named(name)? {
            let result = match session.client.act(id.into(), action.clone()) {
                // When the action is for the whole session, jobs in the wrong state are skipped.
                Err(error) if matches!(error.cause(), Some(Cause::BadState | Cause::Finished)) => {
                    if name == ALL || unfit == Code::InvalidJob { Ok(()) } else { Err(Error(unfit, error.to_string())) }
                }
                result => result.map_err(Error::from),
            };
            first_error = first_error.and(result);
        }
        first_error
    })
}

/// One of `DRMAA_PS_*`.
pub fn state(name: &str) -> Answer<i32> {
    let id = JobRef::parse(name).ok_or(Code::InvalidJob)?.id();
    let job = in_session(|session| Ok(session.client.look_up(id)?.job))?;
    let holds = job.shown_holds();
    Ok(match job.stage() {
        Stage::Queued | Stage::Deferred => 0x10,
        Stage::Held => {
            0x10 + i32::from(!holds.without(Holds::USER).is_empty()) + 2 * i32::from(holds.includes(Holds::USER))
        }
        Stage::Running | Stage::Exiting | Stage::Begun => 0x20,
        Stage::Suspended if job.running().is_some_and(|run| run.phase == pawl_model::job::Phase::Displaced) => 0x21,
        Stage::Suspended => 0x22,
        Stage::Ended if status(&job) < 256 => 0x30,
        Stage::Ended => 0x40,
    })
}

/// An exit code, 256 plus a signal, or `ABORTED`.
fn status(job: &Job) -> i32 {
    match job.end().map(|end| &end.outcome) {
        Some(Outcome::Exceeded(_) | Outcome::OutOfMemory(_)) => 256 + nix::libc::SIGKILL,
        _ => job::exit_status(job, Dialect::OpenPbs).filter(|status| *status >= 0).unwrap_or(ABORTED),
    }
}

/// Repeats `attempt` until it gives a result. With a negative `timeout` it never gives up.
fn repeat<T>(timeout: i64, mut attempt: impl FnMut(&mut Session) -> Answer<Option<T>>) -> Answer<T> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        if let Some(result) = in_session(&mut attempt)? {
            return Ok(result);
        } else if u64::try_from(timeout).is_ok_and(|seconds| began.elapsed().as_secs() >= seconds) {
            return Err(Code::Timeout.into());
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(500));
    }
}

pub fn synchronize(names: &[String], timeout: i64, disposes: bool) -> Answer<()> {
    let ids = in_session(|session| names.iter().map(|name| session.named(name)).collect::<Answer<Vec<_>>>())?.concat();
    let mut left = ids.clone();
    repeat(timeout, |session| {
        left.retain(|id| !session.reaped.contains(id));
        left = session.look(&left)?.iter().filter(|job| job.end().is_none()).map(|job| job.id).collect();
        if !left.is_empty() {
            return Ok(None);
        }
        if disposes {
            for id in &ids {
                session.reap(*id);
            }
        }
        Ok(Some(()))
    })
}

/// Returns the job's id, its status, and what it used.
pub fn wait(name: &str, timeout: i64) -> Answer<(String, i32, Vec<String>)> {
    repeat(timeout, |session| {
        let mut ids = session.named(name)?;
        ids.retain(|id| !session.reaped.contains(id));
        if ids.is_empty() {
            return Err(Error(Code::InvalidJob, "there is no such job that has not been waited for".into()));
        }
        let Some(job) = session.look(&ids)?.into_iter().find(|job| job.end().is_some()) else { return Ok(None) };
        session.reap(job.id);
        let usage = job.last_run().map(|run| run.usage).unwrap_or_default();
        let used = [
            ("cpu", usage.cpu_ms / 1000),
            ("walltime", usage.wall_ms / 1000),
            ("mem", usage.memory),
            ("vmem", usage.virtual_memory),
        ];
        let times = [
            ("submission_time", Some(job.created)),
            ("start_time", job::started(&job)),
            ("end_time", job.end().map(|end| end.at)),
        ];
        let pairs = used.into_iter().chain(times.map(|(name, time)| (name, time.unwrap_or(0) as u64)));
        Ok(Some((
            job.full_id(&session.client.welcome.server),
            status(&job),
            pairs.map(|(name, value)| format!("{name}={value}")).collect(),
        )))
    })
}
