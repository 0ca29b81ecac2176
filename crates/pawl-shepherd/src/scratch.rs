//! A job's own folder on a node.

use crate::record::Spec;
use crate::user::Owner;
use crate::{local_scratch, mpi};
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

/// Makes the empty folder and hands it to the owner. It has the same path on all the job's nodes,
/// since MPI launchers copy the first node's variables, unless that path is taken.
pub fn claim(spec: &mut Spec, owner: &Owner) -> anyhow::Result<File> {
    let (uid, gid) = (owner.account.uid.as_raw(), owner.account.gid.as_raw());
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
    local_scratch::make(spec, owner, &folder).inspect_err(|_| drop(std::fs::remove_dir_all(&spec.scratch)))?;
    std::os::unix::fs::fchown(&folder, Some(uid), Some(gid))?;
    Ok(folder)
}

/// Removes a checkpoint that will not be used, and the folder that was kept for it. Returns false if that
/// stays, since it holds files that were never copied.
pub fn discard_image(image: &Path, scratch: &Path) -> bool {
    let has_cargo = ["stdout", "stderr", local_scratch::LOCAL].iter().any(|name| scratch.join(name).exists());
    std::fs::remove_dir_all(image).is_err() || (!has_cargo && std::fs::remove_dir_all(scratch).is_ok())
}

/// As the owner, so that root writes nothing for a job.
pub fn furnish(spec: &Spec) -> io::Result<()> {
    let (launch, folder) = (&spec.launch, &spec.scratch);
    DirBuilder::new().mode(0o700).create(folder.join("tmp"))?;
    let script = launch.program.script.as_ref().map(|script| ("script", script.as_slice(), 0o700));
    let [slots, machines, addresses] = mpi::files(launch);
    let lists = [("nodes", launch.node_file.clone()), ("gpus", launch.gpu_file.clone()), slots, machines, addresses];
    for (name, contents, mode) in
        script.into_iter().chain(lists.iter().map(|(name, text)| (*name, text.as_bytes(), 0o600)))
    {
        File::options().write(true).create_new(true).mode(mode).open(folder.join(name))?.write_all(contents)?;
    }
    // An Open MPI that was built for PBS looks for the node file under the job's id.
    std::fs::hard_link(folder.join("nodes"), folder.join(&launch.full_id))?;
    symlink(spec.home.join("bin/pawl"), folder.join(mpi::LAUNCHER))
}

/// Removes the folder if it holds only what `furnish` put there. Root may do this: it drops names
/// from the very folder that it made, and neither opens nor follows any of them.
pub fn remove_if_bare(spec: &Spec, folder: &File) -> bool {
    use rustix::fs::{AtFlags, unlinkat};
    let names = ["script", "nodes", "gpus", "slots", "machines", mpi::ADDRESSES, mpi::LAUNCHER, &spec.launch.full_id];
    unlinkat(folder, "tmp", AtFlags::REMOVEDIR).is_ok() && {
        for name in names {
            let _ = unlinkat(folder, name, AtFlags::empty());
        }
        std::fs::remove_dir(&spec.scratch).is_ok()
    }
}

/// Removes a folder even if the job has left parts of it read-only. No link is followed.
pub fn remove_tree(folder: &Path) {
    fn open_up(folder: &Path) {
        let _ = std::fs::set_permissions(folder, PermissionsExt::from_mode(0o700));
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|entry| open_up(&entry.path()));
    }
    if std::fs::remove_dir_all(folder).is_err() && folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        open_up(folder);
        let _ = std::fs::remove_dir_all(folder);
    }
}
