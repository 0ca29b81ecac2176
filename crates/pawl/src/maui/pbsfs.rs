//! `pbsfs`.

use super::ask;
use crate::call::{Call, CommandResult};
use pawl_dialect::maui::shares;
use pawl_dialect::printable;
use pawl_dialect::refusal::Complaint;
use pawl_model::attribute::SchedulerKey;
use pawl_model::message::{Command, Query, Reply};
use pawl_model::site::DEFAULT_SCHEDULER;

pub fn run(call: &mut Call) -> CommandResult {
    let arguments = call.arguments.clone();
    let operand = call.arguments.operands().pop();
    if arguments.has_any(&["s", "c"]) != operand.is_some() {
        return Err(call.misuse(""));
    }
    let server = call.server()?.server;
    let scheduler = arguments.value("I").filter(|name| name != DEFAULT_SCHEDULER);
    let settings = match &scheduler {
        None => &server.scheduler,
        Some(name) => {
            let unknown = || Complaint::new(format!("Scheduler {} does not exist", printable(name)), 1);
            &server.schedulers[server.scheduler_named(name).ok_or_else(unknown)?].1
        }
    };
    if arguments.has_any(&["s", "d"]) {
        let usage = operand
            .map(|text| text.parse().map_err(|_| call.misuse("").hint("usage is a whole number, 0 or more")))
            .transpose()?;
        let change = arguments.value("s").zip(usage);
        let changed = call.change(match scheduler {
            Some(name) => Command::SetUsageOf(name, change),
            None => Command::SetUsage(change),
        })?;
        return changed.map(drop).map_err(|fault| call.refusal("", &fault));
    }
    let query = scheduler.map_or(Query::Shares, Query::SharesOf);
    let Reply::Shares(members) = ask(call, query)? else { return Err(call.unexpected()) };
    let units = settings.get(SchedulerKey::FAIRSHARE_USAGE_RES).unwrap_or("weighted CPU seconds");
    let find = |name: &str| {
        members
            .iter()
            .position(|member| shares::name(member) == name)
            .ok_or_else(|| Complaint::new(format!("Fairshare Entity {} does not exist.", printable(name)), 1))
    };
    call.console.print(&match (arguments.value("g"), arguments.value("c").zip(operand)) {
        (Some(name), _) => shares::one(&members, find(&name)?, units),
        (_, Some((one, other))) => match members[find(&one)?].factor.cmp(&members[find(&other)?].factor) {
            std::cmp::Ordering::Equal => format!("{one} == {other}\n"),
            order => format!("{}\n", if order.is_gt() { one } else { other }),
        },
        _ if arguments.has("t") => shares::tree(&members),
        _ => shares::list(&members, units),
    })
}
