//! What the scheduler promises under any workload. Each test tries many seeds.

use crate::world::{NODES, World};
use fastrand::Rng;
use pawl_model::attribute::Object;
use pawl_model::id::JobId;
use pawl_model::job::{Job, Stage};
use pawl_model::message::Verb;

/// Lets time pass, ending each job at its walltime, and some sooner.
fn tick(world: &mut World, rng: &mut Rng, seconds: u64) {
    world.pass(seconds);
    for run in world.scripts() {
        let job = world.job(run.job);
        let Some(ran) = job
            .running()
            .filter(|_| job.stage() == Stage::Running)
            .map(|run| world.now.unix - run.started - run.paused)
        else {
            continue;
        };
        if world.scripts().contains(&run)
            && (job.walltime().is_some_and(|limit| ran >= limit as i64) || rng.u8(..8) == 0)
        {
            world.end_run(run, 0);
        }
    }
}

fn with_stock() -> World {
    let mut world = World::new();
    world.manage(Verb::Create, Object::Resource, "licence", "type=long flag=q");
    world.manage(Verb::Set, Object::Server, "", "resources_available.licence=3");
    NODES.iter().for_each(|node| {
        world.manage(Verb::Set, Object::Node, node, "resources_available.mem=8gb resources_available.ngpus=2")
    });
    world
}

fn small_request(rng: &mut Rng) -> String {
    let shape = rng.choice([
        "ncpus=1",
        "ncpus=2",
        "ncpus=1 mem=5gb",
        "ncpus=1 ngpus=1",
        "ncpus=1 licence=1",
        "select=2:ncpus=1 place=scatter",
        "ncpus=1 licence=2",
    ]);
    format!("{} walltime={}", shape.unwrap(), 10 * rng.u64(1..12))
}

#[test]
fn the_reserved_start_never_slips_under_a_stream_of_small_jobs() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut world = with_stock();
        (0..6).for_each(|_| {
            let job = world.submit(&small_request(&mut rng));
            if world.states(&[job]) == "Q" {
                world.act(job, pawl_model::message::Action::Delete(Default::default()));
            }
        });
        let wide = [
            "select=2:ncpus=4",
            "select=1:ncpus=3 place=excl",
            "select=2:ncpus=1:ngpus=2",
            "ncpus=1 licence=3",
            "select=2:ncpus=1:mem=8gb",
        ][seed as usize % 5];
        let wide = world.submit(&format!("{wide} walltime=100"));
        let mut promised = i64::MAX;
        while world.states(&[wide]) == "Q" {
            let estimate = world.why(wide).view.estimate.unwrap();
            assert!(world.now.unix <= estimate && estimate <= promised, "seed {seed}: {estimate} after {promised}");
            promised = estimate;
            (0..2).for_each(|_| {
                world.submit_as("bert", &small_request(&mut rng));
            });
            tick(&mut world, &mut rng, 10);
        }
        assert!(world.job(wide).last_run().unwrap().started <= promised, "seed {seed}");
    }
}

fn check_amounts(world: &World, seed: u64) {
    let active: Vec<&Job> =
        world.disk.jobs.values().map(|job| &**job).filter(|job| job.stage() == Stage::Running).collect();
    let held = |resource, which: &dyn Fn(&Job) -> bool| {
        active.iter().filter(|job| which(job)).filter_map(|job| job.spec.demand.totals().amount(resource)).sum::<u64>()
    };
    assert!(held("licence", &|_| true) <= 3, "seed {seed}");
    assert!(held("ncpus", &|job| job.spec.demand.extras().qos.is_some()) <= 3, "seed {seed}");
    assert!(active.iter().filter(|job| *job.owner.user == *"bert").count() <= 3, "seed {seed}");
    for view in world.read(|reader| reader.nodes()) {
        for resource in ["ncpus", "mem", "ngpus"] {
            let holders = view.tenants.iter().filter(|tenant| !tenant.is_suspended() || resource == "ngpus");
            assert!(
                holders.filter_map(|tenant| tenant.takes.amount(resource)).sum::<u64>() <= view.node.capacity(resource),
                "seed {seed}: {resource}"
            );
        }
    }
}

#[test]
fn under_any_policy_nothing_is_overcommitted_no_limit_is_passed_and_every_job_runs() {
    let policies = [
        "policy=easy",
        "policy=learned",
        "policy=fcfs",
        "fair_share=true node_allocation=spread",
        "job_sort_formula=ncpus-walltime+eligible_time preempt_order=R",
        "xfactorweight=1 node_allocation=pack preempt_order=SRD",
        "preempt_prio=express_queue,normal_jobs,server_softlimits,fairshare",
    ];
    for seed in 0..42 {
        let mut rng = Rng::with_seed(seed);
        let mut world = with_stock();
        world.manage(Verb::Set, Object::Scheduler, "", policies[seed as usize % policies.len()]);
        world.manage(
            Verb::Set,
            Object::Server,
            "",
            &format!("max_run=[u:bert=3] max_run_soft=[u:anna=2] backfill_depth={}", rng.u8(..4)),
        );
        world.manage(Verb::Create, Object::Qos, "fast", "Priority=5 preemptor=true max_run_res.ncpus=[o:PBS_ALL=3]");
        world.manage(Verb::Create, Object::Queue, "express", "queue_type=e Priority=200 enabled=t started=t");
        let mut jobs: Vec<JobId> = Vec::new();
        for step in 0..2000 {
            for _ in 0..if step < 25 { rng.u8(..4) } else { 0 } {
                let extra = rng.choice(["", "", "", "queue=express", "qos=fast", "flags=preemptee"]).unwrap();
                let words = match rng.u8(..8) {
                    0 => "select=2:ncpus=4 walltime=50".into(),
                    1 => "ncpus=2".into(),
                    2 => "min_walltime=10 max_walltime=90".into(),
                    _ => format!("{} {extra}", small_request(&mut rng)),
                };
                jobs.push(world.submit_as(rng.choice(["anna", "bert", "cleo"]).unwrap(), &words));
                check_amounts(&world, seed);
            }
            tick(&mut world, &mut rng, 10);
            check_amounts(&world, seed);
            jobs.retain(|id| world.job(*id).end().is_none_or(|end| end.run.is_none()));
            assert!(
                jobs.iter().all(|id| !world.job(*id).is_eligible() || world.wait(*id).is_some()),
                "seed {seed}: a job waits for no reason"
            );
            if jobs.is_empty() && step >= 25 {
                break;
            }
        }
        assert_eq!(jobs, [], "seed {seed}");
    }
}
