//! What the commands, the C libraries and the dashboard share. It uses only the requests that any client may send.

pub mod format;
pub mod listing;
pub mod output;
pub mod overview;
pub mod records;
pub mod report;
pub mod submitter;
pub mod times;

use pawl_model::message::Action;

/// What `qsig -s NAME` means. The server refuses a number that is no signal, job by job as the originals do.
pub fn signalling(name: &str) -> Action {
    let name = name.to_ascii_uppercase();
    match name.strip_prefix("SIG").unwrap_or(&name) {
        "SUSPEND" => Action::Suspend,
        "RESUME" => Action::Resume,
        "NULL" => Action::Signal(0),
        name => Action::Signal(
            name.parse()
                .or(format!("SIG{name}").parse().map(|signal: nix::sys::signal::Signal| signal as i32))
                .unwrap_or(-1),
        ),
    }
}
