//! The PBS commands.

mod act;
mod pbs_ralter;
mod pbs_rdel;
mod pbs_rstat;
mod pbs_rsub;
mod pbsnodes;
mod qalter;
mod qdel;
mod qenable;
mod qhold;
mod qmgr;
mod qmove;
mod qmsg;
mod qorder;
mod qrerun;
mod qrun;
mod qselect;
mod qsig;
mod qstat;
mod qsub;
mod qterm;
mod report;
mod tracejob;

use crate::call::{Body, Command};
use pawl_dialect::manuals;

pub fn find(name: &str) -> Option<Command> {
    let manual = manuals::ALL.iter().find(|manual| manual.name == name)?;
    let body = match name {
        "pbs_ralter" => pbs_ralter::run,
        "pbs_rdel" => pbs_rdel::run,
        "pbs_rstat" => pbs_rstat::run,
        "pbs_rsub" => pbs_rsub::run,
        "pbsnodes" => pbsnodes::run,
        "qalter" => qalter::run,
        "qdel" => qdel::run,
        "qdisable" | "qenable" | "qstart" | "qstop" => qenable::run,
        "qhold" | "qrls" => qhold::run,
        "qmgr" => qmgr::run,
        "qmove" => qmove::run,
        "qmsg" => qmsg::run,
        "qorder" => qorder::run,
        "qrerun" => qrerun::run,
        "qrun" => qrun::run,
        "qselect" => qselect::run,
        "qsig" => qsig::run,
        "qstat" => qstat::run,
        "qsub" => qsub::run,
        "qterm" => qterm::run,
        "tracejob" => return Some(Command { manual, body: Body::Offline(tracejob::run) }),
        _ => return None,
    };
    Some(Command { manual, body: Body::Online(body) })
}
