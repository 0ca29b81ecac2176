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
    pub spares_exclusive_jobs: bool,
    pub default_swap: u64,
    pub reserve_percent: u64,
    pub reserve_bytes: u64,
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
        static USUAL: std::sync::LazyLock<Confinement> = std::sync::LazyLock::new(|| {
            Confinement::read(DEFAULT_CGROUPS_CONFIG.as_bytes(), "", &[]).expect("the usual settings are valid").0
        });
        Self { devices: true, ..USUAL.clone() }
    }
}

/// Takes the settings that it knows out of the document, so that the rest can be named.
struct Reader<'a> {
    rest: Json,
    usual: Json,
    host: &'a str,
    kinds: &'a [Name],
}

impl Reader<'_> {
    fn take<T>(&mut self, path: &str, expected: &str, read: impl Fn(&Json) -> Option<T>) -> Result<T, String> {
        let given = self.rest.pointer_mut(path).map(Json::take);
        let value = given.as_ref().or(self.usual.pointer(path)).unwrap_or(&Json::Null);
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
                [("in", is_in), ("not in", !is_in)].into_iter().find(|(word, _)| *word == sense).map(|(_, holds)| holds)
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

    fn spares(&mut self, section: &str) -> Result<bool, String> {
        let hosts = self.names(&format!("{section}/exclude_hosts"))?;
        let kinds = self.names(&format!("{section}/exclude_vntypes"))?;
        Ok(allows_host(&hosts, self.host) || self.kinds.iter().any(|kind| kinds.contains(kind)))
    }

    fn is_enabled(&mut self, controller: &str) -> Result<bool, String> {
        Ok(self.flag(&format!("/cgroup/{controller}/enabled"))? & !self.spares(&format!("/cgroup/{controller}"))?)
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
        let [rest, usual] = [config, DEFAULT_CGROUPS_CONFIG.as_bytes()]
            .map(|text| parse(text).map(Json::Object).map_err(|error| format!("it is not JSON: {error}")));
        let mut reader = Reader { rest: rest?, usual: usual?, host, kinds };
        reader
            .rest
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|name, value| name != "cgroup_prefix" || value != "pbs_jobs"));
        let only = reader.names("/run_only_on_hosts")?;
        let applies = !reader.spares("")? && (only.is_empty() || allows_host(&only, host));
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
        let read = Self {
            cpus: reader.is_enabled("cpuset")? && applies,
            memory: reader.is_enabled("memory")? && applies,
            swap: reader.is_enabled("memsw")? && applies,
            devices: reader.is_enabled("devices")? && applies,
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
            spares_exclusive_jobs: reader.flag("/cgroup/memory/exclhost_ignore_default")?,
            default_swap: reader.size("/cgroup/memsw/default")?,
            reserve_percent: reader.take("/cgroup/memory/reserve_percent", "0 to 99", |value| {
                value.as_u64().or_else(|| value.as_str()?.parse().ok()).filter(|share| *share < 100)
            })?,
            reserve_bytes: reader.size("/cgroup/memory/reserve_amount")?,
            allowed_devices: (!(allows_all(true) && allows_all(false))).then(|| allowed.clone()),
        };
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
        assert_eq!(unread, ["kill_timeout", "cgroup.hugetlb.enabled"]);
        assert_eq!((plain.excluded_cpus, plain.default_memory, plain.uses_threads), (vec![0, 4, 5], 256 << 20, false));
        let fat = read("n1", "fatter").0;
        assert_eq!((fat.cpus, fat.memory, fat.uses_threads), (true, false, true));
        assert!(!read("N2.example.org", "thin").0.cpus && !read("n1", "no_cgroups").0.cpus);
        let bad = Confinement::read(br#"{"cgroup": {"memory": {"default": "lots"}}}"#, "", &[]).unwrap_err();
        assert!(bad.starts_with("cgroup.memory.default cannot be \"lots\""), "{bad}");
    }
}
