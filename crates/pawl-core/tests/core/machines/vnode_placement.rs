//! Placing chunks on hosts that have several vnodes.

use crate::world::World;
use pawl_model::attribute::Object;
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{AllocatedChunk, NodesToRelease};
use pawl_model::message::{Action, Assignment, Command, Reply, Verb};

/// Each host has two boards of two CPUs and 4gb.
fn with_boards() -> World {
    let mut world = World::new();
    for host in ["n1", "n2"] {
        world.manage(Verb::Set, Object::Node, host, "resources_available.mem=8gb num_node_boards=2");
    }
    world
}

/// Each part's node and count of CPUs, with `+` between the parts of a chunk.
pub(super) fn placed(world: &World, job: JobId) -> String {
    let job = world.job(job);
    let Some(run) = job.running() else { return "waits".into() };
    let chunk = |parts: &[AllocatedChunk]| {
        Vec::from_iter(parts.iter().map(|part| format!("{}:{}", part.node, part.cpus.len()))).join("+")
    };
    Vec::from_iter(AllocatedChunk::by_chunk(run.allocation.chunks()).map(chunk)).join(" ")
}

#[test]
fn each_arrangement_goes_by_hosts_or_by_vnodes() {
    for (words, expected) in [
        ("select=1:ncpus=3", "n1-0:2+n1-1:1"),
        ("select=1:ncpus=1:mem=6gb", "n1-0:1+n1-1:0"),
        ("select=2:ncpus=3", "n1-0:2+n1-1:1 n2-0:2+n2-1:1"),
        ("select=1:ncpus=4:host=n2", "n2-0:2+n2-1:2"),
        ("select=2:ncpus=1 place=scatter", "n1-0:1 n2-0:1"),
        ("select=2:ncpus=1 place=vscatter", "n1-0:1 n1-1:1"),
        ("select=3:ncpus=1 place=pack", "n1-0:1 n1-0:1 n1-1:1"),
        ("select=1:ncpus=1 place=excl", "n1-0:1"),
        ("select=1:ncpus=1 place=exclhost", "n1-0:1+n1-1:0"),
        ("nodes=2", "n1-0:1 n1-1:1"),
    ] {
        let mut world = with_boards();
        let job = world.submit(words);
        assert_eq!(placed(&world, job), expected, "{words}");
    }
}

#[test]
fn a_chunk_spans_vnodes_only_when_no_single_one_has_room() {
    let mut world = with_boards();
    world.submit("select=2:ncpus=1:host=n1 place=vscatter");
    let jobs = ["select=1:ncpus=2"; 4].map(|words| world.submit(words));
    assert_eq!(jobs.map(|job| placed(&world, job)), ["n2-0:2", "n2-1:2", "n1-0:1+n1-1:1", "waits"]);
}

#[test]
fn a_chunk_that_is_larger_than_each_vnode_of_a_host_spans_them_before_a_later_host_is_tried() {
    let mut world = with_boards();
    world.manage(Verb::Set, Object::Node, "n2", "num_node_boards=1");
    let jobs = ["select=1:ncpus=3"; 2].map(|words| world.submit(words));
    assert_eq!(jobs.map(|job| placed(&world, job)), ["n1-0:2+n1-1:1", "n2-0:3"]);
}

#[test]
fn a_job_gets_a_whole_host_only_once_all_its_vnodes_are_empty_and_then_keeps_others_off() {
    let mut world = with_boards();
    let first = world.submit("select=1:ncpus=1:vnode=n1-1");
    let whole = world.submit("select=1:ncpus=1:host=n1 place=exclhost");
    assert_eq!(world.states(&[first, whole]), "RQ");
    world.exit(first, 0);
    let last = world.submit("select=1:ncpus=1:vnode=n1-1");
    assert_eq!(world.states(&[whole, last]), "RQ");
    world.exit(whole, 0);
    assert_eq!(world.states(&[last]), "R");
}

#[test]
fn a_vnode_that_forces_whole_hosts_gives_a_job_the_others_too() {
    let mut world = with_boards();
    world.manage(Verb::Set, Object::Node, "n1-0", "sharing=force_exclhost");
    let jobs = ["select=1:ncpus=1"; 2].map(|words| world.submit(words));
    assert_eq!(jobs.map(|job| placed(&world, job)), ["n1-0:1+n1-1:0", "n2-0:1"]);
}

#[test]
fn smaller_jobs_do_not_delay_a_top_job_whose_chunk_spans_vnodes() {
    let mut world = with_boards();
    let first = world.submit("select=1:ncpus=1:host=n1 walltime=100");
    let top = world.submit("select=1:ncpus=4:host=n1 walltime=100");
    let long = world.submit("select=1:ncpus=1:host=n1 walltime=1000");
    let short = world.submit("select=1:ncpus=1:host=n1 walltime=50");
    assert_eq!(world.states(&[first, top, long, short]), "RQQR");
}

#[test]
fn jobs_in_a_reservation_that_spans_vnodes_get_no_more_than_it_has() {
    let mut world = with_boards();
    let queue = world.reserve("select=1:ncpus=1:mem=6gb", 10);
    world.pass(10);
    let jobs =
        ["ncpus=1:mem=5gb", "ncpus=1:mem=1gb"].map(|chunk| world.submit(&format!("queue={queue} select=1:{chunk}")));
    assert_eq!(jobs.map(|job| placed(&world, job)), ["n1-0:1+n1-1:0", "waits"]);
}

#[test]
fn a_released_vnode_is_unlisted_at_once_and_freed_with_the_last_of_its_host() {
    let mut world = with_boards();
    let job = world.submit("select=2:ncpus=3");
    let release =
        |names: &[&str]| Action::ReleaseNodes(NodesToRelease::Named(names.iter().map(ToString::to_string).collect()));
    world.act(job, release(&["n2-0"]));
    assert_eq!(world.job(job).listed_demand().unwrap().select(), "1:ncpus=3+1:ncpus=1");
    assert_eq!(world.job(job).before_release().unwrap().listed_demand(), None);
    assert_eq!(placed(&world, job), "n1-0:2+n1-1:1 n2-0:2+n2-1:1");
    let reply = world.ask("anna", Command::Act { jobs: vec![JobRef::from(job)], action: release(&["n2-0"]) });
    assert!(matches!(&reply, Reply::Acted(faults) if faults.len() == 1), "{reply:?}");
    world.act(job, release(&["n2-1"]));
    assert_eq!(placed(&world, job), "n1-0:2+n1-1:1");
    assert_eq!(world.job(job).spec.demand.select(), "1:ncpus=3");
}

#[test]
fn an_operator_starts_a_chunk_on_the_vnodes_within_one_pair_of_brackets() {
    let mut world = with_boards();
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    let job = world.submit("select=2:ncpus=2:mem=1gb");
    let nodes = Assignment::parse_list("(n2-0:ncpus=1:mem=1gb+n2-1:ncpus=1)+(n1-0:ncpus=2)").unwrap();
    world.act(job, Action::Run(nodes));
    assert_eq!(placed(&world, job), "n2-0:1+n2-1:1 n1-0:2");
    let job = world.job(job);
    let parts = job.running().unwrap().allocation.chunks().iter();
    assert_eq!(
        Vec::from_iter(parts.map(|part| (part.ranks, part.takes.amount("mem")))),
        [(1, Some(1 << 30)), (0, Some(0)), (1, Some(1 << 30))]
    );
}
