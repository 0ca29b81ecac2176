//! Two heads whose PostgreSQL fails over to a replica that lacks the latest commits.

use crate::site::{Site, eventually, free_address, kill_daemon};
use crate::upkeep::number;
use pawl_host::daemon::Lock;
use pawl_testing::Postgres;

struct Heads {
    leader: Site,
    standby: Site,
    postgres: Postgres,
}

impl Heads {
    /// The leader has taken job 1, and `replica` is a copy of the database as it is then.
    fn start() -> Self {
        let heads = Self { postgres: Postgres::start(), leader: Site::empty(), standby: Site::empty() };
        let address = heads.postgres.address();
        for (site, name) in [(&heads.leader, "head"), (&heads.standby, "spare")] {
            site.sh(&format!(
                "pawl up --detach --name {name} --no-jobs --listen {} --database '{address}'",
                free_address()
            ));
        }
        eventually("the leader's agent knows of the other head", || {
            heads.leader.attempt("grep -q spare home/nodes/head/mom_priv/heads").status == 0
        });
        assert_eq!(number(&heads.leader.sh("qsub -h -- true")), 1);
        heads.postgres.sh(&format!("pg_basebackup --no-sync -c fast -D replica -d '{address}'"));
        heads
    }

    fn fail_over(&self) {
        self.postgres.control("stop");
        self.postgres.sh("rm -r data; mv replica data");
        self.postgres.control("start");
    }
}

fn await_stop(head: &Site) {
    eventually("the server has stopped", || Lock::holder(&head.home.lock()).is_none());
    assert!(head.read("home/outage").contains("it lacks jobs"), "{}", head.read("home/outage"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_notices_the_loss_of_what_it_has_seen() {
    let heads = Heads::start();
    heads.leader.sh("qsub -h -- true");
    eventually("the standby has seen it", || {
        heads.standby.read("home/server_priv/witness.json").contains("\"reached\": 3,")
    });
    kill_daemon(&heads.standby.home.lock());
    kill_daemon(&heads.leader.home.lock());
    heads.fail_over();
    assert!(heads.standby.attempt("pawl up --detach").errors.contains("numbers 2 to 2"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leader_that_notices_the_loss_keeps_a_head_that_has_seen_nothing_from_serving() {
    let heads = Heads::start();
    kill_daemon(&heads.standby.home.lock());
    heads.leader.sh("qsub -h -- true");
    heads.fail_over();
    await_stop(&heads.leader);
    assert!(heads.standby.attempt("pawl up --detach").errors.contains("it lacks jobs 2 to 2"));
    heads.standby.sh("pawl backup saved; pawl restore saved; pawl up --detach");
    assert!(number(&heads.standby.sh("qsub -h -- true")) > 2);
    heads.leader.sh("pawl up --detach");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_takeover_skips_the_numbers_that_a_dead_leader_may_have_given() {
    let heads = Heads::start();
    kill_daemon(&heads.standby.home.lock());
    heads.leader.sh("qsub -h -- true");
    kill_daemon(&heads.leader.home.lock());
    heads.fail_over();
    assert_eq!(number(&heads.standby.sh("pawl up --detach >/dev/null; qsub -h -- true")), 1002);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_head_that_was_forgotten_does_not_trust_its_accounting_log_in_a_restore() {
    let heads = Heads::start();
    heads.standby.sh("pawl down");
    let witness: serde_json::Value =
        serde_json::from_str(&heads.standby.read("home/server_priv/witness.json")).unwrap();
    let whole_since = || {
        let listed = heads.standby.read("home/server_priv/accounting.json");
        serde_json::from_str::<serde_json::Value>(&listed).unwrap()["whole_since"].as_i64().unwrap()
    };
    let joined = whole_since();
    eventually("its log counts as whole", || pawl_host::now() > joined);
    heads.leader.sh(&format!("qsub -h -- true; pawl backup '{}'", heads.standby.path("saved").display()));
    // As after 14 days.
    heads.postgres.query(&format!("DELETE FROM pawl.heads WHERE id = '{}'", witness["id"].as_str().unwrap()));
    heads.leader.sh("qdel 1");
    heads.standby.sh("pawl up --detach; pawl down");
    heads.leader.sh("pawl down");
    assert!(heads.standby.sh("pawl restore saved").contains("scheduling is off"));
}
