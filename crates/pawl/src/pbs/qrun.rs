use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::message::{Action, Assignment};

pub fn run(call: &mut Call) -> CommandResult {
    let nodes = call.option("H", "nodes, as in n1+n2 or (n1:ncpus=2)+(n2:ncpus=2)", Assignment::parse_list)?;
    act::on_jobs(call, &call.operands(1)?, None, Action::Run(nodes.unwrap_or_default()))
}
