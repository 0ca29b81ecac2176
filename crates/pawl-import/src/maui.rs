//! `maui.cfg`.

mod credentials;

use crate::{ConfigLine, LineResult, Mapping, UNKNOWN, carried_over, not_needed, set, unsupported};
use std::collections::HashMap;

/// Each weight is multiplied by that of its component, which is 1 unless it is given.
const COMPONENTS: [(&str, &[&str]); 3] = [
    ("SERVWEIGHT", &["QUEUETIMEWEIGHT", "XFACTORWEIGHT"]),
    ("RESWEIGHT", &["PROCWEIGHT", "NODEWEIGHT", "MEMWEIGHT", "WALLTIMEWEIGHT"]),
    ("CREDWEIGHT", &["USERWEIGHT", "GROUPWEIGHT", "ACCOUNTWEIGHT", "CLASSWEIGHT", "QOSWEIGHT"]),
];
/// The levels of the fair share tree, from the top down.
const SHARE_WEIGHTS: [(&str, &str); 3] =
    [("FSACCOUNTWEIGHT", "account"), ("FSGROUPWEIGHT", "group"), ("FSUSERWEIGHT", "user")];
const DAEMON_SETTINGS: &[&str] = &[
    "SERVER",
    "RM",
    "LOG",
    "STATDIR",
    "CHECKPOINT",
    "NODEPOLL",
    "JOBAGGREGATION",
    "CLIENT",
    "MAUIHOMEDIR",
    "TOOLSDIR",
];

/// `NAME[INDEX] VALUE`
fn entry(line: &ConfigLine) -> Option<(String, &str, &str)> {
    let (name, rest) = line.text.split_at(line.text.find(|c: char| !c.is_ascii_alphanumeric())?);
    let (index, value) = rest.trim_start().strip_prefix('[').map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
    let value = value.trim_start_matches(|c: char| c == '=' || c.is_whitespace());
    (!name.is_empty() && !value.is_empty()).then(|| (name.to_ascii_uppercase(), index.trim(), value))
}

/// `[[[DD:]HH:]MM:]SS`
fn seconds(text: &str) -> Option<u64> {
    let parts = Vec::from_iter(text.rsplit(':'));
    let units = [1, 60, 3600, 86_400];
    parts
        .iter()
        .enumerate()
        .map(|(position, part)| Some(u64::from(part.parse::<u32>().ok()?) * units.get(position)?))
        .sum()
}

struct Config<'a> {
    values: HashMap<String, &'a str>,
    server: &'a str,
}

impl Config<'_> {
    fn number(&self, name: &str) -> Option<i64> {
        self.values.get(name)?.parse::<i32>().ok().map(i64::from)
    }

    /// Maui counts the time in the queue unless it is told not to.
    fn with_waiting(&self, mut mapping: Mapping) -> Mapping {
        if !self.values.contains_key("QUEUETIMEWEIGHT") {
            mapping.qmgr.push(format!("set sched queuetimeweight = {}", self.number("SERVWEIGHT").unwrap_or(1)));
        }
        mapping
    }

    fn weight(&self, name: &str, weight: i64) -> Mapping {
        let component = COMPONENTS.iter().find(|(_, members)| members.contains(&name));
        let levels = Vec::from_iter(
            SHARE_WEIGHTS
                .iter()
                .filter_map(|(name, level)| Some((self.number(name).filter(|weight| *weight != 0)?, *level))),
        );
        if let Some((component, _)) = component {
            self.with_waiting(set(
                &format!("sched {} =", name.to_ascii_lowercase()),
                weight * self.number(component).unwrap_or(1),
            ))
        } else if name == "FSWEIGHT" || COMPONENTS.iter().any(|(component, _)| *component == name) {
            carried_over([]).because("it multiplies the weights of its kind")
        } else if weight == 0 {
            not_needed("it counts for nothing")
        } else if SHARE_WEIGHTS.iter().any(|(known, _)| *known == name) {
            let most =
                levels.iter().map(|(weight, _)| *weight).max().unwrap_or(0) * self.number("FSWEIGHT").unwrap_or(1);
            let entity = Vec::from_iter(levels.iter().map(|(_, level)| *level)).join(",");
            let directives =
                [format!("set sched fsweight = {most}"), format!("set sched fairshare_entity = \"{entity}\"")];
            self.with_waiting(carried_over(directives))
                .because("the levels form one hierarchy, which has the largest of their weights")
        } else {
            unsupported("write it into job_sort_formula")
        }
    }

    fn mapping(&self, name: &str, value: &str) -> Result<Mapping, String> {
        let admins = |list: &str| {
            set(
                &format!("server {list} +="),
                Vec::from_iter(value.split_whitespace().map(|user| format!("{user}@{}", self.server))).join(","),
            )
        };
        Ok(match (name, value.to_ascii_uppercase().as_str()) {
            _ if name.ends_with("WEIGHT") => {
                self.weight(name, value.parse::<i32>().map_err(|_| "expected a whole number")?.into())
            }
            ("ADMIN1", _) => admins("managers"),
            ("ADMIN2", _) => admins("operators"),
            ("ADMIN3", _) => not_needed("everyone may use the read-only commands"),
            ("BACKFILLPOLICY", "NONE") => set("sched policy =", "fcfs"),
            ("BACKFILLPOLICY", "FIRSTFIT" | "ON") => set("sched policy =", "easy"),
            ("BACKFILLPOLICY", _) => unsupported("jobs backfill in the order of their priority; see policy = learned"),
            ("BACKFILLDEPTH" | "BACKFILLMETRIC", _) => not_needed("jobs of every size are tried for backfill"),
            ("RESERVATIONDEPTH", _) => set("server backfill_depth =", value),
            ("RESERVATIONPOLICY", "NEVER") => set("server backfill_depth =", 0),
            ("RESERVATIONPOLICY", _) => not_needed("the jobs that are first in queue order get backfill reservations"),
            ("NODEALLOCATIONPOLICY", "MINRESOURCE") => set("sched node_allocation =", "pack"),
            ("NODEALLOCATIONPOLICY", "CPULOAD" | "MAXBALANCE") => set("sched node_allocation =", "spread"),
            ("NODEALLOCATIONPOLICY", "FIRSTAVAILABLE" | "LASTAVAILABLE" | "PRIORITY") => {
                set("sched node_allocation =", "first").because("by the nodes' Priority, then in their order")
            }
            ("NODEACCESSPOLICY", "SHARED") => not_needed("nodes are shared"),
            ("NODEACCESSPOLICY", "SINGLEJOB" | "SINGLEUSER") => {
                set("server resources_default.naccesspolicy =", value.to_ascii_lowercase())
            }
            ("NODEACCESSPOLICY", "DEDICATED") => set("server resources_default.naccesspolicy =", "singlejob"),
            ("PREEMPTPOLICY", way @ ("REQUEUE" | "SUSPEND" | "CHECKPOINT")) => set("sched preempt_order =", &way[..1]),
            ("JOBNODEMATCHPOLICY", "EXACTNODE") => set("server bare_nodes =", "nodes"),
            ("FSPOLICY", "DEDICATEDPS" | "PSDEDICATED") => set("sched fairshare_usage_res =", "ncpus"),
            ("FSPOLICY", "DEDICATEDPES") => not_needed("usage counts CPUs, memory and GPUs"),
            ("FSPOLICY", _) => unsupported("usage is what a job holds, by fairshare_usage_res"),
            ("FSINTERVAL", _) => {
                set("sched fairshare_decay_time =", seconds(value).ok_or("expected [[[DD:]HH:]MM:]SS")?)
            }
            ("FSDECAY", _) if value.parse() == Ok(1.0) => {
                unsupported("usage decays and never drops out of a window, so it would grow for ever")
            }
            ("FSDECAY", _) => set("sched fairshare_decay_factor =", value),
            ("FSDEPTH", _) => not_needed("usage decays continuously, with no windows"),
            ("ENABLEMULTIREQJOBS" | "ENABLEMULTINODEJOBS" | "ENABLENEGJOBPRIORITY", _) => not_needed("it is always on"),
            ("DEFERTIME" | "DEFERCOUNT" | "DEFERSTARTCOUNT", _) => {
                not_needed("a job that cannot start is tried again at each change")
            }
            _ if name.starts_with("SR") => unsupported("make a standing reservation with pbs_rsub -r"),
            _ if DAEMON_SETTINGS.iter().any(|prefix| name.starts_with(prefix)) => {
                not_needed("the scheduler is part of the server")
            }
            _ => unsupported(UNKNOWN),
        })
    }
}

pub fn read(lines: &[ConfigLine], server: &str) -> Vec<LineResult> {
    let config =
        Config { values: lines.iter().filter_map(entry).map(|(name, _, value)| (name, value)).collect(), server };
    let read = |line: &ConfigLine| {
        let (name, index, value) = entry(line).ok_or("expected NAME VALUE or NAME[INDEX] VALUE")?;
        match credentials::Credential::new(&name, index)? {
            Some(credential) => credential.read(value),
            None => line.maps_to(config.mapping(&name, value)?),
        }
    };
    lines.iter().map(read).collect()
}
