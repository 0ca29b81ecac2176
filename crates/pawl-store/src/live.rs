//! The body of a job that has not ended.
//!
//! A million jobs may wait, and their owners and specs, which repeat, are most of what there is to decode at a restart. So
//! the body of a waiting job is a list of its packed owner, its packed spec, and the rest. Any other is the job.

use crate::{Result, body};
use foldhash::HashMap;
use pawl_model::access::Identity;
use pawl_model::id::JobId;
use pawl_model::job::{
    Accrual, Array, Conventions, Dependencies, FailureHistory, Holds, Image, Job, JobSpec, MOST_KEPT, Pool, State,
};
use pawl_model::{Name, Time, is_default};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use std::sync::Arc;

/// How MessagePack begins a list of three. A job is a map.
pub const IN_PARTS: u8 = 0x93;

/// The compiler holds its fields to those of [`Job`].
#[derive(Serialize, Deserialize)]
#[serde(remote = "Job")]
struct Rest {
    #[serde(skip)]
    owner: Arc<Identity>,
    #[serde(skip)]
    spec: Arc<JobSpec>,
    id: JobId,
    queue_rank: u64,
    queue: Name,
    first_queue: Name,
    folder: Name,
    conventions: Conventions,
    created: Time,
    modified: Time,
    queued: Time,
    eligible: Option<Time>,
    state: State,
    #[serde(default, skip_serializing_if = "is_default")]
    holds: Holds,
    #[serde(default, skip_serializing_if = "is_default")]
    not_before: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    accrual: Option<Box<Accrual>>,
    #[serde(default, skip_serializing_if = "is_default")]
    dependencies: Dependencies,
    #[serde(default, skip_serializing_if = "is_default")]
    awaited: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    awaits_hooks: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    awaits_victims: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    attempts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    failure_history: Option<Box<FailureHistory>>,
    #[serde(default, skip_serializing_if = "is_default")]
    array: Option<Box<Array>>,
    #[serde(default, skip_serializing_if = "is_default")]
    image: Option<Box<Image>>,
    #[serde(default, skip_serializing_if = "is_default")]
    comment: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    explained_holds: Holds,
    #[serde(default, skip_serializing_if = "is_default")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct PartsToWrite<'a>(&'a Bytes, &'a Bytes, #[serde(with = "Rest")] &'a Job);

#[derive(Deserialize)]
struct ReadParts<'a>(&'a [u8], &'a [u8], #[serde(with = "Rest")] Job);

pub fn encode(job: &Job) -> Result<Vec<u8>> {
    if job.state != State::Waiting {
        return body::encode(job);
    }
    let owner = body::pack(&job.owner)?;
    let spec = body::pack(&job.spec)?;
    body::encode(&PartsToWrite(Bytes::new(&owner), Bytes::new(&spec), job))
}

/// The jobs that it decodes share what they have in common.
#[derive(Default)]
pub struct Reader {
    pool: Pool,
    owners: HashMap<Box<[u8]>, Arc<Identity>>,
    specs: HashMap<Box<[u8]>, Arc<JobSpec>>,
}

impl Reader {
    pub fn decode(&mut self, stored: &[u8]) -> Result<Job> {
        if stored.first() != Some(&IN_PARTS) {
            let mut job = body::decode(stored)?;
            self.pool.compact(&mut job);
            return Ok(job);
        }
        let ReadParts(owner, spec, mut job) = body::decode(stored)?;
        job.owner = unpack_once(&mut self.owners, owner, |_| {})?;
        job.spec = unpack_once(&mut self.specs, spec, |spec| self.pool.compact_spec(spec))?;
        self.pool.compact_names(&mut job);
        Ok(job)
    }
}

fn unpack_once<T: DeserializeOwned>(
    known: &mut HashMap<Box<[u8]>, Arc<T>>,
    packed: &[u8],
    compact: impl FnOnce(&mut T),
) -> Result<Arc<T>> {
    if let Some(found) = known.get(packed) {
        return Ok(found.clone());
    }
    if known.len() >= MOST_KEPT {
        known.clear();
    }
    let mut unpacked = body::unpack(packed)?;
    compact(&mut unpacked);
    let unpacked = Arc::new(unpacked);
    known.insert(packed.into(), unpacked.clone());
    Ok(unpacked)
}
