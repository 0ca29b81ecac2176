use crate::call::{Call, CommandResult};
use crate::console::advise;
use crate::job::act;
use pawl_dialect::qsub::attributes::{self, Reader};
use pawl_model::attribute::{Edit, Operation};

use pawl_model::message::Action;

fn inherited(name: &str) -> Option<String> {
    std::env::var(name).inspect_err(|error| advise(&format!("qalter: -v leaves out {name}: {error}"))).ok()
}

pub fn run(call: &mut Call) -> CommandResult {
    let folder = crate::job::submit::current_folder(call)?;
    let redefined = call.client.welcome.redefined_resources.clone();
    let mut reader = Reader::new(call.manual, call.dialect(), &folder, call.audience.now, &redefined);
    let mut edits = Vec::new();
    let mut chosen = None;
    for given in &call.arguments.given {
        match (given.key(), given.text()) {
            ("" | "q", _) => {}
            ("t", text) => {
                let (indices, cap) = text.split_once('%').map_or((&*text, None), |(indices, cap)| (indices, Some(cap)));
                edits.extend(cap.map(|cap| Edit::set("max_run_subjobs", cap)));
                chosen = match indices {
                    "" => None,
                    _ => Some(act::parse_indices(call, indices, "indices, as in 1-3,7, or %N")?),
                };
            }
            ("v", _) => {
                let expected = "NAME or NAME=VALUE in UTF-8, separated by commas, with matching quotes";
                let set = given.value.to_str().and_then(|list| attributes::variables(list, inherited));
                edits.extend(set.ok_or_else(|| call.illegal("v", expected))?);
            }
            _ => edits.extend(reader.read(given)?),
        }
    }
    for edit in edits.iter_mut().filter(|edit| edit.resource.is_some() && edit.value.is_empty()) {
        edit.operation = Operation::Unset;
    }
    for warning in &reader.warnings {
        advise(&format!("qalter: {warning}"));
    }
    let jobs = call.operands(1)?;
    // The cap belongs to the whole array, whichever of its elements the other changes are for.
    let cap: Vec<Edit> = edits.extract_if(.., |edit| chosen.is_some() && edit.attribute == "max_run_subjobs").collect();
    if !cap.is_empty() {
        act::on_jobs(call, &jobs, None, Action::Alter(cap))?;
        if edits.is_empty() {
            return Ok(());
        }
    }
    act::on_jobs(call, &jobs, chosen, Action::Alter(edits))
}
