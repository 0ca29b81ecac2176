//! What Pawl writes: listings, tables, log lines and mail. Nothing here imports from `input`.

pub mod accounting;
pub mod hook;
pub mod log;
pub mod mail;
pub mod maui;
pub mod status;
pub mod table;
pub mod why;
