//! What a job gets of the GPUs: the devices that it may and may not open, and the variables that name its own.

use super::inventory::GpuInventory;
use super::nvidia;
use super::survey::{FoundGpu, Maker, SurveyFailure};
use pawl_model::message::LocalAllocation;
use pawl_shepherd::cgroup::Device;
use std::path::Path;

const DRM_MAJOR: u32 = 226;
const RENDER_MINORS: std::ops::Range<u32> = 128..256;

pub struct GpuAccess<'a> {
    inventory: &'a GpuInventory,
    allocation: &'a LocalAllocation,
    own: Vec<&'a FoundGpu>,
}

impl<'a> GpuAccess<'a> {
    pub fn new(inventory: &'a GpuInventory, allocation: &'a LocalAllocation) -> Self {
        Self {
            inventory,
            allocation,
            own: allocation.gpus.iter().filter_map(|number| inventory.get(*number)).collect(),
        }
    }

    pub fn own_devices(&self) -> Vec<Device> {
        self.own.iter().flat_map(|gpu| gpu.devices.clone()).collect()
    }

    /// Every other GPU's, also of cards that have not been discovered, and whose files are made only later.
    pub fn denied_devices(&self) -> Vec<Device> {
        let survey = &self.inventory.survey;
        let mut denied = Vec::from_iter(self.inventory.numbering.gpus.values().flat_map(|gpu| gpu.devices.clone()));
        // If the driver does not say which file a job's card has, any could be that one.
        if self.own.len() == self.allocation.gpus.len() && self.own.iter().all(|gpu| !gpu.devices.is_empty()) {
            denied.extend(survey.nvidia_minors().iter().filter_map(|minor| Device::named(&format!("nvidia{minor}"))));
        }
        // A job can open the card of its MIG instance, on which others may yet be made.
        let split_cards =
            Vec::from_iter(self.own.iter().filter_map(|gpu| Some(format!("gpu{}/", gpu.mig_card_minor?))));
        if !split_cards.is_empty() {
            denied.extend(nvidia::capabilities(|name| split_cards.iter().any(|card| name.starts_with(card))));
        }
        let is_unanswered = matches!(survey.failure, Some(SurveyFailure::NoAnswer(_)));
        if self.inventory.knows(Maker::Amd) {
            // ROCm would count built-in graphics among the job's GPUs.
            denied.extend(survey.gpus.iter().flat_map(|gpu| gpu.devices.clone()));
            denied.extend(&survey.spare_devices);
        } else if survey.hardware.amd_cards_without_driver > 0 || (is_unanswered && Path::new("/dev/kfd").exists()) {
            denied.extend(RENDER_MINORS.map(|minor| Device::character(DRM_MAJOR, minor)));
        }
        let own = self.own_devices();
        denied.retain(|device| !own.contains(device));
        denied.sort_unstable();
        denied.dedup();
        denied
    }

    /// Where the kernel hides the others, a job's GPUs are numbered from zero, as they then are on all its nodes.
    pub fn variables_in_job(&self, are_devices_denied: bool) -> Vec<(String, String)> {
        self.variables(are_devices_denied && self.inventory.numbering.gpus.values().all(|gpu| gpu.can_be_hidden))
    }

    /// For a process that can open every GPU.
    pub fn variables_outside_job(&self) -> Vec<(String, String)> {
        self.variables(false)
    }

    fn variables(&self, is_renumbered: bool) -> Vec<(String, String)> {
        let inventory = self.inventory;
        let declared = self.allocation.gpus.iter().filter(|number| inventory.get(**number).is_none());
        let declared = Vec::from_iter(declared.map(|number| number.saturating_add(inventory.range.first).to_string()));
        let list = |maker: Maker| {
            let found = self.own.iter().filter(|gpu| gpu.maker == maker).enumerate();
            let names =
                found.map(|(place, gpu)| if is_renumbered { place.to_string() } else { gpu.runtime_name.clone() });
            Vec::from_iter(names.chain(declared.clone())).join(",")
        };
        // Some frameworks refuse to start if ROCm's variable is set. ROCm reads CUDA's too, so that one serves for GPUs that
        // are only declared, and must be left alone where there are only AMD's.
        let has_amd = inventory.knows(Maker::Amd);
        let has_nvidia = inventory.knows(Maker::Nvidia) || (!has_amd && !inventory.survey.nvidia_minors().is_empty());
        let mut variables = Vec::new();
        if has_nvidia || (!has_amd && self.allocation.host_gpus > 0) {
            variables.push(("CUDA_VISIBLE_DEVICES".into(), list(Maker::Nvidia)));
            // Otherwise CUDA puts the fastest first, and its numbers are not those of nvidia-smi.
            variables.push(("CUDA_DEVICE_ORDER".into(), "PCI_BUS_ID".into()));
        }
        if has_amd {
            variables.push(("ROCR_VISIBLE_DEVICES".into(), list(Maker::Amd)));
        }
        variables
    }
}
