//! Jobs and requests as hooks see them: their attributes as in `qstat -F json`.

use crate::Audience;
use crate::status::{cluster, job, json};
use pawl_model::access::{Identity, Rank};
use pawl_model::attribute::{Edit, Operation};
use pawl_model::job::{Job, Payload};
use pawl_model::message::{JobView, ReservationView, Submission};
use pawl_model::reservation::Reservation;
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

pub fn reservation(reservation: &Arc<Reservation>, degraded: bool, server: &Name, now: Time) -> Json {
    let view = ReservationView { reservation: reservation.clone(), degraded };
    json::object(&cluster::reservation(&view, &audience(server, now)))
}

fn audience(server: &Name, now: Time) -> Audience {
    Audience { dialect: Dialect::OpenPbs, server: server.clone(), rank: Rank::Manager, now }
}

/// Only what the request itself sets, under the names in the table of attributes.
pub fn asked(object: pawl_model::attribute::Object, edits: &[Edit]) -> Json {
    let mut all = json!({});
    for edit in edits.iter().filter(|edit| edit.operation != Operation::Unset) {
        // The core refuses what is left out here.
        let Ok(known) = object.attribute(&edit.attribute) else { continue };
        match &edit.resource {
            Some(resource) if known.kind.is_per_resource() => all[known.name][resource] = json!(edit.value),
            None if !known.kind.is_per_resource() => all[known.name] = json!(edit.value),
            _ => {}
        }
    }
    all
}

pub fn submission(submission: &Submission, owner: &Identity) -> Json {
    let mut all = asked(pawl_model::attribute::Object::Job, &submission.edits);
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
