//! A job that says which jobs it may preempt.

use super::preempting_by;
use crate::world::submission;
use pawl_model::attribute::Object;
use pawl_model::message::{Reply, Verb};

#[test]
fn a_job_preempts_only_its_targets() {
    for (targets, is_enabled, expected) in [
        ("queue=low", true, "SRR"),
        ("queue=later,Resource_List.walltime=1:00", true, "SRR"),
        ("queue=workq", true, "RSR"),
        ("Resource_List.ncpus=3", true, "RRQ"),
        ("None", true, "RRQ"),
        ("None", false, "RSR"),
    ] {
        let mut world = preempting_by("S");
        world.manage(Verb::Set, Object::Scheduler, "", &format!("preempt_targets_enable={is_enabled}"));
        world.manage(Verb::Create, Object::Queue, "low", "queue_type=e enabled=t started=t");
        let low = world.submit("queue=low ncpus=4 walltime=60");
        let usual = world.submit("ncpus=4");
        let express = world.submit(&format!("queue=express ncpus=4 preempt_targets={targets}"));
        assert_eq!(world.states(&[low, usual, express]), expected, "{targets}");
    }
}

#[test]
fn a_job_without_targets_is_not_held_back_by_one_that_has_some() {
    let mut world = preempting_by("S");
    world.manage(Verb::Set, Object::Server, "", "backfill_depth=0");
    world.submit("select=2:ncpus=4");
    let jobs = [
        world.submit("queue=express select=2:ncpus=4 preempt_targets=NONE"),
        world.submit("queue=express select=2:ncpus=4"),
    ];
    assert_eq!(world.states(&jobs), "QR");
}

#[test]
fn targets_that_could_match_nothing_are_refused() {
    let mut world = preempting_by("S");
    for targets in ["workq", "queue=", "NONE,queue=workq", "Resource_List.nothing=1", "Resource_List.ncpus=many"] {
        let reply = world.ask("anna", submission(&format!("preempt_targets={targets}")));
        assert!(matches!(reply, Reply::Refused(_)), "{targets}");
    }
}
