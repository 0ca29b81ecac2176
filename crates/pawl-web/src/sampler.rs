//! The points of the plots. They are taken while `pawl web` runs, and are not stored.

use crate::{Web, lock};
use pawl_client::overview::Overview;
use pawl_model::id::JobId;
use pawl_model::job::{Job, RunId, Usage};
use pawl_model::message::{Search, Situation};
use pawl_model::{Time, bounds};
use pawl_wire::{Client, ClientError};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

const PERIOD: Duration = Duration::from_secs(10);
/// A day's worth.
const MOST_CLUSTER_SAMPLES: usize = 8640;
const MOST_JOBS: usize = 10_000;
const POINTS_OF_A_JOB: usize = 120;

#[derive(Clone, Copy)]
pub struct ClusterSample {
    pub time: Time,
    /// The fractions of CPUs, memory and GPUs that are allocated.
    pub shares: [f64; 3],
    /// Running, waiting and held.
    pub jobs: [u64; 3],
}

impl ClusterSample {
    pub fn of(overview: &Overview) -> Self {
        Self { time: overview.time, shares: overview.load.all().map(|gauge| gauge.share()), jobs: overview.jobs() }
    }
}

#[derive(Default)]
pub struct Samples {
    pub cluster: VecDeque<ClusterSample>,
    jobs: BTreeMap<JobId, (RunId, Vec<Usage>)>,
}

impl Samples {
    /// Records the job's usage so far, and returns every sample of its current run.
    pub fn note(&mut self, job: &Job) -> Vec<Usage> {
        let Some(usage) = job.last_run().map(|run| run.usage) else { return Vec::new() };
        if self.jobs.len() >= MOST_JOBS && !self.jobs.contains_key(&job.id) {
            self.jobs.pop_first();
        }
        let (run, points) = self.jobs.entry(job.id).or_insert((job.run_id(), Vec::new()));
        if std::mem::replace(run, job.run_id()) != *run {
            points.clear();
        }
        // They grow sparser as the job goes on, so that they cover all of it.
        if usage.wall_ms > points.last().map_or(0, |last| last.wall_ms + last.wall_ms / POINTS_OF_A_JOB as u64) {
            points.push(usage);
        }
        if points.len() > POINTS_OF_A_JOB {
            *points = points.iter().step_by(2).copied().collect();
        }
        points.clone()
    }
}

fn sample(web: &Web) -> Result<(), ClientError> {
    let mut client = Client::connect_here(web.home.clone())?;
    let sample = ClusterSample::of(&Overview::take(&mut client)?);
    let running =
        client.search(Search { situations: vec![Situation::Running], most: bounds::PAGE, ..Search::default() })?;
    let mut samples = lock(&web.samples);
    if samples.cluster.len() == MOST_CLUSTER_SAMPLES {
        samples.cluster.pop_front();
    }
    samples.cluster.push_back(sample);
    for view in &running.views {
        samples.note(&view.job);
    }
    Ok(())
}

pub fn start(web: Arc<Web>) {
    std::thread::spawn(move || {
        loop {
            // While the server is away, the plots have no points.
            let _ = sample(&web);
            std::thread::sleep(PERIOD);
        }
    });
}
