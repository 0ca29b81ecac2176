//! Keeping one copy of what many jobs have in common.

use super::{Execution, Files, Job, JobSpec, Mail, Payer, Scheduling};
use crate::Name;
use crate::access::Identity;
use crate::attribute::JobKey;
use crate::request::Demand;
use crate::value::{Pairs, Value};
use foldhash::HashSet;
use std::hash::Hash;
use std::sync::Arc;

/// A pool that grows past this starts afresh, which costs only some sharing.
pub const MOST_KEPT: usize = 16_384;
/// A pool keeps what it has seen after the jobs are gone, so it takes nothing from a job larger than this.
const LARGEST_SPEC: u64 = 8192;

#[derive(Default)]
pub struct Pool {
    names: HashSet<Name>,
    owners: HashSet<Arc<Identity>>,
    payers: HashSet<Arc<Payer>>,
    demands: HashSet<Arc<Demand>>,
    schedulings: HashSet<Arc<Scheduling>>,
    executions: HashSet<Arc<Execution>>,
    files: HashSet<Arc<Files>>,
    mails: HashSet<Arc<Mail>>,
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

/// Whether an attribute is likely to differ between jobs that are otherwise alike.
fn is_distinctive(name: &str, value: &Value) -> bool {
    if [JobKey::OUTPUT_PATH.name, JobKey::ERROR_PATH.name].contains(&name) {
        return value.as_text().is_some_and(|path| !path.ends_with('/') && !path.starts_with("/dev/"));
    }
    [JobKey::JOB_NAME.name, JobKey::RESOURCE_LIST.name, JobKey::EXECUTION_TIME.name, JobKey::JOB_ARGUMENTS.name]
        .contains(&name)
}

impl Pool {
    /// Leaves the job equal to what it was, but for the order of its attributes.
    pub fn compact(&mut self, job: &mut Job) {
        share(&mut self.owners, &mut job.owner);
        self.compact_names(job);
        // A spec that is held elsewhere too has been through here.
        if let Some(spec) = Arc::get_mut(&mut job.spec) {
            self.compact_spec(spec);
        }
    }

    pub fn compact_names(&mut self, job: &mut Job) {
        for name in [&mut job.queue, &mut job.first_queue, &mut job.folder] {
            if name.len() as u64 <= LARGEST_SPEC {
                share(&mut self.names, name);
            }
        }
    }

    pub fn compact_spec(&mut self, spec: &mut JobSpec) {
        if spec.size() > LARGEST_SPEC {
            return;
        }
        share(&mut self.payers, &mut spec.payer);
        share(&mut self.demands, &mut spec.demand);
        share(&mut self.schedulings, &mut spec.scheduling);
        share(&mut self.executions, &mut spec.execution);
        share(&mut self.files, &mut spec.files);
        share(&mut self.mails, &mut spec.mail);
        if let Some(Value::Text(name)) = spec.as_written.value(JobKey::JOB_NAME) {
            spec.name = name.clone();
        }
        let mut asked = spec.as_written.resources_mut(JobKey::RESOURCE_LIST);
        for text in asked.iter_mut().flat_map(|asked| asked.texts_mut()) {
            share(&mut self.names, text);
        }
        match asked {
            Some(asked) if *asked == spec.resources => spec.resources = asked.clone(),
            _ => {
                for text in spec.resources.texts_mut() {
                    share(&mut self.names, text);
                }
            }
        }
        spec.as_written.share(is_distinctive, |common| share(&mut self.settings, common));
    }
}
