//! The page of one job.

use super::parts::{self, Series, text};
use super::{View, view};
use crate::api::jobs::job_id;
use crate::caller::TokenHolder;
use axum::extract::Path;
use maud::{Markup, html};
use pawl_client::format;
use pawl_client::output::Source;
use pawl_client::records::JobRecord;
use pawl_client::report::{self, JobWithElements, Report};
use pawl_model::access::Rank;
use pawl_model::job::Usage;

const TAIL_BYTES: u64 = 16 << 10;

fn plots(job: &JobRecord, points: &[Usage]) -> Markup {
    let Some(last) = points.last() else { return html! {} };
    let before = [&[Usage::default()], points].concat();
    let ends = ["start".into(), format::span(last.wall_ms / 1000)];
    let busy = |name, colour, time: fn(&Usage) -> u64| {
        let rate = |(before, now): (&Usage, &Usage)| {
            (now.wall_ms as f64, time(now).saturating_sub(time(before)) as f64 / (now.wall_ms - before.wall_ms) as f64)
        };
        Series { name, colour, points: before.iter().zip(points).map(rate).collect() }
    };
    let mut lines = vec![busy("CPUs", 0, |usage| usage.cpu_ms)];
    if job.gpus > 0 {
        lines.push(busy("GPUs", 2, |usage| usage.gpu_ms));
    }
    let peak = Series {
        name: "Peak so far",
        colour: 1,
        points: points.iter().map(|usage| (usage.wall_ms as f64, usage.memory as f64)).collect(),
    };
    let most = job.cpus.max(job.gpus).max(1);
    let room = job.memory.unwrap_or(0).max(last.memory);
    html! { .pair { (parts::plot("Busy", &lines, (most as f64, most.to_string()), ends.clone())) (parts::plot("Memory", &[peak], (room as f64, format::size(room)), ends)) } }
}

fn facts(job: &JobRecord) -> Markup {
    let facts = [
        ("User", Some(job.user.clone())),
        ("Queue", Some(job.queue.clone())),
        ("Submitted", Some(format::date(job.submitted))),
        ("Started", job.started.map(format::date)),
        ("Ended", job.ended.map(format::date)),
        ("Exit status", job.exit_status.map(|status| status.to_string())),
        ("Nodes", Some(job.nodes.replace('+', " ")).filter(|nodes| !nodes.is_empty())),
        ("Elements ended", job.elements.zip(job.elements_ended).map(|(all, ended)| format!("{ended} of {all}"))),
    ];
    html! { dl.card { @for (name, value) in facts { @if let Some(value) = value { div { dt { (name) } dd.clipped { (value) } } } } } }
}

fn usage_row(line: &report::ResourceUsage) -> Vec<Markup> {
    let show = |amount: Option<u64>| text(amount.map(|amount| line.show(amount)).unwrap_or_default());
    let share = html! { @if let Some(percent) = line.efficiency() { .metered { (parts::bar(percent as f64 / 100.0, 0)) (percent) "%" } } };
    vec![text(line.resource), show(line.asked), show(line.used.map(|used| used.median)), share]
}

pub async fn page(caller: TokenHolder, Path(id): Path<String>) -> View {
    let look = caller.ask(move |client, _| {
        let server = client.welcome.server.clone();
        let user = client.welcome.user.clone();
        let id = job_id(&id, &server)?;
        let found = client.why(id)?;
        let family = JobWithElements::fetch(client, id)?;
        let job = family.whole.job.clone();
        let tails = job.last_run().map(|_| Source::of(client, &job).and_then(|mut source| source.tails(TAIL_BYTES)));
        let may_act = job.end().is_none() && (job.owner.user == user || client.welcome.rank >= Rank::Operator);
        Ok((
            Report::of(&family, &server),
            pawl_dialect::why::lines(&found, &server, pawl_host::now()),
            tails,
            may_act,
            job,
        ))
    });
    let (report, why, tails, may_act, own) = look.await?;
    let job = &report.job;
    let points = crate::lock(&caller.web.samples).note(&own);
    let path = format!("jobs/{}{}", own.id.number, own.id.index.map(|index| format!("-{index}")).unwrap_or_default());
    view(html! {
        h1 { (job.short_id()) " " (job.name) " " (parts::state(job.state)) }
        @if may_act {
            .filter {
                @if own.holds.includes(pawl_model::job::Holds::USER) { button #hold data-method="POST" data-path={ (path) "/release" } { "Release" } }
                @else if job.state != "running" { button #hold data-method="POST" data-path={ (path) "/hold" } { "Hold" } }
                button #delete .danger data-method="DELETE" data-path=(path) data-confirm={ "Delete job " (job.short_id()) "?" } { "Delete" }
            }
        }
        (facts(job))
        section.card { h2 { "Why" } pre.prose { (why.join("\n")) } }
        (plots(job, &points))
        (parts::table("Usage", &["Resource", "Asked for", "Used", "+Share"], report.resources.iter().map(usage_row)))
        @if report.better_request.is_some() || report.failed_indices.is_some() {
            section.card {
                h2 { "Next time" }
                @for advice in &report.advice { p { (advice) } }
                @if let Some(request) = &report.better_request { pre { (request) } }
                @if let Some(indices) = &report.failed_indices { p { "Failed indices: " code { (indices) } } }
            }
        }
        @match tails {
            Some(Ok(tails)) => @for (title, tail) in ["Output", "Errors"].into_iter().zip(tails).filter(|(title, tail)| *title == "Output" || !tail.is_empty()) {
                section.card { h2 { (title) } pre.log id=(title.to_lowercase()) tabindex="0" { (tail) } }
            },
            Some(Err(fault)) => p.card.quiet { "No output to show: " (fault.hint) },
            None => {},
        }
    })
}
