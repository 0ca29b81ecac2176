//! `qhold` and `qrls`.

use super::act;
use crate::call::{Call, Outcome};
use pawl_model::job::Holds;
use pawl_model::request::Action;

pub fn run(call: &mut Call) -> Outcome {
    let holds = call.option("h", "some of u, o and s, or n", Holds::parse)?.unwrap_or(Holds::USER);
    let action = if call.manual.name == "qhold" { Action::Hold(holds) } else { Action::Release(holds) };
    act::on_jobs(call, &call.operands(1)?, act::indices(call)?, action)
}
