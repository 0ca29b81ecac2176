//! One page of a search, among the live jobs or in the history.

use crate::database::history::{ReaderPool, unreadable};
use pawl_core::{Cluster, Reader};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Caller, Cursor, Ended, Found, JobView, Search, Situation};
use std::sync::Arc;

pub fn require_history(cluster: &Cluster) -> Result<(), Fault> {
    let hint = "the history is off; a manager can turn it on: qmgr -c 'set server job_history_enable = true'";
    if !cluster.server.keeps_history() {
        return Err(Fault::new(Cause::NoHistory, hint));
    }
    Ok(())
}

fn live(cluster: &Cluster, search: &Search) -> Vec<Arc<Job>> {
    let after = search.after.map(|cursor| cursor.job);
    let holds_nodes = |situation: &Situation| matches!(situation, Situation::Running | Situation::Suspended);
    let only_placed =
        search.node.is_some() || (!search.situations.is_empty() && search.situations.iter().all(holds_nodes));
    let candidates: Box<dyn Iterator<Item = _>> = if only_placed {
        Box::new(cluster.placed_jobs())
    } else {
        Box::new(cluster.jobs(after.unwrap_or(JobId::FIRST)..=JobId::LAST))
    };
    candidates.filter(|job| Some(job.id) > after && search.matches(job)).take(search.most).cloned().collect()
}

/// Blocks on the disk.
pub fn answer(readers: &ReaderPool, cluster: &Cluster, caller: &Caller, mut search: Search) -> Result<Found, Fault> {
    bounds::check("the size of a page", search.most, bounds::PAGE)?;
    let now = pawl_host::now();
    let most = search.most;
    let mut reader = Reader::new(cluster, caller, now);
    let own = &*caller.identity.user;
    if !reader.may_see_others() {
        if search.user.as_deref().is_some_and(|user| user != own) {
            return Ok(Found::default());
        }
        search.user = Some(own.into());
    }
    // One more shows whether another page follows.
    search.most += 1;
    let mut jobs = if search.is_of_history {
        require_history(cluster)?;
        search.since = search.since.max(Some(cluster.shown_since(Ended::Kept, "", now)));
        readers.read(|stored| stored.0.search(&search).map_err(unreadable))?.into_iter().map(Arc::new).collect()
    } else {
        live(cluster, &search)
    };
    let mut bytes = 0;
    let is_last = |job: &Arc<Job>| {
        bytes += job.size();
        bytes > bounds::PAGE_BYTES
    };
    let filled = jobs.iter().position(is_last).map(|last| last + 1);
    let has_more = jobs.len() > most || filled.is_some();
    jobs.truncate(most.min(filled.unwrap_or(most)));
    let next = jobs.last().filter(|_| has_more).map(|job| Cursor::of(job));
    let views = jobs
        .into_iter()
        .map(|job| if search.explains { reader.view(job, false) } else { JobView::bare(reader.visible(job)) });
    Ok(Found { views: views.collect(), next })
}
