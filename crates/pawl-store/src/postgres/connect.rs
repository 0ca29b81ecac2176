//! Connecting to the first server of an address that takes writes.

use super::address::{Address, Endpoint, invalid};
use super::tls::{self, SslMode};
use crate::{Result, StoreError};
use rustix::net::sockopt;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;
use tokio_postgres::config::{self, ChannelBinding, SslNegotiation};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

/// The default of `connect_timeout` and of the keepalives, so that a host that has vanished is soon noticed.
const PATIENCE_SECONDS: u32 = 3;
const OLDEST_VERSION: u32 = 10;

pub struct Connection {
    pub client: Client,
    /// The major version.
    pub version: u32,
    /// Something stands between this and the server. If that is a pooler such as PgBouncer, each transaction may run in
    /// another session.
    pub is_proxied: bool,
}

trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// Where to dial.
#[derive(Clone)]
enum Target {
    Tcp(SocketAddr),
    Unix(String),
}

/// What the server also sees of a connection, unless there is a proxy.
enum Origin {
    Tcp(SocketAddr),
    Unix { listener_pid: Option<i32> },
}

impl Origin {
    fn is_seen_by(&self, session: &Session) -> bool {
        match self {
            Self::Tcp(own) => session.client == Some((own.ip().to_canonical(), own.port()).into()),
            Self::Unix { listener_pid } => {
                let status = std::fs::read_to_string(format!("/proc/{}/status", session.pid)).unwrap_or_default();
                let parent = status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
                parent.is_some() && parent == *listener_pid
            }
        }
    }
}

/// What the server says of the session.
struct Session {
    version: u32,
    is_read_only: bool,
    pid: i32,
    client: Option<SocketAddr>,
}

impl Session {
    async fn ask(client: &Client) -> Result<Self> {
        let query = "SELECT current_setting('server_version_num'), current_setting('transaction_read_only'), \
            pg_backend_pid(), host(inet_client_addr()), inet_client_port()";
        let read = |message: &SimpleQueryMessage| {
            let SimpleQueryMessage::Row(row) = message else { return None };
            let column = |index: usize| row.try_get(index).ok().flatten();
            let ip = column(3).and_then(|text| text.parse::<IpAddr>().ok());
            let port = column(4).and_then(|text| text.parse::<u16>().ok());
            Some(Self {
                version: column(0)?.parse::<u32>().ok()? / 10_000,
                is_read_only: column(1)? == "on",
                pid: column(2)?.parse().ok()?,
                client: ip.zip(port).map(|(ip, port)| (ip.to_canonical(), port).into()),
            })
        };
        let found = client.simple_query(query).await?.iter().find_map(read);
        found.ok_or_else(|| StoreError::Failed("it does not answer as PostgreSQL does".into()))
    }
}

fn unreachable(why: impl std::fmt::Display) -> StoreError {
    StoreError::Failed(format!("PostgreSQL is down or cannot be reached: {why}"))
}

/// Scripts and the cluster's key pass through the connection. So across a network it is open only if the address says
/// so, which is the one departure from libpq.
fn default_mode(target: &Target) -> SslMode {
    match target {
        Target::Tcp(socket) if !socket.ip().to_canonical().is_loopback() => SslMode::Require,
        _ => SslMode::Prefer,
    }
}

struct Connector<'a> {
    address: &'a Address,
    config: Config,
    mode: Option<SslMode>,
    patience: Duration,
}

impl<'a> Connector<'a> {
    fn new(address: &'a Address) -> Result<Self> {
        // Other values ask for what Pawl cannot give. It always needs the primary.
        address.choice("target_session_attrs", &["read-write", "primary", "any", "prefer-standby"])?;
        address.choice("gssencmode", &["prefer", "disable"])?;
        address.choice("replication", &["off", "false", "no", "0"])?;
        if address.get("require_auth").is_some() {
            return Err(invalid("Pawl cannot enforce require_auth; channel_binding=require insists on SCRAM"));
        }
        let mut config = Config::new();
        config.user(address.user()?).dbname(address.database()?);
        config.application_name(address.get("application_name").unwrap_or("pawl"));
        if let Some(options) = address.get("options") {
            config.options(options);
        }
        config.channel_binding(match address.choice("channel_binding", &["prefer", "disable", "require"])? {
            "disable" => ChannelBinding::Disable,
            "require" => ChannelBinding::Require,
            _ => ChannelBinding::Prefer,
        });
        if address.choice("sslnegotiation", &["postgres", "direct"])? == "direct" {
            config.ssl_negotiation(SslNegotiation::Direct);
        }
        let seconds = address.positive("connect_timeout")?.unwrap_or(PATIENCE_SECONDS).max(2);
        Ok(Self { address, config, mode: SslMode::of(address)?, patience: Duration::from_secs(seconds.into()) })
    }

    async fn in_time<T>(&self, work: impl Future<Output = io::Result<T>>) -> Result<T> {
        timeout(self.patience, work).await.map_err(|_| unreachable("it does not answer"))?.map_err(unreachable)
    }

    async fn targets(&self, endpoint: &Endpoint) -> Result<Vec<Target>> {
        let Endpoint { host, ip, port } = endpoint;
        if endpoint.is_unix() {
            let folder = host.strip_prefix('@').map_or(host.clone(), |name| format!("\0{name}"));
            return Ok(vec![Target::Unix(format!("{folder}/.s.PGSQL.{port}"))]);
        }
        if let Some(ip) = ip {
            return Ok(vec![Target::Tcp((*ip, *port).into())]);
        }
        Ok(self.in_time(tokio::net::lookup_host((host.as_str(), *port))).await?.map(Target::Tcp).collect())
    }

    fn keep_alive(&self, stream: &TcpStream) -> Result<()> {
        let address = self.address;
        let seconds = |keyword| Ok::<_, StoreError>(address.positive(keyword)?.unwrap_or(PATIENCE_SECONDS).into());
        let refused = |error| invalid(format!("its TCP settings cannot be applied: {error}"));
        sockopt::set_tcp_nodelay(stream, true).map_err(refused)?;
        sockopt::set_socket_keepalive(stream, address.get("keepalives") != Some("0")).map_err(refused)?;
        sockopt::set_tcp_keepidle(stream, Duration::from_secs(seconds("keepalives_idle")?)).map_err(refused)?;
        sockopt::set_tcp_keepintvl(stream, Duration::from_secs(seconds("keepalives_interval")?)).map_err(refused)?;
        if let Some(count) = address.positive("keepalives_count")? {
            sockopt::set_tcp_keepcnt(stream, count).map_err(refused)?;
        }
        let milliseconds = address.positive("tcp_user_timeout")?.unwrap_or(3000 * PATIENCE_SECONDS);
        sockopt::set_tcp_user_timeout(stream, milliseconds).map_err(refused)
    }

    async fn dial(&self, target: &Target) -> Result<(Box<dyn Socket>, Origin)> {
        match target {
            Target::Tcp(socket) => {
                let stream = self.in_time(TcpStream::connect(socket)).await?;
                self.keep_alive(&stream)?;
                let origin = Origin::Tcp(stream.local_addr().map_err(unreachable)?);
                Ok((Box::new(stream), origin))
            }
            Target::Unix(path) => {
                let stream = self.in_time(UnixStream::connect(path)).await?;
                let peer = stream.peer_cred().map_err(unreachable)?;
                if let Some(name) = self.address.get("requirepeer") {
                    let required = nix::unistd::User::from_name(name).ok().flatten();
                    if required.is_none_or(|account| account.uid.as_raw() != peer.uid()) {
                        return Err(StoreError::Failed(format!("its socket does not belong to {name}")));
                    }
                }
                Ok((Box::new(stream), Origin::Unix { listener_pid: peer.pid() }))
            }
        }
    }

    /// One try. In the mode `Prefer` it goes on without TLS if the server offers none.
    async fn log_in(&self, socket: Box<dyn Socket>, endpoint: &Endpoint, mode: SslMode) -> Result<(Client, Session)> {
        let mut config = self.config.clone();
        if let Some(password) = self.address.password(endpoint) {
            config.password(password);
        }
        let client = if mode == SslMode::Disable {
            let (client, connection) = config.ssl_mode(config::SslMode::Disable).connect_raw(socket, NoTls).await?;
            tokio::spawn(connection);
            client
        } else {
            config.ssl_mode(if mode >= SslMode::Require { config::SslMode::Require } else { config::SslMode::Prefer });
            let mut maker = MakeRustlsConnect::new(tls::client_config(self.address, mode)?);
            let Ok(tls) = MakeTlsConnect::<Box<dyn Socket>>::make_tls_connect(&mut maker, &endpoint.host);
            let (client, connection) = config.connect_raw(socket, tls).await?;
            tokio::spawn(connection);
            client
        };
        let session = Session::ask(&client).await?;
        Ok((client, session))
    }

    async fn connect(&self, endpoint: &Endpoint, target: &Target) -> Result<Connection> {
        let tries = match (target, self.mode.unwrap_or(default_mode(target))) {
            (Target::Unix(_), _) => vec![SslMode::Disable],
            (_, SslMode::Allow) => vec![SslMode::Disable, SslMode::Prefer],
            (_, SslMode::Prefer) => vec![SslMode::Prefer, SslMode::Disable],
            (_, mode) => vec![mode],
        };
        let mut failures = Vec::new();
        for mode in tries {
            let (socket, origin) = self.dial(target).await?;
            let outcome = timeout(self.patience, self.log_in(socket, endpoint, mode)).await;
            match outcome.map_err(|_| unreachable("it does not answer"))? {
                Ok((client, session)) => return accept(client, &session, &origin),
                Err(error) if self.mode.is_none() && error.to_string().contains("does not support TLS") => {
                    let advice = "on a network that you trust, sslmode=disable does without";
                    failures.push(StoreError::Failed(format!("{error}; {advice}")));
                }
                Err(error) => failures.push(error),
            }
        }
        Err(joined(failures))
    }
}

fn accept(client: Client, session: &Session, origin: &Origin) -> Result<Connection> {
    let version = session.version;
    if version < OLDEST_VERSION {
        return Err(StoreError::Failed(format!(
            "it is PostgreSQL {version}, and Pawl needs {OLDEST_VERSION} or later"
        )));
    }
    if session.is_read_only {
        return Err(StoreError::Failed("PostgreSQL takes no writes there, as on a standby".into()));
    }
    Ok(Connection { client, version, is_proxied: !origin.is_seen_by(session) })
}

fn joined(failures: Vec<StoreError>) -> StoreError {
    let mut messages = Vec::from_iter(failures.iter().map(ToString::to_string));
    messages.dedup();
    StoreError::Failed(messages.join("; "))
}

pub async fn connect(address: &Address) -> Result<Connection> {
    let connector = Connector::new(address)?;
    let mut failures = Vec::new();
    for endpoint in address.endpoints()? {
        let targets = connector.targets(&endpoint).await.unwrap_or_else(|error| {
            failures.push(error);
            Vec::new()
        });
        for target in targets {
            match connector.connect(&endpoint, &target).await {
                Ok(connection) => return Ok(connection),
                Err(error) => failures.push(error),
            }
        }
    }
    Err(joined(failures))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_connection_does_without_tls_unasked() {
        let mode = |socket: &str| default_mode(&Target::Tcp(socket.parse().unwrap()));
        assert_eq!(["192.0.2.1:1", "[2001:db8::1]:1"].map(mode), [SslMode::Require; 2]);
        assert_eq!(["127.0.0.1:1", "[::1]:1"].map(mode), [SslMode::Prefer; 2]);
    }
}
