//! A job's attributes in each dialect.

use super::comment::comment;
use super::{AttributeSink, Full, Status};
use crate::Audience;
use pawl_model::access::Rank;
use pawl_model::attribute::JobKey;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{
    AllocatedChunk, ChunkPart, Condition, ExceededLimit, Holds, Job, Outcome, Phase, Run, Stage, StdStream, is_released,
};
use pawl_model::message::{JobView, Wait};
use pawl_model::request::Demand;
use pawl_model::value::{Resources, Size, Value};
use pawl_model::{Dialect, Name, Time};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub fn state_letter(view: &JobView, dialect: Dialect) -> char {
    let is_capped = view.is_past_cap || (view.wait == Some(Wait::ArrayCap) && view.job.array.is_none());
    match view.job.stage() {
        Stage::Queued if is_capped => dialect.pick('Q', 'H'),
        Stage::Queued => 'Q',
        Stage::Held => 'H',
        Stage::Deferred => 'W',
        Stage::Running => 'R',
        Stage::Suspended => 'S',
        Stage::Exiting => 'E',
        Stage::Begun => dialect.pick('B', 'R'),
        Stage::Ended => dialect.pick(if view.in_live_array { 'X' } else { 'F' }, 'C'),
    }
}

pub fn substate(job: &Job, dialect: Dialect) -> i64 {
    match (job.stage(), job.end()) {
        (_, Some(_)) if dialect == Dialect::Torque => 59,
        (_, Some(end)) if end.deleted_by.is_some() || matches!(end.outcome, Outcome::Deleted | Outcome::Aborted(_)) => {
            91
        }
        (_, Some(end)) => 92 + i64::from(end.outcome != Outcome::Exited(0)),
        (Stage::Held, _) if job.awaits_others() => 22,
        (Stage::Held, _) => 20,
        (Stage::Deferred, _) => 30,
        (Stage::Running, _) => 42,
        (Stage::Suspended, _) if job.running().is_some_and(|run| run.phase == Phase::Displaced) => dialect.pick(45, 43),
        (Stage::Suspended, _) => 43,
        (Stage::Exiting, _) => 50,
        (Stage::Begun, _) => dialect.pick(70, 10),
        _ => 10,
    }
}

/// None for a job that has not ended, or never ran.
pub fn exit_status(job: &Job, dialect: Dialect) -> Option<i32> {
    const TERMINATED: i32 = 256 + 15;
    let end = job.end()?;
    Some(match end.outcome {
        Outcome::Exited(code) => code,
        Outcome::Signalled(signal) => 256 + signal,
        Outcome::Exceeded(ExceededLimit::Walltime) => dialect.pick(-29, -11),
        Outcome::Exceeded(ExceededLimit::CpuTime) => dialect.pick(-28, -12),
        Outcome::Exceeded(ExceededLimit::VirtualMemory) => dialect.pick(-26, -10),
        Outcome::OutOfMemory(_) => dialect.pick(-27, -10),
        Outcome::Postponed(_) | Outcome::Checkpointed(_) => -3,
        Outcome::NotStarted(_) => -1,
        Outcome::Lost(_) => -4,
        Outcome::FilledNode(_) => TERMINATED,
        Outcome::Aborted(_) | Outcome::Deleted if end.run.is_some() => TERMINATED,
        Outcome::Aborted(_) | Outcome::Deleted => return None,
    })
}

pub fn exec_host(run: &Run, dialect: Dialect) -> String {
    let parts: Vec<String> = match dialect {
        Dialect::OpenPbs => (AllocatedChunk::joined(run.allocation.chunks()).iter())
            .zip(AllocatedChunk::by_chunk(run.allocation.chunks()))
            .filter(|(_, parts)| !AllocatedChunk::are_released(parts, run.released_vnodes()))
            .map(|(chunk, parts)| match chunk.cpus[..] {
                // OpenPBS leaves the count of a divided chunk to `exec_vnode`.
                [first, ..] if AllocatedChunk::is_divided(parts) => {
                    format!("{}/{}*0", chunk.host(), first as usize / chunk.cpus.len())
                }
                [] => format!("{}/0*0", chunk.host()),
                [only] => format!("{}/{only}", chunk.host()),
                [first, ..] => format!("{}/{}*{}", chunk.host(), first as usize / chunk.cpus.len(), chunk.cpus.len()),
            })
            .collect(),
        Dialect::Torque => (run.allocation.chunks().chunk_by(|one, next| one.node == next.node))
            .filter(|chunks| chunks.iter().any(|chunk| chunk.part == ChunkPart::First || !chunk.cpus.is_empty()))
            .map(|chunks| format!("{}/{}", chunks[0].node, ranges(chunks.iter().flat_map(|chunk| &chunk.cpus))))
            .collect(),
    };
    parts.join("+")
}

/// `0-3,5`
pub fn ranges<'a>(numbers: impl IntoIterator<Item = &'a u32>) -> String {
    let mut numbers: Vec<u32> = numbers.into_iter().copied().collect();
    numbers.sort_unstable();
    let range =
        |run: &[u32]| if run.len() == 1 { run[0].to_string() } else { format!("{}-{}", run[0], run[run.len() - 1]) };
    let text = numbers.chunk_by(|one, next| one + 1 == *next).map(range).collect::<Vec<_>>().join(",");
    if text.is_empty() { "0".into() } else { text }
}

/// `(n1[0]:ncpus=2+n1[1]:ncpus=1)+(n2:ncpus=3)`. The parts of a divided chunk list its resources from last to first.
pub fn vnodes(chunks: &[AllocatedChunk]) -> String {
    vnodes_without(chunks, &BTreeSet::new())
}

fn vnodes_without(chunks: &[AllocatedChunk], released: &BTreeSet<Name>) -> String {
    let mut text = String::new();
    for parts in AllocatedChunk::by_chunk(chunks).filter(|parts| !AllocatedChunk::are_released(parts, released)) {
        let spans = parts.iter().any(|part| !matches!(part.part, ChunkPart::First | ChunkPart::Idle));
        let is_divided = AllocatedChunk::is_divided(parts);
        text += if text.is_empty() { "(" } else { "+(" };
        for (position, part) in AllocatedChunk::unreleased(parts, released).enumerate() {
            if part.part != ChunkPart::Borrowed {
                text.extend([if position == 0 { "" } else { "+" }, &*part.node]);
            }
            let mut shown = Vec::from_iter(part.takes.iter().filter(|(_, value)| !spans || value.amount() != Some(0)));
            if is_divided {
                shown.reverse();
            }
            text.extend(shown.into_iter().map(|(name, value)| format!(":{name}={}", value.in_kb())));
        }
        text += ")";
    }
    text
}

pub fn exec_vnode(run: &Run) -> String {
    vnodes_without(run.allocation.chunks(), run.released_vnodes())
}

/// The attempt of a job that is suspended under `restrict_res_to_release_on_suspend`.
fn partly_released(job: &Job) -> Option<&Run> {
    job.running().filter(|run| run.phase.is_suspended() && !run.released.is_empty())
}

/// `resources_released`: what such a job has given up of each chunk, in the form of `exec_vnode`.
pub fn released(job: &Job) -> Option<String> {
    let run = partly_released(job)?;
    let mut chunks = run.allocation.chunks().to_vec();
    for chunk in &mut chunks {
        let given_up = chunk.takes.iter().filter(|(name, _)| is_released(&run.released, name));
        let mut takes: Resources = given_up.map(|(name, value)| (name.clone(), value.clone())).collect();
        if takes.is_empty() {
            takes.set("ncpus", Value::count(0));
        }
        chunk.takes = takes;
    }
    Some(vnodes(&chunks))
}

/// `Resource_List`. OpenPBS shows every request as chunks; TORQUE shows it as it was written.
pub fn requested(job: &Job, dialect: Dialect) -> Resources {
    if dialect == Dialect::Torque {
        let mut listed = job.resource_list();
        if listed.has("nodes") || listed.has("select") {
            listed.set("nodect", Value::count(job.spec.demand.chunk_count()));
        }
        return listed;
    }
    let left = job.listed_demand();
    let demand = left.as_ref().unwrap_or(&job.spec.demand);
    let totals = demand.totals();
    let mut listed = Vec::with_capacity(8);
    let mut resource_list = job.resource_list();
    if left.is_some() {
        for (name, _) in job.spec.demand.totals().iter() {
            resource_list.remove(name);
        }
        if resource_list.has("select") {
            resource_list.set("select", Value::text(demand.select()));
        }
    }
    let own = resource_list.iter().filter(|(name, _)| !totals.has(name));
    listed.extend(totals.iter().chain(own).map(|(name, value)| (name.clone(), value.clone())));
    for (name, spell) in [("select", Demand::select as fn(&Demand) -> String), ("place", Demand::place)] {
        if !job.spec.resources.has(name) {
            listed.push((name.into(), Value::text(spell(demand))));
        }
    }
    Resources::in_order(listed)
}

/// The seconds that its last attempt has run.
pub fn elapsed(job: &Job, now: Time) -> Option<u64> {
    match job.running() {
        Some(run) => Some((run.suspended_at.unwrap_or(now) - run.started - run.paused).max(0) as u64),
        None => Some((job.last_run()?.usage.wall_ms + 500) / 1000),
    }
}

/// How long a job that has outrun its soft walltime is expected to take. That is granted again each time that it runs out.
fn extended_soft_walltime(job: &Job, now: Time) -> Option<u64> {
    let soft = job.spec.scheduling.soft_walltime?.max(1);
    let extended = (elapsed(job, now)? / soft + 1).saturating_mul(soft);
    Some(extended.min(job.walltime().unwrap_or(u64::MAX))).filter(|extended| *extended > soft)
}

/// What hooks have set takes the place of what was measured.
pub fn used(job: &Job, dialect: Dialect, now: Time) -> Resources {
    let mut used = measured(job, dialect, now);
    if let Some(run) = job.last_run() {
        for (name, value) in run.hook_totals().iter() {
            used.set(name.clone(), value.clone());
        }
    }
    used
}

/// Without a site's own resources, since those can be invisible to users.
pub fn used_in_public(job: &Job, dialect: Dialect, now: Time) -> Resources {
    let all = used(job, dialect, now);
    let own = measured(job, dialect, now);
    all.iter().filter(|(name, _)| own.has(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn measured(job: &Job, dialect: Dialect, now: Time) -> Resources {
    let Some(usage) = job.last_run().map(|run| run.usage) else { return Resources::default() };
    let cput = ("cput", Value::Duration(usage.cpu_ms / 1000));
    let walltime = ("walltime", Value::Duration(elapsed(job, now).unwrap_or(0)));
    let [mem, vmem] = [("mem", usage.memory), ("vmem", usage.virtual_memory)]
        .map(|(name, bytes)| (name, Value::Size(Size::in_kb(bytes))));
    let gpu = [
        ("gpu_mem", Value::Size(Size::in_kb(usage.gpu_memory))),
        ("gpupercent", Value::count(usage.gpu_ms.saturating_mul(100) / usage.wall_ms.max(1000))),
    ];
    let gpu = gpu.into_iter().filter(|_| usage.gpu_ms > 0 || usage.gpu_memory > 0);
    if dialect == Dialect::Torque {
        return [cput, vmem, walltime, mem, ("energy_used", Value::count(0))].into_iter().chain(gpu).collect();
    }
    let percent = ("cpupercent", Value::count(usage.cpu_ms.saturating_mul(100) / usage.wall_ms.max(1000)));
    let ncpus = ("ncpus", Value::count(job.spec.demand.cpus()));
    [percent, cput].into_iter().chain(gpu).chain([mem, ncpus, vmem, walltime]).collect()
}

/// `Output_Path` or `Error_Path`, with an element's index filled in.
pub fn output_path(job: &Job, stream: StdStream) -> String {
    let whole = job.path(stream);
    let (host, path) = pawl_model::value::split_host(&whole);
    let path: Cow<str> = match job.id.index {
        Some(index) if path.contains("^array_index^") => path.replace("^array_index^", &index.to_string()).into(),
        Some(index) if job.conventions.dashed_elements && !path.ends_with('/') && !path.starts_with("/dev/") => {
            format!("{path}-{index}").into()
        }
        _ => path.into(),
    };
    [host.unwrap_or(&job.owner.host), ":", &path].concat()
}

fn depend(view: &JobView, audience: &Audience) -> Option<String> {
    let server = &audience.server;
    let dialect = audience.dialect;
    let id = |id: JobId, is_array: bool| {
        format!(
            ":{id}{}.{server}{}",
            if is_array { "[]" } else { "" },
            dialect.pick(format!("@{server}"), String::new())
        )
    };
    let mut groups: BTreeMap<String, String> = BTreeMap::new();
    // A `runone` group is shown as its other members, or else as the job that it is known by.
    let has_peers = view.dependents.iter().any(|(condition, ..)| *condition == Condition::NotRun);
    let is_shown =
        |condition: Condition, on: JobId| condition != Condition::NotRun || !(has_peers || on == view.job.id);
    for on in view.job.dependencies.iter().filter(|on| on.is_open() && is_shown(on.condition, on.on)) {
        let keyword = on.condition.keywords().0;
        let keyword = match keyword {
            "after" if on.on_array && dialect == Dialect::Torque => "afterstartarray".into(),
            _ if on.on_array && dialect == Dialect::Torque => format!("{keyword}array"),
            _ => keyword.into(),
        };
        *groups.entry(keyword).or_default() += &id(on.on, on.on_array);
    }
    for (condition, waiter, is_array) in &view.dependents {
        *groups.entry(condition.keywords().1.into()).or_default() += &id(*waiter, *is_array);
    }
    if view.job.awaited > 0 {
        groups.insert("on".into(), format!(":{}", view.job.awaited));
    }
    (!groups.is_empty())
        .then(|| groups.iter().map(|(keyword, ids)| format!("{keyword}{ids}")).collect::<Vec<_>>().join(","))
}

fn variables(status: &mut impl AttributeSink, view: &JobView, audience: &Audience) {
    let Some(payload) = &view.payload else { return };
    let job = &view.job;
    let index = job.id.index.map(|index| index.to_string());
    let given = job.variables(payload);
    let is_torque = audience.dialect == Dialect::Torque;
    let own = |name: &'static str, value| [name.as_bytes(), str::as_bytes(value)];
    let queue = own("PBS_O_QUEUE", &job.first_queue);
    let host = own("PBS_O_HOST", &job.owner.host);
    let before =
        index.as_deref().map(|index| own("PBS_ARRAYID", index)).into_iter().chain([queue]).filter(|_| is_torque);
    let after = if is_torque { [host, own("PBS_O_SERVER", &audience.server)] } else { [queue, host] };
    status.variables(before.chain(given).chain(after));
}

pub fn status(view: &JobView, audience: &Audience) -> Status {
    let mut status = Status::new(view.job.full_id(&audience.server));
    describe(&mut status, view, audience, requested(&view.job, audience.dialect));
    status
}

/// The text of each job's [`status`], at half the cost. Consecutive jobs often have the same resources,
/// which are then worked out once.
pub fn in_full(audience: &Audience) -> impl FnMut(&JobView) -> String {
    let mut full = Full::new(Some(audience.dialect));
    let mut listed = Resources::default();
    let mut last: Option<Arc<Job>> = None;
    move |view| {
        let job = &view.job;
        let has_released = |job: &Job| job.last_run().and_then(Run::node_release).is_some();
        if last.replace(job.clone()).is_none_or(|other| {
            other.spec.demand != job.spec.demand
                || other.resource_list() != job.resource_list()
                || has_released(&other)
                || has_released(job)
        }) {
            listed = requested(job, audience.dialect);
        }
        full.object("Job Id", &job.full_id(&audience.server), |full| describe(full, view, audience, listed.clone()))
    }
}

fn describe(status: &mut impl AttributeSink, view: &JobView, audience: &Audience, requested: Resources) {
    let job = &*view.job;
    let dialect = audience.dialect;
    let run = job.last_run();
    let is_openpbs = dialect == Dialect::OpenPbs;
    let process = run.and_then(|run| run.process.as_ref());
    let is_staff = audience.rank > Rank::User;
    let set = |name| job.spec.as_written.by_name(name);
    let or = |name, default: &'static str| {
        Some(job.spec.as_written.by_name(name).and_then(Value::as_text).map_or(default, |text| text))
    };

    status.text("Job_Name", Some(job.name()));
    status.text("Job_Owner", Some(job.owner.to_string()));
    status.put("resources_used", Some(&Value::Resources(used(job, dialect, audience.now))));
    status.text("job_state", Some(state_letter(view, dialect).encode_utf8(&mut [0; 4])));
    status.text("queue", Some(&job.queue));
    status.text("server", Some(&audience.server));
    status.put("Account_Name", set("Account_Name"));
    status.text("Checkpoint", or("Checkpoint", "u"));
    status.date("ctime", Some(job.created));
    status.text("depend", depend(view, audience));
    status.text("Error_Path", Some(output_path(job, StdStream::Error)));
    status.text("exec_host", run.map(|run| exec_host(run, dialect)));
    status.text("exec_vnode", run.filter(|_| is_openpbs).map(exec_vnode));
    status.text("exec_gpus", run.filter(|_| !is_openpbs).and_then(exec_gpus));
    status.date("Execution_Time", job.spec.scheduling.execution_time);
    status.put("group_list", set("group_list"));
    status.text("Hold_Types", Some(hold_letters(job.shown_holds(), dialect)));
    status.text("Join_Path", or("Join_Path", "n"));
    status.text("Keep_Files", or("Keep_Files", "n"));
    status.text("Mail_Points", or("Mail_Points", "a"));
    status.put("Mail_Users", set("Mail_Users"));
    status.date("mtime", Some(job.modified));
    status.text("Output_Path", Some(output_path(job, StdStream::Output)));
    status.number("Priority", Some(i64::from(job.spec.scheduling.priority)));
    status.date("qtime", Some(job.queued));
    status.put("Rerunable", Some(&Value::Flag(job.spec.is_rerunnable())));
    status.put("Resource_List", Some(&Value::Resources(requested)));
    if is_openpbs {
        status.text("schedselect", is_staff.then(|| job.listed_demand().as_ref().unwrap_or(&job.spec.demand).select()));
        status.date("stime", started(job));
        status.date("obittime", job.end().filter(|end| end.run.is_some()).map(|end| end.at));
    }
    status.number("session_id", process.map(|process| process.session));
    status.put("Shell_Path_List", set("Shell_Path_List"));
    status.text("jobdir", process.filter(|_| is_openpbs).map(|process| process.folder.as_str()));
    status.number("substate", (is_openpbs || is_staff).then(|| substate(job, dialect)));
    variables(status, view, audience);
    if is_staff || !is_openpbs {
        status.text("euser", Some(&job.owner.user));
        status.text("egroup", Some(job.group()));
        status.text("hashname", run.filter(|_| is_staff).map(|_| job.full_id(&audience.server)));
        status.number("queue_rank", is_staff.then_some(job.queue_rank as i64));
        status.text("queue_type", Some(if view.in_route_queue { "R" } else { "E" }));
    }
    status.text("comment", comment(view, dialect));
    status.date("etime", job.eligible);
    match dialect {
        Dialect::OpenPbs => openpbs_tail(status, view, audience),
        Dialect::Torque => torque_tail(status, view, audience),
    }
    for (name, value) in job.spec.as_written.iter().filter(|(name, _)| *name != "Resource_List") {
        let is_private = matches!(name, "job_arguments" | "Variable_List") && view.payload.is_none();
        let is_shown_otherwise = name == "max_run_subjobs" && !is_openpbs;
        if !is_private && !is_shown_otherwise && !status.has(name) {
            status.put(name, Some(value));
        }
    }
}

/// OpenPBS has the letters in another order.
fn hold_letters(holds: Holds, dialect: Dialect) -> String {
    let letters = holds.to_string();
    match dialect {
        Dialect::OpenPbs if letters.len() > 1 => "soup".chars().filter(|letter| letters.contains(*letter)).collect(),
        _ => letters,
    }
}

pub fn started(job: &Job) -> Option<Time> {
    job.last_run().map(|run| run.started).or(job.array.as_ref().and_then(|array| array.began))
}

fn exec_gpus(run: &Run) -> Option<String> {
    let gpus: Vec<_> = run
        .allocation
        .chunks()
        .iter()
        .flat_map(|chunk| chunk.gpus.iter().map(|gpu| format!("{}-gpu/{gpu}", chunk.node)))
        .collect();
    (!gpus.is_empty()).then(|| gpus.join("+"))
}

fn submit_arguments(view: &JobView) -> Option<&str> {
    Some(view.payload.as_ref()?.submit_arguments.as_str()).filter(|text| !text.is_empty())
}

/// What a job that has no script runs, in the XML that OpenPBS has for it.
fn command(status: &mut impl AttributeSink, view: &JobView) {
    let Some(program) = view.payload.as_ref().map(|payload| &payload.program) else { return };
    let (None, [executable, arguments @ ..]) = (&program.script, &program.arguments[..]) else { return };
    let executable = String::from_utf8_lossy(executable);
    status.text("executable", Some(format!("<jsdl-hpcpa:Executable>{executable}</jsdl-hpcpa:Executable>")));
    let mut list = String::new();
    for argument in arguments {
        let mut text = String::from_utf8_lossy(argument).into_owned();
        for (mark, entity) in [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&apos;")] {
            text = text.replace(mark, entity);
        }
        list.extend(["<jsdl-hpcpa:Argument>", text.as_str(), "</jsdl-hpcpa:Argument>"]);
    }
    status.text("argument_list", Some(list).filter(|list| !list.is_empty()));
}

fn openpbs_tail(status: &mut impl AttributeSink, view: &JobView, audience: &Audience) {
    let job = &*view.job;
    let attempts = Some(job.run_count()).filter(|attempts| *attempts > 0);
    status.number("run_count", attempts);
    if let Some(kind) = job.accrue_type() {
        status.put("eligible_time", Some(&Value::Duration(job.eligible_time(audience.now))));
        status.number("accrue_type", (audience.rank == Rank::Manager).then_some(kind as i64));
    }
    if let Some(start) = view.estimate {
        status.time("estimated", Some(&"start_time".into()), start);
    }
    if let Some(seconds) = extended_soft_walltime(job, audience.now) {
        status.value("estimated", Some(&"soft_walltime".into()), &Value::Duration(seconds));
    }
    let ended_run = job.end().and_then(|end| end.run.as_ref());
    status.number("Stageout_status", ended_run.map(|run| run.undelivered.is_none()));
    status.number("Exit_status", exit_status(job, Dialect::OpenPbs));
    status.text("Submit_arguments", submit_arguments(view));
    command(status, view);
    if let Some(array) = &job.array {
        let queued = array.indices.len() - array.running - array.ended();
        let counts = format!("Queued:{queued} Running:{} Exiting:0 Expired:{}", array.running, array.ended());
        let remaining = Some(array.pending()).filter(|pending: &IndexSet| !pending.is_empty());
        status.put("array", Some(&Value::Flag(true)));
        status.text("array_state_count", Some(counts));
        status.text("array_indices_submitted", Some(array.indices.to_string()));
        status.text("array_indices_remaining", Some(remaining.map_or("-".into(), |pending| pending.to_string())));
    }
    status.text("array_id", job.id.index.map(|_| format!("{}[].{}", job.id.number, audience.server)));
    status.number("array_index", job.id.index);
    status.number("history_timestamp", job.end().map(|end| end.at));
    status.text("project", Some(&*job.spec.payer.project));
    status.number("run_version", Some(job.own_runs()).filter(|runs| *runs > 0 && audience.rank > Rank::User));
    if let Some(run) = partly_released(job).filter(|_| audience.rank > Rank::User) {
        status.text("resources_released", released(job));
        for (name, value) in job.released_if_suspended(&run.released).sorted().iter() {
            status.value("resource_released_list", Some(name), &value.in_kb());
        }
    }
    status.text("Submit_Host", Some(&job.owner.host));
}

fn torque_tail(status: &mut impl AttributeSink, view: &JobView, audience: &Audience) {
    let job = &*view.job;
    let cap = job.spec.scheduling.array_cap.map(|cap| format!("%{cap}")).unwrap_or_default();
    let left =
        job.running().and(job.walltime()).zip(elapsed(job, audience.now)).map(|(all, gone)| all.saturating_sub(gone));
    let milliseconds = job.end().and_then(|end| end.run.as_ref()).map(|run| run.usage.wall_ms);
    status.number("exit_status", exit_status(job, Dialect::Torque));
    status.text("submit_args", submit_arguments(view));
    status.text("job_array_request", job.array.as_ref().map(|array| format!("{}{cap}", array.indices)));
    status.number("job_array_id", job.id.index);
    status.date("start_time", job.last_run().map(|run| run.started));
    if let Some(left) = left {
        status.value("Walltime", Some(&"Remaining".into()), &Value::count(left));
    }
    status.number("start_count", Some(job.run_count()).filter(|attempts| *attempts > 0));
    status.put("fault_tolerant", Some(&Value::Flag(job.spec.scheduling.is_fault_tolerant)));
    status.date("comp_time", job.end().map(|end| end.at));
    status.number("job_radix", Some(job.spec.as_written.get(JobKey::JOB_RADIX).unwrap_or(0) as i64));
    status.text("total_runtime", milliseconds.map(|time| format!("{}.{:03}000", time / 1000, time % 1000)));
    status.text("submit_host", Some(&job.owner.host));
    status.text("init_work_dir", Some(job.spec.execution.initial_folder.as_deref().unwrap_or(&job.folder)));
    status.number("request_version", Some(1));
}
