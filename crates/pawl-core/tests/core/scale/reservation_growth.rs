//! The work of placing a reservation does not grow with the nodes that cannot take it.

use super::growth::assert_flat_at;
use crate::world::{Agent, NODES, World, edits};
use pawl_model::attribute::Object;
use pawl_model::fault::Cause;
use pawl_model::message::{Command, Reply, ReservationRequest, Verb};

const SIZES: [usize; 2] = [150, 1500];

fn add_node(world: &mut World, name: &str) {
    world.agents.insert(name.into(), Agent::default());
    world.connect(name);
}

/// Only the node `last` can be reserved, and the others come before it.
fn behind_unsuitable_nodes(world: &mut World, size: usize) {
    for name in NODES {
        world.manage(Verb::Set, Object::Node, name, "resv_enable=false");
    }
    for name in (0..size).map(|node| format!("nx{node}")) {
        add_node(world, &name);
        world.manage(Verb::Set, Object::Node, &name, "resv_enable=false");
    }
    add_node(world, "last");
}

/// For five minutes in each of so many hours.
fn reserve(world: &mut World, words: &str, hours: i64) -> Reply {
    reserve_in(world, words, 0..hours)
}

fn reserve_in(world: &mut World, words: &str, hours: impl Iterator<Item = i64>) -> Reply {
    let starts = hours.map(|hour| world.now.unix + 3600 * (2 + hour));
    let times = starts.map(|start| (start, start + 300)).collect();
    let request = ReservationRequest { times, edits: edits(Object::Reservation, words), ..Default::default() };
    world.ask("anna", Command::Reserve(Box::new(request)))
}

#[test]
fn a_standing_reservation_is_placed_behind_unsuitable_nodes() {
    assert_flat_at(SIZES, |world, size| {
        behind_unsuitable_nodes(world, size);
        // The node has room for four of them.
        |world: &mut World, done| {
            if done < 4 {
                let reply = reserve(world, "ncpus=1", 400);
                assert!(matches!(reply, Reply::Reserved { denied: None, .. }), "{reply:?}");
            }
        }
    });
}

#[test]
fn a_standing_reservation_is_placed_though_others_take_its_nodes_in_turn() {
    let mut world = World::new();
    world.checks_every_step = false;
    behind_unsuitable_nodes(&mut world, SIZES[1]);
    add_node(&mut world, "other");
    let replies = [
        reserve_in(&mut world, "select=1:ncpus=4:host=last", (0..400).step_by(2)),
        reserve_in(&mut world, "select=1:ncpus=4:host=other", (1..400).step_by(2)),
        reserve(&mut world, "ncpus=4", 400),
    ];
    for reply in replies {
        assert!(matches!(reply, Reply::Reserved { denied: None, .. }), "{reply:?}");
    }
    world.core.cluster().self_check();
}

#[test]
fn a_standing_reservation_may_name_its_nodes_by_any_form_of_their_names() {
    let mut world = World::new();
    world.checks_every_step = false;
    behind_unsuitable_nodes(&mut world, SIZES[1]);
    add_node(&mut world, "other.example.org");
    let reply = reserve(&mut world, "select=1:host=LAST+1:host=last.example.org+1:host=Other", 1000);
    assert!(matches!(reply, Reply::Reserved { denied: None, .. }), "{reply:?}");
    world.core.cluster().self_check();
}

#[test]
fn a_reservation_of_many_parts_is_refused_behind_unsuitable_nodes() {
    let parts = Vec::from_iter((1..=1000).map(|part| format!("1:ncpus=0:mem={part}kb")));
    assert_flat_at(SIZES, |world, size| {
        behind_unsuitable_nodes(world, size);
        let words = format!("select={}", parts.join("+"));
        move |world: &mut World, done| {
            if done < 4 {
                let Reply::Refused(fault) = reserve(world, &words, 1) else { panic!("it was not refused") };
                assert!(fault.cause == Cause::TooLarge && fault.hint.contains("examined"), "{fault:?}");
                world.submit("Hold_Types=u");
            }
        }
    });
}

#[test]
fn a_wide_job_is_given_the_first_time_at_which_it_fits_though_many_jobs_end_before() {
    const ALL: usize = 600;
    let mut world = World::new();
    world.checks_every_step = false;
    for node in NODES.len()..ALL {
        add_node(&mut world, &format!("nx{node}"));
    }
    let began = world.now.unix;
    for job in 1..=ALL {
        world.submit(&format!("select=1:ncpus=4 walltime={}", 1000 * job));
    }
    let wide = world.submit("select=500:ncpus=4 walltime=60");
    let request = ReservationRequest { for_job: Some(wide.into()), ..Default::default() };
    let Reply::Reserved { name, denied: None } = world.ask("anna", Command::Reserve(Box::new(request))) else {
        panic!("it was not confirmed")
    };
    let all = world.read(|reader| reader.reservations());
    let held = all.iter().find(|view| view.reservation.name == name).unwrap();
    assert_eq!((held.reservation.next().start - began) / 1000, 500);
}
