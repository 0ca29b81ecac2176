//! Maui's `USERCFG[anna] PRIORITY=10 MAXJOB=4` and the like.

use super::Config;
use super::priority::NO_USAGE_BY_QUEUE;
use super::qos::{self, Access};
use crate::{ConfigLine, LineResult, Mapping, UNKNOWN, carried_over, not_needed, server, set, unsupported};
use pawl_model::attribute::Object;
use pawl_model::id::is_object_name;
use pawl_model::value::parse_duration;

const AS_IF_UNSET: &str = "to Maui, 0 is the same as no setting";

pub struct Credential<'a> {
    /// `USER`, `GROUP`, `ACCOUNT`, `CLASS`, `QOS`, `NODE` or `SYS`.
    pub kind: &'a str,
    pub name: &'a str,
}

/// Each `KEY=VALUE` of a line.
pub fn terms(text: &str) -> Result<Vec<(String, String)>, String> {
    let joined = Vec::from_iter(text.split('=').map(str::trim)).join("=");
    let read = |term: &str| match term.split_once('=') {
        Some((key, value)) if !value.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err(format!("expected NAME=VALUE, not {term}")),
    };
    // A quoted value, such as a formula, may hold blanks.
    pawl_dialect::qsub::words::split(&joined, false)?.iter().map(|term| read(term)).collect()
}

impl<'a> Credential<'a> {
    pub fn new(parameter: &'a str, name: &'a str) -> Result<Option<Self>, String> {
        if parameter == "SYSCFG" {
            return Ok(Some(Self { kind: "SYS", name: "DEFAULT" }));
        }
        match parameter
            .strip_suffix("CFG")
            .filter(|kind| ["USER", "GROUP", "ACCOUNT", "CLASS", "QOS", "NODE"].contains(kind))
        {
            Some(_) if name.is_empty() || name.contains(|c: char| c.is_whitespace() || "\"',;=[".contains(c)) => {
                Err("expected a name in brackets".into())
            }
            kind => Ok(kind.map(|kind| Self { kind, name })),
        }
    }

    pub fn is_default(&self) -> bool {
        self.name.eq_ignore_ascii_case("DEFAULT")
    }

    /// As in `[u:anna=4]`.
    fn member(&self) -> String {
        format!("{}:{}", self.kind[..1].to_ascii_lowercase(), if self.is_default() { "PBS_GENERIC" } else { self.name })
    }

    fn object(&self) -> String {
        match self.kind {
            "CLASS" => format!("queue {}", self.name),
            "QOS" | "NODE" => format!("{} {}", self.kind.to_ascii_lowercase(), self.name),
            _ => "server".into(),
        }
    }

    /// `MAXPROC[CLASS:long]` or `MAXJOB[USER]`. Maui read many such pairs, and enforced few.
    fn limit_within(&self, key: &str, scope: &str, value: &str) -> Mapping {
        let (kind, name) = scope.split_once(':').unwrap_or((scope, ""));
        let is_member = matches!(self.kind, "USER" | "GROUP") && !self.is_default() && is_object_name(name);
        match (key, kind.to_ascii_uppercase().as_str()) {
            ("MAXJOB" | "MAXPROC", "CLASS") if is_member => {
                Self::limit_on(&format!("queue {name}"), &self.member(), key, value)
            }
            ("MAXJOB" | "MAXPROC", "QOS") if is_member => {
                let mut mapping = Self::limit_on(&format!("qos {name}"), &self.member(), key, value);
                if !mapping.qmgr.is_empty() {
                    mapping.qmgr.insert(0, format!("create qos {name}"));
                }
                mapping
            }
            ("MAXJOB" | "MAXPROC", "GROUP") if is_member && self.kind == "USER" => {
                unsupported("a user's limit covers the jobs of all their groups")
            }
            ("MAXJOB", "USER") if name.is_empty() && matches!(self.kind, "CLASS" | "QOS") => {
                Self::limit_on(&self.object(), "u:PBS_GENERIC", key, value)
            }
            ("MAXJOB" | "MAXPROC", _) => not_needed("Maui did not enforce it; max_run or max_run_res.ncpus would"),
            _ => unsupported("Maui took it for a limit on all the jobs together; write it without the brackets"),
        }
    }

    /// `MAXPROC=HARD` or `MAXPROC=SOFT,HARD`
    fn limit(&self, key: &str, value: &str) -> Mapping {
        let (key, entity) = match (key.strip_suffix("PERUSER"), self.kind) {
            (Some(key), "CLASS" | "QOS") => (key, "u:PBS_GENERIC".into()),
            (None, "CLASS" | "QOS") => (key, "o:PBS_ALL".into()),
            (None, "USER" | "GROUP") => (key, self.member()),
            _ => return unsupported("limits are set for users, groups, projects, queues and classes of service"),
        };
        Self::limit_on(&self.object(), &entity, key, value)
    }

    fn limit_on(object: &str, entity: &str, key: &str, value: &str) -> Mapping {
        let (attribute, resource, unit) = match key {
            "MAXJOB" => ("max_run", "", ""),
            "MAXPROC" => ("max_run_res", ".ncpus", ""),
            "MAXNODE" => ("max_run_res", ".nodect", ""),
            "MAXMEM" => ("max_run_res", ".mem", "mb"),
            "MAXIJOB" => {
                return unsupported(
                    "any number of a user's jobs may gain priority; fair share keeps them from crowding others out",
                );
            }
            _ => return unsupported(UNKNOWN),
        };
        if value.split(',').all(|most| most == "0") {
            return not_needed(AS_IF_UNSET);
        } else if value.contains('-') {
            return unsupported("a limit cannot be lifted for one member; give it a high one");
        }
        let amounts = value.rsplit(',').zip(["", "_soft"]).filter(|(most, _)| *most != "0");
        carried_over(amounts.flat_map(|(most, kind)| {
            set(&format!("{object} {attribute}{kind}{resource} +="), format!("[{entity}={most}{unit}]")).qmgr
        }))
    }

    /// `FSTARGET=10`, as a floor `10+`, or as a ceiling `10-`.
    fn target(&self, value: &str) -> Result<Mapping, String> {
        if value.ends_with(['^', '%']) {
            return Ok(unsupported("usage changes a job's priority, and never bars it"));
        }
        let number = value.trim_end_matches(['+', '-']);
        let percent: f64 = number.parse().map_err(|_| "FSTARGET is not a number")?;
        Ok(if percent <= 0.0 {
            not_needed(AS_IF_UNSET)
        } else if percent > 100.0 {
            unsupported("a target is at most 100 per cent of all usage")
        } else {
            set("sched fairshare_targets +=", format!("[{}={value}]", self.member()))
        })
    }

    fn default_qos(&self, qos: &str, access: &Access) -> Mapping {
        let is_for_every_job = self.is_default() && self.kind != "ACCOUNT";
        if !is_for_every_job && self.kind != "CLASS" {
            return unsupported(
                "its jobs may ask for this QoS, but a default belongs to a queue or the server; a queuejob hook can choose one",
            );
        }
        if access.has_default_before(self.kind) {
            return not_needed("Maui gave every job another default first");
        }
        let object = if is_for_every_job { "server".into() } else { self.object() };
        carried_over([format!("create qos {qos}"), format!("set {object} resources_default.qos = {qos}")])
    }

    /// A queue's `MAX.WCLIMIT` or `DEFAULT.WCLIMIT`. The server had applied its own to a job before Maui saw it.
    fn walltime(&self, key: &str, value: &str, printed: &[ConfigLine]) -> Mapping {
        let of_server = |attribute: &str| {
            let own = server::values(printed, Object::Queue, Some(self.name), attribute).pop();
            parse_duration(&own.or_else(|| server::values(printed, Object::Server, None, attribute).pop())?)
        };
        let seconds = parse_duration(value);
        let most = of_server("resources_max.walltime");
        let is_default = key == "DEFAULT.WCLIMIT";
        if seconds == Some(0) || value.eq_ignore_ascii_case("INFINITY") {
            not_needed("it sets no limit")
        } else if is_default && most.or(of_server("resources_default.walltime")).is_some() {
            not_needed("the server gives every job of the queue a walltime first")
        } else if most.is_some() && most <= seconds {
            not_needed("resources_max.walltime is no higher")
        } else {
            let attribute = if is_default { "resources_default" } else { "resources_max" };
            set(&format!("{} {attribute}.walltime =", self.object()), value)
        }
    }

    fn mapping(&self, key: &str, value: &str, access: &Access, printed: &[ConfigLine]) -> Result<Mapping, String> {
        let object = self.object();
        let is_person = matches!(self.kind, "USER" | "GROUP" | "ACCOUNT");
        Ok(match (self.kind, key) {
            ("QOS" | "NODE", "QLIST" | "QDEF") => unsupported(UNKNOWN),
            (_, "QLIST" | "QDEF") => match qos::names(value)?[..] {
                [qos] if key == "QDEF" => self.default_qos(qos, access),
                _ if key == "QDEF" => return Err(format!("{value} is not one name")),
                _ if value.contains(['&', '^']) => unsupported("the list gives its QoS, but takes no other away"),
                _ => carried_over([]).because("into the access lists of each QoS, below"),
            },
            ("SYS", _) => unsupported(UNKNOWN),
            _ if self.is_default() && !is_person => unsupported("set it for each one by name"),
            (_, "PRIORITY") if is_person && value == "0" => not_needed(AS_IF_UNSET),
            (_, "PRIORITY") if is_person => set("sched credential_priority +=", format!("[{}={value}]", self.member())),
            (_, "PRIORITY") => set(&format!("{object} Priority ="), value),
            (_, "FSTARGET") if is_person => self.target(value)?,
            ("CLASS", "MAX.WCLIMIT" | "DEFAULT.WCLIMIT") => self.walltime(key, value, printed),
            ("QOS", "MAX.WCLIMIT") => not_needed("Maui did not enforce it for a QoS; resources_max.walltime would"),
            (_, "MAX.WCLIMIT") => unsupported("resources_max.walltime belongs to a queue, a QoS or the server"),
            (_, "DEFAULT.WCLIMIT") => unsupported("resources_default.walltime belongs to a queue or the server"),
            ("QOS", "QFLAGS" | "FLAGS") => match &*value.to_ascii_lowercase() {
                flag @ ("preemptor" | "preemptee") => set(&format!("{object} {flag} ="), true),
                _ => unsupported("of the flags, only PREEMPTOR and PREEMPTEE are supported"),
            },
            ("NODE", "MAXJOB") => set(&format!("{object} max_running ="), value),
            ("NODE", "PARTITION") => set(&format!("{object} partition ="), value),
            ("NODE", "FEATURES") => set(&format!("{object} properties +="), value.replace(':', ",")),
            ("NODE", "SPEED" | "PROCSPEED" | "FRAME" | "SLOT") => not_needed("it only describes the node"),
            _ if key.starts_with("MAX") => self.limit(key, value),
            _ => unsupported(UNKNOWN),
        })
    }

    pub(super) fn read(&self, text: &str, config: &Config, access: &Access, printed: &[ConfigLine]) -> LineResult {
        let mut all = Vec::new();
        let terms = terms(text)?;
        // Each flag gets a result of its own.
        let settings = terms.iter().flat_map(|(key, value)| {
            let has_flags = matches!(&*key.to_ascii_uppercase(), "QFLAGS" | "FLAGS");
            value.split(move |c: char| has_flags && matches!(c, ':' | ',')).map(move |value| (key, value))
        });
        for (key, value) in settings {
            let (bare, scope) = key.strip_suffix(']').and_then(|key| key.split_once('[')).unwrap_or((key.as_str(), ""));
            let mut mapping = match (self.kind, bare.to_ascii_uppercase().as_str()) {
                ("CLASS", "FSTARGET") if config.weighs_class_targets() => unsupported(NO_USAGE_BY_QUEUE),
                ("CLASS", "FSTARGET") => not_needed("it counted only with fair share and an FSCLASSWEIGHT"),
                (_, bare) if scope.is_empty() || !bare.starts_with("MAX") => {
                    self.mapping(bare, value, access, printed)?
                }
                _ if self.is_default() && matches!(self.kind, "CLASS" | "QOS") => {
                    unsupported("set it for each one by name")
                }
                (_, bare) => self.limit_within(bare, scope, value),
            };
            if self.kind == "QOS" && !mapping.qmgr.is_empty() {
                mapping.qmgr.insert(0, format!("create qos {}", self.name));
            }
            let index = if self.kind == "SYS" { String::new() } else { format!("[{}]", self.name) };
            all.push((format!("{}CFG{index} {key}={value}", self.kind), mapping));
        }
        Ok(all)
    }
}
