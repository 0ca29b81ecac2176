//! The connection to the server, made again whenever it breaks.

use crate::net::dial::{RETRY_PAUSE, Trusted, dial_remote};
use crate::net::enrolment;
use crate::state::{Event, Handle};
use crate::unix;
use pawl_model::fault::Cause;
use pawl_model::node::Claimant;
use pawl_protocol::Node;
use pawl_wire::agent::{HEARTBEAT, SILENCE};
use pawl_wire::net::{self, Stream};
use pawl_wire::tls::denied;
use pawl_wire::{Greeting, Hello, Role, frame};
use std::io::{self, ErrorKind};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// After so long with no word, a heartbeat has gone unanswered.
const OVERDUE: Duration = HEARTBEAT.saturating_add(Duration::from_secs(1));

impl Handle {
    pub(crate) async fn dial_server(&self, role: Role) -> io::Result<Stream> {
        let mut stream: Stream = if self.settings.servers.is_empty() {
            let stream = unix::connect(&self.settings.home.socket())?;
            // Orders are taken only from the account that runs this agent.
            if stream.peer_cred()?.uid() != nix::unistd::geteuid().as_raw() {
                return Err(denied("the server's socket belongs to another account"));
            }
            Box::new(stream)
        } else {
            let servers = self.every_address().await;
            let last = self.with(|agent| agent.server_address).await;
            let has_choice = self.with(|agent| agent.heads.all.len() > 1).await;
            let last = last.filter(|_| !(has_choice && matches!(role, Role::Agent { .. })));
            self.dial_among(last.map_or(servers, |address| vec![address.to_string()]), has_choice && last.is_none())
                .await?
        };
        frame::send(&mut stream, &Hello::new(role)).await?;
        Ok(stream)
    }

    pub(crate) async fn every_address(&self) -> Vec<String> {
        self.with(|agent| agent.heads.every_address(&agent.handle.settings.servers)).await
    }

    async fn dial_among(&self, addresses: Vec<String>, retries: bool) -> io::Result<Stream> {
        let own = self.with(|agent| agent.identity.clone()).await;
        let authority = own.authority().ok_or_else(|| denied("this host has not joined"))?;
        let dialled = dial_remote(addresses, &own, Trusted::Authority(authority), retries).await;
        let reached = dialled.as_ref().ok().map(|dialled| dialled.address);
        self.with(move |agent| agent.server_address = reached).await;
        Ok(dialled?.stream)
    }

    /// Returns once the server is silent and another listens, which only a leader does.
    async fn await_successor(&self, heard: &Mutex<Instant>) {
        let silence = || heard.lock().unwrap_or_else(PoisonError::into_inner).elapsed();
        loop {
            tokio::time::sleep(OVERDUE.saturating_sub(silence()).max(RETRY_PAUSE)).await;
            if silence() >= OVERDUE {
                let others = self.with(|agent| agent.heads.addresses_besides(&agent.head).collect::<Vec<_>>()).await;
                if !others.is_empty() && self.dial_among(others, true).await.is_ok() {
                    return;
                }
            }
        }
    }

    pub(crate) async fn stay_connected(self) {
        let is_local = self.settings.servers.is_empty();
        let mut failures = 0;
        loop {
            let mut trouble = self.serve_connection().await.err();
            let began = Instant::now();
            failures = if trouble.is_some() { failures + 1 } else { 0 };
            // Its certificate has expired, or it has none, or its key was revoked.
            if !is_local && trouble.as_ref().is_some_and(|error| error.kind() == ErrorKind::PermissionDenied) {
                trouble = self.apply_again().await.err().map(|error| io::Error::other(format!("{error:#}")));
            }
            if let Some(error) = trouble {
                self.send(Event::CannotConnect(error));
            }
            let pause = Duration::from_millis(if is_local { 50 } else { 50 << failures.min(5) });
            // Thousands of nodes must not all come back in the same instant.
            let spread = if is_local { 0.0 } else { pawl_host::random().unwrap_or(0) as u8 as f64 / 512.0 };
            tokio::time::sleep(pause.mul_f64(1.0 + spread).saturating_sub(began.elapsed())).await;
        }
    }

    async fn apply_again(&self) -> anyhow::Result<()> {
        let mut own = self.with(|agent| agent.identity.clone()).await;
        enrolment::apply(&mut own, &self.settings, self.every_address().await, None)
            .await?
            .map_err(anyhow::Error::msg)?;
        self.with(|agent| agent.identity = own).await;
        Ok(())
    }

    async fn serve_connection(&self) -> io::Result<()> {
        let machine = Some(self.with(|agent| Claimant { id: agent.machine_id, runs: agent.runs.ids() }).await);
        let mut stream = self.dial_server(Role::Agent { node: self.settings.name.clone(), machine }).await?;
        let patience = if self.with(|agent| agent.heads.all.len() > 1).await { OVERDUE } else { SILENCE };
        let greeting: Greeting = net::in_time(patience, frame::receive(&mut stream, frame::ANY)).await?;
        let cause = greeting.as_ref().err().map(|fault| fault.cause.clone());
        self.with(move |agent| agent.set_standing(cause.as_ref())).await;
        if let Err(fault) = &greeting
            && fault.cause == Cause::NodeBusy
        {
            return Err(io::Error::other(fault.hint.clone()));
        }
        let is_refusal = |cause: &Cause| matches!(cause, Cause::BadHost | Cause::DoubtedHost);
        let refusal = greeting.clone().err().filter(|fault| is_refusal(&fault.cause));
        self.with(|agent| agent.set_refusal(refusal)).await;
        let welcome = match greeting {
            Ok(welcome) => welcome,
            // Another machine is this host, and a new certificate would not change that.
            Err(fault) if is_refusal(&fault.cause) => return Err(io::Error::other(fault.hint)),
            Err(fault) => return Err(denied(&fault.hint)),
        };
        if !self.with(move |agent| agent.follows(welcome.epoch)).await {
            return Err(io::Error::other(
                "its epoch is earlier than one that this host has met; if no other server leads, run `pawl join` again",
            ));
        }
        let (reader, writer) = tokio::io::split(stream);
        let mut reader = tokio::io::BufReader::new(reader);
        self.send(Event::Connected(frame::spawn_sender(writer), Box::new(welcome)));
        let heard = Mutex::new(Instant::now());
        let listening = async {
            while let Ok(message) = frame::receive_within(&mut reader, frame::ANY, SILENCE).await {
                *heard.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
                self.send(Event::FromServer(message));
            }
        };
        tokio::select! {
            () = listening => {}
            () = self.await_successor(&heard) => {}
        }
        self.send(Event::Disconnected);
        Ok(())
    }
}
