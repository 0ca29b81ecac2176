//! Whether a shepherd runs on a copy of its node's memory. The original then has the same job, and perhaps the same folder.

use super::reporter::Reporter;
use crate::record::{self, Spec};
use pawl_host::home::Home;
use std::time::{Duration, Instant};

/// Longer than a server mostly takes to decide between two machines. After that the job is given the benefit of the doubt.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Waits while the server has yet to say which machine is the host. It would hear of no end before that.
pub fn is_on_copy(spec: &Spec, reporter: &Reporter) -> bool {
    let node = Home(spec.home.clone()).node(&spec.node);
    let began = Instant::now();
    while node.doubt().exists() && began.elapsed() < LONGEST_WAIT {
        std::thread::sleep(Duration::from_millis(100));
    }
    if node.copy().exists() {
        return true;
    }
    // `pawl join --new-key` has made this machine another host.
    reporter.is_record_removed() && !record::socket(&spec.record).exists()
}
