//! Taking into the history the jobs that ended under another batch system.

use crate::admission::with_context;
use crate::jobs::Jobs;
use crate::state::Cluster;
use crate::usage;
use pawl_model::access::{Identity, Rank};
use pawl_model::attribute::{JobKey, Object, Resource, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Array, End, Job, JobSpec, Run, SpecParts, State};
use pawl_model::message::{Caller, ImportedJob, Reply};
use pawl_model::request::Demand;
use pawl_model::site::Balance;
use pawl_model::value::{Resources, Value};
use pawl_model::{Name, bounds};
use std::sync::Arc;

/// No cluster has numbered so many jobs, and no clock has shown such a time.
const BEYOND: i64 = 1 << 40;

/// Only what enters the history counts as usage, so that importing a job twice changes nothing.
pub(crate) fn import(jobs: &mut Jobs, caller: &Caller, all: &[ImportedJob]) -> Result<Reply, Fault> {
    jobs.cluster().require(caller, Rank::Manager, "import jobs")?;
    bounds::check("the number of jobs", all.len(), bounds::PAGE)?;
    let mut refusals = Vec::new();
    for (position, imported) in all.iter().enumerate() {
        match check(jobs, imported) {
            Ok(()) => add(jobs, imported),
            Err(fault) => refusals.push((position, fault)),
        }
    }
    Ok(Reply::Acted(refusals))
}

fn add(jobs: &mut Jobs, imported: &ImportedJob) {
    let cluster = jobs.cluster();
    let job = Arc::new(ended_job(cluster, imported));
    if job.last_run().is_some() {
        let scheduler = usage::keeper_for(cluster, &job.queue);
        let decay = cluster.schedulers[scheduler].policy.decay;
        let running = Balance { usage: 0.0, at: imported.started, rate: cluster.usage_rate(&job) };
        let ended = Balance { usage: running.usage_at(imported.ended, decay), at: imported.ended, rate: 0 };
        let left = ended.usage_at(jobs.now(), decay);
        usage::charge(&mut jobs.tx, scheduler, &job.spec.payer, left);
        usage::remember_run(&mut jobs.tx, &job, (imported.ended - imported.started) as u64);
    }
    if jobs.cluster().next_number <= job.id.number {
        jobs.tx.raise_next_number(job.id.number + 1);
    }
    jobs.store(job);
}

fn is_sound(job: &ImportedJob) -> bool {
    let is_name = |name: &Name| (1..=bounds::NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    [0, job.created, job.eligible, job.started, job.ended, BEYOND].is_sorted()
        && job.id.number < BEYOND as u64
        && [&job.user, &job.group, &job.queue].into_iter().chain(job.nodes.iter().map(|(node, _)| node)).all(is_name)
        && job.nodes.iter().map(|(_, cpus)| u64::from(*cpus)).sum::<u64>() <= bounds::RANKS
        && job.elements.as_ref().is_none_or(|(indices, failed)| *failed <= indices.len() && job.id.index.is_none())
}

fn check(jobs: &Jobs, imported: &ImportedJob) -> Result<(), Fault> {
    let refuse = |why| Err(Fault::new(Cause::Invalid, why));
    if !is_sound(imported) {
        return refuse("its record makes no sense");
    }
    if imported.ended < jobs.now().saturating_sub_unsigned(jobs.cluster().history_seconds()) {
        return refuse("it is older than job_history_duration");
    }
    let whole = jobs.find(imported.id.parent())?;
    let is_taken = match imported.id.index {
        None => whole.is_some(),
        // Only an imported job has no folder. An element that has no record yet is found with no run.
        Some(_) => {
            whole.is_none_or(|whole| !whole.folder.is_empty())
                || jobs.find(imported.id)?.is_none_or(|own| own.last_run().is_some())
        }
    };
    if is_taken {
        return refuse("the history has its number already");
    }
    Ok(())
}

/// A request that means nothing here, as for the old nodes' properties, gives way to what the job was given.
fn demand(cluster: &Cluster, imported: &ImportedJob, asked: &Resources) -> Demand {
    let select: Vec<String> = imported.nodes.iter().map(|(_, cpus)| format!("1:ncpus={cpus}")).collect();
    let given = Resources::from_iter([(Resource::Select, Value::text(select.join("+")))]);
    let compiled = with_context(cluster, None, |context| context.compile(asked).or_else(|_| context.compile(&given)));
    compiled.map(|(_, demand)| demand).unwrap_or_default()
}

#[expect(clippy::disallowed_methods, reason = "another system has admitted it, and it never runs here")]
fn ended_job(cluster: &Cluster, imported: &ImportedJob) -> Job {
    let mut as_written = Settings::default();
    for edit in &imported.edits {
        // What this cluster does not know is dropped.
        let _ =
            Object::Job.attribute(&edit.attribute).and_then(|known| as_written.apply(known, edit, &cluster.catalog));
    }
    let resources = as_written.get(JobKey::RESOURCE_LIST).clone();
    let demand = Arc::new(demand(cluster, imported, &resources));
    let owner = Identity {
        user: imported.user.clone(),
        host: cluster.server.name.clone(),
        groups: vec![imported.group.clone()],
        is_root: false,
    };
    let array = imported.elements.as_ref().map(|(indices, failed)| {
        let mut array = Box::new(Array::new(indices.clone()));
        array.take(None);
        array.started = indices.len();
        array.succeeded = indices.len() - failed;
        array.failed = *failed;
        array.began = Some(imported.started);
        array
    });
    let run = Run::as_logged(&imported.nodes, imported.started, imported.usage);
    Job {
        id: imported.id,
        spec: Arc::new(JobSpec::assemble(&owner, SpecParts { as_written, resources, demand, ..SpecParts::default() })),
        modified: imported.ended,
        eligible: Some(imported.eligible),
        attempts: run.is_some().into(),
        state: State::Ended(Box::new(End {
            at: imported.ended,
            outcome: imported.outcome.clone(),
            run,
            deleted_by: None,
            is_from_restore: false,
        })),
        array,
        ..Job::blank(imported.id.number, Arc::new(owner), imported.queue.clone(), imported.created)
    }
}
