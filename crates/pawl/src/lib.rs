//! The commands: PBS's, Maui's and Pawl's own verbs.

mod call;
mod console;
mod home;
mod job;
pub mod lean_qsub;
mod maui;
mod pbs;
mod task;
mod verbs;

use std::ffi::OsString;
use std::path::Path;

/// A command that has a link of its own name.
fn find(name: &str) -> Option<call::EntryPoint> {
    pbs::find(name).or_else(|| maui::find(name)).or_else(|| verbs::find_daemon(name))
}

/// Runs the command or the daemon that the executable's name or first argument selects. Returns the exit status.
pub fn run() -> i32 {
    let words: Vec<OsString> = std::env::args_os().collect();
    let word = |position: usize| words.get(position).and_then(|word| Path::new(word).file_name()?.to_str());
    if word(0) == Some("pawl-shepherd") {
        console::exit_status_of(pawl_shepherd::run().map(|()| 0))
    } else if word(0) == Some(pawl_agent::gpu_monitor::NAME) {
        console::exit_status_of(pawl_agent::gpu_monitor::run().map(|()| 0))
    } else if word(0) == Some("pawl-file-server") {
        console::exit_status_of(pawl_shepherd::file_server::run().map(|()| 0))
    } else if word(0) == Some(pawl_shepherd::leftovers::NAME) {
        console::exit_status_of(pawl_shepherd::leftovers::run().map(|()| 0))
    } else if word(0) == Some(pawl_server::sendmail::NAME) {
        console::exit_status_of(pawl_server::sendmail::run().map(|()| 0))
    } else if word(0) == Some(pawl_wire::broker::NAME) {
        console::exit_status_of(task::broker::run().map(|()| 0))
    } else if word(0) == Some(pawl_shepherd::LAUNCHER) && word(1).is_some_and(pawl_shepherd::rank::is_flag) {
        console::exit_status_of(pawl_shepherd::rank::run().map(|()| 0))
    } else if let Some(command) = word(0).and_then(find) {
        command.run(&words[1..])
    } else if let Some(command) = word(1).and_then(|name| find(name).or(verbs::find(name))) {
        command.run(&words[2..])
    } else {
        console::exit_status_of(verbs::run())
    }
}
