//! Dedicated time and prime time, in the server's local time.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time as Clock};
use jiff::tz::{AmbiguousOffset, TimeZone};
use pawl_model::attribute::{AttributeKey, SchedulerKey, Settings, key};
use pawl_model::fault::Fault;
use pawl_model::message::Wait;
use pawl_model::{Name, Time};
use std::ops::Range;

const DAY: Time = 86_400;
/// From the weekday of 1 January 1970 on.
const DAYS: [&str; 7] = ["thu", "fri", "sat", "sun", "mon", "tue", "wed"];
/// How many days of prime time are worked out, from the day before yesterday in UTC.
const DAYS_AHEAD: Time = 17;

/// The server's time zone, with its changes of daylight saving.
#[derive(Clone, Debug)]
pub struct LocalZone(pub TimeZone);

impl Default for LocalZone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl LocalZone {
    /// The moments of a period in local time. Where the clocks repeat an hour, it is taken at its longest.
    fn period(&self, local: &Range<Time>) -> Range<Time> {
        self.moments(local.start).start..self.moments(local.end).end
    }

    /// The first and the last moment at which the clocks show this local time. One that they skip comes as they change.
    fn moments(&self, local: Time) -> Range<Time> {
        let Ok(shown) = Timestamp::from_second(local) else { return local..local };
        let at = |offset: jiff::tz::Offset| local - Time::from(offset.seconds());
        match self.0.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(shown)).offset() {
            AmbiguousOffset::Unambiguous { offset } => at(offset)..at(offset),
            AmbiguousOffset::Fold { before, after } => at(before)..at(after),
            AmbiguousOffset::Gap { before, after } => {
                let change = Timestamp::from_second(at(after)).ok().and_then(|early| self.0.following(early).next());
                let change = change.map_or(at(before), |change| change.timestamp().as_second());
                change..change
            }
        }
    }
}

/// It keeps local times: seconds since midnight of 1 January 1970 on the wall clock. Its methods take and give Unix times.
#[derive(Clone, Debug, Default)]
pub(crate) struct Calendar {
    dedicated: Vec<Range<Time>>,
    /// A weekday, and seconds from its midnight.
    prime: Vec<(Time, Range<Time>)>,
    holidays: Vec<Time>,
    dedicated_prefix: Name,
    prime_prefix: Name,
    non_prime_prefix: Name,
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
    let mut merged: Vec<Range<Time>> = Vec::new();
    for period in periods {
        match merged.last_mut() {
            Some(last) if period.start <= last.end => last.end = last.end.max(period.end),
            _ => merged.push(period),
        }
    }
    merged
}

/// How long a job may run, and what it would wait for if it were longer.
pub(crate) struct Allowance {
    pub seconds: Time,
    pub wait: Wait,
}

/// The periods of dedicated time or of prime time, as they bind one queue.
struct Rule {
    /// The first that has not ended by the job's start.
    next: Option<Range<Time>>,
    is_dedicated: bool,
    /// Whether the queue's jobs run inside the periods or outside them.
    runs_inside: bool,
    spill: Option<Time>,
}

impl Rule {
    fn allowance(&self, start: Time) -> Result<Option<Allowance>, Wait> {
        let wait = |would_cross| Wait::Calendar { is_dedicated: self.is_dedicated, would_cross };
        let next = self.next.as_ref();
        let is_inside = next.is_some_and(|period| period.start <= start);
        if is_inside != self.runs_inside {
            return Err(wait(false));
        }
        let change = next.map(|period| if is_inside { period.end } else { period.start });
        Ok(change
            .zip(self.spill)
            .map(|(change, spill)| Allowance { seconds: change + spill - start, wait: wait(true) }))
    }
}

impl Calendar {
    pub fn of(settings: &Settings) -> Result<Self, Fault> {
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
            dedicated_prefix: settings.get(SchedulerKey::DEDICATED_PREFIX).unwrap_or("ded").into(),
            prime_prefix: settings.get(SchedulerKey::PRIMETIME_PREFIX).unwrap_or("p_").into(),
            non_prime_prefix: settings.get(SchedulerKey::NONPRIMETIME_PREFIX).unwrap_or("np_").into(),
            spill: settings
                .is_on(SchedulerKey::BACKFILL_PRIME)
                .then(|| settings.get(SchedulerKey::PRIME_SPILL).unwrap_or(0) as Time),
        })
    }

    /// The periods that end after this moment.
    fn dedicated_from(&self, moment: Time, zone: &LocalZone) -> impl Iterator<Item = Range<Time>> {
        let first = self.dedicated.partition_point(|local| local.end < moment - DAY);
        let periods = self.dedicated[first..].iter().map(move |local| zone.period(local));
        periods.filter(move |period| period.end > moment && !period.is_empty())
    }

    /// The periods of the next two weeks that end after this moment.
    fn prime_from(&self, moment: Time, zone: &LocalZone) -> Vec<Range<Time>> {
        let days = (moment.div_euclid(DAY) - 2..).take(if self.prime.is_empty() { 0 } else { DAYS_AHEAD as usize });
        let of_day = |day: Time| {
            self.prime
                .iter()
                .filter(move |(weekday, _)| *weekday == day.rem_euclid(7))
                .map(move |(_, hours)| day * DAY + hours.start..day * DAY + hours.end)
        };
        let periods = days.filter(|day| !self.holidays.contains(day)).flat_map(of_day).map(|local| zone.period(&local));
        merged(periods.filter(|period| period.end > moment && !period.is_empty()).collect())
    }

    /// How long a job of this queue that starts then may run; None for any time. A queue's name means nothing until
    /// the site has set such times.
    pub fn allowance(&self, queue: &str, start: Time, zone: &LocalZone) -> Result<Option<Allowance>, Wait> {
        let mut allowances = Vec::new();
        if !self.dedicated.is_empty() {
            let runs_inside = queue.starts_with(&*self.dedicated_prefix);
            let next = self.dedicated_from(start, zone).next();
            let rule = Rule { next, is_dedicated: true, runs_inside, spill: Some(0) };
            allowances.extend(rule.allowance(start)?);
        }
        let is_prime = queue.starts_with(&*self.prime_prefix);
        if !self.prime.is_empty() && (is_prime || queue.starts_with(&*self.non_prime_prefix)) {
            let next = self.prime_from(start, zone).into_iter().next();
            let rule = Rule { next, is_dedicated: false, runs_inside: is_prime, spill: self.spill };
            allowances.extend(rule.allowance(start)?);
        }
        Ok(allowances.into_iter().min_by_key(|allowance| allowance.seconds))
    }

    /// The coming moments at which some queue opens or closes, in order.
    pub fn changes(&self, after: Time, zone: &LocalZone) -> Vec<Time> {
        let periods = self.dedicated_from(after, zone).chain(self.prime_from(after, zone));
        let mut changes: Vec<Time> =
            periods.flat_map(|period| [period.start, period.end]).filter(|moment| *moment > after).collect();
        changes.sort_unstable();
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str) -> Time {
        seconds(text.parse().unwrap())
    }

    /// In 2030 its clocks go forward at 01:00 UTC on 31 March, and back at 01:00 UTC on 27 October.
    fn berlin() -> LocalZone {
        LocalZone(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    #[test]
    fn dedicated_time_is_where_the_wall_clock_has_it() {
        for (local, start, end) in [
            ("2030-03-31T08:00/2030-03-31T09:00", "2030-03-31T06:00", "2030-03-31T07:00"),
            ("2030-03-31T02:30/2030-03-31T04:00", "2030-03-31T01:00", "2030-03-31T02:00"),
            ("2030-10-27T08:00/2030-10-27T09:00", "2030-10-27T07:00", "2030-10-27T08:00"),
            ("2030-10-27T02:15/2030-10-27T02:45", "2030-10-27T00:15", "2030-10-27T01:45"),
        ] {
            let dedicated = vec![period(local).unwrap()];
            let calendar = Calendar { dedicated, dedicated_prefix: "ded".into(), ..Calendar::default() };
            let eve = utc(start) - DAY;
            assert_eq!(calendar.changes(eve, &berlin()), [utc(start), utc(end)], "{local}");
            assert_eq!(calendar.allowance("workq", eve, &berlin()).unwrap().unwrap().seconds, DAY, "{local}");
        }
    }

    #[test]
    fn the_weekend_before_prime_time_is_an_hour_shorter_in_spring_and_longer_in_autumn() {
        let calendar = Calendar {
            prime: weekly("Mon-Fri 08:00-18:00").unwrap(),
            prime_prefix: "p_".into(),
            non_prime_prefix: "np_".into(),
            spill: Some(0),
            ..Calendar::default()
        };
        for (friday_evening, hours) in [("2030-03-22T17:00", 62), ("2030-03-29T17:00", 61), ("2030-10-25T16:00", 63)] {
            let allowed = calendar.allowance("np_long", utc(friday_evening), &berlin()).unwrap().unwrap();
            assert_eq!(allowed.seconds, hours * 3600, "{friday_evening}");
        }
    }
}
