//! `qsig -s admin-suspend` and `admin-resume`.

use super::{preempting_by, refusal, restart};
use crate::world::World;
use pawl_model::fault::Cause;
use pawl_model::message::{Action, Deletion};

fn in_maintenance(world: &World) -> Vec<bool> {
    world.read(|reader| reader.nodes()).iter().map(|view| view.is_in_maintenance()).collect()
}

#[test]
fn a_node_takes_no_jobs_until_its_last_admin_suspended_job_goes_on() {
    let mut world = preempting_by("S");
    let wide = world.submit("select=2:ncpus=1 place=scatter");
    let narrow = world.submit("select=1:ncpus=1:host=n1");
    world.act(wide, Action::AdminSuspend);
    world.act(narrow, Action::AdminSuspend);
    restart(&mut world);
    let waiting = world.submit("select=1:ncpus=1:host=n1 queue=express");
    assert_eq!(in_maintenance(&world), [true, true]);
    assert_eq!(world.states(&[wide, narrow, waiting]), "SSQ");
    assert!(world.why(waiting).nodes.contains(&(1, "in maintenance".into())));

    world.act(wide, Action::AdminResume);
    assert_eq!(in_maintenance(&world), [true, false]);
    assert_eq!(world.states(&[wide, narrow, waiting]), "RSQ");

    world.act(narrow, Action::Delete(Deletion::default()));
    assert_eq!(in_maintenance(&world), [false, false]);
    assert_eq!(world.states(&[wide, narrow, waiting]), "RFR");
}

#[test]
fn a_displaced_job_does_not_resume_on_a_node_in_maintenance() {
    let mut world = preempting_by("S");
    let displaced = world.submit("select=1:ncpus=3:host=n1");
    let urgent = world.submit("select=1:ncpus=3:host=n1 queue=express");
    world.act(urgent, Action::AdminSuspend);
    assert_eq!(world.states(&[displaced, urgent]), "SS");
    world.act(urgent, Action::AdminResume);
    assert_eq!(world.states(&[displaced, urgent]), "SR");
}

#[test]
fn each_suspension_is_ended_only_by_its_own_signal_and_by_an_operator() {
    let mut world = World::new();
    let plain = world.submit("ncpus=1");
    let element = world.submit("array=1-2").element(1);
    assert_eq!(refusal(&mut world, "anna", element, Action::AdminSuspend), Some(Cause::Unauthorized));
    world.act(plain, Action::Suspend);
    world.act(element, Action::AdminSuspend);
    assert_eq!(refusal(&mut world, "admin", plain, Action::AdminResume), Some(Cause::WrongResume));
    assert_eq!(refusal(&mut world, "admin", element, Action::Resume), Some(Cause::WrongResume));
    assert_eq!(refusal(&mut world, "anna", element, Action::AdminResume), Some(Cause::Unauthorized));
    assert_eq!(world.states(&[plain, element]), "SS");
}

#[test]
fn a_reservation_is_degraded_while_its_node_is_in_maintenance() {
    let mut world = World::new();
    world.reserve("select=1:ncpus=1:host=n1", 3600);
    let job = world.submit("select=1:ncpus=1:host=n1 walltime=60");
    let is_degraded = |world: &World| world.read(|reader| reader.reservations())[0].degraded;
    world.act(job, Action::AdminSuspend);
    assert!(is_degraded(&world));
    world.act(job, Action::AdminResume);
    assert!(!is_degraded(&world));
}

#[test]
fn an_array_is_suspended_and_resumed_but_for_the_elements_that_are_so_already() {
    for (suspend, resume) in [(Action::Suspend, Action::Resume), (Action::AdminSuspend, Action::AdminResume)] {
        let mut world = World::new();
        let array = world.submit("array=1-2");
        let elements = [array.element(1), array.element(2)];
        world.act(elements[0], suspend.clone());
        world.act(array, suspend);
        assert_eq!(world.states(&elements), "SS");
        world.act(elements[0], resume.clone());
        world.act(array, resume.clone());
        assert_eq!(world.states(&elements), "RR");
        assert_eq!(refusal(&mut world, "admin", array, resume), Some(Cause::BadState));
    }
}
