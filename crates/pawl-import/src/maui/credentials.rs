//! Maui's `USERCFG[anna] PRIORITY=10 MAXJOB=4` and the like.

use crate::{LineResult, Mapping, UNKNOWN, carried_over, not_needed, set, unsupported};
use pawl_model::id::is_object_name;

pub struct Credential<'a> {
    /// `USER`, `GROUP`, `ACCOUNT`, `CLASS`, `QOS` or `NODE`.
    kind: &'a str,
    name: &'a str,
}

fn qos_names(list: &str) -> Result<Vec<&str>, String> {
    let names = Vec::from_iter(list.split([':', ',']).map(|name| name.trim_end_matches(['&', '^'])));
    if names.iter().all(|name| is_object_name(name)) {
        Ok(names)
    } else {
        Err(format!("{list} is not a list of names"))
    }
}

impl<'a> Credential<'a> {
    pub fn new(parameter: &'a str, name: &'a str) -> Result<Option<Self>, String> {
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

    fn is_default(&self) -> bool {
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

    /// `MAXPROC=HARD` or `MAXPROC=SOFT,HARD`
    fn limit(&self, key: &str, value: &str) -> Mapping {
        let (key, entity) = match (key.strip_suffix("PERUSER").or(key.strip_suffix("[USER]")), self.kind) {
            (Some(key), "CLASS" | "QOS") => (key, "u:PBS_GENERIC".into()),
            (None, "CLASS" | "QOS") => (key, "o:PBS_ALL".into()),
            (None, "USER" | "GROUP") => (key, self.member()),
            _ => return unsupported("limits are set for users, groups, projects, queues and classes of service"),
        };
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
        let amounts = value.rsplit(',').zip(["", "_soft"]);
        carried_over(amounts.flat_map(|(most, kind)| {
            set(&format!("{} {attribute}{kind}{resource} +=", self.object()), format!("[{entity}={most}{unit}]")).qmgr
        }))
    }

    fn mapping(&self, key: &str, value: &str) -> Result<Mapping, String> {
        let object = self.object();
        let is_person = matches!(self.kind, "USER" | "GROUP" | "ACCOUNT");
        let with_classes = |directive: &dyn Fn(&str) -> String| {
            Ok::<_, String>(carried_over(
                qos_names(value)?.into_iter().flat_map(|qos| [format!("create qos {qos}"), directive(qos)]),
            ))
        };
        Ok(match (self.kind, key) {
            _ if self.is_default() && !is_person => unsupported("set it for each one by name"),
            (_, "PRIORITY") if is_person => set("sched credential_priority +=", format!("[{}={value}]", self.member())),
            (_, "PRIORITY") => set(&format!("{object} Priority ="), value),
            (_, "FSTARGET") if is_person => {
                let percent =
                    value.trim_end_matches(['+', '-']).parse::<f32>().map_err(|_| "FSTARGET is not a number")?;
                set("sched fairshare_shares +=", format!("[{}={}]", self.member(), (percent * 10.0).round()))
                    .because("as shares, in thousandths")
            }
            ("USER" | "GROUP", "QLIST") if self.is_default() => {
                with_classes(&|qos| format!("unset qos {qos} acl_users"))?
            }
            ("USER" | "GROUP", "QLIST") => {
                with_classes(&|qos| format!("set qos {qos} acl_{}s += {}", self.kind.to_ascii_lowercase(), self.name))?
            }
            (_, "QDEF") if self.kind == "CLASS" || self.is_default() => {
                with_classes(&|qos| format!("set {object} resources_default.qos = {qos}"))?
            }
            (_, "QDEF") => unsupported(
                "a default class of service belongs to a queue or the server; a queuejob hook can choose by user",
            ),
            ("QOS", "QFLAGS" | "FLAGS") => {
                let flags = Vec::from_iter(value.split([':', ',']).map(str::to_ascii_lowercase));
                let (known, others): (Vec<_>, Vec<_>) =
                    flags.iter().partition(|flag| matches!(&***flag, "preemptor" | "preemptee"));
                let why =
                    if others.is_empty() { "" } else { "of the flags, only PREEMPTOR and PREEMPTEE are supported" };
                if known.is_empty() {
                    unsupported(why)
                } else {
                    carried_over(known.iter().map(|flag| format!("set {object} {flag} = true"))).because(why)
                }
            }
            ("NODE", "MAXJOB") => set(&format!("{object} max_running ="), value),
            ("NODE", "PARTITION") => set(&format!("{object} partition ="), value),
            ("NODE", "FEATURES") => set(&format!("{object} properties +="), value.replace(':', ",")),
            ("NODE", "SPEED" | "PROCSPEED" | "FRAME" | "SLOT") => not_needed("it only describes the node"),
            _ if key.starts_with("MAX") => self.limit(key, value),
            _ => unsupported(UNKNOWN),
        })
    }

    pub fn read(&self, terms: &str) -> LineResult {
        let joined = Vec::from_iter(terms.split('=').map(str::trim)).join("=");
        let read = |term: &str| {
            let (key, value) = term
                .split_once('=')
                .filter(|(_, value)| !value.is_empty())
                .ok_or(format!("expected NAME=VALUE, not {term}"))?;
            let mut mapping = self.mapping(&key.to_ascii_uppercase(), value)?;
            if self.kind == "QOS" && !mapping.qmgr.is_empty() {
                mapping.qmgr.insert(0, format!("create qos {}", self.name));
            }
            Ok((format!("{}CFG[{}] {term}", self.kind, self.name), mapping))
        };
        // A quoted value, such as a formula, may hold blanks.
        pawl_dialect::qsub::words::split(&joined, false)?.iter().map(|term| read(term)).collect()
    }
}
