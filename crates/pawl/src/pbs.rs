//! The PBS commands.

mod full_listing;
mod momctl;
mod pbs_attach;
mod pbs_python;

mod pbs_ralter;
mod pbs_rdel;
mod pbs_release_nodes;
mod pbs_rstat;
mod pbs_rsub;

mod pbs_snapshot;
mod pbs_tmrsh;
mod pbsdsh;
mod pbsnodes;
mod printjob;
mod qalter;
mod qchkpt;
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

mod tracejob;

use crate::call::{Body, EntryPoint};
use pawl_dialect::manuals;

pub const QSUB: EntryPoint = EntryPoint { manual: &manuals::QSUB, body: Body::Online(qsub::run) };

pub fn find(name: &str) -> Option<EntryPoint> {
    if name == pawl_shepherd::LAUNCHER {
        return Some(EntryPoint { manual: &manuals::PBS_TMRSH, body: Body::Offline(pbs_tmrsh::run_for_launcher) });
    }
    let manual = manuals::ALL.iter().find(|manual| manual.name == name)?;
    let offline = |body| Some(EntryPoint { manual, body: Body::Offline(body) });
    let body = match name {
        "momctl" => momctl::run,
        "pbs_attach" => return offline(pbs_attach::run),
        "pbs_snapshot" => return offline(pbs_snapshot::run),
        "pbs_python" => return Some(EntryPoint { manual, body: Body::Unparsed(pbs_python::run) }),
        "pbs_tmrsh" => return offline(pbs_tmrsh::run),
        "pbsdsh" => return offline(pbsdsh::run),
        "pbs_ralter" => pbs_ralter::run,
        "pbs_rdel" => pbs_rdel::run,
        "pbs_release_nodes" => pbs_release_nodes::run,
        "pbs_rstat" => pbs_rstat::run,
        "pbs_rsub" => pbs_rsub::run,
        "pbsnodes" => pbsnodes::run,
        "printjob" => printjob::run,
        "qalter" => qalter::run,
        "qdel" => qdel::run,
        "qdisable" | "qenable" | "qstart" | "qstop" => qenable::run,
        "qchkpt" => qchkpt::run,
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
        "qsub" => return Some(QSUB),
        "qterm" => qterm::run,
        "tracejob" => return offline(tracejob::run),
        _ => return None,
    };
    Some(EntryPoint { manual, body: Body::Online(body) })
}
