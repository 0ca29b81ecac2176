//! What a node holds a job to, besides the CPUs, memory and GPUs of its allocation.

use crate::attribute::Resource;
use crate::value::{Resources, Size, Value};
use serde::{Deserialize, Serialize};

/// None is no limit, and zero is a limit of zero. Times are in seconds and sizes in bytes.
///
/// It is stored and sent as a list of resources, so a reader skips a limit that it does not know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Resources", into = "Resources")]
pub struct Limits {
    pub walltime: Option<u64>,
    pub cpu_time: Option<u64>,
    pub virtual_memory: Option<u64>,
    pub process_cpu_time: Option<u64>,
    pub process_memory: Option<u64>,
    pub process_virtual_memory: Option<u64>,
    pub file_size: Option<u64>,
    pub nice: Option<i32>,
}

/// Scripts write a size of zero to ask for no particular amount.
impl From<Resources> for Limits {
    fn from(listed: Resources) -> Self {
        let size = |name: Resource| listed.amount(name).filter(|bytes| *bytes > 0);
        Self {
            walltime: listed.amount(Resource::Walltime),
            cpu_time: listed.amount(Resource::Cput),
            virtual_memory: size(Resource::Vmem),
            process_cpu_time: listed.amount(Resource::Pcput),
            process_memory: size(Resource::Pmem),
            process_virtual_memory: size(Resource::Pvmem),
            file_size: size(Resource::File),
            nice: if let Some(Value::Integer(nice)) = listed.get(Resource::Nice) {
                i32::try_from(*nice).ok()
            } else {
                None
            },
        }
    }
}

impl From<Limits> for Resources {
    fn from(limits: Limits) -> Self {
        let size = |bytes| Value::Size(Size::exact(bytes));
        let all = [
            (Resource::Walltime, limits.walltime.map(Value::Duration)),
            (Resource::Cput, limits.cpu_time.map(Value::Duration)),
            (Resource::Vmem, limits.virtual_memory.map(size)),
            (Resource::Pcput, limits.process_cpu_time.map(Value::Duration)),
            (Resource::Pmem, limits.process_memory.map(size)),
            (Resource::Pvmem, limits.process_virtual_memory.map(size)),
            (Resource::File, limits.file_size.map(size)),
            (Resource::Nice, limits.nice.map(|nice| Value::Integer(nice.into()))),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
