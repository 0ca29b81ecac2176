use super::{pbs_rdel, pbs_rsub};
use crate::call::{Call, CommandResult};
use pawl_model::message::{Command, Reply, ReservationChange};

pub fn run(call: &mut Call) -> CommandResult {
    let [typed] = &call.operands(1)?[..] else { return Err(call.misuse("")) };
    let name = pbs_rdel::full_id(call, typed).map_err(|complaint| complaint.status(2))?;
    let change = ReservationChange { name: name.clone(), ..pbs_rsub::changes(call)?.0 };
    let is_awaited = call.arguments.has("I");
    let requested = format!("pbs_ralter: {name} ALTER REQUESTED\n");
    match call.change(Command::AlterReservation(Box::new(change)))? {
        Ok(Reply::Reserved { denied: Some(why), .. }) => {
            crate::console::advise(&format!("pbs_ralter: there is no room: {why}"));
            // Unless it is told to wait, OpenPBS prints only the first line, and so hides the denial.
            let first = if is_awaited { "" } else { requested.as_str() };
            call.console.print(&format!("{first}pbs_ralter: {name} DENIED\n"))
        }
        Ok(_) if is_awaited => call.console.print(&format!("pbs_ralter: {name} CONFIRMED\n")),
        Ok(_) => call.console.print(&requested),
        Err(fault) => Err(call.refusal("", &fault)),
    }
}
