//! The end records of OpenPBS's and TORQUE's accounting logs.

use crate::{WorkloadJob, identity};
use pawl_model::attribute::Edit;
use pawl_model::job::{ExceededLimit, Outcome, Usage};
use pawl_model::value::{Size, parse_duration};
use pawl_model::{Name, Time};
use std::collections::HashMap;

/// The resources to read from a request with `select`. The others in its `Resource_List` are sums of its chunks.
const BESIDE_SELECT: &[&str] = &["select", "place", "walltime", "qos"];
const OLD_STYLE: &[&str] = &["nodes", "procs", "ncpus", "ngpus", "gpus", "mem", "pmem", "walltime", "qos"];

/// `DATE TIME;KIND;ID;NAME=VALUE ...`
pub struct Record<'a> {
    pub date: &'a str,
    pub kind: &'a str,
    pub id: &'a str,
    rest: &'a str,
}

impl<'a> Record<'a> {
    pub fn pairs(&self) -> HashMap<&'a str, &'a str> {
        let pairs = self.rest.split_whitespace().filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name, value.trim_matches('"'))).collect()
    }
}

pub fn records(text: &str) -> impl Iterator<Item = Record<'_>> {
    text.lines().filter_map(|line| {
        let [date, kind, id, rest] = line.splitn(4, ';').collect::<Vec<_>>()[..] else { return None };
        (kind.len() == 1 && date.matches('/').count() == 2).then_some(Record { date, kind, id, rest })
    })
}

/// The hosts of `n1/0-3+n2/0*4+n3/1+n3/2`, each with its count of cores.
pub fn hosts(exec_host: &str) -> Vec<(&str, u64)> {
    let size = |range: &str| match (range.split_once('*'), range.split_once('-')) {
        (Some((_, count)), _) => count.parse().ok(),
        (_, Some((first, last))) => last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1),
        _ => Some(1),
    };
    let parts = Vec::from_iter(exec_host.split('+').map(|part| part.split_once('/').unwrap_or((part, ""))));
    let cores = |parts: &[(&str, &str)]| {
        parts.iter().flat_map(|(_, cpus)| cpus.split(',')).filter_map(size).fold(0, u64::saturating_add)
    };
    parts.chunk_by(|one, next| one.0 == next.0).map(|parts| (parts[0].0, cores(parts))).collect()
}

/// A record's `exec_host`. A chunk that spans vnodes has `*0` there, so its CPUs are counted from `exec_vnode`.
fn counted_exec_host(pairs: &HashMap<&str, &str>) -> Option<String> {
    let cpus = |chunk: &str| {
        let counts = chunk.split([':', '+', ')']).filter_map(|term| term.strip_prefix("ncpus=")?.parse::<u64>().ok());
        counts.fold(0, u64::saturating_add)
    };
    let mut chunks = pairs.get("exec_vnode").copied().unwrap_or_default().split(")+(");
    let slots = pairs.get("exec_host")?.split('+').map(|slot| match (slot.strip_suffix("*0"), chunks.next()) {
        (Some(place), Some(chunk)) => format!("{place}*{}", cpus(chunk)),
        _ => slot.to_string(),
    });
    Some(Vec::from_iter(slots).join("+"))
}

/// The [`hosts`] of a record. None if it names no host, or a count that none has.
pub fn nodes(pairs: &HashMap<&str, &str>) -> Option<Vec<(Name, u32)>> {
    let exec_host = counted_exec_host(pairs)?;
    hosts(&exec_host).into_iter().map(|(host, cpus)| Some((host.into(), cpus.try_into().ok()?))).collect()
}

/// What a job has used in so many seconds.
pub fn usage(pairs: &HashMap<&str, &str>, seconds: u64) -> Usage {
    let used = |name: &str| pairs.get(format!("resources_used.{name}").as_str()).copied();
    let milliseconds = |name| Some(parse_duration(used(name)?)?.saturating_mul(1000));
    let bytes = |name| used(name).and_then(Size::parse).map_or(0, |size| size.bytes);
    Usage {
        wall_ms: milliseconds("walltime").unwrap_or(seconds.saturating_mul(1000)),
        cpu_ms: milliseconds("cput").unwrap_or(0),
        memory: bytes("mem"),
        virtual_memory: bytes("vmem"),
        ..Usage::default()
    }
}

/// What an `Exit_status` means, if it is the script's own or that of a limit. OpenPBS and TORQUE number the limits
/// differently.
pub fn outcome(status: i32, pairs: &HashMap<&str, &str>) -> Option<Outcome> {
    let is_openpbs = pairs.contains_key("exec_vnode");
    Some(match (status, is_openpbs) {
        (0..256, _) => Outcome::Exited(status),
        (256.., _) => Outcome::Signalled(status % 128),
        (-29, true) | (-11, false) => Outcome::Exceeded(ExceededLimit::Walltime),
        (-28, true) | (-12, false) => Outcome::Exceeded(ExceededLimit::CpuTime),
        (-27 | -26, true) | (-10, false) => Outcome::OutOfMemory("it used more memory than it asked for".into()),
        _ => return None,
    })
}

/// The resources as they were asked for.
pub fn request(pairs: &HashMap<&str, &str>) -> Vec<Edit> {
    let resource = |name: &str| pairs.get(format!("Resource_List.{name}").as_str()).copied();
    // OpenPBS adds `select` to a request that was written with `nodes`.
    let names = if resource("select").is_some() { BESIDE_SELECT } else { OLD_STYLE };
    let is_twice = |name: &str| name == "ncpus" && resource("nodes").or(resource("procs")).is_some();
    let given = names.iter().filter(|name| !is_twice(name));
    given.filter_map(|name| Some(Edit::set(&format!("Resource_List.{name}"), resource(name)?))).collect()
}

fn job(id: &str, pairs: &HashMap<&str, &str>) -> Option<WorkloadJob> {
    let time = |name| pairs.get(name)?.parse::<Time>().ok().filter(|time| (1..1 << 39).contains(time));
    let start = time("start")?;
    let labels = [("account", "Account_Name"), ("project", "project")]
        .into_iter()
        .filter_map(|(name, attribute)| Some(Edit::set(attribute, *pairs.get(name).filter(|text| !text.is_empty())?)));
    Some(WorkloadJob {
        id: id.into(),
        arrival: time("etime").or(time("qtime")).or(time("ctime"))?.min(start),
        seconds: (time("end")? - start).max(0) as u64,
        cpus: hosts(&counted_exec_host(pairs)?).iter().fold(0, |sum, (_, cores)| sum.saturating_add(*cores)),
        owner: identity(pairs.get("user")?, pairs.get("group").unwrap_or(&"users")),
        queue: pairs.get("queue").map(|queue| (*queue).into()),
        edits: request(pairs).into_iter().chain(labels).collect(),
        conventions: Default::default(),
    })
}

/// The jobs that ran, and how many end records lack what a replay needs. An array counts as its elements.
pub fn read(text: &str) -> (Vec<WorkloadJob>, usize) {
    let mut jobs = Vec::new();
    let mut unread = 0;
    for record in records(text).filter(|record| record.kind == "E" && !record.id.contains("[]")) {
        match job(record.id, &record.pairs()) {
            Some(job) => jobs.push(job),
            None => unread += 1,
        }
    }
    (jobs, unread)
}
