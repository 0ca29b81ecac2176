//! What operators and other jobs do to a job that runs.

mod maintenance;
mod node_hooks;
mod pools;
mod preempt_targets;
mod qrun;
mod soft_walltime;
mod vain_starts;

use crate::world::World;
use pawl_model::attribute::Object;
use pawl_model::fault::Cause;
use pawl_model::id::{JobId, JobRef};
use pawl_model::message::{Action, Command, Reply, Verb};

/// With the express queue `express`.
fn preempting_by(order: &str) -> World {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Scheduler, "", &format!("preempt_order={order}"));
    world.manage(Verb::Create, Object::Queue, "express", "queue_type=e Priority=200 enabled=t started=t");
    world
}

fn refusal(world: &mut World, user: &str, id: JobId, action: Action) -> Option<Cause> {
    match world.ask(user, Command::Act { jobs: vec![JobRef::from(id)], action }) {
        Reply::Acted(faults) => faults.first().map(|(_, fault)| fault.cause.clone()),
        other => panic!("{other:?}"),
    }
}

fn restart(world: &mut World) {
    world.crash();
    for node in crate::world::NODES {
        world.connect(node);
    }
}
