//! What waits to be sent on an agent's connection.
//!
//! One `qsub` can start thousands of elements, or a job on thousands of hosts, and each order holds the job's variables.
//! So a large order waits as a reference to its job, and only a few exist at a time.

use super::hosts::JobHosts;
use super::order;
use crate::database::history::{ReaderPool, unreadable};
use pawl_core::Cluster;
use pawl_model::Name;
use pawl_model::job::{Job, Payload};
use pawl_model::message::Order;
use pawl_model::node::Key;
use pawl_wire::agent::ToAgent;
use pawl_wire::frame;
use std::sync::{Arc, Weak};

/// The bytes of the large orders that are being made or sent, on all connections together.
pub const BYTES_IN_FLIGHT: u32 = 128 << 20;

pub enum Outbound {
    Ready(ToAgent),
    LargeStart(Box<LargeStart>),
}

impl From<ToAgent> for Outbound {
    fn from(message: ToAgent) -> Self {
        Self::Ready(message)
    }
}

pub struct LargeStart {
    pub cluster: Arc<Cluster>,
    pub job: Arc<Job>,
    pub hosts: Arc<JobHosts>,
    pub secret: Key,
    /// It is read again if nothing else has kept it.
    pub payload: Weak<Payload>,
    pub bytes: u64,
}

impl LargeStart {
    /// The frame, or None if the job has been purged meanwhile. Blocks on the disk.
    pub fn encode(&self, host: &Name, readers: &ReaderPool) -> anyhow::Result<Option<Vec<u8>>> {
        let payload = match self.payload.upgrade() {
            Some(payload) => Some(payload),
            None => readers.read(|stored| stored.0.payload(self.job.id.number).map_err(unreadable))?.map(Arc::new),
        };
        let Some(payload) = payload else { return Ok(None) };
        let Some(launch) = order::launch(&self.cluster, &self.job, &payload, &self.hosts, host, self.secret) else {
            return Ok(None);
        };
        Ok(Some(frame::encode(&ToAgent::Order(Order::Start(Box::new(launch))))?))
    }
}
