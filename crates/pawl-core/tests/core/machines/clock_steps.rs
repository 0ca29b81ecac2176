//! Steps of the clock, and a clock that is wrong when the server starts.

use crate::world::World;
use pawl_core::{Input, Now};
use pawl_model::Time;
use pawl_model::job::{Ending, Holds, Outcome, Usage};
use pawl_model::message::{Action, Report};

const YEAR: Time = 365 * 86_400;

#[test]
fn a_step_adds_no_usage_decays_none_and_changes_no_duration() {
    let outcome = |step: Time| {
        let mut world = World::new();
        let jobs = ["ncpus=4 walltime=100", "ncpus=4 walltime=100", "ncpus=4"].map(|words| world.submit(words));
        world.pass(4);
        world.now.unix += step;
        world.now.stepped += step;
        world.pass(5);
        let waits_for = world.why(jobs[2]).view.estimate.unwrap() - world.now.unix;
        let waited = world.now.unix - world.job(jobs[2]).eligible.unwrap();
        world.exit(jobs[0], 0);
        let ended = world.job(jobs[0]);
        let ran = ended.end().unwrap().at - ended.last_run().unwrap().started;
        ([ran, waited, waits_for], world.disk.usage())
    };
    assert_eq!(outcome(0).0, [9, 9, 91]);
    for step in [YEAR, -YEAR] {
        assert_eq!(outcome(step), outcome(0));
    }
}

#[test]
fn a_start_with_a_clock_that_is_ahead_deletes_nothing_and_charges_nothing() {
    for error in [7300, YEAR] {
        let mut world = World::new();
        let queue = world.reserve("ncpus=1", 7200);
        let jobs = [world.submit(&format!("queue={queue}")), world.submit("walltime=60")];
        world.act(jobs[0], Action::Hold(Holds::USER));
        let start = world.now.unix;
        world.now = Now { unix: start + error, unproven: error, ..world.now };
        world.crash();
        world.connect("n1");
        world.pass(10);
        let late = world.submit("walltime=60");
        world.now = Now { unix: start + 10, unproven: 0, ..world.now };
        world.pass(1);
        assert_eq!(world.states(&jobs), "HR");
        assert!(!world.disk.load().reservations[0].begun);
        assert_eq!([jobs[1], late].map(|id| world.job(id).running().unwrap().started), [start, start + 11]);
        world.exit(jobs[1], 0);
        assert!(world.disk.usage() < 20.0, "{}", world.disk.usage());
        assert!(world.disk.expired_before < start);
    }
}

#[test]
fn usage_accrues_from_a_start_with_a_clock_that_is_behind() {
    for error in [0, 3600] {
        let mut world = World::new();
        world.submit("ncpus=4");
        world.now.unix -= error;
        world.crash();
        world.connect("n1");
        world.pass(10);
        assert_eq!(world.read(|reader| reader.fair_share())[0].usage, 44, "{error}");
    }
}

#[test]
fn what_fell_due_in_a_long_outage_ends_once_the_time_has_lasted() {
    let mut world = World::new();
    let queue = world.reserve("ncpus=1", 600);
    let job = world.submit(&format!("queue={queue}"));
    world.now = Now { unix: world.now.unix + YEAR, unproven: YEAR, ..world.now };
    world.crash();
    world.connect("n1");
    world.pass(299);
    assert_eq!(world.states(&[job]), "Q");
    world.now.unproven = 0;
    world.pass(120);
    assert_eq!(world.states(&[job]), "F");
    assert!(world.disk.expired_before > world.job(job).created);
}

#[test]
fn a_step_of_a_nodes_clock_does_not_age_the_end_of_a_job() {
    let mut world = World::new();
    let job = world.submit("");
    world.pass(1000);
    let usage = Usage { wall_ms: 990_000, ..Usage::default() };
    let ending = Ending { age: YEAR as u64, usage, ..Ending::bare(Outcome::Exited(0)) };
    world.apply(Input::Report("n1".into(), Report::Ended(world.job(job).run_id(), ending)));
    assert_eq!(world.job(job).end().unwrap().at, world.now.unix - 10);
}
