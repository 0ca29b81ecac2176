//! What a caller may do, given who they are and which host has authenticated them.

use super::Cluster;
use pawl_model::Name;
use pawl_model::access::{Identity, Rank, allows_host, allows_user_among_hosts};
use pawl_model::attribute::{AttributeKey, ServerKey, key};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::Job;
use pawl_model::message::Caller;
use pawl_model::site::{Hook, HookEvent};
use std::sync::Arc;

impl Cluster {
    /// Whether this is the server's name, or that of a host that has joined.
    pub fn knows_host(&self, name: &str) -> bool {
        self.is_own_name(name) || self.peer(name).is_some()
    }

    pub(crate) fn allows_user(&self, list: &[Name], who: &Identity) -> bool {
        allows_user_among_hosts(list, who, |host| self.knows_host(host))
    }

    /// A manager counts as one only on an admin host, and an operator only on a submit host.
    pub fn rank(&self, caller: &Caller) -> Rank {
        let is_listed =
            |list: AttributeKey<key::List>| self.allows_user(self.server.settings.get(list), &caller.identity);
        if caller.host_roles.admin && (caller.is_superuser || is_listed(ServerKey::MANAGERS)) {
            Rank::Manager
        } else if is_listed(ServerKey::OPERATORS) && self.is_submit_host(caller) {
            Rank::Operator
        } else {
            Rank::User
        }
    }

    pub(crate) fn require(&self, caller: &Caller, needed: Rank, action: &str) -> Result<(), Fault> {
        let who = needed.holders();
        let place = if caller.host_roles.admin { "" } else { "; managers count only on the head and on admin hosts" };
        if self.rank(caller) < needed {
            return Err(Fault::new(Cause::Unauthorized, format!("only {who} may {action}{place}")));
        }
        Ok(())
    }

    /// For a command that takes a job to another queue, and for which no `movejob` hooks run.
    pub(crate) fn permit_move_past_hooks(&self, caller: &Caller, action: &str) -> Result<(), Fault> {
        if !self.has_hooks_at(HookEvent::Movejob) {
            return Ok(());
        }
        self.require(
            caller,
            Rank::Operator,
            &format!("{action} past the movejob hooks; qmove takes a waiting job through them"),
        )
    }

    pub(crate) fn may_see_others(&self, caller: &Caller) -> bool {
        self.server.settings.is_on(ServerKey::QUERY_OTHER_JOBS) || self.rank(caller) > Rank::User
    }

    /// Only a job's owner and operators may change it.
    pub fn require_owner(&self, caller: &Caller, job: &Job) -> Result<(), Fault> {
        if job.owner.user == caller.identity.user || self.rank(caller) > Rank::User {
            return Ok(());
        }
        Err(self.not_owner(caller, job))
    }

    /// It names the owner only to someone who may see the job.
    pub fn not_owner(&self, caller: &Caller, job: &Job) -> Fault {
        let whose = if self.may_see_others(caller) {
            format!("belongs to {}", job.owner.user)
        } else {
            "is someone else's".into()
        };
        Fault::new(Cause::NotOwner, format!("job {} {whose}", job.id))
    }

    /// Whoever edits what root runs is root, so a manager's rank is not enough.
    pub fn hooks_for(&self, caller: &Caller) -> Result<&[Arc<Hook>], Fault> {
        if !(caller.is_superuser && caller.host_roles.admin) {
            let hint =
                format!("{} is unauthorized to access hooks data from server {}", caller.identity, self.server.name);
            return Err(Fault::new(Cause::BadHook, hint));
        }
        Ok(&self.hooks)
    }

    pub(crate) fn require_open(&self) -> Result<(), Fault> {
        if self.shutdown.is_some() {
            return Err(Fault::new(Cause::ShuttingDown, "the server is shutting down"));
        }
        Ok(())
    }

    fn is_submit_host(&self, caller: &Caller) -> bool {
        let settings = &self.server.settings;
        let host = &caller.identity.host;
        let may_submit_as_node = settings.is_on(ServerKey::ALLOW_NODE_SUBMIT)
            && !allows_host(settings.get(ServerKey::NODE_SUBMIT_EXCEPTIONS), host);
        caller.host_roles.submit || allows_host(settings.get(ServerKey::SUBMIT_HOSTS), host) || may_submit_as_node
    }

    /// Whether the caller's host may speak for this account: to change anything, or to see its secrets.
    pub fn require_trusted_host(&self, caller: &Caller) -> Result<(), Fault> {
        let settings = &self.server.settings;
        let who = &caller.identity;
        let host = &who.host;
        let names_host = |entry: &&Name| entry.contains('@');
        let roots: Vec<_> = settings.get(ServerKey::ACL_ROOTS).iter().filter(names_host).cloned().collect();
        // A node that runs a user's job already holds all that it could gain by posing as that user.
        let has_job_there = || self.tenants_of(host).any(|tenant| tenant.user == who.user);
        let listing = || format!("qmgr -c 'set server submit_hosts += {host}'");
        let why = if caller.host_roles.admin {
            return Ok(());
        } else if who.is_root && !self.allows_user(&roots, who) {
            format!("root on {host} is not the cluster's root; a manager can add root@{host} to acl_roots")
        } else if settings.get(ServerKey::FLATUID) == Some(false)
            && !allows_host(settings.get(ServerKey::SUBMIT_HOSTS), host)
        {
            format!("flatuid is off, so the accounts of {host} count only after: {}", listing())
        } else if !self.is_submit_host(caller) && !has_job_there() {
            format!("{host} is not a submit host, whatever flatuid says; a manager makes it one with: {}", listing())
        } else {
            return Ok(());
        };
        Err(Fault::new(Cause::BadUser, why))
    }

    /// The server's own access lists, which every request must pass. They cannot lock out the account that runs it.
    pub fn permit(&self, caller: &Caller) -> Result<(), Fault> {
        let settings = &self.server.settings;
        let who = &caller.identity;
        let is_node = settings.is_on(ServerKey::ACL_HOST_MOMS_ENABLE)
            && self.hosts.find(&who.host).is_some_and(|host| host.node.parent_host.is_none());
        let is_head = self.is_own_name(&who.host) || self.peers.get(&who.host).is_some_and(|peer| peer.is_head);
        let is_known_host = is_head || is_node || allows_host(settings.get(ServerKey::ACL_HOSTS), &who.host);
        if caller.is_superuser && caller.host_roles.admin {
            Ok(())
        } else if settings.is_on(ServerKey::ACL_HOST_ENABLE) && !is_known_host {
            Err(Fault::new(Cause::BadHost, format!("the server's acl_hosts does not list {}", who.host)))
        } else if settings.is_on(ServerKey::ACL_USER_ENABLE)
            && !self.allows_user(settings.get(ServerKey::ACL_USERS), who)
        {
            Err(Fault::new(Cause::Unauthorized, format!("the server's acl_users does not list {who}")))
        } else {
            Ok(())
        }
    }
}
