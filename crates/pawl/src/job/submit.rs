//! What `qsub`, `pawl run` and `pawl check` share: reading a script and submitting it.

use super::{submit_filter, torque_cfg};
use crate::call::Call;
use crate::console::{advise, reason, say};
use pawl_client::submitter::Submitter;
use pawl_dialect::qsub::{self, Draft, Script};
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::message::{Action, Command, Deletion, Reply};
use pawl_model::{Dialect, bounds};
use pawl_wire::Client;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The current folder as `$PWD` has it, with links unresolved, since that path is the one that works on other hosts.
pub fn current_folder(call: &Call) -> Result<String, Complaint> {
    let failed = |why: String| Complaint::new(format!("{}: cannot get the current folder: {why}", call.manual.name), 3);
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let actual = std::env::current_dir().map_err(|error| failed(reason(&error)))?;
    let named = std::env::var_os("PWD").map(PathBuf::from);
    let named = named
        .filter(|named| named.is_absolute() && identity(named).is_some_and(|found| Some(found) == identity(&actual)));
    named.unwrap_or(actual).into_os_string().into_string().map_err(|_| failed("its name is not UTF-8".into()))
}

fn script(call: &Call) -> Result<Option<Script>, Complaint> {
    let mut operands = call.arguments.given.iter().filter(|given| given.option.is_none());
    let path = operands.next().map(|given| &given.value);
    let has_command = !call.arguments.rest.is_empty();
    let ends_in_dashes = call.typed.last().is_some_and(|word| word == "--")
        && call.arguments.given.last().is_none_or(|given| given.value != "--");
    let lacks_command = ends_in_dashes && !has_command && call.dialect() == Dialect::OpenPbs;
    if operands.next().is_some() || (path.is_some() && has_command) || lacks_command {
        return Err(call.misuse("").hint("give one script, or a command after --; arguments for a script go in -F"));
    } else if has_command || (path.is_none() && call.arguments.has("I")) {
        return Ok(None);
    }
    let path = path.filter(|path| *path != "-");
    let name = path.map(|path| path.to_string_lossy().into_owned());
    if path.is_none() && io::stdin().is_terminal() {
        advise("Job script will be read from standard input. Submit with CTRL+D.");
    }
    let mut contents = Vec::new();
    let most = bounds::SCRIPT_BYTES as u64 + 1;
    let read = match path {
        Some(path) => File::open(path).and_then(|file| file.take(most).read_to_end(&mut contents)),
        None => io::stdin().take(most).read_to_end(&mut contents),
    };
    read.map_err(|error| {
        let name = name.as_deref().unwrap_or("-");
        let why = reason(&error);
        let text = call
            .dialect()
            .pick(format!("qsub: script file:: {why}"), format!("qsub: script file '{name}' cannot be loaded - {why}"));
        Complaint::new(text, 1).hint(format!("{name} cannot be read; to run a command, put -- before it"))
    })?;
    check_size(call, &contents)?;
    Ok(Some(Script { name, contents }))
}

fn check_size(call: &Call, contents: &[u8]) -> Result<(), Complaint> {
    let size = bounds::check("the size of the script in bytes", contents.len(), bounds::SCRIPT_BYTES);
    size.map_err(|fault| {
        qsub::Draft::default().refusal(call.dialect(), &Fault { cause: Cause::ScriptTooLarge, ..fault })
    })
}

/// The filter gets the script with its line ends mended. A job without a script is filtered as an empty one.
fn filtered(
    call: &Call,
    filter: &str,
    script: Option<Script>,
    warnings: &mut Vec<String>,
) -> Result<Script, Complaint> {
    let Script { name, contents } = script.unwrap_or(Script { name: None, contents: Vec::new() });
    let contents = qsub::script::clean(contents, warnings).map_err(|why| Complaint::new(format!("qsub: {why}"), 1))?;
    // A filter knows only the options of `qsub`, and not that of `pawl check`.
    let takes_json = call.manual.options().any(|option| option.flag == "json");
    let arguments: Vec<OsString> = call.typed.iter().filter(|word| !takes_json || *word != "--json").cloned().collect();
    let contents = submit_filter::apply(filter, &arguments, &contents)?;
    check_size(call, &contents)?;
    Ok(Script { name, contents })
}

pub fn draft(call: &mut Call) -> Result<Draft, Complaint> {
    // TORQUE's `-I -x` takes its operands for a line of shell.
    let has_line = call.arguments.has("x") && call.arguments.has("I") && call.arguments.rest.is_empty();
    let shell_line = if has_line { Some(call.operands(1)?.join(" ")) } else { None };
    if let Some(line) = &shell_line {
        call.arguments.rest = vec![line.into()];
        call.arguments.given.retain(|given| given.option.is_some());
    }
    let folder = current_folder(call)?;
    let mut warnings = Vec::new();
    let config = torque_cfg::load(call.client.welcome.dialect, &mut warnings)?;
    let mut script = script(call)?;
    let has_script = script.is_some();
    std::thread::sleep(Duration::from_secs(config.sleep_seconds));
    if let Some(filter) = &config.submit_filter {
        script = Some(filtered(call, filter, script, &mut warnings)?);
    }
    let variables = Vec::from_iter(std::env::vars_os());
    let submitter =
        Submitter { welcome: &call.client.welcome, dialect: call.dialect(), folder: &folder, variables: &variables };
    let mut draft = submitter.draft_from(call.typed, &call.arguments, script, &config);
    if !has_script {
        // Of what a filter has printed, only the directives count.
        Arc::make_mut(&mut draft.submission.payload).program.script = None;
    }
    draft.submission.warnings.append(&mut warnings);
    Ok(Draft { shell_line, xauth: config.xauth, ..draft })
}

/// Returns the job's id, and that id in full, once the job is on the server's disk.
pub fn send(call: &mut Call, draft: &Draft) -> Result<(JobId, String), Complaint> {
    if let Some(error) = draft.errors.first() {
        return Err(error.clone());
    }
    match call.change(Command::Submit(Box::new(draft.submission.clone())))? {
        Ok(Reply::Submitted { id, full_id, warnings }) => {
            for warning in warnings {
                advise(&format!("{}: warning: {warning}", call.manual.name));
            }
            Ok((id, full_id))
        }
        Ok(_) => Err(call.unexpected()),
        Err(fault) => Err(draft.refusal(call.dialect(), &fault)),
    }
}

/// Ctrl-C and the like, for a command that waits for its job. They are caught before the job is submitted, so that
/// none can end the command and leave the job behind.
pub struct Interruption(Signals);

impl Interruption {
    pub fn catch() -> io::Result<Self> {
        Signals::new([SIGINT, SIGTERM, SIGHUP]).map(Self)
    }

    /// The first signal deletes the job and is noted in the result. A second ends this process.
    pub fn delete_on_arrival(mut self, job: JobId) -> Arc<OnceLock<i32>> {
        let caught = Arc::new(OnceLock::new());
        let note = caught.clone();
        std::thread::spawn(move || {
            for signal in self.0.forever() {
                if note.set(signal).is_err() {
                    std::process::exit(128 + signal);
                }
                let deletion = Command::Act { jobs: vec![job.into()], action: Action::Delete(Deletion::default()) };
                if let Err(error) = Client::connect(Home::in_use()).and_then(|mut client| client.change(deletion)) {
                    say(&format!("pawl: job {job} cannot be deleted: {error}"));
                    std::process::exit(128 + signal);
                }
            }
        });
        caught
    }
}
