//! `diagnose`, which is also `mdiag`.

use super::{ask, listing, show};
use crate::call::{Call, CommandResult};
use pawl_dialect::maui::queue::Layout;
use pawl_dialect::maui::{cluster, shares};
use pawl_dialect::qmgr::show::listed;
use pawl_dialect::status::Status;
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use pawl_model::id::{JobId, JobRef};
use pawl_model::message::{JobQuery, Query, Reply, Target};

pub fn run(call: &mut Call) -> CommandResult {
    let flags: Vec<_> = call.arguments.given.iter().map(|given| given.key()).filter(|key| !key.is_empty()).collect();
    let only = call.arguments.operands().pop();
    let [flag] = &flags[..] else {
        return Err(call.misuse("").hint("give one option, such as -p"));
    };
    let is_chosen = |name: &str| only.as_ref().is_none_or(|only| only == name);
    let text = match *flag {
        "p" => return list_jobs(call, Layout::Priorities, only.as_deref()),
        "q" => return list_jobs(call, Layout::Blockages, only.as_deref()),
        "j" => return list_jobs(call, Layout::Jobs, only.as_deref()),
        "n" => {
            let mut listing = listing::nodes(call)?;
            listing.nodes.retain(|view| is_chosen(&view.node.name));
            let of_jobs = listing::node_uses(call, JobQuery { only_started: true, ..JobQuery::default() })?;
            listing.node_table(of_jobs, &call.reservations()?, &call.queues()?)
        }
        "f" => {
            let Reply::Shares(mut members) = ask(call, Query::Shares)? else { return Err(call.unexpected()) };
            members.retain(|member| member.path.iter().any(|name| is_chosen(name)));
            shares::diagnose(&members)
        }
        "r" | "s" => {
            let mut reservations = call.reservations()?;
            reservations.retain(|view| {
                (*flag == "r" || view.reservation.recurrence.is_some())
                    && (is_chosen(&view.reservation.name) || is_chosen(&cluster::reservation_id(&view.reservation)))
            });
            let shows_jobs = *flag == "r" && only.is_none();
            let of_jobs = if shows_jobs { listing::node_uses(call, JobQuery::default())? } else { Vec::new() };
            listing::without_nodes(call).showres(of_jobs, &reservations, None, false).concat()
        }
        "Q" => {
            let classes = call.server()?.server.qos.clone().into_iter().filter(|(name, _)| is_chosen(name));
            classes
                .map(|(name, settings)| {
                    listed(Object::Qos, &Status::of(Object::Qos, &name, &settings), Dialect::OpenPbs)
                })
                .collect()
        }
        flag => {
            let (title, key) = show::credential(flag);
            listing::statistics(call, JobQuery::default(), title, key, only.as_deref())?
        }
    };
    call.console.print(&text)
}

/// The operand stands for the job with its number, and all of its elements.
fn list_jobs(call: &mut Call, layout: Layout, only: Option<&str>) -> CommandResult {
    let query = match only.map(JobRef::parse) {
        None => Some(JobQuery::default()),
        Some(None) => None,
        Some(Some(job)) => {
            Some(JobQuery { targets: vec![Target::Job(JobId::whole(job.number).into())], ..JobQuery::default() })
        }
    };
    listing::print_table(call, query, layout, false)
}
