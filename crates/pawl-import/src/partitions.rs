//! The files of schedulers besides the default one. Each has a `sched_priv` of its own.

use crate::{Destination, Error, FileKind, Item, Mapping, SiteFile};
use crate::{carried_over, is_of_pbs_sched, lines, read_together, server, set};
use pawl_model::attribute::Object;
use pawl_model::id::is_object_name;
use pawl_model::site::DEFAULT_SCHEDULER;
use std::collections::BTreeSet;

/// OpenPBS gives the scheduler NAME the folder `sched_priv_NAME`, unless it is told another.
pub fn scheduler_of_folder(folder: &str) -> Option<&str> {
    folder.strip_prefix("sched_priv_").filter(|name| is_object_name(name))
}

/// None for the default scheduler, and for a file that is no scheduler's.
fn scheduler_of<'a>(file: &'a SiteFile, named: Option<&'a str>) -> Option<&'a str> {
    let of_folder = || scheduler_of_folder(file.path.rsplit('/').nth(1)?);
    named.or_else(of_folder).filter(|name| is_of_pbs_sched(file.kind) && *name != DEFAULT_SCHEDULER)
}

/// Every setting of the files, but not the accounting logs. The files of a `sched_priv` are for the scheduler that is
/// `named`, or else for the one that their folder is named after.
pub fn read_for(named: Option<&str>, files: &[SiteFile], destination: &Destination) -> Result<Vec<Item>, Error> {
    let of_site = Vec::from_iter(files.iter().filter(|file| scheduler_of(file, named).is_none()));
    let mut items = read_together(&of_site, destination)?;
    let printed = Vec::from_iter(files.iter().filter(|file| file.kind == FileKind::Qmgr));
    for name in BTreeSet::from_iter(files.iter().filter_map(|file| scheduler_of(file, named))) {
        let own = Vec::from_iter(files.iter().filter(|file| scheduler_of(file, named) == Some(name)));
        items.extend(of_scheduler(name, &own, &printed, destination)?);
    }
    Ok(items)
}

/// `own` is not empty. The output of `qmgr` is read only for what it says of backfill.
fn of_scheduler(
    name: &str,
    own: &[&SiteFile],
    printed: &[&SiteFile],
    destination: &Destination,
) -> Result<Vec<Item>, Error> {
    let implied = |file: &SiteFile, setting: String, mapping: Mapping| Item {
        file: file.path.clone(),
        line: 0,
        setting,
        mapping,
    };
    let mut items = read_together(&[own, printed].concat(), destination)?;
    items.retain(|item| own.iter().any(|file| file.path == item.file));
    let mut has_depth = false;
    for directive in items.iter_mut().flat_map(|item| &mut item.mapping.qmgr) {
        // The files set nothing of the server's but its `backfill_depth`, which a scheduler also has.
        if let Some(rest) = directive.strip_prefix("set sched ").or(directive.strip_prefix("set server ")) {
            has_depth |= rest.starts_with("backfill_depth");
            *directive = format!("set sched {name} {rest}");
        }
    }
    let first = own.iter().min_by_key(|file| file.kind).unwrap_or(&own[0]);
    let made = carried_over([format!("create sched {name}")]);
    let mut opening = vec![implied(first, format!("These are the files of scheduler {name}"), made)];
    // The default scheduler's files may set the server's to 0.
    if first.kind == FileKind::Scheduler && !has_depth {
        let directives = Vec::from_iter(printed.iter().flat_map(|file| lines(&file.text)));
        let depth = server::values(&directives, Object::Server, None, "backfill_depth").pop();
        let mapping = set(&format!("sched {name} backfill_depth ="), depth.as_deref().unwrap_or("1"));
        opening.push(implied(first, "It keeps nodes for as many jobs as the server allowed".into(), mapping));
    }
    Ok([opening, items].concat())
}
