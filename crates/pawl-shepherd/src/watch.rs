//! The shepherd's loop, from the start of the script until no process of the job is left.

use crate::launch::{self, Progress};
use crate::record::{Entry, Spec, Writer};
use crate::user::{Owner, in_child};
use crate::{family, output};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal::SIGCHLD, Signal::SIGTERM};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use pawl_model::run::{Allowance, Control, Ending, Outcome, Process, Report, Sink, Usage};
use pawl_wire::frame;
use rustix::process::{Signal, WaitOptions};
use std::io::{PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

/// Time for a `tee` or a compressor to drain after the script has ended.
const DRAIN: Duration = Duration::from_millis(100);
/// From SIGTERM to SIGKILL at a limit, unless `kill_delay` is set.
const LIMIT_GRACE: Duration = Duration::from_millis(750);
/// How long processes that SIGKILL does not end, such as those stuck in I/O, hold the job up.
const LAST_WAIT: Duration = Duration::from_secs(60);
/// How long a helper may take over the owner's files.
const HELPER_SECONDS: u32 = 600;

pub struct Watch {
    spec: Spec,
    record: Writer,
    listener: UnixListener,
    agent: Option<UnixStream>,
    signals: SignalFd,
    owner: Option<Owner>,
    script: Option<Pid>,
    /// Open until the script's shell has started.
    setup: Option<(PipeReader, Vec<u8>)>,
    process: Option<Process>,
    /// How the script ended.
    status: Option<Outcome>,
    /// Why it ended, where that outranks how.
    verdict: Option<Outcome>,
    notice: Option<String>,
    stopped: bool,
    kill_at: Option<Instant>,
    /// Walltime is `banked` and, unless the job is suspended, the time since `running_since`.
    banked: Duration,
    running_since: Option<Instant>,
    usage: Usage,
    next_sample: Instant,
}

impl Watch {
    pub fn begin(spec: Spec, record: Writer, listener: UnixListener) -> anyhow::Result<Self> {
        nix::sys::prctl::set_child_subreaper(true)?;
        let watched: SigSet = [SIGCHLD, SIGTERM].into_iter().collect();
        watched.thread_block()?;
        let now = Instant::now();
        let mut watch = Self {
            signals: SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
            spec,
            record,
            listener,
            agent: None,
            owner: None,
            script: None,
            setup: None,
            process: None,
            status: None,
            verdict: None,
            notice: None,
            stopped: false,
            kill_at: None,
            banked: Duration::ZERO,
            running_since: Some(now),
            usage: Usage::default(),
            next_sample: now + Duration::from_secs(1),
        };
        if let Err(error) = watch.start_script() {
            watch.status = Some(Outcome::NotStarted(format!("{error:#}")));
        }
        Ok(watch)
    }

    fn start_script(&mut self) -> anyhow::Result<()> {
        let owner = self.owner.insert(Owner::of(&self.spec.launch)?);
        let (reader, writer) = std::io::pipe()?;
        self.script = Some(in_child(|| launch::become_job(&self.spec, owner, writer))?);
        self.setup = Some((reader, Vec::new()));
        Ok(())
    }

    pub fn run(mut self) -> anyhow::Result<()> {
        loop {
            let has_children = self.reap();
            let is_given_up = self.kill_at.is_some_and(|moment| moment.elapsed() > LAST_WAIT);
            if (!has_children && self.setup.is_none()) || is_given_up {
                return self.finish();
            }
            let deadline = self.enforce();
            self.wait_until(deadline)?;
        }
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if Some(pid.as_raw_pid()) == self.script.map(Pid::as_raw) => {
                    let signalled = status.terminating_signal().map(Outcome::Signalled);
                    self.status = signalled.or(status.exit_status().map(Outcome::Exited));
                    (self.banked, self.running_since, self.script) = (self.walltime(), None, None);
                    self.kill_at.get_or_insert(Instant::now() + DRAIN);
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn walltime(&self) -> Duration {
        self.banked + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Applies the limits and the order to stop. Returns when to look again.
    fn enforce(&mut self) -> Instant {
        let now = Instant::now();
        let limit = |name| self.spec.launch.limits.amount(name).filter(|limit| *limit > 0);
        let (walltime, cpu_time, virtual_memory) = (limit("walltime"), limit("cput"), limit("vmem"));
        if now >= self.next_sample {
            self.sample();
            let period =
                if cpu_time.or(virtual_memory).is_some() { 1 } else { (self.walltime().as_secs() / 4).clamp(1, 10) };
            self.next_sample = now + Duration::from_secs(period);
        }
        let left = walltime.map(|seconds| Duration::from_secs(seconds).saturating_sub(self.walltime()));
        let overrun = [
            (Allowance::Walltime, walltime.filter(|_| left == Some(Duration::ZERO)), self.walltime().as_secs() + 1, ""),
            (
                Allowance::CpuTime,
                cpu_time.filter(|most| self.usage.cpu_ms / 1000 > *most),
                self.usage.cpu_ms / 1000,
                "",
            ),
            (
                Allowance::VirtualMemory,
                virtual_memory.filter(|most| self.usage.virtual_memory > *most).map(|most| most / 1024),
                self.usage.virtual_memory / 1024,
                "kb",
            ),
        ];
        if let Some((allowance, Some(most), used, unit)) =
            overrun.into_iter().find(|(_, most, ..)| most.is_some() && self.kill_at.is_none())
        {
            self.notice =
                Some(format!("=>> PBS: job killed: {} {used}{unit} exceeded limit {most}{unit}", allowance.resource()));
            self.verdict = Some(Outcome::Exceeded(allowance));
            self.terminate(self.spec.launch.kill_delay.map_or(LIMIT_GRACE, Duration::from_secs));
        }
        let next = match self.kill_at {
            Some(moment) if moment <= now => {
                family::signal_all(Signal::KILL);
                Some(now + moment.elapsed().max(Duration::from_millis(10)))
            }
            Some(moment) => Some(moment),
            None => left.filter(|_| self.running_since.is_some()).map(|left| now + left),
        };
        next.map_or(self.next_sample, |next| next.min(self.next_sample))
    }

    fn terminate(&mut self, grace: Duration) {
        if self.kill_at.is_none() {
            family::signal_all(Signal::TERM);
            family::signal_all(Signal::CONT);
        }
        let moment = Instant::now() + grace.min(Duration::from_secs(u32::MAX.into()));
        self.kill_at = Some(self.kill_at.map_or(moment, |earlier| earlier.min(moment)));
    }

    fn sample(&mut self) {
        let processes = family::descendants();
        let ticks: u64 =
            processes.iter().map(|stat| stat.utime + stat.stime + (stat.cutime + stat.cstime).max(0) as u64).sum();
        let usage = &mut self.usage;
        usage.memory = usage.memory.max(processes.iter().map(|stat| stat.rss * procfs::page_size()).sum());
        usage.virtual_memory =
            usage.virtual_memory.max(processes.iter().map(|stat| stat.vsize).fold(0, u64::saturating_add));
        self.count_usage(ticks * 1000 / procfs::ticks_per_second());
        self.tell(&Report::Used(self.spec.launch.run, self.usage));
    }

    fn count_usage(&mut self, live_cpu_ms: u64) {
        self.usage.wall_ms = self.walltime().as_millis() as u64;
        if let Ok(reaped) = getrusage(UsageWho::RUSAGE_CHILDREN) {
            let cpu_ms = (reaped.user_time() + reaped.system_time()).num_milliseconds() as u64;
            self.usage.cpu_ms = self.usage.cpu_ms.max(cpu_ms + live_cpu_ms);
            self.usage.memory = self.usage.memory.max(reaped.max_rss() as u64 * 1024);
            self.usage.virtual_memory = self.usage.virtual_memory.max(self.usage.memory);
        }
    }

    /// An agent that does not read is dropped: it must never hold up a limit.
    fn tell(&mut self, report: &Report) {
        if self.agent.as_mut().is_some_and(|agent| frame::write(agent, report).is_err()) {
            self.agent = None;
        }
    }

    fn wait_until(&mut self, deadline: Instant) -> anyhow::Result<()> {
        let sources = [
            Some(self.signals.as_fd()),
            self.setup.as_ref().map(|(pipe, _)| pipe.as_fd()),
            self.agent.as_ref().map(AsFd::as_fd),
            Some(self.listener.as_fd()),
        ];
        let mut watched: Vec<_> =
            sources.iter().flatten().map(|source| PollFd::new(*source, PollFlags::POLLIN)).collect();
        let timeout = deadline.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
        match poll(&mut watched, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX)) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut results = watched.iter().map(|source| source.any() == Some(true));
        let [_, setup, agent, listener] = sources.map(|source| source.is_some() && results.next() == Some(true));
        while let Some(signal) = self.signals.read_signal()? {
            if signal.ssi_signo == SIGTERM as u32 && self.status.is_none() {
                self.verdict.get_or_insert(Outcome::Lost("its shepherd was told to end".into()));
                self.terminate(LIMIT_GRACE);
            }
        }
        if setup {
            self.read_setup();
        }
        if agent {
            match self.agent.as_mut().map(|agent| frame::read(agent, frame::ANY)) {
                Some(Ok(control)) => self.obey(control),
                _ => self.agent = None,
            }
        }
        if listener {
            self.accept_agent();
        }
        Ok(())
    }

    fn accept_agent(&mut self) {
        let Ok((agent, _)) = self.listener.accept() else { return };
        self.agent =
            agent.set_write_timeout(Some(DRAIN)).and(agent.set_read_timeout(Some(LIMIT_GRACE))).ok().map(|()| agent);
        if let Some(process) = self.process.clone() {
            self.tell(&Report::Started(self.spec.launch.run, process));
        }
    }

    fn read_setup(&mut self) {
        let Some((pipe, said)) = &mut self.setup else { return };
        let mut buffer = [0; 4096];
        if let Ok(count @ 1..) = pipe.read(&mut buffer) {
            return said.extend(&buffer[..count]);
        }
        for progress in frame::read_all::<Progress>(&self.setup.take().map(|(_, said)| said).unwrap_or_default()) {
            match progress {
                Ok(process) => {
                    let _ = self.record.append(&Entry::Started(process.clone()));
                    self.tell(&Report::Started(self.spec.launch.run, process.clone()));
                    self.process = Some(process);
                }
                Err(why) => self.verdict = Some(Outcome::NotStarted(why)),
            }
        }
    }

    fn obey(&mut self, control: Control) {
        match control {
            Control::Signal(number) => Signal::from_named_raw(number).into_iter().for_each(family::signal_all),
            Control::Stop { grace } => {
                self.stopped |= self.status.is_none();
                self.terminate(Duration::from_secs(grace));
            }
            Control::Suspend if self.kill_at.is_none() => {
                family::stop_all();
                (self.banked, self.running_since) = (self.walltime(), None);
            }
            Control::Resume if self.running_since.is_none() && self.script.is_some() => {
                self.running_since = Some(Instant::now());
                family::signal_all(Signal::CONT);
            }
            Control::Suspend | Control::Resume => {}
            Control::Limits(limits) => self.spec.launch.limits = limits,
            Control::Message { text, to_output, to_error } => drop(self.as_owner(|process| {
                let mut files: Vec<_> = process
                    .iter()
                    .flat_map(|process| [(to_output, &process.output), (to_error, &process.error)])
                    .collect();
                files.dedup();
                files
                    .into_iter()
                    .filter(|(wanted, _)| *wanted)
                    .for_each(|(_, path)| drop(output::append_line(path, &text)));
            })),
        }
    }

    /// Does something to the job's files in a child that has fully become their owner.
    fn as_owner(&self, work: impl FnOnce(Option<&Process>)) -> Option<Pid> {
        let owner = self.owner.as_ref()?;
        let child = in_child(|| {
            nix::unistd::alarm::set(HELPER_SECONDS);
            i32::from(owner.take_on().map(|()| work(self.process.as_ref())).is_err())
        });
        child.ok()
    }

    fn finish(mut self) -> anyhow::Result<()> {
        self.count_usage(0);
        let outcome = self.verdict.take().or(self.status.take()).unwrap_or(Outcome::Signalled(Signal::KILL.as_raw()));
        let tidy = |process: Option<&Process>| {
            let launch = &self.spec.launch;
            for (sink, path) in
                process.iter().flat_map(|process| [(&launch.output, &process.output), (&launch.error, &process.error)])
            {
                let is_unwanted =
                    matches!(sink, Sink::File { remove_on_success: true, .. }) && outcome == Outcome::Exited(0);
                if is_unwanted && std::path::Path::new(path).is_file() {
                    let _ = std::fs::remove_file(path);
                }
            }
            let failure = if let Outcome::NotStarted(why) = &outcome {
                Some(format!("=>> PBS: job not started: {why}"))
            } else {
                None
            };
            if let Some((process, notice)) = process.zip(self.notice.clone().or(failure)) {
                let _ = output::append_line(&process.error, &notice);
            }
            output::remove_tree(&self.spec.scratch);
        };
        if let Some(helper) = self.as_owner(tidy) {
            // Its owner can stop the helper, which must not keep the job from ending.
            let status = nix::sys::wait::waitpid(helper, Some(nix::sys::wait::WaitPidFlag::WUNTRACED));
            if matches!(status, Ok(nix::sys::wait::WaitStatus::Stopped(..))) {
                family::signal_all(Signal::KILL);
            }
        }
        let ending = Ending { outcome, usage: self.usage, process: self.process.take(), stopped: self.stopped, age: 0 };
        let mut stored = self.record.append(&Entry::Ended(ending.clone(), pawl_host::now()));
        if self.agent.is_none() && self.listener.set_nonblocking(true).is_ok() {
            self.accept_agent();
        }
        self.tell(&Report::Ended(self.spec.launch.run, ending));
        if self.agent.is_none() {
            stored = stored.and_then(|()| self.record.sync());
        }
        Ok(stored?)
    }
}
