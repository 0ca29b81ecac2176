//! `pawl simulate`.

pub mod what_if;

use super::input::read;
use anyhow::Context;
use pawl_sim::metrics::Metrics;
use pawl_sim::{Replayed, swf};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("workload").required(true))]
pub struct Options {
    /// Replay a log in the Standard Workload Format, on one pool of its MaxProcs processors
    #[arg(long, value_name = "FILE[.gz]", group = "workload", conflicts_with_all = ["nodes", "add_nodes"])]
    swf: Option<PathBuf>,
    /// Replay this cluster's history, before and after the changes
    #[arg(long, group = "workload")]
    history: bool,
    /// Replay PBS accounting logs, before and after the changes
    #[arg(long, value_name = "FILE[.gz]", num_args = 1.., group = "workload")]
    accounting: Vec<PathBuf>,
    /// Try this scheduling policy [default with --swf: easy]
    #[arg(long, value_parser = ["fcfs", "easy", "learned"])]
    policy: Option<String>,
    /// Try a qmgr directive, as in 'set server backfill_depth = 4'
    #[arg(long, value_name = "DIRECTIVE")]
    set: Vec<String>,
    /// Try adding nodes, as in 4:ncpus=32:mem=128gb
    #[arg(long, value_name = "COUNT:SIZE", value_parser = what_if::nodes)]
    add_nodes: Vec<what_if::Nodes>,
    /// Start from a new cluster of these nodes, in place of this one
    #[arg(long, value_name = "COUNT:SIZE", value_parser = what_if::nodes)]
    nodes: Vec<what_if::Nodes>,
    /// Write each job's id and start to this file
    #[arg(long, value_name = "OUT")]
    schedule: Option<PathBuf>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

fn write_schedule(options: &Options, jobs: &[pawl_sim::WorkloadJob], results: &[Replayed]) -> anyhow::Result<()> {
    let Some(path) = &options.schedule else { return Ok(()) };
    let line = |(job, result): (&pawl_sim::WorkloadJob, &Replayed)| {
        if let Replayed::Ran { start, .. } = result { Some(format!("{} {start}\n", job.id)) } else { None }
    };
    std::fs::write(path, jobs.iter().zip(results).filter_map(line).collect::<String>())
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let Some(path) = &options.swf else { return what_if::run(&options) };
    let log = swf::read(&read(path)?)
        .map_err(anyhow::Error::msg)
        .with_context(|| format!("cannot use {}", path.display()))?;
    anyhow::ensure!(!log.jobs.is_empty(), "{} has no job with a run time, a request and processors", path.display());
    let mut simulator = log.simulator("easy").map_err(anyhow::Error::msg)?;
    what_if::change(&mut simulator, &options)?;
    let results = simulator.replay(&log.jobs);
    write_schedule(&options, &log.jobs, &results)?;
    let figures = serde_json::to_value(Metrics::of(log.jobs.iter().zip(&results), log.processors))?;
    let mut out = std::io::stdout().lock();
    if options.json {
        return Ok(writeln!(out, "{figures:#}")?);
    }
    for (name, value) in figures.as_object().into_iter().flatten() {
        writeln!(out, "{name:12} {}", (value.as_f64().unwrap_or(0.0) * 1000.0).round() / 1000.0)?;
    }
    Ok(())
}
