//! From format 1, in which a job was a list of attributes, to format 2, in which it has a typed spec.
//!
//! Only the bodies of jobs and nodes change. The types here are theirs in format 1.

use crate::sql::{Database, sql};
use crate::{Result, body, changes, live};
use pawl_model::access::Identity;
use pawl_model::attribute::{JobKey, QosKey, QueueKey, Resource, ServerKey, Settings};
use pawl_model::id::{JobId, same_host};
use pawl_model::job::{
    AllocatedChunk, Allocation, Array, Caps, Conventions, Dependencies, End, Ending, Holds, Image, Job, JobSpec,
    MultiNode, Outcome, Phase, Process, Readiness, Run, ScriptEnd, Sister, SpecParts, State, Usage,
};
use pawl_model::node::{HostFacts, Node, NodeState, Reachability, Reason, Unavailability};
use pawl_model::request::{Demand, Spread};
use pawl_model::site::{Queue, Server};
use pawl_model::value::Resources;
use pawl_model::{Name, Time};
use serde::Deserialize;
use std::collections::HashMap;
use std::sync::Arc;

/// How many jobs are held in memory at a time.
const BATCH: i64 = 256;

#[derive(Deserialize)]
struct OldJob {
    id: JobId,
    turn: u64,
    /// A waiting job's owner and demand are stored before the rest.
    #[serde(default)]
    owner: Arc<Identity>,
    #[serde(default)]
    demand: Arc<Demand>,
    queue: Name,
    first_queue: Name,
    folder: Name,
    conventions: Conventions,
    settings: Settings,
    resources: Resources,
    #[serde(default)]
    holds: Holds,
    not_before: Option<Time>,
    #[serde(default)]
    dependencies: Dependencies,
    #[serde(default)]
    awaited: u32,
    created: Time,
    modified: Time,
    queued: Time,
    eligible: Option<Time>,
    #[serde(default)]
    attempts: u32,
    state: OldState,
    array: Option<Box<Array>>,
    image: Option<Box<Image>>,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
enum OldState {
    Waiting,
    Running(Box<OldRun>),
    Ended { at: Time, outcome: Outcome, run: Option<Box<OldRun>>, deleted_by: Option<Name> },
}

#[derive(Deserialize)]
struct OldRun {
    shares: Vec<AllocatedChunk>,
    started: Time,
    paused: Time,
    suspended_at: Option<Time>,
    boot: Name,
    reservation: Option<u64>,
    phase: Phase,
    process: Option<Process>,
    usage: Usage,
    crew: Option<OldCrew>,
    undelivered: Option<String>,
    is_vetted: bool,
    rate: u64,
    is_yielding: bool,
    checkpoints: (u32, Option<String>),
}

#[derive(Deserialize)]
struct OldCrew {
    sisters: Vec<OldSister>,
    first_usage: Usage,
    is_gathered: bool,
    result: Option<(Ending, Time)>,
    verdict: Option<Outcome>,
}

#[derive(Deserialize)]
struct OldSister {
    node: Name,
    readiness: Readiness,
    usage: Usage,
}

#[derive(Deserialize)]
struct OldNode {
    name: Name,
    position: u64,
    settings: Settings,
    offline: bool,
    facts: Option<HostFacts>,
    changed: Time,
    sickness: Option<String>,
    boards: Vec<Name>,
    board_of: Option<Name>,
}

/// The settings that bound a job that shrinks to fit. Format 1 looked at them only when it started one.
struct Site {
    server: Server,
    queues: HashMap<Name, Queue>,
}

impl Site {
    fn longest_walltime(&self, job: &OldJob) -> Option<u64> {
        let of_queue = self.queues.get(&job.queue).map(|queue| queue.settings.get(QueueKey::RESOURCES_MAX));
        let of_qos = job.demand.extras().qos.as_ref().and_then(|name| self.server.qos(name));
        let walltime = |maxima: &Resources| maxima.amount(Resource::Walltime);
        let of_site = of_queue.and_then(walltime).or(walltime(self.server.settings.get(ServerKey::RESOURCES_MAX)));
        [of_site, of_qos.and_then(|qos| walltime(qos.get(QosKey::RESOURCES_MAX)))].into_iter().flatten().min()
    }
}

pub fn convert(database: &(dyn Database + 'static)) -> Result<()> {
    let objects = |kind| sql!("SELECT body FROM objects WHERE kind = ?1", kind);
    for node in database.bodies(objects("node"))?.into_iter().map(node) {
        database.run(&[changes::object("node", node.name.as_bytes(), Some(&node))?])?;
    }
    let queues: Vec<Queue> = database.bodies(objects("queue"))?;
    let site = Site {
        server: database.bodies(objects("server"))?.pop().unwrap_or_default(),
        queues: queues.into_iter().map(|queue| (queue.name.clone(), queue)).collect(),
    };
    macro_rules! convert_table {
        ($table:literal) => {
            convert_jobs(
                database,
                &site,
                concat!(
                    "SELECT number, element, body FROM ",
                    $table,
                    " WHERE (number, element) > (?1, ?2) ORDER BY number, element LIMIT ?3"
                ),
                concat!("UPDATE ", $table, " SET body = ?3 WHERE number = ?1 AND element = ?2"),
            )
        };
    }
    convert_table!("jobs")?;
    convert_table!("history")
}

fn convert_jobs(
    database: &(dyn Database + 'static),
    site: &Site,
    select: &'static str,
    update: &'static str,
) -> Result<()> {
    let mut last = (-1, -1);
    loop {
        let mut updates = Vec::new();
        database.read(&sql!(select, last.0, last.1, BATCH), &mut |row| {
            last = (row[0].number()?, row[1].number()?);
            updates.push(sql!(update, last.0, last.1, live::encode(&job(decode(row[2].bytes()?)?, site))?));
            Ok(())
        })?;
        if updates.is_empty() {
            return Ok(());
        }
        database.run(&updates)?;
    }
}

fn decode(stored: &[u8]) -> Result<OldJob> {
    if stored.first() != Some(&live::IN_PARTS) {
        return body::decode(stored);
    }
    let (owner, demand, rest): (&[u8], &[u8], OldJob) = body::decode(stored)?;
    Ok(OldJob { owner: body::unpack(owner)?, demand: body::unpack(demand)?, ..rest })
}

#[expect(clippy::disallowed_methods, reason = "the job has been admitted, and keeps what it was given")]
fn job(old: OldJob, site: &Site) -> Job {
    let caps = Caps { walltime: site.longest_walltime(&old), ..Caps::default() };
    let mut as_written = old.settings;
    let mut resources = old.resources;
    let comment = as_written.remove(JobKey::COMMENT).and_then(|comment| comment.as_text().cloned());
    let mut granted_walltime = None;
    if resources.has(Resource::MinWalltime) {
        granted_walltime = resources.remove(Resource::Walltime).and_then(|walltime| walltime.amount());
        let mut asked = as_written.get(JobKey::RESOURCE_LIST).clone();
        if asked.remove(Resource::Walltime).is_some() {
            as_written.set(JobKey::RESOURCE_LIST, asked);
        }
    }
    let mut demand = old.demand;
    if let Some(image) = &old.image {
        tie_to_image(Arc::make_mut(&mut demand), &resources, &image.node);
    }
    let parts = SpecParts { as_written, resources, demand, caps, overridden_by: None };
    Job {
        id: old.id,
        queue_rank: old.turn,
        spec: Arc::new(JobSpec::assemble(&old.owner, parts)),
        owner: old.owner,
        queue: old.queue,
        first_queue: old.first_queue,
        folder: old.folder,
        conventions: old.conventions,
        holds: old.holds,
        not_before: old.not_before,
        dependencies: old.dependencies,
        awaited: old.awaited,
        awaits_hooks: false,
        awaits_victims: false,
        created: old.created,
        modified: old.modified,
        queued: old.queued,
        eligible: old.eligible,
        accrual: None,
        attempts: old.attempts,
        failure_history: None,
        state: match old.state {
            OldState::Waiting => State::Waiting,
            OldState::Running(old) => State::Running(Box::new(run(*old, granted_walltime))),
            OldState::Ended { at, outcome, run: old, deleted_by } => State::Ended(Box::new(End {
                at,
                outcome,
                run: old.map(|old| run(*old, granted_walltime)),
                deleted_by,
                is_from_restore: false,
            })),
        },
        array: old.array,
        image: old.image,
        explained_holds: Holds::NONE,
        comment,
        warnings: old.warnings,
    }
}

/// Format 1 bound a job to its checkpoint by naming the host in every chunk, which would outlast the checkpoint.
fn tie_to_image(demand: &mut Demand, resources: &Resources, host: &Name) {
    let requests = [Resource::Select, Resource::Nodes, Resource::Host].into_iter();
    let mut words = requests.filter_map(|request| resources.text(request)).flat_map(|text| text.split([':', '+', '=']));
    let has_asked_for_host = words.any(|word| same_host(word, host));
    if !has_asked_for_host && demand.chunks.iter().all(|chunk| chunk.get(Resource::Host).is_some()) {
        for chunk in &mut demand.chunks {
            chunk.terms.retain(|term| !Resource::Host.is(&term.name));
        }
        // Its own placement was overwritten. It has run on one host, so this one satisfies it.
        demand.spread = Spread::Pack;
    }
    demand.tie_to(Some(host.clone()));
}

fn run(old: OldRun, granted_walltime: Option<u64>) -> Run {
    let mut allocation = Allocation::new(old.shares);
    for old in old.crew.iter().flat_map(|crew| &crew.sisters) {
        if let Some(sister) = allocation.sister_mut(&old.node) {
            *sister = Sister { readiness: old.readiness, usage: old.usage };
        }
    }
    let multi_node = old.crew.map(|crew| MultiNode {
        release: None,
        may_have_released: false,
        first_host_usage: crew.first_usage,
        are_sisters_ready: crew.is_gathered,
        script_end: crew.result.map(|(ending, at)| ScriptEnd { ending, at }),
        sister_outcome: crew.verdict,
    });
    Run {
        allocation,
        started: old.started,
        granted_walltime,
        kill_delay: 0,
        paused: old.paused,
        suspended_at: old.suspended_at,
        released: Vec::new(),
        boot: old.boot,
        reservation: old.reservation,
        phase: old.phase,
        process: old.process,
        usage: old.usage,
        used_by_hooks: Default::default(),
        multi_node: multi_node.map(Box::new),
        undelivered: old.undelivered,
        is_exiting: false,
        is_output_disk_full: false,
        full_disk: None,
        awaits_hooks: !old.is_vetted,
        rate: old.rate,
        is_preempted: old.is_yielding,
        is_rerun_forced: false,
        checkpoint_tries: old.checkpoints.0,
        checkpoint_failure: old.checkpoints.1,
        may_have_ended: false,
        may_have_other_limits: false,
    }
}

/// Format 1 does not say who took a node offline.
fn node(old: OldNode) -> Node {
    let mut state = NodeState::new(Reachability::Unknown, old.changed);
    if old.offline {
        state.add(Reason {
            cause: Unavailability::Offline,
            detail: String::new(),
            by: Name::default(),
            since: old.changed,
        });
    }
    if let Some(detail) = old.sickness {
        state.add(Reason {
            cause: Unavailability::FailedHealthCheck,
            detail,
            by: old.name.clone(),
            since: old.changed,
        });
    }
    Node {
        name: old.name,
        position: old.position,
        settings: old.settings,
        state,
        facts: old.facts,
        vnodes: old.boards,
        parent_host: old.board_of,
        arrangement: Default::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_model::attribute::Role;
    use pawl_model::request::{Chunk, Term};
    use pawl_model::value::Value;

    #[test]
    fn a_job_names_its_checkpoints_host_only_if_it_asked_for_it() {
        for (select, names_host) in [("1:ncpus=1", false), ("1:host=n1", true)] {
            let terms = vec![Term { name: "host".into(), value: Value::text("n1"), role: Role::Needs }];
            let mut demand =
                Demand { chunks: vec![Chunk { count: 1, terms, properties: Vec::new() }], ..Demand::default() };
            tie_to_image(&mut demand, &[("select", Value::text(select))].into_iter().collect(), &"n1".into());
            assert_eq!(demand.mentions(Resource::Host), names_host);
            assert_eq!(demand.extras().image_host.as_deref(), Some("n1"));
        }
    }
}
