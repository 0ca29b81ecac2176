//! Each policy, on two nodes of four CPUs.

use crate::world::{Agent, World, edits, submission};
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::Cause;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Outcome};
use pawl_model::message::{Action, Change, Command, Lack, Reply, Verb, Wait};
use pawl_model::site::Server;

const WHOLE: &str = "select=2:ncpus=4";

fn with(settings: &str) -> World {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Scheduler, "", settings);
    world
}

fn with_express(settings: &str) -> World {
    let mut world = with(settings);
    world.manage(Verb::Create, Object::Queue, "express", "queue_type=e Priority=200 enabled=t started=t");
    world
}

fn node_of(world: &World, id: JobId) -> String {
    world.job(id).running().unwrap().allocation.first_host().to_string()
}

/// From `nx3` up to this number.
fn add_nodes(world: &mut World, last: usize) {
    for name in (3..=last).map(|node| format!("nx{node}")) {
        world.agents.insert(name.as_str().into(), Agent::default());
        world.connect(&name);
    }
}

fn order(world: &World) -> Vec<u64> {
    world.read(|reader| reader.queue_order()).iter().map(|standing| standing.job.number).collect()
}

#[test]
fn only_what_ends_in_time_passes_the_first_job() {
    let mut world = World::new();
    let jobs = [
        "ncpus=4 walltime=100",
        "select=2:ncpus=4 walltime=50",
        "ncpus=2 walltime=101",
        "ncpus=2 walltime=100",
        "ncpus=1",
    ]
    .map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RQQRQ");
    assert_eq!(world.wait(jobs[2]), Some(Wait::Nodes { lack: Lack::Reserved, never: false }));
    let now = world.now.unix;
    let late = world.why(jobs[2]);
    assert_eq!(
        (late.view.estimate, late.place, &late.advice[0]),
        (Some(now + 150), Some((2, 3)), &("walltime=00:01:40".into(), now))
    );
    world.act(jobs[1], Action::Hold(pawl_model::job::Holds::USER));
    assert_eq!(world.states(&jobs), "RHRRQ");
}

#[test]
fn a_job_that_cannot_run_or_that_a_limit_blocks_reserves_nothing() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_run=[u:anna=1]");
    let [running, hopeless, limited] = ["ncpus=4 walltime=100", "ncpus=5", WHOLE].map(|words| world.submit(words));
    let also_hopeless = world.submit_as("bert", "select=3:ncpus=4");
    let long = world.submit_as("bert", "ncpus=4 walltime=1000");
    assert_eq!(world.states(&[running, hopeless, limited, also_hopeless, long]), "RQQQR");
}

#[test]
fn the_depth_says_how_many_jobs_have_room_kept() {
    for (depth, states) in [(1, "RRQQR"), (2, "RRQQQ")] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Server, "", &format!("backfill_depth={depth}"));
        let jobs = [
            "ncpus=4 walltime=100",
            "ncpus=3 walltime=200",
            "ncpus=4 walltime=500",
            "ncpus=4 walltime=500",
            "ncpus=1 walltime=900",
        ]
        .map(|words| world.submit(words));
        assert_eq!(world.states(&jobs), states);
    }
}

#[test]
fn jobs_without_a_walltime_neither_stall_the_queue_nor_starve_a_wide_job() {
    let mut world = World::new();
    let endless = world.submit("");
    let wide = world.submit(WHOLE);
    world.pass(1000);
    let mut stream: Vec<JobId> = (0..2).map(|_| world.submit("")).collect();
    assert_eq!(world.states(&stream), "RR");
    world.exit(endless, 0);
    for _ in 0..2 {
        stream.push(world.submit(""));
        world.pass(10);
        world.exit(stream.remove(0), 0);
    }
    assert_eq!((world.states(&[wide]), world.states(&stream)), ("R".into(), "QQ".into()));
}

#[test]
fn a_division_by_zero_is_refused_unless_it_was_stored() {
    let mut world = with("job_sort_formula=walltime/0.5/ngpus*0");
    let refused = [
        (Object::Server, "job_sort_formula=walltime/0"),
        (Object::Scheduler, "job_sort_formula=1+max(ncpus%(2-2),1)"),
        (Object::Scheduler, "fairshare_usage_res=ncpus//0.0"),
        (Object::Scheduler, "fairshare_decay_time=0"),
    ];
    for (object, words) in refused {
        let command = Command::Manage { verb: Verb::Set, object, name: String::new(), edits: edits(object, words) };
        assert!(
            matches!(world.ask("admin", command), Reply::Refused(fault) if fault.cause == Cause::BadValue),
            "{words}"
        );
    }
    let mut server = Server::clone(&world.core.cluster().server);
    let stored = edits(Object::Scheduler, "job_sort_formula=walltime/0+ncpus fairshare_decay_time=0");
    server.scheduler = server.scheduler.edited(Object::Scheduler, &stored, &world.core.cluster().catalog).unwrap();
    world.disk.apply(Change::Server(server.into()));
    world.crash();
    world.manage(Verb::Set, Object::Scheduler, "", "fair_share=true");
    world.submit("ncpus=1");
    world.submit("ncpus=2");
    assert_eq!(order(&world), [2, 1]);
}

#[test]
fn a_formula_keys_weights_and_classes_order_the_line() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Qos, "high", "Priority=1 acl_users=anna");
    world.submit(WHOLE);
    ["ncpus=1 walltime=100", "ncpus=3 walltime=1000", "ncpus=2 walltime=10"].iter().for_each(|words| {
        world.submit(words);
    });
    world.pass(60);
    let mut under = |edit: Edit| {
        let reply = world.ask(
            "admin",
            Command::Manage { verb: Verb::Set, object: Object::Scheduler, name: String::new(), edits: vec![edit] },
        );
        (reply == Reply::DONE).then(|| order(&world))
    };
    assert_eq!(under(Edit::set("job_sort_key", "ncpus HIGH")), Some(vec![3, 4, 2]));
    assert_eq!(under(Edit::set("xfactorweight", "1")), Some(vec![4, 2, 3]));
    assert_eq!(under(Edit::set("job_sort_formula", "100 / ncpus")), Some(vec![2, 4, 3]));
    assert_eq!(under(Edit::set("job_sort_formula", "100 / npcus")), None);
    world.submit("ncpus=4 qos=high");
    world.act(JobId::whole(3), Action::Alter(edits(Object::Job, "system_priority=1")));
    assert_eq!(order(&world), [3, 5, 2, 4]);
    assert!(
        matches!(world.ask("bert", submission("qos=high")), Reply::Refused(fault) if fault.cause == Cause::Unauthorized)
    );
}

#[test]
fn usage_counts_gpus_goes_by_group_first_fades_and_outlives_the_server() {
    let mut world = with("fair_share=true fairshare_entity=account,user fairshare_decay_time=1000");
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.ngpus=1");
    let used = [("anna", "ngpus=1 Account_Name=x"), ("bert", "ncpus=4 Account_Name=y")]
        .map(|(user, words)| world.submit_as(user, words));
    world.pass(100);
    used.into_iter().for_each(|job| world.exit(job, 0));
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    [("anna", "x"), ("cleo", "x"), ("bert", "y")].into_iter().for_each(|(user, account)| {
        world.submit_as(user, &format!("Account_Name={account}"));
    });
    world.crash();
    assert_eq!(order(&world), [5, 4, 3]);
    let usage = |world: &World| world.read(|reader| reader.fair_share())[0].usage;
    assert_eq!(usage(&world), 1073);
    world.pass(2000);
    assert_eq!(usage(&world), 268);
}

#[test]
fn a_job_over_a_soft_limit_runs_last_and_can_be_preempted() {
    let mut world = with("preempt_prio=express_queue,normal_jobs,server_softlimits");
    world.manage(Verb::Set, Object::Server, "", "max_run_soft=[u:PBS_GENERIC=1]");
    let greedy = [(); 3].map(|()| world.submit("ncpus=4"));
    assert_eq!(world.states(&greedy), "RRQ");
    world.pass(1);
    let modest = world.submit_as("bert", "ncpus=4");
    assert_eq!((world.states(&greedy), world.states(&[modest])), ("RSQ".into(), "R".into()));
}

#[test]
fn preemption_takes_the_fewest_victims_and_then_the_smallest() {
    let mut world = with_express("preempt_order=S");
    let jobs = ["ncpus=1", "ncpus=1", "ncpus=2", "ncpus=4"].map(|words| world.submit(words));
    world.submit("ncpus=2 queue=express");
    assert_eq!(world.states(&jobs), "RRSR");
    world.submit("ncpus=4 queue=express");
    assert_eq!(world.states(&jobs), "RRSS");
}

#[test]
fn the_gpu_node_with_the_fewest_victims_is_found_behind_many_busy_nodes() {
    let mut world = with_express("preempt_order=S");
    world.checks_every_step = false;
    add_nodes(&mut world, 66);
    for node in ["nx65", "nx66"] {
        world.manage(Verb::Set, Object::Node, node, "resources_available.ngpus=1");
    }
    for _ in 0..128 {
        world.submit("ncpus=2");
    }
    let jobs = [(65, 3), (65, 1), (66, 2), (66, 1), (66, 1)].map(|(node, cpus)| {
        world.pass(1);
        world.submit(&format!("select=1:ncpus={cpus}:host=nx{node}"))
    });
    assert_eq!(world.states(&jobs), "RRRRR");
    world.submit("select=1:ncpus=4:ngpus=1 queue=express");
    assert_eq!(world.states(&jobs), "SSRRR");
}

#[test]
fn each_victim_goes_in_the_first_way_that_suits_it() {
    let mut world = with_express("preempt_order=CRD preempt_grace=30");
    let jobs = ["ncpus=4", "ncpus=3 Rerunable=false", "Checkpoint=enabled"].map(|words| world.submit(words));
    let saved = world.job(jobs[2]).run_id();
    world.apply(pawl_core::Input::Report("n2".into(), pawl_model::message::Report::Started(saved, Default::default())));
    let urgent = world.submit(&format!("{WHOLE} queue=express"));
    let rival = world.submit_as("bert", "walltime=100");
    assert_eq!(
        (world.states(&jobs), world.wait(urgent), world.states(&[rival])),
        ("QFR".into(), Some(Wait::Preempting), "Q".into())
    );
    assert_eq!(world.job(jobs[1]).end().unwrap().outcome, Outcome::Aborted("it was preempted by job 4".into()));
    let image =
        pawl_model::job::Image { node: "n2".into(), scratch: String::new(), session: 1, usage: Default::default() };
    world.end_run_with(saved, Outcome::Checkpointed(Box::new(image)));
    assert_eq!(world.states(&[jobs[2], urgent]), "QR");
}

#[test]
fn a_victim_that_holds_the_gpu_is_requeued_and_not_suspended() {
    let mut world = with_express("preempt_order=SR");
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.ngpus=1");
    let jobs = ["ngpus=1", "ngpus=1 queue=express"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QR");
}

/// One node of 8 GB takes jobs, and its swap can hold so many.
fn with_memory(swap_gb: u64) -> World {
    let mut world = with_express("preempt_order=SR");
    world.manage(Verb::Set, Object::Node, "n2", "state=offline");
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.mem=8gb");
    let facts = world.read(|reader| reader.nodes())[0].node.facts.clone().unwrap();
    let facts = pawl_model::node::HostFacts { swap: swap_gb << 30, ..facts };
    world.apply(pawl_core::Input::Report("n1".into(), pawl_model::message::Report::Facts(facts)));
    world
}

#[test]
fn a_victim_is_suspended_only_if_memory_or_swap_can_hold_it() {
    for (swap_gb, victim, urgent, expected) in [
        (0, "mem=6gb", "mem=2gb", "SR"),
        (0, "mem=6gb", "mem=3gb", "QR"),
        (0, "mem=6gb Rerunable=false", "mem=2gb", "SR"),
        (0, "mem=6gb Rerunable=false", "mem=3gb", "RQ"),
        (4, "mem=6gb", "mem=6gb", "SR"),
        (4, "mem=6gb", "mem=7gb", "QR"),
        (4, "mem=6gb vmem=7gb", "mem=6gb", "QR"),
    ] {
        let mut world = with_memory(swap_gb);
        let jobs = [format!("ncpus=4 {victim}"), format!("{urgent} queue=express")].map(|words| world.submit(&words));
        assert_eq!(world.states(&jobs), expected, "{swap_gb} {victim} {urgent}");
    }
}

#[test]
fn only_as_many_victims_are_requeued_as_memory_requires() {
    let mut world = with_memory(0);
    let victims = ["ncpus=2 mem=1gb", "ncpus=2 mem=6gb"].map(|words| world.submit(words));
    let urgent = world.submit("ncpus=4 mem=4gb queue=express");
    assert_eq!(world.states(&[victims[0], victims[1], urgent]), "SQR");
}

#[test]
fn the_memory_of_a_suspended_job_stays_assigned_beyond_the_swap() {
    let mut world = with_memory(2);
    let suspended = world.submit("mem=6gb");
    world.act(suspended, Action::Suspend);
    assert_eq!(world.read(|reader| reader.nodes())[0].kept_by_suspended.amount("mem"), Some(4 << 30));
    let jobs = ["mem=5gb", "mem=4gb"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QR");
}

/// As an agent reports that holds its jobs to 8 GB.
fn limit_memory(world: &mut World, node: usize) {
    let node = world.read(|reader| reader.nodes())[node].node.clone();
    let mut facts = node.facts.clone().unwrap();
    facts.memory_pool = Some(pawl_model::node::MemoryPool { most: 8 << 30, least: 160 << 20 });
    world.apply(pawl_core::Input::Report(node.name.clone(), pawl_model::message::Report::Facts(facts)));
}

#[test]
fn a_job_with_no_mem_waits_for_a_node_whose_memory_is_not_all_promised() {
    let mut world = with_memory(0);
    limit_memory(&mut world, 0);
    let whole = world.submit("mem=8100mb");
    let jobs = ["ncpus=1", "mem=64mb", "ncpus=1"].map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "QRQ");
    assert_eq!(world.wait(jobs[0]), Some(Wait::Nodes { lack: Lack::MemoryPromised, never: false }));
    world.exit(whole, 0);
    assert_eq!(world.states(&jobs), "RRR");
}

#[test]
fn a_reservation_or_a_top_job_with_no_mem_keeps_some_unpromised() {
    for (is_reservation, mem, state) in
        [(true, "8100mb", "Q"), (true, "7gb", "R"), (false, "8100mb", "Q"), (false, "7gb", "R")]
    {
        let mut world = with_memory(0);
        limit_memory(&mut world, 0);
        if is_reservation {
            world.reserve("ncpus=2", 600);
        } else {
            world.submit("ncpus=2 walltime=600");
            world.submit("ncpus=3");
        }
        let job = world.submit(&format!("mem={mem} walltime=9000"));
        assert_eq!(world.states(&[job]), state, "{is_reservation} {mem}");
    }
}

#[test]
fn only_memory_that_a_node_limits_keeps_a_job_with_no_mem_off_it() {
    for (is_limited, offered, first, expected) in [
        (true, "8gb", "mem=8gb", "n2"),
        (true, "8gb", "mem=7gb", "n1"),
        (false, "8gb", "mem=8gb", "n1"),
        (true, "1mb", "mem=1mb", "n1"),
        (true, "64gb", "mem=32gb", "n1"),
        (true, "64gb", "mem=64gb", "n2"),
    ] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Node, "n1", &format!("resources_available.mem={offered}"));
        if is_limited {
            limit_memory(&mut world, 0);
        }
        world.submit(first);
        let job = world.submit("ncpus=1");
        let job = world.job(job);
        assert_eq!(&**job.running().unwrap().allocation.first_host(), expected, "{is_limited} {offered} {first}");
    }
}

#[test]
fn a_jobs_own_mem_does_not_keep_out_its_chunk_that_has_none() {
    let mut world = with_memory(0);
    limit_memory(&mut world, 0);
    let job = world.submit("select=1:mem=8gb+1:ncpus=1");
    assert_eq!(world.states(&[job]), "R");
}

#[test]
fn an_express_job_with_no_mem_requeues_a_victim_that_would_keep_it_all() {
    for (victim, expected) in [("mem=6gb", "SR"), ("mem=8gb", "QR")] {
        let mut world = with_memory(0);
        limit_memory(&mut world, 0);
        let jobs = [format!("ncpus=4 {victim}"), "queue=express".into()].map(|words| world.submit(&words));
        assert_eq!(world.states(&jobs), expected, "{victim}");
    }
}

#[test]
fn a_job_that_fills_any_of_its_nodes_ends_and_does_not_run_again() {
    for (words, node) in [("ncpus=1", "n1"), (WHOLE, "n1"), (WHOLE, "n2")] {
        let mut world = World::new();
        let job = world.submit(words);
        let run = world.job(job).run_id();
        let outcome = Outcome::FilledNode("it filled the disk".into());
        let ending = Ending::bare(outcome.clone());
        if node == "n1" {
            world.report_end(run, ending);
        } else {
            world.apply(pawl_core::Input::Report(node.into(), pawl_model::message::Report::Ended(run, ending)));
        }
        assert_eq!(world.job(job).end().unwrap().outcome, outcome, "{words} {node}");
    }
}

#[test]
fn a_job_whose_memory_is_taken_is_requeued_five_times_at_no_cost() {
    for (words, was_memory_taken, node, attempts) in [
        ("ncpus=1", true, "n1", 6),
        ("ncpus=1", false, "n1", 1),
        ("Rerunable=false", true, "n1", 1),
        (WHOLE, true, "n1", 6),
        (WHOLE, true, "n2", 6),
        (WHOLE, false, "n2", 1),
    ] {
        let mut world = World::new();
        let job = world.submit(words);
        for _ in 0..attempts {
            assert_eq!(world.states(&[job]), "R", "{words} {node}");
            let run = world.job(job).run_id();
            let ending = Ending { was_memory_taken, ..Ending::bare(Outcome::OutOfMemory("no mem".into())) };
            if node == "n1" {
                world.report_end(run, ending);
            } else {
                world.apply(pawl_core::Input::Report(node.into(), pawl_model::message::Report::Ended(run, ending)));
            }
        }
        let job = world.job(job);
        assert!(
            matches!(&job.state, pawl_model::job::State::Ended(end) if matches!(end.outcome, Outcome::OutOfMemory(_)))
        );
        assert_eq!((job.attempts, job.failures().excused), (attempts, attempts - 1), "{words} {node}");
    }
}

#[test]
fn a_job_that_fails_on_a_disk_that_others_filled_is_requeued_three_times_at_no_cost() {
    for (words, status, is_owners_doing, attempts) in
        [("ncpus=1", 1, false, 4), ("ncpus=1", 0, false, 1), ("ncpus=1", 1, true, 1), ("Rerunable=false", 1, false, 1)]
    {
        let mut world = World::new();
        let job = world.submit(words);
        for _ in 0..attempts {
            assert_eq!(world.states(&[job]), "R", "{words} {status}");
            let run = world.job(job).run_id();
            let disk = pawl_model::job::FullDisk { why: "/tmp was full".into(), is_owners_doing };
            world.report_end(run, Ending { full_disk: Some(Box::new(disk)), ..Ending::bare(Outcome::Exited(status)) });
        }
        let job = world.job(job);
        assert_eq!(job.end().unwrap().outcome, Outcome::Exited(status));
        assert!(job.last_run().unwrap().full_disk.is_some());
        assert_eq!((job.attempts, job.failures().excused), (attempts, attempts - 1), "{words} {status}");
    }
}

#[test]
fn nodes_are_chosen_by_the_rule_and_gpu_nodes_last() {
    for (rule, expected) in [("first", "n1 n1"), ("spread", "n1 n1"), ("pack", "n2 n2")] {
        let mut world = with(&format!("node_allocation={rule}"));
        world.submit("select=1:ncpus=2:host=n2");
        assert_eq!(
            [(); 2]
                .map(|()| {
                    let job = world.submit("");
                    node_of(&world, job)
                })
                .join(" "),
            expected
        );
    }
    let mut world = with("node_allocation=spread");
    assert_eq!(
        [(); 2].map(|()| {
            let job = world.submit("");
            node_of(&world, job)
        }),
        ["n1", "n2"]
    );
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.ngpus=1");
    assert_eq!(
        [(); 2].map(|()| {
            let job = world.submit("ncpus=4");
            node_of(&world, job)
        }),
        ["n2", "n1"]
    );
}

#[test]
fn a_job_waits_for_one_placement_set_unless_none_could_hold_it() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Resource, "rack", "type=string flag=h");
    ["n1", "n2"]
        .into_iter()
        .for_each(|node| world.manage(Verb::Set, Object::Node, node, &format!("resources_available.rack={node}")));
    world.manage(Verb::Set, Object::Server, "", "node_group_enable=true node_group_key=rack");
    let jobs = ["select=1:host=n1", "select=1:host=n2", "select=4:ncpus=1", "select=5:ncpus=1"]
        .map(|words| world.submit(words));
    assert_eq!(world.states(&jobs), "RRQR");
}

#[test]
fn the_smallest_placement_set_is_taken_though_more_of_its_nodes_suit_the_job() {
    let mut world = World::new();
    add_nodes(&mut world, 5);
    world.manage(Verb::Create, Object::Resource, "rack", "type=string flag=h");
    for (node, rack, gpus) in [("n1", "a", 1), ("n2", "a", 0), ("nx3", "a", 0), ("nx4", "b", 1), ("nx5", "b", 1)] {
        let words = format!("resources_available.rack={rack} resources_available.ngpus={gpus}");
        world.manage(Verb::Set, Object::Node, node, &words);
    }
    let job = world.submit("select=1:ncpus=1:ngpus=1 place=group=rack");
    assert_eq!(node_of(&world, job), "nx4");
}

#[test]
fn a_large_usage_that_is_set_and_taken_back_leaves_that_of_the_others() {
    let mut world = with("fairshare_entity=user");
    world.manage(Verb::Set, Object::Server, "", "job_sort_formula=fairshare_factor scheduling=false");
    for (user, usage) in [("bert", 60_000), ("carl", 40_000), ("anna", 10u64.pow(15)), ("anna", 0)] {
        assert_eq!(world.ask("admin", Command::SetUsage(Some((user.into(), usage)))), Reply::DONE);
    }
    let jobs = ["bert", "carl"].map(|user| world.submit_as(user, WHOLE));
    world.manage(Verb::Set, Object::Server, "", "scheduling=true");
    assert_eq!(world.states(&jobs), "QR");
}

#[test]
fn acl_hosts_that_is_not_enabled_names_a_queues_nodes_only_as_under_maui() {
    for (dialect, node) in [("openpbs", "n1"), ("torque", "n2")] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Server, "", &format!("dialect={dialect}"));
        world.manage(Verb::Create, Object::Queue, "big", "queue_type=e enabled=t started=t acl_hosts=n2");
        let job = world.submit("queue=big");
        assert_eq!(node_of(&world, job), node);
    }
}

#[test]
fn a_qos_admits_by_account_or_by_queue() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "debug", "queue_type=e enabled=t started=t");
    world.manage(Verb::Create, Object::Qos, "paid", "acl_accounts=grant acl_queues=debug");
    let is_refused = ["qos=paid", "qos=paid Account_Name=x", "qos=paid Account_Name=grant", "qos=paid queue=debug"]
        .map(|words| matches!(world.ask("bert", submission(words)), Reply::Refused(_)));
    assert_eq!(is_refused, [true, true, false, false]);
}

/// Anna has three quarters of all usage, in two accounts, and Bert the rest.
#[test]
fn a_fair_share_target_is_a_percentage_of_all_usage() {
    for (targets, expected) in [
        ("[u:anna=60]", [5, 6, 4]),
        ("[u:anna=60+],[u:bert=30+]", [5, 4, 6]),
        ("[u:anna=60-],[u:cleo=10-]", [5, 6, 4]),
        ("[u:PBS_GENERIC=30],[u:anna=90]", [6, 4, 5]),
    ] {
        let mut world = with(&format!("fsuserweight=1 fairshare_entity=account,user fairshare_targets={targets}"));
        let used = [("anna", "ncpus=2 Account_Name=x"), ("anna", "ncpus=1 Account_Name=y"), ("bert", "ncpus=1")]
            .map(|(user, words)| world.submit_as(user, words));
        world.pass(100);
        used.into_iter().for_each(|job| world.exit(job, 0));
        world.manage(Verb::Set, Object::Server, "", "scheduling=false");
        for user in ["anna", "bert", "cleo"] {
            world.submit_as(user, "Account_Name=x");
        }
        assert_eq!(order(&world), expected, "{targets}");
    }
}

#[test]
fn a_node_can_be_kept_to_one_user() {
    let mut world = World::new();
    let jobs = [("anna", "naccesspolicy=singleuser"), ("bert", ""), ("anna", ""), ("anna", "hostlist=n2")]
        .map(|(user, words)| world.submit_as(user, words));
    assert_eq!(jobs.map(|job| node_of(&world, job)), ["n1", "n2", "n1", "n2"]);
}

/// The world begins on Friday 15 January 2027 at 08:00.
#[test]
fn dedicated_time_and_prime_time_open_and_close_queues() {
    let mut world = with("dedicated_time=2027-01-15T09:00/2027-01-15T10:00 holidays=2027-01-18");
    world.ask(
        "admin",
        Command::Manage {
            verb: Verb::Set,
            object: Object::Scheduler,
            name: String::new(),
            edits: vec![Edit::set("prime_time", "Mon-Fri 08:00-18:00")],
        },
    );
    ["dedicated", "np_night", "p_day"]
        .into_iter()
        .for_each(|queue| world.manage(Verb::Create, Object::Queue, queue, "queue_type=e enabled=t started=t"));
    let start = world.now.unix;
    let jobs = [
        "walltime=3600",
        "walltime=3601",
        "walltime=60 queue=dedicated",
        "walltime=60 queue=np_night",
        "min_walltime=60 max_walltime=9000",
    ]
    .map(|words| world.submit(words));
    assert_eq!((world.states(&jobs), world.job(jobs[4]).walltime()), ("RQQQR".into(), Some(3600)));
    assert_eq!([1, 2, 3].map(|job| world.why(jobs[job]).view.estimate.unwrap() - start), [7200, 3600, 36_000]);
    world.pass(3600);
    assert_eq!(world.states(&jobs), "RQRQR");
    world.pass(86_400);
    let daytime = world.submit("walltime=60 queue=p_day");
    assert_eq!(world.why(daytime).view.estimate, Some(start + 4 * 86_400));
}

#[test]
fn a_job_shrinks_into_the_gap_and_a_soft_walltime_counts_for_plans() {
    let mut world = World::new();
    let jobs = [
        "ncpus=4 walltime=100",
        "select=2:ncpus=4 walltime=50",
        "min_walltime=20 max_walltime=500",
        "min_walltime=200",
    ]
    .map(|words| world.submit(words));
    let soft = world.submit_as("admin", "walltime=500 soft_walltime=100");
    assert_eq!(
        (world.states(&jobs), world.job(jobs[2]).walltime(), world.states(&[soft])),
        ("RQRQ".into(), Some(100), "R".into())
    );
    assert!(matches!(world.ask("anna", submission("soft_walltime=1")), Reply::Refused(_)));
}

#[test]
fn after_a_fault_a_nodes_jobs_go_on_in_their_old_order() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n2", "state=offline");
    let jobs = [(); 4].map(|()| world.submit("ncpus=2"));
    world.reboot("n1");
    world.connect("n1");
    assert_eq!((world.states(&jobs), world.job(jobs[0]).attempts), ("RRQQ".into(), 2));
}

#[test]
fn a_top_job_counts_on_the_end_of_a_reservation_whose_job_has_no_walltime() {
    let mut world = World::new();
    let queue = world.reserve("select=1:ncpus=2", 10);
    world.pass(10);
    let inside = world.submit(&format!("ncpus=2 queue={queue}"));
    world.pass(600);
    let others = ["select=2:ncpus=4 walltime=100", "walltime=4000", "walltime=2000"].map(|words| world.submit(words));
    assert_eq!((&*world.states(&[inside]), &*world.states(&others)), ("R", "QQR"));
}
