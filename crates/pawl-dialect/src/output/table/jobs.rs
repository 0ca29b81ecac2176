//! `qstat`'s tables of jobs.

use super::{BLANK, SizeUnit, add_padded, starred};
use crate::status::{comment, job};
use crate::{Audience, clock, printable};
use pawl_model::Dialect;
use pawl_model::job::Job;
use pawl_model::message::JobView;
use pawl_model::value::show_duration;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The table with requested resources.
    pub alternative: bool,
    pub wide: bool,
    pub nodes: bool,
    pub comments: bool,
    pub one_line: bool,
    pub percent: bool,
    pub start_times: bool,
    pub disks: bool,
    pub unit: SizeUnit,
}

impl Layout {
    /// The widths of OpenPBS's id, user, queue, name, session, node and task columns.
    fn widths(&self) -> [usize; 7] {
        if self.wide { [30, 15, 15, 15, 8, 4, 5] } else { [15, 8, 8, 10, 6, 3, 3] }
    }

    pub fn header(&self, audience: &Audience, server_comment: &str) -> String {
        let time = if self.percent { " % done " } else { "Time Use" };
        let lines = match (self.alternative, audience.dialect) {
            (false, Dialect::OpenPbs) if self.wide => vec![
                format!("Job id                         Name            User             {time} S Queue"),
                "-----------------------------  --------------- ---------------  -------- - ---------------".into(),
            ],
            (false, Dialect::OpenPbs) => vec![
                format!("Job id            Name             User              {time} S Queue"),
                "----------------  ---------------- ----------------  -------- - -----".into(),
            ],
            (false, Dialect::Torque) => vec![
                format!("Job ID                    Name             User            {time} S Queue"),
                "------------------------- ---------------- --------------- -------- - -----".into(),
            ],
            (true, Dialect::OpenPbs) => {
                let titles = ["Job ID", "Username", "Queue", "Jobname", "SessID", "NDS", "TSK"];
                let titles: String = titles.iter().zip(self.widths()).map(|(title, width)| format!("{title:width$} ")).collect();
                let rules: String = self.widths().iter().map(|width| "-".repeat(*width) + " ").collect();
                let indent = " ".repeat(titles.len());
                let estimate = self.start_times.then(|| format!("{indent}{:15}Est", ""));
                let last = if self.start_times { "Start" } else { "Elap" };
                let rest = [format!("{indent}Req'd  Req'd   {last}"), titles + "Memory Time  S Time", rules + "------ ----- - -----"];
                estimate.into_iter().chain(rest).collect()
            }
            (true, Dialect::Torque) if self.disks => vec![
                format!("{:58}Req'd       Req'd       Elap", ""),
                "Job ID                  Username    Queue     NDS   TSK   Memory      Time    S   Time     BIG  FAST   PFS".into(),
                "----------------------- ----------- -------- ----- ------ --------- --------- - --------- ----- ----- -----".into(),
            ],
            (true, Dialect::Torque) => vec![
                format!("{:82}Req'd       Req'd       Elap", ""),
                "Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time".into(),
                "----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------".into(),
            ],
        };
        let title = if self.alternative {
            format!("\n{}: {}\n", audience.server, printable(server_comment))
        } else {
            String::new()
        };
        title + &lines.join("\n") + "\n"
    }

    pub fn row(&self, view: &JobView, audience: &Audience) -> String {
        if !self.alternative {
            return self.default_row(view, audience);
        }
        let mut text = match audience.dialect {
            Dialect::OpenPbs => self.openpbs_row(view, audience),
            Dialect::Torque => self.torque_row(view, audience),
        };
        let mut extras = Vec::new();
        if self.nodes {
            let hosts = view.job.last_run().map_or(BLANK.into(), |run| job::exec_host(run, audience.dialect));
            extras = if self.one_line { vec![hosts] } else { wrapped(&hosts) };
        }
        if self.comments {
            let comment = comment::comment(view, audience.dialect).unwrap_or(BLANK.into());
            let most = audience.dialect.pick(if self.wide { 120 } else { 73 }, usize::MAX);
            let is_cut = comment.chars().count() > most;
            extras.push(if is_cut { comment.chars().take(most - 3).collect::<String>() + "..." } else { comment });
        }
        for (position, extra) in extras.iter().enumerate() {
            let gap = if self.one_line && position == 0 { audience.dialect.pick(" ", "   ") } else { "\n   " };
            text.extend([gap, &printable(extra)]);
        }
        text + "\n"
    }

    fn default_row(&self, view: &JobView, audience: &Audience) -> String {
        let job = &*view.job;
        let id = job.full_id(&audience.server);
        let state = job::state_letter(view, audience.dialect);
        let time = match job.last_run() {
            _ if self.percent => percent_done(job, audience).map_or("-- ".into(), |percent| percent.to_string()),
            Some(run) => show_duration(run.usage.cpu_ms / 1000),
            None => "0".into(),
        };
        if audience.dialect == Dialect::Torque {
            let length = job.name().chars().count();
            let name = if length > 16 {
                "...".chars().chain(job.name().chars().skip(length - 13)).collect()
            } else {
                job.name().to_owned()
            };
            return format!("{id:26} {name:16} {:15.15} {time:>8} {state} {:15.15}\n", job.owner.user, job.queue);
        }
        let (first, width) = if self.wide { (30, 15) } else { (17, 16) };
        let [name, user, queue] = [job.name(), &job.owner.user, &job.queue].map(|text| starred(text, width));
        let mut row = String::with_capacity(96);
        for (text, width) in [(&*id, first), (&name, width), (&user, width), ("", 8usize.saturating_sub(time.len()))] {
            add_padded(&mut row, text, width);
            row.push(' ');
        }
        row.extend([&time, " ", state.encode_utf8(&mut [0; 4]), " "]);
        add_padded(&mut row, &queue, width);
        row + "\n"
    }

    /// The limit and the use of CPU time if the job names a limit on that, else those of walltime.
    fn times(&self, job: &Job, audience: &Audience) -> [String; 2] {
        let (limit, used) = match job.spec.execution.limits.cpu_time {
            Some(limit) => (Some(limit), job.last_run().map(|run| run.usage.cpu_ms / 1000)),
            None => (
                job.walltime(),
                job::elapsed(job, audience.now).filter(|_| audience.dialect == Dialect::OpenPbs || job.end().is_none()),
            ),
        };
        [limit, used].map(|seconds| seconds.map_or(BLANK.into(), show_duration))
    }

    fn openpbs_row(&self, view: &JobView, audience: &Audience) -> String {
        let job = &*view.job;
        let totals = view.job.totals();
        let [first, widths @ ..] = self.widths();
        let mut text = format!("{:first$} ", job.full_id(&audience.server));
        for (value, width) in [&*job.owner.user, &job.queue, job.name()].into_iter().zip(widths) {
            text += &format!("{:width$} ", starred(value, width));
        }
        let tasks = totals.amount("ncpus").filter(|cpus| *cpus > 0);
        for (number, &width) in [session(job), totals.amount("nodect"), tasks].into_iter().zip(&widths[3..]) {
            text += &format!(
                "{:>width$.width$} ",
                number.map_or(BLANK.into(), |number| starred(&number.to_string(), width).into_owned())
            );
        }
        let [limit, mut used] = self.times(job, audience);
        if self.start_times {
            let layout = |start| if start - audience.now < 86_400 { "%H:%M" } else { "%m/%d" };
            used = view.estimate.or(job.not_before).map_or("--".into(), |start| clock::format(start, layout(start)));
        }
        let memory = totals.get("mem").map_or(BLANK.into(), |size| self.unit.show(size));
        text + &format!("{memory:>6.6} {limit:>5.5} {} {used:>5.5}", job::state_letter(view, audience.dialect))
    }

    fn torque_row(&self, view: &JobView, audience: &Audience) -> String {
        let job = &*view.job;
        let listed = job::requested(job, Dialect::Torque);
        let asks_for_cores = ["nodes", "procs", "ncpus", "select"].iter().any(|name| listed.has(name));
        let tasks = job.spec.demand.totals().amount("ncpus").filter(|_| asks_for_cores);
        let [session, nodes, tasks] = [session(job), listed.amount("nodect"), tasks]
            .map(|number| number.map_or(BLANK.into(), |number| number.to_string()));
        let memory = ["vmem", "pvmem", "pmem", "mem"].iter().find_map(|name| listed.get(name));
        let memory = memory.map_or(BLANK.into(), |size| self.unit.show(size));
        let [limit, used] = self.times(job, audience);
        let state = job::state_letter(view, audience.dialect);
        let who = format!("{:23} {:11.11} {:8.8}", job.full_id(&audience.server), job.owner.user, job.queue);
        let what = format!("{nodes:>5} {tasks:>6} {memory:>9.9} {limit:>9.9} {state} {used:>9.9}");
        if self.disks {
            format!("{who} {what} {BLANK:>5} {BLANK:>5} {BLANK:>5}")
        } else {
            format!("{who} {:16.16} {session:>6} {what}", job.name())
        }
    }
}

fn session(job: &Job) -> Option<u64> {
    Some(job.last_run()?.process.as_ref()?.session.into())
}

/// Of an array's elements, or of a job's time.
fn percent_done(job: &Job, audience: &Audience) -> Option<u64> {
    let (done, all) = match (&job.array, job.spec.execution.limits.cpu_time) {
        (Some(array), _) => (array.ended(), array.indices.len()),
        _ if job.end().is_some() => (1, 1),
        (None, Some(limit)) => (job.last_run()?.usage.cpu_ms / 1000, limit),
        (None, None) => (job::elapsed(job, audience.now)?, job.walltime()?),
    };
    (100 * done).checked_div(all).map(|percent| percent.min(100))
}

fn wrapped(hosts: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for host in hosts.split_inclusive('+') {
        match lines.last_mut().filter(|line| line.len() + host.len() < 78) {
            Some(line) => *line += host,
            None => lines.push(host.into()),
        }
    }
    lines
}
