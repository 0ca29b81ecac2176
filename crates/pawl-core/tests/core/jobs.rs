//! What starts when, and why the rest waits.

use crate::world::{World, edits, submission};
use pawl_model::attribute::Object;
use pawl_model::fault::Cause;
use pawl_model::job::{Holds, Outcome};
use pawl_model::message::{Action, Command, Deletion, Lack, Reply, ReservationRequest, Verb, Wait};

const OPEN_QUEUE: &str = "queue_type=execution enabled=true started=true";

#[test]
fn a_job_starts_the_moment_there_is_room() {
    let mut world = World::new();
    let jobs = [world.submit("ncpus=4"), world.submit("ncpus=3"), world.submit("ncpus=2"), world.submit("ncpus=1")];
    assert_eq!(world.states(&jobs), "RRQR");
    world.exit(jobs[1], 0);
    assert_eq!(world.states(&jobs), "RFRR");
}

#[test]
fn memory_is_scheduled_like_cpus() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Node, "n1", "resources_available.mem=4gb");
    let jobs = [world.submit("select=1:mem=3gb:host=n1"), world.submit("select=1:mem=2gb:host=n1")];
    assert_eq!(world.states(&jobs), "RQ");
    assert!(
        matches!(world.wait(jobs[1]), Some(Wait::Nodes { lack: Lack::Amount(short), never: false }) if &*short.resource == "mem")
    );
}

#[test]
fn a_job_that_no_node_can_run_says_so_and_blocks_nobody() {
    let mut world = World::new();
    let jobs = [world.submit("ncpus=5"), world.submit("")];
    assert!(matches!(world.wait(jobs[0]), Some(Wait::Nodes { never: true, .. })));
    world.manage(Verb::Set, Object::Node, "n2", "resources_available.ncpus=5");
    assert_eq!(world.states(&jobs), "RR");
}

#[test]
fn a_start_time_is_kept_to_the_second() {
    let mut world = World::new();
    let job = world.submit(&format!("Execution_Time={}", world.now.unix + 86_400));
    world.pass(86_399);
    assert_eq!(world.states(&[job]), "W");
    world.pass(1);
    assert_eq!(world.states(&[job]), "R");
}

#[test]
fn a_limit_on_one_user_lets_others_by() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_run=[u:PBS_GENERIC=1]");
    let first = world.submit("");
    let second = world.submit("");
    let Reply::Submitted { id: other, .. } = world.ask("bert", submission("")) else { panic!() };
    assert_eq!(world.states(&[first, second, other]), "RQR");
    assert!(matches!(world.wait(second), Some(Wait::Limit(_))));
    world.exit(first, 0);
    assert_eq!(world.states(&[second]), "R");
}

#[test]
fn an_array_at_its_cap_blocks_no_job_and_starts_nothing_once_deleted() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_array_size=1000000");
    let array = world.submit("array=1-1000000 max_run_subjobs=2");
    let plain = world.submit("");
    assert_eq!(world.states(&[array, array.element(2), array.element(3), plain]), "BRQR");
    world.act(array, Action::Delete(Deletion::default()));
    assert_eq!((world.states(&[array, plain]).as_str(), world.launched.len()), ("FR", 3));
}

#[test]
fn dependencies_follow_the_outcome_even_of_a_job_that_has_ended() {
    for (code, expected) in [(0, "RFR"), (1, "FRR")] {
        for is_late in [false, true] {
            let mut world = World::new();
            let parent = world.submit("");
            if is_late {
                world.exit(parent, code);
            }
            let jobs =
                ["afterok", "afternotok", "afterany"].map(|kind| world.submit(&format!("depend={kind}:{parent}")));
            if !is_late {
                assert_eq!(world.states(&jobs), "HHH");
                world.exit(parent, code);
            }
            assert_eq!(world.states(&jobs), expected);
            let unmet = world.job(jobs[usize::from(code == 0)]);
            assert!(
                matches!(&unmet.end().unwrap().outcome, Outcome::Aborted(why) if why.contains(&parent.to_string()))
            );
        }
    }
}

#[test]
fn a_before_clause_releases_the_job_that_counts_on_it() {
    let mut world = World::new();
    let waiter = world.submit("depend=on:1");
    let first = world.submit(&format!("depend=beforeok:{waiter}"));
    assert_eq!(world.states(&[first, waiter]), "RH");
    world.exit(first, 0);
    assert_eq!(world.states(&[waiter]), "R");
}

#[test]
fn an_array_can_wait_for_an_array() {
    let mut world = World::new();
    let first = world.submit("array=1-2");
    let second = world.submit(&format!("array=5 depend=afterok:{first}[]"));
    world.exit(first.element(1), 0);
    assert_eq!(world.states(&[second]), "H");
    world.exit(first.element(2), 0);
    assert_eq!(world.states(&[first, second.element(5)]), "FR");
}

#[test]
fn an_express_job_suspends_another_until_it_ends() {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "express", &format!("{OPEN_QUEUE} Priority=150"));
    let jobs = [world.submit("select=2:ncpus=4"), world.submit("queue=express"), world.submit("")];
    assert_eq!(world.states(&jobs), "SRQ");
    world.exit(jobs[1], 0);
    assert_eq!(world.states(&jobs), "RFQ");
}

#[test]
fn a_reservation_keeps_its_nodes_and_takes_its_jobs_with_it() {
    let mut world = World::new();
    let start = world.now.unix + 3600;
    let edits = edits(Object::Reservation, "select=2:ncpus=4");
    let booking = ReservationRequest { times: vec![(start, start + 600)], edits, ..ReservationRequest::default() };
    let Reply::Reserved { name, denied: None } = world.ask("anna", Command::Reserve(Box::new(booking))) else {
        panic!()
    };
    let jobs = [world.submit("walltime=3601"), world.submit("walltime=3600"), world.submit(&format!("queue={name}"))];
    assert_eq!(world.states(&jobs), "QRQ");
    world.exit(jobs[1], 0);
    world.pass(3600);
    assert_eq!(world.states(&jobs), "QFR");
    world.pass(600);
    assert_eq!(world.states(&jobs), "RFF");
}

#[test]
fn only_its_owner_and_the_staff_act_on_a_job() {
    let mut world = World::new();
    let job = world.submit("Hold_Types=u");
    let mut cause = |user, action| match world.ask(user, Command::Act { jobs: vec![job.into()], action }) {
        Reply::Acted(failures) => failures.first().map(|(_, fault)| fault.cause.clone()),
        other => panic!("{other:?}"),
    };
    assert_eq!(cause("bert", Action::Delete(Deletion::default())), Some(Cause::NotOwner));
    assert_eq!(cause("anna", Action::Hold(Holds::SYSTEM)), Some(Cause::Unauthorized));
    assert_eq!(cause("anna", Action::Run(Vec::new())), Some(Cause::Unauthorized));
    assert_eq!(cause("anna", Action::Release(Holds::USER)), None);
}

#[test]
fn an_array_that_has_begun_ends_when_given_a_dependency_that_cannot_be_met() {
    let mut world = World::new();
    let failed = world.submit("");
    let array = world.submit("array=1-20");
    world.exit(failed, 1);
    world.act(array, Action::Alter(edits(Object::Job, &format!("depend=afterok:{failed}"))));
    assert_eq!((world.states(&[array]).as_str(), world.scripts()), ("F", Vec::new()));
}
