//! Maui's layouts.

pub mod cluster;
pub mod jobs;
pub mod nodes;
pub mod queue;
pub mod shares;
pub mod statistics;

use crate::clock;
use crate::status::job::elapsed;
use pawl_model::job::{Holds, Job, Stage};
use pawl_model::message::{JobPriority, JobView, NodeView, Wait};
use pawl_model::value::parse_duration;
use pawl_model::{Name, Time};

/// The nodes that the listings are made from.
pub struct Listing {
    pub nodes: Vec<NodeView>,
    pub now: Time,
}

/// One job or element of a listing. The listing can be too large to hold, so a table keeps only what it prints of each.
pub struct ListedJob<'a> {
    pub view: &'a JobView,
    /// Among the eligible jobs, if it is one of those whose order was asked for.
    pub place: Option<usize>,
    pub priority: Option<&'a JobPriority>,
    /// It has a backfill reservation.
    pub is_reserved: bool,
    pub now: Time,
}

/// `[D:]HH:MM:SS`, or `INFINITY`.
pub fn duration(seconds: Option<Time>) -> String {
    let Some(signed) = seconds.filter(|seconds| seconds.abs() < 100 * 86_400) else { return "INFINITY".into() };
    let sign = if signed < 0 { "-" } else { "" };
    let seconds = signed.abs();
    let hours = match (seconds / 86_400, seconds / 3600 % 24) {
        (0, 0) => "00".into(),
        (0, hours) => hours.to_string(),
        (days, hours) => format!("{days}:{hours:02}"),
    };
    format!("{sign}{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60)
}

pub fn date(time: Time) -> String {
    clock::format(time, "%a %b %e %H:%M:%S")
}

/// `[HH[:MM[:SS]]][_MO[/DD[/YY]]]` or `+DURATION`. What is left out of a date is today's.
pub fn parse_time(text: &str, now: Time) -> Option<Time> {
    if let Some(ahead) = text.strip_prefix('+') {
        return Some(now + parse_duration(ahead)? as Time);
    }
    let numbers = |text: &str, mark| {
        text.split(mark)
            .filter(|_| !text.is_empty())
            .map(|number| number.parse().ok())
            .collect::<Option<Vec<i16>>>()
            .filter(|all| all.len() <= 3)
    };
    let (time, day) = text.split_once('_').unwrap_or((text, ""));
    let time = numbers(time, ':')?;
    let day = numbers(day, '/')?;
    let today = clock::in_zone(now, jiff::tz::TimeZone::system());
    let part = |all: &[i16], position: usize, default: i8| {
        all.get(position).map_or(Some(default), |number| (*number).try_into().ok())
    };
    let year = day.get(2).map_or(today.year(), |year| if *year < 100 { year + 2000 } else { *year });
    let moment = jiff::civil::DateTime::new(
        year,
        part(&day, 0, today.month())?,
        part(&day, 1, today.day())?,
        part(&time, 0, 0)?,
        part(&time, 1, 0)?,
        part(&time, 2, 0)?,
        0,
    );
    Some(moment.ok()?.to_zoned_datetime(jiff::tz::TimeZone::system()).ok()?.timestamp().as_second())
        .filter(|_| !text.is_empty())
}

pub fn procs(job: &Job) -> u64 {
    job.spec.demand.cpus()
}

pub fn limit(job: &Job) -> Option<Time> {
    job.walltime().or(job.spec.walltime.least()).map(|seconds| seconds as Time)
}

/// Maui gives a job without a walltime the longest that it can show.
fn shown_limit(job: &Job) -> Option<Time> {
    limit(job).or(Some(100 * 86_400 - 1))
}

fn bracketed(words: &[Name]) -> String {
    if words.is_empty() { "[NONE]".into() } else { words.iter().map(|word| format!("[{word}]")).collect() }
}

fn waited(job: &Job, now: Time) -> Time {
    (job.last_run().map_or(now, |run| run.started) - job.eligible.unwrap_or(now)).max(0)
}

fn remaining(job: &Job, now: Time) -> Option<Time> {
    Some(shown_limit(job)? - elapsed(job, now).unwrap_or(0) as Time)
}

fn xfactor(job: &Job, now: Time) -> f64 {
    1.0 + limit(job).map_or(0.0, |limit| waited(job, now) as f64 / limit.max(1) as f64)
}

pub fn qos(job: &Job) -> &str {
    job.spec.demand.extras().qos.as_deref().unwrap_or("DEFAULT")
}

/// Whether it waits only for free resources.
pub fn is_idle(view: &JobView) -> bool {
    view.job.is_eligible()
        && !view.is_past_cap
        && matches!(
            view.wait,
            None | Some(
                Wait::Nodes { never: false, .. }
                    | Wait::Pool { .. }
                    | Wait::DynamicResource { .. }
                    | Wait::Script { .. }
                    | Wait::Behind(_)
                    | Wait::Preempting
                    | Wait::SchedulingOff
                    | Wait::SchedulerOff(_)
            )
        )
}

pub fn state(view: &JobView) -> &'static str {
    let job = &view.job;
    match job.stage() {
        Stage::Running if job.running().is_some_and(|run| run.process.is_none()) => "Starting",
        Stage::Running | Stage::Exiting | Stage::Begun => "Running",
        Stage::Suspended => "Suspended",
        Stage::Held if job.holds.includes(Holds::USER) => "Hold",
        Stage::Held if job.holds.includes(Holds::SYSTEM) => "SystemHold",
        Stage::Held if !job.holds.is_empty() => "BatchHold",
        Stage::Held => "Hold",
        Stage::Deferred => "NotQueued",
        Stage::Queued if job.not_before.is_some() || matches!(view.wait, Some(Wait::Nodes { never: true, .. })) => {
            "Deferred"
        }
        Stage::Queued => "Idle",
        Stage::Ended => "Completed",
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// A count of one turns the final `s` into a blank.
fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { ' ' } else { 's' })
}

impl Listing {
    fn nodes_up(&self) -> impl Iterator<Item = &NodeView> {
        self.nodes.iter().filter(|view| !view.node.is_split() && (view.node.takes_jobs() || !view.tenants.is_empty()))
    }

    fn cpu_load(&self) -> InUse {
        InUse {
            busy: self.nodes_up().map(cluster::busy_cpus).sum(),
            all: self.nodes_up().map(|view| view.node.capacity("ncpus")).sum(),
        }
    }

    fn node_load(&self) -> InUse {
        InUse {
            busy: self.nodes_up().filter(|view| cluster::busy_cpus(view) > 0).count() as u64,
            all: self.nodes_up().count() as u64,
        }
    }
}

struct InUse {
    busy: u64,
    all: u64,
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_are_mauis() {
        let shown = [1800, 3600, 36_000, 90_000, -10, 100 * 86_400].map(|seconds| super::duration(Some(seconds)));
        assert_eq!(shown, ["00:30:00", "1:00:00", "10:00:00", "1:01:00:00", "-00:00:10", "INFINITY"]);
    }
}
