//! Reservations and forced reruns whose nodes are lost.

use crate::world::{Agent, World};
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::message::{Action, Report, Verb};

fn add_node(world: &mut World, name: &str) {
    world.agents.insert(name.into(), Agent::default());
    world.connect(name);
}

/// Of the one reservation.
fn nodes(world: &World) -> String {
    let reservations = world.disk.load().reservations;
    Vec::from_iter(reservations[0].next().chunks.iter().map(|chunk| &*chunk.node)).join(" ")
}

#[test]
fn a_node_that_comes_free_goes_to_the_reservation_that_lost_one_before_any_job() {
    for ahead in [0, 600] {
        let mut world = World::new();
        let queue = world.reserve("ncpus=4", ahead);
        let outside = [world.submit("ncpus=4"), world.submit("ncpus=4")];
        world.disconnect("n1");
        let inside = world.submit(&format!("queue={queue} ncpus=4"));
        assert_eq!(nodes(&world), "n1");
        world.exit(outside[0], 0);
        assert_eq!(nodes(&world), "n2");
        world.pass(ahead as u64);
        assert_eq!(world.states(&[inside, outside[1]]), "RQ");
    }
}

#[test]
fn only_the_lost_chunks_move_and_each_as_soon_as_it_can() {
    let mut world = World::new();
    add_node(&mut world, "n3");
    let queue = world.reserve("select=3:ncpus=1 place=scatter", 0);
    let job = world.submit(&format!("queue={queue}"));
    for node in ["n2", "n3"] {
        world.manage(Verb::Set, Object::Node, node, "state=offline");
    }
    assert_eq!(nodes(&world), "n1 n2 n3");
    add_node(&mut world, "n4");
    assert_eq!(nodes(&world), "n1 n4 n3");
    add_node(&mut world, "n5");
    assert_eq!(nodes(&world), "n1 n4 n5");
    assert_eq!(world.scripts(), [world.job(job).run_id()]);
}

/// Of n1 to n4.
fn with_racks(racks: [&str; 4]) -> World {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Resource, "rack", "type=string flag=h");
    for (node, rack) in ["n1", "n2", "n3", "n4"].into_iter().zip(racks) {
        add_node(&mut world, node);
        world.manage(Verb::Set, Object::Node, node, &format!("resources_available.rack={rack}"));
    }
    world
}

#[test]
fn a_reservation_moves_to_another_placement_set_when_its_last_job_ends_on_the_lost_node() {
    let mut world = with_racks(["a", "a", "b", "b"]);
    let queue = world.reserve("select=2:ncpus=4 place=scatter:group=rack", 0);
    let job = world.submit(&format!("queue={queue}"));
    world.manage(Verb::Set, Object::Node, "n1", "state=offline");
    assert_eq!(nodes(&world), "n1 n2");
    world.exit(job, 0);
    assert_eq!(nodes(&world), "n3 n4");
}

#[test]
fn a_lost_chunk_stays_in_the_placement_set_of_the_others() {
    let mut world = with_racks(["a", "a", "b", "a"]);
    world.reserve("select=2:ncpus=4 place=group=rack", 600);
    world.disconnect("n2");
    assert_eq!(nodes(&world), "n1 n4");
}

#[test]
fn a_restart_moves_no_reservation_but_a_node_that_stays_away_does() {
    let stop_agent = |world: &mut World| {
        world.apply(Input::Report("n1".into(), Report::Stopping));
        world.disconnect("n1");
    };
    for restart in [World::crash, |world: &mut World| world.disconnect("n1"), stop_agent] {
        let mut world = World::new();
        let queue = world.reserve("ncpus=4", 0);
        world.submit(&format!("queue={queue}"));
        restart(&mut world);
        world.connect("n2");
        world.pass(19);
        assert_eq!(nodes(&world), "n1");
        world.pass(1);
        assert_eq!(nodes(&world), "n2");
    }
}

#[test]
fn a_forced_rerun_gives_up_a_node_that_goes_down_before_it_has_stopped_the_job() {
    let go_down = |world: &mut World| world.disconnect("n1");
    let miss_restart = |world: &mut World| {
        world.crash();
        world.connect("n2");
        world.pass(20);
    };
    for lose_node in [go_down, miss_restart] {
        let mut world = World::new();
        let jobs = [world.submit("Rerunable=false"), world.submit(""), world.submit("")];
        world.loses_orders = true;
        for (job, force) in [(0, true), (1, false), (1, true), (2, false)] {
            world.act(jobs[job], Action::Rerun { force });
        }
        world.loses_orders = false;
        assert_eq!(world.states(&jobs), "EEE");
        lose_node(&mut world);
        assert_eq!(world.states(&jobs), "RRE");
    }
}
