//! What commands ask of the server, and its answers.

mod agent;
mod caller;
mod change;
mod event;
mod explanation;
mod import;
mod journal;
mod launch;
mod metrics;
mod notification;
mod search;
mod trace;
mod view;

pub use agent::{Control, Order, Report};
pub use caller::Caller;
pub use change::{ArrayStage, Bookmark, Change, Judgement, Receipt, Saved};
pub use event::{Event, HostEvent, JobEvent, NodeEvent, ReservationEvent, SiteEvent, Subject};
pub use explanation::{Explanation, FairShareView, JobPriority, Opening, UnreachableNode};
pub use import::ImportedJob;
pub use journal::{
    HoldChange, JobChange, JournalEntry, NodeService, PhaseChange, Requeue, ReservationVersion, StartedAttempt,
};
pub use launch::{
    HostRanks, JobInfo, Launch, LocalAllocation, LocalScratch, NodeRank, OutputFile, RankFit, Sink, StartIn,
};
pub use metrics::{Histogram, JobUpdate, JobUpdates, Timings, UpdateCursor};
pub use notification::{Notification, Topic};
pub use search::{Cursor, Found, Search, Situation};
pub use trace::{LogLine, LogSource, Trace, TraceQuery};
pub use view::{
    Entry, JobView, Lack, Load, NodeView, QueueView, ReservationView, ServerView, Shortage, StateCounts, Wait,
};

use crate::attribute::{Edit, Object, Resource, SiteResource};
use crate::fault::Fault;
use crate::id::{JobId, JobRef};
use crate::index_set::IndexSet;
use crate::job::{Conventions, Holds, Job, NodesToRelease, Payload};
use crate::node::{Membership, MembershipChange};
use crate::reservation::Recurrence;
use crate::site::{Hook, HookContent};
use crate::{Name, Time};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Made at random by a command for each change that it asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Token(pub u64, pub u64);

/// How long the server remembers a token. Commands give up repeating well before.
pub const RECEIPT_SECONDS: Time = 600;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Change(Token, Command),
    Read(Query),
    /// The reply to this change has come, and it was sent only once, so no repeat of it can follow. It has no answer.
    Heard(Token),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Submit(Box<Submission>),
    Act {
        jobs: Vec<JobRef>,
        action: Action,
    },
    /// Swaps the queue ranks of two jobs.
    Swap(JobRef, JobRef),
    Manage {
        verb: Verb,
        object: Object,
        name: String,
        edits: Vec<Edit>,
    },
    Reserve(Box<ReservationRequest>),
    AlterReservation(Box<ReservationChange>),
    DeleteReservation(String),
    ChangeMembership(MembershipChange),
    ImportHook(String, HookContent),
    /// Sets the usage of a member at the lowest level of the fair share tree or, with none, decays all usage once.
    SetUsage(Option<(String, u64)>),
    /// The same for the scheduler with this name.
    SetUsageOf(String, Option<(String, u64)>),
    Shutdown(Shutdown),
    /// Adds to the history. The reply names those that are too old for it, or whose numbers are taken.
    Import(Vec<crate::message::ImportedJob>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    pub queue: Option<String>,
    pub edits: Vec<Edit>,
    pub array: Option<IndexSet>,
    pub folder: String,
    pub conventions: Conventions,
    pub payload: Arc<Payload>,
    pub warnings: Vec<String>,
    /// The account that a manager submits for.
    pub proxy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Delete(Deletion),
    Hold(Holds),
    Release(Holds),
    Alter(Vec<Edit>),
    Move(Option<String>),
    /// Start now, on these nodes if any are named.
    Run(Vec<Assignment>),
    Rerun {
        force: bool,
    },
    ReleaseNodes(NodesToRelease),
    Checkpoint,
    Signal(i32),
    Suspend,
    Resume,
    AdminSuspend,
    AdminResume,
    Message {
        text: Arc<str>,
        to_output: bool,
        to_error: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deletion {
    /// End the job without waiting for its node.
    pub force: bool,
    /// Remove it from the history too.
    pub purge: bool,
    pub grace: Option<u64>,
    pub quietly: bool,
    pub message: Option<String>,
}

/// A node for a job's next chunk, with `resource=value` terms that replace the chunk's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub node: String,
    pub terms: Vec<(String, String)>,
    /// It is a further vnode of the chunk before.
    #[serde(default)]
    pub continues_chunk: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verb {
    Create,
    Set,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReservationRequest {
    /// The start and end of each occurrence.
    pub times: Vec<(Time, Time)>,
    pub recurrence: Option<Recurrence>,
    pub edits: Vec<Edit>,
    /// Whole hosts, for maintenance.
    pub hosts: Vec<String>,
    /// A job to move into it. One that runs is given its nodes, and one that waits the earliest time.
    pub for_job: Option<JobRef>,
}

/// A change to a reservation's next occurrence.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReservationChange {
    pub name: String,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub duration: Option<u64>,
    pub edits: Vec<Edit>,
    /// Keep its nodes for the new times whatever else is on them.
    pub force: bool,
    /// The start and the end as the `modifyresv` hooks have left them. Both count, so that a change that has come
    /// meanwhile cannot make times that no hook has seen.
    #[serde(skip)]
    pub period_from_hooks: Option<(Time, Time)>,
}

impl ReservationChange {
    /// Whether it names the start, or both the end and the duration.
    pub fn sets_start(&self) -> bool {
        self.start.is_some() || (self.end.is_some() && self.duration.is_some())
    }

    /// The start and the end that it gives the occurrence.
    pub fn period(&self, next: &crate::reservation::Occurrence) -> (Time, Time) {
        if let Some(period) = self.period_from_hooks {
            return period;
        }
        let length = self.duration.map(|seconds| seconds.min(1 << 40) as Time);
        let from_end = self.end.zip(length).map(|(end, length)| end.saturating_sub(length));
        let start = self.start.or(from_end).unwrap_or(next.start);
        (start, self.end.or(length.map(|length| start.saturating_add(length))).unwrap_or(next.end))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shutdown {
    /// Leave jobs running.
    Quick,
    /// Requeue the jobs that can be rerun and wait for the others.
    Delay,
    /// Requeue the jobs that can be rerun and end the others.
    Immediate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Query {
    Jobs(JobQuery),
    Server,
    Queues,
    Nodes,
    Resources,
    Reservations,
    Membership,
    Hooks,
    /// The eligible jobs in their order.
    QueueOrder,
    /// The same for the job with this number and its elements.
    QueueOrderOf(u64),
    Shares,
    /// Those of the scheduler with this name.
    SharesOf(String),
    /// For a job of this queue, or of the default one.
    Openings(Option<String>),
    Why(JobRef),
    /// Answers once the job has ended or, unless `to_end`, once its files are open.
    Await {
        job: JobId,
        to_end: bool,
    },
    /// What submitting this would make, and why it would wait.
    Check(Box<Submission>),
    Search(Box<crate::message::Search>),
    /// With its script.
    Payload(JobId),
    /// The updates after a cursor. Without one, only the present cursor.
    JobUpdates(Option<crate::message::UpdateCursor>),
    Timings,
    Trace(TraceQuery),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobQuery {
    /// None for every job.
    pub targets: Vec<Target>,
    /// None for everyone's.
    pub users: Vec<String>,
    pub ended: Ended,
    /// Of a queue's or the server's jobs, only those that have an attempt and the arrays that have begun.
    #[serde(default)]
    pub only_started: bool,
    /// Include the elements of arrays that are jobs of their own.
    pub elements: bool,
    /// Include variables, arguments and dependents.
    pub details: bool,
    /// Look far ahead for the starts of waiting jobs.
    pub estimates: bool,
    /// Answer with this dialect's text, which is far cheaper to send than the jobs: the rows of the plain table or, with
    /// `details`, the full listing with its dates in the server's time zone.
    pub as_rows: Option<crate::Dialect>,
    /// Answer only with this part of the listing. If it is too large for one answer, [`Reply::More`] ends that.
    #[serde(default)]
    pub part: Option<ListingPart>,
}

/// Which jobs a target has is settled once, and the command keeps the list. So none is missed or repeated when their
/// order changes, and the server keeps nothing for a slow reader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ListingPart {
    /// The targets from this position on.
    Targets(usize),
    /// These jobs of the target at this position, by number.
    Jobs(usize, Vec<u64>),
    /// An array of the target at this position once more, and its elements that follow this one.
    Elements(usize, JobId),
}

impl ListingPart {
    /// The element after which it begins, if that is within an array.
    pub fn after(&self) -> Option<JobId> {
        if let Self::Elements(_, after) = self { Some(*after) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Job(JobRef),
    Queue(String),
    Everything,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ended {
    #[default]
    Hidden,
    /// For `keep_completed` seconds.
    Recent,
    /// As long as the history has them.
    Kept,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Done {
        notices: Vec<String>,
    },
    Refused(Fault),
    Submitted {
        id: JobId,
        full_id: String,
        warnings: Vec<String>,
    },
    /// The positions of the jobs that could not be acted on.
    Acted(Vec<(usize, Fault)>),
    /// The receipt of a command that has more steps to take. It is never sent.
    Unfinished(Box<Bookmark>),
    /// `denied` says why there is no room; the reservation then does not exist.
    Reserved {
        name: Name,
        denied: Option<String>,
    },
    /// Part of a listing. More follow, until `Done`.
    Page(Vec<Entry>),
    /// The same as text, each with its job's queue rank.
    Rows(Vec<(u64, String)>),
    /// In place of `Done`: what is left of the part that was asked for, in order.
    More(Vec<ListingPart>),
    Server(Box<ServerView>),
    Queues(Vec<QueueView>),
    Nodes(Vec<NodeView>),
    Resources(Vec<SiteResource>),
    Reservations(Vec<ReservationView>),
    Membership(Box<Membership>),
    Hooks(Vec<Arc<Hook>>),
    QueueOrder(Vec<JobPriority>),
    Shares(Vec<FairShareView>),
    Openings(Vec<Opening>),
    Why(Box<Explanation>),
    /// The name under which a host belongs to the cluster, or None while it waits for approval.
    Enrolled(Option<Name>),
    Job(Arc<Job>),
    Checked(Box<JobView>),
    Found(crate::message::Found),
    Payload(Arc<Payload>),
    JobUpdates(crate::message::JobUpdates),
    Timings(Box<crate::message::Timings>),
    Trace(Trace),
}

impl Reply {
    pub const DONE: Self = Self::Done { notices: Vec::new() };
}

impl Assignment {
    /// `n1+n2`, or `(n1:ncpus=2)+(n2[0]:ncpus=1+n2[1]:ncpus=1)`. A dash is OpenPBS's way to say "anywhere".
    pub fn parse_list(text: &str) -> Option<Vec<Self>> {
        let mut is_in_brackets = false;
        let one = |text: &str| {
            let text = text.trim();
            let continues_chunk = is_in_brackets;
            is_in_brackets = (is_in_brackets || text.starts_with('(')) && !text.ends_with(')');
            let mut pieces = text.trim_matches(['(', ')']).split(':');
            let node = pieces.next()?.split('/').next().filter(|node| !node.is_empty())?.into();
            let term = |(name, value): (&str, &str)| {
                (if name == "ppn" { Resource::Ncpus.name() } else { name }.into(), value.into())
            };
            let terms = pieces.map(|piece| piece.split_once('=').map(term)).collect::<Option<_>>()?;
            Some(Self { node, terms, continues_chunk })
        };
        text.split('+').filter(|_| text != "-").map(one).collect()
    }
}
