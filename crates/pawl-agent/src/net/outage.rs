//! Why no server listens. One that cannot use its database answers nobody, but the agent beside it does.

use crate::state::Handle;
use pawl_host::outage::Outage;
use pawl_model::Time;
use pawl_model::fault::Fault;
use pawl_wire::agent::{HeadOutage, PeerRequest};
use pawl_wire::{frame, net, tls};
use std::io;
use tokio::net::TcpStream;

/// The start of an outage is waited out as a restart is. A command that has done so must hear the cause before it gives up.
const WAITED_OUT_SECONDS: Time = 20;

/// A head's agent has the port after its server's.
fn agent_beside(server: &str) -> Option<String> {
    let (host, port) = server.rsplit_once(':')?;
    Some(format!("{host}:{}", port.parse::<u16>().ok()?.checked_add(1)?))
}

impl Handle {
    pub(crate) fn own_outage(&self) -> Option<HeadOutage> {
        let Outage { since, cause } = Outage::read(&self.settings.home)?;
        Some(HeadOutage { seconds: pawl_host::now() - since, cause })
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
