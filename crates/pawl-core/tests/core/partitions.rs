//! Partitions, each with a scheduler of its own.

use crate::world::{NODES, World, edits};
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::{Cause, PartitionCause};
use pawl_model::id::{JobId, JobRef};
use pawl_model::message::{Action, Assignment, Command, Reply, ReservationRequest, Verb, Wait};

const QUEUE: &str = "queue_type=e enabled=t started=t";

/// The queue `own` and the node `n2` are in the partition `P`, which has no scheduler.
fn partitioned() -> World {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "own", &format!("{QUEUE} partition=P"));
    world.manage(Verb::Set, Object::Node, "n2", "partition=P");
    world
}

/// The same with the scheduler `sc`.
fn scheduled(settings: &str) -> World {
    let mut world = partitioned();
    world.manage(Verb::Create, Object::Scheduler, "sc", &format!("partition=P scheduling=true {settings}"));
    world
}

fn node_of(world: &World, id: JobId) -> String {
    world.job(id).running().unwrap().allocation.first_host().to_string()
}

fn refusal(world: &mut World, verb: Verb, object: Object, name: &str, words: &str) -> Cause {
    match world.ask("admin", Command::Manage { verb, object, name: name.into(), edits: edits(object, words) }) {
        Reply::Refused(fault) => fault.cause,
        other => panic!("{words}: {other:?}"),
    }
}

fn restart(world: &mut World) {
    world.crash();
    for node in NODES {
        world.connect(node);
    }
}

fn usage(world: &World, scheduler: &str) -> u64 {
    world.read(|reader| reader.fair_share_of(scheduler)).unwrap().first().map_or(0, |anna| anna.usage)
}

#[test]
fn jobs_keep_to_their_partition_and_wait_for_its_scheduler() {
    let mut world = partitioned();
    let jobs = ["queue=own ncpus=4", "ncpus=4", "ncpus=4"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QRQ");
    assert_eq!(world.wait(jobs[0]), Some(Wait::NoScheduler("P".into())));

    world.manage(Verb::Create, Object::Scheduler, "sc", "partition=P");
    assert_eq!(world.wait(jobs[0]), Some(Wait::SchedulerOff("sc".into())));

    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    world.manage(Verb::Set, Object::Scheduler, "sc", "scheduling=true");
    assert_eq!(node_of(&world, jobs[0]), "n2");

    world.exit(jobs[1], 0);
    let more = world.submit("queue=own ncpus=4");
    restart(&mut world);
    assert_eq!(world.states(&[jobs[0], jobs[2], more]), "RQQ");
    assert_eq!(world.wait(jobs[2]), Some(Wait::SchedulingOff));
    assert!(matches!(world.wait(more), Some(Wait::Nodes { never: false, .. })));
}

#[test]
fn in_torque_a_partition_is_exclusive_only_once_it_has_a_scheduler() {
    let mut world = partitioned();
    world.manage(Verb::Set, Object::Server, "", "dialect=torque");
    let jobs = ["queue=own ncpus=2", "ncpus=4", "ncpus=2"].map(|words| world.submit(words));
    assert_eq!(jobs.map(|id| node_of(&world, id)), ["n2", "n1", "n2"]);

    world.manage(Verb::Create, Object::Scheduler, "sc", "partition=P scheduling=true");
    world.exit(jobs[2], 0);
    let later = ["ncpus=2", "queue=own ncpus=2"].map(|words| world.submit(words));
    assert_eq!(world.states(&later), "QR");
}

#[test]
fn each_scheduler_orders_its_jobs_by_its_own_formula() {
    let mut world = scheduled("job_sort_formula=walltime");
    let first = ["ncpus=4", "queue=own ncpus=4"].map(|words| world.submit(words));
    let waiting = ["walltime=100", "walltime=900", "queue=own walltime=100", "queue=own walltime=900"]
        .map(|words| world.submit(&format!("ncpus=4 {words}")));
    for id in first {
        world.exit(id, 0);
    }
    assert_eq!(world.states(&waiting), "RQQR");
    assert_eq!(refusal(&mut world, Verb::Set, Object::Server, "", "job_sort_formula=ncpus"), Cause::FormulasDiffer);
}

#[test]
fn each_scheduler_has_its_own_backfill_depth() {
    let mut world = scheduled("backfill_depth=0");
    let requests = ["ncpus=2 walltime=100", "ncpus=4 walltime=100", "ncpus=2 walltime=900"];
    let of_default = requests.map(|words| world.submit(words));
    let of_own = requests.map(|words| world.submit(&format!("queue=own {words}")));
    assert_eq!(world.states(&of_default), "RQQ");
    assert_eq!(world.states(&of_own), "RQR");
}

#[test]
fn a_job_preempts_only_in_its_partition_and_by_its_rules() {
    let mut world = scheduled("preempt_queue_prio=50 preempt_order=R");
    world.manage(Verb::Create, Object::Queue, "fast", &format!("{QUEUE} Priority=60"));
    world.manage(Verb::Create, Object::Queue, "ownfast", &format!("{QUEUE} Priority=60 partition=P"));
    let jobs = ["workq", "own", "fast", "ownfast"].map(|queue| world.submit(&format!("ncpus=4 queue={queue}")));
    assert_eq!(world.states(&jobs), "RQQR");
}

#[test]
fn the_servers_limits_on_running_jobs_count_each_schedulers_apart() {
    let mut world = scheduled("");
    world.manage(Verb::Set, Object::Server, "", "max_user_run=1");
    let jobs = ["", "", "queue=own", "queue=own"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RQRQ");
}

#[test]
fn usage_is_kept_for_each_scheduler_and_goes_with_it() {
    let mut world = scheduled("fair_share=true fairshare_decay_factor=1");
    let job = world.submit("queue=own ncpus=2");
    world.pass(100);
    world.exit(job, 0);
    restart(&mut world);
    assert_eq!((usage(&world, "default"), usage(&world, "sc")), (0, 202));

    assert_eq!(world.ask("admin", Command::SetUsageOf("sc".into(), Some(("anna".into(), 7)))), Reply::DONE);
    assert_eq!((usage(&world, "default"), usage(&world, "sc")), (0, 7));

    world.manage(Verb::Delete, Object::Scheduler, "sc", "");
    world.manage(Verb::Create, Object::Scheduler, "sc", "partition=P");
    restart(&mut world);
    assert_eq!(usage(&world, "sc"), 0);
}

#[test]
fn a_queue_takes_its_jobs_with_it_to_another_partition() {
    let mut world = scheduled("");
    let jobs = ["queue=own ncpus=4", "queue=own ncpus=4"].map(|words| world.submit(words));
    let unset = vec![Edit::unset("partition")];
    world.ask("admin", Command::Manage { verb: Verb::Set, object: Object::Queue, name: "own".into(), edits: unset });
    assert_eq!(jobs.map(|id| node_of(&world, id)), ["n2", "n1"]);
}

#[test]
fn a_job_that_qrun_has_put_in_another_partition_holds_its_nodes_and_can_be_resumed() {
    let mut world = partitioned();
    let job = world.submit("queue=own ncpus=4");
    let refused = world.ask("admin", Command::Act { jobs: vec![JobRef::from(job)], action: Action::Run(Vec::new()) });
    assert!(matches!(refused, Reply::Acted(faults) if faults[0].1.cause == Cause::NoScheduler));

    world.act(job, Action::Run(vec![Assignment { continues_chunk: false, node: "n1".into(), terms: Vec::new() }]));
    world.act(job, Action::Suspend);
    world.act(job, Action::Resume);
    let other = world.submit("ncpus=1");
    assert_eq!(world.states(&[job, other]), "RQ");
}

#[test]
fn a_reservation_lies_in_one_partition_whose_scheduler_runs_its_jobs() {
    let mut world = scheduled("");
    let start = world.now.unix + 10;
    let wide = ReservationRequest {
        times: vec![(start, start + 60)],
        edits: edits(Object::Reservation, "select=2:ncpus=4"),
        ..ReservationRequest::default()
    };
    assert!(matches!(world.ask("anna", Command::Reserve(Box::new(wide))), Reply::Reserved { denied: Some(_), .. }));

    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    let queue = world.reserve("select=1:ncpus=4", 10);
    let job = world.submit(&format!("queue={queue}"));
    world.pass(10);
    assert_eq!(node_of(&world, job), "n2");
    assert_eq!(world.read(|reader| reader.reservations())[0].reservation.partition(), Some("P"));
}

#[test]
fn a_reservation_does_not_move_to_another_partition() {
    let mut world = scheduled("");
    world.reserve("select=1:ncpus=4", 1000);
    world.manage(Verb::Set, Object::Node, "n1", "state=offline");
    assert!(world.read(|reader| reader.reservations())[0].degraded);
}

#[test]
fn partitions_that_contradict_each_other_are_refused() {
    use PartitionCause::*;
    let mut world = scheduled("");
    world.manage(Verb::Create, Object::Queue, "other", &format!("{QUEUE} partition=Q"));
    world.manage(Verb::Create, Object::Queue, "router", "queue_type=r");
    world.manage(Verb::Set, Object::Node, "n2", "queue=own");
    world.submit("");
    for (verb, object, name, words, cause) in [
        (Verb::Create, Object::Scheduler, "sc", "", Cause::SchedulerExists),
        (Verb::Set, Object::Scheduler, "none", "scheduling=true", Cause::UnknownScheduler),
        (Verb::Set, Object::Scheduler, "sc", "server_dyn_res_alarm=5", Cause::Unsupported),
        (Verb::Create, Object::Scheduler, "second", "partition=P", Cause::Partition(Taken)),
        (Verb::Set, Object::Scheduler, "default", "partition=Q", Cause::Partition(OfDefaultScheduler)),
        (Verb::Set, Object::Scheduler, "sc", "partition=pbs-default", Cause::Partition(DefaultName)),
        (Verb::Set, Object::Queue, "workq", "partition=pbs-default", Cause::Partition(DefaultName)),
        (Verb::Set, Object::Node, "n1", "partition=pbs-default", Cause::Partition(DefaultName)),
        (Verb::Set, Object::Queue, "router", "partition=P", Cause::Partition(OfRoutingQueue)),
        (Verb::Set, Object::Queue, "other", "queue_type=r", Cause::Partition(MadeRoutingQueue)),
        (Verb::Set, Object::Queue, "own", "partition=Q", Cause::Partition(NotThatOfTiedNodes)),
        (Verb::Set, Object::Node, "n2", "queue=other", Cause::Partition(NotThatOfQueue)),
        (Verb::Set, Object::Node, "n2", "partition=Q", Cause::Partition(LacksTiedQueue)),
        (Verb::Set, Object::Node, "n1", "partition=P", Cause::NodeBusy),
    ] {
        assert_eq!(refusal(&mut world, verb, object, name, words), cause, "{name} {words}");
    }
}

#[test]
fn jobs_start_on_vnodes_whose_host_is_in_another_partition() {
    let mut world = scheduled("");
    world.manage(Verb::Set, Object::Node, "n2", "state=offline");
    world.manage(Verb::Set, Object::Node, "n1", "num_node_boards=2");
    for board in ["n1-0", "n1-1"] {
        world.manage(Verb::Set, Object::Node, board, "partition=P");
    }
    let jobs = ["2:ncpus=1:arch=none", "1:ncpus=3"].map(|select| world.submit(&format!("queue=own select={select}")));
    assert_eq!(world.states(&jobs), "QR");
}
