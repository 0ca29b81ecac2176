//! What a shepherd does when its agent tells it to.

use super::{LIMIT_GRACE, Watch};
use crate::cgroup::{Cgroup, Cpus};
use crate::checkpoint::save as checkpoint;
use crate::files::output;
use crate::lifecycle::start as launch;
use crate::process::owner::{self as user, HELPER_SECONDS};
use crate::site::before_start::Opening;
use crate::site::hooks::Hooks;
use crate::site::prologue;
use crate::tasks::io as keeper;
use pawl_model::job::{Image, Outcome};
use pawl_model::message::{Control, Report};
use rustix::process::Signal;
use std::os::fd::AsRawFd;
use std::time::Duration;

impl Watch {
    pub(super) fn obey(&mut self, control: Control) {
        match control {
            Control::Signal(number) => {
                Signal::from_named_raw(number).into_iter().for_each(|signal| self.family.signal(signal))
            }
            Control::Stop { grace } => {
                if self.is_under_way() {
                    self.warn_site();
                }
                self.stopped |= self.status.is_none();
                self.terminate(Duration::from_secs(grace));
            }
            Control::Suspend if self.kill_at.is_none() => {
                match self.freezer() {
                    // A process that is slow to stop does so later.
                    Some(freezer) => drop(freezer.freeze(true)),
                    None => self.family.stop(),
                }
                self.is_suspended = true;
                self.meter.run_clock(false);
            }
            Control::Resume if self.is_suspended => {
                self.thaw();
                self.meter.run_clock(self.kill_at.is_none() && self.setup.is_none());
            }
            Control::Spawn(task) if self.kill_at.is_none() && self.process.is_some() && !self.is_suspended => {
                self.spawn_keeper(task)
            }
            Control::Abandon if self.kill_at.is_none() => {
                if self.spec.launch.checkpoints.is_allowed {
                    self.checkpoint(true);
                }
                self.verdict.get_or_insert(Outcome::Lost(format!("node {} was taken down", self.spec.host())));
                self.terminate(LIMIT_GRACE);
            }
            Control::Suspend | Control::Resume | Control::Spawn(_) | Control::Abandon => {}
            Control::Pin(cpus) => {
                self.is_repinned = true;
                let Some((cgroup, old)) = self.spec.cgroup().zip(self.spec.terms.cpus.as_ref()) else { return };
                if let Err(error) = cgroup.pin(&Cpus { cpus, nodes: old.nodes.clone() }) {
                    self.tell(&Report::Noted(self.spec.launch.run, error.to_string()));
                }
            }
            Control::Checkpoint { stop } => self.checkpoint(stop),
            Control::Adopt(processes) => self.family.adopt(processes),
            Control::Limits(limits) => self.spec.launch.set_limits(limits),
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

    /// Whether the script runs here, and nothing has begun to end it.
    fn is_under_way(&self) -> bool {
        self.is_first() && self.script.is_some() && self.setup.is_none() && self.kill_at.is_none()
    }

    fn freezer(&self) -> Option<&dyn Cgroup> {
        self.spec.cgroup().filter(|cgroup| cgroup.freezer().is_some())
    }

    pub(super) fn thaw(&mut self) {
        match (std::mem::take(&mut self.is_suspended), self.freezer()) {
            (false, _) => {}
            (true, Some(freezer)) => drop(freezer.freeze(false)),
            (true, None) => self.family.signal(Signal::CONT),
        }
    }

    fn spawn_keeper(&mut self, task: u64) {
        let (Ok(listener), Some(owner), spec) = (self.task_socket(task), &self.owner, &self.spec) else { return };
        self.task_count += 1;
        let _ = user::in_child(&[listener.as_raw_fd()], || {
            let mut opening = Opening::default();
            let environment = opening.for_task(spec, owner).ok().and_then(|()| launch::become_member(spec, owner).ok());
            environment
                .map_or(1, |environment| keeper::serve(spec, opening.apply(environment), listener, self.task_count))
        });
    }

    /// The site's last word before a job is told to stop. It cannot refuse.
    fn warn_site(&mut self) {
        let Some(owner) = &self.owner else { return };
        let mut hooks = Hooks::new(&self.spec, owner, None);
        hooks.run("execjob_preterm", serde_json::json!({}));
        let end = self.end(&Outcome::Signalled(15));
        let _ = prologue::run_system(&self.spec, "epilogue.precancel", Some(end), &mut Default::default());
        hooks.reports.iter().for_each(|report| self.tell(report));
    }

    /// The time by which periodic checkpoints go.
    pub(super) fn checkpoint_clock(&self) -> u64 {
        if self.spec.launch.checkpoints.counts_cpu_time { self.meter.usage.cpu_ms } else { self.meter.usage.wall_ms }
    }

    pub(super) fn checkpoint_if_due(&mut self) {
        let plan = self.spec.launch.checkpoints;
        let is_due =
            plan.is_periodic && self.checkpoint_clock().saturating_sub(self.saved_at_ms) / 60_000 >= plan.minutes;
        if is_due && self.is_under_way() && !self.is_suspended {
            self.checkpoint(false);
        }
    }

    /// The time that it takes is not the job's.
    fn checkpoint(&mut self, stop: bool) {
        let run = self.spec.launch.run;
        let is_ready = self.is_under_way() && !self.is_suspended;
        let Some((owner, process)) = self.owner.as_ref().zip(self.process.as_ref()).filter(|_| is_ready) else {
            return self.tell(&Report::Checkpointed(run, Err("its script is not running".into())));
        };
        self.meter.run_clock(false);
        self.meter.sample(&self.spec, Some(&mut self.family));
        let saved =
            checkpoint::save(&self.spec, owner, process, stop).map_err(|error| format!("{error:#}")).map(|session| {
                Image {
                    node: self.spec.host().clone(),
                    scratch: self.spec.scratch.to_string_lossy().into(),
                    session,
                    usage: self.meter.usage,
                }
            });
        self.saved_at_ms = self.checkpoint_clock();
        match saved {
            Ok(image) if stop => {
                self.verdict = Some(Outcome::Checkpointed(Box::new(image)));
                self.terminate(Duration::ZERO);
            }
            saved => {
                self.meter.run_clock(true);
                self.tell(&Report::Checkpointed(run, saved));
            }
        }
    }
}
