//! Pawl's own verbs.

mod admin;
mod input;
mod jobs;
mod simulate;
mod top;
mod web;

use crate::call::{Body, EntryPoint};
use crate::home::daemons;
use crate::home::layout::{Layout, NodeSpec};
use admin::{confirm, database, doctor, hosts, import, install, join, pbs_mom, pbs_server, service, up};
use anyhow::Context;
use clap::{Args, Parser, Subcommand};
use jobs::{check, history, logs, report, retry, run, shell, wait, why};
use pawl_dialect::manuals;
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
    /// Start a cluster on this machine, or those of its daemons that are not running
    Up {
        #[command(flatten)]
        place: HomeOption,
        #[command(flatten)]
        options: up::Options,
    },
    /// End the running jobs and stop the cluster; the queue is kept
    Down(HomeOption),
    /// Submit a job, show its output as it comes, and exit with its status
    Run,
    /// Say how a script is read and whether it could run, without submitting it
    Check,
    /// Say what a job waits for and what would help, or why it ended
    Why(why::Options),
    /// Watch the nodes, queues and jobs
    Top(top::Options),
    /// Search the ended jobs
    History(history::Options),
    /// Compare what a job asked for with what it used, or sum usage by user, project or queue
    Report(report::Options),
    /// Wait until jobs have ended; the status is 0 only if all succeeded
    Wait(wait::Options),
    /// Submit an ended job again, or the failed elements of an array
    Retry(retry::Options),
    /// Replay a workload through the scheduler, to compare policies or ask "what if?"
    Simulate(simulate::Options),
    /// Show a job's output and errors
    Logs(logs::Options),
    /// Open a shell inside a running job
    Shell(shell::Options),
    /// Make this machine a node or a submit host of a cluster
    Join {
        #[command(flatten)]
        place: HomeOption,
        #[command(flatten)]
        options: join::Options,
    },
    /// Print a `pawl join` command, with a token, to run on a new host
    Token(hosts::Token),
    /// Approve a host that has asked to join without a token
    Approve(hosts::Approve),
    /// Confirm the server of a host that joins without a token, by the code that the head prints
    Confirm {
        #[command(flatten)]
        place: HomeOption,
        #[command(flatten)]
        options: confirm::Options,
    },
    /// List the cluster's hosts, and those that wait for approval
    Hosts(hosts::Hosts),
    /// Check this host and its connection to the server, and say how to fix each fault
    Doctor(doctor::Options),
    /// Write a consistent copy of the database to a file; the server may keep running
    Backup(database::Backup),
    /// Replace the database with a backup; no job number is used again
    Restore(database::Restore),
    /// Show which database holds the cluster, or move it between SQLite and PostgreSQL
    Database(database::Database),
    /// Import the settings and the history of an OpenPBS or TORQUE site
    Import(import::Options),
    /// Serve the dashboard, the REST API and the metrics
    Web(web::Serve),
    /// Print a link that signs you in to the dashboard, or manage your tokens for the API
    Login(web::Login),
    /// Keep the server or the agent running, for systemd
    #[command(hide = true)]
    Service { part: service::Daemon },
    /// Write the links, manual pages and completions of a package below a folder
    #[command(hide = true)]
    PackageFiles { root: PathBuf },
    #[command(hide = true)]
    Server(HomeOption),
    #[command(hide = true)]
    Agent {
        #[command(flatten)]
        place: HomeOption,
        name: String,
    },
}

#[derive(Args)]
struct HomeOption {
    /// The cluster's folder [default: $PBS_HOME, else /var/spool/pawl for root and ~/.local/state/pawl for others]
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
}

impl HomeOption {
    fn home(&self) -> anyhow::Result<Home> {
        Ok(Home(std::path::absolute(self.home.clone().unwrap_or_else(|| Home::own().0))?))
    }
}

fn node_spec(text: &str) -> Result<NodeSpec, String> {
    text.to_owned().try_into()
}

fn job_id(text: &str) -> Result<JobId, &'static str> {
    JobRef::parse(text)
        .filter(|job| !matches!(job.part, Part::Elements(_)))
        .map(|job| job.id())
        .ok_or("expected one job, as in 12, 12.head or 12[3]")
}

fn duration(text: &str) -> Result<u64, String> {
    pawl_model::value::parse_duration(text)
        .ok_or_else(|| format!("expected {}", pawl_model::value::Kind::Duration.expected()))
}

fn layout_of(home: &Home) -> anyhow::Result<Layout> {
    Layout::read(home)?.with_context(|| {
        let elsewhere = home.usual_home_elsewhere().map(|elsewhere| format!("; {elsewhere}")).unwrap_or_default();
        format!("there is no cluster in {}{elsewhere}", home.0.display())
    })
}

/// The verbs that take `qsub`'s options.
pub fn find(name: &str) -> Option<EntryPoint> {
    match name {
        "run" => Some(EntryPoint { manual: &run::MANUAL, body: Body::Online(run::run) }),
        "check" => Some(EntryPoint { manual: &check::MANUAL, body: Body::Online(check::run) }),
        _ => None,
    }
}

/// The commands that start PBS's daemons.
pub fn find_daemon(name: &str) -> Option<EntryPoint> {
    let body = match name {
        "pbs_comm" | "pbs_sched" | "trqauthd" => pbs_server::not_needed,
        "pbs_mom" => pbs_mom::run,
        "pbs_server" => pbs_server::run,
        _ => return None,
    };
    let manual = manuals::ALL.iter().find(|manual| manual.name == name)?;
    Some(EntryPoint { manual, body: Body::Offline(body) })
}

pub fn run() -> anyhow::Result<i32> {
    match Cli::parse().verb {
        Verb::Up { place, options } => return up::run(&place.home()?, &options),
        Verb::Down(place) => down(&place.home()?)?,
        Verb::Top(options) => top::run(options)?,
        Verb::History(options) => history::run(options)?,
        Verb::Report(options) => report::run(options)?,
        Verb::Wait(options) => return wait::run(options),
        Verb::Retry(options) => retry::run(options)?,
        Verb::Why(options) => why::run(options)?,
        Verb::Simulate(options) => simulate::run(options)?,
        Verb::Logs(options) => logs::run(options)?,
        Verb::Shell(options) => return shell::run(options),
        Verb::Join { place, options } => return join::run(&place.home()?, options),
        Verb::Token(options) => hosts::token(options)?,
        Verb::Approve(options) => hosts::approve(options)?,
        Verb::Confirm { place, options } => confirm::run(&place.home()?, options)?,
        Verb::Hosts(options) => hosts::hosts(options)?,
        Verb::Doctor(options) => return doctor::run(options),
        Verb::Server(place) => {
            let Layout { name, dialect, listen, is_shared, .. } = layout_of(&place.home()?)?;
            pawl_server::run(pawl_server::Settings {
                home: place.home()?,
                notices: import::notices(&place.home()?, &name),
                name: name.into(),
                dialect,
                listen,
                is_shared,
            })?;
        }
        Verb::Import(options) => import::run(options)?,
        Verb::Web(options) => web::serve(options)?,
        Verb::Login(options) => web::login(options)?,
        Verb::Service { part } => service::run(part)?,
        Verb::PackageFiles { root } => install::write_package_files(&root)?,
        Verb::Backup(options) => database::back_up(options)?,
        Verb::Restore(options) => database::restore(options)?,
        Verb::Database(options) => database::database(options)?,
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
