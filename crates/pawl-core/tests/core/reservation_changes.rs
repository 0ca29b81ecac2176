//! `pbs_ralter`, reservations that are made from jobs, and what running ones hold. The cluster has two nodes of four CPUs.

use crate::world::{World, edits, submission};
use pawl_model::attribute::{Object, ReservationKey};
use pawl_model::fault::Cause;
use pawl_model::id::JobId;
use pawl_model::message::{Command, Reply, ReservationChange, ReservationRequest, Verb};
use pawl_model::reservation::Reservation;
use pawl_model::site::HookContent;

const HOUR: i64 = 3600;

/// Whether there is room, or why it is refused.
fn answer(reply: Reply) -> Result<bool, Cause> {
    match reply {
        Reply::Reserved { denied, .. } => Ok(denied.is_none()),
        Reply::Refused(fault) => Err(fault.cause),
        other => panic!("{other:?}"),
    }
}

fn reserve(world: &mut World, user: &str, request: ReservationRequest) -> Result<bool, Cause> {
    answer(world.ask(user, Command::Reserve(Box::new(request))))
}

fn first(world: &World) -> Reservation {
    Reservation::clone(&world.read(|reader| reader.reservations())[0].reservation)
}

fn count(world: &World) -> usize {
    world.read(|reader| reader.reservations()).len()
}

fn nodes(world: &World) -> Vec<String> {
    first(world).next().chunks.iter().map(|chunk| chunk.node.to_string()).collect()
}

/// Of the first reservation.
fn alter(world: &mut World, user: &str, change: ReservationChange) -> Result<bool, Cause> {
    let change = ReservationChange { name: first(world).name.to_string(), ..change };
    answer(world.ask(user, Command::AlterReservation(Box::new(change))))
}

fn selecting(select: &str) -> ReservationChange {
    ReservationChange { edits: edits(Object::Reservation, &format!("select={select}")), ..Default::default() }
}

fn lasting(seconds: u64) -> ReservationChange {
    ReservationChange { duration: Some(seconds), ..Default::default() }
}

fn for_job(job: JobId) -> ReservationRequest {
    ReservationRequest { for_job: Some(job.into()), ..Default::default() }
}

/// With a reservation of an hour in an hour, and another two hours after that.
fn with_standing(words: &str) -> World {
    let mut world = World::new();
    let times = [1, 3].map(|hours| world.now.unix + hours * HOUR).map(|start| (start, start + HOUR)).to_vec();
    let request = ReservationRequest { times, edits: edits(Object::Reservation, words), ..Default::default() };
    assert_eq!(reserve(&mut world, "anna", request), Ok(true));
    world
}

#[test]
fn a_running_reservation_gives_up_the_chunks_that_its_jobs_do_not_use() {
    let mut world = World::new();
    let queue = world.reserve("select=4:ncpus=2", 0);
    let job = world.submit(&format!("queue={queue} select=1:ncpus=3:host=n2"));
    let outside = world.submit("select=1:ncpus=4 walltime=60");
    assert_eq!(world.states(&[job, outside]), "RQ");
    assert_eq!(alter(&mut world, "anna", selecting("1:ncpus=2")), Ok(false));
    assert_eq!(alter(&mut world, "anna", selecting("1:ncpus=4")), Err(Cause::NotFewerChunks));
    assert_eq!(alter(&mut world, "anna", selecting("2:ncpus=2")), Ok(true));
    assert_eq!(nodes(&world), ["n2", "n2"]);
    assert_eq!(world.states(&[job, outside]), "RR");
}

/// Each host has two boards of two CPUs.
fn with_boards() -> World {
    let mut world = World::new();
    for host in ["n1", "n2"] {
        world.manage(Verb::Set, Object::Node, host, "num_node_boards=2");
    }
    world
}

#[test]
fn a_reservation_whose_chunks_span_vnodes_is_extended_and_shrunk_beside_its_job() {
    let mut world = with_boards();
    let queue = world.reserve("select=2:ncpus=3", 0);
    let job = world.submit(&format!("queue={queue} select=1:ncpus=3:host=n2"));
    assert_eq!(world.states(&[job]), "R");
    let chunks = first(&world).next().chunks.clone();
    for seconds in [4000, 5000] {
        assert_eq!(alter(&mut world, "anna", lasting(seconds)), Ok(true));
        assert_eq!(first(&world).next().chunks, chunks);
    }
    assert_eq!(alter(&mut world, "anna", selecting("1:ncpus=3")), Ok(true));
    assert_eq!(nodes(&world), ["n2-0", "n2-1"]);
}

#[test]
fn a_reservation_that_shrinks_still_has_its_host_whole() {
    let mut world = with_boards();
    world.reserve("select=2:ncpus=2 place=exclhost", 0);
    assert_eq!(alter(&mut world, "anna", selecting("1:ncpus=2")), Ok(true));
    assert_eq!(nodes(&world), ["n1-0", "n1-1"]);
    let outside = world.submit("select=1:ncpus=1:host=n1 walltime=60");
    assert_eq!(world.states(&[outside]), "Q");
}

#[test]
fn a_reservation_that_shrinks_gives_up_a_lost_node_first() {
    let mut world = World::new();
    world.reserve("select=2:ncpus=4", 0);
    world.manage(Verb::Set, Object::Server, "", "reserve_retry_time=600");
    world.manage(Verb::Set, Object::Node, "n1", "state=offline");
    assert_eq!(alter(&mut world, "anna", selecting("1:ncpus=4")), Ok(true));
    assert_eq!(nodes(&world), ["n2"]);
}

#[test]
fn only_the_next_occurrence_shrinks() {
    let mut world = with_standing("select=4:ncpus=2");
    for (select, chunks) in [("1:ncpus=2", 1), ("3:ncpus=2", 3)] {
        assert_eq!(alter(&mut world, "anna", selecting(select)), Ok(true));
        assert_eq!(nodes(&world).len(), chunks);
    }
    world.pass(2 * HOUR as u64);
    assert_eq!(nodes(&world).len(), 4);
    assert_eq!(first(&world).demand.chunk_count(), 4);
}

#[test]
fn times_must_agree_and_leave_room_for_the_next_occurrence() {
    let mut world = with_standing("select=1");
    let start = first(&world).next().start;
    let all_three = |seconds| ReservationChange { start: Some(start), end: Some(start + 60), ..lasting(seconds) };
    assert_eq!(alter(&mut world, "anna", all_three(61)), Err(Cause::BadTime));
    assert_eq!(alter(&mut world, "anna", all_three(60)), Ok(true));
    assert_eq!(alter(&mut world, "anna", lasting(7201)), Err(Cause::MeetsLaterOccurrence));
    let forced = ReservationChange { force: true, ..selecting("1") };
    assert_eq!(alter(&mut world, "admin", forced), Err(Cause::Unsupported));
}

#[test]
fn jobs_keep_the_start_of_their_reservation_and_keep_its_end_from_the_past() {
    let mut world = World::new();
    let queue = world.reserve("select=1", 0);
    let job = world.submit(&format!("queue={queue}"));
    world.pass(100);
    let later = ReservationChange { start: Some(world.now.unix + 10), ..Default::default() };
    assert_eq!(alter(&mut world, "anna", later), Err(Cause::ReservationNotEmpty));
    assert_eq!(alter(&mut world, "anna", lasting(50)), Err(Cause::BadTime));
    world.exit(job, 0);
    assert_eq!(alter(&mut world, "anna", lasting(50)), Ok(true));
    assert_eq!(count(&world), 0);
}

#[test]
fn a_job_in_a_reservation_is_in_no_later_ones_way() {
    let mut world = World::new();
    let queue = world.reserve("select=2:ncpus=4", 0);
    let job = world.submit(&format!("queue={queue} select=2:ncpus=4"));
    assert_eq!(world.states(&[job]), "R");
    world.reserve("select=2:ncpus=4", HOUR);
}

#[test]
fn an_idle_reservation_is_given_up_though_nothing_else_happens() {
    let mut world = World::new();
    world.reserve("select=1 delete_idle_time=60", 100);
    world.pass(100);
    world.pass(59);
    assert_eq!(count(&world), 1);
    world.pass(1);
    assert_eq!(count(&world), 0);
}

#[test]
fn a_running_reservation_holds_what_its_jobs_do_not() {
    let mut world = World::new();
    let queue = world.reserve("select=1:ncpus=3:host=n1", 100);
    let unused = |world: &World| {
        let on_node = world.read(|reader| reader.nodes())[0].reserved_unused.amount("ncpus");
        [on_node, world.read(|reader| reader.server()).load.reserved_unused.amount("ncpus")]
    };
    assert_eq!(unused(&world), [None; 2]);
    world.pass(100);
    assert_eq!(unused(&world), [Some(3); 2]);
    world.submit(&format!("queue={queue} select=1:ncpus=2"));
    assert_eq!(unused(&world), [Some(1); 2]);
}

#[test]
fn a_lost_node_has_the_retry_time_to_come_back_but_not_past_the_start() {
    for (ahead, kept_for) in [(0, 600), (HOUR, 600), (100, 100)] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Server, "", "reserve_retry_time=600");
        world.reserve("select=1", ahead);
        world.manage(Verb::Set, Object::Node, "n1", "state=offline");
        world.pass(kept_for - 1);
        assert_eq!(nodes(&world), ["n1"]);
        world.pass(1);
        assert_eq!(nodes(&world), ["n2"]);
    }
}

#[test]
fn maintenance_is_told_from_other_losses_and_is_no_ordinary_users_to_delete() {
    let mut world = World::new();
    world.reserve("select=1:host=n1", HOUR);
    world.manage(Verb::Set, Object::Server, "", "managers=bert@*");
    let times = vec![(world.now.unix + HOUR, world.now.unix + 2 * HOUR)];
    let request = ReservationRequest { times, hosts: vec!["n1".into()], ..Default::default() };
    assert_eq!(reserve(&mut world, "bert", request), Ok(true));
    let views = world.read(|reader| reader.reservations());
    assert_eq!([views[0].is_in_conflict, views[1].is_in_conflict], [true, false]);
    world.manage(Verb::Set, Object::Server, "", "managers=carl@*");
    let delete = Command::DeleteReservation(views[1].reservation.name.to_string());
    assert_eq!(answer(world.ask("bert", delete)), Err(Cause::Unauthorized));
}

#[test]
fn a_job_that_asks_for_it_gets_a_reservation_that_outlasts_it() {
    let mut world = World::new();
    let job = world.submit("select=1:ncpus=2 walltime=500 create_resv_from_job=true");
    let made = first(&world);
    assert_eq!(world.job(job).queue, made.name);
    assert_eq!(made.next().end - made.next().start, 500);
    assert_eq!(made.settings.value(ReservationKey::RESERVE_JOB).unwrap().to_string(), format!("{job}.head"));
    assert_eq!(reserve(&mut world, "anna", for_job(job)), Err(Cause::AlreadyInReservation));
    let inside = submission(&format!("queue={} create_resv_from_job=true", made.name));
    assert_eq!(answer(world.ask("anna", inside)), Err(Cause::AlreadyInReservation));
    world.exit(job, 1);
    assert!(first(&world).begun);

    let array = world.submit("array=1-2 walltime=10");
    assert_eq!(reserve(&mut world, "anna", for_job(array)), Err(Cause::ReservationFromArray));
}

#[test]
fn a_job_with_no_walltime_is_given_as_long_as_its_owner_may_reserve() {
    for (maker, seconds) in [("anna", 48 * HOUR), ("admin", Reservation::OPEN_ENDED_SECONDS as i64)] {
        let mut world = World::new();
        let job = world.submit("select=1:ncpus=4");
        assert_eq!(reserve(&mut world, maker, for_job(job)), Ok(true));
        assert_eq!(first(&world).next().end - world.now.unix, seconds);
    }
}

#[test]
fn a_job_gets_no_reservation_that_its_owner_could_not_make() {
    let forbid = |world: &mut World| world.manage(Verb::Set, Object::Server, "", "resv_enable=f");
    let guard = |world: &mut World| {
        world.manage(Verb::Create, Object::Hook, "gate", "event=resvsub");
        world.ask("admin", Command::ImportHook("gate".into(), HookContent::Script(b"pass".to_vec().into())));
    };
    let rules: [fn(&mut World); 2] = [forbid, guard];
    for rule in rules {
        let mut world = World::new();
        rule(&mut world);
        let job = world.submit("walltime=500 create_resv_from_job=true");
        assert_eq!(world.states(&[job]), "R");
        assert_eq!(count(&world), 0);
        assert!(world.job(job).comment.unwrap().starts_with("No reservation was made"));
    }
}

#[test]
fn a_reservation_for_a_waiting_job_is_given_up_after_ten_idle_minutes() {
    let mut world = World::new();
    world.submit("select=2:ncpus=4 walltime=100");
    let job = world.submit("walltime=3600");
    assert_eq!(reserve(&mut world, "anna", for_job(job)), Ok(true));
    assert_eq!(first(&world).settings.get(ReservationKey::DELETE_IDLE_TIME), Some(600));
}
