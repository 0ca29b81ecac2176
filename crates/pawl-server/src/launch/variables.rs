//! A job's environment, as far as the server knows it.

use super::hosts::JobHosts;
use pawl_model::attribute::{Resource, ServerKey};
use pawl_model::job::{Job, Payload, Run};
use pawl_model::site::Server;
use pawl_model::{Bytes, Dialect};

/// The site's variables, then the job's own, then those that describe it on the host of this node rank. Later ones win.
pub fn all(
    site: &Server,
    job: &Job,
    run: &Run,
    payload: &Payload,
    hosts: &JobHosts,
    rank: usize,
) -> Vec<(Bytes, Bytes)> {
    let server = &*site.name;
    let host = &hosts.hosts[rank];
    let first = host.chunks(&run.allocation).next().expect("each of a job's hosts has a chunk");
    let of_site = site.settings.get(ServerKey::JOB_ENVIRONMENT).iter().filter_map(|pair| pair.split_once('='));
    let of_site = of_site.map(|(name, value)| (Bytes::from(name), Bytes::from(value)));
    let mut own = vec![
        ("ENVIRONMENT", "BATCH".into()),
        ("PAWL_DIALECT", job.conventions.dialect().name().into()),
        ("NCPUS", first.threads.to_string()),
        ("PBS_ENVIRONMENT", if job.spec.is_interactive() { "PBS_INTERACTIVE" } else { "PBS_BATCH" }.into()),
        ("PBS_JOBID", job.full_id(server)),
        ("PBS_JOBNAME", job.name().into()),
        ("PBS_MOMPORT", "15003".into()),
        ("PBS_NODENUM", rank.to_string()),
        ("PBS_NP", hosts.rank_count.to_string()),
        ("PBS_NUM_NODES", hosts.hosts.len().to_string()),
        ("PBS_NUM_PPN", first.ranks.to_string()),
        ("PBS_O_HOST", job.owner.host.to_string()),
        ("PBS_O_QUEUE", job.first_queue.to_string()),
        ("PBS_O_SERVER", server.into()),
        ("PBS_O_WORKDIR", job.folder.to_string()),
        ("PBS_QUEUE", job.queue.to_string()),
        ("PBS_TASKNUM", "1".into()),
        ("PBS_VERSION", format!("TORQUE-{}", pawl_dialect::version(Dialect::Torque))),
        ("PBS_VNODENUM", host.earlier_ranks.to_string()),
    ];
    if let Some(seconds) = job.walltime() {
        own.push(("PBS_WALLTIME", seconds.to_string()));
    }
    if let Some(folder) = &job.spec.execution.initial_folder {
        own.push(("PBS_O_INITDIR", folder.to_string()));
    }
    if let Some(index) = job.id.index {
        own.extend(["PBS_ARRAYID", "PBS_ARRAY_INDEX"].map(|name| (name, index.to_string())));
        own.push(("PBS_ARRAY_ID", format!("{}[].{server}", job.id.number)));
    }
    // TORQUE never sets this. Each of its CPUs is a rank, so their number would give every rank all of them as threads.
    let brings_own = job.variables(payload).any(|[name, _]| name == b"OMP_NUM_THREADS");
    if !job.conventions.rank_per_cpu || (job.spec.demand.mentions(Resource::Ompthreads) && !brings_own) {
        own.push(("OMP_NUM_THREADS", first.threads.to_string()));
    }
    let own = own.into_iter().map(|(name, value): (&str, String)| (Bytes::from(name), Bytes::from(value)));
    let given = job.variables(payload).map(|[name, value]| (Bytes::from(name), Bytes::from(value)));
    of_site.chain(given).chain(own).collect()
}
