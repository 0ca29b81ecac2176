//! From `qsub`'s options and a script to a submission, on this host.

use nix::unistd::{Group, getgid, getuid};
use pawl_dialect::manuals::QSUB;
use pawl_dialect::options::Arguments;
use pawl_dialect::qsub::torque_cfg::TorqueCfg;
use pawl_dialect::qsub::{self, Draft, Script, SubmitContext};
use pawl_dialect::refusal::Complaint;
use pawl_model::Dialect;
use pawl_model::fault::{Cause, Fault};
use pawl_wire::Welcome;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

/// Where a job is submitted from.
pub struct Submitter<'a> {
    pub welcome: &'a Welcome,
    pub dialect: Dialect,
    pub folder: &'a str,
    pub variables: &'a [(OsString, OsString)],
}

fn default_options(config: &TorqueCfg) -> String {
    let mut options = config.default_options.clone();
    if config.sends_uid {
        options += &format!("-v PBS_O_UID={} ", getuid());
    }
    if config.sends_group
        && let Ok(Some(group)) = Group::from_gid(getgid())
    {
        options += &format!("-W \"group_list={}\" ", group.name);
    }
    options
}

impl Submitter<'_> {
    pub fn draft_from(
        &self,
        typed: &[OsString],
        arguments: &Arguments,
        script: Option<Script>,
        config: &TorqueCfg,
    ) -> Draft {
        let find_folder = |typed: &str| {
            let path = Path::new(self.folder).join(typed);
            let has_parent_step = path.components().any(|step| step == Component::ParentDir);
            let resolved = if has_parent_step { path.canonicalize().ok() } else { None };
            let path: PathBuf = resolved.unwrap_or_else(|| path.components().collect());
            path.to_str().filter(|_| config.takes_any_folder || path.is_dir()).map(String::from)
        };
        let default_arguments = default_options(config) + &self.welcome.default_qsub_arguments;
        let around = SubmitContext {
            dialect: self.dialect,
            rank: self.welcome.rank,
            now: pawl_host::now(),
            folder: self.folder,
            variables: self.variables,
            default_arguments: &default_arguments,
            redefined: &self.welcome.redefined_resources,
            find_folder: &find_folder,
        };
        qsub::draft(&around, typed, arguments, script)
    }

    /// For the libraries and the REST API, which have no terminal. Returns a batch job, or the first error.
    pub fn draft(&self, options: &[String], script: Script) -> Result<Draft, Fault> {
        let invalid = |complaint: &Complaint| Fault::new(Cause::BadValue, complaint.cause());
        let typed: Vec<OsString> = options.iter().map(Into::into).collect();
        let arguments = QSUB.parse(self.dialect, typed.clone()).map_err(|complaint| invalid(&complaint))?;
        if let Some(operand) = arguments.operands().first() {
            return Err(Fault::new(Cause::BadValue, format!("{operand:.80} is not an option of qsub")));
        }
        let draft = self.draft_from(&typed, &arguments, Some(script), &TorqueCfg::default());
        match draft.errors.first() {
            Some(complaint) => Err(invalid(complaint)),
            None if draft.is_on("interactive") => Err(Fault::new(Cause::Invalid, "an interactive job needs qsub -I")),
            None => Ok(draft),
        }
    }
}
