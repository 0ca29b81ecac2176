//! Crashes, silences and repeats.

use crate::world::{World, submission};
use pawl_model::message::{Action, Command, Deletion, Shutdown};

#[test]
fn a_repeated_submission_makes_one_job_even_across_a_crash() {
    let mut world = World::new();
    let token = world.token();
    let reply = world.send("anna", token, submission(""));
    world.crash();
    assert_eq!(world.send("anna", token, submission("")), reply);
    assert_eq!(world.disk.jobs.len(), 1);
    assert_ne!(world.send("bert", token, submission("")), reply);
}

#[test]
fn a_start_that_never_reached_its_node_is_sent_again() {
    let mut world = World::new();
    world.loses_orders = true;
    let job = world.submit("Rerunable=false");
    world.crash();
    world.connect("n1");
    assert_eq!(world.scripts(), [world.job(job).run_id()]);
    assert_eq!(world.job(job).attempts, 1);
}

#[test]
fn a_silent_node_gives_up_only_its_rerunnable_jobs_and_only_in_time() {
    let mut world = World::new();
    let free = world.submit("");
    let fixed = world.submit("Rerunable=false");
    world.disconnect("n1");
    world.pass(309);
    assert_eq!(world.job(free).attempts, 1);
    world.pass(1);
    assert_eq!([free, fixed].map(|id| world.job(id).attempts), [2, 1]);
    world.connect("n1");
    assert_eq!(world.scripts(), [fixed, free].map(|id| world.job(id).run_id()));
    assert_eq!(world.states(&[free, fixed]), "RR");
}

#[test]
fn the_time_that_the_server_was_down_is_not_a_nodes_silence() {
    let mut world = World::new();
    let job = world.submit("");
    world.now.unix += 86_400;
    world.crash();
    world.connect("n2");
    world.exit(job, 0);
    world.connect("n1");
    assert_eq!((world.states(&[job]).as_str(), world.launched.len()), ("F", 1));
}

#[test]
fn a_job_deleted_while_its_node_is_away_is_killed_on_return_and_never_reruns() {
    for silence in [1, 1000] {
        let mut world = World::new();
        let job = world.submit("");
        world.disconnect("n1");
        world.act(job, Action::Delete(Deletion::default()));
        world.pass(silence);
        world.connect("n1");
        assert_eq!((world.states(&[job]).as_str(), world.scripts(), world.launched.len()), ("F", Vec::new(), 1));
    }
}

#[test]
fn a_reboot_requeues_what_may_run_again_and_ends_the_rest() {
    let mut world = World::new();
    let jobs = [world.submit(""), world.submit("Rerunable=false")];
    world.reboot("n1");
    world.connect("n1");
    assert_eq!((world.states(&jobs).as_str(), world.job(jobs[0]).attempts), ("RF", 2));
}

#[test]
fn a_shutdown_keeps_the_queue() {
    let mut world = World::new();
    let jobs = [world.submit("ncpus=4"), world.submit("ncpus=4 Rerunable=false"), world.submit("")];
    world.ask("admin", Command::Shutdown(Shutdown::Immediate));
    assert_eq!((world.states(&jobs).as_str(), world.scripts()), ("QFQ", Vec::new()));
    world.crash();
    world.connect("n1");
    world.connect("n2");
    assert_eq!(world.states(&jobs), "RFR");
}
