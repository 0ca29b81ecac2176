use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> CommandResult {
    let operands = call.operands(2)?;
    let to_output = call.arguments.has("O");
    let action = Action::Message {
        text: operands[0].as_str().into(),
        to_output,
        to_error: call.arguments.has("E") || !to_output,
    };
    act::on_jobs(call, &operands[1..], None, action)
}
