//! Single cases of admission: memory, routing, protected resources and what `runjob` hooks may do.

use crate::world::{World, caller, edits, submission};
use pawl_core::Input;
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::job::Usage;
use pawl_model::message::{Action, Command, Deletion, Reply, Report, ReservationChange, ReservationRequest, Verb};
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
fn a_job_without_select_can_be_given_a_place_and_keeps_it() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "other", &format!("queue_type=e {OPEN}"));
    assert!(matches!(world.ask("anna", submission("place=excl")), Reply::Refused(_)));
    let job = world.submit("Hold_Types=u");
    assert!(owner_may_alter(&mut world, job, "place=scatter:excl"));
    assert!(owner_may_alter(&mut world, job, "ncpus=2"));
    world.act(job, Action::Move(Some("other".into())));
    assert_eq!(world.job(job).spec.demand.place(), "scatter:excl");
    assert_eq!(world.job(job).spec.demand.cpus(), 2);
}

#[test]
fn only_the_servers_dialect_lets_a_name_have_a_slash() {
    for (dialect, is_refused) in [("openpbs", true), ("torque", false)] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Server, "", &format!("dialect={dialect}"));
        let Command::Submit(mut asked) = submission("Job_Name=../x") else { panic!("not a submission") };
        asked.conventions.rank_per_cpu = true;
        assert_eq!(matches!(world.ask("anna", Command::Submit(asked)), Reply::Refused(_)), is_refused, "{dialect}");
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
fn an_array_begins_only_once_the_hooks_agree_to_an_element() {
    let mut world = with_runjob_hook();
    let array = world.submit("array=1-2");
    for (refusal, state, comment) in [(Some("no"), "Q", Some("Not Running: PBS Error: no")), (None, "B", None)] {
        while let Some(run) = world.awaiting_hooks.pop() {
            world.apply(Input::RunjobAnswer { run, edits: Vec::new(), refusal: refusal.map(String::from) });
        }
        assert_eq!((world.states(&[array]).as_str(), world.job(array).comment.as_deref()), (state, comment));
        world.pass(10);
    }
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

#[test]
fn a_reservation_from_a_job_does_not_get_round_a_movejob_hook() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Hook, "gate", "event=movejob");
    world.ask("admin", Command::ImportHook("gate".into(), HookContent::Script(b"pass".to_vec().into())));
    let job = world.submit("walltime=100");
    let reserve = Command::Reserve(Box::new(ReservationRequest { for_job: Some(job.into()), ..Default::default() }));
    assert!(matches!(world.ask("anna", reserve.clone()), Reply::Refused(_)));
    assert!(matches!(world.ask("admin", reserve), Reply::Reserved { denied: None, .. }));
}

#[test]
fn an_array_is_altered_whole_or_not_at_all() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "scheduling=f");
    let array = world.submit("array=1-3");
    let element = JobId { index: Some(2), ..array };
    assert!(owner_may_alter(&mut world, element, "select=2"));
    let command = Command::Act { jobs: vec![array.into()], action: Action::Alter(edits(Object::Job, "mem=1gb")) };
    let Reply::Acted(failures) = world.ask("anna", command) else { panic!("no answer for each job") };
    assert!(failures[0].1.hint.starts_with(&format!("element {element}: ")), "{failures:?}");
    assert!(!world.job(array).mentions("mem"));
}

#[test]
fn why_says_what_keeps_a_job_in_its_routing_queue() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "closed", "queue_type=e");
    world.manage(Verb::Create, Object::Queue, "short", &format!("queue_type=e resources_max.walltime=10 {OPEN}"));
    world.manage(Verb::Create, Object::Queue, "route", &format!("queue_type=r route_destinations=closed,short {OPEN}"));
    let job = world.submit("queue=route walltime=100");
    let obstacles = world.why(job).routing;
    assert!(obstacles[0].starts_with("closed: queue closed is not enabled"), "{obstacles:?}");
    assert!(obstacles[1].starts_with("short: the job has walltime=00:01:40"), "{obstacles:?}");
    world.manage(Verb::Set, Object::Queue, "route", "started=f");
    assert_eq!(world.why(job).routing, ["queue route is not started"]);
}

#[test]
fn a_default_soft_walltime_is_not_given_to_a_shorter_job() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Queue, "workq", "resources_default.soft_walltime=100");
    let jobs = ["walltime=50", "walltime=200"].map(|words| world.submit(words));
    assert_eq!(jobs.map(|id| world.job(id).spec.scheduling.soft_walltime), [None, Some(100)]);
}

fn delete_slowly(world: &mut World, job: JobId) {
    world.manage(Verb::Set, Object::Queue, "workq", "kill_delay=7");
    world.loses_orders = true;
    world.act(job, Action::Delete(Deletion { grace: Some(9000), ..Deletion::default() }));
}

#[test]
fn a_long_delay_of_qdel_does_not_lift_a_suspension() {
    let mut world = World::new();
    let job = world.submit("");
    world.act(job, Action::Suspend);
    delete_slowly(&mut world, job);
    assert_eq!(world.stop_delays, [7]);
}

#[test]
fn a_long_delay_of_qdel_does_not_hold_up_a_preemptor() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "express", &format!("queue_type=e Priority=200 {OPEN}"));
    let job = world.submit("select=2:ncpus=4");
    delete_slowly(&mut world, job);
    world.submit("queue=express");
    world.pass(1);
    assert_eq!(world.stop_delays, [9000, 7]);
}

#[test]
fn a_long_delay_of_qdel_does_not_lift_the_cput_of_all_nodes_together() {
    let mut world = World::new();
    let job = world.submit("select=2:ncpus=4 cput=10");
    let run = world.job(job).run_id();
    delete_slowly(&mut world, job);
    for node in ["n1", "n2"] {
        world.apply(Input::Report(node.into(), Report::Used(run, Usage { cpu_ms: 6000, ..Usage::default() })));
    }
    assert_eq!(world.stop_delays, [9000, 7]);
}

/// The name of the reservation, which begins now.
fn reserve(world: &mut World, user: &str, for_job: Option<JobId>, words: &str) -> Option<String> {
    let request = ReservationRequest {
        times: vec![(world.now.unix, world.now.unix + 100)],
        edits: edits(Object::Reservation, words),
        for_job: for_job.map(Into::into),
        ..ReservationRequest::default()
    };
    let Reply::Reserved { name, denied: None } = world.ask(user, Command::Reserve(Box::new(request))) else {
        return None;
    };
    Some(name.to_string())
}

#[test]
fn only_an_operators_reservation_lifts_the_servers_maximum() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "resources_max.ncpus=2");
    let takes_large_job = ["anna", "admin"].map(|maker| {
        let queue = reserve(&mut world, maker, None, "select=1:ncpus=4 Authorized_Users=anna").unwrap();
        world.submit(&format!("queue={queue} ncpus=2"));
        matches!(world.ask("anna", submission(&format!("queue={queue} ncpus=3"))), Reply::Submitted { .. })
    });
    assert_eq!(takes_large_job, [false, true]);
}

#[test]
fn a_running_job_reserves_no_node_that_is_closed_to_reservations() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n1", "resv_enable=false");
    let jobs = ["host=n1 walltime=100", "host=n2 walltime=100"].map(|words| world.submit(words));
    assert_eq!(reserve(&mut world, "anna", Some(jobs[1]), "select=2"), None);
    assert_eq!(jobs.map(|job| reserve(&mut world, "anna", Some(job), "").is_some()), [false, true]);
}

#[test]
fn a_user_reserves_no_protected_resource_and_no_qos() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Resource, "dongle", "type=long flag=nhr");
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.dongle=1");
    assert_eq!(reserve(&mut world, "anna", None, "select=1:dongle=1"), None);
    assert_eq!(reserve(&mut world, "anna", None, "select=1 qos=fast"), None);
    assert!(reserve(&mut world, "admin", None, "select=1:dongle=1").is_some());
}

#[test]
fn what_hooks_allow_for_an_array_does_not_reach_an_element_that_differs() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "scheduling=f");
    let array = world.submit("array=1-3 walltime=10");
    let element = JobId { index: Some(2), ..array };
    assert!(owner_may_alter(&mut world, element, "ncpus=4"));
    let mut anna = caller("anna");
    anna.seen_by_hooks = vec![world.job(array).into()];
    let token = world.token();
    let command = Command::Act { jobs: vec![array.into()], action: Action::Alter(edits(Object::Job, "walltime=99")) };
    world.apply(Input::Command(anna, token, command));
    assert_eq!(world.job(element).walltime(), Some(10));
}

#[test]
fn a_stopped_routing_queue_keeps_its_jobs_whole() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "route", "queue_type=r route_destinations=workq enabled=t");
    let array = world.submit("queue=route array=1-3");
    assert!(!owner_may_alter(&mut world, JobId { index: Some(2), ..array }, "Job_Name=alone"));
    world.manage(Verb::Set, Object::Queue, "workq", "acl_user_enable=t acl_users=bert");
    world.manage(Verb::Set, Object::Queue, "workq", "acl_users=anna");
    world.manage(Verb::Set, Object::Queue, "route", "started=t");
    assert_eq!(&*world.job(array).queue, "workq");
}

#[test]
fn a_job_past_a_limit_may_ask_for_less_of_anything_and_more_of_nothing() {
    let mut world = World::new();
    let job = world.submit("Hold_Types=u walltime=300 select=2:ncpus=2:mem=2gb");
    world.manage(Verb::Set, Object::Queue, "workq", "resources_max.walltime=100 resources_max.mem=1gb");
    for less in ["select=2:ncpus=1:mem=2gb", "select=1:ncpus=1:mem=1500mb", "walltime=200", "cput=50"] {
        assert!(owner_may_alter(&mut world, job, less), "{less}");
    }
    for more in ["select=1:ncpus=2:mem=1500mb", "select=1:ncpus=1:mem=2gb", "walltime=201", "place=excl"] {
        assert!(!owner_may_alter(&mut world, job, more), "{more}");
    }
}

#[test]
fn a_runjob_hook_does_not_strand_a_job_that_was_past_a_limit_before() {
    let mut world = with_runjob_hook();
    let jobs = [(); 2].map(|()| world.submit("walltime=300"));
    world.manage(Verb::Set, Object::Queue, "workq", "resources_max.walltime=100");
    answer(&mut world, "soft_walltime=60", None);
    answer(&mut world, "walltime=301", None);
    assert_eq!(jobs.map(|job| world.job(job).running().is_some()), [true, false]);
}

#[test]
fn a_destination_may_give_a_job_the_walltime_that_its_qos_needs() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Qos, "debug", "resources_max.walltime=30");
    world.manage(Verb::Create, Object::Queue, "route", &format!("queue_type=r route_destinations=workq {OPEN}"));
    assert!(matches!(world.ask("anna", submission("queue=route qos=debug")), Reply::Refused(_)));
    world.manage(Verb::Set, Object::Queue, "workq", "resources_default.walltime=20");
    let job = world.submit("queue=route qos=debug");
    assert_eq!(world.job(job).walltime(), Some(20));
}

#[test]
fn a_reservation_takes_no_job_away_from_its_queues_limits_or_from_preemption() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "few", &format!("queue_type=e max_user_run=1 {OPEN}"));
    world.manage(Verb::Create, Object::Qos, "spare", "preemptee=t");
    let jobs = ["queue=few", "qos=spare", ""].map(|words| world.submit(&format!("walltime=100 {words}")));
    assert_eq!(jobs.map(|job| reserve(&mut world, "anna", Some(job), "").is_some()), [false, false, true]);
}

#[test]
fn a_user_who_may_no_longer_reserve_can_only_shorten_a_reservation() {
    let mut world = World::new();
    let name = reserve(&mut world, "anna", None, "select=1").unwrap();
    world.manage(Verb::Set, Object::Server, "", "resv_enable=f");
    let is_changed = [101, 99].map(|seconds| {
        let change = ReservationChange { name: name.clone(), duration: Some(seconds), ..Default::default() };
        matches!(world.ask("anna", Command::AlterReservation(Box::new(change))), Reply::Reserved { denied: None, .. })
    });
    assert_eq!(is_changed, [false, true]);
}

#[test]
fn a_maximum_of_what_is_not_summed_binds_each_chunk() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Queue, "workq", "resources_max.ompthreads=2");
    world.submit("select=2:ncpus=2:ompthreads=2");
    assert!(matches!(world.ask("anna", submission("select=1+1:ncpus=3:ompthreads=3")), Reply::Refused(_)));
}

#[test]
fn a_job_past_a_bound_on_each_chunk_cannot_raise_that_further() {
    let mut world = World::new();
    let job = world.submit("select=1:ncpus=1:ompthreads=4 Hold_Types=u");
    world.manage(Verb::Set, Object::Queue, "workq", "resources_max.ompthreads=2");
    for (threads, is_allowed) in [(8, false), (3, true)] {
        let action = Action::Alter(edits(Object::Job, &format!("select=1:ncpus=1:ompthreads={threads}")));
        let reply = world.ask("anna", Command::Act { jobs: vec![job.into()], action });
        assert_eq!(reply == Reply::Acted(Vec::new()), is_allowed, "{reply:?}");
    }
}

#[test]
fn a_limit_of_zero_lets_no_job_through() {
    for (object, name, setting) in [
        (Object::Queue, "workq", "max_running=0"),
        (Object::Server, "", "max_user_run=0"),
        (Object::Node, "n1", "max_user_run=0"),
        (Object::Node, "n1", "max_running=0"),
    ] {
        let mut world = World::new();
        world.manage(Verb::Set, object, name, setting);
        let job = world.submit("select=1:host=n1");
        assert_eq!(world.states(&[job]), "Q", "{setting}");
    }
    let mut world = World::new();
    world.manage(Verb::Set, Object::Queue, "workq", "max_queuable=0");
    assert!(!matches!(world.ask("anna", submission("")), Reply::Submitted { .. }));
}

#[test]
fn in_torques_dialect_only_a_count_of_zero_is_no_limit() {
    for (setting, state) in [("max_user_run=0", "R"), ("max_user_res.ncpus=0", "Q")] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Server, "", &format!("dialect=torque {setting}"));
        let job = world.submit("ncpus=1");
        assert_eq!(world.states(&[job]), state, "{setting}");
    }
}
