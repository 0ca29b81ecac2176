//! Fair share: each member's usage against its target, at one moment.

use crate::index::{ShareTree, WITHOUT_SHARES};
use crate::policy::MOST_KEYS;
use crate::view::View;
use pawl_model::access::Identity;
use pawl_model::job::Payer;
use pawl_model::message::FairShareView;
use pawl_model::site::Targets;
use pawl_model::value::Entity;
use pawl_model::{Name, Time};

pub struct FairShareTree {
    tree: ShareTree,
    now: Time,
}

/// One payer's usage against its target.
#[derive(Clone, Copy, Default)]
pub(crate) struct FairShareStatus {
    /// Usage for each share, level by level. Less comes first, and a higher level decides before a lower one.
    pub keys: [f64; MOST_KEYS],
    /// Its target as a fraction of the cluster, and its fraction of all usage.
    pub due: f64,
    pub used: f64,
    /// 1 with no usage, a half at its target, and towards 0 beyond.
    pub factor: f64,
    /// How far its user, its group and its account are below their `fairshare_targets`.
    pub shortfalls: [f64; 3],
}

impl FairShareTree {
    /// Even if the policy has no use for it.
    pub fn of(view: &View) -> Self {
        Self { tree: view.eligible.share_tree(view.policy, view.balances), now: view.now }
    }

    /// It has no members unless the policy needs them.
    pub(crate) fn of_policy(view: &View) -> Self {
        Self { tree: view.shares.clone(), now: view.now }
    }

    fn along<'a>(&self, path: impl Iterator<Item = &'a Name>) -> FairShareStatus {
        if self.tree.rules.levels.is_empty() {
            return FairShareStatus::default();
        }
        let mut status = FairShareStatus { due: 1.0, ..FairShareStatus::default() };
        let mut parent = &self.tree.root;
        let all_usage = parent.balance.usage_at(self.now, self.tree.decay);
        let mut parent_usage = all_usage;
        let mut overuse = 0.0;
        let mut weights = 0.0;
        for (level, name) in path.enumerate() {
            let Some(own) = parent.children.get(name) else { break };
            let usage = own.balance.usage_at(self.now, self.tree.decay);
            let shares = own.shares as f64;
            let due = shares / parent.shares_of_children.max(1) as f64;
            let weight = 0.25f64.powi(level as i32);
            status.keys[level] = if shares > 0.0 { usage / shares } else { WITHOUT_SHARES * (1.0 + usage) };
            status.due *= due;
            status.used = usage / all_usage.max(1e-9);
            overuse += weight * if due > 0.0 { usage / parent_usage.max(1e-9) / due } else { f64::INFINITY };
            weights += weight;
            parent = own;
            parent_usage = usage;
        }
        FairShareStatus { factor: libm::exp2(-overuse / f64::max(weights, 1.0)), ..status }
    }

    pub(crate) fn status(&self, payer: &Payer) -> FairShareStatus {
        FairShareStatus {
            shortfalls: Targets::ENTITIES.map(|entity| self.shortfall(entity, payer.member(entity))),
            ..self.along(self.tree.rules.levels.iter().map(|entity| payer.member(*entity)))
        }
    }

    fn shortfall(&self, entity: Entity, name: &Name) -> f64 {
        let Some(target) = self.tree.rules.targets.get(entity, name) else { return 0.0 };
        let all = self.tree.root.balance.usage_at(self.now, self.tree.decay);
        if all <= 0.0 {
            return 0.0;
        }
        let own = self.tree.totals.get(&(entity, name.clone()));
        target.shortfall(own.map_or(0.0, |own| own.balance.usage_at(self.now, self.tree.decay)) / all)
    }

    /// The least [`FairShareStatus::keys`] of any payer that has these members in common with this one.
    pub(crate) fn least_keys(&self, payer: &Payer, common: &[Entity]) -> [f64; MOST_KEYS] {
        let known = self.tree.rules.levels.iter().take_while(|entity| common.contains(entity));
        self.along(known.map(|entity| payer.member(*entity))).keys
    }

    /// Every member or, for one user, those that the user belongs to.
    pub fn views(&self, view: &View, only_of: Option<&Identity>) -> Vec<FairShareView> {
        let known = view.balances.keys().chain(view.eligible.subqueues().map(|subqueue| &*subqueue.payer));
        let own_payers: Vec<&Payer> = known.filter(|payer| only_of.is_some_and(|who| who.user == payer.user)).collect();
        let is_shown = |entity: Entity, name: &Name| match (only_of, entity) {
            (None, _) => true,
            (Some(who), Entity::User) => who.user == *name,
            (Some(who), Entity::Group) => who.groups.contains(name),
            (Some(_), _) => own_payers.iter().any(|payer| payer.member(entity) == name),
        };
        let mut views = Vec::new();
        let levels = &self.tree.rules.levels;
        let mut open = vec![(&self.tree.root, Vec::new())];
        let millionths = |share: f64| (share * 1e6).round() as u64;
        while let Some((member, path)) = open.pop() {
            let FairShareStatus { due, used, factor, .. } = self.along(path.iter());
            let children = member.children.iter().rev().filter(|(name, _)| is_shown(levels[path.len()], name));
            open.extend(children.map(|(name, child)| (child, [&path[..], std::slice::from_ref(name)].concat())));
            let Some(kind) = path.len().checked_sub(1).map(|level| levels[level]) else { continue };
            let target = path.last().and_then(|name| self.tree.rules.targets.get(kind, name));
            let due = target.map_or(due, |target| target.fraction);
            let [due, used, factor] = [due, used, factor].map(millionths);
            views.push(FairShareView {
                path,
                kind,
                shares: member.shares,
                usage: member.balance.usage_at(self.now, self.tree.decay).round() as u64,
                due,
                used,
                factor,
            });
        }
        views
    }
}
