//! What is taken out of each kind of text, since it could hold a secret.

use pawl_dialect::status::Status;
use pawl_model::attribute::ServerKey;
use pawl_model::job::Job;

const LEFT_OUT: &str = "(left out)";
/// TORQUE's way to give a job a variable as a resource.
const VARIABLE: &str = "Resource_List.var";
const CONFIG: &str = "mom_priv/config";

/// The settings that give jobs variables, or name a service that may want a password.
const PRIVATE_SETTINGS: [&str; 6] = [
    ServerKey::JOB_ENVIRONMENT.name,
    ServerKey::DEFAULT_QSUB_ARGUMENTS.name,
    "resources_default.var",
    "server_dyn_res.",
    ServerKey::PBS_LICENSE_INFO.name,
    ServerKey::PBS_LICENSE_FILE_LOCATION.name,
];

/// Ends a line after the name of the first private setting in it. `qmgr` takes such a name in any case.
pub fn settings(line: &str) -> String {
    let lower_case = line.to_ascii_lowercase();
    match PRIVATE_SETTINGS.iter().filter_map(|name| Some(lower_case.find(name)? + name.len())).min() {
        Some(end) => {
            let value = line[end..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
            format!("{} = {LEFT_OUT}", &line[..line.len() - value.len()])
        }
        None => line.into(),
    }
}

/// The status must be of a job without its payload. Only the scheduler's reason for waiting is kept as a comment,
/// since the reason for a failure and the words of a hook can quote the job's variables.
pub fn job(status: &mut Status, job: &Job) {
    status.fields.retain(|field| field.name() != VARIABLE);
    if job.comment.is_some() || job.last_run().is_some() || job.end().is_some() {
        status.fields.retain(|field| field.attribute != "comment");
    }
}

/// A line of a daemon's log. With PostgreSQL, the causes of the server's own troubles can name the database.
pub fn log_line(line: &str, has_postgresql: bool) -> Option<String> {
    let fields = Vec::from_iter(line.splitn(6, ';'));
    let [_, _, _, kind, subject, message] = fields[..] else { return None };
    let kept = match (kind, message.split_once(": ")) {
        ("Job", _) if pawl_server::is_public_message(message) => message.to_owned(),
        ("Svr", Some((what, _))) if has_postgresql && subject == "server" => settings(&format!("{what}: {LEFT_OUT}")),
        // The agent quotes the lines that it does not understand.
        ("Node", _) if message.contains(CONFIG) => format!("{CONFIG}: {LEFT_OUT}"),
        ("Svr" | "Node" | "Resv", _) => settings(message),
        _ => LEFT_OUT.to_owned(),
    };
    Some(format!("{}{kept}", &line[..line.len() - message.len()]))
}

/// Without the reason for an abort, a comment that was set, or a variable.
pub fn accounting_record(line: &str) -> Option<String> {
    let fields = Vec::from_iter(line.splitn(4, ';'));
    let [stamp, kind, id, pairs] = fields[..] else { return None };
    let is_private = |pair: &str| matches!(pair.split_once('='), Some(("comment" | VARIABLE, _)));
    let kept = pairs.split(' ').filter(|pair| kind != "A" && !is_private(pair));
    Some(format!("{stamp};{kind};{id};{}", Vec::from_iter(kept).join(" ")))
}

/// A line of `mom_priv/config` without its comment, the arguments of a program and the values of variables.
pub fn config_line(line: &str) -> Option<String> {
    let mut kept = Vec::new();
    for word in line.split('#').next()?.split_whitespace() {
        let name = word.split('=').next()?;
        kept.push(name);
        let is_program = word.starts_with('!') || (word.starts_with('/') && kept[0] != "$usecp");
        if is_program || name != word {
            break;
        }
    }
    if kept.is_empty() { None } else { Some(kept.join(" ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_causes_of_a_servers_troubles_are_kept_only_without_postgresql() {
        let start = "01/02/2026 03:04:05;0004;Server@head;Svr;server;starting again from disk: ";
        let line = format!("{start}cannot reach db.example.org:5432");
        assert_eq!(log_line(&line, true), Some(format!("{start}{LEFT_OUT}")));
        assert_eq!(log_line(&line, false), Some(line));
    }

    #[test]
    fn a_nodes_configuration_loses_what_a_program_is_given() {
        for (line, kept) in [
            ("$usecp *:/home /home # shared", Some("$usecp *:/home /home")),
            ("$action checkpoint 60 !/bin/save --password x", Some("$action checkpoint 60 !/bin/save")),
            ("licences !query --password x", Some("licences !query")),
            ("$setenv TOKEN=x y", Some("$setenv TOKEN")),
            ("# the password is x", None),
        ] {
            assert_eq!(config_line(line).as_deref(), kept);
        }
    }
}
