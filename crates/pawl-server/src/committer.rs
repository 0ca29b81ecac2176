//! The thread that makes changes durable, and then lets the world know of them.

use crate::books::Books;
use crate::engine::{Link, Message};
use crate::mailer::Letter as Post;
use crate::witness::Witness;
use pawl_core::Cluster;
use pawl_dialect::{accounting, launch, mail};

use pawl_host::log::{self, Log, Retention};
use pawl_model::Time;
use pawl_model::change::Change;
use pawl_model::job::{Job, Payload};
use pawl_model::queue::Server;
use pawl_model::record::Record;
use pawl_model::request::Reply;
use pawl_model::run::{Ending, Order, Outcome, Report};
use pawl_store::{Archive, Letter, Store, StoreError};
use pawl_wire::agent::ToAgent;
use pawl_wire::keys::SecretKey;
use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};
use tokio::sync::{mpsc::UnboundedSender, oneshot, watch};

/// How long a delivered letter may stay in the outbox. Striking it off costs a sync.
const SETTLING: Duration = Duration::from_secs(2);
const CHORE_PAUSE: Duration = Duration::from_millis(10);

/// For more than these, another thread words the log while this one writes the database.
const MANY_RECORDS: usize = 4096;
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
            && self.deliveries.iter().all(|delivery| matches!(delivery, Delivery::Order(_, Order::Forget(_))))
    }
}

pub enum Delivery {
    Start(Link, Arc<Job>),
    Order(Link, Order),
    Vet(Arc<Job>),
    Exit,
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

type Brief = Result<(Arc<Payload>, launch::Roster, pawl_model::peer::Key), String>;

/// Where what has been committed goes.
pub struct Outlets {
    pub publisher: watch::Sender<Arc<Cluster>>,
    pub post: UnboundedSender<Post>,
    pub vetting: UnboundedSender<Arc<Job>>,
    pub engine: Sender<Message>,
    pub progress: Arc<AtomicU64>,
    pub pulse: crate::pulse::Pulse,
}

pub struct Committer {
    store: Store,
    archive: Archive,
    authority: Arc<SecretKey>,
    witness: Witness,
    /// None where a scribe keeps them.
    books: Option<Books>,
    log: Log,
    outlets: Outlets,
    /// The elements of an array share one.
    last_payload: Option<(u64, Arc<Payload>)>,
    mailed: Vec<i64>,
    is_stopping: bool,
}

impl Committer {
    pub(crate) fn new(
        server: &crate::Server,
        store: Store,
        authority: Arc<SecretKey>,
        outlets: Outlets,
    ) -> anyhow::Result<Self> {
        let (outbox, cluster) = (store.outbox()?, outlets.publisher.borrow().clone());
        let mut committer = Self {
            store,
            archive: Archive::open(&server.place)?,
            authority,
            witness: server.witness.clone(),
            books: server.scribe.is_none().then(|| Books::new(server.settings.home.accounting())),
            log: server.settings.log(),
            outlets,
            last_payload: None,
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
        let (mut all, mut latest, began) = (Batch::default(), None, Instant::now());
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
                    (all.number, latest) = (batch.number, Some(cluster));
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
        let word = || {
            Vec::from_iter(
                batch.records.iter().map(|record| accounting::logged(record, server.dialect(), &server.name)),
            )
        };
        let logged = std::thread::scope(|scope| {
            let wording = (batch.records.len() > MANY_RECORDS).then(|| scope.spawn(word));
            if !batch.changes.is_empty() || !letters.is_empty() {
                let began = Instant::now();
                let ids = self.store.commit(&batch.changes, &letters, &[])?;
                self.outlets.pulse.lock().timings.commits.add(began.elapsed());
                self.send_letters(ids.into_iter().zip(letters).collect(), server);
            }
            anyhow::Ok(wording.map_or_else(word, |wording| wording.join().unwrap_or_else(|panic| resume_unwind(panic))))
        })?;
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
        self.deliver(batch.deliveries, &batch.changes, &cluster)?;
        batch.replies.into_iter().for_each(|(asker, reply)| drop(asker.send(reply)));
        Ok(())
    }

    fn deliver(&mut self, deliveries: Vec<Delivery>, changes: &[Change], cluster: &Cluster) -> anyhow::Result<()> {
        let mut briefing = None;
        let payloads: HashMap<u64, &Arc<Payload>> = (changes.iter())
            .filter_map(
                |change| if let Change::Payload(number, payload) = change { Some((*number, payload)) } else { None },
            )
            .collect();
        for delivery in deliveries {
            match delivery {
                Delivery::Start(link, job) => {
                    let (job, brief) = briefing.take().filter(|(last, _)| Arc::ptr_eq(last, &job)).map_or_else(
                        || {
                            self.brief(&job, cluster, payloads.get(&job.id.number).copied().cloned())
                                .map(|brief| (job, brief))
                        },
                        Ok,
                    )?;
                    let (job, brief) = briefing.insert((job, brief));
                    self.start(link, job, brief, cluster)
                }
                Delivery::Order(link, order) => drop(link.orders.send(ToAgent::Order(order))),
                Delivery::Vet(job) => drop(self.outlets.vetting.send(job)),
                Delivery::Exit => self.is_stopping = true,
            }
        }
        Ok(())
    }

    /// What all of a job's nodes are told from, or why it cannot start. A read that may work next time ends no job.
    fn brief(&mut self, job: &Job, cluster: &Cluster, fresh: Option<Arc<Payload>>) -> Result<Brief, StoreError> {
        let number = job.id.number;
        let known =
            fresh.or_else(|| self.last_payload.take().filter(|(last, _)| *last == number).map(|(_, payload)| payload));
        let payload = match known
            .map_or_else(|| self.archive.payload(number).map(|found| found.map(Arc::new)), |known| Ok(Some(known)))
        {
            Ok(Some(payload)) => payload,
            Ok(None) => return Ok(Err("its script is missing from the server's database".into())),
            Err(error @ StoreError::Failed(_)) => return Err(error),
            Err(error) => return Ok(Err(format!("its script cannot be read from the server's database: {error}"))),
        };
        self.last_payload = job.id.index.map(|_| (number, payload.clone()));
        let roster =
            job.running().map(|run| launch::Roster::new(run, cluster.party(run))).ok_or("it is not running".into());
        Ok(roster.map(|roster| (payload, roster, self.authority.secret_of(job.run_id()))))
    }

    fn start(&self, link: Link, job: &Job, brief: &Brief, cluster: &Cluster) {
        let (payload, roster, secret) = match brief {
            Ok(brief) => brief,
            Err(why) => {
                return drop(self.outlets.engine.send(Message::Report(
                    link,
                    Report::Ended(job.run_id(), Ending::bare(Outcome::NotStarted(why.clone()))),
                )));
            }
        };
        let setting = launch::Setting {
            server: &cluster.server,
            node: &link.node,
            host: cluster.node(&link.node).map(|node| &**node),
            queue: cluster.queue(&job.queue).ok().map(|queue| &**queue),
            has_hooks: cluster.node_hooks().next().is_some(),
            roster,
            secret: *secret,
            kill_delay: cluster.kill_delay(job),
            file_host: &|host| cluster.file_host(&link.node, host),
        };
        launch::launch(job, payload, &setting)
            .into_iter()
            .for_each(|launch| drop(link.orders.send(ToAgent::Order(Order::Start(Box::new(launch))))));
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
