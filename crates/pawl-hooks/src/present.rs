//! The hooks that the site has now, and their runs. No run outlasts its hook.

use pawl_model::Name;
use pawl_model::site::{Hook, HookEvent, hooks_at};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct PresentHooks(Mutex<State>);

#[derive(Default)]
struct State {
    hooks: Vec<Arc<Hook>>,
    runs: Vec<Run>,
}

struct Run {
    hook: Arc<Hook>,
    kind: HookEvent,
    /// To its worker. Shutting it down wakes the thread that waits for the result.
    link: Arc<UnixStream>,
}

/// Only the script counts, since a hook may change its own settings and configuration while it runs.
fn is_among(hooks: &[Arc<Hook>], hook: &Arc<Hook>, kind: HookEvent) -> bool {
    let has_same_script = |own: &Arc<Hook>| Arc::ptr_eq(own, hook) || own.script == hook.script;
    hooks.iter().any(|own| own.name == hook.name && own.runs_at(kind) && has_same_script(own))
}

impl PresentHooks {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the runs of hooks that have been deleted, disabled or replaced. It does not wait for them.
    pub fn set(&self, hooks: &[Arc<Hook>]) {
        let mut state = self.lock();
        state.hooks = hooks.to_vec();
        for run in state.runs.extract_if(.., |run| !is_among(hooks, &run.hook, run.kind)) {
            let _ = run.link.shutdown(Shutdown::Both);
        }
    }

    /// The first hook of an event that has yet to run.
    pub(crate) fn next(&self, kind: HookEvent, only: Option<&str>, done: &[Name]) -> Option<Arc<Hook>> {
        let hooks = hooks_at(&self.lock().hooks, kind);
        hooks.into_iter().find(|hook| only.is_none_or(|name| *hook.name == *name) && !done.contains(&hook.name))
    }

    /// Does `work`, which must return once `link` is shut down. None if the hook has gone before or meanwhile.
    pub(crate) fn while_present<T>(
        &self,
        hook: &Arc<Hook>,
        kind: HookEvent,
        link: Arc<UnixStream>,
        work: impl FnOnce() -> T,
    ) -> Option<T> {
        let mut state = self.lock();
        if !is_among(&state.hooks, hook, kind) {
            return None;
        }
        state.runs.push(Run { hook: hook.clone(), kind, link: link.clone() });
        drop(state);
        let result = work();
        let mut state = self.lock();
        let position = state.runs.iter().position(|run| Arc::ptr_eq(&run.link, &link))?;
        state.runs.swap_remove(position);
        Some(result)
    }
}
