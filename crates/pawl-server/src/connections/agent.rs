//! An agent's connection: its reports, its certificate, and its questions.

use crate::context::ServerContext;
use crate::engine::Message;
use crate::launch::dispatch::AgentLink;
use crate::launch::outbound::{BYTES_IN_FLIGHT, Outbound};
use crate::queries::listing::IO_TIMEOUT;
use anyhow::Context;
use pawl_core::{Cluster, History};
use pawl_model::access::Rank;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Job, RunId};
use pawl_model::message::Report;
use pawl_model::node::{Key, Peer, choose_peer};
use pawl_model::value::split_host;
use pawl_model::{Name, Time};
use pawl_wire::agent::{Answer, Certificate, Question, SILENCE, ToAgent, ToServer};
use pawl_wire::keys::{self, Purpose};
use pawl_wire::net::Stream;
use pawl_wire::{frame, net, tls};
use std::net::IpAddr;
use std::sync::Arc;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

/// Small messages share a write until it is this long.
const SHARED_WRITE_BYTES: usize = 64 << 10;
const CERTIFICATE_SECONDS: u64 = 30 * 86_400;
/// A certificate must outlast several heartbeats, at which it is renewed.
const LEAST_CERTIFICATE_SECONDS: u64 = 20;
/// How long after a job was given up its node may still deliver its files.
const LATE_DELIVERY: Time = 3600;

pub fn certificate(context: &ServerContext, key: Key) -> std::io::Result<Certificate> {
    let seconds =
        context.snapshots.borrow().server.settings.get(ServerKey::CERTIFICATE_LIFETIME).unwrap_or(CERTIFICATE_SECONDS);
    let expires = pawl_host::now().saturating_add_unsigned(seconds.max(LEAST_CERTIFICATE_SECONDS));
    Ok(Certificate {
        chain: context.authority.certify(key, tls::HOST, Some(expires))?,
        authority: context.authority.public(),
        expires,
    })
}

/// `remote` is the key that the agent has proven and the address that it came from.
pub async fn serve(
    mut stream: Stream,
    node: Name,
    remote: Option<(Key, IpAddr)>,
    context: Arc<ServerContext>,
) -> anyhow::Result<()> {
    let number = context.connections.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    frame::send(&mut stream, &context.welcome(Name::default(), node.clone(), Rank::User)).await?;
    let (reader, writer) = tokio::io::split(stream);
    let (orders, waiting) = mpsc::unbounded_channel();
    let link = AgentLink { node, number, orders };
    let mut sending = tokio::spawn(send(writer, waiting, link.node.clone(), context.clone()));
    let mut heads = context.heads.clone();
    let sending_heads = async {
        loop {
            let sent = link.orders.send(ToAgent::Heads(heads.borrow_and_update().to_vec()).into());
            if sent.is_err() || heads.changed().await.is_err() {
                break;
            }
        }
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = listen(tokio::io::BufReader::new(reader), &link, remote, &context) => ended,
        never = sending_heads => never,
        // When the agent connects again, it is sent every order that it lacks.
        Ok(Err(SendError::Unmade(error))) = &mut sending => Err(error),
    };
    context.engine.send(Message::Disconnected(link)).ok().context("the engine has stopped")?;
    ended
}

enum SendError {
    /// The reading side ends the connection, once it has taken in the agent's last reports.
    Closed,
    Unmade(anyhow::Error),
}

impl From<std::io::Error> for SendError {
    fn from(_: std::io::Error) -> Self {
        Self::Closed
    }
}

/// Sends the messages in their order, until nothing can queue any more.
async fn send(
    mut writer: impl AsyncWrite + Unpin,
    mut waiting: mpsc::UnboundedReceiver<Outbound>,
    node: Name,
    context: Arc<ServerContext>,
) -> Result<(), SendError> {
    while let Some(first) = waiting.recv().await {
        let mut frames = Vec::new();
        let mut next = Some(first);
        while let Some(Outbound::Ready(message)) = next.take_if(|next| matches!(next, Outbound::Ready(_))) {
            frames.extend(frame::encode(&message)?);
            if frames.len() < SHARED_WRITE_BYTES {
                next = waiting.try_recv().ok();
            }
        }
        writer.write_all(&frames).await?;
        if let Some(Outbound::LargeStart(start)) = next {
            let _permit = context.limits.starts.acquire_many(start.bytes.min(BYTES_IN_FLIGHT.into()) as u32).await;
            let node = node.clone();
            let context = context.clone();
            let made = tokio::task::spawn_blocking(move || start.encode(&node, &context.readers)).await;
            let frame = made.map_err(anyhow::Error::from).flatten().map_err(SendError::Unmade)?;
            // Other nodes wait for the permit.
            net::in_time(IO_TIMEOUT, writer.write_all(&frame.unwrap_or_default())).await?;
        }
        writer.flush().await?;
    }
    Ok(writer.shutdown().await?)
}

async fn listen(
    mut reader: impl tokio::io::AsyncRead + Unpin,
    link: &AgentLink,
    remote: Option<(Key, IpAddr)>,
    context: &Arc<ServerContext>,
) -> anyhow::Result<()> {
    let mut key = None;
    let mut renewal = Time::MIN;
    loop {
        let message = frame::receive_within(&mut reader, frame::REQUEST, SILENCE).await?;
        let is_revoked = |(key, _)| context.snapshots.borrow().peer_with(key).is_none_or(|peer| peer.name != link.node);
        anyhow::ensure!(!remote.is_some_and(is_revoked), "its key was revoked");
        let mut report = match message {
            ToServer::Report(report) => *report,
            ToServer::Ask(number, question) => {
                let context = context.clone();
                let link = link.clone();
                tokio::task::spawn_blocking(move || {
                    let _ = link.orders.send(ToAgent::Answer(number, answer(&context, &link.node, question)).into());
                });
                continue;
            }
        };
        if let Report::Present { contact, is_local, .. } = &mut report {
            *is_local = remote.is_none();
            if let Some((proven, address)) = remote {
                contact.addresses.retain(|other| *other != address);
                // A head's agent may reach its own server in a way that no other host could reach it.
                contact.addresses.insert(if address.is_loopback() { contact.addresses.len() } else { 0 }, address);
                contact.addresses.truncate(16);
                contact.key = proven;
            }
            key = Some(contact.key);
        }
        // With two thirds of its life left, a certificate outlasts a long absence of the server.
        if let Some(key) = key.filter(|_| pawl_host::now() >= renewal) {
            let fresh = certificate(context, key)?;
            let now = pawl_host::now();
            renewal = now + (fresh.expires - now) / 3;
            link.orders.send(ToAgent::Certificate(fresh).into()).ok().context("it takes no orders")?;
        }
        if let Report::Heartbeat(sample) = report {
            context.samples.lock().unwrap_or_else(std::sync::PoisonError::into_inner).insert(link.node.clone(), sample);
            link.orders.send(ToAgent::Beat.into()).ok().context("it takes no orders")?;
            continue;
        }
        context.engine.send(Message::Report(link.clone(), report)).ok().context("the engine has stopped")?;
    }
}

fn denied(hint: String) -> Fault {
    Fault::new(Cause::Unauthorized, hint)
}

/// Blocks on the disk.
fn answer(context: &ServerContext, asker: &Name, question: Question) -> Result<Answer, Fault> {
    let cluster = context.snapshots.borrow().clone();
    let found = |peer: Option<&Arc<Peer>>| {
        peer.map(|peer| peer.for_other_hosts()).ok_or_else(|| denied("that host has not joined this cluster".into()))
    };
    match question {
        Question::Route(host) => found(cluster.peer(&host)).map(Answer::Peer),
        Question::Holder(key) => found(cluster.peer_with(key)).map(Answer::Peer),
        Question::Owner(run, key) => {
            let job = match cluster.job(run.job) {
                Some(job) => Some(job.clone()),
                None => context.readers.read(|stored| stored.ended(run.job))?,
            };
            let node = found(cluster.peer_with(key))?.name;
            let job = job.filter(|job| has_files_on(&cluster, job, run, &node, asker));
            let owner = &job
                .ok_or_else(|| denied(format!("job {} on {node} may not use the files of {asker}", run.job)))?
                .owner;
            Ok(Answer::Owner { user: owner.user.clone(), is_root: owner.is_root })
        }
        Question::Access { job, node, purpose, user } => {
            let host = found(cluster.peer(asker))?;
            let caller = context.caller(pawl_model::access::Identity { host: host.name, ..user }, host.roles)?;
            cluster.permit(&caller)?;
            cluster.require_trusted_host(&caller)?;
            let not_running = || denied(format!("job {job} is not running"));
            let job = cluster.job(job).ok_or_else(not_running)?;
            let is_manager_reading = purpose == Purpose::Logs && cluster.rank(&caller) == Rank::Manager;
            if job.owner.user != caller.identity.user && !is_manager_reading {
                return Err(denied(cluster.not_owner(&caller, job).hint));
            }
            let run = job.running().ok_or_else(not_running)?;
            let nodes: Vec<Peer> = cluster.peers_of(run);
            let chosen = choose_peer(&nodes, node.as_deref());
            let chosen = chosen.ok_or_else(|| {
                denied(format!("{} is not one of the nodes of job {}", node.unwrap_or_default(), job.id))
            })?;
            let ticket = keys::ticket(context.authority.secret_of(job.run_id()), purpose, host.contact.key);
            Ok(Answer::Access { run: job.run_id(), node: chosen.clone(), ticket })
        }
    }
}

/// Whether `node` has a part in this attempt, and the job names files on `host`.
fn has_files_on(cluster: &Cluster, job: &Job, run: RunId, node: &Name, host: &Name) -> bool {
    let is_current =
        job.run_id() == run && job.last_run().is_some_and(|run| run.allocation.hosts().any(|own| own == node));
    let files = &job.spec.files;
    let outputs =
        [&files.output, &files.error].into_iter().filter_map(|file| split_host(file.path.as_ref()?).0.map(Name::from));
    let stagings = files.stage_in.iter().chain(&files.stage_out).filter_map(|staging| staging.host.clone());
    let mut named = [job.owner.host.clone()].into_iter().chain(outputs).chain(stagings);
    is_current
        && job.end().is_none_or(|end| pawl_host::now() - end.at < LATE_DELIVERY)
        && named.any(|named| cluster.file_host(node, &named).as_ref() == Some(host))
}
