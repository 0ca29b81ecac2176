//! `pawl import`, and the server's notices about PBS configuration files that it finds in its own home.

mod reservations;

use crate::console::{advise, say};
use crate::home::layout::Layout;
use crate::verbs::input::read;
use crate::verbs::simulate::what_if::copy_of;
use anyhow::{Context, ensure};
use pawl_dialect::printable;
use pawl_host::home::{Home, replace_file};
use pawl_import::history::History;
use pawl_import::{Change, Destination, Disposition, FileKind, Item, PLACES, SUBMISSION, SiteFile};
use pawl_model::attribute::{Edit, Object};
use pawl_model::message::{Command, Reply, Verb};
use pawl_model::{Dialect, bounds};
use pawl_wire::Client;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// The old home, single files of it, maui.cfg, pbs.conf, and the saved output of `qmgr -c 'print server'`
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Carry the plan out without asking [default: ask at a terminal, and else only show it]
    #[arg(short, long)]
    yes: bool,
    /// The system whose behaviour Pawl follows from now on [default: the one that the files are from]
    #[arg(long, value_name = "openpbs|torque")]
    dialect: Option<Dialect>,
    /// The number of the next job, for when the accounting logs lack the old server's last job
    #[arg(long, value_name = "N")]
    next_number: Option<u64>,
    /// The scheduler whose sched_priv is given [default: NAME for a folder sched_priv_NAME, and else the default one]
    #[arg(long, value_name = "NAME")]
    sched: Option<String>,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Plan {
    settings: Vec<Item>,
    dialect: &'static str,
    next_number: u64,
    jobs: usize,
    notes: Vec<String>,
}

/// The files in the folders `sched_priv_NAME` of a home.
fn of_further_schedulers(home: &Path) -> anyhow::Result<Vec<SiteFile>> {
    let entries = home.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_str().and_then(pawl_import::scheduler_of_folder).is_some());
    let mut files = Vec::new();
    for folder in named {
        for (place, kind) in PLACES.into_iter().filter(|(_, kind)| pawl_import::is_of_pbs_sched(*kind)) {
            let path = folder.path().join(place.trim_start_matches("sched_priv/"));
            if path.is_file() {
                files.push(SiteFile { path: path.display().to_string(), kind, text: read(&path)? });
            }
        }
    }
    Ok(files)
}

/// The files of settings, and the accounting logs, which are read one at a time.
fn read_files(paths: &[PathBuf]) -> anyhow::Result<(Vec<SiteFile>, Vec<PathBuf>)> {
    let mut files = Vec::new();
    let mut logs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            let file = SiteFile::new(path.display().to_string(), read(path)?)?;
            ensure!(!file.text.trim().is_empty(), "{} is empty; did the command that wrote it fail?", path.display());
            if file.kind == FileKind::Accounting {
                logs.push(path.clone())
            } else {
                files.push(file)
            }
            continue;
        }
        let before = files.len() + logs.len();
        // It may be a home, or one of the folders in it.
        let within = |place: &str| {
            [path.join(place), path.join(place.rsplit('/').next().unwrap_or(place))]
                .into_iter()
                .find(|path| path.exists())
        };
        for (place, kind) in PLACES.into_iter().chain([SUBMISSION]) {
            let Some(found) = within(place).filter(|found| found.is_file()) else { continue };
            files.push(SiteFile { path: found.display().to_string(), kind, text: read(&found)? });
        }
        files.extend(of_further_schedulers(path)?);
        if let Some(folder) = within("server_priv/accounting").or(path.ends_with("accounting").then(|| path.clone())) {
            let entries = folder
                .read_dir()
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .with_context(|| format!("cannot read {}", folder.display()))?;
            logs.extend(entries.iter().map(|entry| entry.path()).filter(|path| path.is_file()));
        }
        ensure!(files.len() + logs.len() > before, "{} holds no file of PBS or Maui that you may read", path.display());
    }
    Ok((files, logs))
}

fn items(
    scheduler: Option<&str>,
    files: &[SiteFile],
    server: &str,
    dialect: Dialect,
) -> Result<Vec<Item>, pawl_import::Error> {
    pawl_import::read_for(
        scheduler,
        files,
        &Destination { server, year: pawl_host::log::local(pawl_host::now()).year(), dialect },
    )
}

impl Plan {
    fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        let verdicts = [
            (Disposition::CarriedOver, "carried over"),
            (Disposition::NotNeeded, "not needed"),
            (Disposition::Unsupported, "unsupported"),
        ];
        for of_file in self.settings.chunk_by(|one, next| one.file == next.file) {
            writeln!(out, "{}", printable(&of_file[0].file))?;
            for Item { line, setting, mapping, .. } in of_file {
                let line = if *line == 0 { String::new() } else { line.to_string() };
                writeln!(out, "{line:>5}  {:12}  {}", verdicts[mapping.verdict as usize].1, printable(setting))?;
                for directive in mapping.qmgr.iter().filter(|directive| *directive != setting) {
                    writeln!(out, "{:23}as: {}", "", printable(directive.trim_end()))?;
                }
                if !mapping.reason.is_empty() {
                    writeln!(out, "{:23}({})", "", printable(&mapping.reason))?;
                }
            }
        }
        let counts = verdicts.map(|(verdict, words)| {
            format!("{} {words}", self.settings.iter().filter(|item| item.mapping.verdict == verdict).count())
        });
        writeln!(
            out,
            "\nSettings: {}.\nDialect: {}.\nEnded jobs for the history: {}.\nNext job number: {}.",
            counts.join(", "),
            self.dialect,
            self.jobs,
            self.next_number
        )?;
        self.notes.iter().try_for_each(|note| writeln!(out, "{}", printable(note)))
    }
}

fn is_confirmed() -> std::io::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    say("Carry this out? [y/N]");
    Ok(std::io::stdin().lines().next().transpose()?.is_some_and(|answer| answer.trim().to_lowercase().starts_with('y')))
}

fn configure_agents(home: &Home, lines: &[&String]) -> anyhow::Result<()> {
    let Some(layout) = Layout::read(home)? else { return Ok(()) };
    if lines.is_empty() {
        return Ok(());
    }
    for agent in layout.agents(home) {
        let node = home.node(&agent.name);
        let mut text = if node.config().exists() { read(&node.config())? } else { String::new() };
        let fresh = Vec::from_iter(
            lines.iter().filter(|line| !text.lines().any(|known| known == **line)).map(|line| format!("\n{line}")),
        );
        text = format!("{}{}", text.trim_end(), fresh.concat()).trim_start().to_owned() + "\n";
        replace_file(&node.config(), text.as_bytes(), 0o644)
            .with_context(|| format!("cannot write {}", node.config().display()))?;
        crate::home::daemons::signal(&node.lock(), nix::sys::signal::Signal::SIGHUP)?;
    }
    Ok(())
}

fn import_history(client: &mut Client, history: History) -> anyhow::Result<()> {
    let mut skipped = std::collections::BTreeMap::<String, usize>::new();
    for some in history.into_jobs().chunks(bounds::PAGE / 4) {
        let Reply::Acted(faults) = client.change(Command::Import(some.into()))? else { continue };
        for (_, fault) in faults {
            *skipped.entry(fault.hint).or_default() += 1;
        }
    }
    for (why, count) in skipped {
        say(&format!("pawl: jobs left out, since {why}: {count}"));
    }
    Ok(())
}

pub fn run(Options { paths, yes, dialect, next_number, sched, json }: Options) -> anyhow::Result<()> {
    let (files, logs) = read_files(&paths)?;
    let configs = files.iter().filter(|file| file.kind == FileKind::Scheduler).count();
    ensure!(sched.is_none() || configs <= 1, "--sched is for one sched_priv, and these paths hold {configs}");
    let mut client = Client::connect(Home::in_use())?;
    let dialect = dialect.or(pawl_import::dialect_of(&files)).unwrap_or(client.welcome.dialect);
    let mut settings = items(sched.as_deref(), &files, &client.welcome.head, dialect)?;
    let mut model = pawl_sim::Simulator::new(copy_of(&mut client)?, Default::default());
    let mut changes = pawl_import::dry_run(&mut model, &mut settings)?;
    let known = client.nodes()?.into_iter().map(|view| view.node.name.to_string());
    let named = changes.iter().filter(|change| change.object == Object::Node && change.verb == Verb::Create);
    let standing = reservations::plan(&mut settings, &known.chain(named.map(|change| change.name.clone())).collect());
    let mut history = History::default();
    let oldest = pawl_host::now().saturating_sub_unsigned(model.history_seconds());
    for log in &logs {
        history.add(&read(log)?, oldest);
    }

    let edits = changes.iter().flat_map(|change| &change.edits);
    let stated = edits
        .filter(|edit| edit.attribute.eq_ignore_ascii_case("next_job_number"))
        .filter_map(|edit| edit.value.parse().ok())
        .max();
    let next_number = next_number.max(stated).max(history.last_number.map(|last| last + 1));
    let mut edits = Vec::new();
    if let Some(number) = next_number {
        edits.push(Edit::set("next_job_number", number.to_string()));
    }
    if dialect != client.welcome.dialect {
        edits.push(Edit::set("dialect", dialect.name()));
    }
    model.manage(Verb::Set, Object::Server, "", edits.clone())?;
    // First, so that no job gets an old number while the rest is carried out.
    if !edits.is_empty() {
        changes.insert(0, Change { verb: Verb::Set, object: Object::Server, name: String::new(), edits });
    }
    let is_manager = client.welcome.rank == pawl_model::access::Rank::Manager;
    ensure!(is_manager || !yes || changes.is_empty(), "only a manager may import settings and jobs");

    let names_queue = |name: &str| changes.iter().any(|change| change.object == Object::Queue && change.name == name);
    let has_queues = changes.iter().any(|change| change.object == Object::Queue);
    let lines = settings.clone();
    let lines = Vec::from_iter(lines.iter().filter_map(|item| item.mapping.node_config.as_ref()));
    let own = client.queues()?.into_iter().filter(|view| has_queues && !names_queue(&view.queue.name));
    let mut notes = Vec::new();
    if history.too_old > 0 {
        notes.push(format!("Jobs that ended more than job_history_duration ago are left out: {}.", history.too_old));
    }
    if history.incomplete > 0 {
        notes.push(format!("End records that lack a user, a time or the nodes are left out: {}.", history.incomplete));
    }
    if has_queues && next_number.is_none() {
        notes
            .push("No file tells the old server's last job number: give its accounting logs, or --next-number.".into());
    }
    if !lines.is_empty() {
        notes.push("On each other node, once it has joined, import its own mom_priv/config.".into());
    }
    for view in own {
        let name = &view.queue.name;
        notes.push(format!(
            "Queue {name} is not in these files, and stays: `qmgr -c 'delete queue {name}'` removes it."
        ));
    }
    let next_number = next_number.unwrap_or(0).max(client.server()?.next_number);
    let plan = Plan { settings, dialect: dialect.name(), next_number, jobs: history.count(), notes };
    if json {
        crate::console::table::print_json(&plan)?
    } else {
        plan.print(&mut std::io::stdout().lock())?
    }
    if !yes && !is_confirmed()? {
        say("Nothing was changed: --yes carries the plan out.");
        return Ok(());
    }
    configure_agents(client.home(), &lines)?;
    for Change { verb, object, name, edits } in changes {
        let stopped = format!("the import stopped at {} {name}; it can be run again", object.word());
        client.change(Command::Manage { verb, object, name, edits }).context(stopped)?;
    }
    import_history(&mut client, history)?;
    reservations::make(&mut client, standing)?;
    advise("Done.");
    Ok(())
}

/// Makes and changes nodes as these lines of TORQUE's `nodes` file say.
pub fn take_nodes(client: &mut Client, path: &Path, text: String) -> anyhow::Result<()> {
    let file = SiteFile { path: path.display().to_string(), kind: FileKind::Nodes, text };
    let mut found = items(None, &[file], &client.welcome.head, client.welcome.dialect)?;
    let mut model = pawl_sim::Simulator::new(copy_of(client)?, Default::default());
    for Change { verb, object, name, edits } in pawl_import::dry_run(&mut model, &mut found)? {
        client.change(Command::Manage { verb, object, name, edits })?;
    }
    for item in found.iter().filter(|item| item.mapping.verdict == Disposition::Unsupported) {
        say(&format!("pawl: {}:{}: {} is left out: {}", item.file, item.line, item.setting, item.mapping.reason));
    }
    Ok(())
}

/// An admin who follows a PBS guide may create a file such as `sched_priv/sched_config` in the home, where Pawl does not
/// read it. For each such file, this returns lines that say so and give the directives with the same effect.
pub fn notices(home: &Home, server: &str) -> Vec<String> {
    let of_file = |path: &Path, kind| {
        let file = SiteFile { path: path.display().to_string(), kind, text: read(path)? };
        // What the lines say is the same in both dialects.
        let mut found = items(None, &[file], server, Dialect::OpenPbs)?;
        found.retain(|item| item.line > 0);
        let advice = |item: Item| match (&item.mapping.qmgr[..], &item.mapping.node_config) {
            ([], Some(_)) => vec![format!("line {}: put it in {}", item.line, home.node("NAME").config().display())],
            (directives, _) => directives
                .iter()
                .map(|directive| {
                    format!("line {}: qmgr -c '{}'", item.line, directive.trim_end().replace('\'', r"'\''"))
                })
                .collect(),
        };
        anyhow::Ok(Vec::from_iter(found.into_iter().flat_map(advice).take(50)))
    };
    let layout = Layout::read(home).ok().flatten();
    let is_read = |path: &PathBuf, kind: FileKind| match kind {
        FileKind::Environment => true,
        FileKind::Nodes => layout.as_ref().is_some_and(|layout| !layout.is_shared),
        FileKind::NodeConfig => {
            layout.as_ref().and_then(|layout| layout.old_config.as_ref()).is_none_or(|own| own == path)
        }
        _ => false,
    };
    let all = PLACES.iter().map(|(place, kind)| (home.0.join(place), *kind));
    let present = all.filter(|(path, kind)| path.is_file() && !is_read(path, *kind));
    let notice = |(path, kind): (PathBuf, FileKind)| {
        let opening = format!("{0} has no effect here; `pawl import {0}` takes it in", path.display());
        let advice = of_file(&path, kind).unwrap_or_else(|error| vec![format!("{error:#}")]);
        [opening].into_iter().chain(advice.into_iter().map(|line| format!("  {}", printable(&line))))
    };
    present.flat_map(notice).collect()
}
