//! `qhold` and `qrls`.

use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::job::Holds;
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> CommandResult {
    let holds = call.option("h", "some of u, o and s, or n", Holds::parse)?.unwrap_or(Holds::USER);
    let chosen = act::indices(call)?;
    if call.manual.name == "qhold" {
        super::qchkpt::act_and_wait(call, chosen, Action::Hold(holds))
    } else {
        act::on_jobs(call, &call.operands(1)?, chosen, Action::Release(holds))
    }
}
