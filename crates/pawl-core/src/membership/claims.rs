//! Which machine is the host, where several have its key.
//!
//! A copy can have all that the original has: its hardware's UUID if it was made from the disk, and its boot too if it was
//! made from the memory. What it lacks is the original's connection, its address, and its later runs.

use super::{put_peer, refusal};
use crate::state::{Cluster, RECONNECTION_SECONDS, Transaction};
use pawl_model::Name;
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Phase, Run, RunId};
use pawl_model::message::{HostEvent, Reply, Subject};
use pawl_model::node::{Claimant, MachineId, Machines, Peer};
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

/// An agent whose claim is granted is connected within this many seconds.
const GREETING_SECONDS: u64 = 5;
/// The connection of a machine that has died is closed within this many seconds.
const LINGERING_SECONDS: u64 = 30;
/// How long a host is away before a machine takes its place that could as well be its copy. It is less than the default of
/// `node_fail_requeue`.
const ABSENCE_SECONDS: u64 = 300;
/// Of one host. Further copies are refused too, but not remembered.
const MOST_COPIES: usize = 100;

/// What this server has seen of each host's machines. All times are uptimes.
#[derive(Default)]
pub(crate) struct Claims(HashMap<Name, HostClaims>);

#[derive(Default)]
struct HostClaims {
    granted: Option<u64>,
    disconnected: u64,
    /// When each machine first asked during the host's present connection.
    waiting: HashMap<(u64, IpAddr), u64>,
    /// The machines whose refusal is in the log.
    reported: HashSet<(u64, IpAddr)>,
}

#[derive(Clone, Copy)]
enum Verdict {
    Granted,
    /// The next seconds will show which machine is the host.
    Undecided,
    /// With the reason, said of the machine that is the host.
    Refused(&'static str),
    /// The same, but it may be the host itself, and is then accepted later.
    Doubted(&'static str),
}

impl Claims {
    pub fn on_disconnected(&mut self, host: &Name, uptime: u64) {
        let claims = self.0.entry(host.clone()).or_default();
        claims.granted = None;
        claims.disconnected = uptime;
        claims.waiting.clear();
    }

    /// A host stays with its machine. Another may take its place only once that is away and has no jobs, and never one
    /// that has run beside it. A machine that may be the host itself is never kept out for good.
    pub fn judge(
        &mut self,
        tx: &mut Transaction,
        host: &Name,
        claimant: &Claimant,
        address: IpAddr,
    ) -> Result<Reply, Fault> {
        let peer = tx.cluster.peers.get(host).cloned().ok_or_else(|| refusal("this host's key is revoked".into()))?;
        let uptime = tx.now.uptime;
        let id = claimant.id;
        let key = (id.instance, address);
        let claims = self.0.entry(host.clone()).or_default();
        let mut machines = peer.machines.clone().unwrap_or(Box::new(Machines { own: id, copies: Vec::new() }));
        if peer.is_connected && claims.waiting.len() < MOST_COPIES {
            claims.waiting.entry(key).or_insert(uptime);
        }
        let has_run_beside = claims.waiting.get(&key).is_some_and(|since| uptime >= since + LINGERING_SECONDS);
        if has_run_beside && !machines.copies.contains(&(id, address)) && machines.copies.len() < MOST_COPIES {
            machines.copies.push((id, address));
        }
        let claim = Claim { peer: &peer, machines: &machines, claimant, address };
        let reply = match claim.verdict(tx, claims, has_run_beside) {
            Verdict::Granted => {
                if !claim.has_same_boot() && !claim.is_rebooted() {
                    tx.emit(Subject::Host(host.clone(), HostEvent::MachineReplaced(address)));
                }
                if !claim.has_known_address() {
                    // The address has changed hands.
                    machines.copies.retain(|(copy, at)| copy.hardware != id.hardware || *at != address);
                }
                machines.own = id;
                claims.granted = Some(uptime);
                claims.reported.remove(&key);
                Ok(Reply::DONE)
            }
            Verdict::Undecided => Err(Fault::new(
                Cause::NodeBusy,
                format!("the server waits for some seconds to see whether another machine is still host {host}"),
            )),
            verdict @ (Verdict::Refused(why) | Verdict::Doubted(why)) => {
                let cause = if matches!(verdict, Verdict::Doubted(_)) { Cause::DoubtedHost } else { Cause::BadHost };
                if claims.reported.len() < MOST_COPIES && claims.reported.insert(key) {
                    tx.emit(Subject::Host(host.clone(), HostEvent::MachineRefused(address)));
                }
                Err(Fault::new(
                    cause,
                    format!(
                        "this machine has the key of host {host}, which is another machine that {why}; to enrol this one, run \
                     the line from `pawl token` here with --new-key, and with --name if it has no host name of its own"
                    ),
                ))
            }
        };
        if peer.machines.as_ref() != Some(&machines) {
            put_peer(tx, Peer { machines: Some(machines), ..Peer::clone(&peer) });
        }
        reply
    }
}

struct Claim<'a> {
    peer: &'a Peer,
    machines: &'a Machines,
    claimant: &'a Claimant,
    address: IpAddr,
}

impl Claim<'_> {
    fn has_same_boot(&self) -> bool {
        self.machines.own.instance == self.claimant.id.instance
    }

    fn is_rebooted(&self) -> bool {
        self.machines.own.hardware == self.claimant.id.hardware && self.machines.own.boot != self.claimant.id.boot
    }

    /// A host that has never connected has no address yet.
    fn has_known_address(&self) -> bool {
        self.peer.machines.is_none() || self.peer.contact.addresses.contains(&self.address)
    }

    /// Whether a copy that this machine could be has been seen at its address. Only a copy of the memory has the host's boot.
    fn is_where_a_copy_was(&self) -> bool {
        let id = self.claimant.id;
        let could_be = |copy: &MachineId| if self.has_same_boot() { *copy == id } else { copy.hardware == id.hardware };
        self.machines.copies.iter().any(|(copy, address)| could_be(copy) && *address == self.address)
    }

    fn is_known_copy(&self) -> bool {
        let MachineId { instance, hardware, .. } = self.claimant.id;
        let own = self.machines.own;
        let is_it = |(copy, _): &(MachineId, IpAddr)| {
            (copy.instance == instance && instance != own.instance)
                || (copy.hardware == hardware && hardware != own.hardware)
        };
        self.machines.copies.iter().any(is_it)
    }

    /// Whether it has every attempt that the host should have. The order to start one can be lost, and the server does not
    /// store that a rerunnable job has begun. `is_doubted` says that the machine is not given the benefit of that.
    fn has_the_runs(&self, cluster: &Cluster, is_doubted: bool) -> bool {
        let own: HashSet<&RunId> = self.claimant.runs.iter().collect();
        let is_under_way = |run: &Run| {
            let has_begun = run.process.is_some() || (is_doubted && !run.is_starting());
            has_begun && !run.may_have_ended && run.script_end().is_none() && !matches!(run.phase, Phase::Stopping(_))
        };
        let jobs = cluster.tenants_of(&self.peer.name).filter_map(|tenant| cluster.job(tenant.job));
        jobs.filter(|job| job.running().is_some_and(is_under_way)).all(|job| own.contains(&job.run_id()))
    }

    fn verdict(&self, tx: &Transaction, claims: &HostClaims, has_run_beside: bool) -> Verdict {
        let uptime = tx.now.uptime;
        let may_be_own = self.has_same_boot() || self.is_rebooted();
        if self.peer.is_connected || claims.granted.is_some_and(|at| uptime < at + GREETING_SECONDS) {
            // That may be this machine's own last connection, which the server has yet to find dead.
            let may_linger = may_be_own && !has_run_beside && !self.is_known_copy();
            return if may_linger { Verdict::Undecided } else { Verdict::Refused("is connected") };
        }
        if self.is_known_copy() {
            return Verdict::Refused("has run at the same time");
        }
        let has_jobs = tx.cluster.tenants_of(&self.peer.name).next().is_some();
        let is_in_its_place = may_be_own && self.has_known_address();
        let is_doubted = self.is_where_a_copy_was();
        let loses_jobs = has_jobs && !(self.has_same_boot() && self.has_the_runs(tx.cluster, is_doubted));
        if loses_jobs && !may_be_own {
            return Verdict::Refused("still has jobs");
        }
        if uptime < claims.disconnected + ABSENCE_SECONDS {
            if loses_jobs && (is_doubted || !is_in_its_place) {
                return Verdict::Doubted(
                    "still has jobs (if this is that machine, it is accepted within five minutes)",
                );
            }
            if is_doubted && !is_in_its_place {
                return Verdict::Doubted(
                    "had a copy here (if this is that machine, it is accepted within five minutes)",
                );
            }
        }
        if (loses_jobs || !is_in_its_place) && uptime < claims.disconnected + RECONNECTION_SECONDS {
            return Verdict::Undecided;
        }
        Verdict::Granted
    }
}
