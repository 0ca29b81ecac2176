//! `pawl shell`.

use crate::task::session::{self, Session};
use crate::task::terminal;
use crate::task::x11::XDisplay;
use anyhow::Context;
use pawl_model::id::JobId;
use pawl_wire::channel::{Task, TaskCommand};
use std::ffi::OsString;

#[derive(clap::Args)]
pub struct Options {
    /// A running job of your own
    #[arg(value_parser = crate::verbs::job_id)]
    job: JobId,
    /// One of its nodes [default: the first]
    #[arg(long)]
    node: Option<String>,
    /// Show its X windows on $DISPLAY
    #[arg(short = 'X')]
    forwards_x: bool,
    /// Run this in place of a shell
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(Options { job, node, forwards_x, command }: Options) -> anyhow::Result<i32> {
    let screen = forwards_x.then(|| XDisplay::find(None).context("-X needs DISPLAY")).transpose()?;
    let node = node.map(Into::into);
    let task = Task { forwards_x, ..Task::new(TaskCommand::Login(command.into_iter().map(session::bytes).collect())) };
    let ended = session::fresh_number().and_then(|number| {
        if terminal::is_present() {
            return terminal::attach(job, node, number, task, screen);
        }
        let session = Session::open(job, node, number, task);
        session.pass_input(std::io::stdin());
        let display = screen.map(|screen| screen.serve(&session.channel));
        session.finish(display)
    });
    ended.map(session::shell_status).map_err(anyhow::Error::msg)
}
