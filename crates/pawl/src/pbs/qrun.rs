use super::act;
use crate::call::{Call, Outcome};
use pawl_model::request::{Action, Assignment};

pub fn run(call: &mut Call) -> Outcome {
    let nodes = call.option("H", "nodes, as in n1+n2 or (n1:ncpus=2)+(n2:ncpus=2)", |text| match text {
        // OpenPBS's way to say "where the job last ran, or anywhere".
        "-" => Some(Vec::new()),
        _ => text.split('+').map(assignment).collect(),
    })?;
    act::on_jobs(call, &call.operands(1)?, None, Action::Run(nodes.unwrap_or_default()))
}

fn assignment(text: &str) -> Option<Assignment> {
    let mut pieces = text.trim().trim_matches(['(', ')']).split(':');
    let node = pieces.next()?.split('/').next().filter(|node| !node.is_empty())?.into();
    let term = |(name, value): (&str, &str)| (if name == "ppn" { "ncpus" } else { name }.into(), value.into());
    Some(Assignment { node, terms: pieces.map(|piece| piece.split_once('=').map(term)).collect::<Option<_>>()? })
}
