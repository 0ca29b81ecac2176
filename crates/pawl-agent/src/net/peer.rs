//! What other agents ask of this one. The agent decides who may, and then only passes bytes.

use crate::Hub;
use crate::net::server as link;
use pawl_host::quota::{Place, Quota};
use pawl_model::job::RunId;
use pawl_model::message::Control;
use pawl_model::node::Key;
use pawl_shepherd::errand::{Scope, Warrant};
use pawl_wire::agent::{Answer, Obstacle, Question, Visit};
use pawl_wire::keys::{self, Purpose};
use pawl_wire::net::{self, Duplex, GREETING_TIME, Stream};
use pawl_wire::{frame, tls};
use std::io::{self, ErrorKind};
use std::process::Stdio;
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, UnixStream};

/// Connections from one address that have yet to prove a key. A wide job opens many at once.
const STRANGERS: u64 = 1024;

pub fn misunderstood() -> Obstacle {
    Obstacle::Denied("the server answered another question".into())
}

/// Tells a caller whether it is admitted, and joins it to what it asked for.
pub async fn lead(mut caller: Stream, goal: Result<Stream, Obstacle>) -> io::Result<()> {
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

impl Hub {
    pub(crate) async fn serve_visitors(self, listener: TcpListener) {
        let quota = Quota::of(STRANGERS);
        loop {
            let Ok((stream, address)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            if let (Ok(stream), Some(place)) = (net::tune(stream), quota.take(pawl_host::network::origin(address.ip())))
            {
                let hub = self.clone();
                tokio::spawn(async move { hub.receive_visitor(stream, Some(place)).await });
            }
        }
    }

    pub(crate) async fn receive_visitor(&self, stream: impl Duplex + 'static, place: Option<Place>) -> io::Result<()> {
        let own = self.with(|agent| agent.identity.clone()).await;
        let (mut stream, proof, _) = net::answer(stream, &own.credentials).await?;
        let proof = proof?;
        own.require(&proof, tls::HOST)?;
        drop(place);
        let visit = net::in_time(GREETING_TIME, frame::receive(&mut stream, frame::SMALL)).await?;
        lead(stream, self.admit(proof.key, visit).await).await
    }

    pub(crate) async fn admit(&self, visitor: Key, visit: Visit) -> Result<Stream, Obstacle> {
        match visit {
            Visit::Task { run, task, ticket } => {
                self.check_ticket(run, &ticket, Purpose::Task, visitor).await?;
                self.task(run, task).await
            }
            Visit::Logs { run, ticket } => {
                self.check_ticket(run, &ticket, Purpose::Logs, visitor).await?;
                let warrant = self.with(move |agent| agent.runs.warrant_for_logs(run)).await;
                errand(warrant.ok_or_else(|| Obstacle::Later(format!("job {} has not opened its files", run.job)))?)
                    .await
            }
            Visit::Files(run) => match self.ask(Question::Owner(run, visitor)).await? {
                Answer::Owner { user, is_root } => errand(Warrant { user, is_root, scope: Scope::Files }).await,
                _ => Err(misunderstood()),
            },
            Visit::Probe { user } => {
                self.ask(Question::Holder(visitor)).await?;
                errand(Warrant { user, is_root: true, scope: Scope::Probes }).await
            }
            // Only to a host of this cluster, at the addresses that the server has for it.
            Visit::Relay(host) if self.settings.is_head => {
                self.ask(Question::Holder(visitor)).await?;
                let peer = self.fresh_route(host).await?;
                Ok(self.knock(&peer, async |stream| Ok(stream)).await?)
            }
            Visit::Relay(_) => Err(Obstacle::Denied("only the head relays".into())),
        }
    }

    async fn check_ticket(&self, run: RunId, ticket: &[u8], purpose: Purpose, visitor: Key) -> Result<(), Obstacle> {
        let secret = self.with(move |agent| Some(agent.runs.grant(run)?.secret)).await;
        let is_good = secret.is_some_and(|secret| keys::is_ticket(ticket, secret, purpose, visitor));
        is_good.then_some(()).ok_or_else(|| {
            Obstacle::Denied(format!("job {} does not run on that node, or the ticket is not for it", run.job))
        })
    }

    /// The shepherd makes the socket, in a folder that only the agent's account can enter.
    async fn task(&self, run: RunId, task: u64) -> Result<Stream, Obstacle> {
        let path =
            self.with(move |agent| pawl_shepherd::record::tasks(&agent.record_path(run))).await.join(task.to_string());
        let began = Instant::now();
        let mut pause = Duration::from_millis(1);
        while began.elapsed() < GREETING_TIME {
            match link::connect(&path) {
                Ok(stream) => return Ok(Box::new(stream)),
                Err(error) if error.kind() == ErrorKind::NotFound && task != 0 => {}
                Err(_) => return Err(Obstacle::Denied("the task has ended".into())),
            }
            let is_live = self
                .with(move |agent| agent.runs.grant(run).map(|_| agent.runs.control(run, Control::Spawn(task))))
                .await;
            is_live.ok_or_else(|| Obstacle::Denied(format!("job {} has ended", run.job)))?;
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
        }
        Err(Obstacle::Later(format!("job {} is suspended or ending", run.job)))
    }
}

/// A process that has become the user, on the other end of the stream.
async fn errand(warrant: Warrant) -> Result<Stream, Obstacle> {
    let (mut near, far) = UnixStream::pair()?;
    let far = far.into_std()?;
    far.set_nonblocking(false)?;
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command
        .arg0("pawl-errand")
        .env_clear()
        .stdin(std::os::fd::OwnedFd::from(far))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    drop(command);
    tokio::spawn(async move { child.wait().await });
    frame::send(&mut near, &warrant).await?;
    let became: Result<(), String> = net::in_time(2 * GREETING_TIME, frame::receive(&mut near, frame::SMALL)).await?;
    became.map(|()| Box::new(near) as Stream).map_err(Obstacle::Denied)
}
