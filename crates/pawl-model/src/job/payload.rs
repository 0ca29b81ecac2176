//! A job's script, variables and arguments.

use super::Job;
use crate::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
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

impl Job {
    /// The name and value of each variable that it was submitted with, or that `qalter` has set since.
    pub fn variables<'a>(&'a self, payload: &'a Payload) -> impl Iterator<Item = [&'a [u8]; 2]> + Clone {
        let altered = self.spec.execution.altered_variables.iter().filter_map(|pair| pair.split_once('='));
        let altered = altered.map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        let replaced: HashSet<&[u8]> = altered.clone().map(|[name, _]| name).collect();
        let submitted = payload.variables.iter().map(|(name, value)| [name.as_slice(), value.as_slice()]);
        submitted.filter(move |pair| !replaced.contains(pair[0])).chain(altered)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// Without one, the first argument is the command to run. The starts of an array share it.
    pub script: Option<Arc<Bytes>>,
    pub arguments: Vec<Bytes>,
}
