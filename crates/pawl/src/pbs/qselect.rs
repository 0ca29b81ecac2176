use crate::call::{Call, CommandResult};
use pawl_client::listing::{self, Arrays};
use pawl_dialect::refusal::Complaint;
use pawl_dialect::select;
use pawl_model::attribute::Catalog;
use pawl_model::fault::Cause;
use pawl_model::message::{Ended, JobQuery, Target};
use pawl_wire::{ClientError, Parts};

fn failure(call: &Call, error: ClientError) -> Complaint {
    let has_no_history = error.cause() == Some(&Cause::NoHistory);
    let complaint = call.failure("", error);
    if has_no_history { complaint.status(0) } else { complaint }
}

pub fn run(call: &mut Call) -> CommandResult {
    if !call.arguments.operands().is_empty() {
        return Err(call.misuse("").hint("qselect takes only options; a queue is chosen with -q"));
    }
    let catalog = if call.arguments.has("l") { Catalog { site: call.resources()?.into() } } else { Catalog::default() };
    let arguments = &call.arguments;
    let dialect = call.dialect();
    let conditions = select::conditions(arguments, &call.audience, &catalog)?;
    let destination = arguments.value("q").unwrap_or_default();
    let targets = Vec::from_iter(
        Some(call.local(&destination)?).filter(|name| !name.is_empty()).map(|name| Target::Queue(name.into())),
    );
    let unfolds = arguments.has("T") || !dialect.pick(true, arguments.has("J"));
    let query = JobQuery {
        targets: targets.clone(),
        users: super::qstat::owners(arguments),
        ended: if arguments.has_any(&["x", "H"]) { Ended::Kept } else { dialect.pick(Ended::Hidden, Ended::Recent) },
        only_started: false,
        elements: unfolds,
        estimates: false,
        as_rows: None,
        part: None,
        details: false,
    };
    // The ended elements of a live array count only if their state is asked for.
    let hides_ended = query.ended == Ended::Hidden && !arguments.has("s");
    let mut parts = Parts::of(query);
    while let Some(listed) = parts.fetch(&mut call.client).map_err(|error| failure(call, error))? {
        for (_, row) in listing::rows(listed, &targets, if unfolds { Arrays::OnlyElements } else { Arrays::Folded }) {
            let view = row.map_err(|fault| call.refusal("", &fault))?;
            if conditions.iter().all(|holds| holds(&view)) && !(hides_ended && view.job.end().is_some()) {
                call.console.print(&(view.job.full_id(&call.audience.server) + "\n"))?;
            }
        }
    }
    Ok(())
}
