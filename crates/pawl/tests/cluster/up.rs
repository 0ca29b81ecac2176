//! `pawl up` and `pawl down`.

use crate::site::{AWAIT_GO, PAWL, Said, Site, eventually};
use pawl_host::daemon::Lock;
use pawl_model::fault::{Cause, Fault};
use pawl_wire::{Greeting, Hello, frame};

#[test]
fn a_command_gets_the_cluster_and_its_output_and_status_pass_through() {
    let site = Site::empty();
    let said = site
        .attempt("pawl up --dialect torque -- sh -c 'qstat -Q | tail -1 | cut -c1-5; pbsnodes -l all | wc -l; exit 9'");
    assert_eq!(said, Said { status: 9, out: "batch\n1".into(), errors: String::new() });
    assert!(Lock::holder(&site.home.lock()).is_none());
    assert_eq!(site.attempt("pawl up -- no-such-program").status, 127);
}

#[test]
fn up_leaves_running_what_it_did_not_start() {
    let site = Site::up();
    let server = site.read("home/server_priv/server.lock");
    site.sh("pawl up -- true");
    assert_eq!(Lock::holder(&site.home.lock()).unwrap().to_string(), server.trim());
    assert_eq!(site.sh("pbsnodes -l free | wc -l"), "2");
}

#[test]
fn down_keeps_the_queue_and_commands_then_say_that_no_cluster_is_up() {
    let site = Site::up();
    let job = site.submit("-o out", &format!("echo begun; {AWAIT_GO}"));
    site.await_file("out");
    site.sh("pawl down");
    let errors = "qstat: cannot connect to server head (errno=15010)".into();
    assert_eq!(site.attempt("qstat"), Said { status: 255, out: String::new(), errors });
    assert!(!site.home.socket().exists() && Lock::holder(&site.home.node("n1").lock()).is_none());
    site.sh("touch go; pawl up --detach");
    site.await_state(&job, "F");
    assert_eq!(site.read("out"), "begun\nbegun\n");
}

#[test]
fn a_signal_stops_a_cluster_in_the_foreground() {
    let site = Site::empty();
    let mut up = site.shell("exec pawl up").spawn().unwrap();
    eventually("a node is free", || site.attempt("pbsnodes -l free").out.contains("free"));
    site.sh(&format!("kill -INT {}", up.id()));
    assert!(up.wait().unwrap().success() && !site.home.socket().exists());
}

#[test]
fn qsub_is_the_lean_one_only_while_a_fitting_one_lies_beside_pawl() {
    let site = Site::empty();
    site.sh(&format!("mkdir from; install -m 755 {PAWL} from"));
    let fitting = format!("install -m 755 {PAWL}-qsub from");
    for (change, target) in [
        (":", "pawl"),
        (&fitting, "pawl-qsub"),
        ("chmod o+w from/pawl-qsub", "pawl"),
        (&fitting, "pawl-qsub"),
        ("printf '#!/bin/sh\\necho qsub of Pawl 0.0.0\\n' >from/pawl-qsub", "pawl"),
        (&format!("{fitting}; ln -sf ./pawl home/bin/qsub"), "./pawl"),
    ] {
        site.sh(&format!("{change}; from/pawl up --detach"));
        assert_eq!(site.sh("readlink home/bin/qsub"), target, "{change}");
        assert_eq!(site.sh("job=$(qsub -h -- true) && qselect -s H | grep -cx $job"), "1", "{change}");
    }
}

#[test]
fn what_cannot_start_says_why() {
    let site = Site::empty();
    for (line, why) in [
        ("pawl up --detach --node n1:ncpus=many", "ncpus cannot be \"many\""),
        ("pawl up --detach --node ../n1:ncpus=1", "cannot be a name"),
        ("mkdir -p old/server_priv; pawl up --detach --home old", "home of another batch system"),
        ("mkdir -m 777 open; pawl up --detach --home open", "other accounts may write"),
        ("pawl up --name one -- true; pawl up --detach --name two", "is named one"),
        ("echo junk >home/server_priv/pawl.db; pawl up --detach", "the server cannot start: cannot use the database"),
    ] {
        let said = site.attempt(line);
        assert!(said.status != 0 && said.errors.contains(why), "{line}: {said:?}");
    }
}

#[test]
fn a_job_ignores_no_signal_that_the_starter_of_the_cluster_ignored() {
    let site = Site::empty();
    site.sh("trap '' HUP INT QUIT USR2 PIPE XFSZ; pawl up --detach --node n1:ncpus=1");
    site.submit("-S /bin/sh", r#"grep SigIgn /proc/self/status >"$PBS_O_WORKDIR/ignored""#);
    let ignored = u64::from_str_radix(site.await_file("ignored").trim_start_matches("SigIgn:\t"), 16).unwrap();
    assert_eq!(ignored & 0x7fff_ffff, 0);
}

#[test]
fn a_cluster_runs_in_little_address_space() {
    let site = Site::empty();
    site.sh("ulimit -v 900000; pawl up --detach --node n1:ncpus=1");
    let said = site.attempt("ulimit -v 300000; echo true | pawl qsub -W block=true");
    assert_eq!((said.status, &*said.errors), (0, ""));
}

#[test]
fn up_refuses_to_replace_the_commands_of_an_older_server_that_runs() {
    let site = Site::empty();
    site.sh("pawl up --name head -- true; rm home/bin/qstat");
    // This test stands in for the server, and answers as Pawl 0.1.0 does. Its lock goes before the site is stopped.
    let _lock = Lock::take(&site.home.lock()).unwrap();
    let listener = pawl_host::socket::publish(&site.home.socket()).unwrap();
    listener.set_nonblocking(false).unwrap();
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let Hello { version, .. } = frame::read(&mut stream, frame::SMALL).unwrap();
        let hint = format!("the server speaks wire format 1, not {version}: upgrade the server first");
        frame::write(&mut stream, &Greeting::Err(Fault::new(Cause::System, hint))).unwrap();
    });
    let said = site.attempt("pawl up --detach");
    assert!(said.status != 0 && said.errors.contains("another version; `pawl up --restart --detach`"), "{said:?}");
    assert!(site.home.bin().join("qstat").symlink_metadata().is_err());
    server.join().unwrap();
}
