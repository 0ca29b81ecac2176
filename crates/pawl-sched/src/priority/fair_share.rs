//! Fair share: each member's usage against its due, at one moment.

use crate::View;
use crate::policy::MOST_KEYS;
use pawl_model::Name;
use pawl_model::access::Identity;
use pawl_model::job::Payer;
use pawl_model::message::FairShareView;
use pawl_model::value::{Limit, Party};
use std::collections::HashMap;

/// The root comes first, and a parent before its children.
#[derive(Default)]
pub struct FairShareTree {
    levels: Vec<Party>,
    given: HashMap<(Party, Option<Name>), f64>,
    members: Vec<Member>,
}

#[derive(Default)]
struct Member {
    usage: f64,
    shares: f64,
    shares_of_children: f64,
    children: HashMap<Name, usize>,
}

/// Where one payer stands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    /// Usage for each share, level by level. Less comes first, so no user's own thrift outranks that of their group.
    pub keys: [f64; MOST_KEYS],
    /// Its due of the whole cluster, and its part of all usage.
    pub due: f64,
    pub used: f64,
    /// 1 with no usage, a half at its due, and towards 0 beyond.
    pub factor: f64,
}

impl FairShareTree {
    pub fn of(view: &View) -> Self {
        let policy = view.policy;
        let number = |limit: &Limit| ((limit.party, limit.name.clone()), limit.most.amount().unwrap_or(0) as f64);
        let mut shares = Self {
            levels: policy.levels.clone(),
            given: policy.shares.iter().map(number).collect(),
            members: vec![Member::default()],
        };
        for name in policy
            .shares
            .iter()
            .filter(|limit| Some(&limit.party) == policy.levels.first())
            .filter_map(|limit| limit.name.as_ref())
        {
            shares.child(0, 0, name);
        }
        view.usage_history
            .balances
            .iter()
            .for_each(|(payer, balance)| shares.charge(payer, balance.usage_at(view.now, policy.decay)));
        view.eligible.streams().for_each(|stream| shares.charge(&stream.payer, 0.0));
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
        (0..self.levels.len()).fold(0, |parent, level| {
            let own = self.child(parent, level, payer.member(self.levels[level]));
            self.members[own].usage += usage;
            own
        });
    }

    fn along<'a>(&self, path: impl Iterator<Item = &'a Name>) -> Position {
        let Some(root) = self.members.first() else { return Position::default() };
        let mut position = Position { due: 1.0, ..Position::default() };
        let mut parent = root;
        let mut overuse = 0.0;
        let mut weights = 0.0;
        for (level, name) in path.enumerate() {
            let Some(own) = parent.children.get(name).map(|own| &self.members[*own]) else { break };
            // A member with no shares comes after all that have some.
            let due = own.shares / parent.shares_of_children.max(1.0);
            let weight = 0.25f64.powi(level as i32);
            position.keys[level] = if own.shares > 0.0 { own.usage / own.shares } else { 1e30 * (1.0 + own.usage) };
            position.due = position.due * due;
            position.used = own.usage / root.usage.max(1e-9);
            overuse += weight * if due > 0.0 { own.usage / parent.usage.max(1e-9) / due } else { f64::INFINITY };
            weights = weights + weight;
            parent = own;
        }
        Position { factor: libm::exp2(-overuse / f64::max(weights, 1.0)), ..position }
    }

    pub(crate) fn position(&self, payer: &Payer) -> Position {
        self.along(self.levels.iter().map(|party| payer.member(*party)))
    }

    /// Every member or, for one user, those that the user belongs to.
    pub fn views(&self, view: &View, only_of: Option<&Identity>) -> Vec<FairShareView> {
        let known = view.usage_history.balances.keys().chain(view.eligible.streams().map(|stream| &*stream.payer));
        let own_payers: Vec<&Payer> = known.filter(|payer| only_of.is_some_and(|who| who.user == payer.user)).collect();
        let is_shown = |party: Party, name: &Name| match (only_of, party) {
            (None, _) => true,
            (Some(who), Party::User) => who.user == *name,
            (Some(who), Party::Group) => who.groups.contains(name),
            (Some(_), _) => own_payers.iter().any(|payer| payer.member(party) == name),
        };
        let mut views = Vec::new();
        let mut open = vec![(0, Vec::new())];
        let millionths = |share: f64| (share * 1e6).round() as u64;
        while let Some((own, path)) = open.pop() {
            let member = &self.members[own];
            let Position { due, used, factor, .. } = self.along(path.iter());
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
