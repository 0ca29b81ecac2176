//! Accepting connections, proving who is on each, and serving them.

use crate::engine::{Link, Message};
use crate::{Shared, listing, queries};
use anyhow::Context;
use pawl_host::account::Account;
use pawl_host::quota::Quota;
use pawl_model::access::{Caller, Rank};
use pawl_model::fault::{Cause, Fault};
use pawl_model::request::{Command, Query, Reply, Request, Submission};
use pawl_model::{Name, id};
use pawl_wire::{Greeting, Hello, Role, Welcome, frame};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

const GREETING_TIME: Duration = Duration::from_secs(10);

pub type Stream = BufReader<UnixStream>;

fn own_uid() -> u32 {
    nix::unistd::geteuid().as_raw()
}

pub async fn accept(listener: UnixListener, shared: Arc<Shared>) {
    let quota = Quota::for_open_files(1);
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(greet(BufReader::new(stream), shared.clone(), quota.clone()))),
            // Out of descriptors, most likely; some will come free.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn hello(stream: &mut Stream) -> anyhow::Result<Result<Role, Fault>> {
    let hello: Hello = tokio::time::timeout(GREETING_TIME, frame::receive(stream, frame::SMALL)).await??;
    let hint = || {
        format!("the server speaks wire format {}, not {}: upgrade the server first", pawl_wire::VERSION, hello.version)
    };
    Ok(if hello.version == pawl_wire::VERSION { Ok(hello.role) } else { Err(Fault::new(Cause::System, hint())) })
}

async fn refuse(stream: &mut Stream, fault: Fault) -> anyhow::Result<()> {
    Ok(frame::send(stream, &Greeting::Err(fault)).await?)
}

async fn greet(mut stream: Stream, shared: Arc<Shared>, quota: Quota) -> anyhow::Result<()> {
    let uid = stream.get_ref().peer_cred()?.uid();
    let is_trusted = uid == own_uid();
    // Agents must get through however many commands their account runs.
    let place = quota.take(uid);
    anyhow::ensure!(place.is_some() || is_trusted, "too many connections");
    let unauthorized = |hint: &str| Fault::new(Cause::Unauthorized, hint);
    let (account, host) = match hello(&mut stream).await? {
        Err(fault) => return refuse(&mut stream, fault).await,
        Ok(Role::Command) => {
            (spawn_blocking(move || Account::by_uid(uid)).await?, shared.snapshots.borrow().server.name.clone())
        }
        Ok(Role::Agent { node } | Role::Relay { node, .. }) if !is_trusted || !id::is_object_name(&node) => {
            return refuse(&mut stream, unauthorized("only the account that runs the server may run its agents")).await;
        }
        Ok(Role::Agent { node }) => return serve_agent(stream, node, &shared).await,
        Ok(Role::Relay { node, user }) => match hello(&mut stream).await? {
            Ok(Role::Command) => (spawn_blocking(move || Account::by_name(&user)).await?, node),
            other => {
                return refuse(&mut stream, other.err().unwrap_or(unauthorized("an agent passes on only commands")))
                    .await;
            }
        },
    };
    let account = match account {
        Ok(account) => account,
        Err(error) => return refuse(&mut stream, Fault::new(Cause::BadUser, format!("{error:#}"))).await,
    };
    let is_founder = account.uid.is_root() || account.uid.as_raw() == own_uid();
    if !is_founder && own_uid() != 0 {
        return refuse(&mut stream, unauthorized("this cluster serves only the account that started it")).await;
    }
    let caller = Caller { identity: Arc::new(account.bare_identity(&host)), is_founder, proxy: None };
    Session { stream, shared, account, caller }.serve().await
}

fn welcome(shared: &Shared, user: Name, host: Name, rank: Rank) -> Greeting {
    let server = shared.snapshots.borrow().server.clone();
    let setting = |name| server.settings.text(name).unwrap_or_default().to_owned();
    Ok(Welcome {
        version: pawl_wire::VERSION,
        server: server.name.clone(),
        dialect: server.dialect(),
        user,
        host,
        rank,
        default_qsub_arguments: setting("default_qsub_arguments"),
        default_qdel_arguments: setting("default_qdel_arguments"),
    })
}

async fn serve_agent(mut stream: Stream, node: Name, shared: &Shared) -> anyhow::Result<()> {
    frame::send(&mut stream, &welcome(shared, Name::default(), node.clone(), Rank::User)).await?;
    // An agent says nothing more until it is welcomed, so the buffer holds nothing.
    let (reader, writer) = stream.into_inner().into_split();
    let (mut reader, link) = (BufReader::new(reader), Link { node, orders: frame::spawn_sender(writer) });
    while let Ok(report) = frame::receive(&mut reader, frame::ANY).await {
        shared.engine.send(Message::Report(link.clone(), report)).ok().context("the engine has stopped")?;
    }
    shared.engine.send(Message::Disconnected(link)).ok().context("the engine has stopped")
}

struct Session {
    stream: Stream,
    shared: Arc<Shared>,
    account: Account,
    caller: Caller,
}

impl Session {
    /// If anything fails the connection closes, and the command asks again on a new one.
    async fn serve(mut self) -> anyhow::Result<()> {
        let (shared, who) = (self.shared.clone(), self.caller.identity.clone());
        let rank = shared.snapshots.borrow().rank(&self.caller);
        frame::send(&mut self.stream, &welcome(&shared, who.user.clone(), who.host.clone(), rank)).await?;
        loop {
            let request: Request = frame::receive(&mut self.stream, frame::REQUEST).await?;
            let _answering =
                if matches!(request, Request::Change(..)) { Some(shared.answering.read().await) } else { None };
            let reply = match self.caller_for(&request).await? {
                Ok(caller) => self.answer(caller, request).await?,
                Err(fault) => Err(fault),
            };
            frame::send(&mut self.stream, &reply.unwrap_or_else(Reply::Refused)).await?;
        }
    }

    /// Groups are looked up only for the requests that make something with an owner.
    async fn caller_for(&self, request: &Request) -> anyhow::Result<Result<Caller, Fault>> {
        let proxy = match request {
            Request::Change(_, Command::Submit(submission)) | Request::Read(Query::Check(submission)) => {
                let Submission { proxy, .. } = &**submission;
                proxy.clone().filter(|_| own_uid() == 0)
            }
            Request::Change(_, Command::Reserve(_)) => None,
            _ => return Ok(Ok(self.caller.clone())),
        };
        let (account, caller) = (self.account.clone(), self.caller.clone());
        let complete = move || {
            let host = &caller.identity.host;
            let proxy = proxy.and_then(|name| Account::by_name(&name).and_then(|account| account.identity(host)).ok());
            let identity = account.identity(host).map_err(|error| Fault::new(Cause::BadGroup, format!("{error:#}")))?;
            Ok(Caller { identity: Arc::new(identity), proxy: proxy.map(Arc::new), is_founder: caller.is_founder })
        };
        Ok(spawn_blocking(complete).await?)
    }

    async fn answer(&mut self, caller: Caller, request: Request) -> anyhow::Result<Result<Reply, Fault>> {
        let (shared, snapshot) = (self.shared.clone(), self.shared.snapshots.borrow().clone());
        let query = match request {
            Request::Change(token, command) => {
                let (asker, reply) = oneshot::channel();
                shared
                    .engine
                    .send(Message::Command(caller, token, command, asker))
                    .ok()
                    .context("the engine has stopped")?;
                return Ok(Ok(reply.await?));
            }
            Request::Read(query) => query,
        };
        if let Err(fault) = snapshot.permit(&caller) {
            return Ok(Err(fault));
        }
        match query {
            Query::Jobs(query) => listing::send(&mut self.stream, shared, snapshot, caller, query).await,
            Query::Await { job, to_end } => {
                drop(snapshot);
                tokio::select! {
                    found = queries::await_job(shared, caller, job, to_end) => found,
                    _ = self.stream.fill_buf() => anyhow::bail!("the command stopped waiting"),
                }
            }
            query => Ok(spawn_blocking(move || queries::answer(&shared, &snapshot, &caller, query)).await?),
        }
    }
}
