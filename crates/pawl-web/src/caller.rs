//! Acting as the account that a request's token names.

use crate::error::{Answer, Error};
use crate::tokens::{Owner, TokenKind};
use crate::{Web, lock};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use pawl_host::account::Account;
use pawl_wire::Client;
use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use std::sync::Arc;

pub struct TokenHolder {
    pub web: Arc<Web>,
    pub owner: Owner,
    pub secret: String,
}

pub fn unknown() -> Error {
    Error::new(
        StatusCode::UNAUTHORIZED,
        "no valid token: `pawl login` prints a link, and `pawl login --token NAME` a token",
    )
}

impl FromRequestParts<Arc<Web>> for TokenHolder {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, web: &Arc<Web>) -> Answer<Self> {
        let given = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, secret) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(unknown)?;
        let owner = lock(&web.tokens)
            .find(secret.trim())
            .filter(|grant| grant.kind != TokenKind::Link)
            .ok_or_else(unknown)?
            .owner
            .clone();
        Ok(Self { web: web.clone(), owner, secret: secret.trim().into() })
    }
}

/// Takes the account's identity, in this thread alone. The real user stays root, so the account cannot signal or trace it.
fn switch_to(account: &Account) -> anyhow::Result<()> {
    if account.uid.as_raw() != geteuid().as_raw() {
        set_thread_groups(&Vec::from_iter(account.groups()?.iter().map(|gid| Gid::from_raw(gid.as_raw()))))?;
        set_thread_res_gid(None, Gid::from_raw(account.gid.as_raw()), None)?;
        set_thread_res_uid(None, Uid::from_raw(account.uid.as_raw()), None)?;
    }
    Ok(())
}

impl TokenHolder {
    /// Runs `work` as the account, on a thread that ends afterwards. The server and the file system see the account, as they do for its commands.
    pub async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Client, &Account) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        lock(&self.web.tokens).find(&self.secret).ok_or_else(unknown)?;
        let permit = self.web.permits.take(self.owner.uid).await;
        let (sender, result) = tokio::sync::oneshot::channel();
        let owner = self.owner.clone();
        let home = self.web.home.clone();
        let act = move || {
            let account =
                Account::by_uid(owner.uid).ok().filter(|account| account.name == owner.user).ok_or_else(unknown)?;
            switch_to(&account)?;
            work(&mut Client::connect_here(home)?, &account)
        };
        std::thread::Builder::new()
            .spawn(move || {
                let _permit = permit;
                let _ = sender.send(act());
            })
            .map_err(anyhow::Error::from)?;
        result.await.map_err(anyhow::Error::from)?
    }
}
