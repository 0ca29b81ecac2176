//! What the C libraries do. The folders beside `src` turn pointers into these types and back.
//!
//! All of it runs in someone else's process, so nothing here starts a thread, handles a signal or prints.

pub mod batch;
pub mod drmaa;
mod selection;
pub mod tasks;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A call that panicked has returned an error, and must not fail every later one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn current_folder() -> String {
    std::env::current_dir().ok().and_then(|path| path.into_os_string().into_string().ok()).unwrap_or("/".into())
}
