//! A node's GPUs: what they are, and which are out of service.

use super::{HostFacts, Node, Tenant};
use crate::attribute::{NodeKey, Resource};
use crate::value::Value;
use crate::{Name, is_default};
use serde::{Deserialize, Serialize};

const GIB: u64 = 1 << 30;
/// Larger cards have memory whose ECC takes nothing from what the driver reports.
const LARGEST_WITH_INLINE_ECC: u64 = 48 * GIB;

/// What one job can be given: a card, a MIG instance or a partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    /// Its agent binds this to `id` until the next boot. Pawl 0.1 stored none, and went by the place in the list.
    #[serde(default)]
    pub number: Option<u32>,
    /// Its UUID, or its bus address if it has none. It is empty in what Pawl 0.1 stored.
    #[serde(default)]
    pub id: Name,
    /// The id of the card that it is, or is a part of.
    #[serde(default)]
    pub card: Name,
    /// Of that card, as sysfs names it.
    #[serde(default)]
    pub address: Option<String>,
    pub model: String,
    /// The bytes that its driver reports.
    pub memory: u64,
    /// Why its agent has taken it out of service.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<String>,
}

/// Why an agent may not have found all its host's GPUs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedDiscovery {
    pub why: String,
    /// False where nothing shows that the host has more, as on a node that only has the driver's library.
    pub has_missed_cards: bool,
}

/// A GPU that no new job gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuOutage {
    pub number: u32,
    pub cause: GpuOutageCause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GpuOutageCause {
    /// It is in `offline_gpus`.
    Offline,
    Fault(String),
    /// The node's `ngpus` counts it, and its agent has found only others, or none of those that it has.
    NotFound,
}

impl GpuOutageCause {
    pub fn words(&self) -> &str {
        match self {
            Self::Offline => "listed in offline_gpus",
            Self::Fault(why) => why,
            Self::NotFound => "counted in ngpus, but not found",
        }
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect()
}

impl Gpu {
    /// `h100` and `H100_80GB` both name an `NVIDIA H100 80GB HBM3`.
    pub fn meets(&self, resource: &str, wanted: &Value) -> bool {
        match Resource::named(resource) {
            Some(Resource::GpuMem) => Some(self.memory_as_sold()) >= wanted.amount(),
            _ => words(&wanted.to_string()).iter().all(|word| words(&self.model).contains(word)),
        }
    }

    /// Drivers report less than the size that users know, since firmware and ECC keep some.
    pub fn memory_as_sold(&self) -> u64 {
        let is_near = |size: u64, percent: u64| size >= self.memory && size / 100 * percent <= self.memory;
        // The last size in the name is a MIG instance's own. A GH200 is named after the memory of its CPU.
        let named = words(&self.model).iter().rev().find_map(|word| word.strip_suffix("gb")?.parse::<u64>().ok());
        if let Some(size) = named.map(|count| count.saturating_mul(GIB)).filter(|size| is_near(*size, 85)) {
            return size;
        }
        // ECC takes a sixteenth, and the cards that have it come in steps of 4 GB.
        let round_up = |step: u64| self.memory.checked_next_multiple_of(step).unwrap_or(self.memory);
        let without_ecc = round_up(4 * GIB);
        if without_ecc <= LARGEST_WITH_INLINE_ECC && is_near(without_ecc, 92) { without_ecc } else { round_up(GIB) }
    }

    /// Whether a value of `offline_gpus` names it or its card.
    pub fn is_among(&self, ids: &[Name]) -> bool {
        ids.contains(&self.id) || ids.contains(&self.card)
    }
}

impl HostFacts {
    pub fn numbered_gpus(&self) -> impl Iterator<Item = (u32, &Gpu)> {
        self.gpus.iter().zip(0..).map(|(gpu, place)| (gpu.number.unwrap_or(place), gpu))
    }

    fn has_missed_cards(&self) -> bool {
        self.failed_gpu_discovery.as_ref().is_some_and(|failure| failure.has_missed_cards)
    }
}

impl Node {
    /// None for a GPU that is only declared.
    pub fn gpu(&self, number: u32) -> Option<&Gpu> {
        self.facts.as_ref()?.numbered_gpus().find(|(own, _)| *own == number).map(|(_, gpu)| gpu)
    }

    /// In ascending order.
    pub fn gpu_numbers(&self) -> Vec<u32> {
        let mut numbers = Vec::from_iter(self.domains().into_iter().flat_map(|domain| domain.gpus));
        numbers.sort_unstable();
        numbers
    }

    /// In the order of their numbers. They still count in `ngpus`, so a job that needs them waits and is not refused.
    pub fn gpu_outages(&self) -> Vec<GpuOutage> {
        let offline = self.settings.get(NodeKey::OFFLINE_GPUS);
        let has_cards = self.facts.as_ref().is_some_and(|facts| !facts.gpus.is_empty() || facts.has_missed_cards());
        if !has_cards && offline.is_empty() {
            return Vec::new();
        }
        let cause = |number: u32| {
            let gpu = self.gpu(number);
            if let Some(why) = gpu.and_then(|gpu| gpu.fault.clone()) {
                Some(GpuOutageCause::Fault(why))
            } else if gpu.is_some_and(|gpu| gpu.is_among(offline)) || offline.contains(&number.to_string().into()) {
                Some(GpuOutageCause::Offline)
            } else if gpu.is_none() && has_cards {
                Some(GpuOutageCause::NotFound)
            } else {
                None
            }
        };
        self.gpu_numbers().into_iter().filter_map(|number| Some(GpuOutage { number, cause: cause(number)? })).collect()
    }

    /// How many are neither free nor any job's.
    pub fn idle_gpus_out_of_service(&self, tenants: &[Tenant]) -> u64 {
        let has_job = |number: u32| tenants.iter().any(|tenant| tenant.gpus.contains(&number));
        self.gpu_outages().iter().filter(|outage| !has_job(outage.number)).count() as u64
    }

    /// Why cards that the host has were not found.
    pub fn missed_gpus(&self) -> Option<&str> {
        let failure = self.facts.as_ref()?.failed_gpu_discovery.as_ref()?;
        (failure.has_missed_cards && self.parent_host.is_none()).then_some(&*failure.why)
    }

    /// One sentence for each reason why GPUs are out of service, or were not found.
    pub fn gpu_problems(&self) -> Vec<String> {
        let outages = self.gpu_outages();
        let sentences = outages.chunk_by(|one, next| one.cause == next.cause).map(|alike| self.describe_outages(alike));
        self.missed_gpus().map(String::from).into_iter().chain(sentences).collect()
    }

    /// For one or more outages of the same cause.
    pub fn describe_outages(&self, alike: &[GpuOutage]) -> String {
        let why = alike[0].cause.words();
        let [GpuOutage { number, .. }] = alike else {
            let numbers = Vec::from_iter(alike.iter().map(|outage| outage.number.to_string()));
            return format!("GPUs {} are out of service: {why}", numbers.join(","));
        };
        match self.gpu(*number).filter(|gpu| !gpu.id.is_empty()) {
            Some(gpu) => format!("GPU {number} is out of service: {why} [{}]", gpu.id),
            None => format!("GPU {number} is out of service: {why}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_has_the_memory_that_it_is_sold_with_and_no_more() {
        for (model, reported_mib, sold_gb) in [
            ("Quadro_P2000", 5_120, 5),
            ("NVIDIA_GeForce_RTX_2080_Ti", 11_019, 11),
            ("NVIDIA_GeForce_RTX_2080_Ti", 11_264, 11),
            ("Tesla_T4", 15_109, 16),
            ("Tesla_T4", 15_360, 16),
            ("Tesla_V100-SXM2-16GB", 16_160, 16),
            ("NVIDIA_A10G", 22_731, 24),
            ("NVIDIA_L4", 23_034, 24),
            ("NVIDIA_GeForce_RTX_4090", 24_564, 24),
            ("NVIDIA_RTX_5000_Ada_Generation", 30_712, 32),
            ("NVIDIA_A100-PCIE-40GB", 40_536, 40),
            ("NVIDIA_A100", 40_960, 40),
            ("NVIDIA_A40", 45_634, 48),
            ("NVIDIA_L40S", 46_068, 48),
            ("NVIDIA_H100_80GB_HBM3", 81_559, 80),
            ("NVIDIA_H100_PCIe", 81_089, 80),
            ("NVIDIA_H100_NVL", 95_830, 94),
            ("NVIDIA_GH200_480GB", 97_871, 96),
            ("NVIDIA_GH200_120GB", 97_871, 96),
            ("NVIDIA_H200", 143_771, 141),
            ("AMD_Instinct_MI300X", 196_288, 192),
            ("NVIDIA_A100-SXM4-40GB_MIG_1g.5gb", 4_864, 5),
            ("NVIDIA_H100_80GB_HBM3_MIG_3g.40gb", 40_192, 40),
            ("NVIDIA_H200_MIG_1g.18gb", 16_384, 18),
            ("NVIDIA_H200_MIG_3g.71gb", 71_424, 71),
            ("Unknown", 0, 0),
        ] {
            let gpu = Gpu { model: model.into(), memory: reported_mib << 20, ..Gpu::default() };
            assert_eq!(gpu.memory_as_sold(), sold_gb * GIB, "{model}");
        }
    }
}
