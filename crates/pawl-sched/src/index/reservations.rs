//! What the scheduler asks of all reservations together.

use imbl::{OrdMap, OrdSet};
use pawl_model::Time;
use pawl_model::attribute::ReservationKey;
use pawl_model::reservation::{Occurrence, Reservation};

/// The occurrences that go and those that come when a reservation is made, changed or removed.
pub struct ReservationUpdate<'a> {
    pub(crate) number: u64,
    pub(crate) old: Option<&'a Reservation>,
    pub(crate) new: Option<&'a Reservation>,
    pub(crate) removed: &'a [Occurrence],
    pub(crate) added: &'a [Occurrence],
}

impl<'a> ReservationUpdate<'a> {
    /// Most changes concern only the next occurrence, so the later ones that are equal are left alone.
    pub fn new(number: u64, old: Option<&'a Reservation>, new: Option<&'a Reservation>) -> Self {
        let occurrences = |reservation: Option<&'a Reservation>| reservation.map_or(&[][..], |held| &held.occurrences);
        let sharing = |reservation: Option<&Reservation>| reservation.map(|held| held.demand.sharing());
        let before = occurrences(old);
        let after = occurrences(new);
        let equal = before.iter().rev().zip(after.iter().rev()).take_while(|(before, after)| before == after);
        let kept = if sharing(old) == sharing(new) { equal.count() } else { 0 };
        Self { number, old, new, removed: &before[..before.len() - kept], added: &after[..after.len() - kept] }
    }
}

/// How many occurrences start, or end, at each time.
type Moments = OrdMap<Time, u64>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReservationTimes {
    starts: Moments,
    ends: Moments,
    /// The reservations that let jobs in from other queues.
    open_to_any_queue: OrdSet<u64>,
}

fn forget(moments: &mut Moments, time: Time) {
    match moments.get_mut(&time) {
        Some(count) if *count > 1 => *count -= 1,
        _ => {
            moments.remove(&time);
        }
    }
}

impl ReservationTimes {
    pub fn update(&mut self, update: &ReservationUpdate) {
        for occurrence in update.removed {
            forget(&mut self.starts, occurrence.start);
            forget(&mut self.ends, occurrence.end);
        }
        for occurrence in update.added {
            *self.starts.entry(occurrence.start).or_default() += 1;
            *self.ends.entry(occurrence.end).or_default() += 1;
        }
        if update.new.is_some_and(|held| held.settings.is_on(ReservationKey::ADMITS_ANY_QUEUE)) {
            self.open_to_any_queue.insert(update.number);
        } else {
            self.open_to_any_queue.remove(&update.number);
        }
    }

    /// In order, and each time once.
    pub(crate) fn starts_from(&self, time: Time) -> impl Iterator<Item = Time> {
        self.starts.range(time..).map(|(start, _)| *start)
    }

    pub fn ends_from(&self, time: Time) -> impl Iterator<Item = Time> {
        self.ends.range(time..).map(|(end, _)| *end)
    }

    pub(crate) fn open_to_any_queue(&self) -> &OrdSet<u64> {
        &self.open_to_any_queue
    }
}
