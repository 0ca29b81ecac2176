//! What a caller may do, given who they are and which host vouches for them.

use crate::Cluster;
use pawl_model::access::{Rank, allows_host, allows_user};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Caller;

impl Cluster {
    /// Only an admin host vouches for a manager, and a mere node for nobody above a user.
    pub fn rank(&self, caller: &Caller) -> Rank {
        let is_listed = |list| allows_user(self.server.settings.list(list), &caller.identity);
        if caller.host_roles.admin && (caller.is_superuser || is_listed("managers")) {
            Rank::Manager
        } else if is_listed("operators") && self.is_submit_host(caller) {
            Rank::Operator
        } else {
            Rank::User
        }
    }

    pub(crate) fn require(&self, caller: &Caller, needed: Rank, deed: &str) -> Result<(), Fault> {
        let who = if needed == Rank::Manager { "a manager" } else { "an operator or a manager" };
        let place = if caller.host_roles.admin { "" } else { "; managers count only on the head and on admin hosts" };
        if self.rank(caller) < needed {
            return Err(Fault::new(Cause::Unauthorized, format!("only {who} may {deed}{place}")));
        }
        Ok(())
    }

    fn is_submit_host(&self, caller: &Caller) -> bool {
        let settings = &self.server.settings;
        let host = &caller.identity.host;
        let may_submit_as_node =
            settings.is_on("allow_node_submit") && !allows_host(settings.list("node_submit_exceptions"), host);
        caller.host_roles.submit || allows_host(settings.list("submit_hosts"), host) || may_submit_as_node
    }

    /// Whether the caller's host may speak for this account: to change anything, or to see its secrets.
    pub fn require_voucher(&self, caller: &Caller) -> Result<(), Fault> {
        let settings = &self.server.settings;
        let who = &caller.identity;
        let host = &who.host;
        let names_host = |entry: &&pawl_model::Name| entry.contains('@');
        let roots: Vec<_> = settings.list("acl_roots").iter().filter(names_host).cloned().collect();
        // A node that runs a user's job already holds all that it could gain by posing as that user.
        let has_job_there = || self.tenants_of(host).any(|tenant| tenant.user == who.user);
        let why = if caller.host_roles.admin {
            return Ok(());
        } else if who.is_root && !allows_user(&roots, who) {
            format!("root on {host} is not the cluster's root; a manager can add root@{host} to acl_roots")
        } else if settings.flag("flatuid") == Some(false) && !allows_host(settings.list("submit_hosts"), host) {
            format!("flatuid is off, so the accounts of {host} count only once it is in the server's submit_hosts")
        } else if !self.is_submit_host(caller) && !has_job_there() {
            format!("{host} is not a submit host; a manager can add it to the server's submit_hosts")
        } else {
            return Ok(());
        };
        Err(Fault::new(Cause::BadUser, why))
    }

    /// The server's own access lists, which every request must pass. They cannot lock out its founder.
    pub fn permit(&self, caller: &Caller) -> Result<(), Fault> {
        let settings = &self.server.settings;
        let who = &caller.identity;
        let is_node = settings.is_on("acl_host_moms_enable") && self.hosts.find(&who.host).is_some();
        let is_head = self.is_own_name(&who.host) || self.peers.get(&who.host).is_some_and(|peer| peer.is_head);
        let is_known_host = is_head || is_node || allows_host(settings.list("acl_hosts"), &who.host);
        if caller.is_superuser && caller.host_roles.admin {
            Ok(())
        } else if settings.is_on("acl_host_enable") && !is_known_host {
            Err(Fault::new(Cause::BadHost, format!("the server's acl_hosts does not list {}", who.host)))
        } else if settings.is_on("acl_user_enable") && !allows_user(settings.list("acl_users"), who) {
            Err(Fault::new(Cause::Unauthorized, format!("the server's acl_users does not list {who}")))
        } else {
            Ok(())
        }
    }
}
