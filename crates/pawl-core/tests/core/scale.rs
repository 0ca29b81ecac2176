//! Long backlogs and large commands.

mod backlogs;
mod dependents;
mod growth;
mod scheduler_growth;
mod steps;
