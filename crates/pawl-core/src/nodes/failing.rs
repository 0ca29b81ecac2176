//! Taking out a node that fails to start jobs which other nodes can start, and trying it again later.
//!
//! A failure alone proves nothing against a node. It counts only once the same job has started elsewhere, and only if the
//! node has started no job since. So neither bad jobs nor a fault of the whole cluster take any node out.
//!
//! The jobs of a reservation cannot start elsewhere unless it moves. So it moves on failures alone, a few times at most.

use super::set_reason;
use crate::state::{Cluster, StartRecord, Transaction, Witness};
use pawl_model::Name;
use pawl_model::job::{FailedHost, Job, Symptom};
use pawl_model::node::Unavailability;

/// So many different jobs take a node out.
const WITNESSES: usize = 3;
/// After so many failures in a row on a host, a reservation whose job fails there moves.
const FAILURES_TO_LEAVE: u32 = 3;
/// Seconds until a node is tried again. They double each time that it is taken out with no start in between.
const FIRST_TIME_OUT: u64 = 30;
const MOST_DOUBLINGS: u32 = 5;
/// The jobs of a single user take no more nodes out once one in so many is out.
const SHARE_FOR_ONE_USER: usize = 4;

pub(crate) fn note_failure(tx: &mut Transaction, host: &Name, user: &Name, symptom: Symptom) -> StartRecord {
    let record = tx.cluster.start_records.entry(host.clone()).or_default();
    record.failures = record.failures.saturating_add(1);
    record.last_failure = Some(tx.now.unix);
    record.has_failed_several_users |= *record.first_failed_user.get_or_insert_with(|| user.clone()) != *user;
    if symptom == Symptom::LoginShell {
        record.doubted_since.get_or_insert(tx.now.unix);
    }
    record.clone()
}

/// Follows [`note_failure`]. Returns whether the job's reservation is to move off the host, once there is room elsewhere.
pub(crate) fn move_reservation(tx: &mut Transaction, job: &Job, failed: &FailedHost) -> bool {
    let cluster = &*tx.cluster;
    let host = &failed.name;
    let Some(number) = job.running().and_then(|run| run.reservation) else { return false };
    let Some(reservation) = cluster.reservations.get(&number).filter(|it| it.may_leave(host)) else { return false };
    // An owner can make a login shell fail at will, or submit what a hook or the prologue refuses, and would
    // then have both the new node and the old.
    let has_other_jobs =
        || cluster.tenants_of(host).any(|other| other.reservation == Some(number) && other.job != job.id);
    if cluster.start_records.get(host).is_none_or(|record| record.failures < FAILURES_TO_LEAVE)
        || failed.symptom.is_of_owners_path()
        || (matches!(failed.symptom, Symptom::LoginShell | Symptom::Hook | Symptom::Prologue) && has_other_jobs())
    {
        return false;
    }
    let mut avoided = cluster.hosts_avoided_by(reservation);
    avoided.push(host.clone());
    if !pawl_sched::could_reserve(
        &cluster.view_for(&reservation.name, tx.now.unix),
        &reservation.demand.avoiding(avoided),
    ) {
        return false;
    }
    if tx.cluster.start_records.entry(host.clone()).or_default().failed_reservations.insert(number).is_none() {
        tx.cluster.hosts.changes.reservations.insert(number);
    }
    true
}

pub(crate) fn note_success(tx: &mut Transaction, host: &Name) {
    if tx.cluster.start_records.get(host).is_some_and(|record| record.doubted_since.is_none()) {
        clear_failures(tx, host);
    }
}

fn clear_failures(tx: &mut Transaction, host: &Name) {
    let record = StartRecord { last_success: Some(tx.now.unix), ..StartRecord::default() };
    if let Some(old) = tx.cluster.start_records.insert(host.clone(), record) {
        tx.cluster.hosts.changes.reservations.extend(old.failed_reservations);
    }
}

/// Of all hosts.
pub(crate) fn forget_failures(tx: &mut Transaction) {
    for (_, record) in std::mem::take(&mut tx.cluster.start_records) {
        tx.cluster.hosts.changes.reservations.extend(record.failed_reservations);
    }
}

/// For a job whose login shell has been started: it speaks against the hosts on which it did not get so far.
pub(crate) fn note_start_elsewhere(tx: &mut Transaction, job: &Job) {
    for failed in job.failures().hosts.iter().filter(|failed| failed.symptom != Symptom::LoginShell) {
        add_witness(tx, job, failed);
    }
}

/// For a job that has got past its login shell: it speaks for its host, and against those on which that shell ended.
pub(crate) fn note_script_ran(tx: &mut Transaction, job: &Job) {
    let Some(run) = job.running() else { return };
    let host = run.allocation.first_host();
    let doubted_since = tx.cluster.start_records.get(host).and_then(|record| record.doubted_since);
    if doubted_since.is_some_and(|since| run.started >= since) {
        clear_failures(tx, host);
    }
    for failed in job.failures().hosts.iter().filter(|failed| failed.symptom == Symptom::LoginShell) {
        add_witness(tx, job, failed);
    }
}

fn add_witness(tx: &mut Transaction, job: &Job, failed: &FailedHost) {
    let host = &failed.name;
    let is_in = tx.cluster.node(host).is_some_and(|node| !node.state.has(Unavailability::FailedStarts));
    let Some(record) = tx.cluster.start_records.get_mut(host).filter(|_| is_in) else { return };
    let is_outdated = record.failures == 0
        || record.has_succeeded_after(failed.at)
        || record.last_taken_out.is_some_and(|time| time >= failed.at);
    if is_outdated || record.witnesses.iter().any(|witness| witness.job == job.id) {
        return;
    }
    if record.witnesses.len() == WITNESSES {
        record.witnesses.remove(0);
    }
    record.witnesses.push(Witness { job: job.id, user: job.owner.user.clone(), symptom: failed.symptom });
    let witnesses = record.witnesses.clone();
    if are_convincing(tx.cluster, &witnesses) {
        take_out(tx, host, failed.symptom);
    }
}

fn are_convincing(cluster: &Cluster, witnesses: &[Witness]) -> bool {
    if witnesses.len() < WITNESSES {
        return false;
    }
    if witnesses.iter().any(|witness| witness.user != witnesses[0].user) {
        return true;
    }
    let hosts = || cluster.hosts.iter().map(|host| &host.node).filter(|node| node.parent_host.is_none());
    let out = hosts().filter(|node| node.state.has(Unavailability::FailedStarts)).count();
    witnesses.iter().all(|witness| !witness.symptom.is_of_owners_path()) && out * SHARE_FOR_ONE_USER < hosts().count()
}

fn take_out(tx: &mut Transaction, host: &Name, symptom: Symptom) {
    let Some(record) = tx.cluster.start_records.get_mut(host) else { return };
    let seconds = FIRST_TIME_OUT << record.times_taken_out.min(MOST_DOUBLINGS);
    record.times_taken_out += 1;
    record.last_taken_out = Some(tx.now.unix);
    record.witnesses.clear();
    tx.cluster.taken_out.insert(host.clone(), tx.now.uptime + seconds);
    let why = format!(
        "{WITNESSES} jobs failed to start here and then started elsewhere: {symptom}; it is tried again after {seconds} s"
    );
    set_reason(tx, host, Unavailability::FailedStarts, Some(why));
}

/// After a start of the server, which has stored why a node is out but not for how long.
pub(crate) fn restart_time_outs(tx: &mut Transaction) {
    let nodes = tx.cluster.hosts.iter().map(|host| &host.node);
    let out = nodes.filter(|node| node.parent_host.is_none() && node.state.has(Unavailability::FailedStarts));
    tx.cluster.taken_out = out.map(|node| (node.name.clone(), tx.now.uptime + FIRST_TIME_OUT)).collect();
}

/// Lets the nodes whose time is up take jobs again. Returns the seconds until the next is due.
pub(crate) fn end_time_outs(tx: &mut Transaction) -> Option<u64> {
    let uptime = tx.now.uptime;
    for (host, due) in tx.cluster.taken_out.clone() {
        if due <= uptime {
            tx.cluster.taken_out.remove(&host);
            set_reason(tx, &host, Unavailability::FailedStarts, None);
        }
    }
    tx.cluster.taken_out.values().map(|due| due - uptime).min()
}
