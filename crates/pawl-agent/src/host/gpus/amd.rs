//! Finding AMD's cards and their partitions in sysfs.
//!
//! Each has a render node. That of a card, or of its first partition, belongs to the PCI device. Those of the other
//! partitions belong to devices that say nothing of themselves, so only the topology of KFD, the driver's part for
//! computing, tells which of them exist and on which card.

use super::hardware::AMD_VENDOR;
use super::survey::{FoundGpu, GpuLoad, Maker, Survey, model_name};
use super::sysfs::{entries, link_name, number, numbered_entries, read};
use pawl_shepherd::cgroup::Device;
use std::path::{Path, PathBuf};

const DRM: &str = "/sys/class/drm";
const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";
/// The bus and the device in a `location_id`. The other bits number the partitions.
const CARD_BITS: u64 = 0xfff8;
/// Firmware sets no more than this aside for built-in graphics, unless it is told to.
const USUAL_BUILT_IN_MEMORY: u64 = 2 << 30;

/// A GPU in KFD's topology.
struct KfdNode {
    render_minor: u32,
    domain: u64,
    location: u64,
    memory: u64,
    has_cpus: bool,
}

fn property(properties: &str, name: &str) -> Option<u64> {
    properties.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

/// In the order in which ROCm numbers them.
fn kfd_nodes() -> Vec<KfdNode> {
    let describe = |node: u32| {
        let folder = Path::new(TOPOLOGY).join(node.to_string());
        let properties = read(&folder, "properties")?;
        let memory = read(&folder, "mem_banks/0/properties").and_then(|bank| property(&bank, "size_in_bytes"));
        Some(KfdNode {
            render_minor: property(&properties, "drm_render_minor").filter(|minor| *minor > 0)? as u32,
            domain: property(&properties, "domain").unwrap_or(0),
            location: property(&properties, "location_id").unwrap_or(0),
            memory: memory.unwrap_or(0),
            has_cpus: property(&properties, "cpu_cores_count") > Some(0),
        })
    };
    numbered_entries(TOPOLOGY, "").into_iter().filter_map(describe).collect()
}

fn folder_of(render_minor: u32) -> PathBuf {
    Path::new(DRM).join(format!("renderD{render_minor}/device"))
}

fn is_card(render_minor: u32) -> bool {
    read(&folder_of(render_minor), "vendor").as_deref() == Some(AMD_VENDOR)
}

/// Its render node, and its node for display.
fn devices_of(render_minor: u32) -> Vec<Device> {
    let displays = numbered_entries(folder_of(render_minor).join("drm"), "card");
    let names = displays.iter().map(|minor| format!("dri/card{minor}")).chain([format!("dri/renderD{render_minor}")]);
    names.filter_map(|name| Device::named(&name)).collect()
}

/// sysfs has no flag for it, but the driver shows some files only for a processor's graphics, and some only for cards.
fn is_built_in(card: &Path, node: Option<&KfdNode>) -> bool {
    // An MI300A is also a part of its processor.
    if card.join("current_compute_partition").exists() {
        return false;
    }
    let has_northbridge =
        entries(card.join("hwmon")).any(|sensors| read(&sensors, "in1_label").as_deref() == Some("vddnb"));
    let is_small =
        number(card, "mem_info_vram_total").is_some_and(|bytes| (1..=USUAL_BUILT_IN_MEMORY).contains(&bytes));
    has_northbridge || node.is_some_and(|node| node.has_cpus) || (is_small && !card.join("board_info").exists())
}

/// The render nodes of a card's partitions after the first.
fn further_partitions(card_minor: u32, nodes: &[KfdNode]) -> Vec<u32> {
    let Some(first) = nodes.iter().find(|node| node.render_minor == card_minor) else { return Vec::new() };
    let is_on_card =
        |node: &&KfdNode| node.domain == first.domain && node.location & CARD_BITS == first.location & CARD_BITS;
    nodes.iter().filter(is_on_card).map(|node| node.render_minor).filter(|minor| !is_card(*minor)).collect()
}

/// Reading a card's load wakes it, so that is done only if `wants_loads`.
pub fn survey(wants_loads: bool, survey: &mut Survey) {
    // Without ROCm's device, a card only drives a screen.
    if !Path::new("/dev/kfd").exists() {
        return;
    }
    let nodes = kfd_nodes();
    let place_of = |minor: u32| nodes.iter().position(|node| node.render_minor == minor);
    let render_minors = numbered_entries(DRM, "renderD");
    for (card_place, card_minor) in render_minors.iter().copied().filter(|minor| is_card(*minor)).enumerate() {
        let folder = folder_of(card_minor);
        let address = link_name(&folder);
        let unique_id = read(&folder, "unique_id");
        // A card that is being reset does not give it, and must not pass for another one at the same address.
        if unique_id.is_none() && folder.join("unique_id").exists() {
            continue;
        }
        let uuid = unique_id.filter(|id| id.contains(|digit| digit != '0')).map(|id| format!("GPU-{id}"));
        let card = uuid.clone().or(address.clone()).unwrap_or(format!("renderD{card_minor}"));
        let model = read(&folder, "product_name").filter(|name| !name.is_empty()).or_else(|| read(&folder, "device"));
        let node = place_of(card_minor).map(|place| &nodes[place]);
        let is_for_jobs = (node.is_some() || nodes.is_empty()) && !is_built_in(&folder, node);
        let minors = Vec::from_iter([card_minor].into_iter().chain(further_partitions(card_minor, &nodes)));
        let is_split = minors.len() > 1;
        for (partition, minor) in minors.into_iter().enumerate() {
            let place = place_of(minor);
            let whole_memory = number(&folder, "mem_info_vram_total").filter(|bytes| *bytes > 0 && !is_split);
            let devices = devices_of(minor);
            let gpu = FoundGpu {
                id: if is_split { format!("{card}/{partition}").into() } else { card.as_str().into() },
                card: card.as_str().into(),
                address: address.clone(),
                maker: Maker::Amd,
                // The partitions of a card can all have its UUID.
                runtime_name: uuid.clone().filter(|_| !is_split).unwrap_or(place.unwrap_or(card_place).to_string()),
                model: model_name(model.as_deref().unwrap_or("AMD")),
                memory: whole_memory.or(place.map(|place| nodes[place].memory)).unwrap_or(0),
                numa: number(&folder, "numa_node"),
                can_be_hidden: !devices.is_empty(),
                devices,
                mig_card_minor: None,
                is_for_jobs,
            };
            // The load of a whole card says nothing of one partition's.
            if wants_loads
                && is_for_jobs
                && !is_split
                && let Some(percent) = number(&folder, "gpu_busy_percent")
                && let Some(bytes) = number(&folder, "mem_info_vram_used")
            {
                survey.loads.insert(gpu.id.clone(), GpuLoad { percent, bytes });
            }
            survey.gpus.push(gpu);
        }
    }
    for minor in render_minors {
        let is_for_partition = link_name(&folder_of(minor)).is_some_and(|name| name.starts_with("amdgpu_xcp"));
        if is_for_partition && place_of(minor).is_none() {
            survey.spare_devices.extend(devices_of(minor));
        }
    }
}
