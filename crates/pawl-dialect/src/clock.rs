//! Dates as PBS reads and shows them, in local time.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use pawl_model::Time;

pub fn in_zone(time: Time, zone: TimeZone) -> ZonedDateTime {
    Timestamp::from_second(time).unwrap_or(Timestamp::MAX).to_zoned_datetime(zone)
}

pub fn format(time: Time, layout: &str) -> String {
    in_zone(time, TimeZone::system()).strftime(layout).to_string()
}

/// `Fri Jun  1 12:30:45 2035`
pub const LONG: &str = "%a %b %e %H:%M:%S %Y";

pub fn long(time: Time) -> String {
    format(time, LONG)
}

/// Formats times, and remembers the last: those in a listing are often the same, and formatting is costly.
pub struct TimeFormatter {
    layout: &'static str,
    last: Option<(Time, String)>,
}

impl TimeFormatter {
    pub const fn new(layout: &'static str) -> Self {
        Self { layout, last: None }
    }

    pub fn format(&mut self, time: Time) -> &str {
        if self.last.as_ref().is_some_and(|(last, _)| *last != time) {
            self.last = None;
        }
        &self.last.get_or_insert_with(|| (time, format(time, self.layout))).1
    }
}

/// A future time, with only as much of its date as is needed.
pub fn brief(time: Time, now: Time) -> String {
    let layout = match time - now {
        _ if format(time, "%F") == format(now, "%F") => "Today %H:%M",
        0..86_400 => "%a %H:%M",
        _ => "%a %b %d %H:%M",
    };
    format(time, layout)
}

/// Reads `[[[[CC]YY]MM]DD]hhmm[.SS]`. What is left out is chosen so that the time lies ahead.
pub fn parse(text: &str, now: Time) -> Option<Time> {
    parse_in(text, now, TimeZone::system())
}

fn parse_in(text: &str, now: Time, zone: TimeZone) -> Option<Time> {
    let (digits, seconds) = text.split_once('.').unwrap_or((text, "00"));
    let is_well_formed = matches!(digits.len(), 4 | 6 | 8 | 10 | 12) && seconds.len() == 2;
    if !is_well_formed || !digits.bytes().chain(seconds.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // Counted from the right: minute, hour, day, month, year, century.
    let pair = |place: usize| digits.get(digits.len().checked_sub(2 * place + 2)?..)?[..2].parse::<i8>().ok();
    let year =
        pair(4).map(|year| i16::from(pair(5).unwrap_or(if year < 69 { 20 } else { 19 })) * 100 + i16::from(year));
    let today = in_zone(now, zone.clone()).date();
    let candidate = |step: i64| {
        let ahead = match digits.len() {
            4 => Span::new().days(step),
            6 => Span::new().months(step),
            _ => Span::new().years(step),
        };
        let base = today.checked_add(ahead).ok()?;
        let month = pair(3).unwrap_or(base.month());
        let day = pair(2).unwrap_or(base.day());
        let civil =
            DateTime::new(year.unwrap_or(base.year()), month, day, pair(1)?, pair(0)?, seconds.parse().ok()?, 0);
        Some(civil.ok()?.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_second())
    };
    // Eight steps reach the next 29 February.
    (0..=8).filter_map(candidate).find(|time| year.is_some() || *time >= now - now % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn omitted_parts_mean_the_next_such_time() {
        let now = "2026-01-31T12:00:30Z".parse::<Timestamp>().unwrap().as_second();
        let read =
            |text| parse_in(text, now, TimeZone::UTC).map(|time| Timestamp::from_second(time).unwrap().to_string());
        for (typed, meant) in [
            ("1200", "2026-01-31T12:00:00Z"),
            ("1159", "2026-02-01T11:59:00Z"),
            ("301000", "2026-03-30T10:00:00Z"),
            ("02290000", "2028-02-29T00:00:00Z"),
            ("2001010000.45", "2020-01-01T00:00:45Z"),
            ("203506011230", "2035-06-01T12:30:00Z"),
        ] {
            assert_eq!(read(typed).as_deref(), Some(meant), "{typed}");
        }
        for typed in ["2599", "tomorrow", "", "12000", "1200.5", "202602300000", "１２"] {
            assert_eq!(read(typed), None, "{typed}");
        }
    }
}
