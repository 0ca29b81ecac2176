use super::{pbs_rdel, pbs_rsub};
use crate::call::{Call, CommandResult};
use pawl_model::message::{Command, Reply, ReservationChange};

pub fn run(call: &mut Call) -> CommandResult {
    let [typed] = &call.operands(1)?[..] else { return Err(call.misuse("")) };
    let name = pbs_rdel::full_id(call, typed)?;
    let change = ReservationChange { name: name.clone(), ..pbs_rsub::changes(call)?.0 };
    match call.change(Command::AlterReservation(Box::new(change)))? {
        Ok(Reply::Reserved { denied: Some(why), .. }) => {
            crate::console::advise(&format!("pbs_ralter: there is no room: {why}"));
            call.console.print(&format!("pbs_ralter: {name} DENIED\n"))
        }
        Ok(_) => call.console.print(&format!(
            "pbs_ralter: {name} {}\n",
            if call.arguments.has("I") { "CONFIRMED" } else { "ALTER REQUESTED" }
        )),
        Err(fault) => Err(call.refusal("", &fault)),
    }
}
