//! The Unix socket at which `pawl login` gets its links and tokens. The kernel says who is asking.

use crate::tokens::{Grant, Owner, TokenKind};
use crate::{Web, lock};
use anyhow::{Context, ensure};
use pawl_host::account::Account;
use pawl_host::home::Home;
use pawl_wire::frame;
use pawl_wire::net::GREETING_TIME;
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) const SOCKET: &str = "socket";
/// What `--revoke` takes for every sign-in of a browser.
pub const SESSIONS: &str = "browser";

#[derive(Debug, Serialize, Deserialize)]
pub enum LoginRequest {
    Link,
    Issue(String),
    /// Root gets everyone's tokens.
    List,
    /// Root may name another account.
    Revoke {
        name: String,
        user: Option<String>,
    },
}

fn personal_folder() -> Option<PathBuf> {
    let variable = |name| pawl_host::legacy::variable(name).map(PathBuf::from);
    Some(variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")))?.join("pawl-web"))
}

/// The folder of the socket and the tokens. It is in the cluster's home for the account that owns that, and in the
/// state folder of any other account that runs `pawl web` for itself.
pub(crate) fn own_folder(home: &Home) -> anyhow::Result<PathBuf> {
    let is_own = home.0.metadata().is_ok_and(|found| found.uid() == geteuid().as_raw());
    if is_own { Ok(home.0.join("web")) } else { personal_folder().context("HOME is not set") }
}

/// Returns the lines to print.
pub fn ask(home: &Home, ask: &LoginRequest) -> anyhow::Result<Vec<String>> {
    let folders = own_folder(home).into_iter().chain([home.0.join("web")]);
    let found = folders.into_iter().find_map(|folder| pawl_host::socket::connect(&folder.join(SOCKET)).ok());
    let mut stream = found.context("`pawl web` is not running on this host; start it first")?;
    frame::write(&mut stream, &(pawl_wire::VERSION, ask))?;
    frame::read::<Result<_, String>>(&mut stream, frame::ANY)?.map_err(anyhow::Error::msg)
}

fn name_of(grant: &Grant) -> &str {
    if let TokenKind::Named(name) = &grant.kind { name } else { SESSIONS }
}

fn answer(web: &Web, uid: u32, stream: &mut UnixStream) -> anyhow::Result<Vec<String>> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(GREETING_TIME))?;
    stream.set_write_timeout(Some(GREETING_TIME))?;
    let (version, ask): (u32, LoginRequest) = frame::read(stream, 4096)?;
    ensure!(version == pawl_wire::VERSION, "`pawl web` is of another version; restart it");
    ensure!(
        geteuid().is_root() || geteuid().as_raw() == uid,
        "this `pawl web` is not run by root, so it serves only its own account"
    );
    let owner = Owner { user: Account::by_uid(uid)?.name, uid };
    let mut tokens = lock(&web.tokens);
    Ok(match ask {
        LoginRequest::Link => vec![format!("{}/#/login/{}", web.url, tokens.issue(owner, TokenKind::Link)?)],
        LoginRequest::Issue(name) => {
            ensure!(
                pawl_model::id::is_object_name(&name) && name != SESSIONS,
                "a token's name is up to 64 letters, digits and -_. and not {SESSIONS}"
            );
            vec![tokens.issue(owner, TokenKind::Named(name))?]
        }
        LoginRequest::List => {
            let line = |grant: &Grant| {
                format!("{}  {}  {}", pawl_client::format::date(grant.made), grant.owner.user, name_of(grant))
            };
            let mut lines = Vec::from_iter(
                tokens
                    .all()
                    .filter(|grant| grant.kind != TokenKind::Link && (uid == 0 || grant.owner == owner))
                    .map(line),
            );
            lines.sort();
            lines
        }
        LoginRequest::Revoke { name, user } => {
            let user = user.unwrap_or(owner.user.clone());
            ensure!(uid == 0 || user == owner.user, "only root may revoke the tokens of others");
            ensure!(
                tokens.revoke(|grant| grant.owner.user == user && name_of(grant) == name)?,
                "{user} has no token named {name}"
            );
            Vec::new()
        }
    })
}

pub(crate) async fn serve(web: Arc<Web>, listener: tokio::net::UnixListener) {
    loop {
        let accepted =
            listener.accept().await.and_then(|(stream, _)| Ok((stream.peer_cred()?.uid(), stream.into_std()?)));
        let Ok((uid, mut stream)) = accepted else {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            continue;
        };
        let web = web.clone();
        tokio::spawn(async move {
            let _permit = web.permits.take(uid).await;
            let reply = move || {
                let lines = answer(&web, uid, &mut stream).map_err(|error| format!("{error:#}"));
                frame::write(&mut stream, &lines)
            };
            tokio::task::spawn_blocking(reply).await
        });
    }
}
