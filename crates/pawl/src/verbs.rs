//! Pawl's own verbs.

mod check;
mod doctor;
mod hosts;
mod install;
pub mod join;
mod logs;
mod run;
mod shell;
mod simulate;
pub mod up;
mod upkeep;
mod why;

use crate::call::{Body, Command};
use crate::daemons;
use crate::layout::{Layout, NodePlan};
use anyhow::Context;
use clap::{Args, Parser, Subcommand};
use pawl_host::home::Home;
use pawl_model::id::{JobId, JobRef, Part};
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
    Up {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: up::Options,
    },
    /// End the running jobs and stop the cluster; the queue is kept
    Down(Place),
    /// Submit a job, show its output as it comes, and exit with its status
    Run,
    /// Say how a script is read and whether it could run, without submitting it
    Check,
    /// Say what a job waits for and what would help, or why it ended
    Why(why::Options),
    /// Replay a workload through the scheduler, to compare policies or ask "what if?"
    Simulate(simulate::Options),
    /// Show a job's output and errors
    Logs(logs::Options),
    /// Open a shell inside a running job
    Shell(shell::Options),
    /// Make this machine a node or a submit host of a cluster
    Join {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        options: join::Options,
    },
    /// Print a line with which a host can join
    Token(hosts::Token),
    /// Let in a host that asks to join without a token
    Approve(hosts::Approve),
    /// List the cluster's hosts, and those that wait for approval
    Hosts(hosts::Hosts),
    /// Check this host and its way to the server, and say how to mend each fault
    Doctor(doctor::Options),
    /// Write one state of the cluster to a file, while it runs or not
    Backup(upkeep::Backup),
    /// Put a backup in place of the database; no job number is used again
    Restore(upkeep::Restore),
    /// Say where the cluster is kept, or move it between SQLite and PostgreSQL
    Database(upkeep::Database),
    #[command(hide = true)]
    Server(Place),
    #[command(hide = true)]
    Agent {
        #[command(flatten)]
        place: Place,
        name: String,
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

fn job_id(text: &str) -> Result<JobId, &'static str> {
    JobRef::parse(text)
        .filter(|job| !matches!(job.part, Part::Elements(_)))
        .map(|job| job.id())
        .ok_or("expected one job, as in 12, 12.head or 12[3]")
}

fn layout_of(home: &Home) -> anyhow::Result<Layout> {
    Layout::read(home)?.with_context(|| format!("there is no cluster in {}", home.0.display()))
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
        Verb::Up { place, options } => return up::run(&place.home()?, &options),
        Verb::Down(place) => down(&place.home()?)?,
        Verb::Why(options) => why::run(options)?,
        Verb::Simulate(options) => simulate::run(options)?,
        Verb::Logs(options) => logs::run(options)?,
        Verb::Shell(options) => return shell::run(options),
        Verb::Join { place, options } => return join::run(&place.home()?, options),
        Verb::Token(options) => hosts::token(options)?,
        Verb::Approve(options) => hosts::approve(options)?,
        Verb::Hosts(options) => hosts::hosts(options)?,
        Verb::Doctor(options) => return doctor::run(options),
        Verb::Server(place) => {
            let Layout { name, dialect, listen, is_shared, .. } = layout_of(&place.home()?)?;
            pawl_server::run(pawl_server::Settings {
                home: place.home()?,
                name: name.into(),
                dialect,
                listen,
                is_shared,
            })?;
        }
        Verb::Backup(options) => upkeep::back_up(options)?,
        Verb::Restore(options) => upkeep::restore(options)?,
        Verb::Database(options) => upkeep::database(options)?,
        Verb::Agent { place, name } => {
            let home = place.home()?;
            let settings = layout_of(&home)?.agents(&home).into_iter().find(|agent| *agent.name == *name);
            pawl_agent::run(settings.with_context(|| format!("the home has no agent named {name}"))?)?;
        }
        Verb::Run | Verb::Check => anyhow::bail!("the verb must be the first argument"),
    }
    Ok(0)
}

fn down(home: &Home) -> anyhow::Result<()> {
    layout_of(home)?;
    daemons::require_owner(home)?;
    daemons::shut_down(home)
}
