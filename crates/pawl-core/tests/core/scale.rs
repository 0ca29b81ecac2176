//! Long backlogs and large commands.

mod backlogs;
mod growth;
mod scheduler_growth;
mod steps;
