//! `server_priv/nodes`, `mom_priv/config`, `pbs.conf` and `pbs_environment`.

use crate::{ConfigLine, Disposition, LineResult, Mapping, UNKNOWN, carried_over, not_needed, set, unsupported};
use pawl_agent::config::Config;
use pawl_model::attribute::{Object, Support};
use pawl_model::id::is_object_name;

const MOST_IN_RANGE: u32 = 100_000;

/// `n[01-16]`, or one name.
fn names(pattern: &str) -> Option<Vec<String>> {
    let Some((head, rest)) = pattern.split_once('[') else { return Some(vec![pattern.into()]) };
    let (range, tail) = rest.split_once(']')?;
    let (first, last) = range.split_once('-')?;
    let width = first.len().min(64);
    let first = first.parse::<u32>().ok()?;
    let last = last.parse::<u32>().ok()?;
    (last.checked_sub(first)? < MOST_IN_RANGE)
        .then(|| (first..=last).map(|number| format!("{head}{number:0width$}{tail}")).collect())
}

pub fn node(line: &ConfigLine) -> LineResult {
    let joined = Vec::from_iter(line.text.split('=').map(str::trim)).join("=");
    let words: Vec<&str> = joined.split_whitespace().collect();
    let names = names(words[0].trim_end_matches(":ts")).filter(|names| names.iter().all(|name| is_object_name(name)));
    let names = names.ok_or("expected a node's name, then NAME=VALUE and properties")?;
    let mut terms = Vec::new();
    let mut others = Vec::new();
    for word in &words[1..] {
        match word.split_once('=').map(|(name, value)| (Object::Node.attribute(name), value)) {
            None if is_object_name(word) => terms.push(format!("properties+={word}")),
            None => return Err(format!("{word} cannot be a property")),
            Some((Ok(known), value)) => match known.support {
                Support::Works => terms.push(format!("{}={}", known.name, crate::quoted(value))),
                Support::Only(harmless, why) if value.eq_ignore_ascii_case(harmless) => {
                    others.push((format!("{} {word}", words[0]), not_needed(why)))
                }
                Support::Kept(why) => others.push((format!("{} {word}", words[0]), not_needed(why))),
                Support::Only(_, why) | Support::Refused(why) => {
                    others.push((format!("{} {word}", words[0]), unsupported(why)))
                }
            },
            Some((Err(_), _)) => others.push((format!("{} {word}", words[0]), unsupported(UNKNOWN))),
        }
    }
    // `create` and `set` are separate directives, since the node may have joined already.
    let set = |name| (!terms.is_empty()).then(|| format!("set node {name} {}", terms.join(", ")));
    let directives = names.iter().flat_map(|name| [format!("create node {name}")].into_iter().chain(set(name)));
    others.insert(0, (line.text.clone(), carried_over(directives)));
    Ok(others)
}

pub fn config(line: &ConfigLine) -> LineResult {
    let mut words = line.words();
    let key = words[0].to_ascii_lowercase();
    words[0] = &key;
    line.maps_to(match key.trim_start_matches('$') {
        "pbsserver" | "clienthost" | "pbsclient" | "restricted" => {
            not_needed("a host is known by its key, from `pawl join`")
        }
        "logevent" | "loglevel" => not_needed("the logs have one level of detail"),
        "rcpcmd" | "spool_as_final_name" | "nospool_dir_list" => {
            not_needed("output is written in place, or carried by the agents")
        }
        "status_update_time"
        | "check_poll_time"
        | "min_check_poll"
        | "max_check_poll"
        | "timeout"
        | "max_conn_timeout_micro_sec" => not_needed("Pawl acts on each change and has no cycle"),
        "down_on_error" => not_needed("a node that fails its health check always goes offline"),
        "source_login_batch" | "source_login_interactive" => not_needed("a job always gets a login shell"),
        "enforce" => not_needed("the kernel holds each job to its CPUs and memory"),
        "arch" | "opsys" => not_needed("each agent reports what its node has"),
        "ideal_load" | "max_load" | "auto_ideal_load" | "auto_max_load" => {
            unsupported("jobs are placed by what they ask for, not by the load")
        }
        _ if Config::understands(&words) => Mapping {
            node_config: Some(words.join(" ")),
            ..Mapping::new(Disposition::CarriedOver, "into the configuration of this host's agent")
        },
        _ if !key.starts_with('$') => {
            unsupported("give a node its resources with: set node NAME resources_available.RESOURCE = VALUE")
        }
        _ => unsupported("Pawl's agent has no such setting, or cannot use this value"),
    })
}

fn assignment(line: &ConfigLine) -> Option<(&str, &str)> {
    let (name, value) = line.text.trim_start_matches("export ").split_once('=')?;
    let name = Some(name.trim()).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))?;
    Some((name, value.trim().trim_matches(['"', '\''])))
}

pub fn conf(line: &ConfigLine) -> LineResult {
    let (name, _) = assignment(line).ok_or("expected NAME=VALUE")?;
    line.maps_to(match name.to_ascii_uppercase().as_str() {
        "PBS_SERVER" | "PBS_START_SERVER" | "PBS_START_MOM" | "PBS_BATCH_SERVICE_PORT" | "PBS_MOM_SERVICE_PORT" => {
            carried_over([]).because("Pawl reads it from /etc/pbs.conf")
        }
        "PBS_HOME" | "PBS_MOM_HOME" => not_needed("Pawl keeps its own home, and never writes to the old one"),
        "PBS_EXEC" => not_needed("the package's commands are in /usr/bin, and in /usr/lib/pawl/bin"),
        "PBS_START_SCHED" | "PBS_START_COMM" | "PBS_LEAF_ROUTERS" | "PBS_LEAF_NAME" | "PBS_COMM_ROUTERS"
        | "PBS_COMM_THREADS" => not_needed("the server schedules and carries messages"),
        "PBS_SCP" | "PBS_RCP" | "PBS_CP" | "PBS_RSHCOMMAND" => not_needed("the agents carry files and start tasks"),
        "PBS_CORE_LIMIT" | "PBS_LOCALLOG" | "PBS_LOG_HIGHRES_TIMESTAMP" => {
            not_needed("it tunes a part that Pawl does not have")
        }
        "PBS_AUTH_METHOD" | "PBS_SUPPORTED_AUTH_METHODS" => {
            not_needed("a host is known by its key; for MUNGE: set server munge = true")
        }
        "PBS_PRIMARY" | "PBS_SECONDARY" => {
            unsupported("heads take over from each other through PostgreSQL: see `pawl up --database`")
        }
        _ => unsupported(UNKNOWN),
    })
}

pub fn variable(line: &ConfigLine) -> LineResult {
    line.maps_to(match assignment(line) {
        None if line.words().len() == 1 => unsupported("jobs get nothing from a daemon's environment; give it a value"),
        None => return Err("expected NAME=VALUE".into()),
        Some(("PATH", "/bin:/usr/bin" | "/usr/bin:/bin")) => not_needed("a job's PATH has these"),
        Some(("PATH", _)) => unsupported("a job's login shell makes its PATH; add the folders in /etc/profile.d"),
        Some((_, value)) if value.contains(',') => {
            unsupported("a value of job_environment cannot hold a comma; set it in /etc/profile.d")
        }
        Some((name, value)) => set("server job_environment +=", format!("{name}={value}")),
    })
}
