//! `SRCFG[NAME]`: Maui's standing reservations. One takes several lines, and they all have the same result.

use super::credentials::terms;
use super::{entry, seconds};
use crate::{ConfigLine, Mapping, carried_over, unsupported};
use pawl_model::id::is_object_name;
use serde::Serialize;
use std::collections::BTreeMap;

const DAY: u64 = 86_400;
/// As Maui numbers them.
const DAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const LISTS: [(&str, &str); 5] = [
    ("USERLIST", "Authorized_Users"),
    ("GROUPLIST", "Authorized_Groups"),
    ("ACCOUNTLIST", "Authorized_Accounts"),
    ("CLASSLIST", "Authorized_Queues"),
    ("QOSLIST", "Authorized_QoS"),
];

/// Whole hosts, for the jobs of any queue that one of its lists admits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StandingReservation {
    pub name: String,
    /// Regular expressions, which may match any part of a node's name.
    pub hosts: Vec<String>,
    /// How many of those Maui took, if not all.
    pub host_count: Option<usize>,
    /// The members in each attribute.
    pub lists: BTreeMap<&'static str, Vec<String>>,
    /// None if it always holds.
    pub hours: Option<WeeklyHours>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WeeklyHours {
    /// As in `BYDAY`.
    pub days: Vec<&'static str>,
    /// In seconds after midnight.
    pub start: u64,
    pub seconds: u64,
}

impl WeeklyHours {
    /// A standing reservation cannot be endless.
    pub const OCCURRENCES: usize = 1000;
}

/// The last value of each key. Maui passes over the keys of a period other than the one chosen.
fn hours(settings: &BTreeMap<String, String>) -> Result<Option<WeeklyHours>, String> {
    let word = |key: &str| settings.get(key).map(|value| value.to_ascii_uppercase());
    let time = |key: &str| settings.get(key).map_or(Some(0), |text| seconds(text)).ok_or(format!("{key} is no time"));
    let (start, end, period) = match word("PERIOD").as_deref() {
        Some("INFINITY") => return Ok(None),
        Some("WEEK") => (time("WSTARTTIME")?, time("WENDTIME")?, 7 * DAY),
        _ if time("WENDTIME")? > 0 => return Err("WENDTIME is carried over only with PERIOD=WEEK".into()),
        _ => (time("STARTTIME")?, time("ENDTIME")?, DAY),
    };
    let end = if end == 0 { period } else { end };
    if start >= end.min(period) || end - start > period {
        return Err("it must start within its period, and end after that and before its next start".into());
    }
    let days = match word("DAYS") {
        _ if period > DAY => vec![DAYS[(start / DAY) as usize]],
        Some(chosen) if !chosen.contains("ALL") => DAYS.into_iter().filter(|day| chosen.contains(day)).collect(),
        _ => DAYS.to_vec(),
    };
    if days.is_empty() {
        return Err("DAYS names no day".into());
    }
    let is_unbroken = (end - start) * days.len() as u64 == 7 * DAY;
    let days = days.into_iter().map(|day| &day[..2]).collect();
    Ok((!is_unbroken).then_some(WeeklyHours { days, start: start % DAY, seconds: end - start }))
}

/// Whether the reservation keeps the same jobs out without this.
fn is_harmless(key: &str, value: &str) -> bool {
    match key {
        "DEPTH" | "PRIORITY" => true,
        "ACCESS" => value == "DEDICATED",
        "FLAGS" => value.split([',', ':']).all(|flag| ["SPACEFLEX", "DEDICATEDRESOURCE"].contains(&flag)),
        _ => false,
    }
}

/// An error is the reason that it cannot be carried over.
fn reservation(name: &str, texts: &[&str]) -> Result<StandingReservation, String> {
    if !is_object_name(name) {
        return Err("give it a name of letters, digits, dashes, dots or underscores".into());
    }
    let mut settings = BTreeMap::new();
    let mut lists = BTreeMap::<&'static str, Vec<String>>::new();
    for (key, value) in terms(&texts.join(" "))? {
        let key = key.to_ascii_uppercase();
        if let Some((_, attribute)) = LISTS.into_iter().find(|(own, _)| *own == key) {
            // The last sign says only whether its jobs prefer these nodes.
            let members = value.split([':', ',', '|']).map(|member| member.trim_end_matches(['+', '-', '=']));
            for member in members {
                if !is_object_name(member) || member == "ALL" {
                    return Err(format!("a list admits its members by name, and {member} is more than a name"));
                }
                lists.entry(attribute).or_default().push(member.to_owned());
            }
            continue;
        }
        match key.as_str() {
            "HOSTLIST" | "TASKCOUNT" | "PERIOD" | "DAYS" | "STARTTIME" | "ENDTIME" | "WSTARTTIME" | "WENDTIME" => {
                settings.insert(key, value);
            }
            "MAXTIME" | "TIMELIMIT" => {
                return Err("a reservation admits no job for its walltime; admit a queue of short jobs instead".into());
            }
            _ if is_harmless(&key, &value) => {}
            _ => return Err(format!("a reservation has no {key}={value}")),
        }
    }
    let hosts = settings.get("HOSTLIST").ok_or("it is carried over only with a HOSTLIST that names its nodes")?;
    let count = settings.get("TASKCOUNT").map(|count| count.parse::<usize>()).transpose();
    Ok(StandingReservation {
        name: name.into(),
        hosts: hosts.split(',').filter(|host| !host.is_empty()).map(String::from).collect(),
        host_count: count.map_err(|_| "TASKCOUNT is no number")?.filter(|count| *count > 0),
        lists,
        hours: hours(&settings)?,
    })
}

/// For each line of the reservation with this name.
pub fn mapping(name: &str, lines: &[ConfigLine]) -> Mapping {
    let own = lines.iter().filter_map(entry).filter(|(parameter, index, _)| parameter == "SRCFG" && *index == name);
    match reservation(name, &Vec::from_iter(own.map(|(_, _, text)| text))) {
        Ok(found) => {
            let reason = match found.hours {
                Some(_) => format!("as reservation {name}, for its next {} occurrences", WeeklyHours::OCCURRENCES),
                None => format!("as reservation {name}, for ten years"),
            };
            Mapping { reservation: Some(found), ..carried_over([]).because(&reason) }
        }
        Err(why) => unsupported(why),
    }
}
