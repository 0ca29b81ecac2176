//! The eligible jobs, indexed by who pays for them and by what they need of the nodes.

use super::{ClassTree, EquivalenceClass, Heads, ShareHeads, ShareTree};
use crate::job::{least_walltime, system_priority};
use crate::policy::{FixedOrder, Policy, SortValues};
use foldhash::HashMap;
use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::job::{Job, Payer};
use pawl_model::request::Demand;
use pawl_model::site::Balance;
use std::cmp::Reverse;
use std::ops::Bound;
use std::sync::Arc;

/// The jobs of one payer in one queue and QoS. Every limit on the number of jobs, and fair share, treats them alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Subqueue {
    pub payer: Arc<Payer>,
    pub place: QueueAndQos,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct QueueAndQos {
    pub queue: Name,
    pub qos: Option<Name>,
}

/// A job's place in its subqueue. Only an array and its elements have the same queue rank.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueuePosition {
    pub system_priority: Reverse<i32>,
    /// Only under a [`FixedOrder`].
    pub values: Option<Arc<SortValues>>,
    priority: Reverse<i16>,
    pub queue_rank: u64,
    index: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EligibleJob {
    pub job: Arc<Job>,
    pub class: Arc<EquivalenceClass>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EligibleJobs {
    subqueues: OrdMap<Arc<Subqueue>, Entries>,
    heads: OrdMap<QueueAndQos, Heads>,
    /// Kept only while the policy [leads with shares](Policy::leads_with_shares).
    share_heads: Option<OrdMap<QueueAndQos, ShareHeads>>,
    order: Option<Arc<FixedOrder>>,
    /// The shortest first.
    classes: OrdMap<Arc<EquivalenceClass>, Alike>,
    class_trees: OrdMap<QueueAndQos, Arc<ClassTree>>,
    /// The rounded classes again, the smallest first.
    by_size: OrdMap<Arc<EquivalenceClass>, OrdMap<SmallestFirst, Arc<Job>>>,
    length: usize,
}

impl QueueAndQos {
    fn of(queue: &Name, demand: &Demand) -> Self {
        Self { queue: queue.clone(), qos: demand.extras().qos.clone() }
    }
}

impl Subqueue {
    pub fn of(job: &Job) -> Self {
        Self { payer: job.spec.payer.clone(), place: QueueAndQos::of(&job.queue, &job.spec.demand) }
    }
}

impl QueuePosition {
    pub const FIRST: Self =
        Self { system_priority: Reverse(i32::MAX), values: None, priority: Reverse(i16::MAX), queue_rank: 0, index: 0 };

    /// Without the priority that its owner gave it, which counts only within the subqueue.
    fn age(&self) -> Self {
        Self { priority: Reverse(0), ..self.clone() }
    }

    fn of(job: &Job, order: Option<&FixedOrder>) -> Self {
        Self {
            system_priority: Reverse(system_priority(job)),
            values: order.map(|order| Arc::new(order.values(job))),
            priority: Reverse(if order.is_some() { 0 } else { job.spec.scheduling.priority }),
            queue_rank: job.queue_rank,
            index: index(job),
        }
    }
}

/// A requeued element comes before those that have yet to start.
fn index(job: &Job) -> u32 {
    job.id.index.unwrap_or(u32::MAX)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ShortestFirst {
    seconds: u32,
    queue_rank: u64,
    index: u32,
}

fn shortest_first(job: &Job) -> ShortestFirst {
    ShortestFirst {
        seconds: least_walltime(job).and_then(|seconds| seconds.try_into().ok()).unwrap_or(u32::MAX),
        queue_rank: job.queue_rank,
        index: index(job),
    }
}

type Alike = OrdMap<ShortestFirst, Arc<Job>>;

/// None for a class without jobs, and `u64::MAX` if none of them has a walltime.
fn shortest_of(alike: &Alike) -> Option<u64> {
    alike.get_min().map(|(_, job)| least_walltime(job).unwrap_or(u64::MAX))
}

/// The demands of one class differ only in their amounts.
type SmallestFirst = (Arc<Demand>, ShortestFirst);

fn smallest_first(job: &Job) -> SmallestFirst {
    (job.spec.demand.clone(), shortest_first(job))
}

type Entries = OrdMap<QueuePosition, EligibleJob>;

fn age_of_first(entries: &Entries) -> Option<QueuePosition> {
    entries.get_min().map(|(position, _)| position.age())
}

impl EligibleJobs {
    /// As [`Self::add_job`] for each, but a subqueue or a class is searched for only once, and filled in one go.
    /// [`Self::index_shares`] must follow.
    pub fn of(jobs: impl Iterator<Item = Arc<Job>>, policy: &Policy) -> Self {
        fn in_order<K: Ord + Clone, V: Clone>(mut pairs: Vec<(K, V)>) -> OrdMap<K, V> {
            pairs.sort_by(|(one, _), (other, _)| one.cmp(other));
            pairs.into_iter().collect()
        }
        let mut eligible = Self { order: policy.fixed_order.clone(), ..Self::default() };
        let mut subqueues = HashMap::<_, Vec<_>>::default();
        let mut classes = HashMap::<_, (Arc<EquivalenceClass>, Vec<_>)>::default();
        for job in jobs.filter(|job| job.is_eligible()) {
            let (class, alike) = classes
                .entry(EquivalenceClass::of(&job))
                .or_insert_with_key(|class| (Arc::new(class.clone()), Vec::new()));
            alike.push((shortest_first(&job), job.clone()));
            subqueues
                .entry(Subqueue::of(&job))
                .or_default()
                .push((eligible.position(&job), EligibleJob { job, class: class.clone() }));
            eligible.length += 1;
        }
        for (subqueue, entries) in subqueues {
            let subqueue = Arc::new(subqueue);
            let entries = in_order(entries);
            let heads = eligible.heads.entry(subqueue.place.clone()).or_default();
            heads.replace(&subqueue, None, age_of_first(&entries).as_ref());
            eligible.subqueues.insert(subqueue, entries);
        }
        for (class, alike) in classes.values().filter(|(class, _)| class.is_rounded) {
            let pairs = Vec::from_iter(alike.iter().map(|(_, job)| (smallest_first(job), job.clone())));
            eligible.by_size.insert(class.clone(), in_order(pairs));
        }
        eligible.classes = classes.into_values().map(|(class, alike)| (class, in_order(alike))).collect();
        let mut by_place = HashMap::<_, Vec<_>>::default();
        for (class, alike) in &eligible.classes {
            let of_place = by_place.entry(QueueAndQos::of(&class.queue, &class.demand)).or_default();
            of_place.extend(shortest_of(alike).map(|shortest| (class.clone(), shortest)));
        }
        for (place, classes) in by_place {
            if let Some(tree) = ClassTree::of(classes) {
                eligible.class_trees.insert(place, tree);
            }
        }
        eligible
    }

    /// Makes the fair share tree anew, and orders the subqueues by it. Every later change must be given that tree.
    pub fn index_shares(&mut self, policy: &Policy, balances: &OrdMap<Payer, Balance>) -> ShareTree {
        let shares = if policy.needs_shares() { self.share_tree(policy, balances) } else { ShareTree::default() };
        self.order_by_shares(policy, &shares);
        shares
    }

    pub(crate) fn share_tree(&self, policy: &Policy, balances: &OrdMap<Payer, Balance>) -> ShareTree {
        ShareTree::of(&policy.share_rules, policy.decay, balances, self.subqueues().map(|subqueue| &*subqueue.payer))
    }

    pub fn order_by_shares(&mut self, policy: &Policy, shares: &ShareTree) {
        self.share_heads = policy.leads_with_shares().then(OrdMap::new);
        for (subqueue, entries) in &self.subqueues.clone() {
            self.replace_share_head(shares, subqueue, None, age_of_first(entries).as_ref());
        }
    }

    /// The new balance is as of now.
    pub fn on_balance_changed(
        &mut self,
        shares: &mut ShareTree,
        payer: &Payer,
        old: Option<Balance>,
        new: Option<Balance>,
    ) {
        let path = shares.path(payer);
        let old_ranks = shares.usage_ranks(&path);
        shares.replace_balance(payer, old, new);
        let Some(share_heads) = &mut self.share_heads else { return };
        let new_ranks = shares.usage_ranks(&path);
        for place in self.heads.keys() {
            if let Some(heads) = share_heads.get_mut(place) {
                heads.rerank(&path, &old_ranks, &new_ranks);
            }
        }
    }

    pub(crate) fn position(&self, job: &Job) -> QueuePosition {
        QueuePosition::of(job, self.order.as_deref())
    }

    pub fn add_job(&mut self, job: &Arc<Job>, shares: &mut ShareTree) {
        if !job.is_eligible() {
            return;
        }
        let class = EquivalenceClass::of(job);
        let class =
            self.classes.get_key_value(&class).map(|(known, _)| known.clone()).unwrap_or_else(|| Arc::new(class));
        let alike = self.classes.entry(class.clone()).or_default();
        let old = shortest_of(alike);
        alike.insert(shortest_first(job), job.clone());
        let new = shortest_of(alike);
        if old != new {
            self.on_shortest_changed(class.clone(), new);
        }
        if class.is_rounded {
            self.by_size.entry(class.clone()).or_default().insert(smallest_first(job), job.clone());
        }
        let position = self.position(job);
        self.change_subqueue(job, shares, |entries| {
            entries.insert(position, EligibleJob { job: job.clone(), class });
        });
        self.length += 1;
    }

    pub fn remove_job(&mut self, job: &Job, shares: &mut ShareTree) {
        if !job.is_eligible() {
            return;
        }
        let class = EquivalenceClass::of(job);
        if let Some(alike) = self.by_size.get_mut(&class)
            && alike.remove(&smallest_first(job)).is_some()
            && alike.is_empty()
        {
            self.by_size.remove(&class);
        }
        if let Some(alike) = self.classes.get_mut(&class) {
            let old = shortest_of(alike);
            alike.remove(&shortest_first(job));
            let new = shortest_of(alike);
            if new.is_none() {
                self.classes.remove(&class);
            }
            if old != new {
                self.on_shortest_changed(Arc::new(class), new);
            }
        }
        let position = self.position(job);
        self.change_subqueue(job, shares, |entries| {
            entries.remove(&position);
        });
        self.length -= 1;
    }

    /// None is for a class whose last job has left.
    fn on_shortest_changed(&mut self, class: Arc<EquivalenceClass>, shortest: Option<u64>) {
        let place = QueueAndQos::of(&class.queue, &class.demand);
        match ClassTree::changed(self.class_trees.get(&place), class, shortest) {
            Some(tree) => self.class_trees.insert(place, tree),
            None => self.class_trees.remove(&place),
        };
    }

    fn change_subqueue(&mut self, job: &Job, shares: &mut ShareTree, change: impl FnOnce(&mut Entries)) {
        let subqueue = Arc::new(Subqueue::of(job));
        let entries = self.subqueues.entry(subqueue.clone()).or_default();
        let old = age_of_first(entries);
        change(entries);
        let new = age_of_first(entries);
        if new.is_none() {
            self.subqueues.remove(&subqueue);
        }
        if old != new {
            self.on_head_changed(shares, &subqueue, old.as_ref(), new.as_ref());
        }
    }

    fn on_head_changed(
        &mut self,
        shares: &mut ShareTree,
        subqueue: &Arc<Subqueue>,
        old: Option<&QueuePosition>,
        new: Option<&QueuePosition>,
    ) {
        let heads = self.heads.entry(subqueue.place.clone()).or_default();
        heads.replace(subqueue, old, new);
        if heads.is_empty() {
            self.heads.remove(&subqueue.place);
        }
        // The members must be in the tree while their places are worked out.
        if old.is_none() {
            shares.add_subqueue(&subqueue.payer);
        }
        self.replace_share_head(shares, subqueue, old, new);
        if new.is_none() {
            shares.remove_subqueue(&subqueue.payer);
        }
    }

    fn replace_share_head(
        &mut self,
        shares: &ShareTree,
        subqueue: &Arc<Subqueue>,
        old: Option<&QueuePosition>,
        new: Option<&QueuePosition>,
    ) {
        let Some(share_heads) = &mut self.share_heads else { return };
        let path = shares.path(&subqueue.payer);
        let heads = share_heads.entry(subqueue.place.clone()).or_default();
        heads.replace(subqueue, &path, &shares.usage_ranks(&path), old, new);
        if heads.is_empty() {
            share_heads.remove(&subqueue.place);
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.classes.values().flat_map(OrdMap::values)
    }

    pub(crate) fn subqueues(&self) -> impl ExactSizeIterator<Item = &Arc<Subqueue>> {
        self.subqueues.keys()
    }

    pub(crate) fn by_subqueue(&self) -> impl Iterator<Item = (&Arc<Subqueue>, &Entries)> {
        self.subqueues.iter()
    }

    /// Of each queue and QoS.
    pub(crate) fn heads(&self) -> impl Iterator<Item = (&QueueAndQos, &Heads)> {
        self.heads.iter()
    }

    pub(crate) fn share_heads(&self, place: &QueueAndQos) -> Option<&ShareHeads> {
        self.share_heads.as_ref()?.get(place)
    }

    /// Of each queue and QoS.
    pub(crate) fn class_trees(&self) -> impl Iterator<Item = &Arc<ClassTree>> {
        self.class_trees.values()
    }

    pub(crate) fn in_subqueue(
        &self,
        subqueue: &Subqueue,
        from: Bound<QueuePosition>,
    ) -> Option<impl Iterator<Item = &EligibleJob> + use<'_>> {
        Some(self.subqueues.get(subqueue)?.range((from, Bound::Unbounded)).map(|(_, entry)| entry))
    }

    pub(crate) fn shortest(&self, class: &EquivalenceClass) -> impl Iterator<Item = &Arc<Job>> {
        self.classes.get(class).into_iter().flat_map(OrdMap::values)
    }

    /// Empty for a class whose jobs all ask for the same.
    pub(crate) fn smallest(&self, class: &EquivalenceClass) -> impl Iterator<Item = &Arc<Job>> {
        self.by_size.get(class).into_iter().flat_map(OrdMap::values)
    }
}
