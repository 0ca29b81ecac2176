//! A restore does again what commands have done to jobs since its backup.

use crate::restore::{LOG_RUN, states};
use crate::site::{AWAIT_GO, Site, eventually};
use crate::upkeep::stop_server;
use pawl_testing::Postgres;

fn restore(site: &Site) {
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
    let [held, released, altered, first, second] = [(); 5].map(|()| site.submit("-q other", LOG_RUN));
    let moved = site.submit("-h", LOG_RUN);
    // What is done in the second of the backup must not be mixed up with what follows it.
    site.sh(&format!(
        "set -e; qsig -s suspend {resumed}; qhold {released} {held}; qrls {held}; pawl backup saved
         qhold {held}; qrls {released}; qalter -N renamed -l walltime=77 {altered}; qalter -l walltime=999 {running}
         qmove other {moved}; qorder {first} {second}; qsig -s suspend {running}; qsig -s resume {resumed}"
    ));
    let jobs = [&*running, &resumed, &held, &released, &altered, &first, &second, &moved];
    let facts = || {
        site.await_state(&resumed, "R");
        let names = ["job_state", "Hold_Types", "Job_Name", "Resource_List", "queue", "queue_rank"];
        jobs.map(|job| names.map(|name| site.attribute(job, name)))
    };
    let before = facts();
    for _ in 0..2 {
        restore(&site);
        assert_eq!(facts(), before);
    }
    assert_eq!(states(&site, &jobs), "SRHQQQQH");
    site.sh(&format!(
        "set -e; touch go; qsig -s resume {running}; qmgr -c 'set queue other started = true'
         pawl wait {running} {resumed} {released} {altered} {first} {second}"
    ));
    assert_eq!(site.read("ran").lines().count(), 6);
}

#[test]
fn holds_suspensions_and_alterations_outlast_a_restore() {
    commands_are_repeated("sqlite");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn holds_suspensions_and_alterations_outlast_a_restore_to_postgresql() {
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
    assert_eq!(site.attribute("1[5].head", "Job_Name"), "own");
    site.sh(&format!("qrls '{array}' {dependent}; pawl wait '1[1]' '1[5]' {dependent}"));
    assert_eq!(site.attribute("1[6].head", "Hold_Types"), "o");
    site.sh(&format!("qrls -h o '{array}'"));
    site.await_state(&array, "F");
    assert_eq!(site.sh("LC_ALL=C sort ran | xargs"), "1[1].head 1[5].head 1[6].head 1[7].head");
}

#[test]
fn a_job_is_held_if_it_was_altered_to_need_what_the_backup_lacks() {
    let site = Site::up();
    let [moved, dependent] = [(); 2].map(|()| site.submit("-h", LOG_RUN));
    let queue = site.attribute(&moved, "queue");
    site.sh(&format!(
        "set -e; pawl backup saved; qmgr -c 'create queue late queue_type=e, enabled=true'; qmove late {moved}
         qalter -W depend=afterok:$(qsub -h -- true) {dependent}; qrls {moved} {dependent}"
    ));
    restore(&site);
    assert_eq!([&moved, &dependent].map(|job| site.attribute(job, "Hold_Types")), ["s", "s"]);
    assert_eq!(site.attribute(&moved, "queue"), queue);
    site.sh(&format!("qrls -h s {moved} {dependent}; pawl wait {moved} {dependent}"));
}

#[test]
fn without_its_journal_an_array_that_was_partly_deleted_is_held() {
    let site = Site::up();
    site.submit("-h -J 1-4", LOG_RUN);
    site.sh("pawl backup saved; qdel '1[2-3]'");
    stop_server(&site);
    site.sh("rm home/server_priv/journal/*; pawl restore saved; pawl up --detach");
    assert_eq!(site.attribute("1[2].head", "Hold_Types"), "us");
}
