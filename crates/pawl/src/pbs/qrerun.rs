use super::act;
use crate::call::{Call, Outcome};
use pawl_model::message::Action;

pub fn run(call: &mut Call) -> Outcome {
    let force = call.option("W", "force", |how| (how == "force").then_some(()))?.is_some() || call.arguments.has("f");
    act::on_jobs(call, &call.operands(1)?, None, Action::Rerun { force })
}
