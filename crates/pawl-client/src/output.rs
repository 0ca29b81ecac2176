//! Reading a job's output: through its node while it runs, and from where it was sent once it has ended.

use pawl_model::access::Rank;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::Job;
use pawl_wire::agent::{CallError, JobCall};
use pawl_wire::excerpt::{Excerpt, ExcerptRequest};
use pawl_wire::{Client, frame};
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;

pub enum Source {
    /// A connection to the job's node. It keeps working after the job has ended.
    Node(UnixStream),
    Files(Vec<File>),
}

/// The owner chooses the path. A file in `/proc` would expose the reader's process, which may serve others too.
fn open(path: &str) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY).open(path)?;
    let is_of_process = nix::sys::statfs::fstatfs(&file)?.filesystem_type() == nix::sys::statfs::PROC_SUPER_MAGIC;
    if is_of_process { Err(io::ErrorKind::PermissionDenied.into()) } else { Ok(file) }
}

impl Source {
    /// A fault with the cause `NodeDown` is worth retrying, and no other is.
    pub fn of(client: &Client, job: &Job) -> Result<Self, Fault> {
        let id = job.id;
        let home = client.home();
        let refuse = |why: &str| Fault::new(Cause::BadState, format!("job {id} {why}"));
        if job.owner.user != client.welcome.user && client.welcome.rank < Rank::Manager {
            return Err(Fault::new(Cause::NotOwner, format!("job {id} is someone else's")));
        } else if job.array.is_some() {
            return Err(refuse(&format!("is an array; name one element, as in {}[1]", id.number)));
        } else if job.spec.is_interactive() {
            return Err(refuse("is interactive, and writes to its terminal"));
        }
        let run =
            job.last_run().ok_or_else(|| refuse(if job.end().is_some() { "never ran" } else { "has not started" }))?;
        if job.end().is_none() {
            return pawl_wire::call_agent(home, &home.agent_socket(), JobCall::Logs(id)).map(Self::Node).map_err(
                |obstacle| {
                    Fault::new(
                        if matches!(obstacle, CallError::Denied(_)) { Cause::BadState } else { Cause::NodeDown },
                        obstacle.to_string(),
                    )
                },
            );
        }
        if let Some(why) = &run.undelivered {
            return Err(refuse(&format!("has ended, and {why}")));
        }
        let mut paths = Vec::from(run.process.as_ref().ok_or_else(|| refuse("never opened its files"))?.destinations());
        paths.dedup();
        let unreadable = |path, error| {
            refuse(&format!("has ended, and {path} (of host {}) cannot be read here: {error}", job.owner.host))
        };
        paths
            .into_iter()
            .map(|path| open(path).map_err(|error| unreadable(path, error)))
            .collect::<Result<_, _>>()
            .map(Self::Files)
    }

    pub fn read(&mut self, wanted: ExcerptRequest) -> Result<Excerpt, Fault> {
        match self {
            Self::Node(link) => frame::write(link, &wanted)
                .and_then(|()| frame::read(link, frame::MEDIUM))
                .map_err(|_| Fault::new(Cause::NodeDown, "the job's files cannot be read on its node")),
            Self::Files(files) => wanted
                .read(files)
                .map_err(|error| Fault::new(Cause::BadState, format!("the job's files cannot be read: {error}"))),
        }
    }

    /// The last lines of the output, and of the errors.
    pub fn tails(&mut self, most: u64) -> Result<[String; 2], Fault> {
        let mut tail = |stream| {
            self.read(ExcerptRequest { stream, offset: None, most })
                .map(|excerpt| String::from_utf8_lossy(&excerpt.bytes).into_owned())
        };
        Ok([tail(0)?, tail(1)?])
    }
}
