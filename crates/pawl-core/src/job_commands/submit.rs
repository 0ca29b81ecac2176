//! `qsub`

use super::budget::check_growth;
use crate::admission::{Actor, Occasion, Proposal, admit};
use crate::jobs::Jobs;
use crate::state::Cluster;
use pawl_model::access::{Identity, Rank};
use pawl_model::attribute::{Edit, ReservationKey, ServerKey};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Array, Job, Payload};
use pawl_model::message::{Caller, Change, Reply, Submission};
use pawl_model::site::Queue;
use std::sync::Arc;

pub(crate) fn submit(jobs: &mut Jobs, caller: &Caller, submission: &Submission) -> Result<Reply, Fault> {
    let cluster = jobs.cluster();
    cluster.require_open()?;
    check_sizes(cluster, submission)?;
    check_form(submission)?;
    let owner = owner_for(cluster, caller, submission)?;
    let queue = destination(cluster, submission.queue.as_deref().unwrap_or_default())?;
    let number = cluster.next_number;
    let mut blank = Job {
        folder: submission.folder.as_str().into(),
        conventions: submission.conventions,
        array: submission.array.clone().map(|indices| Box::new(Array::new(indices))),
        warnings: submission.warnings.clone(),
        ..Job::blank(number, owner, queue.name.clone(), jobs.now())
    };
    let others = jobs.edit_dependencies(caller, &mut blank, &submission.edits)?;
    let proposal =
        Proposal { occasion: Occasion::Submit(queue), edits: &submission.edits, hook_edits: &caller.hook_edits };
    let mut admitted = admit(&blank, &proposal, &Actor::of(cluster, caller), jobs.site())?;
    check_growth(cluster, &admitted.job)?;
    let program = &submission.payload.program;
    if program.script.is_none() && program.arguments.is_empty() && !admitted.job.spec.is_interactive() {
        return Err(Fault::new(Cause::Invalid, "a job needs a script or a command"));
    }
    let queue = cluster.queue(&admitted.job.queue)?;
    if !queue.is_route() && cluster.view_for(&queue.name, jobs.now()).never_fits(&admitted.job, queue).is_some() {
        let warning = "no node can run this job as the cluster is now; `qstat -f` says what is lacking";
        admitted.job.warnings.push(warning.into());
    }

    jobs.tx.raise_next_number(number + 1);
    jobs.tx.store(Change::Payload(number, submission.payload.clone()));
    let job = jobs.put_admitted(admitted);
    jobs.announce_queued(&job);
    jobs.link(&job, others);
    Ok(Reply::Submitted {
        id: job.id,
        full_id: job.full_id(&jobs.cluster().server.name),
        warnings: job.warnings.clone(),
    })
}

/// From `[QUEUE][@SERVER]`.
fn destination<'a>(cluster: &'a Cluster, typed: &str) -> Result<&'a Arc<Queue>, Fault> {
    let (name, server) = typed.split_once('@').unwrap_or((typed, ""));
    let name = if name.is_empty() { cluster.default_queue()? } else { name };
    cluster.queue(&format!("{name}@{server}")).or_else(|fault| {
        // Maui's ADVRES gives a reservation by the name that its maker chose.
        let reservation = cluster.reservations.values().find(|reservation| {
            reservation.settings.is_on(ReservationKey::ADMITS_ANY_QUEUE)
                && reservation.settings.get(ReservationKey::RESERVE_NAME) == Some(name)
        });
        cluster.queue(&reservation.ok_or(fault)?.name)
    })
}

pub fn check_sizes(cluster: &Cluster, submission: &Submission) -> Result<(), Fault> {
    let Payload { program, variables, submit_arguments } = &*submission.payload;
    let site_limit = cluster.server.settings.get(ServerKey::JOBSCRIPT_MAX_SIZE).unwrap_or(u64::MAX);
    let script = program.script.as_ref().map_or(0, |script| script.len() as u64);
    bounds::check("the size of the script in bytes", script, site_limit.min(bounds::SCRIPT_BYTES as u64))
        .map_err(|fault| Fault { cause: Cause::ScriptTooLarge, ..fault })?;
    let words = || variables.iter().flat_map(|(name, value)| [name, value]).chain(&program.arguments);
    let bytes = words().map(|word| word.len() + 1).sum::<usize>().max(submit_arguments.len());
    bounds::check("the size of the variables and arguments in bytes", bytes, bounds::ENVIRONMENT_BYTES)?;
    let notes = submission.warnings.iter().map(|warning| warning.len() + 1).sum::<usize>() + submission.folder.len();
    bounds::check("the size of the attributes in bytes", notes, bounds::VALUE_BYTES)?;
    Edit::check_bounds(&submission.edits)
}

fn check_form(submission: &Submission) -> Result<(), Fault> {
    let Payload { program, variables, .. } = &*submission.payload;
    let words = || variables.iter().flat_map(|(name, value)| [name, value]).chain(&program.arguments);
    let invalid = |hint: &str| Err(Fault::new(Cause::Invalid, hint));
    if words().any(|word| word.contains(&0))
        || variables.iter().any(|(name, _)| name.is_empty() || name.contains(&b'='))
    {
        invalid("a variable or an argument holds a NUL byte, or a variable has no proper name")
    } else if !submission.folder.starts_with('/') || submission.folder.contains(char::is_control) {
        invalid("the folder that a job is submitted from needs an absolute path without control characters")
    } else if submission.array.as_ref().is_some_and(|indices| indices.is_empty()) {
        Err(Fault::new(Cause::BadArray, "an array needs at least one index"))
    } else {
        Ok(())
    }
}

fn owner_for(cluster: &Cluster, caller: &Caller, submission: &Submission) -> Result<Arc<Identity>, Fault> {
    let owner = match &submission.proxy {
        Some(name) if cluster.rank(caller) < Rank::Manager => {
            return Err(Fault::new(Cause::BadUser, format!("only a manager may submit as {name}")));
        }
        Some(name) => (caller.proxy.clone().filter(|proxy| !proxy.is_root || caller.identity.is_root))
            .ok_or_else(|| Fault::new(Cause::BadUser, format!("jobs cannot be submitted as {name}")))?,
        None => caller.identity.clone(),
    };
    if owner.is_root && !cluster.allows_user(cluster.server.settings.get(ServerKey::ACL_ROOTS), &owner) {
        let hint = "root may submit jobs only after: qmgr -c 'set server acl_roots += root'";
        return Err(Fault::new(Cause::RootRefused, hint));
    }
    Ok(owner)
}
