//! The one executable. It takes its role from its name or its first argument.

mod broker;
mod call;
mod columns;
mod console;
mod daemons;
mod display;
mod follow;
mod layout;

mod maui;
mod pbs;
mod submit;
mod task;
mod terminal;
mod verbs;

use std::ffi::OsString;
use std::path::Path;

fn main() {
    let words: Vec<OsString> = std::env::args_os().collect();
    let word = |position: usize| words.get(position).and_then(|word| Path::new(word).file_name()?.to_str());
    let status = if word(0) == Some("pawl-shepherd") {
        console::conclude(pawl_shepherd::run().map(|()| 0))
    } else if word(0) == Some("pawl-errand") {
        console::conclude(pawl_shepherd::errand::run().map(|()| 0))
    } else if word(0) == Some(pawl_wire::broker::NAME) {
        console::conclude(broker::run().map(|()| 0))
    } else if let Some(command) = word(0).and_then(pbs::find) {
        command.run(&words[1..])
    } else if let Some(command) = word(1).and_then(|name| pbs::find(name).or(verbs::find(name))) {
        command.run(&words[2..])
    } else {
        console::conclude(verbs::run())
    };
    std::process::exit(status);
}
