use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::message::Command;

pub fn run(call: &mut Call) -> CommandResult {
    let [one, other] = &call.operands(2)?[..] else { return Err(call.misuse("")) };
    let one = act::job("qorder", one)?;
    let other = act::job("qorder", other)?;
    let both = format!("{} or {}", one.in_full(&call.audience.server), other.in_full(&call.audience.server));
    call.change(Command::Swap(one, other))?.map(drop).map_err(|fault| call.refusal(&both, &fault))
}
