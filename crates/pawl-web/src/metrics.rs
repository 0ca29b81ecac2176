//! `/metrics`, in Prometheus's text format. No label holds a user's text: names of queues have no quotes in them.

use crate::caller::TokenHolder;
use crate::error::Answer;
use axum::http::header;
use axum::response::IntoResponse;
use pawl_client::overview::Overview;
use pawl_client::records::NodeRecord;
use pawl_model::message::Histogram;

/// Each sample is what follows the name, and its value.
fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let lines = samples.into_iter().map(|(rest, value)| format!("pawl_{name}{rest} {value}\n"));
    format!("# HELP pawl_{name} {help}\n# TYPE pawl_{name} {kind}\n{}", String::from_iter(lines))
}

fn histogram(name: &str, help: &str, own: &Histogram) -> String {
    let mut samples = Vec::new();
    let mut total = 0.0;
    for (position, count) in own.counts.iter().enumerate() {
        total += *count as f64;
        let bound = if position + 1 == own.counts.len() {
            "+Inf".into()
        } else {
            (Histogram::bound(position) as f64 / 1e6).to_string()
        };
        samples.push((format!("_bucket{{le=\"{bound}\"}}"), total));
    }
    family(
        name,
        "histogram",
        help,
        samples.into_iter().chain([("_sum".into(), own.micros as f64 / 1e6), ("_count".into(), total)]),
    )
}

pub async fn all(caller: TokenHolder) -> Answer<impl IntoResponse> {
    let (overview, timings) = caller.ask(|client, _| Ok((Overview::take(client)?, client.timings()?))).await?;
    let jobs = overview.queues.iter().flat_map(|queue| {
        let counts = [("waiting", queue.waiting), ("held", queue.held), ("running", queue.running)];
        counts.map(|(state, count)| (format!("{{queue=\"{}\",state=\"{state}\"}}", queue.name), count as f64))
    });
    let nodes = NodeRecord::STATES.map(|state| (format!("{{state=\"{state}\"}}"), overview.count_nodes(state) as f64));
    let names = [("cpus", "CPUs"), ("memory_bytes", "Memory"), ("gpus", "GPUs")];
    let loads = names.into_iter().zip(overview.load.all()).map(|((name, what), gauge)| {
        let samples = [("used", gauge.used), ("free", gauge.total.saturating_sub(gauge.used))]
            .map(|(state, amount)| (format!("{{state=\"{state}\"}}"), amount as f64));
        family(name, "gauge", &format!("{what} of the usable nodes."), samples)
    });
    let shares = ["cpus", "memory", "gpus"]
        .into_iter()
        .zip(overview.load.all())
        .map(|(name, gauge)| (format!("{{resource=\"{name}\"}}"), gauge.share()));
    let families = [
        family("jobs", "gauge", "Jobs, with an array counted as its elements.", jobs),
        family("nodes", "gauge", "Nodes by state.", nodes),
        family("utilisation_ratio", "gauge", "The part of the usable nodes that jobs hold.", shares),
        histogram("job_wait_seconds", "From when a job could have run until it started.", &timings.waits),
        histogram("commit_seconds", "Writing a batch of changes to the database.", &timings.commits),
        histogram("scheduling_seconds", "A scheduling pass that started a job.", &timings.passes),
    ];
    Ok((
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        String::from_iter(families.into_iter().chain(loads)),
    ))
}
