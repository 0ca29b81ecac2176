//! A job's own folder on a node.

use crate::mpi;
use crate::record::Spec;
use crate::user::Owner;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

/// Makes the empty folder and hands it to the owner. It has the same path on all the job's nodes,
/// since MPI launchers copy the first node's variables, unless that path is taken.
pub fn claim(spec: &mut Spec, owner: &Owner) -> io::Result<()> {
    let make = |path: &Path| DirBuilder::new().mode(0o700).create(path);
    match make(&spec.scratch) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            spec.scratch.add_extension(&spec.cookie[..8]);
            make(&spec.scratch)?;
        }
        made => made?,
    }
    let folder =
        File::options().read(true).custom_flags(nix::libc::O_DIRECTORY | nix::libc::O_NOFOLLOW).open(&spec.scratch)?;
    std::os::unix::fs::fchown(folder, Some(owner.account.uid.as_raw()), Some(owner.account.gid.as_raw()))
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
    symlink("nodes", folder.join(&launch.full_id))?;
    symlink(spec.home.join("bin/pawl"), folder.join(mpi::LAUNCHER))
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
