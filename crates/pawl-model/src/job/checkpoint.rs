//! When a job may be saved, and what is known of a saved one.

use crate::Name;
use crate::job::Usage;
use serde::{Deserialize, Serialize};

/// The `Checkpoint` attribute, in either dialect's words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CheckpointPolicy {
    pub is_allowed: bool,
    pub is_periodic: bool,
    /// The queue's `checkpoint_min` is the least.
    pub minutes: u64,
    pub counts_cpu_time: bool,
}

pub const CHECKPOINT_FORMS: &str =
    "none, enabled, shutdown, periodic, interval=MINUTES, or n, u, s, c[=MINUTES] or w[=MINUTES]";

impl CheckpointPolicy {
    pub fn parse(text: &str) -> Option<Self> {
        text.split(',').try_fold(Self::default(), |policy, item| {
            let (word, minutes) = item.split_once('=').unwrap_or((item, "0"));
            let periodic = Self { is_allowed: true, is_periodic: true, counts_cpu_time: word == "c", ..policy };
            match word {
                "n" | "none" | "u" if word == item => Some(policy),
                "s" | "shutdown" | "enabled" if word == item => Some(Self { is_allowed: true, ..policy }),
                "c" | "w" | "periodic" | "interval" => {
                    Some(Self { minutes: policy.minutes.max(minutes.parse::<u32>().ok()?.into()), ..periodic })
                }
                // Only the newest image is kept, which is all that can be resumed from.
                "depth" => minutes.parse::<u32>().ok().map(|_| policy),
                _ => None,
            }
        })
    }
}

/// A saved job. It lies on the node that made it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub node: Name,
    /// The job's own folder, which its processes expect to find again.
    pub scratch: String,
    /// The process number of its script, as that knows it.
    pub session: u32,
    pub usage: Usage,
}
