//! Telling a `qrun` that the `runjob` hooks have kept its job from starting.

use super::{OrRefusal, WAIT_FOR_LATER_HOOKS};
use crate::context::ServerContext;
use pawl_core::{Cluster, Reader};
use pawl_host::permits::Permit;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobRef, Part};
use pawl_model::job::{Job, State};
use pawl_model::message::{Caller, Command, Reply, Token};
use pawl_model::site::HookEvent;
use std::sync::Arc;

/// The first job or element of this name that passes the test.
fn find(cluster: &Cluster, name: &JobRef, test: fn(&Job) -> bool) -> Option<Arc<Job>> {
    let id = name.id();
    let Part::Elements(indices) = &name.part else { return cluster.job(id).filter(|job| test(job)).cloned() };
    cluster
        .jobs(id.elements())
        .find(|job| test(job) && job.id.index.is_some_and(|index| indices.contains(index)))
        .cloned()
}

fn is_undecided(job: &Job) -> bool {
    job.awaits_victims || job.running().is_some_and(|run| run.awaits_hooks)
}

fn was_taken_back(job: &Job) -> bool {
    job.state == State::Waiting && !job.awaits_victims && job.failures().starts_taken_back > 0
}

impl ServerContext {
    pub(super) async fn qrun(
        self: Arc<Self>,
        caller: Caller,
        token: Token,
        command: Command,
        permits: &mut Vec<Permit>,
    ) -> OrRefusal<Reply> {
        let has_hooks = self.snapshots.borrow().has_hooks_at(HookEvent::Runjob);
        let names = match &command {
            Command::Act { jobs, .. } if has_hooks => jobs.clone(),
            _ => return self.execute_request(caller, token, command).await,
        };
        let mut failures = match self.clone().execute_request(caller.clone(), token, command).await? {
            Ok(Reply::Acted(failures)) => failures,
            other => return Ok(other),
        };
        permits.clear();
        let mut names = Vec::from_iter(names.into_iter().enumerate());
        names.retain(|(position, _)| failures.binary_search_by_key(position, |(failed, _)| *failed).is_err());
        let mut snapshots = self.snapshots.clone();
        let decided =
            snapshots.wait_for(|cluster| names.iter().all(|(_, name)| find(cluster, name, is_undecided).is_none()));
        // A start that is still undecided then stands.
        let _ = tokio::time::timeout(WAIT_FOR_LATER_HOOKS, decided).await;

        let cluster = self.snapshots.borrow().clone();
        let reader = Reader::new(&cluster, &caller, pawl_host::now());
        for (position, name) in names {
            let Some(job) = find(&cluster, &name, was_taken_back) else { continue };
            let job = reader.visible(job);
            let why = job.failures().why_taken_back.as_deref().unwrap_or("a runjob hook has refused it");
            let fault = Fault::new(Cause::Rejected, why.to_owned());
            failures.push((position, fault.shortened()));
        }
        failures.sort_by_key(|(position, _)| *position);
        Ok(Ok(Reply::Acted(failures)))
    }
}
