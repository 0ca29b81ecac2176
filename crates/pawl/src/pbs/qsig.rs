use crate::call::{Call, CommandResult};
use crate::job::act;

pub fn run(call: &mut Call) -> CommandResult {
    let action = pawl_client::signalling(&call.arguments.value("s").unwrap_or("TERM".into()));
    act::on_jobs(call, &call.operands(1)?, None, action)
}
