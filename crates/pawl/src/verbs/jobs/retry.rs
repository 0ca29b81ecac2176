//! `pawl retry`.

use anyhow::{Context, ensure};
use pawl_client::report::JobWithElements;
use pawl_dialect::qsub::attributes;
use pawl_host::home::Home;
use pawl_model::Bytes;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, JobKey, Object};
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::Job;
use pawl_model::message::Submission;
use pawl_wire::Client;
use std::io::Write;
use std::sync::Arc;

/// Attributes that applied only to the first submission. `Resource_List` is copied resource by resource, and
/// `Variable_List` into the payload.
const NOT_COPIED: &[&str] = &["depend", "Execution_Time", "Hold_Types", "block", "Resource_List", "Variable_List"];
/// The resources that a new `select` replaces.
const BESIDE_SELECT: &[&str] =
    &["nodes", "procs", "ncpus", "mem", "vmem", "pmem", "ngpus", "gpus", "mpiprocs", "ompthreads"];

#[derive(clap::Args)]
pub struct Options {
    /// An ended job of your own. Of an array, only the failed elements run again
    #[arg(value_parser = crate::verbs::job_id)]
    job: JobId,
    /// Resources in place of the old ones, as `pawl report` suggests them
    #[arg(short = 'l', value_name = "NAME=VALUE,...")]
    resources: Vec<String>,
    /// Submit to this queue in place of the original one
    #[arg(short, long)]
    queue: Option<String>,
    /// Run an array's deleted elements too
    #[arg(long)]
    deleted: bool,
    /// Print the new job's id and indices as JSON
    #[arg(long)]
    json: bool,
}

fn edits(job: &Job, changes: Vec<Edit>) -> Vec<Edit> {
    let is_reshaped = changes.iter().any(|edit| matches!(edit.resource.as_deref(), Some("select" | "nodes")));
    let asked =
        if is_reshaped { job.spec.as_written.get(JobKey::RESOURCE_LIST).clone() } else { job.spec.request_to_repeat() };
    let is_own = |name: &str| {
        !NOT_COPIED.contains(&name) && Object::Job.attribute(name).is_ok_and(|known| known.setter == Some(Rank::User))
    };
    let is_changed = |name: &str| changes.iter().any(|edit| edit.resource.as_deref() == Some(name));
    let is_replaced = |name: &str| {
        is_changed(name)
            || (is_changed("select") && BESIDE_SELECT.contains(&name))
            || (is_changed("nodes") && matches!(name, "select" | "place"))
    };
    let resources = asked.iter().filter(|(name, _)| !is_replaced(name));
    let kept = job
        .spec
        .as_written
        .iter()
        .filter(|(name, _)| is_own(name))
        .map(|(name, value)| Edit::set(name, value.to_string()));
    kept.chain(resources.map(|(name, value)| Edit::set(&format!("Resource_List.{name}"), value.to_string())))
        .chain(changes.clone())
        .collect()
}

pub fn run(Options { job: id, resources, queue, deleted, json }: Options) -> anyhow::Result<()> {
    let mut client = Client::connect(Home::in_use())?;
    let old = JobWithElements::fetch(&mut client, id)?;
    let own = &old.whole.job;
    // The new job is the caller's, so a manager would run someone else's script with a manager's account.
    ensure!(own.owner.user == client.welcome.user, "job {id} is someone else's");
    ensure!(own.end().is_some(), "job {id} has not ended; qrerun restarts a running job");
    ensure!(!own.spec.is_interactive(), "job {id} was interactive");
    let mut array = id.index.map(IndexSet::single).or(own.array.as_ref().map(|_| old.failed()));
    if deleted && let Some(indices) = &mut array {
        indices.add(&old.deleted());
    }
    ensure!(
        array.as_ref().is_none_or(|indices| !indices.is_empty()),
        "no element of array {id} has failed; --deleted takes the deleted ones too"
    );
    let redefined = client.welcome.redefined_resources.clone();
    let changes = resources.iter().map(|list| {
        attributes::resources(list, &redefined).with_context(|| format!("-l cannot be {list:?}: expected NAME=VALUE"))
    });
    let job = if id.index.is_some() { client.look_up(id.parent())?.job } else { own.clone() };
    let indices = array.as_ref().map(ToString::to_string);
    let mut payload = client.payload(id)?;
    let variables = own.variables(&payload).map(|[name, value]| (Bytes::from(name), Bytes::from(value))).collect();
    Arc::make_mut(&mut payload).variables = variables;
    let submission = Submission {
        queue: queue.or(Some(job.first_queue.to_string())),
        edits: edits(&job, changes.collect::<anyhow::Result<Vec<_>>>()?.concat()),
        array,
        folder: job.folder.to_string(),
        conventions: job.conventions,
        payload,
        ..Submission::default()
    };
    let (_, new) = client.submit(submission)?;
    if json {
        crate::console::table::print_json(&serde_json::json!({"id": new, "indices": indices}))
    } else {
        Ok(writeln!(std::io::stdout(), "{new}")?)
    }
}
