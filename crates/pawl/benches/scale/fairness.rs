//! One account does the heavy things that the limits allow, while another runs `qsub` in a loop.

use crate::figures::{Goal, milliseconds, percentile, show, sized};
use crate::site::{Site, User};
use anyhow::{bail, ensure};
use pawl_model::attribute::Edit;
use pawl_model::bounds;
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::Holds;
use pawl_model::message::{Action, Command, Deletion, Reply, ReservationRequest};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

const CONNECTIONS: usize = 32;

/// The loop has a thread, so that the time which this process takes to make a large request is not counted.
async fn beside<T>(site: &Site, what: &str, heavy: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut qsub = site.command(&["qsub", "--", "true"]);
    let (stop, stopped) = mpsc::channel::<()>();
    let submitting = tokio::task::spawn_blocking(move || {
        let mut waits = Vec::new();
        while stopped.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout) {
            let began = Instant::now();
            let output = qsub.output()?;
            ensure!(output.status.success(), "qsub: {output:?}");
            waits.push(milliseconds(began));
        }
        Ok(waits)
    });
    let result = heavy.await?;
    // Some work follows the reply, such as a scheduling pass.
    tokio::time::sleep(Duration::from_millis(500)).await;
    drop(stop);
    let waits = submitting.await??;
    show(&format!("qsub beside {what}, p99, ms"), percentile(waits.clone(), 99), Goal::AtMost(100.0));
    show("the same, longest, ms", percentile(waits, 100), Goal::None);
    Ok(result)
}

async fn submit_many(site: &Site, count: usize, words: &str) -> anyhow::Result<Vec<JobRef>> {
    let mut tasks = JoinSet::new();
    for first in 0..CONNECTIONS {
        let mut user = User::connect(&site.home, 0).await?;
        let words = words.to_owned();
        tasks.spawn(async move {
            let mut numbers = Vec::new();
            for _ in (first..count).step_by(CONNECTIONS) {
                numbers.push(user.submit(&words).await?);
            }
            anyhow::Ok(numbers)
        });
    }
    let mut numbers = tasks.join_all().await.into_iter().collect::<anyhow::Result<Vec<_>>>()?.concat();
    numbers.sort();
    Ok(numbers.into_iter().map(|number| JobId::whole(number).into()).collect())
}

async fn act(site: &Site, jobs: Vec<JobRef>, action: Action) -> anyhow::Result<()> {
    match User::connect(&site.home, 0).await?.change(Command::Act { jobs, action }).await? {
        Reply::Acted(refused) if refused.is_empty() => Ok(()),
        other => bail!("{:.500}", format!("{other:?}")),
    }
}

/// Until the account has no job left.
async fn delete_all(site: &Site, jobs: Vec<JobRef>) -> anyhow::Result<()> {
    act(site, jobs, Action::Delete(Deletion::default())).await?;
    let began = Instant::now();
    while !site.run(&["qselect", "-u", "user0"]).await?.is_empty() {
        ensure!(began.elapsed() < Duration::from_secs(300), "the deleted jobs stay");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}

async fn many_jobs(site: &Site) -> anyhow::Result<()> {
    let count = sized(bounds::IDS);
    let jobs = beside(site, &format!("{count} submissions"), submit_many(site, count, "-walltime=600")).await?;
    for (name, action) in [
        ("qhold", Action::Hold(Holds::USER)),
        ("qalter", Action::Alter(vec![Edit::set("Resource_List.walltime", "900")])),
        ("qrls", Action::Release(Holds::USER)),
    ] {
        beside(site, &format!("one {name} of them"), act(site, jobs.clone(), action)).await?;
    }
    beside(site, "one qdel of them", delete_all(site, jobs)).await
}

async fn dependents(site: &Site) -> anyhow::Result<()> {
    let count = sized(100_000);
    let parent = submit_many(site, 1, "Hold_Types=u").await?;
    submit_many(site, count, &format!("depend=afterok:{}", parent[0].id())).await?;
    beside(site, &format!("qdel of a job with {count} dependents"), delete_all(site, parent)).await
}

async fn runone_group(site: &Site) -> anyhow::Result<()> {
    let count = sized(100_000);
    let first = submit_many(site, 1, "-walltime=600").await?;
    let words = format!("depend=runone:{}", first[0].id());
    beside(site, &format!("{count} jobs joining a runone group"), submit_many(site, count, &words)).await?;
    let run_and_delete = async {
        site.run(&["qrun", "-H", "n0", &first[0].id().to_string()]).await?;
        delete_all(site, first.clone()).await
    };
    beside(site, "the start and the end of one of them", run_and_delete).await
}

/// Each part fits only on the last nodes, so that the search reaches its limit.
async fn hard_reservations() -> anyhow::Result<()> {
    let (count, parts) = (sized(10_000), 100);
    let mut site = Site::new()?;
    site.let_jobs_stay();
    site.add_nodes(count, 8).await?;
    User::connect(&site.home, 1).await?.submit(&format!("array=1-{count} -select=1:ncpus=8 -walltime=86400")).await?;
    site.until(|counts| counts.started == count as u64).await?;
    site.add_nodes(parts, 8).await?;
    let select = Vec::from_iter((1..=parts).map(|part| format!("1:ncpus=1:mem={part}mb"))).join("+");
    let start = pawl_host::now() + 3600;
    let request = ReservationRequest {
        times: vec![(start, start + 300)],
        edits: vec![Edit::set("Resource_List.select", select)],
        ..ReservationRequest::default()
    };
    let mut user = User::connect(&site.home, 0).await?;
    let reserve = async {
        for _ in 0..100 {
            let reply = user.change(Command::Reserve(Box::new(request.clone()))).await?;
            ensure!(format!("{reply:?}").contains("examined"), "{reply:?}");
        }
        Ok(())
    };
    beside(&site, &format!("pbs_rsub at the limit of its search, on {count} nodes"), reserve).await
}

async fn array_with_holes(site: &Site) -> anyhow::Result<()> {
    let count = sized(1_000_000) as u32;
    let array = submit_many(site, 1, &format!("array=1-{count}")).await?;
    let mut rng = fastrand::Rng::with_seed(1);
    let holes =
        JobRef { part: Part::Elements((1..=count).filter(|_| rng.u8(..10) == 0).collect()), ..array[0].clone() };
    let make_holes = act(site, vec![holes], Action::Delete(Deletion::default()));
    beside(site, &format!("qdel of a tenth of an array of {count}"), make_holes).await?;
    beside(site, "qdel of the rest of it", delete_all(site, array)).await
}

async fn standing_reservation(site: &Site) -> anyhow::Result<()> {
    let count = sized(bounds::OCCURRENCES);
    let chunks = bounds::CHUNKS_OF_USERS_RESERVATION / bounds::OCCURRENCES as u64;
    let starts = (0..count as i64).map(|hour| pawl_host::now() + 3600 * (48 + hour));
    let request = ReservationRequest {
        times: starts.map(|start| (start, start + 300)).collect(),
        edits: vec![Edit::set("Resource_List.select", format!("{chunks}:ncpus=1"))],
        ..ReservationRequest::default()
    };
    let mut user = User::connect(&site.home, 0).await?;
    let reserve = user.change(Command::Reserve(Box::new(request)));
    let reply = beside(site, &format!("pbs_rsub of {count} occurrences"), reserve).await?;
    ensure!(matches!(reply, Reply::Reserved { denied: None, .. }), "{reply:?}");
    Ok(())
}

async fn large_variables(site: &Site) -> anyhow::Result<()> {
    let count = sized(300);
    let mut user = User::connect(&site.home, 0).await?;
    for job in 0..count {
        user.set_variable(format!("{job}{}", "v".repeat(1_000_000)));
        user.submit("Hold_Types=u").await?;
    }
    let list = async {
        let mut qstat = tokio::process::Command::from(site.command(&["qstat", "-f"]));
        ensure!(qstat.stdout(Stdio::null()).status().await?.success(), "the listing failed");
        anyhow::Ok(())
    };
    beside(site, &format!("qstat -f of {count} jobs with 1 MB of variables"), list).await
}

pub async fn run() -> anyhow::Result<()> {
    let mut site = Site::new()?;
    site.let_jobs_stay();
    site.add_nodes(100, 8).await?;
    site.run(&["qmgr", "-c", "set server max_array_size = 1000000"]).await?;
    // A third account fills the nodes, so the scheduler is at work and all other jobs wait.
    User::connect(&site.home, 1).await?.submit("array=1-100 -select=1:ncpus=8 -walltime=86400").await?;
    site.until(|counts| counts.started == 100).await?;
    many_jobs(&site).await?;
    dependents(&site).await?;
    runone_group(&site).await?;
    array_with_holes(&site).await?;
    standing_reservation(&site).await?;
    large_variables(&site).await?;
    drop(site);
    hard_reservations().await
}
