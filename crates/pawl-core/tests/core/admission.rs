//! Single cases of admission: memory, routing, protected resources and what `runjob` hooks may do.

use crate::world::{World, edits, submission};
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::message::{Action, Command, Reply, ReservationRequest, Verb};
use pawl_model::site::HookContent;

const OPEN: &str = "enabled=t started=t";

fn owner_may_alter(world: &mut World, id: JobId, words: &str) -> bool {
    let command = Command::Act { jobs: vec![id.into()], action: Action::Alter(edits(Object::Job, words)) };
    world.ask("anna", command) == Reply::Acted(Vec::new())
}

fn with_runjob_hook() -> World {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Hook, "gate", "event=runjob");
    world.ask("admin", Command::ImportHook("gate".into(), HookContent::Script(b"pass".to_vec().into())));
    world
}

fn answer(world: &mut World, words: &str, refusal: Option<&str>) {
    let run = world.awaiting_hooks.remove(0);
    world.apply(Input::RunjobAnswer { run, edits: edits(Object::Job, words), refusal: refusal.map(Into::into) });
}

#[test]
fn a_maximum_of_memory_limits_a_job_but_is_neither_reserved_nor_charged() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.mem=8gb");
    world.manage(Verb::Set, Object::Queue, "workq", "resources_max.mem=8gb max_run_res.mem=[u:PBS_GENERIC=4gb]");
    let jobs = ["", "select=1:ncpus=1", "host=n2"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RRR");
    assert_eq!(jobs.map(|id| world.job(id).spec.execution.memory_per_chunk), [Some(8 << 30); 3]);
}

#[test]
fn a_small_size_in_a_chunk_does_not_hide_a_large_one_in_the_list() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "resources_max.mem=4gb resources_max.vmem=4gb");
    for words in ["nodes=1:mem=0 mem=9gb", "nodes=1:mem=1kb+1:mem=0 mem=9gb", "nodes=1:vmem=1kb vmem=9gb"] {
        assert!(matches!(world.ask("anna", submission(words)), Reply::Refused(_)), "{words}");
    }
}

#[test]
fn more_nodes_do_not_multiply_a_protected_resource() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Resource, "lic", "type=long flag=hnr");
    let job = world.submit("nodes=1 Hold_Types=u");
    world.act(job, Action::Alter(edits(Object::Job, "lic=1")));
    assert!(!owner_may_alter(&mut world, job, "nodes=2"));
    assert!(owner_may_alter(&mut world, job, "walltime=10"));
}

#[test]
fn an_alteration_that_leaves_no_destination_is_refused() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Queue, "workq", "resources_max.walltime=100");
    world.manage(Verb::Create, Object::Queue, "route", &format!("queue_type=r route_destinations=workq {OPEN}"));
    let job = world.submit("queue=route walltime=50 Hold_Types=u");
    assert!(!owner_may_alter(&mut world, job, "walltime=500"));
    assert!(owner_may_alter(&mut world, job, "walltime=90"));
    assert_eq!(world.states(&[job]), "H");
}

#[test]
fn a_closed_routing_queue_does_not_hide_the_queues_beyond_it() {
    let mut world = World::new();
    for (name, next) in [("last", "workq"), ("closed", "last"), ("open", "last"), ("first", "closed,open")] {
        world.manage(Verb::Create, Object::Queue, name, &format!("queue_type=r route_destinations={next} {OPEN}"));
    }
    world.manage(Verb::Set, Object::Queue, "closed", "enabled=f");
    let job = world.submit("queue=first");
    assert_eq!(world.states(&[job]), "R");
}

#[test]
fn an_alteration_that_ends_an_array_ends_each_element_once() {
    let mut world = World::new();
    let failed = world.submit("");
    world.exit(failed, 1);
    let array = world.submit("array=1-2 max_run_subjobs=1");
    world.act(JobId { index: Some(2), ..array }, Action::Alter(edits(Object::Job, "Job_Name=x")));
    owner_may_alter(&mut world, array, &format!("depend=afterok:{}", failed.number));
    let progress = world.job(array).progress();
    assert_eq!(progress.succeeded + progress.failed + progress.running, 2);
}

#[test]
fn a_start_counts_for_dependents_only_once_the_hooks_agree() {
    let mut world = with_runjob_hook();
    let first = world.submit("Hold_Types=u");
    let second = world.submit(&format!("depend=after:{}", first.number));
    assert!(owner_may_alter(&mut world, first, "Hold_Types=n"));
    answer(&mut world, "", Some("not yet"));
    assert_eq!(world.states(&[first, second]), "QH");
    world.pass(10);
    answer(&mut world, "", None);
    assert_eq!(world.states(&[first, second]), "RR");
}

#[test]
fn a_job_that_a_runjob_hook_holds_does_not_start() {
    let mut world = with_runjob_hook();
    let job = world.submit("");
    answer(&mut world, "Hold_Types=s", None);
    assert_eq!(world.states(&[job]), "H");
    assert!(world.launched.is_empty());
}

#[test]
fn a_hooks_reason_for_refusing_a_start_is_the_owners() {
    let mut world = with_runjob_hook();
    let job = world.submit("");
    answer(&mut world, "", Some("bad KEY: secret"));
    let sees_it = |user| {
        let seen = world.read_as(user, |reader| reader.visible(world.job(job).into()));
        seen.comment.as_deref().unwrap().contains("secret")
    };
    assert_eq!(["anna", "admin", "bert"].map(sees_it), [true, true, false]);
}

#[test]
fn qorder_does_not_get_round_a_movejob_hook() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "other", &format!("queue_type=e {OPEN}"));
    world.manage(Verb::Create, Object::Hook, "gate", "event=movejob");
    world.ask("admin", Command::ImportHook("gate".into(), HookContent::Script(b"pass".to_vec().into())));
    let [one, two, three] = ["", "", "queue=other"].map(|queue| world.submit(&format!("Hold_Types=u {queue}")));
    assert_eq!(world.ask("anna", Command::Swap(one.into(), two.into())), Reply::DONE);
    assert!(matches!(world.ask("anna", Command::Swap(one.into(), three.into())), Reply::Refused(_)));
}

#[test]
fn a_suspended_job_is_given_no_reservation() {
    let mut world = World::new();
    let job = world.submit("walltime=100");
    let reserve = Command::Reserve(Box::new(ReservationRequest { for_job: Some(job.into()), ..Default::default() }));
    world.act(job, Action::Suspend);
    assert!(matches!(world.ask("anna", reserve.clone()), Reply::Refused(_)));
    world.act(job, Action::Resume);
    assert!(matches!(world.ask("anna", reserve), Reply::Reserved { denied: None, .. }));
}
