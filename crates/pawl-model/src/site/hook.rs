//! Site code in Python, and the settings that the server sends to a node.

use crate::attribute::{HookKey, Object, Settings};
use crate::node::{Confinement, DEFAULT_CGROUPS_CONFIG};
use crate::{Bytes, Name};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, LazyLock};

/// Its code is part of Pawl; only its settings can be changed.
pub const CGROUPS_HOOK: &str = "pbs_cgroups";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HookEvent {
    Queuejob,
    Modifyjob,
    Resvsub,
    Modifyresv,
    Movejob,
    Runjob,
    Postqueuejob,
    Jobobit,
    ResvConfirm,
    ResvBegin,
    ResvEnd,
    Management,
    Modifyvnode,
    Periodic,
    ExecjobBegin,
    ExecjobPrologue,
    ExecjobEpilogue,
    ExecjobEnd,
    ExecjobPreterm,
    ExecjobLaunch,
    ExecjobAbort,
    ExecjobAttach,
    ExecjobResize,
    ExecjobPostsuspend,
    ExecjobPreresume,
    ExechostPeriodic,
    ExechostStartup,
}

impl HookEvent {
    pub const ALL: [Self; 27] = [
        Self::Queuejob,
        Self::Modifyjob,
        Self::Resvsub,
        Self::Modifyresv,
        Self::Movejob,
        Self::Runjob,
        Self::Postqueuejob,
        Self::Jobobit,
        Self::ResvConfirm,
        Self::ResvBegin,
        Self::ResvEnd,
        Self::Management,
        Self::Modifyvnode,
        Self::Periodic,
        Self::ExecjobBegin,
        Self::ExecjobPrologue,
        Self::ExecjobEpilogue,
        Self::ExecjobEnd,
        Self::ExecjobPreterm,
        Self::ExecjobLaunch,
        Self::ExecjobAbort,
        Self::ExecjobAttach,
        Self::ExecjobResize,
        Self::ExecjobPostsuspend,
        Self::ExecjobPreresume,
        Self::ExechostPeriodic,
        Self::ExechostStartup,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Queuejob => "queuejob",
            Self::Modifyjob => "modifyjob",
            Self::Resvsub => "resvsub",
            Self::Modifyresv => "modifyresv",
            Self::Movejob => "movejob",
            Self::Runjob => "runjob",
            Self::Postqueuejob => "postqueuejob",
            Self::Jobobit => "jobobit",
            Self::ResvConfirm => "resv_confirm",
            Self::ResvBegin => "resv_begin",
            Self::ResvEnd => "resv_end",
            Self::Management => "management",
            Self::Modifyvnode => "modifyvnode",
            Self::Periodic => "periodic",
            Self::ExecjobBegin => "execjob_begin",
            Self::ExecjobPrologue => "execjob_prologue",
            Self::ExecjobEpilogue => "execjob_epilogue",
            Self::ExecjobEnd => "execjob_end",
            Self::ExecjobPreterm => "execjob_preterm",
            Self::ExecjobLaunch => "execjob_launch",
            Self::ExecjobAbort => "execjob_abort",
            Self::ExecjobAttach => "execjob_attach",
            Self::ExecjobResize => "execjob_resize",
            Self::ExecjobPostsuspend => "execjob_postsuspend",
            Self::ExecjobPreresume => "execjob_preresume",
            Self::ExechostPeriodic => "exechost_periodic",
            Self::ExechostStartup => "exechost_startup",
        }
    }

    pub fn runs_on_nodes(self) -> bool {
        self.name().starts_with("exec")
    }

    /// A hook that runs as the owner is in the job's cgroup. That is frozen at a suspension, may be so at a resize, and is
    /// closed to the agent, which runs the hooks of an attachment.
    pub fn needs_root(self) -> bool {
        matches!(self, Self::ExecjobAttach | Self::ExecjobResize | Self::ExecjobPostsuspend | Self::ExecjobPreresume)
    }
}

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

/// The hooks that run on a node, how it confines jobs, and which of its GPUs an operator has taken out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodePolicy {
    pub hooks: Vec<Arc<Hook>>,
    pub confinement: Confinement,
    #[serde(default)]
    pub offline_gpus: Vec<Name>,
}

const DEFAULTS: &str = "type=site enabled=true user=pbsadmin alarm=30 order=1 debug=false fail_action=none";
const CGROUPS_DEFAULTS: &str = "enabled=false alarm=90 freq=120 order=100 fail_action=offline_vnodes \
    event=execjob_begin,execjob_epilogue,execjob_end,execjob_launch,exechost_periodic,exechost_startup";

impl Hook {
    pub fn new(name: Name) -> Self {
        Self { name, settings: Settings::of_words(Object::Hook, DEFAULTS), ..Self::default() }
    }

    /// The built-in hook as a new home has it.
    pub fn cgroups() -> Self {
        static INITIAL: LazyLock<Hook> = LazyLock::new(|| Hook {
            name: CGROUPS_HOOK.into(),
            settings: Settings::of_words(Object::Hook, &format!("{DEFAULTS} {CGROUPS_DEFAULTS}")),
            script: Bytes::new(),
            config: DEFAULT_CGROUPS_CONFIG.as_bytes().to_vec().into(),
            config_extension: "json".into(),
        });
        INITIAL.clone()
    }

    pub fn runs_at(&self, event: HookEvent) -> bool {
        self.settings.is_on(HookKey::ENABLED)
            && !self.script.is_empty()
            && self.settings.get(HookKey::EVENT).iter().any(|own| **own == *event.name())
    }

    /// At the events of a job on a node.
    pub fn runs_as_owner(&self) -> bool {
        self.settings.get(HookKey::USER) == Some("pbsuser")
    }

    /// Seconds between two runs of a periodic hook.
    pub fn period(&self) -> u64 {
        self.settings.get(HookKey::FREQ).unwrap_or(120) as u64
    }
}

/// Those that run at an event, in their order.
pub fn hooks_at(hooks: &[Arc<Hook>], event: HookEvent) -> Vec<Arc<Hook>> {
    let mut found: Vec<_> = hooks.iter().filter(|hook| hook.runs_at(event)).cloned().collect();
    found.sort_by_key(|hook| hook.settings.get(HookKey::ORDER));
    found
}
