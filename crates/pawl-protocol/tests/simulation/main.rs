//! Two servers, three nodes and their users under every kind of fault, from one seed.
//!
//! The core and the protocol are the real ones. Disks, connections, clocks and shepherds are stand-ins.
//! `PAWL_SCHEDULES=FIRST..END` chooses the schedules, and `PAWL_TRACE=1` prints each step.

mod clocks;
mod host;
mod promise;
mod schedule;
mod server;

use schedule::Schedule;

/// Mistakes that can be planted in the stand-ins, to show that the checks would see them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    RepliesBeforeCommit,
    OrdersBeforeCommit,
    CommitsInAnyEpoch,
    LosesReceipts,
    LaunchesUnrecorded,
    NeverSyncsEnds,
    BelievesWallClock,
    BlamesTheJob,
}

#[test]
fn no_schedule_breaks_the_promise() {
    let chosen = std::env::var("PAWL_SCHEDULES").unwrap_or("0..1000".into());
    let (first, end) = chosen.split_once("..").expect("PAWL_SCHEDULES is FIRST..END");
    let mut jobs = 0;
    let mut faults = 0;
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let replay = format!("PAWL_SCHEDULES={seed}..{} PAWL_TRACE=1 replays it", seed + 1);
        let ran = std::panic::catch_unwind(|| Schedule::new(seed, None).run()).expect(&replay);
        assert_eq!(ran.breach, None, "{replay}");
        jobs += ran.jobs;
        faults += ran.faults;
    }
    println!("schedules {chosen}: {jobs} jobs, {faults} faults");
}

/// In the last, a clock is set back while an end awaits its sync. In the others, a repeated greeting crosses the start
/// and the deletion of a job.
#[test]
fn schedules_that_once_broke_it_do_not() {
    for seed in [67_971, 122_876, 150_541, 164_172, 715_257] {
        assert_eq!(Schedule::new(seed, None).without_sick_nodes().without_releases().run().breach, None, "{seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let run = |seed| Schedule::new(seed, None).run();
    (0..40).for_each(|seed| assert_eq!(run(seed), run(seed)));
    assert_ne!(run(0).digest, run(1).digest);
}

#[test]
fn each_planted_bug_is_caught() {
    for (bug, sign) in [
        (Bug::RepliesBeforeCommit, "was acknowledged"),
        (Bug::OrdersBeforeCommit, "is not on disk"),
        (Bug::CommitsInAnyEpoch, "was acknowledged"),
        (Bug::LosesReceipts, "made two jobs"),
        (Bug::LaunchesUnrecorded, "is launched twice"),
        (Bug::NeverSyncsEnds, "had finished"),
        (Bug::BelievesWallClock, "a job is lost to a jump"),
        (Bug::BlamesTheJob, "is lost to a sick node"),
    ] {
        let is_caught =
            |seed: &u64| Schedule::new(*seed, Some(bug)).run().breach.is_some_and(|said| said.contains(sign));
        println!(
            "{bug:?} is caught by seed {}",
            (0..3000).find(is_caught).unwrap_or_else(|| panic!("{bug:?} gets by"))
        );
    }
}
