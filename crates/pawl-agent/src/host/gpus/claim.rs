//! Which GPUs an attempt on this node has.

use super::survey::FoundGpu;
use pawl_model::Name;
use pawl_model::message::LocalAllocation;
use pawl_shepherd::cgroup::Device;
use pawl_shepherd::record::Spec;

#[derive(Clone, Debug, Default)]
pub struct GpuClaim {
    /// As the server numbers them.
    pub numbers: Vec<u32>,
    /// One for each number. There are none for GPUs that are only declared, and Pawl 0.1 recorded them only where it
    /// could not hide other GPUs.
    pub ids: Vec<Name>,
    /// What the attempt was denied, by which its GPUs are told where it has no ids.
    pub denied: Vec<Device>,
}

impl GpuClaim {
    pub fn of(allocation: &LocalAllocation) -> Self {
        Self { numbers: allocation.gpus.clone(), ids: allocation.gpu_ids.clone(), denied: Vec::new() }
    }

    pub fn of_record(spec: &Spec) -> Self {
        let mut claim = Self::of(&spec.launch.allocation);
        if claim.ids.is_empty() && !claim.numbers.is_empty() {
            let names = spec.gpu_variables.iter().flat_map(|(_, list)| list.split(','));
            claim.ids =
                names.filter(|name| name.starts_with("GPU-") || name.starts_with("MIG-")).map(Name::from).collect();
            claim.denied = spec.terms.devices.iter().flat_map(|policy| policy.denied.clone()).collect();
        }
        claim
    }

    /// The number under which the attempt has this GPU, if it has it. `all` is a whole survey, and the server's numbers
    /// begin at `first`.
    pub(super) fn number_of(&self, gpu: &FoundGpu, all: &[FoundGpu], first: u32) -> Option<u32> {
        let numbers = Vec::from_iter(self.numbers.iter().map(|number| number + first));
        if self.ids.len() == numbers.len() {
            return self.ids.iter().position(|id| *id == gpu.id).map(|place| numbers[place]);
        }
        let is_denied = |gpu: &FoundGpu| gpu.devices.iter().any(|device| self.denied.contains(device));
        let open = Vec::from_iter(all.iter().filter(|gpu| !is_denied(gpu)));
        if !self.denied.is_empty() && open.len() == numbers.len() {
            return open.iter().position(|open| open.id == gpu.id).map(|place| numbers[place]);
        }
        // Pawl 0.1 numbered the GPUs that it had found by their order, and denied a job all of those but its own.
        let mut number = 0;
        for other in all {
            let is_own = !is_denied(other) && numbers.contains(&number);
            if other.id == gpu.id {
                return is_own.then_some(number);
            }
            if is_own || is_denied(other) || self.denied.is_empty() {
                number += 1;
            }
        }
        None
    }
}
