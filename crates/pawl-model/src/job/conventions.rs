//! The choices that the dialect of `qsub` makes for a job.

use crate::{Dialect, is_default};
use serde::{Deserialize, Serialize};

/// Where the two dialects run a job differently, the choice made at submission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conventions {
    /// Elements are named `NAME-INDEX`, and `-INDEX` ends the names of their files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dashed_elements: bool,
    /// Output sent to a folder is named `NAME.oNUMBER` there, not `ID.OU`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folder_output_by_name: bool,
    /// `ncpus=N` gives N lines in the node file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank_per_cpu: bool,
    /// A `nodes=` that no nodes could meet is refused, not left waiting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refuse_unplaceable: bool,
    /// Seconds from SIGTERM to SIGKILL on deletion and at a limit, unless `kill_delay` is set.
    pub delete_grace: u8,
}

impl Conventions {
    /// The one that the job was submitted in.
    pub fn dialect(self) -> Dialect {
        if self.rank_per_cpu { Dialect::Torque } else { Dialect::OpenPbs }
    }
}
