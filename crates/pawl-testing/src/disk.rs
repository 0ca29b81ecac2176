//! A store in memory, for tests on virtual time.

use pawl_core::History;
use pawl_model::Time;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Change, Saved};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Disk {
    saved: Saved,
    pub jobs: BTreeMap<JobId, Arc<Job>>,
    /// The latest time before which the history was to be removed. It is kept all the same.
    pub expired_before: Time,
}

impl History for Disk {
    fn ended(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        Ok(self.jobs.get(&id).filter(|job| job.end().is_some()).cloned())
    }
}

impl Disk {
    pub fn apply(&mut self, change: Change) {
        fn put<T>(all: &mut Vec<T>, is_old: impl Fn(&T) -> bool, new: Option<Arc<T>>)
        where
            T: Clone,
        {
            all.retain(|item| !is_old(item));
            all.extend(new.map(Arc::unwrap_or_clone));
        }
        let saved = &mut self.saved;
        match change {
            Change::Server(server) => saved.server = Some(Arc::unwrap_or_clone(server)),
            Change::Resources(resources) => saved.resources = resources.to_vec(),
            Change::Hooks(hooks) => saved.hooks = Some(hooks.to_vec()),
            Change::Balance(payer, balance) => put(
                &mut saved.balances,
                |old| old.0 == payer,
                balance.map(|balance| Arc::new((payer.clone(), balance))),
            ),
            Change::SchedulerBalance(scheduler, payer, balance) => put(
                &mut saved.scheduler_balances,
                |old| old.0 == scheduler && old.1 == payer,
                balance.map(|balance| Arc::new((scheduler.clone(), payer.clone(), balance))),
            ),
            Change::PastRuns(user, past) => {
                put(&mut saved.past_runs, |old| old.0 == user, Some(Arc::new((user.clone(), past.to_vec()))))
            }
            Change::NextNumber(number) => saved.next_number = number,
            Change::Queue(name, queue) => put(&mut saved.queues, |old| old.name == name, queue),
            Change::Node(name, node) => put(&mut saved.nodes, |old| old.name == name, node),
            Change::Reservation(number, held) => put(&mut saved.reservations, |old| old.number == number, held),
            Change::Peer(name, peer) => put(&mut saved.peers, |old| old.name == name, peer),
            Change::Invitations(open) => saved.invitations = open.to_vec(),
            Change::Job(job) => {
                self.jobs.insert(job.id, job);
            }
            Change::Review(id, review) => put(
                &mut saved.reviews,
                |old| old.0 == id,
                review.map(|review| Arc::new((id, Arc::unwrap_or_clone(review)))),
            ),
            Change::Purge(id) => self.jobs.retain(|other, _| other.number != id.number),
            Change::PurgeElements(first, last) => {
                self.jobs.retain(|id, job| !(first..=first.element(last)).contains(id) || job.end().is_none())
            }
            Change::Receipt(receipt) => saved.receipts.push(receipt),
            Change::ExpireReceipts(before) => saved.receipts.retain(|receipt| receipt.at >= before),
            Change::ExpireHistory(before) => self.expired_before = self.expired_before.max(before),
            Change::Payload(..) => {}
        }
    }

    /// Of all payers, as each was last stored.
    pub fn usage(&self) -> f64 {
        self.saved.balances.iter().map(|(_, balance)| balance.usage).sum()
    }

    pub fn load(&self) -> Saved {
        let live = self.jobs.values().filter(|job| job.end().is_none());
        Saved { jobs: live.map(|job| Job::clone(job)).collect(), ..self.saved.clone() }
    }
}
