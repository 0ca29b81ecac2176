//! Secret keys, the certificates made with them, and tickets.

use crate::tls::{Chain, HOST};
use pawl_model::Time;
use pawl_model::job::RunId;
use pawl_model::node::Key;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, PKCS_ED25519, PublicKeyData};
use ring::hmac;
use std::io;
use std::path::Path;
use std::time::Duration;

pub struct SecretKey {
    pair: KeyPair,
    /// Kept, since it takes longer to make than to use.
    signer: hmac::Key,
}

struct Subject(Key);

impl PublicKeyData for Subject {
    fn der_bytes(&self) -> &[u8] {
        &self.0.0
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &PKCS_ED25519
    }
}

impl SecretKey {
    fn new(pair: KeyPair) -> Self {
        let signer = signer(pair.serialized_der());
        Self { pair, signer }
    }

    pub fn fresh() -> io::Result<Self> {
        KeyPair::generate_for(&PKCS_ED25519).map(Self::new).map_err(io::Error::other)
    }

    /// The key in a file, which is made if it is missing and refused if others could read it.
    pub fn kept_in(path: &Path) -> io::Result<Self> {
        match pawl_host::home::read_secret(path)? {
            Some(der) => Self::from_der(&der),
            None => {
                let key = Self::fresh()?;
                pawl_host::home::replace_file(path, key.der(), 0o600)?;
                Ok(key)
            }
        }
    }

    pub fn from_der(der: &[u8]) -> io::Result<Self> {
        KeyPair::try_from(der).map(Self::new).map_err(io::Error::other)
    }

    pub fn der(&self) -> &[u8] {
        self.pair.serialized_der()
    }

    pub fn public(&self) -> Key {
        Key(self.pair.public_key_raw().try_into().unwrap_or_default())
    }

    /// What a host shows before any authority has certified it.
    pub fn self_signed(&self) -> io::Result<Chain> {
        let certificate = CertificateParams::new([HOST.into()]).and_then(|params| params.self_signed(&self.pair));
        Ok(vec![certificate.map_err(io::Error::other)?.der().to_vec().into()])
    }

    /// As the cluster's authority. A certificate is valid from long ago, so a slow clock does no harm.
    pub fn certify(&self, key: Key, kind: &str, expires: Option<Time>) -> io::Result<Chain> {
        let make = || {
            let mut own = CertificateParams::default();
            own.distinguished_name.push(DnType::CommonName, "Pawl cluster authority");
            own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            let mut params = CertificateParams::new([kind.into()])?;
            params.distinguished_name.push(DnType::CommonName, kind);
            if let Some(expires) = expires {
                params.not_after = params
                    .not_after
                    .min(rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(expires.clamp(0, 1 << 36) as u64));
            }
            Ok::<_, rcgen::Error>([
                params.signed_by(&Subject(key), &Issuer::from_params(&own, &self.pair))?,
                own.self_signed(&self.pair)?,
            ])
        };
        Ok(make().map_err(io::Error::other)?.iter().map(|certificate| certificate.der().to_vec().into()).collect())
    }

    /// With this, the agent beside a server joins. Whoever can read the database can make it.
    pub fn token_for_heads(&self) -> String {
        sign(&self.signer, b"head").to_string()
    }

    /// The secret of one attempt, which needs no storing.
    pub fn secret_of(&self, run: RunId) -> Key {
        sign(&self.signer, format!("run {} {}", run.job, run.attempt).as_bytes())
    }
}

fn signer(secret: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret)
}

fn sign(signer: &hmac::Key, message: &[u8]) -> Key {
    Key(hmac::sign(signer, message).as_ref().try_into().unwrap_or_default())
}

/// The short form of a cluster's key, which an admin compares and types. With 80 bits, no other key can be made to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServerCode(u128);

impl ServerCode {
    pub fn of(authority: Key) -> Self {
        Self(digest(&authority.0).0[..10].iter().fold(0, |code, byte| code << 8 | u128::from(*byte)))
    }
}

impl std::fmt::Display for ServerCode {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&[64, 48, 32, 16, 0].map(|shift| format!("{:04x}", (self.0 >> shift) as u16)).join("-"))
    }
}

impl std::str::FromStr for ServerCode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim().replace('-', "");
        let code = u128::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 20);
        code.map(Self).ok_or("expected five groups of four hexadecimal digits, as `pawl confirm` prints on the head")
    }
}

/// What a ticket lets its holder do with one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Purpose {
    Task,
    Logs,
}

fn terms(purpose: Purpose, holder: Key) -> Vec<u8> {
    [&[purpose as u8], &holder.0[..]].concat()
}

/// Good for one host's key, one purpose and one attempt, and so for no longer than that runs.
pub fn ticket(secret: Key, purpose: Purpose, holder: Key) -> Key {
    sign(&signer(&secret.0), &terms(purpose, holder))
}

/// Compares all of it, in constant time.
pub fn is_ticket(shown: &[u8], secret: Key, purpose: Purpose, holder: Key) -> bool {
    hmac::verify(&signer(&secret.0), &terms(purpose, holder), shown).is_ok()
}

/// A hash of a secret, which may be stored and compared in its place.
pub fn digest(secret: &[u8]) -> Key {
    sign(&signer(b"digest"), secret)
}
