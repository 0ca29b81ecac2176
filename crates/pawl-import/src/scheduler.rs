//! `sched_config` and `resource_group`.

use crate::{ConfigLine, LineResult, Mapping, UNKNOWN, carried_over, not_needed, set, unsupported};
use pawl_model::site::ResourceScript;
use pawl_model::value::parse_flag;
use std::collections::HashMap;

/// The parts into which a tree of shares divides the cluster.
const WHOLE: f64 = 10_000.0;

/// `NAME: VALUE [prime|non_prime|all]`
struct Entry {
    name: String,
    value: String,
    is_for_non_prime: bool,
}

fn entry(line: &ConfigLine) -> Option<Entry> {
    let (name, rest) = line.text.split_once(|c: char| c == ':' || c.is_whitespace())?;
    let rest = rest.trim_start_matches(|c: char| c == ':' || c.is_whitespace());
    let period = rest.rsplit_once(char::is_whitespace).map(|(value, period)| (value, period.to_ascii_lowercase()));
    let (value, period) = period
        .filter(|(_, period)| matches!(&**period, "all" | "prime" | "non_prime" | "nonprime" | "none"))
        .unwrap_or((rest, String::new()));
    let value = Some(value.trim().trim_matches('"').trim().to_owned()).filter(|value| !value.is_empty())?;
    Some(Entry {
        name: name.to_ascii_lowercase(),
        value,
        is_for_non_prime: period.ends_with("prime") && period != "prime",
    })
}

fn value_of(lines: &[ConfigLine], name: &str) -> Option<String> {
    lines.iter().filter_map(entry).rfind(|entry| entry.name == name && !entry.is_for_non_prime).map(|entry| entry.value)
}

/// What the meaning of one line of `sched_config` depends on.
pub struct Context<'a> {
    pub policy: &'a [ConfigLine],
    /// The server's `backfill_depth` is 0, and no queue has a greater one.
    pub has_no_depth: bool,
    pub has_shares: bool,
}

impl Context<'_> {
    fn flag(&self, name: &str) -> Option<bool> {
        value_of(self.policy, name).and_then(|value| parse_flag(&value))
    }

    /// Each of these flags is off unless it is given.
    fn is_on(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    pub fn preempts(&self) -> bool {
        self.is_on("preemptive_sched")
    }

    fn backfills(&self) -> bool {
        self.flag("backfill") != Some(false) && !self.has_no_depth
    }

    /// What `pbs_sched` does without being told, where Pawl would do otherwise.
    pub fn implied(&self) -> Vec<(String, Mapping)> {
        let mut all = Vec::new();
        if !["strict_ordering", "strict_fifo", "help_starving_jobs"].iter().any(|name| self.is_on(name)) {
            let mapping = set("server backfill_depth =", 0).because("with 1, small jobs cannot starve a large one");
            all.push((
                "Without strict ordering or help for starving jobs, no nodes are kept for a job".into(),
                mapping,
            ));
        }
        if self.is_on("fair_share") && value_of(self.policy, "fairshare_usage_res").is_none() {
            all.push(("pbs_sched counts usage in CPU time".into(), set("sched fairshare_usage_res =", "cput")));
        }
        all
    }
}

fn old_sort(key: &str) -> Mapping {
    let key = match key {
        "no_sort" | "multi_sort" => return not_needed("it names no key"),
        "fair_share" => return set("sched fair_share =", true),
        "shortest_job_first" => "cput LOW",
        "longest_job_first" => "cput HIGH",
        "smallest_memory_first" => "mem LOW",
        "largest_memory_first" => "mem HIGH",
        "high_priority_first" => "job_priority HIGH",
        "low_priority_first" => "job_priority LOW",
        "short_walltime_first" => "walltime LOW",
        "large_walltime_first" => "walltime HIGH",
        _ => return unsupported(UNKNOWN),
    };
    set("sched job_sort_key +=", key)
}

/// `RESOURCE !COMMAND`
fn dynamic_resource(value: &str) -> Result<Mapping, String> {
    let (resource, command) = value.split_once('!').ok_or("expected \"RESOURCE !COMMAND\"")?;
    // A quote that ended the command has gone with those around the value.
    let closing = if command.matches('"').count() % 2 == 1 { "\"" } else { "" };
    let command = format!("{}{closing}", command.trim().replace('\t', " "));
    if ResourceScript::program_of(&command).is_none() {
        return Ok(unsupported("the command must begin with an absolute path"));
    }
    Ok(set(&format!("sched server_dyn_res.{} =", resource.trim()), command)
        .because("the script is not copied, and must be on every head"))
}

fn mapping(name: &str, value: &str, context: &Context) -> Result<Mapping, String> {
    let lower = value.to_ascii_lowercase();
    let is_on = || parse_flag(value).ok_or("expected true or false");
    let words: Vec<&str> = lower.split_whitespace().collect();
    Ok(match name {
        "strict_fifo" if is_on()? => set("sched policy =", "fcfs")
            .because("a waiting job also holds up other queues, except those with a backfill_depth of their own"),
        "strict_ordering" if is_on()? && !context.backfills() => set("sched policy =", "fcfs"),
        "strict_fifo" | "strict_ordering" | "help_starving_jobs" if !is_on()? => not_needed("it is off"),
        "strict_ordering" | "help_starving_jobs" => {
            not_needed("the top job always gets a backfill reservation, unless backfill_depth is 0")
        }
        "max_starve" if context.is_on("help_starving_jobs") => {
            unsupported("the top job gets its backfill reservation at once, and waiting moves no job ahead")
        }
        "max_starve" => not_needed("help_starving_jobs is off"),
        "backfill" if is_on()? => not_needed("jobs always backfill"),
        "backfill" => set("server backfill_depth =", 0),
        "by_queue" | "sort_queues" if is_on()? => not_needed("jobs are taken by the priority of their queues"),
        "by_queue" | "sort_queues" => {
            unsupported("the queues' priorities always count, unless they are equal or the formula names them")
        }
        "round_robin"
        | "load_balancing"
        | "load_balancing_rr"
        | "prime_exempt_anytime_queues"
        | "fairshare_enforce_no_shares"
            if !is_on()? =>
        {
            not_needed("it is off")
        }
        "round_robin" => unsupported("there is no round robin; fair_share spreads the cluster over its users"),
        "load_balancing" | "load_balancing_rr" => {
            unsupported("jobs are placed by what they ask for; see node_allocation = spread")
        }
        "preemptive_sched" if is_on()? => not_needed("jobs of express queues always preempt"),
        "preemptive_sched" => carried_over([]).because("as preempt_prio, below"),
        "fairshare_entity" if lower.contains("queue") => {
            unsupported("shares are kept for accounts, projects, groups and users")
        }
        "half_life" => set("sched fairshare_decay_time =", value),
        "fair_share"
        | "fairshare_entity"
        | "fairshare_usage_res"
        | "fairshare_decay_time"
        | "fairshare_decay_factor"
        | "backfill_prime"
        | "prime_spill"
        | "primetime_prefix"
        | "nonprimetime_prefix"
        | "dedicated_prefix"
        | "preempt_queue_prio"
        | "preempt_prio"
        | "preempt_order" => set(&format!("sched {name} ="), value),
        "job_sort_key" if words.first() == Some(&"sort_priority") => {
            set("sched job_sort_key +=", lower.replacen("sort_priority", "job_priority", 1))
        }
        "job_sort_key" if words.first() == Some(&"preempt_priority") => not_needed("jobs that may preempt come first"),
        "job_sort_key" => set("sched job_sort_key +=", value),
        "sort_by" | "key" if lower != "fair_share" && context.is_on("strict_fifo") => {
            not_needed("strict_fifo takes jobs as they came")
        }
        "key" if !value_of(context.policy, "sort_by").is_some_and(|sort| sort.eq_ignore_ascii_case("multi_sort")) => {
            not_needed("it counts only with sort_by: multi_sort")
        }
        "sort_by" | "key" => old_sort(&lower),
        "node_sort_key" => match words[..] {
            ["sort_priority", "high"] => not_needed("nodes of higher priority are filled first"),
            ["ncpus", "low", "unused"] | ["ncpus", "high", "assigned"] => set("sched node_allocation =", "pack"),
            ["ncpus", "high", "unused"] | ["ncpus", "low", "assigned"] => set("sched node_allocation =", "spread"),
            _ => unsupported("nodes are sorted by their Priority, and then by node_allocation"),
        },
        "smp_cluster_dist" if lower == "pack" => not_needed("nodes are filled in their order"),
        "smp_cluster_dist" if lower == "lowest_load" => {
            unsupported("jobs are placed by what they ask for; see node_allocation = spread")
        }
        "smp_cluster_dist" => set("sched node_allocation =", "spread"),
        "resources" => not_needed("every resource is scheduled"),
        "unknown_shares" if context.has_shares => unsupported(
            "those who are not listed have one share each, and none in common; see PBS_GENERIC in fairshare_shares",
        ),
        "unknown_shares" => not_needed("nobody is listed, so all have equal shares"),
        "preempt_sort" => not_needed("the fewest victims are chosen, and among equals the youngest"),
        "sync_time" | "log_filter" | "provision_policy" => not_needed("it tunes a part that Pawl does not have"),
        "server_dyn_res" => dynamic_resource(value)?,
        "mom_resources" => unsupported("let a timed script set resources_available with qmgr"),
        "peer_queue" => unsupported("jobs do not move between clusters"),
        _ => unsupported(UNKNOWN),
    })
}

pub fn config(context: &Context) -> Vec<LineResult> {
    let lines = context.policy;
    let usual: HashMap<String, String> = lines
        .iter()
        .filter_map(entry)
        .filter(|entry| !entry.is_for_non_prime)
        .map(|entry| (entry.name, entry.value))
        .collect();
    let read = |line: &ConfigLine| {
        let Entry { name, value, is_for_non_prime } = entry(line).ok_or("expected NAME: VALUE")?;
        line.maps_to(match usual.get(&name) {
            Some(usual) if is_for_non_prime && usual.eq_ignore_ascii_case(&value) => {
                not_needed("it is the same as in prime time")
            }
            _ if is_for_non_prime => unsupported("one policy holds at all times, and that of prime time is taken"),
            _ => mapping(&name, &value, context)?,
        })
    };
    lines.iter().map(read).collect()
}

/// `NAME ID PARENT SHARES`. Pawl's levels are users' real groups and accounts, so a tree is flattened.
pub fn shares(lines: &[ConfigLine], policy: &[ConfigLine]) -> Vec<LineResult> {
    let entity = match value_of(policy, "fairshare_entity").unwrap_or_default().to_ascii_lowercase().as_str() {
        "egroup" => 'g',
        "account_name" => 'a',
        "project" => 'p',
        _ => 'u',
    };
    fn member(line: &ConfigLine) -> Option<(&str, &str, u32)> {
        let [name, _, parent, shares] = line.words()[..] else { return None };
        Some((name, if parent.eq_ignore_ascii_case("root") { "root" } else { parent }, shares.parse().ok()?))
    }
    let mut totals = HashMap::<&str, f64>::new();
    for (_, parent, shares) in lines.iter().filter_map(member) {
        *totals.entry(parent).or_default() += f64::from(shares);
    }
    let mut parts = HashMap::from([("root", WHOLE)]);
    let mut results = Vec::new();
    for line in lines {
        results.push(member(line).ok_or("expected NAME ID PARENT SHARES".into()).and_then(|(name, parent, shares)| {
            let part = parts.get(parent).ok_or(format!("{parent} must be listed before its members"))?
                * f64::from(shares)
                / totals[parent].max(1.0);
            parts.insert(name, part);
            let given = |shares: u32| {
                set(
                    "sched fairshare_shares +=",
                    format!("[{entity}:{}={shares}]", name.rsplit(':').next().unwrap_or(name)),
                )
            };
            line.maps_to(if totals.contains_key(name) {
                not_needed("its shares are divided among its members")
            } else if totals.len() == 1 {
                given(shares)
            } else {
                given(part.round() as u32)
                    .because("as its part of 10000; what it leaves unused goes to all, not first to its branch")
            })
        }));
    }
    results
}
