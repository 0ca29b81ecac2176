//! A head whose PostgreSQL is away.

use crate::site::{AWAIT_GO, Site, eventually, free_address};
use pawl_host::daemon::Lock;
use pawl_host::outage::Outage;
use pawl_testing::Postgres;

fn outage_is_named(options: &str) {
    let postgres = Postgres::start();
    let site = Site::empty();
    site.sh(&format!("pawl up --detach --name head --node head:ncpus=1 {options} --database '{}'", postgres.address()));
    let job = site.submit("-o out", &format!("echo begun; {AWAIT_GO}"));
    site.await_file("out");
    let stop_postgres = || {
        postgres.control("stop");
        eventually("the server knows", || {
            Outage::read(&site.home).is_some_and(|outage| outage.cause.contains("is down"))
        });
    };
    stop_postgres();
    // As if it had lasted, so that commands do not wait for its end.
    site.sh("sed -i 's/^[0-9]*/1/' home/outage");
    for command in ["qstat", "qsub -- true", "pawl database", "pawl database sqlite", "pawl doctor >&2"] {
        let said = site.attempt(command);
        assert!(said.status != 0 && said.errors.contains("PostgreSQL is down"), "{command}: {said:?}");
        assert!(!said.errors.contains("`pawl doctor`") && !said.errors.contains("whole buffer"), "{said:?}");
    }
    postgres.control("start");
    eventually("the server is back", || site.attempt("qstat").status == 0);
    assert_eq!(site.attribute(&job, "job_state"), "R");

    stop_postgres();
    site.sh("pawl down");
    assert_eq!([site.home.lock(), site.home.node("head").lock()].map(|lock| Lock::holder(&lock)), [None; 2]);
    assert_ne!(site.attempt("pawl up --detach").status, 0);
    assert!(Outage::read(&site.home).is_none());
    postgres.control("start");
    site.sh(&format!("touch go; pawl up --detach; pawl wait {job}"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lone_head_names_an_outage_and_can_be_stopped_in_it() {
    outage_is_named("");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_listening_head_names_an_outage_and_can_be_stopped_in_it() {
    outage_is_named(&format!("--listen {}", free_address()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_joined_host_names_the_outage_of_its_head() {
    let postgres = Postgres::start();
    let head = Site::empty();
    let host = Site::empty();
    let options = format!("--no-jobs --listen {} --database '{}'", free_address(), postgres.address());
    head.sh(&format!("pawl up --detach --name head {options}"));
    host.sh(&format!("{} --name login --listen {}", head.sh("pawl token --role submit"), free_address()));
    postgres.control("stop");
    eventually("the server knows", || Outage::read(&head.home).is_some_and(|outage| outage.cause.contains("is down")));
    head.sh("sed -i 's/^[0-9]*/1/' home/outage");
    for command in ["qstat", "qsub -- true", "pawl doctor >&2"] {
        let said = host.attempt(command);
        assert!(said.status != 0 && said.errors.contains("PostgreSQL is down"), "{command}: {said:?}");
    }
    postgres.control("start");
    eventually("the server is back", || host.attempt("qstat").status == 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_variables_of_psql_are_remembered() {
    let postgres = Postgres::start();
    let site = Site::empty();
    let variables = format!("PGHOST={} PGUSER=pawl", postgres.folder().display());
    site.sh(&format!("{variables} pawl up --name head --database dbname=postgres -- qsub -h -- true"));
    assert_eq!(site.sh("PGHOST=/nowhere pawl up -- qselect"), "1.head");
}
