//! Who a secret stands for. Only digests are kept.

use anyhow::{Context, ensure};
use pawl_host::home::{read_secret, replace_file};
use pawl_model::Time;
use pawl_wire::keys::digest;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

const FORMAT: u32 = 1;
/// How many tokens of one kind an account may have.
const MOST: usize = 100;
pub const LINK_SECONDS: Time = 300;
pub const SESSION_SECONDS: Time = 12 * 3600;

/// Both must still match, so that a new account with an old name or number inherits nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub user: String,
    pub uid: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TokenKind {
    /// Good for one sign-in.
    Link,
    /// It ends with this process, since whoever takes the port next could read it from the browser.
    Session,
    /// For programs, until it is revoked. Only these are stored.
    Named(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub owner: Owner,
    pub kind: TokenKind,
    pub made: Time,
    /// The same on the monotonic clock, by which it ages.
    #[serde(skip, default = "Instant::now")]
    issued: Instant,
}

impl Grant {
    fn is_valid(&self) -> bool {
        self.is_valid_at(Instant::now())
    }

    fn is_valid_at(&self, now: Instant) -> bool {
        let age = now.duration_since(self.issued).as_secs() as Time;
        match self.kind {
            TokenKind::Link => age < LINK_SECONDS,
            TokenKind::Session => age < SESSION_SECONDS,
            TokenKind::Named(_) => true,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    tokens: HashMap<String, Grant>,
}

pub struct Tokens {
    path: PathBuf,
    grants: HashMap<String, Grant>,
}

fn key(secret: &str) -> String {
    digest(secret.as_bytes()).to_string()
}

impl Tokens {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let read = || {
            let Some(text) = read_secret(&path)? else { return Ok(HashMap::new()) };
            let fields: serde_json::Value = serde_json::from_slice(&text)?;
            ensure!(fields["format"] == FORMAT, "it was written by a newer Pawl");
            Ok(serde_json::from_value::<Stored>(fields)?.tokens)
        };
        Ok(Self { grants: read().with_context(|| format!("cannot read {}", path.display()))?, path })
    }

    /// Applies a change. If it adds or removes a named token, the file is written before the change takes effect.
    fn change(&mut self, change: impl FnOnce(&mut HashMap<String, Grant>)) -> anyhow::Result<()> {
        let mut grants = self.grants.clone();
        grants.retain(|_, grant| grant.is_valid());
        change(&mut grants);
        let named = |grants: &HashMap<String, Grant>| {
            HashMap::<_, _>::from_iter(
                grants.clone().into_iter().filter(|(_, grant)| matches!(grant.kind, TokenKind::Named(_))),
            )
        };
        let tokens = named(&grants);
        if tokens.len() != named(&self.grants).len() {
            let text = serde_json::to_vec(&Stored { format: FORMAT, tokens })?;
            replace_file(&self.path, &text, 0o600).with_context(|| format!("cannot write {}", self.path.display()))?;
        }
        self.grants = grants;
        Ok(())
    }

    pub fn issue(&mut self, owner: Owner, kind: TokenKind) -> anyhow::Result<String> {
        let is_alike = |grant: &&Grant| {
            std::mem::discriminant(&grant.kind) == std::mem::discriminant(&kind) && grant.owner == owner
        };
        let alike = Vec::from_iter(self.all().filter(is_alike));
        ensure!(alike.len() < MOST, "you have {MOST} of these already; `pawl login --revoke` removes some");
        if let TokenKind::Named(name) = &kind {
            ensure!(alike.iter().all(|grant| grant.kind != kind), "you have a token named {name} already");
        }
        let secret = format!("pawl_{:032x}{:032x}", pawl_host::random()?, pawl_host::random()?);
        self.change(|grants| {
            grants.insert(key(&secret), Grant { owner, kind, made: pawl_host::now(), issued: Instant::now() });
        })?;
        Ok(secret)
    }

    pub fn all(&self) -> impl Iterator<Item = &Grant> {
        self.grants.values().filter(|grant| grant.is_valid())
    }

    pub fn find(&self, secret: &str) -> Option<&Grant> {
        self.grants.get(&key(secret)).filter(|grant| grant.is_valid())
    }

    pub fn end(&mut self, secret: &str) -> anyhow::Result<()> {
        self.change(|grants| {
            grants.remove(&key(secret));
        })
    }

    /// Returns whether there was any.
    pub fn revoke(&mut self, is_meant: impl Fn(&Grant) -> bool) -> anyhow::Result<bool> {
        let has_any = self.all().any(&is_meant);
        self.change(|grants| grants.retain(|_, grant| !is_meant(grant)))?;
        Ok(has_any)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn links_and_sessions_run_out_whatever_the_date_and_named_tokens_do_not() {
        for made in [0, pawl_host::now(), pawl_host::now() + 86_400] {
            let is_valid = |kind, age: Time| {
                let grant = Grant { owner: Owner { user: "anna".into(), uid: 7 }, kind, made, issued: Instant::now() };
                grant.is_valid_at(grant.issued + Duration::from_secs(age as u64))
            };
            assert!(is_valid(TokenKind::Link, 0) && !is_valid(TokenKind::Link, LINK_SECONDS));
            assert!(is_valid(TokenKind::Session, LINK_SECONDS) && !is_valid(TokenKind::Session, SESSION_SECONDS));
            assert!(is_valid(TokenKind::Named("ci".into()), 1 << 30));
        }
    }
}
