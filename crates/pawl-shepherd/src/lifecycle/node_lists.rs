//! Keeping a job's node file, and the lists beside it, free of the nodes that the job has released.

use super::phase::Phase;
use super::shepherd::Shepherd;
use crate::launch::spawn::spawn_helper;
use crate::launch::{aux_file, job_folder};
use crate::process::fork::HELPER_SECONDS;
use nix::unistd::Pid;
use pawl_model::Name;
use pawl_model::message::Report;
use std::collections::HashSet;
use std::sync::Arc;

/// Each order names all the nodes released so far, so their number tells one version of the lists from another.
#[derive(Default)]
pub struct NodeLists {
    ordered: usize,
    written: usize,
    /// The helper at work, and the version that it writes.
    writer: Option<(Pid, usize)>,
    /// The released hosts that the record has.
    recorded: HashSet<Name>,
}

impl Shepherd<'_> {
    pub fn unlist(&mut self, released: &[Name]) {
        if released.len() > self.node_lists.ordered {
            self.node_lists.ordered = released.len();
            let new = released.iter().filter(|host| self.node_lists.recorded.insert(Name::clone(host)));
            let new = Vec::from_iter(new.cloned());
            self.reporter.record_release(new);
            let released: HashSet<&Name> = released.iter().collect();
            let kept = self.spec.launch.ranks.iter().filter(|entry| !released.contains(&entry.host));
            self.spec.launch.ranks = Arc::from_iter(kept.cloned());
            aux_file::write(self.spec);
            self.run_resize_hooks(&released);
        } else if self.node_lists.written > 0 {
            // The server has missed the report, or lost it in a restart.
            self.report_node_lists();
        }
    }

    /// Until the job has begun, its first child may still be writing the same files.
    pub fn write_node_lists_if_due(&mut self) {
        let NodeLists { ordered, written, writer, .. } = self.node_lists;
        if written == ordered || writer.is_some() || !matches!(self.phase, Phase::Running { .. } | Phase::Sister) {
            return;
        }
        let spec = &*self.spec;
        let helper = spawn_helper(spec, &self.owner, &[], |_| {
            nix::unistd::alarm::set(HELPER_SECONDS);
            // The folder is the owner's, who may have removed it.
            let _ = job_folder::rewrite_node_lists(spec);
        });
        self.node_lists.writer = helper.ok().map(|pid| (pid, ordered));
    }

    pub fn on_helper_ended(&mut self, pid: Pid) {
        if let Some((_, version)) = self.node_lists.writer.take_if(|(writer, _)| *writer == pid) {
            self.node_lists.written = version;
            self.report_node_lists();
        }
    }

    fn report_node_lists(&mut self) {
        self.reporter.tell(&Report::Unlisted(self.spec.launch.run, self.node_lists.written));
    }
}
