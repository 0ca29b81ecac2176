//! Many jobs behind one: they are released or ended in bounded steps, which go on after a crash.

use crate::allocations;
use crate::world::{Work, World, caller, edits};
use pawl_core::{Input, Output};
use pawl_model::attribute::Object;
use pawl_model::bounds::STEP_JOBS;
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::Outcome;
use pawl_model::message::{Action, Command, Deletion, JobEvent, Reply, Subject, Verb};

const MANY: usize = 3 * STEP_JOBS as usize;

/// Given a size, it submits a job and then the jobs that wait for it.
type Shape = fn(&mut World, usize) -> (JobId, Vec<JobId>);

fn fan_out(world: &mut World, size: usize, keyword: &str) -> (JobId, Vec<JobId>) {
    let first = world.submit("");
    (first, (0..size).map(|_| world.submit(&format!("depend={keyword}:{first}"))).collect())
}

fn chain(world: &mut World, size: usize) -> (JobId, Vec<JobId>) {
    let first = world.submit("");
    let mut last = first;
    let next = |_| {
        last = world.submit(&format!("depend=afterok:{last}"));
        last
    };
    (first, (0..size).map(next).collect())
}

fn one_for_each_element(world: &mut World, size: usize) -> (JobId, Vec<JobId>) {
    let array = world.submit(&format!("array=1-{size}"));
    (array, (1..=size).map(|index| world.submit(&format!("depend=afterok:{array}[{index}]"))).collect())
}

fn array_of_altered_elements(world: &mut World, size: usize) -> (JobId, Vec<JobId>) {
    let first = world.submit("");
    let array = world.submit(&format!("array=1-{size} depend=afterok:{first}"));
    let jobs = vec![JobRef::parse(&format!("{array}[1-{size}]")).unwrap()];
    let action = Action::Alter(edits(Object::Job, "Job_Name=own"));
    assert_eq!(world.ask("anna", Command::Act { jobs, action }), Reply::Acted(Vec::new()));
    (first, (1..=size as u32).map(|index| array.element(index)).chain([array]).collect())
}

/// With the state that the dependents are in once the first job is deleted.
const SHAPES: [(Shape, &str); 5] = [
    (|world, size| fan_out(world, size, "afterany"), "Q"),
    (|world, size| fan_out(world, size, "afterok"), "F"),
    (chain, "F"),
    (one_for_each_element, "F"),
    (array_of_altered_elements, "F"),
];

fn idle_world() -> World {
    let mut world = World::new();
    world.checks_every_step = false;
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    world
}

/// One input, or else one call of `advance`, and nothing that follows from it.
fn turn(world: &mut World, input: Option<Input>) -> Work {
    let mut out = Output::default();
    let _snapshot = world.core.cluster().clone();
    let allocated = allocations::bytes();
    match input {
        Some(input) => {
            assert_eq!(world.core.handle(input, &world.disk, world.now, &mut out), Some(Reply::Acted(Vec::new())));
        }
        None => {
            let pause = world.core.advance(&world.disk, world.now, &mut out);
            assert!(pause == 0 || !world.core.is_between_steps());
        }
    }
    let work = Work { bytes: allocations::bytes() - allocated, changes: out.changes.len(), ..Work::default() };
    world.events.append(&mut out.events);
    for change in out.changes {
        world.disk.apply(change);
    }
    work
}

/// It leaves nothing of the job in the history.
fn purge(world: &mut World, job: JobId) -> Work {
    let action = Action::Delete(Deletion { purge: true, ..Deletion::default() });
    let input = Input::Command(caller("anna"), world.token(), Command::Act { jobs: vec![job.into()], action });
    turn(world, Some(input))
}

#[test]
fn the_largest_step_does_not_grow_with_the_dependents() {
    for (position, (shape, state)) in SHAPES.into_iter().enumerate() {
        let [small, large] = [1200, 9600].map(|size| {
            let mut world = idle_world();
            let (first, dependents) = shape(&mut world, size);
            let mut most = purge(&mut world, first);
            while world.core.is_between_steps() {
                let work = turn(&mut world, None);
                most = Work { bytes: most.bytes.max(work.bytes), changes: most.changes.max(work.changes), ..most };
            }
            assert_eq!(world.states(&dependents), state.repeat(dependents.len()));
            most
        });
        let is_flat = large.bytes <= 2 * small.bytes && large.changes <= 2 * small.changes;
        assert!(is_flat, "shape {position}: {small:?}, and then {large:?}");
    }
}

/// The first is held, so that one of the others starts.
fn runone_group(world: &mut World, size: usize) -> Vec<JobId> {
    let first = world.submit("Hold_Types=u");
    (0..size).map(|_| world.submit(&format!("depend=runone:{first}"))).collect()
}

#[test]
fn the_largest_step_does_not_grow_with_a_runone_group_and_only_one_member_starts() {
    let [small, large] = [1200, 9600].map(|size| {
        let mut world = idle_world();
        let members = runone_group(&mut world, size);
        let edits = edits(Object::Server, "scheduling=true");
        let command = Command::Manage { verb: Verb::Set, object: Object::Server, name: "".into(), edits };
        let input = Input::Command(caller("admin"), world.token(), command);
        let mut out = Output::default();
        world.core.handle(input, &world.disk, world.now, &mut out);
        for change in out.changes {
            world.disk.apply(change);
        }
        let mut most = turn(&mut world, None).changes;
        while world.core.is_between_steps() {
            most = most.max(turn(&mut world, None).changes);
        }
        assert_eq!(world.states(&members), format!("R{}", "H".repeat(size - 1)));
        world.core.cluster().self_check();
        most
    });
    assert!(large <= 2 * small, "{small} changes, and then {large}");
}

#[test]
fn a_runone_group_is_ended_in_steps_that_go_on_after_a_crash() {
    let mut world = idle_world();
    let members = runone_group(&mut world, MANY);
    world.act(members[0], Action::Run(Vec::new()));
    world.act(members[0], Action::Rerun { force: false });
    assert_eq!(world.states(&members), "Q".repeat(MANY));
    assert!(purge(&mut world, members[0]).changes < STEP_JOBS as usize);
    assert!(world.states(&members[1..]).contains('Q'));
    world.crash();
    world.manage(Verb::Set, Object::Server, "", "scheduling=true");
    assert_eq!(world.states(&members[1..]), "F".repeat(MANY - 1));
    world.core.cluster().self_check();
}

#[test]
fn a_requeued_job_stays_in_its_runone_group() {
    let mut world = idle_world();
    world.checks_every_step = true;
    let members = runone_group(&mut world, 3);
    world.act(members[0], Action::Run(Vec::new()));
    assert_eq!(world.states(&members), "RHH");
    world.act(members[0], Action::Rerun { force: false });
    world.act(members[1], Action::Run(Vec::new()));
    assert_eq!(world.states(&members), "HRH");
    world.exit(members[1], 0);
    assert_eq!(world.states(&members), "FFF");
}

#[test]
fn the_steps_go_on_after_a_crash_though_the_job_is_purged() {
    for (shape, state) in SHAPES {
        let mut world = idle_world();
        let (first, dependents) = shape(&mut world, MANY);
        purge(&mut world, first);
        turn(&mut world, None);
        world.core.cluster().self_check();
        assert!(world.states(&dependents).contains('H') && !world.disk.jobs.contains_key(&first));
        world.checks_every_step = true;
        world.crash();
        assert_eq!(world.states(&dependents), state.repeat(dependents.len()));
        assert!(world.disk.load().reviews.is_empty());
        let ends = world.events.iter().filter(|event| matches!(event.subject, Subject::Job(_, JobEvent::Ended)));
        assert_eq!(ends.count(), if state == "F" { dependents.len() + 1 } else { 1 });
        for end in dependents.iter().filter_map(|id| world.disk.jobs[id].end()) {
            assert!(matches!(&end.outcome, Outcome::Aborted(why) if why.ends_with("(afterok can no longer be met)")));
        }
    }
}

#[test]
fn the_dependents_of_another_job_do_not_wait_for_all_of_those_steps() {
    for (size, turns) in [(10, 0), (100, 1)] {
        let mut world = idle_world();
        let (wide, many) = fan_out(&mut world, MANY, "afterany");
        let (narrow, few) = fan_out(&mut world, size, "afterany");
        purge(&mut world, wide);
        turn(&mut world, None);
        purge(&mut world, narrow);
        for _ in 0..turns {
            turn(&mut world, None);
        }
        assert_eq!(world.states(&few), "Q".repeat(size));
        assert!(world.states(&many).ends_with('H'));
    }
}
