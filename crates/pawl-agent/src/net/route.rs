//! Reaching another agent: directly if there is a way, else through the head's agent.

use crate::net::peer::misunderstood;
use crate::state::Handle;
use crate::state::identity::Identity;
use crate::unix;
use pawl_model::Name;
use pawl_model::node::Peer;
use pawl_wire::agent::{Answer, CallError, CallResult, PeerRequest, Question};
use pawl_wire::net::{self, Duplex, GREETING_TIME, Stream};
use pawl_wire::tls::{self, Proof, denied};
use pawl_wire::{Hello, Role, frame};
use std::io;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpStream;

/// How long a direct connection has before the relay is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);

/// An address proves nothing: whoever answers there must hold the host's key.
async fn secure(stream: impl Duplex + 'static, own: Identity, peer: Peer) -> io::Result<Stream> {
    let judge = |proof: &Proof| {
        if proof.key != peer.contact.key {
            return Err(denied("another host answers at its address"));
        }
        own.require(proof, tls::HOST)
    };
    Ok(net::secure(stream, &own.credentials, judge).await?.0)
}

async fn request(mut stream: Stream, peer_request: &PeerRequest) -> Result<Stream, CallError> {
    frame::send(&mut stream, peer_request).await?;
    let admittance: CallResult = net::in_time(3 * GREETING_TIME, frame::receive(&mut stream, frame::MEDIUM)).await?;
    admittance.map(|()| stream)
}

impl Handle {
    /// The last that was heard of how a host is reached.
    pub(crate) async fn route(&self, host: Name) -> Result<Peer, CallError> {
        let question = Question::Route(host.clone());
        match self.with(move |agent| agent.answers.get(&question).cloned()).await {
            Some(Answer::Peer(peer)) => Ok(peer),
            _ => self.fresh_route(host).await,
        }
    }

    pub(crate) async fn fresh_route(&self, host: Name) -> Result<Peer, CallError> {
        let Answer::Peer(peer) = self.ask(Question::Route(host)).await? else { return Err(misunderstood()) };
        Ok(peer)
    }

    pub(crate) async fn head(&self) -> Result<Peer, CallError> {
        self.route(self.with(|agent| agent.head.clone()).await).await
    }

    /// Connections to wherever the host may be, each to be completed by `finish`.
    pub(crate) async fn dial_addresses<T: Send + 'static, F>(
        &self,
        peer: &Peer,
        finish: impl Fn(Stream) -> F + Clone + Send + 'static,
    ) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>> + Send,
    {
        if peer.is_local && self.settings.servers.is_empty() {
            let mut stream = unix::connect(&self.settings.home.node(&peer.name).socket())?;
            frame::send(&mut stream, &Hello::new(Role::Peer)).await?;
            return net::in_time(GREETING_TIME, finish(Box::new(stream))).await;
        }
        // The head may be behind an address that it does not know as its own.
        let of_server =
            self.with(|agent| agent.server_address).await.map(|address| address.ip()).filter(|_| peer.is_local);
        let addresses = of_server
            .into_iter()
            .chain(peer.contact.addresses.iter().copied().filter(|address| Some(*address) != of_server));
        let attempt = |address: SocketAddr| {
            let finish = finish.clone();
            async move {
                let stream = net::tune(TcpStream::connect(address).await?)?;
                let finishing = finish(Box::new(stream));
                finishing.await
            }
        };
        net::first_of(addresses.filter_map(|address| Some(attempt((address, peer.contact.port?).into())))).await
    }

    async fn direct(&self, peer: &Peer) -> io::Result<Stream> {
        let own = self.with(|agent| agent.identity.clone()).await;
        let wanted = peer.clone();
        self.dial_addresses(peer, move |stream| secure(stream, own.clone(), wanted.clone())).await
    }

    async fn relayed(&self, peer: &Peer) -> Result<Stream, CallError> {
        let tunnel = request(self.direct(&self.head().await?).await?, &PeerRequest::Relay(peer.name.clone())).await?;
        let own = self.with(|agent| agent.identity.clone()).await;
        Ok(net::in_time(GREETING_TIME, secure(tunnel, own, peer.clone())).await?)
    }

    async fn reach(&self, peer: &Peer) -> Result<Stream, CallError> {
        let mut direct = std::pin::pin!(self.direct(peer));
        if self.settings.is_head {
            return Ok(direct.await?);
        }
        match tokio::time::timeout(HEAD_START, &mut direct).await {
            Ok(Ok(stream)) => Ok(stream),
            Ok(Err(error)) => self
                .relayed(peer)
                .await
                .map_err(|obstacle| if matches!(obstacle, CallError::Later(_)) { obstacle } else { error.into() }),
            Err(_) => tokio::select! {
                Ok(stream) = direct => Ok(stream),
                Ok(stream) = self.relayed(peer) => Ok(stream),
                else => Err(CallError::Unreachable("no answer".into())),
            },
        }
    }

    pub(crate) async fn connect_to_peer(&self, peer: Peer, peer_request: PeerRequest) -> Result<Stream, CallError> {
        let (own_name, own_key) = self.with(|agent| (agent.name.clone(), agent.identity.key())).await;
        if peer.name == own_name {
            return self.admit(own_key, peer_request).await;
        }
        let stream = match self.reach(&peer).await {
            // It may have moved.
            Err(obstacle) => match self.fresh_route(peer.name.clone()).await? {
                moved if moved.contact != peer.contact => self.reach(&moved).await,
                _ => Err(obstacle),
            },
            reached => reached,
        };
        let name_it = |obstacle| match obstacle {
            CallError::Unreachable(why) => {
                CallError::Unreachable(format!("cannot reach the agent of {}: {why}", peer.name))
            }
            other => other,
        };
        request(stream.map_err(name_it)?, &peer_request).await.map_err(name_it)
    }

    /// Has the head's agent connect to this one, as it would to relay.
    pub(crate) async fn call_back(&self) -> Result<(), CallError> {
        let own = self.fresh_route(self.with(|agent| agent.name.clone()).await).await?;
        self.relayed(&own).await.map(drop)
    }
}
