//! What the core asks to have stored, and what it starts from.

use crate::attribute::{Edit, SiteResource};
use crate::fault::Fault;
use crate::id::{JobId, JobRef};
use crate::job::{Job, Payer, Payload, Review};
use crate::message::{Action, Caller, Command, Reply, Token};
use crate::node::{Invitation, Node, Peer};
use crate::reservation::Reservation;
use crate::site::{Balance, Hook, PastRun, Queue, Server};
use crate::{Name, Time};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Change {
    Server(Arc<Server>),
    Resources(Arc<Vec<SiteResource>>),
    Hooks(Arc<Vec<Arc<Hook>>>),
    NextNumber(u64),
    Balance(Payer, Option<Balance>),
    /// With the scheduler of this name, which is not the default one.
    SchedulerBalance(Name, Payer, Option<Balance>),
    /// A user's latest jobs, the newest first.
    PastRuns(Name, Arc<Vec<PastRun>>),
    Queue(Name, Option<Arc<Queue>>),
    Node(Name, Option<Arc<Node>>),
    Peer(Name, Option<Arc<Peer>>),
    Invitations(Arc<Vec<Invitation>>),
    Reservation(u64, Option<Arc<Reservation>>),
    /// A live job, or one that has ended and now belongs to the history.
    Job(Arc<Job>),
    Payload(u64, Arc<Payload>),
    Review(JobId, Option<Arc<Review>>),
    /// Removes an ended job from the history, with its elements if it is an array.
    Purge(JobId),
    /// Removes the ended elements of an array from this one to that index. The array has hidden them.
    PurgeElements(JobId, u32),
    /// Purges the jobs that ended before this time, but no element of a live array.
    ExpireHistory(Time),
    Receipt(Receipt),
    ExpireReceipts(Time),
}

/// The answer to a request, kept so that a repeat of the request changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub token: Token,
    pub user: Name,
    /// Never before that of an earlier receipt, whatever the clock has done.
    pub at: Time,
    pub reply: Reply,
}

/// Where a command on many jobs goes on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// How many of its job ids are done with.
    pub done: usize,
    /// If it is in the middle of the next, an array: the index that it has come to.
    pub within: Option<(ArrayStage, u32)>,
    /// The first refusals so far.
    pub failures: Vec<(usize, Fault)>,
    pub judgement: Option<Judgement>,
}

/// What hooks have allowed of a `qalter`. They cannot judge it again once its array is half altered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub name: JobRef,
    pub edits: Vec<Edit>,
    pub hook_edits: Vec<Edit>,
    pub seen_by_hooks: Vec<Arc<Job>>,
}

impl Bookmark {
    /// Gives the caller what hooks have allowed, and says so, if this is the command that they judged. A client can send
    /// any other with the same token.
    pub fn recall_judgement(self, caller: &mut Caller, command: &Command) -> bool {
        let Command::Act { jobs, action: Action::Alter(edits) } = command else { return false };
        let is_of_it =
            |judged: &Judgement| matches!(&jobs[..], [name] if *name == judged.name) && *edits == judged.edits;
        let Some(judgement) = self.judgement.filter(is_of_it) else { return false };
        caller.hook_edits = judgement.hook_edits;
        caller.seen_by_hooks = judgement.seen_by_hooks;
        true
    }
}

/// A command goes through an array's elements before it changes the array itself, or after, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArrayStage {
    Before,
    After,
}

/// Everything stored but the history and payloads.
#[derive(Clone, Debug, Default)]
pub struct Saved {
    /// None in a new home.
    pub server: Option<Server>,
    pub resources: Vec<SiteResource>,
    /// None while they are as in a new home.
    pub hooks: Option<Vec<Arc<Hook>>>,
    pub next_number: u64,
    pub balances: Vec<(Payer, Balance)>,
    pub scheduler_balances: Vec<(Name, Payer, Balance)>,
    pub past_runs: Vec<(Name, Vec<PastRun>)>,
    pub queues: Vec<Queue>,
    pub nodes: Vec<Node>,
    pub peers: Vec<Peer>,
    pub invitations: Vec<Invitation>,
    pub reservations: Vec<Reservation>,
    pub jobs: Vec<Job>,
    pub reviews: Vec<(JobId, Review)>,
    /// Oldest first.
    pub receipts: Vec<Receipt>,
}
