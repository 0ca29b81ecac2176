//! `pawl top`: what is fetched, and the plain screen.

mod live;
mod rows;

use crate::console::table;
use pawl_client::overview::{self, Overview};
use pawl_client::records::JobRecord;
use pawl_host::home::Home;
use pawl_model::message::{Search, Situation};
use pawl_wire::{Client, ClientError};
use std::io::Write;

/// How many running jobs are fetched, and how many waiting or held ones.
const MOST_JOBS: usize = 500;
/// The rows of each list with `--once`.
const PLAIN_ROWS: usize = 12;

#[derive(clap::Args)]
pub struct Options {
    /// Print one plain screen, as is done when there is no terminal
    #[arg(long)]
    once: bool,
    /// Print the same as JSON, with every node
    #[arg(long)]
    json: bool,
    /// List only this user's jobs
    #[arg(short, long)]
    user: Option<String>,
    /// List only this queue's jobs
    #[arg(short, long)]
    queue: Option<String>,
}

#[derive(Default, serde::Serialize)]
struct Snapshot {
    #[serde(flatten)]
    overview: Overview,
    jobs: Vec<JobRecord>,
}

impl Snapshot {
    fn take(client: &mut Client, filter: &Search) -> Result<Self, ClientError> {
        let mut overview = Overview::take(client)?;
        let mut jobs = Vec::new();
        overview.nodes.sort_by_key(|node| !node.is_out());
        for situations in [[Situation::Running, Situation::Suspended], [Situation::Waiting, Situation::Held]] {
            jobs.extend(
                overview::find(
                    client,
                    Search { situations: situations.into(), most: MOST_JOBS, explains: true, ..filter.clone() },
                )?
                .0,
            );
        }
        Ok(Self { overview, jobs })
    }

    fn plain(&self, width: usize) -> Vec<String> {
        let mut lines = rows::summary(&self.overview, width);
        let mut list = |heading: String, count: usize, most: usize, row: &dyn Fn(usize) -> String| {
            lines.extend([String::new(), heading].into_iter().chain((0..count.min(most)).map(row)));
            if count > most {
                lines.push("...".into());
            }
        };
        let Overview { queues, nodes, .. } = &self.overview;
        let jobs = &self.jobs;
        list(rows::queue_heading(width), queues.len(), PLAIN_ROWS, &|at| rows::queue(&queues[at], width));
        list(rows::node_heading(width), nodes.len(), PLAIN_ROWS, &|at| rows::node(&nodes[at], width));
        // Many running jobs must not hide all that wait.
        let running = jobs.partition_point(|job| matches!(job.state, "running" | "suspended"));
        let hidden = running
            .saturating_sub(PLAIN_ROWS)
            .min((jobs.len() - running).min(PLAIN_ROWS) + running.saturating_sub(2 * PLAIN_ROWS));
        let job = |at| rows::job(&jobs[if at < running - hidden { at } else { at + hidden }], width);
        list(rows::job_heading(width), jobs.len(), 2 * PLAIN_ROWS, &job);
        lines
    }
}

pub fn run(Options { once, json, user, queue }: Options) -> anyhow::Result<()> {
    let mut client = Client::connect(Home::in_use())?;
    let filter = Search { user, queue, ..Search::default() };
    let snapshot = Snapshot::take(&mut client, &filter)?;
    if json {
        return table::print_json(&snapshot);
    } else if once || !crate::task::terminal::is_present() {
        let width =
            rustix::termios::tcgetwinsize(std::io::stdout()).map_or(80, |size| usize::from(size.ws_col).max(80));
        let text: String =
            snapshot.plain(width).iter().map(|line| format!("{}\n", table::fit(line, width).trim_end())).collect();
        return Ok(std::io::stdout().write_all(text.as_bytes())?);
    }
    live::run(client, filter, snapshot)
}
