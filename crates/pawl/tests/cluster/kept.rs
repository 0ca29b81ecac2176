//! What each released version stored and sent, from `tests/kept`.

use crate::site::{AWAIT_GO, PAWL, Site, eventually, kill_daemon};
use pawl_testing::Postgres;
use pawl_wire::{Greeting, Hello, Role, frame};
use std::fs::read;
use std::path::{Path, PathBuf};
use std::process::Child;

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kept");

fn within(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let paths =
        Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| is_wanted(path)));
    assert!(!paths.is_empty());
    paths
}

/// `pbs_rstat` of 0.1 padded a day with a blank, where OpenPBS has a zero.
fn shown_by(sample: &Path) -> String {
    let shown = std::fs::read_to_string(sample.join("shown")).unwrap();
    let padded = |line: &str| if line.starts_with("reserve_") { line.replace("  ", " 0") } else { line.to_owned() };
    shown.split_inclusive('\n').map(padded).collect()
}

/// A later version may show more, but nothing may be missing.
fn assert_shows_all(site: &Site, version: &Path) {
    let then = shown_by(version);
    let now = site.sh(&format!("sh {KEPT}/show"));
    let missing = then.lines().filter(|old| !now.lines().any(|line| line.starts_with(old.trim_end())));
    assert_eq!(Vec::from_iter(missing), [""; 0], "{}", version.display());
}

#[test]
fn every_home_and_every_backup_opens_whole() {
    for version in within(KEPT.as_ref(), |path| path.join("frames").exists()) {
        let site = Site::empty();
        site.sh(&format!("tar -xzf {}/home.tar.gz --no-same-owner; pawl up --detach", version.display()));
        assert_shows_all(&site, &version);
        assert_eq!(site.sh("qmgr -c 'set server acl_roots = root'; echo 'echo $PBS_JOBID' | pawl run"), "6.head");

        let bare = Site::empty();
        bare.sh(&format!("pawl restore --next-number 6 {}/backup; pawl up --detach", version.display()));
        assert_eq!(bare.sh("pawl history -a --csv"), site.sh("pawl history -a --csv | grep -v ^6.head"));
        assert_eq!(bare.attribute("2.head", "Resource_List"), site.attribute("2.head", "Resource_List"));
    }
}

fn read_to_end<T: serde::de::DeserializeOwned>(mut bytes: &[u8]) -> usize {
    std::iter::from_fn(|| (!bytes.is_empty()).then(|| frame::read::<T>(&mut bytes, frame::ANY).unwrap())).count()
}

/// A server must be able to tell an older command or agent why it is turned away, and to know which node that is.
#[test]
fn every_first_frame_and_every_record_is_understood() {
    for version in within(KEPT.as_ref(), |path| path.join("frames").exists()) {
        let mut roles = Vec::new();
        for path in within(&version.join("frames"), |path| path.extension().is_some_and(|kind| kind == "sent")) {
            roles.push(frame::read::<Hello>(&mut &read(path).unwrap()[..], frame::ANY).unwrap().role);
        }
        assert!(roles.iter().any(|role| matches!(role, Role::Command)));
        assert!(roles.iter().any(|role| matches!(role, Role::Agent { node, .. } if **node == *"n1")));
        assert!(read_to_end::<pawl_shepherd::record::Entry>(&read(version.join("record")).unwrap()) > 1);
        let record = pawl_shepherd::record::RunRecord::read(&version.join("record")).unwrap();
        assert!(record.spec.is_some() && record.process.is_some());
    }
}

/// A server without its agents, which would find that the kept jobs' processes are gone.
struct LoneServer(Child);

impl LoneServer {
    fn start(site: &Site) -> Self {
        site.sh(&format!(
            "mkdir -p home/bin; for name in qmgr qstat pbsnodes pbs_rstat pbsfs; do ln -sf {PAWL} home/bin/$name; done"
        ));
        let server = Self(site.shell(r#"exec pawl server --home "$PBS_HOME""#).spawn().unwrap());
        eventually("the server answers", || site.attempt("qstat -B").status == 0);
        server
    }
}

impl Drop for LoneServer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What `show-busy` prints, without the figures that move with the clock. Folded lines are joined.
fn steady_lines(shown: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in shown.replace("\n\t", "").split("\n\n") {
        let is_running = paragraph.contains("job_state = R");
        for line in paragraph.trim_end().lines() {
            let moving: &[&str] =
                if is_running { &["used.walltime = ", "Remaining = ", "Usage: "] } else { &["Usage: "] };
            let end = moving.iter().find_map(|label| Some(line.find(label)? + label.len())).unwrap_or(line.len());
            lines.push(line[..end].to_owned());
        }
    }
    lines
}

/// Every field must be there, in its job or node and with its value. A later version may show more.
fn assert_shows_busy(site: &Site, sample: &Path) {
    let mut shown = shown_by(sample);
    if sample.ends_with("openpbs") {
        // This comment is worked out and not stored, and 0.1 had words of its own for it.
        shown = shown.replace("Reservation has not begun.", "Queue not started.");
        // Nor is this slot, which is now counted within its vnode, as OpenPBS does.
        shown = shown.replace("jobs = 17.head/2", "jobs = 17.head/0");
    }
    let then = steady_lines(&shown);
    let now = steady_lines(&site.sh(&format!("sh {KEPT}/show-busy")));
    let mut rest = now.iter();
    let mut heading = "";
    for line in &then {
        if !line.starts_with(' ') {
            heading = line;
        }
        let is_field = line.starts_with(' ');
        let found = rest.find(|new| *new == line || (is_field && !new.starts_with(' ')));
        assert_eq!(found, Some(line), "{}, under {heading}", sample.display());
    }
}

fn busy_samples() -> Vec<PathBuf> {
    within(&Path::new(KEPT).join("0.1.0-busy"), Path::is_dir)
}

fn unpack(archive: &Path) -> Site {
    let site = Site::empty();
    site.sh(&format!("tar -xzf {} --no-same-owner", archive.display()));
    site
}

/// The kept jobs' processes are long gone, so `pawl down` has nothing to wait for.
fn forget_nodes(site: &Site) {
    site.sh("rm -rf home/nodes");
}

#[test]
fn a_busy_home_shows_what_it_did_and_names_the_settings_that_have_no_effect() {
    for sample in busy_samples() {
        let site = unpack(&sample.join("home.tar.gz"));
        forget_nodes(&site);
        let _server = LoneServer::start(&site);
        assert_shows_busy(&site, &sample);
        assert!(site.path("home/server_priv/format-1.backup").exists());

        let findings = site.attempt("pawl doctor").out;
        assert!(findings.contains("server head has a setting with no effect: acl_user_hosts"), "{findings}");
        assert!(findings.contains("node off has a setting with no effect: acl "), "{findings}");
        site.sh("qmgr -c 'unset server acl_user_hosts'; qmgr -c 'unset node off acl'");
        assert!(!site.attempt("pawl doctor").out.contains("no effect"));
    }
}

fn assert_restores(sample: &Path, database: &str) {
    let site = Site::empty();
    site.sh(&format!("pawl restore --next-number 29 --database '{database}' {}/backup", sample.display()));
    let _server = LoneServer::start(&site);
    // A restore on a bare machine turns scheduling off.
    site.sh("qmgr -c 'set server scheduling = true'");
    assert_shows_busy(&site, sample);
}

#[test]
fn a_busy_backup_shows_what_its_home_did() {
    for sample in busy_samples() {
        assert_restores(&sample, "sqlite");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_busy_backup_shows_the_same_on_postgresql() {
    for sample in busy_samples() {
        assert_restores(&sample, &Postgres::start().address());
    }
}

/// Pawl 0.1.0 took `select=20000:ncpus=0:mpiprocs=65536`, and then ran out of memory at every start.
#[test]
fn a_home_with_an_oversized_job_opens() {
    let site = unpack(&Path::new(KEPT).join("0.1.0-busy/openpbs/oversized.tar.gz"));
    site.sh("ulimit -v 4000000; pawl up --detach");
    assert_eq!(site.attribute("29.head", "Job_Name"), "oversized");
    // Within the boot in which it was placed, its start is ordered again and fails. After any other it is requeued.
    let says_why = "grep ';29.head;the number of MPI ranks exceeds the limit' home/server_logs/2* ||
        qstat -f 29.head | grep 'comment = Can Never Run'";
    eventually("it is known why it does not run", || site.attempt(says_why).status == 0);
    site.sh("ulimit -v 4000000; pawl up --restart --detach");
    assert_eq!(site.attribute("22.head", "Job_Name"), "held");
}

/// Asks to be let in as the agent of Pawl 0.1.0 does.
fn knock_as_old_agent(site: &Site, node: &str) {
    let mut stream = pawl_host::socket::connect(&site.home.socket()).unwrap();
    frame::write(&mut stream, &Hello { version: 1, role: Role::Agent { machine: None, node: node.into() } }).unwrap();
    let refusal = frame::read::<Greeting>(&mut stream, frame::ANY).unwrap().unwrap_err();
    assert!(refusal.hint.contains("upgrade Pawl on this host"), "{refusal:?}");
}

#[test]
fn a_node_that_is_not_upgraded_keeps_its_jobs_until_it_falls_silent() {
    let site = Site::up();
    let script = format!(r#"echo begun >>"$PBS_O_WORKDIR/$PBS_JOBNAME"; {AWAIT_GO}"#);
    let kept = site.submit("-N kept -l host=n1", &script);
    let given_up = site.submit("-N given-up -l host=n2", &script);
    site.await_file("kept");
    site.await_file("given-up");
    let says_why = |node: &str| site.sh(&format!("pbsnodes {node}")).contains("upgrade its agent");
    for node in ["n1", "n2"] {
        kill_daemon(&site.home.node(node).lock());
        eventually("the node says why it takes no jobs", || {
            knock_as_old_agent(&site, node);
            says_why(node)
        });
    }
    let waiting = site.submit("", "true");
    site.sh("qmgr -c 'set server node_fail_requeue = 1'");

    // n1 was turned away first, so only its later knocks can keep its job for longer than n2's.
    eventually("the silent node's job is requeued", || {
        knock_as_old_agent(&site, "n1");
        site.attribute(&given_up, "job_state") == "Q"
    });
    assert_eq!([&kept, &waiting].map(|job| site.attribute(job, "job_state")), ["R", "Q"]);
    assert!(site.sh("pawl hosts | grep ^n1").contains("outdated"));
    assert!(site.sh("pawl top | grep ^n1").contains("upgrade its agent"));
    assert!(site.attempt("pawl doctor").out.contains("their agents are of another version: n1"));
    assert_eq!(site.sh("cat home/server_logs/2* | grep -c 'node n1;upgrade its agent'"), "1");

    site.sh(&format!("pawl up --detach; touch go; pawl wait {kept} {waiting}"));
    assert_eq!(site.read("kept"), "begun\n");
    assert!(!says_why("n1"));
}

#[test]
fn a_start_that_fails_ends_no_running_job() {
    let site = unpack(&Path::new(KEPT).join("0.1.0-busy/openpbs/home.tar.gz"));
    forget_nodes(&site);
    assert!(site.attempt("pawl up --detach --no-jobs").errors.contains("node n1 has jobs"));
    assert_eq!(pawl_host::daemon::Lock::holder(&site.home.lock()), None);
    let _server = LoneServer::start(&site);
    assert_eq!(site.attribute("11.head", "job_state"), "R");
}
