//! `printjob`. The server decides what the caller may see of a job.

use crate::call::{Call, CommandResult};
use crate::console::unwritable;
use crate::job::act;
use pawl_dialect::printable;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::{Shown, job};
use pawl_model::fault::Cause;
use pawl_model::job::Stage;
use pawl_model::message::{JobQuery, JobView, Target};
use std::io::{IsTerminal, Write};

const RULE: &str = "---------------------------------------------------";

pub fn run(call: &mut Call) -> CommandResult {
    if call.arguments.has("a") && call.arguments.has("s") {
        return Err(call.misuse("").hint("give -a or -s, not both"));
    }
    for typed in call.operands(1)? {
        let print = if call.arguments.has("s") { print_script } else { print_record };
        if let Err(complaint) = find(call, &typed).and_then(|view| print(call, &view)) {
            call.console.fail(complaint);
        }
    }
    Ok(())
}

fn find(call: &mut Call, typed: &str) -> Result<JobView, Complaint> {
    let of_file = typed.strip_suffix(".JB").and_then(|path| path.rsplit('/').next());
    let name = act::job("printjob", of_file.unwrap_or(typed))?;
    let id = name.in_full(&call.audience.server);
    let query = JobQuery { targets: vec![Target::Job(name)], details: true, ..JobQuery::default() };
    let entries = call.read(|client| client.jobs_in_any_state(query)).map_err(|error| call.failure(&id, error))?;
    let entry = entries.into_iter().next().ok_or_else(|| call.unexpected())?;
    entry.found.map_err(|fault| match fault.cause {
        Cause::UnknownJob | Cause::NoSuchElement => Complaint::new(format!("Job {id} not found"), 1),
        _ => call.refusal(&id, &fault).status(1),
    })
}

/// The number under which the originals store the state.
fn state_number(call: &Call, view: &JobView) -> u32 {
    match view.job.stage() {
        Stage::Queued => 1,
        Stage::Held => 2,
        Stage::Deferred => 3,
        Stage::Running | Stage::Suspended => 4,
        Stage::Exiting => 5,
        Stage::Begun => call.dialect().pick(7, 4),
        Stage::Ended if view.in_live_array => 6,
        Stage::Ended => call.dialect().pick(9, 6),
    }
}

fn print_record(call: &mut Call, view: &JobView) -> CommandResult {
    let status = job::status(view, &call.audience);
    let state = state_number(call, view);
    let substate = job::substate(&view.job, call.dialect());
    let mut text = format!("{RULE}\njobid:\t{}\n{RULE}\n", status.name);
    text += &format!("state:\t\t{state:#x}\nsubstate:\t{substate:#x} ({substate})\n");
    text += &format!("stime:\t\t{}\nqueue:\t\t{}\n", job::started(&view.job).unwrap_or(0), view.job.queue);
    if !call.arguments.has("a") {
        text += "--attributes--\n";
        for field in &status.fields {
            let value = if let Shown::Date(time) = field.shown { time.to_string() } else { field.text() };
            text += &format!("{} = {}\n", field.name(), printable(&value));
        }
    }
    call.console.print(&(text + "\n"))
}

fn print_script(call: &mut Call, view: &JobView) -> CommandResult {
    let id = view.job.full_id(&call.audience.server);
    let payload = call.client.payload(view.job.id).map_err(|error| call.failure(&id, error).status(1))?;
    let Some(script) = &payload.program.script else {
        return Err(Complaint::new(format!("printjob: job {id} has no script"), 1).hint("it was given as a command"));
    };
    call.console.print(&format!("{RULE}\nJobscript for jobid:{id}\n{RULE}\n"))?;
    if std::io::stdout().is_terminal() {
        // A user's script must not drive the terminal of a manager who reads it.
        for piece in String::from_utf8_lossy(script.as_slice()).split_inclusive(['\n', '\t']) {
            let text = piece.trim_end_matches(['\n', '\t']);
            call.console.print(&format!("{}{}", printable(text), &piece[text.len()..]))?;
        }
    } else {
        call.console.out.write_all(script.as_slice()).map_err(unwritable)?;
    }
    call.console.print("\n")
}
