//! From attributes and resources, which have been checked, to the fields of a spec.

use super::{Execution, JobKind, JobSpec, Mail, MailPoints, Sandbox, Scheduling, Walltime};
use crate::Name;
use crate::access::Identity;
use crate::attribute::{AttributeKey, JobKey, Resource, Settings, key};
use crate::job::{CheckpointPolicy, DEFAULT_PROJECT, Files, Limits, Payer, StdStream, StreamFile};
use crate::request::Demand;
use crate::value::{Resources, Size, Staging, Value};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct SpecParts {
    pub as_written: Settings,
    /// `Resource_List` with its defaults.
    pub resources: Resources,
    pub demand: Arc<Demand>,
    pub caps: Caps,
    pub overridden_by: Option<Name>,
}

/// What the site's maxima and defaults leave a job where its request is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caps {
    /// For a job that shrinks to fit.
    pub walltime: Option<u64>,
    pub memory_per_chunk: Option<u64>,
    pub inherited_memory: Option<Size>,
    pub virtual_memory: Option<u64>,
}

impl JobSpec {
    /// Checks nothing. Only `admit` calls this for a job that can run; `clippy.toml` keeps it so.
    pub fn assemble(owner: &Identity, parts: SpecParts) -> Self {
        let SpecParts { as_written, resources, demand, caps, overridden_by } = parts;
        Self {
            name: text(&as_written, JobKey::JOB_NAME).unwrap_or_else(|| "STDIN".into()),
            kind: if as_written.is_on(JobKey::INTERACTIVE) { JobKind::Interactive } else { JobKind::Batch },
            payer: Arc::new(payer(owner, &as_written)),
            demand,
            walltime: walltime(&resources, caps),
            scheduling: Arc::new(scheduling(&as_written, &resources)),
            execution: Arc::new(execution(&as_written, &resources, caps)),
            files: Arc::new(files(&as_written)),
            mail: Arc::new(mail(&as_written)),
            resources,
            overridden_by,
            as_written,
        }
    }

    /// What assembles to this spec again.
    pub fn parts(&self) -> SpecParts {
        let caps = Caps {
            walltime: if let Walltime::Shrinks { most, .. } = self.walltime { most } else { None },
            memory_per_chunk: self.execution.memory_per_chunk,
            inherited_memory: self.execution.inherited_memory,
            virtual_memory: self.execution.limits.virtual_memory,
        };
        SpecParts {
            as_written: self.as_written.clone(),
            resources: self.resources.clone(),
            demand: self.demand.clone(),
            caps,
            overridden_by: self.overridden_by.clone(),
        }
    }
}

/// It shares the text with the attribute.
fn text(written: &Settings, key: AttributeKey<key::Text>) -> Option<Name> {
    written.value(key)?.as_text().cloned()
}

fn payer(owner: &Identity, written: &Settings) -> Payer {
    let chosen = written
        .get(JobKey::GROUP_LIST)
        .first()
        .map(|entry| crate::access::without_host(entry, |group| owner.is_in_group(group)));
    Payer {
        user: owner.user.clone(),
        group: chosen.map(Name::from).or(owner.groups.first().cloned()).unwrap_or_default(),
        account: text(written, JobKey::ACCOUNT_NAME).unwrap_or_default(),
        project: text(written, JobKey::PROJECT).unwrap_or_else(|| DEFAULT_PROJECT.into()),
    }
}

fn walltime(resources: &Resources, caps: Caps) -> Walltime {
    let Some(least) = resources.amount(Resource::MinWalltime) else {
        return resources.amount(Resource::Walltime).map_or(Walltime::Unlimited, Walltime::Fixed);
    };
    let most = [resources.amount(Resource::MaxWalltime), caps.walltime].into_iter().flatten().min();
    Walltime::Shrinks { least, most: most.map(|most| most.max(least)) }
}

fn scheduling(written: &Settings, resources: &Resources) -> Scheduling {
    let tolerated = written.get(JobKey::TOLERATE_NODE_FAILURES);
    // The table bounds both priorities and the count of runs.
    Scheduling {
        priority: written.get(JobKey::PRIORITY).unwrap_or(0) as i16,
        system_priority: written.get(JobKey::SYSTEM_PRIORITY).unwrap_or(0) as i32,
        execution_time: written.get(JobKey::EXECUTION_TIME),
        soft_walltime: resources.amount(Resource::SoftWalltime),
        array_cap: written.get(JobKey::MAX_RUN_SUBJOBS),
        earlier_runs: written.get(JobKey::RUN_COUNT).unwrap_or(0) as u32,
        is_never_top_job: written.is_on(JobKey::TOPJOB_INELIGIBLE),
        wants_reservation: written.is_on(JobKey::CREATE_RESV_FROM_JOB),
        forbids_rerun: written.get(JobKey::RERUNABLE) == Some(false),
        is_fault_tolerant: written.is_on(JobKey::FAULT_TOLERANT) || tolerated == Some("all"),
        tolerates_failed_sisters: matches!(tolerated, Some("job_start" | "all")),
    }
}

fn execution(written: &Settings, resources: &Resources, caps: Caps) -> Execution {
    let limits = Limits::from(resources.clone());
    let sandbox = match written.get(JobKey::SANDBOX) {
        Some("PRIVATE") => Sandbox::Private,
        Some("O_WORKDIR") => Sandbox::SubmitFolder,
        _ if resources.get(Resource::Wd) == Some(&Value::Flag(true)) => Sandbox::SubmitFolder,
        _ => Sandbox::Home,
    };
    Execution {
        limits: Limits { walltime: None, virtual_memory: limits.virtual_memory.or(caps.virtual_memory), ..limits },
        memory_per_chunk: caps.memory_per_chunk,
        inherited_memory: caps.inherited_memory,
        kill_delay: written.get(JobKey::KILL_DELAY),
        checkpoint: written.get(JobKey::CHECKPOINT).and_then(CheckpointPolicy::parse).unwrap_or_default(),
        shells: written.get(JobKey::SHELL_PATH_LIST).to_vec(),
        sandbox,
        initial_folder: text(written, JobKey::INIT_WORK_DIR),
        umask: written.get(JobKey::UMASK).and_then(|mask| u32::from_str_radix(mask, 8).ok()),
        prologue: resources.text(Resource::Prologue).cloned(),
        epilogue: resources.text(Resource::Epilogue).cloned(),
        releases_nodes_on_stageout: written.is_on(JobKey::RELEASE_NODES_ON_STAGEOUT),
        altered_variables: written.get(JobKey::VARIABLE_LIST).to_vec(),
    }
}

fn files(written: &Settings) -> Files {
    let kept = written.get(JobKey::KEEP_FILES).unwrap_or_default();
    let removed = written.get(JobKey::REMOVE_FILES).unwrap_or_default();
    let file = |stream: StdStream| StreamFile {
        path: text(written, stream.path_key()),
        // `d` asks for direct writing, which is how Pawl always writes.
        is_kept_on_node: kept.contains(stream.letter()) && !kept.contains('d'),
        is_removed_on_success: removed.contains(stream.letter()),
    };
    let stagings =
        |key: AttributeKey<key::List>| written.get(key).iter().filter_map(|item| Staging::parse(item)).collect();
    Files {
        output: file(StdStream::Output),
        error: file(StdStream::Error),
        joined_into: match written.get(JobKey::JOIN_PATH) {
            Some("oe") => Some(StdStream::Output),
            Some("eo") => Some(StdStream::Error),
            _ => None,
        },
        stage_in: stagings(JobKey::STAGEIN),
        stage_out: stagings(JobKey::STAGEOUT),
    }
}

fn mail(written: &Settings) -> Mail {
    Mail {
        points: written.get(JobKey::MAIL_POINTS).map(MailPoints::from_letters).unwrap_or_default(),
        recipients: written.get(JobKey::MAIL_USERS).to_vec(),
    }
}
