//! What a job's `Resource_List` comes to in a queue: its defaults, its demand, and the caps on what it leaves open.

use super::Site;
use super::edits::TIME_LIMITS;
use crate::state::Cluster;
use pawl_model::attribute::{
    AttributeKey, JobKey, NodeKey, QosKey, QueueKey, Resource, Role, ServerKey, Settings, key,
};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::{Caps, Job, SpecParts};
use pawl_model::request::{Demand, RequestContext};
use pawl_model::site::Queue;
use pawl_model::value::{Resources, Value};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

/// A job that leaves out one of these sizes, or asks for zero, has no limit on it.
pub(super) const SIZE_LIMITS: [Resource; 5] =
    [Resource::Mem, Resource::Vmem, Resource::Pmem, Resource::Pvmem, Resource::File];
const MEMORY: [Resource; 2] = [Resource::Mem, Resource::Vmem];

/// The queue's values of a per-resource attribute, then the server's.
fn inherited(
    cluster: &Cluster,
    queue: Option<&Queue>,
    of_queue: AttributeKey<key::Resources>,
    of_server: AttributeKey<key::Resources>,
) -> Resources {
    let mut all = queue.map(|queue| queue.settings.get(of_queue).clone()).unwrap_or_default();
    for (name, value) in cluster.server.settings.get(of_server).iter() {
        all.set_default(name, value);
    }
    all
}

pub(super) fn maxima(cluster: &Cluster, queue: &Queue) -> Resources {
    let mut maxima = inherited(cluster, Some(queue), QueueKey::RESOURCES_MAX, ServerKey::RESOURCES_MAX);
    // The maxima of a reservation's queue are its size, which its owner has chosen.
    if is_reserved_by_user(cluster, queue) {
        for (name, most) in cluster.server.settings.get(ServerKey::RESOURCES_MAX).iter() {
            if most.amount() < maxima.amount(name) {
                maxima.set(name.clone(), most.clone());
            }
        }
    }
    maxima
}

/// Whether it is the queue of a reservation that an ordinary user has sized, or is only now making.
pub(super) fn is_reserved_by_user(cluster: &Cluster, queue: &Queue) -> bool {
    let Some(number) = queue.reservation else { return false };
    cluster.reservations.get(&number).is_none_or(|reservation| !reservation.is_sized_by_operator)
}

/// Lends what the meaning of a request depends on. With no queue, only the defaults for a chunk apply.
pub(crate) fn with_context<T>(cluster: &Cluster, queue: Option<&Queue>, use_it: impl FnOnce(RequestContext) -> T) -> T {
    let properties = OnceCell::new();
    let all_properties = || -> HashSet<&str> {
        cluster.hosts.iter().flat_map(|host| host.node.settings.get(NodeKey::PROPERTIES)).map(|word| &**word).collect()
    };
    let defaults = || inherited(cluster, queue, QueueKey::RESOURCES_DEFAULT, ServerKey::RESOURCES_DEFAULT);
    use_it(RequestContext {
        catalog: &cluster.catalog,
        defaults: if queue.is_some() { defaults() } else { Resources::default() },
        default_chunk: inherited(cluster, queue, QueueKey::DEFAULT_CHUNK, ServerKey::DEFAULT_CHUNK),
        is_node: &|word| cluster.hosts.find(word).is_some(),
        is_property: &|word| properties.get_or_init(all_properties).contains(word),
        bare_nodes_are_cores: cluster.server.settings.get(ServerKey::BARE_NODES) == Some("cores"),
        rank_per_cpu: false,
        has_chunks: false,
    })
}

/// The request as it would be in this queue now.
pub(super) fn resolve(job: &Job, written: &Settings, queue: &Queue, site: Site) -> Result<SpecParts, Fault> {
    let cluster = site.cluster;
    let mut asked = written.get(JobKey::RESOURCE_LIST).clone();
    let (resources, mut demand, stand_ins) = with_context(cluster, Some(queue), |mut context| {
        let stand_ins = maxima_as_defaults(cluster, queue, &asked, &context.defaults);
        for size in SIZE_LIMITS {
            if asked.amount(size) == Some(0) && stand_ins.has(size) {
                asked.remove(size);
            }
        }
        for (name, most) in stand_ins.iter() {
            // A maximum of memory only limits a job. Reserved, it could keep the job off every node that it may use.
            if !MEMORY.iter().any(|memory| memory.is(name)) {
                context.defaults.set_default(name, most);
            }
        }
        context.rank_per_cpu = job.conventions.rank_per_cpu;
        context.has_chunks = !job.spec.demand.chunks.is_empty();
        context.compile(&asked).map(|(resources, demand)| (resources, demand, stand_ins))
    })?;
    demand.exclusive |= written.is_on(JobKey::NODE_EXCLUSIVE);
    let names_no_memory = !resources.has(Resource::Mem) && !demand.mentions(Resource::Mem);
    let inherited_memory = match stand_ins.get(Resource::Mem) {
        Some(Value::Size(most)) if names_no_memory => Some(*most),
        _ => None,
    };

    let qos = demand.extras().qos.as_ref().map(|name| cluster.qos(name)).transpose()?;
    let longest_of_qos = qos.and_then(|qos| qos.get(QosKey::RESOURCES_MAX).amount(Resource::Walltime));
    let caps = Caps {
        walltime: [maxima(cluster, queue).amount(Resource::Walltime), longest_of_qos].into_iter().flatten().min(),
        memory_per_chunk: memory_per_open_chunk(&resources, &demand, &stand_ins)?,
        inherited_memory,
        virtual_memory: stand_ins.amount(Resource::Vmem).filter(|_| open_chunks(&demand, Resource::Vmem) > 0),
    };
    Ok(SpecParts { as_written: written.clone(), resources, demand: Arc::new(demand), caps, overridden_by: None })
}

/// The request as it was admitted, with any new limits on time.
pub(super) fn retain(old: &Job, written: &Settings) -> SpecParts {
    let mut parts = SpecParts { as_written: written.clone(), ..old.spec.parts() };
    for limit in TIME_LIMITS.into_iter().chain([Resource::SoftWalltime]) {
        if let Some(value) = written.get(JobKey::RESOURCE_LIST).get(limit) {
            parts.resources.set(limit, value.clone());
        }
    }
    parts
}

/// For a running job, whose request is not compiled again.
pub(super) fn check_soft_walltime(job: &Job) -> Result<(), Fault> {
    let hint = if job.spec.walltime.shrinks() {
        "a job with min_walltime cannot have a soft_walltime"
    } else if job.walltime().is_some_and(|hard| job.spec.scheduling.soft_walltime > Some(hard)) {
        "soft_walltime cannot be above walltime"
    } else {
        return Ok(());
    };
    Err(Fault::new(Cause::BadValue, hint).about("Resource_List.soft_walltime"))
}

/// The maxima that stand in for what a job leaves out. No job is given CPUs, GPUs or licences by one, since leaving
/// those out lifts no cap.
fn maxima_as_defaults(cluster: &Cluster, queue: &Queue, asked: &Resources, defaults: &Resources) -> Resources {
    let mut all = Resources::default();
    if cluster.server.conventions().maximum_is_default {
        // The maxima of a reservation's queue are only its size.
        let queue = Some(queue).filter(|queue| queue.reservation.is_none());
        let stands_in = |name: &str| match Resource::named(name) {
            Some(Resource::Nodes | Resource::Procs | Resource::Gpus) => false,
            Some(Resource::Mem | Resource::Vmem) => true,
            _ => cluster.catalog.role(name) == Role::JobWide,
        };
        let maxima = inherited(cluster, queue, QueueKey::RESOURCES_MAX, ServerKey::RESOURCES_MAX);
        all = maxima
            .iter()
            .filter(|(name, _)| stands_in(name))
            .map(|(name, most)| (name.clone(), most.clone()))
            .collect();
    }
    let qos = asked.text(Resource::Qos).or(defaults.text(Resource::Qos)).or(all.text(Resource::Qos));
    let Some(qos) = qos.and_then(|name| cluster.server.qos(name)) else { return all };
    for limit in SIZE_LIMITS.into_iter().chain([Resource::Cput, Resource::Pcput]) {
        let Some(most) = qos.get(QosKey::RESOURCES_MAX).get(limit) else { continue };
        if all.amount(limit).is_none_or(|other| most.amount() < Some(other)) {
            all.set(limit, most.clone());
        }
    }
    all
}

/// How many chunks name no amount of a resource.
fn open_chunks(demand: &Demand, resource: Resource) -> u64 {
    let open = demand.chunks.iter().filter(|chunk| chunk.amount(resource).unwrap_or(0) == 0);
    open.map(|chunk| u64::from(chunk.count)).sum()
}

/// The chunks that name no `mem` share evenly what the others leave of the job's limit.
fn memory_per_open_chunk(resources: &Resources, demand: &Demand, stand_ins: &Resources) -> Result<Option<u64>, Fault> {
    let open = open_chunks(demand, Resource::Mem);
    let listed = resources.amount(Resource::Mem).filter(|bytes| *bytes > 0);
    let Some(limit) = listed.or(stand_ins.amount(Resource::Mem)).filter(|_| open > 0) else { return Ok(None) };
    let named = demand.totals().amount(Resource::Mem).unwrap_or(0);
    if named >= limit {
        let most = stand_ins.get(Resource::Mem).or(resources.get(Resource::Mem)).map(ToString::to_string);
        let hint = format!(
            "some chunks name no mem, and the others leave them none of the maximum of {}",
            most.unwrap_or_default()
        );
        return Err(Fault::new(Cause::AboveMaximum, hint).about(Resource::Mem));
    }
    Ok(Some((limit - named).div_ceil(open)))
}
