//! The processes of a job. The shepherd is a subreaper, so all of them stay its descendants.

use super::signals;
use procfs::process::{Process, Stat, all_processes};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};
use std::collections::{HashMap, HashSet};
use std::os::fd::AsFd;

fn everyone() -> impl Iterator<Item = Process> {
    all_processes().into_iter().flatten().flatten()
}

/// A process for certain: its number and its start time.
type Known = (i32, u64);

/// The shepherd's descendants, and the processes that `pbs_attach` has brought in with theirs.
#[derive(Default)]
pub struct ProcessTree {
    adopted: HashSet<Known>,
}

impl ProcessTree {
    pub fn adopt(&mut self, processes: Vec<Known>) {
        self.adopted.extend(processes);
    }

    /// Parents come before their children, so that a script sees a signal before it sees its commands die of it.
    pub fn members(&mut self) -> Vec<Stat> {
        let mut by_parent = HashMap::<i32, Vec<Stat>>::new();
        let mut adopted = Vec::new();
        for stat in everyone().filter_map(|process| process.stat().ok()) {
            if self.adopted.contains(&(stat.pid, stat.starttime)) {
                adopted.push(stat);
            } else {
                by_parent.entry(stat.ppid).or_default().push(stat);
            }
        }
        let own = by_parent.remove(&(std::process::id() as i32)).unwrap_or_default();
        let [own, adopted] = [own, adopted].map(|mut found| {
            let mut next = 0;
            while let Some(parent) = found.get(next) {
                found.extend(by_parent.remove(&parent.pid).unwrap_or_default());
                next += 1;
            }
            found
        });
        // Their orphans do not come to the shepherd, so each is remembered while it lives.
        self.adopted = adopted.iter().filter(|stat| stat.state != 'Z').map(|stat| (stat.pid, stat.starttime)).collect();
        own.into_iter().chain(adopted).collect()
    }

    pub fn signal(&mut self, each: Signal) {
        self.signal_by_number(each.as_raw());
    }

    pub fn signal_by_number(&mut self, number: i32) {
        for process in self.members() {
            signal_by_number(&process, number);
        }
    }

    /// Stops them all, looking again until no process has forked past the last look.
    pub fn stop(&mut self) {
        let mut stopped = HashSet::new();
        for _ in 0..100 {
            let fresh: Vec<Stat> = self.members().into_iter().filter(|process| stopped.insert(process.pid)).collect();
            if fresh.is_empty() {
                break;
            }
            for process in fresh {
                signal(&process, Signal::STOP);
            }
        }
    }

    /// The shepherd cannot wait for these, so they are ended without grace.
    pub fn kill_adopted(&mut self) {
        if !self.adopted.is_empty() {
            self.stop();
            self.signal(Signal::KILL);
        }
    }
}

pub fn signal(seen: &Stat, signal: Signal) {
    signal_by_number(seen, signal.as_raw());
}

/// Signals the very process that was seen, and never another that has taken its number.
fn signal_by_number(seen: &Stat, signal: i32) {
    let Some(pid) = Pid::from_raw(seen.pid) else { return };
    let handle = pidfd_open(pid, PidfdFlags::empty());
    if Process::new(seen.pid).and_then(|process| process.stat()).is_ok_and(|now| now.starttime == seen.starttime) {
        match handle {
            Ok(handle) => signals::send_by_pidfd(handle.as_fd(), signal),
            // Kernels before 5.3 have no such handles.
            Err(_) => signals::send(seen.pid, signal),
        }
    }
}

/// Kills the processes of the accounts that `is_intruder` picks. Returns the number and the uid of each.
pub fn kill_intruders(is_intruder: impl Fn(u32) -> bool) -> Vec<(i32, u32)> {
    let owned = everyone().filter_map(|process| Some((process.stat().ok()?, process.status().ok()?.ruid)));
    let mut killed = Vec::new();
    for (stat, uid) in owned {
        if stat.state != 'Z' && is_intruder(uid) {
            signal(&stat, Signal::KILL);
            killed.push((stat.pid, uid));
        }
    }
    killed
}

/// Kills what is left of a job whose shepherd has died: the sessions in which its cookie is found.
pub fn kill_orphans(cookie: &str) {
    let has_cookie = |process: &Process| {
        process.environ().is_ok_and(|variables| {
            variables.get(std::ffi::OsStr::new("PBS_JOBCOOKIE")).is_some_and(|own| own == cookie)
        })
    };
    let sessions: HashSet<i32> =
        everyone().filter(has_cookie).filter_map(|process| Some(process.stat().ok()?.session)).collect();
    let mut killed = HashSet::new();
    loop {
        let members =
            everyone().filter_map(|process| process.stat().ok()).filter(|stat| sessions.contains(&stat.session));
        let fresh: Vec<Stat> = members.filter(|stat| killed.insert(stat.pid)).collect();
        if fresh.is_empty() {
            break;
        }
        for stat in fresh {
            signal(&stat, Signal::KILL);
        }
    }
}
