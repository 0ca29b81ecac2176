//! `qenable`, `qdisable`, `qstart` and `qstop`.

use crate::call::{Call, CommandResult};
use pawl_model::attribute::{Edit, Object};
use pawl_model::message::{Command, Verb};

pub fn run(call: &mut Call) -> CommandResult {
    let attribute = if matches!(call.manual.name, "qenable" | "qdisable") { "enabled" } else { "started" };
    let edit = Edit::set(attribute, matches!(call.manual.name, "qenable" | "qstart").to_string());
    for destination in call.operands(1)? {
        let names = match call.local(&destination)? {
            "" => call
                .queues()?
                .iter()
                .filter(|view| view.queue.reservation.is_none())
                .map(|view| view.queue.name.to_string())
                .collect(),
            name => vec![name.to_owned()],
        };
        for name in names {
            let change = Command::Manage {
                verb: Verb::Set,
                object: Object::Queue,
                name: name.clone(),
                edits: vec![edit.clone()],
            };
            if let Err(fault) = call.change(change)? {
                call.console.fail(call.refusal(&name, &fault).status(2));
            }
        }
    }
    Ok(())
}
