//! The log lines of jobs, for a `tracejob` that may not read the logs itself.

use crate::context::ServerContext;
use pawl_core::{Cluster, History, Reader};
use pawl_host::trace::{self, Budget};
use pawl_model::access::Rank;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::message::{Caller, LogLine, LogSource, Trace, TraceQuery};
use pawl_model::{Name, Time, bounds};
use std::collections::HashMap;

const BUDGET: Budget = Budget { bytes_read: 1 << 30, bytes_found: 16 << 20 };

const ENQUEUED: &str = "enqueuing into ";
const SUBMITTED: &str = "Job Queued at request of ";
const STARTED: &str = "Job Run at request of ";
/// How the lines begin that anyone who may see a job may read. Any other line is taken to quote the job's script,
/// variables or arguments, as the reason for a failed start or an undelivered file does. So a new kind of line is
/// private until it is listed here.
const PUBLIC: [&str; 16] = [
    ENQUEUED,
    SUBMITTED,
    STARTED,
    "Started, pid = ",
    "Job Modified at request of ",
    "Holds ",
    "job signaled with ",
    "Job suspended",
    "Job resumed",
    "Nodes released: ",
    "Job Rerun",
    "Job to be deleted at request of ",
    "Job deleted at request of ",
    "Exit_status=",
    "resources_used.",
    "dequeuing from ",
];

/// Whether a message that a daemon has logged about a job is sure to quote none of its script, variables or arguments.
pub fn is_public_message(message: &str) -> bool {
    PUBLIC.iter().any(|start| message.starts_with(start))
}

/// The owner of a job that is live or in the history.
struct Known {
    user: Name,
    /// Earlier lines are of another job: numbers start again after `pbs_server -t create`, and the logs stay.
    created: Time,
}

/// Follows who submitted each job, which is all that says who owned one that has left the history.
#[derive(Default)]
struct Submitters {
    users: HashMap<u64, Name>,
}

impl Submitters {
    /// A submission is two lines in a row. One alone proves nothing, since `qdel -m` can log any text.
    fn note(&mut self, line: &LogLine, next: Option<&LogLine>) {
        let is_servers = |line: &LogLine| line.source == LogSource::Server && !line.is_from_hook;
        let Some(next) = next else { return };
        if is_servers(line)
            && is_servers(next)
            && line.job == next.job
            && line.message.starts_with(ENQUEUED)
            && let Some(rest) = next.message.strip_prefix(SUBMITTED)
            && let Some((owner, _)) = rest.split_once(", owner = ")
            && let Some((user, _host)) = owner.rsplit_once('@')
        {
            self.users.insert(line.job.number, user.into());
        }
    }
}

/// Blocks on the disk.
pub fn answer(
    context: &ServerContext,
    cluster: &Cluster,
    caller: &Caller,
    mut query: TraceQuery,
) -> Result<Trace, Fault> {
    bounds::check("the number of job ids", query.jobs.len(), bounds::PAGE)?;
    query.sources.retain(|source| *source != LogSource::Accounting);
    let known = context.readers.read(|stored| {
        let mut known = HashMap::new();
        for name in &query.jobs {
            let id = JobId::whole(name.number);
            let job = match cluster.job(id) {
                Some(job) => Some(job.clone()),
                None => stored.ended(id)?,
            };
            if let Some(job) = job {
                known.insert(name.number, Known { user: job.owner.user.clone(), created: job.created });
            }
        }
        Ok(known)
    })?;
    let rank = cluster.rank(caller);
    let may_see_others = Reader::new(cluster, caller, pawl_host::now()).may_see_others();
    let is_authenticated = cluster.require_trusted_host(caller).is_ok();

    let mut found = trace::search(&context.home, &query, BUDGET);
    let mut submitters = Submitters::default();
    let mut lines = std::mem::take(&mut found.lines).into_iter().peekable();
    while let Some(mut line) = lines.next() {
        submitters.note(&line, lines.peek());
        let owner = match known.get(&line.job.number) {
            Some(job) if trace::time_of(&line) >= Some(job.created) => Some(&job.user),
            _ => submitters.users.get(&line.job.number),
        };
        let is_own = owner == Some(&caller.identity.user);
        let is_public = !line.is_from_hook && is_public_message(&line.message);
        if rank == Rank::Manager || (is_own && is_authenticated) || (is_public && (is_own || may_see_others)) {
            if rank == Rank::User && line.message.starts_with(STARTED) {
                line.message = without_invisible_resources(&line.message, cluster);
            }
            found.lines.push(line);
        }
    }
    Ok(found)
}

/// Takes the `:name=value` terms of resources with `flag=i` out of an `exec_vnode`.
fn without_invisible_resources(message: &str, cluster: &Cluster) -> String {
    let mut message = message.to_owned();
    for resource in cluster.catalog.site.iter().filter(|resource| resource.flags.contains('i')) {
        let term = format!(":{}=", resource.name);
        let mut parts = message.split(&term);
        let mut kept = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            kept += &part[part.find([':', ')']).unwrap_or(part.len())..];
        }
        message = kept;
    }
    message
}
