//! Keeping count of fair share usage, and of how long each user's jobs run.

use crate::state::{Cluster, SchedulerId, Transaction, require_name};
use imbl::OrdMap;
use pawl_model::access::Rank;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Payer};
use pawl_model::message::{Caller, Change, Reply};
use pawl_model::site::{Balance, PastRun};
use pawl_model::value::Entity;
use pawl_model::{Name, Time};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Less usage than this is forgotten.
const NEGLIGIBLE: f64 = 0.01;

/// The scheduler that counts the usage of a queue's jobs. It is the default one for a partition that has none.
pub(crate) fn keeper_for(cluster: &Cluster, queue: &str) -> SchedulerId {
    let own = cluster.scheduler_of(queue);
    if cluster.schedulers.is_missing(own) { SchedulerId::DEFAULT } else { own }
}

fn balance(tx: &Transaction, id: SchedulerId, payer: &Payer) -> Balance {
    let scheduler = &tx.cluster.schedulers[id];
    let old = scheduler.balances.get(payer).copied().unwrap_or_default();
    Balance { usage: old.usage_at(tx.now.unix, scheduler.policy.decay), at: tx.now.unix, rate: old.rate }
}

fn store(tx: &mut Transaction, id: SchedulerId, payer: &Payer, balance: Option<Balance>) {
    let change = match &tx.cluster.schedulers[id].name {
        Some(name) => Change::SchedulerBalance(name.clone(), payer.clone(), balance),
        None => Change::Balance(payer.clone(), balance),
    };
    tx.store(change);
}

fn put_balance(tx: &mut Transaction, id: SchedulerId, payer: &Payer, balance: Balance) {
    tx.cluster.schedulers[id].put_balance(payer, Some(balance));
    store(tx, id, payer, Some(balance));
}

fn remove_balance(tx: &mut Transaction, id: SchedulerId, payer: &Payer) {
    tx.cluster.schedulers[id].put_balance(payer, None);
    store(tx, id, payer, None);
}

/// What a job adds to its payer's usage each second now.
fn rate_of(job: &Job) -> u64 {
    job.running().filter(|run| run.suspended_at.is_none()).map_or(0, |run| run.rate)
}

/// Keeps each payer's rate the sum of those of its running jobs.
pub(crate) fn on_job_changed(tx: &mut Transaction, old: Option<&Job>, new: &Job) {
    let id = keeper_for(tx.cluster, &new.queue);
    let mut before = old.map_or(0, rate_of);
    if let Some(old) = old {
        let old_id = keeper_for(tx.cluster, &old.queue);
        if old_id != id || old.spec.payer != new.spec.payer {
            change_rate(tx, old_id, &old.spec.payer, before, 0);
            before = 0;
        }
    }
    change_rate(tx, id, &new.spec.payer, before, rate_of(new));
}

/// A start costs a second at once, so that even the shortest jobs count.
fn change_rate(tx: &mut Transaction, id: SchedulerId, payer: &Payer, before: u64, after: u64) {
    if before == after {
        return;
    }
    let old = balance(tx, id, payer);
    let usage = old.usage + after.saturating_sub(before) as f64 / 1000.0;
    put_balance(tx, id, payer, Balance { usage, rate: old.rate.saturating_sub(before).saturating_add(after), ..old });
}

/// Each payer's rate as its running jobs have it, for every payer that has either.
pub(crate) fn true_rates(cluster: &Cluster) -> BTreeMap<(SchedulerId, Payer), u64> {
    let mut rates = BTreeMap::<(SchedulerId, Payer), u64>::new();
    for id in cluster.schedulers.ids() {
        let with_rate = cluster.schedulers[id].balances.iter().filter(|(_, balance)| balance.rate > 0);
        rates.extend(with_rate.map(|(payer, _)| ((id, payer.clone()), 0)));
    }
    for job in cluster.placed_jobs().filter(|job| rate_of(job) > 0) {
        *rates.entry((keeper_for(cluster, &job.queue), Payer::clone(&job.spec.payer))).or_default() += rate_of(job);
    }
    rates
}

/// A stored rate that no running job accounts for would charge its payer for ever.
pub(crate) fn recount_rates(tx: &mut Transaction) {
    for ((id, payer), rate) in true_rates(tx.cluster) {
        let old = balance(tx, id, &payer);
        if old.rate != rate {
            put_balance(tx, id, &payer, Balance { rate, ..old });
        }
    }
}

/// For a change of the times that the balances are as of. `change` is also given the decay.
fn change_all_balances(tx: &mut Transaction, change: impl Fn(&Balance, f64) -> Balance) {
    for id in tx.cluster.schedulers.ids() {
        let mut balances = OrdMap::new();
        for (payer, old) in &tx.cluster.schedulers[id].balances.clone() {
            let new = change(old, tx.cluster.schedulers[id].policy.decay);
            balances.insert(payer.clone(), new);
            store(tx, id, payer, Some(new));
        }
        tx.cluster.schedulers[id].balances = balances;
        tx.cluster.schedulers[id].index_shares();
    }
}

/// After a step of the clock, which neither adds usage nor decays any.
pub(crate) fn move_times(tx: &mut Transaction, moved: impl Fn(Time) -> Time) {
    change_all_balances(tx, |old, _| Balance { at: moved(old.at), ..*old });
}

/// At a start with a clock that is behind the stored balances. The fair share tree can sum only balances of the past.
pub(crate) fn move_future_times_back(tx: &mut Transaction) {
    let now = tx.now.unix;
    if tx.cluster.schedulers.iter().flat_map(|scheduler| scheduler.balances.values()).any(|balance| balance.at > now) {
        move_times(tx, |at| at.min(now));
    }
}

/// At a start long after the server last ran. The time between may never have passed, and is treated as a step.
pub(crate) fn skip_unproven_time(tx: &mut Transaction) {
    if tx.now.unproven == 0 {
        return;
    }
    let now = tx.now;
    change_all_balances(tx, |old, decay| Balance {
        usage: old.usage_at(now.proven(), decay),
        at: now.unix,
        rate: old.rate,
    });
}

pub(crate) fn charge(tx: &mut Transaction, id: SchedulerId, payer: &Payer, usage: f64) {
    let old = balance(tx, id, payer);
    put_balance(tx, id, payer, Balance { usage: old.usage + usage, ..old });
}

/// For the policy that learns how long each user's jobs run.
pub(crate) fn remember_run(tx: &mut Transaction, job: &Job, run_time: u64) {
    let Some(run) = job.last_run() else { return };
    let latest =
        PastRun { run_time, walltime: job.spec.walltime.least().unwrap_or(0), cpus: run.allocation.cpu_count() };
    let user = &job.owner.user;
    let past_runs = &mut tx.cluster.past_runs;
    let past = Arc::new(pawl_sched::remember(past_runs.get(user).map_or(&[], |past| past), latest));
    past_runs.insert(user.clone(), past.clone());
    tx.store(Change::PastRuns(user.clone(), past));
}

pub(crate) fn forget_small_balances(tx: &mut Transaction) {
    for id in tx.cluster.schedulers.ids() {
        for payer in tx.cluster.schedulers[id].balances.clone().keys() {
            let balance = balance(tx, id, payer);
            if balance.rate == 0 && balance.usage < NEGLIGIBLE {
                remove_balance(tx, id, payer);
            }
        }
    }
}

/// For a scheduler that is being deleted.
pub(crate) fn forget_all(tx: &mut Transaction, id: SchedulerId) {
    for payer in tx.cluster.schedulers[id].balances.clone().keys() {
        remove_balance(tx, id, payer);
    }
}

/// Sets the usage of a member at the lowest level of a scheduler's shares or, with none, decays all its usage once.
pub(crate) fn set(
    tx: &mut Transaction,
    caller: &Caller,
    scheduler: &str,
    change: Option<(String, u64)>,
) -> Result<Reply, Fault> {
    tx.cluster.require(caller, Rank::Manager, "change fair share usage")?;
    let id = tx.cluster.scheduler_named(scheduler)?;
    match change {
        Some((member, usage)) => set_member(tx, id, &member, usage as f64)?,
        None => decay_once(tx, id),
    }
    tx.request_pass();
    Ok(Reply::DONE)
}

fn decay_once(tx: &mut Transaction, id: SchedulerId) {
    let factor = tx.cluster.schedulers[id].policy.decay_factor;
    for payer in tx.cluster.schedulers[id].balances.clone().keys() {
        let old = balance(tx, id, payer);
        put_balance(tx, id, payer, Balance { usage: old.usage * factor, ..old });
    }
    tx.cluster.schedulers[id].index_shares();
}

/// The member's payers keep their proportions.
fn set_member(tx: &mut Transaction, id: SchedulerId, member: &str, usage: f64) -> Result<(), Fault> {
    let scheduler = &tx.cluster.schedulers[id];
    let level = scheduler.policy.lowest_level();
    let payers = scheduler.balances.keys().filter(|payer| **payer.member(level) == *member);
    let mut payers: Vec<Payer> = payers.cloned().collect();
    if payers.is_empty() {
        let name = require_name(level.word(), member).map_err(|fault| Fault { cause: Cause::Invalid, ..fault })?;
        let own = |entity| if entity == level { name.clone() } else { Name::default() };
        payers.push(Payer {
            user: own(Entity::User),
            group: own(Entity::Group),
            account: own(Entity::Account),
            project: own(Entity::Project),
        });
    }
    let sum: f64 = payers.iter().map(|payer| balance(tx, id, payer).usage).sum();
    for payer in &payers {
        let old = balance(tx, id, payer);
        let part = if sum > 0.0 { old.usage / sum } else { 1.0 / payers.len() as f64 };
        put_balance(tx, id, payer, Balance { usage: usage * part, ..old });
    }
    // Beside a large usage, the tree's sums may have lost the others' to rounding.
    if usage < sum {
        tx.cluster.schedulers[id].index_shares();
    }
    Ok(())
}
