//! Fitting a claim's chunks onto nodes, first fit.

use crate::hosts::{Host, Hosts, rank};
use crate::room::{Claim, Room, suits};
use pawl_model::demand::{Chunk, Spread};
use pawl_model::resource::Role;
use pawl_model::run::Share;
use pawl_model::value::Value;
use pawl_model::view::{Lack, Shortage};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Keeps the more telling of two reasons.
fn note(worst: &mut Lack, lack: Lack) {
    let weight = |lack: &Lack| match lack {
        Lack::NoNodes => 0,
        Lack::NotItsNodes => 1,
        Lack::Mismatch { .. } => 2,
        Lack::Property(_) => 3,
        Lack::Unavailable => 4,
        Lack::NodeLimit => 5,
        Lack::Exclusive => 6,
        Lack::Amount(_) => 7,
        Lack::TooFewNodes => 8,
        Lack::Reserved => 9,
    };
    if weight(&lack) > weight(worst) {
        *worst = lack;
    }
}

/// One share for each chunk, in the order of the request, with GPU numbers only if the chunk is choosy about those.
pub(crate) fn place(hosts: &Hosts, claim: &Claim) -> Result<Vec<Share>, Lack> {
    let all: Vec<&Host> = hosts.iter().collect();
    let groups: Vec<Vec<&Host>> = match &claim.demand.group {
        None => vec![all],
        Some(resource) => {
            let mut groups: BTreeMap<Value, Vec<&Host>> = BTreeMap::new();
            for host in all {
                let values = match host.node.available(resource) {
                    Some(Value::List(items)) => items.iter().cloned().map(Value::Text).collect(),
                    value => Vec::from_iter(value.cloned()),
                };
                values.into_iter().for_each(|value| groups.entry(value).or_default().push(host));
            }
            groups.into_values().collect()
        }
    };
    let mut worst = Lack::NoNodes;
    for group in &groups {
        let size = if claim.demand.spread == Spread::Pack { 1 } else { group.len().max(1) };
        for candidates in group.chunks(size) {
            match place_among(hosts, candidates, claim) {
                Ok(shares) => return Ok(shares),
                Err(lack) => note(&mut worst, lack),
            }
        }
    }
    Err(worst)
}

fn place_among(hosts: &Hosts, candidates: &[&Host], claim: &Claim) -> Result<Vec<Share>, Lack> {
    let chunks = &claim.demand.chunks;
    let mut order: Vec<usize> = (0..chunks.len()).collect();
    order.sort_by_key(|index| chunks[*index].host().is_none());
    fill(hosts, candidates, claim, &order).or_else(|lack| {
        // A modest chunk may have taken the only node that suits a choosy one.
        let mut choosy_first = order.clone();
        choosy_first.sort_by_key(|index| {
            let chunk = &chunks[*index];
            let needs = chunk.with_role(Role::Needs).count() + chunk.properties.len();
            let sizes = ["ngpus", "ncpus", "mem"].map(|name| chunk.amount(name));
            (chunk.host().is_none(), Reverse((needs, chunk.with_role(Role::Takes).count(), sizes)))
        });
        if choosy_first == order { Err(lack) } else { fill(hosts, candidates, claim, &choosy_first) }
    })
}

fn fill(hosts: &Hosts, candidates: &[&Host], claim: &Claim, order: &[usize]) -> Result<Vec<Share>, Lack> {
    let chunks = &claim.demand.chunks;
    let is_wide = claim.demand.chunk_count() > 1 && claim.demand.spread != Spread::Pack;
    let mut rooms: HashMap<usize, Room> = HashMap::new();
    let mut shares: Vec<Vec<Share>> = vec![Vec::new(); chunks.len()];
    // Nodes before the one that took an equal chunk are known to be full.
    let mut resume: Option<(&Chunk, usize)> = None;
    for &index in order {
        let chunk = &chunks[index];
        let named = chunk.host().and_then(|name| hosts.find(name)).filter(|host| host.node.boards.is_empty());
        let position =
            named.and_then(|host| candidates.binary_search_by_key(&rank(&host.node), |host| rank(&host.node)).ok());
        let first = resume.filter(|(last, _)| *last == chunk).map_or(0, |(_, position)| position);
        let one_a_node = claim.demand.spread == Spread::Scatter && named.is_none();
        let (takes, mut left, mut worst) = (chunk.takes(), u64::from(chunk.count), Lack::NoNodes);
        for position in position.map_or(first..candidates.len(), |position| position..position + 1) {
            let host = candidates[position];
            let mut offer = || {
                suits(&host.node, chunk)?;
                if is_wide && host.node.settings.is_on("no_multinode_jobs") {
                    return Err(Lack::NotItsNodes);
                }
                let room = match rooms.entry(position) {
                    std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                    std::collections::hash_map::Entry::Vacant(new) => new.insert(claim.room(host)?),
                };
                if one_a_node && room.chunks > 0 {
                    return Err(Lack::TooFewNodes);
                }
                let copies = room.fits(chunk)?.min(if one_a_node { 1 } else { left });
                room.take(&takes, copies);
                let gpus: Vec<_> = (0..copies).map(|_| room.pick_gpus(chunk)).collect();
                if copies < left {
                    note(&mut worst, room.fits(chunk).err().filter(|_| !one_a_node).unwrap_or(Lack::TooFewNodes));
                }
                Ok(gpus)
            };
            match offer() {
                Ok(copies) => {
                    left -= copies.len() as u64;
                    shares[index].extend(copies.into_iter().map(|gpus| Share { gpus, ..share(host, chunk) }));
                }
                Err(lack) => note(&mut worst, lack),
            }
            if left == 0 {
                resume = Some((chunk, position));
                break;
            }
        }
        if left > 0 {
            return Err(worst);
        }
    }
    Ok(shares.into_iter().flatten().collect())
}

pub(crate) fn share(host: &Host, chunk: &Chunk) -> Share {
    let (node, takes) = (host.node.name.clone(), chunk.takes());
    Share {
        node,
        board_of: host.node.board_of.clone(),
        takes,
        cpus: Vec::new(),
        gpus: Vec::new(),
        ranks: chunk.ranks(),
        threads: chunk.threads(),
    }
}

/// A resource of which the usable nodes together have too little.
pub(crate) fn overall_shortage(hosts: &Hosts, claim: &Claim) -> Option<Box<Shortage>> {
    let rooms: Vec<Room> = hosts.iter().filter_map(|host| claim.room(host).ok()).collect();
    let totals = claim.demand.totals();
    let taken = claim.demand.chunks.iter().flat_map(|chunk| chunk.with_role(Role::Takes)).map(|(name, _)| name);
    taken.collect::<BTreeSet<_>>().into_iter().rev().find_map(|resource| {
        let add = |sum: (u64, u64), more: (u64, u64)| (sum.0.saturating_add(more.0), sum.1.saturating_add(more.1));
        let (free, total) = rooms.iter().map(|room| room.stock(resource)).fold((0, 0), add);
        let wanted = totals.get(resource).filter(|wanted| wanted.amount() > Some(free))?;
        let (free, total) = (wanted.with_amount(free), wanted.with_amount(total));
        Some(Box::new(Shortage { resource: resource.clone(), wanted: wanted.clone(), free, total }))
    })
}
