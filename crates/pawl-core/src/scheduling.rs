//! What happens without being asked: timers, routing, starts, and the end of a shutdown.

use crate::jobs::{Jobs, LONGEST_PAUSE};
use crate::receipts::Receipts;
use crate::state::{Cluster, Effect, PassState, SchedulerId};
use crate::{dynamic_resources, nodes, reservations, usage};
use pawl_model::Time;
use pawl_model::access::Rank;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Stop};
use pawl_model::message::{Caller, Change, RECEIPT_SECONDS, Reply, Shutdown, SiteEvent, Subject};
use pawl_sched::{Decision, Pass};

/// More starts than this wait for the next pass, so that commands are served in between.
const STARTS_PER_PASS: usize = 256;
/// How many seconds a shutdown waits for the agents of running jobs to connect.
const SHUTDOWN_PATIENCE: u64 = 10;
const EXPIRY_PERIOD: u64 = 120;

#[derive(Default)]
pub(crate) struct Timers {
    /// As an uptime.
    next_expiry: u64,
}

impl Timers {
    /// Forgets what is too old to keep. Returns the seconds until it next does.
    pub fn expire(&mut self, jobs: &mut Jobs, receipts: &mut Receipts) -> u64 {
        let uptime = jobs.tx.now.uptime;
        if uptime >= self.next_expiry {
            self.next_expiry = uptime + EXPIRY_PERIOD;
            receipts.expire(&mut jobs.tx);
            usage::forget_small_balances(&mut jobs.tx);
            cut_stretched_pauses(jobs);
            // Even with no history, a command that waits for a job must be able to read its end.
            let kept = (jobs.cluster().history_seconds() as Time).max(RECEIPT_SECONDS);
            jobs.tx.store(Change::ExpireHistory(jobs.tx.now.proven() - kept));
        }
        self.next_expiry - uptime
    }
}

/// A clock that is set back would otherwise lengthen each pause by as much.
fn cut_stretched_pauses(jobs: &mut Jobs) {
    let now = jobs.now();
    for (until, id) in jobs.cluster().indexes.deferred.clone().range((now + LONGEST_PAUSE + 1, JobId::FIRST)..) {
        let asked = jobs.cluster().job(*id).and_then(|job| job.spec.scheduling.execution_time);
        if asked != Some(*until)
            && let Some(job) = jobs.live(*id)
        {
            jobs.put(Job { not_before: asked.filter(|time| *time > now), ..job });
        }
    }
}

/// Does what is due, and makes a pass if one is needed. Returns the seconds until there is more to do.
pub(crate) fn advance(jobs: &mut Jobs) -> u64 {
    let now = jobs.now();
    let cleaning = jobs.end_overdue_cleanups();
    let reruns = jobs.finish_forced_reruns();
    release_deferred(jobs);
    let avoiding = jobs.end_avoidances();
    reservations::advance(jobs);
    let routing = jobs.route_waiting_jobs();
    jobs.take_review_step();
    nodes::arrange_left_hosts(&mut jobs.tx);
    if let Some((manner, since)) = jobs.cluster().shutdown {
        finish_shutdown(jobs, manner, since);
        return 1;
    }
    if jobs.tx.pass.is_needed || jobs.tx.pass.due.is_some_and(|due| due <= now) {
        jobs.tx.pass.is_needed = false;
        jobs.tx.pass.is_running = true;
        start_jobs(jobs);
        jobs.tx.pass.is_running = false;
        jobs.tx.pass.accrual.is_needed |= jobs.cluster().server.settings.is_on(ServerKey::ELIGIBLE_TIME_ENABLE);
    }
    let reading = dynamic_resources::advance(&mut jobs.tx);
    reservations::reserve_for_started_jobs(jobs);
    if jobs.tx.pass.is_needed || jobs.tx.pass.routing.is_due() || is_between_steps(jobs.cluster(), jobs.tx.pass) {
        return 0;
    }
    let deferred = jobs.cluster().indexes.deferred.get_min().map(|(time, _)| *time);
    let moments =
        [deferred, avoiding, routing, cleaning, reruns, reading, jobs.tx.pass.due, reservations::next_event(&jobs.tx)];
    moments.into_iter().flatten().min().map_or(u64::MAX, |moment| moment.saturating_sub(now).max(0) as u64)
}

pub(crate) fn is_between_steps(cluster: &Cluster, pass: &PassState) -> bool {
    pass.is_closing() || !cluster.reviews.is_empty()
}

fn release_deferred(jobs: &mut Jobs) {
    let due = jobs.cluster().indexes.deferred.range(..=(jobs.now(), JobId::LAST));
    for job in due.filter_map(|(_, id)| jobs.live(*id)).collect::<Vec<_>>() {
        jobs.put(Job { not_before: None, ..job });
    }
}

fn start_jobs(jobs: &mut Jobs) {
    jobs.start_after_victims();
    jobs.tx.pass.due = None;
    let mut are_all_finished = true;
    for scheduler in jobs.cluster().schedulers.ids() {
        are_all_finished &= make_pass(jobs, scheduler);
    }
    if are_all_finished {
        jobs.tx.cluster.dynamic.end_pass();
    }
}

/// The scheduler proposes, and each proposal is carried out before it makes the next. Returns whether it came to its end.
fn make_pass(jobs: &mut Jobs, scheduler: SchedulerId) -> bool {
    let now = jobs.now();
    // They come before all that could not displace them again.
    if !jobs.cluster().indexes.displaced.is_empty() && !jobs.cluster().view_of(scheduler, now).has_preemptors() {
        resume_displaced(jobs, scheduler);
    }
    let mut review = None;
    if let Some(mut pass) = Pass::new(&jobs.cluster().view_of(scheduler, now)) {
        let mut started = 0;
        while let Some(decision) = pass.next(&jobs.cluster().view_of(scheduler, now)) {
            let id = match &decision {
                Decision::Start(job, _) => job.id,
                Decision::Preempt(for_job, _) => *for_job,
            };
            // No later job may take its nodes meanwhile. A script that takes long is soon passed over.
            if !dynamic_resources::confirm(&mut jobs.tx, id) {
                jobs.tx.pass.due = Some(now + 1);
                return false;
            }
            // The pass has counted on this job, so another must follow the step that holds more of its group.
            if jobs.hold_for_runone(id) {
                jobs.tx.request_pass();
                return false;
            }
            match decision {
                Decision::Start(job, start) => {
                    let index = job.array.as_ref().and_then(|array| array.ready()?.first());
                    jobs.start(index.map_or_else(|| Job::clone(&job), |index| job.element(index)), start);
                    started += 1;
                }
                Decision::Preempt(for_job, victims) => {
                    for (victim, method) in victims {
                        jobs.preempt(for_job, victim, method);
                    }
                }
            }
            if started == STARTS_PER_PASS {
                jobs.tx.request_pass();
                return false;
            }
        }
        if started > 0 && pass.has_blocked_top_job(&jobs.cluster().view_of(scheduler, now)) {
            jobs.tx.request_pass();
        }
        review = pass.review(&jobs.cluster().view_of(scheduler, now));
    }
    let view = jobs.cluster().view_of(scheduler, now);
    let due = [review, view.next_calendar_change()].into_iter().flatten().min().filter(|_| !view.eligible.is_empty());
    jobs.tx.pass.due = jobs.tx.pass.due.into_iter().chain(due).min();
    resume_displaced(jobs, scheduler);
    true
}

fn resume_displaced(jobs: &mut Jobs, scheduler: SchedulerId) {
    for id in jobs.cluster().indexes.displaced.clone() {
        let cluster = jobs.cluster();
        if cluster.job(id).is_some_and(|job| cluster.scheduler_of(&job.queue) == scheduler)
            && let Some(job) = jobs.live(id)
            && let Some(chunks) = pawl_sched::resume(&cluster.view_with_all_nodes(&job.queue, jobs.now()), &job)
        {
            jobs.resume(job, &chunks);
        }
    }
}

/// `qterm`
pub(crate) fn shut_down(jobs: &mut Jobs, caller: &Caller, manner: Shutdown) -> Result<Reply, Fault> {
    jobs.cluster().require(caller, Rank::Operator, "shut the server down")?;
    jobs.tx.cluster.shutdown = Some((manner, jobs.tx.now.uptime));
    jobs.tx.emit(Subject::Site(SiteEvent::ShutdownRequested { by: caller.name(), manner }));
    if manner == Shutdown::Quick {
        return Ok(Reply::DONE);
    }
    let running = jobs.cluster().placed_jobs().filter(|job| job.running().is_some());
    for job in running.map(|job| Job::clone(job)).collect::<Vec<_>>() {
        // If that works, the order to stop finds nothing left to do.
        let _ = jobs.order_checkpoint(&job, true);
        if job.spec.is_rerunnable() {
            jobs.stop(job, &Stop::Requeue, None);
        } else if manner == Shutdown::Immediate {
            jobs.stop(job, &Stop::Abort("the server was shut down".into()), None);
        }
    }
    Ok(Reply::DONE)
}

fn finish_shutdown(jobs: &mut Jobs, manner: Shutdown, since: u64) {
    let cluster = jobs.cluster();
    let is_patient = jobs.tx.now.uptime < since + SHUTDOWN_PATIENCE;
    let has_jobs_to_wait_for = manner != Shutdown::Quick
        && cluster
            .placed_jobs()
            .filter_map(|job| job.running())
            .any(|run| is_patient || cluster.require_reachable(run).is_ok());
    if !has_jobs_to_wait_for {
        jobs.tx.out.effects.push(Effect::Exit);
    }
}
