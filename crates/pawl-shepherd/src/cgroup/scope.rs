//! The scope that systemd delegates to an agent under version 2, and under version 1 to one that is started from a login.
//! Jobs are in it, and so outlive the agent's unit or that login.

use super::within;
use nix::sys::signal::Signal;
use std::io;
use std::process::Command;
use std::time::Duration;

/// What systemd sends to every process in the scope when it stops that, as at a reboot. Programs ignore this signal, so a
/// job ends only when its shepherd ends it. With SIGTERM, a script could die first and seem to have failed by itself.
pub const STOP_SIGNAL: Signal = Signal::SIGWINCH;

/// The scope is stopped before these are, so jobs end while they still have their files and their accounts.
const NEEDED: [&str; 4] = ["local-fs.target", "remote-fs.target", "network.target", "nss-user-lookup.target"];

/// Calls a method of systemd's manager. The error is what `busctl` said.
fn call(method: &str, signature: &str, arguments: &[&str]) -> io::Result<()> {
    let mut command = Command::new("busctl");
    if !nix::unistd::geteuid().is_root() {
        command.arg("--user");
    }
    command.args(["call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"]);
    let said = command.args([method, signature]).args(arguments).output()?;
    if !said.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&said.stderr).trim().to_owned()));
    }
    Ok(())
}

fn start(unit: &str, pid: &str) -> io::Result<()> {
    let no_limit = u64::MAX.to_string();
    let signal = (STOP_SIGNAL as i32).to_string();
    let needed_count = NEEDED.len().to_string();
    let after = [&["After", "as", needed_count.as_str()][..], &NEEDED[..]].concat();
    let properties: [&[&str]; 5] = [
        &["PIDs", "au", "1", pid],
        &["Delegate", "b", "true"],
        &["TasksMax", "t", &no_limit],
        &["KillSignal", "i", &signal],
        &after,
    ];
    let count = properties.len().to_string();
    let arguments = [&[unit, "fail", count.as_str()][..], &properties.concat()[..], &["0"][..]].concat();
    call("StartTransientUnit", "ssa(sv)a(sa(sv))", &arguments)
}

fn is_inside(is_unit: impl Fn(&str) -> bool) -> bool {
    let cgroups = procfs::process::Process::myself().and_then(|own| own.cgroups());
    cgroups.is_ok_and(|all| all.into_iter().any(|cgroup| cgroup.pathname.split('/').any(&is_unit)))
}

/// With `KillUserProcesses`, logind ends all that is in a login session at its logout.
pub fn is_in_login_session() -> bool {
    is_inside(|name| name.starts_with("session-") && name.ends_with(".scope"))
}

/// Moves this process to the scope. If an earlier agent's jobs keep that alive, it goes to the cgroup `daemons` there: in
/// a second scope, new jobs would have all the node's memory beside the old ones.
pub fn enter(unit: &str, daemons: &str) -> io::Result<()> {
    let pid = std::process::id().to_string();
    let join = || call("AttachProcessesToUnit", "ssau", &[unit, &format!("/{daemons}"), "1", &pid]);
    let mut asked = Ok(());
    // A scope whose last process has just gone can for a moment be neither started nor joined.
    within(Duration::from_secs(2), || {
        asked = start(unit, &pid);
        if !asked.as_ref().is_err_and(|error| error.to_string().contains("already")) {
            return true;
        }
        asked = join();
        asked.is_ok()
    });
    asked.map_err(|error| io::Error::other(format!("systemd gives no scope: {error}")))?;
    if !within(Duration::from_secs(25), || is_inside(|name| name == unit)) {
        return Err(io::Error::other(format!("systemd has not started the scope {unit}")));
    }
    Ok(())
}
