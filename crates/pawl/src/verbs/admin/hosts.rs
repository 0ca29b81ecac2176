//! `pawl token`, `pawl approve` and `pawl hosts`.

use anyhow::Context;
use pawl_host::home::Home;
use pawl_model::message::{Command, Query, Reply};
use pawl_model::node::{Membership, MembershipChange, Roles, Unavailability};

use pawl_wire::agent::SERVER_PORT;
use pawl_wire::{Client, keys};
use serde_json::json;
use std::collections::HashSet;
use std::io::Write;
use std::net::SocketAddr;

pub const DAY: u64 = 86_400;

#[derive(clap::Args)]
pub struct Token {
    /// The host's roles, separated by commas. node: it runs jobs. submit: users and operators can run commands
    /// from it. admin: managers and root can too
    #[arg(long, default_value = "node")]
    role: Roles,
    /// How long the token can be used
    #[arg(long, value_name = "[[HH:]MM:]SS", default_value = "24:00:00", value_parser = crate::verbs::duration)]
    valid: u64,
    /// Let any number of hosts use the token, as when it goes into a node image
    #[arg(long)]
    reusable: bool,
    /// Cancel every token that is still valid, and make no new one; hosts that have joined stay
    #[arg(long, conflicts_with_all = ["role", "valid", "reusable", "json"])]
    revoke: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Approve {
    /// A host that `pawl hosts` lists as waiting
    name: String,
    /// The beginning of its key, as the host itself has printed it
    #[arg(long, default_value = "", hide_default_value = true)]
    key: String,
    /// The host's roles, as for `pawl token`
    #[arg(long, default_value = "node")]
    role: Roles,
}

#[derive(clap::Args)]
pub struct Hosts {
    /// Revoke this host's key, and delete its node if it has one
    #[arg(long, value_name = "NAME")]
    remove: Option<String>,
    /// Print the list as JSON
    #[arg(long, conflicts_with = "remove")]
    json: bool,
}

pub fn membership(client: &mut Client) -> anyhow::Result<Membership> {
    let Reply::Membership(found) = client.read(Query::Membership)? else {
        anyhow::bail!("the server did not list its hosts")
    };
    Ok(*found)
}

pub fn server_code(client: &mut Client) -> anyhow::Result<keys::ServerCode> {
    Ok(keys::ServerCode::of(membership(client)?.authority))
}

fn change_membership(change: MembershipChange) -> anyhow::Result<()> {
    Ok(Client::connect(Home::in_use())?.change(Command::ChangeMembership(change)).map(drop)?)
}

/// The two arguments of `pawl join`.
pub struct JoinArguments {
    servers: String,
    token: String,
}

/// Makes a token. The server is given only the digest of its secret.
pub fn invite(client: &mut Client, roles: Roles, seconds: u64, is_reusable: bool) -> anyhow::Result<JoinArguments> {
    let Membership { authority, addresses, port, heads, .. } = membership(client)?;
    let port = port.context("the server is not networked; start it with `pawl up --listen`")?;
    let secret = format!("{:032x}", pawl_host::random()?);
    client.change(Command::ChangeMembership(MembershipChange::Invite {
        digest: keys::digest(secret.as_bytes()),
        roles,
        seconds,
        is_reusable,
    }))?;
    // The head's addresses are listed after its name, since the head's name may not resolve on a node, or only to the node itself.
    let name = &client.welcome.head;
    let is_default_port = port == SERVER_PORT;
    let named = if is_default_port { name.to_string() } else { format!("{name}:{port}") };
    let numbered = addresses
        .iter()
        .map(|address| if is_default_port { address.to_string() } else { SocketAddr::new(*address, port).to_string() });
    let others = heads.into_iter().filter(|head| head.name != *name).flat_map(|head| head.addresses);
    let servers = [named].into_iter().chain(numbered).chain(others).collect::<Vec<_>>().join(",");
    Ok(JoinArguments { servers, token: format!("{authority}.{secret}") })
}

pub fn join_line(JoinArguments { servers, token }: &JoinArguments) -> String {
    if servers.contains('[') {
        format!("pawl join '{servers}' {token}")
    } else {
        format!("pawl join {servers} {token}")
    }
}

pub fn token(options: Token) -> anyhow::Result<()> {
    if options.revoke {
        return change_membership(MembershipChange::RevokeInvitations);
    }
    let invitation = invite(&mut Client::connect(Home::in_use())?, options.role, options.valid, options.reusable)?;
    let line = join_line(&invitation);
    let text = if options.json {
        json!({"servers": invitation.servers, "token": invitation.token, "line": line}).to_string()
    } else {
        line
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

pub fn approve(Approve { name, key, role }: Approve) -> anyhow::Result<()> {
    let mut client = Client::connect(Home::in_use())?;
    client.change(Command::ChangeMembership(MembershipChange::Approve { name, key, roles: role }))?;
    let code = server_code(&mut client)?;
    crate::console::advise(&format!(
        "The host joins once it has confirmed this server. Run there: pawl confirm {code}"
    ));
    Ok(())
}

/// One row of `pawl hosts`.
#[derive(serde::Serialize)]
struct HostRow {
    name: pawl_model::Name,
    roles: String,
    state: &'static str,
    key: String,
    address: Option<std::net::IpAddr>,
}

pub fn hosts(options: Hosts) -> anyhow::Result<()> {
    if let Some(name) = options.remove {
        return change_membership(MembershipChange::Dismiss(name));
    }
    let mut client = Client::connect(Home::in_use())?;
    let Membership { peers, applicants, .. } = membership(&mut client)?;
    let nodes = client.nodes()?.into_iter().map(|view| view.node);
    let outdated: HashSet<_> =
        nodes.filter(|node| node.state.has(Unavailability::AgentVersion)).map(|node| node.name.clone()).collect();
    let joined = peers.into_iter().map(|peer| {
        let roles = if peer.is_local || peer.is_head { "head".into() } else { peer.roles.to_string() };
        let state = if peer.is_connected {
            "connected"
        } else if outdated.contains(&peer.name) {
            "outdated"
        } else {
            "away"
        };
        let address = peer.contact.addresses.first().copied();
        HostRow { name: peer.name, roles, state, key: peer.contact.key.to_string(), address }
    });
    let waiting = applicants.into_iter().map(|host| HostRow {
        name: host.name,
        roles: String::new(),
        state: "waiting",
        key: host.key.to_string(),
        address: Some(host.address),
    });
    let rows: Vec<HostRow> = joined.chain(waiting).collect();
    if options.json {
        return crate::console::table::print_json(&rows);
    }
    let mut out = std::io::stdout().lock();
    writeln!(out, "{:20} {:12} {:10} {:17} Address", "Host", "Roles", "State", "Key")?;
    for HostRow { name, roles, state, key, address } in rows {
        let roles = if roles.is_empty() { "--" } else { &roles };
        let address = address.map_or("--".into(), |address| address.to_string());
        let advice = match state {
            "waiting" => format!("  (pawl approve {name})"),
            "outdated" => "  (it takes no jobs until its agent has the server's version)".into(),
            _ => String::new(),
        };
        writeln!(out, "{name:20} {roles:12} {state:10} {key:17.16} {address}{advice}")?;
    }
    Ok(())
}
