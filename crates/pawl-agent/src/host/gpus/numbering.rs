//! Which GPU has which number. A GPU keeps its number until the next boot, whatever becomes of it or of the others.
//!
//! The numbers are in a file of the home, so that a new agent knows a card that no longer answers, and so that the
//! agents of one machine agree. Should the file be lost, the records of running jobs still give theirs.

use super::claim::GpuClaim;
use super::survey::FoundGpu;
use pawl_host::home::{Home, replace_file};
use pawl_model::Name;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbering {
    format: u32,
    boot: Name,
    /// Each as it was when it was last well.
    pub gpus: BTreeMap<u32, FoundGpu>,
}

impl Numbering {
    pub fn new(boot: Name) -> Self {
        Self { format: FORMAT, boot, gpus: BTreeMap::new() }
    }

    /// Takes over what the file says, if that is of this boot.
    pub fn reload(&mut self, home: &Home) {
        let stored = std::fs::read(home.gpu_numbers()).ok().and_then(|text| serde_json::from_slice::<Self>(&text).ok());
        if let Some(stored) = stored.filter(|stored| stored.format == FORMAT && stored.boot == self.boot) {
            *self = stored;
        }
    }

    /// The server's numbers, which the claims hold, begin at `first`. After an error the numbers are right but not stored.
    pub fn update(&mut self, home: &Home, found: &[FoundGpu], claims: &[&GpuClaim], first: u32) -> io::Result<()> {
        let mut trial = self.clone();
        trial.take_in(found, claims, first);
        if trial == *self {
            return Ok(());
        }
        let lock = std::fs::File::open(home.nodes()).and_then(|folder| folder.lock().map(|()| folder));
        self.reload(home);
        self.take_in(found, claims, first);
        replace_file(&home.gpu_numbers(), &serde_json::to_vec_pretty(self)?, 0o644)?;
        lock.map(drop)
    }

    fn take_in(&mut self, found: &[FoundGpu], claims: &[&GpuClaim], first: u32) {
        let mut new = Vec::new();
        for gpu in found.iter().filter(|gpu| gpu.is_for_jobs) {
            match self.gpus.values_mut().find(|known| known.id == gpu.id) {
                Some(known) => known.clone_from(gpu),
                None => new.push(gpu),
            }
        }
        let is_claimed = |number: u32| claims.iter().flat_map(|claim| &claim.numbers).any(|own| own + first == number);
        // A GPU is gone for good if its card is now split differently, or its slot answers to another id. While a job has
        // it, what has taken its place gets no number, since that may be the same hardware.
        let mut held = Vec::new();
        self.gpus.retain(|number, known| {
            let is_found = found.iter().any(|gpu| gpu.id == known.id);
            let is_superseded = !is_found && found.iter().any(|gpu| gpu.shares_card_with(known));
            if is_superseded && is_claimed(*number) {
                held.push(known.clone());
            }
            !is_superseded || is_claimed(*number)
        });
        new.retain(|gpu| !held.iter().any(|known| gpu.shares_card_with(known)));
        for gpu in new {
            let is_vacant = |number: &u32| !self.gpus.contains_key(number);
            let claimed = claims.iter().find_map(|claim| claim.number_of(gpu, found, first)).filter(is_vacant);
            if let Some(number) = claimed.or_else(|| (0..).find(|number| is_vacant(number) && !is_claimed(*number))) {
                self.gpus.insert(number, gpu.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pawl_shepherd::cgroup::DevicePolicy;
    use pawl_shepherd::record::RunRecord;

    fn cards(minors: &[u32]) -> Vec<FoundGpu> {
        minors.iter().copied().map(FoundGpu::example).collect()
    }

    /// The numbers after each survey in turn.
    fn numbers_after(surveys: &[Vec<FoundGpu>], claims: &[&GpuClaim]) -> String {
        let mut numbering = Numbering::new("boot".into());
        for found in surveys {
            numbering.take_in(found, claims, 0);
        }
        Vec::from_iter(numbering.gpus.iter().map(|(number, gpu)| format!("{number}={}", gpu.id))).join(" ")
    }

    /// A record that Pawl 0.1 wrote, as it would be for a job with this GPU, this variable and these denied cards.
    fn old_claim(number: u32, visible: &str, denied_minors: &[u32]) -> GpuClaim {
        let kept = concat!(env!("CARGO_MANIFEST_DIR"), "/../pawl/tests/kept/0.1.0/record");
        let mut spec = RunRecord::read(kept.as_ref()).unwrap().spec.unwrap();
        spec.launch.allocation.gpus = vec![number];
        spec.gpu_variables = vec![("CUDA_VISIBLE_DEVICES".into(), visible.into())];
        let denied = cards(denied_minors).into_iter().flat_map(|gpu| gpu.devices).collect();
        spec.terms.devices = Some(DevicePolicy { denied, allowed: None });
        GpuClaim::of_record(&spec)
    }

    #[test]
    fn a_card_keeps_its_number_when_others_go_come_or_change_places() {
        assert_eq!(numbers_after(&[cards(&[0, 1, 2]), cards(&[2, 1])], &[]), "0=GPU-0 1=GPU-1 2=GPU-2");
        assert_eq!(numbers_after(&[cards(&[1, 2]), cards(&[0, 1, 2])], &[]), "0=GPU-1 1=GPU-2 2=GPU-0");
    }

    #[test]
    fn a_replaced_or_split_card_gives_up_its_number() {
        let replacement = FoundGpu { id: "GPU-new".into(), card: "GPU-new".into(), ..FoundGpu::example(0) };
        assert_eq!(numbers_after(&[cards(&[0, 1]), vec![replacement]], &[]), "0=GPU-new 1=GPU-1");
        let instances = ["MIG-a", "MIG-b"].map(|id| FoundGpu { id: id.into(), ..FoundGpu::example(0) });
        assert_eq!(numbers_after(&[cards(&[0, 1]), instances.into()], &[]), "0=MIG-a 1=GPU-1 2=MIG-b");
    }

    #[test]
    fn a_card_whose_id_changes_under_a_job_gets_no_second_number() {
        let claim = GpuClaim { numbers: vec![0], ids: vec!["GPU-0".into()], denied: Vec::new() };
        let in_reset = FoundGpu { id: "address".into(), card: "address".into(), ..FoundGpu::example(0) };
        assert_eq!(numbers_after(&[cards(&[0]), vec![in_reset]], &[&claim]), "0=GPU-0");
    }

    #[test]
    fn a_running_job_keeps_its_card_without_the_file() {
        let claim = GpuClaim { numbers: vec![1], ids: vec!["GPU-1".into()], denied: Vec::new() };
        assert_eq!(numbers_after(&[cards(&[1, 2])], &[&claim]), "0=GPU-2 1=GPU-1");
        assert_eq!(numbers_after(&[cards(&[0, 2]), cards(&[0, 1, 2])], &[&claim]), "0=GPU-0 1=GPU-1 2=GPU-2");
    }

    #[test]
    fn a_job_of_the_first_release_keeps_its_card() {
        let all = "0=GPU-0 1=GPU-1 2=GPU-2";
        assert_eq!(numbers_after(&[cards(&[0, 1, 2])], &[&old_claim(1, "0", &[0, 2])]), all);
        assert_eq!(numbers_after(&[cards(&[0, 1, 2])], &[&old_claim(1, "0", &[])]), all);
        // Another card, or its own, is lost at the upgrade.
        assert_eq!(numbers_after(&[cards(&[1, 2])], &[&old_claim(1, "0", &[0, 2])]), "0=GPU-2 1=GPU-1");
        assert_eq!(numbers_after(&[cards(&[0, 2]), cards(&[0, 1, 2])], &[&old_claim(1, "0", &[0, 2])]), all);
        // Card 0 was lost when the job started, and is back.
        assert_eq!(numbers_after(&[cards(&[0, 1, 2])], &[&old_claim(1, "0", &[1])]), "0=GPU-0 1=GPU-2 2=GPU-1");
        // Where devices could not be denied, the variable names the card.
        assert_eq!(numbers_after(&[cards(&[1, 2])], &[&old_claim(1, "GPU-1", &[])]), "0=GPU-2 1=GPU-1");
        // Built-in graphics had a number then.
        let with_built_in = vec![FoundGpu { is_for_jobs: false, ..FoundGpu::example(0) }, FoundGpu::example(1)];
        assert_eq!(numbers_after(&[with_built_in], &[&old_claim(1, "0", &[0])]), "1=GPU-1");
    }
}
