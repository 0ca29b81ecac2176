use super::act;
use crate::call::{Call, Outcome};
use nix::sys::signal::Signal;
use pawl_model::request::Action;

pub fn run(call: &mut Call) -> Outcome {
    let name = call.arguments.value("s").unwrap_or("TERM".into()).to_ascii_uppercase();
    let action = match name.strip_prefix("SIG").unwrap_or(&name) {
        "SUSPEND" => Action::Suspend,
        "RESUME" => Action::Resume,
        "NULL" => Action::Signal(0),
        // The server refuses a number that is no signal, job by job as the originals do.
        name => Action::Signal(
            name.parse().or(format!("SIG{name}").parse().map(|signal: Signal| signal as i32)).unwrap_or(-1),
        ),
    };
    act::on_jobs(call, &call.operands(1)?, None, action)
}
