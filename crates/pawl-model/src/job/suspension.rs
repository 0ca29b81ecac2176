//! What a suspended job gives up, and what stays assigned to it.

use super::Job;
use crate::Name;
use crate::attribute::Resource;
use crate::value::Resources;

/// Whether a suspended job gives a resource back to its queue and the server. `released` is
/// `restrict_res_to_release_on_suspend`. Its processes keep their GPUs whatever that says.
pub fn is_released(released: &[Name], resource: &str) -> bool {
    !Resource::Ngpus.is(resource) && (released.is_empty() || released.iter().any(|name| **name == *resource))
}

impl Job {
    /// Sums over its nodes, and what it has of its queue and the server.
    fn assigned(&self, is_meant: impl Fn(&str) -> bool) -> Resources {
        let mut sum = Resources::default();
        let Some(run) = self.running() else { return sum };
        let on_nodes = run.allocation.chunks().iter().flat_map(|chunk| chunk.takes.iter());
        for (name, value) in on_nodes.chain(self.spec.demand.pooled.iter()) {
            if is_meant(name) {
                sum.accumulate(name, value, 1);
            }
        }
        sum
    }

    /// What its queue and the server go on counting for it, if it is suspended under this list.
    pub fn kept_if_suspended(&self, released: &[Name]) -> Resources {
        self.assigned(|name| !is_released(released, name))
    }

    /// The rest.
    pub fn released_if_suspended(&self, released: &[Name]) -> Resources {
        self.assigned(|name| is_released(released, name))
    }
}
