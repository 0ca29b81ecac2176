//! Real clusters of the real executable, for whichever account runs the tests.

mod capped;
mod commands;
mod crashes;
mod import;
mod kept;
mod limits;
mod outage;
mod restore;
mod restore_files;
mod restore_journal;
mod restore_reservations;
mod restore_running;
mod run;
mod site;
mod stale_replica;
mod strangers;
mod up;
mod upkeep;
