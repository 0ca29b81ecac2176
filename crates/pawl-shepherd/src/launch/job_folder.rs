//! A job's own folder on a node.

use crate::launch::local_scratch;
use crate::launch::mpi;
use crate::launch::node_file;
use crate::process::owner::Owner;
use crate::record::Spec;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, ResolveFlags, openat2, unlinkat};
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

/// What `furnish` puts beside `tmp`, but for the name that is the job's id.
const FURNITURE: [&str; 7] = ["script", "nodes", "gpus", "slots", "machines", mpi::ADDRESSES, mpi::LAUNCHER];

pub fn is_private(folder: &File, uid: u32) -> bool {
    folder.metadata().is_ok_and(|found| found.uid() == uid && found.mode() & 0o7777 == 0o700)
}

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

/// Whether a file that an earlier job had is just what this one would get.
fn is_as_wanted(path: &Path, contents: &[u8], mode: u32) -> io::Result<bool> {
    let mut file = File::options().read(true).custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK).open(path)?;
    let found = file.metadata()?;
    let mut held = vec![0; contents.len()];
    Ok((found.mode(), found.nlink(), found.len()) == (nix::libc::S_IFREG | mode, 1, contents.len() as u64)
        && file.read_exact(&mut held).is_ok()
        && held == contents)
}

/// As the owner, so that root writes nothing for a job. In a folder that was spare, it replaces what differs.
pub fn furnish(spec: &Spec, is_spare: bool) -> io::Result<()> {
    let launch = &spec.launch;
    let folder = &spec.scratch;
    if !is_spare {
        DirBuilder::new().mode(0o700).create(folder.join("tmp"))?;
    }
    let clear = |path: &Path| is_spare.then(|| std::fs::remove_file(path));
    let script = ("script", launch.program.script.as_ref().map(|script| script.as_slice()), 0o700);
    let [slots, machines, addresses] = mpi::files(launch);
    let lists = [slots, machines, addresses];
    for (name, contents, mode) in
        [script].into_iter().chain(lists.iter().map(|(name, text)| (*name, Some(text.as_bytes()), 0o600)))
    {
        debug_assert!(FURNITURE.contains(&name), "{name} would keep the folder from being removed");
        let path = folder.join(name);
        if is_spare && contents.is_some_and(|contents| is_as_wanted(&path, contents, mode).unwrap_or(false)) {
            continue;
        }
        clear(&path);
        if let Some(contents) = contents {
            File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(contents)?;
        }
    }
    let create = |name: &str| {
        clear(&folder.join(name));
        File::options().write(true).create_new(true).mode(0o600).open(folder.join(name))
    };
    node_file::write_nodes(create("nodes")?, &launch.ranks)?;
    node_file::write_gpus(create("gpus")?, &launch.ranks)?;
    // An Open MPI that was built for PBS looks for the node file under the job's id.
    std::fs::hard_link(folder.join("nodes"), folder.join(&launch.full_id))?;
    let program = spec.home.join("bin/pawl");
    let launcher = folder.join(mpi::LAUNCHER);
    if launcher.read_link().is_ok_and(|target| target == program) {
        return Ok(());
    }
    clear(&launcher);
    symlink(program, launcher)
}

fn holds_only(folder: &File, is_expected: impl Fn(&str) -> bool) -> io::Result<bool> {
    let is_known = |name: &str| matches!(name, "." | "..") || is_expected(name);
    Ok(Dir::read_from(folder)?.all(|entry| {
        entry.is_ok_and(|entry| {
            let is_folder = entry.file_type() == rustix::fs::FileType::Directory;
            entry.file_name().to_str().is_ok_and(|name| is_known(name) && !(is_folder && FURNITURE.contains(&name)))
        })
    }))
}

/// Drops the one name that no other job would have.
///
/// Root may call this and the next two: they read and drop names in the very folder that it made, follow no link or
/// mount, and open no file.
pub fn drop_id(spec: &Spec, folder: &File) {
    let _ = unlinkat(folder, &spec.launch.full_id, AtFlags::empty());
}

/// Whether it holds only names that `furnish` put there.
pub fn is_bare(folder: &File) -> io::Result<bool> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let within = ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    let temporary = File::from(openat2(folder, "tmp", flags, Mode::empty(), within)?);
    Ok(is_private(&temporary, folder.metadata()?.uid())
        && holds_only(&temporary, |_| false)?
        && holds_only(folder, |name| name == "tmp" || FURNITURE.contains(&name))?)
}

/// Fails if it holds more than `furnish` put there.
pub fn remove_bare(folder: &File, path: &Path) -> io::Result<()> {
    unlinkat(folder, "tmp", AtFlags::REMOVEDIR)?;
    for name in FURNITURE {
        let _ = unlinkat(folder, name, AtFlags::empty());
    }
    std::fs::remove_dir(path)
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
