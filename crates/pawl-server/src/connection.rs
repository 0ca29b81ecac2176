//! The requests of one command.

use crate::engine::Message;
use crate::{Shared, listing, queries};
use anyhow::Context;
use pawl_host::account::Account;
use pawl_model::Name;
use pawl_model::access::{Caller, Rank};
use pawl_model::fault::{Cause, Fault};
use pawl_model::peer::Key;
use pawl_model::request::{Command, Query, Reply, Request, Submission, Token};
use pawl_wire::{Greeting, Welcome, frame};
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

pub type Stream = BufReader<pawl_wire::net::Stream>;

impl Shared {
    pub async fn ask_engine<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> anyhow::Result<T> {
        let (asker, reply) = oneshot::channel();
        self.engine.send(message(asker)).ok().context("the engine has stopped")?;
        Ok(reply.await?)
    }

    pub async fn obey(&self, caller: Caller, token: Token, command: Command) -> anyhow::Result<Reply> {
        self.ask_engine(|asker| Message::Command(caller, token, command, asker)).await
    }

    pub fn welcome(&self, user: Name, host: Name, rank: Rank) -> Greeting {
        let server = self.snapshots.borrow().server.clone();
        let setting = |name| server.settings.text(name).unwrap_or_default().to_owned();
        Ok(Welcome {
            version: pawl_wire::VERSION,
            server: server.name.clone(),
            aliases: self.aliases.clone(),
            dialect: server.dialect(),
            user,
            host,
            rank,
            now: pawl_host::now(),
            default_qsub_arguments: setting("default_qsub_arguments"),
            default_qdel_arguments: setting("default_qdel_arguments"),
        })
    }
}

pub struct Session {
    pub stream: Stream,
    pub shared: Arc<Shared>,
    /// For a caller on the server's own socket, whose groups have yet to be looked up.
    pub account: Option<Account>,
    /// The key of the other host that vouches for the caller.
    pub voucher: Option<Key>,
    pub caller: Caller,
}

impl Session {
    /// If anything fails the connection closes, and the command asks again on a new one.
    pub async fn serve(mut self) -> anyhow::Result<()> {
        let (shared, who) = (self.shared.clone(), self.caller.identity.clone());
        let rank = shared.snapshots.borrow().rank(&self.caller);
        frame::send(&mut self.stream, &shared.welcome(who.user.clone(), who.host.clone(), rank)).await?;
        loop {
            let request: Request = frame::receive(&mut self.stream, frame::REQUEST).await?;
            let roles = self.voucher.map(|key| shared.snapshots.borrow().peer_with(key).map(|peer| peer.roles));
            anyhow::ensure!(
                roles.is_none_or(|roles| roles == Some(self.caller.host_roles)),
                "the host's roles have changed"
            );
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
    async fn caller_for(&mut self, request: &Request) -> anyhow::Result<Result<Caller, Fault>> {
        let proxy = match request {
            Request::Change(_, Command::Submit(submission)) | Request::Read(Query::Check(submission)) => {
                let Submission { proxy, .. } = &**submission;
                proxy.clone().filter(|_| nix::unistd::geteuid().is_root())
            }
            Request::Change(_, Command::Reserve(_)) | Request::Read(Query::Openings(_)) => None,
            _ => return Ok(Ok(self.caller.clone())),
        };
        let (mut caller, host) = (self.caller.clone(), self.caller.identity.host.clone());
        if let Some(account) = self.account.clone() {
            match self.shared.accounts.identity(account, host.clone()).await {
                Ok(identity) => caller.identity = identity,
                Err(error) => return Ok(Err(Fault::new(Cause::BadGroup, format!("{error:#}")))),
            }
        }
        if let Some(name) = proxy {
            caller.proxy =
                spawn_blocking(move || Account::by_name(&name).and_then(|account| account.identity(&host)).ok())
                    .await?
                    .map(Arc::new);
        }
        Ok(Ok(caller))
    }

    async fn answer(&mut self, caller: Caller, request: Request) -> anyhow::Result<Result<Reply, Fault>> {
        let (shared, snapshot) = (self.shared.clone(), self.shared.snapshots.borrow().clone());
        let query = match request {
            Request::Change(token, command) => return shared.judge_and_obey(caller, token, command).await,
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
