//! `checknode`, `showbf`, `showres`, and the parts of `diagnose` that list nodes and reservations.

use super::{ListedJob, Listing, date, duration, limit, procs};
use crate::printable;
use pawl_model::attribute::Resource;
use pawl_model::attribute::{NodeKey, ReservationKey};
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{NodeView, Opening, ReservationView};
use pawl_model::reservation::Reservation;
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn busy_cpus(view: &NodeView) -> u64 {
    view.tenants.iter().filter(|tenant| !tenant.is_suspended()).map(|tenant| tenant.cpus.len() as u64).sum()
}

fn node_state(view: &NodeView) -> &'static str {
    match (view.node.state.is_up(), view.takes_jobs(), busy_cpus(view)) {
        (false, ..) => "Down",
        (_, false, 0) => "Drained",
        (_, false, _) => "Draining",
        (.., 0) => "Idle",
        (.., busy) if busy < view.node.capacity("ncpus") => "Running",
        _ => "Busy",
    }
}

fn bracketed(words: &[Name]) -> String {
    if words.is_empty() { "[NONE]".into() } else { words.iter().map(|word| format!("[{word}]")).collect() }
}

fn megabytes(view: &NodeView) -> [u64; 2] {
    let held = view.tenants.iter().filter_map(|tenant| tenant.takes.amount("mem")).sum();
    [view.node.available("mem").and_then(|size| size.amount()).unwrap_or(0), held].map(|bytes| bytes >> 20)
}

/// As `setres` and `releaseres` know it.
pub fn reservation_id(held: &Reservation) -> String {
    format!(
        "{}.0",
        held.settings
            .get(ReservationKey::RESERVE_NAME)
            .filter(|_| held.settings.is_on(ReservationKey::ADMITS_ANY_QUEUE))
            .unwrap_or(&held.name)
    )
}

/// What Maui calls a reservation: the nodes that a job or an advance reservation holds for some time.
pub struct NodeUse {
    id: String,
    kind: &'static str,
    state: char,
    start: Time,
    end: Option<Time>,
    /// The node and the CPUs of each.
    chunks: Vec<(Name, u64)>,
    /// Of a waiting job, among the eligible ones.
    place: Option<usize>,
    size: (u64, u64),
}

impl NodeUse {
    fn of_chunks(
        id: String,
        kind: &'static str,
        state: char,
        start: Time,
        end: Option<Time>,
        chunks: &[AllocatedChunk],
    ) -> Self {
        let cpus = |chunk: &AllocatedChunk| chunk.takes.amount(Resource::Ncpus).unwrap_or(0);
        let nodes = BTreeSet::from_iter(chunks.iter().map(|chunk| &chunk.node)).len() as u64;
        let size = (nodes, chunks.iter().map(cpus).sum());
        let chunks = chunks.iter().map(|chunk| (chunk.node.clone(), cpus(chunk))).collect();
        Self { id, kind, state, start, end, chunks, place: None, size }
    }

    /// None unless it runs or has a backfill reservation.
    pub fn of_job(listed: &ListedJob) -> Option<Self> {
        let job = &*listed.view.job;
        let end = |start: Time| limit(job).map(|limit| start + limit);
        if let Some(run) = job.running() {
            return Some(Self::of_chunks(
                job.id.to_string(),
                "Job",
                'R',
                run.started,
                end(run.started),
                run.allocation.chunks(),
            ));
        }
        let start = listed.view.estimate.filter(|_| listed.is_reserved)?;
        let size = (job.spec.demand.chunk_count(), procs(job));
        Some(Self {
            size,
            place: listed.place,
            ..Self::of_chunks(job.id.to_string(), "Job", 'I', start, end(start), &[])
        })
    }
}

/// Those of waiting jobs in their order, of running jobs, and of advance reservations.
fn node_uses(mut of_jobs: Vec<NodeUse>, reservations: &[ReservationView]) -> Vec<NodeUse> {
    of_jobs.sort_by_key(|node_use| node_use.place.unwrap_or(usize::MAX));
    of_jobs.extend(reservations.iter().map(|view| {
        let next = view.reservation.next();
        NodeUse::of_chunks(reservation_id(&view.reservation), "User", '-', next.start, Some(next.end), &next.chunks)
    }));
    of_jobs
}

impl Listing {
    /// The start and the end from now, and the length.
    fn times(&self, node_use: &NodeUse) -> [String; 3] {
        [
            Some(node_use.start - self.now),
            node_use.end.map(|end| end - self.now),
            node_use.end.map(|end| end - node_use.start),
        ]
        .map(duration)
    }

    /// The table, and the line that counts its reservations.
    pub fn showres(
        &self,
        of_jobs: Vec<NodeUse>,
        reservations: &[ReservationView],
        only: Option<&str>,
        by_node: bool,
    ) -> [String; 2] {
        let mut node_uses = node_uses(of_jobs, reservations);
        node_uses.retain(|node_use| {
            only.is_none_or(|name| node_use.id == name || node_use.id.strip_suffix(".0") == Some(name))
        });
        let mut text = if by_node {
            format!(
                "reservations on {}\n\n{:20} {:>4} {:>18} {:>5} {:>11} {:>11}  StartTime\n\n",
                date(self.now),
                "NodeName",
                "Type",
                "ReservationID",
                "Task",
                "Start",
                "Duration"
            )
        } else {
            format!(
                "Reservations\n\n{:18} {:>5} S {:>11} {:>11} {:>11} {:>4}/{:4} StartTime\n\n",
                "ReservationID", "Type", "Start", "End", "Duration", "N", "P"
            )
        };
        for node_use in &node_uses {
            let NodeUse { id, kind, state, size: (nodes, procs), .. } = node_use;
            let [start, end, length] = self.times(node_use);
            let when = date(node_use.start);
            if by_node {
                text.extend(node_use.chunks.iter().map(|(node, cpus)| {
                    format!("{node:20} {kind:>4} {id:>18} {cpus:5} {start:>11} {length:>11}  {when}\n")
                }));
            } else {
                text += &format!(
                    "{id:18} {kind:>5} {state} {start:>11} {end:>11} {length:>11} {nodes:4}/{procs:<4} {when}\n"
                );
            }
        }
        [
            text + "\n",
            format!("{} reservation{} located\n", node_uses.len(), if node_uses.len() == 1 { "" } else { "s" }),
        ]
    }

    pub fn checknode(
        &self,
        view: &NodeView,
        of_jobs: Vec<NodeUse>,
        reservations: &[ReservationView],
        is_verbose: bool,
    ) -> String {
        let node = &view.node;
        let [memory, held] = megabytes(view);
        let gpus = |count: u64| if node.capacity("ngpus") > 0 { format!("  GPUS: {count}") } else { String::new() };
        let mut lines = vec![
            format!("\n\nchecking node {}\n", node.name),
            format!(
                "State: {:>9}  (in current state for {})",
                node_state(view),
                duration(Some(self.now - node.state.changed))
            ),
            format!(
                "Configured Resources: PROCS: {}  MEM: {memory}M{}",
                node.capacity("ncpus"),
                gpus(node.capacity("ngpus"))
            ),
            format!(
                "Dedicated  Resources: PROCS: {}  MEM: {held}M{}",
                busy_cpus(view),
                gpus(view.tenants.iter().map(|tenant| tenant.gpus.len() as u64).sum())
            ),
            format!("Opsys: {:>13}  Load: {:>10.3}", "linux", view.sample.load_hundredths as f64 / 100.0),
            format!("Features:   {}", bracketed(node.settings.get(NodeKey::PROPERTIES))),
        ];
        lines.extend(
            node.settings
                .get(NodeKey::COMMENT)
                .into_iter()
                .chain(node.state.details())
                .map(|note| format!("NOTE:  {}", printable(note))),
        );
        lines.extend(
            node.facts
                .iter()
                .flat_map(|facts| &facts.unenforced)
                .filter(|_| is_verbose)
                .map(|what| format!("NOTE:  not enforced: {}", printable(what))),
        );
        lines.push("\nReservations:".into());
        for node_use in node_uses(of_jobs, reservations) {
            let mut here = node_use.chunks.iter().filter(|(name, _)| *name == node.name).peekable();
            if here.peek().is_some() {
                let count: u64 = here.map(|(_, cpus)| cpus).sum();
                let [start, end, length] = self.times(&node_use);
                lines.push(format!("  {} '{}'(x{count})  {start} -> {end} ({length})", node_use.kind, node_use.id));
            }
        }
        if !view.tenants.is_empty() {
            let jobs: Vec<_> = view.tenants.iter().map(|tenant| tenant.job.to_string()).collect();
            lines.push(format!("JobList:  {}", jobs.join(",")));
        }
        lines.join("\n") + "\n\n"
    }

    pub fn node_table(&self) -> String {
        let row = |view: &NodeView| {
            let node = &view.node;
            let [memory, held] = megabytes(view);
            let all = view.node.capacity("ncpus");
            let free = all.saturating_sub(busy_cpus(view));
            let load = view.sample.load_hundredths as f64 / 100.0;
            format!(
                "{:20} {:>8} {free:3}:{all:<3} {:7}:{memory:<7} {load:6.2} {}\n",
                node.name,
                node_state(view),
                memory.saturating_sub(held),
                bracketed(node.settings.get(NodeKey::PROPERTIES))
            )
        };
        let count = |states: &[&str]| self.nodes.iter().filter(|view| states.contains(&node_state(view))).count();
        let totals = format!(
            "Total Nodes: {}  (Active: {}  Idle: {}  Down: {})",
            self.nodes.len(),
            count(&["Running", "Busy", "Draining"]),
            count(&["Idle"]),
            count(&["Down", "Drained"])
        );
        format!(
            "diagnosing node table\n{:20} {:>8} {:>7} {:^15} {:>6} Features\n\n{}\n{totals}\n",
            "Name",
            "State",
            "Procs",
            "Memory",
            "Load",
            self.nodes.iter().map(row).collect::<String>()
        )
    }
}

fn lasting(until: Option<Time>, now: Time) -> String {
    until.map_or("with no timelimit".into(), |until| format!("for {:>11}", duration(Some(until - now))))
}

/// `least` is in nodes and in CPUs.
pub fn showbf(openings: &[Opening], least: (u64, u64), by_node: bool, now: Time) -> String {
    let mut windows = BTreeMap::<Time, Vec<&Opening>>::new();
    for opening in openings {
        windows.entry(opening.until.unwrap_or(Time::MAX)).or_default().push(opening);
    }
    let mut lines = Vec::new();
    let mut longer = 0;
    for window in windows.values().rev() {
        let count = window.iter().map(|opening| opening.cpus).sum::<u64>();
        let time = lasting(window[0].until, now);
        // A shorter window is worth a line only if it has more.
        let has_more = count > longer;
        longer = count;
        if has_more && window.len() as u64 >= least.0 && count >= least.1 {
            let of_node =
                |opening: &&Opening| format!("{:20} {:5} procs available {time}\n", opening.node, opening.cpus);
            lines.push(if by_node {
                window.iter().map(of_node).collect()
            } else {
                format!("{count:3} proc{} available {time}\n", if count == 1 { "" } else { "s" })
            });
        }
    }
    if lines.is_empty() { "no procs available\n".into() } else { lines.into_iter().rev().collect() }
}
