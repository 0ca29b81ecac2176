//! From the files of an OpenPBS or TORQUE site to a plan: what each setting becomes, or why it does not. No I/O.

mod calendar;
mod dry_run;
pub mod history;
mod hosts;
mod maui;
mod partitions;
mod scheduler;
mod server;
#[cfg(test)]
mod tests;

pub use dry_run::{Change, dry_run};
pub use maui::standing::{StandingReservation, WeeklyHours};
pub use partitions::{read_for, scheduler_of_folder};

use pawl_dialect::qmgr::show::quoted;
use pawl_dialect::qsub::torque_cfg::TorqueCfg;
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    Resources,
    Qmgr,
    Nodes,
    NodeConfig,
    Conf,
    Environment,
    Scheduler,
    Shares,
    Holidays,
    DedicatedTime,
    Maui,
    Submission,
    Accounting,
}

/// The path of each kind of file in an old home.
pub const PLACES: [(&str, FileKind); 10] = [
    ("server_priv/resourcedef", FileKind::Resources),
    ("server_priv/nodes", FileKind::Nodes),
    ("mom_priv/config", FileKind::NodeConfig),
    ("pbs.conf", FileKind::Conf),
    ("pbs_environment", FileKind::Environment),
    ("sched_priv/sched_config", FileKind::Scheduler),
    ("sched_priv/resource_group", FileKind::Shares),
    ("sched_priv/holidays", FileKind::Holidays),
    ("sched_priv/dedicated_time", FileKind::DedicatedTime),
    ("maui.cfg", FileKind::Maui),
];

/// It is not among the [`PLACES`], since `qsub` reads it as it is.
pub const SUBMISSION: (&str, FileKind) = ("torque.cfg", FileKind::Submission);

pub struct SiteFile {
    pub path: String,
    pub kind: FileKind,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{path}:{line}: {why}")]
pub struct Error {
    pub path: String,
    pub line: usize,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    CarriedOver,
    NotNeeded,
    Unsupported,
}

/// What one old setting becomes in Pawl.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mapping {
    pub verdict: Disposition,
    pub reason: String,
    /// The `qmgr` directives that have the same effect as the setting.
    pub qmgr: Vec<String>,
    /// The line of an agent's `mom_priv/config` that has the same effect.
    pub node_config: Option<String>,
    /// The reservation that the setting is a part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservation: Option<StandingReservation>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub file: String,
    /// 0 for what the old system did without being told.
    pub line: usize,
    pub setting: String,
    #[serde(flatten)]
    pub mapping: Mapping,
}

impl Mapping {
    fn new(verdict: Disposition, reason: impl Into<String>) -> Self {
        Self { verdict, reason: reason.into(), qmgr: Vec::new(), node_config: None, reservation: None }
    }

    fn because(self, reason: &str) -> Self {
        Self { reason: reason.into(), ..self }
    }
}

fn carried_over(directives: impl IntoIterator<Item = String>) -> Mapping {
    Mapping { qmgr: directives.into_iter().collect(), ..Mapping::new(Disposition::CarriedOver, "") }
}

/// `target` is all that stands between `set` and the value, as in `sched policy =`.
fn set(target: &str, value: impl ToString) -> Mapping {
    carried_over([format!("set {target} {}", quoted(&value.to_string()))])
}

fn not_needed(reason: impl Into<String>) -> Mapping {
    Mapping::new(Disposition::NotNeeded, reason)
}

pub fn unsupported(reason: impl Into<String>) -> Mapping {
    Mapping::new(Disposition::Unsupported, reason)
}

const WHOLE_FILE: &str = "the whole file";
const UNKNOWN: &str = "Pawl has no such setting";

/// The settings on one line, each as it was written. An error is what the line should look like.
type LineResult = Result<Vec<(String, Mapping)>, String>;

/// A line with those that continue it, and without its comment.
struct ConfigLine {
    number: usize,
    text: String,
}

impl ConfigLine {
    fn words(&self) -> Vec<&str> {
        self.text.split_whitespace().collect()
    }

    fn maps_to(&self, mapping: Mapping) -> LineResult {
        Ok(vec![(self.text.clone(), mapping)])
    }
}

fn without_comment(line: &str) -> &str {
    let mut quote = None;
    let starts_comment = |(position, c): &(usize, char)| {
        match (quote, *c) {
            (Some(open), c) => quote = (c != open).then_some(open),
            (None, '"' | '\'') if line[position + 1..].contains(*c) => quote = Some(*c),
            (None, '#') => return *position == 0 || line[..*position].ends_with(char::is_whitespace),
            _ => {}
        }
        false
    };
    line.char_indices().find(starts_comment).map_or(line, |(position, _)| &line[..position])
}

fn lines(text: &str) -> Vec<ConfigLine> {
    let mut all = Vec::<ConfigLine>::new();
    let mut is_open = false;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    for (raw, number) in text.lines().zip(1..) {
        let raw = without_comment(raw).trim();
        let own = raw.strip_suffix('\\').unwrap_or(raw);
        match all.last_mut().filter(|_| is_open) {
            Some(last) => last.text += own,
            None => all.push(ConfigLine { number, text: own.into() }),
        }
        is_open = own.len() < raw.len();
    }
    all.into_iter()
        .map(|line| ConfigLine { text: line.text.trim().into(), ..line })
        .filter(|line| !line.text.is_empty())
        .collect()
}

impl SiteFile {
    /// Output of `qmgr` and accounting logs are known by their contents, and the others by their names.
    pub fn new(path: String, text: String) -> Result<Self, Error> {
        let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let opening = lines(&text[..text.floor_char_boundary(1 << 16)]);
        let named = PLACES
            .into_iter()
            .chain([SUBMISSION])
            .filter(|(place, _)| place.rsplit('/').next().is_some_and(|own| name.contains(own)));
        let kind = match opening.first() {
            _ if text.contains('\0') && !history::is_log(&text) => Err("it is not plain text; if it is UTF-16, save it as UTF-8"),
            _ if history::is_log(&text) => Ok(FileKind::Accounting),
            Some(first) if server::is_directive(&first.text) => Ok(FileKind::Qmgr),
            first => named.max_by_key(|(place, _)| place.len()).map(|(_, kind)| kind).or(first.is_none().then_some(FileKind::Qmgr)).ok_or(
                "it is neither output of qmgr nor an accounting log, and its name is not that of a file of PBS or Maui",
            ),
        };
        match kind {
            Ok(kind) => Ok(Self { path, kind, text }),
            Err(why) => Err(Error { line: opening.first().map_or(1, |line| line.number), path, why: why.into() }),
        }
    }
}

/// What must be known of the new cluster to translate a file.
pub struct Destination<'a> {
    pub server: &'a str,
    /// The year of a `holidays` file that gives none.
    pub year: i16,
    /// After the import.
    pub dialect: Dialect,
}

/// `torque.cfg` as a whole, and then each line that `qsub` would refuse.
fn submission(file: &SiteFile) -> Vec<Item> {
    let item =
        |line: usize, setting: String, mapping: Mapping| Item { file: file.path.clone(), line, setting, mapping };
    let config = match TorqueCfg::parse(file.text.clone().into_bytes()) {
        Ok(config) => config,
        Err(why) => return vec![item(0, WHOLE_FILE.into(), unsupported(format!("qsub would submit nothing: {why}")))],
    };
    let advice = "it is not copied: qsub reads it in /var/spool/torque, or in Pawl's home, on each host that submits";
    let mut items = vec![item(0, WHOLE_FILE.into(), carried_over([]).because(advice))];
    items.extend(config.refusals.into_iter().map(|line| item(line.number, line.parameter, unsupported(line.why))));
    items
}

pub fn is_of_pbs_sched(kind: FileKind) -> bool {
    matches!(kind, FileKind::Scheduler | FileKind::Shares | FileKind::Holidays | FileKind::DedicatedTime)
}

/// Whether the server's `backfill_depth` is 0, and no queue has a greater one.
fn has_no_depth(printed: &[ConfigLine]) -> bool {
    let depths = |object| server::values(printed, object, None, "backfill_depth");
    depths(Object::Server).last().is_some_and(|depth| depth == "0")
        && depths(Object::Queue).iter().all(|depth| depth == "0")
}

/// Every setting of the files, but not the accounting logs.
pub fn read(files: &[SiteFile], destination: &Destination) -> Result<Vec<Item>, Error> {
    read_for(None, files, destination)
}

/// The same for files among which there are only one scheduler's. They are taken for the default one's.
fn read_together(files: &[&SiteFile], destination: &Destination) -> Result<Vec<Item>, Error> {
    let mut files: Vec<_> = files
        .iter()
        .copied()
        .filter(|file| file.kind != FileKind::Accounting)
        .map(|file| (file, lines(&file.text)))
        .collect();
    files.sort_by_key(|(file, _)| file.kind);
    let policy = files.iter().find(|(file, _)| file.kind == FileKind::Scheduler).map_or(&[][..], |(_, lines)| lines);
    let has_maui = files.iter().any(|(file, _)| file.kind == FileKind::Maui);
    let has_shares = files.iter().any(|(file, lines)| file.kind == FileKind::Shares && !lines.is_empty());
    let printed = files.iter().filter(|(file, _)| file.kind == FileKind::Qmgr);
    let printed = Vec::from_iter(printed.flat_map(|(file, _)| lines(&file.text)));
    let has_no_depth = has_no_depth(&printed);
    // TORQUE has no `preempt_prio`, so one in its dialect was meant for Pawl.
    let has_own_preempt_prio = destination.dialect == Dialect::Torque
        && !server::values(&printed, Object::Scheduler, None, "preempt_prio").is_empty();
    let last_with_policy =
        files.iter().rposition(|(file, _)| matches!(file.kind, FileKind::Qmgr | FileKind::Scheduler | FileKind::Maui));
    let mut items = Vec::new();
    for (position, (file, lines)) in files.iter().enumerate() {
        let without_line =
            |(setting, mapping): (String, Mapping)| Item { file: file.path.clone(), line: 0, setting, mapping };
        if file.kind == FileKind::Submission {
            items.extend(submission(file));
            continue;
        }
        if has_maui && is_of_pbs_sched(file.kind) {
            let mapping = not_needed("it is a file of pbs_sched, and Maui was the scheduler");
            items.push(without_line((WHOLE_FILE.into(), mapping)));
            continue;
        }
        let context = scheduler::Context { policy: lines, has_no_depth, has_shares };
        let results: Vec<LineResult> = match file.kind {
            FileKind::Resources => lines.iter().map(server::resource).collect(),
            FileKind::Qmgr => server::directives(lines),
            FileKind::Nodes => lines.iter().map(hosts::node).collect(),
            FileKind::NodeConfig => lines.iter().map(hosts::config).collect(),
            FileKind::Conf => lines.iter().map(hosts::conf).collect(),
            FileKind::Environment => lines.iter().map(hosts::variable).collect(),
            FileKind::Scheduler => scheduler::config(&context),
            FileKind::Shares => scheduler::shares(lines, policy),
            FileKind::Holidays => calendar::holidays(lines, destination.year),
            FileKind::DedicatedTime => lines.iter().map(calendar::dedicated).collect(),
            FileKind::Maui => maui::read(lines, destination.server, &printed),
            FileKind::Submission | FileKind::Accounting => Vec::new(),
        };
        for (ConfigLine { number, text }, result) in lines.iter().zip(results) {
            let error =
                |expected| Error { path: file.path.clone(), line: *number, why: format!("{text:.120}: {expected}") };
            items.extend(result.map_err(error)?.into_iter().map(|(setting, mapping)| Item {
                file: file.path.clone(),
                line: *number,
                setting: setting.replace('\t', " "),
                mapping,
            }));
        }
        let (mut implied, has_express_queues) = match file.kind {
            FileKind::Maui => (maui::implied(lines, destination.server), false),
            FileKind::Scheduler => (context.implied(), context.preempts()),
            _ => (Vec::new(), destination.dialect == Dialect::OpenPbs),
        };
        // Last, so that no line of the files undoes it.
        if last_with_policy == Some(position) && !has_express_queues && !has_own_preempt_prio {
            let rule = "No job preempted another for the priority of its queue";
            implied.push((rule.into(), set("sched preempt_prio =", "normal_jobs")));
        }
        items.extend(implied.into_iter().map(without_line));
    }
    Ok(items)
}

/// The system that the files are from, if they have the marks of only one.
pub fn dialect_of(files: &[SiteFile]) -> Option<Dialect> {
    let has = |kinds: &[FileKind], words: &[&str]| {
        let mentions = |file: &SiteFile| {
            lines(&file.text).iter().any(|line| words.iter().any(|word| line.text.to_ascii_lowercase().contains(word)))
        };
        files.iter().any(|file| kinds.contains(&file.kind) || (file.kind == FileKind::Qmgr && mentions(file)))
    };
    let torque = has(
        &[FileKind::Maui, FileKind::Nodes, FileKind::Submission],
        &["node_check_rate", "tcp_timeout", "mom_job_sync", "keep_completed", "next_job_number"],
    );
    let openpbs = has(
        &[FileKind::Conf, FileKind::Resources],
        &["default_chunk", "pbs_license", "resv_enable", "job_history_", "max_array_size"],
    );
    (torque != openpbs).then_some(if torque { Dialect::Torque } else { Dialect::OpenPbs })
}
