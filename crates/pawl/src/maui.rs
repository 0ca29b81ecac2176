//! Maui's commands, and `pbsfs`.

mod control;
mod diagnose;
mod pbsfs;
mod setres;
mod show;

use crate::call::{Body, Call, EntryPoint};
use pawl_client::listing::{self, Arrays};
use pawl_dialect::maui::Listing;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::{manuals, printable};
use pawl_model::message::{Ended, JobQuery, Query, Reply};
use pawl_wire::{ClientError, Listed};
use std::collections::HashMap;

pub fn find(name: &str) -> Option<EntryPoint> {
    let body = match name {
        "canceljob" => control::canceljob,
        "checkjob" => show::checkjob,
        "checknode" => show::checknode,
        "diagnose" | "mdiag" => diagnose::run,
        "pbsfs" => pbsfs::run,
        "releasehold" | "sethold" => control::hold,
        "releaseres" => setres::release,
        "runjob" => control::runjob,
        "setres" => setres::run,
        "setspri" => control::setspri,
        "showbf" => show::showbf,
        "showq" => show::showq,
        "showres" => show::showres,
        "showstart" => show::showstart,
        "showstats" => show::showstats,
        _ => return None,
    };
    let manual = manuals::ALL.iter().find(|manual| manual.name == name)?;
    Some(EntryPoint { manual, body: Body::Online(body) })
}

fn error(call: &Call, why: &str) -> Complaint {
    Complaint::new(format!("ERROR:    '{}' failed\nERROR:    {}", call.manual.name, printable(why)), 1)
}

fn ask(call: &mut Call, query: Query) -> Result<Reply, Complaint> {
    call.read(|client| client.read(query)).map_err(|failure| match failure {
        ClientError::Refused(fault) => error(call, &fault.hint),
        other => call.failure("", other),
    })
}

/// The jobs in queue order, and the nodes, from which Maui's tables are formatted.
fn scene(call: &mut Call, query: JobQuery) -> Result<Listing, Complaint> {
    let listed = Listed { entries: call.jobs(JobQuery { elements: true, ..query })?, ..Listed::default() };
    let Reply::QueueOrder(order) = ask(call, Query::QueueOrder)? else { return Err(call.unexpected()) };
    let places: HashMap<_, _> = order.iter().enumerate().map(|(place, priority)| (priority.job, place)).collect();
    let place = |view: &pawl_model::message::JobView| {
        places.get(&view.job.id).or(places.get(&view.job.id.parent())).copied().filter(|_| view.job.is_eligible())
    };
    let is_wanted = |view: &pawl_model::message::JobView| query.ended != Ended::Hidden || view.job.end().is_none();
    let mut views: Vec<_> =
        listing::rows(listed, &[], Arrays::OnlyElements).flat_map(|(_, row)| row).filter(is_wanted).collect();
    views.sort_by_key(|view| place(view).unwrap_or(usize::MAX));
    // Only the next element of an array has a backfill reservation.
    let mut last = None;
    let with_priority = |view| {
        let own = place(&view);
        let is_first = std::mem::replace(&mut last, own) != own;
        (
            view,
            own.map(|place| pawl_model::message::JobPriority {
                is_reserved: is_first && order[place].is_reserved,
                ..order[place].clone()
            }),
        )
    };
    Ok(Listing {
        jobs: views.into_iter().map(with_priority).collect(),
        nodes: call.nodes()?,
        server: call.audience.server.clone(),
        now: call.audience.now,
    })
}
