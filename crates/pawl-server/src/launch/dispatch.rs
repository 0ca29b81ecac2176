//! Turning the start of a job into the order for each of its nodes. Nothing is sent from here, so that this can be done
//! while the start is still being committed.

use super::hosts::JobHosts;
use super::order;
use super::outbound::{LargeStart, Outbound};
use pawl_core::Cluster;
use pawl_model::job::{Ending, Job, Outcome, Payload};
use pawl_model::message::{Change, Order, Report};
use pawl_model::node::Key;
use pawl_model::site::ResourceScript;
use pawl_model::{Name, bounds};
use pawl_store::{Archive, StoreError};
use pawl_wire::keys::SecretKey;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedSender;

/// One connection of an agent.
#[derive(Clone)]
pub struct AgentLink {
    pub node: Name,
    pub number: u64,
    pub orders: UnboundedSender<Outbound>,
}

/// What the engine leaves to be sent once a batch is on disk.
pub enum Delivery {
    Start(AgentLink, Arc<Job>),
    Ready(Outgoing),
}

/// A message that is ready to be sent.
pub enum Outgoing {
    Order(AgentLink, Order),
    LargeStart(AgentLink, Box<LargeStart>),
    /// For the engine, as if the node had said it.
    Report(AgentLink, Box<Report>),
    /// Run the `runjob` hooks for this job.
    RunjobHooks(Arc<Job>),
    Script(ResourceScript),
    /// The server is to shut down.
    Exit,
}

/// What the orders to all of a job's nodes are made from, or why it cannot start.
type LaunchInputs = Result<Inputs, String>;

struct Inputs {
    payload: Arc<Payload>,
    hosts: Arc<JobHosts>,
    secret: Key,
    /// About how many bytes the order to one host takes.
    bytes: u64,
}

/// If a job's orders together take more than this, each is made only when its connection can send it.
const EAGER_BYTES: u64 = 64 << 10;

pub struct Dispatcher {
    archive: Archive,
    authority: Arc<SecretKey>,
    /// The elements of an array, and the hosts of a job, share one payload, so it is read once.
    last_payload: Option<(u64, Arc<Payload>)>,
}

impl Dispatcher {
    pub fn new(archive: Archive, authority: Arc<SecretKey>) -> Self {
        Self { archive, authority, last_payload: None }
    }

    /// Keeps their order. Everything before `changes` must be committed, and `cluster` is as they leave it.
    pub fn prepare(
        &mut self,
        deliveries: Vec<Delivery>,
        changes: &[Change],
        cluster: &Arc<Cluster>,
    ) -> Result<Vec<Outgoing>, StoreError> {
        let fresh: HashMap<u64, &Arc<Payload>> = (changes.iter())
            .filter_map(
                |change| if let Change::Payload(number, payload) = change { Some((*number, payload)) } else { None },
            )
            .collect();
        let mut outgoing = Vec::with_capacity(deliveries.len());
        let mut last_job = None;
        for delivery in deliveries {
            match delivery {
                Delivery::Ready(message) => outgoing.push(message),
                Delivery::Start(link, job) => {
                    let inputs = match last_job.take().filter(|(last, _)| Arc::ptr_eq(last, &job)) {
                        Some((_, inputs)) => inputs,
                        None => self.launch_inputs(&job, cluster, fresh.get(&job.id.number).copied().cloned())?,
                    };
                    outgoing.extend(start(link, &job, &inputs, cluster));
                    last_job = Some((job, inputs));
                }
            }
        }
        Ok(outgoing)
    }

    /// The outer error is a read that may work next time. It restarts the server, and ends no job.
    fn launch_inputs(
        &mut self,
        job: &Job,
        cluster: &Cluster,
        fresh: Option<Arc<Payload>>,
    ) -> Result<LaunchInputs, StoreError> {
        // A job can have been admitted before there was such a limit.
        let ranks =
            job.running().iter().flat_map(|run| run.allocation.chunks()).map(|chunk| u64::from(chunk.ranks)).sum();
        if let Err(fault) = bounds::check("the number of MPI ranks", ranks, bounds::RANKS) {
            return Ok(Err(fault.hint));
        }
        let number = job.id.number;
        let last = self.last_payload.take().filter(|(last, _)| *last == number).map(|(_, payload)| payload);
        let found = match fresh.or(last) {
            Some(payload) => Ok(Some(payload)),
            None => self.archive.payload(number).map(|found| found.map(Arc::new)),
        };
        let payload = match found {
            Ok(Some(payload)) => payload,
            Ok(None) => return Ok(Err("its script is missing from the server's database".into())),
            Err(error @ (StoreError::Failed(_) | StoreError::Full)) => return Err(error),
            Err(error) => return Ok(Err(format!("its script cannot be read from the server's database: {error}"))),
        };
        self.last_payload = Some((number, payload.clone()));
        let hosts = job.running().map(|run| JobHosts::new(cluster, job, run)).ok_or("it is not running".into());
        let bytes = payload.size() + job.size();
        let secret = self.authority.secret_of(job.run_id());
        Ok(hosts.map(|hosts| Inputs { payload, hosts: Arc::new(hosts), secret, bytes }))
    }
}

fn start(link: AgentLink, job: &Arc<Job>, inputs: &LaunchInputs, cluster: &Arc<Cluster>) -> Option<Outgoing> {
    let Inputs { payload, hosts, secret, bytes } = match inputs {
        Ok(inputs) => inputs,
        Err(why) => {
            let end = Report::Ended(job.run_id(), Ending::bare(Outcome::NotStarted(why.clone())));
            return Some(Outgoing::Report(link, Box::new(end)));
        }
    };
    if bytes * hosts.hosts.len() as u64 > EAGER_BYTES {
        let start = LargeStart {
            cluster: cluster.clone(),
            job: job.clone(),
            hosts: hosts.clone(),
            secret: *secret,
            payload: Arc::downgrade(payload),
            bytes: *bytes,
        };
        return Some(Outgoing::LargeStart(link, Box::new(start)));
    }
    let launch = order::launch(cluster, job, payload, hosts, &link.node, *secret)?;
    Some(Outgoing::Order(link, Order::Start(Box::new(launch))))
}
