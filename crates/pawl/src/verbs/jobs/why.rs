//! `pawl why`.

use pawl_dialect::{printable, why};
use pawl_host::home::Home;
use pawl_model::id::JobId;
use pawl_wire::Client;
use std::io::Write;

#[derive(clap::Args)]
pub struct Options {
    /// A waiting, running or ended job
    #[arg(value_parser = crate::verbs::job_id)]
    job: JobId,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let mut client = Client::connect(Home::in_use())?;
    let found = client.why(options.job)?;
    let mut out = std::io::stdout().lock();
    let server = &client.welcome.server;
    if options.json {
        return Ok(writeln!(out, "{:#}", why::json(&found, server))?);
    }
    for line in why::lines(&found, server, pawl_host::now()) {
        writeln!(out, "{}", printable(&line))?;
    }
    Ok(())
}
