use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_client::release::{self, Released};
use pawl_dialect::refusal::{Complaint, Wording};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::NodesToRelease;

pub fn run(call: &mut Call) -> CommandResult {
    let nodes = chosen_nodes(call)?;
    let typed = call.arguments.value("j").or_else(|| std::env::var("PBS_JOBID").ok()).filter(|id| !id.is_empty());
    let typed = typed.ok_or_else(|| {
        Complaint::new("pbs_release_nodes: No jobid given", 2).hint("outside a job, name the job with -j")
    })?;
    let job = act::job(call.manual.name, &typed).map_err(|complaint| complaint.status(2))?;
    let full = job.in_full(&call.audience.server);
    match release::release_nodes(&mut call.client, job, nodes) {
        Ok(Released::Done) => Ok(()),
        Ok(Released::StillCleaning) => {
            call.console.print("pbs_release_nodes: the nodes are still cleaning up, and are freed once they have\n")
        }
        Err(error) => Err(call.failure(&full, error)),
    }
}

fn chosen_nodes(call: &Call) -> Result<NodesToRelease, Complaint> {
    let named = call.arguments.operands();
    let wants_all = call.arguments.has("a");
    let Some(kept) = call.arguments.value("k") else {
        return match (wants_all, named.is_empty()) {
            (true, true) => Ok(NodesToRelease::All),
            (false, false) => Ok(NodesToRelease::Named(named.join("+").split('+').map(String::from).collect())),
            _ => Err(call.misuse("").hint("give either nodes, -a or -k")),
        };
    };
    if wants_all {
        return Err(call.misuse("-a and -k options cannot be used together"));
    }
    if !named.is_empty() {
        return Err(call.misuse("cannot supply node list with -k option"));
    }
    release::keeping(&kept).ok_or_else(|| {
        let status = Wording::of(call.dialect(), call.manual.name, "", &Fault::new(Cause::Invalid, "")).status();
        Complaint::new(r#"pbs_release_nodes: only a "select=" string is valid in -k option"#, status)
            .hint("-k takes a number of nodes, or chunks as in select=2:ncpus=4")
    })
}
