//! The I/O around the core: connections, authentication, the commit, mail and logs.
//!
//! Connections live on one tokio thread and hand inputs to the engine's thread, which applies them to the core in
//! order. The committer's thread stores the changes, publishes a snapshot for readers, and only then sends replies to
//! commands and orders to agents.
//!
//! Each module imports only from those after it in this list: `lifecycle`, `connections`, `queries`, `hooks`,
//! `context`, `engine`, `launch`, `monitor`, `accounting`, `database`, `settings`.

mod accounting;
mod connections;
mod context;
pub mod database;
mod engine;
mod hooks;
mod launch;
mod lifecycle;
mod monitor;
mod queries;
mod settings;

pub use engine::mailer::sendmail;
pub use lifecycle::run;
pub use queries::trace::is_public_message;
pub use settings::Settings;
