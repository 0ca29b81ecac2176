//! Pawl's own verbs.

mod check;
mod install;
mod run;
mod up;

use crate::call::{Body, Command};
use crate::daemons;
use crate::layout::{self, NodePlan};
use clap::{Args, Parser, Subcommand};
use pawl_host::home::Home;
use pawl_model::Dialect;
use std::path::PathBuf;

/// A batch system that runs the job scripts of OpenPBS and TORQUE.
#[derive(Parser)]
#[command(name = "pawl", version, after_help = "Each PBS command is a verb too, as in `pawl qstat`.")]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Start a cluster on this machine, or whatever is missing of one
    Up(up::Options),
    /// End the running jobs and stop the cluster; the queue is kept
    Down(Place),
    /// Submit a job, show its output as it comes, and exit with its status
    Run,
    /// Say how a script is read and whether it could run, without submitting it
    Check,
    #[command(hide = true)]
    Server {
        #[command(flatten)]
        place: Place,
        #[arg(long, value_parser = layout::name)]
        name: String,
        #[arg(long)]
        dialect: Dialect,
    },
    #[command(hide = true)]
    Agent {
        #[command(flatten)]
        place: Place,
        #[arg(long, value_parser = node_plan)]
        node: NodePlan,
    },
}

#[derive(Args)]
struct Place {
    /// The cluster's folder [default: $PBS_HOME, else /var/spool/pawl for root and ~/.local/state/pawl for others]
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
}

impl Place {
    fn home(&self) -> anyhow::Result<Home> {
        Ok(Home(std::path::absolute(self.home.clone().unwrap_or_else(|| Home::own().0))?))
    }
}

fn node_plan(text: &str) -> Result<NodePlan, String> {
    text.to_owned().try_into()
}

/// The verbs that take `qsub`'s options.
pub fn find(name: &str) -> Option<Command> {
    match name {
        "run" => Some(Command { manual: &run::MANUAL, body: Body::Online(run::run) }),
        "check" => Some(Command { manual: &check::MANUAL, body: Body::Online(check::run) }),
        _ => None,
    }
}

pub fn run() -> anyhow::Result<i32> {
    match Cli::parse().verb {
        Verb::Up(options) => return up::run(&options),
        Verb::Down(place) => down(&place.home()?)?,
        Verb::Server { place, name, dialect } => pawl_server::run(place.home()?, name.into(), dialect)?,
        Verb::Agent { place, node } => pawl_agent::run(place.home()?, node.name.into(), node.size)?,
        Verb::Run | Verb::Check => anyhow::bail!("the verb must be the first argument"),
    }
    Ok(0)
}

fn down(home: &Home) -> anyhow::Result<()> {
    anyhow::ensure!(home.layout().exists(), "there is no cluster in {}", home.0.display());
    daemons::require_owner(home)?;
    daemons::shut_down(home)
}
