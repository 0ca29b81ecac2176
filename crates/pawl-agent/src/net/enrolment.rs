//! Asking to join a cluster, or for a new certificate. An agent obeys only the cluster whose certificate it holds, so it
//! takes one only from a server that a token or an admin has named.

use crate::net::dial::{Dialled, Trusted, dial_remote};
use crate::settings::Settings;
use crate::state::identity::Identity;
use anyhow::Context;
use pawl_host::home::Home;
use pawl_model::Name;
use pawl_model::node::Key;
use pawl_wire::agent::Enrolment;
use pawl_wire::keys::ServerCode;
use pawl_wire::net::{self, GREETING_TIME};
use pawl_wire::{Hello, Role, frame};

fn confirmed_server(home: &Home) -> Trusted {
    let code = std::fs::read_to_string(home.confirmed_server()).ok().and_then(|text| text.parse().ok());
    code.map_or(Trusted::Any, Trusted::Code)
}

/// `token` is its authority and its secret. Returns the host's name in the cluster, or else what it waits for.
pub async fn apply(
    own: &mut Identity,
    settings: &Settings,
    servers: Vec<String>,
    token: Option<(Key, String)>,
) -> anyhow::Result<Result<Name, String>> {
    let (authority, token) = token.unzip();
    let trusted = authority.or(own.authority()).map_or_else(|| confirmed_server(&settings.home), Trusted::Authority);
    let unreachable = format!("cannot reach the server at {}", servers.join(" or "));
    let Dialled { mut stream, authority, .. } = dial_remote(servers, own, trusted, false).await.context(unreachable)?;
    let name = &settings.name;
    frame::send(&mut stream, &Hello::new(Role::Applicant { name: name.clone(), token })).await?;
    let enrolment: Enrolment = net::in_time(GREETING_TIME, frame::receive(&mut stream, frame::MEDIUM))
        .await
        .context("the server did not answer")?;
    let approval = format!("a manager runs `pawl approve {name}` on the head; its key begins {:.16}", own.key());
    // The command is not given whole, since the code must come from the head and not from whoever answers here.
    let confirmation = format!(
        "you run the line that `pawl confirm` prints on the head here; the server that answers has the code {}",
        ServerCode::of(authority)
    );
    match enrolment? {
        None if trusted == Trusted::Any => {
            Ok(Err(format!("this host waits until {approval}. It also waits until {confirmation}")))
        }
        None => Ok(Err(format!("this host waits until {approval}"))),
        Some(_) if trusted == Trusted::Any => Ok(Err(format!("this host waits until {confirmation}"))),
        Some((name, certificate)) => {
            own.renew(certificate)?;
            own.store(&settings.folder()).context("cannot store the certificate")?;
            Ok(Ok(name))
        }
    }
}
