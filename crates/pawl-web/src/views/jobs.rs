//! Lists of jobs, and the form for a new one.

use super::parts::{self, field, text};
use super::{View, view};
use crate::api::jobs::Filter;
use crate::caller::TokenHolder;
use axum::extract::Query;
use maud::{Markup, html};
use pawl_client::records::JobRecord;
use pawl_client::{format, overview};
use pawl_model::attribute::QueueKey;
use pawl_model::message::Situation;

pub fn table(jobs: &[JobRecord]) -> Markup {
    let row = |job: &JobRecord| {
        let progress = job.elements.zip(job.elements_ended).map(|(all, ended)| format!("{ended} of {all} ended"));
        let note = if job.state == "running" {
            progress.as_ref().unwrap_or(&job.nodes)
        } else {
            job.reason.as_ref().unwrap_or(&job.nodes)
        };
        vec![
            parts::job_link(&job.id),
            html! { .clipped { (job.name) } },
            text(&job.user),
            text(&job.queue),
            parts::state(job.state),
            html! { (job.cpus) @if job.gpus > 0 { " + " (job.gpus) " GPU" } },
            text(job.used_walltime.map(format::span).unwrap_or_default()),
            text(format::date(job.ended.or(job.started).unwrap_or(job.submitted))),
            html! { .clipped.quiet title=(note) { (note) } },
        ]
    };
    html! {
        @if jobs.is_empty() { p.card.quiet { "No jobs." } }
        @else { (parts::table("Jobs", &["Job", "Name", "User", "+Queue", "State", "+CPUs", "+Ran", "+Since", "+Where or why"], jobs.iter().map(row))) }
    }
}

async fn list(caller: TokenHolder, filter: Filter, is_of_history: bool) -> View {
    let search = filter.clone().search(is_of_history)?;
    let (jobs, next) = caller.ask(move |client, _| Ok(overview::find(client, search)?)).await?;
    let states =
        Situation::ALL.into_iter().filter(|situation| situation.is_final() == is_of_history).map(Situation::word);
    view(html! {
        h1 { @if is_of_history { "History" } @else { "Jobs" } }
        form.filter data-filter {
            (field("User", "user", &filter.user)) (field("Queue", "queue", &filter.queue)) (field("Name", "name", &filter.name)) (field("Node", "node", &filter.node))
            (parts::choice("State", "state", states, &filter.state))
            @if is_of_history { (field("Since", "since", &filter.since)) }
            button { "Filter" }
        }
        (table(&jobs))
        @if let Some(next) = next { p { button #more data-after=(next) { "Next page" } } }
    })
}

pub async fn live(caller: TokenHolder, Query(filter): Query<Filter>) -> View {
    list(caller, filter, false).await
}

pub async fn ended(caller: TokenHolder, Query(filter): Query<Filter>) -> View {
    list(caller, filter, true).await
}

pub async fn form(caller: TokenHolder) -> View {
    let (queues, home) =
        caller.ask(|client, account| Ok((client.queues()?, account.home.display().to_string()))).await?;
    let option = |label: &str, flag: &str, prefix: &str, example: &str| html! { label { (label) input data-flag=(flag) data-prefix=(prefix) placeholder=(example) autocomplete="off"; } };
    view(html! {
        h1 { "Submit a job" }
        form.card.sheet data-post="jobs" data-still {
            .filter {
                (option("Name", "-N", "", "analysis"))
                label { "Queue" select data-flag="-q" data-prefix="" { option value="" { "default" } @for view in queues.iter().filter(|view| view.queue.settings.is_on(QueueKey::ENABLED)) { option { (view.queue.name) } } } }
                (option("Nodes and size", "-l", "select=", "1:ncpus=4:mem=8gb"))
                (option("Walltime", "-l", "walltime=", "1:00:00"))
            }
            label { "Folder" input name="folder" value=(home); }
            label { "Script" textarea name="script" rows="12" spellcheck="false" required { "#!/bin/bash\ncd \"$PBS_O_WORKDIR\"\n" } }
            p { button.primary { "Submit" } }
        }
    })
}
