use super::act;
use crate::call::{Call, Outcome};
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> Outcome {
    let operands = call.operands(2)?;
    let queue = Some(call.local(&operands[0])?.to_owned()).filter(|queue| !queue.is_empty());
    act::on_jobs(call, &operands[1..], None, Action::Move(queue))
}
