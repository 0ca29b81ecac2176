//! Trying a plan on a copy of the cluster, so that the real one gets all of it or nothing.

use crate::{Disposition, Error, Item, not_needed, unsupported};
use pawl_dialect::qmgr::{self, Directive};
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Verb;
use pawl_model::site::DEFAULT_SCHEDULER;
use pawl_sim::Simulator;

pub struct Change {
    pub verb: Verb,
    pub object: Object,
    pub name: String,
    pub edits: Vec<Edit>,
}

fn changes(directive: &str) -> Result<Vec<Change>, String> {
    let Directive::Request(request) = qmgr::parse(directive)? else { return Ok(Vec::new()) };
    let verb = if request.verb == qmgr::Verb::Create { Verb::Create } else { Verb::Set };
    // The old server's name is not this one's.
    let is_single = request.object == Object::Server
        || (request.object == Object::Scheduler && request.names.iter().all(|name| name == DEFAULT_SCHEDULER));
    let names = if is_single || request.names.is_empty() { vec![String::new()] } else { request.names };
    let change = |name: String| Change {
        verb: if is_single { Verb::Set } else { verb },
        object: request.object,
        name: name.split('@').next().unwrap_or_default().into(),
        edits: request.edits.clone(),
    };
    Ok(names.into_iter().map(change).collect())
}

/// Applies a change. Creating an object that exists becomes setting it, so that a second import does no harm.
fn attempt(simulator: &mut Simulator, mut change: Change) -> Result<Change, Fault> {
    let mut manage = |change: &Change| simulator.manage(change.verb, change.object, &change.name, change.edits.clone());
    match manage(&change) {
        Err(fault)
            if matches!(
                fault.cause,
                Cause::QueueExists | Cause::NodeExists | Cause::ResourceExists | Cause::SchedulerExists
            ) && change.verb == Verb::Create =>
        {
            change.verb = Verb::Set;
            manage(&change).map_err(|again| if again.cause == Cause::UnknownResource { fault } else { again })?
        }
        result => result?,
    }
    Ok(change)
}

/// Returns the changes in the order in which they work. A setting that the cluster refuses becomes an unsupported
/// one, unless its value is at fault.
pub fn dry_run(simulator: &mut Simulator, items: &mut [Item]) -> Result<Vec<Change>, Error> {
    let error = |item: &Item, why: String| Error { path: item.file.clone(), line: item.line, why };
    let mut planned = Vec::new();
    for (position, item) in
        items.iter().enumerate().filter(|(_, item)| item.mapping.verdict == Disposition::CarriedOver)
    {
        let own = item
            .mapping
            .qmgr
            .iter()
            .map(|directive| changes(directive))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|why| error(item, why))?;
        planned.push((position, Vec::from_iter(own.into_iter().flatten())));
    }
    // Each kind of object may name those before it.
    let order = [Object::Resource, Object::Queue, Object::Node];
    planned.sort_by_key(|(_, own)| {
        own.first().and_then(|first| order.iter().position(|object| *object == first.object)).unwrap_or(order.len())
    });
    let mut all = Vec::new();
    for (position, own) in planned {
        let item = &mut items[position];
        let apply_all = || {
            for change in own {
                all.push(attempt(simulator, change)?);
            }
            Ok::<_, Fault>(())
        };
        match apply_all() {
            Ok(()) => {}
            Err(fault) if matches!(fault.cause, Cause::BadValue | Cause::TooLarge) => {
                return Err(error(item, fault.hint));
            }
            Err(fault) if fault.cause == Cause::ResourceExists => item.mapping = not_needed("it is built in"),
            Err(fault) => item.mapping = unsupported(fault.hint),
        }
    }
    Ok(all)
}
