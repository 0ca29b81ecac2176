//! The lines of the accounting log and of the server's log.

use crate::clock::TimeFormatter;
use crate::status::{cluster, job};
use pawl_model::attribute::{Edit, JobKey, Operation, ReservationKey};
use pawl_model::job::{Job, Outcome};
use pawl_model::message::{Event, JobEvent, ReservationEvent, Subject};
use pawl_model::reservation::Reservation;
use pawl_model::value::{Resources, Value};
use pawl_model::{Dialect, Time};
use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::{Display, Write};

/// `name=value` pairs. Readers split at blanks and semicolons, so no value holds either, but for a recurrence rule and
/// a hook's JSON.
#[derive(Default)]
struct Pairs(String);

impl Pairs {
    fn add(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.add_under(["", "", name], value)
    }

    fn add_under(&mut self, name: [&str; 3], value: impl Display) -> &mut Self {
        if self.0.is_empty() {
            self.0.reserve(1000);
        } else {
            self.0.push(' ');
        }
        let start = self.0.len();
        for part in name {
            self.0 += part;
        }
        self.0.push('=');
        let _ = write!(self.0, "{value}");
        // Without an early exit, the compiler tests many bytes at once.
        if self.0.as_bytes()[start..]
            .iter()
            .fold(false, |is_odd, byte| is_odd | !byte.is_ascii_graphic() | (*byte == b';'))
        {
            let pair = self.0.split_off(start);
            self.0 += &pair.replace(|c: char| c.is_whitespace() || c.is_control() || c == ';', "_");
        }
        self
    }

    /// A recurrence rule keeps the semicolons between its parts, as in OpenPBS. They come after the three that
    /// divide the record, which is as far as a reader of reservations' records may split.
    fn rule(&mut self, name: &str, rule: &str) -> &mut Self {
        self.add(name, "");
        self.0.extend(rule.chars().filter(char::is_ascii_graphic));
        self
    }

    fn maybe(&mut self, name: &str, value: Option<impl Display>) -> &mut Self {
        if let Some(value) = value {
            self.add(name, value);
        }
        self
    }

    fn list(&mut self, list: &str, resources: &Resources) -> &mut Self {
        for (name, value) in resources.iter() {
            self.add_under([list, ".", name], value);
        }
        self
    }

    /// A hook's JSON keeps its blanks, as in OpenPBS. It has no `=` or `;`, so no part of it can be read as a pair or a field.
    fn used(&mut self, resources: &Resources) -> &mut Self {
        for (name, value) in resources.iter() {
            let name = ["resources_used", ".", &**name];
            let Some(members) = value.as_text().and_then(|text| text.strip_prefix("'{")?.strip_suffix("}'")) else {
                self.add_under(name, value);
                continue;
            };
            self.add_under(name, "'{");
            for c in members.chars() {
                if matches!(c, '=' | ';' | '\'') || c.is_control() || (c.is_whitespace() && c != ' ') {
                    let _ = write!(self.0, "\\u{:04x}", u32::from(c));
                } else {
                    self.0.push(c);
                }
            }
            self.0 += "}'";
        }
        self
    }

    fn text(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
}

/// It is two lines where the event also ends a phase of a job.
pub fn line(event: &Event, dialect: Dialect, server: &str) -> Option<String> {
    let ((kind, text), id) = match &event.subject {
        Subject::Job(job, what) => (job_entry(job, what, event.at, dialect, server)?, job.full_id(server)),
        Subject::Reservation(held, what) => (reservation_entry(held, what, server), held.full_id(server)),
        Subject::Node(..) | Subject::Host(..) | Subject::Site(_) => return None,
    };
    let line = record(event.at, kind, &id, &text);
    match ended_phase(event).filter(|_| dialect == Dialect::OpenPbs) {
        Some((kind, job)) => Some(record(event.at, kind, &id, &phase(job, event.at)) + &line),
        None => Some(line),
    }
}

fn record(at: Time, kind: char, id: &str, text: &str) -> String {
    thread_local! {
        static STAMPS: RefCell<TimeFormatter> = const { RefCell::new(TimeFormatter::new("%m/%d/%Y %H:%M:%S")) };
    }
    STAMPS.with_borrow_mut(|stamps| {
        [stamps.format(at), ";", kind.encode_utf8(&mut [0; 4]), ";", id, ";", text, "\n"].concat()
    })
}

/// Each release of nodes divides a run into phases. Returns the kind of record, and the job as it was in the phase.
fn ended_phase(event: &Event) -> Option<(char, &Job)> {
    match &event.subject {
        Subject::Job(job, JobEvent::NodesReleased { before }) if job.last_run()?.has_phases() => {
            Some(('u', before.as_ref()))
        }
        Subject::Job(job, JobEvent::Ended) if job.last_run()?.has_phases() => Some(('e', job.as_ref())),
        _ => None,
    }
}

/// The walltime is that of the phase alone. The rest is all that its nodes have used.
fn phase(job: &Job, at: Time) -> String {
    let run = job.last_run();
    let began = run.and_then(|run| run.release_steps().last()).map_or(0, |step| step.after_seconds);
    let mut used = job::used(&job.without_released_usage(), Dialect::OpenPbs, at);
    used.set("walltime", Value::Duration(job::elapsed(job, at).unwrap_or(0).saturating_sub(began)));
    describe(job, Dialect::OpenPbs)
        .add("session", run.and_then(|run| run.process.as_ref()).map_or(0, |process| process.session))
        .add("run_count", job.run_count())
        .used(&used)
        .text()
}

/// The job with what its chunks take.
fn with_assigned(job: &Job, dialect: Dialect) -> String {
    let mut assigned = Resources::default();
    let chunks = job.running().into_iter().flat_map(|run| run.allocation.chunks());
    for (name, value) in chunks.filter(|_| dialect == Dialect::OpenPbs).flat_map(|chunk| chunk.takes.iter()) {
        assigned.accumulate(name, &value.in_kb(), 1);
    }
    describe(job, dialect).list("resource_assigned", &assigned.sorted()).text() + " "
}

/// The dependencies that a job waits for, as `-W depend` has them.
fn depend(job: &Job, server: &str) -> Option<String> {
    let mut text = String::new();
    let mut last = None;
    for dependency in job.dependencies.unmet() {
        if last.replace(dependency.condition) != Some(dependency.condition) {
            text.extend([if text.is_empty() { "" } else { "," }, dependency.condition.keywords().0]);
        }
        let _ = write!(text, ":{}{}.{server}", dependency.on, if dependency.on_array { "[]" } else { "" });
    }
    Some(text).filter(|text| !text.is_empty())
}

/// Each attribute once, with the value that the edits have left. That is a default where they removed the job's own.
fn alteration(job: &Job, edits: &[Edit]) -> String {
    let is_public = |edit: &&Edit| !edit.is_of(JobKey::JOB_ARGUMENTS) && !edit.is_of(JobKey::VARIABLE_LIST);
    let mut seen = HashSet::new();
    let last_of_each = Vec::from_iter(edits.iter().rev().filter(is_public).filter(|edit| seen.insert(edit.name())));
    let resources = job.resource_list();
    let mut pairs = Pairs::default();
    for edit in last_of_each.into_iter().rev() {
        let held = match &edit.resource {
            Some(name) => resources.get(name).map(Value::to_string),
            None if edit.is_of(JobKey::RUN_COUNT) => Some(job.run_count().to_string()),
            None => job.spec.as_written.by_name(&edit.attribute).map(Value::to_string),
        };
        // Holds, comments and dependencies are not among the attributes as written.
        let is_set = edit.operation != Operation::Unset && !edit.value.is_empty();
        let typed = if is_set { edit.value.as_str() } else { "UNSET" };
        pairs.add(&edit.name(), held.as_deref().unwrap_or(typed));
    }
    pairs.text()
}

fn job_entry(job: &Job, event: &JobEvent, at: Time, dialect: Dialect, server: &str) -> Option<(char, String)> {
    let mut pairs = Pairs::default();
    let is_openpbs = dialect == Dialect::OpenPbs;
    Some(match event {
        JobEvent::Queued { is_reserved } if is_openpbs => {
            let reservation = is_reserved.then(|| format!("{}.{server}", job.queue));
            ('Q', describe(job, dialect).maybe("resvID", reservation).maybe("depend", depend(job, server)).text() + " ")
        }
        JobEvent::Queued { .. } => ('Q', pairs.add("queue", &job.queue).text()),
        // TORQUE accounts for elements alone.
        JobEvent::Started | JobEvent::Ended if job.array.is_some() && !is_openpbs => return None,
        JobEvent::Started => ('S', with_assigned(job, dialect)),
        JobEvent::NodesReleased { .. } if is_openpbs && job.last_run()?.has_phases() => {
            ('c', with_assigned(job, dialect))
        }
        // The `S` of a start that is tried again comes later, and shows what is left.
        JobEvent::NodesReleased { .. } if is_openpbs && !job.failures().is_retrying => {
            ('s', with_assigned(job, dialect))
        }
        JobEvent::Ended => match &job.end()?.outcome {
            Outcome::Aborted(why) if job::started(job).is_none() => {
                ('A', dialect.pick(format!("Job deleted as result of {}", why.replace(';', ",")), String::new()))
            }
            _ if job::started(job).is_none() => return None,
            _ => {
                let whole = job.as_begun();
                ('E', ending(whole.as_ref().unwrap_or(job), job.end()?.at, job::exit_status(job, dialect), dialect))
            }
        },
        JobEvent::Requeued => ('R', dialect.pick(ending(job, at, Some(-11), dialect), String::new())),
        JobEvent::Deleted { by, .. } => ('D', pairs.add("requestor", by).text()),
        JobEvent::Suspended if is_openpbs => {
            pairs.used(&job::used(job, dialect, at));
            if let Some(released) = job::released(job) {
                pairs.add("resources_released", released);
            }
            ('z', pairs.text())
        }
        JobEvent::Resumed if is_openpbs => ('r', String::new()),
        JobEvent::Altered { edits, .. } if is_openpbs => ('a', alteration(job, edits)),
        _ => return None,
    })
}

fn describe(job: &Job, dialect: Dialect) -> Pairs {
    let mut pairs = Pairs::default();
    let run = job.last_run();
    let is_openpbs = dialect == Dialect::OpenPbs;
    let account = job.spec.account().map(|account| account.replace('"', "'"));
    pairs
        .add("user", &job.owner.user)
        .add("group", job.group())
        .maybe("account", account.map(|account| dialect.pick(format!("\"{account}\""), account)))
        .maybe("project", is_openpbs.then(|| &*job.spec.payer.project))
        .add("jobname", job.name())
        .add("queue", &job.queue)
        .add("ctime", job.created)
        .add("qtime", job.queued)
        .add("etime", job.eligible.or(job::started(job)).unwrap_or(0))
        .maybe("start_count", (!is_openpbs).then_some(job.run_count()))
        .maybe("start", job::started(job))
        .maybe("owner", (!is_openpbs).then_some(&job.owner))
        .maybe("array_indices", job.array.as_ref().map(|array| &array.indices))
        .maybe("exec_host", run.map(|run| job::exec_host(run, dialect)))
        .maybe("exec_vnode", run.filter(|_| is_openpbs).map(job::exec_vnode))
        .list("Resource_List", &job::requested(job, dialect));
    pairs
}

fn ending(job: &Job, at: Time, status: Option<i32>, dialect: Dialect) -> String {
    let mut pairs = describe(job, dialect);
    let run = job.last_run();
    pairs.add("session", run.and_then(|run| run.process.as_ref()).map_or(0, |process| process.session));
    if let Some(run) = run.filter(|_| dialect == Dialect::Torque) {
        let nodes: HashSet<_> = run.allocation.chunks().iter().map(|chunk| &chunk.node).collect();
        let slots: usize = run.allocation.chunks().iter().map(|chunk| chunk.cpus.len()).sum();
        pairs.add("total_execution_slots", slots).add("unique_node_count", nodes.len());
    }
    pairs.add("end", at).maybe("Exit_status", status).used(&as_logged(job::used(job, dialect, at), dialect));
    if job.accrual.is_some() && dialect == Dialect::OpenPbs {
        pairs.add("eligible_time", Value::Duration(job.eligible_time(at)));
    }
    pairs.maybe("run_count", (dialect == Dialect::OpenPbs).then_some(job.run_count())).text()
}

/// TORQUE's logs give CPU time in seconds.
fn as_logged(mut used: Resources, dialect: Dialect) -> Resources {
    if let Some(seconds) = used.amount("cput").filter(|_| dialect == Dialect::Torque) {
        used.set("cput", Value::count(seconds));
    }
    used
}

fn reservation_entry(held: &Reservation, event: &ReservationEvent, server: &str) -> (char, String) {
    let mut pairs = Pairs::default();
    let next = held.next();
    let nodes = job::vnodes(&next.chunks);
    let recurrence = held.recurrence.as_ref();
    let (kind, pairs) = match event {
        ReservationEvent::Requested => {
            pairs.add("requestor", &held.owner).maybe("Interactive", held.settings.value(ReservationKey::INTERACTIVE));
            if let Some(recurrence) = recurrence {
                pairs.rule("recurrence_rrule", &recurrence.rule);
            }
            ('U', pairs.maybe("timezone", recurrence.map(|recurrence| &recurrence.zone)))
        }
        ReservationEvent::Confirmed | ReservationEvent::Moved { .. } => {
            pairs.add("requestor", format!("Scheduler@{server}")).add("start", next.start).add("end", next.end);
            ('Y', pairs.add("nodes", nodes).maybe("count", recurrence.map(|_| held.occurrences.len())))
        }
        ReservationEvent::Begun => {
            pairs
                .add("owner", &held.owner)
                .maybe("name", held.settings.value(ReservationKey::RESERVE_NAME))
                .add("queue", &held.name);
            pairs.add("ctime", held.created).add("start", next.start).add("end", next.end);
            pairs.add("duration", next.end - next.start).add("nodes", nodes);
            (
                'B',
                pairs
                    .maybe("Authorized_Users", held.settings.value(ReservationKey::AUTHORIZED_USERS))
                    .list("Resource_List", &cluster::reserved(held)),
            )
        }
        ReservationEvent::Finished => ('K', pairs.add("requestor", format!("Server@{server}"))),
        ReservationEvent::Deleted { by } => {
            (if **by == held.owner.to_string() { 'k' } else { 'K' }, pairs.add("requestor", by))
        }
    };
    (kind, pairs.text())
}

/// A job's exit status and usage, as the server's log has them.
pub(super) fn end_summary(job: &Job, at: Time, dialect: Dialect) -> String {
    Pairs::default()
        .maybe("Exit_status", job::exit_status(job, dialect))
        .used(&as_logged(job::used_in_public(job, dialect, at), dialect))
        .text()
}
