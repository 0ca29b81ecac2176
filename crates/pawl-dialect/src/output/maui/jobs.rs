//! `showq`, `checkjob`, `showstart`, `showstats`, and the parts of `diagnose` that list jobs.

use super::{InUse, Listing, counted, date, duration, is_idle, limit, percent, procs, qos, state};
use crate::status::job::elapsed;
use crate::{printable, why};
use pawl_model::Time;
use pawl_model::job::{Job, Outcome};
use pawl_model::message::{Explanation, JobPriority, JobView};
use std::collections::BTreeMap;

type Row = (JobView, Option<JobPriority>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Active,
    Idle,
    Blocked,
}

fn remaining(job: &Job, now: Time) -> Option<Time> {
    Some(limit(job)? - elapsed(job, now).unwrap_or(0) as Time)
}

fn waited(job: &Job, now: Time) -> Time {
    (job.last_run().map_or(now, |run| run.started) - job.eligible.unwrap_or(now)).max(0)
}

fn xfactor(job: &Job, now: Time) -> f64 {
    1.0 + limit(job).map_or(0.0, |limit| waited(job, now) as f64 / limit.max(1) as f64)
}

impl Listing {
    /// The active jobs by their time left, the idle ones, and the blocked ones.
    fn sections(&self) -> [Vec<&Row>; 3] {
        let (mut active, waiting): (Vec<_>, Vec<_>) = self
            .jobs
            .iter()
            .filter(|(view, _)| view.job.end().is_none())
            .partition(|(view, _)| view.job.running().is_some());
        active.sort_by_key(|(view, _)| remaining(&view.job, self.now).unwrap_or(Time::MAX));
        let (idle, blocked) = waiting.into_iter().partition(|(view, _)| is_idle(view));
        [active, idle, blocked]
    }

    fn id(&self, job: &Job, is_full: bool) -> String {
        if is_full { job.full_id(&self.server) } else { job.id.to_string() }
    }

    fn section(&self, which: Section, rows: &[&Row], is_full: bool) -> String {
        let line = |cells: [&str; 6]| {
            format!(
                "{:18} {:>8} {:>10} {:>5} {:>11} {:>20}\n",
                cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]
            )
        };
        let title = match which {
            Section::Active => "ACTIVE JOBS--------------------",
            Section::Idle => "IDLE JOBS----------------------",
            Section::Blocked => "BLOCKED JOBS----------------",
        };
        let times = if which == Section::Active { ["REMAINING", "STARTTIME"] } else { ["WCLIMIT", "QUEUETIME"] };
        let mut text = format!("{title}\n{}\n", line(["JOBNAME", "USERNAME", "STATE", "PROC", times[0], times[1]]));
        for (view, job) in rows.iter().map(|(view, _)| (view, &*view.job)) {
            let (left, since) =
                job.running().map_or((limit(job), job.created), |run| (remaining(job, self.now), run.started));
            text += &line([
                &self.id(job, is_full),
                &job.owner.user,
                state(view),
                &procs(job).to_string(),
                &duration(left),
                &date(since),
            ]);
        }
        text
    }

    fn load_lines(&self, active: usize) -> String {
        let cpus = self.cpu_load();
        let nodes = self.node_load();
        let line = |start: &str, &InUse { busy, all }: &InUse, what| {
            format!("{start:>21} {busy:4} of {all:4} {what:17} ({:.2}%)\n", percent(busy, all))
        };
        let of_nodes = if nodes.all == cpus.all { String::new() } else { line("", &nodes, "Nodes Active") };
        format!("\n{}{}", line(&format!("{}   ", counted(active, "Active Job")), &cpus, "Processors Active"), of_nodes)
    }

    pub fn showq(&self, is_full: bool) -> String {
        let [active, idle, blocked] = self.sections();
        let first = self.section(Section::Active, &active, is_full);
        let second = self.section(Section::Idle, &idle, is_full);
        let third = self.section(Section::Blocked, &blocked, is_full);
        let [active, idle, blocked] = [active.len(), idle.len(), blocked.len()];
        let totals = format!(
            "Total Jobs: {}   Active Jobs: {active}   Idle Jobs: {idle}   Blocked Jobs: {blocked}",
            active + idle + blocked
        );
        format!("{first}{}\n{second}\n{}\n\n{third}\n{totals}\n", self.load_lines(active), counted(idle, "Idle Job"))
    }

    pub fn showq_blocked(&self, is_full: bool) -> String {
        let [_, _, blocked] = self.sections();
        format!("{}\n{}\n", self.section(Section::Blocked, &blocked, is_full), counted(blocked.len(), "Blocked Job"))
    }

    pub fn showq_active(&self, is_full: bool) -> String {
        let line = |cells: [&str; 12]| {
            let widths = [18, 2, 3, 7, 8, 2, 9, 8, 10, 5, 11, 20];
            cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect::<Vec<_>>().join(" ") + "\n"
        };
        let mut text = line([
            "JobName",
            "S",
            "Par",
            "Effic",
            "XFactor",
            "Q",
            "User",
            "Group",
            "MHost",
            "Procs",
            "Remaining",
            "StartTime",
        ]) + "\n";
        let [active, ..] = self.sections();
        for (view, job, run) in active.iter().filter_map(|(view, _)| Some((view, &*view.job, view.job.running()?))) {
            let used = format!("{:.2}", percent(run.usage.cpu_ms, run.usage.wall_ms.saturating_mul(procs(job))));
            let factor = format!("{:.1}", xfactor(job, self.now));
            let times = [duration(remaining(job, self.now)), date(run.started)];
            let class = format!("{:.2}", qos(job));
            let letter = if state(view) == "Suspended" { "S" } else { "R" };
            text += &line([
                &self.id(job, is_full),
                letter,
                "DEF",
                &used,
                &factor,
                &class,
                &job.owner.user,
                job.group(),
                run.allocation.first_host(),
                &procs(job).to_string(),
                &times[0],
                &times[1],
            ]);
        }
        text + &self.load_lines(active.len())
    }

    pub fn showq_idle(&self, is_full: bool) -> String {
        let line = |cells: [&str; 10]| {
            let widths = [18, 10, 8, 2, 9, 8, 6, 11, 9, 20];
            cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect::<Vec<_>>().join(" ") + "\n"
        };
        let mut text = line([
            "JobName",
            "Priority",
            "XFactor",
            "Q",
            "User",
            "Group",
            "Procs",
            "WCLimit",
            "Class",
            "SystemQueueTime",
        ]) + "\n";
        let [_, idle, _] = self.sections();
        for (job, job_priority) in idle.iter().map(|(view, job_priority)| (&*view.job, job_priority.as_ref())) {
            let id = self.id(job, is_full)
                + if job_priority.is_some_and(|priority| priority.is_reserved) { "*" } else { "" };
            let priority = job_priority.map_or(0, |priority| priority.priority).to_string();
            let factor = format!("{:.1}", xfactor(job, self.now));
            let class = format!("{:.2}", qos(job));
            text += &line([
                &id,
                &priority,
                &factor,
                &class,
                &job.owner.user,
                job.group(),
                &procs(job).to_string(),
                &duration(limit(job)),
                &job.queue,
                &date(job.eligible.unwrap_or(job.created)),
            ]);
        }
        let hours: f64 = idle
            .iter()
            .map(|(view, _)| procs(&view.job) as f64 * limit(&view.job).unwrap_or(0) as f64 / 3600.0)
            .fold(0.0, |sum, more| sum + more);
        format!(
            "{text}\nJobs: {}  Total Backlog:  {hours:.2} ProcHours  ({:.2} Hours)\n",
            idle.len(),
            hours / self.cpu_load().all.max(1) as f64
        )
    }

    pub fn priorities(&self) -> String {
        let row = |(view, job_priority): &&Row| {
            let parts: Vec<_> =
                job_priority.as_ref()?.parts.iter().map(|(name, value)| format!("{name}: {value}")).collect();
            Some(format!(
                "{:20} {:>10}   {}\n",
                view.job.id.to_string(),
                job_priority.as_ref()?.priority,
                parts.join("; ")
            ))
        };
        let rows: String = self.sections()[1].iter().filter_map(row).collect();
        format!(
            "diagnosing job priority information (partition: ALL)\n\n{:20} {:>10}   Parts\n\n{rows}",
            "Job", "PRIORITY"
        )
    }

    pub fn blockages(&self) -> String {
        let row = |(view, _): &&Row| {
            format!(
                "job {:20} is blocked: {}\n",
                view.job.id.to_string(),
                printable(&why::reason(view).unwrap_or_default())
            )
        };
        format!(
            "Diagnosing blocked jobs (policylevel SOFT  partition ALL)\n\n{}",
            self.sections()[2].iter().map(row).collect::<String>()
        )
    }

    pub fn job_table(&self) -> String {
        let line = |cells: [&str; 9]| {
            format!(
                "{:18} {:>10} {:>5} {:>8} {:>11} {:>9} {:>9} {:>9} {:>10}\n",
                cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6], cells[7], cells[8]
            )
        };
        let row = |(view, _): &Row| {
            let job = &view.job;
            let account = printable(view.job.spec.account().unwrap_or("-"));
            line([
                &job.id.to_string(),
                state(view),
                &procs(job).to_string(),
                qos(job),
                &duration(limit(job)),
                &job.owner.user,
                job.group(),
                &account,
                &job.queue,
            ])
        };
        line(["Name", "State", "Proc", "QOS", "WCLimit", "User", "Group", "Account", "Class"])
            + "\n"
            + &self.jobs.iter().map(row).collect::<String>()
    }

    /// One row for each value of `key`, the heaviest first.
    pub fn statistics(&self, title: &str, key: impl Fn(&Job) -> Option<String>) -> String {
        let mut groups = BTreeMap::<String, Vec<&Job>>::new();
        for (view, _) in &self.jobs {
            if let Some(name) = key(&view.job) {
                groups.entry(name).or_default().push(&view.job);
            }
        }
        let mut sums: Vec<_> =
            groups.iter().map(|(name, jobs)| (name, Sums::of(jobs.iter().copied(), self.now))).collect();
        sums.sort_by_key(|(_, sums)| std::cmp::Reverse(sums.held));
        let all = sums.iter().map(|(_, sums)| sums.held).sum();
        let heading = "Jobs Procs     Jobs     PHDed      %  AvgXF  AvgQH  Effic  WCAcc";
        let row = |(name, sums): &(&String, Sums)| {
            let Sums { running, procs, ended, held, .. } = sums;
            let [factor, hours, used, accuracy] = sums.means();
            format!(
                "{:12} {running:5} {procs:5} {ended:8} {:9.1} {:6.2} {factor:6.2} {hours:6.2} {used:6.2} {accuracy:6.2}\n",
                printable(name),
                *held as f64 / 3600.0,
                percent(*held, all)
            )
        };
        format!(
            "{:12} |- Active -| |{:-^50}|\n{title:13} {heading}\n{}",
            "",
            " Completed ",
            sums.iter().map(row).collect::<String>()
        )
    }

    pub fn summary(&self) -> String {
        let sums = Sums::of(self.jobs.iter().map(|(view, _)| &*view.job), self.now);
        let [active, idle, blocked] = self.sections();
        let InUse { busy, all } = self.cpu_load();
        let [factor, hours, used, accuracy] = sums.means();
        let waiting = idle.len() + blocked.len();
        let share = |part: u64, whole: u64| format!("{:>19} ({:.3}%)", format!("{part}/{whole}"), percent(part, whole));
        let rows = [
            ("Eligible/Idle Jobs:", share(idle.len() as u64, waiting as u64)),
            ("Active Jobs:", format!("{:19}", active.len())),
            ("Successful/Completed Jobs:", share(sums.succeeded, sums.ended)),
            ("Avg QTime (Hours):", format!("{hours:19.2}")),
            ("Avg XFactor:", format!("{factor:19.2}")),
            ("Dedicated ProcHours:", format!("{:19.2}", sums.held as f64 / 3600.0)),
            ("Current Active/Total Procs:", share(busy, all)),
            ("Avg WallClock Accuracy:", format!("{accuracy:18.3}%")),
            ("Avg Job Proc Efficiency:", format!("{used:18.3}%")),
        ];
        rows.iter().map(|(title, value)| format!("{title:30}{value}\n")).collect()
    }
}

/// Times are in seconds; `held` and `used` are in CPU seconds.
#[derive(Default)]
struct Sums {
    running: u64,
    procs: u64,
    ended: u64,
    succeeded: u64,
    held: u64,
    used: u64,
    waited: u64,
    asked: u64,
    ran_of_asked: u64,
    xfactors: f64,
}

impl Sums {
    fn of<'a>(jobs: impl Iterator<Item = &'a Job>, now: Time) -> Self {
        let mut sums = Self::default();
        for (job, run) in jobs.filter_map(|job| Some((job, job.last_run()?))) {
            let Some(end) = job.end() else {
                sums.running += 1;
                sums.procs += procs(job);
                continue;
            };
            let ran = elapsed(job, now).unwrap_or(0);
            sums.ended += 1;
            sums.succeeded += u64::from(end.outcome == Outcome::Exited(0));
            sums.held += ran * procs(job);
            sums.used += run.usage.cpu_ms / 1000;
            sums.waited += waited(job, now) as u64;
            sums.asked += job.walltime().unwrap_or(0);
            sums.ran_of_asked += job.walltime().map_or(0, |_| ran);
            sums.xfactors += xfactor(job, now);
        }
        sums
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

/// None if its start cannot be told.
pub fn showstart(view: &JobView, now: Time) -> Option<String> {
    let job = &*view.job;
    let start = job.last_run().map(|run| run.started).or(view.estimate)?;
    let count = procs(job);
    let line = |title: &str, time: Option<Time>| {
        format!("{title:22} {:>11} on {}\n", duration(time.map(|time| time - now)), time.map_or("[NONE]".into(), date))
    };
    let times =
        line("Earliest start in", Some(start)) + &line("Earliest completion in", limit(job).map(|limit| start + limit));
    Some(format!(
        "job {} requires {count} proc{} for {}\n{times}Best Partition: DEFAULT\n\n",
        job.id,
        if count == 1 { "" } else { "s" },
        duration(limit(job))
    ))
}

pub fn checkjob_pairs(found: &Explanation) -> String {
    let job = &*found.view.job;
    let job_priority = found.priority.as_ref();
    let pairs = [
        ("NAME", Some(job.id.to_string())),
        ("STATE", Some(state(&found.view).into())),
        ("UNAME", Some(job.owner.user.to_string())),
        ("GNAME", Some(job.group().to_string())),
        ("WCLIMIT", limit(job).map(|seconds| seconds.to_string())),
        ("QUEUETIME", Some(job.created.to_string())),
        ("STARTTIME", job.last_run().map(|run| run.started.to_string())),
        ("RCLASS", Some(job.queue.to_string())),
        ("TASKS", Some(procs(job).to_string())),
        ("QOS", Some(qos(job).into())),
        ("PRIORITY", job_priority.map(|priority| priority.priority.to_string())),
    ];
    pairs.into_iter().filter_map(|(name, value)| Some(format!("{name}={};", value?))).collect::<String>() + "\n"
}

pub fn checkjob(found: &Explanation, now: Time) -> Vec<String> {
    let view = &found.view;
    let job = &*found.view.job;
    let account = job.spec.account().map(|account| format!("  account:{account}")).unwrap_or_default();
    let mut lines = vec![
        String::new(),
        String::new(),
        format!("checking job {}", job.id),
        String::new(),
        format!("State: {}", state(view)),
        format!(
            "Creds:  user:{}  group:{}{account}  class:{}  qos:{}",
            job.owner.user,
            job.group(),
            job.queue,
            qos(job)
        ),
        format!("WallTime: {} of {}", duration(Some(elapsed(job, now).unwrap_or(0) as Time)), duration(limit(job))),
        format!("SubmitTime: {}", date(job.created)),
        format!(
            "  (Time Queued  Total: {}  Eligible: {})",
            duration(Some(job.last_run().map_or(now, |run| run.started) - job.created)),
            duration(Some(waited(job, now)))
        ),
        String::new(),
    ];
    if let Some(run) = job.last_run() {
        lines.push(format!("StartTime: {}", date(run.started)));
    }
    lines.extend([format!("Total Tasks: {}", procs(job)), String::new()]);
    for (position, chunk) in job.spec.demand.chunks.iter().enumerate() {
        let features: String = chunk.properties.iter().map(|word| format!("[{word}]")).collect();
        lines.push(format!(
            "Req[{position}]  TaskCount: {}  Partition: ALL",
            u64::from(chunk.count) * chunk.amount("ncpus").unwrap_or(0)
        ));
        lines.push(format!("Chunks: {chunk}  Features: {}", if features.is_empty() { "[NONE]" } else { &features }));
    }
    if let Some(run) = job.last_run() {
        lines.push("Allocated Nodes:".into());
        lines.push(
            run.allocation.chunks().iter().map(|chunk| format!("[{}:{}]", chunk.node, chunk.cpus.len())).collect(),
        );
    }
    lines.extend([String::new(), format!("IWD: {}  StartCount: {}", job.folder, job.run_count())]);
    if job.spec.is_rerunnable() {
        lines.push("Flags:       RESTARTABLE".into());
    }
    let start = job
        .running()
        .map(|run| run.started)
        .or(view.estimate.filter(|_| found.priority.as_ref().is_some_and(|priority| priority.is_reserved)));
    lines.push(String::new());
    if let Some(start) = start {
        lines.push(format!(
            "Reservation '{}' ({} -> {}  Duration: {})",
            job.id,
            duration(Some(start - now)),
            duration(limit(job).map(|limit| start + limit - now)),
            duration(limit(job))
        ));
    }
    lines.push(format!(
        "PE:  {}.00  StartPriority:  {}",
        procs(job),
        found.priority.as_ref().map_or(0, |priority| priority.priority)
    ));
    if let Some(reason) = why::reason(view) {
        lines.push(if job.last_run().is_some() {
            reason
        } else {
            format!("job cannot run in partition DEFAULT ({reason})")
        });
    }
    lines
}
