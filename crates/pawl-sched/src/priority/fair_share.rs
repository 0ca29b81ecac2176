//! Fair share: each member's usage against its target, at one moment.

use crate::index::WaitingMember;
use crate::policy::{MOST_KEYS, ShareRules};
use crate::view::View;
use foldhash::HashMap;
use pawl_model::Name;
use pawl_model::access::Identity;
use pawl_model::job::Payer;
use pawl_model::message::FairShareView;
use pawl_model::value::Entity;
use std::borrow::Cow;
use std::sync::Arc;

/// The root comes first, and a parent before its children.
#[derive(Default)]
pub struct FairShareTree {
    rules: Arc<ShareRules>,
    members: Vec<Member>,
}

#[derive(Clone)]
struct Member {
    usage: f64,
    shares: f64,
    /// Of those in `children` and those that only wait.
    shares_of_children: f64,
    children: HashMap<Name, usize>,
    waiting: WaitingMember,
}

impl Member {
    fn new(shares: u64, waiting: WaitingMember) -> Self {
        let shares_of_children = waiting.shares_of_children as f64;
        Self { usage: 0.0, shares: shares as f64, shares_of_children, children: HashMap::default(), waiting }
    }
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
    /// With every member, as [`Self::views`] needs.
    pub fn of(view: &View) -> Self {
        let mut tree = Self::of_usage(view);
        for subqueue in view.eligible.subqueues() {
            tree.charge(&subqueue.payer, 0.0);
        }
        tree
    }

    /// The members that only wait count, but are worked out only when they are asked about.
    pub(crate) fn of_usage(view: &View) -> Self {
        let rules = &view.policy.share_rules;
        let mut tree = Self { rules: rules.clone(), members: vec![Member::new(0, view.eligible.members().clone())] };
        for name in rules.named_at_top() {
            tree.child(0, 0, name);
        }
        for (payer, balance) in &view.usage_history.balances {
            tree.charge(payer, balance.usage_at(view.now, view.policy.decay));
        }
        tree
    }

    /// None unless it has eligible jobs.
    fn waiting_child(&self, parent: &Member, level: usize, name: &Name) -> Option<Member> {
        Some(Member::new(self.rules.shares(level, name), parent.waiting.children.get(name)?.clone()))
    }

    fn child(&mut self, parent: usize, level: usize, name: &Name) -> usize {
        if let Some(known) = self.members[parent].children.get(name) {
            return *known;
        }
        let member = self.waiting_child(&self.members[parent], level, name).unwrap_or_else(|| {
            let shares = self.rules.shares(level, name);
            self.members[parent].shares_of_children += shares as f64;
            Member::new(shares, WaitingMember::default())
        });
        let new = self.members.len();
        self.members.push(member);
        self.members[parent].children.insert(name.clone(), new);
        new
    }

    pub(crate) fn charge(&mut self, payer: &Payer, usage: f64) {
        self.members[0].usage += usage;
        let mut member = 0;
        for level in 0..self.rules.levels.len() {
            member = self.child(member, level, payer.member(self.rules.levels[level]));
            self.members[member].usage += usage;
        }
    }

    fn along<'a>(&self, path: impl Iterator<Item = &'a Name>) -> FairShareStatus {
        let Some(root) = self.members.first() else { return FairShareStatus::default() };
        let mut status = FairShareStatus { due: 1.0, ..FairShareStatus::default() };
        let mut parent = Cow::Borrowed(root);
        let mut overuse = 0.0;
        let mut weights = 0.0;
        for (level, name) in path.enumerate() {
            let known = parent.children.get(name).map(|own| Cow::Borrowed(&self.members[*own]));
            let Some(own) = known.or_else(|| self.waiting_child(&parent, level, name).map(Cow::Owned)) else { break };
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
        self.along(self.rules.levels.iter().map(|entity| payer.member(*entity)))
    }

    /// The least [`FairShareStatus::keys`] of any payer that has these members in common with this one.
    pub(crate) fn least_keys(&self, payer: &Payer, common: &[Entity]) -> [f64; MOST_KEYS] {
        let known = self.rules.levels.iter().take_while(|entity| common.contains(entity));
        self.along(known.map(|entity| payer.member(*entity))).keys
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
                member.children.iter().filter(|(name, _)| is_shown(self.rules.levels[path.len()], name)).collect();
            children.sort();
            open.extend(
                children
                    .into_iter()
                    .rev()
                    .map(|(name, child)| (*child, [&path[..], std::slice::from_ref(name)].concat())),
            );
            let Some(kind) = path.len().checked_sub(1).map(|level| self.rules.levels[level]) else { continue };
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
