//! Resources of the server and of queues, such as licences, when their holders are suspended or preempted.

use super::{preempting_by, restart};
use crate::world::World;
use pawl_model::attribute::Object;
use pawl_model::message::{Action, Verb};

/// The server has so many `seats`.
fn with_seats(order: &str, seats: u64) -> World {
    let mut world = preempting_by(order);
    world.manage(Verb::Create, Object::Resource, "seats", "type=long flag=q");
    world.manage(Verb::Set, Object::Server, "", &format!("resources_available.seats={seats}"));
    world
}

fn release_only(world: &mut World, list: &str) {
    world.manage(Verb::Set, Object::Server, "", &format!("restrict_res_to_release_on_suspend={list}"));
}

#[test]
fn a_suspended_job_keeps_what_the_list_left_out_when_it_stopped() {
    let mut world = with_seats("S", 1);
    release_only(&mut world, "ncpus");
    let holder = world.submit("seats=1");
    world.act(holder, Action::Suspend);
    release_only(&mut world, "ncpus,seats");
    restart(&mut world);
    let waiting = world.submit("seats=1");
    let assigned = world.read(|reader| reader.server()).load.assigned;
    assert_eq!([assigned.amount("seats"), assigned.amount("ncpus")], [Some(1), None]);
    assert_eq!(world.states(&[holder, waiting]), "SQ");

    world.act(holder, Action::Resume);
    assert_eq!(world.states(&[holder, waiting]), "RQ");
    world.act(holder, Action::Suspend);
    assert_eq!(world.states(&[holder, waiting]), "SR");
}
