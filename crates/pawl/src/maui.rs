//! Maui's commands, and `pbsfs`.

mod control;
mod diagnose;
mod listing;
mod pbsfs;
mod setres;
mod show;

use crate::call::{Body, Call, EntryPoint};
use pawl_dialect::refusal::Complaint;
use pawl_dialect::{manuals, printable};
use pawl_model::message::{Query, Reply};
use pawl_wire::ClientError;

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
