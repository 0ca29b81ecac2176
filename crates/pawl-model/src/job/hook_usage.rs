//! What hooks on a job's hosts have put in `resources_used`, and how their values add up.

use super::{Run, Usage};
use crate::Name;
use crate::attribute::{Catalog, Edit, JobKey, Operation, Resource};
use crate::fault::Fault;
use crate::value::{Kind, Resources, Size, Value};
use serde_json::{Map, Value as Json};

/// It is only ever used and never asked for, so it is in no catalog.
const CPU_PERCENT: &str = "cpupercent";

impl Usage {
    /// What a node measures by itself, and the hosts of a job add up.
    pub fn measured(&self) -> Resources {
        Resources::from_iter([
            (CPU_PERCENT, Value::count(self.cpu_ms.saturating_mul(100) / self.wall_ms.max(1000))),
            (Resource::Cput.name(), Value::Duration(self.cpu_ms / 1000)),
            (Resource::Mem.name(), Value::Size(Size::in_kb(self.memory))),
            (Resource::Vmem.name(), Value::Size(Size::in_kb(self.virtual_memory))),
        ])
    }
}

impl Run {
    /// Replaces what the hooks of one host have set. Returns why each value that is left out is not valid.
    pub fn note_hook_usage(&mut self, host: &Name, edits: &[Edit], catalog: &Catalog) -> Vec<Fault> {
        if let Err(fault) = Edit::check_bounds(edits) {
            return vec![fault];
        }
        let mut faults = Vec::new();
        let mut used = Vec::new();
        for edit in edits.iter().filter(|edit| edit.operation == Operation::Set) {
            let Some(name) = edit.resource.as_deref() else { continue };
            let value = match Kind::Count.parse(&edit.value) {
                Some(percent) if name == CPU_PERCENT => Ok(percent),
                _ => catalog.parse(JobKey::RESOURCES_USED.name, name, &edit.value),
            };
            match value {
                Ok(value) => used.push((name, value)),
                Err(fault) => faults.push(fault),
            }
        }
        if used.is_empty() {
            self.used_by_hooks.remove(host);
        } else {
            self.used_by_hooks.insert(host.clone(), Resources::from_iter(used));
        }
        faults
    }

    /// Each resource that a hook has set, over all hosts. Where a host's hooks have set none, what it has measured counts.
    pub fn hook_totals(&self) -> Resources {
        if self.used_by_hooks.is_empty() {
            return Resources::default();
        }
        let first = self.multi_node.as_ref().map_or(self.usage, |multi_node| multi_node.first_host_usage);
        let sisters = self.allocation.sisters().map(|(host, sister)| (host, sister.usage));
        let present = [(self.allocation.first_host(), first)].into_iter().chain(sisters);
        let mut hosts: Vec<(&Resources, Resources)> = present
            .map(|(host, usage)| (self.used_by_hooks.get(host).unwrap_or(Resources::NONE), usage.measured()))
            .collect();
        // What released hosts have measured is known only as a sum, which the hooks of any of them replace.
        let mut of_released = self.node_release().map(|release| release.usage.measured()).unwrap_or_default();
        of_released.remove(CPU_PERCENT);
        for (_, set) in self.used_by_hooks.iter().filter(|(host, _)| !self.allocation.has_host(host)) {
            for (name, _) in set.iter() {
                of_released.remove(name);
            }
            hosts.push((set, Resources::default()));
        }
        hosts.push((Resources::NONE, of_released));
        let mut names = Vec::from_iter(self.used_by_hooks.values().flat_map(|used| used.iter().map(|(name, _)| name)));
        names.sort();
        names.dedup();
        let mut totals = Resources::default();
        for name in names {
            let parts = Vec::from_iter(hosts.iter().filter_map(|(set, measured)| set.get(name).or(measured.get(name))));
            if let Some(total) = total(name, &parts) {
                totals.set(name.clone(), total);
            }
        }
        totals
    }
}

/// `parts` are in the order of the hosts. What cannot be added is the first host's.
fn total(name: &str, parts: &[&Value]) -> Option<Value> {
    let first = *parts.first()?;
    if first.as_text().is_some() {
        return merge_texts(parts);
    }
    if parts.len() == 1 || first.amount().is_none() || Resource::Walltime.is(name) {
        return Some(first.clone());
    }
    // PBS adds sizes in whole kilobytes.
    let sum = parts.iter().filter_map(|part| part.in_kb().amount()).fold(0, u64::saturating_add);
    let unit =
        if first.amount().is_some_and(|amount| amount.is_multiple_of(1024)) { first.clone() } else { first.in_kb() };
    Some(unit.with_amount(sum))
}

/// JSON objects are merged, and shown in single quotes. Other text stands only if no other host has any.
fn merge_texts(parts: &[&Value]) -> Option<Value> {
    let mut merged = Map::new();
    for part in parts {
        let Ok(Json::Object(members)) = serde_json::from_str::<Json>(part.as_text()?) else {
            return (parts.len() == 1).then(|| Value::clone(part));
        };
        for (key, member) in members {
            merged.entry(key).or_insert(member);
        }
    }
    Some(Value::text(format!("'{}'", spaced(&Json::Object(merged)))))
}

/// As Python writes JSON, which is what programs that read these values have seen.
fn spaced(json: &Json) -> String {
    match json {
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(spaced)).join(", ")),
        Json::Object(members) => {
            let members =
                members.iter().map(|(key, member)| format!("{}: {}", Json::from(key.as_str()), spaced(member)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
        other => other.to_string(),
    }
}
