//! The one table of attributes. One line declares an attribute and the key by which code reads it.

mod job;
mod node;
mod queue;
mod scheduler;
mod server;
mod site;

pub use job::{JOB, JobKey, RESERVATION, ReservationKey};
pub use node::{NODE, NodeKey};
pub use queue::{QOS, QUEUE, QosKey, QueueKey};
pub use scheduler::{SCHEDULER, SchedulerKey};
pub use server::{SERVER, ServerKey};
pub use site::{HOOK, HookKey, RESOURCE, ResourceKey};

use super::{Attribute, AttributeKey, Support, key};
use crate::access::Rank;
use crate::attribute::RESOURCE_TYPES;
use crate::value::Kind;

const fn shown(name: &'static str, kind: Kind) -> Attribute {
    Attribute { name, kind, setter: None, while_running: false, support: Support::Works }
}

const fn user(name: &'static str, kind: Kind) -> Attribute {
    Attribute { setter: Some(Rank::User), ..shown(name, kind) }
}

const fn operator(name: &'static str, kind: Kind) -> Attribute {
    Attribute { setter: Some(Rank::Operator), ..shown(name, kind) }
}

const fn manager(name: &'static str, kind: Kind) -> Attribute {
    Attribute { setter: Some(Rank::Manager), ..shown(name, kind) }
}

impl Attribute {
    const fn live(self) -> Self {
        Self { while_running: true, ..self }
    }

    const fn kept(self, why: &'static str) -> Self {
        Self { support: Support::Kept(why), ..self }
    }

    const fn only(self, harmless: &'static str, why: &'static str) -> Self {
        Self { support: Support::Only(harmless, why), ..self }
    }

    const fn refused(self, why: &'static str) -> Self {
        Self { support: Support::Refused(why), ..self }
    }
}

/// Makes an object's table, and a type with one constant for each of its keys.
macro_rules! attributes {
    ($table:ident, $keys:ident:
     $($key:ident = $setter:ident($name:literal, $kind:ident $(($($of:tt)*))?) $(.$note:ident($($with:expr),*))*;)*) => {
        pub static $table: &[Attribute] = &[$($setter($name, Kind::$kind $(($($of)*))?) $(.$note($($with),*))*),*];

        pub struct $keys;

        impl $keys {
            $(pub const $key: AttributeKey<key::$kind> = AttributeKey::new($name);)*
        }
    };
}
use attributes;

const NO_PART: &str = "it tunes a part that Pawl does not have";
const NO_POLLING: &str = "Pawl acts on each change and has no cycle";
const LOGS: &str = "the logs have one level of detail";
const LICENCE: &str = "Pawl needs no licence";
const KEYS: &str = "a host is known by its key and its roles, and tells the server its own port";
const CREDENTIALS: &str = "Kerberos credentials are not handled";
const PROVISION: &str = "nodes are not provisioned or powered off";
const IDS: &str = "a job id is a number that never wraps and the name given to `pawl up`";
const DETECTED: &str = "each agent reports the size of its node";
const CHECKPOINT: &str = "images lie in mom_priv/checkpoint, and each job says whether it may be saved";
const HISTORY: &str = "ended jobs are kept in the history, for job_history_duration";
const SUBMIT_HOSTS: &str = "say who may submit from where with submit_hosts, acl_hosts and acl_users";
const PER_TASK: &str = "limits apply to whole jobs; use resources_max and resources_min";
