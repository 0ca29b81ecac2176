//! Turning the start of a job into the order for each of its nodes. Nothing is sent from here, so that this can be done
//! while the start is still being committed.

use super::hosts::JobHosts;
use super::order;
use pawl_core::Cluster;
use pawl_model::job::{Ending, Job, Outcome, Payload};
use pawl_model::message::{Change, Order, Report};
use pawl_model::node::Key;
use pawl_model::{Name, bounds};
use pawl_store::{Archive, StoreError};
use pawl_wire::agent::ToAgent;
use pawl_wire::keys::SecretKey;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedSender;

/// One connection of an agent.
#[derive(Clone)]
pub struct AgentLink {
    pub node: Name,
    pub number: u64,
    pub orders: UnboundedSender<ToAgent>,
}

/// What the engine leaves to be sent once a batch is on disk.
pub enum Delivery {
    Start(AgentLink, Arc<Job>),
    Ready(Outgoing),
}

/// A message that is ready to be sent.
pub enum Outgoing {
    Order(AgentLink, Order),
    /// For the engine, as if the node had said it.
    Report(AgentLink, Box<Report>),
    /// Run the `runjob` hooks for this job.
    RunjobHooks(Arc<Job>),
    /// The server is to shut down.
    Exit,
}

/// What the orders to all of a job's nodes are made from, or why it cannot start.
type LaunchInputs = Result<(Arc<Payload>, JobHosts, Key), String>;

pub struct Dispatcher {
    archive: Archive,
    authority: Arc<SecretKey>,
    /// The elements of an array share one payload, so it is read once.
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
        cluster: &Cluster,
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
            Err(error @ StoreError::Failed(_)) => return Err(error),
            Err(error) => return Ok(Err(format!("its script cannot be read from the server's database: {error}"))),
        };
        self.last_payload = job.id.index.map(|_| (number, payload.clone()));
        let hosts = job
            .running()
            .map(|run| JobHosts::new(&run.allocation, cluster.peers_of(run)))
            .ok_or("it is not running".into());
        Ok(hosts.map(|hosts| (payload, hosts, self.authority.secret_of(job.run_id()))))
    }
}

fn start(link: AgentLink, job: &Job, inputs: &LaunchInputs, cluster: &Cluster) -> Option<Outgoing> {
    let (payload, hosts, secret) = match inputs {
        Ok(inputs) => inputs,
        Err(why) => {
            let end = Report::Ended(job.run_id(), Ending::bare(Outcome::NotStarted(why.clone())));
            return Some(Outgoing::Report(link, Box::new(end)));
        }
    };
    let launch = order::launch(cluster, job, payload, hosts, &link.node, *secret)?;
    Some(Outgoing::Order(link, Order::Start(Box::new(launch))))
}
