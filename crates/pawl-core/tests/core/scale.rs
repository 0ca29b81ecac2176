//! Long backlogs and large commands.

mod backlogs;
mod dependents;
mod distinct_requests;
mod growth;
mod reservation_growth;
mod scheduler_growth;
mod steps;
