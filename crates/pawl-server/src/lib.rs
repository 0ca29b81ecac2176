//! The I/O around the core: connections, identity, the commit, mail and logs.
//!
//! Connections live on one tokio thread and hand inputs to the engine's thread, which applies them
//! in order. The committer's thread stores what has gathered, publishes a snapshot for readers,
//! and only then lets replies and orders out.

mod accounts;
mod agents;
mod books;
mod committer;
mod connection;
mod engine;
mod greeting;
mod history;
mod hooks;
mod listing;
mod mailer;
mod queries;

use anyhow::Context;
use pawl_core::{Cluster, Core, Founding, Output};
use pawl_host::daemon::{self, Lock};
use pawl_host::home::{Home, make_folder};
use pawl_host::log::Log;
use pawl_model::{Dialect, Name};
use pawl_store::Store;
use pawl_wire::keys::SecretKey;
use pawl_wire::tls::{self, Credentials};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{RwLock, watch};

/// What every connection can reach.
struct Shared {
    engine: mpsc::Sender<engine::Message>,
    snapshots: watch::Receiver<Arc<Cluster>>,
    archives: history::Archives,
    hooks: hooks::Hooks,
    accounts: accounts::Accounts,
    /// The nodes' latest heartbeats, which pass the core by.
    samples: std::sync::Mutex<std::collections::HashMap<Name, pawl_model::node::HostSample>>,
    /// Long listings take turns, a page at a time, so that they leave cores for all else.
    listing_turns: tokio::sync::Semaphore,
    authority: Arc<SecretKey>,
    credentials: Credentials,
    listen: Option<SocketAddr>,
    aliases: Vec<String>,
    /// The account that runs the server.
    founder: Name,
    /// Held for reading while a change is being answered, so that an exit can wait for its replies.
    answering: RwLock<()>,
}

enum Exit {
    /// Told to stop by a command. Commands then find no cluster.
    ShutDown,
    /// Told to stop by a signal, as before a restart. Commands wait for the next server.
    Signalled,
}

/// Serves a home until told to stop. `name` and `dialect` count only if the home is new.
pub fn run(home: Home, name: Name, dialect: Dialect, listen: Option<SocketAddr>) -> anyhow::Result<()> {
    daemon::detach()?;
    daemon::allow_many_files()?;
    for (path, mode) in
        [(home.0.clone(), 0o755), (home.private(), 0o700), (home.accounting(), 0o755), (home.logs(), 0o755)]
    {
        make_folder(&path, mode)?;
    }
    let _lock = Lock::take(&home.lock())?;
    let founding = Founding { name, dialect, by_root: nix::unistd::geteuid().is_root() };
    let mut listener = None;
    loop {
        match serve(&home, &founding, listen, &mut listener) {
            Ok(Exit::ShutDown) => return Ok(std::fs::remove_file(home.socket())?),
            Ok(Exit::Signalled) => return Ok(()),
            Err(error) if listener.is_none() => return Err(error),
            // Memory may be ahead of the disk, and nothing of the difference was acknowledged.
            Err(error) => {
                log(&home, &founding.name).write("Svr", "server", &format!("starting again from disk: {error:#}"))
            }
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn log(home: &Home, server: &str) -> Log {
    Log::new(home.logs(), format!("Server@{server}"))
}

/// One thread decodes while the other indexes.
fn restore(store: &mut Store, core: &mut Core) -> anyhow::Result<()> {
    enum Row {
        Job(Box<pawl_model::job::Job>),
        Receipt(pawl_model::change::Receipt),
    }
    let (sender, rows) = mpsc::sync_channel(4);
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            let mut batch = Vec::new();
            let mut add = |row| {
                batch.push(row);
                if batch.len() == 512 {
                    let _ = sender.send(std::mem::take(&mut batch));
                }
            };
            store
                .each_job(|job| add(Row::Job(Box::new(job))))
                .and_then(|()| store.each_receipt(|receipt| add(Row::Receipt(receipt))))?;
            sender.send(batch).ok().context("the jobs were not taken in")
        });
        rows.into_iter().flatten().for_each(|row| match row {
            Row::Job(job) => core.restore_job(*job),
            Row::Receipt(receipt) => core.restore_receipt(receipt),
        });
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// One life of the server, from loading its state until it stops or fails.
fn serve(
    home: &Home,
    founding: &Founding,
    listen: Option<SocketAddr>,
    listener: &mut Option<(UnixListener, Option<TcpListener>)>,
) -> anyhow::Result<Exit> {
    let unreadable = || format!("cannot use the database {}", home.database().display());
    let mut store = Store::open(&home.database()).with_context(unreadable)?;
    let (clock, mut founded) = (engine::Clock::start(), Output::default());
    let mut core = Core::new(store.load().with_context(unreadable)?, founding, clock.now(), &mut founded);
    restore(&mut store, &mut core).with_context(unreadable)?;
    store.commit(&founded.changes, &[], &[]).with_context(unreadable)?;

    let authority = SecretKey::kept_in(&home.authority_key())
        .with_context(|| format!("cannot use the key {}", home.authority_key().display()))?;
    let (authority, own_key) = (Arc::new(authority), SecretKey::fresh()?);
    let credentials = Credentials::new(own_key.der(), &authority.certify(own_key.public(), tls::SERVER, None)?)?;
    let addresses = listen.map(|address| pawl_host::network::addresses(address.ip())).unwrap_or_default();
    let aliases = addresses.iter().map(ToString::to_string).chain([pawl_host::short_host_name()]).collect();
    let founder = pawl_host::account::Account::by_uid(nix::unistd::geteuid().as_raw())?.name.into();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (publisher, snapshots) = watch::channel(Arc::new(core.cluster().clone()));
    let ((engine, inbox), (work, backlog)) = (mpsc::channel(), mpsc::channel());
    let (post, letters) = tokio::sync::mpsc::unbounded_channel();
    let (vetting, starts) = tokio::sync::mpsc::unbounded_channel();
    let hooks = hooks::Hooks::new(home, &core.cluster().server.name, work.clone());
    let history = history::Overlay::open(home)?;
    let committer = committer::Committer::new(
        home,
        store,
        authority.clone(),
        publisher,
        (post, vetting),
        engine.clone(),
        history.progress(),
    )?;
    let committer = runtime.spawn_blocking(move || committer.run(&backlog));
    let turning = engine::Engine::new(core, history, clock, home.clone(), work.clone());
    let turning = runtime.spawn_blocking(move || turning.run(&inbox));
    runtime.spawn(mailer::deliver(letters, snapshots.clone(), work.clone()));
    let archives = history::Archives::new(home);
    let shared = Arc::new(Shared {
        engine,
        snapshots,
        archives,
        hooks,
        accounts: Default::default(),
        samples: Default::default(),
        listing_turns: tokio::sync::Semaphore::new(
            std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)),
        ),
        authority,
        credentials,
        listen,
        aliases,
        founder,
        answering: RwLock::default(),
    });

    runtime.spawn(shared.clone().vet_starts(starts));
    runtime.spawn(shared.clone().run_periodic_hooks());
    let exit = runtime.block_on(async {
        let (mut committer, mut turning) = (committer, turning);
        let waited = async {
            let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            let (socket, port) = match listener {
                Some(socket) => socket,
                None => {
                    let port = listen
                        .map(|address| {
                            pawl_wire::net::listen(address).with_context(|| format!("cannot listen on {address}"))
                        })
                        .transpose()?;
                    let socket =
                        pawl_host::socket::publish(&home.socket()).context("cannot open the server's socket")?;
                    daemon::announce_ready(&home.logs())?;
                    listener.insert((socket, port))
                }
            };
            let socket = tokio::net::UnixListener::from_std(socket.try_clone()?)?;
            if let Some(port) = port {
                tokio::spawn(greeting::accept_remote(
                    tokio::net::TcpListener::from_std(port.try_clone()?)?,
                    shared.clone(),
                ));
            }
            tokio::select! {
                () = greeting::accept_local(socket, shared.clone()) => anyhow::bail!("the socket closed"),
                ended = &mut turning => anyhow::bail!("the engine stopped: {ended:?}"),
                ended = &mut committer => anyhow::Ok(Some(ended)),
                _ = terminate.recv() => Ok(None),
                _ = interrupt.recv() => Ok(None),
            }
        };
        let waited = waited.await;
        let _ = (shared.engine.send(engine::Message::Stop), work.send(committer::Work::Stop));
        // No new life may open the database while this one could still write to it.
        let exit = match waited {
            Ok(Some(ended)) => ended?.map(|()| Exit::ShutDown),
            Ok(None) => committer.await?.map(|()| Exit::Signalled),
            Err(error) => committer.await?.and(Err(error)),
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), shared.answering.write()).await;
        exit
    });
    runtime.shutdown_timeout(Duration::from_millis(100));
    exit
}
