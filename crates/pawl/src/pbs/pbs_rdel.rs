use crate::call::{Call, CommandResult};
use pawl_dialect::refusal::Complaint;
use pawl_model::id::{JobRef, Part};
use pawl_model::message::Command;

/// `R12` with the server's name.
pub fn full_id(call: &Call, typed: &str) -> Result<String, Complaint> {
    let rest = typed.strip_prefix(['R', 'S', 'M']).unwrap_or(typed);
    let id = JobRef::parse(rest).filter(|id| id.part == Part::Plain).ok_or_else(|| {
        let text = format!(
            "{}: illegally formed reservation identifier: {}",
            call.manual.name,
            pawl_dialect::printable(typed)
        );
        Complaint::new(text, 1).hint("a reservation's id is as in R12 or S12.head")
    })?;
    Ok(format!("{}{}", &typed[..typed.len() - rest.len()], id.in_full(&call.audience.server)))
}

pub fn run(call: &mut Call) -> CommandResult {
    call.local(&call.arguments.value("q").unwrap_or_default())?;
    for typed in call.operands(1)? {
        let result = match full_id(call, &typed) {
            Ok(id) => call.change(Command::DeleteReservation(id.clone()))?.map_err(|fault| call.refusal(&id, &fault)),
            Err(complaint) => Err(complaint),
        };
        if let Err(complaint) = result {
            call.console.fail(complaint);
        }
    }
    Ok(())
}
