//! What a shepherd does when its agent tells it to.

use super::phase::Phase;
use super::shepherd::{SHUTDOWN_GRACE, Shepherd};
use crate::cgroup::{Cgroup, Cpus};
use crate::checkpoint::save;
use crate::files::output;
use crate::launch::progress::{self, Progress};
use crate::launch::spawn::{InJob, spawn_helper, spawn_in_job};
use crate::process::fork::HELPER_SECONDS;
use crate::site::before_start::BeforeStart;
use crate::site::prologue;
use crate::{tasks, usage};
use pawl_host::account::Account;
use pawl_model::job::{Image, Outcome};
use pawl_model::message::{Control, Report};
use pawl_model::site::HookEvent;
use pawl_wire::frame;
use rustix::process::Signal;
use std::os::fd::AsRawFd;
use std::time::Duration;

/// Well within the 90 s that systemd gives a scope to stop.
const LONGEST_DELAY_AT_SHUTDOWN: Duration = Duration::from_secs(30);

impl Shepherd<'_> {
    pub fn obey(&mut self, control: Control) {
        match control {
            // Where there is no freezer, this would let a suspended job run while its clock stands.
            Control::Signal(number) if self.is_suspended && number == Signal::CONT.as_raw() => {}
            // Under version 1 of the freezer, a process dies only once it is thawed.
            Control::Signal(number) if number == Signal::KILL.as_raw() => {
                self.processes.signal_by_number(number);
                self.thaw();
            }
            Control::Signal(number) => self.processes.signal_by_number(number),
            Control::Stop { grace } => self.stop(Duration::from_secs(grace)),
            Control::StartFailed => self.has_start_failed_elsewhere = true,
            Control::Suspend => self.suspend(),
            Control::Resume => self.resume(),
            Control::Spawn(task) => self.spawn_task(task),
            Control::Abandon => self.abandon(),
            Control::OutOfMemory => self.give_up_memory(),
            Control::Pin(cpus) => self.pin(cpus),
            Control::Checkpoint { stop } => self.checkpoint(stop),
            Control::Adopt(processes) => self.processes.adopt(processes),
            Control::UsedByHooks(edits) => self.reporter.note_hook_usage(edits),
            Control::Limits(limits) => self.spec.launch.set_limits(limits),
            Control::Unlist(released) => self.unlist(&released),
            Control::Deadline(seconds) => self.deadline.set(seconds),
            Control::Expire => self.deadline.end_within(Duration::ZERO),
            Control::Message { text, to_output, to_error } => self.write_message(&text, to_output, to_error),
        }
    }

    fn stop(&mut self, grace: Duration) {
        let was_suspended = self.is_suspended;
        if matches!(self.phase, Phase::Running { .. }) {
            self.run_precancel();
        }
        let has_script = self.phase.script().is_some();
        // A suspended job runs again during the delay.
        if was_suspended {
            self.meter.run_clock(self.phase.counts_as_walltime());
        }
        // The clock stops when the script ends, so this is what bounds the processes that it leaves.
        let grace = grace.min(self.longest_life());
        self.terminate(grace).was_stopped |= has_script;
    }

    /// The site's code that runs before a job is told to stop. It cannot refuse.
    fn run_precancel(&mut self) {
        // A hook that runs as the owner is in the job's cgroup, and would be frozen with it.
        if self.spec.hooks.iter().any(|hook| hook.runs_at(HookEvent::ExecjobPreterm) && hook.runs_as_owner()) {
            self.thaw();
        }
        self.run_hooks(HookEvent::ExecjobPreterm, None);
        let end = self.job_end(&Outcome::Signalled(15));
        let _ = prologue::run_system(self.spec, "epilogue.precancel", Some(end), &mut Default::default());
    }

    fn abandon(&mut self) {
        let is_lost = match &self.phase {
            Phase::Terminating(termination) => termination.may_be_shutdown(),
            _ => true,
        };
        // This comes first, since a checkpoint may take longer than the delay.
        if !self.phase.is_terminating() && self.spec.launch.checkpoints.is_allowed {
            self.checkpoint(true);
        }
        let delay = self.delay_at_limit().min(LONGEST_DELAY_AT_SHUTDOWN);
        self.deadline.end_within(delay);
        if !is_lost {
            // The job keeps its result, which must be recorded before the machine is off.
            self.terminate(delay);
            return;
        }
        let lost = Outcome::Lost(format!("node {} was taken down", self.spec.host()));
        self.terminate(SHUTDOWN_GRACE).cause.get_or_insert(lost);
    }

    /// Another job waits for the memory, so there is no delay.
    fn give_up_memory(&mut self) {
        let was_terminating = self.phase.is_terminating();
        self.meter.sample(self.spec, None);
        let overrun = usage::pool_overrun(self.spec, self.meter.usage.memory / 1024);
        let termination = self.terminate(Duration::ZERO);
        if !was_terminating {
            termination.blame(overrun);
        }
    }

    fn allow_swapping_out(&self, is_allowed: bool) {
        if let Some(cgroup) = self.spec.cgroup() {
            let _ = cgroup.allow_swapping_out(&self.spec.terms, is_allowed);
        }
    }

    fn freezer(&self) -> Option<&dyn Cgroup> {
        self.spec.cgroup().filter(|cgroup| cgroup.freezer().is_some())
    }

    fn suspend(&mut self) {
        // The job that takes its place may be starting already.
        self.allow_swapping_out(true);
        // A job that is ending is not kept from that, but has only one more delay.
        if self.phase.is_terminating() {
            let delay = self.delay_at_limit();
            self.deadline.end_within(delay);
            self.terminate(delay);
            return;
        }
        if let Some(freezer) = self.freezer() {
            // A process that is slow to stop does so later.
            let _ = freezer.freeze(true);
        } else {
            self.processes.stop();
        }
        self.meter.run_clock(false);
        // Each new connection to the server repeats the order.
        if !std::mem::replace(&mut self.is_suspended, true) {
            self.run_hooks(HookEvent::ExecjobPostsuspend, None);
        }
    }

    fn resume(&mut self) {
        if !self.is_suspended {
            return;
        }
        if self.run_hooks(HookEvent::ExecjobPreresume, None).refusal.is_some() {
            self.reporter.log("it stays suspended, since an execjob_preresume hook has rejected its resumption".into());
            return self.reporter.tell(&Report::ResumeRefused(self.spec.launch.run));
        }
        self.allow_swapping_out(false);
        self.thaw();
        self.meter.run_clock(self.phase.counts_as_walltime());
    }

    pub fn thaw(&mut self) {
        if !self.is_suspended {
            return;
        }
        self.is_suspended = false;
        if let Some(freezer) = self.freezer() {
            let _ = freezer.freeze(false);
        } else {
            self.processes.signal(Signal::CONT);
        }
    }

    fn pin(&mut self, cpus: Vec<u32>) {
        if let Some(cgroup) = self.spec.cgroup()
            && let Some(old) = &self.spec.terms.cpus
            && let Err(error) = cgroup.pin(&Cpus { cpus, nodes: old.nodes.clone() })
        {
            self.reporter.log(error.to_string());
        }
    }

    fn write_message(&self, text: &str, to_output: bool, to_error: bool) {
        let Some(process) = self.reporter.process() else { return };
        let _ = spawn_helper(self.spec, &self.owner, &[], |_| {
            nix::unistd::alarm::set(HELPER_SECONDS);
            if to_output {
                let _ = output::append_line(&process.output, text);
            }
            if to_error && !(to_output && process.error == process.output) {
                let _ = output::append_line(&process.error, text);
            }
        });
    }

    /// The agent asks again until the task's socket is there, so an order that comes too early is dropped.
    fn spawn_task(&mut self, task: u64) {
        if self.is_suspended || !matches!(self.phase, Phase::Running { .. } | Phase::Sister) {
            return;
        }
        let spec = &*self.spec;
        let Ok(listener) = tasks::bind_socket(spec, task) else { return };
        self.task_count += 1;
        let has_hooks = spec.hooks.iter().any(|hook| hook.runs_at(HookEvent::ExecjobLaunch));
        let (reader, writer) = has_hooks.then(progress::pipe).and_then(Result::ok).unzip();
        self.task_progress.extend(reader);
        let kept = Vec::from_iter(writer.iter().map(AsRawFd::as_raw_fd).chain([listener.as_raw_fd()]));
        let as_root = || {
            // The pipe closes here, before the child becomes the owner.
            let mut shepherd = writer;
            let mut tell = |report: Report| {
                if let Some(shepherd) = &mut shepherd {
                    let _ = frame::write(shepherd, &Progress::Tell(Box::new(report)));
                }
            };
            // An account that has been locked since the job began starts nothing more. The child asks, since the name
            // service may not answer.
            let mut owner = self.owner.clone();
            if let Ok(current) = Account::by_name(&spec.launch.user) {
                owner.account.shell = current.shell;
            }
            let mut site = BeforeStart::default();
            site.for_task(spec, &owner, &mut tell).map(|()| (site, owner))
        };
        let _ = spawn_in_job(spec, &self.owner, &kept, as_root, |job, prepared| {
            let (Ok(job), Ok((site, owner))) = (job, prepared) else { return 1 };
            let mut job: InJob = job;
            job.owner = &owner;
            tasks::io::serve(&job, site.apply(job.environment()), listener, self.task_count)
        });
    }

    /// The time by which periodic checkpoints go.
    pub fn checkpoint_clock(&self) -> u64 {
        if self.spec.launch.checkpoints.counts_cpu_time { self.meter.usage.cpu_ms } else { self.meter.usage.wall_ms }
    }

    pub fn checkpoint_if_due(&mut self) {
        let Phase::Running { saved_at_ms, .. } = self.phase else { return };
        let policy = self.spec.launch.checkpoints;
        let minutes = self.checkpoint_clock().saturating_sub(saved_at_ms) / 60_000;
        if policy.is_periodic && minutes >= policy.minutes && !self.is_suspended {
            self.checkpoint(false);
        }
    }

    /// CRIU freezes the job, so its time is not the job's. Under a site's script the job runs on, and so does its clock.
    fn checkpoint(&mut self, stop: bool) {
        let run = self.spec.launch.run;
        let is_ready = matches!(self.phase, Phase::Running { .. }) && !self.is_suspended;
        let Some(process) = self.reporter.process().filter(|_| is_ready) else {
            return self.reporter.tell(&Report::Checkpointed(run, Err("its script is not running".into())));
        };
        self.meter.run_clock(save::site_script(self.spec, stop).is_some());
        self.meter.sample(self.spec, Some(&mut self.processes));
        let script_seconds = self.longest_life().as_secs().saturating_add(1).min(save::SECONDS);
        let saved = save::save(self.spec, &self.owner, process, stop, script_seconds);
        self.meter.usage.wall_ms = self.meter.walltime().as_millis() as u64;
        let saved = match saved {
            Ok(session) => Ok(Image {
                node: self.spec.host().clone(),
                scratch: self.spec.scratch.to_string_lossy().into(),
                session,
                usage: self.meter.usage,
            }),
            Err(error) => Err(format!("{error:#}")),
        };
        let clock = self.checkpoint_clock();
        if let Phase::Running { saved_at_ms, .. } = &mut self.phase {
            *saved_at_ms = clock;
        }
        match saved {
            Ok(image) if stop => self.terminate(Duration::ZERO).cause = Some(Outcome::Checkpointed(Box::new(image))),
            saved => {
                self.meter.run_clock(true);
                self.reporter.tell(&Report::Checkpointed(run, saved));
            }
        }
    }
}
