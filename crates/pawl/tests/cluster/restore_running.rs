//! What a restore makes of the jobs that have started since its backup, and of the limits of those that run.

use crate::restore::{LOG_RUN, states};
use crate::restore_journal::restore;
use crate::site::{AWAIT_GO, Site, eventually, kill_daemon};
use crate::upkeep::stop_server;
use std::path::Path;

fn await_runs(site: &Site, count: usize) {
    eventually(&format!("{count} scripts have begun"), || site.read("ran").lines().count() == count);
}

#[test]
fn a_job_that_starts_after_the_backup_and_ends_while_the_server_is_down_is_finished() {
    let site = Site::up();
    let job = site.submit("-h -r n", &format!(r#"{LOG_RUN}; echo $$ >"$PBS_O_WORKDIR/pid"; {AWAIT_GO}"#));
    let dependent = site.submit(&format!("-W depend=afterok:{job}"), LOG_RUN);
    site.sh(&format!("pawl backup saved; qrls {job}"));
    let pid = site.await_file("pid");
    stop_server(&site);
    site.sh("touch go");
    eventually("its script has ended", || !Path::new("/proc").join(&pid).exists());
    site.sh("pawl restore saved; pawl up --detach");
    site.await_state(&dependent, "F");
    assert_eq!(site.attribute(&job, "Exit_status"), 0);
    assert_eq!(site.attribute(&job, "run_count"), 1);
    assert!(site.attribute(&job, "resources_used").is_object());
    assert_eq!(site.sh("xargs <ran"), "1.head 2.head");
    assert_eq!(site.sh("cat home/server_priv/accounting/* | grep -o ';[SRE];1.head' | xargs"), ";S;1.head ;E;1.head");
}

#[test]
fn jobs_that_have_started_since_the_backup_go_on_where_they_are() {
    let site = Site::up();
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let rerun = site.submit("-l select=1:ncpus=1", &script);
    let wide = site.submit("-h -r n -l select=2:ncpus=2 -l place=scatter", &script);
    let array = site.submit("-h -J 1-3", &script);
    await_runs(&site, 1);
    site.sh(&format!("set -e; pawl backup saved; qrerun {rerun}; qrls {wide} '3[1-2]'"));
    await_runs(&site, 5);
    site.sh("qsig -s suspend '3[2]'");
    let jobs = [&*rerun, &wide, "3[1].head", "3[2].head"];
    let facts = || jobs.map(|job| ["exec_host", "stime", "run_count"].map(|name| site.attribute(job, name)));
    let before = facts();
    for _ in 0..2 {
        restore(&site);
        assert_eq!(states(&site, &jobs), "RRRS");
        assert_eq!(facts(), before);
    }
    site.sh(&format!("set -e; touch go; pawl wait {rerun} {wide} '3[1]'; qsig -s resume '3[2]'; qrls '{array}'"));
    site.sh(&format!("pawl wait '{array}'"));
    assert_eq!(site.read("ran").lines().count(), 6);
}

#[test]
fn without_the_journal_a_job_goes_on_without_a_released_node_and_one_that_has_started_is_held() {
    let site = Site::up();
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let wide = site.submit("-r n -l select=1:ncpus=4:host=n1+1:ncpus=4:host=n2", &script);
    await_runs(&site, 1);
    let late = site.submit("-r n", &script);
    site.submit("-J 1-2", &script);
    site.sh(&format!("set -e; pawl backup saved; pbs_release_nodes -j {wide} n2"));
    await_runs(&site, 4);
    let restore_bare = || {
        site.sh("set -e; rm -r home/server_priv; pawl restore saved; pawl up --detach");
        eventually("it has only its first node", || site.attribute(&wide, "exec_host") == "n1/0*4");
    };
    kill_daemon(&site.home.lock());
    restore_bare();
    for job in [&*late, "3[1].head", "3[2].head"] {
        site.await_state(job, "H");
        assert_eq!(site.attribute(job, "run_count"), 1);
        let comment = "held by pawl restore, since it was started on node n2 after the backup";
        assert_eq!(site.attribute(job, "comment"), comment);
    }
    site.sh("qmgr -c 'set server scheduling = true'");
    site.sh(&format!("pawl wait {}", site.submit("", "true")));
    assert_eq!(states(&site, &[&wide, &late, "3[1].head"]), "RHH");

    // A new agent has only the job's record to tell it of the release.
    kill_daemon(&site.home.lock());
    kill_daemon(&site.home.node("n1").lock());
    restore_bare();
    site.sh(&format!("touch go; pawl wait {wide}"));
    assert_eq!(site.attribute(&wide, "run_count"), 1);
    assert_eq!(site.read("ran").lines().count(), 4);
}

#[test]
fn one_member_of_a_runone_group_runs_though_it_started_after_the_backup() {
    let site = Site::up();
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let first = site.submit("-h", &script);
    let [runner, other] = [(); 2].map(|()| site.submit(&format!("-h -W depend=runone:{first}"), &script));
    site.sh(&format!("set -e; pawl backup saved; qrls {runner}"));
    await_runs(&site, 1);
    site.sh(&format!("qrls {first} {other}"));
    restore(&site);
    for held in [&first, &other] {
        site.await_state(held, "H");
    }
    site.sh("touch go");
    for job in [&runner, &first, &other] {
        site.await_state(job, "F");
    }
    // This restore finds the ends in the log.
    restore(&site);
    assert_eq!(states(&site, &[&first, &runner, &other]), "FFF");
    assert_eq!(site.sh("xargs <ran"), runner);
}

#[test]
fn an_array_that_was_held_for_its_runone_group_is_not_held_for_its_own_elements() {
    let site = Site::up();
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let first = site.submit("", &script);
    await_runs(&site, 1);
    let array = site.submit(&format!("-J 1-3%2 -W depend=runone:{first}"), &script);
    site.sh(&format!("set -e; pawl backup saved; qhold {first}; qrerun {first}"));
    await_runs(&site, 3);
    restore(&site);
    assert_eq!(states(&site, &[&first, &array]), "HB");
    site.sh(&format!("qalter -W max_run_subjobs=3 '{array}'"));
    await_runs(&site, 4);
    site.sh(&format!("touch go; pawl wait '{array}'"));
    site.await_state(&first, "F");
}

#[test]
fn a_job_that_was_resumed_on_other_cpus_keeps_those() {
    let site = Site::up();
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let [resumed, filler] = [1, 3].map(|cpus| site.submit(&format!("-l select=1:ncpus={cpus}:host=n1"), &script));
    let newcomer = site.submit("-h -l select=1:ncpus=1:host=n1", &script);
    await_runs(&site, 2);
    site.sh(&format!("set -e; pawl backup saved; qsig -s suspend {resumed}; qrls {newcomer}"));
    await_runs(&site, 3);
    site.sh(&format!("qdel {filler}"));
    site.await_state(&filler, "F");
    site.sh(&format!("qsig -s resume {resumed}"));
    site.await_state(&resumed, "R");
    restore(&site);
    assert_eq!([&resumed, &newcomer].map(|job| site.attribute(job, "exec_host")), ["n1/1", "n1/0"]);
    site.sh(&format!("touch go; pawl wait {resumed} {newcomer}"));
}

#[test]
fn a_job_that_was_being_stopped_for_a_rerun_runs_again() {
    let site = Site::up();
    site.sh("qmgr -c 'set queue workq kill_delay = 600'");
    let job = site.submit("", &format!(r#"trap 'echo yes >"$PBS_O_WORKDIR/told"' TERM; {LOG_RUN}; {AWAIT_GO}"#));
    await_runs(&site, 1);
    site.sh(&format!("set -e; pawl backup saved; qrerun {job}"));
    site.await_file("told");
    restore(&site);
    site.sh("touch go");
    site.await_state(&job, "F");
    assert_eq!(site.read("ran").lines().count(), 2);
}

#[test]
fn a_job_that_was_in_a_routing_queue_runs_on_in_its_execution_queue() {
    let site = Site::up();
    site.sh("qmgr -c 'set queue workq resources_default.mem = 1gb'");
    site.sh("qmgr -c 'create queue door queue_type=r, route_destinations=workq, enabled=true'");
    let job = site.submit("-q door", &format!("{LOG_RUN}; {AWAIT_GO}"));
    site.sh("pawl backup saved; qmgr -c 'set queue door started = true'");
    await_runs(&site, 1);
    let request = site.attribute(&job, "Resource_List");
    restore(&site);
    assert_eq!(["job_state", "queue"].map(|name| site.attribute(&job, name)), ["R", "workq"]);
    assert_eq!(site.attribute(&job, "Resource_List"), request);
    site.sh(&format!("touch go; pawl wait {job}"));
}

#[test]
fn an_array_that_has_begun_is_in_the_queue_where_its_elements_started() {
    let site = Site::up();
    site.sh(
        "set -e; qmgr -c 'create queue other queue_type=e, enabled=true, started=true, resources_default.walltime=900'
         qmgr -c 'create queue door queue_type=r, route_destinations=other, enabled=true'",
    );
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let arrays = ["-h", "-q door"].map(|options| site.submit(&format!("{options} -J 1-4%2"), &script));
    site.sh("set -e; pawl backup saved; qmove other '1[]'; qrls '1[]'; qmgr -c 'set queue door started = true'");
    await_runs(&site, 4);
    restore(&site);
    for array in &arrays {
        assert_eq!(["job_state", "queue", "Hold_Types"].map(|name| site.attribute(array, name)), ["B", "other", "n"]);
    }
    site.sh("touch go; pawl wait '1[]' '2[]'");
    for last in ["1[4].head", "2[4].head"] {
        assert_eq!(site.attribute(last, "queue"), "other");
        assert_eq!(site.attribute(last, "Resource_List")["walltime"], "00:15:00");
    }
    assert_eq!(site.read("ran").lines().count(), 8);
}

#[test]
fn the_history_of_jobs_that_have_ended_since_the_backup_is_as_it_was() {
    let site = Site::up();
    site.sh("qmgr -c 'create queue door queue_type=r, route_destinations=workq, enabled=true'");
    let filler = site.submit("-l select=1:ncpus=2:host=n1", &format!("{LOG_RUN}; {AWAIT_GO}"));
    await_runs(&site, 1);
    let routed = site.submit("-q door -l select=1:ncpus=1:host=n1", "true");
    let aborted = site.submit(&format!("-W depend=afternotok:{routed}"), "true");
    let array = site.submit("-h -J 1-2", "true");
    let deleted = site.submit("-h", "true");
    site.sh(&format!(
        "set -e; pawl backup saved; qmgr -c 'create queue new queue_type=e, enabled=true, started=true'
         qmove new '{array}' {deleted}; qdel {deleted}; qrls '{array}'; qmgr -c 'set queue door started = true'"
    ));
    let jobs = [&*routed, &aborted, &array, "4[2].head", &deleted];
    for job in jobs {
        site.await_state(job, "F");
    }
    let facts = || jobs.map(|job| ["queue", "exec_host", "comment"].map(|name| site.attribute(job, name)));
    let before = facts();
    assert_ne!(site.attribute(&routed, "exec_host"), "n1/0");
    restore(&site);
    assert_eq!(facts(), before);
    site.sh(&format!("touch go; pawl wait {filler}"));
}

#[test]
fn a_start_that_a_hook_has_refused_since_the_backup_holds_no_cpus() {
    let site = Site::up();
    let hook = format!(
        "import os, time, pbs
if pbs.event().job.Job_Name == 'refused':
    while not os.path.exists({:?}):
        time.sleep(0.05)
    pbs.event().reject('no')
",
        site.path("answer")
    );
    std::fs::write(site.path("gate.py"), hook).unwrap();
    site.sh("set -e; qmgr -c 'create hook gate event=runjob, alarm=600'
         qmgr -c 'import hook gate application/x-python default gate.py'");
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let refused = site.submit("-N refused -l select=1:ncpus=2:host=n1", &script);
    let array = site.submit("-N refused -J 1-2 -l select=1:ncpus=1:host=n1", &script);
    let next = site.submit("-h -l select=1:ncpus=4:host=n1", &script);
    let unconfirmed = [&*refused, "2[1].head", "2[2].head"];
    eventually("the hook is asked", || states(&site, &unconfirmed) == "RRR");
    site.sh(&format!("set -e; pawl backup saved; qrls {next}; touch answer"));
    await_runs(&site, 1);
    site.sh("rm answer");
    restore(&site);
    assert_eq!((states(&site, &unconfirmed), states(&site, &[&next])), ("QQQ".into(), "R".into()));
    site.sh(&format!("set -e; qmgr -c 'delete hook gate'; touch go; pawl wait {next} {refused} '{array}'"));
    assert_eq!(site.attribute(&refused, "run_count"), 1);
}

#[test]
fn an_element_that_its_node_knows_nothing_of_is_held_and_so_is_its_array() {
    let site = Site::up();
    let array = site.submit("-h -J 1-2", LOG_RUN);
    site.sh(&format!("set -e; pawl backup saved; qrls '{array}'; pawl wait '{array}'"));
    eventually("the nodes have forgotten it", || site.sh("ls home/nodes/*/mom_priv/jobs | grep -c '^1'; :") == "0");
    stop_server(&site);
    site.sh(r"sed -i '/;E;1\[2\?\]/d' home/server_priv/accounting/*; pawl restore saved; pawl up --detach");
    site.await_state("1[2].head", "H");
    let why = site.sh(&format!("pawl why '{array}'"));
    assert!(why.contains(" is held.") && why.contains("Held elements: 2; qrls -h s releases them."), "{why}");
    assert_eq!(site.read("ran").lines().count(), 2);
    site.sh(&format!("qrls -h s '{array}' && pawl wait '{array}'"));
}

#[test]
fn a_walltime_that_was_extended_after_the_backup_stays() {
    let site = Site::up();
    let script = format!("{LOG_RUN}; {AWAIT_GO}");
    let running = site.submit("-l walltime=1:00:00", &script);
    let waiting = site.submit("-h -l walltime=1", &script);
    await_runs(&site, 1);
    site.sh(&format!("set -e; pawl backup saved; qalter -l walltime=2:00:00 {running} {waiting}; qrls {waiting}"));
    await_runs(&site, 2);
    let begun = pawl_host::now();
    eventually("the backup's walltime has passed", || pawl_host::now() > begun + 2);
    restore(&site);
    for job in [&running, &waiting] {
        assert_eq!(site.attribute(job, "Resource_List")["walltime"], "02:00:00");
    }
    assert_eq!(site.attribute(&running, "Hold_Types"), "n");
    site.sh(&format!("touch go; pawl wait {running} {waiting}"));
}

#[test]
fn a_soft_walltime_that_was_changed_after_the_backup_stays_and_brings_no_hold() {
    let site = Site::up();
    let job = site.submit("-l walltime=1:00:00", &format!("{LOG_RUN}; {AWAIT_GO}"));
    await_runs(&site, 1);
    site.sh(&format!("set -e; pawl backup saved; qalter -l soft_walltime=30:00 {job}"));
    restore(&site);
    assert_eq!(site.attribute(&job, "Resource_List")["soft_walltime"], "00:30:00");
    assert_eq!(site.attribute(&job, "Hold_Types"), "n");
    site.sh(&format!("touch go; pawl wait {job}"));
}
