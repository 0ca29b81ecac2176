//! `holidays` and `dedicated_time`.

use crate::{ConfigLine, LineResult, not_needed, set};
use jiff::civil::{Date, DateTime};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

fn clock(text: &str) -> Option<String> {
    let number: u32 = text.replace(':', "").parse().ok()?;
    (number % 100 < 60 && number <= 2400).then(|| format!("{:02}:{:02}", number / 100, number % 100))
}

pub fn holidays(lines: &[ConfigLine], this_year: i16) -> Vec<LineResult> {
    let lower: Vec<String> = lines.iter().map(|line| line.text.to_ascii_lowercase()).collect();
    let stated = lower.iter().find_map(|text| text.strip_prefix("year")?.split_whitespace().next()?.parse().ok());
    let year = stated.filter(|year| *year > 0).unwrap_or(this_year);
    // A day with a line of its own is no weekday.
    let weekdays: Vec<&str> =
        DAYS[..5].iter().copied().filter(|day| !lower.iter().any(|text| text.starts_with(day))).collect();
    let read = |(line, text): (&ConfigLine, &String)| {
        line.maps_to(match text.split_whitespace().collect::<Vec<_>>()[..] {
            _ if text.starts_with('*') => return Ok(Vec::new()),
            ["holidayfile_version1", ..] | ["year", _, ..] => not_needed("it says how to read the file"),
            [day, start, end, ..] if day == "weekday" || DAYS.contains(&day) => {
                let hours = match (start, end) {
                    ("none", _) | (_, "all") => {
                        return line.maps_to(not_needed("all time is non-prime unless it is listed"));
                    }
                    ("all", _) | (_, "none") => "00:00-24:00".into(),
                    _ => clock(start)
                        .zip(clock(end))
                        .map(|(start, end)| format!("{start}-{end}"))
                        .ok_or("expected times such as 0800 1730")?,
                };
                let days = if day == "weekday" { &weekdays[..] } else { &[day] };
                set(
                    "sched prime_time +=",
                    Vec::from_iter(days.iter().map(|day| format!("{} {hours}", &day[..3]))).join(","),
                )
            }
            ref words => {
                let date = |year: i16| {
                    let day = words.first()?.parse().ok()?;
                    Some(Date::new(year, 1, 1).ok()?.with().day_of_year(day).build().ok()?.to_string())
                };
                let stated = date(year)
                    .ok_or("expected YEAR, a day with its prime and non-prime start, or a day of the year")?;
                // Both schedulers go on keeping the days of a year that is over.
                let now = date(this_year).filter(|_| year < this_year);
                set("sched holidays +=", Vec::from_iter([stated].into_iter().chain(now)).join(","))
            }
        })
    };
    lines.iter().zip(&lower).map(read).collect()
}

pub fn dedicated(line: &ConfigLine) -> LineResult {
    let time = |words: &[&str]| {
        Some(DateTime::strptime("%m/%d/%Y %H:%M", words.join(" ")).ok()?.strftime("%Y-%m-%dT%H:%M").to_string())
    };
    let period =
        line.words().split_at_checked(2).and_then(|(start, end)| Some(format!("{}/{}", time(start)?, time(end)?)));
    line.maps_to(set("sched dedicated_time +=", period.ok_or("expected MM/DD/YYYY HH:MM MM/DD/YYYY HH:MM")?))
}
