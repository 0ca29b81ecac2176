//! Whether a shepherd may take another job. Starting this program costs more than a short job does, so a shepherd waits
//! for the same user's next job, unless the last one has left anything in the process that the next could notice.

use crate::record::Spec;
use crate::usage;
use rustix::process::{WaitOptions, wait};

#[derive(Default)]
pub struct Reuse {
    /// The size of the largest child when it was last judged.
    largest_child: u64,
}

impl Reuse {
    pub fn is_possible_after(&mut self, spec: &Spec) -> bool {
        // Such jobs may have moved the shepherd to a mount namespace of their own.
        let has_mounts = spec.launch.local_scratch.is_some() || spec.launch.resumes.is_some();
        let has_children = wait(WaitOptions::NOHANG).is_ok();
        !has_mounts && !has_children && self.were_children_small()
    }

    /// The kernel never forgets the largest child. Every job starts as a copy of its shepherd, so a child that was no
    /// larger than the shepherd does not distort the next job's memory.
    fn were_children_small(&mut self) -> bool {
        let largest = usage::reaped().largest;
        if largest == self.largest_child {
            return true;
        }
        self.largest_child = largest;
        let own = procfs::process::Process::myself().and_then(|own| own.statm());
        own.is_ok_and(|own| largest <= own.resident * procfs::page_size())
    }
}
