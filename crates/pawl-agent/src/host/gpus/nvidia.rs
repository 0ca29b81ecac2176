//! Finding NVIDIA's cards and MIG instances through NVML, and whether they are well.

use super::survey::{FailingCard, FoundGpu, GpuLoad, Maker, Survey, SurveyFailure, model_name};
use super::sysfs;
use pawl_host::nvml::{Handle, InstanceIds, Nvml, NvmlError};
use pawl_model::Name;
use pawl_shepherd::cgroup::Device;
use std::path::Path;
use std::process::{Command, Stdio};

/// None if the card only has no answer to this question.
fn optional<T>(answer: Result<T, NvmlError>) -> Result<Option<T>, String> {
    match answer {
        Err(error) if error.is_fault() => Err(error.to_string()),
        answer => Ok(answer.ok()),
    }
}

fn required<T>(answer: Result<T, NvmlError>) -> Result<T, String> {
    answer.map_err(|error| error.to_string())
}

/// The device of each of the driver's capabilities whose name, such as `gpu0/gi1/access`, is wanted.
pub fn capabilities(is_wanted: impl Fn(&str) -> bool) -> Vec<Device> {
    let list = std::fs::read_to_string("/proc/driver/nvidia-caps/mig-minors").unwrap_or_default();
    let wanted = list.lines().filter_map(|line| line.split_once(' ')).filter(|(name, _)| is_wanted(name));
    wanted.filter_map(|(_, minor)| Device::named(&format!("nvidia-caps/nvidia-cap{minor}"))).collect()
}

/// CUDA loads this module at its first use. A job that is held to a list of devices needs its number before that.
pub fn load_unified_memory_module() {
    if Path::new("/proc/driver/nvidia").exists() && Device::named("nvidia-uvm").is_none() {
        let mut command = Command::new("nvidia-modprobe");
        let _ = command.args(["-u", "-c=0"]).env("PATH", pawl_host::SAFE_PATH).stdin(Stdio::null()).status();
    }
}

struct Described {
    gpu: FoundGpu,
    load: GpuLoad,
}

/// The card itself or its MIG instances, or else why it cannot be used.
fn describe(nvml: &Nvml, card: Handle, card_id: &Name) -> Result<Vec<Described>, String> {
    if optional(nvml.has_failed_remapping(card))? == Some(true) {
        return Err("bad memory could not be remapped".into());
    }
    if optional(nvml.has_pages_to_retire(card))? == Some(true) {
        return Err("bad memory stays in use until a reset".into());
    }
    // Under WSL a card has no minor number, since all are reached through /dev/dxg.
    let minor = optional(nvml.minor(card))?;
    let address = optional(nvml.pci_address(card))?;
    let numa = address
        .as_ref()
        .and_then(|address| sysfs::number(&Path::new("/sys/bus/pci/devices").join(address), "numa_node"));
    let is_split = optional(nvml.is_in_mig_mode(card))? == Some(true);
    let mut units = Vec::new();
    if is_split {
        for instance in required(nvml.instances(card))? {
            if let Some(instance) = optional(instance)? {
                units.push(instance);
            }
        }
    } else {
        units.push(card);
    }

    let mut described = Vec::new();
    for unit in units {
        let id = required(nvml.uuid(unit))?;
        let memory = match nvml.memory(unit) {
            Err(NvmlError::UNKNOWN) => return Err(NvmlError::UNKNOWN.to_string()),
            answer => optional(answer)?,
        };
        let mut devices = Vec::from_iter(minor.and_then(|minor| Device::named(&format!("nvidia{minor}"))));
        let mig_card_minor = minor.filter(|_| is_split);
        if let Some(minor) = mig_card_minor {
            let InstanceIds { gpu, compute } = required(nvml.instance_ids(unit))?;
            let own = [format!("gpu{minor}/gi{gpu}/access"), format!("gpu{minor}/gi{gpu}/ci{compute}/access")];
            devices.extend(capabilities(|name| own.iter().any(|own| own == name)));
        }
        let gpu = FoundGpu {
            id: id.as_str().into(),
            card: card_id.clone(),
            address: address.clone(),
            maker: Maker::Nvidia,
            runtime_name: id,
            model: model_name(&optional(nvml.name(unit))?.unwrap_or("NVIDIA".into())),
            memory: memory.as_ref().map_or(0, |memory| memory.total),
            numa,
            devices,
            can_be_hidden: !is_split && minor.is_some_and(|minor| Path::new(&format!("/dev/nvidia{minor}")).exists()),
            mig_card_minor,
            is_for_jobs: true,
        };
        let load = GpuLoad {
            percent: optional(nvml.busy_percent(unit))?.unwrap_or(0).into(),
            bytes: memory.map_or(0, |memory| memory.used),
        };
        described.push(Described { gpu, load });
    }
    Ok(described)
}

pub fn survey(nvml: &Result<Nvml, NvmlError>, survey: &mut Survey) {
    let listed = nvml.as_ref().map_err(|error| *error).and_then(|nvml| Ok((nvml, nvml.cards()?)));
    let (nvml, cards) = match listed {
        Ok(listed) => listed,
        Err(error) => {
            let is_absent = error == NvmlError::LIBRARY_NOT_FOUND;
            survey.failure =
                Some(if is_absent { SurveyFailure::NoNvml } else { SurveyFailure::Nvml(error.to_string()) });
            return;
        }
    };
    for card in cards {
        match card.and_then(|card| Ok((card, Name::from(nvml.uuid(card)?)))) {
            // The agent is itself confined, and this card belongs to others.
            Err(NvmlError::NO_PERMISSION) => {}
            Err(error) => survey.failing.push(FailingCard { id: None, why: error.to_string() }),
            Ok((card, id)) => match describe(nvml, card, &id) {
                Ok(described) => {
                    for Described { gpu, load } in described {
                        survey.loads.insert(gpu.id.clone(), load);
                        survey.gpus.push(gpu);
                    }
                }
                Err(why) => survey.failing.push(FailingCard { id: Some(id), why }),
            },
        }
    }
}
