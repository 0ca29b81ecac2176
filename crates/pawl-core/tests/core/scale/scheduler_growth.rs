//! The scheduler's work does not grow with the number of waiting jobs that all differ, or with that of reservations.

use super::growth::{assert_flat, assert_flat_at, end_a_job};
use crate::world::{Agent, NODES, World, edits};
use pawl_model::attribute::{Edit, Object};
use pawl_model::message::{Command, Reply, ReservationRequest, Verb};

/// Where no index has the jobs in order, the work grows until there are as many as one pass sorts.
const BEYOND_WINDOW: [usize; 2] = [2000, 6000];

/// `job` gives the user and the words of each. They are submitted while the scheduler is off.
fn backlog(world: &mut World, size: usize, job: impl Fn(usize) -> (String, String)) {
    world.manage(Verb::Set, Object::Server, "", "scheduling=false");
    for (user, words) in (0..size).map(job) {
        world.submit_as(&user, &words);
    }
    world.manage(Verb::Set, Object::Server, "", "scheduling=true");
}

fn of_one_user(job: usize) -> (String, String) {
    let sizes = format!("mem={}kb walltime={}", 1_000_000 + job, 7200 + job);
    ("anna".into(), format!("Account_Name=a{job} project=p{job} {sizes}"))
}

fn of_many_users(job: usize) -> (String, String) {
    (format!("u{job}"), of_one_user(job).1)
}

fn run_jobs(world: &mut World, _: usize) {
    end_a_job(world);
}

#[test]
fn a_job_runs_of_many_that_all_differ() {
    for job in [of_one_user, of_many_users] {
        assert_flat(|world, size| {
            backlog(world, size, job);
            run_jobs
        });
    }
}

#[test]
fn a_job_runs_under_limits_and_fair_share() {
    for (limit, entity) in [("max_run", "user"), ("max_run_res.ncpus", "account")] {
        assert_flat(|world, size| {
            world.manage(Verb::Set, Object::Server, "", &format!("{limit}=[u:PBS_GENERIC=2]"));
            world.manage(Verb::Set, Object::Scheduler, "", &format!("fair_share=true fairshare_entity={entity}"));
            backlog(world, size, of_one_user);
            run_jobs
        });
    }
}

/// Gives usage to so many members of the lowest level, the later ones less.
fn past_usage(world: &mut World, prefix: &str, size: usize) {
    for member in 0..size {
        let usage = (format!("{prefix}{member}"), 1000 * (size - member) as u64);
        assert_eq!(world.ask("admin", Command::SetUsage(Some(usage))), Reply::DONE);
    }
}

#[test]
fn a_job_runs_by_fair_share_among_members_that_all_have_usage() {
    let cases: [(_, _, fn(_) -> _); 3] =
        [("user", "u", of_many_users), ("account", "a", of_many_users), ("project", "p", of_one_user)];
    for (entity, prefix, job) in cases {
        assert_flat(|world, size| {
            world.manage(Verb::Set, Object::Scheduler, "", &format!("fair_share=true fairshare_entity={entity}"));
            past_usage(world, prefix, size);
            backlog(world, size, job);
            run_jobs
        });
    }
}

#[test]
fn a_job_runs_by_fair_share_behind_the_projects_of_a_user_at_a_limit() {
    assert_flat(|world, size| {
        world.manage(Verb::Set, Object::Server, "", "max_run=[u:anna=0]");
        world.manage(Verb::Set, Object::Scheduler, "", "fair_share=true fairshare_entity=project");
        past_usage(world, "q", size);
        backlog(world, 50, of_one_user);
        backlog(world, size, |job| (format!("u{}", job % 10), format!("project=q{job}")));
        run_jobs
    });
}

#[test]
fn a_job_runs_by_a_formula_or_by_sort_keys() {
    let policies = [
        Edit::set("job_sort_formula", "100 * fairshare_factor + walltime / 3600"),
        Edit::set("job_sort_formula", "queue_priority + sqrt(mem) / ncpus + eligible_time / 600"),
        Edit::set("job_sort_key", "ncpus HIGH, walltime HIGH"),
    ];
    for policy in policies {
        for job in [of_one_user, of_many_users] {
            assert_flat(|world, size| {
                world.manage(Verb::Set, Object::Server, "", "max_run=[u:PBS_GENERIC=6]");
                let edits = vec![policy.clone(), Edit::set("fairshare_entity", "project")];
                let command =
                    Command::Manage { verb: Verb::Set, object: Object::Scheduler, name: String::new(), edits };
                assert_eq!(world.ask("admin", command), Reply::DONE);
                backlog(world, size, job);
                run_jobs
            });
        }
    }
}

#[test]
fn a_priority_is_given_that_the_formula_does_not_name() {
    assert_flat(|world, size| {
        world.manage(Verb::Set, Object::Server, "", "job_sort_formula=walltime");
        backlog(world, size, of_one_user);
        |world: &mut World, done: usize| {
            world.manage(Verb::Set, Object::Scheduler, "", &format!("credential_priority=[u:anna={done}]"));
        }
    });
}

#[test]
fn a_job_runs_by_a_formula_with_fair_share_among_members_at_their_targets() {
    assert_flat_at(BEYOND_WINDOW, |world, size| {
        world.manage(Verb::Set, Object::Server, "", "job_sort_formula=100*fairshare_factor+walltime/3600");
        world.manage(Verb::Set, Object::Scheduler, "", "fairshare_entity=user");
        for user in 0..size {
            assert_eq!(world.ask("admin", Command::SetUsage(Some((format!("u{user}"), 1_000_000)))), Reply::DONE);
        }
        backlog(world, size, of_many_users);
        run_jobs
    });
}

#[test]
fn a_job_runs_by_its_expansion_factor() {
    assert_flat_at(BEYOND_WINDOW, |world, size| {
        world.manage(Verb::Set, Object::Server, "", "job_sort_formula=xfactor");
        backlog(world, size, of_one_user);
        run_jobs
    });
}

#[test]
fn a_job_arrives_while_nodes_drain_for_a_wide_one() {
    assert_flat(|world, size| {
        world.submit("walltime=1:00:00");
        world.submit("select=2:ncpus=4 walltime=1:00:00");
        backlog(world, size, of_one_user);
        |world: &mut World, _| {
            world.submit("walltime=5:00:00");
            assert_eq!(world.scripts().len(), 1);
        }
    });
}

/// Eighty amounts from 8 to 7,680, of which no two count as about the same.
fn amount(step: usize) -> usize {
    (8 + step % 8) << (step / 8 % 10)
}

fn of_two_chunks(job: usize) -> String {
    format!("select=1:ncpus=1:mem={}kb+1:ncpus=1:mem={}kb", amount(job), amount(job / 80))
}

fn of_several_resources(job: usize) -> String {
    format!("select=1:ncpus=1:mem={}kb:scratch={}:vmem={}mb", amount(job), 1 + job / 80 % 10, amount(job / 800))
}

fn stock_nodes(world: &mut World) {
    world.manage(Verb::Create, Object::Resource, "scratch", "type=long flag=nh");
    world.manage(Verb::Create, Object::Resource, "rack", "type=string flag=h");
    for node in NODES {
        for stock in ["mem=2048gb", "vmem=4096gb", "scratch=100", "ngpus=2", "rack=r15x"] {
            world.manage(Verb::Set, Object::Node, node, &format!("resources_available.{stock}"));
        }
    }
}

#[test]
fn a_job_runs_of_many_that_are_each_a_class() {
    for request in [of_two_chunks, of_several_resources] {
        assert_flat(|world, size| {
            stock_nodes(world);
            backlog(world, size, |job| ("anna".into(), request(job)));
            run_jobs
        });
    }
}

#[test]
fn a_job_runs_under_a_limit_and_by_its_expansion_factor_of_many_that_are_each_a_class() {
    assert_flat_at(BEYOND_WINDOW, |world, size| {
        stock_nodes(world);
        world.manage(Verb::Set, Object::Server, "", "job_sort_formula=xfactor max_run=[u:PBS_GENERIC=2]");
        backlog(world, size, |job| ("anna".into(), format!("{} walltime=600", of_two_chunks(job))));
        run_jobs
    });
}

/// Of the jobs `ahead` only the first starts, and none of the backlog can.
#[track_caller]
fn assert_arrivals_are_flat(ahead: &[&str], request: impl Fn(usize) -> String) {
    assert_flat(|world, size| {
        stock_nodes(world);
        for words in ahead {
            world.submit(words);
        }
        backlog(world, size, |job| ("anna".into(), request(job)));
        let words = request(0);
        move |world: &mut World, _| {
            world.submit(&words);
            assert_eq!(world.scripts().len(), 1);
        }
    });
}

#[test]
fn a_job_arrives_while_nodes_drain_before_many_classes() {
    for request in [of_two_chunks, of_several_resources] {
        let ahead = ["walltime=1:00:00", "select=2:ncpus=4 walltime=1:00:00"];
        assert_arrivals_are_flat(&ahead, |job| format!("{} walltime={}", request(job), 7200 + job));
    }
}

#[test]
fn a_job_arrives_behind_many_classes_that_lack_one_resource_or_another() {
    let ahead = ["select=2:ncpus=1:mem=2047gb:scratch=90:ngpus=1 place=scatter walltime=1:00:00"];
    assert_arrivals_are_flat(&ahead, |job| {
        let memory = amount(job / 3);
        let width = 1 + job / 3 % 3;
        let scratch = 1 + job / 720;
        match job % 3 {
            0 => format!("select={width}:ncpus=1:mem={memory}kb:scratch={}", 10 + scratch),
            1 => format!("select=1:ncpus={width}:mem={}mb:scratch={scratch}", 256 * memory),
            _ => format!("select=1:ncpus={width}:mem={memory}kb:ngpus=2:scratch={scratch}"),
        }
    });
}

#[test]
fn a_job_arrives_behind_many_that_each_need_another_value_of_a_string() {
    assert_arrivals_are_flat(&["walltime=1:00:00"], |job| format!("select=1:ncpus=1:rack=r{job}"));
    assert_arrivals_are_flat(&["walltime=1:00:00"], |job| format!("select=1:ncpus=1:host=n{}", 3 + job));
}

/// Their class fits, so each pass steps over as many of them as it may.
#[test]
fn a_job_arrives_behind_many_that_are_a_little_too_large() {
    assert_flat_at([600, 3000], |world, size| {
        for node in NODES {
            world.manage(Verb::Set, Object::Node, node, "resources_available.mem=1030mb");
        }
        backlog(world, size, |_| ("anna".into(), "select=1:mem=1050mb walltime=60".into()));
        |world: &mut World, _| {
            world.submit("select=1:mem=1050mb walltime=60");
            assert!(world.scripts().is_empty());
        }
    });
}

/// For five minutes in each of these hours from now.
fn reserve(world: &mut World, words: &str, hours: std::ops::Range<usize>) {
    let starts = hours.map(|hour| world.now.unix + 3600 * (2 + hour as i64));
    let times = starts.map(|start| (start, start + 300)).collect();
    let request = ReservationRequest { times, edits: edits(Object::Reservation, words), ..Default::default() };
    let reply = world.ask("admin", Command::Reserve(Box::new(request)));
    assert!(matches!(reply, Reply::Reserved { denied: None, .. }), "{reply:?}");
}

#[test]
fn a_job_with_no_walltime_runs_beside_a_standing_reservation() {
    assert_flat_at([100, 1000], |world, size| {
        reserve(world, "ncpus=1", 0..size);
        world.submit("array=1-100");
        run_jobs
    });
}

#[test]
fn a_job_runs_and_a_reservation_is_made_beside_many_reservations() {
    assert_flat_at([100, 1000], |world, size| {
        for hour in 0..size {
            reserve(world, &format!("select=1:ncpus=1:mem={}mb", 1 + hour), hour..hour + 1);
        }
        world.submit("array=1-100 walltime=9000:00:00");
        move |world: &mut World, done| {
            end_a_job(world);
            reserve(world, "ncpus=1", size + done..size + done + 1);
        }
    });
}

#[test]
fn a_job_runs_while_a_wide_reservation_lacks_nodes() {
    assert_flat_at([20, 200], |world, size| {
        world.manage(Verb::Set, Object::Node, "n1", "resv_enable=false");
        for node in 3..=size {
            let name = format!("nx{node}");
            world.agents.insert(name.as_str().into(), Agent::default());
            world.connect(&name);
        }
        reserve(world, &format!("select={}:ncpus=4", size - 1), 0..1);
        world.manage(Verb::Set, Object::Node, "n2", "state=offline");
        world.submit("array=1-100 select=1:ncpus=4:host=n1");
        run_jobs
    });
}
