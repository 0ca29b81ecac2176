//! A snapshot's files in a private folder, and the archive that they become.

use crate::console::say;
use anyhow::Context;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use pawl_host::trust;
use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempDir};

pub const LOG: &str = "pbs_snapshot.log";
/// How the log begins. The version follows.
pub const MAKER: &str = "Pawl ";
pub const ACCOUNTING: &str = "server_priv/accounting";
/// Ends the name of an additional host's archive.
pub const OF_HOST: &str = "_snapshot.tgz";

/// The folder is removed when this is dropped.
pub struct Bundle {
    folder: TempDir,
    pub log: String,
}

impl Bundle {
    /// It is made in `near`, unless another account could put a link in its place there.
    pub fn new(near: &Path) -> anyhow::Result<Self> {
        let parent = if trust::require(near).is_ok() { near.to_path_buf() } else { std::env::temp_dir() };
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(&parent);
        let folder = folder.with_context(|| format!("cannot write to {}", parent.display()))?;
        Ok(Self { folder, log: format!("{MAKER}{}\n", env!("CARGO_PKG_VERSION")) })
    }

    /// Also returns the folder that the archive holds.
    pub fn unpack(archive: &Path, parent: &Path) -> anyhow::Result<(Self, PathBuf)> {
        let bundle = Self::new(parent)?;
        let unpacked =
            File::open(archive).and_then(|file| tar::Archive::new(GzDecoder::new(file)).unpack(bundle.path("")));
        unpacked.with_context(|| format!("cannot unpack {}", archive.display()))?;
        let top =
            fs::read_dir(bundle.path(""))?.next().with_context(|| format!("{} is empty", archive.display()))??;
        Ok((bundle, top.path()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn create(&self, name: &str) -> io::Result<BufWriter<File>> {
        let path = self.path(name);
        fs::create_dir_all(path.with_file_name(""))?;
        File::create(path).map(BufWriter::new)
    }

    pub fn write(&self, name: &str, text: &str) -> io::Result<()> {
        let mut file = self.create(name)?;
        file.write_all(text.as_bytes())?;
        file.flush()
    }

    /// Writes what `filter` makes of each line.
    pub fn copy(
        &self,
        name: &str,
        source: impl Read,
        mut filter: impl FnMut(&str) -> Option<String>,
    ) -> io::Result<()> {
        let mut file = self.create(name)?;
        for line in BufReader::new(source).split(b'\n') {
            if let Some(kept) = filter(&String::from_utf8_lossy(&line?)) {
                writeln!(file, "{kept}")?;
            }
        }
        file.flush()
    }

    /// Only the caller learns why, since the reason for an outage can hold the database's address.
    pub fn note_missing(&mut self, what: &str, why: impl Display) {
        say(&format!("pbs_snapshot: {what} is missing: {why}"));
        self.log += &format!("Missing: {what}\n");
    }

    pub fn write_log(&self) -> io::Result<()> {
        self.write(LOG, &self.log)
    }

    /// The archive holds one folder of this name. It appears whole, for its owner alone, and replaces no file.
    pub fn pack(self, name: &str, target: &Path) -> anyhow::Result<()> {
        let pack = || -> io::Result<()> {
            self.write_log()?;
            // The target may lie in another bundle, but never in this one.
            let fresh = NamedTempFile::new_in(target.with_file_name(""))?;
            let mut archive = tar::Builder::new(GzEncoder::new(fresh, Compression::default()));
            archive.sparse(false);
            archive.append_dir_all(name, self.folder.path())?;
            archive.into_inner()?.finish()?.persist_noclobber(target)?;
            Ok(())
        };
        pack().with_context(|| format!("cannot write {}", target.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_not_gathered_where_others_could_replace_them() {
        let folder = tempfile::tempdir().unwrap();
        for (mode, is_used) in [(0o755, true), (0o777, false)] {
            fs::set_permissions(folder.path(), Permissions::from_mode(mode)).unwrap();
            assert_eq!(Bundle::new(folder.path()).unwrap().path("").starts_with(folder.path()), is_used);
        }
    }
}
