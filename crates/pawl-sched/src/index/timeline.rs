//! One node's future: what reservations hold of it, and when.
//!
//! What they hold rises only when a booking starts, so only those moments are kept, each with the bookings that are
//! active then. They are the leaves of a binary trie on the bits of their times, whose forks remember the peak below them.
//! No choice of times can make it deeper than a time has bits.

use imbl::OrdSet;
use pawl_model::Time;
use pawl_model::attribute::Resource;
use pawl_model::request::Sharing;
use pawl_model::value::{Amounts, Resources};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// What one occurrence of a reservation holds on one node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Booking {
    pub reservation: u64,
    pub start: Time,
    pub end: Time,
    pub takes: Resources,
    pub sharing: Sharing,
    pub maintenance: bool,
}

/// The most that some bookings hold at any one moment. Each flag is set if it is true of any of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Peak {
    pub(crate) takes: Amounts,
    /// The most demanding.
    pub sharing: Sharing,
    pub maintenance: bool,
    pub(crate) names_no_memory: bool,
    /// The numbers of their reservations lie between these.
    lowest_number: u64,
    highest_number: u64,
}

impl Peak {
    /// Of bookings that are active together. None if there are none.
    pub(crate) fn of<'a>(bookings: impl Iterator<Item = &'a Booking>) -> Option<Self> {
        let mut sum: Option<Self> = None;
        for booking in bookings {
            let sum = sum.get_or_insert(Self {
                takes: Amounts::NONE,
                sharing: booking.sharing,
                maintenance: false,
                names_no_memory: false,
                lowest_number: booking.reservation,
                highest_number: booking.reservation,
            });
            sum.takes.add(&booking.takes, 1);
            sum.sharing = sum.sharing.max(booking.sharing);
            sum.maintenance |= booking.maintenance;
            sum.names_no_memory |= booking.takes.amount(Resource::Mem).unwrap_or(0) == 0;
            sum.lowest_number = sum.lowest_number.min(booking.reservation);
            sum.highest_number = sum.highest_number.max(booking.reservation);
        }
        sum
    }
}

fn raise(peak: &mut Option<Peak>, other: Option<&Peak>) {
    let Some(other) = other else { return };
    let Some(peak) = peak else { return *peak = Some(other.clone()) };
    peak.takes.raise_to(&other.takes);
    peak.sharing = peak.sharing.max(other.sharing);
    peak.maintenance |= other.maintenance;
    peak.names_no_memory |= other.names_no_memory;
    peak.lowest_number = peak.lowest_number.min(other.lowest_number);
    peak.highest_number = peak.highest_number.max(other.highest_number);
}

/// By reservation.
type Active = Vec<Arc<Booking>>;

#[derive(Debug)]
struct Tree {
    first: Time,
    last: Time,
    below: Below,
}

#[derive(Debug)]
enum Below {
    Moment(Active),
    /// The times on its two sides first differ in one bit. The peak is worked out when it is first asked for.
    Fork {
        earlier: Arc<Tree>,
        later: Arc<Tree>,
        peak: OnceLock<Box<Option<Peak>>>,
    },
}

/// Equal moments make equal shapes.
impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        match (&self.below, &other.below) {
            (Below::Moment(own), Below::Moment(others)) => self.first == other.first && own == others,
            (Below::Fork { earlier, later, .. }, Below::Fork { earlier: one, later: two, .. }) => {
                earlier == one && later == two
            }
            _ => false,
        }
    }
}

impl Tree {
    fn moment(time: Time, active: Active) -> Arc<Self> {
        Arc::new(Self { first: time, last: time, below: Below::Moment(active) })
    }

    fn fork(earlier: Arc<Self>, later: Arc<Self>) -> Arc<Self> {
        let first = earlier.first;
        let last = later.last;
        Arc::new(Self { first, last, below: Below::Fork { earlier, later, peak: OnceLock::new() } })
    }

    /// With this moment too, unless it has one at that time.
    fn with(self: &Arc<Self>, moment: Arc<Self>) -> Arc<Self> {
        let shared_bits = (self.first ^ moment.first).leading_zeros();
        let own_shared_bits = (self.first ^ self.last).leading_zeros();
        match &self.below {
            _ if shared_bits < own_shared_bits && moment.first < self.first => Self::fork(moment, self.clone()),
            _ if shared_bits < own_shared_bits => Self::fork(self.clone(), moment),
            Below::Moment(_) => self.clone(),
            Below::Fork { earlier, later, .. } if shared_bits == own_shared_bits => {
                Self::fork(earlier.clone(), later.with(moment))
            }
            Below::Fork { earlier, later, .. } => Self::fork(earlier.with(moment), later.clone()),
        }
    }

    fn lies_outside(&self, period: &Range<Time>) -> bool {
        self.last < period.start || self.first >= period.end
    }

    /// With the moments in `period` changed, and without those at which no booking starts any more.
    fn changed(self: &Arc<Self>, period: &Range<Time>, change: &impl Fn(&mut Active)) -> Option<Arc<Self>> {
        match &self.below {
            _ if self.lies_outside(period) => Some(self.clone()),
            Below::Moment(active) => {
                let mut active = active.clone();
                change(&mut active);
                active.iter().any(|booking| booking.start == self.first).then(|| Self::moment(self.first, active))
            }
            Below::Fork { earlier, later, .. } => {
                match (earlier.changed(period, change), later.changed(period, change)) {
                    (Some(earlier), Some(later)) => Some(Self::fork(earlier, later)),
                    (earlier, later) => earlier.or(later),
                }
            }
        }
    }

    /// The bookings of the last moment up to `time`. Some may have ended since.
    fn latest(&self, time: Time) -> &[Arc<Booking>] {
        match &self.below {
            _ if time < self.first => &[],
            Below::Moment(active) => active,
            Below::Fork { later, .. } if later.first <= time => later.latest(time),
            Below::Fork { earlier, .. } => earlier.latest(time),
        }
    }

    fn next_from(&self, time: Time) -> Option<Time> {
        match &self.below {
            _ if time <= self.first => Some(self.first),
            Below::Moment(_) => None,
            Below::Fork { earlier, .. } if time <= earlier.last => earlier.next_from(time),
            Below::Fork { later, .. } => later.next_from(time),
        }
    }

    fn raise_over(&self, period: &Range<Time>, except: &[u64], found: &mut Option<Peak>) {
        match &self.below {
            _ if self.lies_outside(period) => {}
            Below::Moment(active) => {
                let counted = active.iter().filter(|booking| !except.contains(&booking.reservation));
                raise(found, Peak::of(counted.map(|booking| &**booking)).as_ref());
            }
            Below::Fork { earlier, later, peak } => {
                let descend = |except: &[u64], found: &mut Option<Peak>| {
                    earlier.raise_over(period, except, found);
                    later.raise_over(period, except, found);
                };
                if !period.contains(&self.first) || !period.contains(&self.last) {
                    return descend(except, found);
                }
                let whole = peak.get_or_init(|| {
                    let mut whole = None;
                    descend(&[], &mut whole);
                    Box::new(whole)
                });
                let Some(whole) = &**whole else { return };
                if !except.iter().any(|number| (whole.lowest_number..=whole.highest_number).contains(number)) {
                    raise(found, Some(whole));
                } else if whole.lowest_number < whole.highest_number {
                    descend(except, found);
                }
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    moments: Option<Arc<Tree>>,
    /// The reservation and the end of each booking.
    ends: OrdSet<(u64, Time)>,
}

impl Timeline {
    pub fn is_empty(&self) -> bool {
        self.moments.is_none()
    }

    /// The numbers of those that have a booking here, each once.
    pub fn reservations(&self) -> impl Iterator<Item = u64> {
        let from = |number: u64| self.ends.get_next(&(number, Time::MIN)).map(|(found, _)| *found);
        std::iter::successors(from(0), move |last| from(last + 1))
    }

    /// The end of a reservation's last booking here.
    pub(crate) fn last_end_of(&self, reservation: u64) -> Option<Time> {
        let (found, end) = self.ends.get_prev(&(reservation, Time::MAX))?;
        (*found == reservation).then_some(*end)
    }

    fn shared_at(&self, time: Time) -> impl Iterator<Item = &Arc<Booking>> {
        self.moments.iter().flat_map(move |tree| tree.latest(time)).filter(move |booking| booking.end > time)
    }

    pub(crate) fn at(&self, time: Time) -> impl Iterator<Item = &Booking> {
        self.shared_at(time).map(|booking| &**booking)
    }

    /// When a booking next starts, from `time` on.
    pub(crate) fn next_start(&self, time: Time) -> Option<Time> {
        self.moments.as_ref()?.next_from(time)
    }

    /// Of the bookings in a period, but for those of the reservations in `except`. None if there are none.
    pub fn peak(&self, period: Range<Time>, except: &[u64]) -> Option<Peak> {
        let tree = self.moments.as_ref()?;
        let mut found = Peak::of(self.at(period.start).filter(|booking| !except.contains(&booking.reservation)));
        tree.raise_over(&period, except, &mut found);
        found
    }

    pub(crate) fn add(&mut self, booking: Booking) {
        let booking = Arc::new(booking);
        self.ends.insert((booking.reservation, booking.end));
        let join = |active: &mut Active| {
            active.reserve_exact(1);
            active.insert(active.partition_point(|other| other.reservation < booking.reservation), booking.clone());
        };
        let mut active = self.shared_at(booking.start).cloned().collect();
        join(&mut active);
        if self.next_start(booking.start).is_some_and(|next| next < booking.end) {
            self.moments = self.moments.as_ref().and_then(|tree| tree.changed(&(booking.start..booking.end), &join));
        }
        let moment = Tree::moment(booking.start, active);
        self.moments = Some(match &self.moments {
            Some(tree) => tree.with(moment),
            None => moment,
        });
    }

    pub(crate) fn remove(&mut self, reservation: u64, period: Range<Time>) {
        self.ends.remove(&(reservation, period.end));
        let leave = |active: &mut Active| active.retain(|booking| booking.reservation != reservation);
        self.moments = self.moments.as_ref().and_then(|tree| tree.changed(&period, &leave));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_model::value::Value;

    fn peak_by_the_second(all: &[Booking], period: Range<Time>, except: &[u64]) -> Option<Peak> {
        let mut found = None;
        for time in period {
            let active = all.iter().filter(|booking| (booking.start..booking.end).contains(&time));
            raise(&mut found, Peak::of(active.filter(|booking| !except.contains(&booking.reservation))).as_ref());
        }
        found
    }

    #[test]
    fn it_answers_as_a_list_of_the_bookings_would() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut timeline = Timeline::default();
            let mut all: Vec<Booking> = Vec::new();
            for _ in 0..150 {
                let start = rng.i64(-20..200);
                let period = start..start + rng.i64(1..1 << (1 + seed % 7));
                let reservation = rng.u64(1..6);
                let overlaps = |other: &Booking| {
                    other.reservation == reservation && other.start < period.end && other.end > period.start
                };
                if let Some(old) = all.iter().position(overlaps).map(|position| all.remove(position)) {
                    timeline.remove(reservation, old.start..old.end);
                } else {
                    let takes = [("ncpus", rng.u64(1..9)), ("mem", rng.u64(..9))];
                    all.push(Booking {
                        reservation,
                        start,
                        end: period.end,
                        takes: takes.into_iter().map(|(name, amount)| (name, Value::count(amount))).collect(),
                        sharing: if rng.u8(..10) == 0 { Sharing::Exclusive } else { Sharing::Unstated },
                        maintenance: rng.u8(..10) == 0,
                    });
                    timeline.add(all[all.len() - 1].clone());
                }
                let start = rng.i64(-30..200);
                let asked = start..start + rng.i64(1..200);
                let except = Vec::from_iter((1..6).filter(|_| rng.u8(..4) == 0));
                assert_eq!(timeline.peak(asked.clone(), &except), peak_by_the_second(&all, asked, &except));
                let starts = all.iter().map(|booking| booking.start);
                assert_eq!(timeline.next_start(start), starts.filter(|time| *time >= start).min());
            }
            let mut anew = Timeline::default();
            for booking in all.iter().rev() {
                anew.add(booking.clone());
            }
            assert_eq!(timeline, anew);
            let numbers = std::collections::BTreeSet::from_iter(all.iter().map(|booking| booking.reservation));
            assert!(timeline.reservations().eq(numbers));
        }
    }
}
