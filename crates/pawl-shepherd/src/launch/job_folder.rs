//! A job's own folder on a node.

use crate::launch::local_scratch;
use crate::launch::mpi;
use crate::launch::node_file;
use crate::process::owner::Owner;
use crate::record::Spec;
use rustix::fs::{AtFlags, unlinkat};
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

/// What `fill` puts beside `tmp`, but for the name that is the job's id.
const OWN_FILES: [&str; 7] = ["script", "nodes", "gpus", "slots", "machines", mpi::ADDRESSES, mpi::LAUNCHER];

/// Makes the folder and hands it to the owner. It has the same path on all the job's nodes,
/// since MPI launchers copy the first node's variables, unless that path is taken.
pub fn claim(spec: &mut Spec, owner: &Owner) -> anyhow::Result<File> {
    let uid = owner.account.uid.as_raw();
    let gid = owner.account.gid.as_raw();
    // A mount can be made only of what was opened in its own namespace.
    if local_scratch::path(spec).is_some_and(|path| !path.starts_with(&spec.scratch)) {
        local_scratch::enter_namespace()?;
    }
    let make = |path: &Path| DirBuilder::new().mode(0o700).create(path);
    if let Some(image) = &spec.launch.resumes {
        spec.scratch = image.scratch.clone().into();
    } else if let Err(error) = make(&spec.scratch) {
        anyhow::ensure!(error.kind() == ErrorKind::AlreadyExists, error);
        spec.scratch.add_extension(&spec.cookie[..8]);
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

/// Removes a checkpoint that will not be used, and the folder that was kept for it. Returns false if that
/// stays, since it holds files that were never copied.
pub fn discard_image(image: &Path, scratch: &Path) -> bool {
    let has_files_to_copy = ["stdout", "stderr", local_scratch::LOCAL].iter().any(|name| scratch.join(name).exists());
    std::fs::remove_dir_all(image).is_err() || (!has_files_to_copy && std::fs::remove_dir_all(scratch).is_ok())
}

/// As the owner, so that root writes nothing for a job.
pub fn fill(spec: &Spec) -> io::Result<()> {
    let launch = &spec.launch;
    let folder = &spec.scratch;
    let create = |name: &str, mode: u32| {
        debug_assert!(OWN_FILES.contains(&name), "{name} would keep the folder from being removed");
        File::options().write(true).create_new(true).mode(mode).open(folder.join(name))
    };
    DirBuilder::new().mode(0o700).create(folder.join("tmp"))?;
    if let Some(script) = &launch.program.script {
        create("script", 0o700)?.write_all(script)?;
    }
    node_file::write_nodes(create("nodes", 0o600)?, &launch.ranks)?;
    node_file::write_gpus(create("gpus", 0o600)?, &launch.ranks)?;
    for (name, text) in mpi::files(launch) {
        create(name, 0o600)?.write_all(text.as_bytes())?;
    }
    // An Open MPI that was built for PBS looks for the node file under the job's id.
    std::fs::hard_link(folder.join("nodes"), folder.join(&launch.full_id))?;
    symlink(spec.home.join("bin/pawl"), folder.join(mpi::LAUNCHER))
}

/// Fails if the folder holds more than `fill` put there. Root may call this: it drops names in the very folder that
/// it made, follows no link or mount, and opens no file.
pub fn remove_if_unused(spec: &Spec, folder: &File) -> io::Result<()> {
    unlinkat(folder, "tmp", AtFlags::REMOVEDIR)?;
    for name in OWN_FILES.into_iter().chain([&*spec.launch.full_id]) {
        let _ = unlinkat(folder, name, AtFlags::empty());
    }
    std::fs::remove_dir(&spec.scratch)
}

/// Removes a folder even if the job has left parts of it read-only. No link is followed.
pub fn remove_tree(folder: &Path) {
    fn open_up(folder: &Path) {
        let _ = std::fs::set_permissions(folder, PermissionsExt::from_mode(0o700));
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                open_up(&entry.path());
            }
        }
    }
    if std::fs::remove_dir_all(folder).is_err() && folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        open_up(folder);
        let _ = std::fs::remove_dir_all(folder);
    }
}
