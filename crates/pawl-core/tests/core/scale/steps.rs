//! Large commands: each step is bounded, and each job is acted on once.

use crate::world::{World, caller, edits, submission};
use pawl_core::{Input, Output, Steps};
use pawl_model::attribute::Object;
use pawl_model::bounds::STEP_JOBS;
use pawl_model::fault::Cause;
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{Holds, Outcome};
use pawl_model::message::{Action, Change, Command, Deletion, JobEvent, Reply, Subject, Token, Verb};
use std::collections::BTreeSet;

const MANY: usize = 3 * STEP_JOBS as usize;
const NO_REFUSAL: [usize; 0] = [];

/// Stores what one turn of the core has changed, which must be little.
fn commit(world: &mut World, mut out: Output) {
    let id = |change: &Change| if let Change::Job(job) = change { Some(job.id) } else { None };
    let jobs = BTreeSet::from_iter(out.changes.iter().filter_map(id)).len();
    assert!(jobs as u64 <= STEP_JOBS + 2, "{jobs} jobs in one step");
    world.events.append(&mut out.events);
    out.changes.into_iter().for_each(|change| world.disk.apply(change));
}

fn step(world: &mut World, steps: &mut Steps) -> Option<Reply> {
    let mut out = Output::default();
    let reply = world.core.step(steps, &world.disk, world.now, &mut out);
    commit(world, out);
    world.core.cluster().self_check();
    (!matches!(reply, Reply::Unfinished(_))).then_some(reply)
}

fn steps(token: Token, names: &[String], action: &Action) -> Steps {
    let names = names.iter().map(|name| JobRef::parse(name).unwrap()).collect();
    Steps::new(caller("anna"), token, names, action.clone()).unwrap()
}

/// With a crash and a repeat after the second step. Returns the positions that were refused.
fn carry_out(world: &mut World, names: &[String], action: Action) -> Vec<usize> {
    let token = world.token();
    let mut current = steps(token, names, &action);
    for count in 1.. {
        if let Some(reply) = step(world, &mut current) {
            assert!(count > 2, "it took only {count} steps");
            assert_eq!(step(world, &mut steps(token, names, &action)).as_ref(), Some(&reply));
            let Reply::Acted(failures) = reply else { panic!("{reply:?}") };
            return failures.into_iter().map(|(position, _)| position).collect();
        }
        if count == 2 {
            world.crash();
            current = steps(token, names, &action);
        }
    }
    unreachable!()
}

/// Without the self-check after each.
fn submit_many(world: &mut World, words: &str) -> Vec<JobId> {
    let submit = |_| {
        let mut out = Output::default();
        let input = Input::Command(caller("anna"), world.token(), submission(words));
        let reply = world.core.handle(input, &world.disk, world.now, &mut out);
        commit(world, out);
        let Some(Reply::Submitted { id, .. }) = reply else { panic!("{reply:?}") };
        id
    };
    (0..MANY).map(submit).collect()
}

fn idle_world() -> World {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    world
}

fn count_events(world: &World, is_meant: impl Fn(&JobEvent) -> bool) -> usize {
    world.events.iter().filter(|event| matches!(&event.subject, Subject::Job(_, what) if is_meant(what))).count()
}

fn rename(name: &str) -> Action {
    Action::Alter(edits(Object::Job, &format!("Job_Name={name}")))
}

fn purge() -> Action {
    Action::Delete(Deletion { purge: true, ..Deletion::default() })
}

#[test]
fn a_command_on_many_jobs_acts_on_each_once_through_a_crash() {
    let mut world = idle_world();
    world.manage(Verb::Create, Object::Queue, "other", "queue_type=execution enabled=true");
    let ids = submit_many(&mut world, "");
    let mut names = Vec::from_iter(ids.iter().map(JobId::to_string));
    names.insert(1, "99999".into());
    for (action, state) in [
        (Action::Hold(Holds::USER), "H"),
        (rename("new"), "H"),
        (Action::Move(Some("other".into())), "H"),
        (Action::Release(Holds::USER), "Q"),
        (Action::Delete(Deletion::default()), "F"),
    ] {
        world.events.clear();
        assert_eq!(carry_out(&mut world, &names, action), [1]);
        assert_eq!(world.states(&ids), state.repeat(MANY));
        assert_eq!(count_events(&world, |event| !matches!(event, JobEvent::Ended)), MANY);
    }
    assert!(ids.iter().map(|id| world.job(*id)).all(|job| job.name() == "new" && &*job.queue == "other"));
    assert_eq!(carry_out(&mut world, &names, purge()), [1]);
    assert!(world.disk.jobs.is_empty());
}

#[test]
fn so_does_a_command_on_one_array_of_many_elements() {
    let mut world = idle_world();
    let array = world.submit(&format!("array=0-{MANY}"));
    let ids = Vec::from_iter((1..=MANY as u32).map(|index| array.element(index)));
    assert_eq!(carry_out(&mut world, &[format!("{array}[1-{MANY}]")], rename("own")), NO_REFUSAL);
    assert_eq!(count_events(&world, |event| matches!(event, JobEvent::Altered { .. })), MANY);
    for (action, state) in [
        (Action::Hold(Holds::USER), "H"),
        (rename("new"), "H"),
        (Action::Release(Holds::USER), "Q"),
        (Action::Delete(Deletion::default()), "F"),
    ] {
        assert_eq!(carry_out(&mut world, &[format!("{array}[]")], action), NO_REFUSAL);
        assert_eq!(world.states(&ids), state.repeat(MANY));
    }
    assert!(ids.iter().all(|id| world.job(*id).name() == "new"));
    assert_eq!(count_events(&world, |event| matches!(event, JobEvent::Deleted { .. })), 1);
    assert_eq!(world.states(&[array]), "F");
}

#[test]
fn two_copies_of_a_command_that_take_turns_act_on_each_job_once() {
    let mut world = idle_world();
    let names = Vec::from_iter(submit_many(&mut world, "").iter().map(JobId::to_string));
    let token = world.token();
    let mut copies = [(); 2].map(|()| steps(token, &names, &Action::Delete(Deletion::default())));
    let replies = [0, 1, 0, 1].map(|turn| step(&mut world, &mut copies[turn]));
    assert_eq!(replies, [None, None, Some(Reply::Acted(Vec::new())), Some(Reply::Acted(Vec::new()))]);
    assert_eq!(count_events(&world, |event| matches!(event, JobEvent::Deleted { .. })), MANY);
}

#[test]
fn going_on_with_a_token_gives_no_right_that_the_caller_lacks() {
    let mut world = idle_world();
    let array = world.submit(&format!("array=1-{MANY}"));
    carry_out(&mut world, &[format!("{array}[1-{MANY}]")], rename("own"));
    world.act(array, Action::Hold(Holds::SYSTEM));
    let token = world.token();
    let names = [format!("{array}[]")];
    assert_eq!(step(&mut world, &mut steps(token, &names, &Action::Release(Holds::USER))), None);
    let reply = step(&mut world, &mut steps(token, &names, &Action::Release(Holds::SYSTEM)));
    assert!(matches!(&reply, Some(Reply::Acted(refused)) if refused[0].1.cause == Cause::Unauthorized), "{reply:?}");
    assert_eq!(world.states(&[array.element(MANY as u32)]), "H");
}

#[test]
fn what_hooks_have_allowed_outlasts_a_crash_and_holds_for_no_other_command() {
    let mut world = idle_world();
    let array = world.submit("array=1-600");
    let command = |name: &str, action| Command::Act { jobs: vec![JobRef::parse(name).unwrap()], action };
    assert_eq!(world.ask("anna", command(&format!("{array}[1-600]"), rename("own"))), Reply::Acted(Vec::new()));
    let name = format!("{array}[]");
    let token = world.token();
    let mut judged = caller("anna");
    judged.hook_edits = edits(Object::Job, "Job_Name=hooked");
    judged.seen_by_hooks = vec![world.job(array).into()];
    let mut first = Steps::new(judged, token, vec![JobRef::parse(&name).unwrap()], rename("new")).unwrap();
    while world.job(array).name() != "hooked" {
        assert_eq!(step(&mut world, &mut first), None);
    }
    world.crash();

    let mut anna = caller("anna");
    let Some(Reply::Unfinished(bookmark)) = world.core.earlier_reply(&anna, token) else { panic!("no bookmark") };
    for other in [command(&name, rename("other")), command("99[]", rename("new"))] {
        assert!(!bookmark.clone().recall_judgement(&mut anna, &other));
    }
    let repeat = command(&name, rename("new"));
    assert!(bookmark.recall_judgement(&mut anna, &repeat));
    assert_eq!(world.apply(Input::Command(anna, token, repeat)), Some(Reply::Acted(Vec::new())));
    assert!((1..=600).all(|index| world.job(array.element(index)).name() == "hooked"));
}

#[test]
fn a_large_deletion_starts_none_of_its_jobs_in_place_of_the_running_ones() {
    let mut world = World::new();
    let names = Vec::from_iter(submit_many(&mut world, "").iter().map(JobId::to_string));
    world.pass(1);
    let launched = world.launched.clone();
    let mut deletion = steps(world.token(), &names, &Action::Delete(Deletion { force: true, ..Deletion::default() }));
    while step(&mut world, &mut deletion).is_none() {
        world.pass(0);
    }
    assert!(!launched.is_empty() && world.launched == launched);
}

#[test]
fn nor_does_the_deletion_of_a_large_array_among_few_jobs() {
    for brackets in ["[]", ""] {
        let mut world = World::new();
        let first = world.submit("");
        let array = world.submit(&format!("array=0-{MANY}"));
        let last = world.submit(&format!("depend=afterany:{first}"));
        let jobs = vec![JobRef::parse(&format!("{array}[100-{MANY}]")).unwrap()];
        assert_eq!(world.ask("anna", Command::Act { jobs, action: rename("own") }), Reply::Acted(Vec::new()));
        world.pass(1);
        let launched = world.launched.clone();
        let names = [first.to_string(), format!("{array}{brackets}"), last.to_string()];
        let token = world.token();
        // Each step is a new copy's, which must find the same order.
        let action = Action::Delete(Deletion { force: true, ..Deletion::default() });
        while step(&mut world, &mut steps(token, &names, &action)).is_none() {
            world.pass(0);
        }
        assert!(!launched.is_empty() && world.launched == launched);
        assert_eq!(world.states(&[first, array, last]), "FFF");
    }
}

#[test]
fn a_deletion_of_one_step_keeps_the_order_of_its_command() {
    let mut world = idle_world();
    let [first, second, third] = [(); 3].map(|()| world.submit(""));
    let order = [second, first, third];
    world.events.clear();
    let names = [second, first, third, JobId::whole(999)].map(|id| id.to_string());
    let mut deletion = steps(world.token(), &names, &Action::Delete(Deletion::default()));
    assert!(matches!(step(&mut world, &mut deletion), Some(Reply::Acted(refused)) if refused.len() == 1));
    let ended = world.events.iter().filter_map(|event| match &event.subject {
        Subject::Job(job, JobEvent::Ended) => Some(job.id),
        _ => None,
    });
    assert_eq!(Vec::from_iter(ended), order);
}

#[test]
fn the_history_of_a_large_array_is_purged_a_window_at_a_time() {
    let mut world = idle_world();
    let array = world.submit("array=1-10000");
    world.act(array.element(5), Action::Delete(Deletion::default()));
    world.act(array, Action::Delete(Deletion::default()));
    let names = [format!("{array}[]")];
    assert_eq!(step(&mut world, &mut steps(Token(1, 1), &names, &purge())), None);
    assert_eq!(Vec::from_iter(world.disk.jobs.keys()), [&array]);
    assert_eq!(carry_out(&mut world, &names, purge()), NO_REFUSAL);
    assert!(world.disk.jobs.is_empty());
}

#[test]
fn the_jobs_of_a_deleted_reservation_end_in_steps_that_go_on_after_a_crash() {
    let mut world = idle_world();
    let queue = world.reserve("select=1", 600);
    let ids = submit_many(&mut world, &format!("queue={queue}"));
    let other = world.submit("");
    let mut out = Output::default();
    let input = Input::Command(caller("anna"), world.token(), Command::DeleteReservation(queue.to_string()));
    assert_eq!(world.core.handle(input, &world.disk, world.now, &mut out), Some(Reply::DONE));
    assert_eq!(world.core.advance(&world.disk, world.now, &mut out), 0);
    commit(&mut world, out);
    assert_eq!(
        world.job(ids[0]).end().unwrap().outcome,
        Outcome::Aborted(format!("its reservation {queue} was deleted"))
    );
    world.crash();
    assert_eq!((world.states(&ids), world.states(&[other])), ("F".repeat(MANY), "Q".into()));
    assert!(world.core.cluster().queue(&queue).is_err());
}

#[test]
fn a_step_has_few_refusals_by_a_reservation() {
    let mut world = idle_world();
    let queue = world.reserve("ncpus=1", 3600);
    let names = Vec::from_iter((0..100).map(|_| world.submit("select=1:ncpus=1 place=excl").to_string()));
    let mut moving = steps(world.token(), &names, &Action::Move(Some(queue.to_string())));
    assert_eq!(step(&mut world, &mut moving), None);
}
