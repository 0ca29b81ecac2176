//! `stagein`, `stageout` and saving the local scratch, as the job's owner.

use crate::files::server::{self, FileClient, FileRequest};
use crate::files::transfer::{Transfer, answered};
use crate::files::tree::{self, Copied, CopyError, Existing, Side};
use crate::files::{delivery, output};
use crate::launch::environment::Environment;
use crate::launch::local_scratch::LOCAL;
use crate::launch::removal::remove_tree;
use crate::record::Spec;
use nix::errno::Errno;
use pawl_model::Name;
use pawl_model::message::OutputFile;
use pawl_model::value::Staging;
use pawl_wire::frame;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// In the job's folder: the paths that staging made, each ended by a NUL.
const STAGED: &str = "staged";

pub struct StageInError {
    pub why: String,
    pub errno: Option<Errno>,
    /// The path that could not be read or written, if it is on this node.
    pub path: Option<PathBuf>,
}

pub struct StageOutError {
    pub why: String,
    /// The file or the pattern that was not copied.
    pub source: PathBuf,
}

fn remove(path: &Path) {
    let _ = remove_tree(path);
}

/// The files that `stageout` names, both as it names them and with links resolved.
pub fn stage_out_sources(spec: &Spec, environment: &Environment) -> Vec<OsString> {
    let mut paths = Vec::new();
    for staging in &spec.launch.stage_out {
        for source in server::matches(&staging.local, &environment.folder, &environment.variables).unwrap_or_default() {
            if let Ok(resolved) = source.canonicalize() {
                paths.extend([resolved.into(), source.into()]);
            }
        }
    }
    paths
}

impl Transfer<'_> {
    fn far_side<'s>(&self, staging: &'s Staging) -> (Option<&'s Name>, String) {
        let mounted =
            self.mounted(staging.host.as_ref(), output::expand(&staging.remote, &self.environment.variables).as_ref());
        mounted.map_or((staging.host.as_ref(), staging.remote.clone()), |path| (None, path.to_string_lossy().into()))
    }

    pub fn stage_in(&mut self) -> Result<(), StageInError> {
        for staging in &self.spec.launch.stage_in {
            let here = self.environment.folder.join(output::expand(&staging.local, &self.environment.variables));
            let (host, there) = self.far_side(staging);
            let mut list = output::open(&self.spec.scratch.join(STAGED), false).map_err(|error| StageInError {
                why: format!("{error:#}"),
                errno: error.downcast_ref().and_then(std::io::Error::raw_os_error).map(Errno::from_raw),
                path: None,
            })?;
            let fetched = self.with(host, |remote| {
                frame::write(&mut remote.0, &FileRequest::Get(there.clone()))?;
                let note_new = |path: &Path| list.write_all(&[path.as_os_str().as_bytes(), b"\0"].concat());
                Ok(Ok(tree::receive(&mut remote.0, &here, Existing::Replaced, note_new)?))
            });
            let failed = |why: &str| format!("stagein of {} failed: {why}", staging.remote);
            let fetched = fetched.map_err(|why| StageInError { why: failed(&why), errno: None, path: None })?;
            fetched.map_err(|CopyError { why, errno, side }| {
                let errno = errno.map(Errno::from_raw);
                match (side, host) {
                    (Side::Receiver, _) => StageInError { why: failed(&why), errno, path: Some(here) },
                    (Side::Sender, None) => {
                        let path = output::expand(&there, &self.environment.variables).into();
                        StageInError { why: failed(&why), errno, path: Some(path) }
                    }
                    (Side::Sender, Some(host)) => {
                        StageInError { why: failed(&format!("on {host}: {why}")), errno, path: None }
                    }
                }
            })?;
        }
        Ok(())
    }

    /// Copies the results out, and removes from the node what is then safe elsewhere. Returns what went wrong.
    pub fn stage_out(&mut self) -> Vec<StageOutError> {
        let mut troubles = Vec::new();
        let mut copied = Vec::new();
        for staging in &self.spec.launch.stage_out {
            let (host, there) = self.far_side(staging);
            let failed = |source: PathBuf, why: String| StageOutError {
                why: format!("stageout of {} failed: {why}", source.display()),
                source,
            };
            let sources = server::matches(&staging.local, &self.environment.folder, &self.environment.variables);
            let sources = match sources {
                Ok(sources) => sources,
                Err(error) => {
                    let pattern = output::expand(&staging.local, &self.environment.variables);
                    troubles.push(failed(self.environment.folder.join(pattern), format!("{error:#}")));
                    continue;
                }
            };
            for source in &sources {
                // Several files can only go into a folder.
                let path = if sources.len() > 1 { format!("{there}/") } else { there.clone() };
                let name_in_folder = source.file_name().unwrap_or_default().to_string_lossy().into();
                let target =
                    OutputFile { path, suffix: String::new(), name_in_folder, truncate: true, is_shared: false };
                match self.with(host, |remote| copy_out(remote, source, &target)) {
                    Ok(has_copy) => copied.push((source.clone(), has_copy)),
                    Err(why) => troubles.push(failed(source.clone(), why)),
                }
            }
        }
        if troubles.is_empty() {
            let is_needed = |path: &Path| {
                copied
                    .iter()
                    .any(|(source, has_copy)| !has_copy && (source.starts_with(path) || path.starts_with(source)))
            };
            let staged = self.staged();
            for path in copied.iter().map(|(source, _)| source).chain(&staged) {
                if !is_needed(path) {
                    remove(path);
                }
            }
        }
        troubles
    }

    fn staged(&self) -> Vec<PathBuf> {
        let list = std::fs::read(self.spec.scratch.join(STAGED)).unwrap_or_default();
        list.split(|byte| *byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| OsStr::from_bytes(path).into())
            .collect()
    }

    /// For a job that never began.
    pub fn unstage(&self) {
        for path in self.staged() {
            remove(&path);
        }
    }

    /// To `JOBID/NODE` in the owner's home. Returns what went wrong.
    pub fn save_local_scratch(&mut self) -> Option<String> {
        let spec = self.spec;
        let host = self.spec.launch.local_scratch.as_ref()?.host.as_ref();
        let saved = self.with(host, |remote| {
            let mut there = answered!(
                remote.ask(&FileRequest::MakeFolder(Path::new(&spec.launch.full_id).join(&**spec.host()).into()))
            )
            .0;
            there.push("/");
            delivery::put_contents(remote, &spec.scratch.join(LOCAL), there, Existing::Replaced)
        });
        saved.err().map(|why| format!("the local scratch cannot be copied: {why}"))
    }
}

/// Returns whether the source now has a copy elsewhere. On a shared file system its destination may be the
/// source itself, or lie inside it, and then it must stay.
fn copy_out(remote: &mut FileClient, source: &Path, target: &OutputFile) -> Copied<bool> {
    let there = PathBuf::from(answered!(remote.ask(&FileRequest::Locate(target.clone(), String::new()))).0);
    let folder = there.parent().unwrap_or(&there);
    let is_folder = source.is_dir();
    let is_itself =
        source.file_name() == there.file_name() && remote.shares(source.parent().unwrap_or(source), folder)?;
    let mut holders = there.ancestors().filter(|_| is_folder).map(|ancestor| remote.shares(source, ancestor));
    if is_itself || holders.try_fold(false, |found, shares| shares.map(|shares| found || shares))? {
        return Ok(Ok(false));
    }
    // A folder whose place was found inside another is merged with what is already there.
    let destination = if source.file_name() == there.file_name() { folder.join("") } else { there.clone() };
    Ok(delivery::put(remote, source, destination.into(), Existing::Replaced)?.map(|()| true))
}
