//! The epilogues that run as the job's owner. They are part of the job, so whatever they leave running ends too.

use super::end::wait_for;
use super::phase::Phase;
use super::shepherd::{LONGEST_SLEEP, Shepherd};
use crate::files::output;
use crate::launch::spawn::{InJob, spawn_in_job};
use crate::site::prologue::UserScripts;
use crate::site::script::ScriptOutput;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use pawl_model::job::{ExceededLimit, Outcome};
use std::time::{Duration, Instant};

/// A job that has used up even its kill delay still has this long to tidy up.
const LEAST_TIME: Duration = Duration::from_secs(1);

impl Shepherd<'_> {
    /// The job's own, and then the site's.
    pub fn run_user_epilogues(&mut self, outcome: &Outcome, written: &mut ScriptOutput) {
        let (own, of_site) = UserScripts::epilogues(self.spec).split();
        if let Some(child) = self.spawn_epilogue(own, outcome) {
            self.meter.run_clock(true);
            if !self.supervise_own_epilogue(child) {
                written.errors += "=>> PBS: the job's epilogue was killed, since the job's time was over\n";
            }
            self.meter.run_clock(false);
            self.kill_all();
            self.reap();
            self.meter.sample(self.spec, None);
        }
        if let Some(child) = self.spawn_epilogue(of_site, outcome) {
            wait_for(Ok(child));
            self.kill_all();
            self.reap();
        }
    }

    fn spawn_epilogue(&self, scripts: UserScripts, outcome: &Outcome) -> Option<Pid> {
        let process = self.reporter.process().filter(|_| !scripts.is_empty())?;
        let run = |job: anyhow::Result<InJob>, ()| {
            let Ok(job) = job else { return 1 };
            let mut written = ScriptOutput::default();
            scripts.run_epilogues(&job, self.job_end(outcome), &mut written);
            output::append_script_output(process, &written);
            0
        };
        spawn_in_job(self.spec, &self.owner, &Vec::from_iter(scripts.descriptor()), || (), run).ok()
    }

    /// It is the job's work, so the job's limits and any order to stop hold for it. Returns whether it ended in time.
    fn supervise_own_epilogue(&mut self, child: Pid) -> bool {
        let began = Instant::now();
        // The child ends it at `$prologalarm`. This is for a child that its owner keeps from doing so.
        let latest = began + Duration::from_secs(self.spec.site.seconds().min(u32::MAX.into())) + LEAST_TIME;
        if let Phase::Terminating(termination) = &mut self.phase {
            termination.kill_at = latest;
        }
        while waitpid(child, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED)) == Ok(WaitStatus::StillAlive) {
            self.meter.sample(self.spec, Some(&mut self.processes));
            let overrun = self.meter.overrun(self.spec).map(|overrun| overrun.outcome);
            let is_out_of_cpu_time = overrun == Some(Outcome::Exceeded(ExceededLimit::CpuTime));
            let delay = if is_out_of_cpu_time { self.delay_at_limit() } else { Duration::MAX };
            let now = Instant::now();
            let allowed = now.checked_add(self.longest_life().min(delay)).unwrap_or(latest);
            let kill_at = self.phase.terminate(allowed).kill_at.max(began + LEAST_TIME);
            if now >= kill_at || self.wait_until(kill_at.min(now + LONGEST_SLEEP)).is_err() {
                return false;
            }
        }
        true
    }
}
