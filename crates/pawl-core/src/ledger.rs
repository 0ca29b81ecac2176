//! Keeping count of usage, and of how long each user's jobs run.

use crate::Turn;
use pawl_model::access::Rank;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, Outcome, Payer};
use pawl_model::message::{Caller, Change, Reply};
use pawl_model::site::{Balance, PastRun};
use std::sync::Arc;

/// Less usage than this is forgotten.
const TRIFLE: f64 = 0.01;

impl Turn<'_> {
    fn balance(&self, payer: &Payer) -> Balance {
        let old = self.cluster.ledger.balances.get(payer).copied().unwrap_or_default();
        let at = self.now.unix;
        Balance { usage: old.usage_at(at, self.cluster.policy.decay), at, rate: old.rate }
    }

    fn put_balance(&mut self, payer: Payer, balance: Option<Balance>) {
        let balances = &mut self.cluster.ledger.balances;
        match balance {
            Some(balance) => balances.insert(payer.clone(), balance),
            None => balances.remove(&payer),
        };
        self.out.changes.push(Change::Balance(payer, balance));
    }

    /// A start costs a second at once, so that even the shortest jobs count.
    pub(crate) fn change_rate(&mut self, job: &Job, [before, after]: [u64; 2]) {
        if before != after {
            let payer = Payer::of(job);
            let old = self.balance(&payer);
            let usage = old.usage + after.saturating_sub(before) as f64 / 1000.0;
            self.put_balance(
                payer,
                Some(Balance { usage, rate: old.rate.saturating_sub(before).saturating_add(after), ..old }),
            );
        }
    }

    pub(crate) fn learn_from(&mut self, job: &Job, outcome: &Outcome, age: u64) {
        let Some(run) = job.running().filter(|_| !matches!(outcome, Outcome::NotStarted(_) | Outcome::Lost(_))) else {
            return;
        };
        let ran = (run.suspended_at.unwrap_or(self.now.unix) - run.started - run.paused).max(0) as u64;
        let cpus = run.shares.iter().map(|share| share.cpus.len() as u64).sum();
        let latest = PastRun(
            ran.saturating_sub(age),
            job.resources.amount("min_walltime").or(job.walltime()).unwrap_or(0),
            cpus,
        );
        self.remember(&job.owner.user, latest);
    }

    pub(crate) fn charge(&mut self, payer: Payer, usage: f64) {
        let old = self.balance(&payer);
        self.put_balance(payer, Some(Balance { usage: old.usage + usage, ..old }));
    }

    pub(crate) fn remember(&mut self, user: &pawl_model::Name, latest: PastRun) {
        let habits = &mut self.cluster.ledger.habits;
        let past = Arc::new(pawl_sched::remember(habits.get(user).map_or(&[], |past| past), latest));
        habits.insert(user.clone(), past.clone());
        self.out.changes.push(Change::Habits(user.clone(), past));
    }

    pub(crate) fn forget_small_balances(&mut self) {
        let is_small = |payer: &&Payer| {
            let balance = self.balance(payer);
            balance.rate == 0 && balance.usage < TRIFLE
        };
        for payer in self.cluster.ledger.balances.keys().filter(is_small).cloned().collect::<Vec<_>>() {
            self.put_balance(payer, None);
        }
    }

    pub(crate) fn recharge(&mut self, caller: &Caller, change: Option<(String, u64)>) -> Result<Reply, Fault> {
        self.cluster.require(caller, Rank::Manager, "change fair share usage")?;
        let level = self.cluster.policy.lowest_level();
        let factor = self.cluster.policy.decay_factor;
        let is_chosen = |payer: &&Payer| change.as_ref().is_none_or(|(name, _)| **payer.member(level) == **name);
        let chosen: Vec<_> = self
            .cluster
            .ledger
            .balances
            .keys()
            .filter(is_chosen)
            .map(|payer| (payer.clone(), self.balance(payer)))
            .collect();
        let sum = chosen.iter().map(|(_, balance)| balance.usage).sum::<f64>();
        let count = chosen.len() as f64;
        if let Some((name, usage)) = change.as_ref().filter(|_| chosen.is_empty()) {
            let name = crate::manage::require_name(level.word(), name)
                .map_err(|fault| Fault { cause: Cause::Invalid, ..fault })?;
            let own = |party| if party == level { name.clone() } else { Default::default() };
            let [_, user, group, project] = pawl_model::value::Party::ALL.map(own);
            let payer = Payer { user, group, project, account: own(pawl_model::value::Party::Account) };
            self.put_balance(payer, Some(Balance { usage: *usage as f64, at: self.now.unix, rate: 0 }));
        }
        for (payer, old) in chosen {
            let part = if sum > 0.0 { old.usage / sum } else { 1.0 / count };
            self.put_balance(
                payer,
                Some(Balance {
                    usage: change.as_ref().map_or(old.usage * factor, |(_, usage)| *usage as f64 * part),
                    ..old
                }),
            );
        }
        self.memory.is_stirred = true;
        Ok(Reply::DONE)
    }
}
