//! The figures of a job that the scheduler goes by.

use pawl_model::Time;
use pawl_model::attribute::Resource;
use pawl_model::job::Job;
use pawl_model::value::{Entity, Limit, Value};

/// The shortest walltime that the job accepts.
pub(crate) fn least_walltime(job: &Job) -> Option<u64> {
    job.walltime().or(job.spec.walltime.least())
}

pub(crate) fn system_priority(job: &Job) -> i32 {
    job.spec.scheduling.system_priority
}

/// Seconds since the job became eligible.
pub(crate) fn waited(job: &Job, now: Time) -> Time {
    (now - job.eligible.unwrap_or(now)).max(0)
}

/// A value as a formula sees it.
pub(crate) fn number(value: Option<&Value>) -> f64 {
    match value {
        Some(Value::Integer(number)) => *number as f64,
        Some(Value::Decimal(millionths)) => *millionths as f64 / 1e6,
        Some(Value::Size(size)) => size.bytes as f64 / 1024.0,
        Some(Value::Flag(flag)) => u8::from(*flag).into(),
        other => other.and_then(Value::amount).unwrap_or(0) as f64,
    }
}

/// An integer that sorts as the number does.
pub(crate) fn sortable(number: f64) -> i64 {
    flip_negative((number + 0.0).to_bits() as i64)
}

pub(crate) fn unsortable(sortable: i64) -> f64 {
    f64::from_bits(flip_negative(sortable) as u64)
}

fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// The value of a name in a formula or a sort key, for those that stay the same while the job waits.
pub(crate) fn own_variable(priorities: &[Limit], job: &Job, name: &str) -> f64 {
    let given = |entity| {
        Limit::binding(priorities, entity, job.spec.payer.member(entity))
            .map_or(0, |limit| if let Value::Integer(number) = limit.most { number } else { 0 }) as f64
    };
    match name {
        "job_priority" => job.spec.scheduling.priority as f64,
        "user_priority" => given(Entity::User),
        "group_priority" => given(Entity::Group),
        "account_priority" => given(Entity::Account),
        "project_priority" => given(Entity::Project),
        name => resource(job, name),
    }
}

/// A resource summed over the job, with sizes in kilobytes.
pub(crate) fn resource(job: &Job, name: impl AsRef<str>) -> f64 {
    let name = Resource::counted_for(name.as_ref());
    let demand = &job.spec.demand;
    let chunks = demand.chunks.iter().filter_map(|chunk| Some(number(Some(chunk.get(name)?)) * f64::from(chunk.count)));
    match Resource::named(name) {
        Some(Resource::Nodect) => demand.chunk_count() as f64,
        Some(Resource::Walltime) => least_walltime(job).unwrap_or(0) as f64,
        _ => chunks.reduce(|sum, more| sum + more).unwrap_or_else(|| number(job.spec.resources.get(name))),
    }
}
