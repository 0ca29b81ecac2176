//! Reaching a server over the network, and checking that it is the right one.

use crate::state::identity::Identity;
use pawl_model::node::Key;
use pawl_wire::keys::ServerCode;
use pawl_wire::net::{self, Stream};
use pawl_wire::tls::{self, Proof, denied};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpStream;

pub const RETRY_PAUSE: Duration = Duration::from_millis(400);

/// Which servers a connection may lead to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trusted {
    Authority(Key),
    Code(ServerCode),
    /// Nothing that such a server says may be acted on.
    Any,
}

impl Trusted {
    /// Returns the key of the server's cluster.
    fn check(self, proof: &Proof) -> io::Result<Key> {
        let authority = match self {
            Self::Authority(key) => key,
            Self::Code(_) | Self::Any => proof.claimed_authority().unwrap_or_default(),
        };
        proof.require(authority, tls::SERVER)?;
        if let Self::Code(confirmed) = self
            && ServerCode::of(authority) != confirmed
        {
            return Err(denied(&format!("its code is not {confirmed}, which was given to `pawl confirm` here")));
        }
        Ok(authority)
    }
}

pub struct Dialled {
    pub stream: Stream,
    pub address: SocketAddr,
    pub authority: Key,
}

/// The server at any of its addresses. With `retries`, it tries again for some seconds where no server listens yet.
pub async fn dial_remote(
    addresses: Vec<String>,
    own: &Identity,
    trusted: Trusted,
    retries: bool,
) -> io::Result<Dialled> {
    let attempt = |address: String| {
        let credentials = own.credentials.clone();
        async move {
            let stream = loop {
                match TcpStream::connect(&address).await {
                    Err(error) if retries && error.kind() == ErrorKind::ConnectionRefused => {
                        tokio::time::sleep(RETRY_PAUSE).await
                    }
                    connected => break net::tune(connected?)?,
                }
            };
            let address = stream.peer_addr()?;
            let (stream, authority) = net::secure(stream, &credentials, |proof| trusted.check(proof)).await?;
            Ok(Dialled { stream, address, authority })
        }
    };
    net::first_of(addresses.into_iter().map(attempt)).await
}
