//! Files and folders as a stream of bounded pieces. Both ends run as the job's owner.

use anyhow::{Context, bail, ensure};
use pawl_model::Bytes;
use pawl_wire::channel::PIECE_BYTES;
use pawl_wire::frame;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// A sender that gets no answer for two minutes sends again, which would add its lines twice.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
enum Item {
    /// Its contents follow, until `End`.
    Folder {
        name: OsString,
        mode: u32,
    },
    /// Its `Data` follow, until `End`.
    File {
        name: OsString,
        mode: u32,
        modified: SystemTime,
    },
    Link {
        name: OsString,
        target: OsString,
    },
    Data(Bytes),
    End,
    /// The sender has given up, and sends nothing more.
    FailedWith(CopyError),
    /// The same from a job that Pawl 0.1 started.
    Failed(String),
}

/// The outer error is the connection's, and the inner one the files'.
pub type Copied<T> = io::Result<Result<T, String>>;

/// Why files were not copied, over a connection that is still good.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{why}")]
pub struct CopyError {
    pub why: String,
    /// The system's number for the cause.
    pub errno: Option<i32>,
    pub side: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Sender,
    Receiver,
}

/// Marks an error as the connection's.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Broken(io::Error);

/// Tells the connection's errors from the files'. An error that the other side has sent stays as it came.
fn sort<T>(result: anyhow::Result<T>, side: Side) -> io::Result<Result<T, CopyError>> {
    let error = match result {
        Ok(value) => return Ok(Ok(value)),
        Err(error) => error,
    };
    let error = match error.downcast::<Broken>() {
        Ok(Broken(error)) => return Err(error),
        Err(error) => error,
    };
    Ok(Err(error.downcast::<CopyError>().unwrap_or_else(|error| {
        let errno = error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
        CopyError { why: format!("{error:#}"), errno, side }
    })))
}

/// A helper's time limit is for standing still, not for copying much.
pub fn note_progress() {
    if nix::unistd::alarm::cancel().is_some() {
        nix::unistd::alarm::set(crate::process::fork::HELPER_SECONDS);
    }
}

fn put(out: &mut impl Write, item: &Item) -> Result<(), Broken> {
    note_progress();
    frame::write(out, item).map_err(Broken)
}

/// Links among `sources` are followed; those inside folders are copied as links.
pub fn send(out: &mut impl Write, sources: anyhow::Result<Vec<PathBuf>>) -> Copied<()> {
    let sent =
        sources.and_then(|sources| sources.iter().try_for_each(|source| send_one(out, source, source.metadata())));
    close(out, sent)
}

/// All that a folder holds, with links as links.
pub fn send_contents(out: &mut impl Write, folder: &Path) -> Copied<()> {
    let sent = entries(folder)
        .and_then(|entries| entries.iter().try_for_each(|entry| send_one(out, &entry.path(), entry.metadata())));
    close(out, sent)
}

/// Sockets and pipes hold nothing to copy.
fn entries(folder: &Path) -> anyhow::Result<Vec<fs::DirEntry>> {
    let all = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let has_contents = |entry: &fs::DirEntry| !entry.file_type().is_ok_and(|kind| kind.is_socket() || kind.is_fifo());
    Ok(all.with_context(|| format!("cannot read {}", folder.display()))?.into_iter().filter(has_contents).collect())
}

fn close(out: &mut impl Write, sent: anyhow::Result<()>) -> Copied<()> {
    let sent = sort(sent, Side::Sender)?;
    frame::write(out, &sent.clone().map_or_else(Item::FailedWith, |()| Item::End))?;
    Ok(sent.map_err(|error| error.why))
}

fn send_one(out: &mut impl Write, path: &Path, found: io::Result<fs::Metadata>) -> anyhow::Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    let found = found.with_context(unreadable)?;
    let name = path.file_name().with_context(unreadable)?.to_owned();
    let mode = found.permissions().mode() & 0o777;
    if found.is_symlink() {
        return Ok(put(out, &Item::Link { name, target: path.read_link().with_context(unreadable)?.into() })?);
    } else if found.is_dir() {
        // Listed first, so that a copy into the folder itself comes to an end.
        let entries = entries(path)?;
        put(out, &Item::Folder { name, mode })?;
        entries.iter().try_for_each(|entry| send_one(out, &entry.path(), entry.metadata()))?;
    } else {
        ensure!(found.is_file(), "{} is neither a file nor a folder", path.display());
        let mut file = File::open(path).with_context(unreadable)?;
        let mut buffer = vec![0; PIECE_BYTES];
        put(out, &Item::File { name, mode, modified: found.modified()?.max(SystemTime::UNIX_EPOCH) })?;
        while let count @ 1.. = file.read(&mut buffer).with_context(unreadable)? {
            put(out, &Item::Data(buffer[..count].to_vec().into()))?;
        }
    }
    Ok(put(out, &Item::End)?)
}

/// What becomes of a file that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Existing {
    Replaced,
    Overwritten,
    Extended,
}

struct Receiver<'a, R> {
    source: &'a mut R,
    existing: Existing,
    /// How many `End`s are still to come.
    depth: usize,
}

/// As `cp -r` would to `destination`. `note_new` gets each path that is not there yet before it is made, since the copy
/// may go no further.
pub fn receive(
    source: &mut impl Read,
    destination: &Path,
    existing: Existing,
    mut note_new: impl FnMut(&Path) -> io::Result<()>,
) -> io::Result<Result<(), CopyError>> {
    let mut receiver = Receiver { source, existing, depth: 1 };
    let is_folder = destination.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/");
    let mut count = 0;
    let received = receiver.contents(&mut |name| {
        count += 1;
        ensure!(
            is_folder || count == 1,
            "{} is not a folder, and several files are to go there",
            destination.display()
        );
        let path = if is_folder { destination.join(name) } else { destination.into() };
        if path.symlink_metadata().is_err() {
            note_new(&path)?;
        }
        Ok(path)
    });
    let result = sort(received, Side::Receiver)?;
    // After a failure the rest is read all the same, so that the connection can carry the answer.
    while receiver.depth > 0 {
        let _ = sort(receiver.next(), Side::Receiver)?;
    }
    Ok(result)
}

impl<R: Read> Receiver<'_, R> {
    fn next(&mut self) -> anyhow::Result<Item> {
        note_progress();
        let item = frame::read(self.source, frame::MEDIUM).map_err(Broken)?;
        match &item {
            Item::Folder { .. } | Item::File { .. } => self.depth += 1,
            Item::End => self.depth -= 1,
            Item::FailedWith(error) => {
                self.depth = 0;
                bail!(error.clone());
            }
            Item::Failed(why) => {
                self.depth = 0;
                bail!(CopyError { why: why.clone(), errno: None, side: Side::Sender });
            }
            _ => {}
        }
        Ok(item)
    }

    fn contents(&mut self, place: &mut dyn FnMut(&Path) -> anyhow::Result<PathBuf>) -> anyhow::Result<()> {
        loop {
            let item = self.next()?;
            let (Item::Folder { name, .. } | Item::File { name, .. } | Item::Link { name, .. }) = &item else {
                return Ok(());
            };
            ensure!(Path::new(name).file_name() == Some(name), "{} is no plain name", name.display());
            let path = place(name.as_ref())?;
            self.entry(&item, &path).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }

    fn entry(&mut self, item: &Item, path: &Path) -> anyhow::Result<()> {
        match *item {
            Item::Folder { mode, .. } => {
                let is_new = !path.is_dir();
                if is_new {
                    fs::create_dir(path)?;
                }
                self.contents(&mut |name| Ok(path.join(name)))?;
                if is_new {
                    fs::set_permissions(path, Permissions::from_mode(mode))?;
                }
            }
            Item::Link { ref target, .. } => {
                let _ = fs::remove_file(path);
                std::os::unix::fs::symlink(target, path)?;
            }
            Item::File { mode, modified, .. } => self.file(path, mode, modified)?,
            _ => {}
        }
        Ok(())
    }

    /// Nobody sees a file before it is whole, and it is on disk before its original is removed.
    fn file(&mut self, path: &Path, mode: u32, modified: SystemTime) -> anyhow::Result<()> {
        let folder = path.parent().unwrap_or(path);
        // The crate's own way to make the file would hide the number of an error.
        let create = |path: &Path| File::options().write(true).create_new(true).mode(0o600).open(path);
        let mut whole = tempfile::Builder::new().prefix(".pawl-copy-").make_in(folder, create)?;
        while let Item::Data(bytes) = self.next()? {
            whole.as_file_mut().write_all(&bytes)?;
        }
        let is_special = path.metadata().is_ok_and(|found| !found.is_file());
        if self.existing == Existing::Extended && !is_special {
            return Ok(extend(path, mode, &mut File::open(whole.path())?)?);
        }
        if is_special || (self.existing == Existing::Overwritten && path.exists()) {
            let mut old = File::options().append(true).open(path)?;
            if !is_special {
                old.set_len(0)?;
            }
            io::copy(&mut File::open(whole.path())?, &mut old)?;
            return if is_special { Ok(()) } else { Ok(old.sync_data()?) };
        }
        let file = whole.as_file();
        file.set_permissions(Permissions::from_mode(mode))
            .and_then(|()| file.set_modified(modified))
            .and_then(|()| file.sync_data())?;
        Ok(whole.persist(path).map(drop).map_err(|failure| failure.error)?)
    }
}

/// Other jobs may be making the file or adding to it at this moment, on any host. An NFS client asks for the file's length
/// when it gets a lock. It keeps the lock until the server has the data.
pub fn extend(path: &Path, mode: u32, addition: &mut File) -> io::Result<()> {
    let mut file = match File::options().append(true).create_new(true).mode(mode).open(path) {
        Ok(new) => new.set_permissions(Permissions::from_mode(mode)).map(|()| new)?,
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            File::options().append(true).create(true).mode(mode).open(path)?
        }
        Err(error) => return Err(error),
    };
    lock(&file)?;
    while io::copy(&mut Read::take(&mut *addition, 16 << 20), &mut file)? > 0 {
        note_progress();
    }
    file.sync_data()
}

/// Unlike `flock`, this kind of lock also holds between an NFS server and its clients.
fn lock(file: &File) -> io::Result<()> {
    use rustix::fs::{FlockOperation, fcntl_lock};
    use rustix::io::Errno;
    let began = Instant::now();
    // Any other error comes from a file system that has no locks.
    while matches!(fcntl_lock(file, FlockOperation::NonBlockingLockExclusive), Err(Errno::AGAIN | Errno::ACCESS)) {
        if began.elapsed() > LOCK_PATIENCE {
            return Err(io::Error::other("another process keeps it locked"));
        }
        note_progress();
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy(sources: &[PathBuf], destination: &Path) -> Result<Vec<PathBuf>, CopyError> {
        let mut stream = Vec::new();
        let _ = send(&mut stream, Ok(sources.into())).unwrap();
        let mut rest = &stream[..];
        let mut new = Vec::new();
        let note_new = |path: &Path| {
            new.push(path.to_owned());
            Ok(())
        };
        let result = receive(&mut rest, destination, Existing::Replaced, note_new).unwrap();
        assert!(rest.is_empty());
        result.map(|()| new)
    }

    #[test]
    fn a_folder_arrives_with_its_modes_and_links_and_a_failure_leaves_nothing_half_written() {
        let place = tempfile::tempdir().unwrap();
        let path = |name: &str| place.path().join(name);
        fs::create_dir_all(path("from/inner")).unwrap();
        fs::write(path("from/inner/big"), vec![7; 3 * PIECE_BYTES + 1]).unwrap();
        fs::set_permissions(path("from/inner/big"), Permissions::from_mode(0o751)).unwrap();
        std::os::unix::fs::symlink("/nowhere", path("from/link")).unwrap();

        assert_eq!(copy(&[path("from")], &path("to")), Ok(vec![path("to")]));
        assert_eq!(fs::read(path("to/inner/big")).unwrap(), vec![7; 3 * PIECE_BYTES + 1]);
        assert_eq!(path("to/inner/big").metadata().unwrap().permissions().mode() & 0o777, 0o751);
        assert_eq!(path("to/link").read_link().unwrap(), Path::new("/nowhere"));

        assert!(copy(&[path("missing")], &path("none")).unwrap_err().why.contains("cannot read"));
        assert!(copy(&[path("from")], &path("no/such/folder")).unwrap_err().why.contains("cannot write"));
        assert_eq!(fs::read_dir(place.path()).unwrap().count(), 2);
    }

    #[test]
    fn an_error_has_its_number_and_its_side_whatever_the_files_are_named() {
        let place = tempfile::tempdir().unwrap();
        let path = |name: &str| place.path().join(name);
        fs::write(path("file"), "data").unwrap();

        let unread = copy(&[path("cannot write (os error 5)")], &path("to")).unwrap_err();
        assert_eq!((unread.errno, unread.side), (Some(nix::libc::ENOENT), Side::Sender));
        let unwritten = copy(&[path("file")], &path("file/inner")).unwrap_err();
        assert_eq!((unwritten.errno, unwritten.side), (Some(nix::libc::ENOTDIR), Side::Receiver));
    }
}
