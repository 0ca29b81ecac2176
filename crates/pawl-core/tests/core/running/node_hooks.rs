//! What hooks on a job's nodes report.

use super::restart;
use crate::world::World;
use pawl_core::Input;
use pawl_model::attribute::{Edit, Object};
use pawl_model::id::JobId;
use pawl_model::job::{Ending, NodesToRelease, Outcome, Phase, Usage};
use pawl_model::message::{Action, NodeEvent, Report, Subject, Verb};

const WIDE: &str = "select=2:ncpus=4";

fn report(world: &mut World, node: &str, report: Report) {
    world.apply(Input::Report(node.into(), report));
}

fn used(pairs: &[(&str, &str)]) -> Vec<Edit> {
    pairs.iter().map(|(name, value)| Edit::set(&format!("resources_used.{name}"), *value)).collect()
}

fn totals(world: &World, job: JobId) -> String {
    world.job(job).last_run().unwrap().hook_totals().joined(" ")
}

#[test]
fn the_values_of_a_jobs_hosts_add_up_by_their_type() {
    for (kind, first, sister, expected) in [
        ("long", "9", "10", "x=19"),
        ("float", "0.1", "0.2", "x=0.3"),
        ("size", "9gb", "10gb", "x=19gb"),
        ("size", "1000b", "1000b", "x=2kb"),
        ("boolean", "True", "False", "x=True"),
        ("string_array", "a,b", "c", "x=a,b"),
        ("string", r#"{"a":1,"b":[2,3]}"#, r#"{"a":4,"c":"d e"}"#, r#"x='{"a": 1, "b": [2, 3], "c": "d e"}'"#),
        ("string", r#"{"a":1}"#, "plain", ""),
    ] {
        let mut world = World::new();
        world.manage(Verb::Create, Object::Resource, "x", &format!("type={kind}"));
        let job = world.submit(WIDE);
        let run = world.job(job).run_id();
        for (node, value) in [("n2", sister), ("n1", first), ("n2", sister)] {
            report(&mut world, node, Report::UsedByHooks(run, used(&[("x", value)])));
        }
        world.exit(job, 0);
        assert_eq!(totals(&world, job), expected);
    }
}

#[test]
fn a_host_whose_hooks_set_nothing_counts_with_what_it_has_measured() {
    let mut world = World::new();
    let job = world.submit(WIDE);
    let run = world.job(job).run_id();
    report(&mut world, "n2", Report::UsedByHooks(run, used(&[("cput", "20")])));
    let usage = Usage { cpu_ms: 5000, ..Usage::default() };
    world.report_end(run, Ending { usage, ..Ending::bare(Outcome::Exited(0)) });
    assert_eq!(totals(&world, job), "cput=00:00:25");
}

#[test]
fn an_end_brings_the_values_that_a_restart_has_lost_and_a_bad_one_is_logged() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Resource, "joules", "type=long");
    let job = world.submit("ncpus=1");
    let run = world.job(job).run_id();
    let used_by_hooks = used(&[("joules", "42"), ("unknown", "1")]);
    world.crash();
    world.report_end(run, Ending { used_by_hooks, ..Ending::bare(Outcome::Exited(0)) });
    restart(&mut world);
    assert_eq!(totals(&world, job), "joules=42");
    let is_refusal = |subject: &Subject| matches!(subject, Subject::Node(_, NodeEvent::HookEditRefused { .. }));
    assert_eq!(world.events.iter().filter(|event| is_refusal(&event.subject)).count(), 1);
}

#[test]
fn users_do_not_see_the_use_of_an_invisible_resource() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Resource, "cost", "type=long flag=i");
    let job = world.submit("ncpus=1");
    let used_by_hooks = used(&[("cost", "7"), ("cput", "1")]);
    world.report_end(world.job(job).run_id(), Ending { used_by_hooks, ..Ending::bare(Outcome::Exited(0)) });
    for (user, expected) in [("anna", "cput=00:00:01"), ("admin", "cost=7 cput=00:00:01")] {
        let seen = world.read_as(user, |reader| reader.visible(world.job(job).into()));
        assert_eq!(seen.last_run().unwrap().hook_totals().joined(" "), expected);
    }
}

#[test]
fn a_refusal_to_resume_on_one_host_suspends_the_whole_job_again() {
    let mut world = World::new();
    let job = world.submit(WIDE);
    let run = world.job(job).run_id();
    world.act(job, Action::Suspend);
    world.act(job, Action::Resume);
    assert_eq!(world.job(job).running().unwrap().phase, Phase::Active);
    report(&mut world, "n2", Report::ResumeRefused(run));
    assert_eq!(world.job(job).running().unwrap().phase, Phase::Suspended);
}

#[test]
fn a_hook_on_any_of_a_jobs_hosts_can_rerun_or_delete_that_attempt() {
    let mut world = World::new();
    let job = world.submit(WIDE);
    let first = world.job(job).run_id();
    report(&mut world, "n2", Report::RerunByHook(first));
    assert_eq!(world.job(job).attempts, 2);
    report(&mut world, "n2", Report::DeletedByHook(first));
    assert_eq!(world.states(&[job]), "R");
    let second = world.job(job).run_id();
    report(&mut world, "n2", Report::DeletedByHook(second));
    assert_eq!(world.job(job).end().unwrap().deleted_by.as_deref(), Some("root@n2"));
}

#[test]
fn a_hook_reruns_no_job_that_forbids_it_and_deletes_none_of_another_host() {
    let mut world = World::new();
    let job = world.submit("ncpus=1 Rerunable=false");
    let run = world.job(job).run_id();
    report(&mut world, "n1", Report::RerunByHook(run));
    report(&mut world, "n2", Report::DeletedByHook(run));
    assert_eq!((world.states(&[job]).as_str(), world.job(job).attempts), ("R", 1));
    let is_refusal = |subject: &Subject| matches!(subject, Subject::Node(_, NodeEvent::HookEditRefused { .. }));
    assert_eq!(world.events.iter().filter(|event| is_refusal(&event.subject)).count(), 1);
}

#[test]
fn a_sisters_epilogue_can_rerun_a_job_whose_script_has_ended() {
    let mut world = World::new();
    let job = world.submit(WIDE);
    let run = world.job(job).run_id();
    world.loses_orders = true;
    report(&mut world, "n1", Report::Ended(run, Ending::bare(Outcome::Exited(0))));
    report(&mut world, "n2", Report::RerunByHook(run));
    report(&mut world, "n2", Report::Ended(run, Ending::bare(Outcome::Exited(0))));
    assert_eq!(world.job(job).attempts, 2);
}

#[test]
fn a_job_is_exiting_during_its_epilogue_and_keeps_its_result_through_a_silence() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "node_fail_requeue=60");
    let job = world.submit("ncpus=1 Rerunable=false");
    let run = world.job(job).run_id();
    report(&mut world, "n1", Report::Exiting(run));
    assert_eq!(world.states(&[job]), "E");
    world.disconnect("n1");
    world.pass(61);
    world.connect("n1");
    world.exit(job, 0);
    assert_eq!(world.job(job).end().unwrap().outcome, Outcome::Exited(0));
}

#[test]
fn a_forced_rerun_does_not_wait_for_a_node_that_has_died_in_the_epilogue() {
    let mut world = World::new();
    let job = world.submit("ncpus=1");
    let run = world.job(job).run_id();
    report(&mut world, "n1", Report::Exiting(run));
    world.disconnect("n1");
    world.pass(30);
    world.act(job, Action::Rerun { force: true });
    assert_eq!((world.states(&[job]).as_str(), world.job(job).attempts), ("R", 2));
}

#[test]
fn a_released_host_still_counts() {
    let mut world = World::new();
    let job = world.submit(WIDE);
    let run = world.job(job).run_id();
    for node in ["n1", "n2"] {
        report(&mut world, node, Report::UsedByHooks(run, used(&[("cput", "20")])));
    }
    world.act(job, Action::ReleaseNodes(NodesToRelease::All));
    assert!(!world.job(job).running().unwrap().allocation.has_sisters());
    assert_eq!(totals(&world, job), "cput=00:00:40");
    assert_eq!(world.job(job).without_released_usage().running().unwrap().hook_totals().joined(" "), "cput=00:00:20");
}

#[test]
fn an_edit_that_a_node_may_not_make_does_not_undo_the_others() {
    let mut world = World::new();
    let edits = vec![Edit::set("Priority", "9"), Edit::set("state", "offline")];
    report(&mut world, "n1", Report::Edit("n1".into(), edits));
    let jobs = [world.submit("ncpus=4"), world.submit("ncpus=4")];
    assert_eq!(world.states(&jobs), "RQ");
}

#[test]
fn a_hook_defines_the_resources_that_it_gives_its_own_node() {
    let mut world = World::new();
    for (value, kind) in [("7", "long"), ("5.0", "float"), ("2gb", "size"), ("True", "boolean"), ("10g", "string")] {
        let edits = vec![Edit::set(&format!("resources_available.a_{kind}"), value)];
        let defined = |world: &World| world.core.cluster().catalog.site_resource(&format!("a_{kind}")).cloned();
        report(&mut world, "n2", Report::Edit("n1".into(), edits.clone()));
        assert_eq!(defined(&world), None);
        report(&mut world, "n1", Report::Edit("n1".into(), edits));
        assert_eq!(&*defined(&world).unwrap().type_name, kind);
    }
}
