//! The thread that makes changes durable, and then lets the world know of them.

use crate::accounting::files::Books;
use crate::database::high_water::Witness;
use crate::engine::Message;
use crate::engine::mailer::Letter as Post;
use crate::launch::dispatch::{Delivery, Dispatcher, Parcel};
use crate::settings::Settings;
use pawl_core::Cluster;
use pawl_dialect::{accounting, mail};
use pawl_host::log::{self, Log, Retention};
use pawl_model::Time;
use pawl_model::job::Job;
use pawl_model::message::{Change, Order, Record, Reply};
use pawl_model::site::Server;
use pawl_store::{Archive, Letter, Place, Store};
use pawl_wire::agent::ToAgent;
use pawl_wire::keys::SecretKey;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};
use tokio::sync::{mpsc::UnboundedSender, oneshot, watch};

/// How long a delivered letter may stay in the outbox. Striking it off costs a sync.
const SETTLING: Duration = Duration::from_secs(2);
const CHORE_PAUSE: Duration = Duration::from_millis(10);

/// For more records or deliveries than these, another thread words them while this one writes the database.
const MANY: usize = 32;
/// How long changes that nobody waits for may wait to share the sync of others.
const LEISURE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Batch {
    pub number: u64,
    /// How long each turn took that started a job.
    pub passes: Vec<Duration>,
    pub changes: Vec<Change>,
    pub records: Vec<Record>,
    /// What the accounting log says of the records. The engine words it, as the thread with less to do.
    pub accounts: Vec<(Time, String)>,
    pub deliveries: Vec<Delivery>,
    pub replies: Vec<(oneshot::Sender<Reply>, Reply)>,
}

impl Batch {
    /// Whether it needs a sync, and holds up no command and no job: it tells of starts and ends that nodes have seen.
    fn can_wait(&self) -> bool {
        !self.changes.is_empty()
            && self.replies.is_empty()
            && self
                .deliveries
                .iter()
                .all(|delivery| matches!(delivery, Delivery::Ready(Parcel::Order(_, Order::Forget(_)))))
    }
}

pub enum Work {
    /// With the cluster as that batch leaves it.
    Batch(Box<Batch>, Box<Cluster>),
    /// The mailer is done with a letter, and may have a complaint.
    Mailed(i64, Option<String>),
    /// What a hook said, and of which job or hook.
    HookSaid(String, String),
    Stop,
}

/// Where what has been committed goes.
pub struct Outlets {
    pub publisher: watch::Sender<Arc<Cluster>>,
    pub post: UnboundedSender<Post>,
    pub vetting: UnboundedSender<Arc<Job>>,
    pub engine: Sender<Message>,
    pub progress: Arc<AtomicU64>,
    pub pulse: crate::monitor::Pulse,
}

pub struct Committer {
    store: Store,
    dispatcher: Dispatcher,
    witness: Witness,
    /// None where a scribe keeps them.
    books: Option<Books>,
    log: Log,
    outlets: Outlets,
    mailed: Vec<i64>,
    is_stopping: bool,
}

impl Committer {
    pub(crate) fn new(
        settings: &Settings,
        place: &Place,
        witness: Witness,
        store: Store,
        authority: Arc<SecretKey>,
        outlets: Outlets,
    ) -> anyhow::Result<Self> {
        let outbox = store.outbox()?;
        let cluster = outlets.publisher.borrow().clone();
        let mut committer = Self {
            store,
            dispatcher: Dispatcher::new(Archive::open(place)?, authority),
            witness,
            books: (!place.is_postgres()).then(|| Books::new(settings.home.accounting())),
            log: settings.log(),
            outlets,
            mailed: Vec::new(),
            is_stopping: false,
        };
        committer.send_letters(outbox, &cluster.server);
        Ok(committer)
    }

    /// Returns after a shutdown or a `Stop`. After an error, nothing more was acknowledged.
    pub fn run(mut self, backlog: &Receiver<Work>) -> anyhow::Result<()> {
        let mut settled = Instant::now();
        while !self.is_stopping {
            let is_settled = self.books.as_ref().is_none_or(Books::is_settled) && self.mailed.is_empty();
            let first = match is_settled {
                _ if self.store.has_chores() => backlog.recv_timeout(CHORE_PAUSE).ok(),
                true => Some(backlog.recv().unwrap_or(Work::Stop)),
                false => backlog.recv_timeout(SETTLING.saturating_sub(settled.elapsed())).ok(),
            };
            if first.is_none() && self.store.has_chores() {
                self.store.commit(&[], &[], &[])?;
            }
            if is_settled {
                settled = Instant::now();
            }
            if let Some((batch, cluster)) = self.collect(first, backlog) {
                self.commit(batch, Arc::from(cluster))?;
            }
            if self.is_stopping || settled.elapsed() >= SETTLING {
                self.settle()?;
                settled = Instant::now();
            }
            self.store.catch_up();
        }
        self.log.write("Svr", "server", "stopped");
        // If this fails, the next server only waits for the lease to lapse.
        let _ = self.store.resign();
        Ok(())
    }

    fn collect(&mut self, mut first: Option<Work>, backlog: &Receiver<Work>) -> Option<(Batch, Box<Cluster>)> {
        let mut all = Batch::default();
        let mut latest = None;
        let began = Instant::now();
        // An engine that never pauses must not put the commit off for ever.
        for _ in 0..1024 {
            let at_leisure = || {
                let left = LEISURE.checked_sub(began.elapsed()).filter(|_| all.can_wait() && !self.is_stopping)?;
                backlog.recv_timeout(left).ok()
            };
            let Some(work) = first.take().or_else(|| backlog.try_recv().ok()).or_else(at_leisure) else { break };
            match work {
                Work::Batch(batch, cluster) => {
                    all.changes.extend(batch.changes);
                    all.passes.extend(batch.passes);
                    all.records.extend(batch.records);
                    all.accounts.extend(batch.accounts);
                    all.deliveries.extend(batch.deliveries);
                    all.replies.extend(batch.replies);
                    all.number = batch.number;
                    latest = Some(cluster);
                }
                Work::Mailed(id, complaint) => {
                    self.mailed.push(id);
                    complaint.into_iter().for_each(|complaint| self.log.write("Svr", "mail", &complaint));
                }
                Work::HookSaid(subject, message) => self.log.write("Hook", &subject, &message),
                Work::Stop => self.is_stopping = true,
            }
        }
        Some((all, latest?))
    }

    fn commit(&mut self, batch: Batch, cluster: Arc<Cluster>) -> anyhow::Result<()> {
        let server = &cluster.server;
        let letters = letters(&batch, server);
        let is_large = batch.records.len().max(batch.deliveries.len()) > MANY;
        let dispatcher = &mut self.dispatcher;
        let deliveries = batch.deliveries;
        let word = || {
            let logged = batch.records.iter().map(|record| accounting::logged(record, server.dialect(), &server.name));
            (Vec::from_iter(logged), dispatcher.pack(deliveries, &batch.changes, &cluster))
        };
        let mut store = || {
            if batch.changes.is_empty() && letters.is_empty() {
                return Ok(None);
            }
            let began = Instant::now();
            let ids = self.store.commit(&batch.changes, &letters, &[])?;
            self.outlets.pulse.lock().timings.commits.add(began.elapsed());
            anyhow::Ok(Some(ids))
        };
        let (ids, (logged, parcels)) = match is_large {
            true => std::thread::scope(|scope| {
                let wording = scope.spawn(word);
                store().map(|ids| (ids, wording.join().unwrap_or_else(|panic| resume_unwind(panic))))
            })?,
            false => (store()?, word()),
        };
        if let Some(ids) = ids {
            self.send_letters(ids.into_iter().zip(letters).collect(), server);
        }
        self.witness.follow(cluster.next_number());
        self.outlets.progress.store(batch.number, Ordering::Release);
        // Whoever learns of a change finds it in the log.
        self.log.write_all(
            logged
                .iter()
                .flat_map(|(kind, subject, messages)| messages.iter().map(move |message| [*kind, subject, message])),
        );
        // Freeing it, and all else, is left until the replies are out.
        let _outdated = self.outlets.publisher.send_replace(cluster.clone());
        let mut beats = self.outlets.pulse.lock();
        beats.note(&batch.records);
        batch.passes.into_iter().for_each(|pass| beats.timings.passes.add(pass));
        drop(beats);
        parcels?.into_iter().for_each(|parcel| self.deliver(parcel));
        batch.replies.into_iter().for_each(|(asker, reply)| drop(asker.send(reply)));
        Ok(())
    }

    fn deliver(&mut self, parcel: Parcel) {
        match parcel {
            Parcel::Order(link, order) => drop(link.orders.send(ToAgent::Order(order))),
            Parcel::Report(link, report) => drop(self.outlets.engine.send(Message::Report(link, *report))),
            Parcel::Vet(job) => drop(self.outlets.vetting.send(job)),
            Parcel::Exit => self.is_stopping = true,
        }
    }

    fn send_letters(&mut self, letters: Vec<(i64, Letter)>, server: &Server) {
        let setting = |name| server.settings.amount(name);
        self.log.retain(Retention {
            keep_days: setting("log_keep_days"),
            most_kilobytes: setting("log_file_max_size"),
            depth: setting("log_file_roll_depth"),
        });
        for (id, letter) in letters {
            match letter {
                Letter::Accounting { file, lines } => {
                    self.books.as_mut().map_or((), |books| books.add(id, file, lines))
                }
                Letter::Mail { from, to, text } => drop(self.outlets.post.send(Post { id, from, to, text })),
            }
        }
        if let Some(books) = &mut self.books {
            books.keep_for(setting("accounting_keep_days"));
            // A failure here is met again, and logged, when the books are settled.
            let _ = books.write();
        }
    }

    /// Strikes the delivered letters off the outbox.
    fn settle(&mut self) -> anyhow::Result<()> {
        let mut delivered = std::mem::take(&mut self.mailed);
        match self.books.as_mut().map_or(Ok(Vec::new()), Books::settle) {
            Ok(ids) => delivered.extend(ids),
            Err(error) => self.log.write(
                "Svr",
                "accounting",
                &format!("cannot write the accounting log, and will try again: {error}"),
            ),
        }
        if !delivered.is_empty() {
            self.store.commit(&[], &[], &delivered)?;
        }
        Ok(())
    }
}

/// The accounting lines of one second make one letter.
fn letters(batch: &Batch, server: &Server) -> Vec<Letter> {
    let accounts = batch.accounts.chunk_by(|(one, _), (next, _)| one == next).map(|of_one_second| Letter::Accounting {
        file: log::file_name(log::local(of_one_second[0].0).date()),
        lines: of_one_second.iter().map(|(_, line)| line.as_str()).collect(),
    });
    let mails = batch.records.iter().filter_map(|record| mail::compose(record, server));
    accounts.chain(mails.map(|mail::Mail { from, to, text }| Letter::Mail { from, to, text })).collect()
}
