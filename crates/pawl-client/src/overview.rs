//! The load of the cluster's queues and nodes, for `pawl top`, the dashboard and the metrics.

use crate::records::{Gauge, Gauges, JobRecord, NodeRecord, QueueRecord};
use pawl_model::attribute::QueueKey;
use pawl_model::message::{QueueView, Search};
use pawl_wire::{Client, ClientError};
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Overview {
    pub server: String,
    pub time: pawl_model::Time,
    /// A node that is down or offline counts only with what its jobs still hold.
    pub load: Gauges,
    pub queues: Vec<QueueRecord>,
    pub nodes: Vec<NodeRecord>,
}

fn sum<'a>(nodes: impl Iterator<Item = &'a NodeRecord> + Clone) -> Gauges {
    Gauges::from(|which, _| {
        nodes.clone().fold(Gauge::default(), |sum, node| {
            let own = node.load.all()[which];
            Gauge {
                used: sum.used.saturating_add(own.used),
                total: sum.total.saturating_add(if node.is_out() { own.used } else { own.total }),
            }
        })
    })
}

impl Overview {
    pub fn take(client: &mut Client) -> Result<Self, ClientError> {
        let server = client.welcome.server.to_string();
        let nodes: Vec<_> = client.nodes()?.iter().map(|view| NodeRecord::of(view, &server)).collect();
        let untied = sum(nodes.iter().filter(|node| node.queue.is_none()));
        let queue = |QueueView { queue, load, has_nodes }: QueueView| {
            let room = if has_nodes {
                sum(nodes.iter().filter(|node| node.queue.as_deref() == Some(&queue.name)))
            } else {
                untied
            };
            let counts = load.by_element;
            QueueRecord {
                name: queue.name.to_string(),
                enabled: queue.settings.is_on(QueueKey::ENABLED),
                started: queue.settings.is_on(QueueKey::STARTED),
                waiting: counts.queued + counts.deferred,
                held: counts.held,
                running: counts.running + counts.exiting,
                load: Gauges::from(|which, resource| Gauge {
                    used: load.assigned.amount(resource).unwrap_or(0),
                    total: room.all()[which].total,
                }),
            }
        };
        let queues = client.queues()?.into_iter().map(queue).collect();
        Ok(Self { server, time: pawl_host::now(), load: sum(nodes.iter()), queues, nodes })
    }

    /// Running, waiting and held.
    pub fn jobs(&self) -> [u64; 3] {
        self.queues.iter().fold([0; 3], |[running, waiting, held], queue| {
            [running + queue.running, waiting + queue.waiting, held + queue.held]
        })
    }

    pub fn count_nodes(&self, state: &str) -> usize {
        self.nodes.iter().filter(|node| node.state == state).count()
    }
}

pub fn node(client: &mut Client, name: &str) -> Result<NodeRecord, ClientError> {
    use pawl_model::fault::Cause;
    use pawl_model::fault::Fault;
    let views = client.nodes()?;
    let unknown = || Fault::unknown(Cause::UnknownNode, "node", name, views.iter().map(|view| &*view.node.name));
    Ok(NodeRecord::of(
        views.iter().find(|view| view.node.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)?,
        &client.welcome.server,
    ))
}

/// One page of the jobs that match a search, and the cursor of the next page.
pub fn find(
    client: &mut Client,
    search: Search,
) -> Result<(Vec<JobRecord>, Option<pawl_model::message::Cursor>), ClientError> {
    let found = client.search(search)?;
    let now = pawl_host::now();
    Ok((found.views.iter().map(|view| JobRecord::of(view, &client.welcome.server, now)).collect(), found.next))
}
