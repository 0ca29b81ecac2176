//! The head's site files in a backup.

use crate::site::Site;
use crate::upkeep::stop_server;
use serde_json::{Value, json};

const MOM: &str = "home/nodes/n1/mom_priv";

fn site_files(site: &Site, command: &str) -> Value {
    serde_json::from_str::<Value>(&site.sh(command)).unwrap()["site_files"].take()
}

#[test]
fn a_bare_machine_gets_the_site_s_files_and_none_of_pawl_s_own() {
    let site = Site::up();
    let prologue = format!("#!/bin/sh\necho $1 >>{}\n", site.path("prologues").display());
    std::fs::write(site.path("script"), prologue).unwrap();
    site.sh(&format!(
        "set -e; umask 022; pawl wait $(qsub -- true); chmod 4750 script; ln -s $PWD/script {MOM}/prologue
         echo '$prologalarm 60' >{MOM}/config; mkdir {MOM}/checks; : >{MOM}/checks/jobs
         install -m 666 script {MOM}/epilogue; install -m 600 /dev/null home/server_priv/smtp_credentials
         install -m 775 script {MOM}/of_group; truncate -s 5M home/server_priv/earlier.gz
         echo QSUBSENDUID >home/torque.cfg
         pawl backup home/server_priv/earlier"
    ));
    let said = site.attempt("pawl backup saved");
    for name in ["epilogue", "of_group", "earlier.gz"] {
        assert!(said.status == 0 && said.errors.contains(&format!("{name} is not in the backup")), "{said:?}");
    }
    let files = site_files(&site, "pawl down >/dev/null; mv home aside; pawl restore saved --json");
    let restored = [
        "nodes/n1/mom_priv/checks/jobs",
        "nodes/n1/mom_priv/config",
        "nodes/n1/mom_priv/prologue",
        "server_priv/smtp_credentials",
        "torque.cfg",
    ];
    assert_eq!(files, json!({"restored": restored, "differing": [], "copies": null}));
    assert_eq!(site.sh(&format!("cd home; stat -c %a {} | xargs", restored.join(" "))), "644 644 750 600 644");
    let job = site.sh("pawl up --detach; qmgr -c 'set server scheduling = true'; qsub -l select=1:host=n1 -- true");
    assert_eq!(site.await_file("prologues"), job);
}

#[test]
fn a_file_that_was_changed_or_removed_since_stays_so() {
    let site = Site::up();
    site.sh(&format!(
        "umask 022; for name in config kept removed; do echo '# old' >{MOM}/$name; done; pawl backup saved
         echo '# new' >{MOM}/config; rm {MOM}/removed"
    ));
    stop_server(&site);
    let files = site_files(&site, "pawl restore saved --json");
    assert_eq!(files["differing"], json!(["nodes/n1/mom_priv/config", "nodes/n1/mom_priv/removed"]));
    assert_eq!(site.read(&format!("{MOM}/config")), "# new\n");
    assert!(!site.path(&format!("{MOM}/removed")).exists());
    assert_eq!(site.sh(&format!("cat '{}'/nodes/n1/mom_priv/*", files["copies"].as_str().unwrap())), "# old\n# old");
    assert!(site.sh("pawl restore saved").contains("mom_priv/config was changed or removed, and stays so"));
}

#[test]
fn a_file_that_cannot_be_put_back_fails_the_restore_before_the_database_is_replaced() {
    let site = Site::up();
    site.sh(&format!("set -e; umask 022; mkdir {MOM}/checks; : >{MOM}/checks/jobs; pawl backup saved; pawl down"));
    site.sh("set -e; umask 022; mv home/server_priv aside; mv home/nodes nodes; : >home/nodes");
    let said = site.attempt("pawl restore saved");
    assert!(said.status != 0 && !site.path("home/server_priv/pawl.db").exists(), "{said:?}");
    site.sh("set -e; rm home/nodes; pawl restore saved");
}
