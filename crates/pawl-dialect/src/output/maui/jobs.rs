//! `checkjob` and `showstart`.

use super::{bracketed, date, duration, limit, procs, qos, shown_limit, state, waited};
use crate::status::job::elapsed;
use crate::why;
use pawl_model::Time;
use pawl_model::attribute::Resource;
use pawl_model::message::{Explanation, JobView};
use pawl_model::request::Chunk;

/// None if its start cannot be told.
pub fn showstart(view: &JobView, now: Time) -> Option<String> {
    let job = &*view.job;
    let start = job.last_run().map(|run| run.started).or(view.estimate)?;
    let count = procs(job);
    let line = |title: &str, time: Option<Time>| {
        format!("{title:22} {:>11} on {}\n", duration(time.map(|time| time - now)), time.map_or("[NONE]".into(), date))
    };
    let times =
        line("Earliest start in", Some(start)) + &line("Earliest completion in", limit(job).map(|limit| start + limit));
    Some(format!(
        "job {} requires {count} proc{} for {}\n{times}Best Partition: DEFAULT\n\n",
        job.id,
        if count == 1 { "" } else { "s" },
        duration(limit(job))
    ))
}

pub fn checkjob_pairs(found: &Explanation) -> String {
    let job = &*found.view.job;
    let job_priority = found.priority.as_ref();
    let pairs = [
        ("NAME", Some(job.id.to_string())),
        ("STATE", Some(state(&found.view).into())),
        ("UNAME", Some(job.owner.user.to_string())),
        ("GNAME", Some(job.group().to_string())),
        ("WCLIMIT", limit(job).map(|seconds| seconds.to_string())),
        ("QUEUETIME", Some(job.created.to_string())),
        ("STARTTIME", job.last_run().map(|run| run.started.to_string())),
        ("RCLASS", Some(job.queue.to_string())),
        ("TASKS", Some(procs(job).to_string())),
        ("QOS", Some(qos(job).into())),
        ("PRIORITY", job_priority.map(|priority| priority.priority.to_string())),
    ];
    pairs.into_iter().filter_map(|(name, value)| Some(format!("{name}={};", value?))).collect::<String>() + "\n"
}

/// To Maui, each CPU of a chunk is a task.
fn requirement(position: usize, chunk: &Chunk, partition: &str, is_verbose: bool) -> Vec<String> {
    let cpus = chunk.amount(Resource::Ncpus).unwrap_or(0);
    let arch = chunk.get(Resource::Arch).map_or("[NONE]".into(), ToString::to_string);
    let mut lines = vec![
        format!("Req[{position}]  TaskCount: {}  Partition: {partition}", u64::from(chunk.count) * cpus),
        "Network: [NONE]  Memory >= 0  Disk >= 0  Swap >= 0".into(),
        format!("Opsys: [NONE]  Arch: {arch}  Features: {}", bracketed(&chunk.properties)),
    ];
    let memory = chunk.amount(Resource::Mem).map(|bytes| format!("  MEM: {}M", (bytes / cpus.max(1)) >> 20));
    if memory.is_some() || is_verbose {
        lines.push(format!("Dedicated Resources Per Task: PROCS: {}{}", cpus.min(1), memory.unwrap_or_default()));
    }
    if is_verbose {
        lines.push(format!("TasksPerNode: {cpus}  NodeCount: {}", chunk.count));
    }
    lines
}

pub fn checkjob(found: &Explanation, now: Time, is_verbose: bool) -> Vec<String> {
    let view = &found.view;
    let job = &*found.view.job;
    let account = job.spec.account().map(|account| format!("  account:{account}")).unwrap_or_default();
    let mut lines = vec![
        String::new(),
        String::new(),
        format!("checking job {}", job.id),
        String::new(),
        format!("State: {}", state(view)),
        format!(
            "Creds:  user:{}  group:{}{account}  class:{}  qos:{}",
            job.owner.user,
            job.group(),
            job.queue,
            qos(job)
        ),
        format!(
            "WallTime: {} of {}",
            duration(Some(elapsed(job, now).unwrap_or(0) as Time)),
            duration(shown_limit(job))
        ),
        format!("SubmitTime: {}", date(job.created)),
        format!(
            "  (Time Queued  Total: {}  Eligible: {})",
            duration(Some(job.last_run().map_or(now, |run| run.started) - job.created)),
            duration(Some(waited(job, now)))
        ),
        String::new(),
    ];
    if let Some(run) = job.last_run() {
        lines.push(format!("StartTime: {}", date(run.started)));
    }
    lines.extend([format!("Total Tasks: {}", procs(job)), String::new()]);
    let partition = if job.last_run().is_some() { "DEFAULT" } else { "ALL" };
    for (position, chunk) in job.spec.demand.chunks.iter().enumerate() {
        lines.extend(requirement(position, chunk, partition, is_verbose));
    }
    if let Some(run) = job.last_run() {
        lines.push("Allocated Nodes:".into());
        lines.push(
            run.allocation.chunks().iter().map(|chunk| format!("[{}:{}]", chunk.node, chunk.cpus.len())).collect(),
        );
    }
    let partitions = &job.spec.demand.extras().partitions;
    lines.extend([
        String::new(),
        String::new(),
        format!("IWD: {}  Executable:  [NONE]", job.folder),
        format!("Bypass: 0  StartCount: {}", job.run_count()),
        format!("PartitionMask: {}", if partitions.is_empty() { "[ALL]".into() } else { bracketed(partitions) }),
    ]);
    if job.spec.is_rerunnable() {
        lines.push("Flags:       RESTARTABLE".into());
    }
    let start = job
        .running()
        .map(|run| run.started)
        .or(view.estimate.filter(|_| found.priority.as_ref().is_some_and(|priority| priority.is_reserved)));
    lines.push(String::new());
    if let Some(start) = start {
        lines.push(format!(
            "Reservation '{}' ({} -> {}  Duration: {})",
            job.id,
            duration(Some(start - now)),
            duration(limit(job).map(|limit| start + limit - now)),
            duration(limit(job))
        ));
    }
    lines.push(format!(
        "PE:  {}.00  StartPriority:  {}",
        procs(job),
        found.priority.as_ref().map_or(0, |priority| priority.priority)
    ));
    if let Some(reason) = why::reason(view) {
        lines.push(if job.last_run().is_some() {
            reason
        } else {
            format!("job cannot run in partition DEFAULT ({reason})")
        });
    }
    lines
}
