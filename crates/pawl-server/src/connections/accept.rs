//! Accepting connections, and authenticating each. Whatever is not listed here is refused.

use crate::connections::agent;
use crate::connections::command::Session;
use crate::context::ServerContext;
use crate::engine::Message;
use pawl_core::Input;
use pawl_host::account::Account;
use pawl_host::network;
use pawl_host::quota::{Quota, Slot};
use pawl_model::access::Identity;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Caller, Reply};
use pawl_model::node::{Applicant, Key, Peer, Roles};
use pawl_model::{Name, id};
use pawl_wire::agent::Enrolment;
use pawl_wire::munge::{self, ServerCredential};
use pawl_wire::net::{self, GREETING_TIME, Stream};
use pawl_wire::{Greeting, Hello, Mismatch, Role, frame, keys, tls};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::task::spawn_blocking;

/// The most connections from one address that are not yet authenticated.
const MOST_UNAUTHENTICATED: u64 = 256;
/// The pause after a failure to accept, which most likely means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

fn own_uid() -> u32 {
    nix::unistd::geteuid().as_raw()
}

fn unauthorized(hint: impl Into<String>) -> Fault {
    Fault::new(Cause::Unauthorized, hint)
}

pub async fn accept_local(listener: UnixListener, context: Arc<ServerContext>) {
    let quota = Quota::for_open_files(1);
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                tokio::spawn(authenticate_local(stream, context.clone(), quota.clone()));
            }
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

pub async fn accept_remote(listener: TcpListener, context: Arc<ServerContext>) {
    let unauthenticated = Quota::of(MOST_UNAUTHENTICATED);
    let users = Quota::for_open_files(1);
    loop {
        match listener.accept().await {
            Ok((stream, address)) => {
                if let Some(slot) = unauthenticated.take(network::origin(address.ip())) {
                    tokio::spawn(authenticate_remote(stream, context.clone(), slot, users.clone()));
                }
            }
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn hello(stream: &mut Stream, most_bytes: usize) -> anyhow::Result<Result<Role, Mismatch>> {
    Ok(Hello::read(&net::in_time(GREETING_TIME, frame::receive_bytes(stream, most_bytes)).await?, "the server")?)
}

async fn refuse(mut stream: Stream, fault: Fault) -> anyhow::Result<()> {
    Ok(frame::send(&mut stream, &Greeting::Err(fault)).await?)
}

/// The core hears of an agent of another version, so that it does not give up that node's jobs.
async fn refuse_agent(stream: Stream, context: &ServerContext, node: Name, fault: Fault) -> anyhow::Result<()> {
    let why =
        "upgrade its agent to the server's version; until then it takes no jobs, and its running jobs go on".into();
    let _ = context.engine.send(Message::Input(Input::AgentRefused { node, why }));
    refuse(stream, fault).await
}

async fn authenticate_local(stream: UnixStream, context: Arc<ServerContext>, quota: Quota) -> anyhow::Result<()> {
    let peer = stream.peer_cred()?;
    let uid = peer.uid();
    let mut stream = Box::new(stream) as Stream;
    let is_trusted = uid == own_uid();
    let slot = quota.take(uid);
    // Agents must get through however many commands their account runs.
    anyhow::ensure!(slot.is_some() || is_trusted, "too many connections");
    let (identity, account) = match hello(&mut stream, if is_trusted { frame::MEDIUM } else { frame::SMALL }).await? {
        Ok(Role::Command) => match context.accounts.by_uid(uid).await {
            Ok(account) => (account.bare_identity(&context.snapshots.borrow().server.name), Some(account)),
            Err(error) => return refuse(stream, Fault::new(Cause::BadUser, format!("{error:#}"))).await,
        },
        Ok(Role::Agent { node, .. }) if is_trusted && id::is_object_name(&node) => {
            return agent::serve(stream, node, None, context).await;
        }
        Ok(Role::Relay(identity)) if is_trusted => (identity, None),
        Ok(_) => return refuse(stream, unauthorized("only the account that runs the server may run its agents")).await,
        Err(Mismatch { fault, role: Some(Role::Agent { node, .. }) }) if is_trusted => {
            return refuse_agent(stream, &context, node, fault).await;
        }
        Err(Mismatch { fault, .. }) => return refuse(stream, fault).await,
    };
    let trusted_pid = peer.pid().filter(|_| is_trusted && account.is_some());
    serve_user(stream, context, identity, Roles::ALL, account, trusted_pid, None).await
}

async fn authenticate_remote(
    stream: TcpStream,
    context: Arc<ServerContext>,
    slot: Slot,
    users: Quota,
) -> anyhow::Result<()> {
    let address = stream.peer_addr()?.ip().to_canonical();
    let (mut stream, proof, binding) = net::answer(net::tune(stream)?, &context.credentials).await?;
    let key = proof.as_ref().ok().map(|proof| proof.key);
    let peer = proof
        .and_then(|proof| proof.require(context.authority.public(), tls::HOST))
        .map_err(|error| unauthorized(error.to_string()));
    let peer = peer.and_then(|()| {
        let known =
            key.and_then(|key| context.snapshots.borrow().peer_with(key).filter(|peer| !peer.is_local).cloned());
        known.ok_or_else(|| unauthorized("this host's key is not one of the cluster's; `pawl join` adds it"))
    });
    let role = hello(&mut stream, if peer.is_ok() { frame::MEDIUM } else { frame::SMALL }).await?;
    match (role, key, peer) {
        (Ok(Role::Applicant { name, token }), Some(key), _) => {
            let enrolment = enrol(&context, Applicant { name, key, address }, token).await?;
            Ok(frame::send(&mut stream, &enrolment).await?)
        }
        (Ok(Role::Munge(credential)), ..) => {
            let user = match check_munge(&context, credential, binding, address).await? {
                Ok(user) => user,
                Err(fault) => return Ok(frame::send::<ServerCredential>(&mut stream, &Err(fault)).await?),
            };
            let user_slot = users.take(user.uid);
            frame::send::<ServerCredential>(&mut stream, &Ok(user.server_credential)).await?;
            anyhow::ensure!(user_slot.is_some(), "too many connections");
            drop(slot);
            serve_user(stream, context, user.identity, Roles::SUBMIT, None, None, None).await
        }
        (Ok(Role::Agent { machine, .. }), _, Ok(peer)) => {
            drop(slot);
            if let Some(machine) = machine {
                let claim = Input::Claim { host: peer.name.clone(), machine, address };
                if let Reply::Refused(fault) = context.ask_engine(|asker| Message::Awaited(claim, asker)).await? {
                    return refuse(stream, fault).await;
                }
            }
            agent::serve(stream, peer.name.clone(), Some((peer.contact.key, address)), context).await
        }
        (Ok(Role::Relay(identity)), _, Ok(peer)) => {
            drop(slot);
            let Peer { name, roles, contact, .. } = Peer::clone(&peer);
            serve_user(stream, context, Identity { host: name, ..identity }, roles, None, None, Some(contact.key)).await
        }
        (Err(Mismatch { fault, role: Some(Role::Agent { .. }) }), _, Ok(peer)) => {
            refuse_agent(stream, &context, peer.name.clone(), fault).await
        }
        (Err(Mismatch { fault, .. }), ..) | (_, _, Err(fault)) => refuse(stream, fault).await,
        _ => refuse(stream, unauthorized("over the network, a command goes through its host's agent")).await,
    }
}

async fn enrol(context: &ServerContext, applicant: Applicant, token: Option<String>) -> anyhow::Result<Enrolment> {
    let key = applicant.key;
    let input = match token.map(|secret| keys::digest(secret.as_bytes())) {
        Some(digest) if digest == keys::digest(context.authority.token_for_heads().as_bytes()) => {
            Input::HeadApplication(applicant)
        }
        digest => Input::Application(applicant, digest),
    };
    Ok(match context.ask_engine(|asker| Message::Awaited(input, asker)).await? {
        Reply::Enrolled(Some(name)) => Ok(Some((name, agent::certificate(context, key)?))),
        Reply::Refused(fault) => Err(fault),
        _ => Ok(None),
    })
}

struct MungeUser {
    uid: u32,
    identity: Identity,
    /// What proves the server to the command in return.
    server_credential: String,
}

/// A host that has no agent cannot prove its name, so it goes by its address.
async fn check_munge(
    context: &ServerContext,
    credential: String,
    binding: [u8; 32],
    address: IpAddr,
) -> anyhow::Result<Result<MungeUser, Fault>> {
    if !context.snapshots.borrow().server.settings.is_on(ServerKey::MUNGE) {
        return Ok(Err(unauthorized(
            "this host has no agent: run `pawl join` on it, or have a manager `set server munge = true`",
        )));
    }
    let check = move || {
        let (uid, server_credential) = munge::accept(&credential, &binding)?;
        let identity = Account::by_uid(uid)?.identity(&Name::from(address.to_string().replace([':', '.'], "-")))?;
        anyhow::Ok(MungeUser { uid, identity, server_credential })
    };
    Ok(spawn_blocking(check).await?.map_err(|error| unauthorized(format!("{error:#}"))))
}

impl ServerContext {
    /// The caller that an account is, on a host with these roles.
    pub fn caller(&self, mut identity: Identity, host_roles: Roles) -> Result<Caller, Fault> {
        identity.is_root |= &*identity.user == "root";
        let is_superuser = identity.is_root || identity.user == self.own_account;
        if [&identity.user]
            .into_iter()
            .chain(&identity.groups)
            .any(|name| name.is_empty() || name.contains(char::is_control))
        {
            return Err(Fault::new(
                Cause::BadUser,
                "the name of an account or a group is empty or holds a control character",
            ));
        } else if !is_superuser && own_uid() != 0 {
            return Err(unauthorized("this cluster serves only the account that started it"));
        }
        Ok(Caller::new(identity, host_roles, is_superuser))
    }
}

async fn serve_user(
    stream: Stream,
    context: Arc<ServerContext>,
    identity: Identity,
    roles: Roles,
    account: Option<Account>,
    trusted_pid: Option<i32>,
    relay_key: Option<Key>,
) -> anyhow::Result<()> {
    match context.caller(identity, roles) {
        Ok(caller) => {
            Session { stream: tokio::io::BufReader::new(stream), context, account, trusted_pid, relay_key, caller }
                .serve()
                .await
        }
        Err(fault) => refuse(stream, fault).await,
    }
}
