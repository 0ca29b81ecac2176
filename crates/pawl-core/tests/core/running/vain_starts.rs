//! What a job that never starts may do to the jobs that it preempts.

use super::preempting_by;
use crate::world::World;
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::job::Outcome;
use pawl_model::message::{Command, Verb};
use pawl_model::site::HookContent;

const VICTIM: &str = "select=1:ncpus=4:host=n1 walltime=3600";
const URGENT: &str = "select=1:ncpus=4:host=n1 walltime=60 queue=express";

fn add_runjob_hook(world: &mut World) {
    world.manage(Verb::Create, Object::Hook, "gate", "event=runjob");
    world.ask("admin", Command::ImportHook("gate".into(), HookContent::Script(b"pass".to_vec().into())));
}

/// The hook accepts every other job.
fn refuse(world: &mut World, job: JobId) {
    while let Some(run) = world.awaiting_hooks.pop() {
        let refusal = (run.job == job).then(|| "no".into());
        world.apply(Input::RunjobAnswer { run, edits: Vec::new(), refusal });
    }
}

#[test]
fn a_job_that_hooks_keep_refusing_stops_preempting_and_its_like_do_not() {
    let mut world = preempting_by("R");
    let victim = world.submit(VICTIM);
    add_runjob_hook(&mut world);
    let refused = world.submit(URGENT);
    for _ in 0..6 {
        refuse(&mut world, refused);
        world.pass(10);
    }
    assert_eq!(world.states(&[victim, refused]), "RQ");
    assert_eq!(world.job(victim).attempts, 2);

    let accepted = world.submit(URGENT);
    refuse(&mut world, refused);
    assert_eq!(world.states(&[victim, refused, accepted]), "QQR");
}

#[test]
fn it_may_still_suspend_and_is_forgiven_once_the_hooks_agree() {
    let mut world = preempting_by("SR");
    let victim = world.submit(VICTIM);
    add_runjob_hook(&mut world);
    let urgent = world.submit(URGENT);
    for _ in 0..3 {
        refuse(&mut world, urgent);
        world.pass(10);
    }
    assert!(world.job(urgent).failures().is_start_in_doubt());
    refuse(&mut world, victim);
    assert_eq!(world.states(&[victim, urgent]), "SR");
    assert!(!world.job(urgent).failures().is_start_in_doubt());
}

#[test]
fn it_is_forgiven_once_it_starts_without_hooks() {
    let mut world = preempting_by("SR");
    let victim = world.submit(VICTIM);
    add_runjob_hook(&mut world);
    let urgent = world.submit(URGENT);
    refuse(&mut world, urgent);
    world.pass(10);
    refuse(&mut world, urgent);
    assert!(world.job(urgent).failures().is_start_in_doubt());
    world.manage(Verb::Set, Object::Hook, "gate", "enabled=false");
    world.pass(10);
    assert_eq!(world.states(&[victim, urgent]), "SR");
    assert!(!world.job(urgent).failures().is_start_in_doubt());
}

#[test]
fn a_job_that_keeps_failing_to_start_on_its_node_stops_preempting() {
    let mut world = preempting_by("R");
    let victim = world.submit(VICTIM);
    let urgent = world.submit(URGENT);
    for _ in 0..6 {
        if let Some(run) = world.scripts().into_iter().find(|run| run.job == urgent) {
            world.end_run_with(run, Outcome::Postponed("a hook refused it".into()));
        }
        world.pass(60);
    }
    assert_eq!(world.states(&[victim, urgent]), "RQ");
    assert_eq!(world.job(victim).attempts, 3);
}

#[test]
fn the_refusals_of_an_arrays_elements_count_together() {
    let mut world = preempting_by("R");
    let victim = world.submit(VICTIM);
    add_runjob_hook(&mut world);
    let array = world.submit(&format!("{URGENT} array=1-50"));
    for _ in 0..100 {
        while let Some(run) = world.awaiting_hooks.pop() {
            let refusal = (run.job.parent() == array).then(|| "no".into());
            world.apply(Input::RunjobAnswer { run, edits: Vec::new(), refusal });
        }
        world.pass(10);
    }
    assert_eq!(world.states(&[victim]), "R");
    assert!(world.job(victim).attempts <= 5, "{}", world.job(victim).attempts);
}
