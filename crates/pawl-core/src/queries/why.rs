//! The order of the eligible jobs, and why one of them waits.

use super::Reader;
use super::forecast::{self, FULL_EFFORT};
use crate::admission::{Site, routing_obstacles, violations};
use crate::reports;
use pawl_model::Time;
use pawl_model::fault::Fault;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Array, Holds, Job, Phase, State};
use pawl_model::message::{Explanation, JobPriority, UnreachableNode, Wait};
use pawl_sched::Ranker;
use std::sync::Arc;

const MOST_LISTED: usize = 50_000;
const MOST_UNREACHABLE: usize = 8;

impl Reader<'_> {
    fn priority(&self, ranker: &Ranker, job: &Job) -> JobPriority {
        let mut priority = ranker.job_priority(&self.cluster.view_for(&job.queue, self.now), job, self.preview(job));
        priority.parts.retain(|(term, _)| !self.names_hidden_resource(term));
        priority
    }

    fn names_hidden_resource(&self, text: &str) -> bool {
        self.hidden.iter().any(|name| text.contains(&**name))
    }

    /// One scheduler's jobs after another's.
    pub fn queue_order(&self) -> Vec<JobPriority> {
        let mut listed = Vec::new();
        for scheduler in self.cluster.schedulers.ids() {
            let view = self.cluster.view_of(scheduler, self.now);
            let ranker = Ranker::new(&view);
            let visible = ranker.order(&view).into_iter().filter(|job| self.may_see(job));
            let room = MOST_LISTED - listed.len();
            listed.extend(visible.take(room).map(|job| self.priority(&ranker, job)));
        }
        listed
    }

    /// The part of [`Self::queue_order`] with this number. Other jobs are ranked only if several have it, as an array and
    /// its requeued elements do.
    pub fn queue_order_of(&self, number: u64) -> Vec<JobPriority> {
        let whole = JobId::whole(number);
        let own = self.cluster.jobs(whole..=whole.element(u32::MAX));
        let mut eligible = own.filter(|job| job.is_eligible() && self.may_see(job));
        let Some(first) = eligible.next() else { return Vec::new() };
        if eligible.next().is_some() {
            return self.queue_order().into_iter().filter(|listed| listed.job.number == number).collect();
        }
        let view = self.cluster.view_of(self.cluster.scheduler_of(&first.queue), self.now);
        vec![self.priority(&Ranker::new(&view), first)]
    }

    pub fn why(&mut self, mut job: Arc<Job>) -> Result<Explanation, Fault> {
        self.require_may_see(&job)?;
        let cluster = self.cluster;
        // An element that is not a job of its own waits as its array does.
        if job.is_eligible()
            && cluster.job(job.id).is_none()
            && let Some(array) = cluster.job(job.id.parent())
        {
            job = array.clone();
        }
        let mut found = Explanation {
            view: self.view(job.clone(), true),
            priority: None,
            place: None,
            routing: Vec::new(),
            nodes: Vec::new(),
            advice: Vec::new(),
            unreachable: self.unreachable_nodes(&job),
            requeued_after: reports::longest_silence(cluster).filter(|_| job.spec.is_rerunnable()),
            held_elements: self.held_elements(&job),
        };
        let view = cluster.view_for(&job.queue, self.now);
        if job.running().is_some_and(|run| run.phase == Phase::Displaced) {
            found.view.wait = view.explain_displaced(&job).map(|wait| self.visible_wait(wait));
        }
        if job.state != State::Waiting {
            return Ok(found);
        }
        if found.view.in_route_queue {
            found.routing = routing_obstacles(&job, cluster.queue(&job.queue)?, Site { cluster, now: self.now });
            found.routing.retain(|obstacle| !self.names_hidden_resource(obstacle));
        }
        let wait = found.view.wait.clone();
        if !matches!(wait, Some(Wait::Nodes { never: true, .. })) {
            found.view.estimate =
                forecast::start_of(cluster, self.now, job.id, FULL_EFFORT).or(self.preview(&job).start_of(job.id));
        }
        if job.is_eligible() {
            let ranker = Ranker::new(&view);
            let ahead = ranker.order(&view).iter().position(|other| other.id == job.id);
            found.place = ahead.map(|ahead| (ahead as u64 + 1, view.eligible.len() as u64));
            found.priority = Some(self.priority(&ranker, &job));
        }
        if matches!(wait, Some(Wait::Nodes { .. })) {
            found.nodes = view.survey(&job, self.preview(&job));
            found.nodes.retain(|(_, finding)| !self.names_hidden_resource(finding));
        }
        if matches!(
            wait,
            Some(Wait::Nodes { .. } | Wait::Calendar { would_cross: true, .. } | Wait::Limit(_) | Wait::Pool { .. })
        ) {
            found.advice = self.advice(&job, found.view.estimate);
        }
        Ok(found)
    }

    fn held_elements(&self, job: &Job) -> Vec<(Holds, IndexSet)> {
        let Some(array) = &job.array else { return Vec::new() };
        let mut groups = Array::clone(array).take(None);
        for element in self.cluster.jobs(job.id.elements()).filter(|element| element.state == State::Waiting) {
            let Some(index) = element.id.index else { continue };
            match groups.iter_mut().find(|(holds, _)| *holds == element.holds) {
                Some((_, indices)) => indices.add(&IndexSet::single(index)),
                None => groups.push((element.holds, IndexSet::single(index))),
            }
        }
        groups.retain(|(holds, _)| !holds.is_empty());
        groups
    }

    fn unreachable_nodes(&self, job: &Job) -> Vec<UnreachableNode> {
        let Some(run) = job.running() else { return Vec::new() };
        let nodes = run.allocation.hosts().filter_map(|host| self.cluster.node(host));
        let unreachable = nodes.filter(|node| !node.state.is_reachable()).take(MOST_UNREACHABLE);
        unreachable.map(|node| UnreachableNode { name: node.name.clone(), state: node.state.clone() }).collect()
    }

    /// The smaller requests that its queue would allow and that would start before `estimate`, the soonest first.
    fn advice(&self, job: &Job, estimate: Option<Time>) -> Vec<(String, Time)> {
        let Ok(queue) = self.cluster.queue(&job.queue) else { return Vec::new() };
        let broken = |job: &Job| violations(job, queue, Site { cluster: self.cluster, now: self.now }).len();
        let mut advice = Vec::new();
        for (change, other) in self.cluster.view_for(&job.queue, self.now).alternatives(job, self.preview(job)) {
            if self.names_hidden_resource(&change) || broken(&other) > broken(job) {
                continue;
            }
            let mut cluster = self.cluster.clone();
            cluster.put_job(Arc::new(other));
            let start = forecast::start_of(&cluster, self.now, job.id, FULL_EFFORT / 5);
            if let Some(start) = start.filter(|start| estimate.is_none_or(|estimate| *start < estimate)) {
                advice.push((change, start));
            }
        }
        advice.sort_by_key(|(_, start)| *start);
        advice
    }
}
