//! `qhold` and `qrls`.

use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::job::Holds;
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> CommandResult {
    let holds = call.option("h", "some of u, o and s, or n", Holds::parse)?.unwrap_or(Holds::USER);
    match (call.manual.name, act::indices(call)?) {
        ("qhold", chosen) => super::qchkpt::act_and_wait(call, chosen, Action::Hold(holds)),
        (_, chosen) => act::on_jobs(call, &call.operands(1)?, chosen, Action::Release(holds)),
    }
}
