//! Making the reservations of Maui's `SRCFG`, as `setres` would.

use anyhow::Context;
use pawl_dialect::{maui, recurrence};
use pawl_import::{Item, StandingReservation, WeeklyHours};
use pawl_model::Time;
use pawl_model::attribute::{Edit, ReservationKey};
use pawl_model::message::{Command, Reply, ReservationRequest};
use pawl_model::reservation::Recurrence;
use pawl_model::value::show_duration;
use pawl_wire::Client;
use std::collections::{BTreeMap, BTreeSet};

const DAY: Time = 86_400;

fn hosts(wanted: &StandingReservation, nodes: &BTreeSet<String>) -> Result<Vec<String>, String> {
    let mut hosts = BTreeSet::new();
    for text in &wanted.hosts {
        let pattern = regex_lite::Regex::new(&format!("(?i){}", if text == "ALL" { "" } else { text.as_str() }))
            .map_err(|why| format!("{text} is not a regular expression: {why}"))?;
        hosts.extend(nodes.iter().filter(|node| pattern.is_match(node)).cloned());
    }
    if hosts.is_empty() {
        return Err("its HOSTLIST matches no node; import it again once they have joined".into());
    }
    if wanted.host_count.is_some_and(|count| count < hosts.len()) {
        return Err("it is carried over only if its TASKCOUNT takes all of its HOSTLIST".into());
    }
    Ok(hosts.into_iter().collect())
}

/// An occurrence that is under way begins now.
fn recur(request: &mut ReservationRequest, hours: &WeeklyHours, now: Time) -> Option<()> {
    let zone = pawl_host::time_zone().unwrap_or("UTC".into());
    let rule = |count: usize| format!("FREQ=WEEKLY;BYDAY={};COUNT={count}", hours.days.join(","));
    let last_week = maui::parse_time(&show_duration(hours.start), now - 8 * DAY)?;
    let starts = recurrence::starts(&rule(WeeklyHours::OCCURRENCES + 10), &zone, last_week).ok()?;
    // When the clocks go forward, a whole day is an hour short.
    let times = starts.windows(2).map(|pair| (pair[0].max(now), pair[1].min(pair[0] + hours.seconds as Time)));
    request.times = times.filter(|(_, end)| *end > now + 60).take(WeeklyHours::OCCURRENCES).collect();
    request.recurrence = Some(Recurrence { rule: rule(request.times.len()), zone });
    Some(())
}

fn request(wanted: &StandingReservation, nodes: &BTreeSet<String>) -> Result<ReservationRequest, String> {
    // With no list, nobody may use the reservation, not even its owner.
    let mut edits = vec![
        Edit::set(ReservationKey::ADMITS_ANY_QUEUE.name, "true"),
        Edit::set(ReservationKey::AUTHORIZED_USERS.name, "-"),
        Edit::set(ReservationKey::RESERVE_NAME.name, wanted.name.clone()),
    ];
    edits.extend(wanted.lists.iter().map(|(attribute, members)| Edit::set(attribute, members.join(","))));
    Ok(ReservationRequest { edits, hosts: hosts(wanted, nodes)?, ..ReservationRequest::default() })
}

/// `nodes` are those that the cluster will have. A setting whose reservation cannot be made on them becomes unsupported.
pub fn plan(items: &mut [Item], nodes: &BTreeSet<String>) -> Vec<(StandingReservation, ReservationRequest)> {
    let mut planned = BTreeMap::new();
    for item in items {
        let Some(wanted) = item.mapping.reservation.clone() else { continue };
        match request(&wanted, nodes) {
            Ok(request) => {
                planned.insert(wanted.name.clone(), (wanted, request));
            }
            Err(why) => item.mapping = pawl_import::unsupported(why),
        }
    }
    planned.into_values().collect()
}

/// One whose name is taken is from an earlier import, and stays as it is.
pub fn make(client: &mut Client, planned: Vec<(StandingReservation, ReservationRequest)>) -> anyhow::Result<()> {
    if planned.is_empty() {
        return Ok(());
    }
    let present =
        Vec::from_iter(client.reservations()?.iter().map(|view| maui::cluster::reservation_id(&view.reservation)));
    for (StandingReservation { name, hours, .. }, mut request) in planned {
        if present.contains(&format!("{name}.0")) {
            continue;
        }
        let stopped = || format!("the import stopped at reservation {name}; it can be run again");
        let now = pawl_host::now();
        match hours {
            Some(hours) => recur(&mut request, &hours, now).with_context(stopped)?,
            None => request.times = vec![(now, now + 3653 * DAY)],
        }
        if let Reply::Reserved { denied: Some(why), .. } =
            client.change(Command::Reserve(Box::new(request))).with_context(stopped)?
        {
            anyhow::bail!("{}: {why}", stopped());
        }
    }
    Ok(())
}
