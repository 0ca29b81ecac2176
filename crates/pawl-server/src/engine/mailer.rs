//! Handing mail to `sendmail` or to an SMTP server. No shell is involved, and root runs no mailer.

use crate::engine::committer::Work;
use anyhow::Context;
use lettre::Transport;
use pawl_core::Cluster;
use pawl_host::account::Account;
use pawl_host::permits::Permits;
use pawl_model::attribute::ServerKey;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc::UnboundedReceiver, watch};

const MAILERS: usize = 16;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The pauses before a mail is tried again, in seconds. It is given up after the last.
const PAUSES: [u64; 5] = [1, 10, 60, 600, 3600];
/// With this status, sendmail asks to be tried again.
const TEMPORARY_FAILURE: i32 = 75;

#[derive(Clone)]
pub struct QueuedMail {
    pub id: i64,
    pub from: String,
    pub to: Vec<String>,
    pub text: String,
}

enum Failure {
    Temporary(anyhow::Error),
    Permanent(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Permanent(error.into())
    }
}

/// Each list of recipients gets one mail at a time, in order, so a mailer that is stuck on one holds up no other.
pub async fn deliver(
    mut queue: UnboundedReceiver<QueuedMail>,
    snapshots: watch::Receiver<Arc<Cluster>>,
    committer: Sender<Work>,
) {
    let by_recipients = Arc::new(Permits::new(1));
    let mailers = Arc::new(tokio::sync::Semaphore::new(MAILERS));
    while let Some(mail) = queue.recv().await {
        let by_recipients = by_recipients.clone();
        let mailers = mailers.clone();
        let snapshots = snapshots.clone();
        let committer = committer.clone();
        tokio::spawn(async move {
            let mut pauses = PAUSES.into_iter();
            let failure = loop {
                let sent = {
                    let _in_order = by_recipients.take(mail.to.clone()).await;
                    let _mailer = mailers.acquire().await;
                    let server = snapshots.borrow().server.clone();
                    let mailer =
                        server.settings.get(ServerKey::SENDMAIL_PATH).or(server.settings.get(ServerKey::MAILER));
                    send(mailer.unwrap_or("/usr/sbin/sendmail"), &server.name, &mail).await
                };
                match (sent, pauses.next()) {
                    (Err(Failure::Temporary(_)), Some(pause)) => tokio::time::sleep(Duration::from_secs(pause)).await,
                    (Err(Failure::Temporary(error) | Failure::Permanent(error)), _) => break Some(error),
                    (Ok(()), _) => break None,
                }
            };
            let failure = failure.map(|error| format!("mail to {} was not sent: {error:#}", mail.to.join(",")));
            let _ = committer.send(Work::Mailed { id: mail.id, failure });
        });
    }
}

async fn send(mailer: &str, host: &str, mail: &QueuedMail) -> Result<(), Failure> {
    let Some(address) = mailer.strip_prefix("smtp://") else {
        let sent = tokio::time::timeout(TIME_LIMIT, through_program(mailer, mail)).await;
        return sent.with_context(|| format!("{mailer} did not finish"))?;
    };
    let address = address.trim_end_matches('/').to_owned();
    let host = host.to_owned();
    let mail = mail.clone();
    tokio::task::spawn_blocking(move || through_smtp(&address, &host, &mail)).await?
}

async fn through_program(mailer: &str, mail: &QueuedMail) -> Result<(), Failure> {
    if !mailer.starts_with('/') {
        return Err(anyhow::anyhow!("the mailer {mailer} is neither an absolute path nor smtp://HOST[:PORT]").into());
    }
    let mut command = tokio::process::Command::new(mailer);
    command.arg("-f").arg(&mail.from).args(&mail.to).env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    if nix::unistd::geteuid().is_root() {
        let nobody = tokio::task::spawn_blocking(|| Account::by_name("nobody")).await??;
        command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
    }
    // This returns only once the program has been loaded, which may be from a path that hangs.
    let mut child =
        tokio::task::spawn_blocking(move || command.spawn()).await?.with_context(|| format!("cannot run {mailer}"))?;
    if let Some(pid) = child.id() {
        pawl_host::oom::KillOrder::Usual.apply_to(pid);
    }
    let written = child.stdin.take().context("the mailer has no input")?.write_all(mail.text.as_bytes()).await;
    let status = child.wait().await?;
    let error = anyhow::anyhow!("{mailer} ended with {status}");
    match status.code() {
        Some(0) => Ok(written?),
        Some(TEMPORARY_FAILURE) => Err(Failure::Temporary(error)),
        _ => Err(Failure::Permanent(error)),
    }
}

fn through_smtp(address: &str, host: &str, mail: &QueuedMail) -> Result<(), Failure> {
    let (relay, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, "25"));
    let complete = |name: &str| {
        if name.contains('@') { name.parse::<lettre::Address>() } else { lettre::Address::new(name, host) }
    };
    let from = complete(&mail.from)?;
    let to = mail.to.iter().map(|name| complete(name)).collect::<Result<_, _>>()?;
    // What sendmail would have added.
    let date = jiff::fmt::rfc2822::to_string(&pawl_host::log::local(pawl_host::now()))?;
    let text = format!("From: {from}\nDate: {date}\n{}", mail.text).replace('\n', "\r\n");
    let builder = lettre::SmtpTransport::builder_dangerous(relay.trim_matches(['[', ']']));
    let transport = builder.port(port.parse()?).timeout(Some(TIME_LIMIT)).build();
    match transport.send_raw(&lettre::address::Envelope::new(Some(from), to)?, text.as_bytes()) {
        Err(error) if !error.is_permanent() => Err(Failure::Temporary(error.into())),
        Err(error) => Err(Failure::Permanent(error.into())),
        Ok(_) => Ok(()),
    }
}
