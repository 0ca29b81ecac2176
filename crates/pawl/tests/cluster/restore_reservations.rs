//! What a restore makes of the reservations that have changed since its backup, and of their jobs.

use crate::restore::{LOG_RUN, states};
use crate::restore_journal::restore;
use crate::site::{AWAIT_GO, Site, eventually};
use crate::upkeep::stop_server;
use serde_json::json;

fn reserve(site: &Site, options: &str) -> String {
    site.sh(&format!("PBS_TZID=UTC pbs_rsub {options} | cut -d' ' -f1"))
}

#[track_caller]
fn alter(site: &Site, words: &str) {
    let said = site.sh(&format!("pbs_ralter -I 5 {words}"));
    assert!(said.ends_with(" CONFIRMED"), "{words}: {said}");
}

fn await_nodes(site: &Site) {
    eventually("the nodes are back", || site.sh("pbsnodes -l").is_empty());
}

/// Returns a running and a queued job of R1, whose end in the backup has passed.
fn extend_after_backup(site: &Site) -> [String; 2] {
    reserve(site, "-R $(date +%Y%m%d%H%M.%S) -D 3600 -l select=1:ncpus=4");
    let jobs = [(); 2].map(|()| site.submit("-q R1 -l select=1:ncpus=4", &format!("{LOG_RUN}; {AWAIT_GO}")));
    site.await_file("ran");
    let end = pawl_host::now() + 10;
    alter(site, &format!("-E $(date -d @{end} +%Y%m%d%H%M.%S) R1"));
    site.sh("pawl backup saved");
    alter(site, "-D 7200 R1");
    eventually("the backup's end has passed", || pawl_host::now() > end);
    jobs
}

#[test]
fn a_reservation_that_was_extended_keeps_its_jobs() {
    let site = Site::up();
    let [running, queued] = extend_after_backup(&site);
    for _ in 0..2 {
        restore(&site);
        assert!(site.sh("pbs_rstat -f R1").contains("reserve_duration = 7200"));
        assert_eq!(states(&site, &[&running, &queued]), "RQ");
    }
    site.sh(&format!("touch go; pawl wait {running} {queued}"));
}

#[test]
fn without_the_journal_its_jobs_wait_for_the_administrator() {
    let site = Site::up();
    let [running, queued] = extend_after_backup(&site);
    stop_server(&site);
    let report = site.sh("rm home/server_priv/journal/*; pawl restore saved; pawl up --detach");
    assert!(report.contains("Reservation R1.head has jobs"), "{report}");
    await_nodes(&site);
    assert_eq!(states(&site, &[&running, &queued]), "RQ");
    alter(&site, "-D 7200 R1");
    site.sh(&format!("set -e; qmgr -c 'set server scheduling = true'; touch go; pawl wait {running} {queued}"));
}

#[test]
fn reservations_are_as_they_last_were_and_no_node_is_reserved_twice() {
    let site = Site::up();
    let deleted = reserve(&site, "-R 209901011200 -D 60 -l select=2:ncpus=4");
    let grown = reserve(&site, "-R 209901021200 -D 60 -l select=1:ncpus=2");
    let moved = reserve(&site, "-R 209901031200 -D 60 -l select=1:ncpus=4");
    let standing = reserve(&site, "-R 209902011200 -D 60 -r 'FREQ=DAILY;COUNT=3' -l select=1:ncpus=1");
    site.sh(&format!("pawl backup saved; pbs_rdel {deleted}"));
    alter(&site, &format!("-R 209901011200 -E 209901011300 -l select=2:ncpus=4 {grown}"));
    alter(&site, &format!("-D 120 {standing}"));
    alter(&site, &format!("-N renamed {standing}"));
    site.sh("pbsnodes -o n1");
    eventually("it has left the node", || site.sh(&format!("pbs_rstat -f {moved}")).contains("(n2:"));
    site.sh("pbsnodes -r n1");
    let facts = || site.sh("pbs_rstat -f | grep -v '^mtime'; qstat -Qf | grep '^Queue\\|resources_max'");
    let before = facts();
    restore(&site);
    await_nodes(&site);
    assert_eq!(facts(), before);
}

#[test]
fn a_job_that_was_moved_out_of_a_reservation_does_not_end_with_it() {
    let site = Site::up();
    site.sh("qmgr -c 'create queue other queue_type=e, enabled=true'");
    let reservation = reserve(&site, "-R 209901011200 -D 60 -l select=1:ncpus=1");
    let [to_known, to_new, left] = [(); 3].map(|()| site.submit("-q R1", "true"));
    site.sh(&format!(
        "set -e; pawl backup saved; qmgr -c 'create queue new queue_type=e, enabled=true'
         qmove other {to_known}; qmove new {to_new}; pbs_rdel {reservation}"
    ));
    site.await_state(&left, "F");
    restore(&site);
    assert_eq!(states(&site, &[&to_known, &to_new, &left]), "HHF");
    assert_eq!([&to_known, &to_new].map(|job| site.attribute(job, "queue")), ["other", "workq"]);
}

#[test]
fn reservations_that_are_lost_or_back_are_listed() {
    let site = Site::up();
    let on_day = |day: u32| reserve(&site, &format!("-R 2099010{day}1200 -D 60 -l select=1"));
    let deleted = on_day(1);
    on_day(2);
    site.sh(&format!("pawl backup saved; pbs_rdel {deleted}"));
    let made = on_day(3);
    site.sh(&format!("pbs_rdel {}", on_day(4)));
    stop_server(&site);
    let report = || serde_json::from_str::<serde_json::Value>(&site.sh("pawl restore saved --json")).unwrap();
    let whole = report();
    assert_eq!(whole["revived_reservations"], json!([]));
    assert_eq!(whole["lost_reservations"].as_array().unwrap().len(), 1);
    assert_eq!(whole["lost_reservations"][0]["id"], made);
    site.sh("rm home/server_priv/journal/*");
    assert_eq!(report()["revived_reservations"], json!([deleted]));
}
