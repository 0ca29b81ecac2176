//! Summaries of stretches of the history, by which a search passes over those that cannot hold a match.
//!
//! They cover all time up to some moment, with no gap, and each names everything in its stretch. They are derived,
//! so a copy leaves them out and makes them anew.

use crate::Result;
use crate::sql::{Database, sql};
use pawl_model::Time;
use pawl_model::message::Change;
use std::collections::BTreeSet;

/// About how many jobs one digest stands for.
pub const STRETCH: usize = 2048;
/// More ends are to be expected of the last seconds.
const UNSETTLED: Time = 2;

pub struct Digests {
    /// A guess at the jobs that no digest covers. It only says when to look.
    uncovered: usize,
}

impl Default for Digests {
    fn default() -> Self {
        Self { uncovered: STRETCH }
    }
}

/// The time before which all is covered.
pub fn horizon(database: &(dyn Database + 'static)) -> Result<Time> {
    database.number(sql!("SELECT until FROM digests ORDER BY until DESC LIMIT 1"))
}

impl Digests {
    pub fn is_due(&self) -> bool {
        self.uncovered >= STRETCH
    }

    /// In the transaction that has stored these changes. It adds at most one digest, so that no commit is slow.
    pub fn follow(&mut self, database: &(dyn Database + 'static), changes: &[Change]) -> Result<()> {
        let mut ends = Vec::new();
        for change in changes {
            match change {
                Change::Job(job) => ends.extend(job.end().map(|end| end.at)),
                Change::ExpireHistory(before) => {
                    // The newest stays, as it marks the horizon. A search never reaches back before the expiry.
                    let old = "DELETE FROM digests WHERE until <= ?1 AND until < (SELECT max(until) FROM digests)";
                    database.run(&[sql!(old, *before)])?;
                }
                _ => {}
            }
        }
        if let Some(earliest) = ends.iter().min() {
            let outdated = database.run(&[sql!("DELETE FROM digests WHERE until > ?1", *earliest)])?;
            self.uncovered += ends.len() + outdated as usize * STRETCH;
        }
        if self.is_due() && !add(database)? {
            self.uncovered = STRETCH / 2;
        }
        Ok(())
    }
}

/// False if too few jobs are left to cover.
fn add(database: &(dyn Database + 'static)) -> Result<bool> {
    let since = horizon(database)?;
    let last = "SELECT ended FROM history WHERE ended >= ?1 ORDER BY ended LIMIT 1 OFFSET ?2";
    let Some(last) = database.rows(sql!(last, since, STRETCH as u64), |row| row[0].number())?.pop() else {
        return Ok(false);
    };
    if last + UNSETTLED >= database.number(sql!("SELECT ended FROM history ORDER BY ended DESC LIMIT 1"))? {
        return Ok(false);
    }
    let mut outcomes = 0;
    let mut sets = <[BTreeSet<String>; 4]>::default();
    let rows = "SELECT outcome, owner, queue, nodes, name FROM history WHERE ended >= ?1 AND ended <= ?2";
    database.read(&sql!(rows, since, last), &mut |row| {
        outcomes |= row[0].number()?;
        for (set, cell) in sets.iter_mut().zip(&row[1..]) {
            set.insert(cell.text()?.into());
        }
        Ok(())
    })?;
    let [owners, queues, nodes, names] =
        sets.map(|set| format!("+{}+", Vec::from_iter(set).join("+")).to_ascii_lowercase());
    let put = "INSERT INTO digests VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
    database.run(&[sql!(put, last + 1, since, outcomes, owners, queues, nodes, names)])?;
    Ok(true)
}
