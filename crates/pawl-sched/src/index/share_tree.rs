//! The members of the fair share tree, each with the sum of its payers' balances.
//!
//! All balances decay alike, so their sum is a balance too, and changes only when one of them does.

use crate::job::{sortable, unsortable};
use crate::policy::{MOST_KEYS, ShareRules};
use imbl::OrdMap;
use pawl_model::job::Payer;
use pawl_model::site::{Balance, Targets};
use pawl_model::value::Entity;
use pawl_model::{Name, Time};
use std::sync::Arc;

/// The usage for each share of a member that has no shares is at least this, so it comes after all that have some.
pub(crate) const WITHOUT_SHARES: f64 = 1e30;
/// What a subtraction leaves of a usage, if no more than this fraction, is a rounding error.
const RESIDUE: f64 = 1e-9;

/// It sorts members by their usage for each share, and stays the same while that decays. What their running jobs have
/// added since their balances last changed is left out.
pub(crate) type UsageRank = i64;

/// The default has no levels, and counts nothing.
#[derive(Clone, Debug, Default)]
pub struct ShareTree {
    pub(crate) rules: Arc<ShareRules>,
    pub(crate) decay: f64,
    pub(crate) root: Member,
    /// Each user, group and account over all branches, if there are targets.
    pub(crate) totals: OrdMap<(Entity, Name), Member>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Member {
    /// Its balances and its subqueues, and one more if it is given shares by name. With none it has no claim to a share.
    claims: usize,
    pub shares: u64,
    pub shares_of_children: u128,
    pub balance: Balance,
    pub children: OrdMap<Name, Member>,
}

impl Member {
    /// Changes this member and those on the path below it. `level` is that of its children.
    fn change(&mut self, rules: &ShareRules, level: usize, path: &[Name], change: &impl Fn(&mut Self)) {
        change(self);
        let Some(name) = path.get(level) else { return };
        let child = self.children.entry(name.clone()).or_default();
        if child.claims == 0 {
            child.shares = rules.shares(level, name);
            self.shares_of_children += u128::from(child.shares);
        }
        child.change(rules, level + 1, path, change);
        if child.claims == 0 {
            self.shares_of_children -= u128::from(child.shares);
            self.children.remove(name);
        }
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let facts = |own: &Self| (own.claims, own.shares, own.shares_of_children, own.balance.rate);
        facts(self) == facts(other)
            && self.children.keys().eq(other.children.keys())
            && self.children.values().zip(other.children.values()).all(|(own, other)| own.agrees_with(other))
    }
}

impl ShareTree {
    /// `waiting` has the payer of each subqueue.
    pub(crate) fn of<'a>(
        rules: &Arc<ShareRules>,
        decay: f64,
        balances: &OrdMap<Payer, Balance>,
        waiting: impl Iterator<Item = &'a Payer>,
    ) -> Self {
        let mut tree = Self { rules: rules.clone(), decay, ..Self::default() };
        for name in rules.named_at_top() {
            tree.root.change(rules, 0, std::slice::from_ref(name), &|member| member.claims += 1);
        }
        let mut balances = Vec::from_iter(balances);
        balances.sort_by_key(|(_, balance)| balance.at);
        for (payer, balance) in balances {
            tree.replace_balance(payer, None, Some(*balance));
        }
        for payer in waiting {
            tree.add_subqueue(payer);
        }
        tree
    }

    /// The payer's members, from the top down.
    pub(crate) fn path(&self, payer: &Payer) -> Vec<Name> {
        self.rules.levels.iter().map(|entity| payer.member(*entity).clone()).collect()
    }

    fn change(&mut self, payer: &Payer, change: impl Fn(&mut Member)) {
        let path = self.path(payer);
        if !path.is_empty() {
            self.root.change(&self.rules, 0, &path, &change);
        }
        if self.rules.targets.is_empty() {
            return;
        }
        for entity in Targets::ENTITIES {
            let key = (entity, payer.member(entity).clone());
            let member = self.totals.entry(key.clone()).or_default();
            change(member);
            if member.claims == 0 {
                self.totals.remove(&key);
            }
        }
    }

    pub(super) fn add_subqueue(&mut self, payer: &Payer) {
        self.change(payer, |member| member.claims += 1);
    }

    pub(super) fn remove_subqueue(&mut self, payer: &Payer) {
        self.change(payer, |member| member.claims -= 1);
    }

    /// The new balance is as of now.
    pub(super) fn replace_balance(&mut self, payer: &Payer, old: Option<Balance>, new: Option<Balance>) {
        let decay = self.decay;
        self.change(payer, |member| {
            member.claims = member.claims + usize::from(new.is_some()) - usize::from(old.is_some());
            let at = new.map_or(member.balance.at, |new| new.at);
            let [old, new] = [old, new].map(Option::unwrap_or_default);
            let before = member.balance.usage_at(at, decay);
            let of_others = before - old.usage_at(at, decay);
            member.balance = Balance {
                usage: new.usage + if of_others > RESIDUE * before { of_others } else { 0.0 },
                at,
                rate: member.balance.rate.saturating_sub(old.rate).saturating_add(new.rate),
            };
        });
    }

    /// Of each member on a path, as far as there are any.
    pub(super) fn usage_ranks(&self, path: &[Name]) -> [UsageRank; MOST_KEYS] {
        let mut ranks = [0; MOST_KEYS];
        let mut parent = &self.root;
        for (rank, name) in ranks.iter_mut().zip(path) {
            let Some(member) = parent.children.get(name) else { break };
            let Balance { usage, at, .. } = member.balance;
            *rank = sortable(match member.shares {
                0 => f64::INFINITY,
                shares => libm::log(usage / shares as f64) + self.decay * at as f64,
            });
            parent = member;
        }
        ranks
    }

    /// The least usage for each share of a member with this rank or a later one. The margin covers rounding.
    pub(crate) fn least_usage(&self, rank: UsageRank, now: Time) -> f64 {
        (0.9999 * libm::exp(unsortable(rank) - self.decay * now as f64)).min(WITHOUT_SHARES)
    }

    /// In all but the usage, whose rounding depends on the order of its changes.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.rules == other.rules
            && self.decay == other.decay
            && self.root.agrees_with(&other.root)
            && self.totals.keys().eq(other.totals.keys())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_has_the_sum_of_its_payers_usage() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut rules = ShareRules::default();
        rules.levels = vec![Entity::Project, Entity::User];
        let rules = Arc::new(rules);
        let decay = 1e-3;
        let mut balances = OrdMap::new();
        let mut tree = ShareTree::of(&rules, decay, &balances, std::iter::empty());
        let mut now = 1_800_000_000;
        for _ in 0..500 {
            let mut name = || Name::from(rng.u8(..3).to_string());
            let payer = Payer { user: name(), project: name(), ..Payer::default() };
            let new = (rng.u8(..4) > 0).then(|| Balance { usage: 1e4 * rng.f64(), at: now, rate: rng.u64(..9000) });
            let old = balances.remove(&payer);
            balances.extend(new.map(|new| (payer.clone(), new)));
            tree.replace_balance(&payer, old, new);
            now += rng.i64(0..100);

            let anew = ShareTree::of(&rules, decay, &balances, std::iter::empty());
            assert!(tree.agrees_with(&anew));
            for tree in [&tree, &anew] {
                for (project, member) in &tree.root.children {
                    let own = balances.iter().filter(|(payer, _)| payer.project == *project);
                    let sum: f64 = own.map(|(_, balance)| balance.usage_at(now, decay)).sum();
                    assert!((member.balance.usage_at(now, decay) - sum).abs() < 1e-3);
                    assert!(tree.least_usage(tree.usage_ranks(std::slice::from_ref(project))[0], now) <= sum);
                }
            }
        }
    }
}
