//! `checknode` and `diagnose -n`. Speed, disk and network have what Maui shows for a node that reports none.

use super::cluster::{NodeUse, busy_cpus, node_uses};
use super::{Listing, bracketed, duration};
use crate::printable;
use pawl_model::Name;
use pawl_model::attribute::NodeKey;
use pawl_model::message::{NodeView, QueueView, ReservationView};
use std::collections::BTreeMap;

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

fn megabytes(view: &NodeView) -> [u64; 2] {
    let held = view.tenants.iter().filter_map(|tenant| tenant.takes.amount("mem")).sum();
    [view.node.available("mem").and_then(|size| size.amount()).unwrap_or(0), held].map(|bytes| bytes >> 20)
}

/// The megabytes that are free, and all. Maui's swap includes the memory.
fn swap(view: &NodeView) -> [u64; 2] {
    let all = view.node.facts.as_ref().map_or(0, |facts| facts.physical_memory + view.sample.swap);
    [(view.sample.free_memory + view.sample.swap).min(all), all].map(|bytes| bytes >> 20)
}

/// What holds each node, and how many of its CPUs.
fn by_node(uses: &[NodeUse]) -> BTreeMap<&Name, Vec<(&NodeUse, u64)>> {
    let mut all = BTreeMap::<&Name, Vec<(&NodeUse, u64)>>::new();
    for node_use in uses {
        for (node, cpus) in node_use.cpus_by_node() {
            all.entry(node).or_default().push((node_use, cpus));
        }
    }
    all
}

/// Each queue that may use the node, with the CPUs that its own jobs leave.
fn classes(view: &NodeView, here: &[(&NodeUse, u64)], queues: &[QueueView], separator: char) -> String {
    let node = &view.node;
    let all = node.capacity("ncpus");
    let mut text = String::new();
    for queue in queues.iter().map(|view| &view.queue) {
        let listed = queue.listed_nodes(false);
        let is_open = (listed.is_empty() || listed.contains(&node.name))
            && node.settings.get(NodeKey::QUEUE).is_none_or(|tied| *tied == *queue.name);
        if is_open && !queue.is_route() && queue.reservation.is_none() {
            let own = here.iter().filter(|(node_use, _)| node_use.queue.as_ref() == Some(&queue.name));
            let free = all.saturating_sub(own.map(|(_, cpus)| cpus).sum());
            text += &format!("[{}{separator}{free}:{all}]", queue.name);
        }
    }
    if text.is_empty() { "[NONE]".into() } else { text }
}

/// The free and the whole amounts of CPUs, memory, disk and swap.
fn amounts_line([cpus, memory, disk, swap]: [[u64; 2]; 4]) -> String {
    let pair = |[free, all]: [u64; 2], width: usize| format!("{free:width$}:{all:<width$}");
    [pair(cpus, 3), pair(memory, 6), pair(disk, 6), pair(swap, 6)].join(" ")
}

impl Listing {
    pub fn checknode(
        &self,
        view: &NodeView,
        of_jobs: Vec<NodeUse>,
        reservations: &[ReservationView],
        queues: &[QueueView],
        is_verbose: bool,
    ) -> String {
        let node = &view.node;
        let [memory, held] = megabytes(view);
        let [free_swap, all_swap] = swap(view);
        let uses = node_uses(of_jobs, reservations);
        let here = by_node(&uses).remove(&node.name).unwrap_or_default();
        let gpus = |count: u64| if node.capacity("ngpus") > 0 { format!("  GPUS: {count}") } else { String::new() };
        let mut lines = vec![
            format!("\n\nchecking node {}\n", node.name),
            format!(
                "State: {:>9}  (in current state for {})",
                node_state(view),
                duration(Some(self.now - node.state.changed))
            ),
            format!(
                "Configured Resources: PROCS: {}  MEM: {memory}M  SWAP: {all_swap}M  DISK: 1M{}",
                node.capacity("ncpus"),
                gpus(node.capacity("ngpus"))
            ),
            format!("Utilized   Resources: SWAP: {}M", all_swap - free_swap),
            format!(
                "Dedicated  Resources: PROCS: {}  MEM: {held}M{}",
                busy_cpus(view),
                gpus(view.tenants.iter().map(|tenant| tenant.gpus.len() as u64).sum())
            ),
            "Opsys:         linux  Arch:      [NONE]".into(),
            format!("Speed:      1.00  Load: {:>11.3}", view.sample.load_hundredths as f64 / 100.0),
            "Network:    [DEFAULT]".into(),
            format!("Features:   {}", bracketed(node.settings.get(NodeKey::PROPERTIES))),
            "Attributes: [Batch]".into(),
            format!("Classes:    {}", classes(view, &here, queues, ' ')),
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
        for (node_use, count) in here {
            let [start, end, length] = self.times(node_use);
            lines.push(format!("  {} '{}'(x{count})  {start} -> {end} ({length})", node_use.kind, node_use.id));
        }
        if !view.tenants.is_empty() {
            let jobs: Vec<_> = view.tenants.iter().map(|tenant| tenant.job.to_string()).collect();
            lines.push(format!("JobList:  {}", jobs.join(",")));
        }
        lines.join("\n") + "\n\n"
    }

    pub fn node_table(&self, of_jobs: Vec<NodeUse>, reservations: &[ReservationView], queues: &[QueueView]) -> String {
        let uses = node_uses(of_jobs, reservations);
        let held_by = by_node(&uses);
        let mut text = format!(
            "diagnosing node table\n{:20} {:>8} {:>7} {:>13} {:>13} {:>13} Speed  Opsys   Arch Par   Load Res {:30} {:30} Features\n\n",
            "Name", "State", "Procs ", "Memory   ", "Disk    ", "Swap    ", "Classes", "Network"
        );
        let mut sums = [[0_u64; 2]; 4];
        for view in &self.nodes {
            let node = &view.node;
            let here = held_by.get(&node.name).map_or(&[][..], Vec::as_slice);
            let [memory, held] = megabytes(view);
            let cpus = node.capacity("ncpus");
            let amounts = [
                [cpus.saturating_sub(busy_cpus(view)), cpus],
                [memory.saturating_sub(held), memory],
                [1, 1],
                swap(view),
            ];
            for (sum, amount) in sums.iter_mut().flatten().zip(amounts.iter().flatten()) {
                *sum += amount;
            }
            text += &format!(
                "{:20} {:>8} {}  1.00  linux [NONE] DEF {:6.2} {:03} {:30} {:30} {}\n",
                node.name,
                node_state(view),
                amounts_line(amounts),
                view.sample.load_hundredths as f64 / 100.0,
                here.len(),
                classes(view, here, queues, '_'),
                "[DEFAULT]",
                bracketed(node.settings.get(NodeKey::PROPERTIES))
            );
        }
        let count = |states: &[&str]| self.nodes.iter().filter(|view| states.contains(&node_state(view))).count();
        let totals = format!(
            "Total Nodes: {}  (Active: {}  Idle: {}  Down: {})",
            self.nodes.len(),
            count(&["Running", "Busy", "Draining"]),
            count(&["Idle"]),
            count(&["Down", "Drained"])
        );
        format!("{text}{:20} {:>8} {}\n\n{totals}\n", "-----", "---", amounts_line(sums))
    }
}
