//! The core's self-check, which tests run after every input.

use crate::admission::{Actor, Occasion, Proposal, Site, admit, violations};
use crate::state::Cluster;
use crate::usage;
use pawl_model::Time;
use pawl_model::job::{Condition, DependencyStatus, Job, JobSpec, State};
use pawl_model::message::Saved;
use pawl_model::node::Node;
use pawl_model::reservation::Reservation;
use pawl_model::site::{Queue, Server};
use std::collections::HashSet;

impl Cluster {
    /// Panics unless every index agrees with the facts, the facts with each other, and each job with the rules.
    pub fn self_check(&self) {
        self.check_indexes();
        for ((scheduler, payer), rate) in usage::true_rates(self) {
            assert_eq!(
                self.schedulers[scheduler].balances.get(&payer).map(|balance| balance.rate),
                Some(rate),
                "the rate of {payer:?}"
            );
        }
        for job in self.jobs.values() {
            self.check_links(job);
            self.check_rules(job);
        }
        for (number, reservation) in &self.reservations {
            assert!(self.queues.contains_key(&reservation.name));
            if !self.hosts.changes.reservations.contains(number) {
                assert_eq!(self.degraded.contains(number), self.is_degraded(reservation), "{}", reservation.name);
            }
        }
    }

    /// For when the core has nothing more to do. Panics if a job stays in a routing queue that it could leave.
    pub fn self_check_at_rest(&self, now: Time) {
        for job in self.unrouted_ids().filter_map(|id| self.job(id)).filter(|_| self.shutdown.is_none()) {
            let site = Site { cluster: self, now };
            let tried = admit(job, &Proposal::without_edits(Occasion::Route), &Actor::SERVER, site);
            assert_eq!(tried.map(|admitted| admitted.job.queue), Ok(job.queue.clone()), "{} was not routed", job.id);
        }
    }

    fn check_indexes(&self) {
        let mut rebuilt = Self::restore(Saved {
            server: Some(Server::clone(&self.server)),
            queues: self.queues.values().map(|queue| Queue::clone(queue)).collect(),
            nodes: self.hosts.iter().map(|host| Node::clone(&host.node)).collect(),
            reservations: self.reservations.values().map(|held| Reservation::clone(held)).collect(),
            jobs: self.jobs.values().map(|job| Job::clone(job)).collect(),
            ..Saved::default()
        });
        assert_eq!(self.indexes, rebuilt.indexes);
        assert!(self.dynamic.agrees_with(&rebuilt.dynamic), "{:?} is not {:?}", self.dynamic, rebuilt.dynamic);
        // A cluster whose last partition has been unset stays divided until it is next regrouped.
        if self.schedulers.is_divided() && !rebuilt.schedulers.is_divided() {
            rebuilt.regroup_as(true);
        }
        for host in self.hosts.iter() {
            // A restart forgets which agents are connected.
            rebuilt.put_node(host.node.clone());
            let gpus: Vec<u32> = host.tenants.iter().flat_map(|tenant| tenant.gpus.clone()).collect();
            let distinct: HashSet<&u32> = gpus.iter().collect();
            assert_eq!(gpus.len(), distinct.len(), "a GPU of {} is given twice", host.node.name);
        }
        assert_eq!(self.hosts, rebuilt.hosts);
        assert!(self.schedulers.ids().eq(rebuilt.schedulers.ids()));
        for id in self.schedulers.ids() {
            let own = &self.schedulers[id];
            let anew = &mut rebuilt.schedulers[id];
            anew.balances.clone_from(&own.balances);
            anew.index_shares();
            assert!(own.shares.agrees_with(&anew.shares), "{:?} is not {:?}", own.shares, anew.shares);
            anew.eligible.order_by_shares(&own.policy, &own.shares);
            assert_eq!(own.eligible, anew.eligible);
            assert_eq!((&own.name, &own.server, &own.partition), (&anew.name, &anew.server, &anew.partition));
        }
    }

    fn check_links(&self, job: &Job) {
        let id = job.id;
        assert!(id.number < self.next_number && self.queues.contains_key(&job.queue), "{job:?}");
        assert!(self.jobs.contains_key(&id.parent()), "{id} has outlived its array");
        if let Some(run) = job.running() {
            assert!(run.allocation.chunks().iter().all(|chunk| self.node(&chunk.node).is_some()), "{job:?}");
        }
        for dependency in job.dependencies.iter().filter(|on| !on.met && job.state == State::Waiting) {
            let on = dependency.on;
            let is_under_review = [on, on.parent()].iter().any(|id| self.reviews.contains_key(id));
            if dependency.condition == Condition::NotRun {
                let is_kept = self.runone_status(on, id) == DependencyStatus::NotYet;
                assert!(is_kept || is_under_review, "{id} is held for group {on}, in which no other job runs");
                continue;
            }
            assert!(self.jobs.contains_key(&on.parent()) || is_under_review, "{id} waits for {on}, which is gone");
        }
        if let Some(array) = &job.array {
            let elements: Vec<_> = self.jobs(id.elements()).collect();
            assert_eq!(array.running, elements.iter().filter(|element| element.running().is_some()).count() as u64);
            assert_eq!(array.indices.len(), array.pending_count() + elements.len() as u64 + array.ended(), "{job:?}");
            assert!(!array.is_over(), "array {id} is over but live");
        }
    }

    /// A job obeys the settings that it was admitted under, unless an operator has overridden them.
    #[expect(clippy::disallowed_methods, reason = "the result is only compared")]
    fn check_rules(&self, job: &Job) {
        assert_eq!(*job.spec, JobSpec::assemble(&job.owner, job.spec.parts()), "the fields of {} disagree", job.id);
        if job.id.number >= self.rules_since && job.spec.overridden_by.is_none() {
            let whole = job.before_release();
            let job = whole.as_ref().unwrap_or(job);
            let broken = violations(job, &self.queues[&job.queue], Site { cluster: self, now: job.modified });
            assert_eq!(broken, [], "{job:?}");
        }
    }
}
