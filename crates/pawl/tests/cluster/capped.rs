//! Requests at and near the limits of `docs/limits.md`, to a server with a cap on its memory. None may stop it, and none
//! that it accepts may stop a restart.
//!
//! `PAWL_LIMIT_SEEDS=N` tries N seeds, and `PAWL_LIMIT_SEED=S` begins with the seed S.

mod amplified;
mod combined;
mod server;
