//! The GPUs that an agent knows, and the state of each after the last survey.

use super::claim::GpuClaim;
use super::numbering::Numbering;
use super::survey::{FailingCard, FoundGpu, Maker, Survey, SurveyFailure};
use super::watch::GpuCondition;
use pawl_host::home::Home;
use pawl_model::Name;
use pawl_model::node::{FailedDiscovery, Gpu};

/// The part of the machine's numbers that one agent hands out. The server counts them from zero.
#[derive(Clone, Copy, Default)]
pub struct GpuRange {
    pub first: u32,
    pub count: u32,
}

pub struct GpuInventory {
    home: Home,
    pub range: GpuRange,
    /// The node's `offline_gpus`.
    pub offline: Vec<Name>,
    pub(super) numbering: Numbering,
    pub(super) survey: Survey,
}

impl GpuInventory {
    pub fn load(home: Home, boot: Name) -> Self {
        let mut numbering = Numbering::new(boot);
        numbering.reload(&home);
        Self { home, range: GpuRange::default(), offline: Vec::new(), numbering, survey: Survey::default() }
    }

    /// `claims` are those of all attempts that have not ended. An error only says that the numbers are not stored.
    pub fn update(&mut self, survey: Survey, claims: &[&GpuClaim]) -> std::io::Result<()> {
        self.survey = survey;
        self.numbering.update(&self.home, &self.survey.gpus, claims, self.range.first)
    }

    /// Those that this agent hands out, by the server's numbers.
    pub fn own(&self) -> impl Iterator<Item = (u32, &FoundGpu)> {
        let GpuRange { first, count } = self.range;
        self.numbering.gpus.range(first..first.saturating_add(count)).map(move |(number, gpu)| (number - first, gpu))
    }

    /// None for a GPU that is only declared.
    pub(super) fn get(&self, number: u32) -> Option<&FoundGpu> {
        self.numbering.gpus.get(&number.checked_add(self.range.first)?).filter(|_| number < self.range.count)
    }

    pub fn ids_of(&self, claim: &GpuClaim) -> Vec<Name> {
        if !claim.ids.is_empty() {
            return claim.ids.clone();
        }
        claim.numbers.iter().filter_map(|number| Some(self.get(*number)?.id.clone())).collect()
    }

    fn is_found(&self, gpu: &FoundGpu) -> bool {
        self.survey.gpus_for_jobs().any(|found| found.id == gpu.id)
    }

    /// A card that does not give its UUID is taken to be one of those that are missing.
    fn failure_of(&self, gpu: &FoundGpu) -> Option<&FailingCard> {
        let failing = || self.survey.failing.iter().filter(|_| gpu.maker == Maker::Nvidia && !self.is_found(gpu));
        failing().find(|card| card.id.as_ref() == Some(&gpu.card)).or_else(|| failing().find(|card| card.id.is_none()))
    }

    fn fault(&self, gpu: &FoundGpu) -> Option<String> {
        if self.is_found(gpu) {
            return None;
        }
        let why = match (&self.survey.failure, gpu.maker) {
            (Some(failure @ SurveyFailure::NoAnswer(_)), _) | (Some(failure), Maker::Nvidia) => failure.to_string(),
            _ => self.failure_of(gpu).map_or("no longer listed by the driver".into(), |card| card.why.clone()),
        };
        Some(why)
    }

    pub fn facts(&self) -> Vec<Gpu> {
        let facts = |(number, gpu): (u32, &FoundGpu)| Gpu {
            number: Some(number),
            id: gpu.id.clone(),
            card: gpu.card.clone(),
            address: gpu.address.clone(),
            model: gpu.model.clone(),
            memory: gpu.memory,
            fault: self.fault(gpu),
        };
        self.own().map(facts).collect()
    }

    pub(super) fn knows(&self, maker: Maker) -> bool {
        self.numbering.gpus.values().any(|gpu| gpu.maker == maker)
    }

    /// What the faults of the known GPUs do not already say.
    pub fn failed_discovery(&self) -> Option<FailedDiscovery> {
        if self.range.count == 0 {
            return None;
        }
        let missed = |why: String| Some(FailedDiscovery { why, has_missed_cards: true });
        let known = || self.numbering.gpus.values();
        let has_missing = known().any(|gpu| gpu.maker == Maker::Nvidia && !self.is_found(gpu));
        for FailingCard { id, why } in &self.survey.failing {
            match id {
                Some(id) if known().all(|gpu| gpu.card != *id) => {
                    return missed(format!("a GPU cannot be used: {why} [{id}]"));
                }
                None if !has_missing => return missed(format!("a GPU cannot be used: {why}")),
                _ => {}
            }
        }
        if self.survey.hardware.amd_cards_without_driver > 0 && !self.knows(Maker::Amd) {
            return missed("the AMD GPUs cannot be used: the driver is not loaded".into());
        }
        let failure = self.survey.failure.as_ref().filter(|_| !self.knows(Maker::Nvidia))?;
        // Such cards may work, as on a Jetson, so an `ngpus` that is set on the node stands.
        if *failure == SurveyFailure::NoNvml && self.survey.hardware.has_nvidia_files() {
            let why = format!("the NVIDIA GPUs cannot be discovered, so set the node's ngpus: {failure}");
            return Some(FailedDiscovery { why, has_missed_cards: false });
        }
        if !self.survey.nvidia_minors().is_empty() {
            return missed(format!("the NVIDIA GPUs cannot be used: {failure}"));
        }
        if *failure == SurveyFailure::NoNvml || self.knows(Maker::Amd) {
            return None;
        }
        Some(FailedDiscovery { why: format!("no GPU was found: {failure}"), has_missed_cards: false })
    }

    pub fn condition(&self) -> GpuCondition {
        let has_missed_cards = self.failed_discovery().is_some_and(|failure| failure.has_missed_cards);
        let is_out = |gpu: &Gpu| gpu.fault.is_some() || gpu.is_among(&self.offline);
        let own = self.facts();
        if !own.is_empty() && own.iter().all(|gpu| gpu.is_among(&self.offline)) {
            GpuCondition::Withdrawn
        } else if has_missed_cards || own.iter().any(is_out) {
            GpuCondition::Impaired
        } else if own.is_empty() {
            GpuCondition::Absent
        } else {
            GpuCondition::Well
        }
    }

    /// Why an attempt must not start. The server may have ordered it before it heard of a change.
    pub fn refusal(&self, claim: &GpuClaim, others: &[&GpuClaim]) -> Option<String> {
        let gpus = Vec::from_iter(claim.numbers.iter().filter_map(|number| self.get(*number)));
        if !claim.ids.is_empty() && !gpus.iter().map(|gpu| &gpu.id).eq(&claim.ids) {
            return Some("ERROR the node's GPUs have changed since the job was placed".into());
        }
        gpus.into_iter().find_map(|gpu| {
            if others.iter().any(|other| self.ids_of(other).contains(&gpu.id)) {
                return Some(format!("ERROR another job still has {}", gpu.id));
            }
            Some(format!("ERROR {} is out of service: {}", gpu.id, self.fault(gpu)?))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(number: u32, ids: &[&str]) -> GpuClaim {
        GpuClaim { numbers: vec![number], ids: ids.iter().copied().map(Name::from).collect(), denied: Vec::new() }
    }

    #[test]
    fn a_start_is_refused_a_gpu_that_is_lost_taken_or_not_the_one_meant() {
        let mut inventory = GpuInventory::load(Home("/nonexistent".into()), "boot".into());
        inventory.range.count = 2;
        inventory.numbering.gpus = [0, 1].map(|number| (number, FoundGpu::example(number))).into();
        inventory.survey.gpus = vec![FoundGpu::example(0)];
        let refusal = |own, others| inventory.refusal(&own, others).unwrap_or_default();
        assert_eq!(refusal(claim(0, &["GPU-0"]), &[]), "");
        assert!(refusal(claim(1, &["GPU-1"]), &[]).contains("GPU-1 is out of service"));
        assert!(refusal(claim(0, &["GPU-1"]), &[]).contains("have changed"));
        let holder = claim(0, &[]);
        assert!(inventory.refusal(&claim(0, &["GPU-0"]), &[&holder]).unwrap().contains("still has GPU-0"));
    }
}
