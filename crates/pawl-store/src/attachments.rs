//! Files of the home that a backup holds beside the cluster. Only a backup has their table.

use crate::body::{seal, unseal};
use crate::sql::sql;
use crate::{Result, Store, StoreError};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

const PART_BYTES: u64 = 1 << 20;

/// A file to put into a backup.
pub struct Attachment {
    /// Its path within a home.
    pub name: String,
    pub path: PathBuf,
    /// Asked of the file once it is open, since a link can lead to another by then.
    pub is_fit: fn(&std::fs::Metadata) -> bool,
}

impl Store {
    /// A file that has gone or become unfit meanwhile is left out.
    pub(crate) fn attach(&self, attachments: &[Attachment]) -> Result<()> {
        self.database.transaction(self.epoch, || {
            self.database
                .script("CREATE TABLE attachments (name TEXT NOT NULL, mode INTEGER NOT NULL, part BLOB NOT NULL)")?;
            for Attachment { name, path, is_fit } in attachments {
                let unreadable = |error| StoreError::Failed(format!("cannot read {}: {error}", path.display()));
                let file = match std::fs::File::open(path) {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
                    opened => opened.map_err(unreadable)?,
                };
                let metadata = file.metadata().map_err(unreadable)?;
                if !is_fit(&metadata) {
                    continue;
                }
                let mode = i64::from(metadata.mode());
                // An empty file has one empty part.
                loop {
                    let mut part = Vec::new();
                    let size = (&file).take(PART_BYTES).read_to_end(&mut part).map_err(unreadable)?;
                    self.database.run(&[sql!(
                        "INSERT INTO attachments VALUES (?1, ?2, ?3)",
                        name.as_str(),
                        mode,
                        seal(part)
                    )])?;
                    if (size as u64) < PART_BYTES {
                        break;
                    }
                }
            }
            Ok(())
        })
    }

    /// Writes a backup's files below an empty folder, and verifies their checksums. Only its owner can write to a file,
    /// whatever mode it had.
    pub fn extract_attachments(&self, folder: &Path) -> Result<()> {
        if self.database.number(sql!("SELECT count(*) FROM sqlite_schema WHERE name = 'attachments'"))? == 0 {
            return Ok(());
        }
        self.database.read(&sql!("SELECT name, part, mode FROM attachments ORDER BY rowid"), &mut |row| {
            let name = Path::new(row[0].text()?);
            if !name.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(StoreError::Damaged("it names a file outside the home".into()));
            }
            let part = unseal(row[1].bytes()?)?;
            let mode = (row[2].number()? as u32 & 0o755) | 0o600;
            let path = folder.join(name);
            let append = || {
                std::fs::create_dir_all(path.with_file_name(""))?;
                std::io::Write::write_all(&mut std::fs::File::options().append(true).create(true).open(&path)?, part)?;
                std::fs::set_permissions(&path, PermissionsExt::from_mode(mode))
            };
            append().map_err(|error| StoreError::Failed(format!("cannot write {}: {error}", path.display())))
        })
    }
}
