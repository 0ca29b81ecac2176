//! Asking for the scripts of `server_dyn_res`, and taking their answers.

use crate::state::{Cluster, Effect, Transaction};
use pawl_model::attribute::ServerKey;
use pawl_model::id::JobId;
use pawl_model::site::ResourceScript;
use pawl_model::{Name, Time};

pub(crate) fn ask(tx: &mut Transaction, resource: &Name) {
    let Cluster { dynamic, server, .. } = &mut *tx.cluster;
    tx.out.effects.extend(dynamic.ask(resource, &server.scheduler, tx.now.unix).map(Effect::RunScript));
}

pub(crate) fn on_answer(tx: &mut Transaction, script: &ResourceScript, output: Result<String, String>) {
    let Cluster { dynamic, server, catalog, .. } = &mut *tx.cluster;
    dynamic.answer(script, output, &server.scheduler, catalog, tx.now.unix);
    tx.request_pass();
}

/// Whether the job may start, or have others preempted, on the readings that there are. If not, new ones are on their way.
pub(crate) fn confirm(tx: &mut Transaction, id: JobId) -> bool {
    let now = tx.now.unix;
    let Some(job) = tx.cluster.job(id).filter(|job| !tx.cluster.dynamic.confirm(job, now)) else { return true };
    for resource in tx.cluster.dynamic.stale_for(job, now) {
        ask(tx, &resource);
    }
    false
}

/// Keeps the readings up to date while jobs wait. Returns when it next has to.
pub(crate) fn advance(tx: &mut Transaction) -> Option<Time> {
    if !tx.cluster.schedulers.iter().any(|scheduler| scheduler.server.settings.is_on(ServerKey::SCHEDULING)) {
        return None;
    }
    for resource in tx.cluster.dynamic.due(tx.now.unix) {
        ask(tx, &resource);
    }
    tx.cluster.dynamic.next_reading(tx.now.unix)
}
