//! Dependencies that count elements, cycles, and `runone` groups.

use crate::world::{NODES, World, edits};
use pawl_model::attribute::Object;
use pawl_model::job::{Condition, Dependency, Holds};
use pawl_model::message::{Action, Command, Reply};
use std::sync::Arc;

#[test]
fn each_job_that_counts_elements_is_decided_by_its_own_count() {
    let mut world = World::new();
    let array = world.submit("array=1-4");
    let waiters = [3, 1, 4, 2].map(|count| world.submit(&format!("depend=afterokarray:{array}[][{count}]")));
    let whole = world.submit(&format!("depend=afterany:{array}[]"));
    for (index, code, states) in [(1, 0, "HRHH"), (2, 1, "HRFH"), (3, 0, "HRFR"), (4, 1, "FRFR")] {
        assert_eq!(world.states(&[whole]), "H");
        world.exit(array.element(index), code);
        assert_eq!(world.states(&waiters), states);
    }
    assert_eq!(world.states(&[whole]), "R");
}

#[test]
fn an_alteration_is_refused_just_when_it_would_close_a_cycle() {
    const JOBS: usize = 12;
    fn leads(awaited: &[Vec<usize>], from: usize, to: usize) -> bool {
        from == to || awaited[from].iter().any(|next| leads(awaited, *next, to))
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut world = World::new();
    let jobs = [(); JOBS].map(|()| world.submit("Hold_Types=u"));
    let mut awaited = vec![Vec::new(); JOBS];
    let mut refused = 0;
    for _ in 0..400 {
        let waiter = random.usize(..JOBS);
        let wanted = Vec::from_iter((0..random.u8(1..=2)).map(|_| (waiter + random.usize(1..JOBS)) % JOBS));
        let words = wanted.iter().fold("depend=afterok".into(), |words: String, on| format!("{words}:{}", jobs[*on]));
        let action = Action::Alter(edits(Object::Job, &words));
        let reply = world.ask("anna", Command::Act { jobs: vec![jobs[waiter].into()], action });
        let is_cycle = wanted.iter().any(|on| leads(&awaited, *on, waiter));
        assert_eq!(reply != Reply::Acted(Vec::new()), is_cycle, "{waiter} after {wanted:?} in {awaited:?}");
        if is_cycle {
            refused += 1;
        } else {
            awaited[waiter] = wanted;
        }
    }
    assert!((50..350).contains(&refused), "{refused} were refused");
}

#[test]
fn an_array_holds_its_runone_group_between_its_elements() {
    let mut world = World::new();
    let other = world.submit("Hold_Types=u");
    let array = world.submit(&format!("array=1-2 max_run_subjobs=1 depend=runone:{other}"));
    world.act(other, Action::Release(Holds::USER));
    world.exit(array.element(1), 0);
    assert_eq!(world.states(&[other, array.element(2)]), "HR");
    world.exit(array.element(2), 0);
    assert_eq!(world.states(&[other, array]), "FF");
    assert_eq!(world.job(other).attempts, 0);
}

#[test]
fn runone_is_refused_where_it_could_not_be_kept() {
    let mut world = World::new();
    let array = world.submit("array=1-2 max_run_subjobs=1");
    let other = world.submit("Hold_Types=u");
    let attempts = [(array, other, "has begun"), (other, array.element(2), "pending element")];
    for (job, named, reason) in attempts {
        let action = Action::Alter(edits(Object::Job, &format!("depend=runone:{named}")));
        let reply = world.ask("anna", Command::Act { jobs: vec![job.into()], action });
        assert!(format!("{reply:?}").contains(reason), "{reply:?}");
    }
}

/// Pawl 0.1 stored a dependency of each member on every other.
#[test]
fn a_runone_group_that_is_stored_as_pairs_runs_one_member() {
    let mut world = World::new();
    let members = [(); 3].map(|()| world.submit("Hold_Types=u"));
    for id in members {
        let pair = |on| Dependency { condition: Condition::NotRun, on, on_array: false, count: None, met: true };
        let mut job = world.job(id);
        job.dependencies = members.into_iter().filter(|other| *other != id).map(pair).collect();
        world.disk.jobs.insert(id, Arc::new(job));
    }
    world.crash();
    for node in NODES {
        world.connect(node);
    }
    for position in [1, 0, 2] {
        world.act(members[position], Action::Release(Holds::USER));
    }
    let late = world.submit(&format!("depend=runone:{}", members[2]));
    let all = [members[0], members[1], members[2], late];
    assert_eq!(world.states(&all), "HRHH");
    world.exit(members[1], 0);
    assert_eq!(world.states(&all), "FFFF");
    assert_eq!(all.map(|id| world.job(id).attempts), [0, 1, 0, 0]);
}

#[test]
fn a_job_whose_dependency_is_lost_takes_all_its_dependents_with_it() {
    for (words, brackets) in [("", ""), ("array=1-3", "[]")] {
        let mut world = World::new();
        let first = world.submit("");
        let dropped = world.submit(&format!("depend=afterok:{first} {words}"));
        let cleaner = world.submit(&format!("depend=afternotok:{first}"));
        let kinds = ["after", "afterok", "afternotok", "afterany"];
        let chain = kinds.map(|kind| world.submit(&format!("depend={kind}:{dropped}{brackets}")));
        world.exit(first, 1);
        assert_eq!(world.states(&[dropped, cleaner]), "FR");
        assert_eq!(world.states(&chain), "FFFF");
        let late = world.submit(&format!("depend=afternotok:{dropped}{brackets}"));
        assert_eq!(world.states(&[late]), "F");
    }
}
