//! Which hosts belong to the cluster, and how one comes to.

use crate::{Cluster, Effect, Turn};
use pawl_model::access::Rank;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{is_object_name, same_host};
use pawl_model::message::{Caller, Change, Order, Reply};
use pawl_model::node::{Applicant, Contact, Invitation, Key, MembershipChange, Peer, Roles};
use pawl_model::{Name, Time};
use std::sync::Arc;

/// Anyone who can reach the port can apply, so the list is bounded.
const MOST_APPLICANTS: usize = 1000;
/// An agent that waits for approval asks again well within this.
const APPLICATION_SECONDS: Time = 60;

fn refusal(hint: String) -> Fault {
    Fault::new(Cause::BadHost, hint)
}

impl Cluster {
    /// By its short or its full name, in any case.
    pub fn peer(&self, name: &str) -> Option<&Arc<Peer>> {
        self.peers.get(name).or_else(|| self.peers.values().find(|peer| same_host(&peer.name, name)))
    }

    pub fn peer_with(&self, key: Key) -> Option<&Arc<Peer>> {
        self.peers.get(self.peer_names.get(&key)?)
    }

    pub fn peers(&self) -> impl Iterator<Item = &Arc<Peer>> {
        self.peers.values()
    }

    /// A run's nodes, in its order.
    pub fn party(&self, run: &pawl_model::job::Run) -> Vec<Peer> {
        let unknown = |name: &Name| Peer {
            name: name.clone(),
            roles: Roles::NODE,
            is_local: false,
            is_head: false,
            contact: Contact::default(),
            is_connected: false,
        };
        run.nodes().map(|name| self.peers.get(name).map_or_else(|| unknown(name), |peer| Peer::clone(peer))).collect()
    }

    pub fn applicants(&self, now: Time) -> impl Iterator<Item = &Applicant> {
        self.applicants.values().filter(move |(at, _)| now - at < APPLICATION_SECONDS).map(|(_, applicant)| applicant)
    }

    /// The agent through which `node` reaches the files of `host`; none if it has them itself.
    /// A submit host that has no agent must share its folders.
    pub fn file_host(&self, node: &str, host: &str) -> Option<Name> {
        let node = self.peers.get(node)?;
        let host = self.peer(if self.is_own_name(host) { &self.server.name } else { host })?;
        (host.name != node.name && !(host.is_local && node.is_local)).then(|| host.name.clone())
    }

    pub(crate) fn index_peer(&mut self, name: &Name, peer: Option<Arc<Peer>>) {
        self.peers.remove(name).map(|old| self.peer_names.remove(&old.contact.key));
        if let Some(peer) = peer {
            self.peer_names.insert(peer.contact.key, name.clone());
            self.peers.insert(name.clone(), peer);
        }
    }
}

impl Turn<'_> {
    fn put_peer(&mut self, peer: Peer) {
        let peer = Arc::new(peer);
        self.cluster.index_peer(&peer.name, Some(peer.clone()));
        self.out.changes.push(Change::Peer(peer.name.clone(), Some(peer)));
    }

    /// Notes how a connected agent is reached. None if it no longer belongs.
    pub(crate) fn on_contact(&mut self, name: &Name, is_local: bool, contact: Contact) -> Option<Peer> {
        let known = self.cluster.peers.get(name).filter(|peer| peer.contact.key == contact.key);
        let (roles, is_head) = if is_local { (Roles::ALL, false) } else { (known?.roles, known?.is_head) };
        let peer = Peer { name: name.clone(), roles, is_local, is_head, contact, is_connected: true };
        self.put_peer(peer.clone());
        Some(peer)
    }

    pub(crate) fn lose_contact(&mut self, name: &Name) {
        if let Some(peer) = self.cluster.peers.get(name).map(|peer| Peer { is_connected: false, ..Peer::clone(peer) }) {
            self.cluster.index_peer(name, Some(Arc::new(peer)));
        }
    }

    /// Answers with the host's name once it belongs, and with none while it waits for approval.
    pub(crate) fn on_application(&mut self, applicant: Applicant, token: Option<Key>) -> Result<Reply, Fault> {
        let now = self.now.unix;
        let known = self.cluster.peer_with(applicant.key).map(|peer| peer.name.clone());
        let position =
            self.cluster.invitations.iter().position(|open| Some(open.digest) == token && now < open.expires);
        if !is_object_name(&applicant.name) {
            return Err(Fault::bad_value(
                "a host's name",
                &applicant.name,
                "letters, digits, dashes, dots or underscores",
            ));
        } else if let Some(invitation) = position.map(|position| self.cluster.invitations[position].clone()) {
            let name =
                self.enrol(&Applicant { name: known.unwrap_or(applicant.name), ..applicant }, invitation.roles, false)?;
            self.keep_invitations(|open| open.is_reusable || open.digest != invitation.digest, None);
            return Ok(Reply::Enrolled(Some(name)));
        } else if known.is_some() {
            return Ok(Reply::Enrolled(known));
        } else if token.is_some() {
            return Err(refusal(
                "the token is unknown, used or expired; `pawl token` on the head makes another".into(),
            ));
        }
        if self.cluster.applicants.len() >= MOST_APPLICANTS {
            let fresh = self.cluster.applicants.iter().filter(|(_, (at, _))| now - at < APPLICATION_SECONDS);
            self.cluster.applicants = fresh.map(|(key, entry)| (*key, entry.clone())).collect();
        }
        let Applicant { name, key, address } = &applicant;
        if !self.cluster.applicants.contains_key(key) {
            if self.cluster.applicants.len() >= MOST_APPLICANTS {
                return Ok(Reply::Enrolled(None));
            }
            self.note_admin(
                format!("host {name}"),
                &format!("asks to join from {address} with key {key:.16}; to let it: pawl approve {name}"),
            );
        }
        self.cluster.applicants.insert(*key, (now, applicant));
        Ok(Reply::Enrolled(None))
    }

    /// The host takes the name of the node that was made for it, if one was.
    fn enrol(&mut self, applicant: &Applicant, roles: Roles, by_manager: bool) -> Result<Name, Fault> {
        let Applicant { name: claimed, key, .. } = applicant;
        let names_it =
            |host: &&pawl_sched::Host| host.node.settings.text("Mom").is_some_and(|mom| same_host(mom, claimed));
        let node =
            self.cluster.hosts.iter().find(names_it).or(self.cluster.hosts.find(claimed)).map(|host| &host.node.name);
        let old = self.cluster.peer(node.unwrap_or(claimed));
        let name = node.or(old.map(|peer| &peer.name)).unwrap_or(claimed).clone();
        let rival = old.filter(|old| old.contact.key != *key);
        let obstacles = [
            (
                self.cluster.is_own_name(&name) || rival.is_some_and(|old| old.is_local || old.is_head),
                "that is a name of the head",
            ),
            (rival.is_some_and(|old| old.is_connected), "a host of that name is connected"),
            (node.is_some() && !roles.node, "a node has that name, and the role node is not granted"),
            (
                !by_manager && rival.is_some_and(|old| !roles.include(old.roles)),
                "a host of that name has roles that the token lacks",
            ),
        ];
        if let Some((_, why)) = obstacles.iter().find(|(holds, _)| *holds) {
            return Err(refusal(format!("a host cannot join as {name}: {why}; choose another with --name")));
        }
        let is_head = old.is_some_and(|old| old.is_head);
        self.take_in(
            &Applicant { name: name.clone(), ..applicant.clone() },
            if is_head { Roles::ALL } else { roles },
            is_head,
        );
        Ok(name)
    }

    pub(crate) fn enrol_head(&mut self, applicant: &Applicant) -> Result<Reply, Fault> {
        let Applicant { name, key, .. } = applicant;
        if !is_object_name(name)
            || self.cluster.peer(name).is_some_and(|old| old.is_connected && old.contact.key != *key)
        {
            return Err(refusal(format!("a head cannot be named {name}: a host of that name is connected")));
        }
        self.take_in(applicant, Roles::ALL, true);
        Ok(Reply::Enrolled(Some(name.clone())))
    }

    fn take_in(&mut self, Applicant { name, key, address }: &Applicant, roles: Roles, is_head: bool) {
        let same = self.cluster.peers.get(name).filter(|old| old.contact.key == *key);
        let (contact, is_connected) = same.map_or((Contact { key: *key, ..Contact::default() }, false), |old| {
            (old.contact.clone(), old.is_connected)
        });
        self.cluster.applicants.remove(key);
        self.put_peer(Peer { name: name.clone(), roles, is_local: false, is_head, contact, is_connected });
        self.note_admin(format!("host {name}"), &format!("joined as {roles} from {address} with key {key:.16}"));
    }

    fn keep_invitations(&mut self, keeps: impl Fn(&Invitation) -> bool, new: Option<Invitation>) {
        let open = self.cluster.invitations.iter().filter(|open| self.now.unix < open.expires && keeps(open));
        self.cluster.invitations = Arc::new(open.cloned().chain(new).collect());
        self.out.changes.push(Change::Invitations(self.cluster.invitations.clone()));
    }

    pub(crate) fn admit(&mut self, caller: &Caller, admission: MembershipChange) -> Result<Reply, Fault> {
        self.cluster.require(caller, Rank::Manager, "change which hosts belong to the cluster")?;
        match admission {
            MembershipChange::Invite { digest, roles, seconds, is_reusable } => {
                let expires = self.now.unix.saturating_add_unsigned(seconds);
                self.keep_invitations(|_| true, Some(Invitation { digest, roles, expires, is_reusable }));
                self.note_admin(
                    "server".into(),
                    &format!("a token for the role {roles} was made by {}", caller.identity),
                );
            }
            MembershipChange::RevokeInvitations => self.keep_invitations(|_| false, None),
            MembershipChange::Approve { name, key, roles } => {
                let mom = self.cluster.hosts.find(&name).and_then(|host| host.node.settings.text("Mom"));
                let is_meant = |other: &&Applicant| {
                    same_host(&other.name, mom.unwrap_or(&name)) && other.key.to_string().starts_with(&key)
                };
                match &self.cluster.applicants(self.now.unix).filter(is_meant).cloned().collect::<Vec<_>>()[..] {
                    [only] => drop(self.enrol(only, roles, true)?),
                    [] => {
                        return Err(refusal(format!(
                            "no host named {name} waits for approval; `pawl hosts` lists those that do"
                        )));
                    }
                    _ => return Err(refusal(format!("several hosts claim the name {name}; choose one with --key"))),
                }
            }
            MembershipChange::Dismiss(name) if self.cluster.hosts.find(&name).is_some() => self.delete_node(&name)?,
            MembershipChange::Dismiss(name) => {
                let peer = self.cluster.peer(&name).filter(|peer| !peer.is_local);
                if peer.is_some_and(|peer| peer.is_head && peer.is_connected) {
                    return Err(refusal(format!("{name} is a head; stop it first, with `pawl down` there")));
                }
                let peer = peer.map(|peer| peer.name.clone());
                self.dismiss(&peer.ok_or_else(|| refusal(format!("no host named {name} has joined")))?);
            }
        }
        Ok(Reply::DONE)
    }

    /// Revokes a host's key. An agent in the server's own home has no key that could matter, and a live head keeps its own.
    pub(crate) fn dismiss(&mut self, name: &Name) {
        if self.cluster.peers.get(name).is_some_and(|peer| !(peer.is_local || peer.is_head && peer.is_connected)) {
            self.cluster.index_peer(name, None);
            self.memory.links.remove(name);
            self.out.changes.push(Change::Peer(name.clone(), None));
            self.out.effects.push(Effect::Order(name.clone(), Order::Dismissed));
            self.note_admin(format!("host {name}"), "its key was revoked");
        }
    }
}
