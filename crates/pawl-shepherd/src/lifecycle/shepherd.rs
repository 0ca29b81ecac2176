//! The shepherd's loop, from the start of the script until no process of the job is left.

#[path = "end.rs"]
mod end;
#[path = "orders.rs"]
mod orders;

use crate::affinity;
use crate::files::transfer::Courier;
use crate::launch::environment::Environment;
use crate::launch::job_folder as scratch;
use crate::lifecycle::start::{self as launch, Progress};
use crate::process::owner::{self as user, Owner};
use crate::process::tree::Family;
use crate::record::{self, Entry, Spec, Writer};
use crate::spares::{BRIEF, SpareFolder, Spares};
use crate::usage::{Meter, Overrun};
use anyhow::Context;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal::SIGCHLD, Signal::SIGTERM};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use pawl_model::job::{Outcome, Process};
use pawl_model::message::{Control, Report};
use pawl_wire::frame;
use rustix::process::{Signal, WaitOptions};
use std::io::{ErrorKind, PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

/// Time for a `tee` or a compressor to drain after the script has ended.
const DRAIN: Duration = Duration::from_millis(100);
/// From SIGTERM to SIGKILL at a limit, unless `kill_delay` is set.
const LIMIT_GRACE: Duration = Duration::from_millis(750);
/// How long processes that SIGKILL does not end, such as those stuck in I/O, hold the job up.
const LAST_WAIT: Duration = Duration::from_secs(60);
/// The kernel kills one process of a job that is out of memory. The rest follow within this time.
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// No limit is looked at before this, so a job that is over sooner is spared the cost.
const FIRST_LOOK: Duration = Duration::from_millis(100);

/// After a job that took less, the next one's start is told only if it outlasts this. Its end says all the same.
const QUIET: Duration = Duration::from_millis(50);

pub struct Watch {
    began: Instant,
    /// Nothing is done about the start until then, unless an order comes or the script ends.
    quiet_until: Option<Instant>,

    spec: Spec,
    record: Writer,
    listener: UnixListener,
    agent: Option<UnixStream>,
    signals: SignalFd,
    /// None until the job has a folder.
    owner: Option<Owner>,
    /// The job's folder, held open so that its owner cannot put another in its place.
    folder: Option<std::fs::File>,
    /// What it leaves to the next job.
    spares: Spares,
    follows_brief_job: bool,
    family: Family,
    /// On a node other than the first, only the child that prepares the job's folder.
    script: Option<Pid>,
    /// The child that copies output to another host as it grows.
    courier: Option<Pid>,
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
    /// Its CPUs may no longer be those of its terms.
    is_repinned: bool,
    kill_at: Option<Instant>,
    meter: Meter,
    next_sample: Instant,
    /// The walltime or CPU time at the last checkpoint.
    saved_at_ms: u64,
}

impl Watch {
    pub fn begin(spec: Spec, record: Writer, listener: UnixListener, spares: Spares) -> anyhow::Result<Self> {
        let watched: SigSet = [SIGCHLD, SIGTERM].into_iter().collect();
        watched.thread_block()?;

        let mut watch = Self {
            signals: SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
            meter: Meter::new(spec.launch.resumes.as_ref().map(|image| image.usage).unwrap_or_default()),
            spec,
            began: Instant::now(),
            quiet_until: None,
            folder: None,
            spares: Spares::default(),
            follows_brief_job: spares.last_took.is_some_and(|took| took < BRIEF),
            family: Family::default(),
            courier: None,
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
            is_repinned: false,
            kill_at: None,
            next_sample: Instant::now() + Duration::from_secs(1),
            saved_at_ms: 0,
        };
        watch.saved_at_ms = watch.checkpoint_clock();
        // Staging and the site's code are not the job's time.
        let Spec { launch, hooks, site, .. } = &watch.spec;
        let has_prelude = !launch.stage_in.is_empty()
            || launch.resumes.is_some()
            || !hooks.is_empty()
            || site.script("prologue").is_some();
        watch.meter.run_clock(!has_prelude);
        let is_alone = watch.spec.launch.node_rank.node_count == 1 && !watch.spec.launch.is_interactive;
        watch.quiet_until = (spares.last_took.is_some_and(|took| took < QUIET) && is_alone && !has_prelude)
            .then_some(watch.began + QUIET);
        match (watch.quiet_until, &watch.spec.terms.cpus) {
            (Some(_), Some(cpus)) => affinity::keep_to(cpus),
            _ => affinity::release(),
        }
        let may_pass = watch.spec.launch.resumes.is_some();
        let confined =
            watch.spec.cgroup.as_ref().map_or(Ok(()), |cgroup| cgroup.make(&watch.spec.terms, spares.cgroup));
        watch.status = match confined {
            Err(error) => Some(Outcome::Postponed(format!("node {} cannot confine it: {error}", watch.spec.host()))),
            Ok(()) => {
                watch.start_script(spares.folder).err().map(|error| match may_pass || launch::is_shortage(&error) {
                    true => Outcome::Postponed(format!("{error:#}")),
                    false => Outcome::NotStarted(format!("{error:#}")),
                })
            }
        };
        Ok(watch)
    }

    fn start_script(&mut self, spare: Option<SpareFolder>) -> anyhow::Result<()> {
        let launch = &self.spec.launch;
        let owner = Owner::recent(&launch.user, &launch.group, launch.is_root)?;
        let terminal = (launch.is_interactive && self.is_first()).then(|| self.task_socket(0)).transpose()?;
        let spare = spare.and_then(|spare| spare.take_over(&self.spec, owner.account.uid.as_raw()));
        let is_spare = spare.is_some();
        let folder = spare
            .map_or_else(|| scratch::claim(&mut self.spec, &owner), Ok)
            .with_context(|| format!("cannot make the job's folder {}", self.spec.scratch.display()))?;
        self.folder = Some(folder);
        let owner = self.owner.insert(owner);
        let (reader, writer) = std::io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let kept: Vec<RawFd> = terminal.iter().map(AsRawFd::as_raw_fd).chain([writer.as_raw_fd()]).collect();
        self.script =
            Some(user::in_child(&kept, || launch::become_job(&self.spec, owner, is_spare, writer, terminal))?);
        self.setup = Some((reader, Vec::new()));
        Ok(())
    }

    fn is_first(&self) -> bool {
        self.spec.launch.position == 0
    }

    /// Fails for a number that was used before, so a task is never run twice.
    fn task_socket(&self, task: u64) -> std::io::Result<UnixListener> {
        let folder = record::tasks(&self.spec.record);
        std::fs::create_dir_all(&folder)?;
        pawl_host::socket::bind_answering(&folder.join(task.to_string()))
    }

    /// Does something in a child that has fully become the job's owner, outside the job's limits.
    fn as_owner(&self, kept: &[RawFd], work: impl FnOnce(Environment)) -> Option<Pid> {
        let owner = self.owner.as_ref()?;
        user::in_child(kept, || i32::from(launch::become_owner(&self.spec, owner).map(work).is_err())).ok()
    }

    pub fn run(mut self) -> anyhow::Result<Spares> {
        self.listener.set_nonblocking(true)?;
        self.accept_agent();
        loop {
            let has_children = self.reap();
            if self.quiet_until.is_some_and(|moment| self.script.is_none() || moment <= Instant::now()) {
                self.read_setup();
            }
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
                        self.meter.run_clock(false);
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

    /// Applies the limits and the order to stop. Returns when to look again.
    fn enforce(&mut self) -> Instant {
        if self.began.elapsed() >= QUIET {
            affinity::release();
        }
        if Instant::now() >= self.next_sample {
            self.meter.sample(&self.spec, Some(&mut self.family));
            self.tell(&Report::Used(self.spec.launch.run, self.meter.usage));
            self.checkpoint_if_due();
            let is_watched = self.spec.launch.limits.cpu_time.or(self.spec.launch.limits.virtual_memory).is_some();
            let period = if is_watched { 1 } else { (self.meter.walltime().as_secs() / 4).clamp(1, 10) };
            self.next_sample = Instant::now() + Duration::from_secs(period);
        }
        let may_overrun = self.kill_at.is_none() && self.began.elapsed() >= FIRST_LOOK;
        if let Some(overrun) = may_overrun.then(|| self.meter.overrun(&self.spec)).flatten() {
            self.condemn(overrun);
            self.terminate(self.spec.launch.kill_delay.map_or(LIMIT_GRACE, Duration::from_secs));
        }
        let now = Instant::now();
        let next = match self.kill_at {
            Some(moment) if moment <= now => {
                self.kill_all();
                now + moment.elapsed().max(Duration::from_millis(10))
            }
            Some(moment) => moment,
            None => now + self.meter.time_left(&self.spec).unwrap_or(LONGEST_NAP).min(LONGEST_NAP),
        };
        next.min(self.quiet_until.unwrap_or(self.next_sample))
    }

    fn condemn(&mut self, (outcome, notice): Overrun) {
        self.verdict = Some(outcome);
        self.notice = Some(notice);
    }

    fn kill_all(&mut self) {
        self.spec.cgroup().inspect(|cgroup| cgroup.kill_all());
        self.family.signal(Signal::KILL);
    }

    fn terminate(&mut self, grace: Duration) {
        // With no delay, which of two signals ends the job would be a matter of chance.
        if self.kill_at.is_none() {
            self.family.signal(if self.spec.launch.kill_delay == Some(0) { Signal::KILL } else { Signal::TERM });
            self.thaw();
            self.family.signal(Signal::CONT);
        }
        let moment = Instant::now() + grace.min(Duration::from_secs(u32::MAX.into()));
        self.kill_at = Some(self.kill_at.map_or(moment, |earlier| earlier.min(moment)));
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
            self.setup.as_ref().filter(|_| self.quiet_until.is_none()).map(|(pipe, _)| pipe.as_fd()),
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
        if setup || agent {
            self.read_setup();
        }
        while let Some(signal) = self.signals.read_signal()? {
            if signal.ssi_signo == SIGTERM as u32 {
                self.obey(Control::Abandon);
            }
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
        let is_told = self.quiet_until.take().is_none() || self.script.is_some();
        let Some((pipe, said)) = &mut self.setup else { return };
        if pipe.read_to_end(said).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return;
        }
        for progress in frame::read_all::<Progress>(&self.setup.take().map(|(_, said)| said).unwrap_or_default()) {
            match progress {
                Progress::Begun(process) if !is_told => self.process = Some(process),
                Progress::Begun(process) => {
                    let _ = self.record.append(&Entry::Started(process.clone()));
                    self.tell(&Report::Started(self.spec.launch.run, process.clone()));
                    self.process = Some(process);
                }
                Progress::Failed(outcome) => self.verdict = Some(outcome),
                Progress::Tell(report) => self.tell(&report),
            }
        }
        if self.verdict.is_some() || (self.is_first() && self.script.is_none()) {
            return;
        }
        self.meter.run_clock(!self.is_suspended);
        let Some(process) = self.process.as_ref() else { return };
        if process.deliveries.iter().flatten().any(|delivery| delivery.is_live) {
            self.courier = self.as_owner(&[], |environment| {
                let _ = SigSet::all().thread_block();
                Courier::new(&self.spec, &environment, Duration::ZERO).follow(process)
            });
        }
    }
}
