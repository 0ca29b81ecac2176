//! Making and changing reservations from the attributes that OpenPBS's `pbs_rsub` and `pbs_ralter` send.

use super::{Answer, Attribute, Connection, job_named};
use pawl_dialect::recurrence::{self, RuleError};
use pawl_model::Time;
use pawl_model::attribute::Operation;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Command, Reply, ReservationChange, ReservationRequest};
use pawl_model::reservation::Recurrence;
use pawl_model::value::parse_duration;
use pawl_wire::ClientError;

/// So that no sum of a time and a duration overflows.
const LATEST: Time = 1 << 40;

/// Takes an attribute out of the list. The last one counts.
fn take(attributes: &mut Vec<Attribute>, name: &str) -> Option<String> {
    let value = attributes.iter().rfind(|one| one.full_name() == name).map(|one| one.value.clone());
    attributes.retain(|one| one.full_name() != name);
    value
}

fn take_time(attributes: &mut Vec<Attribute>, name: &str) -> Result<Option<Time>, Fault> {
    let Some(text) = take(attributes, name) else { return Ok(None) };
    let time = text.parse::<Time>().ok().filter(|time| (0..LATEST).contains(time));
    time.map(Some).ok_or_else(|| Fault::bad_value(name, &text, "seconds since 1970"))
}

/// The times, and all the other attributes as edits.
fn change_of(mut attributes: Vec<Attribute>) -> Result<ReservationChange, Fault> {
    let start = take_time(&mut attributes, "reserve_start")?;
    let end = take_time(&mut attributes, "reserve_end")?;
    let mut duration = None;
    for name in ["Resource_List.walltime", "reserve_duration"] {
        if let Some(text) = take(&mut attributes, name) {
            let seconds = parse_duration(&text).filter(|seconds| *seconds < LATEST as u64);
            duration = Some(seconds.ok_or_else(|| Fault::bad_value(name, &text, "[[HH:]MM:]SS"))?);
        }
    }
    let edits = attributes.iter().map(|attribute| attribute.edit(Operation::Set)).collect();
    Ok(ReservationChange { start, end, duration, edits, ..ReservationChange::default() })
}

/// The start and the end of each occurrence.
fn times(change: &ReservationChange, repeats: Option<&Recurrence>) -> Result<Vec<(Time, Time)>, Fault> {
    let (start, length) = match (change.start, change.end, change.duration.map(|seconds| seconds as Time)) {
        (Some(start), Some(end), length) if length.is_none_or(|length| length == end - start) => (start, end - start),
        (Some(start), None, Some(length)) => (start, length),
        (None, Some(end), Some(length)) => (end - length, length),
        _ => {
            return Err(Fault::new(
                Cause::BadTime,
                "give two of the start, the end and the duration, or three that agree",
            ));
        }
    };
    let Some(Recurrence { rule, zone }) = repeats else { return Ok(vec![(start, start + length)]) };
    let starts = recurrence::starts(rule, zone, start).map_err(|error| match error {
        RuleError::UnknownZone => Fault::bad_value("reserve_timezone", zone, "a zone, as in Europe/Paris"),
        RuleError::Endless => Fault::bad_value("reserve_rrule", rule, "a rule with COUNT or UNTIL"),
        RuleError::Syntax(why) => Fault::new(Cause::BadValue, why).about("reserve_rrule"),
    })?;
    Ok(starts.into_iter().map(|start| (start, start + length)).collect())
}

/// A reservation for maintenance takes whole hosts, which are named as the `host` of each chunk.
fn take_hosts(attributes: &mut Vec<Attribute>) -> Result<Vec<String>, Fault> {
    let name = "Resource_List.select";
    let select = take(attributes, name).unwrap_or_default();
    take(attributes, "Resource_List.place");
    let host = |chunk: &str| chunk.split(':').find_map(|term| term.strip_prefix("host=")).map(String::from);
    let hosts: Option<Vec<String>> = select.split('+').map(host).collect();
    hosts.ok_or_else(|| Fault::bad_value(name, &select, "a host in each chunk"))
}

impl Connection {
    /// Pawl decides at once. As in OpenPBS, a caller that does not wait for that is told `UNCONFIRMED`.
    pub fn reserve(&mut self, attributes: &[Attribute], extension: &str) -> Answer<String> {
        let mut attributes = attributes.to_vec();
        let is_maintenance = extension.contains('m');
        let is_awaited = is_maintenance || attributes.iter().any(|one| one.name == "interactive");
        // The server derives these two.
        take(&mut attributes, "Variable_List");
        take(&mut attributes, "reserve_standing");
        let hosts = if is_maintenance { take_hosts(&mut attributes)? } else { Vec::new() };
        let job = take(&mut attributes, "reserve_job").or(take(&mut attributes, "qmove"));
        let for_job = job.as_deref().map(job_named).transpose()?;
        let zone = take(&mut attributes, "reserve_timezone").unwrap_or_default();
        let recurrence = take(&mut attributes, "reserve_rrule").map(|rule| Recurrence { rule, zone });
        let change = change_of(attributes)?;
        let mut request = ReservationRequest { hosts, for_job, recurrence, ..ReservationRequest::default() };
        if request.for_job.is_none() {
            request.times = times(&change, request.recurrence.as_ref())?;
        }
        request.edits = change.edits;
        let Reply::Reserved { name, denied } = self.client.change(Command::Reserve(Box::new(request)))? else {
            return Err(ClientError::misunderstanding());
        };
        let verdict = match denied {
            Some(_) => "DENIED",
            None if is_awaited => "CONFIRMED",
            None => "UNCONFIRMED",
        };
        Ok(format!("{name}.{} {verdict}", self.server_name()))
    }

    pub fn alter_reservation(&mut self, id: &str, attributes: &[Attribute], extension: &str) -> Answer<String> {
        let mut attributes = attributes.to_vec();
        let is_awaited = take(&mut attributes, "interactive").is_some();
        let name = if id.contains('.') { id.to_owned() } else { format!("{id}.{}", self.server_name()) };
        let mut change = change_of(attributes)?;
        change.name = name.clone();
        change.force = extension.contains("force");
        let verdict = match self.client.change(Command::AlterReservation(Box::new(change)))? {
            Reply::Reserved { denied: Some(_), .. } => "DENIED",
            _ if is_awaited => "CONFIRMED",
            _ => "ALTER REQUESTED",
        };
        Ok(format!("{name} {verdict}"))
    }
}
