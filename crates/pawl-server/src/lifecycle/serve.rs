//! One life of the server: from taking the lead and loading its state until it stops, fails or is deposed.

use super::Server;
use crate::accounting::follower::Scribe;
use crate::connections::accept;
use crate::context::Shared;
use crate::context::hook_workers;
use crate::database::high_water::Witness;
use crate::database::lease::Tenure;
use crate::database::{self, history};
use crate::engine::committer::{Committer, Outlets, Work};
use crate::engine::mailer;
use crate::engine::{Clock, Engine, Message};
use anyhow::Context;
use pawl_core::{Core, InitialState, Output, Receipts, StoredReceipts};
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

/// The views of the connections agree unless another server has taken the lead, and then the first commit fails.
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
    let recall = || {
        let mut receipts = StoredReceipts::default();
        Store::open_to_read(place)?.each_receipt(|receipt| receipts.add(receipt)).map(|()| Receipts::from(receipts))
    };
    std::thread::scope(|scope| {
        let receipts = scope.spawn(recall);
        let parts = (0..DECODERS).zip(std::iter::repeat_n(sender, DECODERS as usize));
        let decoders = Vec::from_iter(parts.map(|(part, sender)| scope.spawn(move || decode(part, sender))));
        core.restore_jobs(batches.into_iter().flatten());
        core.restore_receipts(receipts.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        decoders.into_iter().try_for_each(|decoder| decoder.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

impl Server {
    pub(crate) fn live(&mut self) -> anyhow::Result<Exit> {
        self.witness = Witness::read(&self.settings.home)?;
        let mut store = database::open(&self.place, &self.witness)?;
        if self.place.is_postgres() && self.scribe.is_none() {
            self.scribe = Some(Scribe::start(&self.settings, &self.place, &self.witness.id)?);
        }
        let Some(epoch) = self.await_lead(&mut store)? else { return Ok(Exit::Signalled) };
        self.epoch = Some(epoch);
        let tenure = self.place.is_postgres().then(|| Tenure::keep(&self.place, epoch)).transpose()?;
        let clock = Clock::start();
        let (core, authority) = self.load(&mut store, clock).with_context(|| database::unusable(&self.place))?;
        let witness = &mut self.witness;
        witness.authority = Some(authority.public().to_string());
        witness.epoch = epoch;
        witness.reached = core.cluster().next_number();
        witness.write().with_context(|| format!("cannot write {}", self.settings.home.witness().display()))?;
        self.note(&format!("Pawl {} started, and leads in epoch {epoch}", env!("CARGO_PKG_VERSION")));
        self.serve(store, core, Arc::new(authority), clock, tenure)
    }

    fn load(&self, store: &mut Store, clock: Clock) -> anyhow::Result<(Core, SecretKey)> {
        // Much may have happened to the database while this server stood by.
        database::require_current(store, &self.place)?;
        self.witness.confirm((store.next_number()? > 0).then_some(store))?;
        store.migrate(&self.settings.home.private().join(format!("format-{}.backup", store.format())))?;
        let authority = match database::authority(store)? {
            Some(key) => key,
            None => {
                let key = SecretKey::fresh()?;
                store.put_note(Note::Authority, Some(&serde_bytes::Bytes::new(key.der()))).map(|()| key)?
            }
        };
        let name = self.settings.name.clone();
        let by_root = nix::unistd::geteuid().is_root();
        let founding = InitialState { name, dialect: self.settings.dialect, by_root };
        let mut founded = Output::default();
        let mut core = Core::new(store.load()?, &founding, clock.now(), &mut founded);
        let name = &core.cluster().server.name;
        anyhow::ensure!(
            self.settings.is_shared || *name == founding.name,
            "its cluster is named {name}; a head of another name can only share it, which needs --listen"
        );
        load_jobs_and_receipts(&self.place, &mut core)?;
        store.commit(&founded.changes, &[], &[])?;
        Ok((core, authority))
    }

    fn serve(
        &mut self,
        store: Store,
        core: Core,
        authority: Arc<SecretKey>,
        clock: Clock,
        mut tenure: Option<Tenure>,
    ) -> anyhow::Result<Exit> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let home = &self.settings.home;
        let own_key = SecretKey::fresh()?;
        let (publisher, snapshots) = watch::channel(Arc::new(core.cluster().clone()));
        let (engine, inbox) = mpsc::channel();
        let (work, backlog) = mpsc::channel();
        let (post, letters) = unbounded_channel();
        let (vetting, starts) = unbounded_channel();
        let history = history::Overlay::open(&self.place)?;
        let heads = tenure.as_ref().filter(|_| self.settings.is_shared).map(|tenure| tenure.heads.clone());
        let shared = Arc::new(Shared {
            home: home.clone(),
            engine: engine.clone(),
            heard: Arc::default(),
            pulse: crate::monitor::Pulse::new(self.witness.epoch),
            snapshots: snapshots.clone(),
            archives: history::Archives::new(&self.place),
            hooks: hook_workers::Hooks::new(home, &core.cluster().server.name, work.clone()),
            accounts: Default::default(),
            samples: Default::default(),
            turns: Default::default(),
            credentials: Credentials::new(own_key.der(), &authority.certify(own_key.public(), tls::SERVER, None)?)?,
            authority: authority.clone(),
            head: self.settings.name.clone(),
            heads: heads.unwrap_or_else(|| watch::channel(Arc::default()).1),
            epoch: self.witness.epoch,
            connections: Default::default(),
            listen: self.settings.listen,
            aliases: self
                .settings
                .addresses()
                .iter()
                .map(ToString::to_string)
                .chain([pawl_host::short_host_name()])
                .collect(),
            founder: pawl_host::account::Account::by_uid(nix::unistd::geteuid().as_raw())?.name.into(),
            answering: Default::default(),
        });
        let outlets =
            Outlets { publisher, post, vetting, engine, progress: history.progress(), pulse: shared.pulse.clone() };
        let committer = Committer::new(&self.settings, &self.place, self.witness.clone(), store, authority, outlets)?;
        let disk = (!self.place.is_postgres()).then(|| home.clone());
        let turning = Engine::new(core, history, clock, disk, work.clone(), shared.heard.clone());
        let mut committer = runtime.spawn_blocking(move || committer.run(&backlog));
        let turning = runtime.spawn_blocking(move || turning.run(&inbox));
        runtime.spawn(mailer::deliver(letters, snapshots, work.clone()));
        runtime.spawn(shared.clone().vet_starts(starts));
        runtime.spawn(shared.clone().run_periodic_hooks());
        let exit = runtime.block_on(async {
            let attended = self.attend(&shared, turning, &mut committer, tenure.as_mut()).await;
            let _ = (shared.engine.send(Message::Stop), work.send(Work::Stop));
            let exit = match attended {
                Ok(Exit::ShutDown) => Exit::ShutDown,
                Ok(Exit::Signalled) => committer.await?.map(|()| Exit::Signalled)?,
                // The next epoch fences the committer off, but the accounting files are not in the database.
                Err(error) if !self.place.is_postgres() && !error.is::<Uncommitted>() => {
                    committer.await?.and(Err(error))?
                }
                Err(error) => return Err(error),
            };
            let _ = tokio::time::timeout(Duration::from_secs(1), shared.answering.write()).await;
            Ok(exit)
        });
        runtime.shutdown_timeout(Duration::from_millis(100));
        exit
    }

    async fn attend(
        &mut self,
        shared: &Arc<Shared>,
        turning: JoinHandle<anyhow::Result<()>>,
        committer: &mut JoinHandle<anyhow::Result<()>>,
        tenure: Option<&mut Tenure>,
    ) -> anyhow::Result<Exit> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        self.open_doors(shared)?;
        self.announce()?;
        let lapse = async {
            match tenure {
                Some(tenure) => tenure.lapse().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = async {}, if self.is_signalled() => Ok(Exit::Signalled),
            () = lapse => anyhow::bail!("the lease could not be renewed"),
            ended = turning => ended?.and(Err(anyhow::anyhow!("the engine stopped"))),
            ended = committer => ended.unwrap_or_else(|panic| Err(panic.into())).map(|()| Exit::ShutDown).context(Uncommitted),
            _ = terminate.recv() => Ok(Exit::Signalled),
            _ = interrupt.recv() => Ok(Exit::Signalled),
        }
    }

    fn open_doors(&mut self, shared: &Arc<Shared>) -> anyhow::Result<()> {
        if !self.settings.is_shared && self.listeners.is_none() {
            let port = self.settings.bind()?;
            let socket = self.settings.home.socket();
            self.listeners =
                Some((pawl_host::socket::publish(&socket).context("cannot open the server's socket")?, port));
        }
        let port = match &self.listeners {
            Some((socket, port)) => {
                let socket = tokio::net::UnixListener::from_std(socket.try_clone()?)?;
                tokio::spawn(accept::accept_local(socket, shared.clone()));
                port.as_ref().map(std::net::TcpListener::try_clone).transpose()?
            }
            None => self.settings.bind()?,
        };
        if let Some(port) = port {
            tokio::spawn(accept::accept_remote(tokio::net::TcpListener::from_std(port)?, shared.clone()));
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
