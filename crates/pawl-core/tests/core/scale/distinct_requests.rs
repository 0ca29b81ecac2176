//! Among many requests that all differ, ruling out whole sets of them never keeps back a job that fits.

use crate::world::{NODES, World};
use fastrand::Rng;
use pawl_model::attribute::{Object, Role};
use pawl_model::id::JobId;
use pawl_model::message::Verb;
use pawl_model::request::{Demand, Spread};
use std::sync::Arc;

fn chunk(rng: &mut Rng) -> String {
    let mut chunk = format!("{}:ncpus={}:mem={}mb", rng.u8(1..3), rng.u8(1..3), rng.u32(100..4000));
    let node = NODES[rng.usize(..NODES.len())];
    let scratch = format!(":scratch={}", rng.u8(1..60));
    for more in [":ngpus=1".to_string(), scratch, format!(":host={node}"), format!(":rack=of_{node}")] {
        if rng.u8(..4) == 0 {
            chunk += &more;
        }
    }
    chunk
}

fn request(rng: &mut Rng) -> String {
    let chunks = Vec::from_iter((0..rng.u8(1..3)).map(|_| chunk(rng)));
    let extra =
        rng.choice(["", "", "", "place=scatter", "place=pack", "place=excl", "licence=1", "licence=2"]).unwrap();
    let walltime = rng.choice(["10:00", "20:00", "20:00:00"]).unwrap();
    format!("select={} walltime={walltime} {extra}", chunks.join("+"))
}

fn with_stock() -> World {
    let mut world = World::new();
    for (name, words) in
        [("scratch", "type=long flag=nh"), ("rack", "type=string flag=h"), ("licence", "type=long flag=q")]
    {
        world.manage(Verb::Create, Object::Resource, name, words);
    }
    world.manage(Verb::Set, Object::Server, "", "resources_available.licence=2");
    for node in NODES {
        for stock in ["mem=8gb", "ngpus=2", "scratch=100", &format!("rack=of_{node}")] {
            world.manage(Verb::Set, Object::Node, node, &format!("resources_available.{stock}"));
        }
    }
    world
}

/// By plain counting. It says no to every request that is not just so many equal chunks.
fn plainly_fits(world: &World, demand: &Demand) -> bool {
    let [chunk] = &demand.chunks[..] else { return false };
    let is_plain = demand.spread == Spread::Free && !demand.exclusive && !demand.totals().has("licence");
    let mut copies = 0;
    for view in world.read(|reader| reader.nodes()) {
        let suits = chunk.with_role(Role::Needs).all(|(name, wanted)| view.node.available(name) == Some(wanted));
        if suits && view.tenants.iter().all(|tenant| tenant.sharing != pawl_model::request::Sharing::Exclusive) {
            let by_resource = chunk.with_role(Role::Takes).filter_map(|(name, each)| {
                let held: u64 = view.tenants.iter().filter_map(|tenant| tenant.takes.amount(name)).sum();
                (view.node.capacity(name) - held).checked_div(each.amount()?)
            });
            copies += by_resource.min().unwrap_or(0);
        }
    }
    is_plain && copies >= u64::from(chunk.count)
}

fn set_scheduling(world: &mut World, is_on: bool) {
    world.manage(Verb::Set, Object::Server, "", &format!("scheduling={is_on}"));
}

/// A start can move the first chunks of a request to other nodes, and so let it fit in the next pass.
fn start_all_that_fit(world: &mut World) {
    loop {
        let before = world.scripts();
        set_scheduling(world, false);
        set_scheduling(world, true);
        if world.scripts() == before {
            return;
        }
    }
}

/// The reason why a job waits comes from trying that job alone.
#[test]
fn the_first_job_that_fits_starts_and_none_waits_without_a_reason() {
    let mut compared = 0;
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let mut world = with_stock();
        world.checks_every_step = false;
        let lasting = world.submit("walltime=10:00:00");
        let is_draining = seed % 2 == 1;
        if is_draining {
            world.submit("select=2:ncpus=4 walltime=10:00");
        } else {
            world.manage(Verb::Set, Object::Server, "", "backfill_depth=0");
        }
        let mut waiting: Vec<JobId> = Vec::new();
        for step in 0..40 {
            set_scheduling(&mut world, false);
            for _ in 0..if step == 0 { 100 } else { 2 } {
                waiting.push(world.submit(&request(&mut rng)));
            }
            let others = Vec::from_iter(world.scripts().into_iter().filter(|run| run.job != lasting));
            if let Some(run) = rng.choice(others) {
                world.end_run(run, 0);
            }
            let first = waiting.iter().position(|id| plainly_fits(&world, &world.job(*id).spec.demand));
            set_scheduling(&mut world, true);
            if let Some(first) = first.filter(|_| !is_draining) {
                assert!(world.states(&waiting[..=first]).contains('R'), "seed {seed}, step {step}");
                compared += 1;
            }

            start_all_that_fit(&mut world);
            waiting.retain(|id| world.job(*id).is_eligible());
            let unexplained = world.read(|reader| {
                waiting.iter().copied().find(|id| reader.view(Arc::new(world.job(*id)), false).wait.is_none())
            });
            assert_eq!(unexplained, None, "seed {seed}, step {step}");
            world.core.cluster().self_check();
        }
    }
    assert!(compared > 0);
}
