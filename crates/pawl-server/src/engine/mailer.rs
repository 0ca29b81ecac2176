//! Handing mail to `sendmail` or to an SMTP server. No shell is involved, and root runs no mailer.

pub mod gate;
mod message;
pub mod sendmail;
mod smtp;

use crate::engine::committer::Work;
use anyhow::Context;
use gate::{MailGate, Sending};
use message::{Outgoing, Refusal};
use pawl_core::Cluster;
use pawl_host::permits::Permits;
use pawl_model::site::Relay;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;
use tokio::sync::{Semaphore, mpsc::UnboundedReceiver, watch};

const MAILERS: usize = 16;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The pauses before a mail is tried again, in seconds. It is given up after the last.
const PAUSES: [u64; 5] = [1, 10, 60, 600, 3600];
/// A job can name thousands of recipients.
const LOGGED_REFUSALS: usize = 20;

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

struct Mailer {
    by_recipients: Permits<Vec<String>>,
    places: Semaphore,
    gate: Arc<MailGate>,
    snapshots: watch::Receiver<Arc<Cluster>>,
    committer: Sender<Work>,
    credentials: PathBuf,
}

/// Each list of recipients gets one mail at a time, in order, so a mailer that is stuck on one holds up no other.
pub async fn deliver(
    mut queue: UnboundedReceiver<QueuedMail>,
    gate: Arc<MailGate>,
    snapshots: watch::Receiver<Arc<Cluster>>,
    committer: Sender<Work>,
    credentials: PathBuf,
) {
    let places = Semaphore::new(MAILERS);
    let mailer = Arc::new(Mailer { by_recipients: Permits::new(1), places, gate, snapshots, committer, credentials });
    while let Some(mail) = queue.recv().await {
        let mailer = mailer.clone();
        tokio::spawn(async move {
            // It outlives the report, so that a committer that waits for the mail also learns that it was sent.
            let mut sending = None;
            if let Err(error) = mailer.deliver(&mail, &mut sending).await {
                mailer.log(format!("{error:#}"));
            }
            let _ = mailer.committer.send(Work::Mailed { id: mail.id });
            drop(sending);
        });
    }
}

impl Mailer {
    fn log(&self, line: String) {
        let _ = self.committer.send(Work::MailLog(line));
    }

    fn log_refusals(&self, mail: &mut Outgoing) {
        let count = mail.refusals.len();
        for Refusal { to, why } in mail.refusals.drain(..).take(LOGGED_REFUSALS) {
            self.log(format!("mail to {to} was not sent: {why}"));
        }
        if count > LOGGED_REFUSALS {
            self.log(format!("nor was it sent to {} others", count - LOGGED_REFUSALS));
        }
    }

    async fn deliver<'a>(&'a self, queued: &QueuedMail, sending: &mut Option<Sending<'a>>) -> anyhow::Result<()> {
        let server = self.snapshots.borrow().server.name.clone();
        let mut mail = Outgoing::build(queued, &server)
            .with_context(|| format!("mail to {} was not sent", queued.to.join(",")))?;
        self.log_refusals(&mut mail);
        let mut pauses = PAUSES.into_iter();
        while !mail.to.is_empty() {
            let sent = {
                let _in_order = self.by_recipients.take(queued.to.clone()).await;
                let _place = self.places.acquire().await;
                *sending = self.gate.enter();
                if sending.is_none() {
                    // The mail stays in the outbox for the next server.
                    std::future::pending::<()>().await;
                }
                self.send(&mut mail).await
            };
            self.log_refusals(&mut mail);
            let to = Vec::from_iter(mail.to.iter().map(|address| &*address.for_program)).join(",");
            match (sent, pauses.next()) {
                (Ok(()), _) => break,
                (Err(Failure::Temporary(error)), Some(pause)) => {
                    self.log(format!("mail to {to} will be tried again in {pause} s: {error:#}"));
                    *sending = None;
                    tokio::time::sleep(Duration::from_secs(pause)).await;
                }
                (Err(Failure::Temporary(error) | Failure::Permanent(error)), _) => {
                    return Err(error.context(format!("mail to {to} was not sent")));
                }
            }
        }
        Ok(())
    }

    async fn send(&self, mail: &mut Outgoing) -> Result<(), Failure> {
        let server = self.snapshots.borrow().server.clone();
        let mailer = server.mailer();
        let Some(relay) = Relay::parse(mailer).map_err(|why| anyhow::anyhow!("the mailer is not valid: {why}"))? else {
            let sent = tokio::time::timeout(TIME_LIMIT, sendmail::send(mailer, mail)).await;
            return sent.with_context(|| format!("{mailer} did not finish"))?;
        };
        let credentials = self.credentials.clone();
        let mut own = mail.clone();
        let (sent, own) =
            tokio::task::spawn_blocking(move || (smtp::send(&relay, &credentials, &mut own), own)).await?;
        *mail = own;
        sent
    }
}
