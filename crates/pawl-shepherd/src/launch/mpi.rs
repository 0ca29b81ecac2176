//! What MPI launchers are told of a job.

use crate::launch::rank;
use crate::record::{CpuUnit, Spec};
use pawl_model::message::{HostRanks, Launch};
use pawl_model::node::Peer;
use pawl_wire::channel::TaskCommand;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr};

/// The name under which MPI launchers call this program in place of ssh.
pub const LAUNCHER: &str = "pawl-rsh";
/// Beside the node file: `NODE ADDRESS` for each address of the job's nodes.
pub const ADDRESSES: &str = "addresses";

/// What makes a bare `mpirun` use the job's nodes, through Pawl and not ssh. A job may set others.
pub fn variables(spec: &Spec) -> impl Iterator<Item = (&'static str, OsString)> {
    let file = |name| spec.scratch.join(name).into_os_string();
    let default = [
        ("OMPI_MCA_orte_default_hostfile", file("slots")),
        ("OMPI_MCA_plm_rsh_agent", file(LAUNCHER)),
        ("PRTE_MCA_prte_default_hostfile", file("machines")),
        ("PRTE_MCA_plm_ssh_agent", file(LAUNCHER)),
        ("HYDRA_LAUNCHER_EXEC", file(LAUNCHER)),
        ("I_MPI_HYDRA_BOOTSTRAP_EXEC", file(LAUNCHER)),
        ("HYDRA_LAUNCHER", "rsh".into()),
        ("I_MPI_HYDRA_BOOTSTRAP", "rsh".into()),
        // The launcher brings the script's variables. MPICH would lay this node's GPUs and folders over each node's own.
        ("HYDRA_ENV", "none".into()),
        // The parts that were written for PBS would count one slot a line, or need its library.
        ("OMPI_MCA_ras", "^tm".into()),
        ("OMPI_MCA_plm", "^tm".into()),
        ("PRTE_MCA_ras", "^pbs".into()),
        ("PRTE_MCA_plm", "^tm".into()),
        // One line for a host would otherwise mean all its cores.
        ("OMPI_MCA_orte_set_default_slots", "1".into()),
    ];
    // Open MPI names its shared memory after the machine, which these nodes have in common. The
    // first node must name no folder, since `mpirun` would hand that to every rank.
    let is_crowded = !spec.launch.is_first_node() && spec.launch.nodes.iter().filter(|node| node.is_local).count() > 1;
    let apart =
        ["OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory"].map(|name| (name, file("tmp")));
    // Intel MPI has no variable like `HYDRA_ENV`.
    let intel =
        (spec.launch.node_rank.node_count > 1).then(|| ("I_MPI_GTOOL", before_rank(spec, rank::INTEL) + ":all"));
    let chosen = placement(spec).into_iter().chain(intel).map(|(name, value)| (name, value.into()));
    default.into_iter().chain(chosen).chain(apart.into_iter().filter(move |_| is_crowded))
}

/// Whether the task is the process that starts MPICH's ranks on a node, and gives them its variables.
pub fn is_hydra_proxy(work: &TaskCommand) -> bool {
    matches!(work, TaskCommand::Program(words) if words.iter().any(|word| word.ends_with(b"hydra_pmi_proxy")))
}

/// The command that a launcher is to put before each rank.
fn before_rank(spec: &Spec, flag: &str) -> String {
    format!("{} {flag}", spec.scratch.join(LAUNCHER).display())
}

/// Where Open MPI puts ranks if the job does not say. Version 4 is given no object to map by, since it would then refuse
/// `--rankfile` and `--cpu-set`.
fn placement(spec: &Spec) -> Vec<(&'static str, String)> {
    let fit = spec.launch.rank_fit;
    let ranks: u64 = spec.launch.ranks.iter().map(|entry| entry.ranks).sum();
    let ranks_on_first_host = slots(&spec.launch.ranks).first().map_or(0, |(_, ranks)| *ranks);
    let pinned = spec.terms.cpus.as_ref().filter(|_| spec.cgroup.is_some());
    let has_threads = spec.cpu_unit == CpuUnit::Thread;
    let mut variables = Vec::new();
    // Version 5 takes the qualifiers of its mapping in one variable.
    let mut mapping = String::new();
    // It binds one or two ranks each to one of the first CPUs that it sees. That may be another job's too, or leave a
    // rank's threads no room. A binding policy would override or refuse `--map-by slot:PE=2`.
    // Version 5 does not tell a rank whether the job asked for its binding, so it maps by socket instead.
    if ranks <= 2 && pinned.is_none_or(|pinned| pinned.cpus.len() as u64 > ranks_on_first_host) {
        variables.push(("OMPI_MCA_orte_fork_agent", before_rank(spec, rank::UNBOUND)));
        mapping.push_str("package");
    } else if fit.is_unstated {
        variables.push(("OMPI_MCA_orte_fork_agent", before_rank(spec, rank::OPEN_MPI)));
    }
    // A job is given both threads of a core before another core, and `--map-by slot:PE=2` would find too few.
    if has_threads {
        variables.push(("OMPI_MCA_hwloc_base_use_hwthreads_as_cpus", "1".into()));
    }
    // Version 5 refuses to start more ranks than it has CPUs to bind them to, and another node may have given threads.
    if spec.cpu_unit != CpuUnit::Core {
        mapping.push_str(":hwtcpus");
    }
    if fit.is_unstated {
        variables.push(("OMPI_MCA_rmaps_base_oversubscribe", "1".into()));
        // Version 4 would refuse `--nooversubscribe` as a contradiction. This long name outranks the one that the option sets.
        variables.push(("OMPI_MCA_orte_rmaps_base_no_oversubscribe", "0".into()));
    }
    // If version 5 may oversubscribe, it puts every rank on the first host when it maps by any piece of hardware.
    if fit.is_unstated && ranks == 1 {
        mapping.push_str(":oversubscribe");
    } else if fit.exceeds_cpus {
        variables.push(("PRTE_MCA_hwloc_default_binding_policy", "none".into()));
    }
    if !mapping.is_empty() {
        variables.push(("PRTE_MCA_rmaps_default_mapping_policy", mapping));
    }
    variables
}

/// Each host once, in order, with its number of lines in the node file. So Open MPI starts as many ranks as MPICH does.
fn slots(list: &[HostRanks]) -> Vec<(&str, u64)> {
    let mut slots = Vec::new();
    let mut positions = HashMap::new();
    for HostRanks { host, ranks, .. } in list.iter().filter(|entry| entry.ranks > 0) {
        let position = *positions.entry(host).or_insert(slots.len());
        if position == slots.len() {
            slots.push((&**host, 0));
        }
        slots[position].1 += ranks;
    }
    slots
}

/// The names and contents of the files that the variables and the launcher refer to.
pub fn files(launch: &Launch) -> [(&'static str, String); 3] {
    let own = &launch.nodes[launch.position];
    let is_here = |node: &Peer| node.name == own.name || (node.is_local && own.is_local);
    let local: HashSet<&str> = launch.nodes.iter().filter(|node| node.is_local).map(|node| &*node.name).collect();
    let slots = slots(&launch.ranks);
    let line = |name: &str, slots: u64| format!("{name} slots={slots}\n");
    // Open MPI 5 cannot tell two of its daemons on one machine apart, so it gets one for them all.
    let mut together = Some(slots.iter().filter(|(host, _)| local.contains(host)).map(|(_, slots)| slots).sum());
    let machines = slots.iter().filter_map(|&(host, slots)| {
        let is_local = local.contains(host);
        let name = if host == &*own.name || (is_local && own.is_local) { "localhost" } else { host };
        Some(line(name, if is_local { together.take()? } else { slots }))
    });
    let addresses = launch.nodes.iter().flat_map(|node| {
        let addresses = if is_here(node) { &[IpAddr::V4(Ipv4Addr::LOCALHOST)][..] } else { &node.contact.addresses };
        addresses.iter().map(|address| format!("{} {address}\n", node.name))
    });
    [
        ("slots", slots.iter().map(|(host, slots)| line(host, *slots)).collect()),
        ("machines", machines.collect()),
        (ADDRESSES, addresses.collect()),
    ]
}
