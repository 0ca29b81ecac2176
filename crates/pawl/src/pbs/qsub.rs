mod interactive;

use crate::call::{Call, CommandResult};
use crate::console::{reason, say};
use crate::job::submit::{self, Interruption};
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::job::exit_status;
use pawl_model::Dialect;
use pawl_model::job::Outcome;

pub fn run(call: &mut Call) -> CommandResult {
    let draft = submit::draft(call)?;
    if draft.is_on("interactive") {
        return interactive::run(call, &draft);
    }
    let signals = draft.is_on("block").then(Interruption::catch).transpose();
    let signals =
        signals.map_err(|error| Complaint::new(format!("qsub: cannot catch signals: {}", reason(&error)), 1))?;
    let (id, full_id) = submit::send(call, &draft)?;
    if !draft.is_silent {
        let printed = call.console.print(&format!("{full_id}\n")).and_then(|()| call.console.flush());
        if printed.is_err() {
            say(&format!("qsub: job {full_id} was submitted, but its id cannot be printed"));
            return printed;
        }
    }
    let Some(signals) = signals else { return Ok(()) };
    let interruption = signals.delete_on_arrival(id);
    let job = call.await_job(id, true)?;
    if let Some(signal) = interruption.get() {
        return Err(Complaint::new(format!("qsub: wait for job {full_id} interrupted by signal {signal}"), 2));
    }
    let why = match job.end().map(|end| (&end.deleted_by, &end.outcome)) {
        Some((Some(by), _)) => format!("Job to be deleted at request of {by}"),
        Some((_, Outcome::Aborted(why) | Outcome::FilledNode(why) | Outcome::NotStarted(why) | Outcome::Lost(why))) => {
            format!("Job aborted: {why}")
        }
        _ => {
            call.console.status = exit_status(&job, Dialect::OpenPbs).map_or(3, |status| status.rem_euclid(256));
            return Ok(());
        }
    };
    Err(Complaint::new(format!("qsub: {full_id} {why}"), 3))
}
