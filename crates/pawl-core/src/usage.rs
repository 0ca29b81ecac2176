//! Keeping count of fair share usage, and of how long each user's jobs run.

use crate::state::{Transaction, require_name};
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

fn balance(tx: &Transaction, payer: &Payer) -> Balance {
    let old = tx.cluster.usage_history.balances.get(payer).copied().unwrap_or_default();
    Balance { usage: old.usage_at(tx.now.unix, tx.cluster.policy.decay), at: tx.now.unix, rate: old.rate }
}

fn put_balance(tx: &mut Transaction, payer: &Payer, balance: Balance) {
    tx.cluster.put_balance(payer, Some(balance));
    tx.store(Change::Balance(payer.clone(), Some(balance)));
}

/// What a job adds to its payer's usage each second now.
fn rate_of(job: &Job) -> u64 {
    job.running().filter(|run| run.suspended_at.is_none()).map_or(0, |run| run.rate)
}

/// Keeps each payer's rate the sum of those of its running jobs.
pub(crate) fn on_job_changed(tx: &mut Transaction, old: Option<&Job>, new: &Job) {
    let mut before = old.map_or(0, rate_of);
    if let Some(old) = old.filter(|old| old.spec.payer != new.spec.payer) {
        change_rate(tx, &old.spec.payer, before, 0);
        before = 0;
    }
    change_rate(tx, &new.spec.payer, before, rate_of(new));
}

/// A start costs a second at once, so that even the shortest jobs count.
fn change_rate(tx: &mut Transaction, payer: &Payer, before: u64, after: u64) {
    if before == after {
        return;
    }
    let old = balance(tx, payer);
    let usage = old.usage + after.saturating_sub(before) as f64 / 1000.0;
    put_balance(tx, payer, Balance { usage, rate: old.rate.saturating_sub(before).saturating_add(after), ..old });
}

/// Each payer's rate as its running jobs have it, for every payer that has either.
pub(crate) fn true_rates(cluster: &crate::state::Cluster) -> BTreeMap<Payer, u64> {
    let with_rate = cluster.usage_history.balances.iter().filter(|(_, balance)| balance.rate > 0);
    let mut rates: BTreeMap<Payer, u64> = with_rate.map(|(payer, _)| (payer.clone(), 0)).collect();
    for job in cluster.placed_jobs().filter(|job| rate_of(job) > 0) {
        *rates.entry(Payer::clone(&job.spec.payer)).or_default() += rate_of(job);
    }
    rates
}

/// A stored rate that no running job accounts for would charge its payer for ever.
pub(crate) fn recount_rates(tx: &mut Transaction) {
    for (payer, rate) in true_rates(tx.cluster) {
        let old = balance(tx, &payer);
        if old.rate != rate {
            put_balance(tx, &payer, Balance { rate, ..old });
        }
    }
}

/// For a change of the times that the balances are as of.
fn change_all_balances(tx: &mut Transaction, change: impl Fn(&Balance) -> Balance) {
    let mut balances = OrdMap::new();
    for (payer, old) in &tx.cluster.usage_history.balances.clone() {
        let new = change(old);
        balances.insert(payer.clone(), new);
        tx.store(Change::Balance(payer.clone(), Some(new)));
    }
    tx.cluster.put_all_balances(balances);
}

/// After a step of the clock, which neither adds usage nor decays any.
pub(crate) fn move_times(tx: &mut Transaction, moved: impl Fn(Time) -> Time) {
    change_all_balances(tx, |old| Balance { at: moved(old.at), ..*old });
}

/// At a start with a clock that is behind the stored balances. The fair share tree can sum only balances of the past.
pub(crate) fn move_future_times_back(tx: &mut Transaction) {
    let now = tx.now.unix;
    if tx.cluster.usage_history.balances.values().any(|balance| balance.at > now) {
        move_times(tx, |at| at.min(now));
    }
}

/// At a start long after the server last ran. The time between may never have passed, and is treated as a step.
pub(crate) fn skip_unproven_time(tx: &mut Transaction) {
    if tx.now.unproven == 0 {
        return;
    }
    let (now, decay) = (tx.now, tx.cluster.policy.decay);
    change_all_balances(tx, |old| Balance { usage: old.usage_at(now.proven(), decay), at: now.unix, rate: old.rate });
}

pub(crate) fn charge(tx: &mut Transaction, payer: &Payer, usage: f64) {
    let old = balance(tx, payer);
    put_balance(tx, payer, Balance { usage: old.usage + usage, ..old });
}

/// For the policy that learns how long each user's jobs run.
pub(crate) fn remember_run(tx: &mut Transaction, job: &Job, run_time: u64) {
    let Some(run) = job.last_run() else { return };
    let latest =
        PastRun { run_time, walltime: job.spec.walltime.least().unwrap_or(0), cpus: run.allocation.cpu_count() };
    let user = &job.owner.user;
    let past_runs = &mut tx.cluster.usage_history.past_runs;
    let past = Arc::new(pawl_sched::remember(past_runs.get(user).map_or(&[], |past| past), latest));
    past_runs.insert(user.clone(), past.clone());
    tx.store(Change::PastRuns(user.clone(), past));
}

pub(crate) fn forget_small_balances(tx: &mut Transaction) {
    for payer in tx.cluster.usage_history.balances.clone().keys() {
        let balance = balance(tx, payer);
        if balance.rate == 0 && balance.usage < NEGLIGIBLE {
            tx.cluster.put_balance(payer, None);
            tx.store(Change::Balance(payer.clone(), None));
        }
    }
}

/// Sets the usage of a member at the lowest level of the shares or, with none, decays all usage once.
pub(crate) fn set(tx: &mut Transaction, caller: &Caller, change: Option<(String, u64)>) -> Result<Reply, Fault> {
    tx.cluster.require(caller, Rank::Manager, "change fair share usage")?;
    match change {
        Some((member, usage)) => set_member(tx, &member, usage as f64)?,
        None => decay_once(tx),
    }
    tx.request_pass();
    Ok(Reply::DONE)
}

fn decay_once(tx: &mut Transaction) {
    for payer in tx.cluster.usage_history.balances.clone().keys() {
        let old = balance(tx, payer);
        put_balance(tx, payer, Balance { usage: old.usage * tx.cluster.policy.decay_factor, ..old });
    }
    tx.cluster.index_shares();
}

/// The member's payers keep their proportions.
fn set_member(tx: &mut Transaction, member: &str, usage: f64) -> Result<(), Fault> {
    let level = tx.cluster.policy.lowest_level();
    let payers = tx.cluster.usage_history.balances.keys().filter(|payer| **payer.member(level) == *member);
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
    let sum: f64 = payers.iter().map(|payer| balance(tx, payer).usage).sum();
    for payer in &payers {
        let old = balance(tx, payer);
        let part = if sum > 0.0 { old.usage / sum } else { 1.0 / payers.len() as f64 };
        put_balance(tx, payer, Balance { usage: usage * part, ..old });
    }
    // Beside a large usage, the tree's sums may have lost the others' to rounding.
    if usage < sum {
        tx.cluster.index_shares();
    }
    Ok(())
}
