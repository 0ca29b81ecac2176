//! Files and folders as a stream of bounded pieces. Both ends run as the job's owner.

use anyhow::{Context, bail, ensure};
use pawl_model::Bytes;
use pawl_wire::channel::PIECE_BYTES;
use pawl_wire::frame;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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
    Failed(String),
}

/// The outer error is the connection's, and the inner one the files'.
pub type Copied<T> = io::Result<Result<T, String>>;

/// How an inner error begins that is the receiver's.
pub const CANNOT_WRITE: &str = "cannot write";

/// Marks an error as the connection's.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Broken(io::Error);

fn sort<T>(result: anyhow::Result<T>) -> Copied<T> {
    match result.map_err(|error| (format!("{error:#}"), error.downcast::<Broken>())) {
        Ok(value) => Ok(Ok(value)),
        Err((_, Ok(Broken(error)))) => Err(error),
        Err((text, Err(_))) => Ok(Err(text)),
    }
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
    let sent = sort(sent)?;
    frame::write(out, &sent.clone().map_or_else(Item::Failed, |()| Item::End))?;
    Ok(sent)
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

/// As `cp -r` would to `destination`. Returns the paths that were not there before.
pub fn receive(source: &mut impl Read, destination: &Path, existing: Existing) -> Copied<Vec<PathBuf>> {
    let mut receiver = Receiver { source, existing, depth: 1 };
    let mut fresh = Vec::new();
    let is_folder = destination.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/");
    let mut count = 0;
    let result = sort(receiver.contents(&mut |name| {
        count += 1;
        ensure!(
            is_folder || count == 1,
            "{} is not a folder, and several files are to go there",
            destination.display()
        );
        let path = if is_folder { destination.join(name) } else { destination.into() };
        if path.symlink_metadata().is_err() {
            fresh.push(path.clone());
        }
        Ok(path)
    }))?;
    // After a failure the rest is read all the same, so that the connection can carry the answer.
    while receiver.depth > 0 {
        let _ = sort(receiver.next())?;
    }
    Ok(result.map(|()| fresh))
}

impl<R: Read> Receiver<'_, R> {
    fn next(&mut self) -> anyhow::Result<Item> {
        note_progress();
        let item = frame::read(self.source, frame::MEDIUM).map_err(Broken)?;
        match &item {
            Item::Folder { .. } | Item::File { .. } => self.depth += 1,
            Item::End => self.depth -= 1,
            Item::Failed(why) => {
                self.depth = 0;
                bail!("{why}");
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
            self.entry(&item, &path).with_context(|| format!("{CANNOT_WRITE} {}", path.display()))?;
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
        let mut whole = tempfile::Builder::new().prefix(".pawl-copy-").tempfile_in(path.parent().unwrap_or(path))?;
        while let Item::Data(bytes) = self.next()? {
            whole.write_all(&bytes)?;
        }
        let is_special = path.metadata().is_ok_and(|found| !found.is_file());
        if is_special || (self.existing != Existing::Replaced && path.exists()) {
            let mut old = File::options().append(true).open(path)?;
            if self.existing != Existing::Extended && !is_special {
                old.set_len(0)?;
            }
            io::copy(&mut whole.reopen()?, &mut old)?;
            return if is_special { Ok(()) } else { Ok(old.sync_data()?) };
        }
        let file = whole.as_file();
        file.set_permissions(Permissions::from_mode(mode))
            .and_then(|()| file.set_modified(modified))
            .and_then(|()| file.sync_data())?;
        Ok(whole.persist(path).map(drop).map_err(|failure| failure.error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy(sources: &[PathBuf], destination: &Path) -> Result<Vec<PathBuf>, String> {
        let mut stream = Vec::new();
        let _ = send(&mut stream, Ok(sources.into())).unwrap();
        let mut rest = &stream[..];
        let result = receive(&mut rest, destination, Existing::Replaced).unwrap();
        assert!(rest.is_empty());
        result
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

        assert!(copy(&[path("missing")], &path("none")).unwrap_err().contains("cannot read"));
        assert!(copy(&[path("from")], &path("no/such/folder")).unwrap_err().contains("cannot write"));
        assert_eq!(fs::read_dir(place.path()).unwrap().count(), 2);
    }
}
