//! The vnodes that a host defines.

use super::vnode_placement::placed;
use crate::world::World;
use pawl_model::attribute::{NodeKey, Object};
use pawl_model::id::JobId;
use pawl_model::job::AllocatedChunk;
use pawl_model::message::{Command, Reply, Verb};
use pawl_model::node::{Node, VnodeDefinition};
use pawl_testing::{caller, edits};

const NO_CPUS: (&str, &str) = ("n1", "resources_available.ncpus=0");
const FIRST: (&str, &str) = ("n1[0]", "resources_available.ncpus=2");
const SECOND: (&str, &str) = ("n1[1]", "resources_available.ncpus=2");

/// The agent of n1 starts with these definitions.
fn define(world: &mut World, lines: &[(&str, &str)]) {
    let definition =
        |(name, words): &(&str, &str)| VnodeDefinition { name: (*name).into(), edits: edits(Object::Node, words) };
    world.agents.get_mut("n1").unwrap().definitions = lines.iter().map(definition).collect();
    world.connect("n1");
}

/// n2 is offline.
fn with(lines: &[(&str, &str)]) -> World {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n2", "state=offline");
    define(&mut world, lines);
    world
}

fn node(world: &World, name: &str) -> Option<Node> {
    world.core.cluster().node(name).map(|node| Node::clone(node))
}

fn numbers(world: &World, job: JobId, of: fn(&AllocatedChunk) -> Vec<u32>) -> Vec<u32> {
    world.job(job).running().unwrap().allocation.chunks().iter().flat_map(of).collect()
}

#[test]
fn the_natural_vnode_and_the_defined_ones_have_different_cpus_of_one_agent() {
    let mut world = with(&[("n1", "resources_available.ncpus=1"), FIRST, SECOND]);
    world.manage(Verb::Set, Object::Node, "n1[0]", "resources_available.ncpus=3");
    world.crash();
    world.connect("n1");
    let job = world.submit("select=1:ncpus=6");
    assert_eq!(placed(&world, job), "n1:1+n1[0]:3+n1[1]:2");
    assert_eq!(numbers(&world, job, |part| part.cpus.clone()), [0, 1, 2, 3, 4, 5]);
    assert_eq!(node(&world, "n1").unwrap().host_cpus(), Some(6));
    assert_eq!(world.agents["n1"].runs.len(), 1);
}

#[test]
fn a_vnode_that_names_another_host_is_placed_as_a_host_of_its_own() {
    let apart = ("n1[1]", "resources_available.host=other");
    for (lines, expected) in [(&[NO_CPUS, FIRST, SECOND][..], "RQQ"), (&[NO_CPUS, FIRST, SECOND, apart][..], "QRR")] {
        let alone = |words: &str| {
            let mut world = with(lines);
            let job = world.submit(words);
            world.states(&[job])
        };
        let requests = ["select=1:ncpus=3", "select=2:ncpus=1 place=scatter", "select=1:ncpus=1:host=other"];
        assert_eq!(requests.map(alone).concat(), expected);
    }
}

#[test]
fn a_vnode_that_is_no_longer_defined_keeps_its_job_and_takes_no_other() {
    let mut world = with(&[NO_CPUS, FIRST, SECOND]);
    let first = world.submit("select=1:ncpus=1:vnode=n1[1]");
    define(&mut world, &[NO_CPUS, FIRST]);
    let second = world.submit("select=1:ncpus=1:vnode=n1[1]");
    assert!(node(&world, "n1[1]").unwrap().is_stale());
    assert_eq!(world.states(&[first, second]), "RQ");
    define(&mut world, &[NO_CPUS, FIRST, SECOND]);
    assert_eq!(world.states(&[first, second]), "RR");
}

#[test]
fn a_host_is_one_node_again_once_its_stale_vnodes_are_deleted() {
    let mut world = with(&[NO_CPUS, FIRST]);
    define(&mut world, &[]);
    world.manage(Verb::Delete, Object::Node, "n1[0]", "");
    assert!(node(&world, "n1[0]").is_none() && !node(&world, "n1").unwrap().is_vnode());
    let job = world.submit("select=1:ncpus=4");
    assert_eq!(placed(&world, job), "n1:4");
}

#[test]
fn qmgr_overrides_a_definition_until_that_changes() {
    let mut world = with(&[("n1[0]", "Priority=5")]);
    let priority = |world: &World| node(world, "n1[0]").unwrap().settings.get(NodeKey::PRIORITY);
    assert_eq!(priority(&world), Some(5));
    world.manage(Verb::Set, Object::Node, "n1[0]", "Priority=7");
    world.connect("n1");
    assert_eq!(priority(&world), Some(7));
    define(&mut world, &[FIRST]);
    assert_eq!(priority(&world), None);
}

#[test]
fn a_host_defines_neither_another_node_nor_whose_jobs_it_gets() {
    let world = with(&[("n2", "resources_available.ncpus=9"), ("n1[0]", "partition=secret sharing=force_excl")]);
    let other = node(&world, "n2").unwrap();
    assert_eq!((other.capacity("ncpus"), other.parent_host), (4, None));
    let settings = node(&world, "n1[0]").unwrap().settings;
    assert_eq!((settings.get(NodeKey::PARTITION), settings.get(NodeKey::SHARING)), (None, Some("force_excl")));
}

#[test]
fn a_vnode_takes_no_other_spelling_of_a_nodes_name() {
    let names = ["N2", "n2.example.org"];
    let world = with(&names.map(|name| (name, "resources_available.ncpus=1")));
    assert_eq!(names.map(|name| node(&world, name)), [None, None]);
}

#[test]
fn a_new_vnode_is_tied_to_the_queue_of_its_host_and_is_in_its_partition() {
    let mut world = with(&[]);
    world.manage(Verb::Create, Object::Queue, "own", "queue_type=e partition=P");
    world.manage(Verb::Set, Object::Node, "n1", "queue=own partition=P");
    define(&mut world, &[FIRST]);
    let settings = node(&world, "n1[0]").unwrap().settings;
    assert_eq!((settings.get(NodeKey::QUEUE), settings.get(NodeKey::PARTITION)), (Some("own"), Some("P")));
}

#[test]
fn a_host_that_has_the_name_of_a_vnode_replaces_it_only_once_it_is_idle() {
    let mut world = with(&[NO_CPUS, ("n3", "resources_available.ncpus=2")]);
    let job = world.submit("select=1:ncpus=1");
    let before = node(&world, "n3");
    world.agents.insert("n3".into(), Default::default());
    world.connect("n3");
    world.disconnect("n3");
    assert_eq!(node(&world, "n3"), before);
    assert_eq!(placed(&world, job), "n3:1");
    world.exit(job, 0);
    world.connect("n3");
    assert_eq!(node(&world, "n3").unwrap().parent_host, None);
}

#[test]
fn a_resource_that_is_made_later_takes_its_defined_value() {
    let mut world = with(&[("n1[0]", "resources_available.ncpus=1 resources_available.seats=2")]);
    assert_eq!(node(&world, "n1[0]").unwrap().capacity("seats"), 0);
    world.manage(Verb::Create, Object::Resource, "seats", "type=long flag=nh");
    assert_eq!(node(&world, "n1[0]").unwrap().capacity("seats"), 2);
}

#[test]
fn a_gpu_that_a_job_holds_goes_to_no_other_vnode_when_the_definitions_change() {
    let with_gpu = |name| (name, "resources_available.ncpus=1 resources_available.ngpus=1");
    let mut world = with(&[NO_CPUS, FIRST, with_gpu("n1[1]")]);
    let first = world.submit("select=1:ncpus=1:ngpus=1");
    define(&mut world, &[NO_CPUS, with_gpu("n1[0]"), with_gpu("n1[1]")]);
    let second = world.submit("select=1:ncpus=1:ngpus=1");
    let gpus = |job| numbers(&world, job, |part| part.gpus.clone());
    assert_ne!(gpus(first), gpus(second));
}

#[test]
fn new_vnodes_get_the_cpus_of_an_earlier_job_only_when_that_ends() {
    let mut world = with(&[]);
    let earlier = world.submit("select=1:ncpus=3");
    define(&mut world, &[NO_CPUS, FIRST, SECOND]);
    let jobs = ["select=1:ncpus=1"; 2].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RQ");
    world.exit(earlier, 0);
    assert_eq!(world.states(&jobs), "RR");
}

#[test]
fn a_job_waits_for_the_gpu_that_its_vnode_is_to_get_from_another() {
    let with_gpu = |name| (name, "resources_available.ncpus=1 resources_available.ngpus=1");
    let mut world = with(&[NO_CPUS, FIRST, with_gpu("n1[1]")]);
    let earlier = world.submit("select=1:ncpus=1:ngpus=1");
    define(&mut world, &[NO_CPUS, with_gpu("n1[0]"), SECOND]);
    let later = world.submit("select=1:ncpus=1:ngpus=1");
    assert_eq!(world.states(&[earlier, later]), "RQ");
    world.exit(earlier, 0);
    assert_eq!(numbers(&world, later, |part| part.gpus.clone()), [0]);
}

#[test]
fn vnodes_that_borrow_a_resource_use_up_one_amount() {
    let mut world = with(&[NO_CPUS, FIRST, SECOND]);
    world.manage(Verb::Create, Object::Resource, "seats", "type=long flag=nh");
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.seats=3");
    for vnode in ["n1[0]", "n1[1]"] {
        world.manage(Verb::Set, Object::Node, vnode, "resources_available.seats=@n1");
    }
    let jobs = ["seats=2 place=excl", "seats=2:vnode=n1[1]", "seats=1:vnode=n1[1]"]
        .map(|words| world.submit(&format!("select=1:ncpus=1:{words}")));
    assert_eq!(jobs.map(|job| placed(&world, job)), ["n1[0]:1+n1:0", "waits", "n1[1]:1+n1:0"]);
    world.exit(jobs[0], 0);
    assert_eq!(world.states(&jobs), "FRR");
}

#[test]
fn an_indirect_value_follows_that_of_its_vnode_and_leads_no_further() {
    let mut world = with(&[NO_CPUS, FIRST, SECOND]);
    world.manage(Verb::Create, Object::Resource, "rack", "type=string flag=h");
    world.manage(Verb::Set, Object::Node, "n1[0]", "resources_available.rack=a");
    world.manage(Verb::Set, Object::Node, "n1[1]", "resources_available.rack=@n1[0]");
    let job = world.submit("select=1:ncpus=4:rack=b");
    assert_eq!(world.states(&[job]), "Q");
    world.manage(Verb::Set, Object::Node, "n1[0]", "resources_available.rack=b");
    assert_eq!(world.states(&[job]), "R");
    for (name, lender) in [("n1", "n1[1]"), ("n1[0]", "n1[1]"), ("n2", "n1[0]")] {
        let edits = edits(Object::Node, &format!("resources_available.rack=@{lender}"));
        let set = Command::Manage { verb: Verb::Set, object: Object::Node, name: name.into(), edits };
        assert!(matches!(world.ask("admin", set), Reply::Refused(_)), "{name}");
    }
}

#[test]
fn an_exclusive_job_resumes_beside_the_jobs_of_a_vnode_that_only_lends_to_it() {
    let mut world = with(&[("n1", "resources_available.ncpus=1"), FIRST]);
    world.manage(Verb::Create, Object::Queue, "express", "queue_type=e Priority=200 enabled=t started=t");
    world.manage(Verb::Create, Object::Resource, "seats", "type=long flag=nh");
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.seats=1");
    world.manage(Verb::Set, Object::Node, "n1[0]", "resources_available.seats=@n1");
    let jobs = [
        "select=1:ncpus=1:vnode=n1",
        "select=1:ncpus=2:seats=1:vnode=n1[0] place=excl",
        "queue=express select=1:ncpus=2:vnode=n1[0]",
    ]
    .map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RSR");
    world.exit(jobs[2], 0);
    assert_eq!(world.states(&jobs), "RRF");
}

#[test]
fn the_name_of_a_vnode_lets_no_host_past_acl_hosts() {
    let mut world = with(&[("laptop", "resources_available.ncpus=1")]);
    world.manage(Verb::Set, Object::Server, "", "acl_host_enable=true acl_hosts=head acl_host_moms_enable=true");
    let is_let_in = |host: &str| {
        let mut anna = caller("anna");
        std::sync::Arc::make_mut(&mut anna.identity).host = host.into();
        world.core.cluster().permit(&anna).is_ok()
    };
    assert_eq!(["n2", "laptop"].map(is_let_in), [true, false]);
}
