//! What the agent knows of each attempt on this node.

use crate::host::gpus::{GpuClaim, GpuInventory, GpuLoad};
use crate::host::memory::{JobCgroup, Promises};
use pawl_host::oom::KillOrder;
use pawl_model::Name;
use pawl_model::attribute::Edit;
use pawl_model::job::{Limits, RunId};
use pawl_model::message::{Control, Launch, LocalAllocation};
use pawl_model::node::{Key, Peer};
use pawl_model::value::Resources;
use pawl_protocol::{Attempt, Attempts};
use pawl_shepherd::cgroup::Folder;
use pawl_shepherd::file_server::{FileAccess, Scope};
use pawl_shepherd::record::LaunchTimes;
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};
use std::time::{Instant, SystemTime};
use tokio::sync::mpsc::UnboundedSender;

/// Who may reach into a run, and where else it runs.
#[derive(Default)]
pub struct Grant {
    user: Name,
    is_root: bool,
    pub secret: Key,
    pub nodes: Vec<Peer>,
    pub knows_all_nodes: bool,
}

#[derive(Default)]
pub struct Run {
    pub full_id: String,
    grant: Grant,
    pub shepherd: Option<UnboundedSender<ToShepherd>>,
    /// All the resources of a job whose shepherd is of Pawl 0.1.
    pub old_resources: Option<Resources>,
    pub allocation: LocalAllocation,
    /// The kernel's numbers for the CPUs that it is pinned to.
    pub cpus: Vec<u32>,
    pub cgroup: Option<Folder>,
    pub gpus: GpuClaim,
    gpus_sampled_at: Option<Instant>,
    /// What its dead shepherd left has been killed and removed.
    pub is_cleared: bool,
    /// It is not cleared yet, since this machine may be a copy of the one that still runs it.
    pub awaits_acceptance: bool,
    pub is_suspended: bool,
    /// The hosts that it has given back.
    pub released: Vec<Name>,
    /// What its shepherd last said that hooks have put in `resources_used`.
    pub used_by_hooks: Vec<Edit>,
    pub times: Option<LaunchTimes>,
    /// The least `mem` that the node's jobs have had together since this one was launched. It is 0 for a job that an
    /// earlier agent launched.
    pub least_promised: u64,
    /// For a job in the pool: when more than that was last seen to be promised.
    pub share_shrunk_at: Option<Instant>,
}

#[derive(Default)]
pub struct Runs(pub Attempts<Run>);

impl Run {
    /// An attempt whose record does not say what the job is.
    pub fn unknown(id: RunId) -> Attempt<Self> {
        Attempt { own: Self { full_id: id.job.to_string(), ..Self::default() }, ..Attempt::default() }
    }

    pub fn of(launch: &Launch, cgroup: Option<Folder>) -> Attempt<Self> {
        let grant = Grant {
            user: launch.user.clone(),
            is_root: launch.is_root,
            secret: launch.secret,
            nodes: launch.nodes.clone(),
            knows_all_nodes: launch.nodes.len() == launch.node_rank.node_count,
        };
        let usage = launch.resumes.as_ref().map(|image| image.usage).unwrap_or_default();
        let own = Self {
            full_id: launch.full_id.clone(),
            grant,
            allocation: launch.allocation.clone(),
            cgroup,
            gpus: GpuClaim::of(&launch.allocation),
            gpus_sampled_at: Some(Instant::now()),
            ..Self::default()
        };
        Attempt { usage, own, ..Attempt::default() }
    }

    fn is_in_pool(&self) -> bool {
        self.allocation.promised_memory().is_none()
    }
}

impl Runs {
    /// None once the run has ended, and for one whose secret was lost with its record.
    pub fn grant(&self, id: RunId) -> Option<&Grant> {
        self.0.get(&id).filter(|run| run.end.is_none() && !run.own.grant.user.is_empty()).map(|run| &run.own.grant)
    }

    /// A user's runs that have not ended.
    pub fn of(&self, user: &str) -> impl Iterator<Item = (RunId, &Grant)> {
        self.0.keys().filter_map(|id| Some((*id, self.grant(*id)?))).filter(move |(_, grant)| *grant.user == *user)
    }

    /// Whether every end is on disk: on the server's if that is there to be told, else on this one.
    pub fn are_settled(&self, has_server: bool) -> bool {
        self.0.values().all(|run| !has_server && (run.end.is_some() || run.own.awaits_acceptance))
    }

    pub fn users(&self) -> impl Iterator<Item = &Name> {
        self.0.values().map(|run| &run.own.grant.user)
    }

    pub fn log_access(&self, id: RunId) -> Option<FileAccess> {
        let Grant { user, is_root, .. } = self.grant(id)?;
        let process = self.0.get(&id)?.process.as_ref()?;
        let mut paths = vec![process.output.clone(), process.error.clone()];
        paths.dedup();
        Some(FileAccess { user: user.clone(), is_root: *is_root, scope: Scope::Logs(paths) })
    }

    fn live(&self) -> impl Iterator<Item = (RunId, &Run)> {
        self.0.iter().filter(|(_, run)| run.end.is_none()).map(|(id, run)| (*id, &run.own))
    }

    /// The CPUs of running jobs, but for those that `id` runs on itself. A job that asks for none may use any, and holds none.
    pub fn cpus_of_others(&self, id: RunId) -> BTreeSet<u32> {
        let holders = || self.live().filter(|(_, run)| !run.is_suspended && !run.allocation.cpus.is_empty());
        let own = holders().find(|(holder, _)| *holder == id).map_or(&[][..], |(_, run)| &run.cpus);
        holders().flat_map(|(_, run)| &run.cpus).copied().filter(|cpu| !own.contains(cpu)).collect()
    }

    pub fn promises(&self) -> Promises {
        let mut promises = Promises::default();
        for (_, run) in self.live() {
            let sum = if run.is_suspended { &mut promises.suspended } else { &mut promises.running };
            *sum = sum.saturating_add(run.allocation.promised_memory().unwrap_or(0));
        }
        promises
    }

    /// `ending` still counts as running.
    pub fn note_shrunk_shares(&mut self, ending: RunId) {
        let promised = self.promises().total();
        let freed = self.0.get(&ending).and_then(|run| run.own.allocation.promised_memory()).unwrap_or(0);
        for run in self.0.values_mut().map(|run| &mut run.own) {
            if run.is_in_pool() && promised > run.least_promised {
                run.share_shrunk_at = Some(Instant::now());
            }
            run.least_promised = run.least_promised.min(promised.saturating_sub(freed));
        }
    }

    pub fn has_job_in_pool(&self) -> bool {
        self.live().any(|(_, run)| run.is_in_pool())
    }

    pub fn cgroups(&self) -> Vec<JobCgroup> {
        self.live()
            .filter_map(|(id, run)| Some(JobCgroup { id, folder: run.cgroup.clone()?, is_in_pool: run.is_in_pool() }))
            .collect()
    }

    /// For a job of this user's that is launched now.
    pub fn launch_times(&self, user: &str) -> LaunchTimes {
        let launched = SystemTime::now();
        let others = self.live().filter(|(_, run)| *run.grant.user == *user).filter_map(|(_, run)| run.times);
        let owner_busy_since = others.map(|times| times.owner_busy_since).fold(launched, SystemTime::min);
        LaunchTimes { launched, owner_busy_since }
    }

    pub fn note_suspension(&mut self, id: RunId, control: &Control) {
        if let Control::Suspend | Control::Resume = control
            && let Some(run) = self.0.get_mut(&id)
        {
            run.own.is_suspended = matches!(control, Control::Suspend);
        }
    }

    /// Each such order names all the hosts so far, unless it is from a server that has lost some.
    pub fn note_release(&mut self, id: RunId, control: &Control) {
        if let Control::Unlist(hosts) = control
            && let Some(run) = self.0.get_mut(&id).filter(|run| hosts.len() > run.own.released.len())
        {
            run.own.released.clone_from(hosts);
        }
    }

    pub fn releases(&self) -> Vec<(RunId, Vec<Name>)> {
        let shrunk = self.0.iter().filter(|(_, run)| !run.own.released.is_empty());
        shrunk.map(|(id, run)| (*id, run.own.released.clone())).collect()
    }

    pub fn use_gpus(&self) -> bool {
        !self.gpu_claims(None).is_empty()
    }

    /// Of the attempts that have GPUs and have not ended.
    pub fn gpu_claims(&self, except: Option<RunId>) -> Vec<&GpuClaim> {
        let others = self.live().filter(|(id, _)| Some(*id) != except);
        others.map(|(_, run)| &run.gpus).filter(|claim| !claim.numbers.is_empty()).collect()
    }

    /// A GPU has one job at a time, so all its load is that job's.
    pub fn count_gpu_usage(&mut self, gpus: &GpuInventory, loads: &HashMap<Name, GpuLoad>) {
        for run in self.0.values_mut().filter(|run| run.end.is_none()) {
            let ids = gpus.ids_of(&run.own.gpus);
            let own = || ids.iter().filter_map(|id| loads.get(id));
            let percent: u64 = own().map(|load| load.percent).sum();
            let bytes: u64 = own().map(|load| load.bytes).sum();
            let elapsed =
                run.own.gpus_sampled_at.replace(Instant::now()).map_or(0, |last| last.elapsed().as_millis() as u64);
            run.usage.gpu_ms += elapsed * percent / 100;
            run.usage.gpu_memory = run.usage.gpu_memory.max(bytes);
        }
    }

    /// Whether its cgroup is there for others to join.
    pub fn has_begun(&self, id: RunId) -> bool {
        self.0.get(&id).is_some_and(|run| run.process.is_some())
    }

    /// Each process is a number and a start time. They are confined by the time that this returns.
    pub fn adopt(&self, id: RunId, processes: Vec<(i32, u64)>) -> std::io::Result<()> {
        let is_same = |(pid, start): &&(i32, u64)| {
            procfs::process::Process::new(*pid)
                .and_then(|process| process.stat())
                .is_ok_and(|stat| stat.starttime == *start)
        };
        let Some(run) = self.0.get(&id).map(|run| &run.own) else { return Ok(()) };
        let order = if run.is_in_pool() { KillOrder::First } else { KillOrder::Usual };
        for (pid, _) in processes.iter().filter(is_same) {
            order.apply_to(*pid as u32);
            if let Some(folder) = &run.cgroup {
                folder.open().admit(*pid)?;
            }
        }
        self.control(id, Control::Adopt(processes));
        Ok(())
    }

    pub fn ids(&self) -> Vec<RunId> {
        self.0.keys().copied().collect()
    }

    pub fn control(&self, id: RunId, control: Control) {
        let Some(run) = self.0.get(&id) else { return };
        let Some(shepherd) = &run.own.shepherd else { return };
        let _ = shepherd.send(match (control, &run.own.old_resources) {
            // A shepherd of Pawl 0.1 hangs up at an order that it does not know.
            (Control::Deadline(_) | Control::Expire | Control::StartFailed | Control::Unlist(_), Some(_)) => return,
            (Control::UsedByHooks(_), Some(_)) => return,
            (Control::Limits(limits), Some(resources)) => ToShepherd::Limits(with_limits(resources, limits)),
            (control, _) => ToShepherd::Control(control),
        });
    }
}

#[derive(Serialize)]
pub enum ToShepherd {
    /// `Control::Limits` as a shepherd of Pawl 0.1 needs it. That one replaces all the job's resources with this list,
    /// and finds the job's own epilogue there.
    Limits(Resources),
    #[serde(untagged)]
    Control(Control),
}

fn with_limits(resources: &Resources, mut limits: Limits) -> Resources {
    // Such a shepherd takes zero for no limit.
    if [limits.walltime, limits.cpu_time, limits.process_cpu_time].contains(&Some(0)) {
        limits.walltime = Some(1);
    }
    let old = Resources::from(Limits::from(resources.clone()));
    let new = Resources::from(limits);
    let mut resources = resources.clone();
    for (name, _) in old.iter().filter(|(name, _)| !new.has(name)) {
        resources.remove(name);
    }
    for (name, value) in new.iter().filter(|(name, value)| old.get(name) != Some(value)) {
        resources.set(name.clone(), value.clone());
    }
    resources
}
