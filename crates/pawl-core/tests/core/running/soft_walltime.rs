//! The `soft_walltime` of a job that runs.

use super::{preempting_by, refusal};
use crate::world::{World, edits};
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::Cause;
use pawl_model::message::{Action, Command, Verb};

fn soft(seconds: u64) -> Action {
    Action::Alter(edits(Object::Job, &format!("soft_walltime={seconds}")))
}

#[test]
fn only_an_operator_changes_it_and_only_within_the_walltime() {
    let mut world = World::new();
    let job = world.submit("walltime=600");
    let shrunk = world.submit("min_walltime=100 max_walltime=600");
    assert_eq!(refusal(&mut world, "anna", job, soft(60)), Some(Cause::ReadOnly));
    assert_eq!(refusal(&mut world, "admin", job, soft(601)), Some(Cause::BadValue));
    assert_eq!(refusal(&mut world, "admin", shrunk, soft(60)), Some(Cause::BadValue));
    world.act(job, soft(60));
    let tenants = world.read(|reader| reader.nodes()).remove(0).tenants;
    assert_eq!(tenants[0].expected_end(world.now.unix), Some(world.now.unix + 60));
    assert_eq!(world.job(job).limits().walltime, Some(600));
}

#[test]
fn preempt_order_goes_by_it() {
    for (seconds, expected) in [(100, "SR"), (900, "QR")] {
        let mut world = preempting_by("S");
        let edits = vec![Edit::set("preempt_order", "R 50 S")];
        world.ask("admin", Command::Manage { verb: Verb::Set, object: Object::Scheduler, name: "".into(), edits });
        let victim = world.submit("select=2:ncpus=4 walltime=1000");
        world.act(victim, soft(seconds));
        world.pass(60);
        let urgent = world.submit("select=2:ncpus=4 queue=express");
        assert_eq!(world.states(&[victim, urgent]), expected);
    }
}
