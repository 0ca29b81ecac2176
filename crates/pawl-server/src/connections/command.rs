//! The requests of one command.

use crate::context::Shared;
use crate::queries;
use crate::queries::listing::{self, PATIENCE, Stream};
use pawl_host::account::Account;
use pawl_host::permits::Permit;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Caller, Command, Query, Reply, Request, Submission};
use pawl_model::node::Key;
use pawl_wire::{frame, net};
use std::sync::{Arc, PoisonError};
use tokio::io::AsyncBufReadExt;
use tokio::task::spawn_blocking;

/// Between two turns of the engine.
const MOST_HEARD: usize = 4096;
const LARGE: u64 = 64 << 10;
/// How a change begins on the wire. It only chooses which of a user's lines a request waits in.
const CHANGE: &[u8] = b"\x81\xa6Change";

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
        let shared = self.shared.clone();
        let who = self.caller.identity.clone();
        let rank = shared.snapshots.borrow().rank(&self.caller);
        frame::send(&mut self.stream, &shared.welcome(who.user.clone(), who.host.clone(), rank)).await?;
        loop {
            let (request, mut turns) = self.receive().await?;
            // This may last for days, and costs nothing meanwhile.
            turns.take_if(|_| matches!(request, Request::Read(Query::Await { .. })));
            let roles = self.voucher.map(|key| shared.snapshots.borrow().peer_with(key).map(|peer| peer.roles));
            anyhow::ensure!(
                roles.is_none_or(|roles| roles == Some(self.caller.host_roles)),
                "the host's roles have changed"
            );
            if let Request::Heard(token) = request {
                let mut heard = shared.heard.lock().unwrap_or_else(PoisonError::into_inner);
                if heard.len() < MOST_HEARD {
                    heard.push((who.user.clone(), token));
                }
                continue;
            }
            let _answering =
                if matches!(request, Request::Change(..)) { Some(shared.answering.read().await) } else { None };
            let reply = match self.caller_for(&request).await? {
                Ok(caller) => self.answer(caller, request).await?,
                Err(fault) => Err(fault),
            };
            net::in_time(PATIENCE, frame::send(&mut self.stream, &reply.unwrap_or_else(Reply::Refused))).await?;
        }
    }

    /// The next request, with the turns that it holds until it is answered.
    async fn receive(&mut self) -> anyhow::Result<(Request, Option<(Permit, Option<Permit>)>)> {
        let turns = &self.shared.turns;
        let user = &self.caller.identity.user;
        let length = frame::receive_length(&mut self.stream, frame::REQUEST).await?;
        let large = if length > LARGE { Some(turns.large_requests.take(user.clone()).await) } else { None };
        let body = net::in_time(PATIENCE, frame::receive_body(&mut self.stream, length)).await?;
        let turn = if body.starts_with(CHANGE) { &turns.changes } else { &turns.reads }.take(user.clone()).await;
        let request = match large {
            Some(_) => spawn_blocking(move || frame::decode_warily(&body)).await?,
            None => frame::decode(&body),
        };
        Ok((request?, Some((turn, large))))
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
            match self.shared.accounts.identity(account, host.clone()).await {
                Ok(identity) => caller.identity = identity,
                Err(error) => return Ok(Err(Fault::new(Cause::BadGroup, format!("{error:#}")))),
            }
        }
        if let Some(name) = proxy {
            let _turn = self.shared.turns.threads.take(caller.identity.user.clone()).await;
            caller.proxy =
                spawn_blocking(move || Account::by_name(&name).and_then(|account| account.identity(&host)).ok())
                    .await?
                    .map(Arc::new);
        }
        Ok(Ok(caller))
    }

    async fn answer(&mut self, caller: Caller, request: Request) -> anyhow::Result<Result<Reply, Fault>> {
        let shared = self.shared.clone();
        let snapshot = self.shared.snapshots.borrow().clone();
        let query = match request {
            Request::Change(token, command) => return shared.judge_and_obey(caller, token, command).await,
            Request::Read(query) => query,
            Request::Heard(_) => anyhow::bail!("this has no answer"),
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
            query => {
                let _turn = shared.turns.threads.take(caller.identity.user.clone()).await;
                Ok(spawn_blocking(move || queries::answer(&shared, &snapshot, &caller, query)).await?)
            }
        }
    }
}
