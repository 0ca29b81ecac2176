//! Meeting subqueues along the fair share tree, the members that have used least first.
//!
//! The subqueues of a user who is at a limit may lie all over the tree. So once more closed subqueues have been met than
//! the other owners have in all, or the window is full, the rest are met owner by owner.

use super::{Candidates, Item, Over, WINDOW};
use crate::index::{Head, Heads, ShareHead, ShareHeads, Subqueue};
use crate::priority::Ranker;
use crate::view::View;
use foldhash::HashSet;
use pawl_model::value::Entity;
use std::cmp::Reverse;
use std::iter::successors;
use std::sync::Arc;

/// Over one queue and QoS, as it was when the pass began.
struct Walk {
    heads: ShareHeads,
    /// None once the pass goes by these.
    by_owner: Option<Heads>,
    closed: usize,
}

#[derive(Default)]
pub(super) struct ByShare {
    walks: Vec<Walk>,
    /// A position in `walks`, and the next of some siblings.
    cursors: Vec<(usize, ShareHead)>,
    opened: HashSet<Arc<Subqueue>>,
}

impl ByShare {
    pub fn has_opened(&self, subqueue: &Subqueue) -> bool {
        self.opened.contains(subqueue)
    }
}

impl Candidates {
    pub(super) fn go_by_share(&mut self, view: &View, ranker: &Ranker, heads: &ShareHeads, by_owner: &Heads) {
        self.add_share_cursor(view, ranker, self.by_share.walks.len(), heads.first_under(&[]));
        self.by_share.walks.push(Walk { heads: heads.clone(), by_owner: Some(by_owner.clone()), closed: 0 });
    }

    fn add_share_cursor(&mut self, view: &View, ranker: &Ranker, walk: usize, next: Option<ShareHead>) {
        let Some(next) = next else { return };
        let item = Item::ShareCursor(self.by_share.cursors.len());
        self.heap.push(Reverse((ranker.best_rank_by_share(view, &next), item)));
        self.by_share.cursors.push((walk, next));
    }

    /// Goes down into the cursor's next member, or opens its next subqueue.
    pub(super) fn advance_by_share(&mut self, view: &View, ranker: &Ranker, cursor: usize) {
        let (walk, (position, subqueue)) = self.by_share.cursors[cursor].clone();
        let (above, below) = view.shares.rules.levels.split_at(position.parents.len());
        if self.is_closed(&subqueue, above) {
            return;
        }
        let Walk { heads, by_owner: Some(_), .. } = &self.by_share.walks[walk] else { return };
        let heads = heads.clone();
        if self.by_share.opened.len() >= WINDOW {
            return self.leave_tree(view, ranker, walk);
        }
        if let Some(level) = below.first() {
            let path = [&position.parents[..], std::slice::from_ref(subqueue.payer.member(*level))].concat();
            self.add_share_cursor(view, ranker, walk, heads.first_under(&path));
        } else if !self.is_closed(&subqueue, &Entity::ALL) {
            self.open(view, ranker, &subqueue);
            self.by_share.opened.insert(subqueue);
        } else {
            self.by_share.walks[walk].closed += 1;
            if self.has_met_too_many_closed(&self.by_share.walks[walk]) {
                return self.leave_tree(view, ranker, walk);
            }
        }
        self.add_share_cursor(view, ranker, walk, heads.next_sibling(&position));
    }

    fn leave_tree(&mut self, view: &View, ranker: &Ranker, walk: usize) {
        if let Some(by_owner) = self.by_share.walks[walk].by_owner.take() {
            self.go_by_owner(view, ranker, &by_owner);
        }
    }

    /// The other owners' subqueues are counted only at each doubling, so that the counts cost no more than the walk.
    fn has_met_too_many_closed(&self, walk: &Walk) -> bool {
        let Some(heads) = &walk.by_owner else { return false };
        if walk.closed <= heads.owners() || !walk.closed.is_power_of_two() {
            return false;
        }
        let of_same_owner = |head: &Head| heads.of_same_owner(&head.subqueue, Some(&head.age));
        let mut of_others = successors(heads.of_next_owner(None), |head| heads.of_next_owner(Some(head.age.clone())))
            .filter(|head| !self.is_closed(&head.subqueue, Over::Payers.common()))
            .flat_map(|first| successors(Some(first), of_same_owner));
        walk.closed >= WINDOW || of_others.nth(walk.closed).is_none()
    }
}
