//! Which hosts belong to the cluster, and how one comes to.

mod claims;

pub(crate) use claims::Claims;

use crate::state::{Cluster, Transaction};
use pawl_model::attribute::NodeKey;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{is_object_name, same_host};
use pawl_model::message::{Change, HostEvent, Order, Reply, Subject};
use pawl_model::node::{Applicant, Contact, Invitation, Key, Peer, Roles};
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
    pub fn applicants(&self, now: Time) -> impl Iterator<Item = &Applicant> {
        self.applicants.values().filter(move |(at, _)| now - at < APPLICATION_SECONDS).map(|(_, applicant)| applicant)
    }
}

fn put_peer(tx: &mut Transaction, peer: Peer) {
    let peer = Arc::new(peer);
    tx.cluster.index_peer(&peer.name, Some(peer.clone()));
    tx.store(Change::Peer(peer.name.clone(), Some(peer)));
}

/// Notes how a connected agent is reached. None if it no longer belongs.
pub(crate) fn on_contact(tx: &mut Transaction, name: &Name, is_local: bool, contact: Contact) -> Option<Peer> {
    let known = tx.cluster.peers.get(name).filter(|peer| peer.contact.key == contact.key);
    let (roles, is_head) = if is_local { (Roles::ALL, false) } else { (known?.roles, known?.is_head) };
    let machines = known.and_then(|peer| peer.machines.clone());
    let peer = Peer { name: name.clone(), roles, is_local, is_head, contact, is_connected: true, machines };
    put_peer(tx, peer.clone());
    Some(peer)
}

pub(crate) fn lose_contact(tx: &mut Transaction, name: &Name) {
    if let Some(peer) = tx.cluster.peers.get(name).map(|peer| Peer { is_connected: false, ..Peer::clone(peer) }) {
        tx.cluster.index_peer(name, Some(Arc::new(peer)));
    }
}

/// Answers with the host's name once it belongs, and with none while it waits for approval.
pub(crate) fn on_application(tx: &mut Transaction, applicant: Applicant, token: Option<Key>) -> Result<Reply, Fault> {
    let now = tx.now.unix;
    let known = tx.cluster.peer_with(applicant.key).map(|peer| peer.name.clone());
    let position = tx.cluster.invitations.iter().position(|open| Some(open.digest) == token && now < open.expires);
    if !is_object_name(&applicant.name) {
        return Err(Fault::bad_value("a host's name", &applicant.name, "letters, digits, dashes, dots or underscores"));
    } else if let Some(invitation) = position.map(|position| tx.cluster.invitations[position].clone()) {
        let name =
            enrol(tx, &Applicant { name: known.unwrap_or(applicant.name), ..applicant }, invitation.roles, false)?;
        keep_invitations(tx, |open| open.is_reusable || open.digest != invitation.digest, None);
        return Ok(Reply::Enrolled(Some(name)));
    } else if known.is_some() {
        return Ok(Reply::Enrolled(known));
    } else if token.is_some() {
        return Err(refusal("the token is unknown, used or expired; `pawl token` on the head makes another".into()));
    }
    if tx.cluster.applicants.len() >= MOST_APPLICANTS {
        let fresh = tx.cluster.applicants.iter().filter(|(_, (at, _))| now - at < APPLICATION_SECONDS);
        tx.cluster.applicants = fresh.map(|(key, entry)| (*key, entry.clone())).collect();
    }
    let Applicant { name, key, .. } = &applicant;
    if !tx.cluster.applicants.contains_key(key) {
        if tx.cluster.applicants.len() >= MOST_APPLICANTS {
            return Ok(Reply::Enrolled(None));
        }
        tx.emit(Subject::Host(name.clone(), HostEvent::Applied(applicant.clone())));
    }
    tx.cluster.applicants.insert(*key, (now, applicant));
    Ok(Reply::Enrolled(None))
}

/// The host takes the name of the node that was made for it, if one was.
fn enrol(tx: &mut Transaction, applicant: &Applicant, roles: Roles, by_manager: bool) -> Result<Name, Fault> {
    let Applicant { name: claimed, key, .. } = applicant;
    let names_it =
        |host: &&pawl_sched::Host| host.node.settings.get(NodeKey::MOM).is_some_and(|mom| same_host(mom, claimed));
    let node = tx.cluster.hosts.iter().find(names_it).or(tx.cluster.hosts.find(claimed)).map(|host| &host.node.name);
    let old = tx.cluster.peer(node.unwrap_or(claimed));
    let name = node.or(old.map(|peer| &peer.name)).unwrap_or(claimed).clone();
    let rival = old.filter(|old| old.contact.key != *key);
    let is_needed_vnode = tx.cluster.hosts.get(&name).is_some_and(|own| {
        let parent = own.node.parent_host.as_ref().and_then(|host| tx.cluster.node(host));
        parent.is_some_and(|host| host.is_split() || !own.tenants.is_empty() || !own.bookings.is_empty())
    });
    let obstacles = [
        (
            tx.cluster.is_own_name(&name) || rival.is_some_and(|old| old.is_local || old.is_head),
            "that is a name of the head",
        ),
        (rival.is_some_and(|old| old.is_connected), "a host of that name is connected"),
        (is_needed_vnode, "another host uses a vnode of that name"),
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
    add_peer(
        tx,
        &Applicant { name: name.clone(), ..applicant.clone() },
        if is_head { Roles::ALL } else { roles },
        is_head,
    );
    Ok(name)
}

pub(crate) fn enrol_head(tx: &mut Transaction, applicant: &Applicant) -> Result<Reply, Fault> {
    let Applicant { name, key, .. } = applicant;
    if !is_object_name(name) || tx.cluster.peer(name).is_some_and(|old| old.is_connected && old.contact.key != *key) {
        return Err(refusal(format!("a head cannot be named {name}: a host of that name is connected")));
    }
    add_peer(tx, applicant, Roles::ALL, true);
    Ok(Reply::Enrolled(Some(name.clone())))
}

fn add_peer(tx: &mut Transaction, applicant: &Applicant, roles: Roles, is_head: bool) {
    let Applicant { name, key, .. } = applicant;
    let same = tx.cluster.peers.get(name).filter(|old| old.contact.key == *key);
    let (contact, is_connected) = same
        .map_or((Contact { key: *key, ..Contact::default() }, false), |old| (old.contact.clone(), old.is_connected));
    let machines = same.and_then(|old| old.machines.clone());
    tx.cluster.applicants.remove(key);
    put_peer(tx, Peer { name: name.clone(), roles, is_local: false, is_head, contact, is_connected, machines });
    tx.emit(Subject::Host(name.clone(), HostEvent::Joined(applicant.clone(), roles)));
}

fn keep_invitations(tx: &mut Transaction, keeps: impl Fn(&Invitation) -> bool, new: Option<Invitation>) {
    let open = tx.cluster.invitations.iter().filter(|open| tx.now.proven() < open.expires && keeps(open));
    tx.cluster.invitations = Arc::new(open.cloned().chain(new).collect());
    tx.store(Change::Invitations(tx.cluster.invitations.clone()));
}

pub(crate) fn invite(tx: &mut Transaction, invitation: Invitation) {
    keep_invitations(tx, |_| true, Some(invitation));
}

pub(crate) fn revoke_invitations(tx: &mut Transaction) {
    keep_invitations(tx, |_| false, None);
}

/// What is left to do for a new node whose host does not belong yet.
pub(crate) fn how_to_join(cluster: &Cluster, node: &str) -> Option<String> {
    (cluster.peer(node).is_none() && !cluster.is_own_name(node)).then(|| {
        format!(
            "{node} is down until its host joins: start pbs_mom there and then run `pawl approve {node}` here, or run \
             there the line that `pawl token` prints"
        )
    })
}

/// `key` is the beginning of the applicant's key.
pub(crate) fn approve(tx: &mut Transaction, name: &str, key: &str, roles: Roles) -> Result<(), Fault> {
    let mom = tx.cluster.hosts.find(name).and_then(|host| host.node.settings.get(NodeKey::MOM));
    let is_meant =
        |other: &&Applicant| same_host(&other.name, mom.unwrap_or(name)) && other.key.to_string().starts_with(key);
    let meant: Vec<Applicant> = tx.cluster.applicants(tx.now.unix).filter(is_meant).cloned().collect();
    match &meant[..] {
        [only] => enrol(tx, only, roles, true).map(drop),
        [] => Err(refusal(format!("no host named {name} waits for approval; `pawl hosts` lists those that do"))),
        _ => Err(refusal(format!("several hosts claim the name {name}; choose one with --key"))),
    }
}

/// The exact name of a host that has no node and may be dismissed.
pub(crate) fn dismissible(cluster: &Cluster, name: &str) -> Result<Name, Fault> {
    match cluster.peer(name).filter(|peer| !peer.is_local) {
        None => Err(refusal(format!("no host named {name} has joined"))),
        Some(peer) if peer.is_head && peer.is_connected => {
            Err(refusal(format!("{name} is a head; stop it first, with `pawl down` there")))
        }
        Some(peer) => Ok(peer.name.clone()),
    }
}

/// False if the host keeps its key: an agent in the server's own home has none that could matter, and a live head needs
/// its own.
pub(crate) fn revoke_key(tx: &mut Transaction, name: &Name) -> bool {
    if tx.cluster.peers.get(name).is_none_or(|peer| peer.is_local || (peer.is_head && peer.is_connected)) {
        return false;
    }
    tx.cluster.index_peer(name, None);
    tx.store(Change::Peer(name.clone(), None));
    tx.order(name, Order::Dismissed);
    tx.emit(Subject::Host(name.clone(), HostEvent::KeyRevoked));
    true
}
