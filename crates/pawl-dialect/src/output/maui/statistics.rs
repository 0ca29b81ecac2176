//! `showstats`, and the parts of `diagnose` that sum up jobs.

use super::{InUse, ListedJob, Listing, is_idle, percent, procs, remaining, waited, xfactor};
use crate::printable;
use crate::status::job::elapsed;
use pawl_model::Time;
use pawl_model::job::{Job, Outcome};
use std::collections::BTreeMap;

/// The sums for each user, group, account, class or QoS.
#[derive(Default)]
pub struct Statistics(BTreeMap<String, Sums>);

impl Statistics {
    pub fn add(&mut self, name: String, listed: &ListedJob) {
        self.0.entry(name).or_default().add(&listed.view.job, listed.now);
    }

    /// One row for each name, the heaviest first.
    pub fn table(&self, title: &str) -> String {
        let mut sums = Vec::from_iter(&self.0);
        sums.sort_by_key(|(_, sums)| std::cmp::Reverse(sums.held));
        let total = |of: fn(&Sums) -> u64| sums.iter().map(|(_, sums)| of(sums)).fold(0, u64::saturating_add);
        let all_ended = total(|sums| sums.ended);
        let all_requested = total(|sums| sums.requested);
        let all_held = total(|sums| sums.held);
        let hours = |seconds: u64| seconds as f64 / 3600.0;
        let mut text = format!(
            "{:9}|------ Active ------|{:-<33} Completed {:-<35}|\n{title:9} Jobs Procs ProcHours Jobs    %    PHReq    %    \
             PHDed    %   FSTgt  AvgXF  MaxXF  AvgQH  Effic  WCAcc\n",
            "", "", ""
        );
        for (name, own) in &sums {
            let Sums { running, procs, promised, ended, requested, held, most_xfactor, .. } = **own;
            let [factor, queued, used, accuracy] = own.means();
            text += &format!(
                "{:9} {running:4} {procs:5} {:9.2} {ended:4} {:6.2} {:6.1} {:6.2} {:6.1} {:6.2} ----- {factor:6.2} \
                 {most_xfactor:6.2} {queued:6.2} {used:6.2} {accuracy:6.2}\n",
                printable(name),
                hours(promised),
                percent(ended, all_ended),
                hours(requested),
                percent(requested, all_requested),
                hours(held),
                percent(held, all_held)
            );
        }
        text
    }
}

/// Of all jobs together.
#[derive(Default)]
pub struct Summary {
    sums: Sums,
    active: u64,
    idle: u64,
    blocked: u64,
}

impl Summary {
    pub fn add(&mut self, listed: &ListedJob) {
        let job = &*listed.view.job;
        self.sums.add(job, listed.now);
        if job.running().is_some() {
            self.active += 1;
        } else if is_idle(listed.view) {
            self.idle += 1;
        } else if job.end().is_none() {
            self.blocked += 1;
        }
    }

    pub fn text(self, listing: &Listing) -> String {
        let Self { sums, active, idle, blocked } = self;
        let InUse { busy, all } = listing.cpu_load();
        let [factor, hours, used, accuracy] = sums.means();
        let nodes = listing.node_load();
        let waiting = idle + blocked;
        let share = |part: u64, whole: u64| format!("{:>19} ({:.3}%)", format!("{part}/{whole}"), percent(part, whole));
        let rows = [
            ("Eligible/Idle Jobs:", share(idle, waiting)),
            ("Active Jobs:", format!("{active:19}")),
            ("Successful/Completed Jobs:", share(sums.succeeded, sums.ended)),
            ("Avg/Max QTime (Hours):", format!("{hours:10.2}/{:.2}", sums.most_waited as f64 / 3600.0)),
            ("Avg/Max XFactor:", format!("{factor:10.2}/{:.2}", sums.most_xfactor)),
            ("Dedicated ProcHours:", format!("{:19.2}", sums.held as f64 / 3600.0)),
            ("Current Active/Total Procs:", share(busy, all)),
            ("Current Active/Total Nodes:", share(nodes.busy, nodes.all)),
            ("Avg WallClock Accuracy:", format!("{accuracy:18.3}%")),
            ("Avg Job Proc Efficiency:", format!("{used:18.3}%")),
        ];
        rows.iter().map(|(title, value)| format!("{title:30}{value}\n")).collect()
    }
}

/// Times are in seconds; `promised`, `requested`, `held` and `used` are in CPU seconds.
#[derive(Default)]
struct Sums {
    running: u64,
    procs: u64,
    /// What the running jobs may yet use.
    promised: u64,
    ended: u64,
    requested: u64,
    succeeded: u64,
    held: u64,
    used: u64,
    waited: u64,
    asked: u64,
    ran_of_asked: u64,
    xfactors: f64,
    most_xfactor: f64,
    most_waited: u64,
}

impl Sums {
    fn add(&mut self, job: &Job, now: Time) {
        let Some(run) = job.last_run() else { return };
        let Some(end) = job.end() else {
            self.running += 1;
            self.procs += procs(job);
            let left = remaining(job, now).unwrap_or(0).max(0) as u64;
            self.promised = self.promised.saturating_add(left.saturating_mul(procs(job)));
            return;
        };
        let ran = elapsed(job, now).unwrap_or(0);
        self.ended += 1;
        self.succeeded += u64::from(end.outcome == Outcome::Exited(0));
        self.held += ran * procs(job);
        self.used += run.usage.cpu_ms / 1000;
        self.waited += waited(job, now) as u64;
        self.asked += job.walltime().unwrap_or(0);
        self.ran_of_asked += job.walltime().map_or(0, |_| ran);
        self.requested = self.requested.saturating_add(job.walltime().unwrap_or(0).saturating_mul(procs(job)));
        self.xfactors += xfactor(job, now);
        self.most_xfactor = self.most_xfactor.max(xfactor(job, now));
        self.most_waited = self.most_waited.max(waited(job, now) as u64);
    }

    /// The expansion factor, the hours queued, and the per cent used of the CPUs and of the walltime.
    fn means(&self) -> [f64; 4] {
        let jobs = self.ended.max(1) as f64;
        [
            self.xfactors / jobs,
            self.waited as f64 / 3600.0 / jobs,
            percent(self.used, self.held),
            percent(self.ran_of_asked, self.asked),
        ]
    }
}
