//! What the drivers say of the machine's GPUs at one moment.

use super::hardware::Hardware;
use pawl_model::Name;
use pawl_shepherd::cgroup::Device;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maker {
    Nvidia,
    Amd,
}

/// A card, a MIG instance or a partition that is well.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FoundGpu {
    pub id: Name,
    /// The id of the card that it is, or is a part of.
    pub card: Name,
    pub address: Option<String>,
    pub maker: Maker,
    /// What its maker's variable calls it in a process that can open every GPU.
    pub runtime_name: String,
    pub model: String,
    pub memory: u64,
    pub numa: Option<u32>,
    /// What a job must open to use it. MIG instances have their card's in common.
    pub devices: Vec<Device>,
    /// Whether the maker's runtime is sure to skip it in a job that is denied `devices`.
    pub can_be_hidden: bool,
    /// For a MIG instance, the minor number of its card.
    pub mig_card_minor: Option<u32>,
    /// False for built-in graphics, and for a card that the maker's runtime cannot use.
    pub is_for_jobs: bool,
}

impl FoundGpu {
    pub fn shares_card_with(&self, other: &Self) -> bool {
        self.card == other.card || (self.address.is_some() && self.address == other.address)
    }
}

/// A card that its driver counts, and that cannot be used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailingCard {
    /// None if it does not even give its UUID.
    pub id: Option<Name>,
    pub why: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GpuLoad {
    pub percent: u64,
    pub bytes: u64,
}

/// Why the drivers have not listed the cards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SurveyFailure {
    NoNvml,
    Nvml(String),
    /// The monitor hangs or has died, so nothing is known of either maker's cards.
    NoAnswer(String),
}

impl std::fmt::Display for SurveyFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoNvml => write!(out, "{}", pawl_host::nvml::NvmlError::LIBRARY_NOT_FOUND),
            Self::Nvml(why) | Self::NoAnswer(why) => out.write_str(why),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// NVIDIA's in the order of NVML, then AMD's in the order of their render nodes.
    pub gpus: Vec<FoundGpu>,
    pub failing: Vec<FailingCard>,
    pub failure: Option<SurveyFailure>,
    /// The render nodes of AMD partitions that do not exist now, and would after a change of mode.
    pub spare_devices: Vec<Device>,
    /// By id.
    pub loads: HashMap<Name, GpuLoad>,
    /// The agent reads this itself, so that it is known when the monitor hangs.
    #[serde(skip)]
    pub hardware: Hardware,
}

impl Survey {
    pub fn unanswered(why: String, hardware: Hardware) -> Self {
        Self { failure: Some(SurveyFailure::NoAnswer(why)), hardware, ..Self::default() }
    }

    /// Of all NVIDIA's cards, also those that the driver has not listed.
    pub fn nvidia_minors(&self) -> BTreeSet<u32> {
        self.hardware.nvidia_minors(self.failure != Some(SurveyFailure::NoNvml))
    }

    pub fn gpus_for_jobs(&self) -> impl Iterator<Item = &FoundGpu> {
        self.gpus.iter().filter(|gpu| gpu.is_for_jobs)
    }
}

/// A model's name as one word, which a resource list can hold.
pub fn model_name(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join("_")
}

#[cfg(test)]
impl FoundGpu {
    /// Card `GPU-N`, on bus N and with minor number N.
    pub fn example(minor: u32) -> Self {
        let id = format!("GPU-{minor}");
        Self {
            id: id.as_str().into(),
            card: id.as_str().into(),
            address: Some(format!("0000:{minor:02x}:00.0")),
            maker: Maker::Nvidia,
            runtime_name: id,
            model: "Card".into(),
            memory: 0,
            numa: None,
            devices: vec![Device::character(195, minor)],
            can_be_hidden: true,
            mig_card_minor: None,
            is_for_jobs: true,
        }
    }
}
