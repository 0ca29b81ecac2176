//! Hooks, checkpoints, NUMA nodes and boards.

use crate::world::{World, edits};
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::fault::Cause;
use pawl_model::id::JobId;
use pawl_model::job::{Holds, Image, Job, Outcome};
use pawl_model::message::{Action, Command, Reply, Verb};
use pawl_model::node::Domain;
use pawl_model::site::HookContent;

fn places(world: &World, id: JobId) -> Vec<(String, Vec<u32>, Vec<u32>)> {
    let job = world.job(id);
    job.running()
        .unwrap()
        .allocation
        .chunks()
        .iter()
        .map(|chunk| (chunk.node.to_string(), chunk.cpus.clone(), chunk.gpus.clone()))
        .collect()
}

/// n1 has two NUMA nodes, and its one GPU is on the second.
fn with_numa() -> World {
    let mut world = World::new();
    world.agents.get_mut("n1").unwrap().domains = vec![
        Domain { slots: 0..2, memory: 1 << 30, ..Domain::default() },
        Domain { slots: 2..4, gpus: vec![0], memory: 1 << 30, ..Domain::default() },
    ];
    world.connect("n1");
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.ngpus=1");
    world
}

#[test]
fn a_job_gets_few_numa_nodes_and_those_near_its_gpu() {
    let mut world = with_numa();
    let [one, two] = ["select=1:ncpus=1:host=n1", "select=1:ncpus=2:host=n1"].map(|words| world.submit(words));
    assert_eq!([places(&world, one)[0].1.clone(), places(&world, two)[0].1.clone()], [vec![0], vec![2, 3]]);
    [one, two].into_iter().for_each(|job| world.exit(job, 0));
    let near = world.submit("select=1:ncpus=1:ngpus=1");
    assert_eq!(places(&world, near), [("n1".into(), vec![2], vec![0])]);
}

/// Each inner list is a NUMA node of n1, with the number of threads of each core.
fn with_cores(numa_nodes: &[&[u32]], ncpus: u32) -> World {
    let mut world = World::new();
    let mut domains = Vec::<Domain>::new();
    for cores in numa_nodes {
        let first = domains.last().map_or(0, |last| last.slots.end);
        let mut domain = Domain { slots: first..first, memory: 1 << 30, ..Domain::default() };
        for size in *cores {
            domain.push_core(*size);
        }
        domains.push(domain);
    }
    world.agents.get_mut("n1").unwrap().domains = domains;
    world.connect("n1");
    world.manage(Verb::Set, Object::Node, "n1", &format!("resources_available.ncpus={ncpus}"));
    world
}

fn cpus_of_jobs(mut world: World, sizes: &[u32]) -> Vec<Vec<u32>> {
    let cpus = |size| {
        let job = world.submit(&format!("select=1:ncpus={size}:host=n1"));
        places(&world, job)[0].1.clone()
    };
    sizes.iter().map(cpus).collect()
}

#[test]
fn jobs_share_a_core_only_when_none_is_idle() {
    assert_eq!(cpus_of_jobs(with_cores(&[&[2, 2]], 4), &[1, 1, 1, 1]), [[0], [2], [1], [3]]);
    assert_eq!(cpus_of_jobs(with_cores(&[&[2], &[2]], 4), &[1, 1, 2]), [vec![0], vec![2], vec![1, 3]]);
    assert_eq!(
        cpus_of_jobs(with_cores(&[&[2, 2, 2, 2]], 8), &[1, 2, 3, 2]),
        [vec![0], vec![2, 3], vec![4, 5, 6], vec![1, 7]]
    );
    assert_eq!(cpus_of_jobs(with_cores(&[&[4, 1, 1]], 6), &[1, 3]), [vec![0], vec![4, 5, 1]]);
}

#[test]
fn a_node_that_offers_one_cpu_a_core_uses_all_its_numa_nodes() {
    let world = with_cores(&[&[2, 2], &[2, 2]], 4);
    assert_eq!(cpus_of_jobs(world, &[1, 2]), [vec![0], vec![2, 3]]);
}

#[test]
fn every_vnode_has_a_share_of_the_memory() {
    let shares = |memories: &[u64], boards: usize| {
        let mut world = World::new();
        let domain =
            |(memory, first): (&u64, u32)| Domain { slots: first..first + 2, memory: *memory, ..Domain::default() };
        world.agents.get_mut("n1").unwrap().domains = memories.iter().zip([0, 2]).map(domain).collect();
        world.connect("n1");
        world.manage(Verb::Set, Object::Node, "n1", &format!("resources_available.mem=8gb num_node_boards={boards}"));
        Vec::from_iter(
            (0..boards).map(|board| world.core.cluster().node(&format!("n1-{board}")).unwrap().capacity("mem") >> 30),
        )
    };
    assert_eq!(shares(&[3 << 30, 1 << 30], 2), [6, 2]);
    assert_eq!(shares(&[4 << 30, 0], 2), [4, 4]);
    // A node that is declared larger than its hardware reports no NUMA nodes.
    assert_eq!(shares(&[], 1), [8]);
}

#[test]
fn a_job_on_two_boards_of_one_host_is_started_there_once() {
    let mut world = with_numa();
    world.manage(Verb::Set, Object::Node, "n1", "num_node_boards=2");
    let job = world.submit("select=2:ncpus=2:host=n1");
    assert_eq!(places(&world, job), [("n1-0".into(), vec![0, 1], vec![]), ("n1-1".into(), vec![2, 3], vec![])]);
    assert_eq!((world.agents["n1"].runs.len(), world.job(job).running().unwrap().multi_node.is_none()), (1, true));
    let join = Command::Manage {
        verb: Verb::Set,
        object: Object::Node,
        name: "n1".into(),
        edits: edits(Object::Node, "num_node_boards=0"),
    };
    assert!(matches!(world.ask("admin", join), Reply::Refused(fault) if fault.cause == Cause::NodeBusy));
    world.crash();
    world.connect("n1");
    world.exit(job, 0);
    assert_eq!(world.states(&[job]), "F");
}

#[test]
fn no_node_hears_of_a_job_before_the_runjob_hooks_agree() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Hook, "gate", "event=runjob");
    world.ask("admin", Command::ImportHook("gate".into(), HookContent::Script(b"pass".to_vec().into())));
    let job = world.submit("");
    let asked = world.awaiting_hooks.pop().unwrap();
    world.apply(Input::RunjobAnswer { run: asked, edits: Vec::new(), refusal: Some("not yet".into()) });
    assert_eq!((world.states(&[job]), world.job(job).attempts), ("Q".into(), 0));

    world.pass(10);
    world.awaiting_hooks.clear();
    world.crash();
    world.connect("n1");
    assert!(world.launched.is_empty());
    let asked = world.awaiting_hooks.pop().expect("the next server asks again");
    world.apply(Input::RunjobAnswer { run: asked, edits: edits(Object::Job, "Account_Name=paid"), refusal: None });
    assert_eq!((world.scripts(), world.job(job).spec.account()), (vec![asked], Some("paid")));
}

fn with_postqueuejob_hook() -> World {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Hook, "tag", "event=postqueuejob");
    world.ask("admin", Command::ImportHook("tag".into(), HookContent::Script(b"pass".to_vec().into())));
    world
}

fn awaiting_hooks(world: &World, most: usize) -> Vec<JobId> {
    world.core.cluster().jobs_awaiting_hooks(most).map(|job| job.id).collect()
}

fn answer(world: &mut World, seen: Job, words: &str) -> Reply {
    world.apply(Input::PostqueuejobAnswer { seen: seen.into(), edits: edits(Object::Job, words) }).unwrap()
}

#[test]
fn no_job_starts_before_the_postqueuejob_hooks_have_seen_it_as_it_is() {
    let mut world = with_postqueuejob_hook();
    let jobs = ["anna", "anna", "bert"].map(|user| world.submit_as(user, ""));
    world.crash();
    world.connect("n1");
    assert_eq!((world.states(&jobs), awaiting_hooks(&world, 1)), ("QQQ".into(), vec![jobs[0], jobs[2]]));

    let outdated = world.job(jobs[0]);
    world.act(jobs[0], Action::Alter(edits(Object::Job, "ncpus=2")));
    answer(&mut world, outdated, "Account_Name=small");
    assert_eq!((world.states(&jobs), world.job(jobs[0]).spec.account()), ("QQQ".into(), None));
    let seen = world.job(jobs[0]);
    assert_eq!(answer(&mut world, seen, "Account_Name=large"), Reply::DONE);
    assert_eq!((world.states(&jobs), world.job(jobs[0]).spec.account()), ("RQQ".into(), Some("large")));

    world.manage(Verb::Set, Object::Queue, "workq", "resources_max.ncpus=2");
    let seen = world.job(jobs[1]);
    assert!(matches!(answer(&mut world, seen, "ncpus=3"), Reply::Refused(_)));
    assert_eq!((world.states(&jobs), awaiting_hooks(&world, 9)), ("RHQ".into(), vec![jobs[2]]));
    assert_eq!(world.job(jobs[1]).holds, Holds::OPERATOR);
}

#[test]
fn a_job_whose_postqueuejob_hooks_fail_is_held_until_an_operator_releases_it() {
    let mut world = with_postqueuejob_hook();
    let id = world.submit("");
    let fail = |world: &mut World| world.apply(Input::PostqueuejobFailure { id, why: "no luck".into() });
    fail(&mut world);
    assert_eq!((world.states(&[id]), world.job(id).holds), ("H".into(), Holds::OPERATOR));
    assert!(world.job(id).comment.unwrap().ends_with("no luck"));
    world.act(id, Action::Release(Holds::OPERATOR));
    fail(&mut world);
    assert_eq!((world.states(&[id]), world.job(id).holds), ("R".into(), Holds::NONE));
}

#[test]
fn every_way_into_a_queue_leads_to_the_postqueuejob_hooks() {
    let mut world = with_postqueuejob_hook();
    world.manage(Verb::Create, Object::Queue, "other", "queue_type=execution enabled=true");
    world.manage(Verb::Create, Object::Queue, "door", "queue_type=route route_destinations=other enabled=true");
    let jobs = ["Hold_Types=u", "Hold_Types=u", "queue=other", "queue=door"].map(|words| world.submit(words));
    for job in jobs {
        let seen = world.job(job);
        answer(&mut world, seen, "");
    }
    world.act(jobs[0], Action::Alter(edits(Object::Job, "ncpus=2")));
    assert_eq!(awaiting_hooks(&world, 9), []);
    world.act(jobs[0], Action::Move(Some("other".into())));
    let eligible = world.job(jobs[2]).eligible.unwrap();
    world.ask("admin", Command::Swap(jobs[1].into(), jobs[2].into()));
    assert_eq!(world.job(jobs[2]).eligible, Some(eligible));
    world.manage(Verb::Set, Object::Queue, "door", "started=true");
    assert_eq!(awaiting_hooks(&world, 9), jobs);
}

#[test]
fn a_manager_who_is_not_root_cannot_make_a_hook() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "managers=anna@*");
    let create = Command::Manage { verb: Verb::Create, object: Object::Hook, name: "mine".into(), edits: Vec::new() };
    assert!(matches!(world.ask("anna", create), Reply::Refused(fault) if fault.cause == Cause::BadHook));
}

#[test]
fn a_saved_job_waits_for_the_node_that_has_its_image() {
    let mut world = World::new();
    let job = world.submit("Checkpoint=enabled Rerunable=false");
    world.act(job, Action::Hold(Holds::USER));
    let image = Image { node: "n1".into(), scratch: "/x".into(), session: 7, usage: Default::default() };
    world.end_run_with(world.scripts()[0], Outcome::Checkpointed(Box::new(image)));
    let rival = world.submit("select=1:ncpus=4:host=n1");
    world.act(job, Action::Release(Holds::USER));
    assert_eq!(world.states(&[job, rival]), "QR");
    world.exit(rival, 0);
    assert_eq!(places(&world, job)[0].0, "n1");

    world.end_run_with(world.scripts()[0], Outcome::Postponed("it cannot be restored".into()));
    assert_eq!((world.states(&[job]), world.job(job).image.is_some()), ("H".into(), true));
}
