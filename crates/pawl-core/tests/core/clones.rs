//! Several machines with one node's key.

use crate::world::World;
use pawl_core::Input;
use pawl_model::message::Reply;
use pawl_model::node::MachineId;

const OWN: MachineId = MachineId { instance: 1, boot: 1, hardware: 1 };
const REBOOTED: MachineId = MachineId { instance: 2, boot: 2, hardware: 1 };
const OTHER: MachineId = MachineId { instance: 3, boot: 3, hardware: 3 };
const OTHER_REBOOTED: MachineId = MachineId { instance: 4, boot: 4, hardware: 3 };
const CONTAINER: MachineId = MachineId { instance: 5, boot: 1, hardware: 1 };

fn is_granted(world: &mut World, machine: MachineId) -> bool {
    let claim = Input::Claim { host: "n1".into(), machine, address: [10, 0, 0, 1].into() };
    !matches!(world.apply(claim).unwrap(), Reply::Refused(_))
}

fn world() -> World {
    let mut world = World::new();
    assert!(is_granted(&mut world, OWN));
    world.pass(100);
    world
}

#[test]
fn while_a_node_is_connected_only_its_own_agent_may_connect_again() {
    let mut world = world();
    let granted = [REBOOTED, OTHER, CONTAINER, OWN].map(|machine| is_granted(&mut world, machine));
    assert_eq!(granted, [false, false, false, true]);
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
