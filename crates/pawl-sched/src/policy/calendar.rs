//! Dedicated time and prime time, in the server's local time.

use jiff::civil::{Date, DateTime, Time as Clock};
use pawl_model::attribute::{AttributeKey, SchedulerKey, Settings, key};
use pawl_model::fault::Fault;
use pawl_model::message::Wait;
use pawl_model::{Name, Time};
use std::ops::Range;

const DAY: Time = 86_400;
/// From the weekday of 1 January 1970 on.
const DAYS: [&str; 7] = ["thu", "fri", "sat", "sun", "mon", "tue", "wed"];
const DAYS_AHEAD: Time = 15;

/// Its times are local: seconds since midnight of 1 January 1970 on the wall clock.
#[derive(Clone, Debug, Default)]
pub(crate) struct Calendar {
    dedicated: Vec<Range<Time>>,
    /// A weekday, and seconds from its midnight.
    prime: Vec<(Time, Range<Time>)>,
    holidays: Vec<Time>,
    /// What the names of the dedicated, prime and non-prime queues start with.
    prefixes: [Name; 3],
    /// How far a job may run past the end of its prime or non-prime time; None for any time.
    spill: Option<Time>,
}

fn seconds(moment: DateTime) -> Time {
    moment.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs()
}

fn period(text: &str) -> Option<Range<Time>> {
    let (start, end) = text.split_once('/')?;
    Some(seconds(start.trim().parse().ok()?)..seconds(end.trim().parse().ok()?)).filter(|period| !period.is_empty())
}

/// `Mon-Fri 08:00-18:00`. An end that is not after the start lies in the next day.
fn weekly(text: &str) -> Option<Vec<(Time, Range<Time>)>> {
    let (days, hours) = text.split_once(' ')?;
    let (first, last) = days.split_once('-').unwrap_or((days, days));
    let (start, end) = hours.trim().split_once('-')?;
    let day = |name: &str| Some(DAYS.iter().position(|day| name.eq_ignore_ascii_case(day))? as Time);
    let clock = |text: &str| {
        if text == "24:00" {
            Some(DAY)
        } else {
            Some(text.parse::<Clock>().ok()?.duration_since(Clock::midnight()).as_secs())
        }
    };
    let first = day(first)?;
    let last = day(last)?;
    let start = clock(start)?;
    let end = clock(end)?;
    Some(
        (first..=first + (last - first).rem_euclid(7))
            .map(|day| (day % 7, start..end + if end <= start { DAY } else { 0 }))
            .collect(),
    )
}

fn each<T>(
    settings: &Settings,
    attribute: AttributeKey<key::List>,
    example: &str,
    read: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, Fault> {
    settings
        .get(attribute)
        .iter()
        .map(|text| {
            read(text).ok_or_else(|| Fault::bad_value(attribute.name, text, &format!("entries such as {example}")))
        })
        .collect()
}

/// Those that touch become one.
fn merged(mut periods: Vec<Range<Time>>) -> Vec<Range<Time>> {
    periods.sort_by_key(|period| period.start);
    periods.dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
    periods
}

/// Whether a moment is inside one of the periods, and when that next changes.
fn side(periods: &[Range<Time>], moment: Time) -> (bool, Option<Time>) {
    let next = periods.iter().find(|period| period.end > moment);
    next.map_or((false, None), |period| {
        if period.start <= moment { (true, Some(period.end)) } else { (false, Some(period.start)) }
    })
}

impl Calendar {
    pub fn of(settings: &Settings) -> Result<Self, Fault> {
        let prefixes = [
            (SchedulerKey::DEDICATED_PREFIX, "ded"),
            (SchedulerKey::PRIMETIME_PREFIX, "p_"),
            (SchedulerKey::NONPRIMETIME_PREFIX, "np_"),
        ];
        Ok(Self {
            dedicated: merged(each(
                settings,
                SchedulerKey::DEDICATED_TIME,
                "2030-01-31T08:00/2030-01-31T18:00",
                period,
            )?),
            prime: each(settings, SchedulerKey::PRIME_TIME, "Mon-Fri 08:00-18:00", weekly)?.concat(),
            holidays: each(settings, SchedulerKey::HOLIDAYS, "2030-12-25", |text| {
                Some(seconds(text.parse::<Date>().ok()?.into()) / DAY)
            })?,
            prefixes: prefixes.map(|(attribute, usual)| settings.get(attribute).unwrap_or(usual).into()),
            spill: settings
                .is_on(SchedulerKey::BACKFILL_PRIME)
                .then(|| settings.get(SchedulerKey::PRIME_SPILL).unwrap_or(0) as Time),
        })
    }

    fn prime_from(&self, moment: Time) -> Vec<Range<Time>> {
        let days = (moment.div_euclid(DAY) - 1..).take(if self.prime.is_empty() { 0 } else { DAYS_AHEAD as usize });
        let of_day = |day: Time| {
            self.prime
                .iter()
                .filter(move |(weekday, _)| *weekday == day.rem_euclid(7))
                .map(move |(_, hours)| day * DAY + hours.start..day * DAY + hours.end)
        };
        merged(days.filter(|day| !self.holidays.contains(day)).flat_map(of_day).collect())
    }

    /// How long a job of this queue that starts then may run, with what it would wait for if it were longer.
    /// A queue's name means nothing until the site has set such times.
    pub fn allowance(&self, queue: &str, start: Time) -> Result<Option<(Time, Wait)>, Wait> {
        let [is_dedicated, is_prime, is_non_prime] =
            self.prefixes.each_ref().map(|prefix| queue.starts_with(&**prefix));
        let mut ends = Vec::new();
        for (is_of_dedicated, applies, belongs) in [
            (true, !self.dedicated.is_empty(), is_dedicated),
            (false, !self.prime.is_empty() && (is_prime || is_non_prime), is_prime),
        ] {
            if !applies {
                continue;
            }
            let (is_inside, change) =
                if is_of_dedicated { side(&self.dedicated, start) } else { side(&self.prime_from(start), start) };
            let wait = |would_cross| Wait::Calendar { is_dedicated: is_of_dedicated, would_cross };
            if is_inside != belongs {
                return Err(wait(false));
            }
            let spill = if is_of_dedicated { Some(0) } else { self.spill };
            ends.extend(change.zip(spill).map(|(change, spill)| (change + spill - start, wait(true))));
        }
        Ok(ends.into_iter().min_by_key(|(seconds, _)| *seconds))
    }

    /// The coming moments at which some queue opens or closes, in order.
    pub fn changes(&self, after: Time) -> Vec<Time> {
        let periods = self.dedicated.iter().cloned().chain(self.prime_from(after));
        let mut changes: Vec<Time> =
            periods.flat_map(|period| [period.start, period.end]).filter(|moment| *moment > after).collect();
        changes.sort_unstable();
        changes
    }
}

impl crate::View<'_> {
    pub fn next_calendar_change(&self) -> Option<Time> {
        self.policy.calendar.changes(self.now + self.utc_offset).first().map(|moment| moment - self.utc_offset)
    }
}
