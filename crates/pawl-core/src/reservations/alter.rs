//! `pbs_ralter`

use super::create::require_access;
use super::placement::{self, LATENESS};
use super::{edited, emit, put, quota, shrinking};
use crate::jobs::deadlines;
use crate::state::{Cluster, Transaction};
use pawl_model::Time;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, Resource, Role};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{AllocatedChunk, ChunkPart};
use pawl_model::message::{Caller, Reply, ReservationChange, ReservationEvent};
use pawl_model::request::{Chunk, Demand, Term};
use pawl_model::reservation::{Occurrence, Reservation};
use pawl_model::value::Value;

/// What a change does to the size of a reservation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Resizing {
    Unchanged,
    /// The next occurrence keeps some of its chunks.
    Shrunk,
    /// The next occurrence needs nodes anew, for no more than the later ones have.
    Regrown,
    /// Every occurrence needs nodes anew.
    Replaced,
}

/// Changes the next occurrence, or nothing if there is no room for it.
pub(crate) fn alter(tx: &mut Transaction, caller: &Caller, change: &ReservationChange) -> Result<Reply, Fault> {
    let cluster = &*tx.cluster;
    let now = tx.now.unix;
    let old = cluster.owned_reservation(caller, &change.name)?;
    if change.force {
        cluster.require(caller, Rank::Operator, "force a change to a reservation")?;
        if change.edits.iter().any(|edit| edit.resource.is_some()) {
            return Err(Fault::new(Cause::Unsupported, "only a change of times can be forced"));
        }
    }
    let mut new =
        Reservation { settings: edited(cluster, caller, &old.settings, &change.edits)?, ..Reservation::clone(&old) };
    let resizing = resize(cluster, caller, &change.edits, &old, &mut new)?;
    let needs_new_nodes = matches!(resizing, Resizing::Regrown | Resizing::Replaced);
    let next = old.next();
    let (start, end) = change.period(next);
    let is_within = next.start <= start && end <= next.end;
    if (needs_new_nodes || !is_within) && cluster.rank(caller) == Rank::User {
        require_access(cluster, caller)?;
    }
    let has_running = cluster.indexes.counts.of(Some(&old.name)).by_job.running > 0;
    if has_running && (change.sets_start() || start != next.start) {
        return Err(Fault::new(Cause::ReservationNotEmpty, "a reservation that runs jobs keeps its start"));
    }
    if has_running && needs_new_nodes {
        return Err(Fault::new(Cause::NotFewerChunks, "a reservation that runs jobs can only give up chunks"));
    }
    let times = checked_times(cluster, &old, change, now)?;

    let denial = |why: String| Ok(Reply::Reserved { name: old.name.clone(), denied: Some(why) });
    let kept = match resizing {
        Resizing::Unchanged => Some(next.chunks.clone()),
        Resizing::Shrunk => shrinking::kept_chunks(cluster, &old, &new.demand, now),
        Resizing::Regrown | Resizing::Replaced => None,
    };
    if resizing == Resizing::Shrunk && kept.is_none() {
        return denial("its jobs use more than it would keep".into());
    }
    let effort = placement::effort_for(cluster, &new);
    let placed = match kept {
        Some(chunks) if change.force || is_within => Ok(vec![Occurrence { start, end, chunks }]),
        Some(chunks) if has_running => {
            // Jobs that are running stay where they are, so their reservation must keep those nodes.
            let pinned = Reservation { demand: pinned_to(&new.demand, &chunks), ..new.clone() };
            placement::place(cluster, &pinned, &times[..1], now, &effort)
                .map(|_| vec![Occurrence { start, end, chunks }])
        }
        _ if resizing == Resizing::Replaced => placement::place(cluster, &new, &times, now, &effort),
        _ => placement::place(cluster, &new, &times[..1], now, &effort),
    };
    let placed = match placed {
        Ok(placed) => placed,
        Err(lack) => {
            effort.check()?;
            return denial(lack.to_string());
        }
    };
    new.occurrences.splice(..placed.len(), placed);
    quota::check_time(cluster, caller, &new, now)?;
    new.begun &= start <= now;
    new.may_have_other_times &= end == next.end;
    let new = put(tx, new);
    deadlines::tell_ends_of_reservations(tx, Some(new.number));
    emit(tx, &new, ReservationEvent::Confirmed);
    Ok(Reply::Reserved { name: new.name.clone(), denied: None })
}

/// Gives `new` the size that its settings ask for.
fn resize(
    cluster: &Cluster,
    caller: &Caller,
    edits: &[Edit],
    old: &Reservation,
    new: &mut Reservation,
) -> Result<Resizing, Fault> {
    let of_resources = Vec::from_iter(edits.iter().chain(&caller.hook_edits).filter(|edit| edit.resource.is_some()));
    if of_resources.is_empty() || old.maintenance {
        return Ok(Resizing::Unchanged);
    }
    let (resources, demand) = placement::demand(cluster, &new.settings, &[])?;
    new.resources = resources;
    let is_only_select = of_resources.iter().all(|edit| edit.is_of_resource(Resource::Select));
    let resizing = if is_only_select && shrinking::is_part_of(&demand, old.full_demand()) {
        // A reservation that was made from a job has the chunks that `qrun` gave it, which need not be those it asked for.
        let has_its_chunks = AllocatedChunk::by_chunk(&old.next().chunks).count() as u64 == old.demand.chunk_count();
        let is_smaller = has_its_chunks && shrinking::is_part_of(&demand, &old.demand);
        if old.occurrences.len() > 1 && old.later_size.is_none() {
            new.later_size = Some(Box::new(old.size()));
        }
        if let Some(place) = old.resources.get(Resource::Place) {
            new.resources.set(Resource::Place, place.clone());
        }
        new.demand.chunks = demand.chunks;
        if is_smaller { Resizing::Shrunk } else { Resizing::Regrown }
    } else {
        new.demand = demand;
        new.later_size = None;
        new.is_sized_by_operator = cluster.rank(caller) > Rank::User;
        placement::check_size(cluster, new, new.occurrences.len())?;
        Resizing::Replaced
    };
    quota::check_waiting_jobs(cluster, old, new)?;
    Ok(resizing)
}

/// The start and the end of each occurrence after the change.
fn checked_times(
    cluster: &Cluster,
    old: &Reservation,
    change: &ReservationChange,
    now: Time,
) -> Result<Vec<(Time, Time)>, Fault> {
    if let (Some(start), Some(end), Some(length)) = (change.start, change.end, change.duration)
        && start.checked_add_unsigned(length) != Some(end)
    {
        return Err(Fault::new(Cause::BadTime, "the start, the end and the duration do not agree"));
    }
    let (start, end) = change.period(old.next());
    let later = &old.occurrences[1..];
    if later.first().is_some_and(|following| end > following.start) {
        return Err(Fault::new(Cause::MeetsLaterOccurrence, "an occurrence must end before the next one starts"));
    }
    let times = Vec::from_iter([(start, end)].into_iter().chain(later.iter().map(|one| (one.start, one.end))));
    if start != old.next().start {
        placement::check_times(&times, now - LATENESS, now)?;
    } else if old.begun && cluster.indexes.counts.is_empty(&old.name) {
        // An end that has passed ends the occurrence. With jobs in it, a mistyped time would cost them.
        placement::check_times(&times, start, start)?;
    } else {
        placement::check_times(&times, start, now)?;
    }
    Ok(times)
}

/// A demand for just what these parts take of their nodes, with a chunk for each node of each chunk.
fn pinned_to(demand: &Demand, allocated: &[AllocatedChunk]) -> Demand {
    let mut chunks = Vec::new();
    let with_borrowed = allocated.chunk_by(|_, next| next.part == ChunkPart::Borrowed);
    for own in with_borrowed.filter(|own| own[0].part != ChunkPart::Idle) {
        let part = AllocatedChunk::joined(own).remove(0);
        let mut terms =
            vec![Term { name: Resource::Vnode.into(), value: Value::Text(part.node.clone()), role: Role::Needs }];
        for (name, value) in part.takes.iter() {
            terms.push(Term { name: name.clone(), value: value.clone(), role: Role::Takes });
        }
        chunks.push(Chunk { count: 1, terms, properties: Vec::new() });
    }
    Demand { chunks, ..demand.clone() }
}
