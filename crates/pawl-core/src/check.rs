//! The core's self-check.

use crate::Cluster;
use pawl_model::job::{Job, State};
use pawl_model::message::Saved;
use pawl_model::node::Node;
use pawl_model::reservation::Reservation;
use pawl_model::site::{Queue, Server};
use std::collections::HashSet;

impl Cluster {
    /// Panics unless every index agrees with the facts and the facts with each other.
    pub fn self_check(&self) {
        let rebuilt = Self::restore(Saved {
            server: Some(Server::clone(&self.server)),
            queues: self.queues.values().map(|queue| Queue::clone(queue)).collect(),
            nodes: self.hosts.iter().map(|host| Node::clone(&host.node)).collect(),
            reservations: self.reservations.values().map(|held| Reservation::clone(held)).collect(),
            jobs: self.jobs.values().map(|job| Job::clone(job)).collect(),
            ..Saved::default()
        });
        assert_eq!(self.indexes, rebuilt.indexes);
        for (host, expected) in self.hosts.iter().zip(rebuilt.hosts.iter()) {
            assert_eq!((&host.tenants, &host.bookings), (&expected.tenants, &expected.bookings));
            let gpus: Vec<u32> = host.tenants.iter().flat_map(|tenant| tenant.gpus.clone()).collect();
            assert_eq!(
                gpus.len(),
                gpus.iter().collect::<HashSet<_>>().len(),
                "a GPU of {} is given twice",
                host.node.name
            );
        }
        let mut afresh = rebuilt.hosts.clone();
        self.hosts.iter().for_each(|host| afresh.put_node(host.node.clone()));
        assert_eq!(self.hosts, afresh);
        let running = self.jobs.values().filter_map(|job| job.running().filter(|run| run.suspended_at.is_none()));
        assert_eq!(
            running.map(|run| run.rate).sum::<u64>(),
            self.ledger.balances.values().map(|balance| balance.rate).sum::<u64>()
        );
        for job in self.jobs.values() {
            assert!(job.id.number < self.next_number && self.queues.contains_key(&job.queue), "{job:?}");
            assert!(
                job.id.index.is_none() || self.jobs.contains_key(&job.id.parent()),
                "{} has outlived its array",
                job.id
            );
            if let Some(run) = job.running() {
                assert!(
                    !run.shares.is_empty() && run.shares.iter().all(|share| self.hosts.get(&share.node).is_some()),
                    "{job:?}"
                );
            }
            for dependency in job.dependencies.iter().filter(|on| !on.met && job.state == State::Waiting) {
                assert!(
                    self.jobs.contains_key(&dependency.on.parent()),
                    "{} waits for {}, which is gone",
                    job.id,
                    dependency.on
                );
            }
            if let Some(array) = &job.array {
                let elements: Vec<_> = self.jobs(job.id.elements()).collect();
                assert_eq!(array.running, elements.iter().filter(|element| element.running().is_some()).count() as u64);
                assert_eq!(
                    array.indices.len(),
                    array.pending_count() + elements.len() as u64 + array.ended(),
                    "{job:?}"
                );
                assert!(!array.is_over(), "array {} is over but live", job.id);
            }
        }
        assert!(self.reservations.values().all(|held| self.queues.contains_key(&held.name)));
    }
}
