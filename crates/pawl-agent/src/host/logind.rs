//! Keeping a logout from harming jobs. logind does not know of them. Once a user's last session has ended, it removes their
//! shared memory and semaphores (`RemoveIPC`), and stops their own systemd with all that runs under it.

use anyhow::{Context, ensure};
use pawl_host::account::Account;
use pawl_host::home::NodeHome;
use std::path::{Path, PathBuf};
use std::process::Command;

/// It is gone after a reboot. A file of the same name under `/etc` takes its place.
const SETTINGS_FILE: &str = "/run/systemd/logind.conf.d/90-pawl.conf";
const SETTINGS: &str = "# Written by Pawl's agent, so that a logout does not remove the shared memory of a running job.
[Login]
RemoveIPC=no
";

fn run(program: &str, arguments: &[&str]) -> anyhow::Result<()> {
    let said = Command::new(program).args(arguments).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(said.status.success(), "{program}: {}", String::from_utf8_lossy(&said.stderr).trim());
    Ok(())
}

/// For the start of an agent that runs jobs.
pub fn protect_jobs(node: &NodeHome) -> anyhow::Result<()> {
    if !Path::new("/run/systemd/system").exists() {
        return Ok(());
    }
    if nix::unistd::geteuid().is_root() { switch_off_removal() } else { linger(node) }
}

fn switch_off_removal() -> anyhow::Result<()> {
    let path = Path::new(SETTINGS_FILE);
    if path.exists() {
        return Ok(());
    }
    pawl_host::home::make_folder(path.parent().unwrap_or(path), 0o755)?;
    pawl_host::home::replace_file(path, SETTINGS.as_bytes(), 0o644)
        .with_context(|| format!("cannot write {SETTINGS_FILE}"))?;
    // A logind that has yet to start reads it then.
    if run("systemctl", &["is-active", "--quiet", "systemd-logind.service"]).is_ok() {
        run("systemctl", &["kill", "--signal=HUP", "systemd-logind.service"])?;
    }
    Ok(())
}

/// It exists while the account lingers only for this agent's sake.
fn linger_note(node: &NodeHome) -> PathBuf {
    node.private().join("lingers")
}

/// An account that lingers never counts as logged out.
fn linger(node: &NodeHome) -> anyhow::Result<()> {
    let uid = nix::unistd::geteuid().as_raw();
    // logind has this file for each account that it tracks. There is no logout without one.
    let is_logged_in = Path::new("/run/systemd/users").join(uid.to_string()).exists();
    if !is_logged_in || Path::new("/var/lib/systemd/linger").join(&*Account::by_uid(uid)?.name).exists() {
        return Ok(());
    }
    run("loginctl", &["--no-ask-password", "enable-linger", &uid.to_string()])?;
    Ok(std::fs::write(linger_note(node), "")?)
}

/// For `pawl down`, once the node's agent and its jobs have ended.
pub fn stop_lingering(node: &NodeHome) {
    if std::fs::remove_file(linger_note(node)).is_ok() {
        let _ = run("loginctl", &["--no-ask-password", "disable-linger", &nix::unistd::geteuid().to_string()]);
    }
}
