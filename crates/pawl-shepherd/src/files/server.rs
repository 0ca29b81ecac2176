//! The file server: a process that has become a user, and reads or writes that user's files for a job on another host.

use crate::files::output;
use crate::files::tree::{self, Existing};
use crate::launch::environment::Variables;
use crate::process::owner::Owner;
use pawl_model::message::OutputFile;
use pawl_model::{Bytes, Name};
use pawl_wire::frame;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

/// What the names of probes start with.
pub const PROBE: &str = ".pawl-probe-";

/// What the agent allows. It tells the file server this before it hands the connection to the peer.
#[derive(Debug, Serialize, Deserialize)]
pub struct FileAccess {
    pub user: Name,
    pub is_root: bool,
    pub scope: Scope,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Scope {
    Files,
    Probes,
    /// To read these, a job's output and errors.
    Logs(Vec<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FileRequest {
    /// The job's variables, for the paths that follow.
    Variables(Vec<(OsString, OsString)>),
    /// Where a target lies, from this folder.
    Locate(OutputFile, String),
    Look(OsString),
    Create {
        path: OsString,
        mode: u32,
    },
    Write {
        path: OsString,
        offset: u64,
        bytes: Bytes,
    },
    Sync(OsString),
    /// With those above it, from the home folder.
    MakeFolder(OsString),
    /// A tree follows.
    Put(OsString, Existing),
    /// Answered by a tree of what matches.
    Get(String),
}

/// The path that a request was about, and its size afterwards if it exists.
pub type Answer = Result<(OsString, Option<u64>), String>;

/// The process that an agent starts, with the connection as its standard input.
pub fn run() -> anyhow::Result<()> {
    let mut stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let FileAccess { user, is_root, scope } = frame::read(&mut stream, frame::MEDIUM)?;
    pawl_host::oom::KillOrder::Usual.apply_to_self();
    let owner = Owner::named(&user, None, is_root).and_then(|owner| owner.become_owner().map(|()| owner));
    frame::write(&mut stream, &owner.as_ref().map(drop).map_err(|error| format!("{error:#}")))?;
    let Ok(owner) = owner else { return Ok(()) };
    // It ends when the other side hangs up.
    let _ = match scope {
        Scope::Logs(paths) => pass_logs(stream, &paths),
        scope => serve(stream, &owner.account.home, matches!(scope, Scope::Files)),
    };
    Ok(())
}

pub(crate) fn serve(mut stream: UnixStream, home: &Path, may_do_all: bool) -> io::Result<()> {
    let mut variables = Variables::new();
    loop {
        let is_probe = |path: &OsString| {
            Path::new(path).file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PROBE.as_bytes()))
        };
        let done = |path: OsString, result: io::Result<()>| match result {
            Ok(()) => Ok(path),
            Err(error) => Err(format!("cannot write {}: {error}", path.display())),
        };
        let open = |path: &OsString, mode| {
            File::options()
                .write(true)
                .create(true)
                .mode(mode)
                .custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY)
                .open(path)
        };
        let path = match frame::read(&mut stream, frame::REQUEST)? {
            FileRequest::Look(path) if is_probe(&path) => Ok(path),
            _ if !may_do_all => return Ok(()),
            FileRequest::Look(path) => Ok(path),
            FileRequest::Variables(pairs) => {
                variables = pairs.into_iter().chain([("HOME".into(), home.into())]).collect();
                continue;
            }
            FileRequest::Locate(target, folder) => Ok(output::locate(&target, &home.join(folder), &variables).into()),
            FileRequest::Create { path, mode } => {
                nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(!mode & 0o777));
                done(path.clone(), open(&path, mode).and_then(|file| file.set_len(0)))
            }
            FileRequest::Write { path, offset, bytes } => {
                done(path.clone(), open(&path, 0o600).and_then(|file| file.write_all_at(&bytes, offset)))
            }
            FileRequest::MakeFolder(path) => {
                let path = home.join(path);
                let mut builder = std::fs::DirBuilder::new();
                done(
                    path.clone().into(),
                    std::os::unix::fs::DirBuilderExt::mode(builder.recursive(true), 0o700).create(path),
                )
            }
            FileRequest::Sync(path) => done(path.clone(), open(&path, 0o600).and_then(|file| file.sync_data())),
            FileRequest::Put(path, existing) => tree::receive(&mut stream, path.as_ref(), existing, |_| Ok(()))?
                .map(|()| path)
                .map_err(|error| error.why),
            FileRequest::Get(pattern) => {
                let _ = tree::send(&mut stream, matches(&pattern, home, &variables))?;
                continue;
            }
        };
        let answer: Answer = path.map(|path| (path.clone(), Path::new(&path).metadata().ok().map(|found| found.len())));
        frame::write(&mut stream, &answer)?;
    }
}

/// The file of that very name, else those that it matches as a pattern. No shell is involved.
pub(crate) fn matches(pattern: &str, folder: &Path, variables: &Variables) -> anyhow::Result<Vec<PathBuf>> {
    let typed = output::expand(pattern, variables);
    let literal = folder.join(&typed);
    if literal.exists() || !pattern.contains(['*', '?', '[']) {
        return Ok(vec![literal]);
    }
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(typed);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found: Vec<PathBuf> = glob::glob_with(&whole.to_string_lossy(), options)?.collect::<Result<_, _>>()?;
    anyhow::ensure!(!found.is_empty(), "nothing matches {}", literal.display());
    Ok(found)
}

/// The files stay open, so their ends can be read even after the job has removed them.
fn pass_logs(mut stream: UnixStream, paths: &[String]) -> io::Result<()> {
    let open =
        |path: &String| File::options().read(true).custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY).open(path);
    let files = paths.iter().map(open).collect::<io::Result<Vec<_>>>()?;
    loop {
        let wanted: pawl_wire::excerpt::ExcerptRequest = frame::read(&mut stream, frame::SMALL)?;
        frame::write(&mut stream, &wanted.read(&files)?)?;
    }
}

/// The asking end.
pub struct FileClient(pub UnixStream);

impl FileClient {
    pub fn ask(&mut self, request: &FileRequest) -> tree::Copied<(OsString, Option<u64>)> {
        tree::note_progress();
        frame::write(&mut self.0, request)?;
        frame::read::<Answer>(&mut self.0, frame::MEDIUM)
    }

    /// Whether a folder here and one there are the same, which only a file that appears in both can show.
    pub fn shares(&mut self, here: &Path, there: &Path) -> io::Result<bool> {
        let Ok(probe) = tempfile::Builder::new().prefix(PROBE).rand_bytes(20).tempfile_in(here) else {
            return Ok(false);
        };
        let seen = self.ask(&FileRequest::Look(there.join(probe.path().file_name().unwrap_or_default()).into()))?;
        Ok(matches!(seen, Ok((_, Some(_)))))
    }
}
