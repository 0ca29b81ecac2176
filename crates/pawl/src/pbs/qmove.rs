use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> CommandResult {
    let operands = call.operands(2)?;
    let queue = Some(call.local(&operands[0])?.to_owned()).filter(|queue| !queue.is_empty());
    act::on_jobs(call, &operands[1..], None, Action::Move(queue))
}
