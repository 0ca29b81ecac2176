//! A job's own folder on a node.

use crate::launch::login::script::BASH_ENV_FILE;
use crate::launch::login::start_file;
use crate::launch::removal::remove_tree;
use crate::launch::{local_scratch, mpi, node_file};
use crate::process::owner::Owner;
use crate::record::Spec;
use pawl_model::message::{HostRanks, Launch};
use rustix::fs::{AtFlags, unlinkat};
use std::borrow::Cow;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

/// How the name of a folder begins that is kept between two brief jobs.
pub const SPARE: &str = "pbs.spare.";

/// What Pawl puts beside `tmp`, but for the name that is the job's id.
pub const OWN_FILES: [&str; 9] =
    ["script", start_file::NAME, BASH_ENV_FILE, "nodes", "gpus", "slots", "machines", mpi::ADDRESSES, mpi::LAUNCHER];

/// Makes the folder and hands it to the owner. It has the same path on all the job's nodes,
/// since MPI launchers copy the first node's variables, unless that path is taken.
pub fn claim(spec: &mut Spec, owner: &Owner) -> anyhow::Result<File> {
    let uid = owner.account.uid.as_raw();
    let gid = owner.group.as_raw();
    // A mount can be made only of what was opened in its own namespace.
    if local_scratch::path(spec).is_some_and(|path| !path.starts_with(&spec.scratch)) {
        local_scratch::enter_namespace()?;
    }
    let make = |path: &Path| DirBuilder::new().mode(0o700).create(path);
    if let Some(image) = &spec.launch.resumes {
        spec.scratch = image.scratch.clone().into();
    } else if let Err(error) = make(&spec.scratch) {
        anyhow::ensure!(error.kind() == ErrorKind::AlreadyExists, error);
        spec.scratch = second_choice(spec);
        make(&spec.scratch)?;
    }
    let folder =
        File::options().read(true).custom_flags(nix::libc::O_DIRECTORY | nix::libc::O_NOFOLLOW).open(&spec.scratch)?;
    if spec.launch.resumes.is_some() {
        anyhow::ensure!(folder.metadata()?.uid() == uid, "it belongs to another account");
        return local_scratch::make(spec, owner, &folder).map(|()| folder);
    }
    // While the folder is still root's alone.
    if let Err(error) = local_scratch::make(spec, owner, &folder) {
        let _ = std::fs::remove_dir_all(&spec.scratch);
        return Err(error);
    }
    std::os::unix::fs::fchown(&folder, Some(uid), Some(gid))?;
    Ok(folder)
}

fn second_choice(spec: &Spec) -> PathBuf {
    spec.scratch.with_added_extension(&spec.cookie[..8])
}

/// Where `claim` has made the folder, for a spec as the agent recorded it.
pub fn claimed_path(spec: &Spec) -> PathBuf {
    match &spec.launch.resumes {
        Some(image) => image.scratch.clone().into(),
        None if second_choice(spec).exists() => second_choice(spec),
        None => spec.scratch.clone(),
    }
}

/// Removes a checkpoint that will not be used, and the folder that was kept for it. Returns false if that
/// stays, since it holds files that were never copied.
pub fn discard_image(image: &Path, scratch: &Path) -> bool {
    let has_files_to_copy = ["stdout", "stderr", "stdout.added", "stderr.added", local_scratch::LOCAL]
        .iter()
        .any(|name| scratch.join(name).exists());
    std::fs::remove_dir_all(image).is_err() || (!has_files_to_copy && remove_tree(scratch).is_ok())
}

/// A file that a job finds in its folder.
pub struct OwnFile<'a> {
    pub name: &'static str,
    pub mode: u32,
    contents: Contents<'a>,
}

enum Contents<'a> {
    Bytes(Cow<'a, [u8]>),
    Nodes(&'a [HostRanks]),
    Gpus(&'a [HostRanks]),
}

impl OwnFile<'_> {
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        match &self.contents {
            Contents::Bytes(bytes) => out.write_all(bytes),
            Contents::Nodes(list) => node_file::write_nodes(out, list),
            Contents::Gpus(list) => node_file::write_gpus(out, list),
        }
    }
}

pub fn own_files(launch: &Launch) -> Vec<OwnFile<'_>> {
    let mut files = vec![
        OwnFile { name: "nodes", mode: 0o600, contents: Contents::Nodes(&launch.ranks) },
        OwnFile { name: "gpus", mode: 0o600, contents: Contents::Gpus(&launch.ranks) },
    ];
    for (name, text) in mpi::files(launch) {
        files.push(OwnFile { name, mode: 0o600, contents: Contents::Bytes(text.into_bytes().into()) });
    }
    if launch.is_first_node() && !launch.is_interactive {
        files.push(OwnFile { name: start_file::NAME, mode: 0o600, contents: Contents::Bytes(Cow::default()) });
    }
    if let Some(script) = &launch.program.script {
        files.push(OwnFile { name: "script", mode: 0o700, contents: Contents::Bytes(script.as_slice().into()) });
    }
    files
}

/// What the link named `mpi::LAUNCHER` leads to.
pub fn launcher_target(spec: &Spec) -> PathBuf {
    spec.home.join("bin/pawl")
}

/// Makes whichever of its files are missing. It runs as the owner, so that root writes nothing for a job.
pub fn fill(spec: &Spec) -> io::Result<()> {
    let folder = &spec.scratch;
    let unless_present = |made: io::Result<()>| match made {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made,
    };
    unless_present(DirBuilder::new().mode(0o700).create(folder.join("tmp")))?;
    for own in own_files(&spec.launch) {
        debug_assert!(OWN_FILES.contains(&own.name), "{} would keep the folder from being removed", own.name);
        let created = File::options().write(true).create_new(true).mode(own.mode).open(folder.join(own.name));
        unless_present(created.and_then(|file| own.write_to(file)))?;
    }
    // An Open MPI that was built for PBS looks for the node file under the job's id.
    std::fs::hard_link(folder.join("nodes"), folder.join(&spec.launch.full_id))?;
    unless_present(symlink(launcher_target(spec), folder.join(mpi::LAUNCHER)))
}

/// After the job has released nodes. It runs as the owner too. A reader finds either the old list or the new one whole.
pub fn rewrite_node_lists(spec: &Spec) -> io::Result<()> {
    let folder = &spec.scratch;
    let new = folder.join("list.new");
    let _ = std::fs::remove_file(&new);
    for own in own_files(&spec.launch).iter().filter(|own| ["nodes", "gpus", "slots", "machines"].contains(&own.name)) {
        own.write_to(File::options().write(true).create_new(true).mode(own.mode).open(&new)?)?;
        std::fs::rename(&new, folder.join(own.name))?;
    }
    std::fs::hard_link(folder.join("nodes"), &new)?;
    std::fs::rename(&new, folder.join(&spec.launch.full_id))
}

/// Fails if the folder holds more than `tmp` and `OWN_FILES`, or if `tmp` is not empty. Root may call this: it drops
/// names in the very folder that it made, follows no link or mount, and opens no file.
pub fn remove_if_unused(folder: &File, path: &Path) -> io::Result<()> {
    unlinkat(folder, "tmp", AtFlags::REMOVEDIR)?;
    for name in OWN_FILES {
        let _ = unlinkat(folder, name, AtFlags::empty());
    }
    std::fs::remove_dir(path)
}

/// Drops the one name that no other job would have. Root may call this too.
pub fn remove_id(spec: &Spec, folder: &File) {
    let _ = unlinkat(folder, &spec.launch.full_id, AtFlags::empty());
}
