//! How a node confines jobs: fully, unless the site enables `pbs_cgroups` with settings of its own.

use crate::Name;
use crate::access::allows_host;
use crate::index_set::IndexSet;
use crate::value::Size;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub const DEFAULT_CGROUPS_CONFIG: &str = include_str!("pbs_cgroups.json");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    pub cpus: bool,
    pub memory: bool,
    pub swap: bool,
    pub devices: bool,
    pub excluded_cpus: Vec<u32>,
    /// A job may use a core's other threads.
    pub uses_threads: bool,
    /// `ncpus` counts cores.
    pub counts_cores: bool,
    pub fences_memory: bool,
    pub splits_by_numa: bool,
    pub finds_gpus: bool,
    /// Memory is reclaimed from a job above its request only when the node is short of it.
    pub is_memory_soft: bool,
    /// Bytes for a job that names none; zero for no limit.
    pub default_memory: u64,
    #[serde(rename = "spares_exclusive_jobs")]
    pub exempts_exclusive_jobs: bool,
    pub default_swap: u64,
    pub reserve_percent: u64,
    pub reserve_bytes: u64,
    #[serde(default)]
    pub swap_reserve_percent: u64,
    #[serde(default)]
    pub swap_reserve_bytes: u64,
    /// `swappiness` is zero.
    #[serde(default)]
    pub forbids_swap: bool,
    /// Why each setting that restricts jobs here cannot take effect. While there is one, the node takes no new jobs.
    #[serde(default)]
    pub refused: Vec<String>,
    /// None for every device but the GPUs of others.
    pub allowed_devices: Option<Vec<Allowed>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Allowed {
    Numbered(DeviceRule),
    /// A file under `/dev`, or every device of its major number.
    Named {
        path: String,
        access: String,
        is_whole_major: bool,
    },
}

/// As cgroup v1 writes one: `c 195:* rwm`. None stands for any number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceRule {
    pub is_block: bool,
    pub major: Option<u32>,
    pub minor: Option<u32>,
    pub access: String,
}

impl std::fmt::Display for DeviceRule {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [major, minor] =
            [self.major, self.minor].map(|number| number.map_or("*".into(), |number| number.to_string()));
        write!(f, "{} {major}:{minor} {}", if self.is_block { 'b' } else { 'c' }, self.access)
    }
}

impl Default for Confinement {
    fn default() -> Self {
        static DEFAULTS: std::sync::LazyLock<Confinement> = std::sync::LazyLock::new(|| {
            Confinement::read(DEFAULT_CGROUPS_CONFIG.as_bytes(), "", &[]).expect("the default settings are valid").0
        });
        DEFAULTS.clone()
    }
}

/// Takes the settings that it knows out of the document, so that the rest can be named.
struct Reader<'a> {
    rest: Json,
    defaults: Json,
    host: &'a str,
    kinds: &'a [Name],
}

impl Reader<'_> {
    fn take<T>(&mut self, path: &str, expected: &str, read: impl Fn(&Json) -> Option<T>) -> Result<T, String> {
        let given = self.rest.pointer_mut(path).map(Json::take);
        let value = given.as_ref().or(self.defaults.pointer(path)).unwrap_or(&Json::Null);
        read(value).ok_or_else(|| format!("{} cannot be {value}: expected {expected}", path[1..].replace('/', ".")))
    }

    fn flag(&mut self, path: &str) -> Result<bool, String> {
        self.take(path, "true or false", |value| match value.as_str().and_then(|text| text.split_once(':')) {
            None => value.as_bool(),
            Some((test, list)) => {
                let list: Vec<Name> = list.split(',').map(|item| item.trim().into()).collect();
                let (subject, sense) = test.trim().split_once(' ')?;
                let is_in = match subject {
                    "host" => allows_host(&list, self.host),
                    "vntype" => self.kinds.iter().any(|kind| allows_host(&list, kind)),
                    _ => return None,
                };
                match sense {
                    "in" => Some(is_in),
                    "not in" => Some(!is_in),
                    _ => None,
                }
            }
        })
    }

    fn size(&mut self, path: &str) -> Result<u64, String> {
        self.take(path, "a size such as \"1GB\"", |value| {
            value.as_u64().or_else(|| Some(Size::parse(value.as_str()?)?.bytes))
        })
    }

    fn list<T>(&mut self, path: &str, expected: &str, read: impl Fn(&Json) -> Option<T>) -> Result<Vec<T>, String> {
        self.take(path, expected, |value| value.as_array()?.iter().map(&read).collect())
    }

    fn names(&mut self, path: &str) -> Result<Vec<Name>, String> {
        self.list(path, "a list of names", |item| item.as_str().map(Name::from))
    }

    fn excludes(&mut self, section: &str) -> Result<bool, String> {
        let hosts = self.names(&format!("{section}/exclude_hosts"))?;
        let kinds = self.names(&format!("{section}/exclude_vntypes"))?;
        Ok(allows_host(&hosts, self.host) || self.kinds.iter().any(|kind| kinds.contains(kind)))
    }

    fn is_enabled(&mut self, controller: &str) -> Result<bool, String> {
        let is_on = self.flag(&format!("/cgroup/{controller}/enabled"))?;
        let is_excluded = self.excludes(&format!("/cgroup/{controller}"))?;
        Ok(is_on && !is_excluded)
    }

    fn percent(&mut self, path: &str) -> Result<u64, String> {
        self.take(path, "0 to 99", |value| {
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).filter(|percent| *percent < 100)
        })
    }

    /// For a flag that Pawl has no default for: whether it is given, and is anything but `harmless` on this host.
    fn departs_from(&mut self, path: &str, harmless: bool) -> bool {
        self.rest.pointer(path).is_some() && self.flag(path) != Ok(harmless)
    }

    /// The same for a controller that Pawl does not use.
    fn may_be_enabled(&mut self, controller: &str) -> bool {
        let section = format!("/cgroup/{controller}");
        let mut listed = |key: &str| self.names(&format!("{section}/{key}")).unwrap_or_default();
        let hosts = listed("exclude_hosts");
        let kinds = listed("exclude_vntypes");
        let is_excluded = allows_host(&hosts, self.host) || self.kinds.iter().any(|kind| kinds.contains(kind));
        self.departs_from(&format!("{section}/enabled"), false) && !is_excluded
    }

    /// The remaining settings that restrict jobs or protect the node. Each takes effect or is added to `refused`. A fault
    /// here must not fail the whole reading, since a stored configuration would then lose its other settings.
    fn read_restrictions(&mut self, into: &mut Confinement, applies: bool) {
        let mut refused = Vec::new();
        let mut or_refuse = |read: Result<u64, String>| match read {
            Ok(number) => number,
            Err(why) => {
                refused.push(why);
                0
            }
        };
        into.swap_reserve_percent = or_refuse(self.percent("/cgroup/memsw/reserve_percent"));
        into.swap_reserve_bytes = or_refuse(self.size("/cgroup/memsw/reserve_amount"));
        let hidden_mb = or_refuse(self.take("/cgroup/memory/vnode_hidden_mb", "a number", Json::as_u64));
        into.reserve_bytes = into.reserve_bytes.saturating_add(hidden_mb.saturating_mul(1 << 20));
        // Any other value only tunes the kernel.
        if let Some(swappiness) = self.rest.pointer_mut("/cgroup/memory/swappiness")
            && (*swappiness == 0 || *swappiness == false)
        {
            swappiness.take();
            into.forbids_swap = into.memory;
        }

        if self.may_be_enabled("hugetlb") {
            refused.push("cgroup.hugetlb.enabled must be false: Pawl does not limit huge pages".into());
        }
        let has_quota = self.departs_from("/cgroup/cpu/enforce_per_period_quota", false);
        if self.may_be_enabled("cpu") && (has_quota || !into.cpus) {
            refused.push("cgroup.cpu.enabled must be false: Pawl confines a job's CPUs only with cgroup.cpuset".into());
        }
        if self.departs_from("/cgroup/cpuset/mem_hardwall", false) && into.cpus {
            refused
                .push("cgroup.cpuset.mem_hardwall must be false: mem_fences confines only a job's own memory".into());
        }
        if self.departs_from("/cgroup/cpuset/allow_zero_cpus", true) && into.cpus {
            refused.push("cgroup.cpuset.allow_zero_cpus must be true: set resources_min.ncpus on the queues".into());
        }
        if self.departs_from("/cgroup/memsw/manage_cgswap", false) && into.swap {
            refused.push("cgroup.memsw.manage_cgswap must be false: Pawl has no resource cgswap".into());
        }
        if applies {
            into.refused = refused;
        }
    }
}

fn allowed(entry: &Json) -> Option<Allowed> {
    let access = |text: &str| (!text.is_empty() && text.chars().all(|c| "rwm".contains(c))).then(|| text.to_owned());
    if let Some(parts) = entry.as_array() {
        let path = parts.first()?.as_str()?.into();
        let access = access(parts.get(1)?.as_str()?)?;
        return Some(Allowed::Named { path, access, is_whole_major: parts.get(2).is_some_and(|part| part == "*") });
    }
    let [kind @ ("b" | "c"), major, minor, rights] = entry.as_str()?.split([' ', ':']).collect::<Vec<_>>()[..] else {
        return None;
    };
    let number = |text: &str| if text == "*" { Some(None) } else { text.parse().ok().map(Some) };
    Some(Allowed::Numbered(DeviceRule {
        is_block: kind == "b",
        major: number(major)?,
        minor: number(minor)?,
        access: access(rights)?,
    }))
}

fn leaves(value: &Json, path: &str) -> Vec<String> {
    match value {
        Json::Null => Vec::new(),
        Json::Object(fields) => {
            fields.iter().flat_map(|(name, value)| leaves(value, &format!("{path}.{name}"))).collect()
        }
        _ => vec![path.trim_start_matches('.').into()],
    }
}

impl Confinement {
    /// What the settings mean for a host with these `vntype`s, and those of them that have no effect.
    pub fn read(config: &[u8], host: &str, kinds: &[Name]) -> Result<(Self, Vec<String>), String> {
        let parse = |text: &[u8]| {
            serde_json::from_slice::<serde_json::Map<_, _>>(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))
        };
        let [rest, defaults] = [config, DEFAULT_CGROUPS_CONFIG.as_bytes()]
            .map(|text| parse(text).map(Json::Object).map_err(|error| format!("it is not JSON: {error}")));
        let mut reader = Reader { rest: rest?, defaults: defaults?, host, kinds };
        if let Some(fields) = reader.rest.as_object_mut() {
            fields.retain(|name, value| name != "cgroup_prefix" || value != "pbs_jobs");
        }
        let only = reader.names("/run_only_on_hosts")?;
        let applies = !reader.excludes("")? && (only.is_empty() || allows_host(&only, host));
        let cpus = |item: &Json| {
            IndexSet::parse(&item.as_str().map_or(item.to_string(), String::from))
                .ok()
                .filter(|cpus| cpus.len() <= 1 << 16)
        };
        let allowed =
            reader.list("/cgroup/devices/allow", "entries such as \"c 1:* rwm\" or [\"fuse\", \"rwm\"]", allowed)?;
        let allows_all = |is_block| {
            allowed.contains(&Allowed::Numbered(DeviceRule {
                is_block,
                major: None,
                minor: None,
                access: "rwm".into(),
            }))
        };
        // OpenPBS's recipes expect `enabled` to be false at first. So that only switches the list on, and GPUs are kept
        // apart by a setting of their own.
        let uses_list = reader.flag("/cgroup/devices/enabled")?;
        let isolates_gpus = reader.flag("/cgroup/devices/isolate_gpus")?;
        let is_excluded = reader.excludes("/cgroup/devices")?;
        let mut read = Self {
            cpus: reader.is_enabled("cpuset")? && applies,
            memory: reader.is_enabled("memory")? && applies,
            swap: reader.is_enabled("memsw")? && applies,
            devices: (uses_list || isolates_gpus) && !is_excluded && applies,
            excluded_cpus: reader
                .list("/cgroup/cpuset/exclude_cpus", "CPU numbers", cpus)?
                .iter()
                .flat_map(IndexSet::iter)
                .filter(|_| applies)
                .collect(),
            uses_threads: reader.flag("/use_hyperthreads")? || !applies,
            counts_cores: reader.flag("/ncpus_are_cores")? && applies,
            fences_memory: reader.flag("/cgroup/cpuset/mem_fences")?,
            splits_by_numa: reader.flag("/vnode_per_numa_node")? && applies,
            finds_gpus: reader.flag("/discover_gpus")?,
            is_memory_soft: reader.flag("/cgroup/memory/soft_limit")?,
            default_memory: reader.size("/cgroup/memory/default")?
                * u64::from(reader.flag("/cgroup/memory/enforce_default")?),
            exempts_exclusive_jobs: reader.flag("/cgroup/memory/exclhost_ignore_default")?,
            default_swap: reader.size("/cgroup/memsw/default")?,
            reserve_percent: reader.percent("/cgroup/memory/reserve_percent")?,
            reserve_bytes: reader.size("/cgroup/memory/reserve_amount")?,
            allowed_devices: (uses_list && !(allows_all(true) && allows_all(false))).then(|| allowed.clone()),
            swap_reserve_percent: 0,
            swap_reserve_bytes: 0,
            forbids_swap: false,
            refused: Vec::new(),
        };
        reader.read_restrictions(&mut read, applies);
        Ok((read, leaves(&reader.rest, "")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_takes_effect_on_its_own_hosts_or_is_named() {
        let config =
            br#"{"exclude_hosts": ["n2"], "use_hyperthreads": "vntype in: fat*", "kill_timeout": 5, "cgroup": {
            "cpuset": {"exclude_cpus": [0, "4-5"]}, "memory": {"default": "256MB", "exclude_vntypes": ["fatter"]},
            "hugetlb": {"enabled": true}}}"#;
        let read = |host, kind: &str| Confinement::read(config, host, &[kind.into()]).unwrap();
        let (plain, unread) = read("n1", "thin");
        assert_eq!(unread, ["kill_timeout"]);
        assert!(plain.refused[0].starts_with("cgroup.hugetlb.enabled") && read("n2", "thin").0.refused.is_empty());
        assert_eq!((plain.excluded_cpus, plain.default_memory, plain.uses_threads), (vec![0, 4, 5], 256 << 20, false));
        let fat = read("n1", "fatter").0;
        assert_eq!((fat.cpus, fat.memory, fat.uses_threads), (true, false, true));
        assert!(!read("N2.example.org", "thin").0.cpus && !read("n1", "no_cgroups").0.cpus);
        let bad = Confinement::read(br#"{"cgroup": {"memory": {"default": "lots"}}}"#, "", &[]).unwrap_err();
        assert!(bad.starts_with("cgroup.memory.default cannot be \"lots\""), "{bad}");
    }

    #[test]
    fn gpus_stay_apart_unless_that_is_switched_off_by_name() {
        let read = |devices: &str| {
            Confinement::read(format!(r#"{{"cgroup": {{"devices": {devices}}}}}"#).as_bytes(), "n1", &[]).unwrap().0
        };
        assert!(Confinement::default().devices);
        assert_eq!(read(r#"{"enabled": false, "allow": ["c 1:* rwm"]}"#), Confinement::default());
        assert!(read(r#"{"enabled": true, "allow": ["c 1:* rwm"]}"#).allowed_devices.is_some());
        assert!(!read(r#"{"isolate_gpus": false}"#).devices);
        assert!(!read(r#"{"exclude_hosts": ["n1"]}"#).devices);
    }

    #[test]
    fn a_restriction_takes_effect_or_is_refused_on_its_own_hosts() {
        let read =
            |cgroup: &str| Confinement::read(format!(r#"{{"cgroup": {cgroup}}}"#).as_bytes(), "n1", &[]).unwrap().0;
        for cgroup in [
            r#"{"hugetlb": {"enabled": "host in: n1"}}"#,
            r#"{"cpu": {"enabled": true, "enforce_per_period_quota": true}}"#,
            r#"{"cpu": {"enabled": true}, "cpuset": {"enabled": false}}"#,
            r#"{"cpuset": {"mem_hardwall": true}}"#,
            r#"{"cpuset": {"allow_zero_cpus": false}}"#,
            r#"{"memsw": {"manage_cgswap": true}}"#,
            r#"{"memsw": {"reserve_amount": "lots"}}"#,
        ] {
            assert_eq!(read(cgroup).refused.len(), 1, "{cgroup}");
        }
        for cgroup in [
            r#"{"hugetlb": {"enabled": false, "default": "0MB"}, "cpuacct": {"enabled": true}}"#,
            r#"{"hugetlb": {"enabled": true, "exclude_hosts": ["n1"]}}"#,
            r#"{"cpuset": {"mem_hardwall": false, "memory_spread_page": false}, "memsw": {"manage_cgswap": false}}"#,
        ] {
            assert_eq!(read(cgroup).refused, [""; 0], "{cgroup}");
        }
        let kept = read(r#"{"memsw": {"reserve_amount": "64MB"}, "memory": {"swappiness": 0, "vnode_hidden_mb": 2}}"#);
        assert_eq!((kept.swap_reserve_bytes, kept.forbids_swap, kept.reserve_bytes), (64 << 20, true, 130 << 20));
    }
}
