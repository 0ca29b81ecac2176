//! A command's connection: its requests, one after another.

use crate::context::ServerContext;
use crate::queries;
use crate::queries::listing::{self, CommandStream, IO_TIMEOUT};
use pawl_host::account::Account;
use pawl_host::permits::Permit;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Caller, Command, Query, Reply, Request, Submission};
use pawl_model::node::Key;
use pawl_wire::{frame, net};
use std::sync::{Arc, PoisonError};
use tokio::io::AsyncBufReadExt;
use tokio::task::spawn_blocking;

/// The most tokens that may wait for the engine. Dropping one only keeps its reply in memory for longer.
const MOST_ACKNOWLEDGED: usize = 4096;
/// A user can have only one request of more bytes than this in the server at a time.
const LARGE: u64 = 64 << 10;

/// A request, with the permits that it holds until it is answered.
struct Received {
    request: Request,
    permits: Vec<Permit>,
}

pub struct Session {
    pub stream: CommandStream,
    pub context: Arc<ServerContext>,
    /// For a caller on the server's own socket, whose groups have yet to be looked up.
    pub account: Option<Account>,
    /// The command's process, if it is on this host and of the server's own account.
    pub trusted_pid: Option<i32>,
    /// The key of the host whose agent authenticated the caller, if that is not this one.
    pub relay_key: Option<Key>,
    pub caller: Caller,
}

impl Session {
    /// If anything fails the connection closes, and the command asks again on a new one.
    pub async fn serve(mut self) -> anyhow::Result<()> {
        let context = self.context.clone();
        let who = self.caller.identity.clone();
        let rank = context.snapshots.borrow().rank(&self.caller);
        frame::send(&mut self.stream, &context.welcome(who.user.clone(), who.host.clone(), rank)).await?;
        loop {
            let Received { request, mut permits } = self.receive().await?;
            let roles = self.relay_key.map(|key| context.snapshots.borrow().peer_with(key).map(|peer| peer.roles));
            anyhow::ensure!(
                roles.is_none_or(|roles| roles == Some(self.caller.host_roles)),
                "the host's roles have changed"
            );
            if let Request::Heard(token) = request {
                let mut acknowledged = context.acknowledged.lock().unwrap_or_else(PoisonError::into_inner);
                if acknowledged.len() < MOST_ACKNOWLEDGED {
                    acknowledged.push((who.user.clone(), token));
                }
                continue;
            }
            let _answering =
                if matches!(request, Request::Change(..)) { Some(context.answering.read().await) } else { None };
            let reply = match self.caller_for(&request).await? {
                Ok(caller) => self.answer(caller, request, &mut permits).await?,
                Err(fault) => Err(fault),
            };
            net::in_time(IO_TIMEOUT, frame::send(&mut self.stream, &reply.unwrap_or_else(Reply::Refused))).await?;
        }
    }

    async fn receive(&mut self) -> anyhow::Result<Received> {
        let limits = &self.context.limits;
        let user = &self.caller.identity.user;
        let length = frame::receive_length(&mut self.stream, frame::REQUEST).await?;
        let mut permits = Vec::new();
        if length > LARGE {
            permits.push(limits.large_requests.take(user.clone()).await);
        }
        let body = net::in_time(IO_TIMEOUT, frame::receive_body(&mut self.stream, length)).await?;
        if length > LARGE {
            let request = spawn_blocking(move || frame::decode_untrusted(&body)).await??;
            match limits.for_request(&request) {
                Some(limit) => permits.push(limit.take(user.clone()).await),
                None => permits.clear(),
            }
            return Ok(Received { request, permits });
        }
        let request = frame::decode(&body)?;
        let Some(limit) = limits.for_request(&request) else { return Ok(Received { request, permits }) };
        if let Some(permit) = limit.try_take(user.clone()) {
            permits.push(permit);
            return Ok(Received { request, permits });
        }
        // A decoded request can be dozens of times larger than its bytes, and one user can have thousands waiting.
        drop(request);
        permits.push(limit.take(user.clone()).await);
        Ok(Received { request: frame::decode(&body)?, permits })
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
        let mut caller = self.caller.clone();
        let host = self.caller.identity.host.clone();
        if let Some(account) = self.account.clone() {
            match self.context.accounts.identity(account, host.clone()).await {
                Ok(identity) => caller.identity = identity,
                Err(error) => return Ok(Err(Fault::new(Cause::BadGroup, format!("{error:#}")))),
            }
        }
        if let Some(name) = proxy {
            let _permit = self.context.limits.threads.take(caller.identity.user.clone()).await;
            let unknown =
                Fault::new(Cause::BadUser, format!("the server finds no account named {name:.80}")).about(&name);
            match spawn_blocking(move || Account::by_name(&name).and_then(|account| account.identity(&host)).ok())
                .await?
            {
                Some(identity) => caller.proxy = Some(Arc::new(identity)),
                None => return Ok(Err(unknown)),
            }
        }
        Ok(Ok(caller))
    }

    async fn answer(
        &mut self,
        caller: Caller,
        request: Request,
        permits: &mut Vec<Permit>,
    ) -> anyhow::Result<Result<Reply, Fault>> {
        let context = self.context.clone();
        let snapshot = self.context.snapshots.borrow().clone();
        let query = match request {
            Request::Change(token, command) => {
                return context.execute_with_hooks(caller, self.trusted_pid, token, command, permits).await;
            }
            Request::Read(query) => query,
            Request::Heard(_) => anyhow::bail!("this has no answer"),
        };
        if let Err(fault) = snapshot.permit(&caller) {
            return Ok(Err(fault));
        }
        match query {
            Query::Jobs(query) => listing::send(&mut self.stream, context, snapshot, caller, query).await,
            Query::Await { job, to_end } => {
                drop(snapshot);
                tokio::select! {
                    found = queries::await_job(context, caller, job, to_end) => found,
                    _ = self.stream.fill_buf() => anyhow::bail!("the command stopped waiting"),
                }
            }
            query => {
                let limit =
                    if matches!(query, Query::Trace(_)) { &context.limits.traces } else { &context.limits.threads };
                let _permit = limit.take(caller.identity.user.clone()).await;
                Ok(spawn_blocking(move || queries::answer(&context, &snapshot, &caller, query)).await?)
            }
        }
    }
}
