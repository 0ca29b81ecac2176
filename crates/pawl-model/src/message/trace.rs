//! What the logs say of jobs, for `tracejob`.

use crate::id::JobRef;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceQuery {
    pub jobs: Vec<JobRef>,
    /// 1 reads only today's files.
    pub days: u64,
    pub sources: Vec<LogSource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LogSource {
    Server,
    Node,
    Accounting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    /// The date and time as the log has them, in its writer's time zone.
    pub stamp: String,
    pub source: LogSource,
    /// PBS's mask of event types.
    pub event_type: u32,
    pub is_from_hook: bool,
    pub job: JobRef,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    /// The oldest first.
    pub lines: Vec<LogLine>,
    /// A limit was reached, so lines may be missing.
    pub is_truncated: bool,
    /// Each folder of logs that could not be read, and why.
    pub failures: Vec<(LogSource, String)>,
}
