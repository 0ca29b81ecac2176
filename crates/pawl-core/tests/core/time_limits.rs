//! The kill delay in the scheduler's plans, and the deadlines that shepherds are given.

use crate::world::World;
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::job::Process;
use pawl_model::message::{Action, Command, Deletion, Report, ReservationChange, Verb};

fn with_kill_delay() -> World {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "kill_delay=60");
    world
}

fn begin(world: &mut World, job: JobId) {
    world.apply(Input::Report("n1".into(), Report::Started(world.job(job).run_id(), Process::default())));
}

#[test]
fn a_job_and_its_kill_delay_end_before_a_reservation() {
    let mut world = with_kill_delay();
    world.reserve("select=2:ncpus=4", 600);
    let jobs = ["walltime=541", "walltime=540", "walltime=599 kill_delay=1"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QRR");
    let shrunk = world.submit("min_walltime=10 max_walltime=9000");
    assert_eq!(world.job(shrunk).walltime(), Some(540));
}

#[test]
fn a_top_job_is_planned_for_after_the_kill_delay() {
    let mut world = with_kill_delay();
    world.submit("walltime=600");
    let top = world.submit("select=2:ncpus=4 walltime=100");
    let jobs = ["walltime=601", "walltime=600"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QR");
    assert_eq!(world.why(top).view.estimate, Some(world.now.unix + 660));
}

#[test]
fn a_job_and_its_kill_delay_end_before_dedicated_time() {
    let mut world = with_kill_delay();
    // A day from now.
    world.manage(Verb::Set, Object::Scheduler, "", "dedicated_time=2027-01-16T08:00/2027-01-17T08:00");
    let jobs = ["walltime=86341", "walltime=86340"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QR");
}

#[test]
fn a_shepherd_knows_when_its_jobs_reservation_ends() {
    let mut world = World::new();
    let name = world.reserve("ncpus=1", 10);
    let job = world.submit(&format!("queue={name}"));
    world.pass(110);
    begin(&mut world, job);
    let longer = ReservationChange { name: name.to_string(), duration: Some(7200), ..ReservationChange::default() };
    world.ask("anna", Command::AlterReservation(Box::new(longer)));
    world.disconnect("n1");
    world.pass(5);
    world.connect("n1");
    assert_eq!(world.deadlines, [3505, 7105, 7100]);
}

#[test]
fn only_a_plain_qdel_leaves_a_jobs_own_epilogue_its_walltime() {
    let plain = Action::Delete(Deletion::default());
    let forced = Action::Delete(Deletion { force: true, ..Deletion::default() });
    for (action, deadlines, expired) in
        [(plain, vec![], 0), (forced, vec![], 1), (Action::Rerun { force: false }, vec![60], 0)]
    {
        let mut world = with_kill_delay();
        let job = world.submit("epilogue=/after");
        world.act(job, action);
        assert_eq!((world.deadlines, world.expired.len()), (deadlines, expired));
    }
}

#[test]
fn every_node_of_a_wide_job_knows_when_its_reservation_ends() {
    let mut world = with_kill_delay();
    let name = world.reserve("select=2:ncpus=4", 10);
    let job = world.submit(&format!("queue={name} select=2:ncpus=4"));
    world.pass(10);
    begin(&mut world, job);
    assert_eq!(world.deadlines, [3605, 3665]);
    world.disconnect("n2");
    world.connect("n2");
    assert_eq!(world.deadlines[2..], [3665]);
}

#[test]
fn the_end_of_a_reservation_is_told_again_once_an_outage_is_believed() {
    let mut world = World::new();
    let name = world.reserve("ncpus=1", 10);
    let job = world.submit(&format!("queue={name}"));
    world.pass(10);
    begin(&mut world, job);
    world.now.unix += 1000;
    world.now.unproven = 1000;
    world.crash();
    world.connect("n1");
    assert_eq!(world.deadlines.last(), Some(&3605));
    world.now.unproven = 0;
    world.pass(0);
    assert_eq!(world.deadlines.last(), Some(&2605));
}

#[test]
fn a_node_that_was_away_learns_that_an_epilogue_must_end() {
    for (force, deadlines, expired) in [(false, vec![60], 0), (true, vec![], 1)] {
        let mut world = with_kill_delay();
        let job = world.submit("epilogue=/after select=1:host=n1");
        begin(&mut world, job);
        world.loses_orders = true;
        world.act(job, Action::Rerun { force });
        world.disconnect("n1");
        world.loses_orders = false;
        world.deadlines.clear();
        world.expired.clear();
        world.connect("n1");
        assert_eq!((world.deadlines, world.expired.len()), (deadlines, expired));
    }
}
