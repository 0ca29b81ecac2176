//! TORQUE's `pbs_rescquery`: which nodes could take a request, whatever the queues and their limits allow.

use super::{Answer, Connection};
use pawl_dialect::status::node;
use pawl_model::Dialect;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::NodeView;

/// Numbers of nodes.
#[derive(Clone, Copy, Default)]
pub struct Availability {
    /// For a request with counts: 0 if it would wait, and -1 if the cluster is too small for it.
    pub available: i32,
    pub allocated: i32,
    pub reserved: i32,
    pub down: i32,
}

/// `[COUNT][:PROPERTY]...[:ppn=N][:gpus=N]`, where a node's name is one of its properties.
struct Part<'a> {
    count: Option<usize>,
    properties: Vec<&'a str>,
    amounts: [(&'static str, u64); 2],
}

impl<'a> Part<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut terms = text.split(':').filter(|term| !term.is_empty()).peekable();
        let count = terms.peek().and_then(|term| term.parse::<usize>().ok());
        if count == Some(0) {
            return None;
        }
        let mut properties = Vec::new();
        let mut cpus = 1;
        let mut gpus = 0;
        for term in terms.skip(usize::from(count.is_some())) {
            match term.split_once('=') {
                None => properties.push(term),
                Some(("ppn", number)) => cpus = number.parse().ok()?,
                Some(("gpus", number)) => gpus = number.parse().ok()?,
                Some(_) => return None,
            }
        }
        Some(Self { count, properties, amounts: [("ncpus", cpus), ("ngpus", gpus)] })
    }

    fn suits(&self, view: &NodeView) -> bool {
        self.properties.iter().all(|property| view.node.has_property(property) || *view.node.name == **property)
            && self.amounts.iter().all(|(name, amount)| view.node.capacity(name) >= *amount)
    }

    fn has_room(&self, view: &NodeView) -> bool {
        let assigned = node::assigned(view);
        let free = |name: &str| view.node.capacity(name).saturating_sub(assigned.amount(name).unwrap_or(0));
        view.takes_jobs()
            && node::state(view, Dialect::Torque) == "free"
            && self.amounts.iter().all(|(name, amount)| free(name) >= *amount)
    }
}

/// Gives a part one more node, and moves other parts to make room. `fitting` has the nodes that fit each part.
fn add_node(part: usize, fitting: &[Vec<usize>], holders: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    if std::mem::replace(&mut tried[part], true) {
        return false;
    }
    let candidates = || fitting[part].iter().copied();
    let mut found = candidates().find(|node| holders[*node].is_none());
    if found.is_none() {
        found = candidates().find(|node| {
            let holder = holders[*node];
            holder.is_some_and(|other| add_node(other, fitting, holders, tried))
        });
    }
    let Some(node) = found else { return false };
    holders[node] = Some(part);
    true
}

/// Whether each part can have its count of nodes, with no node in two parts.
fn can_place(counts: &[usize], fitting: &[Vec<usize>], nodes: usize) -> bool {
    let mut holders = vec![None; nodes];
    let mut wanted = counts.iter().enumerate().flat_map(|(part, count)| std::iter::repeat_n(part, *count));
    wanted.all(|part| add_node(part, fitting, &mut holders, &mut vec![false; counts.len()]))
}

fn by_state(part: &Part, views: &[NodeView]) -> Availability {
    let mut found = Availability::default();
    for view in views.iter().filter(|view| part.suits(view)) {
        if !view.takes_jobs() {
            found.down += 1;
        } else if view.reserved_whole {
            found.reserved += 1;
        } else if part.has_room(view) {
            found.available += 1;
        } else {
            found.allocated += 1;
        }
    }
    found
}

fn of_request(parts: &[Part], views: &[NodeView]) -> Availability {
    let counts = Vec::from_iter(parts.iter().map(|part| part.count.unwrap_or(1)));
    let fits = |is_now: bool| {
        let fitting = |part: &Part| {
            let is_fit = |view: &NodeView| part.suits(view) && (!is_now || part.has_room(view));
            Vec::from_iter((0..views.len()).filter(|position| is_fit(&views[*position])))
        };
        can_place(&counts, &Vec::from_iter(parts.iter().map(fitting)), views.len())
    };
    let available = if fits(true) {
        counts.iter().sum::<usize>() as i32
    } else if fits(false) {
        0
    } else {
        -1
    };
    Availability { available, ..Availability::default() }
}

fn answer(query: &str, views: &[NodeView]) -> Option<Availability> {
    let (name, request) = query.trim().split_once('=').unwrap_or((query.trim(), ""));
    let parts: Vec<Part> = request.split('+').map(Part::parse).collect::<Option<_>>()?;
    match &parts[..] {
        _ if name != "nodes" => None,
        [only] if only.count.is_none() => Some(by_state(only, views)),
        _ => Some(of_request(&parts, views)),
    }
}

impl Connection {
    pub fn availability(&mut self, queries: &[String]) -> Answer<Vec<Availability>> {
        if queries.is_empty() {
            return Err(Fault::new(Cause::Invalid, "nothing is asked").into());
        }
        let views = self.client.nodes()?;
        let mut answers = Vec::new();
        for query in queries {
            let invalid = || Fault::new(Cause::Invalid, format!("{query:.80} is not as in nodes=2:ppn=4"));
            answers.push(answer(query, &views).ok_or_else(invalid)?);
        }
        Ok(answers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_gives_up_the_node_that_another_needs() {
        assert!(can_place(&[2, 1], &[vec![0, 1, 2], vec![0]], 3));
        assert!(!can_place(&[2, 1], &[vec![0, 1], vec![0]], 3));
        assert!(!can_place(&[usize::MAX], &[vec![0, 1, 2]], 3));
    }
}
