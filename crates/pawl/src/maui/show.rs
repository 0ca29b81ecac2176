//! The commands that only show.

use super::{ask, error, listing};
use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_dialect::maui::queue::Layout;
use pawl_dialect::maui::statistics::Summary;
use pawl_dialect::maui::{self, cluster, jobs};
use pawl_dialect::refusal::Complaint;
use pawl_dialect::{printable, why};
use pawl_model::attribute::NodeKey;
use pawl_model::fault::Cause;
use pawl_model::id::same_host;
use pawl_model::job::Job;
use pawl_model::message::{Ended, Explanation, JobQuery, Opening, Query, Reply, Target};
use pawl_model::value::parse_duration;
use pawl_wire::ClientError;

pub fn showq(call: &mut Call) -> CommandResult {
    let arguments = call.arguments.clone();
    if !arguments.operands().is_empty() {
        return Err(call.misuse(""));
    }
    let layout = match ["r", "i", "b"].into_iter().find(|flag| arguments.has(flag)) {
        Some("r") => Layout::Active,
        Some("i") => Layout::Idle,
        Some(_) => Layout::Blocked,
        None => Layout::Queue,
    };
    let query =
        JobQuery { users: arguments.values("u"), only_started: layout == Layout::Active, ..JobQuery::default() };
    listing::print_table(call, Some(query), layout, arguments.has("v"))
}

fn not_found(call: &Call, kind: &str, name: &str) -> Complaint {
    let text = format!("ERROR:    '{}' failed\nERROR:  cannot locate {kind} '{}'", call.manual.name, printable(name));
    Complaint::new(text, 1)
}

fn explanation(call: &mut Call) -> Result<Box<Explanation>, Complaint> {
    let [typed] = &call.operands(1)?[..] else { return Err(call.misuse("")) };
    let query = Query::Why(act::job(call.manual.name, typed)?);
    match call.read(|client| client.read(query)) {
        Ok(Reply::Why(found)) => Ok(found),
        Ok(_) => Err(call.unexpected()),
        Err(ClientError::Refused(fault)) if fault.cause == Cause::UnknownJob => Err(not_found(call, "job", typed)),
        Err(ClientError::Refused(fault)) => Err(error(call, &fault.hint)),
        Err(other) => Err(call.failure("", other)),
    }
}

pub fn checkjob(call: &mut Call) -> CommandResult {
    let found = explanation(call)?;
    let now = call.audience.now;
    if call.arguments.has("A") {
        return call.console.print(&jobs::checkjob_pairs(&found));
    }
    let mut lines = jobs::checkjob(&found, now, call.arguments.has("v"));
    if call.arguments.has("v") {
        lines.extend(
            [String::new()].into_iter().chain(why::lines(&found, &call.audience.server, now).into_iter().skip(2)),
        );
    }
    for line in lines {
        call.console.print(&format!("{}\n", printable(&line)))?;
    }
    call.console.print("\n")
}

pub fn showstart(call: &mut Call) -> CommandResult {
    let view = explanation(call)?.view;
    let unknown = || {
        error(
            call,
            &format!("cannot determine start time for job {}: {}", view.job.id, why::reason(&view).unwrap_or_default()),
        )
    };
    let text = jobs::showstart(&view, call.audience.now).ok_or_else(unknown)?;
    call.console.print(&text)
}

pub fn checknode(call: &mut Call) -> CommandResult {
    let [name] = &call.operands(1)?[..] else { return Err(call.misuse("")) };
    let listing = listing::nodes(call)?;
    let reservations = call.reservations()?;
    let view = listing
        .nodes
        .iter()
        .find(|view| *view.node.name == **name)
        .or_else(|| listing.nodes.iter().find(|view| same_host(&view.node.name, name)))
        .ok_or_else(|| not_found(call, "node", name))?;
    let targets = Vec::from_iter(view.tenants.iter().map(|tenant| Target::Job(tenant.job.into())));
    // A query without targets is for every job.
    let of_jobs = if targets.is_empty() {
        Vec::new()
    } else {
        listing::node_uses(call, JobQuery { targets, ..JobQuery::default() })?
    };
    let queues = call.queues()?;
    let text = listing.checknode(view, of_jobs, &reservations, &queues, call.arguments.has("v"));
    call.console.print(&text)
}

pub fn showres(call: &mut Call) -> CommandResult {
    let of_jobs = listing::node_uses(call, JobQuery { estimates: true, ..JobQuery::default() })?;
    let reservations = call.reservations()?;
    let [table, count] = listing::without_nodes(call).showres(
        of_jobs,
        &reservations,
        call.arguments.operands().first().map(String::as_str),
        call.arguments.has_any(&["n", "g"]),
    );
    call.console.print(&if call.arguments.has("s") { count } else { table + &count })
}

pub fn showbf(call: &mut Call) -> CommandResult {
    let count = |flag| {
        call.option(flag, "a whole number", |text| text.parse::<u32>().ok()).map(|count| u64::from(count.unwrap_or(0)))
    };
    let least = (count("n")?, count("r")?);
    let megabytes = count("m")?;
    let length = call.option("d", "[[[DD:]HH:]MM:]SS", parse_duration)?.unwrap_or(0);
    let Reply::Openings(mut openings) = ask(call, Query::Openings(call.arguments.value("c")))? else {
        return Err(call.unexpected());
    };
    let nodes = call.nodes()?;
    let now = call.audience.now;
    let arguments = &call.arguments;
    let suits = |node: &&pawl_model::message::NodeView| {
        arguments.values("f").iter().all(|word| node.node.has_property(word))
            && arguments.value("p").is_none_or(|name| {
                name == "ALL" || node.node.settings.get(NodeKey::PARTITION).unwrap_or("DEFAULT") == name
            })
    };
    let chosen: std::collections::HashSet<_> = nodes.iter().filter(suits).map(|view| &view.node.name).collect();
    openings.retain(|Opening { node, memory, until, .. }| {
        chosen.contains(node) && memory >> 20 >= megabytes && until.is_none_or(|until| until - now >= length as i64)
    });
    let title = format!(
        "backfill window (user: '{}' partition: {}) {}",
        call.client.welcome.user,
        printable(&arguments.value("p").unwrap_or("ALL".into())),
        maui::date(now)
    );
    let text = format!("{title}\n\n{}\n", cluster::showbf(&openings, least, arguments.has("S"), now));
    call.console.print(&text)
}

/// For an option such as `-u`: the heading of the table, and the function that gives a job's row in it.
pub fn credential(flag: &str) -> (&'static str, fn(&Job) -> Option<String>) {
    match flag {
        "u" => ("user", |job| Some(job.owner.user.to_string())),
        "g" => ("group", |job| Some(job.group().to_string())),
        "a" => ("acct", |job| job.spec.account().map(String::from)),
        "c" => ("class", |job| Some(job.queue.to_string())),
        _ => ("qos", |job| Some(maui::qos(job).into())),
    }
}

pub fn showstats(call: &mut Call) -> CommandResult {
    let ended = if call.server()?.server.keeps_history() { Ended::Kept } else { Ended::Recent };
    let query = JobQuery { ended, ..JobQuery::default() };
    let only = call.arguments.operands().pop();
    let chosen = ["u", "g", "a", "c", "q"].into_iter().find(|flag| call.arguments.has(flag)).map(credential);
    let text = if let Some((title, key)) = chosen {
        listing::statistics(call, query, title, key, only.as_deref())?
    } else {
        let mut summary = Summary::default();
        listing::for_each_job(call, query, &[], |listed| summary.add(listed))?;
        summary.text(&listing::nodes(call)?)
    };
    call.console.print(&text)
}
