//! TLS to PostgreSQL, with libpq's meaning of `sslmode` and of the files that go with it.

use super::address::{Address, invalid};
use crate::Result;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    /// None if the address leaves it open.
    pub fn of(address: &Address) -> Result<Option<Self>> {
        let trusts_system = address.get("sslrootcert") == Some("system");
        let mode = match address.get("sslmode") {
            None if trusts_system => Self::VerifyFull,
            None => return Ok(None),
            Some("disable") => Self::Disable,
            Some("allow") => Self::Allow,
            Some("prefer") => Self::Prefer,
            Some("require") => Self::Require,
            Some("verify-ca") => Self::VerifyCa,
            Some("verify-full") => Self::VerifyFull,
            Some(_) => {
                let known = "disable, allow, prefer, require, verify-ca, verify-full";
                return Err(invalid(format!("sslmode must be one of {known}")));
            }
        };
        if trusts_system && mode != Self::VerifyFull {
            return Err(invalid(
                "sslrootcert=system needs sslmode=verify-full, since anyone can get such a certificate",
            ));
        }
        Ok(Some(mode))
    }
}

fn read_all<T: PemObject>(path: &Path) -> Result<Vec<T>> {
    let all = T::pem_file_iter(path).and_then(Iterator::collect);
    all.map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))
}

fn revocation_lists(address: &Address) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    // The list in the home directory is that of the authority beside it.
    let mut files = match address.get("sslrootcert") {
        Some("system") => Vec::from_iter(address.get("sslcrl").map(Into::into)),
        _ => Vec::from_iter(address.file("sslcrl", ".postgresql/root.crl")),
    };
    if let Some(folder) = address.get("sslcrldir") {
        let entries = std::fs::read_dir(folder).map_err(|error| invalid(format!("cannot read {folder}: {error}")))?;
        files.extend(entries.flatten().map(|entry| entry.path()));
    }
    let mut lists = Vec::new();
    for file in files.iter().filter(|file| file.is_file()) {
        lists.extend(read_all(file)?);
    }
    Ok(lists)
}

/// The authorities that must have issued the server's certificate.
#[derive(Debug)]
struct Roots {
    chains: Arc<WebPkiServerVerifier>,
    /// For the certificates that `chains` cannot judge. Empty where there are revocation lists, which only it checks.
    certificates: Vec<Certificate>,
}

impl Roots {
    /// In any mode, the server is verified if the file of authorities exists.
    fn load(address: &Address, mode: SslMode, provider: &Arc<CryptoProvider>) -> Result<Option<Self>> {
        let file = address.file("sslrootcert", ".postgresql/root.crt").unwrap_or_default();
        let trusted: Vec<CertificateDer> = if address.get("sslrootcert") == Some("system") {
            rustls_native_certs::load_native_certs().certs
        } else if file.exists() {
            read_all(&file)?
        } else if mode >= SslMode::VerifyCa {
            let advice = "name the authority's certificate with sslrootcert=FILE, or use sslrootcert=system";
            return Err(invalid(format!("{} does not exist; {advice}", file.display())));
        } else {
            return Ok(None);
        };
        let lists = revocation_lists(address)?;
        let parsed = trusted.iter().filter_map(|der| Certificate::from_der(der).ok());
        let certificates = if lists.is_empty() { parsed.collect() } else { Vec::new() };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(trusted);
        let chains =
            WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).with_crls(lists).build();
        let chains = chains.map_err(|error| invalid(format!("cannot use {}: {error}", file.display())))?;
        Ok(Some(Self { chains, certificates }))
    }

    /// PostgreSQL's manual has admins make two kinds of certificate that the web's rules forbid: a self-signed one that
    /// is its own authority, and one of version 1.
    fn trust_directly(&self, leaf: &Certificate, algorithms: &WebPkiSupportedAlgorithms, now: UnixTime) -> bool {
        let is_current = |certificate: &Certificate| {
            let validity = certificate.tbs_certificate.validity;
            let period =
                validity.not_before.to_unix_duration().as_secs()..=validity.not_after.to_unix_duration().as_secs();
            period.contains(&now.as_secs())
        };
        let Ok(signed) = leaf.tbs_certificate.to_der() else { return false };
        let has_issued = |root: &Certificate| {
            leaf.tbs_certificate.version == x509_cert::Version::V1
                && leaf.tbs_certificate.issuer == root.tbs_certificate.subject
                && has_signed(root, algorithms.all, &signed, leaf.signature.raw_bytes())
        };
        is_current(leaf) && self.certificates.iter().any(|root| root == leaf || (is_current(root) && has_issued(root)))
    }
}

fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let info = &signer.tbs_certificate.subject_public_key_info;
    let Ok(kind) = info.algorithm.to_der() else { return false };
    let mut fitting = algorithms.iter().filter(|algorithm| kind.ends_with(&algorithm.public_key_alg_id()));
    fitting.any(|algorithm| algorithm.verify_signature(info.subject_public_key.raw_bytes(), message, signature).is_ok())
}

/// The common name counts only in a certificate with no alternative name of the host's kind.
fn is_issued_to(certificate: &Certificate, host: &str) -> bool {
    let fits = |name: &str| match name.strip_prefix("*.") {
        Some(domain) => host.split_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(domain)),
        None => name.eq_ignore_ascii_case(host),
    };
    let ip = host.parse().ok().map(|ip| match ip {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    });
    let Ok(alternatives) = certificate.tbs_certificate.get::<SubjectAltName>() else { return false };
    let mut has_kind = false;
    for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
        match name {
            GeneralName::DnsName(name) if fits(name.as_str()) => return true,
            GeneralName::IpAddress(octets) if ip.as_deref() == Some(octets.as_bytes()) => return true,
            GeneralName::DnsName(_) => has_kind |= ip.is_none(),
            GeneralName::IpAddress(_) => has_kind |= ip.is_some(),
            _ => {}
        }
    }
    let mut subject = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common = subject.find(|attribute| attribute.oid == COMMON_NAME);
    !has_kind && common.is_some_and(|name| str::from_utf8(name.value.value()).is_ok_and(fits))
}

#[derive(Debug)]
struct Verifier {
    /// None accepts any certificate.
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parse(der: &CertificateDer) -> std::result::Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

impl Verifier {
    /// The one in rustls refuses certificates of version 1.
    fn verify_handshake(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let algorithms = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        if algorithms.is_some_and(|(_, algorithms)| has_signed(&certificate, algorithms, message, signed.signature())) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> std::result::Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(leaf)?;
        match roots.chains.verify_server_cert(leaf, intermediates, name, ocsp_response, now) {
            // It looks at the name last, and by stricter rules than libpq's.
            Ok(_) | Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {}
            Err(_) if roots.trust_directly(&certificate, &self.algorithms, now) => {}
            Err(error) => return Err(error),
        }
        if self.checks_name && !is_issued_to(&certificate, &name.to_str()) {
            return Err(NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, Error> {
        self.verify_handshake(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, Error> {
        self.verify_handshake(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn client_certificate(address: &Address, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let is_wanted = address.choice("sslcertmode", &["allow", "disable"])? == "allow";
    let file = address.file("sslcert", ".postgresql/postgresql.crt").filter(|file| is_wanted && file.exists());
    let Some(file) = file else { return Ok(None) };
    let key_file = address.file("sslkey", ".postgresql/postgresql.key").unwrap_or_default();
    let unusable = |why: String| invalid(format!("cannot use {} as an unencrypted key: {why}", key_file.display()));
    let key = PrivateKeyDer::from_pem_file(&key_file).map_err(|error| unusable(error.to_string()))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| unusable(error.to_string()))?;
    Ok(Some(CertifiedKey::new(read_all(&file)?, key)))
}

pub fn client_config(address: &Address, mode: SslMode) -> Result<ClientConfig> {
    #[expect(deprecated, reason = "the post-quantum provider brings a far larger body of C to build and to trust")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut versions = Vec::new();
    if address.choice("ssl_min_protocol_version", &["TLSv1.2", "TLSv1", "TLSv1.1", "TLSv1.3"])? != "TLSv1.3" {
        versions.push(&rustls::version::TLS12);
    }
    if address.choice("ssl_max_protocol_version", &["TLSv1.3", "TLSv1.2"])? == "TLSv1.3" {
        versions.push(&rustls::version::TLS13);
    }
    let verifier = Verifier {
        roots: Roots::load(address, mode, &provider)?,
        checks_name: mode == SslMode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions).map_err(invalid)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match client_certificate(address, &provider)? {
        Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = address.get("sslsni") != Some("0");
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}
