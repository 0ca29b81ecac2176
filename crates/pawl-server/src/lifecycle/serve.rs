//! One period of serving: from taking the lead and loading the state until the server stops, fails or is replaced.

use super::Server;
use crate::accounting::follower::Follower;
use crate::connections::accept;
use crate::context::{ServerContext, hook_workers};
use crate::database::disk_space::DiskSpace;
use crate::database::high_water::HighWaterMark;
use crate::database::lease::LeaseRenewal;
use crate::database::{self, history};
use crate::engine::committer::{Committer, Destinations, PatientStore, Work};
use crate::engine::mailer::gate::MailGate;
use crate::engine::{Clock, Engine, Message, mailer, resource_scripts};
use anyhow::Context;
use pawl_core::{Core, InitialState, Output, Receipts, StoredReceipts};
use pawl_model::message::{Change, Topic};
use pawl_store::{Note, Place, Store};
use pawl_wire::keys::SecretKey;
use pawl_wire::tls::{self, Credentials};
use std::panic::resume_unwind;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc::unbounded_channel, watch};
use tokio::task::JoinHandle;

pub enum Exit {
    /// Told to stop by a command. Commands then find no cluster.
    ShutDown,
    /// Told to stop by a signal, as before a restart. Commands wait for the next server.
    Signalled,
}

/// Decoding a job takes three times as long as indexing it.
const DECODERS: u64 = 2;

/// Reads through several connections. They see the same data unless another server has taken the lead, and then the
/// first commit fails.
fn load_jobs_and_receipts(place: &Place, core: &mut Core) -> anyhow::Result<()> {
    let (sender, batches) = mpsc::sync_channel(16);
    let decode = |part, sender: mpsc::SyncSender<_>| {
        let mut batch = Vec::new();
        Store::open_to_read(place)?.each_job_of_part(part, DECODERS, |job| {
            batch.push(Arc::new(job));
            if batch.len() == 512 {
                let _ = sender.send(std::mem::take(&mut batch));
            }
        })?;
        sender.send(batch).ok().context("the jobs were not taken in")
    };
    let load_receipts = || {
        let mut receipts = StoredReceipts::default();
        Store::open_to_read(place)?.each_receipt(|receipt| receipts.add(receipt)).map(|()| Receipts::from(receipts))
    };
    std::thread::scope(|scope| {
        let receipts = scope.spawn(load_receipts);
        let parts = (0..DECODERS).zip(std::iter::repeat_n(sender, DECODERS as usize));
        let decoders = Vec::from_iter(parts.map(|(part, sender)| scope.spawn(move || decode(part, sender))));
        core.restore_jobs(batches.into_iter().flatten());
        core.restore_receipts(receipts.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        for decoder in decoders {
            decoder.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        }
        Ok(())
    })
}

impl Server {
    pub(crate) fn lead_and_serve(&mut self) -> anyhow::Result<Exit> {
        self.high_water = HighWaterMark::read(&self.settings.home)?;
        let disk_space = Arc::new(DiskSpace::open(&self.settings.home, &self.place));
        let mut store = database::open(&self.place, &self.high_water)?;
        if self.place.is_postgres() && self.follower.is_none() {
            self.follower = Some(Follower::start(&self.settings, &self.place, &self.high_water.id)?);
        }
        let Some(epoch) = self.await_lead(&mut store)? else { return Ok(Exit::Signalled) };
        self.epoch = Some(epoch);
        let renewal = self.place.is_postgres().then(|| LeaseRenewal::keep(&self.place, epoch)).transpose()?;
        let clock = Clock::start();
        let (core, authority) = self.load(&mut store, clock).with_context(|| database::unusable(&self.place))?;
        self.high_water.reset(&store, Some(authority.public().to_string()), epoch)?;
        disk_space.allocate();
        self.log_message(&format!("Pawl {} started, and leads in epoch {epoch}", env!("CARGO_PKG_VERSION")));
        let database = PatientStore { store, disk_space, is_signalled: self.is_signalled.clone() };
        self.serve(database, core, Arc::new(authority), clock, renewal)
    }

    fn load(&self, store: &mut Store, clock: Clock) -> anyhow::Result<(Core, SecretKey)> {
        // Much may have happened to the database while this server stood by.
        database::require_current(store, &self.place)?;
        self.high_water.confirm((store.next_number()? > 0).then_some(store))?;
        store.migrate(&self.settings.home.private().join(format!("format-{}.backup", store.format())))?;
        let authority = match database::authority(store)? {
            Some(key) => key,
            None => {
                let key = SecretKey::fresh()?;
                store.put_note(Note::Authority, Some(&serde_bytes::Bytes::new(key.der())))?;
                key
            }
        };
        let name = self.settings.name.clone();
        let by_root = nix::unistd::geteuid().is_root();
        let initial = InitialState { name, dialect: self.settings.dialect, by_root };
        let mut out = Output::default();
        let mut saved = store.load()?;
        // After a power cut or a takeover, both the database and the mark may lack the latest jobs.
        if self.high_water.first_unused_number() > saved.next_number {
            saved.next_number = self.high_water.first_unused_number();
            out.changes.push(Change::NextNumber(saved.next_number));
        }
        let mut core = Core::new(saved, &initial, clock.now(), &mut out);
        core.set_time_zone(pawl_core::LocalZone(jiff::tz::TimeZone::system()));
        let name = &core.cluster().server.name;
        anyhow::ensure!(
            self.settings.is_shared || *name == initial.name,
            "its cluster is named {name}; a head of another name can only share it, which needs --listen"
        );
        load_jobs_and_receipts(&self.place, &mut core)?;
        store.commit(&out.changes, &[], &[])?;
        Ok((core, authority))
    }

    fn serve(
        &mut self,
        database: PatientStore,
        core: Core,
        authority: Arc<SecretKey>,
        clock: Clock,
        mut renewal: Option<LeaseRenewal>,
    ) -> anyhow::Result<Exit> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let home = &self.settings.home;
        let own_key = SecretKey::fresh()?;
        let (publisher, snapshots) = watch::channel(Arc::new(core.cluster().clone()));
        let (engine, inbox) = mpsc::channel();
        let (work, backlog) = mpsc::channel();
        let (mail_sender, mail) = unbounded_channel();
        let mail_gate = Arc::new(MailGate::default());
        let (runjob_hooks, runjob_requests) = unbounded_channel();
        let (script_sender, scripts) = unbounded_channel();
        let history = history::Overlay::open(&self.place)?;
        let heads = renewal.as_ref().filter(|_| self.settings.is_shared).map(|renewal| renewal.heads.clone());
        let context = Arc::new(ServerContext {
            home: home.clone(),
            engine: engine.clone(),
            acknowledged: Arc::default(),
            disk_space: database.disk_space.clone(),
            monitor: crate::monitor::Monitor::new(self.high_water.epoch),
            snapshots: snapshots.clone(),
            readers: history::ReaderPool::new(&self.place),
            hooks: hook_workers::HookWorkers::new(home, &core.cluster().server.name, work.clone()),
            accounts: Default::default(),
            samples: Default::default(),
            limits: Default::default(),
            credentials: Credentials::new(own_key.der(), &authority.certify(own_key.public(), tls::SERVER, None)?)?,
            authority: authority.clone(),
            head: self.settings.name.clone(),
            heads: heads.unwrap_or_else(|| watch::channel(Arc::default()).1),
            epoch: self.high_water.epoch,
            connections: Default::default(),
            listen: self.settings.listen,
            aliases: self
                .settings
                .addresses()
                .iter()
                .map(ToString::to_string)
                .chain([pawl_host::short_host_name()])
                .collect(),
            own_account: pawl_host::account::Account::by_uid(nix::unistd::geteuid().as_raw())?.name.into(),
            answering: Default::default(),
        });
        let destinations = Destinations {
            publisher,
            mailer: mail_sender,
            mail_gate: mail_gate.clone(),
            runjob_hooks,
            resource_scripts: script_sender,
            hook_wakeups: context.hooks.wakeups.clone(),
            present_hooks: context.hooks.workers.present.clone(),
            engine,
            progress: history.progress(),
            monitor: context.monitor.clone(),
        };
        let committer =
            Committer::new(&self.settings, &self.place, self.high_water.clone(), database, authority, destinations)?;
        let disk_space = context.disk_space.clone();
        let engine_task = Engine::new(core, history, clock, disk_space, work.clone(), context.acknowledged.clone());
        let mut committer = runtime.spawn_blocking(move || committer.run(&backlog));
        let engine_task = runtime.spawn_blocking(move || engine_task.run(&inbox));
        runtime.spawn(mailer::deliver(mail, mail_gate, snapshots, work.clone(), self.settings.home.smtp_credentials()));
        runtime.spawn(resource_scripts::run_all(scripts, context.home.0.clone(), context.engine.clone()));
        runtime.spawn(context.clone().run_runjob_hooks(runjob_requests));
        runtime.spawn(context.clone().run_postqueuejob_hooks());
        runtime.spawn(context.clone().run_periodic_hooks());
        for topic in Topic::ALL {
            runtime.spawn(context.clone().run_notified_hooks(topic));
        }
        let exit = runtime.block_on(async {
            let ended = self.await_exit(&context, engine_task, &mut committer, renewal.as_mut()).await;
            let _ = context.engine.send(Message::Stop);
            let _ = work.send(Work::Stop);
            let exit = match ended {
                Ok(Exit::ShutDown) => Exit::ShutDown,
                Ok(Exit::Signalled) => {
                    committer.await??;
                    Exit::Signalled
                }
                // The next epoch keeps the old committer out of the database, but not out of the accounting files, so
                // it must end first.
                Err(error) if !self.place.is_postgres() && !error.is::<Uncommitted>() => {
                    committer.await??;
                    return Err(error);
                }
                Err(error) => return Err(error),
            };
            let _ = tokio::time::timeout(Duration::from_secs(1), context.answering.write()).await;
            Ok(exit)
        });
        // This process may live on, to lead again or to stand by. No task runs any more, so none goes on without hooks.
        context.hooks.workers.present.set(&[]);
        runtime.shutdown_timeout(Duration::from_millis(100));
        exit
    }

    async fn await_exit(
        &mut self,
        context: &Arc<ServerContext>,
        engine_task: JoinHandle<anyhow::Result<()>>,
        committer: &mut JoinHandle<anyhow::Result<()>>,
        renewal: Option<&mut LeaseRenewal>,
    ) -> anyhow::Result<Exit> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        self.listen(context)?;
        self.announce()?;
        let lease_lost = async {
            match renewal {
                Some(renewal) => renewal.lapse().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = async {}, if self.is_signalled() => Ok(Exit::Signalled),
            () = lease_lost => anyhow::bail!("the lease could not be renewed"),
            ended = engine_task => ended?.and(Err(anyhow::anyhow!("the engine stopped"))),
            ended = committer => ended.unwrap_or_else(|panic| Err(panic.into())).map(|()| Exit::ShutDown).context(Uncommitted),
            _ = terminate.recv() => Ok(Exit::Signalled),
            _ = interrupt.recv() => Ok(Exit::Signalled),
        }
    }

    /// Only while it serves, so that commands and agents do not hang on a server that cannot answer.
    fn listen(&self, context: &Arc<ServerContext>) -> anyhow::Result<()> {
        let port = self.settings.bind()?;
        if !self.settings.is_shared {
            let socket = pawl_host::socket::publish(&self.settings.home.socket());
            let socket = tokio::net::UnixListener::from_std(socket.context("cannot open the server's socket")?)?;
            tokio::spawn(accept::accept_local(socket, context.clone()));
        }
        if let Some(port) = port {
            tokio::spawn(accept::accept_remote(tokio::net::TcpListener::from_std(port)?, context.clone()));
        }
        Ok(())
    }
}

/// Marks the error with which the committer has ended.
#[derive(Debug)]
struct Uncommitted;

impl std::fmt::Display for Uncommitted {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a commit failed")
    }
}
