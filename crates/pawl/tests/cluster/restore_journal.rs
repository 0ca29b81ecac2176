//! A restore does again what commands have done to jobs and nodes since its backup.

use crate::restore::{LOG_RUN, states};
use crate::site::{AWAIT_GO, Site, eventually};
use crate::upkeep::stop_server;
use pawl_testing::Postgres;

pub fn restore(site: &Site) {
    stop_server(site);
    let report = site.sh("pawl restore saved; pawl up --detach");
    assert!(!report.contains("scheduling is off"), "{report}");
}

fn commands_are_repeated(database: &str) {
    let site = Site::up();
    site.sh(&format!("pawl database '{database}'; qmgr -c 'create queue other queue_type=e, enabled=true'"));
    let [running, resumed] = [(); 2].map(|()| site.submit("", &format!("{LOG_RUN}; {AWAIT_GO}")));
    eventually("both have begun", || site.read("ran").lines().count() == 2);
    // The queue is not started, so these wait whatever their holds.
    let [held, released] = [(); 2].map(|()| site.submit("-q other", LOG_RUN));
    // What is done in the second of the backup must not be mixed up with what follows it.
    site.sh(&format!(
        "set -e; qsig -s suspend {resumed}; qhold {released} {held}; qrls {held}; pawl backup saved
         qhold {held}; qrls {released}; qsig -s suspend {running}; qsig -s resume {resumed}"
    ));
    let jobs = [&*running, &resumed, &held, &released];
    let facts = || {
        site.await_state(&resumed, "R");
        let names = ["job_state", "Hold_Types"];
        jobs.map(|job| names.map(|name| site.attribute(job, name)))
    };
    let before = facts();
    for _ in 0..2 {
        restore(&site);
        assert_eq!(facts(), before);
    }
    assert_eq!(states(&site, &jobs), "SRHQ");
    site.sh(&format!(
        "set -e; touch go; qsig -s resume {running}; qmgr -c 'set queue other started = true'
         pawl wait {running} {resumed} {released}"
    ));
    assert_eq!(site.read("ran").lines().count(), 3);
}

#[test]
fn holds_and_suspensions_outlast_a_restore() {
    commands_are_repeated("sqlite");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn holds_and_suspensions_outlast_a_restore_to_postgresql() {
    commands_are_repeated(&Postgres::start().address());
}

#[test]
fn an_array_loses_just_the_elements_that_were_deleted() {
    let site = Site::up();
    let array = site.submit("-h -J 1-8", LOG_RUN);
    let gone = site.submit("-h -J 1-3", LOG_RUN);
    let dependent = site.submit("-h -W 'depend=afternotok:1[3]'", "true");
    site.sh(&format!(
        "set -e; qdel '1[8]'; pawl backup saved; qalter -N own '1[4-5]'; qdel '1[2-4]' '{gone}'; qhold -h o '1[6-7]'"
    ));
    restore(&site);
    assert_eq!(states(&site, &[&gone, "1[2].head", "1[4].head", "1[5].head"]), "FXXH");
    site.sh(&format!("qrls '{array}' {dependent}; pawl wait '1[1]' '1[5]' {dependent}"));
    assert_eq!(site.attribute("1[6].head", "Hold_Types"), "o");
    site.sh(&format!("qrls -h o '{array}'"));
    site.await_state(&array, "F");
    assert_eq!(site.sh("LC_ALL=C sort ran | xargs"), "1[1].head 1[5].head 1[6].head 1[7].head");
}

#[test]
fn a_job_that_was_altered_moved_or_made_to_wait_is_held_and_keeps_its_dependencies() {
    let site = Site::up();
    site.sh("qmgr -c 'create queue other queue_type=e, enabled=true'");
    let [gate, moved, altered, waiter] = [(); 4].map(|()| site.submit("-h", LOG_RUN));
    let dependent = site.submit(&format!("-W depend=afterok:{gate}"), LOG_RUN);
    let array = site.submit("-q other -J 1-2", LOG_RUN);
    site.sh(&format!(
        "set -e; pawl backup saved; qmove other {moved}; qalter -W depend=afterok:{gate} {altered}
         qalter -N renamed {dependent} '6[2]'; qsub -h -W depend=beforeok:{waiter} -- true; qrls {moved} {altered} {waiter}"
    ));
    restore(&site);
    for job in [&moved, &altered, &waiter, &dependent, &array] {
        assert!(site.attribute(job, "comment").as_str().unwrap().contains("it lacks what qalter"), "{job}");
    }
    assert_eq!(states(&site, &[&moved, &altered, &waiter, "6[1].head", "6[2].head"]), "HHHQH");
    site.sh(&format!("set -e; qrls {moved} {altered} {waiter} {dependent}; pawl wait {moved} {altered} {waiter}"));
    assert_eq!(states(&site, &[&dependent]), "H");
    site.sh(&format!("qrls {gate}; pawl wait {dependent}"));
}

#[test]
fn holds_that_qalter_has_set_keep_their_kind() {
    let site = Site::up();
    site.sh("qmgr -c 'set queue workq started = false'");
    let [system, operator] = [(); 2].map(|()| site.submit("", "true"));
    let freed = site.submit("-h", "true");
    let dependent = site.submit(&format!("-h -W depend=afterok:{system}"), "true");
    site.submit("-J 1-2", "true");
    site.sh(&format!(
        "set -e; pawl backup saved; qalter -h s {system}; qalter -h o {operator} '5[2]'; qalter -h n {freed} {dependent}"
    ));
    restore(&site);
    let jobs = [&*system, &operator, &freed, "5[1].head", "5[2].head"];
    assert_eq!(jobs.map(|job| site.attribute(job, "Hold_Types")), ["s", "o", "n", "n", "o"]);
    assert_eq!(states(&site, &[&freed, &dependent]), "QH");
}

#[test]
fn the_comment_of_a_restore_goes_with_its_hold() {
    let site = Site::up();
    site.sh("qmgr -c 'set queue workq started = false'");
    let [job, noted] = [(); 2].map(|()| site.submit("", "true"));
    let array = site.submit("-J 1-2", "true");
    site.sh(&format!("pawl backup saved; qalter -N renamed {job} {noted} '3[2]'"));
    restore(&site);
    let is_explained = |job: &str| site.attribute(job, "comment").to_string().contains("held by pawl restore");
    assert_eq!([&*job, &array, "3[1].head", "3[2].head"].map(is_explained), [true, true, false, true]);
    site.sh(&format!("set -e; qalter -W comment=mine {noted}; qrls {job} {noted} '3[2]'"));
    assert_eq!([&*job, &array, "3[2].head"].map(is_explained), [false; 3]);
    assert_eq!(site.attribute(&noted, "comment"), "mine");
}

#[test]
fn a_node_is_offline_if_it_last_was() {
    let site = Site::up();
    site.sh("set -e; pbsnodes -o n2; pawl backup saved; pbsnodes -r n2; pbsnodes -o -C 'bad disk' n1");
    restore(&site);
    let job = site.submit("", AWAIT_GO);
    site.await_state(&job, "R");
    assert!(site.attribute(&job, "exec_host").as_str().unwrap().starts_with("n2/"));
    let shown = site.sh("pbsnodes n1");
    assert!(shown.contains("offline") && shown.contains("bad disk"), "{shown}");
}

#[test]
fn without_its_journal_an_array_that_was_partly_deleted_is_held() {
    let site = Site::up();
    site.submit("-h -J 1-4", LOG_RUN);
    site.sh("pawl backup saved; qdel '1[2-3]'");
    stop_server(&site);
    site.sh("rm home/server_priv/journal/*; pawl restore saved; pawl up --detach");
    assert_eq!(site.attribute("1[2].head", "Hold_Types"), "su");
}
