//! Several machines with one node's key.

use crate::world::{ADDRESS, World};
use pawl_core::Input;
use pawl_model::fault::Cause;
use pawl_model::id::JobId;
use pawl_model::job::Process;
use pawl_model::message::{Reply, Report};
use pawl_model::node::{Claimant, MachineId};

const OWN: MachineId = MachineId { instance: 1, boot: 1, hardware: 1 };
const REBOOTED: MachineId = MachineId { instance: 2, boot: 2, hardware: 1 };
const OTHER: MachineId = MachineId { instance: 3, boot: 3, hardware: 3 };
const OTHER_REBOOTED: MachineId = MachineId { instance: 4, boot: 4, hardware: 3 };
const CONTAINER: MachineId = MachineId { instance: 5, boot: 1, hardware: 1 };

const ELSEWHERE: [u8; 4] = [10, 0, 0, 2];

/// With the records that the node has now, or with none. Returns the cause of a refusal.
fn claim(world: &mut World, id: MachineId, address: [u8; 4], has_runs: bool) -> Option<Cause> {
    let runs = world.agents["n1"].runs.keys().copied().filter(|_| has_runs).collect();
    match world.apply(Input::Claim { host: "n1".into(), machine: Claimant { id, runs }, address: address.into() }) {
        Some(Reply::Refused(fault)) => Some(fault.cause),
        _ => None,
    }
}

fn is_granted(world: &mut World, machine: MachineId) -> bool {
    claim(world, machine, ADDRESS, true).is_none()
}

fn begin_job(world: &mut World, words: &str) -> JobId {
    let job = world.submit(words);
    world.apply(Input::Report("n1".into(), Report::Started(world.job(job).run_id(), Process::default())));
    job
}

fn world() -> World {
    let mut world = World::new();
    world.disconnect("n1");
    assert!(is_granted(&mut world, OWN));
    world.connect("n1");
    world.pass(100);
    world
}

#[test]
fn no_machine_displaces_one_that_is_connected() {
    let mut world = world();
    let granted = [REBOOTED, OTHER, CONTAINER, OWN].map(|machine| is_granted(&mut world, machine));
    assert_eq!(granted, [false; 4]);
    world.disconnect("n1");
    assert!(is_granted(&mut world, REBOOTED));
    assert!(!is_granted(&mut world, OWN), "the machine that was granted has yet to connect");
}

#[test]
fn another_machine_takes_over_only_a_node_that_is_away_and_has_no_jobs() {
    let mut world = world();
    let job = world.submit("");
    world.crash();
    world.pass(309);
    assert!(!is_granted(&mut world, OTHER) && !is_granted(&mut world, CONTAINER));
    world.connect("n1");
    world.exit(job, 0);
    world.disconnect("n1");
    world.pass(19);
    assert!(!is_granted(&mut world, OTHER));
    world.pass(1);
    assert!(is_granted(&mut world, OTHER));
}

#[test]
fn a_machine_that_has_run_beside_the_node_never_takes_it_over() {
    let mut world = world();
    for _ in 0..2 {
        assert!(!is_granted(&mut world, OTHER));
        world.pass(30);
    }
    world.connect("n1");
    world.crash();
    world.pass(1000);
    let granted = [OTHER, OTHER_REBOOTED, REBOOTED].map(|machine| is_granted(&mut world, machine));
    assert_eq!(granted, [false, false, true]);
}

#[test]
fn a_copy_with_the_same_hardware_or_memory_that_connects_first_costs_no_job() {
    for copy in [REBOOTED, OWN] {
        let mut world = world();
        let job = begin_job(&mut world, "Rerunable=false");
        world.crash();
        assert_eq!(claim(&mut world, copy, ADDRESS, false), Some(Cause::NodeBusy), "behind the same address");
        for _ in 0..2 {
            assert_eq!(claim(&mut world, copy, ELSEWHERE, false), Some(Cause::DoubtedHost));
            world.pass(100);
        }
        assert!(is_granted(&mut world, OWN));
        world.connect("n1");
        world.exit(job, 0);
        assert_eq!((world.states(&[job]), world.job(job).attempts), ("F".into(), 1));
    }
}

#[test]
fn a_node_that_has_crashed_or_moved_with_jobs_comes_back() {
    for (machine, address, has_runs) in [(REBOOTED, ADDRESS, true), (OWN, ADDRESS, false), (OWN, ELSEWHERE, true)] {
        let mut world = world();
        begin_job(&mut world, "");
        world.disconnect("n1");
        world.pass(19);
        assert_eq!(claim(&mut world, machine, address, has_runs), Some(Cause::NodeBusy));
        world.pass(1);
        assert_eq!(claim(&mut world, machine, address, has_runs), None);
    }
}

#[test]
fn a_copy_of_the_memory_is_found_out_by_running_beside_the_node() {
    for address in [ADDRESS, ELSEWHERE] {
        let mut world = world();
        assert_eq!(claim(&mut world, OWN, address, false), Some(Cause::NodeBusy));
        world.pass(30);
        assert_eq!(claim(&mut world, OWN, address, false), Some(Cause::BadHost));
        begin_job(&mut world, "");
        world.crash();
        world.pass(100);
        assert_eq!(claim(&mut world, OWN, address, false), Some(Cause::DoubtedHost));
        assert!(is_granted(&mut world, OWN));
    }
}

#[test]
fn a_node_that_has_missed_an_order_keeps_its_jobs_at_a_new_address() {
    let mut world = world();
    world.disconnect("n2");
    let running = begin_job(&mut world, "");
    world.loses_orders = true;
    let ordered = world.submit("");
    world.disconnect("n1");
    world.loses_orders = false;
    assert_eq!((world.states(&[running, ordered]), world.scripts().len()), ("RR".into(), 1));
    assert_eq!(claim(&mut world, OWN, ELSEWHERE, true), Some(Cause::NodeBusy));
    world.pass(20);
    assert_eq!(claim(&mut world, OWN, ELSEWHERE, true), None);
    world.connect("n1");
    assert_eq!((world.scripts().len(), world.launched.len()), (2, 2));
}

#[test]
fn a_node_is_accepted_at_the_address_of_a_former_copy() {
    for (machine, seconds) in [(OWN, 20), (MachineId { instance: 6, boot: 6, ..OWN }, 300)] {
        let mut world = world();
        for _ in 0..2 {
            assert!(claim(&mut world, REBOOTED, ELSEWHERE, false).is_some());
            world.pass(30);
        }
        world.disconnect("n1");
        world.pass(seconds - 1);
        assert!(claim(&mut world, machine, ELSEWHERE, true).is_some());
        world.pass(1);
        assert_eq!(claim(&mut world, REBOOTED, ELSEWHERE, false), Some(Cause::BadHost));
        assert_eq!(claim(&mut world, machine, ELSEWHERE, true), None);
    }
}

#[test]
fn a_node_that_crashes_with_a_job_that_cannot_be_rerun_comes_back_at_a_new_address() {
    let mut world = world();
    let job = begin_job(&mut world, "Rerunable=false");
    world.reboot("n1");
    world.pass(299);
    assert_eq!(claim(&mut world, REBOOTED, ELSEWHERE, false), Some(Cause::DoubtedHost));
    world.pass(1);
    assert_eq!(claim(&mut world, OTHER, ELSEWHERE, false), Some(Cause::BadHost));
    assert_eq!(claim(&mut world, REBOOTED, ELSEWHERE, false), None);
    world.connect("n1");
    assert_eq!(world.states(&[job]), "F");
}
