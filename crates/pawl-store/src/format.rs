//! The number of the stored format, and the way from an older one.

use crate::sql::{Access, Database};
use crate::{Place, Result, Store, StoreError};
use std::path::Path;

/// SQL that turns one format into the next.
pub struct Migration(pub &'static str);

/// The first leads from format 1 to format 2. `schema.sql` stays as it is, and a new database passes through them all.
pub(crate) const MIGRATIONS: &[Migration] = &[];
pub const FORMAT: i64 = 1 + MIGRATIONS.len() as i64;

/// With its format. Nothing is changed in a database that is refused.
pub(crate) fn open(place: &Place, access: Access, steps: &[Migration]) -> Result<(Box<dyn Database>, i64)> {
    let database = place.connect(access)?;
    let newest = 1 + steps.len() as i64;
    let format = database.format()?;
    if let Some(newer) = format.filter(|format| !(1..=newest).contains(format)) {
        return Err(StoreError::Newer(newer));
    } else if access == Access::Read {
        return Ok((database, format.ok_or(StoreError::Empty)?));
    }
    database.require_durability()?;
    if format.is_none() {
        let later: String = steps.iter().map(|Migration(step)| format!("{step};")).collect();
        database.create(&[include_str!("schema.sql"), &later].concat(), newest)?;
    }
    Ok((database, format.unwrap_or(newest)))
}

impl Store {
    /// Brings the format up to date, in one transaction and only once `backup` is whole. It takes the lead.
    pub fn migrate(&mut self, backup: &Path) -> Result<()> {
        let pending = &self.steps[self.format as usize - 1..];
        if pending.is_empty() {
            return Ok(());
        }
        self.back_up(backup)?;
        let database = &self.database;
        let newest = 1 + self.steps.len() as i64;
        database.transaction(self.epoch, || {
            pending.iter().try_for_each(|Migration(step)| database.script(step))?;
            database.script(&database.stamp(newest))
        })?;
        self.format = newest;
        Ok(())
    }
}
