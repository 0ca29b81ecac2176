//! The files of the accounting log and of the journal. Each line is written exactly once, whenever the server dies.

use super::coverage;
use pawl_host::home::{Home, sync_folder_of};
use pawl_host::log;
use pawl_store::OutboxEntry;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Result, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// What the journal may take in all, which is about half a million starts. A restore reads into memory the entries for
/// its backup's jobs.
const JOURNAL_BYTES: u64 = 256 << 20;

/// The file that an entry of the outbox goes to, and its lines. None for mail.
pub fn destination(home: &Home, entry: OutboxEntry) -> Option<(PathBuf, String)> {
    let (folder, file, lines) = match entry {
        OutboxEntry::Accounting { file, lines } => (home.accounting(), file, lines),
        OutboxEntry::Journal { file, lines } => (home.journal(), file, lines),
        OutboxEntry::Mail { .. } | OutboxEntry::Notification(_) => return None,
    };
    Some((folder.join(Path::new(&file).file_name()?), lines))
}

fn update_coverage(folder: &Path) {
    coverage::update(folder, pawl_host::now());
}

/// Removes the oldest files that there is no room for, today's too. A restore takes each for a gap.
fn trim_journal(home: &Home) {
    let mut files = Vec::from_iter(home.journal().read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    files.sort();
    let mut bytes = 0;
    for path in files.iter().rev() {
        bytes += path.metadata().map_or(0, |file| file.len());
        if bytes > JOURNAL_BYTES {
            let _ = std::fs::remove_file(path);
        }
    }
    if bytes > JOURNAL_BYTES {
        update_coverage(&home.journal());
    }
}

/// The lines of one entry in the outbox.
struct Unwritten {
    id: i64,
    path: PathBuf,
    text: String,
}

pub struct AccountingFiles {
    home: Home,
    unwritten: Vec<Unwritten>,
    /// Whether the files may already hold the beginning of `unwritten`: after a restart or a failed write.
    may_overlap: bool,
    unsynced: Vec<i64>,
    open: BTreeMap<PathBuf, File>,
    /// The day and the number of days to keep, as of the last removal of old files.
    last_expiry: Option<(jiff::civil::Date, u64)>,
}

impl AccountingFiles {
    pub fn new(home: Home) -> Self {
        update_coverage(&home.accounting());
        update_coverage(&home.journal());
        Self {
            home,
            unwritten: Vec::new(),
            may_overlap: true,
            unsynced: Vec::new(),
            open: BTreeMap::new(),
            last_expiry: None,
        }
    }

    pub fn add(&mut self, id: i64, entry: OutboxEntry) {
        self.unwritten.extend(destination(&self.home, entry).map(|(path, text)| Unwritten { id, path, text }));
    }

    pub fn keep_for(&mut self, days: Option<u64>) {
        let rule = days.map(|days| (log::local(pawl_host::clock::proven()).date(), days));
        if let Some((today, days)) = rule.filter(|_| rule != self.last_expiry) {
            log::remove_old(&self.home.accounting(), today, Some(days));
            log::remove_old(&self.home.journal(), today, Some(days));
        }
        self.last_expiry = rule;
    }

    pub fn is_flushed(&self) -> bool {
        self.unwritten.is_empty() && self.unsynced.is_empty()
    }

    pub fn write(&mut self) -> Result<()> {
        let may_have_overlap = std::mem::replace(&mut self.may_overlap, true);
        let mut texts: BTreeMap<&PathBuf, String> = BTreeMap::new();
        for entry in &self.unwritten {
            *texts.entry(&entry.path).or_default() += &entry.text;
        }
        for (path, text) in texts {
            let is_new = !self.open.contains_key(path) && !path.metadata().is_ok_and(|file| file.len() > 0);
            let folder_if_new = path.parent().filter(|_| is_new);
            if let Some(folder) = folder_if_new {
                update_coverage(folder);
            }
            let file = match self.open.get_mut(path) {
                Some(file) => file,
                None => {
                    let file = File::options().read(true).append(true).create(true).open(path)?;
                    self.open.entry(path.clone()).or_insert(file)
                }
            };
            let written = if may_have_overlap { overlap(file, text.as_bytes())? } else { 0 };
            file.write_all(&text.as_bytes()[written..])?;
            if let Some(folder) = folder_if_new {
                update_coverage(folder);
            }
        }
        self.unsynced.extend(self.unwritten.drain(..).map(|line| line.id));
        self.may_overlap = false;
        Ok(())
    }

    /// Writes and syncs the files. Returns the outbox entries that are now on disk.
    pub fn flush(&mut self) -> Result<Vec<i64>> {
        self.write()?;
        for (path, file) in &self.open {
            file.sync_data()?;
            sync_folder_of(path)?;
        }
        if self.open.keys().any(|path| path.starts_with(self.home.journal())) {
            trim_journal(&self.home);
        }
        self.open.clear();
        Ok(std::mem::take(&mut self.unsynced))
    }
}

/// How much of the beginning of `text` the file already ends in.
fn overlap(file: &File, text: &[u8]) -> Result<usize> {
    let size = file.metadata()?.len();
    let mut tail = vec![0; text.len().min(size as usize)];
    let offset = size - tail.len() as u64;
    file.read_exact_at(&mut tail, offset)?;
    let mut line_starts = (0..tail.len()).filter(|start| *start == 0 || tail[start - 1] == b'\n');
    Ok(line_starts.find(|start| text.starts_with(&tail[*start..])).map_or(0, |start| tail.len() - start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_journal_keeps_to_its_size_and_what_it_drops_is_a_gap() {
        let home = tempfile::tempdir().unwrap();
        let home = Home(home.path().into());
        std::fs::create_dir_all(home.journal()).unwrap();
        let [old, new] = ["20200601", "20200602"].map(|day| home.journal().join(day));
        let fill = |path: &Path| File::create(path).unwrap().set_len(JOURNAL_BYTES).unwrap();
        fill(&old);
        let mut files = AccountingFiles::new(home.clone());
        let mut write = || {
            let before = coverage::update(&home.journal(), pawl_host::now());
            files.add(1, OutboxEntry::Journal { file: "20200602".into(), lines: "line\n".into() });
            files.flush().unwrap();
            assert!(coverage::update(&home.journal(), pawl_host::now()) > before);
            [old.exists(), new.exists()]
        };
        assert_eq!(write(), [false, true]);
        fill(&new);
        assert_eq!(write(), [false, false]);
    }

    #[test]
    fn lines_are_written_once_wherever_the_last_server_died() {
        let whole = "1;Q;old\n1;Q;a\n1;S;a\n2;E;a\n";
        for cut in "1;Q;old\n".len()..=whole.len() {
            let home = tempfile::tempdir().unwrap();
            let home = Home(home.path().into());
            let folder = home.accounting();
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("day"), &whole[..cut]).unwrap();
            let mut accounting = AccountingFiles::new(home);
            for (line, id) in whole.split_inclusive('\n').zip(0..).skip(1) {
                accounting.add(id, OutboxEntry::Accounting { file: "day".into(), lines: line.into() });
            }
            assert_eq!(accounting.flush().unwrap(), [1, 2, 3]);
            assert_eq!(std::fs::read_to_string(folder.join("day")).unwrap(), whole, "cut at {cut}");
        }
    }
}
