//! `pbsnodes -S` and `-l`.

use crate::status::node::{assigned, comment, job_ids, state};
use crate::{Audience, printable};
use pawl_model::Dialect;
use pawl_model::attribute::NodeKey;
use pawl_model::message::NodeView;
use serde_json::{Value as Json, json};

/// One line a node: what it has or, `with_jobs`, what of that is free.
#[derive(Clone, Copy)]
pub struct Summary {
    pub with_jobs: bool,
    /// Cut no value short.
    pub whole: bool,
}

/// A value with its names in JSON and in DSV, and its width; a negative one aligns it left.
type Cell = (&'static str, &'static str, i32, Json);

/// Rounded to the largest unit that leaves a whole number.
fn rough_size(bytes: u64) -> String {
    let unit = (bytes.max(1024).ilog2() / 10).min(5);
    format!(
        "{}{}",
        (bytes as f64 / (1u64 << (10 * unit)) as f64).round(),
        ["b", "kb", "mb", "gb", "tb", "pb"][unit as usize]
    )
}

impl Summary {
    pub fn header(self) -> String {
        if self.with_jobs {
            format!(
                "{:56}mem       ncpus   nmics   ngpus\n\
                 vnode           state           njobs   run   susp      f/t        f/t     f/t     f/t   jobs\n\
                 --------------- --------------- ------ ----- ------ ------------ ------- ------- ------- -------\n",
                ""
            )
        } else {
            "vnode           state           OS       hardware host            queue        mem     ncpus   nmics   ngpus  comment\n\
             --------------- --------------- -------- -------- --------------- ---------- -------- ------- ------- ------- ---------\n"
                .into()
        }
    }

    fn cells(self, view: &NodeView, audience: &Audience) -> Vec<Cell> {
        let node = &view.node;
        let taken = assigned(view);
        let total = |name| node.available(name).and_then(|value| value.amount()).unwrap_or(0);
        let free = |name| total(name).saturating_sub(taken.amount(name).unwrap_or(0));
        let state = ("State", "state", -15, json!(state(view, Dialect::OpenPbs)));
        if self.with_jobs {
            let suspended = view.tenants.iter().filter(|tenant| tenant.is_suspended()).count();
            let share = |name| json!(format!("{}/{}", free(name), total(name)));
            let free_gpus = free("ngpus").saturating_sub(node.idle_gpus_out_of_service(&view.tenants));
            return vec![
                state,
                ("Total Jobs", "njobs", 6, json!(view.tenants.len())),
                ("Running Jobs", "run", 5, json!(view.tenants.len() - suspended)),
                ("Suspended Jobs", "susp", 6, json!(suspended)),
                ("mem f/t", "mem(f/t)", 12, json!(format!("{}/{}", rough_size(free("mem")), rough_size(total("mem"))))),
                ("ncpus f/t", "ncpus(f/t)", 7, share("ncpus")),
                ("nmics f/t", "nmics(f/t)", 7, share("nmics")),
                ("ngpus f/t", "ngpus(f/t)", 7, json!(format!("{free_gpus}/{}", total("ngpus")))),
                ("jobs", "jobs", 0, json!(job_ids(view, audience))),
            ];
        }
        let text = |value: Option<&pawl_model::value::Value>| json!(value.map_or("--".into(), ToString::to_string));
        vec![
            state,
            ("OS", "OS", -8, text(node.available("OS"))),
            ("hardware", "hardware", -8, text(node.available("hardware"))),
            ("host", "host", -15, text(node.available("host"))),
            ("queue", "queue", -10, text(node.settings.value(NodeKey::QUEUE))),
            ("Memory", "mem", 8, json!(rough_size(total("mem")))),
            ("ncpus", "ncpus", 7, json!(total("ncpus"))),
            ("nmics", "nmics", 7, json!(total("nmics"))),
            ("ngpus", "ngpus", 7, json!(total("ngpus"))),
            ("comment", "comment", 0, json!(comment(node).unwrap_or("--".into()))),
        ]
    }

    pub fn row(self, view: &NodeView, audience: &Audience) -> String {
        let mut line = format!("{:15}", view.node.name);
        for (_, _, width, value) in self.cells(view, audience) {
            let text = plain(&value);
            let size = width.unsigned_abs() as usize;
            line += &match width {
                ..0 if !self.whole => format!(" {text:size$.size$}"),
                ..0 => format!(" {text:size$}"),
                _ => format!(" {text:>size$}"),
            };
        }
        line + "\n"
    }

    pub fn delimited(self, view: &NodeView, audience: &Audience, delimiter: &str) -> String {
        let cell = |(_, name, _, value): Cell| {
            format!("{delimiter}{name}={}", plain(&value).replace(delimiter, &format!("\\{delimiter}")))
        };
        format!("vnode={}{}\n", view.node.name, self.cells(view, audience).into_iter().map(cell).collect::<String>())
    }

    pub fn json(self, view: &NodeView, audience: &Audience) -> Json {
        self.cells(view, audience).into_iter().map(|(name, _, _, value)| (name, value)).collect()
    }
}

/// The only lists are of jobs, which are shown without the server's name.
fn plain(value: &Json) -> String {
    match value {
        Json::String(text) => printable(text).into(),
        Json::Array(ids) if ids.is_empty() => "--".into(),
        Json::Array(ids) => ids.iter().filter_map(|id| id.as_str()?.split('.').next()).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// The words that `pbsnodes -l` takes for a state.
pub const STATE_FILTERS: &[&str] = &[
    "active",
    "all",
    "busy",
    "down",
    "free",
    "job-exclusive",
    "job-sharing",
    "offline",
    "reserve",
    "state-unknown",
    "unknown",
    "time-shared",
    "up",
];

/// Without a filter, the nodes that take no jobs match.
pub fn matches(view: &NodeView, filter: Option<&str>) -> bool {
    let state = state(view, Dialect::Torque);
    match filter {
        None => !view.takes_jobs(),
        Some("all") => true,
        Some("up") => view.takes_jobs(),
        Some("active") => state.contains("job-exclusive"),
        Some(word) => state.contains(word),
    }
}

pub fn listed(view: &NodeView, dialect: Dialect, with_note: bool) -> String {
    let name = &view.node.name;
    let state = state(view, dialect);
    let note = comment(&view.node);
    match (dialect, note.as_deref().map(printable)) {
        (Dialect::OpenPbs, note) => format!("{name:20} {state} {}\n", note.unwrap_or_default()),
        (Dialect::Torque, Some(note)) if with_note => format!("{name:20} {state:26} {note}\n"),
        (Dialect::Torque, _) => format!("{name:20} {state}\n"),
    }
}
