use crate::call::{Call, CommandResult};
use crate::console::advise;
use crate::job::act;
use pawl_dialect::clock;
use pawl_dialect::qsub::attributes;
use pawl_dialect::recurrence::{self, RuleError};
use pawl_dialect::refusal::Complaint;
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobRef;
use pawl_model::message::{Command, Reply, ReservationChange, ReservationRequest};
use pawl_model::reservation::Recurrence;
use pawl_model::value::{Kind, parse_duration};
use std::collections::BTreeSet;

const ATTRIBUTES: [(&str, &str); 6] = [
    ("N", "Reserve_Name"),
    ("U", "Authorized_Users"),
    ("G", "Authorized_Groups"),
    ("H", "Authorized_Hosts"),
    ("m", "Mail_Points"),
    ("M", "Mail_Users"),
];

/// The options that `pbs_rsub` and `pbs_ralter` share, and the job of `-W qmove`.
pub fn changes(call: &Call) -> Result<(ReservationChange, Option<JobRef>), Complaint> {
    let date = |flag| {
        let parsed = call.option(flag, &Kind::Date.expected(), |text| clock::parse(text, call.audience.now));
        parsed.map_err(|complaint| call.misuse(&format!("illegal -{flag} time value")).hint(complaint.hint))
    };
    let mut changes = ReservationChange { start: date("R")?, end: date("E")?, ..ReservationChange::default() };
    changes.duration = call.option("D", "[[HH:]MM:]SS", parse_duration).map_err(|complaint| {
        if call.manual.name == "pbs_ralter" {
            return complaint;
        }
        call.refusal("", &Fault::new(Cause::BadValue, complaint.hint).about("Resource_List.walltime"))
    })?;
    let wait = call.option("I", "a number of seconds", |text| text.parse::<i64>().ok());
    if let Some(seconds) = wait.map_err(|complaint| call.misuse("illegal -I time value").hint(complaint.hint))? {
        changes.edits.push(Edit::set("interactive", seconds.to_string()));
    }
    call.require_server(
        &call.option("q", "@SERVER", |text| text.strip_prefix('@').map(String::from))?.unwrap_or_default(),
    )?;
    for (flag, name) in ATTRIBUTES {
        let Some(text) = call.arguments.value(flag) else { continue };
        let kind = Object::Reservation.attribute(name).map_err(|fault| call.refusal("", &fault))?.kind;
        // The server's refusal names the limit that a value has passed.
        if kind.parse(&text).is_none() && kind.refusal(name, &text).cause != Cause::TooLarge {
            return Err(call.illegal(flag, &kind.expected()));
        }
        changes.edits.push(Edit::set(name, text));
    }
    for list in call.arguments.values("l") {
        let edits = attributes::resources(&list, &call.client.welcome.redefined_resources);
        for edit in edits.ok_or_else(|| call.illegal("l", "NAME=VALUE, separated by commas"))? {
            match edit.resource.as_deref() {
                Some("walltime") => {
                    changes.duration = Some(
                        parse_duration(&edit.value).ok_or_else(|| call.illegal("l", "a walltime as [[HH:]MM:]SS"))?,
                    )
                }
                _ => changes.edits.push(edit),
            }
        }
    }
    let mut job = None;
    for list in call.arguments.values("W") {
        let illegal = || call.illegal("W", "NAME=VALUE");
        for (name, value) in attributes::pairs(&list, |word| word == "force").ok_or_else(illegal)? {
            match (call.manual.name, name.as_str(), value) {
                ("pbs_ralter", "force", None) => changes.force = true,
                ("pbs_rsub", "qmove", Some(id)) => job = Some(act::job("pbs_rsub", &id)?),
                ("pbs_ralter", ..)
                    if Object::Reservation.attribute(name.split('.').next().unwrap_or(&name)).is_err() =>
                {
                    return Err(call.illegal("W", "force, or an attribute of a reservation"));
                }
                (_, _, value) => changes.edits.push(Edit::set(&name, value.ok_or_else(illegal)?)),
            }
        }
    }
    Ok((changes, job))
}

pub fn run(call: &mut Call) -> CommandResult {
    let (changes, moved) = changes(call)?;
    let moved_id = moved.as_ref().map(|job| job.in_full(&call.audience.server));
    let for_job = call.arguments.value("job").map(|id| act::job("pbs_rsub", &id)).transpose()?.or(moved);
    let hosts = call.arguments.operands();
    let is_maintenance = call.arguments.has("hosts");
    if is_maintenance && hosts.is_empty() {
        return Err(call.misuse("missing host(s)"));
    } else if !is_maintenance && !hosts.is_empty() {
        return Err(call.misuse("hosts are named only with --hosts"));
    } else if is_maintenance && call.arguments.has("l") {
        return Err(call.misuse("can't use -l with --hosts"));
    } else if let Some(host) = first_repeated(&hosts) {
        return Err(call.misuse(&format!("Duplicate host: {host}")));
    } else if for_job.is_some() && call.arguments.has_any(&["R", "E", "D", "r", "l", "hosts"]) {
        return Err(call.misuse("a job's reservation takes its times and resources from the job"));
    }
    let mut request =
        ReservationRequest { edits: changes.edits.clone(), hosts, for_job, ..ReservationRequest::default() };
    if request.for_job.is_none() {
        set_times(call, &changes, &mut request)?;
    }
    let is_awaited = is_maintenance || call.arguments.has_any(&["I", "job"]);
    let (name, denied) = match call.change(Command::Reserve(Box::new(request)))? {
        Ok(Reply::Reserved { name, denied }) => (name, denied),
        Ok(_) => return Err(call.unexpected()),
        Err(fault) if is_maintenance && fault.cause == Cause::UnknownNode => {
            let text = format!("pbs_rsub: Host with resources not found: {}", pawl_dialect::printable(&fault.subject));
            return Err(Complaint::new(text, 2).hint(fault.hint));
        }
        Err(fault) => {
            return Err(match moved_id.filter(|_| fault.cause == Cause::UnknownJob) {
                Some(id) => Complaint::new(format!("Job {} does not exist", pawl_dialect::printable(&id)), 2),
                None => call.refusal("", &fault),
            });
        }
    };
    // Pawl confirms at once. Without -I, scripts written for OpenPBS still expect UNCONFIRMED.
    let word = match &denied {
        Some(_) => "DENIED",
        None if is_awaited => "CONFIRMED",
        None => "UNCONFIRMED",
    };
    if let Some(why) = &denied {
        advise(&format!("pbs_rsub: there is no room: {why}"));
    }
    call.console.print(&format!("{name}.{} {word}\n", call.audience.server))
}

fn first_repeated(hosts: &[String]) -> Option<&str> {
    let mut seen = BTreeSet::new();
    hosts.iter().map(String::as_str).find(|host| !seen.insert(*host))
}

fn set_times(call: &Call, changes: &ReservationChange, request: &mut ReservationRequest) -> CommandResult {
    let length = changes.duration.map(|seconds| seconds.min(1 << 40) as i64);
    // An end with no date is the first such time after the start, even if that is tomorrow.
    let end = match (changes.start, changes.end, call.arguments.value("E")) {
        (Some(start), Some(end), Some(text)) if end < start && text.find('.').unwrap_or(text.len()) == 4 => {
            clock::parse(&text, start)
        }
        _ => changes.end,
    };
    let (start, length) = match (changes.start, end, length) {
        (Some(start), Some(end), length) if length.is_none_or(|length| length == end - start) => (start, end - start),
        (Some(start), None, Some(length)) => (start, length),
        (None, Some(end), Some(length)) if end - length < call.audience.now => {
            return Err(call.refusal("", &Fault::new(Cause::BadTime, "the reservation would start in the past")));
        }
        (None, Some(end), Some(length)) => (end - length, length),
        _ => {
            return Err(call.refusal("", &Fault::new(Cause::BadTime, "give two of -R, -E and -D, or three that agree")));
        }
    };
    let mut starts = vec![start];
    if let Some(rule) = call.arguments.value("r") {
        let zone = std::env::var("PBS_TZID").unwrap_or_default();
        starts = recurrence::starts(&rule, &zone, start).map_err(|error| match error {
            RuleError::UnknownZone => {
                let complaint =
                    Complaint::new("pbs_rsub error: a valid PBS_TZID timezone environment variable is required.", 2);
                complaint.hint("set it to the zone that the times repeat in, as in PBS_TZID=Europe/Paris")
            }
            RuleError::Endless => {
                Complaint::new("pbs_rsub: Undefined iCalendar syntax. A valid COUNT or UNTIL is required", 30)
            }
            RuleError::Syntax(why) => Complaint::new("pbs_rsub: Undefined iCalendar syntax", 2).hint(why),
        })?;
        request.recurrence = Some(Recurrence { rule, zone });
    }
    request.times = starts.into_iter().map(|start| (start, start + length)).collect();
    Ok(())
}
