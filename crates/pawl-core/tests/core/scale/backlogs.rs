//! The scheduler's choices behind more jobs than one pass sorts, and among jobs that all differ.

use crate::world::World;
use pawl_model::attribute::{Edit, Object};
use pawl_model::id::JobId;
use pawl_model::message::{Command, Reply, Verb};

const BEYOND_WINDOW: usize = 2100;

/// Submits while the scheduler is off, so that one pass meets all the jobs.
fn at_once<T>(world: &mut World, submit: impl FnOnce(&mut World) -> T) -> T {
    world.checks_every_step = false;
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    let submitted = submit(world);
    world.manage(Verb::Set, Object::Server, "", "scheduling=true");
    world.core.cluster().self_check();
    submitted
}

fn running(world: &World) -> Vec<JobId> {
    let mut jobs = Vec::from_iter(world.scripts().iter().map(|run| run.job));
    jobs.sort();
    jobs
}

#[test]
fn the_one_short_job_backfills_from_behind_long_ones_that_all_differ() {
    let mut world = World::new();
    let first = world.submit("walltime=1:00:00");
    world.submit("select=2:ncpus=4 walltime=1:00:00");
    let short = at_once(&mut world, |world| {
        for job in 0..BEYOND_WINDOW {
            world.submit(&format!("Account_Name=a{job} mem={}kb walltime={}", 1_000_000 + job, 7200 + job));
        }
        world.submit("Account_Name=last mem=1000500kb walltime=30:00")
    });
    assert_eq!(running(&world), [first, short]);
}

#[test]
fn a_job_starts_from_behind_many_accounts_that_a_limit_holds_back() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_run=[p:full=0]");
    let free = at_once(&mut world, |world| {
        for job in 0..BEYOND_WINDOW {
            world.submit(&format!("Account_Name=a{job} project=full walltime=60"));
        }
        world.submit("project=other walltime=600")
    });
    assert_eq!(running(&world), [free]);
}

#[test]
fn fair_share_finds_the_light_user_behind_the_many_accounts_of_a_heavy_one() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Scheduler, "", "fair_share=true");
    let first = world.submit("select=2:ncpus=4");
    world.pass(100);
    let light = at_once(&mut world, |world| {
        for job in 0..BEYOND_WINDOW {
            world.submit(&format!("Account_Name=a{job} select=2:ncpus=4"));
        }
        world.submit_as("bert", "select=2:ncpus=4")
    });
    world.exit(first, 0);
    assert_eq!(running(&world), [light]);
}

#[test]
fn jobs_of_many_users_accounts_and_queues_start_in_order_of_arrival() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut world = World::new();
    world.manage(Verb::Create, Object::Queue, "other", "queue_type=execution enabled=true started=true");
    let jobs = at_once(&mut world, |world| {
        Vec::from_iter((0..120).map(|_| {
            let queue = if rng.bool() { "workq" } else { "other" };
            let words = format!("queue={queue} Account_Name=a{} mem={}kb", rng.u8(..30), rng.u32(1000..9000));
            world.submit_as(&format!("u{}", rng.u8(..4)), &words)
        }))
    });
    world.checks_every_step = true;
    for window in jobs.windows(8) {
        assert_eq!(running(&world), window);
        world.exit(window[0], 0);
    }
}

#[test]
fn of_two_jobs_that_ask_for_nearly_the_same_the_one_that_fits_starts() {
    let mut world = World::new();
    for node in ["n1", "n2"] {
        world.manage(Verb::Set, Object::Node, node, "resources_available.mem=1030mb resources_available.vmem=1030mb");
    }
    let fitting = at_once(&mut world, |world| {
        for too_much in 1031..1060 {
            world.submit(&format!("select=1:mem={too_much}mb"));
            world.submit(&format!("select=1:vmem={too_much}mb"));
        }
        [world.submit("select=1:mem=1030mb"), world.submit("select=1:vmem=1029mb")]
    });
    assert_eq!(running(&world), fitting);
}

#[test]
fn a_smaller_job_starts_in_what_a_limit_leaves() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_run_res.ncpus=[u:PBS_GENERIC=3]");
    let jobs =
        at_once(&mut world, |world| ["ncpus=2", "ncpus=2", "ncpus=1", "ncpus=1"].map(|words| world.submit(words)));
    assert_eq!(world.states(&jobs), "RQRQ");
}

#[test]
fn the_one_job_that_fits_starts_from_behind_many_that_are_a_little_larger() {
    let mut world = World::new();
    for node in ["n1", "n2"] {
        world.manage(Verb::Set, Object::Node, node, "resources_available.mem=1030mb");
    }
    let fitting = at_once(&mut world, |world| {
        for _ in 0..BEYOND_WINDOW {
            world.submit("select=1:mem=1050mb walltime=60");
        }
        world.submit("select=1:mem=1030mb walltime=60")
    });
    assert_eq!(running(&world), [fitting]);
}

#[test]
fn the_learned_policy_backfills_the_narrower_job_first_also_from_a_later_queue() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Scheduler, "", "policy=learned");
    world.manage(Verb::Create, Object::Queue, "high", "queue_type=e Priority=10 enabled=t started=t");
    world.submit("ncpus=4 walltime=1:00:00");
    let jobs = at_once(&mut world, |world| {
        ["queue=high select=2:ncpus=4", "ncpus=4", "ncpus=1"]
            .map(|words| world.submit(&format!("{words} walltime=600")))
    });
    assert_eq!(world.states(&jobs), "QQR");
}

#[test]
fn a_wide_job_keeps_its_turn_behind_many_accounts_that_a_limit_holds_back() {
    for projects in [1, BEYOND_WINDOW] {
        let mut world = World::new();
        world.manage(Verb::Set, Object::Scheduler, "", "policy=fcfs");
        world.manage(Verb::Set, Object::Server, "", "max_run=[p:PBS_GENERIC=0],[p:free=9]");
        let first = world.submit("project=free walltime=600");
        let wide = at_once(&mut world, |world| {
            for job in 0..BEYOND_WINDOW {
                world.submit(&format!("Account_Name=a{job} project=p{} walltime=60", job % projects));
            }
            let wide = world.submit("project=free select=2:ncpus=4 walltime=600");
            world.submit_as("bert", "project=free walltime=10");
            wide
        });
        assert_eq!(running(&world), [first]);
        world.exit(first, 0);
        assert_eq!(running(&world), [wide]);
    }
}

#[test]
fn a_formula_finds_the_best_job_at_the_end_of_a_long_backlog() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "job_sort_formula=walltime+eligible_time");
    let longest = at_once(&mut world, |world| {
        let jobs = (0..BEYOND_WINDOW).map(|job| world.submit(&format!("select=2:ncpus=4 walltime={}", 60 + job)));
        jobs.fold(JobId::FIRST, JobId::max)
    });
    assert_eq!(running(&world), [longest]);
}

#[test]
fn under_a_formula_a_job_within_a_soft_limit_passes_its_owners_job_that_is_over_it() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "job_sort_formula=ncpus max_run_res_soft.ncpus=[u:PBS_GENERIC=4]");
    let jobs = at_once(&mut world, |world| ["select=2:ncpus=4", "ncpus=1"].map(|words| world.submit(words)));
    assert_eq!(world.states(&jobs), "QR");
}

#[test]
fn a_job_within_a_soft_limit_passes_several_that_are_over_it_in_a_long_backlog() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "job_sort_formula=ncpus max_run_res_soft.ncpus=[u:PBS_GENERIC=4]");
    let small = at_once(&mut world, |world| {
        for job in 0..BEYOND_WINDOW {
            world.submit_as(&format!("u{}", job / 3), "select=2:ncpus=4");
        }
        for _ in 0..5 {
            world.submit("select=2:ncpus=4");
        }
        world.submit("ncpus=1")
    });
    assert_eq!(running(&world), [small]);
}

#[test]
fn fair_share_finds_the_light_project_behind_those_of_a_user_at_a_limit() {
    let mut world = World::new();
    world.manage(Verb::Set, Object::Server, "", "max_run=[u:anna=0]");
    world.manage(Verb::Set, Object::Scheduler, "", "fair_share=true fairshare_entity=project");
    let light = at_once(&mut world, |world| {
        for (project, usage) in [("heavy", 9000), ("light", 1000)] {
            assert_eq!(world.ask("admin", Command::SetUsage(Some((project.into(), usage)))), Reply::DONE);
        }
        for job in 0..20 {
            world.submit(&format!("project=p{job}"));
        }
        for job in 0..BEYOND_WINDOW {
            world.submit_as("bert", &format!("Account_Name=a{job} project=heavy select=2:ncpus=4"));
        }
        world.submit_as("bert", "project=light select=2:ncpus=4")
    });
    assert_eq!(running(&world), [light]);
}

#[test]
fn the_time_that_a_job_has_waited_counts_as_the_formula_or_the_sort_key_says() {
    for (name, value, minutes, expected) in [
        ("job_sort_formula", "ncpus + eligible_time / 60", 8, "RQ"),
        ("job_sort_formula", "ncpus + eligible_time / 60", 6, "QR"),
        ("job_sort_key", "eligible_time HIGH, ncpus HIGH", 1, "RQ"),
        ("job_sort_key", "eligible_time LOW", 1, "QR"),
    ] {
        let mut world = World::new();
        let edits = vec![Edit::set(name, value)];
        let command = Command::Manage { verb: Verb::Set, object: Object::Scheduler, name: String::new(), edits };
        assert_eq!(world.ask("admin", command), Reply::DONE);
        let jobs = at_once(&mut world, |world| {
            let older = world.submit("ncpus=1");
            world.pass(60 * minutes);
            [older, world.submit("select=2:ncpus=4")]
        });
        assert_eq!(world.states(&jobs), expected, "{value}, {minutes} minutes");
    }
}

/// The listed order comes from ranking every job, and a pass ranks only those that its indexes put first.
#[test]
fn under_every_policy_the_job_that_is_listed_first_starts() {
    let policies: [&[(&str, &str)]; 8] = [
        &[("fair_share", "true")],
        &[("fair_share", "true"), ("fairshare_entity", "account,user"), ("fairshare_shares", "[u:u0=3],[u:u1=0]")],
        &[("fair_share", "true"), ("fairshare_entity", "project"), ("job_sort_key", "walltime LOW")],
        &[("fair_share", "true"), ("policy", "learned")],
        &[("fair_share", "true"), ("job_sort_formula", "walltime // 500")],
        &[("job_sort_formula", "walltime - eligible_time / 3 + 7 * queue_priority + job_priority")],
        &[("job_sort_formula", "900 * fairshare_factor + walltime"), ("fairshare_entity", "account")],
        &[("job_sort_formula", "walltime / 900 - sqrt(fairshare_tree_usage)"), ("job_sort_key", "eligible_time LOW")],
    ];
    for (seed, policy) in (1..).zip(policies) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut world = World::new();
        world.manage(Verb::Create, Object::Queue, "other", "queue_type=execution enabled=true started=true");
        world.manage(Verb::Set, Object::Server, "", "max_run=[u:u2=0]");
        world.manage(Verb::Set, Object::Scheduler, "", "fairshare_decay_time=2000");
        world.checks_every_step = false;
        let mut current = world.submit("select=2:ncpus=4");
        for step in 0..100 {
            // The policy arrives when jobs already wait.
            if step == 10 {
                let edits = policy.iter().map(|(name, value)| Edit::set(name, *value)).collect();
                let command =
                    Command::Manage { verb: Verb::Set, object: Object::Scheduler, name: String::new(), edits };
                assert_eq!(world.ask("admin", command), Reply::DONE);
            }
            if step < 50 {
                for user in [rng.u8(..6), rng.u8(3..6), rng.u8(3..6)] {
                    let queue = if rng.bool() { "workq" } else { "other" };
                    let payer = format!("Account_Name=a{} project=p{}", rng.u8(..4), rng.u8(..12));
                    let size = format!("select=2:ncpus=4 walltime={}", rng.u32(500..2000));
                    world.submit_as(&format!("u{user}"), &format!("queue={queue} {payer} {size}"));
                }
            }
            world.pass(rng.u64(..300));
            world.manage(Verb::Set, Object::Server, "", "scheduling=false");
            world.exit(current, 0);
            let listed = world.read(|reader| reader.queue_order());
            current = listed.iter().map(|job| job.job).find(|id| &*world.job(*id).owner.user != "u2").unwrap();
            world.manage(Verb::Set, Object::Server, "", "scheduling=true");
            assert_eq!(running(&world), [current], "{policy:?} at step {step}");
            world.core.cluster().self_check();
        }
    }
}
