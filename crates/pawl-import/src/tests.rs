//! What whole files come to, by the rules of the schedulers that read them.

use crate::{Destination, Disposition, Item, SiteFile, dry_run, read};
use pawl_model::Dialect;

/// The plan, once a new cluster has accepted it.
fn plan(dialect: Dialect, files: &[(&str, &str)]) -> Vec<Item> {
    let files = Vec::from_iter(files.iter().map(|&(name, text)| SiteFile::new(name.into(), text.into()).unwrap()));
    let mut items = read(&files, &Destination { server: "head", year: 2027, dialect }).unwrap();
    dry_run(&mut pawl_sim::Simulator::new(Default::default(), Default::default()), &mut items).unwrap();
    items
}

fn maui(text: &str) -> Vec<Item> {
    plan(Dialect::Torque, &[("maui.cfg", text)])
}

/// The directives that have these words in them.
fn with(items: &[Item], words: &str) -> Vec<String> {
    items.iter().flat_map(|item| &item.mapping.qmgr).filter(|directive| directive.contains(words)).cloned().collect()
}

#[test]
fn a_qos_is_open_to_those_whom_maui_let_in() {
    let items = maui(
        "QOSCFG[closed] PRIORITY=9\nUSERCFG[DEFAULT] QLIST=most\nUSERCFG[anna] QDEF=own\n\
         ACCOUNTCFG[grant] QLIST=paid\nCLASSCFG[debug] QLIST=paid\nSYSCFG QLIST=free",
    );
    assert_eq!(
        with(&items, "acl_"),
        [
            "set qos closed acl_users = -",
            "set qos free acl_users = +",
            "set qos most acl_users = \"+,-anna\"",
            "set qos own acl_users = anna",
            "set qos paid acl_accounts = grant",
            "set qos paid acl_queues = debug",
        ]
    );
}

#[test]
fn a_weight_is_multiplied_by_its_component_and_an_absent_one_is_zero() {
    let items = maui("SERVICEWEIGHT 3\nSERVWEIGHT 7\nDIRECTSPECWEIGHT 2\nQOSWEIGHT 5\nFSUSERWEIGHT 4");
    assert_eq!(with(&items, "weight"), ["set sched qosweight = 10", "set sched queuetimeweight = 3"]);
    assert_eq!(with(&items, "formula"), ["set sched job_sort_formula = \"0 * queue_priority\""]);
    let items = maui("FSPOLICY DEDICATEDPS\nFSWEIGHT 2\nUFSWEIGHT 4\nUSERCFG[anna] FSTARGET=12.5+");
    assert_eq!(with(&items, "fsuser"), ["set sched fsuserweight = 8"]);
    assert_eq!(with(&items, "targets"), ["set sched fairshare_targets += \"[u:anna=12.5+]\""]);
}

#[test]
fn bare_nodes_are_cores_without_exactnode() {
    assert_eq!(with(&maui("LOGLEVEL 3"), "bare_nodes"), ["set server bare_nodes = cores"]);
    assert_eq!(with(&maui("JOBNODEMATCHPOLICY EXACTNODE"), "bare_nodes"), ["set server bare_nodes = nodes"]);
}

#[test]
fn a_limit_of_zero_stops_no_job() {
    assert_eq!(with(&maui("USERCFG[anna] MAXJOB=0 MAXPROC=0,8"), "max_run").len(), 1);
}

#[test]
fn the_walltimes_of_a_class_yield_to_those_of_the_server() {
    let of_maui = |printed: &str| {
        let printed = format!("create queue long\ncreate queue other\n{printed}");
        let config = "CLASSCFG[long] MAX.WCLIMIT=1:00:00:00 DEFAULT.WCLIMIT=600";
        let mut items = plan(Dialect::Torque, &[("server.qmgr", printed.as_str()), ("maui.cfg", config)]);
        items.retain(|item| item.file == "maui.cfg");
        with(&items, "walltime").join("\n").replace('"', "")
    };
    let most = "set queue long resources_max.walltime = 1:00:00:00";
    let both = format!("{most}\nset queue long resources_default.walltime = 600");
    assert_eq!(of_maui("set queue other resources_max.walltime = 60"), both);
    assert_eq!(of_maui("set server resources_default.walltime = 60"), most);
    assert_eq!(of_maui("set queue long resources_max.walltime = 48:00:00"), most);
    assert_eq!(of_maui("set queue long resources_max.walltime = 12:00:00"), "");
}

#[test]
fn each_flag_of_a_qos_has_its_own_result() {
    let items = maui("QOSCFG[hi] QFLAGS=PREEMPTOR:IGNMAXJOB");
    let flags = items.iter().filter(|item| item.line == 1).map(|item| (item.setting.as_str(), item.mapping.verdict));
    assert_eq!(
        Vec::from_iter(flags),
        [
            ("QOSCFG[hi] QFLAGS=PREEMPTOR", Disposition::CarriedOver),
            ("QOSCFG[hi] QFLAGS=IGNMAXJOB", Disposition::Unsupported)
        ]
    );
}

#[test]
fn queues_preempt_only_where_they_did() {
    let queue = ("server.qmgr", "create queue quick Priority = 1000");
    let preempts = |dialect: Dialect, files: &[(&str, &str)]| with(&plan(dialect, files), "normal_jobs").is_empty();
    assert!(preempts(Dialect::OpenPbs, &[queue]));
    assert!(preempts(Dialect::OpenPbs, &[queue, ("sched_config", "preemptive_sched: true all")]));
    assert!(!preempts(Dialect::OpenPbs, &[queue, ("sched_config", "preemptive_sched: false all")]));
    assert!(!preempts(Dialect::Torque, &[queue]));
    assert!(preempts(Dialect::Torque, &[("server.qmgr", "set sched preempt_prio = express_queue")]));
    // A node's own file leaves the policy alone.
    assert!(preempts(Dialect::Torque, &[("config", "$logevent 255")]));
}

#[test]
fn nodes_are_kept_for_a_job_only_where_they_were() {
    let depth = |text: &str| with(&plan(Dialect::OpenPbs, &[("sched_config", text)]), "backfill_depth");
    assert_eq!(depth("strict_ordering: false all"), ["set server backfill_depth = 0"]);
    assert!(depth("strict_ordering: true all").is_empty() && depth("help_starving_jobs true all").is_empty());
}

#[test]
fn sort_priority_is_the_jobs_own() {
    let items = plan(Dialect::OpenPbs, &[("sched_config", "job_sort_key: \"sort_priority HIGH\" all")]);
    assert_eq!(with(&items, "sort_key"), ["set sched job_sort_key += \"job_priority high\""]);
}

#[test]
fn the_holidays_of_a_past_year_still_hold() {
    let items = plan(Dialect::Torque, &[("holidays", "YEAR 1999\n1 Jan 1 New Year")]);
    assert_eq!(with(&items, "holidays"), ["set sched holidays += \"1999-01-01,2027-01-01\""]);
}

#[test]
fn the_lines_of_torque_cfg_that_qsub_refuses_are_unsupported() {
    let verdicts = |text: &str| {
        let items = plan(Dialect::Torque, &[("torque.cfg", text)]);
        Vec::from_iter(items.iter().map(|item| (item.line, item.mapping.verdict)))
    };
    assert_eq!(
        verdicts("SUBMITFILTER /usr/local/sbin/filter\nSERVERHOST old"),
        [(0, Disposition::CarriedOver), (2, Disposition::Unsupported)]
    );
    assert_eq!(verdicts("SUBMITFILTER"), [(0, Disposition::Unsupported)]);
}

#[test]
fn a_licence_script_keeps_its_arguments() {
    let config = "server_dyn_res: \"seats  !/opt/count -f a,b\"\nserver_dyn_res: \"seats !count\"\n\
                  server_dyn_res: \"unknown !/opt/count\"";
    let items = plan(Dialect::OpenPbs, &[("resourcedef", "seats type=long"), ("sched_config", config)]);
    assert_eq!(with(&items, "server_dyn_res"), ["set sched server_dyn_res.seats = \"/opt/count -f a,b\""]);
}

fn verdicts_of_lines(text: &str) -> Vec<Disposition> {
    maui(text).iter().filter(|item| item.line > 0).map(|item| item.mapping.verdict).collect()
}

#[test]
fn a_limit_on_a_pair_holds_where_maui_enforced_it() {
    let config = "USERCFG[anna] MAXPROC[CLASS:Long]=8\nGROUPCFG[lab] MAXJOB[QOS:fast]=2\n\
                  CLASSCFG[Long] MAXJOB[USER]=3 MAXPROC[USER:bert]=4 MAXPROC[USER]=5";
    let items = plan(Dialect::Torque, &[("server.qmgr", "create queue Long"), ("maui.cfg", config)]);
    assert_eq!(
        with(&items, "max_run"),
        [
            "set queue Long max_run_res.ncpus += \"[u:anna=8]\"",
            "set qos fast max_run += \"[g:lab=2]\"",
            "set queue Long max_run += \"[u:PBS_GENERIC=3]\"",
        ]
    );
}

#[test]
fn negative_priorities_bar_jobs_only_if_maui_rejected_them() {
    assert_eq!(
        with(&maui("REJECTNEGPRIOJOBS TRUE\nCLASSWEIGHT 1"), "formula"),
        ["set sched job_sort_formula_threshold = 0", "set sched job_sort_formula = \"0 * qos_priority + 1\""]
    );
    assert_eq!(verdicts_of_lines("REJECTNEGPRIOJOBS FALSE"), [Disposition::NotNeeded]);
}

#[test]
fn node_sets_bind_only_with_a_delay() {
    let sets = "NODESETPOLICY ONEOF\nNODESETATTRIBUTE FEATURE\nNODESETLIST old new\n";
    assert_eq!(verdicts_of_lines(sets), [Disposition::Unsupported; 3]);
    assert_eq!(
        with(&maui(&format!("{sets}NODESETDELAY 0:01")), "nodeset"),
        ["set server resources_default.nodeset = ONEOF:FEATURE:old:new"]
    );
}

#[test]
fn the_target_of_a_queue_is_missed_only_if_it_had_a_weight() {
    let last = |text: &str| verdicts_of_lines(&format!("FSPOLICY DEDICATEDPS\n{text}")).pop().unwrap();
    assert_eq!(last("CLASSCFG[long] FSTARGET=30"), Disposition::NotNeeded);
    assert_eq!(last("FSCLASSWEIGHT 5"), Disposition::NotNeeded);
    assert_eq!(last("FSCLASSWEIGHT 5\nCLASSCFG[long] FSTARGET=30"), Disposition::Unsupported);
}

#[test]
fn a_standing_reservation_has_the_hours_of_its_period() {
    let hours = |text: &str| {
        let items = maui(&format!("SRCFG[own] HOSTLIST=n1\nSRCFG[own] USERLIST=anna {text}"));
        items[0].mapping.reservation.clone().unwrap().hours.map(|own| (own.days.join(","), own.start, own.seconds))
    };
    assert_eq!(hours("DAYS=ALL"), None);
    assert_eq!(hours("PERIOD=INFINITY STARTTIME=8:00:00"), None);
    assert_eq!(hours("DAYS=Mon,FRI STARTTIME=1:00:00 ENDTIME=3:00:00"), Some(("MO,FR".into(), 3600, 7200)));
    assert_eq!(hours("PERIOD=WEEK WSTARTTIME=5:01:00:00"), Some(("FR".into(), 3600, 47 * 3600)));
    for text in ["MAXTIME=30:00", "USERLIST=!anna", "RESOURCES=PROCS:1", "STARTTIME=9:00:00 ENDTIME=8:00:00"] {
        assert_eq!(verdicts_of_lines(&format!("SRCFG[a] HOSTLIST=n1\nSRCFG[a] {text}")), [Disposition::Unsupported; 2]);
    }
}

#[test]
fn each_sched_priv_is_for_the_scheduler_that_it_is_named_after() {
    let items = plan(
        Dialect::OpenPbs,
        &[
            ("server.qmgr", "create sched gpu\nset sched gpu partition = P1"),
            ("old/sched_priv/sched_config", "fair_share: true all"),
            ("old/sched_priv_gpu/sched_config", "strict_ordering: true all\njob_sort_key: \"ncpus HIGH\" all"),
            ("old/sched_priv_short/sched_config", "strict_ordering: false all"),
        ],
    );
    assert!(items.iter().all(|item| item.mapping.verdict != Disposition::Unsupported), "{items:?}");
    assert_eq!(with(&items, "fair_share"), ["set sched fair_share = true"]);
    assert_eq!(with(&items, "sort_key"), ["set sched gpu job_sort_key += \"ncpus HIGH\""]);
    assert_eq!(
        with(&items, "depth"),
        ["set server backfill_depth = 0", "set sched gpu backfill_depth = 1", "set sched short backfill_depth = 0"]
    );
}
