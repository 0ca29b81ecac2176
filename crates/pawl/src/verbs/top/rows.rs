//! The lines of `pawl top`, for 80 columns or more.

use crate::console::table::{bar, fit};
use pawl_client::format::{size, span};
use pawl_client::overview::Overview;
use pawl_client::records::{Gauge, Gauges, JobRecord, NodeRecord, QueueRecord};

/// Wider screens give more room to names and to bars.
fn name_width(width: usize) -> usize {
    12 + width.saturating_sub(80).min(80) / 5
}

fn bar_width(width: usize) -> usize {
    6 + width.saturating_sub(80).min(80) / 5
}

fn amounts(which: usize, Gauge { used, total }: Gauge) -> String {
    let unit = (total.max(1 << 30).ilog(1024) as usize).min(5);
    let scaled = |bytes: u64| (bytes as f64 / 1024f64.powi(unit as i32)).round();
    if which == 1 {
        format!("{}/{}{}", scaled(used), scaled(total), ["G", "T", "P"][unit - 3])
    } else {
        format!("{used}/{total}")
    }
}

/// The bars of CPUs, memory and GPUs. That of a resource which the cluster lacks is left blank.
fn gauges(load: Gauges, width: usize, with_amounts: bool) -> String {
    let cell = |(which, gauge): (usize, Gauge)| {
        let text = format!(
            "{}{}",
            bar(gauge.share(), bar_width(width)),
            if with_amounts { amounts(which, gauge) } else { format!("{:.0}%", gauge.share() * 100.0) }
        );
        fit(if gauge.total > 0 { &text } else { "" }, bar_width(width) + if with_amounts { 12 } else { 7 })
    };
    load.all().into_iter().enumerate().map(cell).collect()
}

fn gauge_headings(width: usize) -> String {
    ["CPUS", "MEMORY", "GPUS"].map(|heading| fit(heading, width)).concat()
}

const MOST_GPU_PROBLEMS: usize = 3;

pub fn summary(overview: &Overview, width: usize) -> Vec<String> {
    let [running, waiting, held] = overview.jobs();
    let clock = pawl_dialect::clock::format(overview.time, "%H:%M:%S");
    let states = NodeRecord::STATES.map(|state| (overview.count_nodes(state), state));
    let states =
        Vec::from_iter(states.iter().filter(|(count, _)| *count > 0).map(|(count, state)| format!("{count} {state}")))
            .join(", ");
    let mut lines = vec![
        format!("{} at {clock}   jobs: {running} running, {waiting} waiting, {held} held", overview.server),
        format!("nodes  {}", if states.is_empty() { "none" } else { &states }),
    ];
    for (name, gauge) in
        ["CPUs", "memory", "GPUs"].into_iter().zip(overview.load.all()).filter(|(_, gauge)| gauge.total > 0)
    {
        let show = |amount: u64| if name == "memory" { size(amount) } else { amount.to_string() };
        lines.push(format!(
            "{name:6} {} {} of {}",
            bar(gauge.share(), width.clamp(80, 140) - 36),
            show(gauge.used),
            show(gauge.total)
        ));
    }
    let mut gpu_problems =
        overview.nodes.iter().flat_map(|node| node.gpu_problems.iter().map(|why| format!("{}: {why}", node.name)));
    lines.extend(gpu_problems.by_ref().take(MOST_GPU_PROBLEMS).map(|line| pawl_dialect::printable(&line).to_string()));
    let others = gpu_problems.count();
    if others > 0 {
        lines.push(format!("and {others} more, which pawl doctor lists"));
    }
    lines
}

pub fn queue_heading(width: usize) -> String {
    format!(
        "{} {:>7} {:>7} {:>7}  {}",
        fit("QUEUE", name_width(width) + 2),
        "RUNNING",
        "WAITING",
        "HELD",
        gauge_headings(bar_width(width) + 7)
    )
}

pub fn queue(queue: &QueueRecord, width: usize) -> String {
    let QueueRecord { name, running, waiting, held, .. } = queue;
    let load = if queue.started || *running > 0 { gauges(queue.load, width, false) } else { "stopped".into() };
    format!("{} {running:>7} {waiting:>7} {held:>7}  {load}", fit(name, name_width(width) + 2))
}

pub fn node_heading(width: usize) -> String {
    format!("{} {:7}  {}", fit("NODE", name_width(width) + 2), "STATE", gauge_headings(bar_width(width) + 12))
}

pub fn node(node: &NodeRecord, width: usize) -> String {
    let rest = if node.is_out() {
        node.reason.clone().unwrap_or("no reason was given".into())
    } else {
        gauges(node.load, width, true)
    };
    format!("{} {:7}  {rest}", fit(&node.name, name_width(width) + 2), node.state)
}

fn job_line([id, name, user, state, cpus, time, rest]: [&str; 7], width: usize) -> String {
    format!("{id:9} {} {} {state:7.7} {cpus:>4} {time:>7}  {rest}", fit(name, name_width(width)), fit(user, 8))
}

pub fn job_heading(width: usize) -> String {
    job_line(["JOB", "NAME", "USER", "STATE", "CPUS", "TIME", "NODES, OR WHY IT WAITS"], width)
}

pub fn job(job: &JobRecord, width: usize) -> String {
    let rest = match (job.elements.zip(job.elements_ended), &job.reason) {
        (Some((all, ended)), _) if job.state == "running" => format!("{ended} of {all} ended"),
        (_, Some(reason)) if job.nodes.is_empty() => {
            reason.trim_start_matches("Not Running: ").replace("Insufficient amount of resource:", "Too little")
        }
        _ => job.nodes.clone(),
    };
    let time = span(job.used_walltime.unwrap_or((pawl_host::now() - job.submitted).max(0) as u64));
    job_line([job.short_id(), &job.name, &job.user, job.state, &job.cpus.to_string(), &time, &rest], width)
}
