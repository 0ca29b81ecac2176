//! The number of the stored format, and the way from an older one.

mod from_1;

use crate::sql::{Access, Database};
use crate::{Place, Result, Store, StoreError};
use std::path::Path;

/// What turns one format into the next.
pub struct Migration {
    sql: &'static str,
    /// Rewrites the bodies whose types have changed.
    convert: fn(&(dyn Database + 'static)) -> Result<()>,
}

impl Migration {
    pub const fn of_sql(sql: &'static str) -> Self {
        Self { sql, convert: |_| Ok(()) }
    }
}

/// The first leads from format 1 to format 2. `schema.sql` stays as it is, and a new database passes through them all.
pub(crate) const MIGRATIONS: &[Migration] = &[Migration { sql: "", convert: from_1::convert }];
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
        let later: String = steps.iter().map(|step| format!("{};", step.sql)).collect();
        database.create(&[include_str!("schema.sql"), &later].concat(), newest)?;
    }
    Ok((database, format.unwrap_or(newest)))
}

impl Store {
    /// Brings the format up to date, in one transaction and only once `backup` is whole. It takes the lead.
    pub fn migrate(&mut self, backup: &Path) -> Result<()> {
        // Another head may have converted it since this one opened it.
        self.format = self.database.format()?.ok_or(StoreError::Empty)?;
        let pending = self.steps.get(self.format as usize - 1..).ok_or(StoreError::Newer(self.format))?;
        if pending.is_empty() {
            return Ok(());
        }
        self.back_up(backup)?;
        let database = &self.database;
        let newest = 1 + self.steps.len() as i64;
        database.transaction(self.epoch, || {
            for step in pending {
                database.script(step.sql)?;
                (step.convert)(&**database)?;
            }
            database.script(&database.stamp(newest))
        })?;
        self.format = newest;
        Ok(())
    }
}
