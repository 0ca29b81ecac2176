//! The map of the nodes, and the page of one.

use super::parts::{self, RESOURCES, text};
use super::{View, view};
use crate::caller::TokenHolder;
use axum::extract::{Path, Query};
use maud::{Markup, html};
use pawl_client::overview::{self, Overview};
use pawl_client::records::NodeRecord;
use pawl_model::access::Rank;
use pawl_model::message::{Search, Situation};

const TILES: usize = 300;

#[derive(serde::Deserialize)]
pub struct Filter {
    name: Option<String>,
    state: Option<String>,
    #[serde(default)]
    after: usize,
}

fn tile(node: &NodeRecord) -> Markup {
    let free = node.gpus.iter().filter(|gpu| gpu.job.is_none() && gpu.out_of_service.is_none()).count();
    html! {
        a.card.tile.out[node.is_out()] href={ "#/nodes/" (node.name) } {
            .ends { strong { (node.name) } (parts::state(node.state)) }
            @for (which, gauge) in node.load.all().into_iter().enumerate().take(2) {
                .ends.quiet { span { (RESOURCES[which]) } span { (parts::amount(gauge, which)) } }
                (parts::bar(gauge.share(), which))
            }
            @if !node.gpus.is_empty() {
                .ends.quiet { span.gpus { @for gpu in node.gpus.iter().take(16) { i.taken[gpu.job.is_some()] title=[gpu.model.as_ref()] {} } } span { (free) " of " (node.gpus.len()) " GPUs free" } }
            }
            @if let Some(reason) = &node.reason { p.quiet.clipped { (reason) } }
        }
    }
}

pub async fn map(caller: TokenHolder, Query(Filter { name, state, after }): Query<Filter>) -> View {
    let mut nodes = caller.ask(|client, _| Ok(Overview::take(client)?.nodes)).await?;
    nodes.retain(|node| {
        node.name.contains(name.as_deref().unwrap_or_default())
            && node.state.starts_with(state.as_deref().unwrap_or_default())
    });
    let next = after.saturating_add(TILES);
    view(html! {
        h1 { "Nodes " small { (nodes.len()) } }
        form.filter data-filter { (parts::field("Name", "name", &name)) (parts::choice("State", "state", NodeRecord::STATES, &state)) button { "Filter" } }
        .map { @for node in nodes.iter().skip(after).take(TILES) { (tile(node)) } }
        @if nodes.len() > next { p { button #more data-after=(next) { "Next page" } } }
    })
}

pub async fn one(caller: TokenHolder, Path(name): Path<String>) -> View {
    let look = caller.ask(move |client, _| {
        let node = overview::node(client, &name)?;
        let search = Search {
            node: Some(name),
            situations: vec![Situation::Running, Situation::Suspended],
            most: TILES,
            ..Search::default()
        };
        Ok((node, overview::find(client, search)?.0, client.welcome.rank))
    });
    let (node, jobs, rank) = look.await?;
    let gpu = |gpu: &pawl_client::records::GpuRecord| {
        vec![
            text(gpu.index),
            text(gpu.model.as_deref().unwrap_or_default()),
            gpu.job
                .as_deref()
                .map_or(text(if gpu.out_of_service.is_some() { "out of service" } else { "free" }), parts::job_link),
        ]
    };
    view(html! {
        h1 { (node.name) " " (parts::state(node.state)) }
        @if let Some(reason) = &node.reason { p.card { (reason) } }
        @if rank >= Rank::Operator {
            .filter {
                form.filter data-post={ "nodes/" (node.name) "/drain" } { (parts::field("Reason", "reason", &None)) button { "Drain" } }
                @if node.is_out() { button #resume data-method="POST" data-path={ "nodes/" (node.name) "/resume" } { "Resume" } }
            }
        }
        .cards { (parts::gauges(node.load)) }
        @if !node.gpus.is_empty() { (parts::table("GPUs", &["GPU", "Model", "Job"], node.gpus.iter().map(gpu))) }
        (super::jobs::table(&jobs))
    })
}
