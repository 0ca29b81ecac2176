//! Keeping one copy of what many jobs have in common.

use crate::Name;
use crate::access::Identity;
use crate::demand::Demand;
use crate::job::Job;
use crate::pairs::Pairs;
use crate::resource::Resources;
use crate::value::Value;
use foldhash::HashSet;
use std::hash::Hash;
use std::sync::Arc;

/// A pool that grows past this starts afresh, which costs only some sharing.
const MOST_KEPT: usize = 16_384;

#[derive(Default)]
pub struct Pool {
    names: HashSet<Name>,
    owners: HashSet<Arc<Identity>>,
    demands: HashSet<Arc<Demand>>,
    settings: HashSet<Pairs<&'static str>>,
}

fn shared<T: Clone + Eq + Hash>(known: &mut HashSet<T>, item: &T) -> T {
    known.get(item).cloned().unwrap_or_else(|| {
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.insert(item.clone());
        item.clone()
    })
}

impl Pool {
    fn resources(&mut self, resources: &Resources) -> Resources {
        let mut name = |name: &Name| shared(&mut self.names, name);
        resources
            .iter()
            .map(|(own, value)| {
                (name(own), value.as_text().map_or_else(|| value.clone(), |text| Value::Text(name(text))))
            })
            .collect()
    }

    /// Leaves the job equal to what it was, but for the order of its settings.
    pub fn compact(&mut self, job: &mut Job) {
        for name in [&mut job.group, &mut job.queue, &mut job.first_queue, &mut job.folder] {
            *name = shared(&mut self.names, name);
        }
        (job.owner, job.demand) = (shared(&mut self.owners, &job.owner), shared(&mut self.demands, &job.demand));
        let asked = job.settings.resources("Resource_List");
        let is_as_asked = *asked == job.resources;
        let asked = self.resources(asked);
        job.resources = if is_as_asked { asked.clone() } else { self.resources(&job.resources) };
        if !asked.is_empty() {
            job.settings.set("Resource_List", Value::Resources(asked));
        }
        let is_its_own = |name: &str, value: &Value| match name {
            "Output_Path" | "Error_Path" => {
                value.as_text().is_some_and(|path| !path.ends_with('/') && !path.starts_with("/dev/"))
            }
            name => matches!(name, "Job_Name" | "Resource_List" | "comment" | "Execution_Time" | "job_arguments"),
        };
        job.settings.share(is_its_own, |common| shared(&mut self.settings, &common));
    }
}
