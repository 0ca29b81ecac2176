//! Spreading one chunk over several vnodes of a host.

use super::filling::{Filling, allocate};
use super::room::Room;
use crate::index::Host;
use pawl_model::Name;
use pawl_model::job::{AllocatedChunk, ChunkPart};
use pawl_model::message::{Lack, Shortage};
use pawl_model::request::Chunk;
use pawl_model::value::{Resources, Value};

/// What one vnode is to give.
struct Share<'a> {
    vnode: &'a Host,
    takes: Resources,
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

impl<'a> Filling<'a, '_> {
    /// The parts of one copy of the chunk.
    pub fn span(
        &mut self,
        vnodes: &[&'a Host],
        chunk: &Chunk,
        names_one_node: bool,
    ) -> Result<Vec<AllocatedChunk>, Lack> {
        let shares = self.divide(vnodes, chunk, names_one_node)?;
        let mut parts = Vec::new();
        for Share { vnode, takes } in shares {
            let own = chunk.taking(&takes);
            let room = self.rooms.get_mut(&vnode.node.position).expect("a share is cut from a room");
            room.take(&own, &takes, 1);
            let (part, ranks) =
                if parts.is_empty() { (ChunkPart::First, chunk.ranks()) } else { (ChunkPart::Further, 0) };
            let gpus = room.pick_gpus(&own);
            parts.push(AllocatedChunk { part, gpus, ranks, threads: chunk.threads(), ..allocate(vnode, &own) });
            self.note_use(vnode);
        }
        Ok(parts)
    }

    /// Each vnode that suits the chunk gives all that it has of what is still lacking. Nothing is taken yet.
    fn divide(&mut self, vnodes: &[&'a Host], chunk: &Chunk, names_one_node: bool) -> Result<Vec<Share<'a>>, Lack> {
        let wanted = chunk.takes();
        let mut lacking = wanted.clone();
        let mut asked = Vec::new();
        let mut shares = Vec::new();
        for &vnode in vnodes {
            if first_lacking(&lacking).is_none() || !self.query.spend(1) {
                break;
            }
            let is_kept_apart = self.is_kept_apart(vnode, chunk, names_one_node);
            let Ok(room) = self.room(vnode, chunk, is_kept_apart) else { continue };
            if !room.takes_part_of(chunk) {
                continue;
            }
            asked.push(vnode);
            let mut takes = Resources::default();
            for (name, _) in wanted.iter() {
                if let Some(given) = take_from(&mut lacking, name, room.left_for(chunk, name)) {
                    takes.set(name.clone(), given);
                }
            }
            if !takes.is_empty() {
                shares.push(Share { vnode, takes });
            }
        }
        match first_lacking(&lacking) {
            Some(resource) => Err(self.lack_of(resource, chunk, &asked)),
            None if shares.is_empty() => Err(Lack::NoNodes),
            None => Ok(shares),
        }
    }

    /// Why these vnodes together have too little. With none of them, the reason is whatever kept the chunk off each.
    fn lack_of(&self, resource: &Name, chunk: &Chunk, vnodes: &[&Host]) -> Lack {
        let rooms = Vec::from_iter(vnodes.iter().filter_map(|vnode| self.rooms.get(&vnode.node.position)));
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
