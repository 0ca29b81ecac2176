//! `showbf`, `showres`, and the part of `diagnose` that lists reservations.

use super::{ListedJob, Listing, date, duration, limit, procs};
use pawl_model::attribute::{ReservationKey, Resource};
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{NodeView, Opening, ReservationView};
use pawl_model::reservation::Reservation;
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn busy_cpus(view: &NodeView) -> u64 {
    view.tenants.iter().filter(|tenant| !tenant.is_suspended()).map(|tenant| tenant.cpus.len() as u64).sum()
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
    pub(super) id: String,
    pub(super) kind: &'static str,
    state: char,
    start: Time,
    end: Option<Time>,
    /// The node and the CPUs of each.
    chunks: Vec<(Name, u64)>,
    /// Of a running job.
    pub(super) queue: Option<Name>,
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
        Self { id, kind, state, start, end, chunks, queue: None, place: None, size }
    }

    pub(super) fn cpus_by_node(&self) -> BTreeMap<&Name, u64> {
        let mut sums = BTreeMap::<&Name, u64>::new();
        for (node, cpus) in &self.chunks {
            *sums.entry(node).or_default() += cpus;
        }
        sums
    }

    /// None unless it runs or has a backfill reservation.
    pub fn of_job(listed: &ListedJob) -> Option<Self> {
        let job = &*listed.view.job;
        let end = |start: Time| limit(job).map(|limit| start + limit);
        if let Some(run) = job.running() {
            let chunks = run.allocation.chunks();
            let held = Self::of_chunks(job.id.to_string(), "Job", 'R', run.started, end(run.started), chunks);
            return Some(Self { queue: Some(job.queue.clone()), ..held });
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
pub(super) fn node_uses(mut of_jobs: Vec<NodeUse>, reservations: &[ReservationView]) -> Vec<NodeUse> {
    of_jobs.sort_by_key(|node_use| node_use.place.unwrap_or(usize::MAX));
    of_jobs.extend(reservations.iter().map(|view| {
        let next = view.reservation.next();
        NodeUse::of_chunks(reservation_id(&view.reservation), "User", '-', next.start, Some(next.end), &next.chunks)
    }));
    of_jobs
}

impl Listing {
    /// The start and the end from now, and the length.
    pub(super) fn times(&self, node_use: &NodeUse) -> [String; 3] {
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
                "reservations on {}\n\n{:>20} {:>10} {:>18} {:>10} Task {:>11} {:>11} {:>20}\n\n",
                date(self.now),
                "NodeName",
                "Type",
                "ReservationID",
                "JobState",
                "Start",
                "Duration",
                "StartTime"
            )
        } else {
            format!(
                "Reservations\n\n{:18} {:>5} S {:>11} {:>11} {:>11} {:>4}/{:4} StartTime\n\n",
                "ReservationID", "Type", "Start", "End", "Duration", "N", "P"
            )
        };
        let mut of_nodes = BTreeMap::<&Name, Vec<String>>::new();
        for node_use in &node_uses {
            let NodeUse { id, kind, state, size: (nodes, procs), .. } = node_use;
            let [start, end, length] = self.times(node_use);
            let when = date(node_use.start);
            if by_node {
                let state = if *state == 'R' { "Running" } else { "N/A" };
                for (node, cpus) in node_use.cpus_by_node() {
                    let line = format!("{node:>20} {kind:>10} {id:>18} {state:>10} {cpus:4} {start:>11} {length:>11}");
                    of_nodes.entry(node).or_default().push(format!("{line}  {when}\n"));
                }
            } else {
                text += &format!(
                    "{id:18} {kind:>5} {state} {start:>11} {end:>11} {length:>11} {nodes:4}/{procs:<4} {when}\n"
                );
            }
        }
        if by_node {
            let lines = Vec::from_iter(of_nodes.into_values().flatten());
            return [text + &lines.concat(), format!("{} nodes reserved\n", lines.len())];
        }
        [
            text + "\n",
            format!("{} reservation{} located\n", node_uses.len(), if node_uses.len() == 1 { "" } else { "s" }),
        ]
    }
}

fn lasting(until: Option<Time>, now: Time) -> String {
    until.map_or("with no timelimit".into(), |until| format!("for {:>13}", duration(Some(until - now))))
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
