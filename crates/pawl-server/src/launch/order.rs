//! The order that starts a job on one of its hosts.

use super::hosts::JobHosts;
use super::{files, variables};
use pawl_core::Cluster;
use pawl_model::Name;
use pawl_model::attribute::{QueueKey, Resource, ServerKey};
use pawl_model::id::same_host;
use pawl_model::job::{AllocatedChunk, CheckpointPolicy, Job, Payload, Run, Sandbox, StdStream};
use pawl_model::message::{JobInfo, Launch, LocalAllocation, LocalScratch, NodeRank, StartIn};
use pawl_model::node::Key;
use pawl_model::value::parse_flag;
use std::collections::BTreeSet;

const DEFAULT_CHECKPOINT_MINUTES: u64 = 30;

/// None if the job is not running on that host.
pub fn launch(
    cluster: &Cluster,
    job: &Job,
    payload: &Payload,
    hosts: &JobHosts,
    host: &Name,
    secret: Key,
) -> Option<Launch> {
    let server = &cluster.server;
    let run = job.running()?;
    let rank = run.allocation.host_rank(host)?;
    let execution = &job.spec.execution;
    let own_chunks = hosts.hosts[rank].chunks(&run.allocation);
    let is_told_all = rank == 0 || hosts.packed_ranks.is_none();
    let known = if is_told_all { hosts.hosts.iter().collect() } else { vec![&hosts.hosts[0], &hosts.hosts[rank]] };
    let file_host = |other: &str| cluster.file_host(host, other);
    let has_hooks = cluster.node_hooks().next().is_some();
    Some(Launch {
        run: job.run_id(),
        full_id: job.full_id(&server.name),
        user: job.owner.user.clone(),
        group: job.group().clone(),
        is_root: job.owner.is_root,
        nodes: known.iter().map(|known| known.peer.clone()).collect(),
        position: if is_told_all { rank } else { 1 },
        node_rank: NodeRank { rank, node_count: hosts.hosts.len() },
        secret,
        is_interactive: job.spec.is_interactive(),
        program: if rank == 0 { payload.program.clone() } else { Default::default() },
        shell: shell(job, run.allocation.first_host()),
        variables: variables::all(server, job, run, payload, hosts, rank),
        submit_folder: job.folder.clone(),
        start_in: start_in(job),
        output: files::sink(job, StdStream::Output, &server.name, &file_host),
        error: files::sink(job, StdStream::Error, &server.name, &file_host),
        holds_output: server.settings.is_on(ServerKey::HOLD_OUTPUT),
        stage_in: files::stagings(job, &job.spec.files.stage_in, &file_host),
        stage_out: files::stagings(job, &job.spec.files.stage_out, &file_host),
        umask: execution.umask.unwrap_or(0o077),
        limits: job.limits(),
        dialect: job.conventions.dialect(),
        prologue: execution.prologue.as_deref().map(String::from),
        epilogue: execution.epilogue.as_deref().map(String::from),
        resource_list: job.resource_list().joined(","),
        kill_delay: Some(run.kill_delay),
        ranks: if is_told_all { hosts.ranks.clone() } else { Default::default() },
        packed_ranks: hosts.packed_ranks.as_ref().filter(|_| !is_told_all).cloned(),
        rank_fit: hosts.rank_fit,
        allocation: local_allocation(cluster, job, host, own_chunks),
        info: JobInfo {
            name: job.name().into(),
            queue: job.queue.clone(),
            account: job.spec.payer.account.to_string(),
            attributes: has_hooks.then(|| attributes(job, run, payload, &server.name)),
        },
        local_scratch: wants_local_scratch(job, payload).then(|| LocalScratch {
            mount: server.settings.get(ServerKey::LOCAL_SCRATCH).map(String::from),
            host: file_host(&job.owner.host),
        }),
        checkpoints: checkpoints(cluster, job, run),
        resumes: job.image.as_deref().filter(|image| image.node == *host).cloned(),
    })
}

/// The job as the hooks on its nodes see it.
fn attributes(job: &Job, run: &Run, payload: &Payload, server: &Name) -> String {
    let mut seen = pawl_dialect::hook::job(job, Some(payload), server, run.started);
    seen["_failed_nodes"] = run.pruned_nodes().into_iter().map(ToString::to_string).collect();
    seen.to_string()
}

fn start_in(job: &Job) -> StartIn {
    match (job.spec.execution.sandbox, &job.spec.execution.initial_folder) {
        (Sandbox::Private, _) => StartIn::Scratch,
        (_, Some(folder)) => StartIn::Folder(folder.to_string()),
        (Sandbox::SubmitFolder, None) => StartIn::Folder(job.folder.to_string()),
        (Sandbox::Home, None) => StartIn::Home,
    }
}

/// The entry of `PATH[@HOST],...` for the job's first host, else the one for any.
fn shell(job: &Job, first_host: &str) -> Option<String> {
    let mut for_any = None;
    for entry in &job.spec.execution.shells {
        // An `@` with a slash after it is in a folder's name.
        match entry.rsplit_once('@').filter(|(_, host)| !host.contains('/')) {
            Some((path, host)) if same_host(host, first_host) => return Some(path.into()),
            Some(_) => {}
            None => for_any = for_any.or(Some(entry)),
        }
    }
    for_any.map(ToString::to_string)
}

fn wants_local_scratch(job: &Job, payload: &Payload) -> bool {
    let given = job.variables(payload).filter(|[name, _]| *name == b"PBS_LOCAL_SCRATCH").last();
    given.and_then(|[_, value]| parse_flag(str::from_utf8(value).ok()?)) == Some(true)
}

fn local_allocation<'a>(
    cluster: &Cluster,
    job: &Job,
    host: &str,
    chunks: impl Iterator<Item = &'a AllocatedChunk> + Clone,
) -> LocalAllocation {
    let whole_chunks = AllocatedChunk::joined(chunks.clone());
    // A chunk that has no amount leaves the job without a limit on this host.
    let sum = |resource: Resource, otherwise: Option<u64>| {
        let mut amounts =
            whole_chunks.iter().map(|chunk| chunk.takes.amount(resource).filter(|bytes| *bytes > 0).or(otherwise));
        amounts.try_fold(0u64, |sum, more| Some(sum.saturating_add(more?)))
    };
    let node = cluster.node(host);
    // Memory is kept to the NUMA nodes of the job's CPUs, unless it has been promised that of others.
    let with_cpus = BTreeSet::from_iter(chunks.clone().filter(|chunk| !chunk.cpus.is_empty()).map(|chunk| &chunk.node));
    let is_near =
        |chunk: &AllocatedChunk| with_cpus.contains(&chunk.node) || chunk.takes.amount(Resource::Mem).unwrap_or(0) == 0;
    let is_fenced = node.is_some_and(|node| node.is_split()) && chunks.clone().all(is_near);
    // Unless it is fenced, an exclusive job is given all the CPUs of its host.
    let is_exclusive = node
        .is_some_and(|node| (is_fenced || node.vnodes.is_empty()) && node.gives_exclusively(job.spec.demand.sharing()));
    LocalAllocation {
        cpus: chunks.clone().flat_map(|chunk| chunk.cpus.clone()).collect(),
        gpus: chunks.clone().flat_map(|chunk| chunk.gpus.clone()).collect(),
        gpu_ids: chunks.clone().flat_map(|chunk| chunk.gpu_ids.clone()).collect(),
        memory: sum(Resource::Mem, job.spec.execution.memory_per_chunk),
        is_memory_unassigned: sum(Resource::Mem, None).is_none(),
        virtual_memory: sum(Resource::Vmem, None),
        host_cpus: node.and_then(|node| node.host_cpus()).unwrap_or(0),
        host_gpus: node.and_then(|node| node.host_gpus()).unwrap_or(0),
        is_exclusive,
        is_on_vnodes: is_fenced,
    }
}

fn checkpoints(cluster: &Cluster, job: &Job, run: &Run) -> CheckpointPolicy {
    if run.multi_node.is_some() || job.spec.is_interactive() {
        return CheckpointPolicy::default();
    }
    let asked = job.spec.execution.checkpoint;
    let least = cluster.queue(&job.queue).ok().and_then(|queue| queue.settings.get(QueueKey::CHECKPOINT_MIN));
    let minutes = asked.minutes.max(least.unwrap_or(0));
    CheckpointPolicy { minutes: if minutes > 0 { minutes } else { DEFAULT_CHECKPOINT_MINUTES }, ..asked }
}
