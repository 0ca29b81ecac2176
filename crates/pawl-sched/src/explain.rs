//! Why a job waits and what would help, in more detail than a pass spends time on.

mod priority;

use crate::job::least_walltime;
use crate::limits::running_breach;
use crate::pass::PassPreview;
use crate::placement::{
    BackfillReservations, JobRequest, NodeQuery, Search, overall_shortage, shortage_to_resume, suits,
};
use crate::view::View;
use pawl_model::Time;
use pawl_model::attribute::Resource;
use pawl_model::job::{Job, Walltime};
use pawl_model::message::{Lack, Opening, Wait};
use pawl_model::request::Demand;
use pawl_model::site::Queue;
use pawl_model::value::{Value, show_duration};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Why the jobs of a queue and a demand, by its address, find no nodes. It holds for one snapshot.
#[derive(Default)]
pub struct KnownWaits(std::collections::HashMap<(pawl_model::Name, usize), Wait>);

impl View<'_> {
    /// Why no nodes could hold the job even if they were all up and empty.
    pub fn never_fits(&self, job: &Job, queue: &Queue) -> Option<Lack> {
        let request = JobRequest::new(*self, job, queue, BackfillReservations::NONE);
        let lack = request.never_fits()?;
        Some(self.as_overall_shortage(lack, &request.query_of_empty_nodes()))
    }

    fn as_overall_shortage(&self, lack: Lack, query: &NodeQuery) -> Lack {
        match lack {
            Lack::Amount(_) | Lack::TooFewNodes => overall_shortage(self.hosts, query).map_or(lack, Lack::Amount),
            other => other,
        }
    }

    /// Why an eligible job waits. The preview is asked for only where the job's own request does not say.
    pub fn explain<'o>(
        &self,
        job: &Job,
        known: &mut KnownWaits,
        preview: impl Fn() -> &'o PassPreview,
    ) -> Option<Wait> {
        let queue = self.queues.get(&job.queue)?;
        let alone = JobRequest::new(*self, job, queue, BackfillReservations::NONE);
        if let Some(wait) = alone.gate() {
            return Some(wait);
        }
        if self.policy.threshold.is_some() && preview().ranker.is_below_threshold(self, job) {
            return Some(Wait::BelowThreshold);
        }
        let kind = (job.queue.clone(), Arc::as_ptr(&job.spec.demand) as usize);
        let may_preempt = self.may_preempt(&job.queue, &job.spec.demand);
        if let Some(wait) = known.0.get(&kind) {
            return Some(wait.clone());
        }
        let lack = alone.fit(Search::Thorough).err();
        if (lack.is_none() || may_preempt)
            && let Some(wait) = preview().would_start.get(&job.id)
        {
            return wait.clone();
        }
        let Some(lack) = lack else {
            if let Some(ahead) = preview().blocked_by(self, queue) {
                return Some(Wait::Behind(ahead));
            }
            let is_in_the_way = !self.fits_now(job, queue, preview());
            return is_in_the_way.then_some(Wait::Nodes { lack: Lack::Reserved, never: false });
        };
        let holds_for_its_class = lack != Lack::Reserved && !may_preempt && !self.depends_on_owner(job);
        let wait = match self.never_fits(job, queue) {
            Some(lack) => Wait::Nodes { lack, never: true },
            None => Wait::Nodes {
                lack: self.as_overall_shortage(lack, &alone.query(self.now, least_walltime(job))),
                never: false,
            },
        };
        if holds_for_its_class {
            known.0.insert(kind, wait.clone());
        }
        Some(wait)
    }

    /// Why a displaced job does not go on, apart from its nodes.
    pub fn explain_displaced(&self, job: &Job) -> Option<Wait> {
        running_breach(self, job).or_else(|| shortage_to_resume(self, job))
    }

    fn fits_now(&self, job: &Job, queue: &Queue, preview: &PassPreview) -> bool {
        let backfill = preview.ahead_of(job.id);
        let mut request = JobRequest::new(*self, job, queue, &backfill);
        request.expected = preview.expected_length(self, job);
        request.gate().is_none() && request.fit(Search::Quick).is_ok()
    }

    /// For each of the job's chunks, how many nodes could take it, and how many cannot for each reason.
    pub fn survey(&self, job: &Job, preview: &PassPreview) -> Vec<(u64, String)> {
        let Some(queue) = self.queues.get(&job.queue) else { return Vec::new() };
        let backfill = preview.ahead_of(job.id);
        let request = JobRequest::new(*self, job, queue, &backfill);
        let mut counts = BTreeMap::<String, u64>::new();
        let query = request.query(self.now, least_walltime(job));
        for (chunk, host) in job
            .spec
            .demand
            .chunks
            .iter()
            .take(4)
            .flat_map(|chunk| self.hosts.iter().map(move |host| (chunk, host)))
            .filter(|(_, host)| !host.node.is_split())
        {
            let found = match suits(&host.node, chunk).and_then(|()| query.room(host)?.fits(chunk)) {
                Ok(_) => "room now".into(),
                Err(Lack::Amount(lack)) if lack.wanted.amount() > lack.total.amount() && !host.node.is_vnode() => {
                    format!("less than {}={} in all", lack.resource, lack.wanted)
                }
                Err(Lack::Amount(lack)) => format!("less than {}={} free", lack.resource, lack.wanted),
                Err(Lack::MemoryPromised) => "nearly all mem promised to other jobs".into(),
                Err(Lack::Mismatch { resource, wanted }) => format!("not {resource}={wanted}"),
                Err(Lack::Property(word)) => format!("no property {word}"),
                Err(Lack::Unavailable) if host.is_in_maintenance() => "in maintenance".into(),
                Err(Lack::Unavailable) => "down or offline".into(),
                Err(Lack::Avoided) => "failed to start it".into(),
                Err(Lack::Overused) => "hold too many of its owner's files".into(),
                Err(Lack::NodeLimit) => "at their limit of jobs".into(),
                Err(Lack::Exclusive) => "in use, and not to be shared".into(),
                Err(Lack::Reserved) => "kept for a reservation or a job ahead".into(),
                Err(_) => "set aside for other jobs".into(),
            };
            *counts
                .entry(if job.spec.demand.chunks.len() > 1 { format!("{found}, for {chunk}") } else { found })
                .or_default() += 1;
        }
        let mut counts: Vec<_> = counts.into_iter().map(|(found, count)| (count, found)).collect();
        counts.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        counts
    }

    /// Smaller requests that may start sooner, each in words: the most that fits now, else the most that ever could, else half.
    #[expect(clippy::disallowed_methods, reason = "they are only advice")]
    pub fn alternatives(&self, job: &Job, preview: &PassPreview) -> Vec<(String, Job)> {
        let Some(queue) = self.queues.get(&job.queue) else { return Vec::new() };
        let mut found = Vec::new();
        let never_fits = self.never_fits(job, queue).is_some();
        let mut shrink = |asked: u64, with: &dyn Fn(u64) -> (String, Job)| {
            let largest = |fits: &dyn Fn(&Job) -> bool| {
                let mut low = 0;
                let mut high = asked;
                while low + 1 < high {
                    let middle = low.midpoint(high);
                    if fits(&with(middle).1) { low = middle } else { high = middle }
                }
                Some(low).filter(|most| *most > 0)
            };
            let mut most = largest(&|job| self.fits_now(job, queue, preview));
            if most.is_none() && never_fits {
                most = largest(&|job| self.never_fits(job, queue).is_none());
            }
            found.extend(most.or(Some(asked / 2).filter(|half| *half > 0)).map(with));
        };
        let with = |demand, walltime| Job { spec: job.spec.what_if(demand, walltime), ..job.clone() };
        let reshaped = |change: &dyn Fn(&mut Demand)| {
            let mut demand = Demand::clone(&job.spec.demand);
            change(&mut demand);
            with(demand, job.spec.walltime)
        };

        // A minute is left for typing the change.
        let asked = job.walltime().unwrap_or(1 << 24);
        let step = if asked > 600 { 60 } else { 1 };
        if !job.spec.walltime.shrinks() && !never_fits {
            shrink(asked / step, &|steps| {
                let seconds = (steps - u64::from(step > 1 && steps > 1)) * step;
                let shorter = with(Demand::clone(&job.spec.demand), Walltime::Fixed(seconds));
                (format!("walltime={}", show_duration(seconds)), shorter)
            });
        }
        if let [chunk] = &job.spec.demand.chunks[..] {
            let what = if job.spec.resources.has(Resource::Nodes) { "nodes" } else { "chunks" };
            shrink(chunk.count.into(), &|count| {
                (
                    format!("{count} of its {} {what}", chunk.count),
                    reshaped(&|demand| demand.chunks[0].count = count as u32),
                )
            });
            for (position, term) in
                chunk.terms.iter().enumerate().filter(|(_, term)| term.role == pawl_model::attribute::Role::Takes)
            {
                let unit = match term.value {
                    Value::Size(size) if size.bytes >= 4 << 30 => 1 << 30,
                    Value::Size(_) => 1 << 20,
                    _ => 1,
                };
                shrink(term.value.amount().unwrap_or(0) / unit, &|units| {
                    let value = if unit > 1 {
                        Value::Size(pawl_model::value::Size::exact(units * unit))
                    } else {
                        term.value.with_amount(units)
                    };
                    let each = if chunk.count > 1 { " on each" } else { "" };
                    (
                        format!("{}={value}{each}", term.name),
                        reshaped(&|demand| demand.chunks[0].terms[position].value = value.clone()),
                    )
                });
            }
        }
        if job.spec.demand.exclusive {
            found.push(("nodes that it shares".into(), reshaped(&|demand| demand.exclusive = false)));
        }
        found
    }

    /// What jobs like this one could have at once, until each moment at which that shrinks.
    pub fn openings(&self, job: &Job, preview: &PassPreview) -> Vec<Opening> {
        let Some(queue) = self.queues.get(&job.queue) else { return Vec::new() };
        let request = JobRequest::new(*self, job, queue, &preview.backfill);
        let Ok(most) = request.allowance(self.now) else { return Vec::new() };
        let shorter = request.obstacles().into_iter().filter(|length| most.is_none_or(|most| *length < most));
        let mut openings = Vec::new();
        for length in [most].into_iter().chain(shorter.map(Some)) {
            let query = request.query(self.now, length);
            for (host, room) in self.hosts.open().filter_map(|host| Some((host, query.room(host).ok()?))) {
                let opening = Opening {
                    node: host.node.name.clone(),
                    cpus: room.left(Resource::Ncpus),
                    memory: room.left(Resource::Mem),
                    until: length.map(|seconds| self.now + seconds as Time),
                };
                if opening.cpus > 0 {
                    openings.push(opening);
                }
            }
        }
        openings
    }
}
