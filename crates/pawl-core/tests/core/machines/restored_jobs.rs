//! Jobs that have moved on since a backup, in a restore that has no journal.

use crate::world::World;
use pawl_model::attribute::{Object, ServerKey};
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Holds, Job, NodesToRelease, Outcome};
use pawl_model::message::{Action, Change, Verb};
use pawl_testing::Disk;
use std::sync::Arc;

const WIDE: &str = "select=2:ncpus=4";
const ORDERS: [[&str; 2]; 2] = [["n1", "n2"], ["n2", "n1"]];

/// Starts the server from the backup, as `pawl restore` leaves that. The nodes then connect in this order.
fn restore(world: &mut World, backup: Disk, nodes: [&str; 2]) {
    world.disk = backup;
    let saved = world.disk.load();
    let mut server = saved.server.unwrap();
    server.restored_below = saved.next_number;
    server.settings.set(ServerKey::SCHEDULING, false);
    world.disk.apply(Change::Server(Arc::new(server)));
    for job in world.disk.jobs.values_mut() {
        let Some(run) = Arc::make_mut(job).running_mut() else { continue };
        run.boot = Default::default();
        run.may_have_ended = true;
        if let Some(multi_node) = &mut run.multi_node {
            multi_node.may_have_released = true;
        }
    }
    world.crash();
    for node in nodes {
        world.connect(node);
    }
    set_scheduling(world, true);
}

fn set_scheduling(world: &mut World, is_on: bool) {
    world.manage(Verb::Set, Object::Server, "", &format!("scheduling={is_on}"));
}

fn assert_held(world: &World, id: JobId, attempts: u32, why: &str) {
    let job = world.job(id);
    assert_eq!((&*world.states(&[id]), job.holds, job.attempts), ("H", Holds::SYSTEM, attempts));
    assert_eq!(job.comment.as_deref(), Some(&*format!("held by pawl restore, since {why} after the backup")));
    assert!(world.scripts().iter().all(|run| run.job != id));
}

fn first_host(job: &Job) -> String {
    job.running().unwrap().allocation.first_host().to_string()
}

#[test]
fn a_job_goes_on_without_the_node_that_it_has_given_back() {
    for nodes in ORDERS {
        for is_end_unreported in [false, true] {
            let mut world = World::new();
            let job = world.submit(&format!("{WIDE} Rerunable=false"));
            let backup = world.disk.clone();
            world.act(job, Action::ReleaseNodes(NodesToRelease::All));
            if is_end_unreported {
                let ending = Ending::bare(Outcome::Exited(0));
                let run = world.job(job).run_id();
                world.agents.get_mut("n2").unwrap().runs.insert(run, Some(ending));
            }
            restore(&mut world, backup, nodes);
            let next = world.submit("ncpus=4");
            assert_eq!(world.states(&[job, next]), "RR", "{nodes:?} {is_end_unreported}");
            assert_eq!(first_host(&world.job(next)), "n2");
            world.exit(job, 0);
            let job = world.job(job);
            assert_eq!((job.attempts, &job.end().unwrap().outcome), (1, &Outcome::Exited(0)));
        }
    }
}

#[test]
fn a_job_that_lacks_a_node_which_it_has_not_given_back_is_held() {
    for nodes in ORDERS {
        let mut world = World::new();
        let job = world.submit(&format!("{WIDE} Rerunable=false"));
        let backup = world.disk.clone();
        world.reboot("n2");
        restore(&mut world, backup, nodes);
        assert_held(&world, job, 1, "its part on node n2 ended");
    }
}

#[test]
fn a_job_that_has_started_since_is_held_whether_it_runs_or_has_ended() {
    for nodes in ORDERS {
        for (request, has_ended) in [("ncpus=1", false), ("ncpus=1", true), (WIDE, false), (WIDE, true)] {
            let mut world = World::new();
            set_scheduling(&mut world, false);
            let job = world.submit(&format!("{request} Rerunable=false"));
            let dependent = world.submit(&format!("depend=afterok:{job}"));
            let backup = world.disk.clone();
            set_scheduling(&mut world, true);
            let host = if request == WIDE { nodes[0].to_owned() } else { first_host(&world.job(job)) };
            world.crash();
            if has_ended {
                world.exit(job, 0);
            }
            restore(&mut world, backup, nodes);
            assert_held(&world, job, 1, &format!("it was started on node {host}"));
            assert_eq!(world.states(&[dependent]), "H");
            world.act(job, Action::Release(Holds::SYSTEM));
            assert_eq!((&*world.states(&[job]), world.job(job).attempts), ("R", 2));
        }
    }
}

#[test]
fn a_job_that_was_rerun_since_is_held_with_both_attempts_counted() {
    for nodes in ORDERS {
        let mut world = World::new();
        let job = world.submit("ncpus=1");
        let backup = world.disk.clone();
        let first = first_host(&world.job(job));
        world.reboot(&first);
        world.pass(1000);
        let second = first_host(&world.job(job));
        assert_ne!(first, second);
        restore(&mut world, backup, nodes);
        assert_held(&world, job, 2, &format!("it was started on node {second}"));
    }
}

#[test]
fn only_the_elements_that_have_started_since_are_held() {
    let mut world = World::new();
    set_scheduling(&mut world, false);
    let array = world.submit("ncpus=4 array=1-3");
    let backup = world.disk.clone();
    set_scheduling(&mut world, true);
    let hosts = [1, 2].map(|index| first_host(&world.job(array.element(index))));
    restore(&mut world, backup, ORDERS[0]);
    for (index, host) in (1..).zip(hosts) {
        assert_held(&world, array.element(index), 1, &format!("it was started on node {host}"));
    }
    assert_eq!(world.states(&[array.element(3)]), "R");
    assert_eq!(world.job(array).progress().started, 3);
}

#[test]
fn a_node_cannot_hold_a_job_that_is_from_no_backup() {
    let mut world = World::new();
    let backup = world.disk.clone();
    restore(&mut world, backup, ORDERS[0]);
    let job = world.submit("ncpus=1 Hold_Types=u");
    let mut run = world.job(job).run_id();
    run.attempt += 1;
    world.disconnect("n1");
    world.agents.get_mut("n1").unwrap().runs.insert(run, None);
    world.connect("n1");
    assert_eq!((world.job(job).holds, world.job(job).attempts), (Holds::USER, 0));
}
