//! The first page.

use super::parts::{self, Line, RESOURCES, text};
use super::{View, view};
use crate::caller::Caller;
use crate::sampler::Moment;
use maud::html;
use pawl_client::picture::Picture;
use pawl_client::records::QueueRecord;

const MOST_TROUBLES: usize = 20;

fn queue_row(queue: &QueueRecord) -> Vec<maud::Markup> {
    vec![
        html! { a href={ "#/jobs?queue=" (queue.name) } { (queue.name) } @if !queue.enabled { " " (parts::state("closed")) } @if !queue.started { " " (parts::state("stopped")) } },
        text(queue.running),
        text(queue.waiting),
        text(queue.held),
        html! { .metered { (parts::bar(queue.load.cpus.share(), 0)) (parts::amount(queue.load.cpus, 0)) } },
    ]
}

pub async fn page(caller: Caller) -> View {
    let picture = caller.ask(|client, _| Ok(Picture::take(client)?)).await?;
    let moments =
        Vec::from_iter(crate::lock(&caller.web.samples).moments.iter().copied().chain([Moment::of(&picture)]));
    let line = |name, colour, value: &dyn Fn(&Moment) -> f64| Line {
        name,
        colour,
        points: moments.iter().map(|moment| (moment.time as f64, value(moment))).collect(),
    };
    let present = (0..3).filter(|which| picture.load.all()[*which].total > 0);
    let loads = Vec::from_iter(present.map(|which| line(RESOURCES[which], which, &|moment| moment.shares[which])));
    let depths =
        [line("Running", 0, &|moment| moment.jobs[0] as f64), line("Waiting", 3, &|moment| moment.jobs[1] as f64)];
    let deepest = moments.iter().map(|moment| moment.jobs[0].max(moment.jobs[1])).max().unwrap_or(0).max(1);
    let ends = [pawl_client::words::date(moments[0].time), "now".into()];
    let [running, waiting, held] = picture.jobs();
    let out = Vec::from_iter(picture.nodes.iter().filter(|node| node.is_out()));
    let trouble = |node: &&pawl_client::records::NodeRecord| {
        vec![
            html! { a href={ "#/nodes/" (node.name) } { (node.name) } },
            parts::state(node.state),
            text(node.reason.as_deref().unwrap_or_default()),
        ]
    };
    view(html! {
        h1 { "Overview" }
        .cards {
            (parts::gauges(picture.load))
            .card { h2 { "Jobs" } p.figure { (running) " " small { "running" } } p.quiet { (waiting) " waiting, " (held) " held" } }
            .card { h2 { "Nodes" } p.figure { (picture.nodes.len() - out.len()) " " small { "usable" } } p.quiet { (picture.count_nodes("offline")) " offline, " (picture.count_nodes("down")) " down" } }
        }
        .pair { (parts::plot("Utilisation", &loads, (1.0, "100%".into()), ends.clone())) (parts::plot("Queue depth", &depths, (deepest as f64, format!("{deepest} jobs")), ends)) }
        (parts::table("Queues", &["Queue", "Running", "Waiting", "Held", "+CPUs"], picture.queues.iter().map(queue_row)))
        @if !out.is_empty() { (parts::table("Nodes out of service", &["Node", "State", "Reason"], out.iter().take(MOST_TROUBLES).map(trouble))) }
        @if out.len() > MOST_TROUBLES { p { a href="#/nodes?state=down" { "All nodes that are down" } } }
    })
}
