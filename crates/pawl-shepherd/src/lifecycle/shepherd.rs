//! The shepherd's loop, from the start of the first child until no process of the job is left.

use super::blame;
use super::deadline::Deadline;
use super::node_lists::NodeLists;
use super::phase::{Phase, Script, Termination, is_death_by_sigterm};
use super::reporter::Reporter;
use super::reuse::Reuse;
use super::start::{self, Prepared};
use crate::cgroup::STOP_SIGNAL;
use crate::files::transfer::Transfer;
use crate::filling::Watch;
use crate::launch::local_scratch;
use crate::launch::login::start_file;
use crate::launch::progress::{Progress, ProgressReader};
use crate::launch::spawn::spawn_helper;
use crate::process::owner::Owner;
use crate::process::tree::ProcessTree;
use crate::record::Spec;
use crate::usage::{Meter, Overrun};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal::SIGCHLD, Signal::SIGKILL, Signal::SIGTERM};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use pawl_model::job::{Ending, Failure, Outcome, Symptom, Usage};
use pawl_model::message::{Control, Report};
use rustix::process::{Signal, WaitOptions};
use std::fs::File;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// Time for a `tee` or a compressor to drain after the script has ended.
const DRAIN: Duration = Duration::from_millis(100);
/// From SIGTERM to SIGKILL when the node is being shut down.
pub const SHUTDOWN_GRACE: Duration = Duration::from_millis(750);
/// How long processes that SIGKILL does not end, such as those stuck in I/O, hold the job up.
const LAST_WAIT: Duration = Duration::from_secs(60);
/// The kernel kills one process of a job that is out of memory. The rest follow within this time.
pub const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// No limit is checked before this, so a job that is over sooner is spared the cost.
const FIRST_CHECK: Duration = Duration::from_millis(100);
/// A start that takes longer counts as walltime from then on, since a job's owner can make staging last for ever.
pub const LONGEST_FREE_START: Duration = Duration::from_secs(3600);

pub struct Shepherd<'a> {
    pub spec: &'a mut Spec,
    pub owner: Owner,
    /// The job's folder, held open so that its owner cannot put another in its place.
    pub folder: File,
    pub reporter: &'a mut Reporter,
    pub processes: ProcessTree,
    pub meter: Meter,
    pub phase: Phase,
    /// A job can be suspended in any phase but the last.
    pub is_suspended: bool,
    pub has_start_failed_elsewhere: bool,
    /// With the script, which is task 1.
    pub task_count: usize,
    /// Of the tasks whose `execjob_launch` hooks are running.
    pub task_progress: Vec<ProgressReader>,
    pub began: Instant,
    pub deadline: Deadline,
    pub filling: Watch,
    pub node_lists: NodeLists,
    signals: SignalFd,
    next_sample: Instant,
}

/// From now on SIGCHLD, and the signals that say that the node is going down, arrive only through this descriptor.
pub fn watch_signals() -> nix::Result<SignalFd> {
    let watched: SigSet = [SIGCHLD, SIGTERM, STOP_SIGNAL].into_iter().collect();
    watched.thread_block()?;
    SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)
}

impl<'a> Shepherd<'a> {
    pub fn start(spec: &'a mut Spec, prepared: Prepared, reporter: &'a mut Reporter, signals: SignalFd) -> Self {
        let Prepared { owner, folder, is_reused } = prepared;
        crate::disk_use::mark_in_use(&folder);
        let filling = Watch::begin(spec, owner.account.uid, local_scratch::path(spec));
        let began = Instant::now();
        let mut meter = Meter::new(spec.launch.resumes.as_ref().map(|image| image.usage).unwrap_or_default());
        let counts_as_walltime = !start::has_prelude(spec);
        meter.run_clock(counts_as_walltime);
        let phase = match start::spawn_first_child(spec, &owner, is_reused) {
            Ok((child, progress)) => Phase::Starting { child, progress, counts_as_walltime },
            Err(error) => {
                let failure = blame::of_setup(error);
                let termination = Termination::new(Script::Ended(failure.outcome.clone()), began);
                Phase::Terminating(Termination { failed_start: Some(failure), ..termination })
            }
        };
        Self {
            spec,
            owner,
            folder,
            reporter,
            processes: ProcessTree::default(),
            meter,
            phase,
            is_suspended: false,
            has_start_failed_elsewhere: false,
            task_count: 1,
            task_progress: Vec::new(),
            signals,
            began,
            deadline: Deadline::default(),
            filling,
            node_lists: NodeLists::default(),
            next_sample: began + Duration::from_secs(1),
        }
    }

    pub fn supervise(mut self, reuse: &mut Reuse) -> anyhow::Result<Ending> {
        for order in self.reporter.take_early_orders() {
            self.obey(order);
        }
        loop {
            let has_children = self.reap();
            if let Phase::Terminating(termination) = &self.phase
                && (!has_children || termination.kill_at.elapsed() > LAST_WAIT)
                && !(termination.may_be_shutdown() && Instant::now() < termination.kill_at)
            {
                return Ok(self.finish(reuse));
            }
            self.write_node_lists_if_due();
            let deadline = self.enforce();
            self.wait_until(deadline)?;
        }
    }

    /// Collects the children that have ended, and says whether any is left.
    pub fn reap(&mut self) -> bool {
        loop {
            let (pid, status) = match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => (Pid::from_raw(pid.as_raw_pid()), status),
                Ok(None) => return true,
                Err(_) => return false,
            };
            if self.phase.script() != Some(pid) {
                self.phase.take_copier(|copier| *copier == pid);
                self.on_helper_ended(pid);
            } else if let Some(signal) = status.terminating_signal() {
                self.on_first_child_ended(Outcome::Signalled(signal));
            } else {
                self.on_first_child_ended(Outcome::Exited(status.exit_status().unwrap_or(1)));
            }
        }
    }

    fn on_first_child_ended(&mut self, status: Outcome) {
        self.read_progress(true);
        let is_ready_sister = !self.spec.launch.is_first_node() && self.reporter.process().is_some();
        if is_ready_sister && !self.phase.is_terminating() {
            self.phase = Phase::Sister;
            self.meter.run_clock(!self.is_suspended);
            return;
        }
        // A child that exits before it has said anything has not got as far as the script.
        if matches!(status, Outcome::Exited(_)) && self.reporter.process().is_none() && !self.phase.is_terminating() {
            let why = format!("its first process on {} exited before it could begin", self.spec.host());
            self.phase.terminate(Instant::now() + DRAIN).failed_start = Some(Failure::temporary(Symptom::Other, why));
        }
        self.stop_clock_for_good();
        // What it has not copied yet is copied by the cleanup.
        if let Some(copier) = self.phase.take_copier(|_| true) {
            let _ = nix::sys::signal::kill(copier, SIGKILL);
        }
        // The other processes of a job that was told to stop keep their whole delay.
        let kill_at = match &self.phase {
            Phase::Terminating(termination) => termination.kill_at,
            _ if is_death_by_sigterm(&status) => Instant::now() + SHUTDOWN_GRACE,
            _ => Instant::now() + DRAIN,
        };
        self.phase.terminate(kill_at).script = Script::Ended(status);
    }

    fn read_task_progress(&mut self) {
        for progress in &mut self.task_progress {
            for report in progress.take_reports() {
                self.reporter.pass_on(report);
            }
            for said in progress.take(false).into_iter().flatten() {
                if let Progress::Tell(report) = said {
                    self.reporter.pass_on(*report);
                }
            }
        }
        self.task_progress.retain(|progress| progress.source().is_some());
    }

    /// Passes the first child's reports on as they come, and takes in the rest once it has said all.
    fn read_progress(&mut self, has_ended: bool) {
        for report in self.phase.progress().map(ProgressReader::take_reports).unwrap_or_default() {
            self.reporter.pass_on(report);
        }
        let Some(said) = self.phase.progress().and_then(|progress| progress.take(has_ended)) else { return };
        let has_failed = said.iter().any(|progress| matches!(progress, Progress::Failed(_)));
        for progress in said {
            match progress {
                Progress::OwnTime => {}
                Progress::Begun(process) if has_failed => self.reporter.note_files(process),
                Progress::Begun(process) => self.reporter.report_start(process),
                Progress::Tell(report) => self.reporter.pass_on(*report),
                Progress::Failed(failure) => self.phase.terminate(Instant::now() + DRAIN).failed_start = Some(failure),
            }
        }
        if let Phase::Starting { child, .. } = self.phase
            && !has_ended
            && self.spec.launch.is_first_node()
        {
            self.meter.run_clock(!self.is_suspended);
            self.phase =
                Phase::Running { script: child, copier: self.spawn_copier(), saved_at_ms: self.checkpoint_clock() };
        }
    }

    fn spawn_copier(&self) -> Option<Pid> {
        let process = self.reporter.process()?;
        if !process.deliveries.iter().flatten().any(|delivery| delivery.is_live) {
            return None;
        }
        let copier = spawn_helper(self.spec, &self.owner, &[], |environment| {
            let _ = SigSet::all().thread_block();
            Transfer::new(self.spec, &environment, Duration::ZERO).follow(process)
        });
        copier.ok()
    }

    /// Applies the limits and the order to stop. Returns when to look again.
    fn enforce(&mut self) -> Instant {
        if let Phase::Starting { progress, counts_as_walltime: counts @ false, .. } = &mut self.phase
            && (progress.has_said_own_time() || self.began.elapsed() > LONGEST_FREE_START)
        {
            *counts = true;
            self.meter.run_clock(!self.is_suspended);
        }
        if Instant::now() >= self.next_sample {
            self.sample();
        }
        let delay = self.delay_at_limit();
        match &self.phase {
            // The owner chooses the delay of a deletion, so the limits hold during it.
            Phase::Terminating(termination) => {
                if termination.was_stopped && self.overrun().is_some() {
                    self.terminate(delay);
                }
            }
            _ => {
                if self.began.elapsed() >= FIRST_CHECK
                    && let Some(overrun) = self.overrun()
                {
                    self.terminate(delay).blame(overrun);
                } else if let Some(why) = self.filling.look(self.spec) {
                    self.terminate(delay).blame(Overrun::new(Outcome::FilledNode(why.clone()), &why));
                }
                self.log_removals();
            }
        }
        let now = Instant::now();
        let next = match self.phase {
            Phase::Terminating(Termination { kill_at, .. }) if kill_at <= now => {
                self.kill_all();
                now + kill_at.elapsed().max(Duration::from_millis(10))
            }
            Phase::Terminating(Termination { kill_at, .. }) => kill_at,
            _ => now + self.meter.time_left(self.spec).unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP),
        };
        next.min(self.next_sample)
    }

    pub fn log_removals(&mut self) {
        for line in std::mem::take(&mut self.filling.log) {
            self.reporter.log(line);
        }
    }

    fn sample(&mut self) {
        self.meter.sample(self.spec, Some(&mut self.processes));
        let usage = Usage { is_before_script: start_file::is_unused(&self.folder), ..self.meter.usage };
        self.reporter.tell(&Report::Used(self.spec.launch.run, usage));
        self.reporter.tell_hook_usage();
        self.checkpoint_if_due();
        let limits = self.spec.launch.limits;
        let needs_samples = limits.cpu_time.is_some() || limits.virtual_memory.is_some();
        let period = if needs_samples { 1 } else { (self.meter.walltime().as_secs() / 4).clamp(1, 10) };
        self.next_sample = Instant::now() + Duration::from_secs(period);
    }

    pub fn kill_all(&mut self) {
        if let Some(cgroup) = self.spec.cgroup() {
            cgroup.kill_all();
        }
        self.processes.signal(Signal::KILL);
    }

    /// SIGTERM now, and SIGKILL after `grace`.
    pub fn terminate(&mut self, grace: Duration) -> &mut Termination {
        if !self.phase.is_terminating() {
            // With no delay, which of two signals ends the job would be a matter of chance.
            self.processes.signal(if self.spec.launch.kill_delay == Some(0) { Signal::KILL } else { Signal::TERM });
            self.thaw();
            self.processes.signal(Signal::CONT);
        }
        self.phase.terminate(Instant::now() + grace.min(Duration::from_secs(u32::MAX.into())))
    }

    pub fn wait_until(&mut self, deadline: Instant) -> anyhow::Result<()> {
        let sources = [
            Some(self.signals.as_fd()),
            self.phase.progress().and_then(|progress| ProgressReader::source(progress)),
            self.reporter.agent(),
            Some(self.reporter.listener()),
        ];
        let of_tasks = self.task_progress.iter().filter_map(ProgressReader::source);
        let all = sources.iter().flatten().copied().chain(of_tasks);
        let mut watched: Vec<_> = all.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        let timeout = deadline.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
        match poll(&mut watched, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX)) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut results = watched.iter().map(|source| source.any() == Some(true));
        let [_, has_progress, has_order, has_new_agent] =
            sources.map(|source| source.is_some() && results.next() == Some(true));
        self.read_task_progress();
        // An order must find the job in the phase that it has really reached.
        if has_progress || has_order {
            self.read_progress(false);
        }
        while let Some(signal) = self.signals.read_signal()? {
            if signal.ssi_signo != SIGCHLD as u32 {
                self.obey(Control::Abandon);
            }
        }
        if has_order && let Some(control) = self.reporter.read_order() {
            self.obey(control);
        }
        if has_new_agent {
            self.reporter.accept_agent();
        }
        Ok(())
    }
}
