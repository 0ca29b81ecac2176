//! `pbs_release_nodes`

use super::bad_state;
use crate::admission::{check_protected_resources, with_context};
use crate::jobs::Jobs;
use crate::state::Cluster;
use pawl_model::access::Rank;
use pawl_model::attribute::{Resource, Role};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::job::{AllocatedChunk, Job, NodesToRelease, Run, Stage};
use pawl_model::message::Caller;
use pawl_model::request::Chunk;
use pawl_model::value::{Resources, Value};
use pawl_model::{Name, bounds};
use std::collections::{BTreeMap, HashMap, HashSet};

pub(super) fn release(jobs: &mut Jobs, caller: &Caller, job: &Job, wanted: &NodesToRelease) -> Result<(), Fault> {
    let cluster = jobs.cluster();
    let run = job.running().filter(|run| job.stage() == Stage::Running && !run.is_starting());
    let run = run.ok_or_else(|| bad_state(job, "running"))?;
    cluster.require_reachable(run)?;
    let staying = run.allocation.sisters().map(|(host, _)| host).filter(|host| !run.is_leaving(host));
    let mut vnodes = Vec::new();
    let hosts = match wanted {
        NodesToRelease::Named(names) => {
            let named = read_names(job, run, names)?;
            vnodes = named.vnodes;
            named.hosts
        }
        NodesToRelease::All if !run.allocation.has_sisters() => {
            return Err(Fault::new(Cause::NodeNotOfJob, format!("job {} has no node but its first", job.id)));
        }
        NodesToRelease::All => staying.cloned().collect(),
        NodesToRelease::KeepHosts(count) => {
            let mut staying = Vec::from_iter(staying.cloned());
            if staying.len() < *count {
                let hint = format!("job {} has only {} nodes besides its first", job.id, staying.len());
                return Err(Fault::new(Cause::TooFewToKeep, hint));
            }
            staying.split_off(*count)
        }
        NodesToRelease::KeepChunks(select) => {
            let kept = hosts_to_keep(cluster, run, &read_select(cluster, caller, select)?)?;
            staying.filter(|host| !kept.contains(*host)).cloned().collect()
        }
    };
    let mut job = jobs.release_vnodes(job, vnodes);
    if !hosts.is_empty() && matches!(wanted, NodesToRelease::KeepHosts(_) | NodesToRelease::KeepChunks(_)) {
        job.group_listed_chunks();
    }
    jobs.release_nodes(job, hosts);
    Ok(())
}

struct Named {
    /// The sisters that leave.
    hosts: Vec<Name>,
    /// Of sisters that stay.
    vnodes: Vec<Name>,
}

/// A host is named by its short or its full name, in any case, and leaves too with the last vnode that the job uses of
/// it. The name of a vnode in use stands for that alone, even if it is also its host's. One wrong name refuses them all.
fn read_names(job: &Job, run: &Run, names: &[String]) -> Result<Named, Fault> {
    bounds::check("the number of nodes", names.len() as u64, bounds::CHUNKS)?;
    let short = |name: &str| name.split('.').next().unwrap_or(name).to_ascii_lowercase();
    let mut by_short_name: HashMap<String, Vec<&Name>> = HashMap::new();
    for host in run.allocation.hosts() {
        by_short_name.entry(short(host)).or_default().push(host);
    }
    let chunks = run.allocation.chunks();
    let by_node: HashMap<&str, &AllocatedChunk> = (chunks.iter())
        .filter(|chunk| chunk.is_used() || chunk.parent_host.is_some())
        .map(|chunk| (&*chunk.node, chunk))
        .collect();
    let released = run.released_vnodes();
    let mut named_vnodes: BTreeMap<&Name, &Name> = BTreeMap::new();
    let mut named_whole = HashSet::new();
    let mut sisters = Vec::new();
    let mut unknown = Vec::new();
    for name in names {
        let vnode = by_node.get(name.as_str()).copied();
        let host = if released.contains(name.as_str()) {
            None
        } else if let Some(vnode) = vnode {
            named_vnodes.insert(&vnode.node, vnode.host());
            Some(vnode.host().clone())
        } else if run.allocation.has_host(name) {
            Some(Name::from(name.as_str()))
        } else {
            let mut alike = by_short_name.get(&short(name)).into_iter().flatten();
            alike.find(|host| same_host(host, name)).map(|host| Name::clone(host))
        };
        match host {
            Some(host) if host == *run.allocation.first_host() => {
                let hint = format!("the script of job {} runs on node {host}", job.id);
                return Err(Fault::new(Cause::FirstNodeStays, hint).about(name));
            }
            Some(host) if vnode.is_some() => sisters.push(host),
            Some(host) => {
                named_whole.insert(host.clone());
                sisters.push(host);
            }
            None => unknown.push(name.as_str()),
        }
        if unknown.len() == 20 {
            break;
        }
    }
    if let Some(first) = unknown.first() {
        let hint = format!("{first:.80} is not one of the nodes of job {}", job.id);
        return Err(Fault::new(Cause::NodeNotOfJob, hint).about(unknown.join(" ")));
    }
    let is_kept = |chunk: &&AllocatedChunk| {
        chunk.is_used()
            && !named_whole.contains(chunk.host())
            && !run.is_leaving(chunk.host())
            && !named_vnodes.contains_key(&chunk.node)
            && !released.contains(&chunk.node)
    };
    let staying: HashSet<&Name> = chunks.iter().filter(is_kept).map(AllocatedChunk::host).collect();
    sisters.retain(|host| !staying.contains(host));
    named_vnodes.retain(|_, host| staying.contains(*host));
    Ok(Named { hosts: sisters, vnodes: named_vnodes.into_keys().cloned().collect() })
}

fn read_select(cluster: &Cluster, caller: &Caller, select: &str) -> Result<Vec<Chunk>, Fault> {
    bounds::check("the size of the select in bytes", select.len(), bounds::VALUE_BYTES)?;
    if cluster.rank(caller) == Rank::User {
        let asked = Resources::from_iter([(Resource::Select, Value::text(select))]);
        check_protected_resources(Resources::NONE, &asked, &cluster.catalog)?;
    }
    with_context(cluster, None, |context| context.read_chunks(select))
}

/// The sisters on which the job has one chunk for each that is wanted. The parts of `wanted` that the fewest chunks
/// would serve choose first, so that a part that any would serve does not take theirs.
fn hosts_to_keep(cluster: &Cluster, run: &Run, wanted: &[Chunk]) -> Result<HashSet<Name>, Fault> {
    let is_open =
        |chunk: &&AllocatedChunk| chunk.host() != run.allocation.first_host() && !run.is_leaving(chunk.host());
    let own = AllocatedChunk::joined(run.allocation.chunks().iter().filter(is_open));
    let comparisons = wanted.len() as u64 * own.len() as u64;
    bounds::check("the parts of the select times the job's chunks", comparisons, bounds::CHUNK_COMPARISONS)?;
    let serves = |own: &AllocatedChunk, part: &Chunk| {
        part.with_role(Role::Takes)
            .all(|(name, value)| own.takes.amount(name).unwrap_or(0) >= value.amount().unwrap_or(0))
            && part.amount(Resource::Mpiprocs).is_none_or(|ranks| u64::from(own.ranks) >= ranks)
            && cluster.node(&own.node).is_some_and(|node| pawl_sched::suits(node, part).is_ok())
    };
    let mut parts = Vec::new();
    for part in wanted {
        parts.push((part, Vec::from_iter((0..own.len()).filter(|position| serves(&own[*position], part)))));
    }
    parts.sort_by_key(|(_, candidates)| candidates.len());
    let mut taken: HashSet<usize> = HashSet::new();
    for (part, mut candidates) in parts {
        candidates.retain(|position| !taken.contains(position));
        let Some(chosen) = candidates.get(..part.count as usize) else {
            let hint = format!("the job's other nodes have too few chunks for {part}");
            return Err(Fault::new(Cause::TooFewToKeep, hint));
        };
        taken.extend(chosen);
    }
    Ok(taken.into_iter().map(|position| own[position].host().clone()).collect())
}
