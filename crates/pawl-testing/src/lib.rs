//! What the tests of several crates share.

mod disk;
mod postgres;
mod requests;

pub use disk::Disk;
pub use postgres::Postgres;
pub use requests::{caller, edits, submission};
