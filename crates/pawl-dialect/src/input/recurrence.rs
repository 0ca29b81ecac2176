//! The iCalendar rules of standing reservations.

use crate::clock;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, ZonedDateTime};
use pawl_model::{Time, bounds};

#[derive(Debug, PartialEq, Eq)]
pub enum RuleError {
    Syntax(String),
    /// It has neither `COUNT` nor `UNTIL`.
    Endless,
    UnknownZone,
}

#[derive(Default)]
struct Rule {
    frequency: String,
    interval: i64,
    /// Days after Monday.
    days: Vec<i8>,
    hours: Vec<i8>,
    count: Option<usize>,
    until: Option<Time>,
}

fn parse(text: &str, zone: &TimeZone) -> Result<Rule, RuleError> {
    let mut rule = Rule { interval: 1, ..Rule::default() };
    for part in text.to_ascii_uppercase().split(';').map(str::trim).filter(|part| !part.is_empty()) {
        read_part(&mut rule, part, zone).ok_or_else(|| RuleError::Syntax(format!("{part:?} cannot be read")))?;
    }
    match rule {
        Rule { frequency, .. } if frequency.is_empty() => Err(RuleError::Syntax("the rule has no FREQ".into())),
        Rule { count: None, until: None, .. } => Err(RuleError::Endless),
        rule => Ok(rule),
    }
}

fn read_part(rule: &mut Rule, part: &str, zone: &TimeZone) -> Option<()> {
    let (name, value) = part.split_once('=')?;
    let set = |read: fn(&str) -> Option<i8>| {
        let numbers: std::collections::BTreeSet<i8> = value.split(',').map(read).collect::<Option<_>>()?;
        Some(Vec::from_iter(numbers))
    };
    match name {
        "FREQ" if matches!(value, "MINUTELY" | "HOURLY" | "DAILY" | "WEEKLY" | "MONTHLY") => {
            rule.frequency = value.into()
        }
        "INTERVAL" => rule.interval = value.parse().ok().filter(|interval| (1..10_000).contains(interval))?,
        "COUNT" => rule.count = Some(value.parse().ok().filter(|count| *count > 0)?),
        "BYHOUR" => rule.hours = set(|hour| hour.parse().ok().filter(|hour| (0..24).contains(hour)))?,
        "BYDAY" => {
            rule.days = set(|day| {
                Some(["MO", "TU", "WE", "TH", "FR", "SA", "SU"].iter().position(|known| *known == day)? as i8)
            })?
        }
        "UNTIL" => {
            let (civil, zone) = value.strip_suffix('Z').map_or((value, zone.clone()), |civil| (civil, TimeZone::UTC));
            let civil = if civil.contains('T') { civil.into() } else { format!("{civil}T235959") };
            let last = DateTime::strptime("%Y%m%dT%H%M%S", civil).ok()?.to_zoned_datetime(zone).ok()?;
            rule.until = Some(last.timestamp().as_second());
        }
        _ => return None,
    }
    Some(())
}

impl Rule {
    /// The starts that one period could hold. Days keep their time of day across a change of the clocks.
    fn candidates(&self, first: &ZonedDateTime, period: i64) -> Option<Vec<ZonedDateTime>> {
        let steps = period * self.interval;
        let day = first.date();
        let ahead = |span: Result<Span, jiff::Error>| day.checked_add(span.ok()?).ok();
        let days: Vec<Date> = match self.frequency.as_str() {
            "MINUTELY" => return Some(vec![first.checked_add(Span::new().try_minutes(steps).ok()?).ok()?]),
            "HOURLY" => return Some(vec![first.checked_add(Span::new().try_hours(steps).ok()?).ok()?]),
            "DAILY" => vec![ahead(Span::new().try_days(steps))?],
            "WEEKLY" if self.days.is_empty() => vec![ahead(Span::new().try_weeks(steps))?],
            "WEEKLY" => {
                let monday = 7 * steps - i64::from(day.weekday().to_monday_zero_offset());
                (monday..monday + 7).map(|offset| ahead(Span::new().try_days(offset))).collect::<Option<_>>()?
            }
            _ => {
                let month = ahead(Span::new().try_months(steps))?;
                let numbers = if self.days.is_empty() { day.day()..=day.day() } else { 1..=31 };
                numbers.filter_map(|number| Date::new(month.year(), month.month(), number).ok()).collect()
            }
        };
        let hours = if self.hours.is_empty() { vec![first.hour()] } else { self.hours.clone() };
        let times =
            days.iter().flat_map(|day| hours.iter().map(|hour| day.at(*hour, first.minute(), first.second(), 0)));
        times.map(|civil| civil.to_zoned_datetime(first.time_zone().clone()).ok()).collect()
    }

    fn allows(&self, time: &ZonedDateTime) -> bool {
        (self.days.is_empty() || self.days.contains(&time.weekday().to_monday_zero_offset()))
            && (self.hours.is_empty() || self.hours.contains(&time.hour()))
    }
}

/// The start of each occurrence from `first` on. Past the stated limit there is one too many, and no more.
pub fn starts(rule: &str, zone: &str, first: Time) -> Result<Vec<Time>, RuleError> {
    let zone = TimeZone::get(zone).map_err(|_| RuleError::UnknownZone)?;
    let rule = parse(rule, &zone)?;
    let origin = clock::in_zone(first, zone);
    // Enough hours to fill the limit with one a week; a rule that never matches ends here too.
    let periods = (0..168 * (bounds::OCCURRENCES as i64 + 1)).map_while(|period| rule.candidates(&origin, period));
    let in_time =
        periods.flatten().take_while(|time| rule.until.is_none_or(|last| time.timestamp().as_second() <= last));
    let starts =
        in_time.filter(|time| rule.allows(time)).map(|time| time.timestamp().as_second()).filter(|time| *time >= first);
    Ok(starts.take(rule.count.unwrap_or(usize::MAX).min(bounds::OCCURRENCES + 1)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::Timestamp;

    fn in_utc(rule: &str, first: &str) -> Result<Vec<String>, RuleError> {
        let starts = starts(rule, "Europe/Berlin", first.parse::<Timestamp>().unwrap().as_second())?;
        Ok(starts
            .into_iter()
            .map(|time| clock::in_zone(time, TimeZone::UTC).strftime("%m-%d %H").to_string())
            .collect())
    }

    #[test]
    fn the_time_of_day_holds_across_daylight_saving() {
        assert_eq!(in_utc("FREQ=DAILY;COUNT=3", "2027-03-27T08:00Z").unwrap(), ["03-27 08", "03-28 07", "03-29 07"]);
        assert_eq!(in_utc("FREQ=WEEKLY;UNTIL=20271101", "2027-10-25T07:00Z").unwrap(), ["10-25 07", "11-01 08"]);
    }

    #[test]
    fn days_and_hours_expand_a_week() {
        let starts = in_utc("FREQ=WEEKLY;INTERVAL=2;BYDAY=FR,MO;BYHOUR=9,15;COUNT=4", "2027-01-06T08:00Z");
        assert_eq!(starts.unwrap(), ["01-08 08", "01-08 14", "01-18 08", "01-18 14"]);
    }

    #[test]
    fn a_rule_must_end() {
        assert_eq!(in_utc("FREQ=DAILY", "2027-01-06T08:00Z"), Err(RuleError::Endless));
        assert_eq!(in_utc("FREQ=HOURLY;COUNT=999999999", "2027-01-06T08:00Z").unwrap().len(), bounds::OCCURRENCES + 1);
    }
}
