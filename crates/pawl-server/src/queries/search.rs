//! One page of a search, among the live jobs or in the history.

use crate::database::history::{Archives, unreadable};
use pawl_core::{Cluster, Reader};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Caller, Cursor, Ended, Found, JobView, Search, Situation};
use std::sync::Arc;

pub fn require_history(cluster: &Cluster) -> Result<(), Fault> {
    let hint = "the history is off; a manager can turn it on: qmgr -c 'set server job_history_enable = true'";
    cluster.server.keeps_history().then_some(()).ok_or_else(|| Fault::new(Cause::NoHistory, hint))
}

fn live(cluster: &Cluster, search: &Search) -> Vec<Arc<Job>> {
    let after = search.after.map(|cursor| cursor.job);
    let holds_nodes = |situation: &Situation| matches!(situation, Situation::Running | Situation::Suspended);
    let candidates: Box<dyn Iterator<Item = _>> =
        match search.node.is_some() || (!search.situations.is_empty() && search.situations.iter().all(holds_nodes)) {
            true => Box::new(cluster.placed_jobs()),
            false => Box::new(cluster.jobs(after.unwrap_or(JobId::FIRST)..=JobId::LAST)),
        };
    candidates.filter(|job| Some(job.id) > after && search.matches(job)).take(search.most).cloned().collect()
}

/// Blocks on the disk.
pub fn answer(archives: &Archives, cluster: &Cluster, caller: &Caller, mut search: Search) -> Result<Found, Fault> {
    bounds::check("the size of a page", search.most, bounds::PAGE)?;
    let now = pawl_host::now();
    let most = search.most;
    let mut reader = Reader::new(cluster, caller, now);
    let own = &*caller.identity.user;
    if !reader.may_see_others() && search.user.get_or_insert_with(|| own.into()) != own {
        return Ok(Found::default());
    }
    // One more shows whether another page follows.
    search.most += 1;
    let mut jobs = if search.is_of_history {
        require_history(cluster)?;
        search.since = search.since.max(Some(cluster.shown_since(Ended::Kept, "", now)));
        archives.read(|stored| stored.0.search(&search).map_err(unreadable))?.into_iter().map(Arc::new).collect()
    } else {
        live(cluster, &search)
    };
    let has_more = jobs.drain(most.min(jobs.len())..).next().is_some();
    let next = jobs.last().filter(|_| has_more).map(|job| Cursor::of(job));
    let views = jobs
        .into_iter()
        .map(|job| if search.explains { reader.view(job, false) } else { JobView::bare(reader.visible(job)) });
    Ok(Found { views: views.collect(), next })
}
