//! The server at scale. It needs root, to speak for a thousand users.
//!
//! `cargo bench --bench scale -- [PART]...`; the parts are nodes, rates, queue, mixed, fairness, history and wear.
//! `SHRINK=10` divides every size.

mod fairness;
mod figures;
mod load;
mod mixed;
mod site;
mod wear;

use anyhow::ensure;
use figures::{Goal, milliseconds, percentile, show, sized};
use load::{pass_through, plain, refills, submit, varied};
use site::{Site, User};
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

/// The median of five, in milliseconds.
async fn time(site: &Site, command: &str) -> anyhow::Result<f64> {
    let mut samples = Vec::new();
    for _ in 0..5 {
        let began = Instant::now();
        site.run(&Vec::from_iter(command.split(' '))).await?;
        samples.push(milliseconds(began));
    }
    Ok(percentile(samples, 50))
}

async fn nodes() -> anyhow::Result<()> {
    let mut site = Site::new()?;
    let count = sized(10_000);
    site.add_nodes(count / 10, 8).await?;
    let few = pass_through(&site, sized(20_000)).await?.jobs_a_second;
    let bytes = site.server_bytes()?;
    site.add_nodes(count - count / 10, 8).await?;
    show("server memory a node, kB", (site.server_bytes()? - bytes) / (count - count / 10) as f64 / 1000.0, Goal::None);
    show(
        "cost of a job with ten times the nodes, as a ratio",
        few / pass_through(&site, sized(20_000)).await?.jobs_a_second,
        Goal::AtMost(2.0),
    );
    let before = site.server_seconds()?;
    let began = Instant::now();
    tokio::time::sleep(Duration::from_secs(18)).await;
    show(
        &format!("{count} nodes at rest, % of a core"),
        100.0 * (site.server_seconds()? - before) / began.elapsed().as_secs_f64(),
        Goal::AtMost(10.0),
    );
    show("pawl top --once on them, ms", time(&site, "top --once").await?, Goal::None);
    show("all nodes back after a restart, s", site.restart().await?.1, Goal::AtMost(30.0));

    let mut user = User::connect(&site.home, 0).await?;
    let counts = site.counts();
    let began = Instant::now();
    user.submit(&format!("-select={count}:ncpus=8 -place=scatter")).await?;
    site.until(|now| now.started > counts.started).await?;
    show("a job on all of them started, s", began.elapsed().as_secs_f64(), Goal::AtMost(2.0));
    site.until(|now| now.recorded >= counts.recorded + count as u64).await?;
    show("the same until its end is recorded, s", began.elapsed().as_secs_f64(), Goal::None);
    Ok(())
}

async fn rates() -> anyhow::Result<()> {
    let mut site = Site::new()?;
    site.add_nodes(100, 32).await?;
    let jobs = sized(100_000);
    let seconds = site.server_seconds()?;
    let through = pass_through(&site, jobs).await?;
    show("jobs a second, from submission to recorded end", through.jobs_a_second, Goal::AtLeast(5000.0));
    show("server CPU time a job, microseconds", (site.server_seconds()? - seconds) * 1e6 / jobs as f64, Goal::None);
    site.run(&["qmgr", "-c", "set server max_array_size = 1000000, scheduling = false"]).await?;
    let mut user = User::connect(&site.home, 0).await?;
    let began = Instant::now();
    user.submit("array=1-1000000").await?;
    show("an array of a million accepted, ms", milliseconds(began), Goal::AtMost(10.0));
    let submitted = submit(&site, 256, jobs, plain).await?;
    show("durable submissions a second", submitted.jobs_a_second, Goal::AtLeast(10_000.0));
    Ok(())
}

async fn under_listings(site: &Site) -> anyhow::Result<()> {
    let mut loops = JoinSet::new();
    for _ in 0..20 {
        let mut listing = tokio::process::Command::from(site.command(&["qstat", "-f"]));
        listing.stdout(Stdio::null()).kill_on_drop(true);
        loops.spawn(async move { while listing.status().await.is_ok_and(|status| status.success()) {} });
    }
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..100 {
        tokio::time::sleep(Duration::from_millis(150)).await;
        for (own, words) in samples.iter_mut().zip([&["qsub", "-h", "--", "true"][..], &["qstat", "50000"][..]]) {
            let began = Instant::now();
            site.run(words).await?;
            own.push(milliseconds(began));
        }
    }
    ensure!(loops.try_join_next().is_none(), "a listing failed");
    for (samples, what) in samples.into_iter().zip(["qsub", "qstat of one job"]) {
        show(&format!("{what} beside 20 loops of qstat -f, p99, ms"), percentile(samples, 99), Goal::AtMost(100.0));
    }
    Ok(())
}

async fn queue() -> anyhow::Result<()> {
    let mut site = Site::new()?;
    let jobs = sized(1_000_000);
    let nodes = 1000;
    site.let_jobs_stay();
    site.add_nodes(nodes, 8).await?;
    site.run(&["qmgr", "-c", "set sched fair_share = true"]).await?;
    let mut costs = Vec::new();
    for (more, all) in [(jobs / 10, jobs / 10), (jobs - jobs / 10, jobs)] {
        let rate = submit(&site, 1000, more, varied).await?.jobs_a_second;
        let samples = refills(&site, nodes).await?;
        ensure!(samples.len() >= 180, "only {} of 200 freed cores were refilled", samples.len());
        show(&format!("{all} jobs: submissions a second"), rate, Goal::None);
        show(
            &format!("{all} jobs: a freed core refilled, p99, ms"),
            percentile(samples.clone(), 99),
            Goal::AtMost(100.0),
        );
        show(&format!("{all} jobs: freed cores that were refilled, of 200"), samples.len() as f64, Goal::None);
        // The samples fall into two groups, and a median would jump between them.
        costs.push([1.0 / rate, samples.iter().sum::<f64>() / samples.len() as f64]);
        if all == 100_000 {
            under_listings(&site).await?;
        }
    }
    show("cost of a submission with ten times the jobs, as a ratio", costs[1][0] / costs[0][0], Goal::AtMost(2.0));
    show("cost of a refill with ten times the jobs, as a ratio", costs[1][1] / costs[0][1], Goal::AtMost(2.0));
    show(&format!("{jobs} jobs: server memory, MB"), site.server_bytes()? / 1e6, Goal::AtMost(1000.0));
    show(&format!("{jobs} jobs: serving after a restart, s"), site.restart().await?.0, Goal::AtMost(10.0));

    // Only the newest job of the heaviest user suits what this node has left.
    site.run(&["qmgr", "-c", "create resource rare type=long, flag=nh; set node n0 resources_available.rare = 1"])
        .await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let mut user = User::connect(&site.home, 0).await?;
    let started = site.counts().started;
    let began = Instant::now();
    user.submit("-select=1:ncpus=0:rare=1 -walltime=60").await?;
    site.until(|counts| counts.started > started).await?;
    show("the last job, once it fits, started, ms", milliseconds(began), Goal::AtMost(100.0));
    Ok(())
}

/// A search that finds nothing has to look at everything, so it is the worst of its kind.
async fn history() -> anyhow::Result<()> {
    let mut site = Site::new()?;
    let jobs = sized(1_000_000);
    site.add_nodes(100, 32).await?;
    pass_through(&site, jobs).await?;
    for filter in [
        "-a",
        "since yesterday",
        "-u nobody",
        "-q none",
        "--outcome failed",
        "--node n7",
        "--node none",
        "-N job1234",
        "-N none",
    ] {
        show(
            &format!("{jobs} ended jobs: history {filter}, ms"),
            time(&site, &format!("history {filter}")).await?,
            Goal::AtMost(200.0),
        );
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    ensure!(nix::unistd::geteuid().is_root(), "this benchmark needs root");
    pawl_host::daemon::allow_many_files()?;
    let asked: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for part in ["nodes", "rates", "queue", "mixed", "fairness", "history", "wear"]
        .into_iter()
        .filter(|part| asked.is_empty() || asked.iter().any(|word| word == part))
    {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            match part {
                "nodes" => nodes().await,
                "rates" => rates().await,
                "queue" => queue().await,
                "mixed" => mixed::run().await,
                "fairness" => fairness::run().await,
                "history" => history().await,
                _ => wear::run().await,
            }
        })?;
    }
    Ok(())
}
