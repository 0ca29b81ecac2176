//! Jobs that wait in a routing queue. After each step the world checks that none stays that could leave.

use crate::allocations;
use crate::world::{World, caller, edits, submission};
use pawl_core::{Input, Output};
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::job::Holds;
use pawl_model::message::{Action, Command, Deletion, Reply, Verb, Wait};

fn open_door(world: &mut World, name: &str, destinations: &str) {
    let words = format!("queue_type=route route_destinations={destinations} enabled=true started=true");
    world.manage(Verb::Create, Object::Queue, name, &words);
}

fn queues(world: &World, ids: &[JobId]) -> String {
    ids.iter().map(|id| world.job(*id).queue[..1].to_owned()).collect()
}

#[test]
fn an_element_waits_for_its_arrays_cap_only_once_that_is_reached() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "door", "queue_type=route route_destinations=workq enabled=true");
    let array = world.submit("queue=door array=1-4 max_run_subjobs=2");
    let third = |world: &World| {
        let whole = world.read(|reader| reader.view(world.job(array).into(), false));
        let element = whole.element(3, whole.first_capped());
        (element.wait, element.is_past_cap)
    };
    assert_eq!(third(&world), (Some(Wait::Unrouted), true));
    world.manage(Verb::Set, Object::Queue, "door", "started=true");
    assert_eq!(third(&world), (Some(Wait::ArrayCap), true));
}

#[test]
fn room_goes_to_the_oldest_job_that_it_is_enough_for() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Queue, "workq", "max_queued_res.ncpus=[o:PBS_ALL=4]");
    open_door(&mut world, "door", "workq");
    let jobs = [("anna", 2), ("anna", 2), ("anna", 3), ("bert", 2), ("anna", 1), ("anna", 2)]
        .map(|(user, cpus)| world.submit_as(user, &format!("queue=door ncpus={cpus}")));
    assert_eq!(queues(&world, &jobs), "wwdddd");
    world.exit(jobs[0], 0);
    assert_eq!(queues(&world, &jobs), "wwdwdd");
    world.exit(jobs[1], 0);
    assert_eq!(queues(&world, &jobs), "wwdwwd");
    world.exit(jobs[3], 0);
    assert_eq!(queues(&world, &jobs), "wwwwwd");
}

#[test]
fn a_new_limit_lets_in_more_jobs_than_one_step_tries() {
    let mut world = World::new();
    world.checks_every_step = false;
    world.manage(Verb::Set, Object::Queue, "workq", "max_queued=[o:PBS_ALL=1]");
    open_door(&mut world, "door", "workq");
    let jobs = Vec::from_iter((0..700).map(|_| world.submit("queue=door")));
    world.manage(Verb::Set, Object::Queue, "workq", "max_queued=[o:PBS_ALL=600]");
    assert_eq!(queues(&world, &jobs), "w".repeat(600) + &"d".repeat(100));
}

/// A change of a setting, and one step of what follows from it. Returns the pause after that.
fn set_and_step(world: &mut World, object: Object, name: &str, words: &str) -> u64 {
    let command = Command::Manage { verb: Verb::Set, object, name: name.into(), edits: edits(object, words) };
    let input = Input::Command(caller("admin"), world.token(), command);
    let mut out = Output::default();
    let reply = world.core.handle(input, &world.disk, world.now, &mut out);
    assert!(matches!(reply, Some(Reply::Done { .. })), "{words}: {reply:?}");
    let pause = world.core.advance(&world.disk, world.now, &mut out);
    out.changes.into_iter().for_each(|change| world.disk.apply(change));
    pause
}

#[test]
fn nodes_that_keep_changing_hold_up_neither_routing_nor_lifetimes() {
    for request in ["ncpus=1", "nodes=1"] {
        let mut world = World::new();
        world.checks_every_step = false;
        world.manage(Verb::Set, Object::Queue, "workq", "max_queued=[u:PBS_GENERIC=1]");
        open_door(&mut world, "door", "workq");
        world.manage(Verb::Set, Object::Queue, "door", "route_lifetime=10");
        let words = format!("queue=door {request}");
        let backlog = Vec::from_iter((0..600).map(|_| world.submit(&words)));
        let last = [(); 2].map(|()| world.submit_as("bert", &words));
        let change_nodes = |world: &mut World| {
            let words = |size| format!("resources_available.mem={size}gb");
            [1, 2, 3, 4, 5].map(|size| set_and_step(world, Object::Node, "n1", &words(size)))
        };
        set_and_step(&mut world, Object::Queue, "workq", "max_queued=[u:PBS_GENERIC=2]");
        let pauses = change_nodes(&mut world);
        assert_eq!(queues(&world, &last), "ww", "{request}");
        assert!(request == "nodes=1" || pauses[4] > 0, "jobs are tried that no node can affect");
        world.now.unix += 10;
        world.now.uptime += 10;
        change_nodes(&mut world);
        assert_eq!(world.states(&backlog[2..]), "F".repeat(598), "{request}");
    }
}

#[test]
fn an_estimate_costs_the_same_beside_a_longer_backlog() {
    let mut world = World::new();
    world.checks_every_step = false;
    world.manage(Verb::Set, Object::Queue, "workq", "max_queued=[o:PBS_ALL=3]");
    open_door(&mut world, "door", "workq");
    let words = "queue=door ncpus=4 walltime=600";
    let jobs = [(); 4].map(|()| world.submit_as("bert", words));
    let [short, long] = [1100, 2200].map(|more| {
        for _ in 0..more {
            world.submit(words);
        }
        let before = allocations::bytes();
        assert!(world.why(jobs[3]).view.estimate.is_some());
        allocations::bytes() - before
    });
    assert!(long < short * 3 / 2, "{short} bytes became {long}");
}

#[test]
fn no_job_is_left_behind_by_any_change() {
    const LIMITS: [&str; 7] = [
        "max_queued=[u:PBS_GENERIC=#]",
        "max_queued=[o:PBS_ALL=#],[p:PBS_GENERIC=2]",
        "max_queued_res.ncpus=[g:PBS_GENERIC=#]",
        "queued_jobs_threshold=[o:PBS_ALL=#]",
        "queued_jobs_threshold_res.ncpus=[u:PBS_GENERIC=#]",
        "enabled=false",
        "enabled=true",
    ];
    let mut routed_later = 0;
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new();
        world.manage(Verb::Create, Object::Queue, "other", "queue_type=e enabled=true started=true");
        open_door(&mut world, "inner", "other,workq");
        open_door(&mut world, "door", "workq,inner");
        for queue in ["workq", "other", "inner"] {
            world.manage(Verb::Set, Object::Queue, queue, &LIMITS[random.usize(..5)].replace('#', "3"));
        }
        for _ in 0..150 {
            let live = Vec::from_iter(world.disk.jobs.values().filter(|job| job.end().is_none()).cloned());
            let act = |action| Command::Act {
                jobs: Vec::from_iter(live.get(seed as usize).map(|job| job.id.into())),
                action,
            };
            match random.u8(..20) {
                0..=8 => {
                    let kind = ["", "", "array=1-2", "Hold_Types=u", "project=p"][random.usize(..5)];
                    let words = format!("queue=door ncpus={} {kind}", random.u8(1..=3));
                    world.ask(["anna", "bert"][random.usize(..2)], submission(&words));
                }
                9..=14 => {
                    if let Some(run) = random.choice(world.scripts()) {
                        world.end_run(run, 0);
                    }
                }
                15 => drop(world.ask("admin", act(Action::Delete(Deletion::default())))),
                16 => drop(world.ask("admin", act(Action::Release(Holds::USER)))),
                17 => drop(world.ask("admin", act(Action::Alter(edits(Object::Job, "ncpus=1 project=q"))))),
                18 => {
                    let words = LIMITS[random.usize(..LIMITS.len())].replace('#', &random.u8(2..7).to_string());
                    world.manage(Verb::Set, Object::Queue, ["workq", "other", "inner"][random.usize(..3)], &words);
                }
                _ => {
                    let words = format!("queued_jobs_threshold=[u:PBS_GENERIC={}]", random.u8(4..20));
                    world.manage(Verb::Set, Object::Server, "", &words);
                }
            }
            routed_later += live.iter().filter(|job| job.queue != world.job(job.id).queue).count();
        }
    }
    assert!(routed_later > 50, "only {routed_later} jobs had to wait");
}
