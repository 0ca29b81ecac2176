//! The timeline of running jobs, reservations and estimated starts.

use super::parts::{self, percent};
use super::{View, view};
use crate::caller::TokenHolder;
use crate::error::Answer;
use maud::{Markup, html};
use pawl_client::format;
use pawl_client::records::ReservationRecord;
use pawl_model::Time;
use pawl_model::message::{JobQuery, JobView, Search, Situation, Target};
use pawl_wire::Client;

/// How many running jobs, reservations and waiting jobs are shown, each.
const ROWS: usize = 40;
const KINDS: [(&str, usize); 3] = [("Running", 0), ("Reserved", 2), ("Planned", 3)];
const HOUR: Time = 3600;

struct Span {
    label: Markup,
    kind: usize,
    start: Time,
    /// None for a job with no walltime.
    end: Option<Time>,
}

fn spans(client: &mut Client) -> Answer<Vec<Span>> {
    let mut first = |situation| {
        Answer::Ok(client.search(Search { situations: vec![situation], most: ROWS, ..Search::default() })?.views)
    };
    let running = first(Situation::Running)?;
    let waiting = first(Situation::Waiting)?;
    let arrays = running.iter().filter(|view| view.job.array.is_some());
    let targets = Vec::from_iter(waiting.iter().chain(arrays).map(|view| Target::Job(view.job.id.into())));
    let planned = if targets.is_empty() {
        Vec::new()
    } else {
        client.jobs(JobQuery { targets, estimates: true, ..JobQuery::default() })?
    };
    let of_job = |view: &JobView, kind, start: Time| Span {
        label: html! { (parts::job_link(&view.job.full_id(""))) " " (view.job.name()) " " span.quiet { (view.job.owner.user) } },
        kind,
        start,
        end: view.job.walltime().map(|seconds| start.saturating_add_unsigned(seconds)),
    };
    let mut spans =
        Vec::from_iter(running.iter().filter_map(|view| Some(of_job(view, 0, view.job.running()?.started))));
    spans.extend(
        planned.into_iter().flat_map(|entry| entry.found).filter_map(|view| Some(of_job(&view, 2, view.estimate?))),
    );
    spans.extend(client.reservations()?.iter().map(ReservationRecord::of).take(ROWS).map(|held| Span {
        label: html! { (held.id) " " (held.name.unwrap_or_default()) " " span.quiet { (held.user) } },
        kind: 1,
        start: held.start,
        end: Some(held.end),
    }));
    spans.sort_by_key(|span| (span.start, span.kind));
    Ok(spans)
}

pub async fn page(caller: TokenHolder) -> View {
    let spans = caller.ask(|client, _| spans(client)).await?;
    let now = pawl_host::now();
    let last = spans
        .iter()
        .map(|span| span.end.unwrap_or(span.start))
        .max()
        .unwrap_or(now)
        .clamp(now + HOUR, now + 14 * 24 * HOUR);
    let first = now - (last - now) / 7;
    let place = |time: Time| (time.clamp(first, last) - first) as f64 / (last - first) as f64;
    view(html! {
        h1 { "Timeline" }
        figure.card {
            figcaption { h2 { "By walltime" } @for (name, colour) in KINDS { span class={ "key colour" (colour) } { (name) } } }
            .lane { span {} svg aria-hidden="true" {
                @for step in 0..3 { @let time = now + (last - now) * step / 3;
                    text x=(percent(place(time))) y="14" { @if step == 0 { "now" } @else { (pawl_dialect::clock::format(time, "%a %H:%M")) } }
                }
            } }
            @for Span { label, kind, start, end } in &spans {
                @let told = format!("{} from {} until {}", KINDS[*kind].0, format::date(*start), end.map_or("it ends".into(), format::date));
                .lane { .clipped { (label) } svg role="img" aria-label=(told) {
                    title { (told) }
                    rect class={ "fill" (KINDS[*kind].1) } x=(percent(place(*start).min(0.995))) y="3" height="14" rx="3" width=(percent((place(end.unwrap_or(last)) - place(*start)).max(0.005))) {}
                    line x1=(percent(place(now))) x2=(percent(place(now))) y2="100%" {}
                } }
            }
            p.quiet { @if spans.is_empty() { "Nothing runs, and nothing is planned." } @else { "At most " (ROWS) " of each kind are shown. A job that waits for jobs with no walltime has no estimated start." } }
        }
    })
}
