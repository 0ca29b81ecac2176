//! Jobs, nodes, reservations and requests as hooks see them: their attributes as in `qstat -F json`.

use crate::Audience;
use crate::refusal::Wording;
use crate::status::{cluster, job, json, node};
use pawl_model::access::{Identity, Rank};
use pawl_model::attribute::{Edit, JobKey, Object, Operation};
use pawl_model::fault::Fault;
use pawl_model::job::{Job, Payload};
use pawl_model::message::{Command, JobView, NodeView, ReservationView, Submission, Verb};
use pawl_model::site::HookContent;
use pawl_model::{Dialect, Name, Time};
use serde_json::{Value as Json, json};
use std::sync::Arc;

pub fn job(job: &Job, payload: Option<&Payload>, server: &Name, now: Time) -> Json {
    let without_script = |payload: &Payload| Payload {
        program: Default::default(),
        variables: payload.variables.clone(),
        submit_arguments: payload.submit_arguments.clone(),
    };
    let view = JobView { payload: payload.map(without_script).map(Arc::new), ..JobView::bare(Arc::new(job.clone())) };
    json::object(&job::status(&view, &audience(server, now)))
}

/// For `jobobit`. A job that is being requeued is exiting, in the last substate of a rerun.
pub fn show_as_over(seen: &mut Json, job: &Job, at: Time) {
    seen["obittime"] = job.end().map_or(at, |end| end.at).into();
    if job.end().is_none() {
        seen["job_state"] = "E".into();
        seen["substate"] = 63.into();
    }
}

pub fn node(view: &NodeView, server: &Name, now: Time) -> Json {
    node::json(view, &audience(server, now))
}

/// A command of `qmgr` that has been carried out, with the names of the `pbs` module's constants in place of their numbers.
pub fn management(command: &Command, now: Time) -> Option<Json> {
    let (verb, object, name, edits) = match command {
        Command::Manage { verb, object, name, edits } => {
            let is_unset = !edits.is_empty() && edits.iter().all(|edit| edit.operation == Operation::Unset);
            let verb = match verb {
                Verb::Create => "MGR_CMD_CREATE",
                Verb::Delete => "MGR_CMD_DELETE",
                Verb::Set if is_unset => "MGR_CMD_UNSET",
                Verb::Set => "MGR_CMD_SET",
            };
            (verb, *object, name, edits.clone())
        }
        Command::ImportHook(name, content) => {
            let is_script = matches!(content, HookContent::Script(_));
            let kind = if is_script { "application/x-python" } else { "application/x-config" };
            ("MGR_CMD_IMPORT", Object::Hook, name, vec![Edit::set("content-type", kind)])
        }
        _ => return None,
    };
    let object = match object {
        Object::Server => "MGR_OBJ_SERVER",
        Object::Scheduler => "MGR_OBJ_SCHED",
        Object::Queue => "MGR_OBJ_QUEUE",
        Object::Node => "MGR_OBJ_NODE",
        Object::Resource => "MGR_OBJ_RSC",
        Object::Job => "MGR_OBJ_JOB",
        Object::Reservation => "MGR_OBJ_RESV",
        Object::Hook => "MGR_OBJ_HOOK",
        Object::Qos => "MGR_OBJ_NONE",
    };
    let attribute = |edit: &Edit| {
        let operation = match edit.operation {
            Operation::Set => "BATCH_OP_SET",
            Operation::Unset => "BATCH_OP_UNSET",
            Operation::Add => "BATCH_OP_INCR",
            Operation::Remove => "BATCH_OP_DECR",
        };
        json!({ "name": edit.attribute, "resource": edit.resource, "value": edit.value, "op": operation })
    };
    let attributes = Vec::from_iter(edits.iter().map(attribute));
    Some(json!({
        "cmd": verb, "objtype": object, "objname": name, "request_time": now, "attribs": attributes,
        "reply_code": 0, "reply_choice": "BRP_CHOICE_NULL", "reply_text": null,
    }))
}

/// For what [`management`] has made.
pub fn show_as_refused(seen: &mut Json, fault: &Fault) {
    let Wording { number, text } = Wording::of(Dialect::OpenPbs, "qmgr", "", fault);
    seen["reply_code"] = number.into();
    seen["reply_choice"] = "BRP_CHOICE_Text".into();
    seen["reply_text"] = text.into();
}

pub fn reservation(view: &ReservationView, server: &Name, now: Time) -> Json {
    json::object(&cluster::reservation(view, &audience(server, now)))
}

fn audience(server: &Name, now: Time) -> Audience {
    Audience { dialect: Dialect::OpenPbs, server: server.clone(), rank: Rank::Manager, now }
}

/// Only what the request itself sets, under the names in the table of attributes.
pub fn asked(object: Object, edits: &[Edit]) -> Json {
    let mut all = json!({});
    for edit in edits.iter().filter(|edit| edit.operation != Operation::Unset) {
        // The core refuses what is left out here.
        let Ok(known) = object.attribute(&edit.attribute) else { continue };
        match &edit.resource {
            _ if known.is(JobKey::VARIABLE_LIST) => {
                if let Some((name, value)) = edit.value.split_once('=') {
                    all[known.name][name] = json!(value);
                }
            }
            Some(resource) if known.kind.is_per_resource() => all[known.name][resource] = json!(edit.value),
            None if !known.kind.is_per_resource() => all[known.name] = json!(edit.value),
            _ => {}
        }
    }
    all
}

pub fn submission(submission: &Submission, owner: &Identity) -> Json {
    let mut all = asked(Object::Job, &submission.edits);
    let text = String::from_utf8_lossy;
    let variables = submission.payload.variables.iter().map(|(name, value)| (text(name), text(value)));
    all["Variable_List"] = variables
        .chain([
            ("PBS_O_WORKDIR".into(), submission.folder.as_str().into()),
            ("PBS_O_HOST".into(), (*owner.host).into()),
        ])
        .collect();
    all["queue"] = json!(submission.queue);
    all["Job_Owner"] = json!(owner.to_string());
    all["euser"] = json!(owner.user);
    all["egroup"] = json!(owner.groups.first());
    all["Submit_arguments"] = json!(submission.payload.submit_arguments);
    all["array_indices_submitted"] = json!(submission.array.as_ref().map(ToString::to_string));
    all
}
