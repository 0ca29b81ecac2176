//! Taking a listing of jobs from the server a part at a time, so that a client never holds all of it.

use crate::{Client, ClientError};
use pawl_model::id::JobId;
use pawl_model::message::{Entry, JobQuery, JobView, ListingPart};

/// A listing, or the part of one that was asked for.
#[derive(Default)]
pub struct Listed {
    pub entries: Vec<Entry>,
    /// In place of the entries, if the query asked for rows. Each has its job's queue rank.
    pub rows: Vec<(u64, String)>,
    /// The part goes on with an array, after this element.
    pub after: Option<JobId>,
    /// What is left of it, in order.
    pub rest: Vec<ListingPart>,
}

impl Listed {
    /// The part ends within an array, with this element.
    pub fn until(&self) -> Option<JobId> {
        self.rest.first()?.after()
    }
}

pub struct Parts {
    query: JobQuery,
    /// The next one last.
    left: Vec<ListingPart>,
}

impl Parts {
    pub fn of(query: JobQuery) -> Self {
        Self { query, left: vec![ListingPart::Targets(0)] }
    }

    /// The next part, if one is left.
    pub fn fetch(&mut self, client: &mut Client) -> Result<Option<Listed>, ClientError> {
        let Some(part) = self.left.pop() else { return Ok(None) };
        let listed = client.list(JobQuery { part: Some(part), ..self.query.clone() })?;
        self.left.extend(listed.rest.iter().rev().cloned());
        Ok(Some(listed))
    }
}

impl Client {
    /// Each job that is found, once. A target that is refused is passed over.
    pub fn for_each_job(&mut self, query: JobQuery, mut take: impl FnMut(JobView)) -> Result<(), ClientError> {
        let mut parts = Parts::of(query);
        while let Some(Listed { entries, after, .. }) = parts.fetch(self)? {
            let repeated = usize::from(after.is_some());
            entries.into_iter().skip(repeated).flat_map(|entry| entry.found).for_each(&mut take);
        }
        Ok(())
    }
}
