//! Who may ask for what, and from where.

use crate::world::{World, caller, edits, submission};
use pawl_core::Input;
use pawl_model::access::Identity;
use pawl_model::attribute::Object;
use pawl_model::fault::Cause;
use pawl_model::id::JobId;
use pawl_model::message::{
    Action, Caller, Command, Deletion, Reply, ReservationChange, ReservationRequest, Shutdown, Verb,
};
use pawl_model::node::{Applicant, Key, MembershipChange, Roles};
use std::sync::Arc;

fn from_host(user: &str, host_roles: Roles) -> Caller {
    let own = caller(user);
    Caller { identity: Arc::new(Identity { host: "n2".into(), ..Identity::clone(&own.identity) }), host_roles, ..own }
}

fn booking(world: &World) -> Command {
    let times = vec![(world.now.unix + 600, world.now.unix + 1200)];
    Command::Reserve(Box::new(ReservationRequest {
        times,
        edits: edits(Object::Reservation, "ncpus=1"),
        ..ReservationRequest::default()
    }))
}

#[test]
fn each_command_is_allowed_to_exactly_those_in_its_row() {
    let callers = [
        ("node", from_host("admin", Roles::NODE)),
        ("user", caller("bert")),
        ("owner", caller("anna")),
        ("operator", caller("olga")),
        ("manager-on-a-submit-host", from_host("admin", Roles::SUBMIT)),
        ("manager", caller("admin")),
    ];
    let job = |number| JobId::whole(number).into();
    let commands = [
        submission(""),
        Command::Act { jobs: vec![job(1)], action: Action::Delete(Deletion::default()) },
        Command::Swap(job(1), job(2)),
        Command::Manage {
            verb: Verb::Set,
            object: Object::Server,
            name: String::new(),
            edits: edits(Object::Server, "comment=x"),
        },
        booking(&World::new()),
        Command::AlterReservation(Box::new(ReservationChange {
            name: "R3".into(),
            duration: Some(60),
            ..ReservationChange::default()
        })),
        Command::DeleteReservation("R3".into()),
        Command::ChangeMembership(MembershipChange::RevokeInvitations),
        Command::Shutdown(Shutdown::Quick),
        Command::SetUsage(None),
        Command::SetUsageOf("default".into(), None),
        Command::Import(Vec::new()),
        Command::ImportHook(
            "pbs_cgroups".into(),
            pawl_model::site::HookContent::Config(b"{}".to_vec().into(), "json".into()),
        ),
    ];
    for command in commands {
        // With no catch-all, a new command does not compile until it has its row.
        let expected = match command {
            Command::Submit(_) | Command::Reserve(_) => "user owner operator manager-on-a-submit-host manager",
            Command::Act { .. } | Command::Swap(..) | Command::AlterReservation(_) | Command::DeleteReservation(_) => {
                "owner operator manager"
            }
            Command::Manage { .. } | Command::Shutdown(_) => "operator manager",
            Command::ChangeMembership(_)
            | Command::SetUsage(_)
            | Command::SetUsageOf(..)
            | Command::Import(_)
            | Command::ImportHook(..) => "manager",
        };
        let is_allowed = |(_, caller): &&(&str, Caller)| {
            let mut world = World::new();
            world.manage(Verb::Set, Object::Server, "", "operators=olga@* scheduling=false");
            (0..2).for_each(|_| drop(world.ask("anna", submission(""))));
            world.ask("anna", booking(&world));
            let token = world.token();
            match world.apply(Input::Command(caller.clone(), token, command.clone())).unwrap() {
                Reply::Acted(faults) => faults.is_empty(),
                reply => !matches!(reply, Reply::Refused(_)),
            }
        };
        let allowed: Vec<_> = callers.iter().filter(is_allowed).map(|(name, _)| *name).collect();
        assert_eq!(allowed.join(" "), expected, "{command:?}");
    }
}

#[test]
fn a_token_outlives_a_crash_but_neither_its_use_nor_its_time() {
    let mut world = World::new();
    for (secret, is_reusable) in [(1, false), (2, true)] {
        let invitation =
            MembershipChange::Invite { digest: Key([secret; 32]), roles: Roles::NODE, seconds: 60, is_reusable };
        world.ask("admin", Command::ChangeMembership(invitation));
    }
    world.crash();
    let mut join = |host: u8, secret: u8, after: u64| {
        world.pass(after);
        let applicant =
            Applicant { name: format!("h{host}").into(), key: Key([host; 32]), address: [10, 0, 0, host].into() };
        match world.apply(Input::Application(applicant, Some(Key([secret; 32])))) {
            Some(Reply::Refused(fault)) => Err(fault.cause),
            reply => Ok(reply == Some(Reply::Enrolled(Some(format!("h{host}").into())))),
        }
    };
    // The first host asks twice, as after a lost reply.
    let answers = [join(1, 1, 0), join(1, 1, 0), join(2, 1, 0), join(2, 2, 0), join(3, 2, 59), join(4, 2, 1)];
    assert_eq!(answers, [Ok(true), Ok(true), Err(Cause::BadHost), Ok(true), Ok(true), Err(Cause::BadHost)]);
}
