//! A resource request as the scheduler sees it, whichever dialect it was written in.

mod compile;
mod preempt_target;
mod spelling;

pub use compile::RequestContext;
pub use preempt_target::PreemptTarget;

use crate::attribute::{Resource, Role};
use crate::fault::Fault;
use crate::value::{Resources, Value};
use crate::{Name, bounds, is_default};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Demand {
    pub chunks: Vec<Chunk>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread: Spread,
    /// It counts only under [`Spread::Scatter`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub scatter_over: ScatterOver,
    /// No other job may share a node with this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// With `exclusive`: nor any other vnode of its hosts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole_hosts: bool,
    /// It shares a node that jobs have to themselves by default. `exclusive` overrides this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: bool,
    /// All nodes must have the same value of this resource.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<Name>,
    /// What the job takes from the `resources_available` of its queue and of the server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pooled: Resources,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extras: Option<Box<Extras>>,
}

/// What few requests have, most of it from Maui's extensions.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Extras {
    pub qos: Option<Name>,
    pub is_preemptee: bool,
    /// If any are named, it preempts only the jobs that match one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preempt_targets: Vec<PreemptTarget>,
    /// Its nodes run no other user's jobs.
    pub is_for_one_user: bool,
    /// Each node must be in one of these, and be one of these, if any are named.
    pub partitions: Vec<Name>,
    pub hosts: Vec<Name>,
    /// All its nodes must have the same one of these properties.
    pub one_of: Vec<Name>,
    /// The host that has the job's checkpoint, where alone it can go on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_host: Option<Name>,
    /// The hosts that have failed to start the job, for as long as it waits for others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub avoided_hosts: Vec<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Spread {
    #[default]
    Free,
    /// All chunks on one host.
    Pack,
    /// One chunk a node.
    Scatter,
}

/// What no two scattered chunks share, where a host has several vnodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ScatterOver {
    /// What `nodes=` counts: hosts, except that each of TORQUE's boards is a node.
    #[default]
    Nodes,
    Hosts,
    Vnodes,
}

/// What a job or a reservation asks of a node that it is on, whose `sharing` has the last word. The most demanding is
/// the greatest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sharing {
    /// It only uses what the node lends to another vnode, so it is in nobody's way.
    Borrowing,
    Shared,
    #[default]
    Unstated,
    Exclusive,
}

/// `count` equal parts of a job, each of which must fit on one host.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Chunk {
    pub count: u32,
    pub terms: Vec<Term>,
    /// Properties that the node must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Term {
    pub name: Name,
    pub value: Value,
    pub role: Role,
}

impl Chunk {
    pub fn get(&self, name: impl AsRef<str>) -> Option<&Value> {
        let name = name.as_ref();
        self.terms.iter().find(|term| *term.name == *name).map(|term| &term.value)
    }

    pub fn amount(&self, name: impl AsRef<str>) -> Option<u64> {
        let name = name.as_ref();
        self.get(name)?.amount()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = (&Name, &Value)> {
        self.terms.iter().filter(move |term| term.role == role).map(|term| (&term.name, &term.value))
    }

    fn size(&self) -> u64 {
        let terms = self.terms.iter().map(|term| 48 + term.value.text_size());
        let properties = self.properties.iter().map(|property| 16 + property.len() as u64);
        64 + terms.chain(properties).sum::<u64>()
    }

    pub fn cpus(&self) -> u64 {
        self.amount(Resource::Ncpus).unwrap_or(0)
    }

    pub fn takes(&self) -> Resources {
        self.with_role(Role::Takes).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The node that the chunk names, if it does.
    pub fn host(&self) -> Option<&Name> {
        self.get(Resource::Vnode).or_else(|| self.get(Resource::Host))?.as_text()
    }

    /// One chunk that needs the same of a node, and takes only these amounts.
    pub fn taking(&self, takes: &Resources) -> Self {
        let mut part = Self { count: 1, ..self.clone() };
        for term in part.terms.iter_mut().filter(|term| term.role == Role::Takes) {
            term.value = term.value.with_amount(takes.amount(&term.name).unwrap_or(0));
        }
        part
    }

    /// Its lines in the node file.
    pub fn ranks(&self) -> u32 {
        self.amount(Resource::Mpiprocs).unwrap_or(1) as u32
    }

    pub fn threads(&self) -> u32 {
        self.amount(Resource::Ompthreads).or(self.amount(Resource::Ncpus)).unwrap_or(1) as u32
    }
}

impl Demand {
    pub fn extras(&self) -> &Extras {
        static NONE: Extras = Extras {
            qos: None,
            is_preemptee: false,
            preempt_targets: Vec::new(),
            is_for_one_user: false,
            partitions: Vec::new(),
            hosts: Vec::new(),
            one_of: Vec::new(),
            image_host: None,
            avoided_hosts: Vec::new(),
        };
        self.extras.as_deref().unwrap_or(&NONE)
    }

    pub fn sharing(&self) -> Sharing {
        if self.exclusive {
            Sharing::Exclusive
        } else if self.shared {
            Sharing::Shared
        } else {
            Sharing::Unstated
        }
    }

    pub fn tie_to(&mut self, image_host: Option<Name>) {
        self.set_extras(Extras { image_host, ..self.extras().clone() });
    }

    pub fn avoid(&mut self, avoided_hosts: Vec<Name>) {
        self.set_extras(Extras { avoided_hosts, ..self.extras().clone() });
    }

    pub fn avoiding(&self, hosts: Vec<Name>) -> Self {
        let mut demand = self.clone();
        demand.avoid(hosts);
        demand
    }

    fn set_extras(&mut self, extras: Extras) {
        self.extras = (extras != Extras::default()).then(|| Box::new(extras));
    }

    pub fn hide_resources(&mut self, hidden: &[Name]) {
        self.pooled.hide(hidden);
        for chunk in &mut self.chunks {
            chunk.terms.retain(|term| !hidden.contains(&term.name));
        }
    }

    /// About how many bytes it takes to store.
    pub fn size(&self) -> u64 {
        let Extras { partitions, hosts, one_of, preempt_targets, .. } = self.extras();
        let words = partitions.len() + hosts.len() + one_of.len() + 2 * preempt_targets.len();
        self.chunks.iter().map(Chunk::size).sum::<u64>() + 48 * words as u64
    }

    pub fn chunk_count(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.count)).sum()
    }

    /// Everything that is counted, summed over the job.
    pub fn totals(&self) -> Resources {
        let mut totals = self.pooled.clone();
        for chunk in &self.chunks {
            for term in chunk.terms.iter().filter(|term| term.role == Role::Takes || Resource::Mpiprocs.is(&term.name))
            {
                totals.accumulate(&term.name, &term.value, chunk.count.into());
            }
        }
        totals.set(Resource::Nodect, Value::count(self.chunk_count()));
        totals
    }

    /// The `ncpus` of its totals.
    pub fn cpus(&self) -> u64 {
        let of = |chunk: &Chunk| chunk.amount(Resource::Ncpus).unwrap_or(0).saturating_mul(chunk.count.into());
        self.chunks.iter().map(of).fold(0, u64::saturating_add)
    }

    /// In bytes. Nothing bounds how many jobs without CPUs run at once, so with any `mem` they have the highest.
    pub fn memory_per_cpu(&self) -> u64 {
        let of = |chunk: &Chunk| chunk.amount(Resource::Mem).unwrap_or(0).saturating_mul(chunk.count.into());
        match (self.chunks.iter().map(of).fold(0, u64::saturating_add), self.cpus()) {
            (0, _) => 0,
            (_, 0) => u64::MAX,
            (memory, cpus) => memory.div_ceil(cpus),
        }
    }

    /// Each chunk as often as it counts.
    pub fn each_chunk(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().flat_map(|chunk| std::iter::repeat_n(chunk, chunk.count as usize))
    }

    /// With only those of [`Self::each_chunk`] that `kept` marks. Its sizes are in kb, and unless that makes it long, its
    /// chunks are listed one by one, since that is how PBS shows a job that has released nodes.
    pub fn only(&self, kept: &[bool]) -> Self {
        const MOST_BYTES_ONE_BY_ONE: u64 = 16 << 10;
        let mut marks = kept.iter();
        let mut demand = self.clone();
        for chunk in &mut demand.chunks {
            chunk.count = marks.by_ref().take(chunk.count as usize).filter(|is_kept| **is_kept).count() as u32;
            for term in &mut chunk.terms {
                term.value = term.value.in_kb();
            }
        }
        demand.chunks.retain(|chunk| chunk.count > 0);
        if demand.chunks.iter().map(|chunk| chunk.size() * u64::from(chunk.count)).sum::<u64>() <= MOST_BYTES_ONE_BY_ONE
        {
            demand.chunks = demand.each_chunk().map(|chunk| Chunk { count: 1, ..chunk.clone() }).collect();
        }
        demand
    }

    /// Refuses a request that is too large to store or to start.
    fn check_size(&self) -> Result<(), Fault> {
        Self::check_bytes(self.size())?;
        Self::check_counts(self.chunks.iter())
    }

    fn check_bytes(size: u64) -> Result<(), Fault> {
        bounds::check("the size of the resource request in bytes", size, bounds::DEMAND_BYTES)
    }

    /// Refuses chunks that need too long a list of ranks, CPUs or GPUs.
    pub fn check_counts<'a>(chunks: impl Iterator<Item = &'a Chunk> + Clone) -> Result<(), Fault> {
        let sum = |each: &dyn Fn(&Chunk) -> u64| {
            chunks.clone().map(|chunk| each(chunk).saturating_mul(chunk.count.into())).fold(0, u64::saturating_add)
        };
        bounds::check("the number of MPI ranks", sum(&|chunk| chunk.ranks().into()), bounds::RANKS)?;
        bounds::check("the number of CPUs", sum(&Chunk::cpus), bounds::RANKS)?;
        bounds::check("the number of GPUs", sum(&|chunk| chunk.amount(Resource::Ngpus).unwrap_or(0)), bounds::RANKS)
    }

    pub fn mentions(&self, resource: impl AsRef<str>) -> bool {
        let resource = resource.as_ref();
        self.chunks.iter().any(|chunk| chunk.get(resource).is_some()) || self.group.as_deref() == Some(resource)
    }

    /// In the syntax of `select=`.
    pub fn select(&self) -> String {
        self.chunks.iter().map(Chunk::to_string).collect::<Vec<_>>().join("+")
    }

    /// In the syntax of `place=`.
    pub fn place(&self) -> String {
        let spread = match self.spread {
            Spread::Free => "free",
            Spread::Pack => "pack",
            Spread::Scatter if self.scatter_over == ScatterOver::Vnodes => "vscatter",
            Spread::Scatter => "scatter",
        };
        let sharing = match self.sharing() {
            Sharing::Exclusive if self.whole_hosts => ":exclhost",
            Sharing::Exclusive => ":excl",
            Sharing::Shared => ":shared",
            _ => "",
        };
        format!("{spread}{sharing}")
    }
}

impl fmt::Display for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.count)?;
        for term in &self.terms {
            write!(f, ":{}={}", term.name, term.value)?;
        }
        for property in &self.properties {
            write!(f, ":{property}=True")?;
        }
        Ok(())
    }
}
