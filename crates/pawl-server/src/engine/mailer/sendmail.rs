//! Handing a mail to a program such as `sendmail`.
//!
//! A child that is to have another user must be forked, and a fork stops a large server for as long as its page tables take
//! to copy. So the server spawns this executable as [`NAME`], which gives up root and then becomes the mailer.

use super::Failure;
use super::message::Outgoing;
use anyhow::{Context, anyhow};
use pawl_host::account::Account;
use std::convert::Infallible;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub const NAME: &str = "pawl-mailer";
/// With this status, sendmail asks to be tried again.
const TEMPORARY_FAILURE: i32 = 75;

pub(super) async fn send(mailer: &str, mail: &Outgoing) -> Result<(), Failure> {
    if !mailer.starts_with('/') {
        return Err(anyhow!("the mailer {mailer} is neither an absolute path nor smtp://HOST[:PORT]").into());
    }
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.arg0(NAME).args([mailer, "-f"]).arg(&mail.from.for_program);
    command.args(mail.to.iter().map(|address| &address.for_program));
    command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = tokio::task::spawn_blocking(move || command.spawn()).await??;
    let mut why_not = String::new();
    child.stdout.take().context("the mailer has no output")?.read_to_string(&mut why_not).await?;
    if !why_not.is_empty() {
        return Err(anyhow!("cannot run {mailer}: {why_not}").into());
    }
    let written = child.stdin.take().context("the mailer has no input")?.write_all(mail.for_program().as_bytes()).await;
    let status = child.wait().await?;
    let error = anyhow!("{mailer} ended with {status}");
    match status.code() {
        Some(0) => Ok(written?),
        // The signal that stops the server may reach its mailers too, and their mail must stay in the outbox.
        Some(TEMPORARY_FAILURE) | None => Err(Failure::Temporary(error)),
        _ => Err(Failure::Permanent(error)),
    }
}

/// Its standard output closes once it has become the mailer, or else says why it has not.
pub fn run() -> anyhow::Result<()> {
    let mut report = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    let Err(error) = become_mailer();
    write!(report, "{error:#}")?;
    Err(error)
}

fn become_mailer() -> anyhow::Result<Infallible> {
    pawl_host::oom::KillOrder::Usual.apply_to_self();
    let mut words = std::env::args_os().skip(1);
    let mut command = Command::new(words.next().context("no mailer is named")?);
    command.args(words).stdout(Stdio::null());
    if nix::unistd::geteuid().is_root() {
        let nobody = Account::by_name("nobody")?;
        command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
    }
    Err(command.exec().into())
}
