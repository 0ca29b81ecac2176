//! This host's key, and the certificate that the server has given it.

use anyhow::Context;
use pawl_host::home::{NodeHome, make_folder, replace_file};
use pawl_model::node::Key;
use pawl_wire::agent::Certificate;
use pawl_wire::frame;
use pawl_wire::keys::SecretKey;
use pawl_wire::tls::{Credentials, Proof, denied};
use std::io;
use std::sync::Arc;

#[derive(Clone)]
pub struct Identity {
    secret: Arc<SecretKey>,
    pub credentials: Credentials,
    /// None until the host has joined.
    pub certificate: Option<Certificate>,
}

impl Identity {
    pub fn load(folder: &NodeHome) -> anyhow::Result<Self> {
        make_folder(&folder.0, 0o755)?;
        make_folder(&folder.private(), 0o700)?;
        let secret = SecretKey::kept_in(&folder.key())
            .with_context(|| format!("cannot use the key {}", folder.key().display()))?;
        let stored = match std::fs::read(folder.certificate()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.and_then(|bytes| frame::read(&mut &bytes[..], frame::MEDIUM)).map(Some),
        };
        Self::new(Arc::new(secret), stored.with_context(|| format!("cannot read {}", folder.certificate().display()))?)
    }

    fn new(secret: Arc<SecretKey>, certificate: Option<Certificate>) -> anyhow::Result<Self> {
        let chain =
            certificate.as_ref().map_or_else(|| secret.self_signed(), |certificate| Ok(certificate.chain.clone()))?;
        Ok(Self { credentials: Credentials::new(secret.der(), &chain)?, secret, certificate })
    }

    pub fn key(&self) -> Key {
        self.secret.public()
    }

    pub fn authority(&self) -> Option<Key> {
        self.certificate.as_ref().map(|certificate| certificate.authority)
    }

    /// Checks that this host's own authority certifies the other side as this kind of daemon.
    pub fn require(&self, proof: &Proof, kind: &'static str) -> io::Result<()> {
        proof.require(self.authority().ok_or_else(|| denied("this host has not joined a cluster"))?, kind)
    }

    pub fn renew(&mut self, certificate: Certificate) -> anyhow::Result<()> {
        *self = Self::new(self.secret.clone(), Some(certificate))?;
        Ok(())
    }

    pub fn store(&self, folder: &NodeHome) -> io::Result<()> {
        let Some(certificate) = &self.certificate else { return Ok(()) };
        replace_file(&folder.certificate(), &frame::encode(certificate)?, 0o600)
    }
}
