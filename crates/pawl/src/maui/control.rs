//! The commands that act on jobs.

use super::error;
use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_model::access::Rank;
use pawl_model::attribute::Edit;
use pawl_model::job::Holds;
use pawl_model::message::{Action, Assignment, Command, Deletion, Reply};

/// Applies the action to each job. For each success it prints `done`, with the job's id in place of `{}`.
fn each(call: &mut Call, typed: &[String], action: &Action, done: &str) -> CommandResult {
    for name in typed {
        let job = act::job(call.manual.name, name)?;
        let fault = match call.change(Command::Act { jobs: vec![job], action: action.clone() })? {
            Ok(Reply::Acted(mut failures)) => failures.pop().map(|(_, fault)| fault),
            Ok(_) => return Err(call.unexpected()),
            Err(fault) => Some(fault),
        };
        match fault {
            Some(fault) => call.console.fail(error(call, &fault.hint)),
            None => call.console.print(&format!("{}\n", done.replace("{}", name)))?,
        }
    }
    Ok(())
}

pub fn canceljob(call: &mut Call) -> CommandResult {
    each(call, &call.operands(1)?, &Action::Delete(Deletion::default()), "job '{}' cancelled")
}

pub fn runjob(call: &mut Call) -> CommandResult {
    let nodes = call.arguments.value("n").unwrap_or_default();
    let nodes = nodes.split([':', ',']).filter(|node| !node.is_empty()).map(|node| Assignment {
        node: node.into(),
        terms: Vec::new(),
        continues_chunk: false,
    });
    let (action, done) = if call.arguments.has("s") {
        (Action::Suspend, "job '{}' suspended")
    } else {
        (Action::Run(nodes.collect()), "job '{}' started")
    };
    each(call, &call.operands(1)?, &action, done)
}

pub fn hold(call: &mut Call) -> CommandResult {
    let is_set = call.manual.name == "sethold";
    let rank = call.audience.rank;
    let all =
        [("u", "u"), ("b", "o"), ("s", "s")].map(|(flag, letter)| (flag, Holds::parse(letter).unwrap_or_default()));
    let names_no_hold = !call.arguments.has_any(&["u", "b", "s", "a"]);
    let wants_all = names_no_hold || call.arguments.has("a");
    let is_chosen = |(flag, holds): &(&str, Holds)| {
        if names_no_hold && is_set {
            // Without an option, a user sets a user hold and an operator or a manager a batch hold.
            holds.rank_needed() == rank.min(Rank::Operator)
        } else {
            call.arguments.has(flag) || (wants_all && holds.rank_needed() <= rank)
        }
    };
    let holds = all.into_iter().filter(is_chosen).fold(Holds::NONE, |sum, (_, more)| sum.with(more));
    each(
        call,
        &call.operands(1)?,
        &if is_set { Action::Hold(holds) } else { Action::Release(holds) },
        "job holds adjusted",
    )
}

pub fn setspri(call: &mut Call) -> CommandResult {
    let operands = call.operands(2)?;
    let edit =
        if operands[0] == "0" { Edit::unset("system_priority") } else { Edit::set("system_priority", &operands[0]) };
    each(call, &operands[1..], &Action::Alter(vec![edit]), "job system priority adjusted")
}
