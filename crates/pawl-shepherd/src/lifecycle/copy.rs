//! Whether a shepherd runs on a copy of its node's memory. The original then has the same job, and perhaps the same folder.

use super::reporter::Reporter;
use crate::record::{self, Spec};
use pawl_host::home::Home;
use std::time::{Duration, Instant};

/// Longer than a server takes to decide between two machines.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Waits while the server has yet to say which machine is the host. It would hear of no end before that.
pub fn is_on_copy(spec: &Spec, reporter: &Reporter) -> bool {
    let node = Home(spec.home.clone()).node(&spec.node);
    let began = Instant::now();
    while node.doubt().exists() && began.elapsed() < LONGEST_WAIT {
        if node.refusal().exists() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    // `pawl join --new-key` has made this machine another host.
    reporter.is_record_removed() && !record::socket(&spec.record).exists()
}
