//! `eligible_time` and `accrue_type`, under `eligible_time_enable`.

use crate::world::{World, edits};
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::job::AccrueType::{self, Eligible, Exiting, Ineligible, Running};
use pawl_model::message::{Action, Command, Reply, Verb};

fn set(world: &mut World, words: &str) {
    world.manage(Verb::Set, Object::Server, "", words);
}

fn alter(world: &mut World, id: JobId, words: &str) {
    world.act(id, Action::Alter(edits(Object::Job, words)));
}

/// With two jobs of Bert's that fill the nodes.
fn full() -> (World, [JobId; 2]) {
    let mut world = World::new();
    set(&mut world, "eligible_time_enable=true backfill_depth=0");
    let running = [(); 2].map(|()| world.submit_as("bert", "ncpus=4"));
    (world, running)
}

fn accrued(world: &World, id: JobId) -> (AccrueType, u64) {
    let job = world.job(id);
    (job.accrue_type().unwrap(), job.eligible_time(world.now.unix))
}

#[test]
fn a_job_accrues_unless_the_wait_is_its_owners_doing() {
    let (mut world, running) = full();
    let job = world.submit("ncpus=4");
    let dependent = world.submit(&format!("depend=afterok:{}", job.number));
    world.pass(10);
    alter(&mut world, job, "Hold_Types=u");
    world.pass(100);
    assert_eq!(accrued(&world, job), (Ineligible, 10));
    alter(&mut world, job, "Hold_Types=s");
    world.pass(20);
    assert_eq!([job, dependent].map(|id| accrued(&world, id)), [(Eligible, 30), (Ineligible, 0)]);

    alter(&mut world, job, "Hold_Types=n");
    world.exit(running[0], 0);
    world.pass(100);
    assert_eq!(accrued(&world, job), (Running, 30));
    world.act(job, Action::Suspend);
    world.pass(5);
    world.act(job, Action::Resume);
    world.exit(job, 0);
    world.pass(100);
    assert_eq!(accrued(&world, job), (Exiting, 35));
}

#[test]
fn an_array_accrues_until_its_last_element_starts_and_each_inherits_that() {
    let (mut world, running) = full();
    let array = world.submit("array=1-2 ncpus=4");
    for job in running {
        world.pass(10);
        world.exit(job, 0);
    }
    world.pass(100);
    let ids = [array, array.element(1), array.element(2)];
    assert_eq!(ids.map(|id| accrued(&world, id)), [(Ineligible, 20), (Running, 10), (Running, 20)]);
}

#[test]
fn a_job_gains_no_priority_while_its_owner_is_at_a_limit() {
    for (limit, expected) in [("[u:PBS_GENERIC=2]", "QR"), ("[o:PBS_ALL=2]", "RQ")] {
        let (mut world, running) = full();
        set(&mut world, "job_sort_formula=eligible_time");
        let early = world.submit_as("bert", "ncpus=4");
        set(&mut world, &format!("max_run={limit}"));
        world.pass(1);
        world.pass(100);
        let late = world.submit("ncpus=4");
        world.pass(10);
        world.exit(running[0], 0);
        assert_eq!(world.states(&[early, late]), expected, "{limit}");
    }
}

#[test]
fn only_an_operator_sets_it_and_the_order_follows() {
    let (mut world, running) = full();
    set(&mut world, "job_sort_formula=eligible_time");
    let early = world.submit("ncpus=4");
    world.pass(100);
    let late = world.submit("ncpus=4");
    let action = Action::Alter(edits(Object::Job, "eligible_time=200"));
    let reply = world.ask("anna", Command::Act { jobs: vec![late.into()], action: action.clone() });
    assert_ne!(reply, Reply::Acted(Vec::new()));
    world.act(late, action);
    world.exit(running[0], 0);
    assert_eq!(world.states(&[early, late]), "QR");
}

#[test]
fn the_switch_reaches_the_jobs_that_are_there_and_they_keep_their_wait() {
    let mut world = World::new();
    set(&mut world, "scheduling=false");
    let job = world.submit("ncpus=1");
    world.pass(50);
    set(&mut world, "eligible_time_enable=true");
    world.pass(1);
    assert_eq!(accrued(&world, job), (Eligible, 51));
    set(&mut world, "eligible_time_enable=false");
    world.pass(1);
    assert_eq!(world.job(job).accrual, None);
}
