//! TLS between hosts. The handshake proves only that each side holds its key. Whether the cluster trusts that key is
//! checked on the resulting [`Proof`], before anything is sent or believed.

use pawl_model::node::Key;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    ClientConfig, CommonState, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
};
use std::io;
use std::sync::{Arc, LazyLock};

/// The names in certificates. They say which kind of daemon holds one, and are never looked up.
pub const SERVER: &str = "server.pawl.invalid";
pub const HOST: &str = "host.pawl.invalid";

/// What precedes an Ed25519 key in a certificate (RFC 8410).
const KEY_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

#[expect(deprecated, reason = "the post-quantum provider brings a far larger body of C to build and to trust")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(ring::default_provider()));

/// X25519 is as strong as the keys that sign. Wherever P-384 is on offer a server takes it, at three times the cost.
static BETWEEN_HOSTS: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(CryptoProvider { kx_groups: vec![ring::kx_group::X25519], ..(**PROVIDER).clone() }));

/// A certificate and, unless it is self-signed, the authority's.
pub type Chain = Vec<pawl_model::Bytes>;

/// A daemon's key and certificate, set up for both sides of TLS.
#[derive(Clone)]
pub struct Credentials {
    pub client: Arc<ClientConfig>,
    pub server: Arc<ServerConfig>,
}

fn client() -> Result<rustls::ConfigBuilder<ClientConfig, rustls::client::WantsClientCert>, Error> {
    let builder = ClientConfig::builder_with_provider(BETWEEN_HOSTS.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(KeyHolder)))
}

impl Credentials {
    pub fn new(secret_key: &[u8], chain: &Chain) -> Result<Self, Error> {
        let chain: Vec<CertificateDer> = chain.iter().map(|der| der.to_vec().into()).collect();
        let key = || PrivatePkcs8KeyDer::from(secret_key.to_vec()).into();
        let builder =
            ServerConfig::builder_with_provider(PROVIDER.clone()).with_protocol_versions(&[&rustls::version::TLS13])?;
        let mut server =
            builder.with_client_cert_verifier(Arc::new(KeyHolder)).with_single_cert(chain.clone(), key())?;
        // No session is resumed, so each connection proves its key afresh.
        server.send_tls13_tickets = 0;
        Ok(Self { client: Arc::new(client()?.with_client_auth_cert(chain, key())?), server: Arc::new(server) })
    }
}

/// For browsers, with the site's own certificate.
pub fn for_browsers(
    chain: Vec<CertificateDer<'static>>,
    key: rustls::pki_types::PrivateKeyDer<'static>,
) -> Result<Arc<ServerConfig>, Error> {
    let builder =
        ServerConfig::builder_with_provider(PROVIDER.clone()).with_protocol_versions(&[&rustls::version::TLS13])?;
    builder.with_no_client_auth().with_single_cert(chain, key).map(Arc::new)
}

/// For a command that proves itself in another way.
pub fn keyless() -> Result<Arc<ClientConfig>, Error> {
    Ok(Arc::new(client()?.with_no_client_auth()))
}

pub fn name(kind: &'static str) -> ServerName<'static> {
    ServerName::try_from(kind).expect("both names are valid")
}

fn key_of(certificate: &CertificateDer) -> Option<Key> {
    let parsed = ParsedCertificate::try_from(certificate).ok()?;
    parsed.subject_public_key_info().strip_prefix(KEY_PREFIX)?.try_into().ok().map(Key)
}

/// The key that the other side holds, with the certificates that it showed.
pub struct Proof {
    pub key: Key,
    chain: Vec<CertificateDer<'static>>,
}

impl Proof {
    pub fn of(connection: &CommonState) -> io::Result<Self> {
        let chain = connection.peer_certificates().unwrap_or_default().to_vec();
        let key = chain.first().and_then(key_of).ok_or_else(|| denied("the other side showed no key"))?;
        Ok(Self { key, chain })
    }

    /// The authority that the other side claims, which is not verified.
    pub fn claimed_authority(&self) -> Option<Key> {
        key_of(self.chain.get(1)?)
    }

    /// Checks that this authority certifies the key, for this kind of daemon, now.
    pub fn require(&self, authority: Key, kind: &'static str) -> io::Result<()> {
        let root = self.chain.get(1).filter(|_| self.claimed_authority() == Some(authority));
        let root = root.ok_or_else(|| denied("its certificate is not from this cluster"))?;
        let verify = || {
            let mut roots = rustls::RootCertStore::empty();
            let own = ParsedCertificate::try_from(&self.chain[0])?;
            roots.add(root.clone())?;
            let algorithms = PROVIDER.signature_verification_algorithms.all;
            let now = UnixTime::since_unix_epoch(std::time::Duration::from_secs(pawl_host::now().max(0) as u64));
            rustls::client::verify_server_cert_signed_by_trust_anchor(&own, &roots, &[], now, algorithms)?;
            rustls::client::verify_server_name(&own, &name(kind))
        };
        verify().map_err(|error| denied(&error.to_string()))
    }
}

pub fn denied(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, why)
}

/// A value that both ends of one connection share, and no other connection has.
pub fn binding<T>(connection: &rustls::ConnectionCommon<T>) -> io::Result<[u8; 32]> {
    connection.export_keying_material([0; 32], b"EXPORTER-Channel-Binding", None).map_err(io::Error::other)
}

/// Lets any certificate through, but only with a handshake signed by its key.
#[derive(Debug)]
struct KeyHolder;

macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            rustls::crypto::verify_tls13_signature(
                message,
                certificate,
                signed,
                &PROVIDER.signature_verification_algorithms,
            )
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }
    };
}

impl ServerCertVerifier for KeyHolder {
    verify_signatures!();

    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for KeyHolder {
    verify_signatures!();

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::SecretKey;

    #[test]
    fn hosts_agree_on_x25519_at_the_first_attempt() {
        let key = SecretKey::fresh().unwrap();
        let own = Credentials::new(key.der(), &key.self_signed().unwrap()).unwrap();
        let (mut near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
        let mut server = rustls::ServerConnection::new(own.server).unwrap();
        let mut client = rustls::ClientConnection::new(own.client, name(HOST)).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| server.complete_io(&mut far).unwrap());
            client.complete_io(&mut near).unwrap();
        });
        assert_eq!(client.negotiated_key_exchange_group().unwrap().name(), rustls::NamedGroup::X25519);
        assert_eq!(client.handshake_kind(), Some(rustls::HandshakeKind::Full));
    }
}
