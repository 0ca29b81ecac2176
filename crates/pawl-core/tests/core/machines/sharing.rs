//! A node's `sharing` against what jobs and reservations ask for.

use crate::world::World;
use pawl_model::attribute::Object;
use pawl_model::message::Verb;

#[test]
fn only_a_forcing_or_ignoring_node_overrules_what_jobs_ask() {
    for (sharing, expected) in [
        ("default_shared", "RRQ"),
        ("default_excl", "RQQ"),
        ("default_exclhost", "RQQ"),
        ("force_excl", "QQQ"),
        ("force_exclhost", "QQQ"),
        ("ignore_excl", "RRR"),
    ] {
        let beside_a_sharing_job = |place: &str| {
            let mut world = World::new();
            world.manage(Verb::Set, Object::Node, "n1", &format!("sharing={sharing}"));
            world.submit("select=1:host=n1 place=shared");
            let second = world.submit(&format!("select=1:host=n1 place={place}"));
            world.states(&[second])
        };
        assert_eq!(["shared", "free", "excl"].map(beside_a_sharing_job).concat(), expected, "{sharing}");
    }
}

#[test]
fn a_reservation_that_asks_to_share_leaves_the_rest_of_a_node_that_is_exclusive_by_default() {
    for (place, state) in [("free", "Q"), ("shared", "R")] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Node, "n1", "sharing=default_excl");
        world.reserve("select=1:host=n1 place=shared", 600);
        let job = world.submit(&format!("select=1:host=n1 place={place}"));
        assert_eq!(world.states(&[job]), state, "{place}");
    }
}

#[test]
fn a_node_says_when_a_job_last_left_it() {
    let mut world = World::new();
    let times = |world: &World| world.read(|reader| Vec::from_iter(reader.nodes().iter().map(|view| view.last_used)));
    let job = world.submit("select=1:host=n2");
    world.pass(100);
    assert_eq!(times(&world), [None, None]);
    world.exit(job, 0);
    let ended = world.now.unix;
    world.pass(100);
    assert_eq!(times(&world), [None, Some(ended)]);
}
