//! Taking out of service again, or putting back, the nodes and GPUs that the journal names.

use super::journal::Journal;
use pawl_model::Time;
use pawl_model::message::{Change, JournalEntry};
use pawl_model::node::Node;
use std::collections::HashMap;
use std::sync::Arc;

pub fn changes(nodes: &[Node], journal: &Journal, now: Time) -> Vec<Change> {
    let mut latest = HashMap::new();
    for entry in &journal.entries {
        if let JournalEntry::Node(name, service) = entry {
            latest.insert(name, service);
        }
    }
    let mut changes = Vec::new();
    for node in nodes {
        let Some(service) = latest.get(&node.name) else { continue };
        let mut node = node.clone();
        service.apply(&mut node, now);
        changes.push(Change::Node(node.name.clone(), Some(Arc::new(node))));
    }
    changes
}
