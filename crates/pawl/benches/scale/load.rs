//! Many users submitting at once.

use crate::figures::{milliseconds, percentile};
use crate::site::{Counts, Site, User};
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

/// Each job has a name and a walltime of its own, and one of 1,000 shapes.
pub fn varied(job: usize) -> String {
    let shape = fastrand::usize(..1000);
    format!(
        "Job_Name=job{job} -walltime={} -select=1:ncpus={}:mem={}mb",
        3600 + job % 86_400,
        1 + shape % 4,
        100 + shape / 4
    )
}

pub fn plain(job: usize) -> String {
    format!("Job_Name=job{job} -walltime={}", 60 + job % 86_400)
}

pub struct Pace {
    pub jobs_a_second: f64,
    /// For an acknowledgement, in milliseconds. A stall shows here, where a rate would hide it.
    pub longest_wait: f64,
}

/// Each job is acknowledged before its user sends the next.
pub async fn submit(site: &Site, users: usize, jobs: usize, words: fn(usize) -> String) -> anyhow::Result<Pace> {
    let mut all = Vec::new();
    for number in 0..users {
        all.push(User::connect(&site.home, number).await?);
    }
    let mut tasks = JoinSet::new();
    let began = Instant::now();
    for (number, mut user) in all.into_iter().enumerate() {
        tasks.spawn(async move {
            let mut longest_wait = 0.0;
            for job in (number..jobs).step_by(users) {
                let sent = Instant::now();
                user.submit(&words(job)).await?;
                longest_wait = milliseconds(sent).max(longest_wait);
            }
            anyhow::Ok(longest_wait)
        });
    }
    let waits = tasks.join_all().await.into_iter().collect::<anyhow::Result<_>>()?;
    Ok(Pace { jobs_a_second: jobs as f64 / began.elapsed().as_secs_f64(), longest_wait: percentile(waits, 100) })
}

/// The rate is from the first submission until the last end is on disk.
pub async fn pass_through(site: &Site, jobs: usize) -> anyhow::Result<Pace> {
    let began = Instant::now();
    let recorded = site.counts().recorded;
    let pace = submit(site, 256, jobs, plain).await?;
    site.until(|counts| counts.recorded >= recorded + jobs as u64).await?;
    Ok(Pace { jobs_a_second: jobs as f64 / began.elapsed().as_secs_f64(), ..pace })
}

/// Milliseconds from a job's end until another starts, for 200 jobs from all over the cluster. An end after which the
/// nodes are kept for the first job is left out.
pub async fn refills(site: &Site, nodes: usize) -> anyhow::Result<Vec<f64>> {
    // It is longer than the server's rest between passes. A start that comes later still is that of a periodic pass.
    const AFTER_THE_RECORD: Duration = Duration::from_millis(400);
    let mut samples = Vec::new();
    let in_turn = (0..nodes).cycle().step_by((nodes / 200 + 1) | 1).take(200 * nodes);
    for node in in_turn.filter(|node| site.has_a_job(*node)).take(200) {
        tokio::time::sleep(Duration::from_millis(30)).await;
        let Counts { started, recorded, .. } = site.counts();
        let began = Instant::now();
        if site.end_a_job(node).is_none() {
            continue;
        }
        site.until(|counts| counts.started > started || counts.recorded > recorded).await?;
        if tokio::time::timeout(AFTER_THE_RECORD, site.until(|counts| counts.started > started)).await.is_ok() {
            samples.push(milliseconds(began));
        }
    }
    Ok(samples)
}
