//! `pawl import`, on the files of one site of each kind.

use crate::site::Site;

fn moving_from(system: &str) -> Site {
    let site = Site::up();
    site.sh(&format!("cp -r {}/tests/sites/{system} old", env!("CARGO_MANIFEST_DIR")));
    site
}

/// One job of carla's that ran for an hour on four CPUs, and has only just ended.
fn add_accounting(site: &Site, number: u64) {
    let end = pawl_host::now() - 60;
    let date = site.sh("date '+%m/%d/%Y %H:%M:%S'");
    let start = end - 3600;
    let record = format!(
        "{date};Q;{number}.oldhead;queue=long\n{date};E;{number}.oldhead;user=carla group=physics jobname=relax queue=long \
         ctime={start} qtime={start} etime={start} start={start} exec_host=n1/0-3 Resource_List.nodes=1:ppn=4 \
         Resource_List.walltime=12:00:00 end={end} Exit_status=0 resources_used.cput=03:50:00 \
         resources_used.mem=1024kb resources_used.walltime=01:00:00\n"
    );
    std::fs::create_dir_all(site.path("old/server_priv/accounting")).unwrap();
    std::fs::write(site.path("old/server_priv/accounting/20300101"), record).unwrap();
}

fn settings(site: &Site) -> String {
    site.sh("qmgr -c 'print server'; qmgr -c 'print sched'; qmgr -c 'print node @default'")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part} is not in:\n{text}"));
}

#[test]
fn a_site_of_torque_and_maui_runs_its_scripts() {
    let site = moving_from("torque");
    add_accounting(&site, 48_300);
    let before = settings(&site);
    let plan = site.sh("pawl import old old/qmgr.txt");
    assert_eq!(settings(&site), before, "the plan alone changes nothing");
    assert_has(&plan, &["unsupported   AMCFG[bank]", "not needed    RMPOLLINTERVAL", "Next job number: 48301."]);

    site.sh("pawl import --yes old old/qmgr.txt");
    let after = settings(&site);
    assert_has(&after, &["backfill_depth = 2", "[u:guest=-500]", "[u:carla=32]", "set node n3 np = 16"]);
    assert_eq!(site.sh("pawl run old/job.pbs"), "long 2 n2 /scratch");
    assert_has(&site.sh("qstat"), &["48301.head", " C long"]);
    site.sh("echo true | qsub -h -q short -l ncpus=2");
    assert_eq!(site.sh("pawl history -u carla --csv | cut -d , -f 1 | tail -n +2"), "48300.head");
    assert_has(&site.sh("pawl report -u carla"), &["carla", "4.00", "3.83"]);
    assert_has(&site.sh("pbsfs -g carla"), &["usage"]);

    let usage = site.sh("pawl report -u carla");
    let after = settings(&site);
    site.sh("pawl import --yes old old/qmgr.txt");
    assert_eq!((settings(&site), site.sh("pawl report -u carla")), (after, usage), "a second import adds nothing");
}

#[test]
fn a_site_of_openpbs_runs_its_scripts() {
    let site = moving_from("openpbs");
    add_accounting(&site, 900);
    site.sh("pawl import --yes old old/qmgr.txt");
    assert_has(
        &settings(&site),
        &["resources_available.matlab = 5", "[u:carla=4500]", "2026-12-25", "mon 06:00-17:30"],
    );
    assert_eq!(site.sh("pawl run old/job.pbs"), "express 2 n2 Europe/Oslo");
    assert_eq!(site.attribute("901.head", "Resource_List")["matlab"], 1);
    assert_has(&site.read("home/nodes/n1/mom_priv/config"), &["$restrict_user_maxsysid 999"]);
}

#[test]
fn files_as_editors_save_them_give_the_same_plan() {
    for system in ["torque", "openpbs"] {
        let site = moving_from(system);
        let plan = || {
            let plan: serde_json::Value =
                serde_json::from_str(&site.sh("pawl import --json old old/qmgr.txt")).unwrap();
            let items = plan["settings"].as_array().unwrap().iter();
            Vec::from_iter(items.map(|item| format!("{} {}", item["verdict"], item["qmgr"]).to_lowercase()))
        };
        let clean = plan();
        assert!(clean.len() > 80 && clean.iter().all(|item| !item.contains("null")), "{clean:?}");
        let cases = [
            r"sed -i 's/^[A-Z]*/\L&/' $(find old -name maui.cfg) /dev/null 2>/dev/null || true",
            r"sed -i -E 's/^(set|create) (server|queue)/\U&/' old/qmgr.txt",
            r"find old -type f | xargs sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/'",
            "find old -type f | xargs truncate -s -2",
        ];
        for change in cases {
            site.sh(change);
            assert_eq!(plan(), clean, "{change}");
        }
    }
}

#[test]
fn an_error_names_its_line_and_changes_nothing() {
    let site = moving_from("torque");
    let before = settings(&site);
    for (file, line, place) in [
        ("maui.cfg", "RESERVATIONDEPTH many", "old/maui.cfg:35: "),
        ("server_priv/nodes", "n4 np=four", "old/server_priv/nodes:6: "),
        ("qmgr.txt", "set queue short Priority = high", "old/qmgr.txt:53: "),
    ] {
        site.sh(&format!("cp old/{file} kept; echo '{line}' >>old/{file}"));
        let said = site.attempt("pawl import --yes old old/qmgr.txt");
        assert!(said.status == 1 && said.errors.contains(place), "{said:?}");
        assert_eq!(settings(&site), before);
        site.sh(&format!("cp kept old/{file}"));
    }
}

#[test]
fn an_old_file_in_the_home_is_answered_with_the_line_for_qmgr() {
    let site = Site::up();
    site.sh("echo 'USERCFG[anna] MAXJOB=4' >home/maui.cfg");
    let advice = "qmgr -c 'set server max_run += \"[u:anna=4]\"'";
    assert_has(&site.attempt("pawl up --detach --restart").errors, &["maui.cfg has no effect", advice]);
    assert_has(&site.sh("cat home/server_logs/*"), &[advice]);
}

#[test]
fn a_start_reads_the_new_lines_of_the_nodes_file() {
    let site = Site::up();
    site.sh("printf 'n1 np=3 fast\\nspare\\n' >home/server_priv/nodes; pawl up --detach --restart");
    assert_has(&settings(&site), &["create node spare", "resources_available.ncpus = 3"]);
    site.sh("qmgr -c 'delete node spare'; echo late >>home/server_priv/nodes; pawl up --detach --restart");
    assert!(settings(&site).contains("create node late") && !settings(&site).contains("spare"));

    let said = site.attempt("echo 'bad np=four' >>home/server_priv/nodes; pawl up --detach --restart");
    assert!(said.status == 0 && said.errors.contains("server_priv/nodes:4: "), "{said:?}");
}

#[test]
fn a_standing_reservation_of_maui_keeps_its_nodes_for_those_that_it_admits() {
    let site = Site::up();
    let config = "SRCFG[own] PERIOD=INFINITY HOSTLIST=^n1$\nSRCFG[own] ACCOUNTLIST=lab\n\
                  SRCFG[nights] HOSTLIST=n1 STARTTIME=22:00:00 DAYS=MON,TUE ACCOUNTLIST=lab\nSRCFG[lost] HOSTLIST=n77\n";
    std::fs::write(site.path("maui.cfg"), config).unwrap();
    assert_has(&site.sh("pawl import --yes maui.cfg"), &["unsupported   SRCFG[lost]"]);
    site.sh("pawl import --yes maui.cfg");
    assert_eq!(site.sh("showres | awk '$2 == \"User\" { print $1 }' | sort | xargs"), "nights.0 own.0");

    let outsider = site.sh("echo true | qsub -l nodes=n1");
    assert_eq!(site.sh("pawl run -A lab -l nodes=n1 -- printenv PAWL_NODE"), "n1");
    assert_eq!(site.attribute(&outsider, "job_state"), "Q");
}
