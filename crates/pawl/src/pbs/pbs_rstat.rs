use super::pbs_rdel::full_id;
use crate::call::{Call, CommandResult};
use pawl_dialect::table::reservations;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobRef;
use pawl_model::message::ReservationView;

pub fn run(call: &mut Call) -> CommandResult {
    let all = call.reservations()?;
    let operands = call.arguments.operands();
    let mut chosen: Vec<&ReservationView> = if operands.is_empty() { all.iter().collect() } else { Vec::new() };
    for typed in operands {
        let found = full_id(call, &typed).and_then(|id| {
            let named =
                JobRef::parse(id.trim_start_matches(['R', 'S', 'M'])).filter(|id| id.is_for(&call.audience.server));
            let view = named.and_then(|id| all.iter().find(|view| view.reservation.number == id.number));
            view.ok_or_else(|| {
                call.refusal("", &Fault::new(Cause::UnknownReservation, format!("there is no reservation {id}")))
            })
        });
        match found {
            Ok(view) => chosen.push(view),
            Err(complaint) => call.console.fail(complaint),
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
