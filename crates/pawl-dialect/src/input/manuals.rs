//! The options of every PBS command.

mod admin;
mod daemons;
mod diagnosis;
mod jobs;
mod listings;
mod maui;
mod reservations;
mod tasks;

pub use admin::*;
pub use daemons::*;
pub use diagnosis::*;
pub use jobs::*;
pub use listings::*;
pub use maui::*;
pub use reservations::*;
pub use tasks::*;

use crate::options::{Manual, Opt};

const fn manual(
    name: &'static str,
    summary: &'static str,
    operands: &'static str,
    description: &'static str,
    options: &'static [&'static [Opt]],
) -> Manual {
    Manual { name, summary, operands, description, options, misuse_status: 2, command_at: None }
}

pub static ALL: &[&Manual] = &[
    &QSUB,
    &QSTAT,
    &QDEL,
    &QALTER,
    &QHOLD,
    &QRLS,
    &QCHKPT,
    &QMOVE,
    &QORDER,
    &QRERUN,
    &QRUN,
    &QSIG,
    &QMSG,
    &PBS_RELEASE_NODES,
    &QSELECT,
    &QENABLE,
    &QDISABLE,
    &QSTART,
    &QSTOP,
    &QTERM,
    &QMGR,
    &PBS_PYTHON,
    &PBSNODES,
    &PBS_RSUB,
    &PBS_RSTAT,
    &PBS_RDEL,
    &PBS_RALTER,
    &TRACEJOB,
    &PRINTJOB,
    &PBS_SNAPSHOT,
    &PBSDSH,
    &PBS_TMRSH,
    &PBS_ATTACH,
    &PBS_SERVER,
    &PBS_MOM,
    &PBS_SCHED,
    &PBS_COMM,
    &TRQAUTHD,
    &MOMCTL,
    &SHOWQ,
    &CHECKJOB,
    &CHECKNODE,
    &SHOWSTART,
    &SHOWBF,
    &DIAGNOSE,
    &MDIAG,
    &SETRES,
    &SHOWRES,
    &RELEASERES,
    &CANCELJOB,
    &RUNJOB,
    &SETHOLD,
    &RELEASEHOLD,
    &SETSPRI,
    &SHOWSTATS,
    &PBSFS,
];
