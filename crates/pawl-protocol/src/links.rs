//! The server's side: which connection speaks for each node.

use pawl_model::Name;
use pawl_model::message::Report;
use std::collections::HashMap;

/// Connections are numbered as they are greeted, and an agent has one at a time. So once a later one has spoken,
/// whatever still comes from an earlier one is out of date, even after the later one has closed.
pub struct Links<L>(HashMap<Name, Latest<L>>);

struct Latest<L> {
    number: u64,
    /// None once it has closed.
    link: Option<L>,
}

impl<L> Default for Links<L> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<L: Clone> Links<L> {
    /// Whether the core should hear this report.
    pub fn hears(&mut self, node: &Name, number: u64, link: &L, report: &Report) -> bool {
        // An agent greets once on a connection. A repeat would not list what has been started since.
        if matches!(report, Report::Present { .. }) {
            let is_new = self.0.get(node).is_none_or(|latest| latest.number < number);
            if is_new {
                self.0.insert(node.clone(), Latest { number, link: Some(link.clone()) });
            }
            return is_new;
        }
        self.0.get(node).is_some_and(|latest| latest.number == number && latest.link.is_some())
    }

    /// Whether that leaves the node without a connection.
    pub fn close(&mut self, node: &str, number: u64) -> bool {
        match self.0.get_mut(node) {
            Some(latest) if latest.number == number => latest.link.take().is_some(),
            _ => false,
        }
    }

    /// An order is bound to the connection that its node has when it is made. An agent that connects again is told
    /// what it needs afresh, and must not get what was meant for its earlier self.
    pub fn current(&self, node: &str) -> Option<L> {
        self.0.get(node)?.link.clone()
    }
}
