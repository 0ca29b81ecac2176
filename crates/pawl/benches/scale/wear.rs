//! A server under full load for a long time, first with a growing history and then with one that expires as it grows.

use crate::figures::{Goal, percentile, show, sized};
use crate::load::{Pace, pass_through};
use crate::site::{Site, cpu_seconds};
use anyhow::ensure;
use pawl_model::id::JobId;
use pawl_model::message::RECEIPT_SECONDS;
use pawl_store::{Archive, Place};
use procfs::process::Process;
use std::time::Instant;

/// The server looks for expired jobs every two minutes, so this takes in three of its looks.
const SECONDS_OF_EXPIRY: f64 = 330.0;
/// No job leaves the history sooner, whatever the setting.
const SECONDS_KEPT: f64 = RECEIPT_SECONDS as f64;

/// How it went, and the state after it.
struct Round {
    pace: Pace,
    /// The server's CPU time over that of the stand-ins. Their work never changes, so the machine's drift cancels out.
    cost: f64,
    seconds_in: f64,
    server_megabytes: f64,
    database_megabytes: f64,
    jobs: usize,
    expired: usize,
}

impl Round {
    const HEADING: &str = "      jobs  seconds   jobs/s  wait ms     cost  server MB  database MB    expired";

    async fn run(site: &Site, began: Instant, earlier_jobs: usize) -> anyhow::Result<Self> {
        let more = sized(100_000);
        let own = Process::myself()?;
        let server_seconds = site.server_seconds()?;
        let own_seconds = cpu_seconds(&own)?;
        Ok(Self {
            pace: pass_through(site, more).await?,
            cost: (site.server_seconds()? - server_seconds) / (cpu_seconds(&own)? - own_seconds),
            seconds_in: began.elapsed().as_secs_f64(),
            server_megabytes: site.server_bytes()? / 1e6,
            database_megabytes: site.home.database().metadata()?.len() as f64 / 1e6,
            jobs: earlier_jobs + more,
            expired: count_expired(site, earlier_jobs)?,
        })
    }

    fn print(&self) {
        let Self { pace, cost, seconds_in, server_megabytes, database_megabytes, jobs, expired } = self;
        print!("{jobs:10} {seconds_in:8.0} {:8.0} {:8.0} {cost:8.2} ", pace.jobs_a_second, pace.longest_wait);
        println!("{server_megabytes:10.0} {database_megabytes:12.0} {expired:10}");
    }
}

/// In whole thousands. The commands hide an expired job long before it is removed, so this asks the database.
/// The jobs end, and so expire, in about the order of their numbers.
fn count_expired(site: &Site, jobs: usize) -> anyhow::Result<usize> {
    let archive = Archive::open(&Place::File(site.home.database()))?;
    let mut count = 0;
    while count < jobs && archive.ended(JobId::whole(count as u64 + 999))?.is_none() {
        count += 1000;
    }
    Ok(count)
}

fn judge(growing: &[Round], expiring: &[Round]) {
    let of = |rounds: &[Round], figure: fn(&Round) -> f64, per_cent| {
        percentile(rounds.iter().map(figure).collect(), per_cent)
    };
    let [first, full] = [&growing[..growing.len().min(10)], &growing[growing.len().saturating_sub(10)..]];
    let against_first = |rounds, figure| of(rounds, figure, 50) / of(first, figure, 50);
    for (rounds, when) in [(full, "just before expiry"), (expiring, "during expiry")] {
        let ratio = |what: &str, figure, goal| {
            show(&format!("{what} {when}, against the first ten rounds"), against_first(rounds, figure), goal)
        };
        ratio("speed", |round| round.pace.jobs_a_second, Goal::AtLeast(0.7));
        ratio("cost", |round| round.cost, Goal::AtMost(1.25));
        ratio("memory", |round| round.server_megabytes, Goal::AtMost(1.25));
    }
    let slowest = growing.iter().chain(expiring).map(|round| round.pace.jobs_a_second).fold(f64::MAX, f64::min);
    show("the slowest round against the first, as a ratio", slowest / first[0].pace.jobs_a_second, Goal::AtLeast(0.7));
    let [before, during] = [growing, expiring].map(|rounds| of(rounds, |round| round.pace.longest_wait, 100));
    show("the longest wait for an acknowledgement before expiry, ms", before, Goal::None);
    show("the same during expiry", during, Goal::AtMost(2.0 * before.round()));
    let size = |round: &Round| round.database_megabytes;
    show("growth of the database during expiry, MB", of(expiring, size, 100) - size(&expiring[0]), Goal::None);
}

/// At least 5,000,000 jobs pass, and as many more as it takes to see the history expire.
pub async fn run() -> anyhow::Result<()> {
    let mut site = Site::new()?;
    site.add_nodes(100, 32).await?;
    site.run(&["qmgr", "-c", "set server job_history_duration = 1"]).await?;
    let mut rounds = Vec::<Round>::new();
    let began = Instant::now();
    println!("{}", Round::HEADING);
    loop {
        let round = Round::run(&site, began, rounds.last().map_or(0, |last| last.jobs)).await?;
        let Round { jobs, expired, seconds_in, .. } = round;
        round.print();
        rounds.push(round);
        ensure!(expired > 0 || seconds_in < 2.0 * SECONDS_KEPT, "the history does not expire");
        let (growing, expiring) = rounds.split_at(rounds.partition_point(|round| round.expired == 0));
        let is_seen = expiring.first().is_some_and(|first| seconds_in - first.seconds_in >= SECONDS_OF_EXPIRY);
        if is_seen && jobs >= sized(5_000_000) {
            judge(growing, expiring);
            return Ok(());
        }
    }
}
