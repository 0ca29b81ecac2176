//! `qrun`

use super::bad_state;
use crate::jobs::Jobs;
use crate::state::Cluster;
use pawl_model::attribute::Resource;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{AllocatedChunk, ChunkPart, Job, State, Walltime};
use pawl_model::message::Assignment;
use pawl_model::request::{Chunk, Demand, Term};
use pawl_model::value::Resources;
use pawl_model::{Name, bounds};

/// What a start adds to a job. On named nodes it starts however little room there is.
pub(super) fn forced_bytes(job: &Job, assignments: &[Assignment]) -> u64 {
    if assignments.is_empty() { 0 } else { 128 * job.spec.demand.chunk_count() }
}

pub(super) fn run_now(jobs: &mut Jobs, job: Job, assignments: &[Assignment]) -> Result<(), Fault> {
    let cluster = jobs.cluster();
    cluster.require_open()?;
    let queue = cluster.queue(&job.queue)?;
    let is_held = !job.shown_holds().is_empty() || cluster.runone_obstacle(&job).is_some();
    if job.state != State::Waiting || is_held || queue.is_route() {
        return Err(bad_state(&job, "queued, free of holds and in an execution queue"));
    }
    let start = if assignments.is_empty() {
        let scheduler = cluster.scheduler_of(&job.queue);
        if cluster.schedulers.is_missing(scheduler) {
            let hint = format!("the partition of queue {} has no scheduler; name the job's nodes with -H", job.queue);
            return Err(Fault::new(Cause::NoScheduler, hint));
        }
        let view = cluster.view_of(scheduler, jobs.now());
        let found = match view.find_nodes(&job, queue) {
            Err(lack) if cluster.server.conventions().qrun_preempts => {
                view.find_nodes_by_preempting(&job, queue).ok_or(lack)
            }
            found => found,
        };
        found.map_err(|lack| Fault::new(Cause::NoRoom, format!("the job does not fit now: {lack}")))?
    } else {
        let mut start = pawl_sched::force(&cluster.view(jobs.now()), &assigned_chunks(cluster, &job, assignments)?);
        if is_spelled_out(assignments) {
            join_parts(&mut start.chunks, assignments)?;
        }
        if let Walltime::Shrinks { most, .. } = job.spec.walltime {
            start.walltime = most;
        }
        start
    };
    let lacks_gpus =
        |chunk: &&AllocatedChunk| (chunk.gpus.len() as u64) < chunk.takes.amount(Resource::Ngpus).unwrap_or(0);
    if let Some(chunk) = start.chunks.iter().find(lacks_gpus).filter(|_| start.is_immediate()) {
        return Err(Fault::new(Cause::NoRoom, format!("node {} has too few free GPUs", chunk.node)));
    }
    jobs.start_or_await_victims(job, start);
    Ok(())
}

fn is_spelled_out(assignments: &[Assignment]) -> bool {
    assignments.iter().any(|assignment| !assignment.terms.is_empty())
}

/// Makes one chunk of the vnodes that are named within one pair of brackets.
fn join_parts(parts: &mut [AllocatedChunk], assignments: &[Assignment]) -> Result<(), Fault> {
    for position in (1..parts.len()).filter(|position| assignments[*position].continues_chunk) {
        if parts[position].host() != parts[position - 1].host() {
            let hint = format!("a chunk lies on one host, and {} is on another", parts[position].node);
            return Err(Fault::new(Cause::BadValue, hint));
        }
        parts[position].part = ChunkPart::Further;
        parts[position].ranks = 0;
    }
    Ok(())
}

/// Pairs the named nodes with the job's chunks; the last node takes any that are left.
fn assigned_chunks(cluster: &Cluster, job: &Job, assignments: &[Assignment]) -> Result<Vec<(Name, Chunk)>, Fault> {
    bounds::check("the number of chunks", assignments.len() as u64, bounds::CHUNKS)?;
    let chunks: Vec<&Chunk> = job.spec.demand.each_chunk().collect();
    let is_spelled_out = is_spelled_out(assignments);
    let continues = |position: usize| is_spelled_out && assignments.get(position).is_some_and(|it| it.continues_chunk);
    let mut number = 0_usize;
    let mut pairs = Vec::new();
    for position in 0..if is_spelled_out { assignments.len() } else { chunks.len() } {
        let Assignment { node: name, terms, .. } = &assignments[position.min(assignments.len() - 1)];
        let node = &cluster.host(name)?.node;
        if let Some(vnode) = node.vnodes.first().filter(|_| node.is_split()) {
            return Err(Fault::new(Cause::NoRoom, format!("node {name} is split; name a vnode, such as {vnode}")));
        }
        if !node.state.is_up() {
            return Err(Fault::new(Cause::NodeDown, format!("the agent of node {name} is not connected")));
        }
        if position > 0 && !continues(position) {
            number += 1;
        }
        let mut chunk = Chunk { count: 1, ..chunks[number.min(chunks.len() - 1)].clone() };
        if continues(position) || continues(position + 1) {
            chunk = chunk.taking(Resources::NONE);
        }
        for (name, text) in terms {
            let value = cluster.catalog.parse("exec_vnode", name, text)?;
            chunk.terms.retain(|term| *term.name != **name);
            chunk.terms.push(Term { name: name.as_str().into(), value, role: cluster.catalog.role(name) });
        }
        pairs.push((node.name.clone(), chunk));
    }
    Demand::check_counts(pairs.iter().map(|(_, chunk)| chunk))?;
    Ok(pairs)
}
