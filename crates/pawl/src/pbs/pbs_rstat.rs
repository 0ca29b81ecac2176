use super::pbs_rdel::full_id;
use crate::call::{Call, CommandResult};
use crate::console::say;
use pawl_dialect::table::reservations;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobRef;
use pawl_model::message::ReservationView;

pub fn run(call: &mut Call) -> CommandResult {
    let all = call.reservations()?;
    let operands = call.arguments.operands();
    let mut chosen: Vec<&ReservationView> = if operands.is_empty() { all.iter().collect() } else { Vec::new() };
    for typed in operands {
        let id = match full_id(call, &typed) {
            Ok(id) => id,
            Err(complaint) => {
                call.console.fail(complaint);
                continue;
            }
        };
        let named = JobRef::parse(id.trim_start_matches(['R', 'S', 'M'])).filter(|id| id.is_for(&call.audience.server));
        match named.and_then(|id| all.iter().find(|view| view.reservation.number == id.number)) {
            Some(view) => chosen.push(view),
            // As in OpenPBS, one that is gone is reported but is no failure.
            None => say(&call.refusal("", &Fault::new(Cause::UnknownReservation, format!("there is no {id}"))).text),
        }
    }
    let form = call.arguments.given.iter().rev().find_map(|given| given.option).map_or("S", |option| option.key);
    if form == "S" && !chosen.is_empty() {
        call.console.print(reservations::HEADER)?;
    }
    chosen.into_iter().try_for_each(|view| {
        call.console.print(&match form {
            "S" => reservations::row(view, &call.audience),
            "B" => format!("Resv ID: {}\n", view.reservation.full_id(&call.audience.server)),
            _ => reservations::full(view, &call.audience),
        })
    })
}
