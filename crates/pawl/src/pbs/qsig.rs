use super::act;
use crate::call::{Call, Outcome};

pub fn run(call: &mut Call) -> Outcome {
    let action = pawl_client::signalling(&call.arguments.value("s").unwrap_or("TERM".into()));
    act::on_jobs(call, &call.operands(1)?, None, action)
}
