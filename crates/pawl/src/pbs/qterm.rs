use crate::call::{Call, CommandResult};
use crate::home::daemons;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_model::message::{Command, Shutdown};

pub fn run(call: &mut Call) -> CommandResult {
    let manner = call.option("t", "quick, delay or immediate", |word| match word {
        "quick" => Some(Shutdown::Quick),
        "delay" => Some(Shutdown::Delay),
        "immediate" => Some(Shutdown::Immediate),
        _ => None,
    })?;
    call.arguments.operands().iter().try_for_each(|server| call.require_server(server))?;
    let home = Home::in_use();
    let stops_agents = call.arguments.has("m");
    let failed = |error: anyhow::Error| Complaint::new(format!("qterm: {error:#}"), 2);
    if stops_agents {
        daemons::require_owner(&home).map_err(failed)?;
    }
    if let Err(fault) = call.change(Command::Shutdown(manner.unwrap_or(Shutdown::Quick)))? {
        return Err(call.refusal(&call.audience.server, &fault).status(2));
    }
    // Wait for the server to exit, so that `pawl up` can follow at once. `-t delay` can take hours, so only `-m` waits for it.
    if stops_agents || manner != Some(Shutdown::Delay) {
        daemons::await_exit(&home.lock());
    }
    if stops_agents { daemons::stop_agents(&home).map_err(failed) } else { Ok(()) }
}
