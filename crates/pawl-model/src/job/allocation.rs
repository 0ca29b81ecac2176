//! What an attempt or a reservation has of which hosts.

use super::Usage;
use crate::attribute::Resource;
use crate::request::Sharing;
use crate::value::Resources;
use crate::{Name, is_default};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;

/// An attempt's chunks and hosts. A host is always found by its name, never by its position, so one can leave
/// without changing what a report from another means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    /// Never empty, and in the order of the request. The script runs on the host of the first.
    chunks: Vec<AllocatedChunk>,
    /// The other hosts, in the order of their first chunks.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    sisters: IndexMap<Name, Sister>,
}

/// What one chunk has of one node. The parts of a chunk that spans vnodes follow each other, and have one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocatedChunk {
    pub node: Name,
    /// Set if the node is a vnode of a host.
    #[serde(rename = "board_of")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent_host: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub part: ChunkPart,
    /// The vnodes of a chunk that spans several have an amount for each of its resources, which may be zero.
    pub takes: Resources,
    pub cpus: Vec<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gpus: Vec<u32>,
    /// The UUID or bus address of each of `gpus`. GPUs that are only declared have none, and Pawl 0.1 stored none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gpu_ids: Vec<Name>,
    pub ranks: u32,
    pub threads: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ChunkPart {
    /// It has the chunk's ranks. Mostly it is the whole chunk.
    #[default]
    First,
    Further,
    /// It takes nothing, and only keeps others off a vnode of a host that is not shared.
    Idle,
    /// What the vnode of the part before takes from another, for a resource that is indirect there.
    Borrowed,
}

impl AllocatedChunk {
    /// The parts of each chunk.
    pub fn by_chunk(parts: &[Self]) -> impl Iterator<Item = &[Self]> {
        parts.chunk_by(|_, next| next.part != ChunkPart::First)
    }

    /// Whether the chunk with these parts is spread over several vnodes.
    pub fn is_divided(parts: &[Self]) -> bool {
        parts.iter().any(|part| part.part == ChunkPart::Further)
    }

    /// Without the parts on these vnodes, and what those borrow.
    pub fn unreleased<'a>(parts: &'a [Self], released: &BTreeSet<Name>) -> impl Iterator<Item = &'a Self> {
        let of_each_vnode = parts.chunk_by(|_, next| next.part == ChunkPart::Borrowed);
        of_each_vnode.filter(move |own| !released.contains(&own[0].node)).flatten()
    }

    /// Whether the chunk with these parts uses no vnode but these.
    pub fn are_released(parts: &[Self], released: &BTreeSet<Name>) -> bool {
        parts.iter().filter(|part| part.is_used()).all(|part| released.contains(&part.node))
    }

    /// Whether the job's processes may run on its node.
    pub fn is_used(&self) -> bool {
        matches!(self.part, ChunkPart::First | ChunkPart::Further)
    }

    /// Each chunk as a whole, under the name of its first node.
    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Vec<Cow<'a, Self>> {
        let mut chunks: Vec<Cow<'a, Self>> = Vec::new();
        for part in parts {
            match chunks.last_mut() {
                Some(chunk) if part.part != ChunkPart::First => chunk.to_mut().absorb(part),
                _ => chunks.push(Cow::Borrowed(part)),
            }
        }
        chunks
    }

    /// Adds what another part holds.
    pub fn absorb(&mut self, other: &Self) {
        for (name, value) in other.takes.iter() {
            self.takes.accumulate(name, value, 1);
        }
        self.cpus.extend(&other.cpus);
        self.gpus.extend(&other.gpus);
        self.gpu_ids.extend(other.gpu_ids.iter().cloned());
    }

    /// What this part asks of its node, in a request that asks for `asked`.
    pub fn sharing(&self, asked: Sharing) -> Sharing {
        match self.part {
            ChunkPart::First | ChunkPart::Further => asked,
            ChunkPart::Idle => Sharing::Exclusive,
            ChunkPart::Borrowed => Sharing::Borrowing,
        }
    }

    /// A chunk in a simulated pool has no CPU numbers.
    pub fn cpu_count(&self) -> u64 {
        if self.cpus.is_empty() { self.takes.amount(Resource::Ncpus).unwrap_or(0) } else { self.cpus.len() as u64 }
    }

    /// About how many bytes it takes to store.
    pub(super) fn size(&self) -> u64 {
        128 + 4 * (self.cpus.len() + self.gpus.len()) as u64
    }

    /// The node whose agent runs it.
    pub fn host(&self) -> &Name {
        self.parent_host.as_ref().unwrap_or(&self.node)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sister {
    pub readiness: Readiness,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Readiness {
    #[default]
    Called,
    Ready,
    /// It holds nothing of the job any more, or has been given up.
    Gone,
}

impl Allocation {
    /// # Panics
    /// If there is no chunk.
    pub fn new(chunks: Vec<AllocatedChunk>) -> Self {
        let first = chunks[0].host();
        let others = chunks.iter().map(AllocatedChunk::host).filter(|host| *host != first);
        let sisters = others.map(|host| (host.clone(), Sister::default())).collect();
        Self { chunks, sisters }
    }

    pub fn chunks(&self) -> &[AllocatedChunk] {
        &self.chunks
    }

    /// Each must stay on its host.
    pub fn chunks_mut(&mut self) -> &mut [AllocatedChunk] {
        &mut self.chunks
    }

    pub fn chunks_on(&self, host: &str) -> impl Iterator<Item = &AllocatedChunk> {
        self.chunks.iter().filter(move |chunk| **chunk.host() == *host)
    }

    pub fn cpu_count(&self) -> u64 {
        self.chunks.iter().map(AllocatedChunk::cpu_count).sum()
    }

    pub fn first_host(&self) -> &Name {
        self.chunks[0].host()
    }

    /// Each once, in the order of the chunks.
    pub fn hosts(&self) -> impl Iterator<Item = &Name> {
        [self.first_host()].into_iter().chain(self.sisters.keys())
    }

    pub fn has_host(&self, host: &str) -> bool {
        self.host_rank(host).is_some()
    }

    /// Its place among [`Self::hosts`], from 0.
    pub fn host_rank(&self, host: &str) -> Option<usize> {
        if **self.first_host() == *host { Some(0) } else { Some(1 + self.sisters.get_index_of(host)?) }
    }

    pub fn has_sisters(&self) -> bool {
        !self.sisters.is_empty()
    }

    pub fn sisters(&self) -> impl ExactSizeIterator<Item = (&Name, &Sister)> + DoubleEndedIterator {
        self.sisters.iter()
    }

    pub fn sister_mut(&mut self, host: &str) -> Option<&mut Sister> {
        self.sisters.get_mut(host)
    }

    /// Removes them with their chunks. The first host must not be among them.
    pub(super) fn remove_sisters(&mut self, hosts: &BTreeSet<Name>) -> Vec<Sister> {
        let removed = hosts.iter().filter_map(|host| self.sisters.get(host)).cloned().collect();
        self.sisters.retain(|host, _| !hosts.contains(host));
        self.chunks.retain(|chunk| !hosts.contains(chunk.host()));
        removed
    }

    pub fn are_all_sisters(&self, readiness: Readiness) -> bool {
        // They tend to answer in order, so the last is the likeliest to differ.
        self.sisters.values().rev().all(|sister| sister.readiness == readiness)
    }
}
