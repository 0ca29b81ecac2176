//! `pawl confirm`, by which a host that has no token comes to trust its server.

use super::{hosts, up};
use crate::home::layout::Layout;
use anyhow::{Context, ensure};
use pawl_host::home::{Home, replace_file};
use pawl_wire::Client;
use pawl_wire::keys::ServerCode;
use std::io::Write;

#[derive(clap::Args)]
pub struct Options {
    /// The cluster's code, as the head prints it. Without one, print the command to run on a new host
    code: Option<ServerCode>,
    /// Print the code as JSON
    #[arg(long, conflicts_with = "code")]
    json: bool,
}

pub fn run(home: &Home, options: Options) -> anyhow::Result<()> {
    let Some(code) = options.code else {
        let is_joining = Layout::read(home)?.is_some_and(|layout| !layout.servers.is_empty());
        ensure!(!is_joining, "run this on the head, and then run here the line that it prints");
        let code = hosts::server_code(&mut Client::connect_here(home.clone())?)?;
        let line = format!("pawl confirm {code}");
        let text =
            if options.json { serde_json::json!({"code": code.to_string(), "line": line}).to_string() } else { line };
        return Ok(writeln!(std::io::stdout(), "{text}")?);
    };
    let _lock = up::prepare(home)?;
    let layout = Layout::read(home)?;
    ensure!(
        layout.as_ref().is_none_or(|layout| !layout.servers.is_empty()),
        "{} is the home of a head; run this on the host that is to join it",
        home.0.display()
    );
    let file = home.confirmed_server();
    replace_file(&file, format!("{code}\n").as_bytes(), 0o644)
        .with_context(|| format!("cannot write {}", file.display()))?;
    // The code may be given before the agent has ever run, or while the head is down.
    let agent = layout.and_then(|layout| layout.agents(home).pop());
    if let Some(found) = agent.and_then(|agent| pawl_agent::code_of_server(&agent).ok()) {
        ensure!(
            found == code,
            "the server that answers has another code, so this host will not join it; check the code and the server's name"
        );
    }
    Ok(())
}
