//! With ten times the backlog, one operation may cost the core at most twice the work.
//!
//! Work is the bytes that the core allocates, the changes that it asks to have stored and, under `tests/growth`, the basic
//! blocks that it runs.

use crate::world::{Work, World, edits};
use crate::{allocations, blocks};
use pawl_model::attribute::Object;
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::job::Holds;
use pawl_model::message::{Action, Command, Deletion, Reply, Verb};

pub const SIZES: [usize; 2] = [300, 3000];
const REPEATS: usize = 60;

/// `prepare` builds a backlog of the given size, and returns the operation, which is told how often it has been done.
#[track_caller]
pub fn assert_flat<Operation: FnMut(&mut World, usize)>(prepare: impl Fn(&mut World, usize) -> Operation) {
    assert_flat_at(SIZES, prepare);
}

#[track_caller]
pub fn assert_flat_at<Operation: FnMut(&mut World, usize)>(
    sizes: [usize; 2],
    prepare: impl Fn(&mut World, usize) -> Operation,
) {
    let [small, large] = sizes.map(|size| {
        let mut world = World::new();
        world.checks_every_step = false;
        let mut operation = prepare(&mut world, size);
        world.work = Work::default();
        for done in 0..REPEATS {
            operation(&mut world, done);
        }
        world.core.cluster().self_check();
        world.work
    });
    assert!(small.bytes > 0 && small.changes > 0, "the operation did nothing");
    assert!(small.blocks > 0 || option_env!("PAWL_COUNTS_BLOCKS").is_none(), "no blocks were counted");
    let is_flat =
        large.bytes <= 2 * small.bytes && large.changes <= 2 * small.changes && large.blocks <= 2 * small.blocks;
    assert!(is_flat, "{small:?}, and then {large:?}");
}

/// Adds a query's work to that of the core's inputs.
fn counted<T>(world: &mut World, query: impl FnOnce(&World) -> T) -> T {
    let (bytes, blocks) = (allocations::bytes(), blocks::count());
    let answer = query(world);
    world.work.bytes += allocations::bytes() - bytes;
    world.work.blocks += blocks::count() - blocks;
    answer
}

fn submit_many(world: &mut World, count: usize, words: &str) -> Vec<JobId> {
    (0..count).map(|_| world.submit(words)).collect()
}

fn delete() -> Action {
    Action::Delete(Deletion::default())
}

fn alter(words: &str) -> Action {
    Action::Alter(edits(Object::Job, words))
}

pub fn end_a_job(world: &mut World) {
    world.end_run(world.scripts()[0], 0);
}

fn after_all(parents: &[JobId]) -> String {
    parents.iter().fold("depend=afterany".into(), |words, parent| format!("{words}:{parent}"))
}

#[test]
fn a_job_ends_that_is_one_of_many_that_another_waits_for() {
    assert_flat(|world, size| {
        let parents = submit_many(world, size, "Hold_Types=u");
        world.submit(&after_all(&parents));
        move |world: &mut World, done| world.act(parents[done], delete())
    });
}

#[test]
fn one_more_job_makes_another_wait() {
    assert_flat(|world, size| {
        let last = world.submit("depend=on:9000");
        let words = format!("Hold_Types=u depend=beforeok:{last}");
        submit_many(world, size, &words);
        move |world: &mut World, _| {
            world.submit(&words);
        }
    });
}

#[test]
fn an_element_ends_of_an_array_that_many_wait_for() {
    assert_flat(|world, size| {
        let array = world.submit("array=1-9000");
        for waiter in 0..size / 2 {
            world.submit(&format!("depend=afterok:{array}[]"));
            world.submit(&format!("depend=afterokarray:{array}[][{}]", 100 + waiter));
        }
        |world: &mut World, _| end_a_job(world)
    });
}

#[test]
fn a_job_that_many_wait_for_runs_again() {
    assert_flat(|world, size| {
        let parent = world.submit("");
        submit_many(world, 5 * size, &format!("depend=afterok:{parent}"));
        move |world: &mut World, _| {
            world.act(parent, Action::Rerun { force: false });
            world.act(parent, Action::Release(Holds::SYSTEM));
        }
    });
}

#[test]
fn one_of_many_that_wait_for_a_job_comes_or_goes() {
    assert_flat(|world, size| {
        let words = format!("depend=afterok:{}", world.submit("Hold_Types=u"));
        let waiters = submit_many(world, size, &words);
        move |world: &mut World, done| {
            world.submit(&words);
            world.act(waiters[done], delete());
        }
    });
}

#[test]
fn one_of_many_in_a_runone_group_comes_or_goes() {
    assert_flat(|world, size| {
        let words = format!("depend=runone:{}", world.submit(""));
        let members = submit_many(world, size, &words);
        move |world: &mut World, done| {
            world.submit(&format!("depend=runone:{}", members[done]));
            world.act(members[done], delete());
        }
    });
}

fn chain(world: &mut World, length: usize) -> JobId {
    let first = world.submit("");
    (1..length).fold(first, |last, _| world.submit(&format!("depend=afterok:{last}")))
}

#[test]
fn a_job_of_a_chain_ends() {
    assert_flat(|world, size| {
        chain(world, size);
        |world: &mut World, _| end_a_job(world)
    });
}

#[test]
fn a_job_is_altered_to_follow_a_chain() {
    assert_flat(|world, size| {
        let mut last = chain(world, size);
        move |world: &mut World, _| {
            let next = world.submit("Hold_Types=u");
            world.act(next, alter(&format!("depend=afterok:{last}")));
            last = next;
        }
    });
}

fn elements(array: JobId, indices: &[u32]) -> JobRef {
    JobRef { part: Part::Elements(indices.iter().copied().collect()), ..array.into() }
}

fn act_on(world: &mut World, jobs: Vec<JobRef>, action: Action) {
    assert_eq!(world.ask("anna", Command::Act { jobs, action }), Reply::Acted(Vec::new()));
}

/// An array in which the action was done to scattered elements, and the indices of its others in no order.
fn scattered(world: &mut World, size: usize, action: Action) -> (JobId, Vec<u32>) {
    world.manage(Verb::Set, Object::Server, "", "max_array_size=1000000 scheduling=false");
    let array = world.submit(&format!("array=1-{}", 20 * size));
    let mut indices = Vec::from_iter(1..=20 * size as u32);
    fastrand::Rng::with_seed(1).shuffle(&mut indices);
    let others = indices.split_off(6 * size);
    act_on(world, vec![elements(array, &indices)], action);
    (array, others)
}

#[test]
fn an_element_among_holes_is_deleted() {
    assert_flat(|world, size| {
        let (array, others) = scattered(world, size, delete());
        move |world: &mut World, done| world.act(array.element(others[done]), delete())
    });
}

#[test]
fn an_element_among_holes_runs() {
    assert_flat(|world, size| {
        scattered(world, size, delete());
        world.manage(Verb::Set, Object::Server, "", "scheduling=true");
        |world: &mut World, _| end_a_job(world)
    });
}

#[test]
fn elements_far_apart_among_held_ones_are_held_or_altered() {
    for action in [Action::Hold(Holds::USER), alter("Priority=5")] {
        assert_flat(|world, size| {
            let (array, others) = scattered(world, size, Action::Hold(Holds::USER));
            let action = action.clone();
            move |world: &mut World, done| {
                act_on(world, vec![elements(array, &others[2 * done..][..2])], action.clone())
            }
        });
    }
}

#[test]
fn one_command_deletes_scattered_elements_among_holes() {
    assert_flat(|world, size| {
        let (array, others) = scattered(world, size, delete());
        move |world: &mut World, done| {
            let named = others[10 * done..][..10].iter().map(|index| array.element(*index).into());
            act_on(world, named.collect(), delete())
        }
    });
}

#[test]
fn an_element_among_altered_ones_is_altered_or_runs() {
    assert_flat_at([100, 1000], |world, size| {
        let (array, others) = scattered(world, size, alter("Priority=5"));
        world.manage(Verb::Set, Object::Server, "", "scheduling=true");
        let last = Vec::from_iter(others.into_iter().filter(|index| *index > 10 * size as u32));
        move |world: &mut World, done| {
            world.act(array.element(last[done]), alter("Priority=5"));
            end_a_job(world);
        }
    });
}

#[test]
fn an_element_of_an_array_with_strides_is_deleted_or_runs() {
    assert_flat(|world, size| {
        world.manage(Verb::Set, Object::Server, "", "max_array_size=1000000");
        let last = 60 * size as u32;
        let array = world.submit(&format!("array=3-{last}:3"));
        let held = Part::Elements(IndexSet::parse(&format!("33-{last}:6")).unwrap());
        act_on(world, vec![JobRef { part: held, ..array.into() }], Action::Hold(Holds::USER));
        move |world: &mut World, done| {
            world.act(array.element(last / 2 + 9 * done as u32), delete());
            end_a_job(world);
        }
    });
}

/// Jobs wait in the queue `door` for room in `workq`, which has these limits.
fn behind_limits(world: &mut World, size: usize, limits: &str, job: impl Fn(usize) -> (&'static str, String)) {
    world.manage(Verb::Set, Object::Queue, "workq", limits);
    let door = "queue_type=route route_destinations=workq route_lifetime=1000000 enabled=true started=true";
    world.manage(Verb::Create, Object::Queue, "door", door);
    let submit = |(user, words)| world.submit_as(user, &format!("queue=door {words}"));
    let last = (0..size).map(job).map(submit).fold(JobId::FIRST, JobId::max);
    assert_eq!(&*world.job(last).queue, "door");
}

#[test]
fn a_job_joins_others_in_a_routing_queue() {
    assert_flat(|world, size| {
        behind_limits(world, size, "max_queued=[u:PBS_GENERIC=20]", |_| ("anna", String::new()));
        |world: &mut World, _| {
            world.submit("queue=door");
        }
    });
}

#[test]
fn room_opens_for_one_of_many_in_a_routing_queue() {
    // The two limits of the last take turns at keeping a user's jobs out.
    for limits in ["max_queued_res.ncpus=[o:PBS_ALL=20]", "max_queued=[u:PBS_GENERIC=12],[o:PBS_ALL=20]"] {
        assert_flat(|world, size| {
            let user = |job: usize| if job % 40 < 20 { "anna" } else { "bert" };
            behind_limits(world, size, limits, |job| (user(job), format!("walltime={}", 1000 + job)));
            |world: &mut World, _| end_a_job(world)
        });
    }
}

#[test]
fn jobs_that_all_differ_wait_behind_a_limit_on_jobs_and_one_on_memory() {
    assert_flat(|world, size| {
        // Twelve jobs ask for about 12 GB, so the two limits take turns.
        let limits = "max_queued=[u:PBS_GENERIC=12] max_queued_res.mem=[u:PBS_GENERIC=12000000kb]";
        behind_limits(world, size, limits, |job| ("anna", format!("mem={}kb", 500_000 + job * 618_033 % 1_000_000)));
        |world: &mut World, _| end_a_job(world)
    });
}

#[test]
fn the_jobs_that_have_started_are_listed() {
    assert_flat(|world, size| {
        let single = world.submit("ncpus=4");
        let array = world.submit("array=1-9 ncpus=2");
        submit_many(world, size, "ncpus=2");
        move |world: &mut World, _| {
            world.submit("ncpus=2");
            let listed = counted(world, |world| Vec::from_iter(world.core.cluster().started_jobs().map(|job| job.id)));
            assert_eq!(listed, [single, array]);
        }
    });
}

#[test]
fn an_array_that_has_begun_counts_as_started_while_none_of_its_elements_runs() {
    let mut world = World::new();
    let array = world.submit("array=1-2 select=2:ncpus=4");
    world.submit("array=1-2");
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    end_a_job(&mut world);
    assert_eq!(Vec::from_iter(world.core.cluster().started_jobs().map(|job| job.id)), [array]);
}

#[test]
fn the_priority_of_one_job_is_listed() {
    assert_flat(|world, size| {
        let jobs = submit_many(world, size, "select=2:ncpus=4 walltime=600");
        let order = world.read(|reader| reader.queue_order());
        assert!(order[0].is_reserved);
        move |world: &mut World, done| {
            world.submit("select=2:ncpus=4 walltime=600");
            let listed = counted(world, |world| world.read(|reader| reader.queue_order_of(jobs[1 + done].number)));
            assert_eq!(listed, order[done..=done]);
        }
    });
}
