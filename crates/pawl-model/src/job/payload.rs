//! A job's script, variables and arguments.

use crate::Bytes;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The parts of a job that stay on disk, and that only its owner and managers may read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload {
    pub program: Program,
    pub variables: Vec<(Bytes, Bytes)>,
    /// The command line of `qsub`.
    pub submit_arguments: String,
}

impl Payload {
    /// About how many bytes of memory it takes.
    pub fn size(&self) -> u64 {
        let words = self.variables.iter().flat_map(|(name, value)| [name, value]).chain(&self.program.arguments);
        let script = self.program.script.as_ref().map_or(0, |script| script.len());
        (script + self.submit_arguments.len() + words.map(|word| 56 + word.len()).sum::<usize>()) as u64
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// Without one, the first argument is the command to run. The starts of an array share it.
    pub script: Option<Arc<Bytes>>,
    pub arguments: Vec<Bytes>,
}
