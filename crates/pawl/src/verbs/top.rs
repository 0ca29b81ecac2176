//! `pawl top`: what is fetched, and the plain screen.

mod live;
mod rows;

use crate::columns;
use pawl_client::picture::{self, Picture};
use pawl_client::records::JobRecord;
use pawl_host::home::Home;
use pawl_model::message::{Search, Situation};
use pawl_wire::{Client, ClientError};
use std::io::Write;

/// Of the running jobs, and of the others.
const MOST_JOBS: usize = 500;
/// Of each list on the plain screen.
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
struct Scene {
    #[serde(flatten)]
    picture: Picture,
    jobs: Vec<JobRecord>,
}

impl Scene {
    fn take(client: &mut Client, filter: &Search) -> Result<Self, ClientError> {
        let mut picture = Picture::take(client)?;
        let mut jobs = Vec::new();
        picture.nodes.sort_by_key(|node| !node.is_out());
        for situations in [[Situation::Running, Situation::Suspended], [Situation::Waiting, Situation::Held]] {
            jobs.extend(
                picture::find(
                    client,
                    Search { situations: situations.into(), most: MOST_JOBS, explains: true, ..filter.clone() },
                )?
                .0,
            );
        }
        Ok(Self { picture, jobs })
    }

    fn plain(&self, width: usize) -> Vec<String> {
        let mut lines = rows::summary(&self.picture, width);
        let mut list = |heading: String, count: usize, most: usize, row: &dyn Fn(usize) -> String| {
            lines.extend([String::new(), heading].into_iter().chain((0..count.min(most)).map(row)));
            lines.extend((count > most).then(|| "...".into()));
        };
        let Picture { queues, nodes, .. } = &self.picture;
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
    let scene = Scene::take(&mut client, &filter)?;
    if json {
        return columns::print_json(&scene);
    } else if once || !crate::terminal::is_present() {
        let width =
            rustix::termios::tcgetwinsize(std::io::stdout()).map_or(80, |size| usize::from(size.ws_col).max(80));
        let text: String =
            scene.plain(width).iter().map(|line| format!("{}\n", columns::fit(line, width).trim_end())).collect();
        return Ok(std::io::stdout().write_all(text.as_bytes())?);
    }
    live::run(client, filter, scene)
}
