//! `kill -9` of the daemons.

use crate::site::{AWAIT_GO, Site, eventually, kill_daemon};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

#[test]
fn five_hundred_jobs_each_run_once_while_the_daemons_are_killed() {
    const JOBS: usize = 500;
    let site = Site::up();
    let submitted = AtomicUsize::new(0);
    std::fs::write(site.path("job.sh"), r#"echo "$PBS_JOBID" >>"$PBS_O_WORKDIR/ran""#).unwrap();
    let submit = || (site.attempt("qsub -o /dev/null -j oe job.sh"), submitted.fetch_add(1, Ordering::Relaxed)).0;
    let answers: Vec<_> = std::thread::scope(|scope| {
        let submitters = [(); 4].map(|()| scope.spawn(|| (0..JOBS / 4).map(|_| submit()).collect::<Vec<_>>()));
        let seed = fastrand::u64(..);
        let mut rng = fastrand::Rng::with_seed(seed);
        let locks = [site.home.lock(), site.home.lock(), site.home.node("n1").lock(), site.home.node("n2").lock()];
        // Kills follow the progress of the submissions and then of the jobs, so each lands amid work.
        let progress = || submitted.load(Ordering::Relaxed) + site.read("ran").lines().count();
        let mut kills = 0;
        while progress() < 2 * JOBS {
            let due = (progress() + rng.usize(1..20)).min(2 * JOBS);
            eventually("the jobs move on", || progress() >= due);
            (0..rng.usize(1..3)).for_each(|_| kill_daemon(&locks[rng.usize(..locks.len())]));
            site.sh("pawl up --detach");
            kills += 1;
        }
        println!("seed {seed}, {kills} rounds of kills");
        submitters.into_iter().flat_map(|submitter| submitter.join().unwrap()).collect()
    });
    assert_eq!(answers.iter().find(|said| said.status != 0), None);
    eventually("the queue is empty", || site.sh("qselect").is_empty());

    let ids: BTreeSet<&str> = answers.iter().map(|said| said.out.as_str()).collect();
    let each_once =
        |text: String| assert_eq!((text.lines().count(), text.lines().collect::<BTreeSet<_>>()), (JOBS, ids.clone()));
    each_once(site.read("ran"));
    each_once(site.sh("qselect -x"));
    each_once(site.sh("cat home/server_priv/accounting/* | grep ';E;.*Exit_status=0' | cut -d';' -f3"));
}

#[test]
fn a_running_job_outlives_both_daemons_and_its_end_is_not_lost() {
    let site = Site::up();
    let job = site.submit("-o out -r n", &format!("echo $$; {AWAIT_GO}; exit 7"));
    let pid = site.await_file("out");
    kill_daemon(&site.home.lock());
    kill_daemon(&site.home.node("n1").lock());
    site.sh("touch go");
    eventually("the script has ended", || !std::path::Path::new("/proc").join(&pid).exists());
    site.sh("pawl up --detach");
    site.await_state(&job, "F");
    assert_eq!((site.attribute(&job, "Exit_status"), site.attribute(&job, "run_count")), (7.into(), 1.into()));
}

#[test]
fn walltime_is_enforced_with_no_daemon_alive() {
    let site = Site::up();
    site.submit("-o out -e errors -l walltime=2", "sleep 300");
    eventually("the job has begun", || site.path("errors").exists());
    kill_daemon(&site.home.node("n1").lock());
    kill_daemon(&site.home.lock());
    eventually("the job is killed", || site.read("errors").contains("job killed: walltime"));
}

#[test]
fn down_ends_the_jobs_even_of_daemons_that_were_killed() {
    let site = Site::up();
    let running = site.submit("-o out -r n -l select=2:ncpus=4", "echo $$; sleep 300");
    let waiting = site.submit("-r n", "true");
    let pid = site.await_file("out");
    kill_daemon(&site.home.lock());
    kill_daemon(&site.home.node("n1").lock());
    site.sh("pawl down");
    assert!(!std::path::Path::new("/proc").join(pid).exists());
    site.sh("pawl up --detach");
    site.await_state(&waiting, "F");
    assert_eq!([&running, &waiting].map(|job| site.attribute(job, "Exit_status")), [271, 0]);
}
