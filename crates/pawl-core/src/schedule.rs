//! What happens without being asked: timers, routing, starts, and the end of a shutdown.

use crate::{Effect, Turn};
use pawl_model::Time;
use pawl_model::access::{Caller, Rank};
use pawl_model::change::Change;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::request::{RECEIPT_SECONDS, Reply, Shutdown};
use pawl_model::run::Stop;
use pawl_sched::{Class, Pass};
use std::ops::Bound;

/// More starts than this wait for the next turn, so that commands are served in between.
const STARTS_PER_TURN: usize = 256;
/// How long a shutdown waits for the agents of running jobs to connect.
const CLOSING_PATIENCE: u64 = 10;
const EXPIRY_PERIOD: u64 = 300;

impl Turn<'_> {
    pub(crate) fn advance(&mut self) -> u64 {
        self.out.effects.extend(self.memory.unvetted.drain(..).map(Effect::Vet));
        let silence = self.fail_silent_nodes();
        let cleaning = self.end_overdue_crews();
        self.release_deferred();
        self.keep_reservations();
        let routing = self.route_waiting_jobs();
        self.judge_dependents();
        self.expire();
        if let Some(manner) = self.cluster.shutdown {
            self.finish_shutdown(manner);
            return 1;
        }
        self.start_jobs();
        if self.memory.wake_all || !self.memory.woken.is_empty() {
            return 0;
        }
        let deferred = self.cluster.indexes.deferred.get_min().map(|(time, _)| *time);
        let moments = [deferred, routing, cleaning, self.next_reservation_event()].into_iter().flatten();
        let waits = moments.map(|moment| moment.saturating_sub(self.now.unix).max(0) as u64).chain(silence);
        waits.fold(self.memory.next_expiry - self.now.uptime, u64::min)
    }

    fn release_deferred(&mut self) {
        let due = self.cluster.indexes.deferred.range(..=(self.now.unix, JobId::LAST));
        for job in due.filter_map(|(_, id)| self.live(*id)).collect::<Vec<_>>() {
            self.put(Job { not_before: None, ..job });
        }
    }

    fn expire(&mut self) {
        if self.now.uptime < self.memory.next_expiry {
            return;
        }
        self.memory.next_expiry = self.now.uptime + EXPIRY_PERIOD;
        self.expire_receipts();
        // Even with no history, a command that waits for a job must be able to read its end.
        let kept = (self.cluster.history_seconds() as Time).max(RECEIPT_SECONDS);
        self.out.changes.push(Change::ExpireHistory(self.now.unix - kept));
    }

    fn start_jobs(&mut self) {
        let mut classes = std::mem::take(&mut self.memory.woken);
        if std::mem::take(&mut self.memory.wake_all) {
            classes.extend(self.cluster.indexes.line.classes().cloned());
        }
        let (now, mut pass, mut started) = (self.now.unix, Pass::default(), 0);
        for class in classes {
            pass.push(&self.cluster.view(now), &self.cluster.indexes.line, class, Bound::Unbounded);
        }
        while let Some((class, ticket)) = pass.pop() {
            let job = self.cluster.jobs.get(&ticket.job).filter(|job| job.is_eligible()).cloned();
            let next = match job.map(|job| self.cluster.view(now).decide(&job).map(|start| (job, start))) {
                Some(Ok((job, start))) => {
                    let index = job.array.as_ref().and_then(|array| array.ready()?.first());
                    self.start(index.map_or_else(|| Job::clone(&job), |index| job.element(index)), start);
                    started += 1;
                    Bound::Included(ticket)
                }
                Some(Err(wait)) if Class::shares(&wait) => continue,
                _ => Bound::Excluded(ticket),
            };
            if started == STARTS_PER_TURN {
                self.memory.wake_all = true;
                return;
            }
            pass.push(&self.cluster.view(now), &self.cluster.indexes.line, class, next);
        }
        for id in self.cluster.indexes.displaced.clone() {
            let Some(job) = self.live(id) else { continue };
            if let Some(shares) = pawl_sched::resume(&self.cluster.view(now), &job) {
                self.resume(job, shares);
            }
        }
    }

    pub(crate) fn shut_down(&mut self, caller: &Caller, manner: Shutdown) -> Result<Reply, Fault> {
        self.cluster.require(caller, Rank::Operator, "shut the server down")?;
        (self.cluster.shutdown, self.memory.closing_since) = (Some(manner), self.now.uptime);
        self.note_admin("server".into(), &format!("shutdown ({manner:?}) at request of {}", caller.identity));
        let running = self.cluster.jobs.values().filter(|job| job.running().is_some() && manner != Shutdown::Quick);
        for job in running.map(|job| Job::clone(job)).collect::<Vec<_>>() {
            // If that works, the order to stop finds nothing left to do.
            let _ = self.order_checkpoint(&job, true);
            if job.is_rerunnable() {
                self.stop(job, &Stop::Requeue, None);
            } else if manner == Shutdown::Immediate {
                self.stop(job, &Stop::Abort("the server was shut down".into()), None);
            }
        }
        Ok(Reply::DONE)
    }

    fn finish_shutdown(&mut self, manner: Shutdown) {
        let is_patient = self.now.uptime < self.memory.closing_since + CLOSING_PATIENCE;
        let tenants = self.cluster.hosts.iter().flat_map(|host| &host.tenants);
        let mut running = tenants.filter_map(|tenant| self.cluster.jobs.get(&tenant.job)?.running());
        if manner == Shutdown::Quick || !running.any(|run| is_patient || self.require_reachable(run).is_ok()) {
            self.out.effects.push(Effect::Exit);
        }
    }
}
