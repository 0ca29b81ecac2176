//! The thread that commits changes, and only then sends replies, orders, mail and log lines.

use crate::accounting::files::AccountingFiles;
use crate::database::disk_space::DiskSpace;
use crate::database::high_water::{HighWaterMark, HighWaterWriter};
use crate::engine::Message;
use crate::engine::hook_backlog::HookBacklog;
use crate::engine::mailer::QueuedMail;
use crate::engine::mailer::gate::MailGate;
use crate::engine::notifications::{self, HookWakeups};
use crate::launch::dispatch::{Delivery, Dispatcher, Outgoing};
use crate::launch::outbound::Outbound;
use crate::settings::Settings;
use pawl_core::Cluster;
use pawl_dialect::mail;
use pawl_hooks::PresentHooks;
use pawl_host::log::{self, Log, Retention};
use pawl_model::Time;
use pawl_model::attribute::ServerKey;
use pawl_model::job::Job;
use pawl_model::message::{Change, Event, JournalEntry, Notification, Order, Reply, Topic};
use pawl_model::site::{ResourceScript, Server};
use pawl_store::{Archive, OutboxEntry, Place, Store, StoreError};
use pawl_wire::agent::ToAgent;
use pawl_wire::keys::SecretKey;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};
use tokio::sync::{mpsc::UnboundedSender, oneshot, watch};

/// How long a delivered entry may stay in the outbox. Removing it costs a sync.
const OUTBOX_DELAY: Duration = Duration::from_secs(2);
/// How long a mail that was sent may stay in the outbox. After a crash, what is still there is sent again.
const MAIL_DELAY: Duration = Duration::from_millis(100);
/// How long a server that stops waits for the mail that is under way.
const MAIL_GRACE: Duration = Duration::from_secs(3);
/// The pause between commits that only do the store's background work, such as expiring the history.
const UPKEEP_PAUSE: Duration = Duration::from_millis(10);
/// The pause between the tries of a commit that waits for room on the disk.
const FULL_DISK_PAUSE: Duration = Duration::from_millis(250);

/// For more events or deliveries than these, another thread formats them while this one writes the database.
const LARGE_BATCH: usize = 32;
/// How long changes that nobody waits for may wait to share the sync of others.
const SYNC_DELAY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Batch {
    pub number: u64,
    /// How long each scheduling pass took that started a job.
    pub passes: Vec<Duration>,
    pub changes: Vec<Change>,
    pub events: Vec<Event>,
    /// The accounting lines for the events. The engine formats them, as the thread with less to do.
    pub accounting_lines: Vec<(Time, String)>,
    pub journal: Vec<JournalEntry>,
    pub deliveries: Vec<Delivery>,
    pub replies: Vec<(oneshot::Sender<Reply>, Reply)>,
}

impl Batch {
    /// Whether it needs a sync but holds up no command and no job, as when it only records starts and ends that nodes
    /// have reported.
    fn can_wait(&self) -> bool {
        !self.changes.is_empty()
            && self.replies.is_empty()
            && self
                .deliveries
                .iter()
                .all(|delivery| matches!(delivery, Delivery::Ready(Outgoing::Order(_, Order::Forget(_)))))
    }
}

pub enum Work {
    /// With the cluster as that batch leaves it.
    Batch(Box<Batch>, Box<Cluster>),
    /// The mailer is done with an entry of the outbox.
    Mailed {
        id: i64,
    },
    /// The hooks are done with an entry of the outbox.
    Delivered {
        id: i64,
    },
    /// Why a mail was not sent, or not yet.
    MailLog(String),
    /// A line that a hook has logged. Its subject is a job or the hook.
    HookLog {
        subject: String,
        message: String,
    },
    Stop,
}

/// Where what has been committed goes.
pub struct Destinations {
    pub publisher: watch::Sender<Arc<Cluster>>,
    pub mailer: UnboundedSender<QueuedMail>,
    pub mail_gate: Arc<MailGate>,
    pub runjob_hooks: UnboundedSender<Arc<Job>>,
    pub resource_scripts: UnboundedSender<ResourceScript>,
    pub hook_wakeups: Arc<HookWakeups>,
    pub present_hooks: Arc<PresentHooks>,
    pub engine: Sender<Message>,
    pub progress: Arc<AtomicU64>,
    pub monitor: crate::monitor::Monitor,
}

/// A store whose commits outlast a full disk. The server would otherwise have to start again, which takes room too.
pub struct PatientStore {
    pub store: Store,
    pub disk_space: Arc<DiskSpace>,
    /// A server that is told to stop waits no longer.
    pub is_signalled: Arc<AtomicBool>,
}

impl PatientStore {
    fn commit(
        &mut self,
        changes: &[Change],
        entries: &[OutboxEntry],
        delivered: &[i64],
        log: &mut Log,
    ) -> Result<Vec<i64>, StoreError> {
        loop {
            let outcome = self.store.commit(changes, entries, delivered);
            let lacks_room = outcome.as_ref().is_err_and(|error| self.disk_space.explains(error));
            if !lacks_room || self.is_signalled.load(Ordering::Relaxed) {
                if self.disk_space.set_full(false) && outcome.is_ok() {
                    log.write("Svr", "server", "the database's disk was full, and has room again");
                }
                return outcome;
            }
            if !self.disk_space.give_up_piece() {
                if self.disk_space.set_full(true) {
                    log.write("Svr", "server", "the database's disk is full, so nothing changes until it has room");
                }
                std::thread::sleep(FULL_DISK_PAUSE);
            }
            self.store.checkpoint();
        }
    }
}

pub struct Committer {
    database: PatientStore,
    dispatcher: Dispatcher,
    high_water: HighWaterWriter,
    /// None with PostgreSQL, where a follower writes them.
    accounting: Option<AccountingFiles>,
    log: Log,
    destinations: Destinations,
    delivered: Vec<i64>,
    /// When the mail in `delivered` has to leave the outbox.
    mail_due: Option<Instant>,
    hook_backlog: HookBacklog,
    /// When the snapshot was published.
    published: Time,
    is_stopping: bool,
}

impl Committer {
    pub(crate) fn new(
        settings: &Settings,
        place: &Place,
        high_water: HighWaterMark,
        database: PatientStore,
        authority: Arc<SecretKey>,
        destinations: Destinations,
    ) -> anyhow::Result<Self> {
        let outbox = database.store.outbox()?;
        for topic in database.store.pending_topics()? {
            destinations.hook_wakeups.of(topic).notify_one();
        }
        let cluster = destinations.publisher.borrow().clone();
        destinations.present_hooks.set(cluster.all_hooks());
        let mut committer = Self {
            database,
            dispatcher: Dispatcher::new(Archive::open(place)?, authority),
            high_water: HighWaterWriter::open(high_water)?,
            accounting: (!place.is_postgres()).then(|| AccountingFiles::new(settings.home.clone())),
            log: settings.log(),
            destinations,
            delivered: Vec::new(),
            mail_due: None,
            hook_backlog: HookBacklog::default(),
            published: pawl_host::now(),
            is_stopping: false,
        };
        committer.send_outbox(outbox, &cluster.server);
        Ok(committer)
    }

    /// Returns after a shutdown or a `Stop`. After an error, nothing more was acknowledged.
    pub fn run(mut self, backlog: &Receiver<Work>) -> anyhow::Result<()> {
        let mut flushed = Instant::now();
        while !self.is_stopping {
            let is_flushed = self.accounting.as_ref().is_none_or(AccountingFiles::is_flushed)
                && self.delivered.is_empty()
                && self.high_water.is_synced();
            let first = if self.database.store.has_upkeep() {
                backlog.recv_timeout(UPKEEP_PAUSE).ok()
            } else if is_flushed {
                Some(backlog.recv().unwrap_or(Work::Stop))
            } else {
                let flush_due = flushed + OUTBOX_DELAY;
                let due = self.mail_due.map_or(flush_due, |mail_due| mail_due.min(flush_due));
                backlog.recv_timeout(due.saturating_duration_since(Instant::now())).ok()
            };
            if first.is_none() && self.database.store.has_upkeep() {
                self.database.commit(&[], &[], &[], &mut self.log)?;
            }
            if is_flushed {
                flushed = Instant::now();
            }
            if let Some((batch, cluster)) = self.collect(first, backlog) {
                self.commit(batch, Arc::from(cluster))?;
            }
            if self.is_stopping || flushed.elapsed() >= OUTBOX_DELAY {
                self.flush()?;
                flushed = Instant::now();
            } else if self.mail_due.is_some_and(|due| due <= Instant::now()) {
                self.remove_delivered()?;
            }
            self.database.store.catch_up();
        }
        self.finish_mail(backlog)?;
        self.high_water.close();
        self.log.write("Svr", "server", "stopped");
        // If this fails, the next server only waits for the lease to lapse.
        let _ = self.database.store.resign();
        Ok(())
    }

    /// Removes the last mail that was sent from the outbox, so that the next server does not send it again.
    fn finish_mail(&mut self, backlog: &Receiver<Work>) -> anyhow::Result<()> {
        self.destinations.mail_gate.close(MAIL_GRACE);
        // The engine may still be running, so the backlog need never be empty.
        let began = Instant::now();
        for work in backlog.try_iter().take_while(|_| began.elapsed() < MAIL_GRACE) {
            match work {
                Work::Mailed { id } | Work::Delivered { id } => self.delivered.push(id),
                Work::MailLog(line) => self.log.write("Svr", "mail", &line),
                // Nothing that comes after the stop is acknowledged.
                Work::Batch(..) | Work::HookLog { .. } | Work::Stop => {}
            }
        }
        self.remove_delivered()
    }

    fn collect(&mut self, mut first: Option<Work>, backlog: &Receiver<Work>) -> Option<(Batch, Box<Cluster>)> {
        let mut all = Batch::default();
        let mut latest = None;
        let began = Instant::now();
        // An engine that never pauses must not put the commit off for ever.
        for _ in 0..1024 {
            let wait_for_more = || {
                let left = SYNC_DELAY.checked_sub(began.elapsed()).filter(|_| all.can_wait() && !self.is_stopping)?;
                backlog.recv_timeout(left).ok()
            };
            let Some(work) = first.take().or_else(|| backlog.try_recv().ok()).or_else(wait_for_more) else { break };
            match work {
                Work::Batch(batch, cluster) => {
                    all.changes.extend(batch.changes);
                    all.passes.extend(batch.passes);
                    all.events.extend(batch.events);
                    all.accounting_lines.extend(batch.accounting_lines);
                    all.journal.extend(batch.journal);
                    all.deliveries.extend(batch.deliveries);
                    all.replies.extend(batch.replies);
                    all.number = batch.number;
                    latest = Some(cluster);
                }
                Work::Mailed { id } => {
                    self.mail_due = self.mail_due.or(Some(Instant::now() + MAIL_DELAY));
                    self.delivered.push(id);
                }
                Work::Delivered { id } => {
                    self.hook_backlog.note_delivered(id);
                    self.delivered.push(id);
                }
                Work::MailLog(line) => self.log.write("Svr", "mail", &line),
                Work::HookLog { subject, message } => self.log.write("Hook", &subject, &message),
                Work::Stop => self.is_stopping = true,
            }
        }
        Some((all, latest?))
    }

    fn commit(&mut self, mut batch: Batch, cluster: Arc<Cluster>) -> anyhow::Result<()> {
        let server = &cluster.server;
        let mut outbox_entries = outbox_entries(&batch, server);
        if !batch.journal.is_empty() {
            let lines = self.database.store.journal_line(std::mem::take(&mut batch.journal)).text()?;
            outbox_entries
                .push(OutboxEntry::Journal { file: log::file_name(log::local(pawl_host::now()).date()), lines });
        }
        outbox_entries.extend(self.notifications(&batch, &cluster).into_iter().map(OutboxEntry::Notification));
        let is_large = batch.events.len().max(batch.deliveries.len()) > LARGE_BATCH;
        let dispatcher = &mut self.dispatcher;
        let deliveries = batch.deliveries;
        let format = || {
            let logged =
                batch.events.iter().map(|event| pawl_dialect::log::entry(event, server.dialect(), &server.name));
            (Vec::from_iter(logged), dispatcher.prepare(deliveries, &batch.changes, &cluster))
        };
        let mut store = || {
            if batch.changes.is_empty() && outbox_entries.is_empty() {
                return Ok(None);
            }
            let began = Instant::now();
            let ids = self.database.commit(&batch.changes, &outbox_entries, &[], &mut self.log)?;
            self.destinations.monitor.lock().timings.commits.add(began.elapsed());
            anyhow::Ok(Some(ids))
        };
        let (ids, (logged, outgoing)) = if is_large {
            std::thread::scope(|scope| {
                let formatting = scope.spawn(format);
                let ids = store()?;
                anyhow::Ok((ids, formatting.join().unwrap_or_else(|panic| resume_unwind(panic))))
            })?
        } else {
            (store()?, format())
        };
        let topics = Topic::ALL.map(|topic| {
            let is_of_it = |entry: &OutboxEntry| matches!(entry, OutboxEntry::Notification(it) if it.topic() == topic);
            outbox_entries.iter().any(is_of_it).then_some(topic)
        });
        if let Some(ids) = ids {
            self.high_water.follow(cluster.next_number(), self.database.store.committed());
            self.send_outbox(ids.into_iter().zip(outbox_entries).collect(), server);
        }
        self.destinations.progress.store(batch.number, Ordering::Release);
        // Whoever learns of a change finds it in the log.
        self.log.write_all(
            logged.iter().flat_map(|entry| entry.messages.iter().map(|message| [entry.kind, &entry.object, message])),
        );
        // Before the snapshot, so that whoever finds a hook there can run it.
        if batch.changes.iter().any(|change| matches!(change, Change::Hooks(_))) {
            self.destinations.present_hooks.set(cluster.all_hooks());
        }
        // The old snapshot is freed only after the replies have been sent, since that can take long.
        let _outdated = self.destinations.publisher.send_replace(cluster.clone());
        // Hooks that read the cluster find there what they are told of.
        for topic in topics.into_iter().flatten() {
            self.destinations.hook_wakeups.of(topic).notify_one();
        }
        if cluster.jobs_awaiting_hooks(1).next().is_some() {
            self.destinations.hook_wakeups.queued_jobs.notify_one();
        }
        let mut observations = self.destinations.monitor.lock();
        observations.record(&batch.events);
        for pass in batch.passes {
            observations.timings.passes.add(pass);
        }
        drop(observations);
        for message in outgoing? {
            self.deliver(message);
        }
        for (asker, reply) in batch.replies {
            // The command may be gone. If it asks again, its token finds the same reply.
            let _ = asker.send(reply);
        }
        Ok(())
    }

    fn notifications(&mut self, batch: &Batch, cluster: &Cluster) -> Vec<Notification> {
        let earlier = self.destinations.publisher.borrow().clone();
        let then = std::mem::replace(&mut self.published, pawl_host::now());
        let mut all = notifications::of_nodes((&*earlier, then), (cluster, self.published));
        all.extend(batch.events.iter().filter_map(|event| notifications::of_event(event, cluster)));
        all.retain(|notification| {
            let admitted = self.hook_backlog.admit(notification);
            if let Err(why) = &admitted {
                self.log.write("Hook", &notification.subject(&cluster.server.name), why);
            }
            admitted.is_ok()
        });
        all
    }

    fn deliver(&mut self, message: Outgoing) {
        // A send fails only if its receiver has ended: an agent that is gone, or a server that is stopping.
        match message {
            Outgoing::Order(link, order) => {
                let _ = link.orders.send(ToAgent::Order(order).into());
            }
            Outgoing::LargeStart(link, start) => {
                let _ = link.orders.send(Outbound::LargeStart(start));
            }
            Outgoing::Report(link, report) => {
                let _ = self.destinations.engine.send(Message::Report(link, *report));
            }
            Outgoing::RunjobHooks(job) => {
                let _ = self.destinations.runjob_hooks.send(job);
            }
            Outgoing::Script(script) => {
                let _ = self.destinations.resource_scripts.send(script);
            }
            Outgoing::Exit => self.is_stopping = true,
        }
    }

    fn send_outbox(&mut self, outbox_entries: Vec<(i64, OutboxEntry)>, server: &Server) {
        self.log.retain(Retention {
            keep_days: server.settings.get(ServerKey::LOG_KEEP_DAYS),
            most_kilobytes: server.settings.get(ServerKey::LOG_FILE_MAX_SIZE),
            depth: server.settings.get(ServerKey::LOG_FILE_ROLL_DEPTH),
        });
        for (id, entry) in outbox_entries {
            match entry {
                OutboxEntry::Accounting { .. } | OutboxEntry::Journal { .. } => {
                    if let Some(accounting) = &mut self.accounting {
                        accounting.add(id, entry);
                    }
                }
                OutboxEntry::Mail { from, to, text } => {
                    let _ = self.destinations.mailer.send(QueuedMail { id, from, to, text });
                }
                // Its hooks read it from the database.
                OutboxEntry::Notification(notification) => self.hook_backlog.note_stored(id, &notification),
            }
        }
        if let Some(accounting) = &mut self.accounting {
            accounting.keep_for(server.settings.get(ServerKey::ACCOUNTING_KEEP_DAYS));
            // A failure here happens again, and is logged, when the files are synced.
            let _ = accounting.write();
        }
    }

    /// Syncs what can wait for that, and removes from the outbox what has been delivered and the accounting lines that
    /// are on disk.
    fn flush(&mut self) -> anyhow::Result<()> {
        self.high_water.sync();
        match self.accounting.as_mut().map_or(Ok(Vec::new()), AccountingFiles::flush) {
            Ok(ids) => self.delivered.extend(ids),
            Err(error) => self.log.write(
                "Svr",
                "accounting",
                &format!("cannot write the accounting log, and will try again: {error}"),
            ),
        }
        self.remove_delivered()
    }

    fn remove_delivered(&mut self) -> anyhow::Result<()> {
        self.mail_due = None;
        let delivered = std::mem::take(&mut self.delivered);
        if !delivered.is_empty() {
            self.database.commit(&[], &[], &delivered, &mut self.log)?;
        }
        Ok(())
    }
}

/// The accounting lines of one second make one entry.
fn outbox_entries(batch: &Batch, server: &Server) -> Vec<OutboxEntry> {
    let accounting_lines = batch.accounting_lines.chunk_by(|(one, _), (next, _)| one == next).map(|of_one_second| {
        OutboxEntry::Accounting {
            file: log::file_name(log::local(of_one_second[0].0).date()),
            lines: of_one_second.iter().map(|(_, line)| line.as_str()).collect(),
        }
    });
    let mails = batch.events.iter().filter_map(|event| mail::compose(event, server));
    accounting_lines.chain(mails.map(|mail::Mail { from, to, text }| OutboxEntry::Mail { from, to, text })).collect()
}
