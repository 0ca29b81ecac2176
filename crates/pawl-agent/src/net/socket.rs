//! The agent's Unix socket: the commands of this host's users, whom the kernel names.

use crate::net::peer;
use crate::state::{Agent, Handle};

use pawl_host::quota::Quota;
use pawl_model::access::Identity;
use pawl_model::id::JobId;
use pawl_model::job::RunId;
use pawl_model::node::Peer;
use pawl_model::{Bytes, Name};
use pawl_wire::agent::{Answer, CallError, JobCall, PeerRequest, Question};
use pawl_wire::keys::{self, Purpose};
use pawl_wire::net::{self, GREETING_TIME, Stream};
use pawl_wire::{Greeting, Hello, Role, frame};
use std::time::Duration;
use tokio::net::{UnixListener, UnixStream};

impl Handle {
    pub(crate) async fn serve_users(self, listener: UnixListener) {
        let quota = Quota::for_open_files(2);
        loop {
            match listener.accept().await {
                Ok((user, _)) => {
                    tokio::spawn(self.clone().serve_user(user, quota.clone()));
                }
                // Out of descriptors, most likely; some will come free.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn serve_user(self, mut stream: UnixStream, quota: Quota) -> anyhow::Result<()> {
        let caller = stream.peer_cred()?;
        let uid = caller.uid();
        let place = quota.take(uid);
        anyhow::ensure!(place.is_some() || uid == nix::unistd::geteuid().as_raw(), "too many connections");
        let first = net::in_time(GREETING_TIME, frame::receive_bytes(&mut stream, frame::SMALL)).await?;
        let role = match Hello::read(&first, "this host's agent")? {
            Ok(Role::Peer) => return Ok(self.receive_peer(stream, place).await?),
            Ok(role) => role,
            Err(mismatch) => return Ok(frame::send(&mut stream, &Greeting::Err(mismatch.fault)).await?),
        };
        let host = self.with(|agent| agent.name.clone()).await;
        let account = self.accounts.by_uid(uid).await?;
        let user = Identity { host: host.clone(), ..Identity::clone(&*self.accounts.identity(account, host).await?) };
        match role {
            Role::Command => {
                // The server would take the command to come from the other machine, and send its output there.
                if let Some(fault) = self.with(|agent| agent.refusal.clone()).await {
                    return Ok(frame::send(&mut stream, &Greeting::Err(fault)).await?);
                }
                let mut succession = self.succession.subscribe();
                let relay = async {
                    match self.dial_server(Role::Relay(user)).await {
                        Ok(mut server) => tokio::io::copy_bidirectional(&mut stream, &mut server).await.map(drop),
                        Err(error) => {
                            let fault = self.lasting_outage().await.ok_or(error)?;
                            frame::send(&mut stream, &Greeting::Err(fault)).await
                        }
                    }
                };
                // A server that was deposed may never answer. The command then asks its successor.
                tokio::select! {
                    relayed = relay => { relayed?; }
                    _ = succession.changed() => {}
                }
            }
            Role::Job(JobCall::Login(user)) => {
                let admitted =
                    self.admit_login(uid, caller.pid(), user).await.map(|()| Box::new(tokio::io::empty()) as Stream);
                peer::splice(Box::new(stream), admitted).await?
            }
            Role::Job(call) => peer::splice(Box::new(stream), self.answer(uid, user, call).await).await?,
            _ => {}
        }
        Ok(())
    }

    async fn answer(&self, uid: u32, user: Identity, call: JobCall) -> Result<Stream, CallError> {
        let nothing = || Box::new(tokio::io::empty()) as Stream;
        match call {
            JobCall::Task { job, node, task } => {
                let (run, node, ticket) = self.access(job, node, Purpose::Task, user).await?;
                self.connect_to_peer(node, PeerRequest::Task { run, task, ticket }).await
            }
            JobCall::Logs(job) => {
                let (run, node, ticket) = self.access(job, None, Purpose::Logs, user).await?;
                self.connect_to_peer(node, PeerRequest::Logs { run, ticket }).await
            }
            JobCall::Files { run, host } => {
                let is_own = self.with(move |agent| agent.runs.of(&user.user).any(|(id, _)| id == run)).await;
                if !is_own {
                    return Err(CallError::Denied(format!("job {} is not yours on this node", run.job)));
                }
                self.connect_to_peer(self.route(host).await?, PeerRequest::Files(run)).await
            }
            JobCall::Adopt { job, processes } => self.adopt(uid, user.user, job, processes).await.map(|()| nothing()),
            JobCall::Login(_) => Err(peer::misunderstood()),
            JobCall::Probe => self.connect_to_peer(self.head().await?, PeerRequest::Probe { user: user.user }).await,
            JobCall::CallBack => self.call_back().await.map(|()| nothing()),
        }
    }

    /// On one of the job's own nodes this needs no server, unless the job is very wide.
    async fn access(
        &self,
        job: JobId,
        node: Option<Name>,
        purpose: Purpose,
        user: Identity,
    ) -> Result<(RunId, Peer, Bytes), CallError> {
        let name = user.user.clone();
        let wanted = node.clone();
        let own = self.with(move |agent| {
            let (run, grant) = agent.runs.of(&name).filter(|(id, _)| id.job == job).last()?;
            let node = pawl_model::node::choose_peer(&grant.nodes, wanted.as_deref()).cloned();
            (node.is_some() || grant.knows_all_nodes)
                .then(|| (run, node, keys::ticket(grant.secret, purpose, agent.identity.key())))
        });
        let (run, node, ticket) = match own.await {
            Some((run, Some(node), ticket)) => (run, node, ticket),
            Some(_) => {
                return Err(CallError::Denied(format!(
                    "{} is not one of the nodes of job {job}",
                    node.unwrap_or_default()
                )));
            }
            None => match self.ask(Question::Access { job, node, purpose, user }).await? {
                Answer::Access { run, node, ticket } => (run, node, ticket),
                _ => return Err(peer::misunderstood()),
            },
        };
        Ok((run, node, ticket.0.to_vec().into()))
    }

    /// Only the caller's own processes, into the caller's own job.
    async fn adopt(&self, uid: u32, user: Name, job: Option<JobId>, processes: Vec<i32>) -> Result<(), CallError> {
        let known = |pid: i32| {
            // Both files are read through one handle, so they are of one process.
            let process = procfs::process::Process::new(pid).ok()?;
            let status = process.status().ok()?;
            let stat = process.stat().ok()?;
            ([status.ruid, status.euid, status.suid] == [uid; 3] && pid > 1).then_some((pid, stat.starttime))
        };
        let checked = processes
            .into_iter()
            .map(|pid| known(pid).ok_or_else(|| CallError::Denied(format!("process {pid} is not yours"))));
        let processes: Vec<(i32, u64)> = checked.collect::<Result<_, _>>()?;
        let find = move |agent: &mut Agent| {
            let runs: Vec<RunId> =
                agent.runs.of(&user).map(|(id, _)| id).filter(|id| job.is_none_or(|job| job == id.job)).collect();
            match runs[..] {
                [only] => Ok(only),
                [] => Err(CallError::Denied("no such job of yours runs on this node".into())),
                _ => Err(CallError::Denied("you have several jobs on this node; name one with -j".into())),
            }
        };
        let id = self.with(find).await?;
        let Some(&(pid, _)) = processes.first() else { return Ok(()) };
        if let Some(why) = self.run_attach_hooks(id, pid).await {
            return Err(CallError::Denied(why));
        }
        self.with(move |agent| {
            if agent.runs.grant(id).is_none() {
                return Err(CallError::Denied("the job has ended".into()));
            }
            agent.runs.adopt(id, processes).map_err(|error| CallError::Denied(error.to_string()))
        })
        .await
    }

    /// Puts the process that serves a login into the user's newest job.
    async fn admit_login(&self, uid: u32, pid: Option<i32>, user: Name) -> Result<(), CallError> {
        let stat = pid.filter(|_| uid == 0).and_then(|pid| procfs::process::Process::new(pid).ok()?.stat().ok());
        let stat = stat.ok_or_else(|| CallError::Denied("only root may ask about a login".into()))?;
        self.with(move |agent| {
            let newest = agent.runs.of(&user).map(|(id, _)| id).filter(|id| agent.runs.has_begun(*id)).last();
            let newest = newest.ok_or_else(|| CallError::Denied(format!("{user} has no job on {}", agent.name)))?;
            agent
                .runs
                .adopt(newest, vec![(stat.pid, stat.starttime)])
                .map_err(|error| CallError::Denied(error.to_string()))
        })
        .await
    }
}
