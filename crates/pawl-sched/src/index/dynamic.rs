//! The resources of `server_dyn_res`, whose amounts a site's scripts give, and the jobs that wait for them or hold them.
//!
//! A pass goes by the latest reading, however old. The core carries out a proposal only once a new reading has confirmed it.

use imbl::OrdMap;
use pawl_model::attribute::{Catalog, Role, SchedulerKey, Settings};
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::{Shortage, Wait};
use pawl_model::site::ResourceScript;
use pawl_model::value::Value;
use pawl_model::{Name, Time};

/// Seconds from a reading to the next, while jobs wait and nothing else calls for one.
const PERIOD: Time = 10;
/// A pass waits for a script for less than so many seconds, and goes on without the jobs that need a slower one.
const PATIENCE: Time = 2;
/// A reading that no pass has used within so many seconds confirms nothing.
const FRESHNESS: Time = 2;
const DEFAULT_ALARM: u64 = 30;
const DEFAULT_CHECKOUT: u64 = 30;

#[derive(Clone, Debug)]
struct Reading {
    /// Zero or false after a failure.
    value: Value,
    failure: Option<String>,
    asked: Time,
    answered: Time,
    /// A pass has come to its end with it.
    is_used: bool,
}

#[derive(Clone, Debug, Default)]
struct DynamicResource {
    command: Name,
    reading: Option<Reading>,
    running_since: Option<Time>,
    /// A job that asks for it has come or has let go since the script was last started.
    is_outdated: bool,
    /// The number of eligible jobs that ask for it.
    waiting: u64,
    /// The amount of each job that runs, by its start.
    holders: OrdMap<(Time, JobId), u64>,
    /// The reading may not show the holders that started from then on.
    unseen_from: Time,
    /// What those hold together.
    unseen: u128,
}

impl DynamicResource {
    fn held_from(&self, start: Time) -> u128 {
        self.holders.range((start, JobId::FIRST)..).map(|(_, amount)| u128::from(*amount)).sum()
    }

    fn count_unseen_from(&mut self, start: Time) {
        self.unseen_from = start;
        self.unseen = self.held_from(start);
    }

    fn fresh_reading(&self, now: Time) -> Option<&Reading> {
        self.reading.as_ref().filter(|reading| !reading.is_used && (0..=FRESHNESS).contains(&(now - reading.answered)))
    }

    fn is_slow(&self) -> bool {
        self.reading.as_ref().is_some_and(|reading| reading.answered - reading.asked >= PATIENCE)
    }

    fn is_overdue(&self, now: Time) -> bool {
        self.running_since.is_some_and(|since| !(0..PATIENCE).contains(&(now - since)))
    }

    /// None unless jobs wait and the script does not run.
    fn next_reading(&self, now: Time) -> Option<Time> {
        if self.waiting == 0 || self.running_since.is_some() {
            return None;
        }
        let reading = self.reading.as_ref().filter(|reading| reading.answered <= now);
        Some(reading.map_or(now, |reading| reading.answered + PERIOD))
    }

    fn shortage(&self, name: &Name, wanted: &Value) -> Option<Wait> {
        let Reading { value: total, failure, .. } = self.reading.as_ref()?;
        let unseen = u64::try_from(self.unseen).unwrap_or(u64::MAX);
        let free = total.amount().map_or_else(|| total.clone(), |all| total.with_amount(all.saturating_sub(unseen)));
        let is_enough = match (&free, wanted) {
            (Value::List(has), Value::List(wanted)) => wanted.iter().any(|item| has.contains(item)),
            _ if wanted.amount().is_some() => free.amount() >= wanted.amount(),
            _ => free == *wanted,
        };
        if is_enough && failure.is_none() {
            return None;
        }
        let shortage = Shortage { resource: name.clone(), wanted: wanted.clone(), free, total: total.clone() };
        Some(Wait::DynamicResource { shortage: Box::new(shortage), failure: failure.clone() })
    }
}

fn wanted<'j>(job: &'j Job, name: &str) -> Option<&'j Value> {
    job.spec.resources.get(name).filter(|value| value.amount() != Some(0))
}

/// The readings are not stored.
#[derive(Clone, Debug, Default)]
pub struct DynamicResources {
    all: OrdMap<Name, DynamicResource>,
    /// In a forecast or a simulation, where no script runs.
    is_frozen: bool,
}

impl DynamicResources {
    /// Takes up the scheduler's settings. `jobs` are all the live ones, and are looked at only for a new command.
    pub fn follow<'j>(&mut self, scheduler: &Settings, jobs: impl Iterator<Item = &'j Job>) {
        let mut new = Self::default();
        let old = std::mem::take(&mut self.all);
        for (name, command) in scheduler.get(SchedulerKey::SERVER_DYN_RES).iter() {
            let Some(command) = command.as_text() else { continue };
            match old.get(name).filter(|known| known.command == *command) {
                Some(known) => self.all.insert(name.clone(), known.clone()),
                None => {
                    new.all.insert(name.clone(), DynamicResource { command: command.clone(), ..Default::default() })
                }
            };
        }
        if !new.all.is_empty() {
            for job in jobs {
                new.count(job, true);
            }
            self.all.extend(new.all);
        }
    }

    fn asked_for_by<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = (&'a Name, &'a DynamicResource)> {
        self.all.iter().filter(move |(name, _)| wanted(job, name).is_some())
    }

    /// Counts a job in or out.
    pub fn count(&mut self, job: &Job, is_present: bool) {
        if self.all.is_empty() {
            return;
        }
        for name in Vec::from_iter(self.asked_for_by(job).map(|(name, _)| name.clone())) {
            let Some(resource) = self.all.get_mut(&name) else { continue };
            if let Some(run) = job.running() {
                let amount = wanted(job, &name).and_then(Value::amount).unwrap_or(0);
                let unseen = if run.started >= resource.unseen_from { u128::from(amount) } else { 0 };
                if is_present {
                    resource.holders.insert((run.started, job.id), amount);
                    resource.unseen += unseen;
                } else {
                    resource.holders.remove(&(run.started, job.id));
                    resource.unseen -= unseen;
                    resource.is_outdated = true;
                }
            } else if job.is_eligible() && is_present {
                resource.waiting += 1;
                resource.is_outdated = true;
            } else if job.is_eligible() {
                resource.waiting -= 1;
            }
        }
    }

    /// What keeps a pass from proposing the job.
    pub(crate) fn wait(&self, job: &Job, now: Time) -> Option<Wait> {
        if self.all.is_empty() {
            return None;
        }
        let shortage = self.asked_for_by(job).find_map(|(name, resource)| resource.shortage(name, wanted(job, name)?));
        if shortage.is_some() || self.confirm(job, now) {
            return shortage;
        }
        let (name, late) =
            self.asked_for_by(job).find(|(_, resource)| resource.is_slow() || resource.is_overdue(now))?;
        Some(Wait::Script { resource: name.clone(), keeps_place: late.is_slow() })
    }

    /// Whether the readings are new enough for the job to start. Scripts differ in speed, so it is enough that one is
    /// fresh, and that the others came while that one was taken.
    pub fn confirm(&self, job: &Job, now: Time) -> bool {
        if self.is_frozen || self.all.is_empty() || self.asked_for_by(job).next().is_none() {
            return true;
        }
        self.asked_for_by(job).filter_map(|(_, resource)| resource.fresh_reading(now)).any(|fresh| {
            self.asked_for_by(job)
                .all(|(_, other)| other.reading.as_ref().is_some_and(|reading| reading.answered >= fresh.asked))
        })
    }

    /// The job's resources that have no fresh reading.
    pub fn stale_for(&self, job: &Job, now: Time) -> Vec<Name> {
        let stale = self.asked_for_by(job).filter(|(_, resource)| resource.fresh_reading(now).is_none());
        stale.map(|(name, _)| name.clone()).collect()
    }

    /// When scripts must next run for the jobs that wait, if nothing happens.
    pub fn next_reading(&self, now: Time) -> Option<Time> {
        self.all.values().filter_map(|resource| resource.next_reading(now)).min().filter(|_| !self.is_frozen)
    }

    /// The resources to read now. The period is kept for all together, so that a job finds those that it needs confirmed
    /// at one time.
    pub fn due(&self, now: Time) -> Vec<Name> {
        let is_time = self.next_reading(now).is_some_and(|time| time <= now);
        let is_due = |resource: &DynamicResource| resource.waiting > 0 && (is_time || resource.is_outdated);
        self.all.iter().filter(|(_, resource)| is_due(resource)).map(|(name, _)| name.clone()).collect()
    }

    /// The script to run. None if it runs already.
    pub fn ask(&mut self, name: &Name, scheduler: &Settings, now: Time) -> Option<ResourceScript> {
        if self.is_frozen {
            return None;
        }
        let resource = self.all.get_mut(name).filter(|resource| resource.running_since.is_none())?;
        resource.running_since = Some(now);
        resource.is_outdated = false;
        let alarm = scheduler.get(SchedulerKey::SERVER_DYN_RES_ALARM).unwrap_or(DEFAULT_ALARM);
        Some(ResourceScript {
            resource: name.clone(),
            command: resource.command.clone(),
            alarm: (alarm > 0).then_some(alarm),
        })
    }

    /// `output` is the script's first line, or why it has none.
    pub fn answer(
        &mut self,
        script: &ResourceScript,
        output: Result<String, String>,
        scheduler: &Settings,
        catalog: &Catalog,
        now: Time,
    ) {
        let Some(resource) = self.all.get_mut(&script.resource).filter(|own| own.command == script.command) else {
            return;
        };
        let Some(asked) = resource.running_since.take().map(|since| since.min(now)) else { return };
        let (value, failure) = match output.and_then(|line| script.value(&line, catalog)) {
            Ok(value) => (value, None),
            Err(why) => (script.nothing(catalog), Some(format!("{} {why}", script.program()))),
        };
        resource.reading = Some(Reading { value, failure, asked, answered: now, is_used: false });
        // With the flag `q`, the script gives what all jobs may have together.
        let is_total = catalog.role(&script.resource) == Role::Pooled;
        let checkout = scheduler.get(SchedulerKey::SERVER_DYN_RES_CHECKOUT).unwrap_or(DEFAULT_CHECKOUT);
        resource.count_unseen_from(if is_total { Time::MIN } else { asked - checkout as Time });
    }

    /// The next pass needs new readings.
    pub fn end_pass(&mut self) {
        for name in Vec::from_iter(self.all.keys().cloned()) {
            if let Some(reading) = self.all.get_mut(&name).and_then(|resource| resource.reading.as_mut()) {
                reading.is_used = true;
            }
        }
    }

    /// From now on no script runs, and the amounts change only as jobs start and end. A resource that has not been read
    /// holds no job back.
    pub fn freeze(&mut self) {
        self.is_frozen = true;
        for name in Vec::from_iter(self.all.keys().cloned()) {
            let Some(resource) = self.all.get_mut(&name) else { continue };
            let seen = u64::try_from(resource.held_from(Time::MIN) - resource.unseen).unwrap_or(u64::MAX);
            if let Some(reading) = &mut resource.reading
                && let Some(amount) = reading.value.amount()
            {
                reading.value = reading.value.with_amount(amount.saturating_add(seen));
            }
            resource.count_unseen_from(Time::MIN);
        }
    }

    /// The resources whose scripts failed when they last ran, each with what went wrong.
    pub fn failures(&self) -> impl Iterator<Item = (&Name, &String)> {
        self.all.iter().filter_map(|(name, resource)| Some((name, resource.reading.as_ref()?.failure.as_ref()?)))
    }

    /// For the self-check: whether it counts the same jobs as one that was built anew.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.all.keys().eq(other.all.keys())
            && self.all.values().zip(other.all.values()).all(|(own, other)| {
                own.waiting == other.waiting
                    && own.holders == other.holders
                    && own.unseen == own.held_from(own.unseen_from)
            })
    }
}
