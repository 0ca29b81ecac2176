//! A node's attributes in each dialect.

use super::{Status, cluster, job, json};
use crate::Audience;
use pawl_model::Dialect;
use pawl_model::attribute::{NodeKey, Object, Settings};
use pawl_model::message::NodeView;
use pawl_model::node::{Node, Tenant, Unavailability};
use pawl_model::value::{Resources, Size, Value};

fn active(view: &NodeView) -> impl Iterator<Item = &Tenant> {
    view.tenants.iter().filter(|tenant| !tenant.is_suspended())
}

pub fn assigned(view: &NodeView) -> Resources {
    let no_bytes = Value::Size(Size::in_kb(0));
    let sizes = ["accelerator_memory", "hbmem", "mem", "vmem"].map(|name| (name, no_bytes.clone()));
    let mut assigned: Resources =
        sizes.into_iter().chain(["naccelerators", "ncpus"].map(|name| (name, Value::count(0)))).collect();
    if view.node.available("ngpus").is_some() {
        assigned.set("ngpus", Value::count(0));
    }
    let of_jobs = active(view).flat_map(|tenant| tenant.takes.iter()).chain(view.kept_by_suspended.iter());
    for (name, value) in of_jobs.chain(view.reserved_unused.iter()) {
        assigned.accumulate(name, value, 1);
    }
    assigned.iter().map(|(name, value)| (name.clone(), value.in_kb())).collect::<Resources>().sorted()
}

pub fn state(view: &NodeView, dialect: Dialect) -> String {
    let node = &view.node;
    let cpus: usize = active(view).map(|tenant| tenant.cpus.len()).sum();
    let is_full = cpus > 0 && cpus as u64 >= node.capacity("ncpus");
    let is_exclusive = active(view).any(|tenant| node.gives_exclusively(tenant.sharing));
    // TORQUE has no word for maintenance.
    let shows_maintenance = view.is_in_maintenance() && dialect == Dialect::OpenPbs;
    let words = [
        (node.facts.is_none(), "state-unknown"),
        (!node.state.is_up(), "down"),
        (node.state.is_offline() || (view.is_in_maintenance() && !shows_maintenance), "offline"),
        (node.is_stale(), "Stale"),
        (is_exclusive, "job-exclusive"),
        (is_full && !is_exclusive, dialect.pick("job-busy", "job-exclusive")),
        (view.reserved_whole, dialect.pick("resv-exclusive", "reserve")),
        (shows_maintenance, "maintenance"),
    ];
    let words: Vec<_> = words.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
    if words.is_empty() { "free".into() } else { words.join(",") }
}

/// The operator's comment, why the node takes no jobs or none of some users, and why any of its GPUs do not.
pub fn comment(node: &Node) -> Option<String> {
    let gpus = node.gpu_problems();
    let users = Vec::from_iter(node.state.overuse.iter().map(ToString::to_string));
    let own = node.settings.get(NodeKey::COMMENT).into_iter().chain(node.state.details());
    let parts: Vec<&str> = own.chain(users.iter().chain(&gpus).map(String::as_str)).collect();
    if parts.is_empty() { None } else { Some(parts.join(" - ")) }
}

/// Each GPU that the node's agent has found, and why it may have found too few.
fn gpu_discovery(node: &Node) -> String {
    let Some(facts) = node.facts.as_ref().filter(|_| node.parent_host.is_none()) else { return String::new() };
    let found = facts.numbered_gpus().filter(|(_, gpu)| !gpu.id.is_empty()).map(|(number, gpu)| {
        let address = gpu.address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
        format!("{number}: {} {}{address}", gpu.model, gpu.id)
    });
    let failure = facts.failed_gpu_discovery.as_ref().map(|failure| failure.why.clone());
    found.chain(failure).collect::<Vec<_>>().join("; ")
}

/// What `qmgr` can set, in the dialect's spelling.
pub fn settable(node: &Node, dialect: Dialect) -> Settings {
    let mut settings = cluster::sorted(&node.settings);
    settings.set_by_name(
        NodeKey::STATE.name,
        Value::text(if node.state.has(Unavailability::Offline) { "offline" } else { "free" }),
    );
    if dialect == Dialect::OpenPbs {
        settings.set_by_name(NodeKey::RESOURCES_AVAILABLE.name, Value::Resources(node.all_available()));
        settings.set_by_name(
            NodeKey::RESV_ENABLE.name,
            Value::Flag(node.settings.get(NodeKey::RESV_ENABLE) != Some(false)),
        );
        return settings;
    }
    let mut others = settings.get(NodeKey::RESOURCES_AVAILABLE).clone();
    others.remove("ncpus");
    others.remove("ngpus");
    settings.set_by_name(NodeKey::RESOURCES_AVAILABLE.name, Value::Resources(others));
    settings.set_by_name(NodeKey::NP.name, Value::count(node.capacity("ncpus")));
    settings.set_by_name(NodeKey::NTYPE.name, Value::text("cluster"));
    if node.capacity("ngpus") > 0 {
        settings.set_by_name(NodeKey::GPUS.name, Value::count(node.capacity("ngpus")));
    }
    if let Some(note) = settings.remove(NodeKey::COMMENT) {
        settings.set_by_name(NodeKey::NOTE.name, note);
    }
    settings
}

pub fn status(view: &NodeView, audience: &Audience) -> Status {
    let node = &view.node;
    let server = &audience.server;
    let dialect = audience.dialect;
    let mut settings = settable(node, dialect);
    settings.set_by_name(NodeKey::STATE.name, Value::text(state(view, dialect)));
    let reservations = view.reservations.iter().map(|name| format!("{name}.{server}")).collect::<Vec<_>>().join(", ");
    let shown = match dialect {
        Dialect::OpenPbs => {
            // OpenPBS counts each vnode's CPUs from zero.
            let first = if node.parent_host.is_some() { node.domains()[0].slots.start } else { 0 };
            let slots = active(view).flat_map(|tenant| {
                tenant.cpus.iter().map(move |cpu| format!("{}.{server}/{}", tenant.job, cpu.saturating_sub(first)))
            });
            vec![
                (
                    "Mom",
                    Value::text(
                        node.settings.get(NodeKey::MOM).unwrap_or(node.parent_host.as_ref().unwrap_or(&node.name)),
                    ),
                ),
                ("Port", Value::count(node.settings.get(NodeKey::PORT).unwrap_or(15_002))),
                (
                    "pbs_version",
                    Value::text(if node.facts.is_some() { crate::version(dialect) } else { "unavailable" }),
                ),
                ("ntype", Value::text("PBS")),
                ("pcpus", Value::count(node.facts.as_ref().map_or(1, |facts| facts.physical_cpus))),
                ("jobs", Value::text(slots.collect::<Vec<_>>().join(", "))),
                ("resv", Value::text(reservations)),
                ("resources_assigned", Value::Resources(assigned(view))),
                ("sharing", Value::text(node.settings.get(NodeKey::SHARING).unwrap_or("default_shared"))),
                ("license", Value::text("l")),
                ("last_state_change_time", Value::Integer(node.state.changed)),
            ]
        }
        Dialect::Torque => {
            let slots = active(view).map(|tenant| format!("{}/{}.{server}", job::ranges(&tenant.cpus), tenant.job));
            vec![
                ("power_state", Value::text("Running")),
                ("jobs", Value::text(slots.collect::<Vec<_>>().join(","))),
                ("status", Value::text(torque_status(view, audience).unwrap_or_default())),
                ("mom_service_port", Value::count(15_002)),
                ("mom_manager_port", Value::count(15_003)),
            ]
        }
    };
    let note = dialect.pick(NodeKey::COMMENT, NodeKey::NOTE);
    let unenforced = node.facts.as_ref().map(|facts| facts.unenforced.join("; ")).unwrap_or_default();
    let held =
        node.facts.as_ref().map(|facts| pawl_model::node::HeldMemory::list(&facts.held_memory)).unwrap_or_default();
    let admin_suspended = view.tenants.iter().filter(|tenant| tenant.is_admin_suspended());
    let maintenance_jobs = Vec::from_iter(admin_suspended.map(|tenant| format!("{}.{server}", tenant.job)));
    let more = [
        (NodeKey::MAINTENANCE_JOBS.name, Value::text(maintenance_jobs.join(","))),
        (note.name, Value::text(comment(node).unwrap_or_default())),
        (NodeKey::GPU_DISCOVERY.name, Value::text(gpu_discovery(node))),
        ("unenforced", Value::text(unenforced)),
        (NodeKey::HELD_MEMORY.name, Value::text(held)),
    ];
    for (name, value) in shown.into_iter().chain(more) {
        if value != Value::text("") {
            settings.set_by_name(name, value);
        }
    }
    if let Some(time) = view.last_used.filter(|_| dialect == Dialect::OpenPbs) {
        settings.set_by_name(NodeKey::LAST_USED_TIME.name, Value::Integer(time));
    }
    in_order(&node.name, &settings, dialect)
}

/// The table has OpenPBS's order, in which `ntype` comes sooner.
pub fn in_order(name: &str, settings: &Settings, dialect: Dialect) -> Status {
    let mut status = Status::of(Object::Node, name, settings);
    if dialect == Dialect::Torque {
        status.fields.sort_by_key(|field| !matches!(field.attribute, "state" | "power_state" | "np" | "properties"));
    }
    status
}

fn torque_status(view: &NodeView, audience: &Audience) -> Option<String> {
    let node = &view.node;
    let facts = node.facts.as_ref().filter(|_| node.state.is_up())?;
    let users: std::collections::HashSet<_> = view.tenants.iter().map(|tenant| &tenant.user).collect();
    let memory = node.available("mem").and_then(Value::amount).unwrap_or(facts.physical_memory);
    let [total, free, physical] =
        [memory + view.sample.swap, view.sample.free_memory.min(memory), memory].map(Size::in_kb);
    let load = view.sample.load_hundredths;
    let jobs = job_ids(view, audience).join(" ");
    Some(format!(
        "opsys=linux,uname={},nsessions={},nusers={},totmem={total},availmem={free},physmem={physical},ncpus={},\
         loadave={}.{:02},gres=,state=free,version={},rectime={},jobs={jobs}",
        facts.system,
        view.tenants.len(),
        users.len(),
        facts.physical_cpus,
        load / 100,
        load % 100,
        crate::version(Dialect::Torque),
        audience.now,
    ))
}

pub fn job_ids(view: &NodeView, audience: &Audience) -> Vec<String> {
    view.tenants.iter().map(|tenant| format!("{}.{}", tenant.job, audience.server)).collect()
}

/// The layout of `pbsnodes`.
pub fn text(status: &Status) -> String {
    let lines =
        status.fields.iter().map(|field| format!("     {} = {}\n", field.name(), crate::printable(&field.text())));
    format!("{}\n{}\n", status.name, lines.collect::<String>())
}

/// In JSON, jobs are a list and times are numbers.
pub fn json(view: &NodeView, audience: &Audience) -> serde_json::Value {
    json_of(&status(view, audience), view, audience)
}

pub(super) fn json_of(status: &Status, view: &NodeView, audience: &Audience) -> serde_json::Value {
    let mut object = json::object(status);
    object["last_state_change_time"] = view.node.state.changed.into();
    if let Some(time) = view.last_used {
        object["last_used_time"] = time.into();
    }
    if !view.tenants.is_empty() {
        object["jobs"] = job_ids(view, audience).into();
    }
    object
}
