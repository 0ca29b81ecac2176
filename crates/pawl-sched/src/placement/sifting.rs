//! Whether any job of one class, or of a whole tree of classes, could start now. Each test tries the least that they ask
//! for, and says no only if none could, whoever's it is.

use super::backfill_reservations::BackfillReservations;
use super::first_fit::{Search, place};
use super::request::JobRequest;
use super::room::{NodeQuery, Purpose};
use crate::index::{ClassTree, EquivalenceClass, Host, LeastChunks, Sizes};
use crate::job::least_walltime;
use crate::limits::pool_shortage_for;
use crate::view::View;
use pawl_model::attribute::QueueKey;
use pawl_model::request::Demand;
use pawl_model::site::Queue;
use pawl_model::value::Resources;
use pawl_model::{Name, Time};
use std::collections::BTreeSet;

impl View<'_> {
    pub(crate) fn may_start_any(&self, class: &EquivalenceClass, backfill: &BackfillReservations) -> bool {
        let Some(shortest) = self.eligible.shortest(class).next() else { return false };
        let Some(queue) = self.queues.get(&class.queue) else { return false };
        let length = least_walltime(shortest);
        if self.is_barred(queue, length) {
            return false;
        }
        if self.may_preempt(&class.queue, &class.demand) {
            return true;
        }
        if pool_shortage_for(self, queue, &class.demand, Resources::NONE).is_some() {
            return false;
        }
        let is_beyond_telling = self.hosts.depends_on_owner()
            || self.hosts.is_overused_by(&shortest.owner.user)
            || class.demand.extras().is_for_one_user
            || (class.is_rounded && class.demand.chunks.len() > 1);
        if is_beyond_telling {
            return true;
        }
        let mut request = JobRequest::new(*self, shortest, queue, backfill);
        request.kill_delay = 0;
        request.expected = (class.has_soft_walltime || self.policy.is_learned).then_some(1);
        let admitting_reservations = self.may_admit_from(queue);
        let of_shortest = request.query(self.now, length);
        let query = NodeQuery {
            demand: &class.demand,
            group: if class.is_rounded { class.demand.group.as_ref() } else { of_shortest.group },
            admitting_reservations: &admitting_reservations,
            ..of_shortest
        };
        place(self.hosts, &query, Search::Quick).is_ok()
    }

    /// It only counts room, so it also holds for requests of several parts, of which first fit may place a larger one and
    /// not a smaller.
    pub(crate) fn may_start_any_in(&self, tree: &ClassTree, backfill: &BackfillReservations) -> bool {
        let class = tree.first_class();
        let Some(queue) = self.queues.get(&class.queue) else { return false };
        let length = Some(tree.shortest).filter(|seconds| *seconds < u64::MAX);
        if self.is_barred(queue, length) {
            return false;
        }
        if self.may_preempt(&class.queue, &class.demand) {
            return true;
        }
        let floor = tree.floor();
        let demand =
            Demand { pooled: floor.totals.clone(), exclusive: floor.is_exclusive, shared: true, ..Demand::default() };
        if pool_shortage_for(self, queue, &demand, Resources::NONE).is_some() {
            return false;
        }
        let end = length.map(|seconds| self.now + seconds.max(1) as Time);
        let nobody = Name::from("");
        let admitting_reservations = self.may_admit_from(queue);
        let reservation = queue.reservation.and_then(|number| self.reservations.get(&number));
        let end = [end, reservation.map(|held| held.next().end.max(self.now + 1))].into_iter().flatten().min();
        let query = NodeQuery {
            demand: &demand,
            policy: self.policy,
            now: self.now,
            start: self.now,
            end,
            tied_to: Some(&*queue.name).filter(|name| self.hosts.has_tied_to(name)),
            queue: Some(queue),
            group: None,
            purpose: Purpose::Job { user: &nobody, group: &nobody, inside: queue.reservation, displacing: None },
            backfill,
            expected_end: if floor.has_soft_walltime || self.policy.is_learned { Some(self.now + 1) } else { end },
            admitting_reservations: &admitting_reservations,
            lasting_before: Time::MAX,
            effort: None,
        };
        let most_on_one = if floor.is_scattered { 1 } else { u64::MAX };
        floor.least_chunks().all(|chunks| self.has_room_for(&query, &chunks, most_on_one))
    }

    /// Whether the queue or the calendar keeps back every job that is at least so long.
    fn is_barred(&self, queue: &Queue, length: Option<u64>) -> bool {
        let is_too_long = match self.policy.calendar.allowance(&queue.name, self.now, self.zone) {
            Ok(allowed) => allowed.is_some_and(|allowed| length.is_none_or(|length| length > allowed.seconds as u64)),
            Err(_) => true,
        };
        queue.is_route() || !queue.settings.is_on(QueueKey::STARTED) || is_too_long
    }

    /// The advance reservations that may let some job of the queue in from outside.
    fn may_admit_from(&self, queue: &Queue) -> Vec<u64> {
        let open = self.reservation_times.open_to_any_queue().iter().copied();
        open.filter(|_| queue.reservation.is_none()).collect()
    }

    fn has_room_for(&self, query: &NodeQuery, chunks: &LeastChunks, most_on_one: u64) -> bool {
        let sizes = Sizes::of(|name| chunks.takes.amount(name).unwrap_or(0));
        let hosts: Box<dyn Iterator<Item = &Host> + '_> =
            if sizes.cpus > 0 { Box::new(self.hosts.open()) } else { Box::new(self.hosts.iter()) };
        let mut left = chunks.count;
        let mut agents = BTreeSet::new();
        for host in hosts {
            if let Some(own) = &host.vnode_host {
                if agents.insert(&own.agent) {
                    left = left.saturating_sub(most_copies_across(query, &self.hosts.served_by(&own.agent), chunks));
                }
            } else if sizes.fits_in(host.free()) && chunks.word.is_none_or(|word| word.may_suit(&host.node)) {
                left = left.saturating_sub(most_copies(query, host, &chunks.takes).min(most_on_one));
            }
            if left == 0 {
                break;
            }
        }
        left == 0
    }
}

/// As if the vnodes were one node.
fn most_copies_across(query: &NodeQuery, vnodes: &[&Host], chunks: &LeastChunks) -> u64 {
    if chunks.word.is_some_and(|word| !vnodes.iter().any(|vnode| word.may_suit(&vnode.node))) {
        return 0;
    }
    // A vnode lends also while it has no room for a chunk itself.
    let lends = vnodes.iter().any(|vnode| !vnode.node.arrangement.lent.is_empty());
    if lends || vnodes.iter().flat_map(|vnode| &vnode.tenants).any(|tenant| tenant.is_for_one_user) {
        return u64::MAX;
    }
    let rooms = Vec::from_iter(vnodes.iter().filter_map(|vnode| query.room(vnode).ok()));
    let left = |name: &Name| rooms.iter().map(|room| room.left(name)).fold(0, u64::saturating_add);
    let copies = chunks.takes.iter().filter_map(|(name, each)| left(name).checked_div(each.amount()?));
    copies.min().unwrap_or(u64::MAX)
}

fn most_copies(query: &NodeQuery, host: &Host, takes: &Resources) -> u64 {
    // The query is nobody's, so it does not see the room that is kept for one user.
    if host.tenants.iter().any(|tenant| tenant.is_for_one_user) {
        return u64::MAX;
    }
    let Ok(room) = query.room(host) else { return 0 };
    let copies = takes.iter().filter_map(|(name, each)| room.left(name).checked_div(each.amount()?));
    copies.min().unwrap_or(u64::MAX)
}
