//! From the end of a job's last process to the report of that end.

use super::Watch;
use crate::cgroup::SpareCgroup;
use crate::files::cleanup as tidy;
use crate::files::output;
use crate::lifecycle::start as launch;
use crate::process::owner::{self as user, HELPER_SECONDS};
use crate::record::{Entry, Spec};
use crate::site::hooks::Hooks;
use crate::site::prologue::{self, End, Said, UserScripts};
use crate::spares::{self, BRIEF, Spares};
use crate::usage as meter;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use pawl_model::job::{Ending, Outcome};
use pawl_model::message::Report;
use rustix::process::Signal;
use serde_json::json;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;

/// Its owner can stop a helper, which must not keep the job from ending.
fn has_succeeded(helper: Option<Pid>) -> bool {
    matches!(helper.map(|helper| waitpid(helper, Some(WaitPidFlag::WUNTRACED))), Some(Ok(WaitStatus::Exited(_, 0))))
}

impl Watch {
    pub(super) fn end<'a>(&self, outcome: &'a Outcome) -> End<'a> {
        End { outcome, usage: self.meter.usage, session: self.process.as_ref().map_or(0, |process| process.session) }
    }

    /// They are part of the job, so whatever they leave running ends too.
    fn run_user_epilogues(&mut self, outcome: &Outcome) {
        let Some((owner, process)) = self.owner.as_ref().zip(self.process.as_ref()) else { return };
        let spec = &self.spec;
        let end = self.end(outcome);
        if UserScripts::find(spec, "epilogue", &spec.launch.epilogue).is_empty() {
            return;
        }
        has_succeeded(
            user::in_child(&[], || {
                let scripts = UserScripts::find(spec, "epilogue", &spec.launch.epilogue);
                let mut said = Said::default();
                let ran = launch::become_member(spec, owner).map(|_| {
                    let _ = scripts.run(spec, owner, Some(end), &mut said);
                    output::append_said(process, &said);
                });
                i32::from(ran.is_err())
            })
            .ok(),
        );
        self.kill_all();
        self.reap();
    }

    /// Returns whether a hook wants the job to run again.
    fn run_hooks(&mut self, event: &str, outcome: &Outcome) -> bool {
        let Some(owner) = self.owner.as_ref().filter(|_| !self.spec.hooks.is_empty()) else { return false };
        let mut hooks = Hooks::new(&self.spec, owner, Some(self.end(outcome)));
        let (verdict, _) = hooks.run(event, json!({}));
        hooks.reports.iter().for_each(|report| self.tell(report));
        verdict.wants_rerun
    }

    /// As in OpenPBS, a hook takes the script's place.
    fn run_system_epilogue(&mut self, outcome: &Outcome, said: &mut Said) {
        let has_hook = self.spec.hooks.iter().any(|hook| hook.runs_at("execjob_epilogue"));
        let ran = (!has_hook).then(|| prologue::run_system(&self.spec, "epilogue", Some(self.end(outcome)), said));
        if let Some(Err(Outcome::NotStarted(why) | Outcome::Postponed(why))) = ran {
            self.tell(&Report::Noted(self.spec.launch.run, why));
        }
    }

    /// Returns what could not be copied off the node, and where it is kept.
    fn tidy(&mut self, outcome: &Outcome, said: &Said) -> Option<String> {
        let has_chores = tidy::has_chores(&self.spec, self.process.as_ref(), outcome, said);
        if let Some(folder) = self.folder.take().filter(|_| !has_chores)
            && let Ok(spare) = spares::vacate(&self.spec, folder, self.is_in_burst())
        {
            self.spares.folder = spare;
            return None;
        }
        let (mut reader, mut writer) = std::io::pipe().ok()?;
        let process = self.process.as_ref();
        let helper = self.as_owner(&[writer.as_raw_fd()], |environment| {
            nix::unistd::alarm::set(HELPER_SECONDS);
            let troubles = tidy::tidy(&self.spec, &environment, process, outcome, said);
            // No more than a pipe holds, since the shepherd reads it only afterwards.
            let _ = write!(writer, "{:.1000}", troubles.join("; "));
        });
        drop(writer);
        let mut troubles = String::new();
        if has_succeeded(helper) {
            let _ = reader.read_to_string(&mut troubles);
        } else {
            troubles += if tidy::has_cargo(&self.spec, process) { "the copying was cut short" } else { "" };
            self.family.signal(Signal::KILL);
        }
        (!troubles.is_empty()).then(|| {
            format!("its files are kept on {} in {}: {troubles}", self.spec.host(), self.spec.scratch.display())
        })
    }

    fn outcome(&mut self) -> Outcome {
        if let Some(overrun) = self.verdict.is_none().then(|| meter::out_of_memory(&self.spec)).flatten() {
            self.condemn(overrun);
        }
        self.verdict.take().or(self.status.take()).unwrap_or(Outcome::Signalled(Signal::KILL.as_raw()))
    }

    pub(super) fn finish(mut self) -> anyhow::Result<Spares> {
        if self.agent.is_none() {
            self.accept_agent();
        }
        self.thaw();
        self.family.kill_adopted();
        self.spec.cgroup().inspect(|cgroup| cgroup.kill_all());
        self.meter.sample(&self.spec, None);
        let outcome = self.outcome();
        let awaits_resumption = matches!(outcome, Outcome::Checkpointed(_) | Outcome::Postponed(_) | Outcome::Lost(_))
            && self.spec.image.exists();

        if !awaits_resumption && !matches!(outcome, Outcome::NotStarted(_) | Outcome::Postponed(_)) {
            self.run_user_epilogues(&outcome);
        }
        let mut said = [String::new(), self.notice.take().map(|notice| notice + "\n").unwrap_or_default()];
        let wants_rerun = self.run_hooks("execjob_epilogue", &outcome);
        if self.owner.is_some() {
            self.run_system_epilogue(&outcome, &mut said);
        }
        let undelivered = (self.owner.is_some() && !awaits_resumption).then(|| self.tidy(&outcome, &said)).flatten();
        self.run_hooks("execjob_end", &outcome);
        if !awaits_resumption && self.spec.launch.checkpoints.is_allowed {
            let _ = std::fs::remove_dir_all(&self.spec.image);
        }

        let has_exited = matches!(outcome, Outcome::Exited(_));
        let ending = Ending {
            outcome,
            usage: self.meter.usage,
            process: self.process.take(),
            stopped: self.stopped,
            undelivered,
            wants_rerun,
            age: 0,
        };
        let entry = Entry::Ended(ending.clone(), pawl_host::now());
        let report = Report::Ended(self.spec.launch.run, ending);
        let mut is_stored = self.record.append(&entry).is_ok();
        // Hooks that run as the owner may have left processes there.
        self.spec.cgroup().filter(|_| !self.spec.hooks.is_empty()).inspect(|cgroup| cgroup.kill_all());
        self.tell_any_agent(&report);
        if has_exited && self.has_kept_its_terms() {
            self.spares.cgroup = self.spec.cgroup.as_ref().and_then(|cgroup| SpareCgroup::of(cgroup, &self.spec.terms));
        }
        self.spec.cgroup().filter(|_| self.spares.cgroup.is_none()).inspect(|cgroup| cgroup.demolish());
        // While the disk is full, only this process knows for certain how the job ended.
        while !is_stored && !self.record.is_forgotten() {
            std::thread::sleep(std::time::Duration::from_millis(200));
            is_stored = self.record.append(&entry).is_ok();
            self.tell_any_agent(&report);
        }
        if self.agent.is_none() && !self.record.is_forgotten() {
            crate::record::sync(&self.spec.record)?;
        }
        Ok(Spares { last_took: Some(self.began.elapsed()), ..self.spares })
    }

    fn is_in_burst(&self) -> bool {
        self.follows_brief_job && self.began.elapsed() < BRIEF
    }

    /// Root's job, the site's code or, given time, an admin could have changed the limits of its cgroup.
    fn has_kept_its_terms(&self) -> bool {
        let Spec { launch, hooks, site, .. } = &self.spec;
        self.is_in_burst()
            && self.is_first()
            && !launch.is_root
            && !self.is_repinned
            && hooks.is_empty()
            && ["prologue", "epilogue"].iter().all(|name| site.script(name).is_none())
    }

    fn tell_any_agent(&mut self, report: &Report) {
        if self.agent.is_none() {
            self.accept_agent();
        }
        self.tell(report);
    }
}
