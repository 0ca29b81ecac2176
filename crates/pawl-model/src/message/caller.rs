//! Who has sent a request.

use crate::Name;
use crate::access::Identity;

#[derive(Clone, Debug)]
pub struct Caller {
    pub identity: std::sync::Arc<Identity>,
    /// Those of the host that vouches for the caller.
    pub host_roles: crate::node::Roles,
    /// Root, or the account that runs the server: on an admin host, a manager whatever the lists say.
    pub is_superuser: bool,
    /// The account that a submission names as its proxy, if there is such an account.
    pub proxy: Option<std::sync::Arc<Identity>>,
    /// What hooks have added to the request. It is applied after the caller's own, with a manager's rank.
    pub site_edits: Vec<crate::attribute::Edit>,
    /// The job as those hooks saw it.
    pub judged: Option<std::sync::Arc<crate::job::Job>>,
}

impl Caller {
    pub fn new(identity: Identity, host_roles: crate::node::Roles, is_superuser: bool) -> Self {
        Self { identity: identity.into(), host_roles, is_superuser, proxy: None, site_edits: Vec::new(), judged: None }
    }

    /// As whom hooks act.
    pub fn site(server: &Name) -> Self {
        Self::new(
            Identity { user: "Server".into(), host: server.clone(), ..Identity::default() },
            crate::node::Roles::ALL,
            true,
        )
    }
}
