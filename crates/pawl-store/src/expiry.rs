//! Removing old history and receipts, a little at each commit.

use crate::sql::{Database, sql};
use crate::{Result, changes};
use pawl_model::Time;
use pawl_model::message::Change;

/// How many jobs a commit of nothing else removes.
const SWEEP: i64 = 500;
/// Any other commit removes these, and a few more than it adds. So expiry keeps up, and takes little of a busy server.
const LEAST: i64 = 25;

/// The times before which they are still to be removed.
#[derive(Default)]
pub struct Expiry {
    history: Option<Time>,
    receipts: Option<Time>,
}

impl Expiry {
    pub fn is_due(&self) -> bool {
        self.history.or(self.receipts).is_some()
    }

    /// Before the changes are stored: they then fill the pages that this frees, and each is written only once.
    pub fn sweep(&mut self, database: &(dyn Database + 'static), changes: &[Change]) -> Result<()> {
        for change in changes {
            match change {
                Change::ExpireHistory(before) => self.history = Some(*before),
                Change::ExpireReceipts(before) => self.receipts = Some(*before),
                _ => {}
            }
        }
        // Receipts lie in the order of their making, so the first that stays ends the search.
        let oldest = "DELETE FROM receipts WHERE id IN (SELECT id FROM receipts ORDER BY id LIMIT ?2) AND at < ?1";
        if let Some(before) = self.receipts
            && database.run(&[sql!(oldest, before, SWEEP / 10)])? < SWEEP as u64 / 10
        {
            self.receipts = None;
        }
        let is_end = |change: &&Change| matches!(change, Change::Job(job) if job.end().is_some());
        let ends = changes.iter().filter(is_end).count() as i64;
        self.sweep_history(database, if changes.is_empty() { SWEEP } else { LEAST + ends + ends / 4 })
    }

    /// An array's elements go with it, however long before it they ended. Its own row and its payload go last.
    fn sweep_history(&mut self, database: &(dyn Database + 'static), most: i64) -> Result<()> {
        let Some(before) = self.history else { return Ok(()) };
        let expired = "SELECT number, (SELECT max(element) FROM history WHERE number = whole.number) \
            FROM history AS whole WHERE ended < ?1 AND element = -1 ORDER BY ended LIMIT ?2";
        let elements = "DELETE FROM history WHERE number = ?1 \
            AND element IN (SELECT element FROM history WHERE number = ?1 AND element >= 0 LIMIT ?2)";
        let mut left = most;
        let mut numbers = Vec::new();
        for (number, is_array) in
            database.rows(sql!(expired, before, most), |row| Ok((row[0].number()?, row[1].number()? >= 0)))?
        {
            if is_array {
                left -= database.run(&[sql!(elements, number, left)])? as i64;
            }
            if left == 0 {
                break;
            }
            numbers.push(number);
            left -= 1;
        }
        if left != 0 {
            self.history = None;
        }
        let stretches = numbers.chunk_by(|one, next| one + 1 == *next);
        database
            .run(&Vec::from_iter(stretches.flat_map(|stretch| changes::purge(stretch[0], stretch[stretch.len() - 1]))))
            .map(drop)
    }
}
