//! What shows that a machine has GPUs, without asking a driver that could hang.

use super::sysfs::{entries, link_name, numbered_entries, read};
use std::collections::BTreeSet;
use std::path::Path;

pub const AMD_VENDOR: &str = "0x1002";
const NVIDIA_VENDOR: &str = "0x10de";
/// PCI classes: any display controller, one that is not VGA or 3D, and a processing accelerator.
const DISPLAY: &str = "0x03";
const OTHER_DISPLAY: &str = "0x0380";
const ACCELERATOR: &str = "0x12";

/// The cards on the PCI bus, apart from those that another driver has, such as `vfio-pci` or `nouveau`, and NVIDIA's
/// device files.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    nvidia_cards_with_driver: u32,
    nvidia_cards_without_driver: u32,
    nvidia_files: Vec<u32>,
    pub amd_cards_without_driver: u32,
}

impl Hardware {
    pub fn scan() -> Self {
        let mut found = Self { nvidia_files: numbered_entries("/dev", "nvidia"), ..Self::default() };
        for device in entries("/sys/bus/pci/devices") {
            let class = read(&device, "class").unwrap_or_default();
            if !class.starts_with(DISPLAY) && !class.starts_with(ACCELERATOR) {
                continue;
            }
            let is_for_computing = class.starts_with(OTHER_DISPLAY) || class.starts_with(ACCELERATOR);
            match (read(&device, "vendor").as_deref(), link_name(&device.join("driver")).as_deref()) {
                (Some(NVIDIA_VENDOR), Some("nvidia")) => found.nvidia_cards_with_driver += 1,
                (Some(NVIDIA_VENDOR), None) => found.nvidia_cards_without_driver += 1,
                (Some(AMD_VENDOR), None) if is_for_computing => found.amd_cards_without_driver += 1,
                _ => {}
            }
        }
        found
    }

    pub fn has_nvidia_files(&self) -> bool {
        !self.nvidia_files.is_empty()
    }

    /// The minor numbers that NVIDIA's cards have, or will get: its driver counts them from zero.
    pub fn nvidia_minors(&self, has_nvml: bool) -> BTreeSet<u32> {
        // A container that was given no GPU sees its host's on the bus, with their driver and without its library.
        let on_bus = self.nvidia_cards_without_driver + if has_nvml { self.nvidia_cards_with_driver } else { 0 };
        self.nvidia_files.iter().copied().chain(0..on_bus).collect()
    }
}

/// This changes when a driver comes or goes, and is cheap to read.
#[derive(PartialEq, Eq)]
pub struct DriverFiles([bool; 5]);

impl DriverFiles {
    pub fn read() -> Self {
        let paths = ["/proc/driver/nvidia", "/dev/nvidiactl", "/dev/nvidia0", "/dev/dxg", "/dev/kfd"];
        Self(paths.map(|path| Path::new(path).exists()))
    }
}
