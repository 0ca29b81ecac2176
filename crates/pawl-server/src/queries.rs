//! Answering queries from a snapshot of the cluster and from the history, away from the engine's thread.

pub mod listing;
mod search;
pub mod trace;

use crate::context::ServerContext;
use crate::database::history::unreadable;
use pawl_core::{Cluster, History, Reader};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::message::{Caller, Ended, Query, QueueView, Reply};
use pawl_model::node::{Membership, Peer};
use std::sync::Arc;

/// Blocks on the disk.
pub fn answer(context: &ServerContext, cluster: &Cluster, caller: &Caller, query: Query) -> Result<Reply, Fault> {
    let now = pawl_host::now();
    let mut reader = Reader::new(cluster, caller, now);
    Ok(match query {
        Query::Server => {
            let mut view = reader.server();
            view.load.by_element.complete =
                queues(context, cluster, &reader)?.iter().map(|queue| queue.load.by_element.complete).sum();
            Reply::Server(Box::new(view))
        }
        Query::Queues => Reply::Queues(queues(context, cluster, &reader)?),
        Query::Hooks => Reply::Hooks(cluster.hooks_for(caller)?.to_vec()),
        Query::QueueOrder => Reply::QueueOrder(reader.queue_order()),
        Query::QueueOrderOf(number) => Reply::QueueOrder(reader.queue_order_of(number)),
        Query::Shares => Reply::Shares(reader.fair_share()),
        Query::SharesOf(scheduler) => Reply::Shares(reader.fair_share_of(&scheduler)?),
        Query::Openings(queue) => Reply::Openings(reader.openings(queue)?),
        Query::Why(name) => Reply::Why(Box::new(
            reader.why(context.readers.read(|stored| cluster.resolve(&name, now, |id| cluster.find(id, stored)))?)?,
        )),
        Query::Nodes => {
            let mut views = reader.nodes();
            let samples = context.samples.lock().unwrap_or_else(std::sync::PoisonError::into_inner).clone();
            for view in &mut views {
                view.sample = samples.get(view.node.host()).copied().unwrap_or_default();
            }
            Reply::Nodes(views)
        }
        Query::Resources => Reply::Resources(cluster.catalog.site.to_vec()),
        Query::Reservations => Reply::Reservations(reader.reservations()),
        Query::Membership => Reply::Membership(Box::new(Membership {
            peers: cluster.peers().map(|peer| Peer::clone(peer)).collect(),
            applicants: cluster.applicants(now).cloned().collect(),
            authority: context.authority.public(),
            addresses: context.listen.map(|address| pawl_host::network::addresses(address.ip())).unwrap_or_default(),
            port: context.listen.map(|address| address.port()),
            heads: context.heads.borrow().to_vec(),
        })),
        Query::Check(submission) => {
            Reply::Checked(Box::new(context.readers.read(|stored| reader.check(&submission, stored))?))
        }
        Query::Search(search) => Reply::Found(search::answer(&context.readers, cluster, caller, *search)?),
        Query::Payload(id) => context.readers.read(|stored| {
            let job = cluster.resolve(&id.into(), now, |id| cluster.find(id, stored))?;
            if !reader.may_see_payload(&job) {
                return Err(Fault::new(Cause::NotOwner, format!("job {id} is someone else's")));
            }
            let payload =
                stored.0.payload(id.number).map_err(unreadable)?.map(|payload| Reply::Payload(Arc::new(payload)));
            payload.ok_or_else(|| Fault::new(Cause::BadState, format!("job {id} was imported, without its script")))
        })?,
        Query::JobUpdates(after) => {
            let user = (!reader.may_see_others()).then_some(&*caller.identity.user);
            Reply::JobUpdates(context.monitor.lock().job_updates(after, user))
        }
        Query::Trace(query) => Reply::Trace(trace::answer(context, cluster, caller, query)?),
        Query::Timings => Reply::Timings(Box::new(context.monitor.lock().timings.clone())),
        Query::Jobs(_) | Query::Await { .. } => {
            return Err(Fault::new(Cause::Invalid, "this request has no single answer"));
        }
    })
}

/// With the ended jobs that TORQUE still counts.
fn queues(context: &ServerContext, cluster: &Cluster, reader: &Reader) -> Result<Vec<QueueView>, Fault> {
    context.readers.read(|stored| {
        let mut views = reader.queues();
        for view in &mut views {
            let since = cluster.shown_since(Ended::Recent, &view.queue.name, pawl_host::now());
            view.load.by_element.complete = stored.0.count_ended(&view.queue.name, since).map_err(unreadable)?;
        }
        Ok(views)
    })
}

/// The job once it has ended or, unless `to_end`, once its files are open.
pub async fn await_job(
    context: Arc<ServerContext>,
    caller: Caller,
    id: JobId,
    to_end: bool,
) -> anyhow::Result<Result<Reply, Fault>> {
    let is_due = |cluster: &Arc<Cluster>| match cluster.job(id) {
        // When the wait ended would tell when someone else's job did.
        Some(job) if !Reader::new(cluster, &caller, pawl_host::now()).may_see(job) => true,
        Some(job) => !to_end && job.running().is_some_and(|run| run.process.is_some()),
        None => cluster
            .job(id.parent())
            .filter(|array| Reader::new(cluster, &caller, pawl_host::now()).may_see(array))
            .and_then(|job| job.array.as_ref()?.holds(id.index?))
            .is_none(),
    };
    let cluster = context.snapshots.clone().wait_for(is_due).await?.clone();
    let look_up = move || {
        let job = match cluster.job(id) {
            Some(job) => Some(job.clone()),
            None => context.readers.read(|stored| stored.ended(id))?,
        };
        let reader = Reader::new(&cluster, &caller, pawl_host::now());
        let job = job.filter(|job| reader.may_see(job)).map(|job| reader.visible(job));
        job.map(Reply::Job).ok_or_else(|| Fault::new(Cause::UnknownJob, format!("job {id} is no longer known")))
    };
    Ok(tokio::task::spawn_blocking(look_up).await?)
}
