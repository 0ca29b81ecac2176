//! Why no server listens. One that cannot use its database answers nobody, but the agent beside it does.

use crate::state::Handle;
use pawl_host::outage::Outage;
use pawl_model::Time;
use pawl_model::fault::Fault;
use pawl_wire::agent::{HeadOutage, PeerRequest, agent_beside};
use pawl_wire::munge::{self, ServerCredential};
use pawl_wire::net::{self, GREETING_TIME, Stream};
use pawl_wire::{Greeting, Hello, Role, frame, tls};
use std::io;
use tokio::net::TcpStream;

/// The start of an outage is waited out as a restart is. A command that has done so must hear the cause before it gives up.
const WAITED_OUT_SECONDS: Time = 20;

impl Handle {
    pub(crate) fn own_outage(&self) -> Option<HeadOutage> {
        let Outage { since, cause } = Outage::read(&self.settings.home)?;
        Some(HeadOutage { seconds: pawl_host::now() - since, cause })
    }

    /// Refuses a command from a host with no agent in the server's place, once MUNGE has proven its user. Without a
    /// lasting outage it is told nothing, and goes on trying the server.
    pub(crate) async fn name_outage(&self, mut stream: Stream, binding: [u8; 32]) -> io::Result<()> {
        let Some(outage) = self.own_outage().filter(|outage| outage.seconds >= WAITED_OUT_SECONDS) else {
            return Ok(());
        };
        let hello = net::in_time(GREETING_TIME, frame::receive_bytes(&mut stream, frame::SMALL)).await?;
        let Ok(Role::Munge(credential)) = Hello::read(&hello, "the agent")? else { return Ok(()) };
        let (_, own_credential) = tokio::task::spawn_blocking(move || munge::accept(&credential, &binding)).await??;
        frame::send::<ServerCredential>(&mut stream, &Ok(own_credential)).await?;
        frame::send(&mut stream, &Greeting::Err(Outage::refusal(&outage.cause))).await
    }

    /// What to tell a command that has found no server, if a head knows why. On a head, commands read that themselves.
    pub(crate) async fn lasting_outage(&self) -> Option<Fault> {
        if self.settings.is_head {
            return None;
        }
        let own = self.with(|agent| agent.identity.clone()).await;
        let ask = |address: String| {
            let own = own.clone();
            async move {
                let stream = net::tune(TcpStream::connect(address).await?)?;
                let (mut stream, ()) =
                    net::secure(stream, &own.credentials, |proof| own.require(proof, tls::HOST)).await?;
                frame::send(&mut stream, &PeerRequest::Outage).await?;
                let outage: Option<HeadOutage> = frame::receive(&mut stream, frame::MEDIUM).await?;
                outage
                    .filter(|outage| outage.seconds >= WAITED_OUT_SECONDS)
                    .ok_or(io::Error::from(io::ErrorKind::NotFound))
            }
        };
        let agents = Vec::from_iter(self.every_address().await.iter().filter_map(|server| agent_beside(server)));
        let outage = net::first_of(Vec::from_iter(agents.into_iter().map(ask))).await.ok()?;
        Some(Outage::refusal(&outage.cause))
    }
}
