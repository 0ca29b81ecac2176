//! What the commands, the C libraries and the dashboard share. It uses only the requests that any client may send.

pub mod format;
pub mod listing;
pub mod output;
pub mod overview;
pub mod records;
pub mod release;
pub mod report;
pub mod submitter;
pub mod times;

use nix::libc;
use nix::sys::signal::Signal;
use pawl_model::message::Action;

/// What `qsig -s NAME` means. The server refuses a number that is no signal, job by job as the originals do.
pub fn signalling(name: &str) -> Action {
    let name = name.to_ascii_uppercase();
    match name.strip_prefix("SIG").unwrap_or(&name) {
        "SUSPEND" => Action::Suspend,
        "RESUME" => Action::Resume,
        "ADMIN-SUSPEND" => Action::AdminSuspend,
        "ADMIN-RESUME" => Action::AdminResume,
        name => Action::Signal(signal_number(name).unwrap_or(-1)),
    }
}

/// For a number, or a name without its `SIG`.
fn signal_number(name: &str) -> Option<i32> {
    let first = libc::SIGRTMIN();
    let last = libc::SIGRTMAX();
    let offset = |text: &str| text.parse::<u8>().ok().map(i32::from).filter(|offset| *offset <= last - first);
    if let Some(text) = name.strip_prefix("RTMIN+") {
        return Some(first + offset(text)?);
    }
    if let Some(text) = name.strip_prefix("RTMAX-") {
        return Some(last - offset(text)?);
    }
    match name {
        "NULL" => Some(0),
        "IOT" => Some(libc::SIGABRT),
        "CLD" => Some(libc::SIGCHLD),
        "POLL" => Some(libc::SIGIO),
        "RTMIN" => Some(first),
        "RTMAX" => Some(last),
        _ => name.parse().ok().or(format!("SIG{name}").parse::<Signal>().ok().map(|signal| signal as i32)),
    }
}
