//! What a job asked for against what it used, and a better request for next time.

use crate::format::{size, span};
use crate::records::JobRecord;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{ExceededLimit, Job, Outcome, Usage};
use pawl_model::message::{JobQuery, JobView, Situation, Target};
use pawl_model::value::{Size, Value, show_duration};
use pawl_wire::{Client, ClientError};
use serde::Serialize;
use std::sync::Arc;

/// A shorter run says little about how busy its CPUs and GPUs are.
const SHORTEST_MEANINGFUL_MS: u64 = 30_000;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub least: u64,
    pub median: u64,
    pub most: u64,
}

impl Spread {
    fn of(values: impl Iterator<Item = u64>) -> Option<Self> {
        let mut values: Vec<u64> = values.collect();
        values.sort_unstable();
        Some(Self { least: *values.first()?, median: values[values.len() / 2], most: *values.last()? })
    }
}

/// One resource. Time is in seconds, memory in bytes, and CPUs and GPUs in hundredths of one that is always busy.
#[derive(Debug, Serialize)]
pub struct ResourceUsage {
    pub resource: &'static str,
    pub asked: Option<u64>,
    /// Over an array's elements. For one job, all three are the same.
    pub used: Option<Spread>,
}

impl ResourceUsage {
    pub fn show(&self, amount: u64) -> String {
        match self.resource {
            "walltime" => span(amount),
            "memory" => size(amount),
            _ => (amount as f64 / 100.0).to_string(),
        }
    }

    /// Of what was asked for, in per cent.
    pub fn efficiency(&self) -> Option<u64> {
        self.used?.median.saturating_mul(100).checked_div(self.asked?)
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub job: JobRecord,
    pub resources: Vec<ResourceUsage>,
    /// Options of `qsub` for next time, where they differ.
    pub better_request: Option<String>,
    pub advice: Vec<String>,
    /// As `-J` takes them.
    pub failed_indices: Option<String>,
    pub deleted_indices: Option<String>,
}

/// A job or an array, with those of the array's elements that have records of their own.
pub struct JobWithElements {
    pub whole: JobView,
    pub elements: Vec<Arc<Job>>,
}

impl JobWithElements {
    pub fn fetch(client: &mut Client, id: JobId) -> Result<Self, ClientError> {
        let query = JobQuery { targets: vec![Target::Job(id.into())], elements: true, ..JobQuery::default() };
        let mut views = client.jobs_in_any_state(query)?.into_iter().map(|entry| entry.found);
        let whole = views.next().ok_or_else(ClientError::misunderstanding)??;
        Ok(Self { whole, elements: views.flatten().map(|view| view.job).collect() })
    }

    fn indices(&self, is_wanted: impl Fn(Situation) -> bool) -> IndexSet {
        self.elements.iter().filter(|job| is_wanted(Situation::of(job))).filter_map(|job| job.id.index).collect()
    }

    pub fn failed(&self) -> IndexSet {
        self.indices(|situation| {
            situation.is_final() && !matches!(situation, Situation::Succeeded | Situation::Deleted)
        })
    }

    /// The deleted elements. They are found by elimination, since one that was deleted before it ran has no record.
    pub fn deleted(&self) -> IndexSet {
        let Some(array) = &self.whole.job.array else { return IndexSet::default() };
        let mut rest = array.shown();
        rest.take(&array.pending());
        rest.take(&self.indices(|situation| situation != Situation::Deleted));
        rest
    }
}

fn rounded_up(amount: u64, step: u64) -> u64 {
    amount.div_ceil(step).max(1).saturating_mul(step)
}

/// The request that the ended runs suggest, and the reasons for it.
struct Adviser<'a> {
    job: &'a Job,
    ended: Vec<&'a Job>,
    advice: Vec<String>,
}

impl Adviser<'_> {
    fn most(&self, of: impl Fn(Usage) -> u64) -> u64 {
        self.ended.iter().filter_map(|job| job.last_run()).map(|run| of(run.usage)).max().unwrap_or(0)
    }

    fn any(&self, holds: impl Fn(&Outcome) -> bool) -> bool {
        self.ended.iter().filter_map(|job| job.end()).any(|end| holds(&end.outcome))
    }

    /// Whether any run succeeded. Only then does the usage show what the job needs.
    fn is_complete(&self) -> bool {
        self.ended.iter().any(|job| Situation::of(job) == Situation::Succeeded)
    }

    fn walltime(&mut self) -> Option<u64> {
        let asked = self.job.walltime();
        let enough = rounded_up(self.most(|usage| usage.wall_ms) / 800, 300);
        let (better, why) = match asked {
            Some(asked) if self.any(|outcome| *outcome == Outcome::Exceeded(ExceededLimit::Walltime)) => {
                (rounded_up(2 * asked, 60), "It ran out of time; twice as much is a guess.")
            }
            _ if self.is_complete() && asked.is_none_or(|asked| asked > enough + enough / 2) => {
                (enough, "A walltime close to the run time lets it start sooner, in the gaps between larger jobs.")
            }
            _ => return None,
        };
        self.advice.push(why.into());
        Some(better)
    }

    fn memory(&mut self, asked: Option<u64>) -> Option<u64> {
        let peak = self.most(|usage| usage.memory);
        let enough = rounded_up(peak.saturating_add(peak / 4), 128 << 20);
        let (better, why) = match asked {
            _ if self.any(|outcome| matches!(outcome, Outcome::OutOfMemory(_))) => {
                (asked.unwrap_or(peak).saturating_mul(2), "It ran out of memory; twice as much is a guess.")
            }
            Some(asked) if self.is_complete() && peak > 0 && asked / 2 >= enough => {
                (enough, "It left most of its memory unused, which others then could not have.")
            }
            _ => return None,
        };
        self.advice.push(why.into());
        Some(better)
    }

    /// How many CPUs or GPUs were busy on average, if that is at most half of those asked for.
    fn busy(&self, asked: u64, time: impl Fn(Usage) -> u64) -> Option<u64> {
        let busy = self.most(|usage| time(usage).saturating_mul(10).div_ceil(usage.wall_ms.max(1).saturating_mul(11)));
        Some(busy).filter(|busy| {
            self.is_complete()
                && self.most(|usage| usage.wall_ms) >= SHORTEST_MEANINGFUL_MS
                && 2 * busy <= asked
                && asked > 0
        })
    }

    fn request(&mut self, record: &JobRecord) -> Option<String> {
        let walltime = self.walltime();
        let memory = self.memory(record.memory);
        let cpus =
            self.busy(record.cpus, |usage| usage.cpu_ms).map(|busy| busy.max(1)).filter(|busy| *busy < record.cpus);
        if let Some(cpus) = cpus {
            self.advice.push(format!("It kept no more than {cpus} of its {} CPUs busy, on average.", record.cpus));
        }
        if self.busy(record.gpus, |usage| usage.gpu_ms).is_some() {
            self.advice.push("Its GPUs were idle for more than half of the time.".into());
        }
        // The usage is a sum, so it can be shared out only among equal chunks. A chunk with several ranks keeps its CPUs.
        let select = match &self.job.spec.demand.chunks[..] {
            [chunk] if memory.is_some() || (cpus.is_some() && chunk.ranks() <= 1) => {
                let mut chunk = chunk.clone();
                let count = u64::from(chunk.count.max(1));
                let cpus =
                    cpus.filter(|_| chunk.ranks() <= 1).map(|cpus| ("ncpus", Value::count(cpus.div_ceil(count))));
                let changes =
                    Vec::from_iter(cpus.into_iter().chain(
                        memory.map(|bytes| ("mem", Value::Size(Size::exact(rounded_up(bytes / count, 1 << 20))))),
                    ));
                chunk.terms.retain(|term| changes.iter().all(|(name, _)| **name != *term.name));
                Some(format!(
                    "-l select={chunk}{}",
                    changes.iter().map(|(name, value)| format!(":{name}={value}")).collect::<String>()
                ))
            }
            _ => None,
        };
        select
            .into_iter()
            .chain(walltime.map(|seconds| format!("-l walltime={}", show_duration(seconds))))
            .reduce(|all, more| format!("{all} {more}"))
    }
}

impl Report {
    pub fn of(family: &JobWithElements, server: &str) -> Self {
        let whole = &*family.whole.job;
        let job = JobRecord::of(&family.whole, server, pawl_host::now());
        let ran = family
            .elements
            .iter()
            .map(|job| &**job)
            .filter(|job| job.end().is_some())
            .chain([whole])
            .filter(|job| job.last_run().is_some());
        let row = |resource, asked, of: fn(Usage) -> u64| ResourceUsage {
            resource,
            asked,
            used: Spread::of(ran.clone().filter_map(Job::last_run).map(|run| of(run.usage))),
        };
        let mut resources = vec![
            row("walltime", job.walltime, |usage| usage.wall_ms.div_ceil(1000)),
            row("cpus", Some(job.cpus * 100), |usage| usage.cpu_ms.saturating_mul(100) / usage.wall_ms.max(1000)),
            row("memory", job.memory, |usage| usage.memory),
        ];
        if job.gpus > 0 {
            resources.push(row("gpus", Some(job.gpus * 100), |usage| {
                usage.gpu_ms.saturating_mul(100) / usage.wall_ms.max(1000)
            }));
        }
        let mut adviser =
            Adviser { job: whole, ended: ran.filter(|job| job.end().is_some()).collect(), advice: Vec::new() };
        let [failed_indices, deleted_indices] =
            [family.failed(), family.deleted()].map(|indices| (!indices.is_empty()).then(|| indices.to_string()));
        Self {
            better_request: adviser.request(&job),
            advice: adviser.advice,
            job,
            resources,
            failed_indices,
            deleted_indices,
        }
    }
}
