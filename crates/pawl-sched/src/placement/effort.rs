//! A bound on the search for a reservation's nodes, during which the server serves no one else.

use pawl_model::bounds;
use pawl_model::fault::Fault;
use std::cell::Cell;

/// Comparing about so many names costs as much as examining one node.
pub(super) const NAMES_PER_LOOK: usize = 16;

/// Counts looks. A look is the work of asking one node for one chunk.
pub struct Effort {
    spent: Cell<u64>,
    limit: u64,
}

impl Effort {
    pub fn up_to(limit: u64) -> Self {
        Self { spent: Cell::new(0), limit }
    }

    /// Returns whether that was within the limit.
    pub fn spend(&self, looks: usize) -> bool {
        self.spent.update(|spent| spent + looks as u64);
        !self.is_spent()
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn is_spent(&self) -> bool {
        self.spent() > self.limit
    }

    /// Once it is not, a search takes short cuts, which give a valid answer but perhaps not the first.
    pub fn is_ample(&self) -> bool {
        self.spent() < self.limit / 4
    }

    /// For a search that has failed: refuses the request if the limit was the reason.
    pub fn check(&self) -> Result<(), Fault> {
        bounds::check("the number of times that a node is examined to place the reservation", self.spent(), self.limit)
    }
}
