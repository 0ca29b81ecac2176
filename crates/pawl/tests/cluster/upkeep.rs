//! Backups, damage, and moves between databases.

use crate::site::{AWAIT_GO, Site, eventually, kill_daemon};
use pawl_testing::Postgres;

/// An ended job, a running one, and a held one that has variables; and a setting.
fn busy_site() -> (Site, [String; 3]) {
    let site = Site::up();
    let ended = site.sh("qsub -W block=true -- true");
    let running = site.submit("-r n -o out", &format!("echo up; {AWAIT_GO}"));
    site.await_file("out");
    site.sh("qmgr -c 'create queue other queue_type=execution'");
    let held = site.submit("-h -v WORD=kept -o held", "echo $WORD");
    (site, [ended, running, held])
}

pub fn stop_server(site: &Site) {
    site.sh("qterm -t quick");
    eventually("the server is gone", || pawl_host::daemon::Lock::holder(&site.home.lock()).is_none());
}

pub fn number(job: &str) -> u64 {
    job.trim_end_matches(".head").parse().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_cluster_moves_to_postgresql_and_back_under_a_running_job() {
    let postgres = Postgres::start();
    let (site, [ended, running, held]) = busy_site();
    let state = || site.sh(&format!("qmgr -c 'print server' | grep -v next_job; qstat -xf {ended} {held}"));
    let before = state();
    for (target, kind, next) in [(postgres.address(), "postgresql", "4.head"), ("sqlite".into(), "sqlite", "5.head")] {
        assert!(site.sh(&format!("pawl database '{target}' --json")).contains(&format!(r#""kind": "{kind}""#)));
        assert_eq!((state(), site.sh("qsub -W block=true -- true")), (before.clone(), next.into()));
    }
    site.sh(&format!("touch go; qrls {held}"));
    site.await_state(&running, "F");
    assert_eq!((site.attribute(&running, "Exit_status"), site.await_file("held")), (0.into(), "kept".into()));
    let ends = "cat home/server_priv/accounting/* | grep ';E;' | cut -d';' -f3 | sort | xargs";
    eventually("each job has one end record", || site.sh(ends) == "1.head 2.head 3.head 4.head 5.head");

    let stale = site.attempt(&format!("pawl up --detach --home stale --name head --database '{}'", postgres.address()));
    assert!(stale.status != 0 && stale.errors.contains("the cluster has moved"), "{stale:?}");
}

fn back_up_and_restore(database: &str) {
    let (site, [ended, running, held]) = busy_site();
    site.sh(&format!("pawl database '{database}'"));
    let later = site.submit("-h -o later", "echo ran");
    site.sh(&format!("pawl backup saved; qrls {later}"));
    site.await_state(&later, "F");
    let lost = site.sh("qsub -h -- true");
    assert_eq!(site.sh("stat -c %a saved"), "600");
    assert!(site.attempt("pawl restore saved").errors.contains("the server is running"));

    stop_server(&site);
    let epoch = || site.sh("grep -o '\"epoch\": [0-9]*' home/server_priv/witness.json")[9..].parse::<u64>().unwrap();
    let before = epoch();
    assert!(site.sh("pawl restore saved").contains("Ended as the accounting log says: 1."));
    assert!(epoch() > before);
    site.sh("pawl up --detach");
    assert!(number(&site.sh("qsub -h -- true")) > number(&lost));
    assert_eq!([&ended, &running, &held, &later].map(|job| site.attribute(job, "job_state")), ["F", "R", "H", "F"]);
    site.sh(&format!("touch go; qrls {held}"));
    site.await_state(&running, "F");
    assert_eq!((site.await_file("held"), site.read("later")), ("kept".into(), "ran\n".into()));
}

#[test]
fn a_restore_repeats_no_number_and_no_job() {
    back_up_and_restore("sqlite");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restore_to_postgresql_repeats_no_number_and_no_job() {
    back_up_and_restore(&Postgres::start().address());
}

#[test]
fn a_backup_starts_a_cluster_on_a_bare_machine() {
    let (site, [_, _, held]) = busy_site();
    let bare = Site::empty();
    site.sh("pawl backup saved");
    assert!(bare.sh(&format!("pawl restore '{}'", site.path("saved").display())).contains("scheduling is off"));
    bare.sh("pawl up --detach");
    assert_eq!(bare.attribute(&held, "job_state"), "H");
    assert!(number(&bare.sh("qsub -h -- true")) > 20_000);
}

#[test]
fn a_database_that_is_damaged_missing_stale_or_newer_is_reported_and_left_alone() {
    let site = Site::up();
    site.sh("qsub -h -N needle -- true; pawl backup saved; pawl down; cp home/server_priv/pawl.db whole");
    let patch = |offset: &str, bytes: &str| format!("printf '{bytes}' | dd of=$DB bs=1 seek={offset} conv=notrunc");
    for (harm, why) in [
        ("truncate -s 9000 $DB".into(), "it is damaged"),
        (patch("$(grep -abo needle $DB | head -1 | cut -d: -f1)", "N"), "it is damaged"),
        (patch("63", r"\143"), "the database has format 99"),
        (": >$DB".into(), "it is missing or empty"),
        ("cp saved $DB".into(), "it is a backup"),
    ] {
        site.sh(&format!("DB=home/server_priv/pawl.db; rm -f $DB*; cp whole $DB; {harm}; cp $DB harmed"));
        let said = site.attempt("pawl up --detach");
        assert!(said.status != 0 && said.errors.contains(why), "{harm}: {said:?}");
        assert_eq!(
            site.sh("strings harmed | grep -ci needle; :"),
            site.sh("strings home/*/pawl.db | grep -ci needle; :")
        );
    }
    let torn = site.attempt("head -c 9000 saved >torn; pawl restore torn");
    assert!(torn.status != 0 && torn.errors.contains("cannot use the backup torn"), "{torn:?}");
    site.sh("echo junk >home/server_priv/pawl.db; pawl restore saved; pawl up --detach");
    assert_eq!(
        (site.sh("qselect -N needle"), site.sh("cat home/server_priv.*/pawl.db")),
        ("1.head".into(), "junk".into())
    );
}

#[test]
fn a_backup_replaces_only_a_backup_of_its_cluster() {
    let site = Site::up();
    kill_daemon(&site.home.lock());
    site.sh("pawl backup saved; pawl backup saved; echo thesis >notes");
    assert!(site.attempt("pawl backup notes").errors.contains("is no backup"));
    assert_eq!(site.read("notes"), "thesis\n");
    let refusal = Site::up().attempt(&format!("pawl backup {}", site.path("saved").display())).errors;
    assert!(refusal.contains("is a backup of another cluster"), "{refusal}");
}

#[test]
fn logs_that_are_open_to_all_are_closed_at_the_start() {
    let site = Site::up();
    let modes = || site.sh("stat -c %a home/server_logs home/nodes/*/mom_logs | sort -u");
    assert_eq!(modes(), "700");
    assert_eq!(site.sh("stat -c %a home/nodes home/nodes/* | sort -u"), "755");
    site.sh("pawl down; mkdir -p home/nodes/gone/mom_logs; chmod 755 home/server_logs home/nodes/*/mom_logs");
    site.sh("pawl up --detach");
    assert_eq!(modes(), "700");
    site.sh("pawl down; chmod 750 home/server_logs home/nodes/*/mom_logs; pawl up --detach");
    assert_eq!(modes(), "750");
}
