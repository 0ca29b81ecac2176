//! `pbs_ralter`

use super::create::require_access;
use super::placement::{self, LATENESS};
use super::{edited, emit, put, quota};
use crate::jobs::deadlines;
use crate::state::Transaction;
use pawl_model::access::Rank;
use pawl_model::attribute::{Resource, Role};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{Caller, Reply, ReservationChange, ReservationEvent};
use pawl_model::request::{Chunk, Demand, Term};
use pawl_model::reservation::{Occurrence, Reservation};
use pawl_model::value::Value;

/// Changes the next occurrence, or nothing if there is no room for it.
pub(crate) fn alter(tx: &mut Transaction, caller: &Caller, change: &ReservationChange) -> Result<Reply, Fault> {
    let cluster = &*tx.cluster;
    let now = tx.now.unix;
    let old = cluster.owned_reservation(caller, &change.name)?;
    if change.force {
        cluster.require(caller, Rank::Operator, "force a change to a reservation")?;
    }
    let mut new =
        Reservation { settings: edited(cluster, caller, &old.settings, &change.edits)?, ..Reservation::clone(&old) };
    let is_reshaped = change.edits.iter().chain(&caller.hook_edits).any(|edit| edit.resource.is_some());
    if is_reshaped && !old.maintenance {
        (new.resources, new.demand) = placement::demand(cluster, &new.settings, &[])?;
        new.is_sized_by_operator = cluster.rank(caller) > Rank::User;
        placement::check_size(cluster, &new, new.occurrences.len())?;
        quota::check_waiting_jobs(cluster, &old, &new)?;
    }
    let next = old.next();
    let (start, end) = change.period(next);
    let may_grow = is_reshaped || start < next.start || end > next.end;
    if may_grow && cluster.rank(caller) == Rank::User {
        require_access(cluster, caller)?;
    }
    let has_running = cluster.indexes.counts.of(Some(&old.name)).by_job.running > 0;
    if has_running && (start != next.start || is_reshaped) {
        return Err(Fault::new(
            Cause::BadState,
            "the start and the size of a reservation cannot change while it runs jobs",
        ));
    }
    let later = old.occurrences[1..].iter().map(|occurrence| (occurrence.start, occurrence.end));
    let times: Vec<_> = [(start, end)].into_iter().chain(later).collect();
    placement::check_times(&times, if start == next.start { start } else { now - LATENESS }, now)?;

    let effort = placement::effort_for(cluster, &new);
    let placed = if is_reshaped {
        placement::place(cluster, &new, &times, now, &effort)
    } else if change.force || (start == next.start && end == next.end) {
        Ok(vec![Occurrence { start, end, chunks: next.chunks.clone() }])
    } else if has_running {
        // Jobs that are running stay where they are, so their reservation must keep those nodes.
        let pinned = Reservation { demand: pinned_to(&new.demand, &next.chunks), ..new.clone() };
        placement::place(cluster, &pinned, &times[..1], now, &effort)
    } else {
        placement::place(cluster, &new, &times[..1], now, &effort)
    };
    let placed = match placed {
        Ok(placed) => placed,
        Err(lack) => {
            effort.check()?;
            return Ok(Reply::Reserved { name: old.name.clone(), denied: Some(lack.to_string()) });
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

/// The same demand with each chunk on the node that it has now.
fn pinned_to(demand: &Demand, allocated: &[AllocatedChunk]) -> Demand {
    let pin = |(chunk, allocated): (&Chunk, &AllocatedChunk)| {
        let host = Term { name: Resource::Host.into(), value: Value::Text(allocated.node.clone()), role: Role::Needs };
        Chunk {
            count: 1,
            terms: [host].into_iter().chain(chunk.terms.clone()).collect(),
            properties: chunk.properties.clone(),
        }
    };
    Demand { chunks: demand.each_chunk().zip(allocated).map(pin).collect(), ..demand.clone() }
}
