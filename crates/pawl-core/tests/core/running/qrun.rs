//! A `qrun` that names no nodes, on a cluster that is full.

use super::{preempting_by, refusal, restart};
use crate::world::edits;
use pawl_model::attribute::Object;
use pawl_model::fault::Cause;
use pawl_model::job::Holds;
use pawl_model::message::{Action, Verb, Wait};

const WHOLE: &str = "select=2:ncpus=4";
const QRUN: Action = Action::Run(Vec::new());

#[test]
fn it_suspends_even_an_express_job() {
    let mut world = preempting_by("S");
    let victim = world.submit(&format!("{WHOLE} queue=express"));
    let job = world.submit(WHOLE);
    world.act(job, QRUN);
    assert_eq!(world.states(&[victim, job]), "SR");
    world.exit(job, 0);
    assert_eq!(world.states(&[victim]), "R");
}

#[test]
fn it_is_refused_if_no_method_suits_and_in_torque() {
    for (dialect, victim) in [("openpbs", "Rerunable=false"), ("torque", "Rerunable=true")] {
        let mut world = preempting_by("R");
        world.manage(Verb::Set, Object::Server, "", &format!("dialect={dialect}"));
        let jobs = [victim, ""].map(|words| world.submit(&format!("{WHOLE} {words}")));
        assert_eq!(refusal(&mut world, "admin", jobs[1], QRUN), Some(Cause::NoRoom));
        assert_eq!(world.states(&jobs), "RQ");
    }
}

#[test]
fn its_nodes_are_kept_while_the_victims_leave_and_over_a_restart() {
    let mut world = preempting_by("R");
    let victims = ["ncpus=4", "ncpus=4"].map(|words| world.submit(words));
    let rival = world.submit("ncpus=1");
    let job = world.submit(WHOLE);
    world.loses_orders = true;
    world.act(job, QRUN);
    world.exit(victims[0], 0);
    assert_eq!(world.states(&[victims[1], rival, job]), "EQQ");
    assert_eq!(world.wait(job), Some(Wait::Preempting));

    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    restart(&mut world);
    assert_eq!(world.states(&[victims[1], rival, job]), "QQR");
}

#[test]
fn a_hold_calls_it_off() {
    let mut world = preempting_by("R");
    let victim = world.submit(WHOLE);
    let job = world.submit(WHOLE);
    world.loses_orders = true;
    world.act(job, QRUN);
    world.act(job, Action::Hold(Holds::USER));
    restart(&mut world);
    world.pass(1);
    assert_eq!(world.states(&[victim, job]), "RH");
}

#[test]
fn a_pending_element_preempts_others_but_not_its_own_array() {
    let mut world = preempting_by("R");
    let victim = world.submit(WHOLE);
    let array = world.submit(&format!("{WHOLE} array=1-3"));
    world.act(array.element(2), QRUN);
    assert_eq!(world.states(&[victim, array.element(1), array.element(2)]), "QQR");
    assert_eq!(refusal(&mut world, "admin", array.element(3), QRUN), Some(Cause::NoRoom));
}

#[test]
fn its_owner_cannot_make_it_preempt_for_a_larger_request() {
    let mut world = preempting_by("R");
    let victims = ["n1", "n2"].map(|host| world.submit(&format!("select=1:ncpus=4:host={host}")));
    let job = world.submit("select=1:ncpus=4:host=n1");
    world.loses_orders = true;
    world.act(job, QRUN);
    assert_eq!(refusal(&mut world, "anna", job, Action::Alter(edits(Object::Job, "Job_Name=other"))), None);
    assert_eq!(world.wait(job), Some(Wait::Preempting));
    assert_eq!(refusal(&mut world, "anna", job, Action::Alter(edits(Object::Job, WHOLE))), None);
    assert_eq!(world.states(&[victims[0], victims[1], job]), "ERQ");
}
