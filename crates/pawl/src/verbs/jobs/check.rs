//! `pawl check`.

use crate::call::{Call, CommandResult};
use crate::job::submit;
use pawl_dialect::manuals::QSUB;
use pawl_dialect::options::{Manual, opt};
use pawl_dialect::printable;
use pawl_dialect::qsub::Draft;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::{Status, comment, job, json};
use pawl_model::message::{JobView, Query, Reply, Wait};
use pawl_wire::ClientError;

pub static MANUAL: Manual = Manual {
    name: "pawl check",
    summary: "say how a script is read and whether it could run, without submitting it",
    description: "Takes what qsub takes. Prints the job that it would make, every error and warning with its\n\
                  line, whether a queue takes the job and any nodes could run it, and when it would start.\n\n\
                  The status is 0 if the job could run, now or later, and 1 if it could not.",
    options: &[QSUB.options[0], QSUB.options[1], &[opt("json", "", "Print the findings as JSON.")]],
    ..QSUB
};

/// Attributes that mean nothing for a job that was not submitted.
const LEFT_OUT: &[&str] = &[
    "job_state",
    "server",
    "substate",
    "comment",
    "Variable_List",
    "Submit_arguments",
    "submit_args",
    "executable",
    "argument_list",
    "queue_rank",
    "estimated",
];

pub fn run(call: &mut Call) -> CommandResult {
    let is_json = call.arguments.has("json");
    call.arguments.given.retain(|given| given.key() != "json");
    let mut draft = submit::draft(call)?;
    // The server is asked even after an error, since the rest of the request may have another.
    let view = match call.client.read(Query::Check(Box::new(draft.submission.clone()))) {
        Ok(Reply::Checked(view)) => Some(*view),
        Ok(_) => return Err(call.unexpected()),
        Err(ClientError::Refused(fault)) => {
            draft.errors.push(draft.refusal(call.dialect(), &fault));
            None
        }
        Err(error) => return Err(call.failure("", error)),
    };
    let errors: Vec<&str> = draft.errors.iter().map(Complaint::cause).collect();
    let warnings = view.as_ref().map_or(&draft.submission.warnings, |view| &view.job.warnings);
    let (can_run, verdict) = verdict(view.as_ref().filter(|_| errors.is_empty()));
    let status = view.as_ref().map(|view| shown_attributes(call, view));
    call.console.status = i32::from(!can_run);
    if is_json {
        let job = status.as_ref().map(json::object);
        let findings = serde_json::json!({"can_run": can_run, "estimated_start": view.as_ref().and_then(|view| view.estimate), "verdict": verdict, "errors": errors, "warnings": warnings, "job": job, "lines": draft.lines});
        return call.console.print(&format!("{findings:#}\n"));
    }
    let mut lines = status.map(|status| attribute_lines(&status, &draft)).unwrap_or_default();
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(errors.iter().map(|error| format!("error: {error}")));
    lines.push(verdict);
    for line in lines {
        call.console.print(&format!("{}\n", printable(&line)))?;
    }
    Ok(())
}

fn shown_attributes(call: &Call, view: &JobView) -> Status {
    let mut status = job::status(view, &call.audience);
    let is_stamp = |attribute: &str| matches!(attribute, "ctime" | "mtime" | "qtime" | "etime");
    status.fields.retain(|field| !LEFT_OUT.contains(&field.attribute) && !is_stamp(field.attribute));
    status
}

fn attribute_lines(status: &Status, draft: &Draft) -> Vec<String> {
    let line = |field: &pawl_dialect::status::Field| {
        let source = draft.lines.get(field.resource.as_deref().unwrap_or(field.attribute));
        format!(
            "{} = {}{}",
            field.name(),
            field.text(),
            source.map(|line| format!("    (line {line})")).unwrap_or_default()
        )
    };
    status.fields.iter().map(line).collect()
}

/// Whether the job could ever run, and the sentence that says so.
fn verdict(view: Option<&JobView>) -> (bool, String) {
    let Some(view) = view else { return (false, "The job would be refused.".into()) };
    let queue = &view.job.queue;
    match (&view.wait, comment::obstacle(view)) {
        (Some(Wait::Nodes { lack, never: true }), _) => {
            (false, format!("Queue {queue} would take the job, but it could never run: {lack}."))
        }
        (_, Some(why)) => {
            let when = view
                .estimate
                .map(|start| format!(" (estimated start: {})", pawl_dialect::clock::long(start)))
                .unwrap_or_default();
            (
                view.job.end().is_none(),
                format!("Queue {queue} would take the job, but it would not start now{when}. {why}"),
            )
        }
        (_, None) => (true, format!("Queue {queue} would take the job, and it could start now.")),
    }
}
