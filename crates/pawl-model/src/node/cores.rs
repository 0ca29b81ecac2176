//! Which of a node's CPUs are threads of one core.

use super::Domain;
use std::ops::Range;

/// How many threads of each core are handed out on a node that offers only `count` CPUs. Every core gives one before
/// any gives two. The agent and the server both go by this, so they number the CPUs alike.
pub fn threads_in_use(core_sizes: &[u32], count: u32) -> Vec<u32> {
    let mut used = vec![0; core_sizes.len()];
    let mut left = count;
    for round in 0..core_sizes.iter().copied().max().unwrap_or(0) {
        for (used, size) in used.iter_mut().zip(core_sizes) {
            if left > 0 && *size > round {
                *used += 1;
                left -= 1;
            }
        }
    }
    used
}

impl Domain {
    /// Adds a core of so many CPUs at the end.
    pub fn push_core(&mut self, size: u32) {
        let core = self.slots.end..self.slots.end + size;
        self.slots.end = core.end;
        if size > 1 {
            self.threaded_cores.push(core);
        }
    }

    /// The CPUs of each core, in order.
    pub fn cores(&self) -> impl Iterator<Item = Range<u32>> {
        let mut threaded = self.threaded_cores.iter().peekable();
        let mut next = self.slots.start;
        std::iter::from_fn(move || {
            let start = next;
            while threaded.next_if(|core| core.end <= start).is_some() {}
            let own = threaded.peek().filter(|core| core.start <= start);
            next = own.map_or(start + 1, |core| core.end).min(self.slots.end);
            (start < self.slots.end).then_some(start..next)
        })
    }
}

/// Renumbers a host's domains so that they hold at most `count` CPUs, spread over its cores.
pub(super) fn shrink(domains: &mut [Domain], count: u32) {
    if domains.last().is_none_or(|last| last.slots.end <= count) {
        return;
    }
    let sizes: Vec<u32> = domains.iter().flat_map(Domain::cores).map(|core| core.len() as u32).collect();
    let mut used = threads_in_use(&sizes, count).into_iter();
    let mut first = 0;
    for domain in domains {
        let core_count = domain.cores().count();
        domain.slots = first..first;
        domain.threaded_cores.clear();
        for size in used.by_ref().take(core_count) {
            domain.push_core(size);
        }
        first = domain.slots.end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_offers_fewer_cpus_than_it_has_threads_uses_every_core() {
        let shrunk = |count| {
            let mut domains = [0, 4].map(|first| Domain { slots: first..first, ..Domain::default() });
            for domain in &mut domains {
                domain.push_core(2);
                domain.push_core(2);
            }
            shrink(&mut domains, count);
            domains.map(|domain| Vec::from_iter(domain.cores()))
        };
        assert_eq!(shrunk(8), [[0..2, 2..4], [4..6, 6..8]]);
        assert_eq!(shrunk(5), [[0..2, 2..3], [3..4, 4..5]]);
        assert_eq!(shrunk(4), [[0..1, 1..2], [2..3, 3..4]]);
        assert_eq!(shrunk(2), [vec![0..1, 1..2], vec![]]);
    }
}
