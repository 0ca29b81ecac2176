//! Site code in Python, and what a node is told of the site's wishes.

use crate::attribute::{Edit, Object, Settings};
use crate::node::{Confinement, DEFAULT_CGROUPS_CONFIG};
use crate::{Bytes, Name};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Its code is part of Pawl; only its settings can be changed.
pub const CGROUPS_HOOK: &str = "pbs_cgroups";

pub const HOOK_EVENTS: &[&str] = &[
    "queuejob",
    "modifyjob",
    "resvsub",
    "movejob",
    "runjob",
    "periodic",
    "execjob_begin",
    "execjob_prologue",
    "execjob_epilogue",
    "execjob_end",
    "execjob_preterm",
    "execjob_launch",
    "exechost_periodic",
    "exechost_startup",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub name: Name,
    pub settings: Settings,
    pub script: Bytes,
    pub config: Bytes,
    /// That of the file which the configuration came from, by which hooks know its format.
    pub config_extension: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookContent {
    Script(Bytes),
    Config(Bytes, String),
}

/// The hooks that run on a node, and how it confines jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodePolicy {
    pub hooks: Vec<Arc<Hook>>,
    pub confinement: Confinement,
}

impl Hook {
    pub fn new(name: Name) -> Self {
        let usual = "type=site enabled=true user=pbsadmin alarm=30 order=1 debug=false fail_action=none";
        Self { name, ..Self::default() }.with(usual)
    }

    pub fn cgroups() -> Self {
        static USUAL: std::sync::LazyLock<Hook> = std::sync::LazyLock::new(Hook::usual_cgroups);
        USUAL.clone()
    }

    fn usual_cgroups() -> Self {
        let hook = Self::new(CGROUPS_HOOK.into()).with(
            "enabled=false alarm=90 freq=120 order=100 fail_action=offline_vnodes event=execjob_begin,execjob_epilogue,\
             execjob_end,execjob_launch,exechost_periodic,exechost_startup",
        );
        Self { config: DEFAULT_CGROUPS_CONFIG.as_bytes().to_vec().into(), config_extension: "json".into(), ..hook }
    }

    fn with(mut self, pairs: &str) -> Self {
        for (name, value) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
            let apply = |known| self.settings.apply(known, &Edit::set(name, value), &Default::default());
            Object::Hook.attribute(name).and_then(apply).expect("the usual settings are valid");
        }
        self
    }

    pub fn runs_at(&self, event: &str) -> bool {
        self.settings.is_on("enabled")
            && !self.script.is_empty()
            && self.settings.list("event").iter().any(|own| **own == *event)
    }

    /// Seconds between two runs of a periodic hook.
    pub fn period(&self) -> u64 {
        self.settings.amount("freq").unwrap_or(120)
    }
}

/// Those that run at an event, in their order.
pub fn hooks_at(hooks: &[Arc<Hook>], event: &str) -> Vec<Arc<Hook>> {
    let mut found: Vec<_> = hooks.iter().filter(|hook| hook.runs_at(event)).cloned().collect();
    found.sort_by_key(|hook| hook.settings.integer("order"));
    found
}
