//! The Standard Workload Format: one pool of equal processors.

use crate::{Simulator, WorkloadJob, identity};
use pawl_model::attribute::{Edit, Object};
use pawl_model::bounds;
use pawl_model::message::Verb;
use std::collections::HashMap;

/// Far beyond any log, and small enough that sums of times do not overflow.
const LONGEST: i64 = 1 << 39;

pub struct Log {
    pub processors: u64,
    pub jobs: Vec<WorkloadJob>,
}

/// A job that is wider than one chunk may be takes several from the pool.
fn ask_for(cpus: u64) -> Edit {
    let whole_chunks = (cpus - 1) / bounds::SLOTS;
    let rest = cpus - whole_chunks * bounds::SLOTS;
    if whole_chunks == 0 {
        return Edit::set("Resource_List.ncpus", cpus.to_string());
    }
    Edit::set("Resource_List.select", format!("{whole_chunks}:ncpus={}+1:ncpus={rest}", bounds::SLOTS))
}

/// Jobs without a run time, a request or processors, and those wider than the machine, are left out.
pub fn read(text: &str) -> Result<Log, String> {
    let lines =
        || text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    let stated = lines().find_map(|(line, _)| {
        line.strip_prefix(';')?.trim_start().strip_prefix("MaxProcs:")?.split_whitespace().next()?.parse().ok()
    });
    let processors: u64 = stated.filter(|count| *count > 0).ok_or("its header has no line `; MaxProcs: N`")?;
    bounds::check("MaxProcs", processors, LONGEST as u64).map_err(|fault| fault.hint)?;
    let mut jobs = Vec::new();
    let mut owners = HashMap::new();
    for (line, number) in lines().filter(|(line, _)| !line.starts_with(';')) {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let field = |position: usize| {
            let value = fields
                .get(position - 1)
                .and_then(|text| text.parse::<f64>().ok())
                .filter(|value| value.abs() < LONGEST as f64);
            value
                .map(|value| value as i64)
                .ok_or_else(|| format!("line {number}: field {position} is missing, or is not a number in range"))
        };
        let id = field(1)?;
        let arrival = field(2)?;
        let ran = field(4)?;
        let request = field(9)?;
        let user = field(12)?;
        let cpus = if field(8)? > 0 { field(8)? } else { field(5)? };
        if arrival >= 0 && ran > 0 && request > 0 && (1..=processors as i64).contains(&cpus) {
            bounds::check("the number of processors of one job", cpus as u64, bounds::RANKS)
                .map_err(|fault| format!("line {number}: {}", fault.hint))?;
            let edits = vec![ask_for(cpus as u64), Edit::set("Resource_List.walltime", request.to_string())];
            let owner = owners.entry(user).or_insert_with(|| identity(&format!("u{user}"), "users")).clone();
            jobs.push((
                id,
                WorkloadJob {
                    id: id.to_string(),
                    arrival,
                    seconds: ran.min(request) as u64,
                    cpus: cpus as u64,
                    owner,
                    queue: None,
                    edits,
                    conventions: Default::default(),
                },
            ));
        }
    }
    jobs.sort_by_key(|(id, job)| (job.arrival, *id));
    Ok(Log { processors, jobs: jobs.into_iter().map(|(_, job)| job).collect() })
}

impl Log {
    /// One node with all the processors, whose scheduler runs only when a job arrives or ends.
    pub fn simulator(&self, policy: &str) -> Result<Simulator, String> {
        let mut simulator = Simulator::new(Default::default(), Default::default());
        simulator.has_timers = false;
        simulator.add_pool(self.processors);
        simulator
            .manage(Verb::Set, Object::Scheduler, "", vec![Edit::set("policy", policy)])
            .map_err(|fault| fault.hint)?;
        Ok(simulator)
    }
}
