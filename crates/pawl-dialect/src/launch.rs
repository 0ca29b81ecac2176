//! What a job's attributes mean for its process: its variables, files and folder.

use pawl_model::job::{Job, Payload};
use pawl_model::run::{Launch, Run, Sink, StartIn};
use pawl_model::value::Value;
use pawl_model::{Bytes, Dialect};
use std::collections::HashSet;

/// The variables that describe one job, which `qsub -V` inside that job must not hand on to another.
pub fn describes_a_job(name: &[u8]) -> bool {
    const NAMES: &str = "PBS_ARRAYID PBS_ARRAY_ID PBS_ARRAY_INDEX PBS_ENVIRONMENT PBS_GPUFILE PBS_JOBCOOKIE PBS_JOBDIR \
        PBS_JOBID PBS_JOBNAME PBS_MICFILE PBS_MOMPORT PBS_NODEFILE PBS_NODENUM PBS_NP PBS_NUM_NODES PBS_NUM_PPN PBS_QUEUE \
        PBS_TASKNUM PBS_VERSION PBS_VNODENUM PBS_WALLTIME PAWL_NODE";
    name.starts_with(b"PBS_O_") || NAMES.split(' ').any(|known| known.as_bytes() == name)
}

/// None if the job is not running.
pub fn launch(job: &Job, payload: &Payload, server: &str, kill_delay: Option<u64>) -> Option<Launch> {
    let (run, settings) = (job.running()?, &job.settings);
    let start_in = match (settings.text("sandbox"), settings.text("init_work_dir")) {
        (Some("PRIVATE"), _) => StartIn::Scratch,
        (_, Some(folder)) => StartIn::Folder(folder.into()),
        (Some("O_WORKDIR"), _) => StartIn::Folder(job.folder.to_string()),
        _ if job.resources.get("wd") == Some(&Value::Flag(true)) => StartIn::Folder(job.folder.to_string()),
        _ => StartIn::Home,
    };
    let shares = || run.shares.iter();
    Some(Launch {
        run: job.run_id(),
        full_id: job.full_id(server),
        user: job.owner.user.clone(),
        group: job.group.clone(),
        program: payload.program.clone(),
        shell: shell(job, run),
        variables: variables(job, run, payload, server),
        submit_folder: job.folder.clone(),
        start_in,
        output: sink(job, 'o', server),
        error: sink(job, 'e', server),
        umask: settings.text("umask").and_then(|mask| u32::from_str_radix(mask, 8).ok()).unwrap_or(0o077),
        limits: job.resources.clone(),
        kill_delay,
        node_file: shares().map(|share| format!("{}\n", share.node).repeat(share.ranks as usize)).collect(),
        gpu_file: shares()
            .flat_map(|share| share.gpus.iter().map(|gpu| format!("{}-gpu{gpu}\n", share.node)))
            .collect(),
    })
}

/// The entry of `PATH[@HOST],...` for the job's first node, else the one for any.
fn shell(job: &Job, run: &Run) -> Option<String> {
    let list = job.settings.list("Shell_Path_List");
    let mut named = list.iter().filter_map(|entry| entry.rsplit_once('@'));
    let own = named.find(|(_, host)| pawl_model::id::same_host(host, run.first_node())).map(|(path, _)| path);
    own.or(list.iter().map(|entry| &**entry).find(|entry| !entry.contains('@'))).map(String::from)
}

fn variables(job: &Job, run: &Run, payload: &Payload, server: &str) -> Vec<(Bytes, Bytes)> {
    let first = &run.shares[0];
    let nodes: HashSet<_> = run.shares.iter().map(|share| &share.node).collect();
    let ranks: u64 = run.shares.iter().map(|share| u64::from(share.ranks)).sum();
    let mut own = vec![
        ("ENVIRONMENT", "BATCH".into()),
        ("NCPUS", first.threads.to_string()),
        ("PBS_ENVIRONMENT", "PBS_BATCH".into()),
        ("PBS_JOBID", job.full_id(server)),
        ("PBS_JOBNAME", job.name().into()),
        ("PBS_MOMPORT", "15003".into()),
        ("PBS_NODENUM", "0".into()),
        ("PBS_NP", ranks.to_string()),
        ("PBS_NUM_NODES", nodes.len().to_string()),
        ("PBS_NUM_PPN", first.ranks.to_string()),
        ("PBS_O_HOST", job.owner.host.to_string()),
        ("PBS_O_QUEUE", job.first_queue.to_string()),
        ("PBS_O_SERVER", server.into()),
        ("PBS_O_WORKDIR", job.folder.to_string()),
        ("PBS_QUEUE", job.queue.to_string()),
        ("PBS_TASKNUM", "1".into()),
        ("PBS_VERSION", format!("TORQUE-{}", crate::version(Dialect::Torque))),
        ("PBS_VNODENUM", "0".into()),
    ];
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

fn sink(job: &Job, stream: char, server: &str) -> Sink {
    let is_output = stream == 'o';
    let has = |attribute, letter| job.settings.text(attribute).is_some_and(|letters| letters.contains(letter));
    if job.settings.text("Join_Path") == Some(if is_output { "eo" } else { "oe" }) {
        return Sink::Joined;
    }
    let typed = job.settings.text(if is_output { "Output_Path" } else { "Error_Path" }).unwrap_or_default();
    let index = job.id.index.map(|index| index.to_string());
    let separator = if job.conventions.dashed_elements { '-' } else { '.' };
    let ending = index.as_ref().map(|index| format!("{separator}{index}")).unwrap_or_default();
    let usual_name = format!("{}.{stream}{}{ending}", job.own_name(), job.id.number);
    let is_placed = typed.contains("^array_index^");
    let suffix = if job.conventions.dashed_elements && !is_placed { ending } else { String::new() };
    // The shepherd expands variables in a path, but must not in the names of the folder or of the job.
    let (path, name_in_folder) = if has("Keep_Files", stream) && !has("Keep_Files", 'd') {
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
    Sink::File { path, suffix, name_in_folder, truncate, remove_on_success: has("Remove_Files", stream) }
}
