//! All that one job hands to the same user's next: the shepherd itself and, in a run of brief jobs, the job's folder.
//!
//! Starting this program, and making and removing a folder of files, each cost about as much as a login shell. Either is
//! used again only if the last job has left nothing in it that the next could notice.

use crate::launch::job_folder::{self, OWN_FILES, OwnFile};
use crate::launch::mpi;
use crate::process::owner::Owner;
use crate::record::Spec;
use crate::usage;
use nix::libc::{O_NOCTTY, O_NOFOLLOW, O_NONBLOCK, S_IFDIR, S_IFREG};
use nix::poll::{PollFd, PollFlags, poll};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, RenameFlags, ResolveFlags, Timespec, Timestamps};
use rustix::process::{WaitOptions, wait};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A folder is kept only after two jobs in a row that took less, so any other job ends with nothing left of it.
const BRIEF: Duration = Duration::from_secs(1);
/// How long a folder waits for the next job.
const KEPT_FOR_MS: u16 = 50;
const NOW: Timespec = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
const TOUCHED_NOW: Timestamps = Timestamps { last_access: NOW, last_modification: NOW };

#[derive(Default)]
pub struct Reuse {
    /// The size of the largest child when it was last judged.
    largest_child: u64,
    follows_brief_job: bool,
    spare: Option<SpareFolder>,
}

/// It is removed when it is dropped, unless a job has taken it.
struct SpareFolder {
    path: PathBuf,
    held: Option<File>,
}

impl Drop for SpareFolder {
    fn drop(&mut self) {
        if let Some(folder) = &self.held {
            let _ = job_folder::remove_if_unused(folder, &self.path);
        }
    }
}

impl Reuse {
    /// Sets the folder of a job that has ended aside, and says whether it did. Root opens no file in it.
    pub fn keep_folder(&mut self, spec: &Spec, owner: &Owner, folder: &File, began: Instant) -> bool {
        let is_brief = began.elapsed() < BRIEF;
        let is_in_burst = is_brief && self.follows_brief_job;
        self.follows_brief_job = is_brief;
        let path = spec.scratch.with_file_name(format!("{}{}", job_folder::SPARE, std::process::id()));
        if !is_in_burst || !is_bare(folder, owner).unwrap_or(false) {
            return false;
        }
        let Ok(held) = folder.try_clone() else { return false };
        if rename(folder, &spec.scratch, &path).is_err() {
            return false;
        }
        self.spare = Some(SpareFolder { path, held: Some(held) });
        true
    }

    /// Removes the folder unless the agent has the next job at once.
    pub fn await_next_job(&mut self, agent: impl AsFd) {
        if self.spare.is_some() && poll(&mut [PollFd::new(agent.as_fd(), PollFlags::POLLIN)], KEPT_FOR_MS) != Ok(1) {
            self.spare = None;
        }
    }

    /// Gives the folder the new job's name. The job's first child must then call `remove_stale_files`.
    pub fn take_folder(&mut self, spec: &Spec, owner: &Owner) -> Option<File> {
        let mut spare = self.spare.take()?;
        let folder = spare.held.as_ref()?;
        let is_usual = spec.launch.resumes.is_none() && spec.launch.local_scratch.is_none();
        if !is_usual || !is_as_new(folder, S_IFDIR | 0o700, owner) {
            return None;
        }
        rename(folder, &spare.path, &spec.scratch).ok()?;
        spare.held.take()
    }

    pub fn is_possible_after(&mut self, spec: &Spec) -> bool {
        // Such jobs may have moved the shepherd to a mount namespace of their own.
        let has_mounts = spec.launch.local_scratch.is_some() || spec.launch.resumes.is_some();
        let has_children = wait(WaitOptions::NOHANG).is_ok();
        !has_mounts && !has_children && self.were_children_small()
    }

    /// The kernel never forgets the largest child. Every job starts as a copy of its shepherd, so a child that was no
    /// larger than the shepherd does not distort the next job's memory.
    fn were_children_small(&mut self) -> bool {
        let largest = usage::reaped().largest;
        if largest == self.largest_child {
            return true;
        }
        self.largest_child = largest;
        let own = procfs::process::Process::myself().and_then(|own| own.statm());
        own.is_ok_and(|own| largest <= own.resident * procfs::page_size())
    }
}

/// As the owner: removes each file of the last job that is not just what this job would get.
pub fn remove_stale_files(spec: &Spec, owner: &Owner) -> io::Result<()> {
    let wanted = job_folder::own_files(&spec.launch);
    for name in OWN_FILES {
        let path = spec.scratch.join(name);
        let is_right = match wanted.iter().find(|own| own.name == name) {
            Some(own) => is_as_wanted(&path, own, owner).unwrap_or(false),
            None => name == mpi::LAUNCHER && is_launcher(&path, spec, owner),
        };
        if is_right {
            rustix::fs::utimensat(CWD, &path, &TOUCHED_NOW, AtFlags::SYMLINK_NOFOLLOW)?;
        } else if let Err(error) = std::fs::remove_file(&path)
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error);
        }
    }
    Ok(rustix::fs::utimensat(CWD, spec.scratch.join("tmp"), &TOUCHED_NOW, AtFlags::SYMLINK_NOFOLLOW)?)
}

fn is_launcher(path: &Path, spec: &Spec, owner: &Owner) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.nlink() == 1 && found.gid() == owner.group.as_raw())
        && path.read_link().is_ok_and(|target| target == job_folder::launcher_target(spec))
}

fn is_as_wanted(path: &Path, own: &OwnFile, owner: &Owner) -> io::Result<bool> {
    /// Fails at the first byte that the file does not hold.
    struct Compare<'a>(&'a File);
    impl Write for Compare<'_> {
        fn write(&mut self, wanted: &[u8]) -> io::Result<usize> {
            let mut held = vec![0; wanted.len()];
            self.0.read_exact(&mut held)?;
            if held == wanted { Ok(wanted.len()) } else { Err(io::ErrorKind::InvalidData.into()) }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut file = File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK | O_NOCTTY).open(path)?;
    if !is_as_new(&file, S_IFREG | own.mode, owner) {
        return Ok(false);
    }
    own.write_to(Compare(&file))?;
    Ok(file.read(&mut [0])? == 0)
}

/// Whether all that an owner can set on a file or folder is as Pawl made it: its mode, its group, its links, its extended
/// attributes (access lists among them), and the flags of `chattr`.
fn is_as_new(file: &File, mode: u32, owner: &Owner) -> bool {
    /// The flags that a file system sets by itself: extents, a hashed folder, inline data.
    const OF_FILE_SYSTEM: u32 = 0x0008_0000 | 0x0000_1000 | 0x1000_0000;
    let Ok(found) = file.metadata() else { return false };
    let mut names = [0u8; 32];
    let has_attributes = match rustix::fs::flistxattr(file, &mut names) {
        Ok(length) => !matches!(&names[..length], b"" | b"security.selinux\0"),
        Err(error) => error != rustix::io::Errno::NOTSUP,
    };
    found.mode() == mode
        && found.uid() == owner.account.uid.as_raw()
        && found.gid() == owner.group.as_raw()
        && (found.is_dir() || found.nlink() == 1)
        && !has_attributes
        && !rustix::fs::ioctl_getflags(file).is_ok_and(|flags| flags.bits() & !OF_FILE_SYSTEM != 0)
}

/// Whether the folder holds only Pawl's own files and an empty `tmp` that is as new.
fn is_bare(folder: &File, owner: &Owner) -> io::Result<bool> {
    let within = ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    let temporary =
        File::from(rustix::fs::openat2(folder, "tmp", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty(), within)?);
    let is_own =
        |name: &str, kind: FileType| name == "tmp" || (OWN_FILES.contains(&name) && kind != FileType::Directory);
    Ok(is_as_new(&temporary, S_IFDIR | 0o700, owner)
        && holds_only(&temporary, |_, _| false)?
        && holds_only(folder, is_own)?)
}

fn holds_only(folder: &File, is_expected: impl Fn(&str, FileType) -> bool) -> io::Result<bool> {
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if name != "." && name != ".." && !is_expected(&name, entry.file_type()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Moves only the folder that is held, and replaces nothing.
fn rename(held: &File, from: &Path, to: &Path) -> io::Result<()> {
    let held = held.metadata()?;
    let named = from.symlink_metadata()?;
    if held.dev() != named.dev() || held.ino() != named.ino() {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}
