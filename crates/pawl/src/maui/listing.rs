//! Filling Maui's tables from the server's listing, a part at a time.

use super::ask;
use crate::call::{Call, CommandResult};
use pawl_client::listing::{Arrays, rows};
use pawl_dialect::maui::cluster::NodeUse;
use pawl_dialect::maui::queue::{Layout, Table};
use pawl_dialect::maui::statistics::Statistics;
use pawl_dialect::maui::{ListedJob, Listing};
use pawl_dialect::refusal::Complaint;
use pawl_model::job::Job;
use pawl_model::message::{Ended, JobPriority, JobQuery, Query, Reply, Target};
use pawl_wire::Parts;
use std::collections::{HashMap, HashSet};

pub fn nodes(call: &mut Call) -> Result<Listing, Complaint> {
    let nodes = call.nodes()?;
    Ok(Listing { nodes, now: call.audience.now })
}

/// For a table that shows nothing of the nodes.
pub fn without_nodes(call: &Call) -> Listing {
    Listing { nodes: Vec::new(), now: call.audience.now }
}

/// Of at least the jobs that the query lists.
fn queue_order(call: &mut Call, query: &JobQuery) -> Result<Vec<JobPriority>, Complaint> {
    let asked = match &query.targets[..] {
        [Target::Job(job)] => Query::QueueOrderOf(job.number),
        _ => Query::QueueOrder,
    };
    let Reply::QueueOrder(order) = ask(call, asked)? else { return Err(call.unexpected()) };
    Ok(order)
}

/// In queue order, with an array as its elements. A target that is not found is passed over.
pub fn for_each_job(
    call: &mut Call,
    query: JobQuery,
    order: &[JobPriority],
    mut take: impl FnMut(&ListedJob),
) -> CommandResult {
    let places: HashMap<_, _> = order.iter().enumerate().map(|(place, priority)| (priority.job, place)).collect();
    let hides_ended = query.ended == Ended::Hidden;
    let mut reserved = HashSet::new();
    let mut parts = Parts::of(JobQuery { elements: true, ..query });
    while let Some(listed) = call.read(|client| parts.fetch(client)).map_err(|error| call.failure("", error))? {
        for view in rows(listed, &[], Arrays::OnlyElements).flat_map(|(_, row)| row) {
            let job = &view.job;
            if hides_ended && job.end().is_some() {
                continue;
            }
            let place = places.get(&job.id).or(places.get(&job.id.parent())).copied().filter(|_| job.is_eligible());
            let priority = place.map(|place| &order[place]);
            // Only the next element of an array has a backfill reservation.
            let is_reserved = priority.is_some_and(|priority| priority.is_reserved && reserved.insert(priority.job));
            take(&ListedJob { view: &view, place, priority, is_reserved, now: call.audience.now });
        }
    }
    Ok(())
}

/// Without a query the table is empty.
pub fn print_table(call: &mut Call, query: Option<JobQuery>, layout: Layout, has_full_ids: bool) -> CommandResult {
    let mut table = Table::new(layout, has_full_ids.then(|| call.audience.server.clone()));
    if let Some(query) = query {
        let order = if layout.needs_order() { queue_order(call, &query)? } else { Vec::new() };
        for_each_job(call, query, &order, |listed| table.add(listed))?;
    }
    let listing = if layout.needs_nodes() { nodes(call)? } else { without_nodes(call) };
    table.print(&listing, |text| call.console.print(text))
}

/// Of the running jobs and, if the query is for all jobs, of the top jobs.
pub fn node_uses(call: &mut Call, query: JobQuery) -> Result<Vec<NodeUse>, Complaint> {
    let order = if query.targets.is_empty() && !query.only_started { queue_order(call, &query)? } else { Vec::new() };
    let mut uses = Vec::new();
    for_each_job(call, query, &order, |listed| uses.extend(NodeUse::of_job(listed)))?;
    Ok(uses)
}

/// A table with one row for each value of `key`, or `only` for one.
pub fn statistics(
    call: &mut Call,
    query: JobQuery,
    title: &str,
    key: fn(&Job) -> Option<String>,
    only: Option<&str>,
) -> Result<String, Complaint> {
    let mut statistics = Statistics::default();
    for_each_job(call, query, &[], |listed| {
        if let Some(name) = key(&listed.view.job).filter(|name| only.is_none_or(|only| only == name)) {
            statistics.add(name, listed);
        }
    })?;
    Ok(statistics.table(title))
}
