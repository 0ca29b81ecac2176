//! `showq`, and the parts of `diagnose` that list jobs.

use super::{
    InUse, ListedJob, Listing, bracketed, counted, date, duration, is_idle, limit, percent, procs, qos, remaining,
    shown_limit, state, xfactor,
};
use crate::{printable, why};
use pawl_model::Name;
use pawl_model::job::Job;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// `showq`
    Queue,
    /// `showq -r`
    Active,
    /// `showq -i`
    Idle,
    /// `showq -b`
    Blocked,
    /// `diagnose -p`
    Priorities,
    /// `diagnose -q`
    Blockages,
    /// `diagnose -j`
    Jobs,
}

impl Layout {
    /// Whether it shows the order or the priorities of eligible jobs. Those that a limit blocks are among them.
    pub fn needs_order(self) -> bool {
        self != Self::Active
    }

    pub fn needs_nodes(self) -> bool {
        matches!(self, Self::Queue | Self::Active | Self::Idle)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Active,
    Idle,
    Blocked,
}

struct Row {
    section: Section,
    /// The least comes first in its section, and equal ones stay in queue order.
    order: i64,
    text: Box<str>,
}

/// It keeps one line for each job that it shows.
pub struct Table {
    layout: Layout,
    /// Set if ids are shown in full.
    server: Option<Name>,
    rows: Vec<Row>,
    /// What the idle jobs ask for.
    cpu_hours: f64,
    running: usize,
}

fn queue_line(cells: [&str; 6]) -> String {
    format!("{:18} {:>8} {:>10} {:>5} {:>11} {:>20}\n", cells[0], cells[1], cells[2], cells[3], cells[4], cells[5])
}

fn right_aligned<const N: usize>(cells: [&str; N], widths: [usize; N]) -> String {
    cells.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect::<Vec<_>>().join(" ") + "\n"
}

fn active_line(cells: [&str; 12]) -> String {
    right_aligned(cells, [18, 2, 3, 6, 8, 2, 9, 8, 8, 5, 11, 20])
}

/// The mark stands between the name and the other cells.
fn idle_line(name: &str, mark: char, cells: [&str; 9]) -> String {
    format!("{name:>18}{mark}{}", right_aligned(cells, [11, 8, 2, 9, 8, 6, 11, 9, 20]))
}

fn job_line(name: &str, cells: [&str; 19]) -> String {
    format!("{name:18} {}", right_aligned(cells, [8, 3, 4, 3, 11, 1, 4, 8, 8, 8, 11, 8, 6, 6, 6, 6, 6, 11, 0]))
}

/// Pawl matches no network, system or disk, so those columns have what Maui shows for a job that asks for none.
fn job_row(listed: &ListedJob) -> String {
    let job = &*listed.view.job;
    let is_running = job.running().is_some();
    let count = procs(job).to_string();
    let features = job.spec.demand.chunks.first().map_or(&[][..], |chunk| &chunk.properties[..]);
    job_line(
        &job.id.to_string(),
        [
            state(listed.view),
            if is_running { "DEF" } else { "ALL" },
            &count,
            &format!("{:.3}", qos(job)),
            &duration(shown_limit(job)),
            if is_running || listed.is_reserved { "1" } else { "0" },
            &count,
            &job.owner.user,
            job.group(),
            &printable(job.spec.account().unwrap_or("-")),
            &duration(Some(listed.now - job.created)),
            "[NONE]",
            "[NONE]",
            "[NONE]",
            ">=0",
            ">=0",
            "NC0",
            &format!("[{}:1]", job.queue),
            &bracketed(features),
        ],
    )
}

fn queue_heading(section: Section) -> String {
    let title = match section {
        Section::Active => "ACTIVE JOBS--------------------",
        Section::Idle => "IDLE JOBS----------------------",
        Section::Blocked => "BLOCKED JOBS----------------",
    };
    let times = if section == Section::Active { ["REMAINING", "STARTTIME"] } else { ["WCLIMIT", "QUEUETIME"] };
    format!("{title}\n{}\n", queue_line(["JOBNAME", "USERNAME", "STATE", "PROC", times[0], times[1]]))
}

impl Listing {
    fn load_lines(&self, active: usize) -> String {
        let cpus = self.cpu_load();
        let nodes = self.node_load();
        let line = |start: &str, &InUse { busy, all }: &InUse, what| {
            format!("{start:>21} {busy:4} of {all:4} {what:17} ({:.2}%)\n", percent(busy, all))
        };
        let of_nodes = if nodes.all == cpus.all { String::new() } else { line("", &nodes, "Nodes Active") };
        format!("\n{}{}", line(&format!("{}   ", counted(active, "Active Job")), &cpus, "Processors Active"), of_nodes)
    }
}

impl Table {
    /// With a `server`, ids are shown in full.
    pub fn new(layout: Layout, server: Option<Name>) -> Self {
        Self { layout, server, rows: Vec::new(), cpu_hours: 0.0, running: 0 }
    }

    /// For each live job, in queue order.
    pub fn add(&mut self, listed: &ListedJob) {
        let job = &*listed.view.job;
        let is_active = job.running().is_some() && self.layout != Layout::Jobs;
        let section = if is_active {
            Section::Active
        } else if self.layout == Layout::Jobs || is_idle(listed.view) {
            Section::Idle
        } else {
            Section::Blocked
        };
        let Some(text) = self.line(listed, section) else { return };
        let order = if is_active {
            remaining(job, listed.now).map(|left| listed.now.saturating_add(left))
        } else {
            listed.place.map(|place| place as i64)
        };
        self.running += usize::from(job.running().is_some());
        if section == Section::Idle {
            self.cpu_hours += procs(job) as f64 * limit(job).unwrap_or(0) as f64 / 3600.0;
        }
        self.rows.push(Row { section, order: order.unwrap_or(i64::MAX), text: text.as_str().into() });
    }

    fn id(&self, job: &Job) -> String {
        self.server.as_ref().map_or_else(|| job.id.to_string(), |server| job.full_id(server))
    }

    /// None if the layout leaves the job out.
    fn line(&self, listed: &ListedJob, section: Section) -> Option<String> {
        let &ListedJob { view, priority, now, .. } = listed;
        let job = &*view.job;
        match (self.layout, section) {
            (Layout::Queue, _) => {
                let (left, since) =
                    job.running().map_or((shown_limit(job), job.created), |run| (remaining(job, now), run.started));
                Some(queue_line([
                    &self.id(job),
                    &job.owner.user,
                    state(view),
                    &procs(job).to_string(),
                    &duration(left),
                    &date(since),
                ]))
            }
            (Layout::Blocked, Section::Blocked) => {
                let reason = why::reason(view).filter(|_| job.is_eligible()).unwrap_or(format!("'{}'", state(view)));
                Some(format!("{:>18} {:>9} {}\n", self.id(job), job.owner.user, printable(&reason)))
            }
            (Layout::Active, Section::Active) => self.active_row(listed),
            (Layout::Idle, Section::Idle) => Some(self.idle_row(listed)),
            (Layout::Priorities, Section::Idle) => {
                let priority = priority?;
                let parts: Vec<_> = priority.parts.iter().map(|(name, value)| format!("{name}: {value}")).collect();
                Some(format!("{:20} {:>10}   {}\n", job.id.to_string(), priority.priority, parts.join("; ")))
            }
            (Layout::Blockages, Section::Blocked) => {
                let reason = why::reason(view).unwrap_or_default();
                Some(format!("job {:20} is blocked: {}\n", job.id.to_string(), printable(&reason)))
            }
            (Layout::Jobs, _) => Some(job_row(listed)),
            _ => None,
        }
    }

    fn active_row(&self, listed: &ListedJob) -> Option<String> {
        let job = &*listed.view.job;
        let run = job.running()?;
        let used = format!("{:.2}", percent(run.usage.cpu_ms, run.usage.wall_ms.saturating_mul(procs(job))));
        let factor = format!("{:.1}", xfactor(job, listed.now));
        let class = format!("{:.2}", qos(job));
        let letter = if state(listed.view) == "Suspended" { "S" } else { "R" };
        Some(active_line([
            &self.id(job),
            letter,
            "DEF",
            &used,
            &factor,
            &class,
            &job.owner.user,
            job.group(),
            run.allocation.first_host(),
            &procs(job).to_string(),
            &duration(remaining(job, listed.now)),
            &date(run.started),
        ]))
    }

    fn idle_row(&self, listed: &ListedJob) -> String {
        let job = &*listed.view.job;
        let priority = listed.priority.map_or(0, |priority| priority.priority).to_string();
        let factor = format!("{:.1}", xfactor(job, listed.now));
        let class = format!("{:.2}", job.spec.demand.extras().qos.as_deref().unwrap_or("-"));
        idle_line(
            &self.id(job),
            if listed.is_reserved { '*' } else { ' ' },
            [
                &priority,
                &factor,
                &class,
                &job.owner.user,
                job.group(),
                &procs(job).to_string(),
                &duration(shown_limit(job)),
                &job.queue,
                &date(job.eligible.unwrap_or(job.created)),
            ],
        )
    }

    /// The text before the active jobs, before the idle ones, before the blocked ones, and after those.
    fn frame(&self, listing: &Listing) -> [String; 4] {
        let count = |section: Section| self.rows.iter().filter(|row| row.section == section).count();
        let [active, idle, blocked] = [Section::Active, Section::Idle, Section::Blocked].map(count);
        let (heading, ending) = match self.layout {
            Layout::Queue => {
                let all = self.rows.len();
                return [
                    queue_heading(Section::Active),
                    format!("{}\n{}", listing.load_lines(active), queue_heading(Section::Idle)),
                    format!("\n{}\n\n{}", counted(idle, "Idle Job"), queue_heading(Section::Blocked)),
                    format!(
                        "\nTotal Jobs: {all}   Active Jobs: {active}   Idle Jobs: {idle}   Blocked Jobs: {blocked}\n"
                    ),
                ];
            }
            Layout::Active => {
                let titles = [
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
                ];
                let InUse { busy, all } = listing.cpu_load();
                let load = format!("{busy:5} of {all:5} Processors Active ({:.2}%)", percent(busy, all));
                (active_line(titles) + "\n", format!("\n{:>8}   {load}\n", counted(active, "Job")))
            }
            Layout::Idle => {
                let titles =
                    ["Priority", "XFactor", "Q", "User", "Group", "Procs", "WCLimit", "Class", "SystemQueueTime"];
                let backlog = self.cpu_hours;
                let hours = backlog / listing.cpu_load().all.max(1) as f64;
                (
                    idle_line("JobName", ' ', titles) + "\n",
                    format!("\nJobs: {idle}  Total Backlog:  {backlog:.2} ProcHours  ({hours:.2} Hours)\n"),
                )
            }
            Layout::Blocked => (format!("{:>18} {:>9} {:>20}\n\n", "JobName", "User", "Reason"), String::new()),
            Layout::Priorities => {
                let title = "diagnosing job priority information (partition: ALL)";
                (format!("{title}\n\n{:20} {:>10}   Parts\n\n", "Job", "PRIORITY"), String::new())
            }
            Layout::Blockages => {
                ("Diagnosing blocked jobs (policylevel SOFT  partition ALL)\n\n".into(), String::new())
            }
            Layout::Jobs => {
                let titles = [
                    "State",
                    "Par",
                    "Proc",
                    "QOS",
                    "WCLimit",
                    "R",
                    "Min",
                    "User",
                    "Group",
                    "Account",
                    "QueuedTime",
                    "Network",
                    "Opsys",
                    "Arch",
                    "Mem",
                    "Disk",
                    "Procs",
                    "Class",
                    "Features",
                ];
                let totals = format!("\n\nTotal Jobs: {}  Active Jobs: {}\n\n", self.rows.len(), self.running);
                (job_line("Name", titles) + "\n", totals)
            }
        };
        [heading, String::new(), String::new(), ending]
    }

    /// A piece at a time, so that there is never a second copy of the text.
    pub fn print<E>(mut self, listing: &Listing, mut print: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        self.rows.sort_by_key(|row| row.order);
        let frame = self.frame(listing);
        for (before, section) in frame.iter().zip([Section::Active, Section::Idle, Section::Blocked]) {
            print(before)?;
            for row in self.rows.iter().filter(|row| row.section == section) {
                print(&row.text)?;
            }
        }
        print(&frame[3])
    }
}
