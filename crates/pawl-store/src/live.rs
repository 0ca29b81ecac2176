//! The body of a job that has not ended.
//!
//! A million jobs may wait, and their few owners and demands are most of what there is to decode at a restart. So the
//! body of a waiting job is a list of its owner's body, its demand's, and the job without them. Any other is the job.

use crate::Result;
use crate::body;
use foldhash::HashMap;
use pawl_model::access::Identity;
use pawl_model::demand::Demand;
use pawl_model::job::{Job, State};
use serde::de::DeserializeOwned;
use serde_bytes::Bytes;
use std::sync::Arc;

/// How MessagePack begins a list of three. A job is a map.
const IN_PARTS: u8 = 0x93;
/// A reader that knows more bodies than this starts afresh, which costs only some sharing.
const MOST_KNOWN: usize = 16_384;

pub fn encode(job: &Job) -> Result<Vec<u8>> {
    if job.state != State::Waiting {
        return body::encode(job);
    }
    let (owner, demand) = (body::encode(&job.owner)?, body::encode(&job.demand)?);
    let rest = Job { owner: Arc::default(), demand: Arc::default(), ..job.clone() };
    body::encode(&(Bytes::new(&owner), Bytes::new(&demand), rest))
}

/// The waiting jobs that it decodes share their equal owners and demands.
#[derive(Default)]
pub struct Reader {
    owners: HashMap<Box<[u8]>, Arc<Identity>>,
    demands: HashMap<Box<[u8]>, Arc<Demand>>,
}

impl Reader {
    pub fn decode(&mut self, stored: &[u8]) -> Result<Job> {
        if stored.first() != Some(&IN_PARTS) {
            return body::decode(stored);
        }
        let (owner, demand, mut job): (&[u8], &[u8], Job) = body::decode(stored)?;
        (job.owner, job.demand) = (decode_once(&mut self.owners, owner)?, decode_once(&mut self.demands, demand)?);
        Ok(job)
    }
}

fn decode_once<T: DeserializeOwned>(known: &mut HashMap<Box<[u8]>, Arc<T>>, stored: &[u8]) -> Result<Arc<T>> {
    if let Some(found) = known.get(stored) {
        return Ok(found.clone());
    }
    if known.len() >= MOST_KNOWN {
        known.clear();
    }
    let decoded: Arc<T> = body::decode(stored)?;
    known.insert(stored.into(), decoded.clone());
    Ok(decoded)
}
