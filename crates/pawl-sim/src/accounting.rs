//! The end records of OpenPBS's and TORQUE's accounting logs.

use crate::{Task, person};
use pawl_model::Time;
use pawl_model::settings::Edit;
use std::collections::HashMap;

/// Where a request has `select`, the rest of its list is sums.
const BESIDE_SELECT: &[&str] = &["select", "place", "walltime", "qos"];
const OLD_STYLE: &[&str] = &["nodes", "procs", "ncpus", "ngpus", "gpus", "mem", "pmem", "walltime", "qos"];

/// The cores that `n1/0-3+n2/0*4+n3/1` stands for.
fn cores(exec_host: &str) -> u64 {
    let size = |range: &str| match (range.split_once('*'), range.split_once('-')) {
        (Some((_, count)), _) => count.parse().ok(),
        (_, Some((first, last))) => last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1),
        _ => Some(1),
    };
    exec_host
        .split('+')
        .flat_map(|part| part.split_once('/').map_or("", |(_, cpus)| cpus).split(','))
        .filter_map(size)
        .fold(0, u64::saturating_add)
}

fn task(id: &str, pairs: &HashMap<&str, &str>) -> Option<Task> {
    let time = |name| pairs.get(name)?.parse::<Time>().ok().filter(|time| (1..1 << 39).contains(time));
    let (start, resource) = (time("start")?, |name: &str| pairs.get(format!("Resource_List.{name}").as_str()).copied());
    // OpenPBS adds `select` to a request that was written with `nodes`.
    let names = if resource("select").is_some() { BESIDE_SELECT } else { OLD_STYLE };
    let is_twice = |name: &str| name == "ncpus" && resource("nodes").or(resource("procs")).is_some();
    let asked = names
        .iter()
        .filter(|name| !is_twice(name))
        .filter_map(|name| Some(Edit::set(&format!("Resource_List.{name}"), resource(name)?)));
    let labels = [("account", "Account_Name"), ("project", "project")]
        .into_iter()
        .filter_map(|(name, attribute)| Some(Edit::set(attribute, *pairs.get(name).filter(|text| !text.is_empty())?)));
    Some(Task {
        id: id.into(),
        arrival: time("etime").or(time("qtime")).or(time("ctime"))?.min(start),
        seconds: (time("end")? - start).max(0) as u64,
        cpus: cores(pairs.get("exec_host")?),
        owner: person(pairs.get("user")?, pairs.get("group").unwrap_or(&"users")),
        queue: pairs.get("queue").map(|queue| (*queue).into()),
        edits: asked.chain(labels).collect(),
        conventions: Default::default(),
    })
}

/// The jobs that ran, and how many end records lack what a replay needs. An array counts as its elements.
pub fn read(text: &str) -> (Vec<Task>, usize) {
    let (mut tasks, mut unread) = (Vec::new(), 0);
    for line in text.lines() {
        let [_, "E", id, rest] = line.splitn(4, ';').collect::<Vec<_>>()[..] else { continue };
        let pairs = rest
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='))
            .map(|(name, value)| (name, value.trim_matches('"')))
            .collect();
        match task(id, &pairs) {
            _ if id.contains("[]") => {}
            Some(task) => tasks.push(task),
            None => unread += 1,
        }
    }
    (tasks, unread)
}
