//! What becomes of a job whose script could not be started, by whose fault that is.

use super::Jobs;
use super::ending::Try;
use crate::nodes::failing;
use crate::state::StartRecord;
use pawl_model::id::JobId;
use pawl_model::job::{Blame, FailedHost, Failure, Holds, Job, Outcome, Symptom};
use pawl_model::message::JobEvent;
use pawl_model::{Name, Time};
use pawl_sched::Among;
use std::sync::Arc;

/// Seconds between two tries of a job.
pub(crate) const LONGEST_PAUSE: Time = 60;
/// Seconds for which a job waits for another host. They double with each failed start.
const FIRST_AVOIDANCE: Time = 30;
const MOST_DOUBLINGS: u32 = 7;
/// A job goes straight on from so many hosts. If it fails on so many that start other jobs, the fault is its own.
const SEVERAL_HOSTS: usize = 3;
/// A path that so many hosts lack is taken to be mistyped.
const HOSTS_WITHOUT_PATH: usize = 5;
/// A job that has failed on so many begins again with the first.
const MOST_HOSTS: usize = 256;
/// After so many failures in a row on a host, the elements of an array that have yet to start avoid it too.
const FAILURES_TO_WARN_ARRAY: u32 = 3;
/// Seconds for which those elements wait once the array avoids all its hosts.
const ARRAY_PAUSE: Time = 5;
/// A host whose last failure is older than so many seconds may have recovered.
const RECENT_FAILURE: Time = 5 * LONGEST_PAUSE;

/// Where a job that has failed to start can go next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// To a host that it has not tried.
    Elsewhere,
    /// It has tried all, and starts over.
    AnotherRound,
    /// The same, but for hosts that are down or sick. It does not wait for those, since they may never come back.
    AnotherRoundWithoutSome,
}

impl Jobs<'_> {
    /// The script never began, so even a job that is not rerunnable may be requeued. `age` is how many seconds ago.
    pub(super) fn on_failed_start(&mut self, mut job: Job, host: &Name, failure: Failure, age: u64) {
        let Failure { outcome, blame } = failure;
        let mut why = outcome.failed_start().unwrap_or_default().to_owned();
        if job.running().is_some_and(|run| run.allocation.has_sisters()) {
            why = format!("on node {host}: {why}");
        }
        // The owner of an interactive job is waiting at a terminal, so it is not tried again on the same nodes.
        let can_wait = matches!(outcome, Outcome::Postponed(_)) && !job.spec.is_interactive();
        let cost = match blame {
            Blame::Node => {
                self.emit(&Arc::new(job.clone()), JobEvent::StartFailed { node: host.clone(), blame, why });
                return self.requeue_for_node(job);
            }
            Blame::Job if can_wait => {
                self.pause(&mut job);
                Some(Try::Counted)
            }
            Blame::Job => None,
            Blame::Unknown(symptom) => {
                let failed = FailedHost { name: host.clone(), at: self.now(), symptom, is_final: !can_wait };
                self.try_other_hosts(&mut job, failed)
            }
        };
        let Some(cost) = cost else { return self.finish(job, Outcome::NotStarted(why), None, age) };
        // A job with an image has no limit on its tries, so its owner says when to try again.
        if job.image.is_some() && blame != Blame::Unknown(Symptom::Account) {
            job.holds = job.holds.with(Holds::USER);
        }
        job.set_comment(Some(format!("{}{why}", Job::NOT_RUNNING).into()));
        self.emit(&Arc::new(job.clone()), JobEvent::StartFailed { node: host.clone(), blame, why: why.clone() });
        self.count_failed_start(&mut job);
        self.requeue(job, cost, Some(&why));
    }

    /// The node that spoiled this start takes no jobs now, so the job has nothing to avoid or to wait for.
    pub(super) fn requeue_for_node(&mut self, mut job: Job) {
        self.count_failed_start(&mut job);
        job.failures_mut().failed_by_node += 1;
        self.requeue(job, Try::Excused, None);
    }

    /// A requeue is announced only if its start was.
    fn count_failed_start(&mut self, job: &mut Job) {
        if !job.failures().is_retrying {
            self.emit(&Arc::new(job.clone()), JobEvent::Requeued);
        }
        let failures = job.failures_mut();
        failures.failed_starts += 1;
        failures.is_retrying = true;
    }

    /// For a failure of unknown cause. None if the job must end.
    fn try_other_hosts(&mut self, job: &mut Job, mut failed: FailedHost) -> Option<Try> {
        let record = failing::note_failure(&mut self.tx, &failed.name, &job.owner.user, failed.symptom);
        // A host that has been shown to be at fault, and has started nothing since, ends no job.
        failed.is_final &= record.times_taken_out == 0;
        if record.failures >= FAILURES_TO_WARN_ARRAY {
            self.warn_array(job.id, &failed);
        }
        let will_move = failing::move_reservation(&mut self.tx, job, &failed);
        let is_outage = looks_like_outage(job, &record, failed.symptom);
        // Even an interactive job waits for the name service to come back.
        failed.is_final &= !(is_outage && failed.symptom == Symptom::Account);
        let may_wait_it_out = is_outage && !failed.is_final;
        // With a host untried, a job is held in place of being ended. That would be no use to these.
        let ends_with_hosts_untried = job.spec.is_interactive() || failed.symptom == Symptom::MissingPath;
        let symptom = failed.symptom;
        let is_new_host = job.failures_mut().add_host(failed);
        let are_all_final = job.failures().hosts.iter().all(|host| host.is_final);
        if self.has_failed_on_good_hosts(job) || has_mistyped_path(job) {
            return None;
        }
        if may_wait_it_out && job.failures().hosts.len() > SEVERAL_HOSTS && !self.may_any_host_work(job) {
            self.wait_out_outage(job);
            return Some(Try::Excused);
        }
        let has_had_no_choice = self.has_had_no_choice(job, symptom);
        let next = self.avoid_failed_hosts(job);
        let has_tried_enough = match next {
            Next::Elsewhere => false,
            Next::AnotherRound if !has_had_no_choice => true,
            Next::AnotherRound | Next::AnotherRoundWithoutSome => ends_with_hosts_untried,
        };
        if has_tried_enough && are_all_final {
            return None;
        }
        if next != Next::Elsewhere || job.failures().hosts.len() > SEVERAL_HOSTS {
            self.pause(job);
        }
        // A job that comes back to a host because the others are busy has not had its chance on those.
        let is_repeat = next == Next::Elsewhere && !is_new_host;
        Some(if is_outage || is_repeat || will_move { Try::Excused } else { Try::Counted })
    }

    /// Whether a host that has not failed the job is no way out for it: because the job needs that host as well as those
    /// that have, or because its reservation keeps it from there. The fault may then well be theirs.
    fn has_had_no_choice(&self, job: &Job, symptom: Symptom) -> bool {
        let Some(run) = job.running() else { return false };
        let has_not_failed = |name: &Name| job.failures().hosts.iter().all(|host| host.name != *name);
        let cluster = self.cluster();
        let mut nodes = cluster.hosts.iter().map(|host| &host.node);
        // Sisters start no login shell, so they show nothing about one.
        (symptom != Symptom::LoginShell && run.allocation.hosts().any(has_not_failed))
            || (run.reservation.is_some()
                && nodes.any(|node| node.parent_host.is_none() && node.takes_jobs() && has_not_failed(&node.name)))
    }

    /// Whether some host has failed no start lately, and is idle or has taken a job since this one began to fail.
    fn may_any_host_work(&self, job: &Job) -> bool {
        let cluster = self.cluster();
        let since = job.failures().hosts.first().map_or(self.now(), |host| host.at);
        let nodes = cluster.hosts.iter().map(|host| &host.node);
        nodes.filter(|node| node.parent_host.is_none() && node.takes_jobs()).any(|node| {
            let last_failure = cluster.start_records.get(&node.name).and_then(|record| record.last_failure);
            let is_failing = last_failure.is_some_and(|time| self.now() - time < RECENT_FAILURE);
            let last_start = cluster.tenants_of(&node.name).map(|tenant| tenant.since).max();
            !is_failing && last_start.is_none_or(|start| start >= since)
        })
    }

    /// No host is better than another, and jobs that each avoided their own would each need a class in the scheduler.
    fn wait_out_outage(&self, job: &mut Job) {
        let failures = job.failures_mut();
        failures.hosts.drain(..failures.hosts.len() - SEVERAL_HOSTS);
        failures.avoids_until = None;
        self.pause(job);
    }

    fn pause(&self, job: &mut Job) {
        job.not_before = Some(self.now() + Time::from(job.failures().failed_starts + 1).min(LONGEST_PAUSE));
    }

    /// A failing host is idle, so a job can meet several in a row. Only one that has started a job since is known good.
    fn has_failed_on_good_hosts(&self, job: &Job) -> bool {
        let is_good = |host: &&FailedHost| {
            self.cluster().start_records.get(&host.name).is_some_and(|record| record.has_succeeded_after(host.at))
        };
        job.failures().hosts.iter().filter(|host| host.is_final).filter(is_good).count() >= SEVERAL_HOSTS
    }

    /// Keeps the job off the hosts that have failed it. If that leaves none, it avoids only the last, or else none.
    pub(super) fn avoid_failed_hosts(&self, job: &mut Job) -> Next {
        let failures = job.failures_mut();
        failures.avoids_until = Some(self.now() + (FIRST_AVOIDANCE << failures.failed_starts.min(MOST_DOUBLINGS)));
        let may_go_on = failures.hosts.len() < MOST_HOSTS;
        if may_go_on && self.fits_elsewhere(job, Among::InService) {
            return Next::Elsewhere;
        }
        let has_untried_hosts = may_go_on && self.fits_elsewhere(job, Among::Expected);
        let hosts = &mut job.failures_mut().hosts;
        hosts.drain(..hosts.len() - 1);
        if !self.fits_elsewhere(job, Among::InService) {
            job.failures_mut().avoids_until = None;
        }
        if has_untried_hosts { Next::AnotherRoundWithoutSome } else { Next::AnotherRound }
    }

    fn fits_elsewhere(&self, job: &Job, among: Among) -> bool {
        self.cluster()
            .view_for(&job.queue, self.now())
            .fits_elsewhere(&Job { spec: job.spec.tied_to(job), ..job.clone() }, among)
    }

    /// A failing host is always free, and would otherwise go through a whole array as fast as it can fail.
    fn warn_array(&mut self, element: JobId, failed: &FailedHost) {
        if element.index.is_none() {
            return;
        }
        let Some(mut array) = self.live(element.parent()) else { return };
        array.failures_mut().add_host(failed.clone());
        if self.avoid_failed_hosts(&mut array) != Next::Elsewhere {
            array.not_before = array.not_before.max(Some(self.now() + ARRAY_PAUSE));
        }
        self.put(array);
    }

    /// Lets the jobs that have waited long enough for other hosts use any again. Returns when the next is due.
    pub fn end_avoidances(&mut self) -> Option<Time> {
        let now = self.now();
        let avoiding = self.cluster().indexes.avoiding.clone();
        // Only a clock that was set back puts one further off than this.
        let too_far = now + (FIRST_AVOIDANCE << MOST_DOUBLINGS) + 1;
        for (_, id) in avoiding.range(..=(now, JobId::LAST)).chain(avoiding.range((too_far, JobId::FIRST)..)) {
            let Some(mut job) = self.live(*id) else { continue };
            if job.array.is_some() {
                job.failure_history = None;
            } else {
                job.failures_mut().avoids_until = None;
            }
            self.put(job);
        }
        self.cluster().indexes.avoiding.get_min().map(|(time, _)| *time)
    }
}

fn has_mistyped_path(job: &Job) -> bool {
    let without_path = job.failures().hosts.iter().filter(|host| host.is_final && host.symptom == Symptom::MissingPath);
    without_path.count() >= HOSTS_WITHOUT_PATH
}

/// Whether the host seems unable to start any job just now, so that this failure says nothing about this job.
fn looks_like_outage(job: &Job, record: &StartRecord, symptom: Symptom) -> bool {
    // An account is taken not to exist only while the host goes on finding others.
    let finds_other_accounts = job.failures().hosts.last().is_some_and(|last| record.has_succeeded_after(last.at));
    record.has_failed_several_users || (symptom == Symptom::Account && !finds_other_accounts)
}
