//! The sister nodes that a running job gives back.
//!
//! A host that is told to leave stays in the allocation until it is clean. The allocation and the spec then shrink
//! together, so that limits, charges and listings follow. The request as it was admitted is kept for the next attempt.

use super::{AllocatedChunk, Allocation, ChunkPart, Job, JobSpec, Readiness, Run, Usage};
use crate::attribute::{Resource, Role};
use crate::request::{Chunk, Demand};
use crate::value::{Resources, Value};
use crate::{Name, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;

/// What `pbs_release_nodes` asks for. The first host always stays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodesToRelease {
    Named(Vec<String>),
    All,
    /// All but the first so many sisters.
    KeepHosts(usize),
    /// All but the sisters that have the chunks of this `select`.
    KeepChunks(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeRelease {
    /// All that have been told to leave, whether or not they have left.
    pub hosts: BTreeSet<Name>,
    /// Those of them that the script never had, since they failed or were spare.
    #[serde(default)]
    pub pruned: BTreeSet<Name>,
    /// How many of them the first host has dropped from its node file.
    pub unlisted: usize,
    /// Of those that have left.
    pub usage: Usage,
    pub steps: Vec<ReleaseStep>,
    /// Vnodes that were released while their host stayed. They are no longer listed, but stay in the allocation for as
    /// long as the host does, since the job's processes there share one cgroup.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vnodes: BTreeSet<Name>,
    /// Equal chunks that follow each other are listed as one with a count, as after `pbs_release_nodes -k`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups_chunks: bool,
    original: Original,
}

/// What an attempt gave back at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseStep {
    /// How long it had run by then.
    pub after_seconds: u64,
    pub amounts: Resources,
}

/// What an attempt started with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Original {
    chunks: Vec<AllocatedChunk>,
    demand: Arc<Demand>,
    resources: Resources,
}

impl NodeRelease {
    /// About how many bytes it takes to store.
    pub(super) fn size(&self) -> u64 {
        let chunks = self.original.chunks.iter().map(AllocatedChunk::size).sum::<u64>();
        let entries = self.hosts.len() + self.pruned.len() + self.vnodes.len() + self.steps.len();
        chunks + self.original.demand.size() + 64 * entries as u64
    }

    pub(super) fn mentions(&self, resource: &str) -> bool {
        self.original.resources.has(resource) || self.original.demand.mentions(resource)
    }

    pub(super) fn hide_resources(&mut self, hidden: &[Name]) {
        self.original.resources.hide(hidden);
        Arc::make_mut(&mut self.original.demand).hide_resources(hidden);
        for chunk in &mut self.original.chunks {
            chunk.takes.hide(hidden);
        }
        for step in &mut self.steps {
            step.amounts.hide(hidden);
        }
    }

    /// The spec with the original request, and with the time limits that it has now.
    fn original_spec(&self, present: &JobSpec) -> Arc<JobSpec> {
        let mut spec = present.copy();
        spec.demand = self.original.demand.clone();
        spec.resources = self.original.resources.clone();
        for limit in [Resource::Walltime, Resource::Cput, Resource::SoftWalltime] {
            if let Some(value) = present.resources.get(limit) {
                spec.resources.set(limit, value.clone());
            } else {
                spec.resources.remove(limit);
            }
        }
        Arc::new(spec)
    }
}

/// The spec with only the chunks that `kept` marks.
fn shrunk_spec(old: &JobSpec, kept: &[bool]) -> JobSpec {
    let mut spec = old.copy();
    spec.demand = Arc::new(old.demand.only(kept));
    if old.resources.has(Resource::Select) {
        spec.resources.set(Resource::Select, Value::text(spec.demand.select()));
    }
    let totals = spec.demand.totals();
    for (name, _) in old.demand.totals().iter().filter(|(name, _)| old.resources.has(name)) {
        // These are limits that the nodes go on enforcing, and not sums over the chunks.
        if Resource::Vmem.is(name) || (Resource::Mem.is(name) && old.execution.memory_per_chunk.is_some()) {
            continue;
        }
        if let Some(total) = totals.get(name) {
            spec.resources.set(name.clone(), total.clone());
        } else {
            spec.resources.remove(name);
        }
    }
    spec
}

/// One copy of a chunk, with its sizes in kb. A divided one has what its vnodes that are not released give, first and in
/// the order of `exec_vnode`.
fn what_is_left(asked: &Chunk, parts: &[AllocatedChunk], released: &BTreeSet<Name>) -> Chunk {
    let mut left = Chunk { count: 1, ..asked.clone() };
    if AllocatedChunk::is_divided(parts) {
        let mut takes = Resources::default();
        for (name, value) in AllocatedChunk::unreleased(parts, released).flat_map(|part| part.takes.iter()) {
            takes.accumulate(name, value, 1);
        }
        let (given, others): (Vec<_>, Vec<_>) =
            asked.taking(&takes).terms.into_iter().partition(|term| term.role == Role::Takes);
        let given = given.into_iter().rev().filter(|term| term.value.amount() != Some(0));
        left.terms = given.chain(others).collect();
    }
    for term in &mut left.terms {
        term.value = term.value.in_kb();
    }
    left
}

impl Run {
    pub fn node_release(&self) -> Option<&NodeRelease> {
        self.multi_node.as_ref()?.release.as_deref()
    }

    pub fn node_release_mut(&mut self) -> Option<&mut NodeRelease> {
        self.multi_node.as_mut()?.release.as_deref_mut()
    }

    pub fn release_steps(&self) -> &[ReleaseStep] {
        self.node_release().map_or(&[][..], |release| &release.steps)
    }

    pub fn released_vnodes(&self) -> &BTreeSet<Name> {
        static NONE: BTreeSet<Name> = BTreeSet::new();
        self.node_release().map_or(&NONE, |release| &release.vnodes)
    }

    /// Whether it has given back a host or a vnode that its script had.
    pub fn has_phases(&self) -> bool {
        self.node_release().is_some_and(|release| {
            !release.steps.is_empty() && (release.hosts.len() > release.pruned.len() || !release.vnodes.is_empty())
        })
    }

    /// The nodes of the pruned hosts. Until the script has begun, those are the ones that have failed.
    pub fn pruned_nodes(&self) -> BTreeSet<&Name> {
        let Some(release) = self.node_release() else { return BTreeSet::new() };
        let chunks = release.original.chunks.iter().filter(|chunk| release.pruned.contains(chunk.host()));
        let chunks = chunks.filter(|chunk| chunk.part != ChunkPart::Borrowed);
        chunks.map(|chunk| &chunk.node).collect()
    }

    /// With all the hosts that it was given.
    pub fn without_releases(&self) -> Self {
        let mut run = self.clone();
        if let Some(release) = run.multi_node.as_mut().and_then(|multi_node| multi_node.release.take()) {
            run.allocation = Allocation::new(release.original.chunks);
        }
        run
    }

    /// For one of its hosts.
    pub fn is_leaving(&self, host: &str) -> bool {
        self.node_release().is_some_and(|release| release.hosts.contains(host))
    }

    /// Whether some sisters are leaving, and all of those are clean.
    pub fn can_shrink(&self) -> bool {
        // They tend to answer in order, so the last is the likeliest to differ.
        let mut leaving = self.allocation.sisters().rev().filter(|(host, _)| self.is_leaving(host)).peekable();
        leaving.peek().is_some() && leaving.all(|(_, sister)| sister.readiness == Readiness::Gone)
    }

    /// Whether a host that was told to leave is still in the allocation, or in the node file.
    pub fn is_releasing_nodes(&self) -> bool {
        self.node_release().is_some_and(|release| release.unlisted < release.hosts.len())
            || self.allocation.sisters().any(|(host, _)| self.is_leaving(host))
    }
}

impl Job {
    /// None unless it runs on several hosts.
    fn begin_release(&mut self) -> Option<&mut NodeRelease> {
        let spec = self.spec.clone();
        let Some(Run { allocation, multi_node: Some(multi_node), .. }) = self.running_mut() else { return None };
        let release = multi_node.release.get_or_insert_with(|| {
            let original = Original {
                chunks: allocation.chunks().to_vec(),
                demand: spec.demand.clone(),
                resources: spec.resources.clone(),
            };
            Box::new(NodeRelease {
                hosts: BTreeSet::new(),
                pruned: BTreeSet::new(),
                unlisted: 0,
                usage: Usage::default(),
                steps: Vec::new(),
                vnodes: BTreeSet::new(),
                groups_chunks: false,
                original,
            })
        });
        Some(&mut **release)
    }

    /// Marks sisters as leaving. Returns those that were not marked before.
    pub fn mark_leaving(&mut self, mut hosts: Vec<Name>) -> Vec<Name> {
        let Some(run) = self.running() else { return Vec::new() };
        hosts.retain(|host| run.allocation.host_rank(host).is_some_and(|rank| rank > 0));
        if hosts.is_empty() {
            return hosts;
        }
        let Some(release) = self.begin_release() else { return Vec::new() };
        hosts.retain(|host| release.hosts.insert(host.clone()));
        hosts
    }

    /// For vnodes of sisters that stay. It ends a phase, in which nothing is freed.
    pub fn release_vnodes(&mut self, vnodes: &[Name], after_seconds: u64) {
        let Some(release) = self.begin_release() else { return };
        let before = release.vnodes.len();
        release.vnodes.extend(vnodes.iter().cloned());
        if release.vnodes.len() > before {
            release.steps.push(ReleaseStep { after_seconds, amounts: Resources::default() });
        }
    }

    pub fn group_listed_chunks(&mut self) {
        if let Some(release) = self.begin_release() {
            release.groups_chunks = true;
        }
    }

    /// Takes the sisters that are leaving out of the allocation, and their chunks out of the request.
    pub fn shrink(&mut self, after_seconds: u64) {
        let old = self.spec.clone();
        let Some(Run { allocation, multi_node: Some(multi_node), .. }) = self.running_mut() else { return };
        let Some(release) = &mut multi_node.release else { return };
        let chunks = AllocatedChunk::by_chunk(allocation.chunks());
        let kept = Vec::from_iter(chunks.map(|parts| !release.hosts.contains(parts[0].host())));
        if !kept.contains(&false) {
            return;
        }
        for sister in allocation.remove_sisters(&release.hosts) {
            release.usage = release.usage.plus(sister.usage);
        }
        let spec = shrunk_spec(&old, &kept);
        let left = spec.demand.totals();
        let mut amounts = Resources::default();
        for (name, total) in old.demand.totals().iter() {
            let given_back = total.amount().unwrap_or(0).saturating_sub(left.amount(name).unwrap_or(0));
            amounts.set(name.clone(), total.with_amount(given_back));
        }
        release.steps.push(ReleaseStep { after_seconds, amounts });
        self.spec = Arc::new(spec);
    }

    /// The request that `select` and `Resource_List` show after a release. None if that is the spec's own.
    pub fn listed_demand(&self) -> Option<Demand> {
        /// More chunks than this are grouped, to keep the text short.
        const MOST_ONE_BY_ONE: u64 = 100;
        let run = self.last_run()?;
        let release = run.node_release()?;
        let held = &self.spec.demand;
        if release.vnodes.is_empty() && *held == release.original.demand {
            return None;
        }
        if !run.has_phases() {
            // A job that has only lost spare hosts keeps the units of its request.
            let original = &release.original;
            let all = original.demand.each_chunk().zip(AllocatedChunk::by_chunk(&original.chunks));
            let kept = all.filter(|(_, parts)| run.allocation.has_host(parts[0].host()));
            return (held.chunk_count() <= MOST_ONE_BY_ONE).then(|| Demand {
                chunks: kept.map(|(asked, _)| Chunk { count: 1, ..asked.clone() }).collect(),
                ..Demand::clone(held)
            });
        }
        let is_grouped = release.groups_chunks || held.chunk_count() > MOST_ONE_BY_ONE;
        let mut chunks: Vec<Chunk> = Vec::new();
        for (asked, parts) in held.each_chunk().zip(AllocatedChunk::by_chunk(run.allocation.chunks())) {
            if AllocatedChunk::are_released(parts, &release.vnodes) {
                continue;
            }
            let left = what_is_left(asked, parts, &release.vnodes);
            match chunks.last_mut() {
                Some(last) if is_grouped && last.terms == left.terms && last.properties == left.properties => {
                    last.count += 1;
                }
                _ => chunks.push(left),
            }
        }
        Some(Demand { chunks, ..Demand::clone(held) })
    }

    /// Before a job leaves its attempt for another.
    pub fn regain_request(&mut self) {
        if let Some(release) = self.running().and_then(Run::node_release) {
            self.spec = release.original_spec(&self.spec);
        }
    }

    /// The job with the request and the nodes that its last attempt started with. None if it still has them all.
    pub fn before_release(&self) -> Option<Self> {
        let release = self.last_run()?.node_release().filter(|release| !release.steps.is_empty())?;
        let mut job = Self { spec: release.original_spec(&self.spec), ..self.clone() };
        let run = job.last_run_mut()?;
        run.allocation = Allocation::new(release.original.chunks.clone());
        run.node_release_mut()?.vnodes.clear();
        Some(job)
    }

    /// The job with the nodes that its script began with. None if it still has just those.
    pub fn as_begun(&self) -> Option<Self> {
        let release = self.last_run().filter(|run| run.has_phases())?.node_release()?;
        let mut job = self.before_release()?;
        if !release.pruned.is_empty() {
            let chunks = AllocatedChunk::by_chunk(&release.original.chunks);
            let kept = Vec::from_iter(chunks.map(|parts| !release.pruned.contains(parts[0].host())));
            job.spec = Arc::new(shrunk_spec(&job.spec, &kept));
            job.last_run_mut()?.allocation.remove_sisters(&release.pruned);
        }
        Some(job)
    }

    /// The job without what the hosts that have left it had used.
    pub fn without_released_usage(&self) -> Self {
        let mut job = self.clone();
        if let Some(run) = job.last_run_mut() {
            run.usage = run.usage_of_present_hosts();
            run.used_by_hooks.retain(|host, _| run.allocation.has_host(host));
            if let Some(release) = run.node_release_mut() {
                release.usage = Usage::default();
            }
        }
        job
    }
}
