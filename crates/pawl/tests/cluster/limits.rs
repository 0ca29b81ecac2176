//! Past each limit of `docs/limits.md`, the message gives the limit, though standard error is a pipe.

use crate::site::Site;

#[track_caller]
fn assert_names(site: &Site, line: &str, limit: &str) {
    let said = site.attempt(line);
    assert!(said.status != 0 && said.errors.contains(limit), "{line:.200}: {said:?}");
}

/// A command line that runs `line` with `$LONG` set to so many letters.
fn with_long(letters: usize, line: &str) -> String {
    format!("LONG=$(head -c {letters} /dev/zero | tr '\\0' x); {line}")
}

fn every_limit_is_named(dialect: &str, array_option: &str) {
    let site = Site::empty();
    site.sh(&format!("pawl up --detach --name head --dialect {dialect} --node n1:ncpus=4"));
    site.sh("qmgr -c 'set server acl_roots = root'; echo true >job.sh");
    let job = site.sh("qsub -h job.sh");
    let array = site.sh(&format!("qsub -h {array_option} 1-5 job.sh"));
    let mut cases = vec![
        ("yes '# filler' | qsub".to_owned(), "16777216"),
        (with_long(2_100_000, r##"echo "#PBS -v BIG=$LONG" | qsub"##), "2097152"),
        (with_long(270_000, r##"echo "#PBS -A $LONG" | qsub"##), "262144"),
        ("yes '#PBS -h' | head -n 10001 | qsub".into(), "10000"),
        ("qsub -l select=200001:ncpus=1 job.sh".into(), "200000"),
        ("qsub -l select=100:ncpus=1:mpiprocs=65536 job.sh".into(), "4194304"),
        (format!("qsub {array_option} 1-1000001 job.sh"), "1000000"),
        (format!("qstat '{}'", array.replace("[]", "[1-1000001]")), "1000000"),
        (r##"echo "#PBS -W depend=afterok:$(seq -s: 10001)" | qsub"##.into(), "10000"),
        ("PBS_TZID=UTC pbs_rsub -R 209901011200 -D 60 -r 'FREQ=DAILY;COUNT=4097' -l select=1".into(), "4096"),
        (with_long(237, "qsub -N $LONG job.sh"), "236"),
        (with_long(237, "qsub -W Job_Name=$LONG job.sh"), "236"),
        (with_long(237, &format!("qalter -N $LONG {job}")), "236"),
        (with_long(530_000, "echo \"set server comment = $LONG\" | qmgr"), "524288"),
        (r#"qmgr -c "set server job_sort_formula = '$(yes 1 | head -n 1001 | paste -sd+)'""#.into(), "2000"),
        ("qmgr -c 'set node n1 resources_available.ncpus = 65537'".into(), "65536"),
        (format!("qalter -l ncpus=65537 {job}"), "65536"),
    ];
    let requests = ["ncpus=65537", "select=1:ncpus=65537", "select=1:ngpus=99999999999999999999", "nodes=1:ppn=65537"];
    for request in requests {
        cases.push((format!("qsub -l {request} job.sh"), "65536"));
    }
    for object in ["queue", "node", "resource"] {
        cases.push((with_long(65, &format!("qmgr -c \"create {object} $LONG\"")), "64"));
    }
    if dialect == "torque" {
        cases.push((format!("qdel -t 1-1000001 '{array}'"), "1000000"));
        cases.push((format!("qalter -t 1-1000001 -N new '{array}'"), "1000000"));
        cases.push(("qmgr -c 'set server max_job_array_size = 77'; qsub -t 1-78 job.sh".into(), "77"));
    }
    cases.push(("qmgr -c 'set server jobscript_max_size = 3b'; qsub job.sh".into(), "limit of 3"));
    for (line, limit) in cases {
        assert_names(&site, &line, limit);
    }
}

#[test]
fn openpbs_names_every_limit() {
    every_limit_is_named("openpbs", "-J");
}

#[test]
fn torque_names_every_limit() {
    every_limit_is_named("torque", "-t");
}

#[test]
fn a_job_that_no_destination_takes_is_refused_with_each_limit() {
    let site = Site::up();
    site.sh("qmgr -c 'create queue short queue_type=execution,enabled=true,resources_max.walltime=00:07:00'");
    site.sh("qmgr -c 'create queue feed queue_type=route,route_destinations=short,enabled=true,started=true'");
    let said = site.attempt("qsub -q feed -l walltime=1:00:00 -- true");
    assert_eq!(said.errors.lines().next(), Some("qsub: Job rejected by all possible destinations"));
    assert!(said.errors.contains("00:07:00"), "{said:?}");
    let job = site.sh("qsub -h -l walltime=1:00:00 -- true");
    assert_names(&site, &format!("PBS_DIALECT=torque qmove feed {job}"), "00:07:00");
}

#[test]
fn an_oversized_file_is_refused_without_being_read() {
    let site = Site::empty();
    site.sh("truncate -s 1073741825 big");
    // The command has too little memory to hold the file.
    for command in ["simulate --swf", "simulate --nodes 1:ncpus=1 --accounting", "import"] {
        assert_names(&site, &format!("ulimit -v 500000; pawl {command} big"), "limit of 1073741824");
    }
}
