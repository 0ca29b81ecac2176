//! `preempt_targets`: the jobs that one job may preempt.

use crate::Name;
use crate::attribute::{Catalog, Resource};
use crate::fault::Fault;
use crate::value::Value;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum PreemptTarget {
    Nobody,
    Queue(Name),
    /// The jobs that ask for just so much of a resource, or for this value.
    Resource(Name, Value),
}

impl PreemptTarget {
    /// A queue need not exist, since a default may name one that is made later.
    pub(super) fn parse_list(text: &str, catalog: &Catalog) -> Result<Vec<Self>, Fault> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(vec![Self::Nobody]);
        }
        let parse = |item: &str| {
            let (name, value) = item.trim().split_once('=').filter(|(_, value)| !value.is_empty())?;
            if name.eq_ignore_ascii_case("queue") {
                return Some(Self::Queue(value.into()));
            }
            let (_, resource) = name.split_once('.').filter(|(list, _)| list.eq_ignore_ascii_case("Resource_List"))?;
            Some(Self::Resource(resource.into(), catalog.find(resource)?.0.parse(value)?))
        };
        text.split(',').map(parse).collect::<Option<_>>().ok_or_else(|| {
            let expected = "NONE, or a list of queue=NAME and Resource_List.RESOURCE=VALUE";
            Fault::bad_value(Resource::PreemptTargets.name(), text, expected).about("Resource_List.preempt_targets")
        })
    }
}
