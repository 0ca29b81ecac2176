//! `pawl run`, and what a job leaves behind.

use crate::site::{AWAIT_GO, Said, Site, eventually};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn the_examples_run() {
    let site = Site::up();
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    assert_eq!(site.sh(&format!("pawl run '{examples}/hello.pbs'")), "Hello from job 1.head on n1");
    assert!(site.sh(&format!("pawl run '{examples}/torque.pbs'")).starts_with("Job 2.head has 1 rank(s) on 1 node(s)"));
    assert_eq!(site.sh(&format!("pawl run '{examples}/openpbs.pbs' | sort | cut -d' ' -f4 | xargs")), "1 4 9 16");
}

#[test]
fn the_streams_stay_apart_and_the_status_is_the_jobs() {
    let site = Site::up();
    for options in ["", "-o out -e errors"] {
        let said = site.attempt(&format!("pawl run {options} -- sh -c 'echo one; echo two >&2; exit 5'"));
        assert_eq!(said, Said { status: 5, out: "one".into(), errors: "two".into() });
    }
    assert_eq!((site.read("out"), site.sh("ls | xargs")), ("one\n".into(), "errors home out".into()));
    let killed = site.attempt("pawl run -l walltime=1 -- sleep 300");
    assert!(killed.status == 143 && killed.errors.contains("job killed: walltime"), "{killed:?}");
    let unopened = site.attempt("pawl run -o missing/out -- true");
    assert!(unopened.status == 1 && unopened.errors.contains("missing/out: No such file or directory"), "{unopened:?}");
}

#[test]
fn output_comes_while_the_job_runs_and_ctrl_c_deletes_it() {
    let site = Site::up();
    let mut run = site
        .shell(&format!("exec pawl run -- sh -c 'echo $PBS_JOBID; {AWAIT_GO}'"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let job = BufReader::new(run.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    site.sh(&format!("kill -INT {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(site.attribute(&job, "Exit_status"), 271);
}

#[test]
fn a_closed_pipe_deletes_the_job() {
    let site = Site::up();
    assert_eq!(site.sh("pawl run -- sh -c 'while echo y; do sleep 0.01; done' | head -1"), "y");
    eventually("the job has ended", || site.sh("qselect").is_empty());
}

#[test]
fn no_process_outlives_its_job() {
    let site = Site::up();
    let daemon = r#"(trap '' TERM HUP; env -i setsid sh -c 'echo $$; exec sleep 300' >"$PBS_O_WORKDIR/pid" &)"#;
    let job = site.submit("", &format!("{daemon}; {AWAIT_GO}"));
    let process = std::path::Path::new("/proc").join(site.await_file("pid"));
    assert!(process.exists());
    site.sh("touch go");
    site.await_state(&job, "F");
    assert!(!process.exists());
}

#[test]
fn the_server_holds_one_copy_of_a_large_script_for_all_the_starts_of_an_array() {
    let site = Site::empty();
    site.sh("pawl up --detach --node n1:ncpus=64");
    site.submit("-J 1-64 -W block=true -S /bin/sh -o /dev/null -e /dev/null", &"exit 0\n".repeat(600_000));
    let server = procfs::process::Process::new(site.read("home/server_priv/server.lock").trim().parse().unwrap());
    let peak_kb = server.unwrap().status().unwrap().vmhwm.unwrap();
    assert!(peak_kb < 64 * 4000, "{peak_kb} kB");
}
