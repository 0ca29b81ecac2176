//! Who has sent a request.

use crate::access::Identity;
use crate::attribute::Edit;
use crate::fault::{Cause, Fault};
use crate::job::Job;
use crate::node::Roles;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Caller {
    pub identity: Arc<Identity>,
    /// Those of the host that has authenticated the caller.
    pub host_roles: Roles,
    /// Root, or the account that runs the server: on an admin host, a manager whatever the lists say.
    pub is_superuser: bool,
    /// The account that a submission names as its proxy, if there is such an account.
    pub proxy: Option<Arc<Identity>>,
    /// What hooks have added to the request. It is applied after the caller's own edits.
    pub hook_edits: Vec<Edit>,
    /// The job as those hooks saw it and, after an array, each element that asks for something else.
    pub seen_by_hooks: Vec<Arc<Job>>,
}

impl Caller {
    pub fn new(identity: Identity, host_roles: Roles, is_superuser: bool) -> Self {
        let identity = Arc::new(identity);
        Self { identity, host_roles, is_superuser, proxy: None, hook_edits: Vec::new(), seen_by_hooks: Vec::new() }
    }

    /// What hooks have allowed holds only for the job that they saw.
    pub fn require_as_seen_by_hooks(&self, job: &Job) -> Result<(), Fault> {
        if self.seen_by_hooks.first().is_some_and(|seen| seen.spec != job.spec || seen.queue != job.queue) {
            let hint = format!("job {} changed while hooks judged the request; try again", job.id);
            return Err(Fault::new(Cause::BadState, hint));
        }
        Ok(())
    }

    /// Whether hooks have seen a job that asks for the same as this one.
    pub fn have_hooks_seen_the_like_of(&self, job: &Job) -> bool {
        let is_alike = |seen: &Arc<Job>| seen.spec.resources == job.spec.resources && seen.spec.payer == job.spec.payer;
        self.seen_by_hooks.iter().any(is_alike)
    }

    /// As whom the server's own hooks act.
    pub fn server(name: &crate::Name) -> Self {
        Self::new(Identity { user: "Server".into(), host: name.clone(), ..Identity::default() }, Roles::ALL, true)
    }

    /// `USER@HOST`
    pub fn name(&self) -> crate::Name {
        self.identity.to_string().into()
    }
}
