//! Users who have too much in a node's disks or memory.

use crate::world::{NODES, World};
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::message::{Lack, Report, Verb, Wait};
use pawl_model::node::Overuse;

fn report(world: &mut World, node: &str, report: Report) {
    world.apply(Input::Report(node.into(), report));
}

fn by_anna(has_filled: bool) -> Report {
    let places = vec!["/var/tmp".into()];
    Report::Overuse(vec![Overuse { user: "anna".into(), places, bytes: 1 << 30, files: None, has_filled }])
}

fn fill(world: &mut World, node: &str) {
    report(world, node, by_anna(true));
    report(world, node, Report::Health(Some("full".into())));
}

fn host_of(world: &World, job: JobId) -> String {
    world.job(job).last_run().unwrap().allocation.first_host().to_string()
}

#[test]
fn a_node_takes_no_jobs_of_a_user_who_has_left_too_much_until_it_is_removed() {
    for vnodes in [0, 2] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Node, "n1", &format!("num_node_boards={vnodes}"));
        report(&mut world, "n1", by_anna(false));
        let first = world.submit("ncpus=4");
        let second = world.submit("ncpus=2");
        let other = world.submit_as("bert", "ncpus=2");
        assert_eq!(world.states(&[first, second, other]), "RQR");
        assert_eq!([host_of(&world, first), host_of(&world, other)], ["n2", "n1"]);
        assert!(world.why(second).nodes.iter().any(|(_, finding)| finding.contains("owner's files")));
        report(&mut world, "n1", Report::Overuse(Vec::new()));
        assert_eq!(world.states(&[second]), "R");
    }
}

#[test]
fn a_job_that_names_the_node_gets_there_to_clear_up() {
    let mut world = World::new();
    report(&mut world, "n1", by_anna(false));
    let job = world.submit("select=1:ncpus=1:host=n1");
    assert_eq!(host_of(&world, job), "n1");
}

#[test]
fn a_user_whom_no_node_takes_holds_up_nobody_even_in_strict_order() {
    for is_strict in [false, true] {
        let mut world = World::new();
        if is_strict {
            world.manage(Verb::Set, Object::Scheduler, "", "policy=fcfs");
        }
        for node in NODES {
            report(&mut world, node, by_anna(false));
        }
        let jobs = [world.submit("ncpus=4"), world.submit_as("bert", "ncpus=4")];
        assert_eq!(world.states(&jobs), "QR");
        assert_eq!(world.wait(jobs[0]), Some(Wait::Nodes { lack: Lack::Overused, never: false }));
    }
}

#[test]
fn a_user_who_has_filled_one_node_gets_no_other_until_it_is_cleared() {
    let mut world = World::new();
    fill(&mut world, "n1");
    let array = world.submit("array=1-3 ncpus=1");
    let jobs = [array.element(1), world.submit("ncpus=1"), world.submit_as("bert", "ncpus=1")];
    assert_eq!(world.states(&jobs), "QQR");
    assert_eq!(world.wait(jobs[1]), Some(Wait::FilledNode("n1".into())));
    report(&mut world, "n1", Report::Health(None));
    report(&mut world, "n1", Report::Overuse(Vec::new()));
    assert_eq!(world.states(&jobs), "RRR");
}

#[test]
fn an_operator_lets_that_user_go_on_by_taking_the_node_offline() {
    let mut world = World::new();
    fill(&mut world, "n1");
    let job = world.submit("ncpus=1");
    assert_eq!(world.states(&[job]), "Q");
    world.manage(Verb::Set, Object::Node, "n1", "state=offline");
    assert_eq!(host_of(&world, job), "n2");
}

#[test]
fn a_full_node_that_is_down_bars_nobody() {
    let mut world = World::new();
    fill(&mut world, "n1");
    world.disconnect("n1");
    let job = world.submit("ncpus=1");
    assert_eq!(host_of(&world, job), "n2");
}

#[test]
fn a_user_who_has_filled_the_memory_of_a_node_gets_there_to_clear_up() {
    let mut world = World::new();
    report(&mut world, "n1", by_anna(true));
    let jobs = ["ncpus=1", "select=1:ncpus=1:host=n2", "select=1:ncpus=1:host=n1"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QQR");
}

#[test]
fn a_job_that_other_nodes_can_hold_keeps_its_place_in_strict_order() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Scheduler, "", "policy=fcfs");
    report(&mut world, "n1", by_anna(false));
    let jobs = [world.submit("ncpus=2"), world.submit("ncpus=4"), world.submit_as("bert", "ncpus=1")];
    assert_eq!(world.states(&jobs), "RQQ");
}
