//! The order in which the kernel's OOM killer takes processes. A child inherits its parent's place in it, so whatever a
//! daemon starts must be given its own.

use rustix::fs::{Mode, OFlags};

#[derive(Clone, Copy)]
pub enum KillOrder {
    /// Jobs that name no `mem`.
    First,
    Usual,
    /// The daemons. At -1000 they could not be killed at all, and one that outgrew a limit would spin for ever.
    Last,
}

impl KillOrder {
    fn score(self) -> &'static str {
        match self {
            Self::First => "1000",
            Self::Usual => "0",
            Self::Last => "-999",
        }
    }

    /// Only a privileged process can move back in the order; for any other, that does nothing. This allocates no memory,
    /// so it may be called between `fork` and `exec`.
    pub fn apply_to_self(self) {
        if let Ok(file) = rustix::fs::open(c"/proc/self/oom_score_adj", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())
        {
            let _ = rustix::io::write(file, self.score().as_bytes());
        }
    }

    pub fn apply_to(self, pid: u32) {
        let _ = std::fs::write(format!("/proc/{pid}/oom_score_adj"), self.score());
    }
}

/// Has the OOM killer spare this daemon. One that its unit protects further stays so.
pub fn protect_daemon() {
    if !std::fs::read("/proc/self/oom_score_adj").is_ok_and(|score| score.trim_ascii() == b"-1000") {
        KillOrder::Last.apply_to_self();
    }
}
