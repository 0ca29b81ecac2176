//! The listings of a snapshot, under OpenPBS's file names and in its dialect.

use super::bundle::Bundle;
use super::redact;
use crate::home::layout::Layout;
use anyhow::Context;
use pawl_client::listing::{self, Arrays};
use pawl_dialect::Audience;
use pawl_dialect::status::json::{self, Document};
use pawl_dialect::status::{Status, job};
use pawl_host::home::NodeHome;
use pawl_host::legacy;
use pawl_model::Dialect;
use pawl_model::message::{Ended, JobQuery, Target};
use pawl_wire::{Client, Parts};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Each file, and the command whose output it is. None of them prints a job's comment or variables, or a hook's script,
/// and none folds its lines.
const BASIC: [(&str, &[&str]); 5] = [
    ("server/qstat_Bf.out", &["qstat", "-Bfw"]),
    ("server/qstat_Qf.out", &["qstat", "-Qfw"]),
    ("scheduler/qmgr_lsched.out", &["qmgr", "-c", "list sched"]),
    ("node/pbsnodes_va.out", &["pbsnodes", "-va"]),
    ("reservation/pbs_rstat_f.out", &["pbs_rstat", "-f"]),
];
const FURTHER: [(&str, &[&str]); 17] = [
    ("server/qstat_B.out", &["qstat", "-B"]),
    ("server/qstat_Q.out", &["qstat", "-Q"]),
    ("server/qmgr_ps.out", &["qmgr", "-c", "print server"]),
    ("server/qmgr_pr.out", &["qmgr", "-c", "print resource"]),
    ("server/qmgr_pq.out", &["qmgr", "-c", "print queue @default"]),
    ("scheduler/qmgr_psched.out", &["qmgr", "-c", "print sched"]),
    ("hook/qmgr_lhook.out", &["qmgr", "-c", "list hook"]),
    ("node/pbsnodes_a.out", &["pbsnodes", "-a"]),
    ("node/pbsnodes_avS.out", &["pbsnodes", "-avS"]),
    ("node/pbsnodes_avSj.out", &["pbsnodes", "-avSj"]),
    ("node/pbsnodes_avFdsv.out", &["pbsnodes", "-av", "-F", "dsv"]),
    ("node/pbsnodes_avFjson.out", &["pbsnodes", "-av", "-F", "json"]),
    ("node/qmgr_pn_default.out", &["qmgr", "-c", "print node @default"]),
    ("reservation/pbs_rstat.out", &["pbs_rstat"]),
    ("job/qstat.out", &["qstat"]),
    ("job/qstat_t.out", &["qstat", "-t"]),
    ("job/qstat_x.out", &["qstat", "-x"]),
];

pub fn add_host(bundle: &mut Bundle, layout: &Layout, node: Option<&NodeHome>) -> anyhow::Result<()> {
    bundle.write("layout.json", &serde_json::to_string_pretty(layout)?)?;
    let kernel = nix::sys::utsname::uname()?;
    let kernel = [kernel.sysname(), kernel.release(), kernel.machine()].map(|word| word.to_string_lossy()).join(" ");
    let release = legacy::lines(Path::new("/etc/os-release"));
    let distribution = release.iter().find_map(|line| line.strip_prefix("PRETTY_NAME=")).unwrap_or_default();
    bundle.write("system/os_info", &format!("{kernel}\n{}\n", distribution.trim_matches('"')))?;
    let config = "mom_priv/config";
    match node.map(|node| File::open(node.config())) {
        Some(Ok(source)) => bundle.copy(config, source, redact::config_line)?,
        Some(Err(error)) if error.kind() == ErrorKind::NotFound => bundle.write(config, "")?,
        Some(Err(error)) => bundle.note_missing(config, error),
        None => {}
    }
    Ok(())
}

/// What fails is noted, and the rest is still taken.
pub fn add_cluster(bundle: &mut Bundle, client: &mut Client, is_basic: bool) {
    let further: &[(&str, &[&str])] = if is_basic { &[] } else { &FURTHER };
    for (name, command) in BASIC.iter().chain(further) {
        add(bundle, name, |bundle, name| output_of(bundle, name, command));
    }
    add(bundle, "server_priv/resourcedef", |bundle, name| resources(bundle, name, client));
    let mut listings = vec![
        ("job/qstat_f.out", Ended::Hidden, Arrays::Folded),
        ("job/qstat_tf.out", Ended::Hidden, Arrays::WithElements),
    ];
    if !is_basic {
        listings.push(("job/qstat_xf.out", Ended::Kept, Arrays::Folded));
        add(bundle, "job/qstat_f_F_json.out", |bundle, name| jobs_as_json(bundle, name, client));
    }
    for (name, ended, arrays) in listings {
        add(bundle, name, |bundle, name| {
            let mut file = bundle.create(name)?;
            for_each_job(client, ended, arrays, |status| file.write_all(status.full("Job Id", None).as_bytes()))?;
            Ok(file.flush()?)
        });
    }
}

fn add(bundle: &mut Bundle, name: &str, write: impl FnOnce(&Bundle, &str) -> anyhow::Result<()>) {
    if let Err(error) = write(bundle, name) {
        let _ = std::fs::remove_file(bundle.path(name));
        bundle.note_missing(name, format!("{error:#}"));
    }
}

fn output_of(bundle: &Bundle, name: &str, words: &[&str]) -> anyhow::Result<()> {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(words[0]).args(&words[1..]).env("PBS_DIALECT", "openpbs");
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let output = child.stdout.take().context("it has no output")?;
    let has_settings = name.starts_with("server/") || name.starts_with("scheduler/");
    let copied =
        bundle.copy(name, output, |line| Some(if has_settings { redact::settings(line) } else { line.into() }));
    let status = child.wait()?;
    copied?;
    anyhow::ensure!(status.success(), "{} has failed", words[0]);
    Ok(())
}

fn resources(bundle: &Bundle, name: &str, client: &mut Client) -> anyhow::Result<()> {
    let mut text = String::new();
    for resource in client.resources()? {
        let flags = if resource.flags.is_empty() { String::new() } else { format!(" flag={}", resource.flags) };
        text += &format!("{} type={}{flags}\n", resource.name, resource.type_name);
    }
    Ok(bundle.write(name, &text)?)
}

fn audience(client: &Client) -> Audience {
    let welcome = &client.welcome;
    Audience { dialect: Dialect::OpenPbs, server: welcome.server.clone(), rank: welcome.rank, now: pawl_host::now() }
}

fn jobs_as_json(bundle: &Bundle, name: &str, client: &mut Client) -> anyhow::Result<()> {
    let mut file = bundle.create(name)?;
    let mut document = Document::begin(&mut file, &audience(client), "Jobs")?;
    for_each_job(client, Ended::Hidden, Arrays::Folded, |status| {
        document.add(&mut file, &status.name, &json::object(status))
    })?;
    document.end(&mut file)?;
    Ok(file.flush()?)
}

fn for_each_job(
    client: &mut Client,
    ended: Ended,
    arrays: Arrays,
    mut take: impl FnMut(&Status) -> io::Result<()>,
) -> anyhow::Result<()> {
    let targets = vec![Target::Everything];
    let elements = arrays != Arrays::Folded;
    // Without details the server sends no payload, and a status then shows no variables or arguments.
    let mut parts =
        Parts::of(JobQuery { targets: targets.clone(), ended, elements, details: false, ..JobQuery::default() });
    while let Some(part) = parts.fetch(client)? {
        let audience = audience(client);
        for (_, row) in listing::rows(part, &targets, arrays) {
            let view = row?;
            let mut status = job::status(&view, &audience);
            redact::job(&mut status, &view.job);
            take(&status)?;
        }
    }
    Ok(())
}
