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
    /// Used up from the `resources_available` of a queue or the server: licences.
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

macro_rules! built_in {
    ($($variant:ident = ($name:literal, $kind:expr, $role:expr);)*) => {
        /// A built-in resource. Lists of resources take one of these, or the name of one that a site has defined.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Resource {
            $($variant),*
        }

        /// In the order of [`Resource`].
        static BUILT_IN: &[(&str, Kind, Role)] = &[$(($name, $kind, $role)),*];

        impl Resource {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }
    };
}

built_in! {
    Ncpus = ("ncpus", SLOT_COUNT, Role::Takes);
    Mem = ("mem", Kind::Size, Role::Takes);
    Vmem = ("vmem", Kind::Size, Role::Takes);
    Ngpus = ("ngpus", SLOT_COUNT, Role::Takes);
    Naccelerators = ("naccelerators", Kind::Count, Role::Takes);
    AcceleratorMemory = ("accelerator_memory", Kind::Size, Role::Takes);
    Hbmem = ("hbmem", Kind::Size, Role::Takes);
    Accelerator = ("accelerator", Kind::Flag, Role::Needs);
    AcceleratorModel = ("accelerator_model", Kind::Text, Role::Needs);
    GpuModel = ("gpu_model", Kind::Text, Role::Needs);
    GpuMem = ("gpu_mem", Kind::Size, Role::Needs);
    Arch = ("arch", Kind::Word, Role::Needs);
    Host = ("host", Kind::Word, Role::Needs);
    Vnode = ("vnode", Kind::Word, Role::Needs);
    Vntype = ("vntype", Kind::List, Role::Needs);
    Mpiprocs = ("mpiprocs", SLOT_COUNT, Role::Shapes);
    Ompthreads = ("ompthreads", SLOT_COUNT, Role::Shapes);
    Select = ("select", Kind::Text, Role::JobWide);
    Place = ("place", Kind::Word, Role::JobWide);
    Nodes = ("nodes", Kind::Word, Role::JobWide);
    Neednodes = ("neednodes", Kind::Word, Role::JobWide);
    Nodect = ("nodect", Kind::Count, Role::JobWide);
    Procs = ("procs", Kind::Count, Role::JobWide);
    Procct = ("procct", Kind::Count, Role::JobWide);
    Gpus = ("gpus", SLOT_COUNT, Role::JobWide);
    Feature = ("feature", Kind::Word, Role::JobWide);
    Naccesspolicy = ("naccesspolicy", Kind::OneOf(&["shared", "singlejob", "singleuser"]), Role::JobWide);
    Qos = ("qos", Kind::Word, Role::JobWide);
    Partition = ("partition", Kind::Word, Role::JobWide);
    Hostlist = ("hostlist", Kind::Word, Role::JobWide);
    Nodeset = ("nodeset", Kind::Word, Role::JobWide);
    Flags = ("flags", Kind::OneOf(&["preemptee"]), Role::JobWide);
    PreemptTargets = ("preempt_targets", Kind::Text, Role::JobWide);
    Nmatchpolicy = ("nmatchpolicy", Kind::OneOf(&["exactnode"]), Role::JobWide);
    Tpn = ("tpn", Kind::Between(1, bounds::SLOTS as i64), Role::JobWide);
    Opsys = ("opsys", Kind::Word, Role::JobWide);
    Os = ("os", Kind::Word, Role::JobWide);
    Var = ("var", Kind::Text, Role::JobWide);
    SoftWalltime = ("soft_walltime", Kind::Duration, Role::JobWide);
    MinWalltime = ("min_walltime", Kind::Duration, Role::JobWide);
    MaxWalltime = ("max_walltime", Kind::Duration, Role::JobWide);
    Walltime = ("walltime", Kind::Duration, Role::JobWide);
    Cput = ("cput", Kind::Duration, Role::JobWide);
    Pcput = ("pcput", Kind::Duration, Role::JobWide);
    Pmem = ("pmem", Kind::Size, Role::JobWide);
    Pvmem = ("pvmem", Kind::Size, Role::JobWide);
    File = ("file", Kind::Size, Role::JobWide);
    Nice = ("nice", Kind::Between(-20, 19), Role::JobWide);
    Wd = ("wd", Kind::Flag, Role::JobWide);
    Prologue = ("prologue", Kind::Text, Role::JobWide);
    Epilogue = ("epilogue", Kind::Text, Role::JobWide);
    Software = ("software", Kind::Text, Role::JobWide);
    Site = ("site", Kind::Text, Role::JobWide);
    Other = ("other", Kind::Text, Role::JobWide);
}

impl Resource {
    pub fn is(self, name: &str) -> bool {
        self.name() == name
    }

    /// The total of a job that a limit on this name is compared with.
    pub fn counted_for(name: &str) -> &str {
        match Self::named(name) {
            Some(Self::Nodes) => Self::Nodect.name(),
            Some(Self::Procs | Self::Procct) => Self::Ncpus.name(),
            Some(Self::Gpus) => Self::Ngpus.name(),
            _ => name,
        }
    }
}

impl AsRef<str> for Resource {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl From<Resource> for Name {
    fn from(resource: Resource) -> Self {
        resource.name().into()
    }
}

/// Resources of other systems that a job may not ask for unless the site defines them, with the reason.
pub const REFUSED_RESOURCES: &[(&[&str], &str)] = &[
    (&["deadline", "signal", "termsig"], "this Moab extension is not honoured"),
    (&["ddisk"], "disk is scheduled only as a resource that the site defines"),
    (&["pref", "reqattr"], "ask for a node's properties with feature, or for its resources in select"),
    (&["trl"], "a job has one size, though min_walltime lets its time shrink"),
    (&["minwclimit"], "give it to qsub, or give min_walltime and max_walltime"),
    (&["advres", "gres"], "give it to qsub, which reads it as a queue or as a resource of that name"),
    (&["aoe", "eoe", "cpuclock", "mics"], "nodes are not provisioned or tuned for a job"),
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
    /// One of [`RESOURCE_TYPES`].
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

    /// Only operators and managers may ask for it.
    pub fn is_protected(&self) -> bool {
        self.flags.contains(['r', 'i'])
    }

    /// Only they may see it.
    pub fn is_invisible(&self) -> bool {
        self.flags.contains('i')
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
        use Resource::{
            Flags, GpuMem, GpuModel, Hostlist, Ngpus, Nmatchpolicy, Nodeset, Opsys, Os, Partition, PreemptTargets, Qos,
            Tpn, Var,
        };
        Resource::named(name).is_some_and(|known| {
            !matches!(known, Ngpus | GpuModel | GpuMem | Qos | Partition | Hostlist | Nodeset | Flags)
                && !matches!(known, Nmatchpolicy | Tpn | Opsys | Os | Var | PreemptTargets)
        })
    }

    pub fn site_resource(&self, name: &str) -> Option<&SiteResource> {
        self.site.iter().find(|resource| *resource.name == *name)
    }

    pub fn find(&self, name: &str) -> Option<(Kind, Role)> {
        let built_in =
            Resource::named(name).map(|known| &BUILT_IN[known as usize]).map(|(_, kind, role)| (*kind, *role));
        self.site_resource(name)
            .filter(|_| !Resource::Ngpus.is(name))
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
