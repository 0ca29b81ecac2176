//! The first page.

use super::parts::{self, RESOURCES, Series, text};
use super::{View, view};
use crate::caller::TokenHolder;
use crate::sampler::ClusterSample;
use maud::html;
use pawl_client::overview::Overview;
use pawl_client::records::QueueRecord;

const MOST_NODES_OUT: usize = 20;

fn queue_row(queue: &QueueRecord) -> Vec<maud::Markup> {
    vec![
        html! { a href={ "#/jobs?queue=" (queue.name) } { (queue.name) } @if !queue.enabled { " " (parts::state("closed")) } @if !queue.started { " " (parts::state("stopped")) } },
        text(queue.running),
        text(queue.waiting),
        text(queue.held),
        html! { .metered { (parts::bar(queue.load.cpus.share(), 0)) (parts::amount(queue.load.cpus, 0)) } },
    ]
}

pub async fn page(caller: TokenHolder) -> View {
    let overview = caller.ask(|client, _| Ok(Overview::take(client)?)).await?;
    let samples =
        Vec::from_iter(crate::lock(&caller.web.samples).cluster.iter().copied().chain([ClusterSample::of(&overview)]));
    let series = |name, colour, value: &dyn Fn(&ClusterSample) -> f64| Series {
        name,
        colour,
        points: samples.iter().map(|sample| (sample.time as f64, value(sample))).collect(),
    };
    let present = (0..3).filter(|which| overview.load.all()[*which].total > 0);
    let loads = Vec::from_iter(present.map(|which| series(RESOURCES[which], which, &|sample| sample.shares[which])));
    let depths =
        [series("Running", 0, &|sample| sample.jobs[0] as f64), series("Waiting", 3, &|sample| sample.jobs[1] as f64)];
    let deepest = samples.iter().map(|sample| sample.jobs[0].max(sample.jobs[1])).max().unwrap_or(0).max(1);
    let ends = [pawl_client::format::date(samples[0].time), "now".into()];
    let [running, waiting, held] = overview.jobs();
    let out = Vec::from_iter(overview.nodes.iter().filter(|node| node.is_out()));
    let node_row = |node: &&pawl_client::records::NodeRecord| {
        vec![
            html! { a href={ "#/nodes/" (node.name) } { (node.name) } },
            parts::state(node.state),
            text(node.reason.as_deref().unwrap_or_default()),
        ]
    };
    view(html! {
        h1 { "Overview" }
        .cards {
            (parts::gauges(overview.load))
            .card { h2 { "Jobs" } p.figure { (running) " " small { "running" } } p.quiet { (waiting) " waiting, " (held) " held" } }
            .card { h2 { "Nodes" } p.figure { (overview.nodes.len() - out.len()) " " small { "usable" } } p.quiet { (overview.count_nodes("offline")) " offline, " (overview.count_nodes("down")) " down" } }
        }
        .pair { (parts::plot("Utilisation", &loads, (1.0, "100%".into()), ends.clone())) (parts::plot("Queue depth", &depths, (deepest as f64, format!("{deepest} jobs")), ends)) }
        (parts::table("Queues", &["Queue", "Running", "Waiting", "Held", "+CPUs"], overview.queues.iter().map(queue_row)))
        @if !out.is_empty() { (parts::table("Nodes out of service", &["Node", "State", "Reason"], out.iter().take(MOST_NODES_OUT).map(node_row))) }
        @if out.len() > MOST_NODES_OUT { p { a href="#/nodes?state=down" { "All nodes that are down" } } }
    })
}
