//! Turning the start of a job into the order for each of its nodes. Nothing is sent from here, so that this can be done
//! while the start is still being committed.

use pawl_core::Cluster;
use pawl_dialect::launch;
use pawl_model::Name;
use pawl_model::bounds;
use pawl_model::job::{Ending, Job, Outcome, Payload};
use pawl_model::message::{Change, Order, Report};
use pawl_model::node::Key;
use pawl_store::{Archive, StoreError};
use pawl_wire::agent::ToAgent;
use pawl_wire::keys::SecretKey;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedSender;

/// One connection of an agent.
#[derive(Clone)]
pub struct Link {
    pub node: Name,
    pub number: u64,
    pub orders: UnboundedSender<ToAgent>,
}

/// What the engine leaves to be done once a batch is on disk.
pub enum Delivery {
    Start(Link, Arc<Job>),
    Ready(Parcel),
}

/// A delivery that needs only to be sent.
pub enum Parcel {
    Order(Link, Order),
    /// For the engine, as if the node had said it.
    Report(Link, Box<Report>),
    Vet(Arc<Job>),
    Exit,
}

/// What all of a job's nodes are told from, or why it cannot start.
type Brief = Result<(Arc<Payload>, launch::Roster, Key), String>;

pub struct Dispatcher {
    archive: Archive,
    authority: Arc<SecretKey>,
    /// The elements of an array share one.
    last_payload: Option<(u64, Arc<Payload>)>,
}

impl Dispatcher {
    pub fn new(archive: Archive, authority: Arc<SecretKey>) -> Self {
        Self { archive, authority, last_payload: None }
    }

    /// In their order. All before `changes` must be committed, and `cluster` is as they leave it.
    pub fn pack(
        &mut self,
        deliveries: Vec<Delivery>,
        changes: &[Change],
        cluster: &Cluster,
    ) -> Result<Vec<Parcel>, StoreError> {
        let fresh: HashMap<u64, &Arc<Payload>> = (changes.iter())
            .filter_map(
                |change| if let Change::Payload(number, payload) = change { Some((*number, payload)) } else { None },
            )
            .collect();
        let mut parcels = Vec::with_capacity(deliveries.len());
        let mut briefing = None;
        for delivery in deliveries {
            match delivery {
                Delivery::Ready(parcel) => parcels.push(parcel),
                Delivery::Start(link, job) => {
                    let brief = match briefing.take().filter(|(last, _)| Arc::ptr_eq(last, &job)) {
                        Some((_, brief)) => brief,
                        None => self.brief(&job, cluster, fresh.get(&job.id.number).copied().cloned())?,
                    };
                    parcels.extend(start(link, &job, &brief, cluster));
                    briefing = Some((job, brief));
                }
            }
        }
        Ok(parcels)
    }

    /// A read that may work next time ends no job.
    fn brief(&mut self, job: &Job, cluster: &Cluster, fresh: Option<Arc<Payload>>) -> Result<Brief, StoreError> {
        // An operator's `qrun` can name more ranks than the job asked for, and a stored job may be older than the limit.
        let ranks = job.running().iter().flat_map(|run| &run.shares).map(|share| u64::from(share.ranks)).sum();
        if let Err(fault) = bounds::check("the number of MPI ranks", ranks, bounds::RANKS) {
            return Ok(Err(fault.hint));
        }
        let number = job.id.number;
        let known =
            fresh.or_else(|| self.last_payload.take().filter(|(last, _)| *last == number).map(|(_, payload)| payload));
        let payload = match known
            .map_or_else(|| self.archive.payload(number).map(|found| found.map(Arc::new)), |known| Ok(Some(known)))
        {
            Ok(Some(payload)) => payload,
            Ok(None) => return Ok(Err("its script is missing from the server's database".into())),
            Err(error @ StoreError::Failed(_)) => return Err(error),
            Err(error) => return Ok(Err(format!("its script cannot be read from the server's database: {error}"))),
        };
        self.last_payload = job.id.index.map(|_| (number, payload.clone()));
        let roster =
            job.running().map(|run| launch::Roster::new(run, cluster.party(run))).ok_or("it is not running".into());
        Ok(roster.map(|roster| (payload, roster, self.authority.secret_of(job.run_id()))))
    }
}

fn start(link: Link, job: &Job, brief: &Brief, cluster: &Cluster) -> Option<Parcel> {
    let (payload, roster, secret) = match brief {
        Ok(brief) => brief,
        Err(why) => {
            let end = Report::Ended(job.run_id(), Ending::bare(Outcome::NotStarted(why.clone())));
            return Some(Parcel::Report(link, Box::new(end)));
        }
    };
    let setting = launch::Setting {
        server: &cluster.server,
        node: &link.node,
        host: cluster.node(&link.node).map(|node| &**node),
        queue: cluster.queue(&job.queue).ok().map(|queue| &**queue),
        has_hooks: cluster.node_hooks().next().is_some(),
        roster,
        secret: *secret,
        kill_delay: cluster.kill_delay(job),
        file_host: &|host| cluster.file_host(&link.node, host),
    };
    let launch = launch::launch(job, payload, &setting)?;
    Some(Parcel::Order(link, Order::Start(Box::new(launch))))
}
