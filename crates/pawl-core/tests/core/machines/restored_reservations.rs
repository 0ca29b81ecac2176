//! Reservations as a restore can leave them.

use crate::world::{Agent, World};
use pawl_model::attribute::Object;
use pawl_model::message::{Change, Verb};
use pawl_model::reservation::{Occurrence, Reservation};
use std::sync::Arc;

/// Starts the server again, with its one reservation changed.
fn restore(world: &mut World, change: impl FnOnce(&mut Reservation)) {
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    let mut reservation = world.disk.load().reservations.remove(0);
    change(&mut reservation);
    world.disk.apply(Change::Reservation(reservation.number, Some(Arc::new(reservation))));
    world.deadlines.clear();
    world.crash();
    world.connect("n1");
    world.connect("n2");
}

#[test]
fn an_end_that_is_in_doubt_waits_until_scheduling_is_on() {
    let mut world = World::new();
    let queue = world.reserve("select=1:ncpus=4", 0);
    let jobs = [(); 2].map(|()| world.submit(&format!("select=1:ncpus=4 queue={queue}")));
    restore(&mut world, |reservation| reservation.may_have_other_times = true);
    world.pass(7200);
    assert_eq!(world.states(&jobs), "RQ");
    assert!(world.deadlines.is_empty());
    world.manage(Verb::Set, Object::Server, "", "scheduling=true");
    assert!(world.disk.load().reservations.is_empty());
    assert!(jobs.iter().all(|job| world.job(*job).end().is_some()));
}

#[test]
fn a_job_of_a_later_occurrence_outlasts_the_one_that_the_backup_has() {
    let mut world = World::new();
    let queue = world.reserve("select=1:ncpus=4", 0);
    let job = world.submit(&format!("queue={queue}"));
    restore(&mut world, |reservation| {
        let present = reservation.next().clone();
        let earlier = Occurrence { start: present.start - 86_400, end: present.end - 86_400, ..present };
        reservation.occurrences.insert(0, earlier);
        reservation.may_have_other_times = true;
    });
    world.manage(Verb::Set, Object::Server, "", "scheduling=true");
    assert_eq!(world.states(&[job]), "R");
    assert_eq!(world.disk.load().reservations[0].past, 1);
    assert_eq!(world.deadlines, [3605]);
}

#[test]
fn a_node_that_the_backup_lacks_has_its_bookings_when_it_is_back() {
    let mut world = World::new();
    let name = world.reserve("select=3:ncpus=2", 600);
    // The other nodes have no room for this chunk, so it stays.
    world.manage(Verb::Set, Object::Node, "n2", "resv_enable=false");
    restore(&mut world, |reservation| reservation.occurrences[0].chunks[2].node = "n3".into());
    world.agents.insert("n3".into(), Agent::default());
    world.connect("n3");
    assert_eq!(world.read(|reader| reader.nodes()).remove(2).reservations, [name]);
}
