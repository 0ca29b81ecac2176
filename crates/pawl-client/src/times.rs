//! Times as people name them.

use jiff::civil::{Date, DateTime};
use jiff::{Span, Timestamp, ZonedDateTime};
use pawl_model::Time;

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A day means midnight at its start. A duration, such as `2h`, means that long ago.
pub fn parse(text: &str, now: Time) -> Result<Time, String> {
    let expected = "a time such as yesterday, monday, 3 days ago, 2h, 2030-01 or 2030-01-31 14:00";
    parse_at(text.trim(), &pawl_host::log::local(now)).ok_or_else(|| format!("{text:.80} is not {expected}"))
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Option<Time> {
    let local = |time: DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().as_second());
    let days_ago = |days: i64| local(now.date().checked_sub(Span::new().days(days)).ok()?.into());
    let word = text.to_ascii_lowercase();
    let weekday = i64::from(now.weekday().to_monday_zero_offset());
    if let Some(day) = WEEKDAYS.iter().position(|day| word.len() >= 3 && day.starts_with(&word)) {
        return days_ago((weekday - day as i64).rem_euclid(7));
    }
    match word.as_str() {
        "now" => Some(now.timestamp().as_second()),
        "today" => days_ago(0),
        "yesterday" => days_ago(1),
        "this week" => days_ago(weekday),
        "last week" => days_ago(weekday + 7),
        "this month" => local(now.date().first_of_month().into()),
        "last month" => local(now.date().first_of_month().yesterday().ok()?.first_of_month().into()),
        _ => (text.strip_prefix('@').and_then(|seconds| seconds.parse().ok()))
            .or_else(|| Some(text.parse::<Timestamp>().ok()?.as_second()))
            .or_else(|| local(text.parse().ok()?))
            .or_else(|| local(format!("{text}-01").parse::<Date>().ok()?.into()))
            .or_else(|| Some(now.checked_sub(word.parse::<Span>().ok()?.abs()).ok()?.timestamp().as_second())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_dates_and_spans_are_read_in_local_time() {
        let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(2));
        let now = jiff::civil::date(2030, 3, 13).at(15, 0, 0, 0).to_zoned_datetime(zone.clone()).unwrap();
        let read = |text| {
            parse_at(text, &now)
                .map(|time| pawl_dialect::clock::in_zone(time, zone.clone()).strftime("%m-%d %H").to_string())
        };
        for (text, time) in [
            ("Yesterday", "03-12 00"),
            ("wed", "03-13 00"),
            ("thursday", "03-07 00"),
            ("last week", "03-04 00"),
            ("last month", "02-01 00"),
            ("3 days ago", "03-10 15"),
            ("2h", "03-13 13"),
            ("2030-01", "01-01 00"),
            ("2030-01-31", "01-31 00"),
            ("2030-01-31 14:00", "01-31 14"),
            ("2030-01-31T14:00Z", "01-31 16"),
        ] {
            assert_eq!(read(text).as_deref(), Some(time), "{text}");
        }
        assert_eq!(["", "3", "soon", "01/02/2030", "99999 years"].map(read), [const { None }; 5]);
    }
}
