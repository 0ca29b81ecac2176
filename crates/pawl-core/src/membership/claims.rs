//! Which machine is the host, where several have its key.

use super::{put_peer, refusal};
use crate::state::{RECONNECTION_SECONDS, Transaction};
use pawl_model::Name;
use pawl_model::fault::Fault;
use pawl_model::message::{HostEvent, Reply, Subject};
use pawl_model::node::{MachineId, Machines, Peer};
use std::collections::HashMap;
use std::net::IpAddr;

/// An agent whose claim is granted is connected within this many seconds.
const GREETING_SECONDS: u64 = 5;
/// The connection of a machine that has died is closed within this many seconds.
const LINGERING_SECONDS: u64 = 30;
/// Of one host. Further copies are refused too, but not remembered.
const MOST_COPIES: usize = 100;

/// What this server has seen of each host's machines. All times are uptimes.
#[derive(Default)]
pub(crate) struct Claims(HashMap<Name, HostClaims>);

#[derive(Default)]
struct HostClaims {
    granted: Option<u64>,
    disconnected: u64,
    /// When each other machine was first refused.
    refused: HashMap<u64, u64>,
}

impl Claims {
    pub fn on_disconnected(&mut self, host: &Name, uptime: u64) {
        let claims = self.0.entry(host.clone()).or_default();
        claims.granted = None;
        claims.disconnected = uptime;
    }

    /// A host stays with its machine. Another may take its place only once that is away and has no jobs, and never one
    /// that has run beside it.
    pub fn judge(
        &mut self,
        tx: &mut Transaction,
        host: &Name,
        machine: MachineId,
        address: IpAddr,
    ) -> Result<Reply, Fault> {
        let peer = tx.cluster.peers.get(host).cloned().ok_or_else(|| refusal("this host's key is revoked".into()))?;
        let uptime = tx.now.uptime;
        let claims = self.0.entry(host.clone()).or_default();
        let mut machines = peer.machines.clone().unwrap_or(Box::new(Machines { own: machine, copies: Vec::new() }));
        let mut reply = Ok(Reply::DONE);
        if let Some(why) = obstacle(tx, &peer, &machines, claims, machine) {
            if !claims.refused.contains_key(&machine.instance) && claims.refused.len() < MOST_COPIES {
                claims.refused.insert(machine.instance, uptime);
                tx.emit(Subject::Host(host.clone(), HostEvent::MachineRefused(address)));
            }
            let has_run_beside = peer.is_connected
                && claims.refused.get(&machine.instance).is_some_and(|since| uptime >= since + LINGERING_SECONDS);
            if has_run_beside && !is_known_copy(&machines, machine) && machines.copies.len() < MOST_COPIES {
                machines.copies.push(machine);
            }
            reply = Err(refusal(format!(
                "this machine has the key of host {host}, which is another machine that {why}; to enrol this one, run the \
                 line from `pawl token` here with --new-key, and with --name if it has no host name of its own"
            )));
        } else {
            if machines.own.instance != machine.instance && !is_rebooted(machines.own, machine) {
                tx.emit(Subject::Host(host.clone(), HostEvent::MachineReplaced(address)));
            }
            machines.own = machine;
            claims.granted = Some(uptime);
            claims.refused.remove(&machine.instance);
        }
        if peer.machines.as_ref() != Some(&machines) {
            put_peer(tx, Peer { machines: Some(machines), ..Peer::clone(&peer) });
        }
        reply
    }
}

fn is_rebooted(own: MachineId, machine: MachineId) -> bool {
    own.hardware == machine.hardware && own.boot != machine.boot
}

fn is_known_copy(machines: &Machines, machine: MachineId) -> bool {
    let has_own_hardware = machine.hardware != machines.own.hardware;
    machines
        .copies
        .iter()
        .any(|copy| copy.instance == machine.instance || (has_own_hardware && copy.hardware == machine.hardware))
}

/// Why this machine cannot be the host now, said of the one that is.
fn obstacle(
    tx: &Transaction,
    peer: &Peer,
    machines: &Machines,
    claims: &HostClaims,
    machine: MachineId,
) -> Option<&'static str> {
    let uptime = tx.now.uptime;
    if machines.own.instance == machine.instance {
        None
    } else if peer.is_connected || claims.granted.is_some_and(|at| uptime < at + GREETING_SECONDS) {
        Some("is connected")
    } else if is_known_copy(machines, machine) {
        Some("has run at the same time")
    } else if is_rebooted(machines.own, machine) {
        None
    } else if tx.cluster.tenants_of(&peer.name).next().is_some() {
        Some("still has jobs")
    } else if uptime < claims.disconnected + RECONNECTION_SECONDS {
        Some("may only be restarting")
    } else {
        None
    }
}
