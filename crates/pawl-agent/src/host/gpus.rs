//! Finding this machine's GPUs, and how busy they are.

use pawl_host::nvml::{Handle, Nvml};
use pawl_shepherd::cgroup::Device;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

const AMD: &str = "0x1002";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// As `CUDA_VISIBLE_DEVICES` or `ROCR_VISIBLE_DEVICES` takes it.
    pub id: String,
    pub facts: pawl_model::node::Gpu,
    pub numa: Option<u32>,
    /// What a job must open to use it. MIG instances have their card's in common.
    pub devices: Vec<Device>,
    /// For an AMD GPU, its folder in sysfs.
    pub sysfs: Option<PathBuf>,
}

fn read(folder: &Path, name: &str) -> Option<String> {
    Some(std::fs::read_to_string(folder.join(name)).ok()?.trim().into())
}

fn facts(model: &str, memory: u64) -> pawl_model::node::Gpu {
    pawl_model::node::Gpu { model: model.split_whitespace().collect::<Vec<_>>().join("_"), memory }
}

fn units(nvml: &Nvml) -> impl Iterator<Item = (Handle, Handle)> {
    nvml.gpus()
        .into_iter()
        .flat_map(|card| nvml.instances(card).unwrap_or(vec![card]).into_iter().map(move |unit| (card, unit)))
}

fn nvidia(nvml: &Nvml) -> Vec<Gpu> {
    let capabilities = std::fs::read_to_string("/proc/driver/nvidia-caps/mig-minors").unwrap_or_default();
    let describe = |(card, unit): (Handle, Handle)| {
        let minor = nvml.minor(card)?;
        let mut files = vec![format!("/dev/nvidia{minor}")];
        if let Some((gpu, compute)) = nvml.instance_ids(unit) {
            let own = [format!("gpu{minor}/gi{gpu}/access"), format!("gpu{minor}/gi{gpu}/ci{compute}/access")];
            let listed = capabilities
                .lines()
                .filter_map(|line| line.split_once(' '))
                .filter(|(name, _)| own.iter().any(|own| own == name));
            files.extend(listed.map(|(_, minor)| format!("/dev/nvidia-caps/nvidia-cap{minor}")));
        }
        let pci = nvml.pci_address(card).map(|address| Path::new("/sys/bus/pci/devices").join(address));
        Some(Gpu {
            id: nvml.uuid(unit)?,
            facts: facts(&nvml.name(unit)?, nvml.memory(unit).map_or(0, |(total, _)| total)),
            numa: pci.and_then(|folder| read(&folder, "numa_node")?.parse().ok()),
            devices: files.iter().filter_map(|file| Device::of(file.as_ref())).collect(),
            sysfs: None,
        })
    };
    units(nvml).filter_map(describe).collect()
}

fn amd() -> Vec<Gpu> {
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_render =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"renderD"));
    // Without ROCm's device, a card only drives a screen.
    let renders = entries("/sys/class/drm".as_ref()).filter(|path| is_render(path) && Path::new("/dev/kfd").exists());
    let mut cards: Vec<PathBuf> = renders
        .map(|render| render.join("device"))
        .filter(|card| read(card, "vendor").as_deref() == Some(AMD))
        .collect();
    cards.sort();
    let describe = |(index, card): (usize, PathBuf)| {
        let model = read(&card, "product_name")
            .filter(|name| !name.is_empty())
            .or_else(|| read(&card, "device"))
            .unwrap_or_default();
        let files = entries(&card.join("drm")).filter_map(|entry| Some(Path::new("/dev/dri").join(entry.file_name()?)));
        Gpu {
            id: read(&card, "unique_id").map_or(index.to_string(), |id| format!("GPU-{id}")),
            facts: facts(&model, read(&card, "mem_info_vram_total").and_then(|bytes| bytes.parse().ok()).unwrap_or(0)),
            numa: read(&card, "numa_node").and_then(|node| node.parse().ok()),
            devices: files.filter_map(|file| Device::of(&file)).collect(),
            sysfs: Some(card),
        }
    };
    cards.into_iter().enumerate().map(describe).collect()
}

pub fn find() -> Vec<Gpu> {
    Nvml::open().iter().flat_map(nvidia).chain(amd()).collect()
}

pub struct GpuLoad {
    pub percent: u64,
    pub bytes: u64,
}

/// By id.
pub fn sample(gpus: &[Gpu]) -> HashMap<String, GpuLoad> {
    let nvml = if gpus.iter().any(|gpu| gpu.sysfs.is_none()) { Nvml::open() } else { None };
    let of_nvidia = nvml.iter().flat_map(|nvml| {
        let load = |unit| GpuLoad {
            percent: nvml.busy_percent(unit).unwrap_or(0).into(),
            bytes: nvml.memory(unit).map_or(0, |(_, used)| used),
        };
        units(nvml).filter_map(move |(_, unit)| Some((nvml.uuid(unit)?, load(unit))))
    });
    let of_amd = gpus.iter().filter_map(|gpu| {
        let number = |name| read(gpu.sysfs.as_ref()?, name)?.parse().ok();
        Some((gpu.id.clone(), GpuLoad { percent: number("gpu_busy_percent")?, bytes: number("mem_info_vram_used")? }))
    });
    of_nvidia.chain(of_amd).collect()
}
