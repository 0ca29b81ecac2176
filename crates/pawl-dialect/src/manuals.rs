//! The options of every PBS command.

mod admin;
mod jobs;
mod listings;
mod reservations;

pub use admin::*;
pub use jobs::*;
pub use listings::*;
pub use reservations::*;

use crate::options::{Manual, Opt};

const fn manual(
    name: &'static str,
    summary: &'static str,
    operands: &'static str,
    description: &'static str,
    options: &'static [&'static [Opt]],
) -> Manual {
    Manual { name, summary, operands, description, options, misuse_status: 2 }
}

pub const ALL: &[&Manual] = &[
    &QSUB,
    &QSTAT,
    &QDEL,
    &QALTER,
    &QHOLD,
    &QRLS,
    &QMOVE,
    &QORDER,
    &QRERUN,
    &QRUN,
    &QSIG,
    &QMSG,
    &QSELECT,
    &QENABLE,
    &QDISABLE,
    &QSTART,
    &QSTOP,
    &QTERM,
    &QMGR,
    &PBSNODES,
    &PBS_RSUB,
    &PBS_RSTAT,
    &PBS_RDEL,
    &PBS_RALTER,
    &TRACEJOB,
];
