//! Replaying one workload twice: on a cluster as it is, and with the changes that are to be tried.

use super::{Options, read, write_schedule};
use crate::home::layout::NodeSpec;
use anyhow::{Context, bail};
use pawl_dialect::printable;
use pawl_dialect::qmgr::{self, Directive};
use pawl_host::home::Home;
use pawl_model::attribute::{Edit, Object};
use pawl_model::message::{Ended, JobQuery, Saved, Verb};
use pawl_model::value::{Resources, show_duration};
use pawl_sim::metrics::Metrics;
use pawl_sim::{Replayed, Simulator, WorkloadJob, accounting};
use pawl_wire::Client;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::Write;

const MOST_NODES: u32 = 100_000;

#[derive(Clone)]
pub struct Nodes {
    count: u32,
    size: Resources,
}

pub fn nodes(text: &str) -> Result<Nodes, String> {
    let NodeSpec { name, size } = text.to_owned().try_into()?;
    let count = name.parse().ok().filter(|count| (1..=MOST_NODES).contains(count));
    count
        .zip(size)
        .map(|(count, size)| Nodes { count, size })
        .ok_or(format!("expected a count up to {MOST_NODES} and a size, as in 4:ncpus=32"))
}

fn add(simulator: &mut Simulator, nodes: &[Nodes]) {
    for Nodes { count, size } in nodes {
        for _ in 0..*count {
            simulator.add_node(None, size.clone());
        }
    }
}

pub fn change(simulator: &mut Simulator, options: &Options) -> anyhow::Result<()> {
    add(simulator, &options.add_nodes);
    if let Some(policy) = &options.policy {
        simulator.manage(Verb::Set, Object::Scheduler, "", vec![Edit::set("policy", policy)])?;
    }
    for text in options.set.iter().flat_map(|line| qmgr::split(line)) {
        let Directive::Request(request) = qmgr::parse(text).map_err(anyhow::Error::msg)? else {
            bail!("{text:?} changes nothing")
        };
        let verb = match request.verb {
            qmgr::Verb::Create => Verb::Create,
            qmgr::Verb::Delete => Verb::Delete,
            qmgr::Verb::Set | qmgr::Verb::Unset => Verb::Set,
            _ => bail!("{text:?} changes nothing"),
        };
        let names = if request.names.is_empty() { vec![String::new()] } else { request.names };
        for name in &names {
            simulator
                .manage(verb, request.object, name, request.edits.clone())
                .with_context(|| format!("{text:?} is refused"))?;
        }
    }
    Ok(())
}

/// A copy of the cluster's settings, queues and nodes; no jobs, reservations, hooks or past usage.
pub fn copy_of(client: &mut Client) -> anyhow::Result<Saved> {
    let queues =
        client.queues()?.into_iter().map(|view| (*view.queue).clone()).filter(|queue| queue.reservation.is_none());
    Ok(Saved {
        next_number: 1,
        server: Some((*client.server()?.server).clone()),
        queues: queues.collect(),
        nodes: client.nodes()?.iter().map(|view| (*view.node).clone()).collect(),
        resources: client.resources()?,
        ..Saved::default()
    })
}

/// The jobs to replay, and how many accounting records could not be used.
fn workload(options: &Options) -> anyhow::Result<(Vec<WorkloadJob>, usize)> {
    let mut jobs = Vec::new();
    let mut unread = 0;
    if options.history {
        let mut ended = Vec::new();
        let query = JobQuery { ended: Ended::Kept, elements: true, ..JobQuery::default() };
        Client::connect(Home::in_use())?
            .for_each_job(query, |view| ended.extend(WorkloadJob::of(&view.job).map(|job| (view.job.id, job))))?;
        ended.sort_by_key(|(id, _)| *id);
        jobs.extend(ended.into_iter().map(|(_, job)| job));
    }
    for path in &options.accounting {
        let (more, more_unread) = accounting::read(&read(path)?);
        jobs.extend(more);
        unread += more_unread;
    }
    anyhow::ensure!(
        !jobs.is_empty(),
        "there is no job that ran to replay; {unread} end records lack a user, a time or exec_host"
    );
    jobs.sort_by_key(|job| job.arrival);
    Ok((jobs, unread))
}

fn size_class(job: &WorkloadJob) -> (u64, String) {
    let most = job.cpus.clamp(1, 1 << 40).next_power_of_two();
    (most, if most <= 2 { most.to_string() } else { format!("{}-{most}", most / 2 + 1) })
}

type Grouping = fn(&WorkloadJob) -> (u64, String);

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (jobs, unread) = workload(options)?;
    let connect = || Client::connect(Home::in_use()).context("with no cluster to copy, give the nodes with --nodes");
    let saved = if options.nodes.is_empty() { copy_of(&mut connect()?)? } else { Saved::default() };
    let [before, mut after] = [(); 2].map(|()| {
        let mut simulator = Simulator::new(saved.clone(), pawl_sim::LocalZone(jiff::tz::TimeZone::system()));
        add(&mut simulator, &options.nodes);
        simulator.add_queues_of(&jobs);
        simulator
    });
    change(&mut after, options)?;
    let replays = [before, after].map(|simulator| (simulator.cpus(), simulator.replay(&jobs)));
    write_schedule(options, &jobs, &replays[1].1)?;

    let compare = |positions: &[usize]| {
        replays.each_ref().map(|(cpus, results)| {
            Metrics::of(positions.iter().map(|position| (&jobs[*position], &results[*position])), *cpus)
        })
    };
    let groupings: [(&str, Grouping); 4] = [
        ("all", |_| (0, "all".into())),
        ("user", |job| (0, job.owner.user.to_string())),
        ("queue", |job| (0, job.queue.as_deref().unwrap_or("default").into())),
        ("cpus", size_class),
    ];
    let tables = groupings.map(|(title, key)| {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (position, job) in jobs.iter().enumerate() {
            groups.entry(key(job)).or_default().push(position);
        }
        (title, Vec::from_iter(groups.into_iter().map(|((_, name), positions)| (name, compare(&positions)))))
    });
    let left_out = replays.each_ref().map(|(_, results)| {
        let mut reasons = BTreeMap::<&str, usize>::new();
        let said = results.iter().filter_map(|result| match result {
            Replayed::Refused(why) => Some(why.as_str()),
            Replayed::NeverStarted => Some("it never starts"),
            Replayed::Ran { .. } => None,
        });
        for why in said {
            *reasons.entry(why).or_default() += 1;
        }
        reasons
    });

    let mut out = std::io::stdout().lock();
    if options.json {
        let pair = |[before, after]: &[Metrics; 2]| json!({"before": before, "after": after});
        let mut all = pair(&tables[0].1[0].1);
        for (title, rows) in &tables[1..] {
            all[format!("by_{title}")] = rows.iter().map(|(name, both)| (name.clone(), pair(both))).collect();
        }
        all["not_run"] = json!({"before": left_out[0], "after": left_out[1]});
        all["unread_records"] = unread.into();
        return Ok(writeln!(out, "{all:#}")?);
    }
    writeln!(out, "{:16} {:>15} {:>23} {:>23} {:>19}", "", "jobs", "mean wait", "longest wait", "slowdown")?;
    for (title, rows) in &tables {
        writeln!(
            out,
            "{:16} {1:>7} {2:>7} {1:>11} {2:>11} {1:>11} {2:>11} {1:>9} {2:>9}",
            title.to_uppercase(),
            "before",
            "after"
        )?;
        for (name, both) in rows {
            let cells = |width: usize, cell: fn(&Metrics) -> String| {
                format!("{:>width$} {:>width$}", cell(&both[0]), cell(&both[1]))
            };
            let waits = [
                cells(11, |figures| show_duration(figures.mean_wait.round() as u64)),
                cells(11, |figures| show_duration(figures.max_wait as u64)),
            ];
            writeln!(
                out,
                "{:16} {} {} {}",
                printable(name),
                cells(7, |figures| figures.jobs.to_string()),
                waits.join(" "),
                cells(9, |figures| format!("{:.1}", figures.mean_bsld))
            )?;
        }
        writeln!(out)?;
    }
    let [before, after] = &tables[0].1[0].1;
    writeln!(out, "utilisation: {:.1}% before, {:.1}% after", before.utilisation * 100.0, after.utilisation * 100.0)?;
    for (when, reasons) in ["before", "after"].iter().zip(&left_out) {
        for (why, count) in reasons {
            writeln!(out, "not run {when}: {count}: {}", printable(why))?;
        }
    }
    if unread > 0 {
        writeln!(out, "{unread} end records lack a user, a time or exec_host")?;
    }
    Ok(())
}
