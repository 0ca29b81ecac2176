//! What several pages are made of. Shapes are SVG, since the page's policy allows no inline style.

use maud::{Markup, html};
use pawl_client::format;
use pawl_client::records::{Gauge, Gauges};

pub const RESOURCES: [&str; 3] = ["CPUs", "Memory", "GPUs"];
/// How many points of a series are drawn.
const MOST_POINTS: usize = 400;

pub fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// `colour` is that of one of the resources.
pub fn bar(share: f64, colour: usize) -> Markup {
    html! { svg.bar aria-hidden="true" { rect class={ "fill" (colour) } width=(percent(share)) height="100%" {} } }
}

pub fn amount(gauge: Gauge, which: usize) -> String {
    let show = |amount: u64| if which == 1 { format::size(amount) } else { amount.to_string() };
    format!("{} of {}", if gauge.used == 0 { "0".into() } else { show(gauge.used) }, show(gauge.total))
}

/// A card for each resource that there is any of.
pub fn gauges(load: Gauges) -> Markup {
    html! {
        @for (which, gauge) in load.all().into_iter().enumerate().filter(|(_, gauge)| gauge.total > 0) {
            .card { h2 { (RESOURCES[which]) } p.figure { (format!("{:.0}%", gauge.share() * 100.0)) } (bar(gauge.share(), which)) p.quiet { (amount(gauge, which)) } }
        }
    }
}

pub fn state(word: &str) -> Markup {
    html! { span class={ "state " (word) } { (word) } }
}

/// By the number alone, which needs no escaping in an address.
pub fn job_link(id: &str) -> Markup {
    let short = id.split('.').next().unwrap_or(id);
    html! { a href={ "#/jobs/" (short.replace("[]", "").replace('[', "-").replace(']', "")) } { (short) } }
}

/// Its `headings` that start with `+` are left out on a phone.
pub fn table(label: &str, headings: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    let is_extra = |column: usize| headings[column].starts_with('+');
    html! {
        .card.rows { table aria-label=(label) {
            thead { tr { @for (column, heading) in headings.iter().enumerate() { th.extra[is_extra(column)] scope="col" { (heading.trim_start_matches('+')) } } } }
            tbody { @for row in rows { tr { @for (column, cell) in row.iter().enumerate() { td.extra[is_extra(column)] { (cell) } } } } }
        } }
    }
}

pub fn text(text: impl std::fmt::Display) -> Markup {
    html! { (text) }
}

pub fn field(label: &str, name: &str, value: &Option<String>) -> Markup {
    html! { label { (label) input name=(name) value=[value] autocomplete="off"; } }
}

pub fn choice<'a>(
    label: &str,
    name: &str,
    words: impl IntoIterator<Item = &'a str>,
    chosen: &Option<String>,
) -> Markup {
    html! { label { (label) select name=(name) { option value="" { "any" } @for word in words { option selected[chosen.as_deref() == Some(word)] { (word) } } } } }
}

pub struct Series {
    pub name: &'static str,
    pub colour: usize,
    pub points: Vec<(f64, f64)>,
}

/// `top` is the highest value and its label; `ends` label the first and the last point.
pub fn plot(title: &str, all_series: &[Series], top: (f64, String), ends: [String; 2]) -> Markup {
    let path = |series: &Series| {
        let first = series.points.first().map_or(0.0, |point| point.0);
        let last = series.points.last().map_or(0.0, |point| point.0);
        let height = |y: f64| 99.0 - 98.0 * (y / top.0.max(1e-9)).min(1.0);
        let shown = series.points.iter().rev().step_by(series.points.len().div_ceil(MOST_POINTS).max(1));
        let steps = String::from_iter(
            shown.map(|(x, y)| format!(" {:.2},{:.2}", 100.0 * (x - first + 1e-9) / (last - first + 1e-9), height(*y))),
        );
        format!("{steps} 0,{:.2}", height(series.points.first().map_or(0.0, |point| point.1)))
    };
    html! {
        figure.card {
            figcaption { h2 { (title) } @for series in all_series { span class={ "key colour" (series.colour) } { (series.name) } } }
            p.quiet { (top.1) }
            svg.plot viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label=(title) {
                path.grid d="M0 1H100M0 50H100M0 99H100" {}
                @for series in all_series { g class={ "colour" (series.colour) } { polygon points={ "100,100" (path(series)) " 0,100" } {} polyline points=(path(series)) {} } }
            }
            p.ends.quiet { span { (ends[0]) } span { (ends[1]) } }
        }
    }
}
