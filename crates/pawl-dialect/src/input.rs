//! What users type: options, directives and qmgr's language.

pub mod manuals;
pub mod options;
pub mod qmgr;
pub mod qsub;
pub mod recurrence;
pub mod select;
