//! Peer connections: what other agents ask of this one. The agent decides who may, and then only passes bytes.

use crate::state::Handle;
use crate::unix;
use pawl_host::quota::{Quota, Slot};
use pawl_model::job::RunId;
use pawl_model::message::Control;
use pawl_model::node::Key;
use pawl_shepherd::file_server::{FileAccess, Scope};
use pawl_wire::agent::{Answer, CallError, PeerRequest, Question};
use pawl_wire::keys::{self, Purpose};
use pawl_wire::net::{self, Duplex, GREETING_TIME, Stream};
use pawl_wire::{frame, tls};
use std::io::{self, ErrorKind};
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, UnixStream};

/// Connections from one address that have yet to prove a key. A wide job opens many at once.
const MOST_UNPROVEN: u64 = 1024;

pub fn misunderstood() -> CallError {
    CallError::Denied("the server answered another question".into())
}

/// Tells a caller whether it is admitted, and joins it to what it asked for.
pub async fn splice(mut caller: Stream, goal: Result<Stream, CallError>) -> io::Result<()> {
    frame::send(&mut caller, &goal.as_ref().map(drop)).await?;
    let Ok(goal) = goal else { return Ok(()) };
    let (mut from_caller, mut to_caller) = tokio::io::split(caller);
    let (mut from_goal, mut to_goal) = tokio::io::split(goal);
    // Nothing here closes one direction alone, so the end of either ends both.
    tokio::select! {
        copied = tokio::io::copy(&mut from_caller, &mut to_goal) => copied.map(drop),
        copied = tokio::io::copy(&mut from_goal, &mut to_caller) => copied.map(drop),
    }
}

impl Handle {
    pub(crate) async fn serve_peers(self, listener: TcpListener) {
        let quota = Quota::of(MOST_UNPROVEN);
        loop {
            let Ok((stream, address)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            if let Ok(stream) = net::tune(stream)
                && let Some(place) = quota.take(pawl_host::network::origin(address.ip()))
            {
                let handle = self.clone();
                tokio::spawn(async move { handle.receive_peer(stream, Some(place)).await });
            }
        }
    }

    pub(crate) async fn receive_peer(&self, stream: impl Duplex + 'static, place: Option<Slot>) -> io::Result<()> {
        let own = self.with(|agent| agent.identity.clone()).await;
        let (mut stream, proof, binding) = net::answer(stream, &own.credentials).await?;
        let Ok(proof) = proof else { return self.name_outage(stream, binding).await };
        own.require(&proof, tls::HOST)?;
        drop(place);
        let peer_request = net::in_time(GREETING_TIME, frame::receive(&mut stream, frame::SMALL)).await?;
        if matches!(peer_request, PeerRequest::Outage) {
            return frame::send(&mut stream, &self.own_outage()).await;
        }
        splice(stream, self.admit(proof.key, peer_request).await).await
    }

    pub(crate) async fn admit(&self, peer_key: Key, peer_request: PeerRequest) -> Result<Stream, CallError> {
        match peer_request {
            PeerRequest::Task { run, task, ticket } => {
                self.check_ticket(run, &ticket, Purpose::Task, peer_key).await?;
                self.task(run, task).await
            }
            PeerRequest::Logs { run, ticket } => {
                self.check_ticket(run, &ticket, Purpose::Logs, peer_key).await?;
                let access = self.with(move |agent| agent.runs.log_access(run)).await;
                file_server(
                    access.ok_or_else(|| CallError::Later(format!("job {} has not opened its files", run.job)))?,
                )
                .await
            }
            PeerRequest::Files(run) => match self.ask(Question::Owner(run, peer_key)).await? {
                Answer::Owner { user, is_root } => file_server(FileAccess { user, is_root, scope: Scope::Files }).await,
                _ => Err(misunderstood()),
            },
            PeerRequest::Probe { user } => {
                self.ask(Question::Holder(peer_key)).await?;
                file_server(FileAccess { user, is_root: true, scope: Scope::Probes }).await
            }
            // Only to a host of this cluster, at the addresses that the server has for it.
            PeerRequest::Relay(host) if self.settings.is_head => {
                self.ask(Question::Holder(peer_key)).await?;
                let peer = self.fresh_route(host).await?;
                Ok(self.dial_addresses(&peer, async |stream| Ok(stream)).await?)
            }
            PeerRequest::Relay(_) => Err(CallError::Denied("only the head relays".into())),
            PeerRequest::Outage => Err(misunderstood()),
        }
    }

    async fn check_ticket(&self, run: RunId, ticket: &[u8], purpose: Purpose, peer_key: Key) -> Result<(), CallError> {
        let secret = self.with(move |agent| Some(agent.runs.grant(run)?.secret)).await;
        let is_good = secret.is_some_and(|secret| keys::is_ticket(ticket, secret, purpose, peer_key));
        if !is_good {
            return Err(CallError::Denied(format!(
                "job {} does not run on that node, or the ticket is not for it",
                run.job
            )));
        }
        Ok(())
    }

    /// The shepherd makes the socket, in a folder that only the agent's account can enter.
    async fn task(&self, run: RunId, task: u64) -> Result<Stream, CallError> {
        let path =
            self.with(move |agent| pawl_shepherd::record::tasks(&agent.record_path(run))).await.join(task.to_string());
        let began = Instant::now();
        let mut pause = Duration::from_millis(1);
        while began.elapsed() < GREETING_TIME {
            match unix::connect(&path) {
                Ok(stream) => return Ok(Box::new(stream)),
                Err(error) if error.kind() == ErrorKind::NotFound && task != 0 => {}
                Err(_) => return Err(CallError::Denied("the task has ended".into())),
            }
            let is_live = self.with(move |agent| {
                let is_live = agent.runs.grant(run).is_some();
                if is_live {
                    agent.runs.control(run, Control::Spawn(task));
                }
                is_live
            });
            if !is_live.await {
                return Err(CallError::Denied(format!("job {} has ended", run.job)));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
        }
        Err(CallError::Later(format!("job {} is suspended or ending", run.job)))
    }
}

/// A process that has become the user, on the other end of the stream.
async fn file_server(access: FileAccess) -> Result<Stream, CallError> {
    let (mut near, far) = UnixStream::pair()?;
    let far = far.into_std()?;
    far.set_nonblocking(false)?;
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command
        .arg0("pawl-file-server")
        .env_clear()
        .stdin(std::os::fd::OwnedFd::from(far))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    drop(command);
    tokio::spawn(async move { child.wait().await });
    frame::send(&mut near, &access).await?;
    let became: Result<(), String> = net::in_time(2 * GREETING_TIME, frame::receive(&mut near, frame::SMALL)).await?;
    became.map(|()| Box::new(near) as Stream).map_err(CallError::Denied)
}
