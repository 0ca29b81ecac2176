use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> CommandResult {
    let force = call.option("W", "force", |how| (how == "force").then_some(()))?.is_some() || call.arguments.has("f");
    act::on_jobs(call, &call.operands(1)?, None, Action::Rerun { force })
}
