//! `pawl report`: one job's efficiency, or the usage of many.

use super::history::Filter;
use crate::console::table::{self, Csv};
use pawl_client::report::{JobWithElements, Report, ResourceUsage};
use pawl_dialect::printable;
use pawl_host::home::Home;
use pawl_model::id::JobId;
use pawl_model::job::Job;
use pawl_model::message::Search;
use pawl_wire::Client;
use std::collections::BTreeMap;
use std::io::Write;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Key {
    User,
    Group,
    Account,
    Project,
    Queue,
}

#[derive(clap::Args)]
pub struct Options {
    /// One job or array. Without it, the usage of the ended jobs that match the other options is summed
    #[arg(value_parser = crate::verbs::job_id, conflicts_with_all = ["Filter", "by", "csv"])]
    job: Option<JobId>,
    /// What to sum by
    #[arg(long, value_enum, default_value = "user")]
    by: Key,
    #[command(flatten)]
    filter: Filter,
    /// Print the report as JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print the sums for a spreadsheet
    #[arg(long)]
    csv: bool,
}

/// The usage of one user, group, account, project or queue. Hours are allocated ones, except in `used_cpu_hours`.
#[derive(Default, serde::Serialize)]
struct UsageSum {
    name: String,
    jobs: u64,
    cpu_hours: f64,
    used_cpu_hours: f64,
    gpu_hours: f64,
    memory_gb_hours: f64,
    waiting_hours: f64,
}

impl UsageSum {
    fn add(&mut self, job: &Job) {
        let Some(run) = job.last_run() else { return };
        let hours = run.usage.wall_ms as f64 / 3.6e6;
        let totals = job.spec.demand.totals();
        let held = |resource: &str| {
            let steps = run.release_steps().iter();
            let on_released =
                steps.map(|step| step.amounts.amount(resource).unwrap_or(0) as f64 * step.after_seconds as f64);
            totals.amount(resource).unwrap_or(0) as f64 * hours + on_released.sum::<f64>() / 3600.0
        };
        self.jobs += 1;
        self.cpu_hours += held("ncpus");
        self.used_cpu_hours += run.usage.cpu_ms as f64 / 3.6e6;
        self.gpu_hours += held("ngpus");
        self.memory_gb_hours += held("mem") / f64::from(1 << 30);
        self.waiting_hours += (run.started - job.eligible.unwrap_or(run.started)).max(0) as f64 / 3600.0;
    }

    fn row(&self) -> [String; 7] {
        let wait = pawl_client::format::span((self.waiting_hours * 3600.0 / self.jobs.max(1) as f64).round() as u64);
        let [cpu, used, gpu, memory] = [self.cpu_hours, self.used_cpu_hours, self.gpu_hours, self.memory_gb_hours]
            .map(|hours| format!("{hours:.2}"));
        [self.name.clone(), self.jobs.to_string(), cpu, used, gpu, memory, wait]
    }
}

/// The largest first, and their total.
fn sums(client: &mut Client, mut search: Search, by: Key) -> anyhow::Result<(Vec<UsageSum>, UsageSum)> {
    let mut sums = BTreeMap::new();
    let mut total = UsageSum { name: "(all)".into(), ..UsageSum::default() };
    loop {
        let found = client.search(search.clone())?;
        for job in found.views.iter().map(|view| &view.job).filter(|job| job.last_run().is_some()) {
            let name = match by {
                Key::User => &job.owner.user,
                Key::Group => job.group(),
                Key::Account => job.spec.account().unwrap_or("(none)"),
                Key::Project => &*job.spec.payer.project,
                Key::Queue => &job.queue,
            };
            sums.entry(name.to_owned())
                .or_insert_with(|| UsageSum { name: name.into(), ..UsageSum::default() })
                .add(job);
            total.add(job);
        }
        search.after = found.next;
        if found.next.is_none() {
            break;
        }
    }
    let mut sums: Vec<UsageSum> = sums.into_values().collect();
    sums.sort_by(|one, other| other.cpu_hours.total_cmp(&one.cpu_hours));
    Ok((sums, total))
}

fn text(Report { job, resources, better_request, advice, failed_indices, deleted_indices }: &Report) -> String {
    let cells = |line: &ResourceUsage| {
        let show = |amount: Option<u64>| amount.map_or("-".into(), |amount| line.show(amount));
        let [least, median, most] =
            line.used.map_or([None; 3], |used| [used.least, used.median, used.most].map(Some)).map(show);
        [
            line.resource.into(),
            show(line.asked),
            least,
            median,
            most,
            line.efficiency().map_or("-".into(), |share| format!("{share}%")),
        ]
    };
    let table = match job.elements {
        Some(_) => table::format(["", "ASKED", "LEAST", "MEDIAN", "MOST", "SHARE"], resources.iter().map(cells)),
        None => table::format(
            ["", "ASKED", "USED", "SHARE"],
            resources.iter().map(cells).map(|[name, asked, used, _, _, share]| [name, asked, used, share]),
        ),
    };
    let lines = |lines: Vec<String>| lines.iter().map(|line| format!("{}\n", printable(line))).collect::<String>();
    let title = format!("Job {} ({}) of {} in queue {}: {}.", job.id, job.name, job.user, job.queue, job.state);
    let notes = advice
        .iter()
        .cloned()
        .chain(better_request.iter().map(|request| format!("Next time: {request}")))
        .chain(failed_indices.iter().map(|indices| format!("Failed: -J {indices}")))
        .chain(deleted_indices.iter().map(|indices| format!("Deleted: -J {indices}")));
    [lines([title].into_iter().chain(job.reason.clone()).collect()), table, lines(notes.collect())]
        .join("\n")
        .trim_end()
        .to_owned()
        + "\n"
}

pub fn run(Options { job, by, filter, json, csv }: Options) -> anyhow::Result<()> {
    let mut client = Client::connect(Home::in_use())?;
    let mut out = std::io::stdout();
    if let Some(id) = job {
        let report = Report::of(&JobWithElements::fetch(&mut client, id)?, &client.welcome.server);
        return if json { table::print_json(&report) } else { Ok(out.write_all(text(&report).as_bytes())?) };
    }
    let search = filter.search();
    let kept = client.server()?.server.history_seconds();
    if search.since.is_some_and(|since| since < pawl_host::now().saturating_sub_unsigned(kept)) {
        crate::console::say(&format!(
            "pawl: the history keeps only {} days (job_history_duration); earlier jobs are in the accounting log",
            kept / 86_400
        ));
    }
    let (sums, total) = sums(&mut client, search, by)?;
    if json {
        return table::print_json(&sums);
    } else if csv {
        let mut csv = Csv::begin::<UsageSum>()?;
        return Ok(sums.iter().try_for_each(|sum| csv.add(sum)).and_then(|()| csv.finish())?);
    }
    let headings =
        [&format!("{by:?}").to_uppercase(), "JOBS", "CPU HOURS", "OF THEM USED", "GPU HOURS", "GB HOURS", "MEAN WAIT"];
    Ok(out.write_all(table::format(headings, sums.iter().chain([&total]).map(UsageSum::row)).as_bytes())?)
}
