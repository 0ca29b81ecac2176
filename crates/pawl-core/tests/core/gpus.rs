//! GPUs that are out of service, and GPUs in what jobs are shown to hold.

use crate::world::*;
use pawl_core::Input;
use pawl_model::attribute::{NodeKey, Object};
use pawl_model::id::JobId;
use pawl_model::message::{Action, Command, Reply, Report, Verb};
use pawl_model::node::{FailedDiscovery, Gpu, HostFacts, Node};
use pawl_model::value::Value;

fn card(number: u32) -> Gpu {
    let id = format!("GPU-{number}");
    Gpu {
        number: Some(number),
        id: id.as_str().into(),
        card: id.into(),
        address: Some(format!("0000:e{number}:00.0")),
        model: format!("Model{number}"),
        ..Gpu::default()
    }
}

fn lost(number: u32) -> Gpu {
    Gpu { fault: Some("lost".into()), ..card(number) }
}

fn first_node(world: &World) -> Node {
    Node::clone(&world.read(|reader| reader.nodes())[0].node)
}

fn report(world: &mut World, gpus: Vec<Gpu>) {
    let mut facts = first_node(world).facts.unwrap();
    facts.resources.set("ngpus", Value::count(gpus.len() as u64));
    world.apply(Input::Report("n1".into(), Report::Facts(HostFacts { gpus, ..facts })));
}

fn with_gpus(gpus: Vec<Gpu>) -> World {
    let mut world = World::new();
    report(&mut world, gpus);
    world
}

fn ids(world: &World, job: JobId) -> String {
    let job = world.job(job);
    job.running().map_or("waits".into(), |run| run.allocation.chunks()[0].gpu_ids.join(","))
}

#[test]
fn a_lost_gpu_is_passed_over_until_it_is_back() {
    let mut world = with_gpus(vec![lost(0), card(1), card(2)]);
    let named = world.submit("select=1:ngpus=1:gpu_model=model0");
    let jobs = ["ngpus=1"; 2].map(|words| world.submit(words));
    assert_eq!([named, jobs[0], jobs[1]].map(|job| ids(&world, job)), ["waits", "GPU-1", "GPU-2"]);
    assert_eq!(first_node(&world).gpu_problems(), ["GPU 0 is out of service: lost [GPU-0]"]);
    report(&mut world, vec![card(0), card(1), card(2)]);
    assert_eq!(ids(&world, named), "GPU-0");
}

#[test]
fn a_gpu_that_is_lost_under_a_job_is_not_subtracted_twice() {
    let mut world = with_gpus(vec![card(0), card(1)]);
    let holder = world.submit("ngpus=1");
    report(&mut world, vec![lost(0), card(1)]);
    let jobs = ["ngpus=1"; 2].map(|words| world.submit(words));
    world.exit(holder, 0);
    assert_eq!(jobs.map(|job| ids(&world, job)), ["GPU-1", "waits"]);
}

#[test]
fn vnodes_follow_the_numbers_and_the_offline_gpus_of_their_host() {
    let mut world = with_gpus(vec![card(1), card(3)]);
    world.manage(Verb::Set, Object::Node, "n1", "num_node_boards=2");
    let jobs = ["ngpus=1"; 2].map(|words| world.submit(words));
    assert_eq!(jobs.map(|job| ids(&world, job)), ["GPU-1", "GPU-3"]);
    world.manage(Verb::Set, Object::Node, "n1", "offline_gpus=3");
    for job in jobs {
        world.exit(job, 0);
    }
    let jobs = ["ngpus=1"; 2].map(|words| world.submit(words));
    assert_eq!(jobs.map(|job| ids(&world, job)), ["GPU-1", "waits"]);
}

#[test]
fn an_operator_names_a_gpu_in_any_way_and_it_is_known_by_its_id() {
    for name in ["0", "gpu-0", "00000000:E0:00.0", "e0:00.0"] {
        let mut world = with_gpus(vec![card(0), card(1)]);
        world.manage(Verb::Set, Object::Node, "n1", &format!("offline_gpus={name}"));
        assert_eq!(first_node(&world).settings.get(NodeKey::OFFLINE_GPUS).join(","), "GPU-0");
        // After a reboot the cards have each other's numbers.
        report(&mut world, vec![Gpu { number: Some(0), ..card(1) }, Gpu { number: Some(1), ..card(0) }]);
        let jobs = ["ngpus=1"; 2].map(|words| world.submit(words));
        assert_eq!(jobs.map(|job| ids(&world, job)), ["GPU-1", "waits"]);
    }
    let mut world = with_gpus(vec![card(0)]);
    for name in ["1", "GPU-1", "e1:00.0"] {
        let edits = edits(Object::Node, &format!("offline_gpus={name}"));
        let set = Command::Manage { verb: Verb::Set, object: Object::Node, name: "n1".into(), edits };
        assert!(matches!(world.ask("admin", set), Reply::Refused(fault) if fault.hint.contains("UUID")));
    }
}

#[test]
fn declared_gpus_are_out_where_the_node_has_cards_that_are_not_those() {
    let mut world = with_gpus(vec![card(0)]);
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.ngpus=2");
    let jobs = ["ngpus=1"; 2].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RQ");

    for (has_missed_cards, state) in [(true, "Q"), (false, "R")] {
        let mut world = World::new();
        let failed_gpu_discovery = Some(FailedDiscovery { why: "no driver".into(), has_missed_cards });
        let facts = HostFacts { failed_gpu_discovery, ..first_node(&world).facts.unwrap() };
        world.apply(Input::Report("n1".into(), Report::Facts(facts)));
        world.manage(Verb::Set, Object::Node, "n1", "resources_available.ngpus=1");
        let job = world.submit("ngpus=1");
        assert_eq!(world.states(&[job]), state);
    }
}

#[test]
fn a_suspended_job_counts_with_its_gpus_in_what_is_assigned() {
    let mut world = with_gpus(vec![card(0), card(1)]);
    let job = world.submit("ngpus=2");
    let assigned = |world: &World| {
        world.read(|reader| {
            [reader.server().load, reader.queues()[0].load.clone()].map(|load| load.assigned.amount("ngpus"))
        })
    };
    world.act(job, Action::Suspend);
    assert_eq!(world.states(&[job]), "S");
    assert_eq!(assigned(&world), [Some(2); 2]);
    world.exit(job, 0);
    assert_eq!(assigned(&world), [Some(0); 2]);
}
