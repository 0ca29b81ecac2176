use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> CommandResult {
    if call.arguments.values("W").iter().any(|how| how != "force") {
        return Err(call.misuse("").hint("-W takes only force"));
    }
    let force = call.arguments.has_any(&["W", "f"]);
    act::on_jobs(call, &call.operands(1)?, None, Action::Rerun { force })
}
