//! What a restore makes of the time since its backup, and a database that has lost its latest commits.

use crate::site::{AWAIT_GO, Site, eventually, free_address, kill_daemon};
use crate::upkeep::{number, stop_server};

pub const LOG_RUN: &str = r#"echo $PBS_JOBID >>"$PBS_O_WORKDIR/ran""#;

pub fn states(site: &Site, jobs: &[&str]) -> String {
    jobs.iter().map(|job| site.attribute(job, "job_state").as_str().unwrap().to_owned()).collect()
}

/// Kills the server, and takes from its write-ahead log all that was committed since `act` began.
fn lose_commits_of(site: &Site, act: impl FnOnce()) {
    let size = site.sh("stat -c %s home/server_priv/pawl.db-wal");
    act();
    kill_daemon(&site.home.lock());
    site.sh(&format!("truncate -s {size} home/server_priv/pawl.db-wal; rm home/server_priv/pawl.db-shm"));
}

#[test]
fn the_loss_of_one_job_is_noticed_and_its_number_is_not_given_again() {
    let site = Site::up();
    site.sh("qsub -h -- true");
    lose_commits_of(&site, || assert_eq!(site.sh("qsub -h -N gone -- true"), "2.head"));
    for command in ["pawl up --detach", "pawl database", "pawl doctor >&2"] {
        let said = site.attempt(command);
        assert!(said.status != 0 && said.errors.contains("acknowledged, numbers 2 to 2."), "{command}: {said:?}");
    }
    let report = site.sh("pawl backup saved; pawl restore saved | tr -s ' '");
    assert!(report.contains(&format!("2.head {} queued gone", site.sh("id -un"))), "{report}");
    assert!(number(&site.sh("pawl up --detach; qsub -h -- true")) > 2);
}

#[test]
fn the_loss_of_an_end_is_noticed_and_the_job_is_not_run_again() {
    let site = Site::up();
    let job = site.submit("", &format!("{LOG_RUN}; {AWAIT_GO}"));
    site.await_file("ran");
    lose_commits_of(&site, || assert_eq!(site.attempt(&format!("touch go; pawl wait {job}")).status, 0));
    assert!(site.attempt("pawl up --detach").errors.contains("it lacks changes"));
    site.sh("pawl backup saved; pawl restore saved; pawl up --detach");
    assert_eq!((states(&site, &[&job]), site.attribute(&job, "Exit_status")), ("F".into(), 0.into()));
}

#[test]
fn only_a_crash_of_the_machine_skips_job_numbers() {
    let site = Site::up();
    let boot_anew = "sed -i s/$(cat /proc/sys/kernel/random/boot_id)/earlier/ home/server_priv/witness.json";
    let submit = "pawl up --detach; qsub -h -- true";
    kill_daemon(&site.home.lock());
    assert_eq!(site.sh(submit), "1.head");
    stop_server(&site);
    assert_eq!(site.sh(&format!("{boot_anew}; {submit}")), "2.head");
    kill_daemon(&site.home.lock());
    assert_eq!(site.sh(&format!("{boot_anew}; {submit}")), "1003.head");
}

#[test]
fn ends_since_the_backup_count_for_arrays_and_dependents() {
    for dialect in ["openpbs", "torque"] {
        let site = Site::empty();
        site.sh("pawl up --detach --name head --node n1:ncpus=4");
        let array = site.submit("-h -J 1-3", LOG_RUN);
        let waiting = site.submit("-h", LOG_RUN);
        let deleted = site.submit("-h", LOG_RUN);
        let running = site.submit("-r n", &format!("{LOG_RUN}; {AWAIT_GO}"));
        let last = site.submit(&format!("-h -W 'depend=afterok:{array}:{waiting}:{running}'"), LOG_RUN);
        site.await_file("ran");
        // The dialect decides only how the accounting log is written.
        site.sh(&format!("qmgr -c 'set server dialect = {dialect}'"));
        site.sh(&format!(
            "export PBS_DIALECT=openpbs; pawl backup saved; touch go; qdel {deleted}; qrls {waiting} '1[1]' '1[2]'"
        ));
        site.sh(&format!("pawl wait {running} {waiting} '1[1]' '1[2]'"));
        stop_server(&site);
        site.sh("pawl restore saved; pawl up --detach --dialect openpbs");
        assert_eq!(states(&site, &[&running, &waiting, &deleted, "1[1].head", "1[3].head", &last]), "FFFXHH");
        assert_eq!([&running, &waiting].map(|job| site.attribute(job, "Exit_status")), [0, 0]);
        site.sh(&format!("qrls '{array}' {last}; pawl wait {last}"));
        assert_eq!(site.sh("LC_ALL=C sort ran | xargs"), "1[1].head 1[2].head 1[3].head 2.head 4.head 5.head");
    }
}

#[test]
fn a_job_that_began_and_ended_after_the_backup_is_finished_with_its_status() {
    let site = Site::up();
    let failing = site.submit("-h -l select=1:ncpus=2:host=n2", &format!("{LOG_RUN}; exit 7"));
    let array = site.submit("-h -J 1-2", &format!("{LOG_RUN}; exit $PBS_ARRAY_INDEX"));
    let dependent = site.submit(&format!("-h -W depend=afternotok:{failing}"), "true");
    site.sh(&format!("pawl backup saved; qrls {failing} '{array}'; pawl wait {failing} '{array}'; :"));
    let facts = || {
        let names = ["job_state", "Exit_status", "exec_host", "stime", "run_count"];
        [(&*failing, 5), (&array, 2), ("2[2].head", 2)]
            .map(|(job, count)| Vec::from_iter(names[..count].iter().map(|name| site.attribute(job, name))))
    };
    let before = facts();
    assert_eq!(before[0][1], 7);
    stop_server(&site);
    site.sh("pawl restore saved; pawl up --detach");
    assert_eq!(facts(), before);
    site.sh(&format!("qrls {failing} '{array}' {dependent}; pawl wait {dependent}"));
    assert_eq!(site.read("ran").lines().count(), 3);
}

#[test]
fn a_deleted_job_that_exits_with_0_is_no_success_after_a_restore() {
    let site = Site::up();
    let script = format!(r#"trap "exit 0" TERM; {LOG_RUN}; {AWAIT_GO}"#);
    let job = site.submit("", &script);
    let array = site.submit("-J 1-2", &script);
    let after_failures = [&job, &array].map(|on| site.submit(&format!("-h -W 'depend=afternotok:{on}'"), "true"));
    site.sh("touch ran");
    eventually("all have begun", || site.read("ran").lines().count() == 3);
    site.sh(&format!("pawl backup saved; qdel {job} '{array}'; pawl wait {job} '{array}' || :"));
    stop_server(&site);
    site.sh("pawl restore saved; pawl up --detach");
    for dependent in after_failures {
        site.sh(&format!("qrls {dependent}"));
        site.await_state(&dependent, "F");
        assert_eq!(site.attribute(&dependent, "Exit_status"), 0);
    }
}

#[test]
fn a_backup_replaces_another_cluster_only_if_that_was_never_used() {
    let site = Site::up();
    site.sh("qsub -h -N kept -- true; pawl backup saved");
    let restore = format!("pawl restore '{}'", site.path("saved").display());
    let [fresh, used] = [":", "qsub -h -- true"].map(|line| {
        let other = Site::empty();
        other.sh(&format!("pawl up --detach --name other --node m:ncpus=1; {line}"));
        stop_server(&other);
        other
    });
    assert!(used.attempt(&restore).errors.contains("a backup of another cluster"));
    assert!(fresh.sh(&restore).contains("scheduling is off"));
    assert_eq!(fresh.sh("pawl up --detach; qselect -N kept"), "1.head");
    assert_eq!(fresh.sh("pbsnodes -a | grep '^[a-z]' | xargs"), "n1 n2");
}

#[test]
fn a_lost_job_is_listed_and_its_stop_is_logged() {
    let site = Site::up();
    site.sh("pawl backup saved");
    site.submit("-N late", &format!("{LOG_RUN}; {AWAIT_GO}"));
    site.await_file("ran");
    stop_server(&site);
    let report: serde_json::Value = serde_json::from_str(&site.sh("pawl restore saved --json")).unwrap();
    let lost = serde_json::json!([{"id": "1.head", "user": site.sh("id -un"), "name": "late", "state": "running"}]);
    assert_eq!(report["lost"], lost);
    site.sh("pawl up --detach");
    assert!(site.sh("tracejob 1").contains("lost by pawl restore"));
    assert!(site.sh("cat home/server_logs/2*").contains("attempt 1 of job 1, which is stopped"));
}

#[test]
fn a_bare_machine_becomes_the_same_head_and_fails_no_job_that_may_have_finished() {
    let head = Site::empty();
    let node = Site::empty();
    let join = head.sh(&format!("pawl up --detach --name head --no-jobs --listen {}", free_address()));
    node.sh(&format!("{join} --name n1 --listen {}", free_address()));
    head.sh("qmgr -c 'set node n1 resources_available.ncpus = 2'");
    let finishing = head.submit("-r n", &format!("{LOG_RUN}; {AWAIT_GO}"));
    let dependent = head.submit(&format!("-h -W depend=afterok:{finishing}"), "true");
    let lasting = head.submit("", &format!("{LOG_RUN}; {}", AWAIT_GO.replace("/go", "/end")));
    eventually("both have begun", || head.read("ran").lines().count() == 2);
    let layout = head.read("home/layout.json");
    let accounting = head.sh("pawl backup saved; cat home/server_priv/accounting/*");
    head.sh(&format!("touch go; pawl wait {finishing}"));
    eventually("the node has forgotten it", || node.sh("ls home/nodes/n1/mom_priv/jobs | grep -c '^1\\.'; :") == "0");
    kill_daemon(&head.home.lock());
    kill_daemon(&head.home.node("head").lock());

    head.sh("rm -r home; pawl restore saved");
    assert_eq!((head.read("home/layout.json"), head.sh("cat home/server_priv/accounting/*")), (layout, accounting));
    head.sh("pawl up --detach");
    head.await_state(&finishing, "H");
    assert_eq!(states(&head, &[&dependent, &lasting]), "HR");
    assert_eq!(head.sh("pbsnodes -a | grep '^[a-z]'"), "n1");
    assert!(head.attempt("pawl doctor").out.contains("no job starts until"));
    head.sh(&format!("touch end; pawl wait {lasting}"));
    assert_eq!(head.read("ran").lines().count(), 2);
}

#[test]
fn scheduling_is_off_if_records_since_the_backup_are_gone() {
    for remove in [
        "gzip home/server_priv/accounting/*",
        "rm home/server_priv/accounting/*; qsub -h -- true",
        "rm -r home/server_priv/journal",
        "sed -i s/^./!/ home/server_priv/journal/*",
    ] {
        let site = Site::up();
        let job = site.submit("-h", LOG_RUN);
        site.sh(&format!("pawl backup saved; qrls {job}; pawl wait {job}"));
        stop_server(&site);
        site.sh(&format!("pawl up --detach; {remove}"));
        stop_server(&site);
        // The first restore puts back the backup's own files, which must not deceive the second.
        for _ in 0..2 {
            let report = site.sh("pawl restore saved");
            assert!(report.contains("scheduling is off"), "{remove}: {report}");
        }
    }
}

#[test]
fn a_second_restore_on_a_bare_machine_leaves_scheduling_off() {
    let site = Site::up();
    site.sh("pawl down");
    let report = site.sh("pawl backup saved; mv home aside; pawl restore saved; pawl restore saved");
    assert_eq!(report.matches("scheduling is off").count(), 2, "{report}");
}

#[test]
fn a_comment_does_not_make_a_job_one_that_a_restore_has_ended() {
    let site = Site::up();
    let [before, after] = [(); 2].map(|()| site.submit("-h", "true"));
    let comment = "ended after the backup, as pawl restore found in the accounting log";
    site.sh(&format!("qalter -W 'comment={comment}' {before} && qdel {before} && pawl backup saved && qdel {after}"));
    stop_server(&site);
    site.sh("pawl restore saved; pawl up --detach");
    assert_eq!([before, after].map(|job| site.attempt(&format!("qrls {job}")).status == 0), [false, true]);
}
