//! Spreading one chunk over several vnodes of a host, and over those that lend them resources.

use super::filling::{Filling, allocate};
use super::room::Room;
use crate::index::Host;
use pawl_model::Name;
use pawl_model::job::{AllocatedChunk, ChunkPart};
use pawl_model::message::{Lack, Shortage};
use pawl_model::request::Chunk;
use pawl_model::value::{Resources, Value};
use std::collections::BTreeSet;

/// What one vnode is to give.
struct Share<'a> {
    vnode: &'a Host,
    takes: Resources,
    /// What it takes from others, each resource by itself.
    borrowed: Vec<(&'a Host, Resources)>,
}

/// Takes up to `left` off what is lacking of a resource, and returns how much that was.
fn take_from(lacking: &mut Resources, name: &Name, left: u64) -> Option<Value> {
    let wanted = lacking.get(name)?.clone();
    let amount = wanted.amount()?;
    lacking.set(name.clone(), wanted.with_amount(amount.saturating_sub(left)));
    (amount.min(left) > 0).then(|| wanted.with_amount(amount.min(left)))
}

fn first_lacking(lacking: &Resources) -> Option<&Name> {
    lacking.iter().find(|(_, value)| value.amount() > Some(0)).map(|(name, _)| name)
}

fn borrows(vnode: &Host) -> bool {
    vnode.node.arrangement.indirect.iter().any(|indirect| indirect.lender.is_some())
}

impl<'a> Filling<'a, '_> {
    /// The parts of one copy of a chunk that none of the vnodes can hold by itself.
    pub fn span(
        &mut self,
        vnodes: &[&'a Host],
        chunk: &Chunk,
        names_one_node: bool,
    ) -> Result<Vec<AllocatedChunk>, Lack> {
        if vnodes.len() == 1 && !borrows(vnodes[0]) {
            return Err(Lack::NoNodes);
        }
        let mut borrowers = vnodes.iter().filter(|vnode| borrows(vnode));
        let shares = match borrowers.find_map(|vnode| self.divide(&[*vnode], chunk, names_one_node).ok()) {
            Some(of_one) => of_one,
            None => self.divide(vnodes, chunk, names_one_node)?,
        };
        let mut parts = Vec::new();
        for Share { vnode, takes, borrowed } in shares {
            let own = chunk.taking(&takes);
            let room = self.rooms.get_mut(&vnode.node.position).expect("a share is cut from a room");
            room.take(&own, &takes, 1);
            let gpus = room.pick_gpus(&own);
            let mut part = AllocatedChunk { gpus, threads: chunk.threads(), ..allocate(vnode, &own) };
            if !parts.is_empty() {
                part.part = ChunkPart::Further;
                part.ranks = 0;
            }
            parts.push(part);
            self.note_use(vnode);
            for (lender, takes) in borrowed {
                self.rooms.get_mut(&lender.node.position).expect("a share is cut from a room").use_up(&takes, 1);
                parts.push(AllocatedChunk { part: ChunkPart::Borrowed, takes, ranks: 0, ..allocate(lender, &own) });
            }
        }
        Ok(parts)
    }

    /// Each vnode that suits the chunk gives all that it has of what is still lacking. Nothing is taken yet.
    fn divide(&mut self, vnodes: &[&'a Host], chunk: &Chunk, names_one_node: bool) -> Result<Vec<Share<'a>>, Lack> {
        let hosts = self.hosts;
        let wanted = chunk.takes();
        let mut lacking = wanted.clone();
        // Each node is asked for a resource once, however many vnodes borrow that from it.
        let mut asked = BTreeSet::new();
        let mut shares = Vec::new();
        for &vnode in vnodes {
            if first_lacking(&lacking).is_none() || !self.query.spend(1) {
                break;
            }
            let is_kept_apart = self.is_kept_apart(vnode, chunk, names_one_node);
            if !self.room(vnode, chunk, is_kept_apart).is_ok_and(|room| room.takes_part_of(chunk)) {
                continue;
            }
            let mut share = Share { vnode, takes: Resources::default(), borrowed: Vec::new() };
            for (name, _) in wanted.iter() {
                let lender = vnode.node.indirect(name).and_then(|indirect| hosts.get(indirect.lender.as_ref()?));
                let source = lender.unwrap_or(vnode);
                if !asked.insert((name, source.node.position)) {
                    continue;
                }
                let left = self.room_to_borrow(source).map_or(0, |room| room.left_for(chunk, name));
                let Some(given) = take_from(&mut lacking, name, left) else { continue };
                match lender {
                    Some(lender) => share.borrowed.push((lender, Resources::from_iter([(name.clone(), given)]))),
                    None => share.takes.set(name.clone(), given),
                }
            }
            if !share.takes.is_empty() || !share.borrowed.is_empty() {
                shares.push(share);
            }
        }
        let Some(resource) = first_lacking(&lacking) else {
            return if shares.is_empty() { Err(Lack::NoNodes) } else { Ok(shares) };
        };
        let sources = asked.into_iter().filter(|(name, _)| *name == resource).map(|(_, position)| position);
        Err(self.lack_of(resource, chunk, sources))
    }

    /// Why the nodes at these positions together have too little. With none, the reason is what kept the chunk off each.
    fn lack_of(&self, resource: &Name, chunk: &Chunk, positions: impl Iterator<Item = u64>) -> Lack {
        let rooms = Vec::from_iter(positions.filter_map(|position| self.rooms.get(&position)));
        let Some(wanted) = chunk.get(resource).filter(|_| !rooms.is_empty()) else { return Lack::NoNodes };
        let sum = |of: &dyn Fn(&Room) -> u64| rooms.iter().map(|room| of(room)).fold(0, u64::saturating_add);
        let unreserved = sum(&|room| room.left(resource));
        let mut free = sum(&|room| room.free(resource));
        if Some(unreserved) >= wanted.amount() {
            free = sum(&|room| room.left_for(chunk, resource));
        } else if Some(free) >= wanted.amount() {
            return Lack::Reserved;
        }
        let total = wanted.with_amount(sum(&|room| room.total(resource)));
        Lack::Amount(Box::new(Shortage {
            resource: resource.clone(),
            wanted: wanted.clone(),
            free: wanted.with_amount(free),
            total,
        }))
    }
}
