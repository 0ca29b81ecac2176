//! `pawl backup`, `pawl restore` and `pawl database`.

use super::{hosts, up};
use crate::home::daemons::{self, is_running};
use crate::home::layout::{self, Layout, NodeSpec};
use crate::verbs::{HomeOption, layout_of};
use anyhow::{Context, ensure};
use pawl_dialect::clock;
use pawl_host::home::Home;
use pawl_server::database::restore::{DoubtfulReservation, LostJob, LostReservation, Restored};
use pawl_server::database::site_files::{MOST_MIB, SiteFiles};
use pawl_server::database::{self, maintenance};
use pawl_wire::Client;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Backup {
    #[command(flatten)]
    place: HomeOption,
    /// The file to write. It holds every script and the cluster's secret key, so only its owner can read it
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Restore {
    #[command(flatten)]
    place: HomeOption,
    /// A file that `pawl backup` wrote
    file: PathBuf,
    /// The number of the next job [default: one past any that can have been used]
    #[arg(long, value_name = "N")]
    next_number: Option<u64>,
    /// Restore to this database, and use it from now on; `-` reads its address from standard input
    #[arg(long, value_name = "sqlite|ADDRESS")]
    database: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Database {
    #[command(flatten)]
    place: HomeOption,
    /// Move the cluster to this database; `-` reads the address, with its password, from standard input
    #[arg(value_name = "sqlite|ADDRESS")]
    target: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

/// An argument shows in the list of processes, so a password is better given on standard input.
pub fn read_address(text: &str) -> anyhow::Result<String> {
    Ok(if text == "-" {
        std::io::stdin().lines().next().context("standard input holds no address")??
    } else {
        text.into()
    })
}

fn layout_of_head(home: &Home) -> anyhow::Result<Layout> {
    let layout = layout_of(home)?;
    ensure!(layout.servers.is_empty(), "{} has no server; run this on a head", home.0.display());
    ensure!(daemons::require_owner(home).is_ok(), "only the account that owns {} may do this", home.0.display());
    home.require_same_host()?;
    Ok(layout)
}

pub fn back_up(Backup { place, file }: Backup) -> anyhow::Result<()> {
    let home = place.home()?;
    layout_of_head(&home)?;
    for path in maintenance::back_up(&home, &file)? {
        let why = format!("another account can write to it, or it is larger than {MOST_MIB} MiB");
        writeln!(std::io::stderr(), "{} is not in the backup: {why}", path.display())?;
    }
    Ok(())
}

/// The layout of the head on which a backup was taken.
fn former_layout(home: &Home, restored: &Restored) -> anyhow::Result<Layout> {
    let Restored { name, dialect, head, .. } = restored;
    let mut layout = Layout::new(name.to_string(), *dialect);
    if let Some(text) = &head.layout {
        layout = Layout::parse(text).context("cannot read the backup's layout.json")?;
    } else if let Some(port) = head.agent.port {
        let port = port.saturating_sub(1);
        layout.listen = Some(match head.agent.addresses[..] {
            [only] if only.is_loopback() => (only, port).into(),
            _ => layout::every_address(port),
        });
        if head.is_node {
            layout.nodes.push(NodeSpec { name: name.to_string(), size: None });
        }
    }
    layout.is_shared = layout.listen.is_some() && database::place(home)?.is_postgres();
    // A cluster without other heads must be on the one that it is named after.
    if !layout.is_shared && layout.name != **name {
        layout.name = name.to_string();
        layout.nodes.clear();
    }
    Ok(layout)
}

fn list_lost(out: &mut impl Write, lost: &[LostJob]) -> std::io::Result<()> {
    if !lost.is_empty() {
        writeln!(out, "Jobs that were submitted after the backup, and so are lost: {}.", lost.len())?;
    }
    for LostJob { id, user, name, state } in lost {
        let [user, name] = [user, name].map(|text| pawl_dialect::printable(text.as_deref().unwrap_or("-")));
        writeln!(out, "  {id:<16} {user:<12} {state:<9} {name}")?;
    }
    if lost.iter().any(|job| job.state == "running") {
        writeln!(out, "Those that still run are stopped when their nodes connect.")?;
    }
    Ok(())
}

fn list_site_files(out: &mut impl Write, files: &SiteFiles) -> std::io::Result<()> {
    for path in &files.restored {
        writeln!(out, "{} is restored.", path.display())?;
    }
    let Some(copies) = &files.copies else { return Ok(()) };
    for path in &files.differing {
        let copy = copies.join(path);
        writeln!(out, "{} was changed or removed, and stays so; the backup's is {}.", path.display(), copy.display())?;
    }
    Ok(())
}

pub fn restore(options: Restore) -> anyhow::Result<()> {
    let home = options.place.home()?;
    let _lock = up::prepare(&home)?;
    let saved = home.layout().exists().then(|| layout_of_head(&home)).transpose()?;
    ensure!(!is_running(&home.lock()), "the server is running; `qterm -t quick` stops it and leaves the jobs running");
    let target = options.database.map(|text| database::named(&home, &read_address(&text)?)).transpose()?;
    let restored = database::restore::restore(&home, &options.file, target, options.next_number)?;
    if saved.is_none() || restored.replaces_cluster {
        daemons::stop_agents(&home)?;
        former_layout(&home, &restored)?.write(&home)?;
    }
    let Restored { name, taken, jobs, held, ended, lost, next_number, aside, .. } = restored;
    let Restored { lost_reservations, revived_reservations, doubtful_reservations, site_files, .. } = restored;
    let mut out = std::io::stdout().lock();
    if options.json {
        let report = json!({
            "cluster": name, "taken": taken, "jobs": jobs, "held": held, "ended": ended, "lost": lost,
            "next_number": next_number, "old_database": aside,
            "lost_reservations": lost_reservations, "revived_reservations": revived_reservations,
            "doubtful_reservations": doubtful_reservations, "site_files": site_files,
        });
        return Ok(writeln!(out, "{report:#}")?);
    }
    list_lost(&mut out, &lost)?;
    for LostReservation { id, owner } in &lost_reservations {
        let owner = pawl_dialect::printable(owner.as_deref().unwrap_or("-"));
        writeln!(out, "Reservation {id} of {owner} was made after the backup, and so is lost.")?;
    }
    for id in &revived_reservations {
        writeln!(out, "Reservation {id} was deleted or over, and is back; `pbs_rdel {id}` deletes it.")?;
    }
    for DoubtfulReservation { id, end } in &doubtful_reservations {
        writeln!(
            out,
            "Reservation {id} has jobs, and the backup has it end on {}. If it was extended since, repeat that with \
             `pbs_ralter` before you turn scheduling on, or its jobs end with it.",
            clock::long(*end)
        )?;
    }
    writeln!(
        out,
        "{name} is as it was on {}. Jobs in its queue: {jobs}. The next job is number {next_number}.",
        clock::long(taken)
    )?;
    writeln!(out, "Changes to its settings, hooks and hosts since then are undone, and so are alterations of jobs.")?;
    list_site_files(&mut out, &site_files)?;
    if ended > 0 {
        writeln!(out, "Ended as the accounting log says: {ended}.")?;
    }
    match held {
        Some(0) => {}
        Some(held) => writeln!(out, "Held, for what has happened since: {held}. Their comments say why.")?,
        None => writeln!(
            out,
            "This machine's accounting log and journal do not cover the time since. Jobs submitted in it are lost, and \
             others may have run or been held, so scheduling is off until: qmgr -c 'set server scheduling = true'"
        )?,
    }
    if let Some(aside) = aside {
        writeln!(out, "The database that it replaces is kept in {}.", aside.display())?;
    }
    Ok(writeln!(out, "`pawl up` starts the cluster.")?)
}

/// Moves the cluster to another database. Meanwhile jobs keep running, and commands wait.
fn move_cluster(home: &Home, address: &str) -> anyhow::Result<()> {
    let layout = layout_of_head(home)?;
    let target = database::named(home, address)?;
    let lock = daemons::lock_home(home)?;
    Layout { is_shared: target.is_postgres() && layout.listen.is_some(), ..layout.clone() }
        .require_one_agent_if_shared()?;
    maintenance::require_reachable(home, &target)?;
    let was_running = is_running(&home.lock());
    daemons::stop(&home.lock())?;
    let moved = maintenance::move_to(home, &layout.name, &target);
    drop(lock);
    let restarted = if was_running { up::start_missing(home) } else { Ok(()) };
    let Err(error) = restarted else { return moved };
    let outcome = match moved {
        Ok(()) => "the cluster has moved".into(),
        Err(failure) => format!("{failure:#}"),
    };
    Err(error
        .context(format!("{outcome}. The server is stopped until `pawl up --detach`, since it did not start again")))
}

pub fn database(options: Database) -> anyhow::Result<()> {
    let home = options.place.home()?;
    if let Some(target) = &options.target {
        move_cluster(&home, &read_address(target)?)?;
    }
    let layout = layout_of_head(&home)?;
    let place = database::place(&home)?;
    database::check(&home)?;
    let mut client = layout.is_shared.then(|| Client::connect_within(home.clone(), daemons::POLL).ok()).flatten();
    let leader = client.as_ref().map(|client| client.welcome.head.clone());
    let heads = client.as_mut().map(hosts::membership).transpose()?.map(|found| found.heads).unwrap_or_default();
    let mut heads = Vec::from_iter(heads.iter().map(|head| &*head.name));
    let mut out = std::io::stdout().lock();
    heads.sort();
    if options.json {
        let kind = if place.is_postgres() { "postgresql" } else { "sqlite" };
        return Ok(writeln!(
            out,
            "{:#}",
            json!({"kind": kind, "database": place.to_string(), "heads": heads, "leader": leader})
        )?);
    }
    writeln!(out, "The cluster is kept in {place}.")?;
    if let Some(leader) = leader {
        writeln!(out, "Of its heads ({}), {leader} leads.", heads.join(", "))?;
    }
    Ok(())
}
