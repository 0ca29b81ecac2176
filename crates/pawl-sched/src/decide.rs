//! The questions that the core asks about one job or reservation.

use crate::View;
use crate::limits::{pool_shortage, running_breach};
use crate::place::{overall_shortage, place, share};
use crate::room::{Claim, Purpose};
use crate::slots::number_slots;
use pawl_model::demand::{Chunk, Demand};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::queue::Queue;
use pawl_model::resource::Amounts;
use pawl_model::run::{Phase, Share};
use pawl_model::view::{Lack, Wait};
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, BTreeSet};

/// A proposal to start a job.
#[derive(Debug)]
pub struct Start {
    pub shares: Vec<Share>,
    pub reservation: Option<u64>,
    /// The jobs to suspend first.
    pub victims: BTreeSet<JobId>,
}

impl<'a> View<'a> {
    fn claim(&self, job: &'a Job, queue: &'a Queue, displacing: Option<&'a BTreeSet<JobId>>) -> Claim<'a> {
        let reservation = queue.reservation.and_then(|number| self.reservations.get(&number));
        let ends = [job.walltime().map(|seconds| self.now + seconds as Time), reservation.map(|held| held.next().end)];
        Claim {
            demand: &job.demand,
            now: self.now,
            start: self.now,
            end: ends.into_iter().flatten().min().map(|end| end.max(self.now + 1)),
            tied_to: Some(&*queue.name).filter(|name| self.hosts.has_tied_to(name)),
            purpose: Purpose::Job { user: &job.owner.user, group: &job.group, inside: queue.reservation, displacing },
        }
    }

    fn is_express(&self, queue: &str) -> bool {
        self.queues.get(queue).is_some_and(|queue| queue.priority() >= self.server.express_priority())
    }

    /// What keeps a job waiting before any node is looked at.
    fn gate(&self, job: &Job, queue: &Queue) -> Option<Wait> {
        let array = self.jobs.get(&job.id.parent()).map_or(job, |parent| parent);
        let cap = array.settings.amount("max_run_subjobs");
        if queue.is_route() {
            Some(Wait::Unrouted)
        } else if queue.reservation.and_then(|number| self.reservations.get(&number)).is_some_and(|held| !held.begun) {
            Some(Wait::ReservationNotBegun)
        } else if !queue.settings.is_on("started") {
            Some(Wait::QueueStopped)
        } else if !self.server.settings.is_on("scheduling") {
            Some(Wait::SchedulingOff)
        } else if array.array.as_ref().zip(cap).is_some_and(|(array, cap)| array.running >= cap) {
            Some(Wait::ArrayCap)
        } else {
            running_breach(self, queue, job).or_else(|| pool_shortage(self, queue, job))
        }
    }

    /// Where an eligible job, or the next element of an array, can start now.
    pub fn decide(&self, job: &Job) -> Result<Start, Wait> {
        let queue = self.queues.get(&job.queue).ok_or(Wait::Unrouted)?;
        match self.gate(job, queue) {
            Some(wait) => Err(wait),
            None => self.find_nodes(job, queue).map_err(|lack| Wait::Nodes { lack, never: false }),
        }
    }

    /// Looks at the nodes alone, whatever the limits and the state of the queue.
    pub fn find_nodes(&self, job: &Job, queue: &Queue) -> Result<Start, Lack> {
        let nobody = BTreeSet::new();
        let is_express = self.is_express(&queue.name);
        let (mut shares, victims) = match place(self.hosts, &self.claim(job, queue, is_express.then_some(&nobody))) {
            Ok(shares) => (shares, nobody),
            Err(lack) if is_express => self.displace(job, queue).ok_or(lack)?,
            Err(lack) => return Err(lack),
        };
        number_slots(self.hosts, &mut shares, |tenant| !tenant.is_suspended() && !victims.contains(&tenant.job));
        Ok(Start { shares, reservation: queue.reservation, victims })
    }

    /// Room for an express job, at the cost of the ordinary jobs that have run least.
    fn displace(&self, job: &Job, queue: &Queue) -> Option<(Vec<Share>, BTreeSet<JobId>)> {
        let started = |id: &JobId| {
            let job = self.jobs.get(id).filter(|job| !self.is_express(&job.queue))?;
            let run = job.running().filter(|run| run.phase == Phase::Active && run.reservation.is_none())?;
            Some(run.started)
        };
        let tenants = self.hosts.iter().flat_map(|host| &host.tenants).map(|tenant| tenant.job);
        let mut by_age: Vec<(Time, JobId)> = tenants.filter_map(|id| Some((started(&id)?, id))).collect();
        by_age.sort_by(|one, other| other.cmp(one));
        by_age.dedup();
        let youngest = |count: usize| by_age[..count].iter().map(|(_, id)| *id).collect::<BTreeSet<_>>();
        let attempt = |victims: &BTreeSet<JobId>| place(self.hosts, &self.claim(job, queue, Some(victims))).ok();
        let counts: Vec<usize> = (1..=by_age.len()).collect();
        let enough = *counts.get(counts.partition_point(|count| attempt(&youngest(*count)).is_none()))?;
        let mut victims = youngest(enough);
        let mut shares = attempt(&victims)?;
        let used: BTreeSet<&Name> = shares.iter().map(|share| &share.node).collect();
        let in_the_way = used.into_iter().filter_map(|node| self.hosts.get(node)).flat_map(|host| &host.tenants);
        victims = in_the_way.map(|tenant| tenant.job).filter(|id| victims.contains(id)).collect();
        for (_, id) in by_age[..enough].iter().rev() {
            if victims.remove(id) {
                match attempt(&victims) {
                    Some(other) => shares = other,
                    None => drop(victims.insert(*id)),
                }
            }
        }
        Some((shares, victims))
    }

    /// Why no nodes could hold the job even if they were all up and empty.
    pub fn never_fits(&self, job: &Job, queue: &Queue) -> Option<Lack> {
        let claim = Claim { purpose: Purpose::Ever, ..self.claim(job, queue, None) };
        place(self.hosts, &claim).err().filter(|_| queue.reservation.is_none()).map(|lack| self.sharpen(lack, &claim))
    }

    fn sharpen(&self, lack: Lack, claim: &Claim) -> Lack {
        match lack {
            Lack::Amount(_) | Lack::TooFewNodes => overall_shortage(self.hosts, claim).map_or(lack, Lack::Amount),
            other => other,
        }
    }

    /// Why an eligible job waits, in more detail than [`Self::decide`] spends time on.
    pub fn explain(&self, job: &Job) -> Option<Wait> {
        let queue = self.queues.get(&job.queue)?;
        match self.decide(job).err()? {
            Wait::Nodes { lack, .. } => Some(match self.never_fits(job, queue) {
                Some(lack) => Wait::Nodes { lack, never: true },
                None => Wait::Nodes { lack: self.sharpen(lack, &self.claim(job, queue, None)), never: false },
            }),
            other => Some(other),
        }
    }
}

/// A start on the nodes that an operator chose, whatever is on them.
pub fn force(view: &View, chosen: &[(Name, Chunk)]) -> Start {
    let mut shares: Vec<Share> =
        chosen.iter().filter_map(|(node, chunk)| Some(share(view.hosts.get(node)?, chunk))).collect();
    number_slots(view.hosts, &mut shares, |tenant| !tenant.is_suspended());
    Start { shares, reservation: None, victims: BTreeSet::new() }
}

/// The shares of a displaced job, once its nodes have room for it again.
pub fn resume(view: &View, job: &Job) -> Option<Vec<Share>> {
    let mut shares = job.running()?.shares.clone();
    let mut wanted: BTreeMap<&Name, Amounts> = BTreeMap::new();
    shares.iter().for_each(|share| wanted.entry(&share.node).or_default().add(&share.takes, 1));
    for (node, wanted) in wanted {
        let host = view.hosts.get(node)?;
        let mut used = Amounts::NONE;
        for tenant in host.tenants.iter().filter(|tenant| !tenant.is_suspended()) {
            if host.node.gives_exclusively(job.demand.exclusive || tenant.asks_exclusive) {
                return None;
            }
            used.add(&tenant.takes, 1);
        }
        // A job that was forced onto too small a node resumes when it has the node to itself.
        let fits = |name: &Name| {
            used.get(name) == 0 || used.get(name).saturating_add(wanted.get(name)) <= host.node.capacity(name)
        };
        if !wanted.names().all(fits) {
            return None;
        }
    }
    number_slots(view.hosts, &mut shares, |tenant| !tenant.is_suspended());
    Some(shares)
}

/// Nodes for one occurrence of the reservation with this number.
pub fn reserve(view: &View, number: u64, demand: &Demand, start: Time, end: Time) -> Result<Vec<Share>, Lack> {
    let purpose = Purpose::Reservation(number);
    place(view.hosts, &Claim { demand, now: view.now, start, end: Some(end), tied_to: None, purpose })
}
