//! How servers and agents keep agreeing about attempts, whatever fails. No I/O, clock or thread: the daemons and the
//! simulation in this crate's tests drive the same code.

mod links;
mod node;

pub use links::Links;
pub use node::{Attempt, Attempts, End, Node, Remains};
