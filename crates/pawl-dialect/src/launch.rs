//! What a job's attributes mean for its process: its variables, files and folder.

use pawl_model::job::{AllocatedChunk, CheckpointPolicy, Job, Payload, Run, Staging, split_host};
use pawl_model::message::{
    HostRanks, JobInfo, Launch, LocalAllocation, LocalScratch, NodeRank, OutputFile, Sink, StartIn,
};
use pawl_model::node::{Key, Node, Peer};
use pawl_model::site::{Queue, Server};
use pawl_model::value::Value;
use pawl_model::{Bytes, Dialect, Name};
use std::collections::HashMap;
use std::sync::Arc;

/// The variables that describe one job, which `qsub -V` inside that job must not hand on to another.
pub fn describes_a_job(name: &[u8]) -> bool {
    const NAMES: &str = "PBS_ARRAYID PBS_ARRAY_ID PBS_ARRAY_INDEX PBS_ENVIRONMENT PBS_GPUFILE PBS_JOBCOOKIE PBS_JOBDIR \
        PBS_JOBID PBS_JOBNAME PBS_MICFILE PBS_MOMPORT PBS_NODEFILE PBS_NODENUM PBS_NP PBS_NUM_NODES PBS_NUM_PPN PBS_QUEUE \
        PBS_TASKNUM PBS_VERSION PBS_VNODENUM PBS_WALLTIME PBS_LOCAL_SCRATCH_DIR PAWL_NODE OMPI_MCA_orte_default_hostfile \
        PRTE_MCA_prte_default_hostfile OMPI_MCA_plm_rsh_agent PRTE_MCA_plm_ssh_agent HYDRA_LAUNCHER_EXEC \
        I_MPI_HYDRA_BOOTSTRAP_EXEC OMPI_MCA_btl_vader_backing_directory OMPI_MCA_btl_sm_backing_directory";
    name.starts_with(b"PBS_O_") || NAMES.split(' ').any(|known| known.as_bytes() == name)
}

/// Telling each of more nodes than this about all the others would cost the square of their number.
const WIDEST_PARTY: usize = 256;

/// A run's nodes, worked out once for all their orders.
pub struct Roster {
    party: Vec<Peer>,
    seats: Vec<Seat>,
    positions: HashMap<Name, usize>,
    ranks: u64,
    host_ranks: Arc<[HostRanks]>,
}

#[derive(Default)]
struct Seat {
    shares: Vec<usize>,
    earlier_ranks: u64,
}

impl Roster {
    /// `party` is the run's nodes, in its order.
    pub fn new(run: &Run, party: Vec<Peer>) -> Self {
        let positions: HashMap<Name, usize> = run.nodes().cloned().zip(0..).collect();
        let mut seats = Vec::from_iter(party.iter().map(|_| Seat::default()));
        let mut ranks = 0;
        for (index, share) in run.shares.iter().enumerate() {
            let seat = &mut seats[positions[share.host()]];
            if seat.shares.is_empty() {
                seat.earlier_ranks = ranks;
            }
            seat.shares.push(index);
            ranks += u64::from(share.ranks);
        }
        Self { party, seats, positions, ranks, host_ranks: host_ranks(run.shares.iter()) }
    }

    fn shares<'a>(&'a self, run: &'a Run, position: usize) -> impl Iterator<Item = &'a AllocatedChunk> {
        self.seats[position].shares.iter().map(|index| &run.shares[*index])
    }
}

/// Chunks that follow each other on one host become one entry.
fn host_ranks<'a>(chunks: impl Iterator<Item = &'a AllocatedChunk>) -> Arc<[HostRanks]> {
    let mut list = Vec::<HostRanks>::new();
    for chunk in chunks {
        match list.last_mut() {
            Some(last) if last.host == *chunk.host() => {
                last.ranks += u64::from(chunk.ranks);
                last.gpus.extend(&chunk.gpus);
            }
            _ => {
                list.push(HostRanks { host: chunk.host().clone(), ranks: chunk.ranks.into(), gpus: chunk.gpus.clone() })
            }
        }
    }
    list.into()
}

/// What the server knows of where a job is to run.
pub struct Setting<'a> {
    pub server: &'a Server,
    /// The node that this order is for.
    pub node: &'a Name,
    pub roster: &'a Roster,
    pub host: Option<&'a Node>,
    pub queue: Option<&'a Queue>,
    /// Hooks on the node need all that is known of the job.
    pub has_hooks: bool,
    pub secret: Key,
    pub kill_delay: Option<u64>,
    /// The agent through which the node reaches a host's files, if it needs one.
    pub file_host: &'a dyn Fn(&str) -> Option<Name>,
}

/// None if the job is not running on that node.
pub fn launch(job: &Job, payload: &Payload, setting: &Setting) -> Option<Launch> {
    let server = &*setting.server.name;
    let roster = setting.roster;
    let position = *setting.roster.positions.get(setting.node)?;
    let run = job.running()?;
    let settings = &job.settings;
    let start_in = match (settings.text("sandbox"), settings.text("init_work_dir")) {
        (Some("PRIVATE"), _) => StartIn::Scratch,
        (_, Some(folder)) => StartIn::Folder(folder.into()),
        (Some("O_WORKDIR"), _) => StartIn::Folder(job.folder.to_string()),
        _ if job.resources.get("wd") == Some(&Value::Flag(true)) => StartIn::Folder(job.folder.to_string()),
        _ => StartIn::Home,
    };
    let is_told_all = position == 0 || roster.party.len() <= WIDEST_PARTY;
    let known: Vec<usize> = if is_told_all { (0..roster.party.len()).collect() } else { vec![0, position] };
    // A job that gives no count of ranks may start one on each of its CPUs.
    let counts_ranks = job.demand.mentions("mpiprocs");
    let slots = |share: &AllocatedChunk| if counts_ranks { share.ranks as usize } else { share.cpus.len().max(1) };
    Some(Launch {
        run: job.run_id(),
        full_id: job.full_id(server),
        user: job.owner.user.clone(),
        group: job.group.clone(),
        is_root: job.owner.is_root,
        nodes: known.iter().map(|position| roster.party[*position].clone()).collect(),
        position: if is_told_all { position } else { 1 },
        node_rank: NodeRank { rank: position, node_count: roster.party.len() },
        secret: setting.secret,
        is_interactive: settings.is_on("interactive"),
        program: if position == 0 { payload.program.clone() } else { Default::default() },
        shell: shell(job, run),
        variables: site_variables(setting.server)
            .chain(variables(job, run, payload, server, roster, position))
            .collect(),
        submit_folder: job.folder.clone(),
        start_in,
        output: sink(job, 'o', setting),
        error: sink(job, 'e', setting),
        holds_output: setting.server.settings.is_on("hold_output"),
        stage_in: stagings(job, "stagein", setting),
        stage_out: stagings(job, "stageout", setting),
        slots: known.iter().map(|position| roster.shares(run, *position).map(slots).sum()).collect(),
        umask: settings.text("umask").and_then(|mask| u32::from_str_radix(mask, 8).ok()).unwrap_or(0o077),
        limits: job.resources.clone().into(),
        prologue: job.resources.text("prologue").map(|path| path.to_string()),
        epilogue: job.resources.text("epilogue").map(|path| path.to_string()),
        resource_list: job.resources.joined(","),
        kill_delay: setting.kill_delay,
        ranks: if is_told_all { roster.host_ranks.clone() } else { host_ranks(roster.shares(run, position)) },
        allocation: allocation(job, &Vec::from_iter(roster.shares(run, position)), setting),
        info: JobInfo {
            name: job.name().into(),
            queue: job.queue.clone(),
            account: settings.text("Account_Name").unwrap_or_default().into(),
            attributes: setting
                .has_hooks
                .then(|| crate::hook::job(job, Some(payload), &setting.server.name, run.started).to_string()),
        },
        local_scratch: wants_local_scratch(payload).then(|| LocalScratch {
            mount: setting.server.settings.text("local_scratch").map(String::from),
            host: (setting.file_host)(&job.owner.host),
        }),
        checkpoints: checkpoints(job, run, setting),
        resumes: job.image.as_deref().filter(|image| image.node == *setting.node).cloned(),
    })
}

/// A job's own variables outrank these.
fn site_variables(server: &Server) -> impl Iterator<Item = (Bytes, Bytes)> {
    let pairs = server.settings.list("job_environment").iter().filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (Bytes::from(name), Bytes::from(value)))
}

fn wants_local_scratch(payload: &Payload) -> bool {
    let given = payload.variables.iter().rfind(|(name, _)| **name == b"PBS_LOCAL_SCRATCH");
    given.and_then(|(_, value)| pawl_model::value::parse_flag(str::from_utf8(value).ok()?)) == Some(true)
}

fn allocation(job: &Job, own: &[&AllocatedChunk], setting: &Setting) -> LocalAllocation {
    let shares = || own.iter();
    // A chunk that names no amount leaves the whole part without a limit.
    let sum = |name| {
        shares()
            .map(|share| share.takes.amount(name).filter(|bytes| *bytes > 0))
            .try_fold(0u64, |sum, more| Some(sum.saturating_add(more?)))
    };
    let size = |name| setting.host.and_then(|host| host.available(name)?.amount()).unwrap_or(0);
    LocalAllocation {
        cpus: shares().flat_map(|share| share.cpus.clone()).collect(),
        gpus: shares().flat_map(|share| share.gpus.clone()).collect(),
        memory: sum("mem"),
        virtual_memory: sum("vmem"),
        host_cpus: size("ncpus"),
        host_gpus: size("ngpus"),
        is_exclusive: setting.host.is_some_and(|host| host.gives_exclusively(job.demand.exclusive)),
        is_on_vnodes: shares().any(|share| share.board_of.is_some()),
    }
}

fn checkpoints(job: &Job, run: &Run, setting: &Setting) -> CheckpointPolicy {
    const USUAL_MINUTES: u64 = 30;
    let plan = job.checkpoint_plan();
    let least = setting.queue.and_then(|queue| queue.settings.amount("checkpoint_min"));
    let minutes = Some(plan.minutes.max(least.unwrap_or(0))).filter(|minutes| *minutes > 0).unwrap_or(USUAL_MINUTES);
    if run.crew.is_some() || job.settings.is_on("interactive") {
        CheckpointPolicy::default()
    } else {
        CheckpointPolicy { minutes, ..plan }
    }
}

fn stagings(job: &Job, attribute: &str, setting: &Setting) -> Vec<Staging> {
    let index = job.id.index.map_or("^array_index^".into(), |index| index.to_string());
    let host = |named: Name| (setting.file_host)(if *named == *"localhost" { &job.owner.host } else { &named });
    let items =
        job.settings.list(attribute).iter().filter_map(|item| Staging::parse(&item.replace("^array_index^", &index)));
    items.map(|staging| Staging { host: staging.host.and_then(host), ..staging }).collect()
}

/// The entry of `PATH[@HOST],...` for the job's first node, else the one for any.
fn shell(job: &Job, run: &Run) -> Option<String> {
    let list = job.settings.list("Shell_Path_List");
    let mut named = list.iter().filter_map(|entry| entry.rsplit_once('@'));
    let own = named.find(|(_, host)| pawl_model::id::same_host(host, run.first_node())).map(|(path, _)| path);
    own.or(list.iter().map(|entry| &**entry).find(|entry| !entry.contains('@'))).map(String::from)
}

fn variables(
    job: &Job,
    run: &Run,
    payload: &Payload,
    server: &str,
    roster: &Roster,
    position: usize,
) -> Vec<(Bytes, Bytes)> {
    let Seat { shares, earlier_ranks } = &roster.seats[position];
    let ranks = roster.ranks;
    let first = &run.shares[shares[0]];
    let mut own = vec![
        ("ENVIRONMENT", "BATCH".into()),
        ("PAWL_DIALECT", if job.conventions.rank_per_cpu { Dialect::Torque } else { Dialect::OpenPbs }.name().into()),
        ("NCPUS", first.threads.to_string()),
        ("PBS_ENVIRONMENT", if job.settings.is_on("interactive") { "PBS_INTERACTIVE" } else { "PBS_BATCH" }.into()),
        ("PBS_JOBID", job.full_id(server)),
        ("PBS_JOBNAME", job.name().into()),
        ("PBS_MOMPORT", "15003".into()),
        ("PBS_NODENUM", position.to_string()),
        ("PBS_NP", ranks.to_string()),
        ("PBS_NUM_NODES", roster.party.len().to_string()),
        ("PBS_NUM_PPN", first.ranks.to_string()),
        ("PBS_O_HOST", job.owner.host.to_string()),
        ("PBS_O_QUEUE", job.first_queue.to_string()),
        ("PBS_O_SERVER", server.into()),
        ("PBS_O_WORKDIR", job.folder.to_string()),
        ("PBS_QUEUE", job.queue.to_string()),
        ("PBS_TASKNUM", "1".into()),
        ("PBS_VERSION", format!("TORQUE-{}", crate::version(Dialect::Torque))),
        ("PBS_VNODENUM", earlier_ranks.to_string()),
    ];
    // Its node file has one line a chunk, which an MPI that is handed that file takes for one slot.
    if !job.demand.mentions("mpiprocs") {
        own.push(("OMPI_MCA_rmaps_base_oversubscribe", "1".into()));
        own.push(("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe".into()));
    }
    own.extend(job.walltime().map(|seconds| ("PBS_WALLTIME", seconds.to_string())));
    own.extend(job.settings.text("init_work_dir").map(|folder| ("PBS_O_INITDIR", folder.into())));
    if let Some(index) = job.id.index {
        own.extend(["PBS_ARRAYID", "PBS_ARRAY_INDEX"].map(|name| (name, index.to_string())));
        own.push(("PBS_ARRAY_ID", format!("{}[].{server}", job.id.number)));
    }
    // TORQUE never sets this, so a script written for it may bring its own.
    let brings_own =
        job.conventions.rank_per_cpu && payload.variables.iter().any(|(name, _)| **name == b"OMP_NUM_THREADS");
    own.extend((!brings_own).then(|| ("OMP_NUM_THREADS", first.threads.to_string())));
    let own = own.into_iter().map(|(name, value): (&str, String)| (Bytes::from(name), Bytes::from(value)));
    payload.variables.iter().cloned().chain(own).collect()
}

fn sink(job: &Job, stream: char, setting: &Setting) -> Sink {
    let is_output = stream == 'o';
    let server = &setting.server.name;
    let has = |attribute, letter| job.settings.text(attribute).is_some_and(|letters| letters.contains(letter));
    if job.settings.text("Join_Path") == Some(if is_output { "eo" } else { "oe" }) {
        return Sink::Joined;
    }
    let typed = job.path(if is_output { "Output_Path" } else { "Error_Path" });
    let (host, typed) = split_host(&typed);
    let stays = has("Keep_Files", stream) && !has("Keep_Files", 'd');
    let host = (setting.file_host)(host.unwrap_or(&job.owner.host)).filter(|_| !stays);
    let index = job.id.index.map(|index| index.to_string());
    let separator = if job.conventions.dashed_elements { '-' } else { '.' };
    let ending = index.as_ref().map(|index| format!("{separator}{index}")).unwrap_or_default();
    let usual_name = format!("{}.{stream}{}{ending}", job.own_name(), job.id.number);
    let is_placed = typed.contains("^array_index^");
    let suffix = if job.conventions.dashed_elements && !is_placed { ending } else { String::new() };
    // The shepherd expands variables in a path, but must not in the names of the folder or of the job.
    let (path, name_in_folder) = if stays {
        ("~/".into(), usual_name)
    } else if typed == job.default_path(stream) {
        (String::new(), usual_name)
    } else {
        let inside =
            typed.strip_prefix(&*job.folder).filter(|rest| rest.starts_with('/')).map(|rest| format!(".{rest}"));
        let path = inside.unwrap_or(typed.into()).replace("^array_index^", index.as_deref().unwrap_or("^array_index^"));
        let by_id = format!("{}.{}", job.full_id(server), if is_output { "OU" } else { "ER" });
        (path, if job.conventions.folder_output_by_name { usual_name } else { by_id })
    };
    // Elements that are given one file all add to it.
    let is_shared =
        index.is_some() && !is_placed && suffix.is_empty() && !path.contains("$PBS_") && !path.contains("${PBS_");
    let truncate = job.attempts == 1 && !is_shared;
    Sink::File {
        host,
        target: OutputFile { path, suffix, name_in_folder, truncate },
        remove_on_success: has("Remove_Files", stream),
    }
}
