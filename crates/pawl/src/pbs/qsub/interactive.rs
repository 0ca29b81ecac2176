//! `qsub -I`.

use crate::call::{Call, CommandResult};
use crate::console::say;
use crate::job::submit::{self, Interruption};
use crate::task::terminal;
use crate::task::x11::XDisplay;
use pawl_dialect::qsub::Draft;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::comment;
use pawl_host::home::Home;
use pawl_model::job::Outcome;
use pawl_model::message::{Action, Command, Deletion, JobView};
use pawl_wire::channel::{Task, TaskCommand};

pub fn run(call: &mut Call, draft: &Draft) -> CommandResult {
    if let Some(error) = draft.errors.first() {
        return Err(error.clone());
    }
    if !terminal::is_present() {
        return Err(Complaint::new(
            "qsub:\tstandard input and output must be a terminal for\n\tinteractive job submission",
            1,
        ));
    } else if !Home::in_use().agent_socket().exists() {
        return Err(
            Complaint::new("qsub: an interactive job needs an agent on this host", 1).hint("`pawl join` gives it one")
        );
    }
    let screen = draft
        .forwards_x
        .then(|| XDisplay::find(draft.xauth.as_deref()).ok_or_else(|| Complaint::new("qsub: DISPLAY not set", 1)))
        .transpose()?;
    let signals =
        Interruption::catch().map_err(|error| Complaint::new(format!("qsub: cannot catch signals: {error}"), 1))?;
    let (id, full_id) = submit::send(call, draft)?;
    let interruption = signals.delete_on_arrival(id);
    let tell = |call: &mut Call, line: String| call.console.print(&line).and_then(|()| call.console.flush());
    tell(call, format!("qsub: waiting for job {full_id} to start\n"))?;

    let has_begun = call.await_job(id, false)?.end().is_none();
    let mut lost = None;
    if has_begun {
        tell(call, format!("qsub: job {full_id} ready\n\n"))?;
        let work = match &draft.shell_line {
            Some(line) => TaskCommand::LoginLine(line.clone().into_bytes().into()),
            None => TaskCommand::Login(draft.submission.payload.program.arguments.clone()),
        };
        lost = terminal::attach(id, None, 0, Task::new(work), screen).err();
    }
    // The job would otherwise hold its nodes for a terminal that will never come.
    if lost.is_some() && interruption.get().is_none() {
        call.change(Command::Act {
            jobs: vec![id.into()],
            action: Action::Delete(Deletion { quietly: true, ..Deletion::default() }),
        })?
        .ok();
    }
    let job = call.await_job(id, true)?;
    let is_plain = job.end().is_some_and(|end| matches!(end.outcome, Outcome::Exited(_) | Outcome::Signalled(_)));
    let why = comment::comment(&JobView::bare(job), pawl_model::Dialect::OpenPbs).unwrap_or_default();
    if !has_begun {
        return Err(Complaint::new(format!("qsub: job {full_id} apparently deleted"), 1).hint(why));
    }
    if let Some(error) = lost {
        say(&format!("qsub: {error}"));
    }
    if !is_plain {
        say(&format!("qsub: {why}"));
    }
    tell(call, format!("\nqsub: job {full_id} completed\n"))
}
