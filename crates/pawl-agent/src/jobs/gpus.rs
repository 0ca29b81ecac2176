//! What follows from each survey of the GPUs: the server and the log hear of changes, and jobs are charged their load.

use crate::host::gpus::Survey;
use crate::host::gpus::watch::{GpuWatch, WatchSettings};
use crate::state::Agent;
use pawl_model::job::RunId;
use pawl_model::message::Report;
use pawl_model::node::Gpu;
use pawl_protocol::Node;

impl Agent {
    pub(crate) fn on_gpu_survey(&mut self, mut survey: Survey, watch: &GpuWatch) {
        let loads = std::mem::take(&mut survey.loads);
        let gpus = &mut self.machine.gpus;
        let before = gpus.facts();
        let failure_before = gpus.failed_discovery();
        let stored = gpus.update(survey, &self.runs.gpu_claims(None));
        self.runs.count_gpu_usage(gpus, &loads);
        watch.go_on(WatchSettings { condition: gpus.condition(), wants_loads: self.runs.use_gpus() });

        let now = gpus.facts();
        let failure = gpus.failed_discovery();
        if let Err(error) = stored {
            self.log_node(&format!("cannot store the numbers of the GPUs: {error}"));
        }
        for gpu in now.iter().filter(|gpu| !before.contains(gpu)) {
            let Gpu { id, model, fault, .. } = gpu;
            let state = fault.as_ref().map_or("in service".into(), |why| format!("out of service: {why}"));
            self.log_node(&format!("GPU {} ({model}, {id}) is {state}", gpu.number.unwrap_or_default()));
        }
        if failure != failure_before
            && let Some(failure) = &failure
        {
            self.log_node(&failure.why);
        }
        if now != before || failure != failure_before {
            self.tell(Report::Facts(self.machine.facts(&self.name)));
        }
    }

    /// Why an attempt that is among the runs already cannot have its GPUs.
    pub(crate) fn gpu_refusal(&self, id: RunId) -> Option<String> {
        let claim = &self.runs.0.get(&id)?.own.gpus;
        if claim.numbers.is_empty() {
            return None;
        }
        self.machine.gpus.refusal(claim, &self.runs.gpu_claims(Some(id)))
    }
}
