//! Fair share: each member's usage against its target, at one moment.

use crate::policy::MOST_KEYS;
use crate::view::View;
use pawl_model::Name;
use pawl_model::access::Identity;
use pawl_model::job::Payer;
use pawl_model::message::FairShareView;
use pawl_model::value::{Entity, Limit};
use std::collections::HashMap;

/// The root comes first, and a parent before its children.
#[derive(Default)]
pub struct FairShareTree {
    levels: Vec<Entity>,
    given: HashMap<(Entity, Option<Name>), f64>,
    members: Vec<Member>,
}

#[derive(Default)]
struct Member {
    usage: f64,
    shares: f64,
    shares_of_children: f64,
    children: HashMap<Name, usize>,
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
}

impl FairShareTree {
    pub fn of(view: &View) -> Self {
        let policy = view.policy;
        let number = |limit: &Limit| ((limit.entity, limit.name.clone()), limit.most.amount().unwrap_or(0) as f64);
        let mut shares = Self {
            levels: policy.levels.clone(),
            given: policy.shares.iter().map(number).collect(),
            members: vec![Member::default()],
        };
        for name in policy
            .shares
            .iter()
            .filter(|limit| Some(&limit.entity) == policy.levels.first())
            .filter_map(|limit| limit.name.as_ref())
        {
            shares.child(0, 0, name);
        }
        for (payer, balance) in &view.usage_history.balances {
            shares.charge(payer, balance.usage_at(view.now, policy.decay));
        }
        for subqueue in view.eligible.subqueues() {
            shares.charge(&subqueue.payer, 0.0);
        }
        shares
    }

    fn child(&mut self, parent: usize, level: usize, name: &Name) -> usize {
        if let Some(known) = self.members[parent].children.get(name) {
            return *known;
        }
        let given = |name| self.given.get(&(self.levels[level], name)).copied();
        let shares = given(Some(name.clone())).or_else(|| given(None)).unwrap_or(1.0);
        let new = self.members.len();
        self.members.push(Member { shares, ..Member::default() });
        self.members[parent].shares_of_children += shares;
        self.members[parent].children.insert(name.clone(), new);
        new
    }

    pub(crate) fn charge(&mut self, payer: &Payer, usage: f64) {
        self.members[0].usage += usage;
        let mut member = 0;
        for level in 0..self.levels.len() {
            member = self.child(member, level, payer.member(self.levels[level]));
            self.members[member].usage += usage;
        }
    }

    fn along<'a>(&self, path: impl Iterator<Item = &'a Name>) -> FairShareStatus {
        let Some(root) = self.members.first() else { return FairShareStatus::default() };
        let mut status = FairShareStatus { due: 1.0, ..FairShareStatus::default() };
        let mut parent = root;
        let mut overuse = 0.0;
        let mut weights = 0.0;
        for (level, name) in path.enumerate() {
            let Some(own) = parent.children.get(name).map(|own| &self.members[*own]) else { break };
            // A member with no shares comes after all that have some.
            let due = own.shares / parent.shares_of_children.max(1.0);
            let weight = 0.25f64.powi(level as i32);
            status.keys[level] = if own.shares > 0.0 { own.usage / own.shares } else { 1e30 * (1.0 + own.usage) };
            status.due *= due;
            status.used = own.usage / root.usage.max(1e-9);
            overuse += weight * if due > 0.0 { own.usage / parent.usage.max(1e-9) / due } else { f64::INFINITY };
            weights += weight;
            parent = own;
        }
        FairShareStatus { factor: libm::exp2(-overuse / f64::max(weights, 1.0)), ..status }
    }

    pub(crate) fn status(&self, payer: &Payer) -> FairShareStatus {
        self.along(self.levels.iter().map(|entity| payer.member(*entity)))
    }

    /// Every member or, for one user, those that the user belongs to.
    pub fn views(&self, view: &View, only_of: Option<&Identity>) -> Vec<FairShareView> {
        let known =
            view.usage_history.balances.keys().chain(view.eligible.subqueues().map(|subqueue| &*subqueue.payer));
        let own_payers: Vec<&Payer> = known.filter(|payer| only_of.is_some_and(|who| who.user == payer.user)).collect();
        let is_shown = |entity: Entity, name: &Name| match (only_of, entity) {
            (None, _) => true,
            (Some(who), Entity::User) => who.user == *name,
            (Some(who), Entity::Group) => who.groups.contains(name),
            (Some(_), _) => own_payers.iter().any(|payer| payer.member(entity) == name),
        };
        let mut views = Vec::new();
        let mut open = vec![(0, Vec::new())];
        let millionths = |share: f64| (share * 1e6).round() as u64;
        while let Some((own, path)) = open.pop() {
            let member = &self.members[own];
            let FairShareStatus { due, used, factor, .. } = self.along(path.iter());
            let mut children: Vec<_> =
                member.children.iter().filter(|(name, _)| is_shown(self.levels[path.len()], name)).collect();
            children.sort();
            open.extend(
                children
                    .into_iter()
                    .rev()
                    .map(|(name, child)| (*child, [&path[..], std::slice::from_ref(name)].concat())),
            );
            let Some(kind) = path.len().checked_sub(1).map(|level| self.levels[level]) else { continue };
            let [due, used, factor] = [due, used, factor].map(millionths);
            views.push(FairShareView {
                path,
                kind,
                shares: member.shares as u64,
                usage: member.usage.round() as u64,
                due,
                used,
                factor,
            });
        }
        views
    }
}
