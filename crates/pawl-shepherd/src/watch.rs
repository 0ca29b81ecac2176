//! The shepherd's loop, from the start of the script until no process of the job is left.

use crate::courier::Courier;
use crate::environment::Environment;
use crate::family::Family;
use crate::launch::{self, Progress};
use crate::record::{self, Entry, Spec, Writer};
use crate::user::{self, HELPER_SECONDS, Owner};
use crate::{keeper, output, scratch, tidy};
use anyhow::Context;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal::SIGCHLD, Signal::SIGTERM};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use pawl_model::run::{Allowance, Control, Ending, Outcome, Process, Report, Usage};
use pawl_wire::frame;
use rustix::process::{Signal, WaitOptions};
use std::io::{PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Time for a `tee` or a compressor to drain after the script has ended.
const DRAIN: Duration = Duration::from_millis(100);
/// From SIGTERM to SIGKILL at a limit, unless `kill_delay` is set.
const LIMIT_GRACE: Duration = Duration::from_millis(750);
/// How long processes that SIGKILL does not end, such as those stuck in I/O, hold the job up.
const LAST_WAIT: Duration = Duration::from_secs(60);

pub struct Watch {
    spec: Spec,
    record: Writer,
    listener: UnixListener,
    agent: Option<UnixStream>,
    signals: SignalFd,
    owner: Option<Owner>,
    family: Family,
    /// On a node other than the first, only the child that prepares the job's folder.
    script: Option<Pid>,
    /// The child that copies output to another host as it grows.
    courier: Option<Pid>,
    tasks: PathBuf,
    task_count: usize,
    /// Open until the script's shell has started.
    setup: Option<(PipeReader, Vec<u8>)>,
    process: Option<Process>,
    /// How the script ended.
    status: Option<Outcome>,
    /// Why it ended, where that outranks how.
    verdict: Option<Outcome>,
    notice: Option<String>,
    stopped: bool,
    is_suspended: bool,
    kill_at: Option<Instant>,
    /// Walltime is `banked` and, unless the job is suspended, the time since `running_since`.
    banked: Duration,
    running_since: Option<Instant>,
    usage: Usage,
    next_sample: Instant,
}

impl Watch {
    pub fn begin(spec: Spec, record_path: &Path, record: Writer, listener: UnixListener) -> anyhow::Result<Self> {
        nix::sys::prctl::set_child_subreaper(true)?;
        let watched: SigSet = [SIGCHLD, SIGTERM].into_iter().collect();
        watched.thread_block()?;
        let now = Instant::now();
        let mut watch = Self {
            signals: SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
            // Staging is not the job's time.
            running_since: spec.launch.stage_in.is_empty().then_some(now),
            spec,
            family: Family::default(),
            courier: None,
            tasks: record::tasks(record_path),
            task_count: 1,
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
            is_suspended: false,
            kill_at: None,
            banked: Duration::ZERO,
            usage: Usage::default(),
            next_sample: now + Duration::from_secs(1),
        };
        if let Err(error) = watch.start_script() {
            watch.status = Some(Outcome::NotStarted(format!("{error:#}")));
        }
        Ok(watch)
    }

    fn start_script(&mut self) -> anyhow::Result<()> {
        let launch = &self.spec.launch;
        let owner = Owner::named(&launch.user, Some(&launch.group), launch.is_root)?;
        let terminal = (launch.is_interactive && self.is_first()).then(|| self.task_socket(0)).transpose()?;
        scratch::claim(&mut self.spec, &owner)
            .with_context(|| format!("cannot make the job's folder {}", self.spec.scratch.display()))?;
        self.owner = Some(owner);
        let (reader, writer) = std::io::pipe()?;
        let kept: Vec<RawFd> = terminal.iter().map(AsRawFd::as_raw_fd).chain([writer.as_raw_fd()]).collect();
        self.script = Some(user::in_child(&kept, || launch::become_job(&self.spec, self.enter(), writer, terminal))?);
        self.setup = Some((reader, Vec::new()));
        Ok(())
    }

    fn is_first(&self) -> bool {
        self.spec.launch.position == 0
    }

    /// In a child: fully becomes the owner. Should the shepherd die, the child does too.
    fn enter(&self) -> anyhow::Result<Environment> {
        let owner = self.owner.as_ref().context("the job has no owner")?;
        user::restore_signals();
        owner.take_on()?;
        nix::sys::prctl::set_name(c"pawl-helper")?;
        nix::sys::prctl::set_pdeathsig(nix::sys::signal::Signal::SIGKILL)?;
        nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(self.spec.launch.umask));
        Ok(Environment::of(&self.spec, owner))
    }

    /// Fails for a number that was used before, so a task is never run twice.
    fn task_socket(&self, task: u64) -> std::io::Result<UnixListener> {
        std::fs::create_dir_all(&self.tasks)?;
        pawl_host::socket::bind(&self.tasks.join(task.to_string()))
    }

    fn spawn_keeper(&mut self, task: u64) {
        let Ok(listener) = self.task_socket(task) else { return };
        self.task_count += 1;
        self.as_owner(&[listener.as_raw_fd()], |environment| {
            keeper::serve(&self.spec, environment, listener, self.task_count);
        });
    }

    pub fn run(mut self) -> anyhow::Result<()> {
        loop {
            let has_children = self.reap();
            let is_given_up = self.kill_at.is_some_and(|moment| moment.elapsed() > LAST_WAIT);
            let is_wanted = !self.is_first() && self.process.is_some() && self.kill_at.is_none();
            if (!has_children && self.setup.is_none() && !is_wanted) || is_given_up {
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
                    self.script = None;
                    if self.is_first() {
                        (self.banked, self.running_since) = (self.walltime(), None);
                        self.kill_at.get_or_insert(Instant::now() + DRAIN);
                    }
                    // What it has not copied yet goes with the tidying.
                    self.courier.map(|courier| nix::sys::signal::kill(courier, nix::sys::signal::Signal::SIGKILL));
                }
                Ok(Some((pid, _))) => drop(self.courier.take_if(|courier| courier.as_raw() == pid.as_raw_pid())),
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
        let (walltime, cpu_time, virtual_memory) =
            (limit("walltime").filter(|_| self.is_first()), limit("cput"), limit("vmem"));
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
                self.family.signal(Signal::KILL);
                Some(now + moment.elapsed().max(Duration::from_millis(10)))
            }
            Some(moment) => Some(moment),
            None => left.filter(|_| self.running_since.is_some()).map(|left| now + left),
        };
        next.map_or(self.next_sample, |next| next.min(self.next_sample))
    }

    fn terminate(&mut self, grace: Duration) {
        if self.kill_at.is_none() {
            self.family.signal(Signal::TERM);
            self.family.signal(Signal::CONT);
        }
        let moment = Instant::now() + grace.min(Duration::from_secs(u32::MAX.into()));
        self.kill_at = Some(self.kill_at.map_or(moment, |earlier| earlier.min(moment)));
    }

    fn sample(&mut self) {
        let processes = self.family.members();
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
            if signal.ssi_signo == SIGTERM as u32 {
                self.obey(Control::Abandon);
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
        let Some(process) = self.process.as_ref().filter(|_| self.script.is_some() && self.verdict.is_none()) else {
            return;
        };
        self.running_since.get_or_insert_with(Instant::now);
        if process.deliveries.iter().flatten().any(|delivery| delivery.is_live) {
            self.courier = self.as_owner(&[], |environment| {
                let _ = SigSet::all().thread_block();
                Courier::new(&self.spec, &environment, Duration::ZERO).follow(process)
            });
        }
    }

    fn obey(&mut self, control: Control) {
        match control {
            Control::Signal(number) => {
                Signal::from_named_raw(number).into_iter().for_each(|signal| self.family.signal(signal))
            }
            Control::Stop { grace } => {
                self.stopped |= self.status.is_none();
                self.terminate(Duration::from_secs(grace));
            }
            Control::Suspend if self.kill_at.is_none() => {
                self.family.stop();
                (self.banked, self.running_since, self.is_suspended) = (self.walltime(), None, true);
            }
            Control::Resume if std::mem::take(&mut self.is_suspended) => {
                self.running_since = (self.script.is_some() && self.setup.is_none()).then(Instant::now);
                self.family.signal(Signal::CONT);
            }
            Control::Spawn(task) if self.kill_at.is_none() && self.process.is_some() && !self.is_suspended => {
                self.spawn_keeper(task)
            }
            Control::Abandon if self.kill_at.is_none() => {
                let node = &self.spec.launch.party[self.spec.launch.position].name;
                self.verdict.get_or_insert(Outcome::Lost(format!("node {node} was taken down")));
                self.terminate(LIMIT_GRACE);
            }
            Control::Suspend | Control::Resume | Control::Spawn(_) | Control::Abandon => {}
            Control::Adopt(processes) => self.family.adopt(processes),
            Control::Limits(limits) => self.spec.launch.limits = limits,
            Control::Message { text, to_output, to_error } => {
                let files =
                    self.process.iter().flat_map(|process| [(to_output, &process.output), (to_error, &process.error)]);
                let mut files: Vec<_> = files.filter(|(wanted, _)| *wanted).collect();
                files.dedup();
                self.as_owner(&[], |_| {
                    nix::unistd::alarm::set(HELPER_SECONDS);
                    files.into_iter().for_each(|(_, path)| drop(output::append_line(path, &text)));
                });
            }
        }
    }

    /// Does something in a child that has fully become the job's owner.
    fn as_owner(&self, kept: &[RawFd], work: impl FnOnce(Environment)) -> Option<Pid> {
        self.owner.as_ref().and_then(|_| user::in_child(kept, || i32::from(self.enter().map(work).is_err())).ok())
    }

    /// Returns what could not be copied off the node, and where it is kept.
    fn tidy(&mut self, outcome: &Outcome) -> Option<String> {
        let (mut reader, mut writer) = std::io::pipe().ok()?;
        let (process, notice) = (self.process.as_ref(), self.notice.clone());
        let helper = self.as_owner(&[writer.as_raw_fd()], |environment| {
            nix::unistd::alarm::set(HELPER_SECONDS);
            let troubles = tidy::tidy(&self.spec, &environment, process, outcome, notice);
            // No more than a pipe holds, since the shepherd reads it only afterwards.
            let _ = write!(writer, "{:.1000}", troubles.join("; "));
        });
        drop(writer);
        let status = helper.map(|helper| waitpid(helper, Some(WaitPidFlag::WUNTRACED)));
        let mut troubles = String::new();
        if matches!(status, Some(Ok(WaitStatus::Exited(_, 0)))) {
            let _ = reader.read_to_string(&mut troubles);
        } else {
            // Its owner can stop the helper, which must not keep the job from ending.
            troubles += if tidy::has_cargo(&self.spec, process) { "the copying was cut short" } else { "" };
            self.family.signal(Signal::KILL);
        }
        let node = &self.spec.launch.party[self.spec.launch.position].name;
        (!troubles.is_empty())
            .then(|| format!("its files are kept on {node} in {}: {troubles}", self.spec.scratch.display()))
    }

    fn finish(mut self) -> anyhow::Result<()> {
        self.count_usage(0);
        self.family.kill_adopted();
        let outcome = self.verdict.take().or(self.status.take()).unwrap_or(Outcome::Signalled(Signal::KILL.as_raw()));
        let undelivered = self.owner.is_some().then(|| self.tidy(&outcome)).flatten();
        let ending = Ending {
            outcome,
            usage: self.usage,
            process: self.process.take(),
            stopped: self.stopped,
            undelivered,
            age: 0,
        };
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
