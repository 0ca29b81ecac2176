//! Failed starts, whose fault they are, and the nodes that are taken out for them.

use crate::world::{Agent, World};
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::job::{Blame, Ending, Failure, Holds, Job, Outcome, Process, Symptom, Usage};
use pawl_model::message::{Action, JobEvent, Report, ReservationEvent, Subject, Verb};
use pawl_model::node::{Absence, Unavailability};

fn cluster_of(count: usize) -> World {
    let mut world = World::new();
    for number in 3..=count {
        let name = format!("n{number}");
        world.agents.insert(name.as_str().into(), Agent::default());
        world.connect(&name);
    }
    world
}

fn report(world: &mut World, node: &str, report: Report) {
    world.apply(pawl_core::Input::Report(node.into(), report));
}

fn host_of(world: &World, job: JobId) -> String {
    world.job(job).last_run().unwrap().allocation.first_host().to_string()
}

fn fail(world: &mut World, job: JobId, failure: Failure) {
    world.report_end(world.job(job).run_id(), failure.into());
}

fn begin(world: &mut World, job: JobId) {
    let host = host_of(world, job);
    let started = Report::Started(world.job(job).run_id(), Process::default());
    report(world, &host, started);
}

/// Each start fails as `failure` says for its node and job, or else the job runs for a second and succeeds.
fn work(world: &mut World, seconds: u64, failure: impl Fn(&str, &Job) -> Option<Failure>) {
    for _ in 0..seconds {
        let mut begun = Vec::new();
        while let Some(run) = world.scripts().into_iter().find(|run| !begun.contains(run)) {
            if let Some(failure) = failure(&host_of(world, run.job), &world.job(run.job)) {
                if failure.blame == Blame::Unknown(Symptom::LoginShell) {
                    begin(world, run.job);
                }
                fail(world, run.job, failure);
            } else {
                begin(world, run.job);
                begun.push(run);
            }
        }
        world.pass(1);
        for run in begun {
            world.end_run(run, 0);
        }
    }
}

fn taken_out(world: &World) -> Vec<String> {
    let is_out =
        |name: &&pawl_model::Name| world.core.cluster().node(name).unwrap().state.has(Unavailability::FailedStarts);
    world.agents.keys().filter(is_out).map(ToString::to_string).collect()
}

fn submit_many(world: &mut World, user: &str, count: usize) -> Vec<JobId> {
    (0..count).map(|_| world.submit_as(user, "ncpus=4 Rerunable=false")).collect()
}

fn have_succeeded(world: &World, jobs: &[JobId]) -> bool {
    jobs.iter().all(|job| world.job(*job).end().is_some_and(|end| end.outcome == Outcome::Exited(0)))
}

fn exit_1() -> Failure {
    Failure::permanent(Symptom::Prologue, "exit 1".into())
}

fn exit_2() -> Failure {
    Failure::temporary(Symptom::Prologue, "exit 2".into())
}

fn shell_exits() -> Failure {
    Failure::permanent(Symptom::LoginShell, "shell exited".into())
}

fn no_account() -> Failure {
    Failure::temporary(Symptom::Account, "no account".into())
}

#[test]
fn a_nodes_fault_costs_a_job_neither_its_place_nor_a_try() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n2", "state=offline");
    let jobs = submit_many(&mut world, "anna", 2);
    let before = world.job(jobs[0]);
    for _ in 0..50 {
        report(&mut world, "n1", Report::Health(Some("full".into())));
        fail(&mut world, jobs[0], Failure::of_node("full".into()));
        assert_eq!(world.states(&jobs), "QQ");
        world.pass(1);
        report(&mut world, "n1", Report::Health(None));
        assert_eq!(world.states(&jobs), "RQ");
    }
    let job = world.job(jobs[0]);
    assert_eq!((job.run_count(), job.is_first_run()), (1, true));
    assert_eq!((job.queued, job.eligible), (before.queued, before.eligible));
}

#[test]
fn a_shutdown_of_its_node_is_no_try_but_a_crash_is() {
    for (blame, state) in [(Blame::Node, "R"), (Blame::default(), "H")] {
        let mut world = World::new();
        let job = world.submit("");
        for _ in 0..21 {
            world.report_end(world.job(job).run_id(), Ending { blame, ..Ending::bare(Outcome::Lost("gone".into())) });
        }
        assert_eq!(world.states(&[job]), state);
    }
}

#[test]
fn nor_is_the_shutdown_of_a_sister() {
    let mut world = World::new();
    let job = world.submit("select=2:ncpus=4");
    for _ in 0..21 {
        let ending = Ending { blame: Blame::Node, ..Ending::bare(Outcome::Lost("gone".into())) };
        let run = world.job(job).run_id();
        report(&mut world, "n2", Report::Ended(run, ending));
    }
    assert_eq!((world.states(&[job]), world.job(job).attempts), ("R".into(), 22));
}

#[test]
fn a_run_count_that_was_set_uses_up_tries() {
    for (given, held_at) in [(0, 21), (15, 21), (184, 185)] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Node, "n2", "state=offline");
        let job = world.submit(&format!("run_count={given}"));
        work(&mut world, 600, |_, _| Some(Failure::temporary(Symptom::Hook, "no".into())));
        assert_eq!((world.states(&[job]), world.job(job).run_count()), ("H".into(), held_at));
    }
}

#[test]
fn an_element_that_is_out_of_tries_holds_its_array_until_both_are_released() {
    let mut world = World::new();
    let array = world.submit("array=1-3 run_count=39 max_run_subjobs=1");
    let first = array.element(1);
    fail(&mut world, first, Failure::temporary(Symptom::Hook, "no".into()));
    world.pass(60);
    assert_eq!(world.states(&[array, first]), "HH");
    assert!(world.scripts().is_empty());
    world.act(array, Action::Release(Holds::SYSTEM));
    work(&mut world, 10, |_, _| None);
    assert_eq!(world.job(array).end().unwrap().outcome, Outcome::Exited(0));
    assert_eq!(world.job(first).run_count(), 41);
}

#[test]
fn a_job_whose_shepherd_has_died_tries_another_node() {
    let mut world = World::new();
    let job = world.submit("");
    fail(&mut world, job, Failure { outcome: Outcome::Lost("died".into()), blame: Blame::Unknown(Symptom::Shepherd) });
    assert_eq!(host_of(&world, job), "n2");
}

#[test]
fn a_node_that_fails_what_others_start_is_taken_out_and_tried_again() {
    for failure in [exit_1, exit_2, no_account, shell_exits] {
        let mut world = World::new();
        let jobs = submit_many(&mut world, "anna", 10);
        work(&mut world, 12, |node, _| (node == "n1").then(failure));
        assert!(have_succeeded(&world, &jobs));
        assert_eq!(taken_out(&world), ["n1"]);

        world.crash();
        world.connect("n1");
        assert_eq!(taken_out(&world), ["n1"]);
        world.pass(30);
        let next = world.submit("");
        assert_eq!(host_of(&world, next), "n1");
    }
}

#[test]
fn a_profile_that_exits_everywhere_ends_its_jobs_and_takes_no_node_out() {
    let mut world = World::new();
    let jobs = submit_many(&mut world, "anna", 4);
    work(&mut world, 10, |_, _| Some(shell_exits()));
    for job in jobs {
        let job = world.job(job);
        assert_eq!(job.end().unwrap().outcome, Outcome::NotStarted("shell exited".into()));
        assert_eq!(job.attempts, 2);
    }
    assert!(taken_out(&world).is_empty());
}

#[test]
fn a_job_that_cannot_avoid_the_one_node_that_fails_it_is_held_with_the_cause() {
    for is_reserved in [true, false] {
        let mut world = World::new();
        let mut reserved = || format!("queue={}", world.reserve("select=1:ncpus=4:host=n1", 0));
        let words = if is_reserved { reserved() } else { "select=2:ncpus=4".to_owned() };
        let job = world.submit(&words);
        let sick = host_of(&world, job);
        work(&mut world, 300, |node, _| (node == sick).then(exit_1));
        assert_eq!(world.states(&[job]), "H");
        assert!(world.job(job).comment.unwrap().ends_with(": exit 1"));
    }
}

/// The nodes that the one reservation has moved off, in order.
fn moves(world: &World) -> Vec<String> {
    let left = world.events.iter().filter_map(|event| match &event.subject {
        Subject::Reservation(_, ReservationEvent::Moved { left }) => Some(left.join("+")),
        _ => None,
    });
    left.collect()
}

#[test]
fn a_reservation_moves_off_a_node_that_fails_its_jobs() {
    for failure in [exit_1, exit_2, no_account, shell_exits] {
        for select in ["select=1:ncpus=4", "select=2:ncpus=4"] {
            let mut world = cluster_of(3);
            let queue = world.reserve(select, 0);
            let jobs = [(); 4].map(|()| world.submit(&format!("queue={queue} {select}")));
            work(&mut world, 20, |node, _| (node == "n1").then(failure));
            assert_eq!(moves(&world), ["n1"], "{select}: {:?}", failure());
            assert!(have_succeeded(&world, &jobs), "{select}: {:?}", failure());
        }
    }
}

#[test]
fn its_jobs_are_not_held_while_it_waits_for_a_node_which_it_then_gets_first() {
    let mut world = World::new();
    let queue = world.reserve("ncpus=4", 0);
    let outside = [world.submit("ncpus=4"), world.submit("ncpus=4")];
    let job = world.submit(&format!("queue={queue}"));
    for _ in 0..30 {
        fail(&mut world, job, exit_1());
        world.pass(60);
    }
    world.exit(outside[0], 0);
    assert_eq!(moves(&world), ["n1"]);
    fail(&mut world, job, exit_1());
    world.pass(60);
    assert_eq!((world.states(&[job]), host_of(&world, job)), ("R".into(), "n2".into()));
}

#[test]
fn it_stays_if_the_node_starts_a_job_before_another_is_free() {
    let mut world = World::new();
    let queue = world.reserve("ncpus=4", 0);
    let outside = world.submit("ncpus=4");
    let job = world.submit(&format!("queue={queue}"));
    let is_degraded = |world: &World| world.core.cluster().is_degraded(&world.disk.load().reservations[0]);
    for _ in 0..3 {
        assert!(!is_degraded(&world));
        fail(&mut world, job, exit_2());
        world.pass(60);
    }
    assert!(is_degraded(&world));
    begin(&mut world, job);
    world.exit(outside, 0);
    assert!(!is_degraded(&world) && moves(&world).is_empty());
}

#[test]
fn jobs_that_fail_everywhere_move_their_reservation_three_times_and_take_no_node_out() {
    let mut world = cluster_of(6);
    let queue = world.reserve("ncpus=4", 0);
    for _ in 0..2 {
        let job = world.submit(&format!("queue={queue}"));
        work(&mut world, 600, |_, _| Some(exit_2()));
        assert_eq!(world.states(&[job]), "H");
        assert_eq!(moves(&world), ["n1", "n2", "n3"]);
        assert!(taken_out(&world).is_empty());
        world.crash();
        for node in Vec::from_iter(world.agents.keys().cloned()) {
            world.connect(&node);
        }
    }
}

#[test]
fn a_failure_that_its_owner_can_cause_moves_no_reservation_away_from_its_other_jobs() {
    for symptom in [Symptom::Prologue, Symptom::Hook] {
        let mut world = World::new();
        let queue = world.reserve("ncpus=4", 0);
        let long = world.submit(&format!("queue={queue} ncpus=3"));
        begin(&mut world, long);
        let job = world.submit(&format!("queue={queue} ncpus=1"));
        for _ in 0..4 {
            fail(&mut world, job, Failure::temporary(symptom, "refused".into()));
            world.pass(60);
        }
        assert!(moves(&world).is_empty(), "{symptom:?}");
    }
}

#[test]
fn a_path_of_the_owners_choosing_moves_no_reservation() {
    let mut world = World::new();
    let queue = world.reserve("ncpus=4", 0);
    world.submit(&format!("queue={queue}"));
    work(&mut world, 30, |_, _| Some(Failure::permanent(Symptom::Files, "no folder".into())));
    assert!(world.launched.len() > 3 && moves(&world).is_empty());
}

#[test]
fn an_operator_can_bring_such_a_node_back_at_once() {
    let mut world = World::new();
    submit_many(&mut world, "anna", 4);
    work(&mut world, 4, |node, _| (node == "n1").then(exit_2));
    assert_eq!(taken_out(&world), ["n1"]);
    world.manage(Verb::Set, Object::Node, "n1", "state=free");
    assert!(taken_out(&world).is_empty());

    // It is still known to be at fault, so it cannot end even a job that has nowhere else to go.
    let pinned = world.submit("select=1:host=n1");
    fail(&mut world, pinned, exit_1());
    assert_eq!(world.states(&[pinned]), "Q");
}

#[test]
fn a_job_outlasts_many_failing_nodes_in_a_row_and_one_user_takes_out_a_quarter_at_most() {
    let mut world = cluster_of(8);
    let jobs = submit_many(&mut world, "anna", 10);
    work(&mut world, 28, |node, _| (node < "n7").then(exit_1));
    assert!(have_succeeded(&world, &jobs));
    assert_eq!(taken_out(&world).len(), 2);
}

#[test]
fn paths_of_one_users_choosing_take_no_node_out_but_those_of_two_do() {
    let failure = |node: &str, _: &Job| (node == "n1").then(|| Failure::permanent(Symptom::Files, "no folder".into()));
    let mut world = World::new();
    submit_many(&mut world, "anna", 6);
    work(&mut world, 8, failure);
    assert!(taken_out(&world).is_empty());
    submit_many(&mut world, "bert", 1);
    work(&mut world, 2, failure);
    assert_eq!(taken_out(&world), ["n1"]);
}

#[test]
fn jobs_that_fail_everywhere_end_or_are_held_with_the_cause_and_take_no_node_out() {
    let mut world = World::new();
    let ending = submit_many(&mut world, "anna", 4);
    let held = submit_many(&mut world, "anna", 4);
    work(&mut world, 400, |_, job| Some(if ending.contains(&job.id) { exit_1() } else { exit_2() }));
    assert_eq!((world.states(&ending), world.states(&held)), ("FFFF".into(), "HHHH".into()));
    assert_eq!(world.job(ending[0]).end().unwrap().outcome, Outcome::NotStarted("exit 1".into()));
    assert!(world.job(held[0]).comment.unwrap().ends_with(": exit 2"));
    assert!(taken_out(&world).is_empty());
}

#[test]
fn a_job_ends_once_three_nodes_that_start_other_jobs_have_refused_it() {
    let mut world = cluster_of(9);
    let job = world.submit("");
    for node in ["n1", "n2", "n3"] {
        assert_eq!(host_of(&world, job), node);
        fail(&mut world, job, exit_1());
        world.pass(1);
        let other = world.submit_as("bert", &format!("select=1:host={node}"));
        begin(&mut world, other);
    }
    fail(&mut world, job, exit_1());
    assert_eq!(world.states(&[job]), "F");
}

#[test]
fn an_outage_of_the_whole_name_service_ends_and_holds_no_job() {
    let mut world = World::new();
    let jobs = submit_many(&mut world, "anna", 3);
    work(&mut world, 3600, |_, _| Some(no_account()));
    assert_eq!(world.states(&jobs), "QQQ");
    assert!(taken_out(&world).is_empty());
    work(&mut world, 65, |_, _| None);
    assert!(have_succeeded(&world, &jobs));
}

#[test]
fn an_outage_announces_one_failed_start_of_a_job_and_then_its_real_one() {
    for is_beginning_heard in [true, false] {
        let mut world = World::new();
        let job = world.submit("");
        work(&mut world, 100, |_, _| Some(no_account()));
        while world.scripts().is_empty() {
            world.pass(1);
        }
        if is_beginning_heard {
            begin(&mut world, job);
            world.crash();
            world.connect("n1");
            world.connect("n2");
            begin(&mut world, job);
        }
        world.exit(job, 0);
        let records = world.events.iter().filter_map(|event| match event.subject {
            Subject::Job(_, JobEvent::Started) => Some('S'),
            Subject::Job(_, JobEvent::Requeued) => Some('R'),
            Subject::Job(_, JobEvent::Ended) => Some('E'),
            _ => None,
        });
        assert_eq!(records.collect::<String>(), "SRSE");
    }
}

#[test]
fn in_an_outage_jobs_gather_no_hosts_to_avoid() {
    let mut world = cluster_of(8);
    let jobs = submit_many(&mut world, "anna", 8);
    work(&mut world, 30, |_, _| Some(no_account()));
    for _ in 0..100 {
        work(&mut world, 1, |_, _| Some(no_account()));
        for job in &jobs {
            let job = world.job(*job);
            assert!(job.failures().hosts.len() <= 3 && job.failures().avoided_hosts().next().is_none());
        }
    }
}

#[test]
fn an_outage_of_most_nodes_keeps_no_job_from_the_rest() {
    let mut world = cluster_of(8);
    let jobs = submit_many(&mut world, "anna", 2);
    work(&mut world, 40, |node, _| (node < "n8").then(no_account));
    assert!(have_succeeded(&world, &jobs));
}

#[test]
fn nodes_that_have_recovered_from_an_outage_are_tried_again() {
    let mut world = cluster_of(8);
    let jobs = submit_many(&mut world, "anna", 1);
    work(&mut world, 1000, |_, _| Some(no_account()));
    work(&mut world, 1000, |node, _| (node < "n5").then(no_account));
    assert!(have_succeeded(&world, &jobs));
}

#[test]
fn an_interactive_job_waits_out_an_outage_of_the_name_service() {
    let mut world = World::new();
    let job = world.submit("interactive=true");
    assert!(world.job(job).spec.is_interactive());
    work(&mut world, 600, |_, _| Some(no_account()));
    work(&mut world, 65, |_, _| None);
    assert!(have_succeeded(&world, &[job]));
}

#[test]
fn a_dead_or_sick_node_keeps_no_bad_job_waiting() {
    let no_path = Failure::permanent(Symptom::MissingPath, "no folder".into());
    for is_dead in [true, false] {
        for (failure, state) in [(exit_1(), "H"), (exit_2(), "H"), (no_path.clone(), "F")] {
            let mut world = World::new();
            if is_dead {
                world.disconnect("n2");
            } else {
                report(&mut world, "n2", Report::Health(Some("full".into())));
            }
            let job = world.submit("");
            work(&mut world, 300, |_, _| Some(failure.clone()));
            assert_eq!(world.states(&[job]), state);
        }
    }
}

#[test]
fn a_path_that_five_nodes_lack_ends_its_job() {
    for (first_with_path, outcome) in [("n5", Outcome::Exited(0)), ("n6", Outcome::NotStarted("no folder".into()))] {
        let mut world = cluster_of(9);
        let job = world.submit("");
        let no_path = || Failure::permanent(Symptom::MissingPath, "no folder".into());
        work(&mut world, 10, |node, _| (node < first_with_path).then(no_path));
        assert_eq!(world.job(job).end().unwrap().outcome, outcome);
    }
}

#[test]
fn a_sister_that_keeps_ending_early_uses_up_the_tries_unless_it_is_shut_down() {
    let lost = || Ending::bare(Outcome::Lost("gone".into()));
    let shutdown = Ending { blame: Blame::Node, ..lost() };
    for (ending, state) in [(lost(), "H"), (Ending::bare(Outcome::Signalled(9)), "H"), (shutdown, "R")] {
        let mut world = World::new();
        world.loses_orders = true;
        let job = world.submit("select=2:ncpus=4");
        for _ in 0..21 {
            let job = world.job(job);
            let (sister, _) = job.running().unwrap().allocation.sisters().next().unwrap();
            report(&mut world, sister, Report::Ended(job.run_id(), ending.clone()));
            world.pass(60);
        }
        assert_eq!(world.states(&[job]), state);
    }
}

#[test]
fn a_hook_can_have_a_job_rerun_that_could_not_start() {
    for (words, state) in [("", "R"), ("Rerunable=false", "F")] {
        let mut world = World::new();
        let job = world.submit(words);
        let ending = Ending { wants_rerun: true, ..Failure::of_job("no file".into()).into() };
        world.report_end(world.job(job).run_id(), ending);
        world.pass(2);
        assert_eq!(world.states(&[job]), state);
    }
}

#[test]
fn a_job_whose_account_is_missing_while_others_are_found_is_held() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n2", "state=offline");
    let job = world.submit("");
    world.submit_as("bert", "array=1-2000");
    work(&mut world, 400, |_, job| (&*job.owner.user == "anna").then(no_account));
    assert_eq!(world.states(&[job]), "H");
}

#[test]
fn a_job_goes_back_to_the_node_that_failed_it_if_the_others_stay_busy() {
    let mut world = World::new();
    world.submit("select=1:ncpus=4:host=n2");
    let job = world.submit("");
    for _ in 0..30 {
        fail(&mut world, job, exit_2());
        assert_eq!(world.states(&[job]), "Q");
        world.pass(3840);
        assert_eq!(world.states(&[job]), "R");
    }
}

#[test]
fn a_failing_node_does_not_go_through_a_whole_array() {
    let mut world = World::new();
    world.submit("select=1:ncpus=4:host=n2");
    world.submit("array=1-1000");
    while let Some(run) = world.scripts().into_iter().find(|run| run.job.index.is_some()) {
        fail(&mut world, run.job, no_account());
    }
    assert!(world.launched.len() < 10, "{}", world.launched.len());
}

#[test]
fn a_job_that_may_not_be_rerun_is_known_to_have_begun_whatever_its_node_forgets() {
    let mut world = World::new();
    let job = world.submit("Rerunable=false");
    begin(&mut world, job);
    world.crash();
    world.agents.get_mut("n1").unwrap().runs.clear();
    world.connect("n1");
    assert_eq!((world.states(&[job]), world.scripts()), ("F".into(), Vec::new()));
}

#[test]
fn a_node_says_how_its_agent_went_until_it_is_back() {
    let absence = |world: &World| world.core.cluster().node("n1").unwrap().state.absence;
    for (last_words, expected) in [
        (vec![], Absence::Lost),
        (vec![Report::Stopping], Absence::AgentStopped),
        (vec![Report::Leaving, Report::Stopping], Absence::ShutDown),
    ] {
        let mut world = World::new();
        for said in last_words {
            report(&mut world, "n1", said);
        }
        world.disconnect("n1");
        assert_eq!(absence(&world), Some(expected));
        world.connect("n1");
        assert_eq!(absence(&world), None);
    }
}

#[test]
fn a_wide_job_ends_if_its_login_shell_exits() {
    let mut world = World::new();
    let job = world.submit("select=2:ncpus=4");
    work(&mut world, 10, |_, _| Some(shell_exits()));
    assert_eq!(world.job(job).end().unwrap().outcome, Outcome::NotStarted("on node n1: shell exited".into()));
}

#[test]
fn a_start_after_a_failed_login_is_announced_when_the_script_begins_however_long_the_profiles_take() {
    let mut world = World::new();
    let job = world.submit("");
    begin(&mut world, job);
    fail(&mut world, job, shell_exits());
    world.pass(1);
    begin(&mut world, job);
    world.pass(100);
    let (run, host) = (world.job(job).run_id(), host_of(&world, job));
    for (is_before_script, starts) in [(true, 1), (false, 2), (false, 2)] {
        report(&mut world, &host, Report::Used(run, Usage { is_before_script, ..Usage::default() }));
        let events = world.events.iter().filter(|event| matches!(event.subject, Subject::Job(_, JobEvent::Started)));
        assert_eq!(events.count(), starts);
    }
}

#[test]
fn login_shells_that_exit_again_and_again_are_announced_once() {
    let mut world = cluster_of(4);
    world.submit("");
    work(&mut world, 10, |_, _| Some(shell_exits()));
    let count = |is_it: fn(&JobEvent) -> bool| {
        world.events.iter().filter(|event| matches!(&event.subject, Subject::Job(_, what) if is_it(what))).count()
    };
    assert_eq!(count(|what| matches!(what, JobEvent::StartFailed { .. })), 3);
    assert_eq!(count(|what| matches!(what, JobEvent::Started)), 1);
}
