//! From the end of a job's last process to the report of that end: epilogues, hooks and the job's files.

use super::phase::{Script, Termination};
use super::reuse::Reuse;
use super::shepherd::Shepherd;
use super::{blame, copy};
use crate::files::{cleanup, full_disk, staging};
use crate::launch::job_folder;
use crate::launch::login::start_file;
use crate::launch::spawn::spawn_helper;
use crate::process::fork::HELPER_SECONDS;
use crate::record::Spec;
use crate::site::prologue::{self, JobEnd};
use crate::site::script::ScriptOutput;
use crate::{shared_memory, usage};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use pawl_model::job::{Blame, Ending, Failure, Outcome};
use pawl_model::message::Report;
use pawl_model::site::HookEvent;
use pawl_wire::frame;
use rustix::fs::MemfdFlags;
use rustix::process::Signal;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::Instant;

/// For finding the files that a failed stage-out was to copy. Their file system may be what has failed.
const LISTING_SECONDS: u32 = 10;

/// Whether the job may yet go on from a checkpoint, and so keeps its folder and its image.
pub fn awaits_resumption(spec: &Spec, outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Checkpointed(_) | Outcome::Postponed(_) | Outcome::Lost(_)) && spec.image.exists()
}

/// Whether the job's end may take long enough to be worth a state, which costs the server a commit.
fn has_postlude(spec: &Spec) -> bool {
    let has_hooks = |event| spec.hooks.iter().any(|hook| hook.runs_at(event));
    spec.launch.is_first_node()
        && (has_hooks(HookEvent::ExecjobEpilogue)
            || has_hooks(HookEvent::ExecjobEnd)
            || !spec.launch.stage_out.is_empty()
            || spec.site.script("epilogue").is_some())
}

/// Waits for a child, and says whether it succeeded. Its owner can stop it, which must not keep the job from ending.
pub fn wait_for(child: nix::Result<Pid>) -> bool {
    matches!(child.and_then(|child| waitpid(child, Some(WaitPidFlag::WUNTRACED))), Ok(WaitStatus::Exited(_, 0)))
}

/// How the attempt has ended, and whose fault that is.
fn verdict(termination: &Termination) -> Failure {
    if let Some(failure) = &termination.failed_start {
        return failure.clone();
    }
    let outcome = match (&termination.cause, &termination.script) {
        (Some(outcome), _) | (None, Script::Ended(outcome)) => outcome.clone(),
        (None, Script::Alive { .. }) => Outcome::Signalled(Signal::KILL.as_raw()),
    };
    // A shepherd gives a job up only when its node is being shut down.
    let blame = if matches!(outcome, Outcome::Lost(_)) { Blame::Node } else { outcome.usual_blame() };
    Failure { outcome, blame }
}

impl Shepherd<'_> {
    pub fn finish(mut self, reuse: &mut Reuse) -> Ending {
        if self.reporter.agent().is_none() {
            self.reporter.accept_agent();
        }
        self.thaw();
        self.processes.kill_adopted();
        if let Some(cgroup) = self.spec.cgroup() {
            cgroup.kill_all();
        }
        self.meter.sample(self.spec, None);
        self.filling.notice_end(self.spec);

        let termination = self.phase.terminate(Instant::now());
        if termination.cause.is_none()
            && termination.failed_start.is_none()
            && let Some(overrun) = usage::out_of_memory(self.spec)
        {
            termination.blame(overrun);
        }
        if start_file::is_unused(&self.folder) {
            blame::note_script_never_began(self.spec, &self.owner, termination);
        }
        let Failure { outcome, blame } = verdict(termination);
        let stopped = termination.was_stopped;
        let was_memory_taken = termination.is_pool_overrun && matches!(outcome, Outcome::OutOfMemory(_));
        let mut written = ScriptOutput::default();
        if let Some(notice) = &termination.notice {
            written.errors = format!("{notice}\n");
        }

        let is_output_disk_full = outcome.failed_start().is_none() && self.is_output_disk_full();
        let is_aborted = outcome.failed_start().is_some() || self.has_start_failed_elsewhere;
        let mut wants_rerun = is_aborted && self.run_hooks(HookEvent::ExecjobAbort, Some(&outcome)).wants_rerun;
        let is_over = !awaits_resumption(self.spec, &outcome);
        if is_over && !matches!(outcome, Outcome::NotStarted(_) | Outcome::Postponed(_)) {
            self.run_user_epilogues(&outcome, &mut written);
            if has_postlude(self.spec) {
                self.reporter.tell(&Report::Exiting(self.spec.launch.run));
            }
        }
        let epilogue = self.run_hooks(HookEvent::ExecjobEpilogue, Some(&outcome));
        wants_rerun |= epilogue.wants_rerun;
        written.output += &epilogue.output;
        written.errors += &epilogue.errors;
        self.run_system_epilogue(&outcome, &mut written);
        let launch = &self.spec.launch;
        let has_sisters = launch.is_first_node() && launch.node_rank.node_count > 1;
        if has_sisters
            && outcome.failed_start().is_none()
            && cleanup::has_files_to_copy(self.spec, self.reporter.process())
        {
            self.reporter.tell(&Report::StagingOut(launch.run));
        }
        let undelivered = if is_over { self.clean_up(&outcome, &written, reuse) } else { None };
        wants_rerun |= self.run_hooks(HookEvent::ExecjobEnd, Some(&outcome)).wants_rerun;
        // Hooks that run as the owner may have left processes there.
        if !self.spec.hooks.is_empty()
            && let Some(cgroup) = self.spec.cgroup()
        {
            cgroup.kill_all();
        }
        let mut removal = None;
        if is_over {
            let uncopied = self.uncopied(undelivered.is_some());
            self.clear_shared_memory(&uncopied);
            removal = self.filling.clear(self.spec, self.reporter.process(), &uncopied);
        } else {
            shared_memory::keep_results(self.spec, self.reporter.process(), &[]);
        }
        let process = self.reporter.process().cloned();
        let mut ending = Ending {
            outcome,
            blame,
            usage: self.meter.usage,
            used_by_hooks: self.reporter.used_by_hooks().to_vec(),
            process,
            stopped,
            undelivered,
            is_output_disk_full,
            full_disk: None,
            was_memory_taken,
            wants_rerun,
            age: 0,
        };
        self.log_removals();
        if let Some(why) = removal {
            blame::note_filled_node(&mut ending, why);
        }
        if matches!(ending.outcome, Outcome::Exited(_) | Outcome::Signalled(_)) {
            let has_failed = ending.outcome != Outcome::Exited(0) && !ending.stopped;
            ending.full_disk = self.filling.full_disk(self.spec, has_failed).map(Box::new);
        }
        ending
    }

    fn uncopied(&mut self, has_undelivered_files: bool) -> Vec<PathBuf> {
        if !has_undelivered_files {
            return Vec::new();
        }
        // Any file might be one of them.
        self.stage_out_sources().unwrap_or_else(|| vec!["/".into()])
    }

    fn clear_shared_memory(&mut self, uncopied: &[PathBuf]) {
        let process = self.reporter.process();
        let segments = shared_memory::remove_leftovers(self.spec, self.owner.account.uid, process, uncopied);
        if !segments.is_empty() {
            wait_for(spawn_helper(self.spec, &self.owner, &[], |_| shared_memory::segments::remove(&segments)));
        }
    }

    /// None if they cannot be listed.
    fn stage_out_sources(&mut self) -> Option<Vec<PathBuf>> {
        let spec = &*self.spec;
        if !spec.launch.is_first_node() || spec.launch.stage_out.is_empty() {
            return Some(Vec::new());
        }
        let mut list = File::from(rustix::fs::memfd_create("sources", MemfdFlags::CLOEXEC).ok()?);
        let helper = spawn_helper(spec, &self.owner, &[list.as_raw_fd()], |environment| {
            nix::unistd::alarm::set(LISTING_SECONDS);
            let _ = frame::write(&mut &list, &staging::stage_out_sources(spec, &environment));
        });
        if !wait_for(helper) {
            self.processes.signal(Signal::KILL);
            return None;
        }
        list.rewind().ok()?;
        let sources: Vec<OsString> = frame::read(&mut list, frame::MEDIUM).ok()?;
        Some(sources.into_iter().map(PathBuf::from).collect())
    }

    fn is_output_disk_full(&self) -> bool {
        let Some(process) = self.reporter.process() else { return false };
        if !full_disk::may_be_full(process, self.began.elapsed()) {
            return false;
        }
        let Ok((mut reader, mut writer)) = std::io::pipe() else { return false };
        let helper = spawn_helper(self.spec, &self.owner, &[writer.as_raw_fd()], |_| {
            nix::unistd::alarm::set(HELPER_SECONDS);
            if full_disk::is_full(process) {
                let _ = writer.write_all(&[1]);
            }
        });
        drop(writer);
        wait_for(helper) && reader.read_exact(&mut [0]).is_ok()
    }

    pub fn job_end<'a>(&self, outcome: &'a Outcome) -> JobEnd<'a> {
        JobEnd {
            outcome,
            usage: self.meter.usage,
            session: self.reporter.process().map_or(0, |process| process.session),
        }
    }

    fn run_system_epilogue(&mut self, outcome: &Outcome, written: &mut ScriptOutput) {
        // As in OpenPBS, a hook takes the script's place.
        if self.spec.hooks.iter().any(|hook| hook.runs_at(HookEvent::ExecjobEpilogue)) {
            return;
        }
        let result = prologue::run_system(self.spec, "epilogue", Some(self.job_end(outcome)), written);
        if let Err(Failure { outcome: Outcome::NotStarted(why) | Outcome::Postponed(why), .. }) = result {
            self.reporter.log(why);
        }
    }

    /// Returns what could not be copied off the node, and where it is kept.
    fn clean_up(&mut self, outcome: &Outcome, written: &ScriptOutput, reuse: &mut Reuse) -> Option<String> {
        let spec = &*self.spec;
        let kept = |why: &str| cleanup::Kept::anywhere(spec).describe(spec, why);
        if copy::is_on_copy(spec, self.reporter) {
            return Some(kept("the server has refused this machine as a copy of the node"));
        }
        let process = self.reporter.process();
        if !cleanup::needs_owner(spec, process, outcome, written) {
            job_folder::remove_id(spec, &self.folder);
            if reuse.keep_folder(spec, &self.owner, &self.folder, self.began)
                || job_folder::remove_if_unused(&self.folder, &spec.scratch).is_ok()
            {
                return None;
            }
        }
        let (mut reader, mut writer) = std::io::pipe().ok()?;
        let helper = spawn_helper(spec, &self.owner, &[writer.as_raw_fd()], |environment| {
            nix::unistd::alarm::set(HELPER_SECONDS);
            let undelivered = cleanup::clean_up(spec, &environment, process, outcome, written);
            // No more than a pipe holds, since the shepherd reads it only afterwards.
            let _ = write!(writer, "{:.1000}", undelivered.unwrap_or_default());
        });
        drop(writer);
        let mut undelivered = String::new();
        if wait_for(helper) {
            let _ = reader.read_to_string(&mut undelivered);
        } else {
            if cleanup::has_files_to_copy(spec, process) {
                undelivered = kept("the copying was cut short");
            }
            self.processes.signal(Signal::KILL);
        }
        // Its owner may have no right to the folder above it. One that keeps files is not empty, and stays.
        let is_left = std::fs::remove_dir(&spec.scratch).is_err() && spec.scratch.symlink_metadata().is_ok();
        if !undelivered.is_empty() {
            return Some(undelivered);
        }
        if is_left {
            self.reporter.log(format!("its folder {} could not be removed", spec.scratch.display()));
        }
        None
    }
}
