//! What happens without being asked: timers, routing, starts, and the end of a shutdown.

use crate::{Effect, Turn};
use pawl_model::Time;
use pawl_model::access::Rank;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Stop};
use pawl_model::message::{Caller, Change, JobEvent, RECEIPT_SECONDS, Reply, Shutdown};
use pawl_sched::{Decision, Method, Pass};
use std::sync::Arc;

/// More starts than this wait for the next turn, so that commands are served in between.
const STARTS_PER_TURN: usize = 256;
/// How long a shutdown waits for the agents of running jobs to connect.
const CLOSING_PATIENCE: u64 = 10;
const EXPIRY_PERIOD: u64 = 120;
/// After a start that was refused.
pub(crate) const LONGEST_PAUSE: Time = 60;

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
        self.memory.is_stirred |= self.memory.next_pass.is_some_and(|due| due <= self.now.unix);
        if std::mem::take(&mut self.memory.is_stirred) {
            self.memory.is_in_pass = true;
            self.start_jobs();
            self.memory.is_in_pass = false;
        }
        if self.memory.is_stirred {
            return 0;
        }

        let deferred = self.cluster.indexes.deferred.get_min().map(|(time, _)| *time);
        let moments =
            [deferred, routing, cleaning, self.memory.next_pass, self.next_reservation_event()].into_iter().flatten();
        let waits = moments.map(|moment| moment.saturating_sub(self.now.unix).max(0) as u64).chain(silence);
        waits.fold(self.memory.next_expiry - self.now.uptime, u64::min)
    }

    fn release_deferred(&mut self) {
        let due = self.cluster.indexes.deferred.range(..=(self.now.unix, JobId::LAST));
        for job in due.filter_map(|(_, id)| self.live(*id)).collect::<Vec<_>>() {
            self.put(Job { not_before: None, ..job });
        }
    }

    /// A clock that is set back would otherwise lengthen each pause by as much.
    fn cut_stretched_pauses(&mut self) {
        let distant = self.cluster.indexes.deferred.range((self.now.unix + LONGEST_PAUSE + 1, JobId::FIRST)..);
        let asked = |job: &Job| job.settings.integer("Execution_Time");
        let paused = distant.filter_map(|(_, id)| self.cluster.job(*id)).filter(|job| job.not_before != asked(job));
        for job in paused.map(|job| Job::clone(job)).collect::<Vec<_>>() {
            self.put(Job { not_before: asked(&job).filter(|time| *time > self.now.unix), ..job });
        }
    }

    fn expire(&mut self) {
        if self.now.uptime < self.memory.next_expiry {
            return;
        }
        self.memory.next_expiry = self.now.uptime + EXPIRY_PERIOD;
        self.expire_receipts();
        self.forget_small_balances();
        self.cut_stretched_pauses();
        // Even with no history, a command that waits for a job must be able to read its end.
        let kept = (self.cluster.history_seconds() as Time).max(RECEIPT_SECONDS);
        self.out.changes.push(Change::ExpireHistory(self.now.unix - kept));
    }

    fn make_way(&mut self, for_job: JobId, mut victim: Job, method: Method) {
        let grace = self.cluster.policy.preemption.grace;
        let why = format!("it was preempted by job {for_job}");
        victim.running_mut().into_iter().for_each(|run| run.is_yielding = true);
        self.record(&Arc::new(victim.clone()), JobEvent::Noted(why.clone()));
        match method {
            Method::Checkpoint => {
                let victim = self.put(victim);
                self.order_checkpoint(&victim, true)
                    .unwrap_or_else(|fault| self.on_checkpointed(Job::clone(&victim), Err(fault.hint)));
            }
            Method::Requeue => self.stop(victim, &Stop::Requeue, grace),
            _ => self.stop(victim, &Stop::Abort(why), grace),
        }
    }

    fn start_jobs(&mut self) {
        let now = self.now.unix;
        let mut started = 0;
        // They come before all that could not displace them again.
        if !self.cluster.indexes.displaced.is_empty() && !self.cluster.view(now).has_preemptors() {
            self.resume_displaced();
        }
        let mut pass = Pass::new(&self.cluster.view(now));
        while let Some(decision) = pass.as_mut().and_then(|pass| pass.next(&self.cluster.view(now))) {
            match decision {
                Decision::Start(job, start) => {
                    let index = job.array.as_ref().and_then(|array| array.ready()?.first());
                    self.start(index.map_or_else(|| Job::clone(&job), |index| job.element(index)), start);
                    started += 1;
                }
                Decision::Evict(job, victims) => {
                    for (id, method) in victims {
                        self.live(id).into_iter().for_each(|victim| self.make_way(job, victim, method));
                    }
                }
            }
            if started == STARTS_PER_TURN {
                self.memory.is_stirred = true;
                return;
            }
        }
        let view = self.cluster.view(now);
        let moments = [pass.and_then(|pass| pass.review(&view)), view.next_calendar_change()];
        self.memory.next_pass = moments.into_iter().flatten().min().filter(|_| !view.line.is_empty());
        self.resume_displaced();
    }

    fn resume_displaced(&mut self) {
        for id in self.cluster.indexes.displaced.clone() {
            let Some(job) = self.live(id) else { continue };
            if let Some(shares) = pawl_sched::resume(&self.cluster.view(self.now.unix), &job) {
                self.resume(job, shares);
            }
        }
    }

    pub(crate) fn shut_down(&mut self, caller: &Caller, manner: Shutdown) -> Result<Reply, Fault> {
        self.cluster.require(caller, Rank::Operator, "shut the server down")?;
        self.cluster.shutdown = Some(manner);
        self.memory.closing_since = self.now.uptime;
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
