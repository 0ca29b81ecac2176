//! `maui.cfg`.

mod credentials;
mod priority;
mod qos;
pub mod standing;

use crate::{ConfigLine, LineResult, Mapping, UNKNOWN, carried_over, not_needed, set, unsupported};
use std::collections::HashMap;

/// The older names that Maui still reads.
const ALIASES: [(&str, &str); 5] = [
    ("SERVICETARGETWEIGHT", "SERVICEWEIGHT"),
    ("DIRECTSPECWEIGHT", "CREDWEIGHT"),
    ("UFSWEIGHT", "FSUSERWEIGHT"),
    ("GFSWEIGHT", "FSGROUPWEIGHT"),
    ("AFSWEIGHT", "FSACCOUNTWEIGHT"),
];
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
    let name = ALIASES.iter().find(|(old, _)| old.eq_ignore_ascii_case(name)).map_or(name, |(_, new)| *new);
    (!name.is_empty() && !value.is_empty()).then(|| (name.to_ascii_uppercase(), index.trim(), value))
}

fn flag(text: &str) -> Option<bool> {
    match text.to_ascii_uppercase().as_str() {
        "TRUE" | "ON" | "YES" | "1" => Some(true),
        "FALSE" | "OFF" | "NO" | "0" => Some(false),
        _ => None,
    }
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
    has_class_target: bool,
}

impl<'a> Config<'a> {
    fn of(lines: &'a [ConfigLine], server: &'a str) -> Self {
        let entries = || lines.iter().filter_map(entry);
        let has_class_target =
            entries().any(|(name, _, value)| name == "CLASSCFG" && value.to_ascii_uppercase().contains("FSTARGET"));
        Self { values: entries().map(|(name, _, value)| (name, value)).collect(), server, has_class_target }
    }

    fn number(&self, name: &str) -> Option<i64> {
        self.values.get(name)?.parse::<i32>().ok().map(i64::from)
    }

    fn has_word(&self, name: &str, word: &str) -> bool {
        self.values.get(name).is_some_and(|value| value.to_ascii_uppercase().contains(word))
    }

    /// Any of the `NODESET` settings, which make sense only together.
    fn node_sets(&self, name: &str) -> Mapping {
        if !self.has_word("NODESETPOLICY", "OF") || !self.values.contains_key("NODESETATTRIBUTE") {
            return not_needed("Maui formed sets only with both a NODESETPOLICY and a NODESETATTRIBUTE");
        }
        if self.has_word("NODESETPOLICY", "ANYOF") {
            return not_needed("with ANYOF, Maui let a job span sets");
        }
        let Some(list) = self.values.get("NODESETLIST").filter(|_| self.has_word("NODESETATTRIBUTE", "FEATURE")) else {
            return unsupported("sets are the properties of a NODESETLIST, or the values of node_group_key");
        };
        if self.values.get("NODESETDELAY").and_then(|delay| seconds(delay)).unwrap_or(0) == 0 {
            return unsupported(
                "without a NODESETDELAY, Maui only preferred one set; in Pawl a job would wait for one",
            );
        }
        match name {
            "NODESETLIST" => {
                let properties = Vec::from_iter(list.split([' ', '\t', ':', ',']).filter(|word| !word.is_empty()));
                set("server resources_default.nodeset =", format!("ONEOF:FEATURE:{}", properties.join(":")))
            }
            "NODESETPRIORITYTYPE" => unsupported("of the sets that have room, the first is taken"),
            "NODESETTOLERANCE" => not_needed("it applied only to sets by speed"),
            _ => carried_over([]).because("with the NODESETLIST"),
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
            ("BACKFILLPOLICY", policy) if policy == "NONE" || flag(policy) == Some(false) => {
                set("sched policy =", "fcfs")
            }
            ("BACKFILLPOLICY", "FIRSTFIT" | "ON") => set("sched policy =", "easy"),
            ("BACKFILLPOLICY", _) => unsupported("jobs backfill in the order of their priority; see policy = learned"),
            ("BACKFILLDEPTH", "0") | ("BACKFILLMETRIC", _) => not_needed("jobs of every size are tried for backfill"),
            ("BACKFILLDEPTH", _) => unsupported("any number of jobs are tried for backfill"),
            ("RESERVATIONDEPTH", _) if self.has_word("RESERVATIONPOLICY", "NEVER") => {
                not_needed("RESERVATIONPOLICY is NEVER")
            }
            ("RESERVATIONDEPTH", _) => set("server backfill_depth =", value),
            ("RESERVATIONPOLICY", "NEVER") => set("server backfill_depth =", 0),
            ("RESERVATIONPOLICY", "HIGHEST") => {
                unsupported("a job loses its backfill reservation to one that passes it")
            }
            ("RESERVATIONPOLICY", _) => not_needed("the jobs that are first in queue order get backfill reservations"),
            ("NODEALLOCATIONPOLICY", "MINRESOURCE") => {
                set("sched node_allocation =", "pack").because("the fullest nodes come first, whatever their size")
            }
            ("NODEALLOCATIONPOLICY", "CPULOAD") => {
                set("sched node_allocation =", "spread").because("by what jobs hold, and not by the load")
            }
            ("NODEALLOCATIONPOLICY", "FIRSTAVAILABLE") => set("sched node_allocation =", "first"),
            ("NODEALLOCATIONPOLICY", _) => {
                unsupported("nodes are taken by their Priority, and then by node_allocation")
            }
            ("NODEACCESSPOLICY", "SHARED") => not_needed("nodes are shared"),
            ("NODEACCESSPOLICY", "SINGLEJOB" | "SINGLEUSER") => {
                set("server resources_default.naccesspolicy =", value.to_ascii_lowercase())
            }
            ("NODEACCESSPOLICY", "DEDICATED") => set("server resources_default.naccesspolicy =", "singlejob"),
            ("PREEMPTPOLICY", way @ ("REQUEUE" | "SUSPEND" | "CHECKPOINT")) => set("sched preempt_order =", &way[..1]),
            ("JOBNODEMATCHPOLICY", "EXACTNODE") => set("server bare_nodes =", "nodes"),
            ("JOBNODEMATCHPOLICY", _) => unsupported("a job may get a node with more CPUs than its ppn"),
            ("FSPOLICY" | "FSINTERVAL" | "FSDECAY" | "FSDEPTH", _) => self.usage(name, value)?,
            ("ENABLEMULTIREQJOBS" | "ENABLEMULTINODEJOBS" | "ENABLENEGJOBPRIORITY", _) => match flag(value) {
                Some(false) => unsupported("it is always on"),
                _ => not_needed("it is always on"),
            },
            ("DEFERTIME" | "DEFERCOUNT" | "DEFERSTARTCOUNT", _) => {
                not_needed("a job that cannot start is tried again at each change")
            }
            ("REJECTNEGPRIOJOBS", _) if flag(value) == Some(true) => set("sched job_sort_formula_threshold =", 0),
            ("REJECTNEGPRIOJOBS", _) => not_needed("a job may start whatever its priority"),
            _ if name.starts_with("NODESET") => self.node_sets(name),
            _ if name.starts_with("SR") => unsupported("write the standing reservation as SRCFG[NAME]"),
            _ if DAEMON_SETTINGS.iter().any(|prefix| name.starts_with(prefix)) => {
                not_needed("the scheduler is part of the server")
            }
            _ => unsupported(UNKNOWN),
        })
    }
}

/// `printed` is the output of the old server's `qmgr`.
pub fn read(lines: &[ConfigLine], server: &str, printed: &[ConfigLine]) -> Vec<LineResult> {
    let config = Config::of(lines, server);
    let access = qos::Access::of(lines);
    let read = |line: &ConfigLine| {
        let (name, index, value) = entry(line).ok_or("expected NAME VALUE or NAME[INDEX] VALUE")?;
        match credentials::Credential::new(&name, index)? {
            Some(credential) => credential.read(value, &config, &access, printed),
            None if name == "SRCFG" => line.maps_to(standing::mapping(index, lines)),
            None => line.maps_to(config.mapping(&name, value)?),
        }
    };
    lines.iter().map(read).collect()
}

/// What Maui does without being told, where Pawl would do otherwise.
pub fn implied(lines: &[ConfigLine], server: &str) -> Vec<(String, Mapping)> {
    let config = Config::of(lines, server);
    let mut all = config.implied_order();
    if !config.values.contains_key("PREEMPTPOLICY") {
        all.push(("Maui preempts a job by requeuing it".into(), set("sched preempt_order =", "R")));
    }
    if !config.has_word("JOBNODEMATCHPOLICY", "EXACTNODE") {
        let cores =
            set("server bare_nodes =", "cores").because("with a ppn, a job still gets that many separate nodes");
        all.push(("Without EXACTNODE, Maui takes nodes=8 for 8 cores".into(), cores));
    }
    all.extend(qos::Access::of(lines).implied());
    all
}
