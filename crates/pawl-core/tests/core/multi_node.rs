//! Jobs on several nodes.

use crate::world::{World, edits};
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::job::{Blame, Ending, Outcome};
use pawl_model::message::{Action, Report};

const WIDE: &str = "select=2:ncpus=4";

#[test]
fn the_script_waits_for_every_other_node_even_across_a_crash() {
    let mut world = World::new();
    world.loses_orders = true;
    let job = world.submit(WIDE);
    world.crash();
    world.connect("n1");
    assert_eq!(world.scripts(), []);
    world.connect("n2");
    assert_eq!((world.scripts(), world.job(job).attempts), (vec![world.job(job).run_id()], 1));
    world.exit(job, 0);
    assert!(world.agents.values().all(|agent| agent.runs.is_empty()));
}

#[test]
fn a_job_that_loses_a_node_before_it_begins_is_requeued_even_if_it_may_not_rerun() {
    let mut world = World::new();
    world.loses_orders = true;
    let job = world.submit(&format!("{WIDE} Rerunable=false"));
    world.disconnect("n2");
    assert_eq!((world.states(&[job]).as_str(), world.launched.len()), ("Q", 0));
}

#[test]
fn a_script_that_fails_as_a_sister_is_shut_down_runs_again_whichever_is_heard_first() {
    for (status, is_sister_first, attempts) in [(1, false, 2), (1, true, 2), (0, false, 1), (0, true, 1)] {
        let mut world = World::new();
        let job = world.submit(WIDE);
        let run = world.job(job).run_id();
        let shutdown = Ending { blame: Blame::Node, ..Ending::bare(Outcome::Lost("taken down".into())) };
        let mut ends = [("n1", Ending::bare(Outcome::Exited(status))), ("n2", shutdown)];
        if is_sister_first {
            ends.reverse();
        }
        // Both have happened before either node gets an order.
        world.loses_orders = true;
        for (node, ending) in ends {
            world.apply(Input::Report(node.into(), Report::Ended(run, ending)));
        }
        let job = world.job(job);
        assert_eq!((job.attempts, job.failures().excused), (attempts, attempts - 1), "{status} {is_sister_first}");
    }
}

#[test]
fn a_node_that_is_away_neither_holds_up_the_end_nor_keeps_its_part() {
    let mut world = World::new();
    let job = world.submit(WIDE);
    world.disconnect("n2");
    world.exit(job, 0);
    assert_eq!(world.states(&[job]), "F");
    world.connect("n2");
    assert!(world.agents["n2"].runs.is_empty());
}

#[test]
fn after_a_restore_only_the_first_host_can_say_that_a_job_has_not_ended() {
    let mut world = World::new();
    let job = world.submit(WIDE);
    let mut restored = world.job(job);
    let run = restored.running_mut().unwrap();
    run.may_have_ended = true;
    run.boot = Default::default();
    world.disk.jobs.insert(job, restored.into());
    world.crash();
    world.agents.get_mut("n1").unwrap().runs.clear();
    world.connect("n2");
    world.connect("n1");
    assert_eq!(world.states(&[job]), "H");
}

#[test]
fn after_a_restore_the_nodes_keep_their_limits_until_those_are_altered() {
    let mut world = World::new();
    let job = world.submit(&format!("{WIDE} walltime=100"));
    let mut restored = world.job(job);
    restored.running_mut().unwrap().may_have_other_limits = true;
    world.disk.jobs.insert(job, restored.into());
    world.crash();
    world.connect("n1");
    world.connect("n2");
    world.act(job, Action::Alter(edits(Object::Job, "Hold_Types=u")));
    assert_eq!(world.limits, []);
    world.act(job, Action::Alter(edits(Object::Job, "walltime=50")));
    assert_eq!(Vec::from_iter(world.limits.iter().map(|limits| limits.walltime)), [Some(50); 2]);
}
