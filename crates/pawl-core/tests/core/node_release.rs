//! Running jobs that give back nodes.

use crate::world::{Agent, World, edits};
use pawl_core::Input;
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::Cause;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Failure, NodesToRelease, Outcome, Process, RunId, Symptom, Usage};
use pawl_model::message::{Action, Command, Reply, Report, Verb};

const WIDE: &str = "select=3:ncpus=4";

fn three_nodes() -> World {
    let mut world = World::new();
    world.agents.insert("n3".into(), Agent::default());
    world.connect("n3");
    world
}

fn named(node: &str) -> NodesToRelease {
    NodesToRelease::Named(vec![node.into()])
}

/// Returns why it was refused, if it was.
fn release(world: &mut World, job: JobId, nodes: NodesToRelease) -> Option<Cause> {
    match world.ask("anna", Command::Act { jobs: vec![job.into()], action: Action::ReleaseNodes(nodes) }) {
        Reply::Acted(mut faults) => faults.pop().map(|(_, fault)| fault.cause),
        other => panic!("{other:?}"),
    }
}

fn hosts(world: &World, job: JobId) -> String {
    let job = world.job(job);
    Vec::from_iter(job.last_run().unwrap().allocation.hosts().map(|host| &**host)).join(" ")
}

#[test]
fn a_released_node_goes_to_another_job_only_once_it_is_clean_even_across_a_crash() {
    let mut world = three_nodes();
    let job = world.submit(WIDE);
    let next = world.submit("ncpus=4");
    world.loses_orders = true;
    assert_eq!(release(&mut world, job, named("N2.example.org")), None);
    world.crash();
    world.connect("n1");
    world.connect("n3");
    assert_eq!(hosts(&world, job), "n1 n2 n3");
    assert_eq!(world.states(&[job, next]), "RQ");
    world.connect("n2");
    assert_eq!(hosts(&world, job), "n1 n3");
    assert_eq!(hosts(&world, next), "n2");
    assert_eq!(world.job(job).spec.demand.select(), "1:ncpus=4+1:ncpus=4");
    world.exit(job, 0);
    assert_eq!(world.job(job).end().unwrap().outcome, Outcome::Exited(0));
}

#[test]
fn a_release_is_over_once_the_first_host_has_rewritten_the_node_file() {
    let mut world = three_nodes();
    let job = world.submit(WIDE);
    let run = world.job(job).run_id();
    release(&mut world, job, NodesToRelease::All);
    let is_releasing = |world: &World| world.core.cluster().job(job).unwrap().running().unwrap().is_releasing_nodes();
    assert!(is_releasing(&world));
    world.apply(Input::Report("n1".into(), Report::Unlisted(run, 2)));
    assert!(!is_releasing(&world));
}

#[test]
fn a_node_that_is_down_can_be_released_and_its_silence_then_costs_the_job_nothing() {
    let mut world = three_nodes();
    let job = world.submit(WIDE);
    world.disconnect("n3");
    release(&mut world, job, named("n3"));
    world.pass(1000);
    assert_eq!(hosts(&world, job), "n1 n2");
    world.connect("n3");
    assert!(world.agents["n3"].runs.is_empty());
    assert_eq!(world.job(job).attempts, 1);
}

#[test]
fn a_requeued_job_asks_for_all_its_nodes_again_with_the_walltime_that_it_has_now() {
    let mut world = three_nodes();
    let job = world.submit(&format!("{WIDE} walltime=100"));
    let asked = world.job(job).spec.demand.clone();
    release(&mut world, job, NodesToRelease::KeepHosts(1));
    world.act(job, Action::Alter(edits(Object::Job, "walltime=50")));
    assert_eq!(hosts(&world, job), "n1 n2");
    world.act(job, Action::Rerun { force: false });
    assert_eq!(hosts(&world, job), "n1 n2 n3");
    let job = world.job(job);
    assert_eq!((job.attempts, &job.spec.demand, job.walltime()), (2, &asked, Some(50)));
}

#[test]
fn a_job_is_charged_for_what_it_keeps_and_its_cput_still_counts_what_the_others_used() {
    let mut world = three_nodes();
    let job = world.submit(&format!("{WIDE} cput=10"));
    let run = world.job(job).run_id();
    let rate = |world: &World| world.job(job).running().unwrap().rate;
    let before = rate(&world);
    let usage = Usage { cpu_ms: 6000, ..Usage::default() };
    world.apply(Input::Report("n2".into(), Report::Used(run, usage)));
    world.disconnect("n2");
    release(&mut world, job, NodesToRelease::All);
    assert!(before > 0);
    assert_eq!(rate(&world) * 3, before);
    world.apply(Input::Report("n1".into(), Report::Used(run, usage)));
    assert!(matches!(world.job(job).end().unwrap().outcome, Outcome::Aborted(_)));
}

#[test]
fn a_job_that_is_suspended_while_a_node_leaves_resumes_on_the_rest() {
    let mut world = three_nodes();
    let job = world.submit(WIDE);
    world.loses_orders = true;
    release(&mut world, job, named("n2"));
    world.loses_orders = false;
    world.act(job, Action::Suspend);
    assert_eq!(release(&mut world, job, named("n3")), Some(Cause::BadState));
    world.connect("n2");
    world.act(job, Action::Resume);
    assert_eq!(world.states(&[job]), "R");
    assert_eq!(hosts(&world, job), "n1 n3");
}

#[test]
fn a_select_keeps_the_nodes_whose_chunks_serve_it() {
    for (select, expected) in [("ncpus=4", "n1 n2"), ("1:host=n3", "n1 n3"), ("ncpus=1+ncpus=4", "n1 n2 n3")] {
        let mut world = three_nodes();
        let job = world.submit("select=ncpus=4:host=n1+ncpus=4:host=n2+ncpus=2:host=n3");
        assert_eq!(release(&mut world, job, NodesToRelease::KeepChunks(select.into())), None, "{select}");
        assert_eq!(hosts(&world, job), expected, "{select}");
    }
}

#[test]
fn a_request_that_cannot_be_met_whole_releases_nothing() {
    let mut world = three_nodes();
    let job = world.submit(WIDE);
    for (nodes, cause) in [
        (NodesToRelease::Named(vec!["n2".into(), "n1".into()]), Cause::FirstNodeStays),
        (NodesToRelease::Named(vec!["n2".into(), "n9".into()]), Cause::NodeNotOfJob),
        (NodesToRelease::KeepHosts(3), Cause::TooFewToKeep),
        (NodesToRelease::KeepChunks("ncpus=5".into()), Cause::TooFewToKeep),
        (NodesToRelease::KeepChunks("colour=red".into()), Cause::UnknownResource),
    ] {
        assert_eq!(release(&mut world, job, nodes), Some(cause));
    }
    assert_eq!(hosts(&world, job), "n1 n2 n3");
}

#[test]
fn only_a_job_that_asks_for_it_releases_its_nodes_while_it_stages_out() {
    for (wanted, expected) in [(true, "n1"), (false, "n1 n2 n3")] {
        let mut world = three_nodes();
        let job = world.submit(WIDE);
        world.act(job, Action::Alter(edits(Object::Job, &format!("release_nodes_on_stageout={wanted}"))));
        world.apply(Input::Report("n1".into(), Report::StagingOut(world.job(job).run_id())));
        assert_eq!(hosts(&world, job), expected);
        world.exit(job, 0);
        assert_eq!(world.states(&[job]), "F");
    }
}

#[test]
fn a_fault_tolerant_job_goes_on_without_the_sisters_that_it_loses() {
    let mut world = three_nodes();
    world.manage(Verb::Set, Object::Server, "", "node_fail_requeue=60");
    let job = world.submit(&format!("{WIDE} fault_tolerant=true Rerunable=false"));
    world.reboot("n2");
    world.connect("n2");
    assert_eq!(hosts(&world, job), "n1 n3");
    world.disconnect("n3");
    world.pass(61);
    assert_eq!(hosts(&world, job), "n1");
    world.exit(job, 0);
    assert_eq!(world.job(job).end().unwrap().outcome, Outcome::Exited(0));
}

/// Returns the outcome that the node has reported.
fn fill(world: &mut World, job: JobId, node: &str) -> Outcome {
    let run = world.job(job).run_id();
    let outcome = Outcome::FilledNode("it filled the disk".into());
    world.apply(Input::Report(node.into(), Report::Ended(run, Ending::bare(outcome.clone()))));
    outcome
}

#[test]
fn a_fault_tolerant_job_does_not_outlive_a_sister_that_it_has_filled() {
    let mut world = three_nodes();
    let job = world.submit(&format!("{WIDE} fault_tolerant=true"));
    let outcome = fill(&mut world, job, "n2");
    assert_eq!(world.job(job).end().unwrap().outcome, outcome);
}

#[test]
fn the_end_of_a_job_says_that_it_has_filled_a_node_that_it_gave_back() {
    let mut world = three_nodes();
    let job = world.submit(WIDE);
    world.loses_orders = true;
    assert_eq!(release(&mut world, job, named("n2")), None);
    world.loses_orders = false;
    let outcome = fill(&mut world, job, "n2");
    world.exit(job, 0);
    assert_eq!(world.job(job).end().unwrap().outcome, outcome);
}

/// Starts a job on three nodes whose sisters have yet to answer.
fn start_slowly(world: &mut World, tolerated: &str) -> RunId {
    world.loses_orders = true;
    let job = world.submit(&format!("{WIDE} tolerate_node_failures={tolerated}"));
    world.loses_orders = false;
    world.job(job).run_id()
}

fn fail_start(world: &mut World, node: &str, run: RunId) {
    let failure = Failure::temporary(Symptom::Hook, "bad node".into());
    world.apply(Input::Report(node.into(), Report::Ended(run, failure.into())));
}

#[test]
fn only_a_tolerant_job_starts_without_a_sister_that_fails() {
    for (tolerated, is_started) in [("none", false), ("job_start", true), ("all", true)] {
        let mut world = three_nodes();
        let run = start_slowly(&mut world, tolerated);
        fail_start(&mut world, "n2", run);
        assert!(!world.launched.contains(&run));
        world.connect("n3");
        assert_eq!(world.launched.contains(&run), is_started);
        if is_started {
            assert_eq!(hosts(&world, run.job), "n1 n3");
            assert!(!world.job(run.job).running().unwrap().is_releasing_nodes());
        }
    }
}

#[test]
fn a_tolerant_job_starts_once_its_last_awaited_sister_goes_away_but_not_without_its_first_node() {
    for (lost, is_started) in [("n3", true), ("n1", false)] {
        let mut world = three_nodes();
        let run = start_slowly(&mut world, "job_start");
        world.connect("n2");
        world.disconnect(lost);
        assert_eq!(world.launched.contains(&run), is_started);
    }
}

#[test]
fn only_all_tolerates_the_loss_of_a_sister_after_the_start() {
    for (tolerated, attempts) in [("job_start", 2), ("all", 1)] {
        let mut world = three_nodes();
        let job = world.submit(&format!("{WIDE} tolerate_node_failures={tolerated}"));
        world.reboot("n2");
        world.connect("n2");
        assert_eq!(world.job(job).attempts, attempts);
    }
}

#[test]
fn spare_nodes_are_no_part_of_the_job_as_it_began() {
    let mut world = three_nodes();
    let job = world.submit(&format!("{WIDE} tolerate_node_failures=job_start"));
    let run = world.job(job).run_id();
    for _ in 0..2 {
        let process = Process { spare_hosts: vec!["n3".into()].into_boxed_slice(), ..Process::default() };
        world.apply(Input::Report("n1".into(), Report::Started(run, process)));
        assert_eq!(hosts(&world, job), "n1 n2");
    }
    assert!(world.job(job).as_begun().is_none());
    assert_eq!(release(&mut world, job, named("n2")), None);
    assert_eq!(world.job(job).as_begun().unwrap().spec.demand.select(), "1:ncpus=4+1:ncpus=4");
}

#[test]
fn the_first_host_can_take_offline_only_the_sisters_that_have_failed() {
    let mut world = three_nodes();
    let run = start_slowly(&mut world, "job_start");
    fail_start(&mut world, "n2", run);
    world.connect("n3");
    for node in ["n2", "n3"] {
        world.apply(Input::Report("n1".into(), Report::Edit(node.into(), vec![Edit::set("state", "offline")])));
    }
    let takes_jobs = ["n2", "n3"].map(|name| world.core.cluster().node(name).unwrap().takes_jobs());
    assert_eq!(takes_jobs, [false, true]);
}

#[test]
fn the_chunks_that_a_job_has_asked_to_keep_are_listed_with_a_count() {
    let mut world = three_nodes();
    let job = world.submit(WIDE);
    assert_eq!(release(&mut world, job, NodesToRelease::KeepHosts(1)), None);
    assert_eq!(world.job(job).listed_demand().unwrap().select(), "2:ncpus=4");
}

#[test]
fn a_job_without_its_spare_nodes_is_listed_in_the_units_of_its_request() {
    let mut world = three_nodes();
    let job = world.submit(&format!("{WIDE}:mem=100mb tolerate_node_failures=job_start"));
    let run = world.job(job).run_id();
    let process = Process { spare_hosts: vec!["n3".into()].into_boxed_slice(), ..Process::default() };
    world.apply(Input::Report("n1".into(), Report::Started(run, process)));
    assert_eq!(world.job(job).listed_demand().unwrap().select(), "1:ncpus=4:mem=100mb+1:ncpus=4:mem=100mb");
}
