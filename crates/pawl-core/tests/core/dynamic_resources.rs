//! Resources whose amounts the scripts of `server_dyn_res` give.

use crate::world::{World, edits};
use pawl_core::Input;
use pawl_model::attribute::{Object, SchedulerKey};
use pawl_model::fault::Cause;
use pawl_model::message::{Command, Reply, Verb, Wait};

fn define(world: &mut World, resource: &str, words: &str, first_line: &str) {
    world.manage(Verb::Create, Object::Resource, resource, words);
    world.manage(Verb::Set, Object::Scheduler, "", &format!("server_dyn_res.{resource}=/opt/{resource}"));
    answer(world, resource, Ok(first_line));
}

/// With no top job, so that only the order keeps a job's place.
fn with_seats(first_line: &str) -> World {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "backfill_depth=0");
    define(&mut world, "seats", "type=long", first_line);
    world
}

#[track_caller]
fn answer(world: &mut World, resource: &str, output: Result<&str, &str>) {
    let position = world.resource_scripts.iter().position(|script| *script.resource == *resource);
    let script = world.resource_scripts.remove(position.expect("the script runs"));
    world.apply(Input::ScriptAnswer { script, output: output.map(String::from).map_err(String::from) });
}

/// Until the core asks no more.
fn answer_all(world: &mut World, line: &str) {
    for _ in 0..10 {
        let Some(resource) = world.resource_scripts.first().map(|script| script.resource.clone()) else { return };
        answer(world, &resource, Ok(line));
    }
    panic!("the scripts run without a pause");
}

#[test]
fn a_job_does_not_start_on_a_licence_that_has_gone_since_the_last_reading() {
    let mut world = with_seats("1");
    let job = world.submit("seats=1");
    assert_eq!(world.states(&[job]), "Q");
    answer(&mut world, "seats", Ok("0"));
    assert_eq!(world.states(&[job]), "Q");
    world.pass(9);
    assert!(world.resource_scripts.is_empty());
    world.pass(1);
    answer(&mut world, "seats", Ok("1\n"));
    assert_eq!(world.states(&[job]), "R");

    world.exit(job, 0);
    world.submit("ncpus=1");
    world.pass(3600);
    assert!(world.resource_scripts.is_empty(), "no job waits for it");
}

#[test]
fn a_job_counts_against_the_figure_until_it_has_had_time_to_check_out() {
    for (words, in_the_end) in [("type=long", "RRR"), ("type=long flag=q", "RRQ")] {
        let mut world = World::new();
        define(&mut world, "seats", words, "2");
        let jobs = [(); 3].map(|()| world.submit("seats=1"));
        for _ in 0..4 {
            answer_all(&mut world, "2");
            assert_eq!(world.states(&jobs), "RRQ");
            world.pass(10);
        }
        answer_all(&mut world, "2");
        assert_eq!(world.states(&jobs), in_the_end, "{words}");
    }
}

#[test]
fn a_job_keeps_its_place_while_a_quick_script_runs_but_not_while_one_hangs() {
    for (hangs, expected) in [(false, "RQ"), (true, "QR")] {
        let mut world = with_seats("1");
        let [first, _] = [world.submit("ncpus=4"), world.submit("ncpus=4")];
        let jobs = [world.submit("ncpus=4 seats=1"), world.submit("ncpus=4")];
        answer_all(&mut world, "1");
        world.exit(first, 0);
        assert_eq!(world.states(&jobs), "QQ");
        if hangs {
            world.pass(2);
            assert_eq!(world.wait(jobs[0]), Some(Wait::Script { resource: "seats".into(), keeps_place: false }));
        } else {
            answer(&mut world, "seats", Ok("1"));
        }
        assert_eq!(world.states(&jobs), expected);
    }
}

#[test]
fn a_job_starts_on_two_slow_scripts_and_preempts_nobody_before() {
    let mut world = with_seats("1");
    define(&mut world, "tokens", "type=long", "1");
    world.manage(Verb::Create, Object::Queue, "express", "queue_type=e Priority=200 enabled=t started=t");
    let running = world.submit("select=2:ncpus=4");
    world.pass(60);
    let job = world.submit("queue=express seats=1 tokens=1");
    world.pass(5);
    answer(&mut world, "seats", Ok("1"));
    world.pass(4);
    assert_eq!(world.states(&[running, job]), "RQ");
    answer(&mut world, "tokens", Ok("1"));
    assert_eq!(world.states(&[running, job]), "SR");
}

#[test]
fn a_failure_is_named_and_holds_up_only_the_jobs_that_ask_for_the_resource() {
    for (output, expected) in [
        (Ok("many"), "/opt/seats printed \"many\" in place of a whole number"),
        (Err("printed nothing"), "/opt/seats printed nothing"),
    ] {
        let mut world = with_seats("1");
        world.manage(Verb::Set, Object::Scheduler, "", "policy=fcfs");
        let jobs = [world.submit("seats=1"), world.submit("ncpus=1")];
        answer(&mut world, "seats", output);
        assert_eq!(world.states(&jobs), "QR");
        let Some(Wait::DynamicResource { failure, .. }) = world.wait(jobs[0]) else { panic!("{expected}") };
        assert_eq!(failure.as_deref(), Some(expected));
        assert_eq!(world.read(|reader| reader.server()).failed_scripts.len(), 1);

        world.pass(10);
        answer(&mut world, "seats", Ok("1"));
        assert_eq!(world.states(&jobs), "RR");
        assert!(world.read(|reader| reader.server()).failed_scripts.is_empty());
    }
}

#[test]
fn a_restart_forgets_the_reading_but_not_the_jobs_that_have_just_started() {
    let mut world = with_seats("1");
    let jobs = [world.submit("seats=1"), world.submit("seats=1")];
    answer_all(&mut world, "1");
    world.crash();
    world.connect("n1");
    answer_all(&mut world, "1");
    assert_eq!(world.states(&jobs), "RQ");
    world.exit(jobs[0], 0);
    answer_all(&mut world, "1");
    assert_eq!(world.states(&jobs), "FR");
}

#[test]
fn only_who_may_load_hooks_sets_a_command_and_only_a_sound_one() {
    let mut world = with_seats("1");
    world.manage(Verb::Set, Object::Server, "", "managers=anna@head");
    for (user, words, cause) in [
        ("anna", "server_dyn_res.seats=/bin/sh", Cause::Unauthorized),
        ("admin", "server_dyn_res.seats=count", Cause::BadValue),
        ("admin", "server_dyn_res.ncpus=/opt/count", Cause::Unsupported),
    ] {
        let object = Object::Scheduler;
        let command = Command::Manage { verb: Verb::Set, object, name: String::new(), edits: edits(object, words) };
        let Reply::Refused(fault) = world.ask(user, command) else { panic!("{words}") };
        assert_eq!(fault.cause, cause, "{words}");
    }
}

#[test]
fn only_a_manager_sees_a_command() {
    let world = with_seats("1");
    for (user, is_shown) in [("admin", true), ("anna", false)] {
        let view = world.read_as(user, |reader| reader.server());
        assert_eq!(view.server.scheduler.get(SchedulerKey::SERVER_DYN_RES).has("seats"), is_shown, "{user}");
    }
}
