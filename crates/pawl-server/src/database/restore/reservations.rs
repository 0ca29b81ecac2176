//! Bringing a backup's reservations up to what the journal says has become of them.
//!
//! One reservation can take the nodes and the time that another has given up, so either all changes are repeated or none.

use super::journal::Journal;
use pawl_model::Time;
use pawl_model::attribute::QueueKey;
use pawl_model::message::{Change, JournalEntry, Saved};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Changes `saved`, and returns the same changes for the store. `journal` is None unless it has all the time since.
pub fn update(saved: &mut Saved, journal: Option<&Journal>, now: Time) -> Vec<Change> {
    let mut all = BTreeMap::from_iter(saved.reservations.drain(..).map(|held| (held.number, held)));
    let mut changed = BTreeSet::new();
    for entry in journal.into_iter().flat_map(|journal| &journal.entries) {
        let JournalEntry::Reservation(number, version) = entry else { continue };
        let Some(reservation) = all.get_mut(number) else { continue };
        changed.insert(*number);
        if let Some(version) = version {
            version.apply(reservation);
        } else {
            all.remove(number);
        }
    }

    let mut changes = Vec::new();
    for queue in &mut saved.queues {
        let Some(number) = queue.reservation.filter(|number| changed.contains(number)) else { continue };
        if let Some(reservation) = all.get(&number) {
            pawl_core::fit_queue(queue, reservation);
        } else {
            // The core ends what is left in such a queue, and then removes it.
            queue.settings.set(QueueKey::ENABLED, false);
            queue.settings.set(QueueKey::STARTED, false);
            changes.push(Change::Reservation(number, None));
        }
        changes.push(Change::Queue(queue.name.clone(), Some(Arc::new(queue.clone()))));
    }
    for mut reservation in all.into_values() {
        reservation.may_have_other_times |= journal.is_none();
        // It may have had jobs since that are now lost.
        reservation.idle_since = reservation.idle_since.and(Some(now));
        changes.push(Change::Reservation(reservation.number, Some(Arc::new(reservation.clone()))));
        saved.reservations.push(reservation);
    }
    changes
}
