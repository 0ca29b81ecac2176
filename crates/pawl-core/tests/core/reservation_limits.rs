//! What one ordinary user may reserve. The cluster has two nodes of four CPUs.

use crate::world::{NODES, World, edits, submission};
use pawl_model::attribute::Object;
use pawl_model::message::{Action, Command, Deletion, Reply, ReservationChange, ReservationRequest, Verb};

const HOUR: i64 = 3600;

fn answer(reply: Reply) -> Result<String, String> {
    match reply {
        Reply::Reserved { name, denied: None } => Ok(name.to_string()),
        Reply::Refused(fault) => Err(fault.hint),
        other => panic!("{other:?}"),
    }
}

/// `hours` are the start and the end of each occurrence, from now.
fn reserve(world: &mut World, user: &str, words: &str, hours: &[(i64, i64)]) -> Result<String, String> {
    let now = world.now.unix;
    let times = hours.iter().map(|(start, end)| (now + start * HOUR, now + end * HOUR)).collect();
    let request = ReservationRequest { times, edits: edits(Object::Reservation, words), ..Default::default() };
    answer(world.ask(user, Command::Reserve(Box::new(request))))
}

fn set_length(world: &mut World, name: &str, hours: u64) -> Result<String, String> {
    let change = ReservationChange { name: name.into(), duration: Some(hours * HOUR as u64), ..Default::default() };
    answer(world.ask("anna", Command::AlterReservation(Box::new(change))))
}

#[test]
fn a_user_may_reserve_a_day_of_the_whole_cluster_in_all() {
    let mut world = World::new();
    reserve(&mut world, "anna", "ncpus=4", &[(1, 13), (25, 37)]).unwrap();
    assert_eq!(
        reserve(&mut world, "anna", "select=1:ncpus=1 place=excl", &[(100, 126)]).unwrap_err(),
        "the reservations of anna would add up to 25:00:00 of the whole cluster, and the server's max_user_resv_time \
         is 24:00:00"
    );
    reserve(&mut world, "anna", "ncpus=1", &[(100, 196)]).unwrap();
    reserve(&mut world, "anna", "ncpus=1", &[(200, 201)]).unwrap_err();
    reserve(&mut world, "bert", "ncpus=1", &[(200, 201)]).unwrap();
    reserve(&mut world, "admin", "select=2:ncpus=4", &[(300, 900)]).unwrap();
    world.pass(2 * HOUR as u64);
    reserve(&mut world, "anna", "ncpus=1", &[(200, 201)]).unwrap();
}

#[test]
fn a_change_counts_too_and_one_that_takes_less_is_always_allowed() {
    let mut world = World::new();
    let name = reserve(&mut world, "anna", "ncpus=4", &[(1, 2)]).unwrap();
    set_length(&mut world, &name, 49).unwrap_err();
    set_length(&mut world, &name, 48).unwrap();
    world.manage(Verb::Set, Object::Server, "", "max_user_resv_time=1:00:00");
    set_length(&mut world, &name, 40).unwrap();
    set_length(&mut world, &name, 41).unwrap_err();
}

#[test]
fn a_user_may_have_only_so_many() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_user_resv=1");
    let name = reserve(&mut world, "anna", "ncpus=1", &[(1, 2), (3, 4)]).unwrap();
    assert_eq!(
        reserve(&mut world, "anna", "ncpus=1", &[(5, 6)]).unwrap_err(),
        "anna has 1 of the 1 reservations that the server's max_user_resv allows"
    );
    world.ask("anna", Command::DeleteReservation(name));
    reserve(&mut world, "anna", "ncpus=1", &[(5, 6)]).unwrap();
}

#[test]
fn a_job_takes_no_whole_node_and_no_gpu_that_its_reservation_is_not_charged_for() {
    for (maker, words, admits_more) in [("anna", "", false), ("anna", "place=excl", true), ("admin", "", true)] {
        let mut world = World::new();
        let words = format!("select=1:ncpus=1 Authorized_Users=anna {words}");
        let queue = reserve(&mut world, maker, &words, &[(1, 2)]).unwrap();
        world.submit(&format!("queue={queue} select=1:mem=1gb"));
        for more in ["select=1 place=excl", "naccesspolicy=singleuser", "select=1:ngpus=1"] {
            let reply = world.ask("anna", submission(&format!("queue={queue} {more}")));
            assert_eq!(matches!(reply, Reply::Submitted { .. }), admits_more, "{words}, {more}: {reply:?}");
        }
    }
}

#[test]
fn a_reservation_stays_exclusive_while_an_exclusive_job_waits_in_it() {
    let mut world = World::new();
    let name = reserve(&mut world, "anna", "select=1:ncpus=1 place=excl", &[(1, 2)]).unwrap();
    let job = world.submit(&format!("queue={name} select=1 place=excl"));
    let change = ReservationChange { name, edits: edits(Object::Reservation, "place=free"), ..Default::default() };
    assert_eq!(
        answer(world.ask("anna", Command::AlterReservation(Box::new(change)))).unwrap_err(),
        format!("job {job} asks for whole nodes, and the reservation would have none")
    );
}

fn with_memory() -> World {
    let mut world = World::new();
    for node in NODES {
        world.manage(Verb::Set, Object::Node, node, "resources_available.mem=64gb");
    }
    world
}

fn submit(world: &mut World, queue: &str, words: &str) -> Result<(), String> {
    match world.ask("anna", submission(&format!("queue={queue} {words}"))) {
        Reply::Submitted { .. } => Ok(()),
        other => answer(other).map(drop),
    }
}

#[test]
fn a_reservation_that_names_no_memory_is_charged_for_what_its_jobs_could_take() {
    let mut world = with_memory();
    // A quarter of the CPUs, and so 16 hours of the cluster.
    let queue = reserve(&mut world, "anna", "select=2:ncpus=1 place=scatter", &[(1, 65)]).unwrap();
    submit(&mut world, &queue, "select=1:mem=16gb").unwrap();
    assert_eq!(
        submit(&mut world, &queue, "select=1:mem=32gb").unwrap_err(),
        format!(
            "reservation {queue} names no mem; with as much for each CPU as the job asks for, the reservations of anna \
             would add up to 32:00:00 of the whole cluster, and the server's max_user_resv_time is 24:00:00"
        )
    );
    submit(&mut world, &queue, "select=1:ncpus=0:mem=1gb").unwrap_err();
    set_length(&mut world, &queue, 96).unwrap();
    set_length(&mut world, &queue, 64).unwrap();

    submit(&mut world, &queue, "select=1:mem=24gb").unwrap();
    world.crash();
    for node in NODES {
        world.connect(node);
    }
    set_length(&mut world, &queue, 65).unwrap_err();
    reserve(&mut world, "anna", "ncpus=1", &[(100, 101)]).unwrap_err();
}

#[test]
fn the_charge_for_memory_goes_with_its_job_and_never_rewrites_the_reservation() {
    let mut world = with_memory();
    let queue = reserve(&mut world, "anna", "select=2:ncpus=1 place=scatter", &[(1, 65)]).unwrap();
    let stored = world.disk.load().reservations;
    let job = world.submit(&format!("queue={queue} select=1:mem=24gb"));
    assert_eq!(world.disk.load().reservations, stored);
    reserve(&mut world, "anna", "ncpus=1", &[(100, 101)]).unwrap_err();
    world.act(job, Action::Delete(Deletion::default()));
    reserve(&mut world, "anna", "ncpus=1", &[(100, 101)]).unwrap();
}

#[test]
fn it_is_charged_for_no_more_memory_than_its_nodes_have_or_than_it_names() {
    for (words, hours, job) in [("select=1:ncpus=4", 48, "mem=64gb"), ("select=1:ncpus=2:mem=32gb", 96, "mem=32gb")] {
        let mut world = with_memory();
        let queue = reserve(&mut world, "anna", words, &[(1, 1 + hours)]).unwrap();
        submit(&mut world, &queue, &format!("select=1:{job}")).unwrap();
        set_length(&mut world, &queue, hours as u64 - 1).unwrap();
        set_length(&mut world, &queue, hours as u64).unwrap();
    }
}

#[test]
fn only_an_operator_may_make_a_reservation_whose_placing_holds_up_the_server() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_user_resv_time=10000:00:00");
    let hours = Vec::from_iter((0..2501).map(|number| (2 * number + 1, 2 * number + 2)));
    let refusal = reserve(&mut world, "anna", "select=8:ncpus=1", &hours).unwrap_err();
    assert!(refusal.contains("an ordinary user's reservation"), "{refusal}");
    reserve(&mut world, "admin", "select=8:ncpus=1", &hours).unwrap();
}
