//! What the commands that act on a list of jobs share.

use crate::call::{Call, CommandResult};
use pawl_dialect::printable;
use pawl_dialect::refusal::Complaint;
use pawl_model::Dialect;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobRef, Part};
use pawl_model::index_set::{IndexError, IndexSet};
use pawl_model::message::{Action, Command, Reply};

pub fn job(command: &str, typed: &str) -> Result<JobRef, Complaint> {
    JobRef::parse(typed).ok_or_else(|| {
        let complaint = Complaint::new(format!("{command}: illegally formed job identifier: {}", printable(typed)), 1);
        let range = typed.split(['[', ']']).nth(1).unwrap_or_default();
        match IndexSet::parse(range) {
            Err(error @ IndexError::TooMany) => complaint.past_limit(error.to_string()),
            _ => complaint.hint("a job's id is a number, as in 12, 12.head, 12[] or 12[3]"),
        }
    })
}

/// TORQUE's `-t`.
pub fn indices(call: &Call) -> Result<Option<IndexSet>, Complaint> {
    call.arguments.value("t").map(|text| parse_indices(call, &text, "indices, as in 1-3,7")).transpose()
}

/// The indices in the value of `-t`.
pub fn parse_indices(call: &Call, text: &str, expected: &str) -> Result<IndexSet, Complaint> {
    IndexSet::parse(text).map_err(|error| match error {
        IndexError::TooMany => call.illegal("t", expected).past_limit(error.to_string()),
        _ => call.illegal("t", expected),
    })
}

/// Acts on each job named, or on the chosen elements of each. A failure for one job does not stop the others.
pub fn on_jobs(call: &mut Call, typed: &[String], chosen: Option<IndexSet>, action: Action) -> CommandResult {
    on_jobs_listing_refused(call, typed, chosen, action).map(drop)
}

/// Returns the jobs that were refused.
pub fn on_jobs_listing_refused(
    call: &mut Call,
    typed: &[String],
    chosen: Option<IndexSet>,
    action: Action,
) -> Result<Vec<pawl_model::id::JobId>, Complaint> {
    let mut jobs = Vec::new();
    let mut names = Vec::new();
    for name in typed {
        match (job(call.manual.name, name), &chosen) {
            (Err(complaint), _) => call.console.fail(complaint),
            (Ok(job), Some(_)) if !matches!(job.part, Part::Array | Part::Plain) => {
                call.console
                    .fail(Complaint::new(format!("Error: job id '{name}' isn't a job array but -t was specified."), 1));
            }
            (Ok(job), chosen) => {
                names.push((name, job.in_full(&call.audience.server)));
                jobs.push(JobRef { part: chosen.clone().map_or(job.part, Part::Elements), ..job });
            }
        }
    }
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<_> = jobs.iter().map(JobRef::id).collect();
    let failures = match call.change(Command::Act { jobs, action })? {
        Ok(Reply::Acted(failures)) => failures,
        Ok(_) => return Err(call.unexpected()),
        Err(fault) => return Err(call.refusal("", &fault)),
    };
    for ((typed, full), fault) in failures.iter().filter_map(|(position, fault)| Some((names.get(*position)?, fault))) {
        call.console.fail(refusal(call, typed, full, fault));
    }
    Ok(failures.iter().filter_map(|(position, _)| ids.get(*position).copied()).collect())
}

fn refusal(call: &Call, typed: &str, full: &str, fault: &Fault) -> Complaint {
    let complaint = call.refusal(full, fault);
    match (call.manual.name, call.dialect(), &fault.cause) {
        ("qdel", Dialect::Torque, Cause::UnknownJob | Cause::NoSuchElement) => {
            Complaint { text: format!("qdel: nonexistent job id: {typed}"), ..complaint }
        }
        ("qdel", Dialect::OpenPbs, Cause::UnknownJob) => call.refusal(typed, fault),
        ("qrun", Dialect::Torque, Cause::UnknownJob) => {
            let text = format!("qrun: Unknown Job Id Error MSG=cannot locate job {}", printable(full));
            Complaint { text, status: 2, ..complaint }
        }
        ("qrun", Dialect::Torque, Cause::UnknownNode) => {
            let text = format!("qrun: Unknown node in hostlist '{:.16}...' for job {full}", fault.subject);
            Complaint { text: printable(&text).into(), status: 2, ..complaint }
        }
        ("qrun", ..) => complaint.status(2),
        _ => complaint,
    }
}
