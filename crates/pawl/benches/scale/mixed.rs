//! A site as real ones are, beside one whose jobs are all alike. Both have the same nodes and users.

use crate::figures::{Goal, milliseconds, percentile, show, sized};
use crate::load::{refills, submit};
use crate::site::{NodeSize, Site};
use anyhow::ensure;
use std::time::{Duration, Instant};

const JOBS: usize = 200_000;
const USERS: usize = 500;
const PROJECTS: usize = 200;
const RESERVATIONS: usize = 100;
const NODES: [(usize, NodeSize); 3] = [
    (1400, NodeSize { cpus: 32, gigabytes: 128, gpus: 0 }),
    (400, NodeSize { cpus: 64, gigabytes: 1024, gpus: 0 }),
    (200, NodeSize { cpus: 32, gigabytes: 256, gpus: 4 }),
];
/// Each user goes through so many kinds of submission in turn, of which one is an array.
const KINDS: usize = 20;
const ELEMENTS: usize = 10;
const SETTINGS: [&str; 6] = [
    "set sched fair_share = true, fairshare_entity = \"project,user\"",
    "set server max_run_res.ncpus = \"[u:PBS_GENERIC=2048]\", max_run = \"[p:PBS_GENERIC=500]\"",
    "create queue express queue_type = execution, Priority = 200, enabled = true, started = true",
    "create queue short queue_type = execution, enabled = true, started = true",
    "set queue short max_queued = \"[u:PBS_GENERIC=10]\"",
    "create queue door queue_type = route, route_destinations = short, enabled = true, started = true",
];

fn uniform_job(_: usize) -> String {
    "-select=1:ncpus=8:mem=16gb -walltime=14400".into()
}

fn mixed_job(job: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(job as u64);
    let user = job % sized(USERS);
    let turn = job / sized(USERS);
    let cpus: u64 = 1 << rng.u32(..5);
    let usual = format!("-select=1:ncpus={cpus}:mem={}mb", cpus * rng.u64(500..4000));
    let request = match (user + turn) % KINDS {
        0 => format!("{usual} array=1-{ELEMENTS}"),
        5 | 6 if turn > 0 => format!("{usual} after=last"),
        10 | 11 => format!("{usual} queue=door"),
        15 => format!("-select=1:ncpus=8:ngpus={}:mem={}gb", rng.u32(1..=4), rng.u32(16..64)),
        16 => format!("-select=1:ncpus=16:mem={}gb", rng.u32(130..500)),
        17 => format!("-select={}:ncpus=32:mem=100gb -place=scatter", rng.u32(2..=16)),
        18 if rng.u32(..10) == 0 => format!("{usual} queue=express"),
        _ => usual,
    };
    let project = (user + rng.usize(..2)) % sized(PROJECTS);
    format!("{request} project=project{project} -walltime={}", rng.u32(600..86_400))
}

/// They all start later, and every tenth recurs.
async fn reserve(site: &Site) -> anyhow::Result<()> {
    for number in 0..sized(RESERVATIONS) {
        let start = jiff::Timestamp::now() + Duration::from_secs(7200 + 1800 * number as u64);
        let rule = if number % 10 == 0 { "-r FREQ=DAILY;COUNT=100" } else { "" };
        let words = format!("pbs_rsub -R {} -D 2:00:00 -I 1 -l select=4:ncpus=32 {rule}", start.strftime("%Y%m%d%H%M"));
        let mut command = tokio::process::Command::from(site.command(&Vec::from_iter(words.split_whitespace())));
        let output = command.env("TZ", "UTC").env("PBS_TZID", "UTC").output().await?;
        ensure!(output.stdout.ends_with(b" CONFIRMED\n"), "{words}: {output:?}");
    }
    Ok(())
}

/// Ends a job on each node in turn, about once a second, until none is left. Returns how many it has ended.
async fn work_off(site: &Site, nodes: usize) -> anyhow::Result<usize> {
    let mut ended = 0;
    let mut last_end = Instant::now();
    loop {
        let before = ended;
        for step in 0..100 {
            tokio::time::sleep(Duration::from_millis(10)).await;
            ended += (step..nodes).step_by(100).filter_map(|node| site.end_a_job(node)).count();
        }
        if ended > before {
            last_end = Instant::now();
        } else if site.run(&["qselect"]).await?.is_empty() {
            return Ok(ended);
        }
        ensure!(last_end.elapsed() < Duration::from_secs(120), "the jobs that are left do not start");
    }
}

/// In milliseconds.
async fn submissions(site: &Site) -> anyhow::Result<Vec<f64>> {
    let mut samples = Vec::new();
    for _ in 0..200 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let began = Instant::now();
        site.run(&["qsub", "-l", "walltime=600", "--", "true"]).await?;
        samples.push(milliseconds(began));
    }
    Ok(samples)
}

const FIGURES: [&str; 3] = ["server CPU time a job, microseconds", "a refill, p99, ms", "qsub, p99, ms"];

async fn measure(name: &str, is_mixed: bool) -> anyhow::Result<[f64; 3]> {
    let mut site = Site::new()?;
    site.let_jobs_stay();
    for (count, size) in NODES {
        site.add_nodes_of(sized(count), size).await?;
    }
    let nodes = NODES.iter().map(|(count, _)| sized(*count)).sum();
    if is_mixed {
        for line in SETTINGS {
            site.run(&["qmgr", "-c", line]).await?;
        }
        reserve(&site).await?;
    }

    let seconds = site.server_seconds()?;
    if is_mixed {
        submit(&site, sized(USERS), sized(JOBS) * KINDS / (KINDS - 1 + ELEMENTS), mixed_job).await?;
    } else {
        submit(&site, sized(USERS), sized(JOBS), uniform_job).await?;
    }
    let refilled = refills(&site, nodes).await?;
    ensure!(refilled.len() >= 100, "only {} of 200 ends were followed by a start", refilled.len());
    show(&format!("{name}: ends that were followed by a start, of 200"), refilled.len() as f64, Goal::None);
    let (ended, answers) = tokio::try_join!(work_off(&site, nodes), submissions(&site))?;
    let each = (site.server_seconds()? - seconds) * 1e6 / ended as f64;

    let figures = [each, percentile(refilled, 99), percentile(answers, 99)];
    for (what, value) in FIGURES.into_iter().zip(figures) {
        show(&format!("{name}: {what}"), value, Goal::None);
    }
    Ok(figures)
}

pub async fn run() -> anyhow::Result<()> {
    let uniform = measure("uniform", false).await?;
    let mixed = measure("mixed", true).await?;
    for (position, what) in FIGURES.into_iter().enumerate() {
        show(&format!("mixed over uniform: {what}"), mixed[position] / uniform[position], Goal::AtMost(3.0));
    }
    Ok(())
}
