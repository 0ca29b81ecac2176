//! What MPI launchers are told of a job.

use crate::record::Spec;
use pawl_model::message::Launch;
use pawl_model::node::Peer;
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
        // The parts that were written for PBS would count one slot a line, or need its library.
        ("OMPI_MCA_ras", "^tm".into()),
        ("OMPI_MCA_plm", "^tm".into()),
        ("PRTE_MCA_ras", "^pbs".into()),
        ("PRTE_MCA_plm", "^tm".into()),
        // One line for a host would otherwise mean all its cores.
        ("OMPI_MCA_orte_set_default_slots", "1".into()),
        // Each job would otherwise bind its first rank to the node's first core.
        ("OMPI_MCA_hwloc_base_binding_policy", "none".into()),
        ("PRTE_MCA_hwloc_default_binding_policy", "none".into()),
    ];
    // Open MPI names its shared memory after the machine, which these nodes have in common. The
    // first node must name no folder, since `mpirun` would hand that to every rank.
    let is_crowded = !spec.launch.is_first_node() && spec.launch.nodes.iter().filter(|node| node.is_local).count() > 1;
    let apart =
        ["OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory"].map(|name| (name, file("tmp")));
    default.into_iter().chain(apart.into_iter().filter(move |_| is_crowded))
}

/// The names and contents of the files that the variables and the launcher refer to.
pub fn files(launch: &Launch) -> [(&'static str, String); 3] {
    let own = &launch.nodes[launch.position];
    let is_here = |node: &Peer| node.name == own.name || (node.is_local && own.is_local);
    let nodes = || launch.nodes.iter().zip(launch.slots.iter().copied()).filter(|(_, slots)| *slots > 0);
    let line = |name: &str, slots: usize| format!("{name} slots={slots}\n");
    // Open MPI 5 cannot tell two of its daemons on one machine apart, so it gets one for them all.
    let mut together = Some(nodes().filter(|(node, _)| node.is_local).map(|(_, slots)| slots).sum());
    let machines = nodes().filter_map(|(node, slots)| {
        Some(line(
            if is_here(node) { "localhost" } else { &node.name },
            if node.is_local { together.take()? } else { slots },
        ))
    });
    let addresses = launch.nodes.iter().flat_map(|node| {
        let addresses = if is_here(node) { &[IpAddr::V4(Ipv4Addr::LOCALHOST)][..] } else { &node.contact.addresses };
        addresses.iter().map(|address| format!("{} {address}\n", node.name))
    });
    [
        ("slots", nodes().map(|(node, slots)| line(&node.name, slots)).collect()),
        ("machines", machines.collect()),
        (ADDRESSES, addresses.collect()),
    ]
}
