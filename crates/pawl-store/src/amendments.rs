//! Storing only what has changed of a job that has many dependencies, or of an array that has many ranges.
//!
//! Such a job changes once for each of them. Its row then stays as it is, and each later version is an object that
//! amends the one before. Once those outgrow the job, the row is written again and they are removed.

use crate::Result;
use crate::body::encode;
use crate::sql::{Database, Statement, sql};
use foldhash::HashMap;
use pawl_model::id::JobId;
use pawl_model::job::{Amendment, Job, State};
use std::sync::Arc;

const KIND: &str = "amendment";
/// A job with no more dependencies and ranges than this is always written whole.
const FEW_ITEMS: usize = 128;
/// How large a job's amendments may grow together, for each dependency or range that it has.
const BYTES_PER_ITEM: usize = 64;

/// Of the jobs that have amendments, or may get some.
pub struct Amendments(HashMap<JobId, Amended>);

#[derive(Default)]
struct Amended {
    /// The version that is stored. It is not known of a job that an earlier leader has amended.
    latest: Option<Arc<Job>>,
    count: u64,
    bytes: usize,
}

/// Names sort by job, and then by age.
fn name(id: JobId, sequence: u64) -> Vec<u8> {
    [id.number, id.index.map_or(0, |index| u64::from(index) + 1), sequence].map(u64::to_be_bytes).concat()
}

/// Those of the jobs from the first number up to, but not including, the last. Each job's oldest comes first.
pub fn read(database: &(dyn Database + 'static), from: i64, until: i64) -> Result<HashMap<JobId, Vec<Amendment>>> {
    let [from, until] = [from, until].map(|number| name(JobId::whole(number as u64), 0));
    let query = "SELECT body FROM objects WHERE kind = ?1 AND name >= ?2 AND name < ?3 ORDER BY name";
    let mut by_job: HashMap<JobId, Vec<Amendment>> = HashMap::default();
    for amendment in database.bodies::<Amendment>(sql!(query, KIND, from, until))? {
        by_job.entry(amendment.job()).or_default().push(amendment);
    }
    Ok(by_job)
}

impl Amendments {
    pub fn load(database: &(dyn Database + 'static)) -> Result<Self> {
        let amended = read(database, 0, i64::MAX)?.into_iter();
        Ok(Self(amended.map(|(id, all)| (id, Amended { count: all.len() as u64, ..Amended::default() })).collect()))
    }

    /// Adds the statement that stores a new version as an amendment. If it returns false, the job must be written whole.
    pub fn try_amend(&mut self, statements: &mut Vec<Statement<'_>>, job: &Arc<Job>) -> Result<bool> {
        let Amended { latest, count, bytes } = self.0.remove(&job.id).unwrap_or_default();
        let items = job.dependencies.len() + job.array.as_ref().map_or(0, |array| array.span_count());
        if job.state == State::Waiting && items > FEW_ITEMS {
            let amendment = latest.and_then(|old| Amendment::between(&old, job));
            let body = amendment.as_ref().map(encode).transpose()?;
            let latest = Some(job.clone());
            if let Some(body) = body.filter(|body| bytes + body.len() <= items * BYTES_PER_ITEM) {
                self.0.insert(job.id, Amended { latest, count: count + 1, bytes: bytes + body.len() });
                statements.push(sql!("INSERT INTO objects VALUES (?1, ?2, ?3)", KIND, name(job.id, count), body));
                return Ok(true);
            }
            self.0.insert(job.id, Amended { latest, ..Amended::default() });
        }
        if count > 0 {
            let remove = "DELETE FROM objects WHERE kind = ?1 AND name >= ?2 AND name < ?3";
            statements.push(sql!(remove, KIND, name(job.id, 0), name(job.id, count)));
        }
        Ok(false)
    }
}
