//! Which devices a job may open.

use pawl_model::node::{Allowed, DeviceRule};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

/// What a login and the GPU drivers need, whatever a site's list says: `/dev/null` and its kin, and terminals.
const BASIC_MAJORS: [u32; 3] = [1, 5, 136];
const CONTROL_FILES: [&str; 6] = ["nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset", "kfd", "dxg"];
const NVIDIA_MAJOR: u32 = 195;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Device {
    is_block: bool,
    major: u32,
    minor: u32,
}

/// The major number that a driver was given when it was loaded.
fn major_of(driver: &str) -> Option<u32> {
    let list = std::fs::read_to_string("/proc/devices").ok()?;
    list.lines().find_map(|line| line.strip_suffix(driver)?.strip_suffix(' ')?.trim().parse().ok())
}

impl Device {
    pub fn character(major: u32, minor: u32) -> Self {
        Self { is_block: false, major, minor }
    }

    /// By its path from `/dev`. NVIDIA's files are made only when a program first needs them, so for one that is not there
    /// yet this gives the numbers that it will have.
    pub fn named(name: &str) -> Option<Self> {
        let path = Path::new("/dev").join(name);
        if let Some(device) = Self::of(&path) {
            return Some(device);
        }
        Some(match path.to_str()?.strip_prefix("/dev/nvidia")? {
            "ctl" => Self::character(NVIDIA_MAJOR, 255),
            "-modeset" => Self::character(NVIDIA_MAJOR, 254),
            "-uvm" => Self::character(major_of("nvidia-uvm")?, 0),
            "-uvm-tools" => Self::character(major_of("nvidia-uvm")?, 1),
            rest => match rest.strip_prefix("-caps/nvidia-cap") {
                Some(minor) => Self::character(major_of("nvidia-caps")?, minor.parse().ok()?),
                None => Self::character(NVIDIA_MAJOR, rest.parse().ok()?),
            },
        })
    }

    fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        let is_block = found.file_type().is_block_device();
        let number = found.rdev();
        (is_block || found.file_type().is_char_device()).then(|| Self {
            is_block,
            major: rustix::fs::major(number),
            minor: rustix::fs::minor(number),
        })
    }

    pub fn rule(&self) -> DeviceRule {
        DeviceRule { is_block: self.is_block, major: Some(self.major), minor: Some(self.minor), access: "rwm".into() }
    }

    fn is_under(&self, rule: &DeviceRule) -> bool {
        rule.is_block == self.is_block
            && rule.major.is_none_or(|major| major == self.major)
            && rule.minor.is_none_or(|minor| minor == self.minor)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DevicePolicy {
    /// The GPUs of others. This outranks `allowed`.
    pub denied: Vec<Device>,
    /// None for all the rest.
    pub allowed: Option<Vec<DeviceRule>>,
}

impl DevicePolicy {
    pub fn new(denied: Vec<Device>, own: &[Device], list: Option<&[Allowed]>) -> Self {
        let file = |name: &str| Some(Device::named(name)?.rule());
        let resolve = |entry: &Allowed| match entry {
            Allowed::Numbered(rule) => Some(rule.clone()),
            Allowed::Named { path, access, is_whole_major } => file(path).map(|rule| DeviceRule {
                minor: rule.minor.filter(|_| !is_whole_major),
                access: access.clone(),
                ..rule
            }),
        };
        let basics = BASIC_MAJORS.map(|major| DeviceRule {
            is_block: false,
            major: Some(major),
            minor: None,
            access: "rwm".into(),
        });
        let needed =
            basics.into_iter().chain(CONTROL_FILES.into_iter().filter_map(file)).chain(own.iter().map(Device::rule));
        Self { denied, allowed: list.map(|list| needed.chain(list.iter().filter_map(resolve)).collect()) }
    }

    /// The same as one list of what is allowed, for version 1, which cannot make exceptions to a wildcard.
    pub fn allowed_alone(&self) -> Option<Vec<DeviceRule>> {
        let overreaches =
            |rule: &DeviceRule| rule.access != "m" && self.denied.iter().any(|device| device.is_under(rule));
        let spell_out = |rule: DeviceRule, has_wildcard: bool, with: &dyn Fn(u32, &DeviceRule) -> DeviceRule| {
            if has_wildcard && overreaches(&rule) {
                (0..512).map(|number| with(number, &rule)).collect()
            } else {
                vec![rule]
            }
        };
        let rules = self.allowed.clone()?.into_iter();
        let rules = rules.flat_map(|rule| {
            spell_out(rule.clone(), rule.major.is_none(), &|major, rule| DeviceRule {
                major: Some(major),
                ..rule.clone()
            })
        });
        let rules = rules.flat_map(|rule| {
            spell_out(rule.clone(), rule.minor.is_none(), &|minor, rule| DeviceRule {
                minor: Some(minor),
                ..rule.clone()
            })
        });
        Some(rules.filter(|rule| !overreaches(rule)).collect())
    }
}
