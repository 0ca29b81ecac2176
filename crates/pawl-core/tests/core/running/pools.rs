//! Resources of the server and of queues, such as licences, when their holders are suspended or preempted.

use super::{preempting_by, restart};
use crate::world::{World, edits};
use pawl_model::attribute::Object;
use pawl_model::fault::Cause;
use pawl_model::message::{Action, Command, Reply, Verb, Wait};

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

#[test]
fn an_express_job_preempts_only_the_holder_of_a_licence_wherever_it_runs() {
    for (order, released, expected) in
        [("R", None, "RQR"), ("SR", None, "RSR"), ("SR", Some("ncpus"), "RQR"), ("S", Some("ncpus"), "RRQ")]
    {
        let mut world = with_seats(order, 1);
        if let Some(list) = released {
            release_only(&mut world, list);
        }
        let jobs = [
            "select=1:ncpus=2:host=n1",
            "select=1:ncpus=1:host=n2 seats=1",
            "select=1:ncpus=1:host=n1 seats=1 queue=express",
        ]
        .map(|words| world.submit(words));
        assert_eq!(world.states(&jobs), expected, "{order} {released:?}");
    }
}

#[test]
fn nobody_is_preempted_for_more_than_could_be_freed() {
    let mut world = with_seats("S", 2);
    let jobs = ["seats=1", "seats=1 queue=express", "seats=2 queue=express"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RRQ");
    world.exit(jobs[1], 0);
    assert_eq!(world.states(&jobs), "SFR");
    world.exit(jobs[2], 0);
    assert_eq!(world.states(&jobs), "RFF");
}

#[test]
fn only_a_job_of_the_same_queue_frees_a_resource_of_the_queue() {
    let mut world = with_seats("S", 10);
    world.manage(Verb::Set, Object::Queue, "workq", "resources_available.seats=1");
    world.manage(Verb::Create, Object::Queue, "other", "queue_type=e enabled=t started=t");
    world.manage(Verb::Create, Object::Qos, "high", "preemptor=true");
    world.manage(Verb::Create, Object::Qos, "low", "preemptee=true");
    let jobs = ["seats=1 qos=low", "seats=1 qos=low queue=other", "seats=1 qos=high"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "SRR");
}

#[test]
fn a_licence_that_one_victim_has_freed_is_kept_until_the_other_has_left() {
    let mut world = with_seats("R", 2);
    let victims = ["seats=1", "seats=1"].map(|words| world.submit(words));
    let rival = world.submit("seats=1");
    world.loses_orders = true;
    let urgent = world.submit("seats=2 queue=express");
    world.exit(victims[0], 0);
    assert_eq!(world.states(&[victims[1], rival, urgent]), "EQQ");
    world.exit(victims[1], 0);
    assert_eq!(world.states(&[rival, urgent]), "QR");
}

#[test]
fn admin_resume_waits_for_a_licence_that_another_job_has_taken() {
    let mut world = with_seats("S", 1);
    let jobs = ["n1", "n2"].map(|host| world.submit(&format!("select=1:ncpus=1:host={host} seats=1")));
    world.act(jobs[0], Action::AdminSuspend);
    world.act(jobs[0], Action::AdminResume);
    assert_eq!(world.states(&jobs), "SR");
    let wait = world.why(jobs[0]).view.wait;
    assert!(matches!(&wait, Some(Wait::Pool { queue: None, shortage }) if &*shortage.resource == "seats"), "{wait:?}");
    world.exit(jobs[1], 0);
    assert_eq!(world.states(&jobs), "RF");
}

#[test]
fn ordinary_jobs_leave_a_displaced_job_its_licences() {
    let mut world = with_seats("S", 2);
    let jobs = ["seats=2", "seats=1 queue=express", "seats=1"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "SRQ");
    let urgent = world.submit("seats=1 queue=express");
    assert_eq!(world.states(&[urgent]), "R");
    world.exit(urgent, 0);
    world.exit(jobs[1], 0);
    assert_eq!(world.states(&jobs), "RFQ");
}

#[test]
fn a_later_preemptor_does_not_take_a_licence_that_was_freed_for_another() {
    let mut world = with_seats("R", 2);
    let victims = ["seats=1", "seats=1"].map(|words| world.submit(words));
    world.loses_orders = true;
    let urgent = ["seats=2 queue=express", "seats=1 queue=express"].map(|words| world.submit(words));
    world.exit(victims[0], 0);
    assert_eq!(world.states(&urgent), "QQ");
    world.exit(victims[1], 0);
    assert_eq!(world.states(&urgent), "RQ");
}

#[test]
fn only_the_holder_is_preempted_among_many_jobs_that_started_later() {
    let mut world = with_seats("S", 1);
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.ncpus=100");
    let holder = world.submit("seats=1");
    let others = Vec::from_iter((0..80).map(|_| world.submit("ncpus=1")));
    let urgent = world.submit("seats=1 queue=express");
    assert_eq!(world.states(&[holder, urgent]), "SR");
    assert_eq!(world.states(&others), "R".repeat(80));
}

#[test]
fn a_job_that_no_preemption_can_help_does_not_hold_up_its_like() {
    let mut world = preempting_by("S");
    world.manage(Verb::Create, Object::Resource, "campus", "type=string");
    world.manage(Verb::Set, Object::Server, "", "resources_available.campus=north");
    let jobs = ["campus=south queue=express", "campus=north queue=express"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QR");
}

#[test]
fn an_unknown_resource_cannot_be_added_to_the_list_but_may_stay_on_it() {
    let mut world = with_seats("S", 1);
    let edits = edits(Object::Server, "restrict_res_to_release_on_suspend=ncpus,ncpsu");
    let reply = world.ask("admin", Command::Manage { verb: Verb::Set, object: Object::Server, name: "".into(), edits });
    assert!(matches!(&reply, Reply::Refused(fault) if fault.cause == Cause::UnknownResource), "{reply:?}");

    release_only(&mut world, "seats");
    world.manage(Verb::Delete, Object::Resource, "seats", "");
    restart(&mut world);
    release_only(&mut world, "seats,ncpus");
}
