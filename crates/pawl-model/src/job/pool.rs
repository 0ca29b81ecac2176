//! Keeping one copy of what many jobs have in common.

use crate::Name;
use crate::access::Identity;
use crate::job::Job;
use crate::request::Demand;
use crate::value::{Pairs, Value};
use foldhash::HashSet;
use std::hash::Hash;
use std::sync::Arc;

/// A pool that grows past this starts afresh, which costs only some sharing.
pub const MOST_KEPT: usize = 16_384;

#[derive(Default)]
pub struct Pool {
    names: HashSet<Name>,
    owners: HashSet<Arc<Identity>>,
    demands: HashSet<Arc<Demand>>,
    settings: HashSet<Pairs<&'static str>>,
}

/// Replaces an item with the equal one that is known.
fn share<T: Clone + Eq + Hash>(known: &mut HashSet<T>, item: &mut T) {
    if let Some(equal) = known.get(item) {
        return item.clone_from(equal);
    }
    if known.len() >= MOST_KEPT {
        known.clear();
    }
    known.insert(item.clone());
}

impl Pool {
    /// Leaves the job equal to what it was, but for the order of its settings.
    pub fn compact(&mut self, job: &mut Job) {
        share(&mut self.owners, &mut job.owner);
        share(&mut self.demands, &mut job.demand);
        self.compact_the_rest(job);
    }

    /// For a job whose owner and demand are already shared.
    pub fn compact_the_rest(&mut self, job: &mut Job) {
        let mut share_name = |name: &mut Name| share(&mut self.names, name);
        [&mut job.group, &mut job.queue, &mut job.first_queue, &mut job.folder].into_iter().for_each(&mut share_name);
        let mut asked = job.settings.resources_mut("Resource_List");
        asked.iter_mut().flat_map(|asked| asked.texts_mut()).for_each(&mut share_name);
        match asked {
            Some(asked) if *asked == job.resources => job.resources = asked.clone(),
            _ => job.resources.texts_mut().for_each(share_name),
        }
        let is_its_own = |name: &str, value: &Value| match name {
            "Output_Path" | "Error_Path" => {
                value.as_text().is_some_and(|path| !path.ends_with('/') && !path.starts_with("/dev/"))
            }
            name => matches!(name, "Job_Name" | "Resource_List" | "comment" | "Execution_Time" | "job_arguments"),
        };
        job.settings.share(is_its_own, |common| share(&mut self.settings, common));
    }
}
