//! What can be asked for: the built-in resources, and those that a site defines.

use crate::fault::{Cause, Fault};
use crate::value::{Kind, Value};
use crate::{Name, bounds};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How the scheduler treats a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Role {
    /// Used up on a node: `ncpus`.
    Takes,
    /// Compared with what a node has: `arch`.
    Needs,
    /// Describes the processes of a chunk: `mpiprocs`.
    Shapes,
    /// Used up from a queue's or the server's stock: licences.
    Pooled,
    /// Belongs to the job as a whole: `walltime`.
    JobWide,
}

impl Role {
    pub fn is_in_chunk(self) -> bool {
        matches!(self, Self::Takes | Self::Needs | Self::Shapes)
    }
}

const SLOT_COUNT: Kind = Kind::Between(0, bounds::SLOTS as i64);

static BUILT_IN: &[(&str, Kind, Role)] = &[
    ("ncpus", SLOT_COUNT, Role::Takes),
    ("mem", Kind::Size, Role::Takes),
    ("vmem", Kind::Size, Role::Takes),
    ("ngpus", SLOT_COUNT, Role::Takes),
    ("naccelerators", Kind::Count, Role::Takes),
    ("accelerator_memory", Kind::Size, Role::Takes),
    ("hbmem", Kind::Size, Role::Takes),
    ("accelerator", Kind::Flag, Role::Needs),
    ("accelerator_model", Kind::Text, Role::Needs),
    ("gpu_model", Kind::Text, Role::Needs),
    ("gpu_mem", Kind::Size, Role::Needs),
    ("arch", Kind::Word, Role::Needs),
    ("host", Kind::Word, Role::Needs),
    ("vnode", Kind::Word, Role::Needs),
    ("vntype", Kind::List, Role::Needs),
    ("mpiprocs", SLOT_COUNT, Role::Shapes),
    ("ompthreads", SLOT_COUNT, Role::Shapes),
    ("select", Kind::Text, Role::JobWide),
    ("place", Kind::Word, Role::JobWide),
    ("nodes", Kind::Word, Role::JobWide),
    ("neednodes", Kind::Word, Role::JobWide),
    ("nodect", Kind::Count, Role::JobWide),
    ("procs", Kind::Count, Role::JobWide),
    ("procct", Kind::Count, Role::JobWide),
    ("gpus", SLOT_COUNT, Role::JobWide),
    ("feature", Kind::Word, Role::JobWide),
    ("naccesspolicy", Kind::OneOf(&["shared", "singlejob", "singleuser"]), Role::JobWide),
    ("qos", Kind::Word, Role::JobWide),
    ("partition", Kind::Word, Role::JobWide),
    ("hostlist", Kind::Word, Role::JobWide),
    ("nodeset", Kind::Word, Role::JobWide),
    ("flags", Kind::OneOf(&["preemptee"]), Role::JobWide),
    ("soft_walltime", Kind::Duration, Role::JobWide),
    ("min_walltime", Kind::Duration, Role::JobWide),
    ("max_walltime", Kind::Duration, Role::JobWide),
    ("walltime", Kind::Duration, Role::JobWide),
    ("cput", Kind::Duration, Role::JobWide),
    ("pcput", Kind::Duration, Role::JobWide),
    ("pmem", Kind::Size, Role::JobWide),
    ("pvmem", Kind::Size, Role::JobWide),
    ("file", Kind::Size, Role::JobWide),
    ("nice", Kind::Between(-20, 19), Role::JobWide),
    ("wd", Kind::Flag, Role::JobWide),
    ("prologue", Kind::Text, Role::JobWide),
    ("epilogue", Kind::Text, Role::JobWide),
    ("software", Kind::Text, Role::JobWide),
    ("site", Kind::Text, Role::JobWide),
    ("other", Kind::Text, Role::JobWide),
];

/// Resources of other systems that a job may not ask for unless the site defines them, with the reason.
pub const REFUSED_RESOURCES: &[(&[&str], &str)] = &[
    (&["deadline", "signal"], "this Moab extension is not honoured"),
    (&["advres", "gres"], "give it to qsub, which reads it as a queue or as a resource of that name"),
    (&["aoe", "eoe", "cpuclock", "mics"], "nodes are not provisioned or tuned for a job"),
    (&["preempt_targets"], "the scheduler's preempt_prio and the QoS say who may be preempted"),
];

const LOOK_ALIKES: &[(&str, &str)] = &[
    ("elapstim_req", "walltime"),
    ("h_rt", "walltime"),
    ("time", "walltime"),
    ("mppwidth", "select"),
    ("mppnppn", "select"),
    ("mppdepth", "select"),
    ("cpunum_job", "select"),
    ("memsz_job", "mem"),
    ("memory", "mem"),
    ("ppn", "nodes=N:ppn=P"),
];

pub const RESOURCE_TYPES: &[&str] = &["boolean", "long", "float", "size", "string", "string_array"];

/// A resource made with `create resource`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteResource {
    pub name: Name,
    /// One of `TYPES`.
    pub type_name: Name,
    /// `h` on nodes, `n` or `f` used up there, `q` used up in queues, `r` and `i` not for users.
    pub flags: String,
}

impl SiteResource {
    pub fn kind(&self) -> Kind {
        match &*self.type_name {
            "boolean" => Kind::Flag,
            "long" => Kind::Count,
            "float" => Kind::Decimal,
            "size" => Kind::Size,
            "string_array" => Kind::List,
            _ => Kind::Text,
        }
    }

    fn role(&self) -> Role {
        match (self.flags.contains('h'), self.flags.contains(['n', 'f']), self.flags.contains('q')) {
            (true, true, _) => Role::Takes,
            (true, false, _) => Role::Needs,
            (false, _, true) => Role::Pooled,
            (false, _, false) => Role::JobWide,
        }
    }
}

/// Every resource that the cluster knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    pub site: Arc<Vec<SiteResource>>,
}

impl Catalog {
    /// Sites are used to defining the resources of GPUs, and may have their own use for Maui's words.
    pub fn is_reserved(name: &str) -> bool {
        BUILT_IN.iter().any(|(known, ..)| *known == name)
            && !matches!(
                name,
                "ngpus" | "gpu_model" | "gpu_mem" | "qos" | "partition" | "hostlist" | "nodeset" | "flags"
            )
    }

    pub fn site_resource(&self, name: &str) -> Option<&SiteResource> {
        self.site.iter().find(|resource| *resource.name == *name)
    }

    pub fn find(&self, name: &str) -> Option<(Kind, Role)> {
        let built_in = BUILT_IN.iter().find(|(known, ..)| *known == name).map(|(_, kind, role)| (*kind, *role));
        self.site_resource(name)
            .filter(|_| name != "ngpus")
            .map(|resource| (resource.kind(), resource.role()))
            .or(built_in)
    }

    pub fn role(&self, name: &str) -> Role {
        self.find(name).map_or(Role::JobWide, |(_, role)| role)
    }

    /// `attribute` is the list that the resource is named in, for the message.
    pub fn kind(&self, attribute: &str, name: &str) -> Result<Kind, Fault> {
        if let Some((kind, _)) = self.find(name) {
            return Ok(kind);
        }
        let subject = format!("{attribute}.{name}");
        if let Some((_, why)) = REFUSED_RESOURCES.iter().find(|(names, _)| names.contains(&name)) {
            return Err(Fault::new(Cause::Unsupported, format!("{name} is not supported: {why}")).about(subject));
        }
        if let Some((_, ours)) = LOOK_ALIKES.iter().find(|(theirs, _)| *theirs == name) {
            return Err(Fault::new(Cause::UnknownResource, format!("there is no resource named {name:?}; use {ours}"))
                .about(subject));
        }
        let known = BUILT_IN.iter().map(|(known, ..)| *known).chain(self.site.iter().map(|resource| &*resource.name));
        Err(Fault::unknown(Cause::UnknownResource, "resource", name, known).about(subject))
    }

    pub fn parse(&self, attribute: &str, name: &str, text: &str) -> Result<Value, Fault> {
        let kind = self.kind(attribute, name)?;
        kind.parse(text).ok_or_else(|| kind.refusal(name, text).about(format!("{attribute}.{name}")))
    }

    /// A total, typed as its resource.
    pub fn value(&self, name: &str, amount: u64) -> Value {
        match self.find(name) {
            Some((Kind::Size, _)) => Value::Size(crate::value::Size::exact(amount)),
            Some((Kind::Decimal, _)) => Value::Decimal(0).with_amount(amount),
            Some((Kind::Duration, _)) => Value::Duration(amount),
            _ => Value::count(amount),
        }
    }
}
