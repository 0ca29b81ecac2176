//! How well a replay served its jobs. Times are in seconds.

use crate::{Replayed, WorkloadJob};
use pawl_model::Time;
use serde::Serialize;

/// A shorter job's slowdown is reckoned as if it had run this long.
const BOUND: f64 = 10.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Metrics {
    /// How many jobs started. The other figures cover only these.
    pub jobs: usize,
    pub mean_wait: f64,
    /// The mean bounded slowdown.
    pub mean_bsld: f64,
    pub p99_wait: Time,
    pub max_wait: Time,
    /// The mean wait of the jobs that take a quarter of the machine or more.
    pub wide_wait: f64,
    pub utilisation: f64,
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

impl Metrics {
    pub fn of<'a>(replayed: impl Iterator<Item = (&'a WorkloadJob, &'a Replayed)>, processors: u64) -> Self {
        let ran: Vec<_> = replayed
            .filter_map(|(job, result)| {
                if let Replayed::Ran { start, end } = result { Some((job, start - job.arrival, *end)) } else { None }
            })
            .collect();
        let mut waits: Vec<Time> = ran.iter().map(|(_, wait, _)| *wait).collect();
        waits.sort_unstable();
        let span = ran.iter().map(|(.., end)| *end).max().unwrap_or(0)
            - ran.iter().map(|(job, ..)| job.arrival).min().unwrap_or(0);
        let work = |(job, wait, end): &(&WorkloadJob, Time, Time)| {
            job.cpus as f64 * job.seconds.min((end - job.arrival - wait) as u64) as f64
        };
        Self {
            jobs: ran.len(),
            mean_wait: mean(waits.iter().map(|wait| *wait as f64)),
            mean_bsld: mean(
                ran.iter().map(|(job, wait, _)| {
                    ((*wait as f64 + job.seconds as f64) / BOUND.max(job.seconds as f64)).max(1.0)
                }),
            ),
            p99_wait: waits.get((waits.len() * 99).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0),
            max_wait: waits.last().copied().unwrap_or(0),
            wide_wait: mean(
                ran.iter()
                    .filter(|(job, ..)| job.cpus.saturating_mul(4) >= processors)
                    .map(|(_, wait, _)| *wait as f64),
            ),
            utilisation: ran.iter().map(work).fold(0.0, |sum, more| sum + more)
                / (processors as f64 * span as f64).max(1.0),
        }
    }
}
