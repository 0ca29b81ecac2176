//! Taking in the jobs that ended under another batch system.

use crate::Turn;
use pawl_model::access::{Identity, Rank};
use pawl_model::attribute::{Object, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{AllocatedChunk, Array, Crew, End, Job, Payer, Phase, Run, State};
use pawl_model::message::{Caller, Change, ImportedJob, Reply};
use pawl_model::site::{Balance, PastRun};
use pawl_model::value::Value;
use pawl_model::{Name, bounds};
use std::sync::Arc;

/// No cluster has numbered so many jobs, and no clock has shown such a time.
const BEYOND: i64 = 1 << 40;

impl Turn<'_> {
    /// Only what enters the history counts as usage, so that taking a job in twice changes nothing.
    pub(crate) fn inherit(&mut self, caller: &Caller, relics: &[ImportedJob]) -> Result<Reply, Fault> {
        self.cluster.require(caller, Rank::Manager, "import jobs")?;
        bounds::check("the number of jobs", relics.len(), bounds::PAGE)?;
        let refusals =
            relics.iter().enumerate().filter_map(|(position, relic)| Some((position, self.inherit_one(relic).err()?)));
        Ok(Reply::Acted(refusals.collect()))
    }

    fn inherit_one(&mut self, relic: &ImportedJob) -> Result<(), Fault> {
        self.check_relic(relic)?;
        let job = Arc::new(self.revive(relic));
        if self.cluster.next_number <= relic.id.number {
            self.cluster.next_number = relic.id.number;
            self.take_number();
        }
        if let Some(run) = job.last_run() {
            let decay = self.cluster.policy.decay;
            let rate = self.cluster.policy.rate(&job, &self.cluster.server);
            let at_end = Balance {
                usage: Balance { usage: 0.0, at: run.started, rate }.usage_at(relic.ended, decay),
                at: relic.ended,
                rate: 0,
            };
            self.charge(Payer::of(&job), at_end.usage_at(self.now.unix, decay));
            let cpus = run.shares.iter().map(|share| share.cpus.len() as u64).sum();
            self.remember(
                &job.owner.user,
                PastRun((relic.ended - relic.started) as u64, job.walltime().unwrap_or(0), cpus),
            );
        }
        self.ended.insert(job.id, Some(job.clone()));
        self.out.changes.push(Change::Job(job));
        Ok(())
    }

    fn check_relic(&self, relic: &ImportedJob) -> Result<(), Fault> {
        let is_name = |name: &Name| (1..=bounds::NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        let is_sound = [0, relic.created, relic.eligible, relic.started, relic.ended, BEYOND].is_sorted()
            && relic.id.number < BEYOND as u64
            && [&relic.user, &relic.group, &relic.queue]
                .into_iter()
                .chain(relic.nodes.iter().map(|(node, _)| node))
                .all(is_name)
            && relic.nodes.iter().map(|(_, cpus)| u64::from(*cpus)).sum::<u64>() <= 64 * bounds::SLOTS
            && relic
                .elements
                .as_ref()
                .is_none_or(|(indices, failed)| *failed <= indices.len() && relic.id.index.is_none());
        let is_taken = match (self.find(relic.id.parent())?, relic.id.index) {
            (whole, None) => whole.is_some(),
            // Only an inherited job has no folder. An element that has no record yet is found with no run.
            (whole, Some(_)) => {
                whole.is_none_or(|whole| !whole.folder.is_empty())
                    || self.find(relic.id)?.is_none_or(|own| own.last_run().is_some())
            }
        };
        let is_too_old = relic.ended < self.now.unix.saturating_sub_unsigned(self.cluster.history_seconds());
        let obstacles = [
            (!is_sound, "its record makes no sense"),
            (is_too_old, "it is older than job_history_duration"),
            (is_taken, "the history has its number already"),
        ];
        obstacles.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, why)| Err(Fault::new(Cause::Invalid, why)))
    }

    fn revive(&self, relic: &ImportedJob) -> Job {
        let mut settings = Settings::default();
        for edit in &relic.edits {
            let _ = Object::Job
                .attribute(&edit.attribute)
                .and_then(|known| settings.apply(known, edit, &self.cluster.catalog));
        }
        let share = |(node, cpus): &(Name, u32)| AllocatedChunk {
            node: node.clone(),
            board_of: None,
            takes: [("ncpus", Value::count((*cpus).into()))].into_iter().collect(),
            cpus: (0..*cpus).collect(),
            gpus: Vec::new(),
            ranks: *cpus,
            threads: 1,
        };
        let shares: Vec<AllocatedChunk> = relic.nodes.iter().map(share).collect();
        // A request that means nothing here, as for the old nodes' properties, gives way to what the job was given.
        let asked = settings.resources("Resource_List");
        let compile = |asked| self.with_site(None, false, |site| site.compile(asked));
        let select = relic.nodes.iter().map(|(_, cpus)| format!("1:ncpus={cpus}")).collect::<Vec<_>>().join("+");
        let given = [("select", Value::text(select))]
            .into_iter()
            .chain(asked.get("walltime").map(|time| ("walltime", time.clone())))
            .collect();
        let demand = compile(asked).or_else(|_| compile(&given)).map(|(_, demand)| demand).unwrap_or_default();
        let run = (!shares.is_empty()).then(|| Run {
            crew: Crew::of(&shares),
            shares,
            started: relic.started,
            paused: 0,
            suspended_at: None,
            boot: Name::default(),
            reservation: None,
            phase: Phase::Active,
            process: None,
            usage: relic.usage,
            undelivered: None,
            is_vetted: true,
            rate: 0,
            is_yielding: false,
            checkpoints: (0, None),
        });
        let array = relic.elements.as_ref().map(|(indices, failed)| {
            let mut array = Box::new(Array::new(indices.clone()));
            array.take(None);
            array.started = indices.len();
            array.succeeded = indices.len() - failed;
            array.failed = *failed;
            array.began = Some(relic.started);
            array
        });
        let host = self.cluster.server.name.clone();
        Job {
            id: relic.id,
            turn: relic.id.number,
            owner: Arc::new(Identity {
                user: relic.user.clone(),
                host,
                groups: vec![relic.group.clone()],
                is_root: false,
            }),
            group: relic.group.clone(),
            queue: relic.queue.clone(),
            first_queue: relic.queue.clone(),
            folder: Name::default(),
            conventions: Default::default(),
            resources: asked.clone(),
            settings,
            demand: Arc::new(demand),
            holds: Default::default(),
            not_before: None,
            dependencies: Vec::new(),
            awaited: 0,
            created: relic.created,
            modified: relic.ended,
            queued: relic.created,
            eligible: Some(relic.eligible),
            attempts: run.is_some().into(),
            state: State::Ended(Box::new(End {
                at: relic.ended,
                outcome: relic.outcome.clone(),
                run,
                deleted_by: None,
            })),
            array,
            image: None,
            warnings: Vec::new(),
        }
    }
}
