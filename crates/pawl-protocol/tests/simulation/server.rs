//! One life of a server: the real core, with an engine and a committer that take their steps apart.

use crate::Bug;
use pawl_core::{Core, Effect, InitialState, Input, Now, Output};
use pawl_model::Dialect;
use pawl_model::id::JobId;
use pawl_model::job::RunId;
use pawl_model::message::{Change, JobEvent, Order, Reply, Subject};
use pawl_protocol::Links;
use pawl_testing::Disk;

#[derive(Default)]
pub struct Database {
    pub disk: Disk,
    pub epoch: u64,
    /// The end records of the accounting log.
    pub ends: Vec<JobId>,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    /// With whether the script runs on that node.
    Start(RunId, bool),
    Order(Order),
}

/// What waits for a commit.
#[derive(Debug)]
pub enum Delivery {
    /// For the request with this number.
    Reply(usize, Reply),
    /// On the connection with this number.
    Instruction(usize, Instruction),
}

pub struct Server {
    pub core: Core,
    pub epoch: u64,
    pub links: Links<usize>,
    pub now: Now,
    /// It takes no step, and so does not learn that another leads.
    pub is_frozen: bool,
    bug: Option<Bug>,
    /// The database as it will be once all is committed.
    history: Disk,
    changes: Vec<Change>,
    ends: Vec<JobId>,
    deliveries: Vec<Delivery>,
}

impl Server {
    /// The lease is left out, since safety must not depend on it: any server may take the lead at any time.
    pub fn take_lead(database: &mut Database, now: Now, bug: Option<Bug>) -> Self {
        let mut saved = database.disk.load();
        let mut out = Output::default();
        saved.receipts.retain(|_| bug != Some(Bug::LosesReceipts));
        let initial_state = InitialState { name: "head".into(), dialect: Dialect::OpenPbs, by_root: true };
        let core = Core::new(saved, &initial_state, now, &mut out);
        for change in out.changes {
            database.disk.apply(change);
        }
        database.epoch += 1;
        Self {
            core,
            epoch: database.epoch,
            links: Links::default(),
            now,
            is_frozen: false,
            bug,
            history: database.disk.clone(),
            changes: Vec::new(),
            ends: Vec::new(),
            deliveries: Vec::new(),
        }
    }

    /// Applies an input or, with none, does what is due.
    pub fn turn(&mut self, input: Option<Input>, request: usize) {
        let mut out = Output::default();
        let is_idle = input.is_none();
        match input {
            Some(input) => {
                let reply = self.core.handle(input, &self.history, self.now, &mut out);
                self.deliveries.extend(reply.map(|reply| Delivery::Reply(request, reply)));
            }
            None => {
                self.core.advance(&self.history, self.now, &mut out);
            }
        }
        // A planted bug can make the stored state senseless. It is for the promise to notice that.
        if self.bug.is_none() && !(is_idle && out.changes.is_empty()) {
            self.core.cluster().self_check();
        }
        out.changes.iter().for_each(|change| self.history.apply(change.clone()));
        self.changes.extend(out.changes);
        self.ends.extend(out.events.iter().filter_map(|event| match &event.subject {
            Subject::Job(job, JobEvent::Ended) => Some(job.id),
            _ => None,
        }));
        for effect in out.effects {
            let (node, instruction) = match effect {
                Effect::Start(node, job) => {
                    let is_first = *job.running().unwrap().allocation.first_host() == node;
                    (node, Instruction::Start(job.run_id(), is_first))
                }
                Effect::Order(node, order) => (node, Instruction::Order(order)),
                Effect::AskRunjobHooks(_) | Effect::RunScript(_) | Effect::Exit => {
                    unreachable!("no hook, script or shutdown is asked for")
                }
            };
            self.deliveries.extend(self.links.current(&node).map(|wire| Delivery::Instruction(wire, instruction)));
        }
    }

    /// What a planted bug lets out too early.
    pub fn leak(&mut self) -> Vec<Delivery> {
        let leaks = |delivery: &mut Delivery| match delivery {
            Delivery::Reply(..) => self.bug == Some(Bug::RepliesBeforeCommit),
            Delivery::Instruction(..) => self.bug == Some(Bug::OrdersBeforeCommit),
        };
        self.deliveries.extract_if(.., leaks).collect()
    }

    /// None if it has been deposed. As in the real committer, a batch with nothing to store does not find that out.
    pub fn commit(&mut self, database: &mut Database) -> Option<Vec<Delivery>> {
        if !self.changes.is_empty() && self.epoch != database.epoch && self.bug != Some(Bug::CommitsInAnyEpoch) {
            return None;
        }
        self.changes.drain(..).for_each(|change| database.disk.apply(change));
        database.ends.append(&mut self.ends);
        Some(std::mem::take(&mut self.deliveries))
    }
}
