//! Which of an owner's recent files go first, and how many. It follows from their times and sizes alone, so all the
//! owner's shepherds choose alike.

use super::survey::{Holder, Link, Measure, RecentFile};
use super::verdict::Level;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// With more time between two files, they are of different pieces of work.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The same, for two that are below one name in the temporary folder.
const LONGEST_PAUSE_IN_FOLDER: Duration = Duration::from_secs(60);

/// In the order of removal. All but the bulk go only if the disk would stay full.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Bulk,
    /// It would be of the bulk, but is the job's output.
    Output,
    /// Such as a ticket or a socket. Its top-level name grew by under a hundredth of what the fastest did.
    Minor,
    /// It was complete before the disk filled.
    Finished,
}

pub struct Ranked {
    pub rank: Rank,
    pub file: RecentFile,
}

/// What has become of a file's room.
pub enum Room {
    Freed,
    /// The file is in use, and goes with the job that has it.
    Promised,
    Taken,
}

fn top_level_name(file: &RecentFile) -> Option<(usize, &OsStr)> {
    let link = file.links.first()?;
    Some((link.top, link.path.iter().next()?))
}

/// The path of an output may lead here through a link, so only its name is compared.
fn is_output(file: &RecentFile, outputs: &[&Path]) -> bool {
    let is_named = |link: &Link| outputs.iter().any(|output| output.file_name() == link.path.file_name());
    file.links.iter().any(is_named)
}

/// How many of these, which have the newest first, were being written as the disk filled. That goes back over twice what
/// must be freed. Once it has enough to cure the disk, it ends early at a pause, or at a much larger file that was
/// complete before the others were begun.
fn last_stretch(files: &[RecentFile], measure: Measure, level: Level, outputs: &[&Path]) -> usize {
    let mut names = HashSet::new();
    let mut sum = 0;
    let mut sum_without_outputs = 0;
    let mut largest = 0;
    let mut first_birth: Option<SystemTime> = None;
    for (at, file) in files.iter().enumerate() {
        let amount = measure.of(file.bytes);
        let is_new_name = names.insert(top_level_name(file));
        let longest_pause = if is_new_name { LONGEST_PAUSE } else { LONGEST_PAUSE_IN_FOLDER };
        let precedes_pause = at > 0 && file.written + longest_pause < files[at - 1].written;
        let is_other_work = amount > 2 * largest && first_birth.is_some_and(|birth| file.written <= birth);
        if sum_without_outputs >= 2 * level.excess() || (level.is_cured_by(sum) && (precedes_pause || is_other_work)) {
            return at;
        }
        sum += amount;
        if !is_output(file, outputs) {
            sum_without_outputs += amount;
        }
        largest = largest.max(amount);
        first_birth = Some(first_birth.map_or(file.born, |birth| birth.min(file.born)));
    }
    files.len()
}

/// The top-level names that grew most in the last stretch come first, and below each the newest files. A folder comes
/// after what is in it.
pub fn in_order(mut files: Vec<RecentFile>, measure: Measure, level: Level, outputs: &[&Path]) -> Vec<Ranked> {
    let length = |file: &RecentFile| file.links.first().map(|link| link.path.as_os_str().len());
    files.sort_by_key(|file| Reverse((file.written, file.born, length(file))));
    let stretch = last_stretch(&files, measure, level, outputs);
    let mut growth = HashMap::new();
    for file in &files[..stretch] {
        *growth.entry(top_level_name(file)).or_insert(0u64) += measure.of(file.bytes);
    }
    let most = growth.values().copied().max().unwrap_or(0);
    let mut keys = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let grown = if at < stretch { growth[&top_level_name(file)] } else { 0 };
        let is_wanted = is_output(file, outputs);
        let rank = if at >= stretch {
            Rank::Finished
        } else if grown < most / 100 {
            Rank::Minor
        } else if is_wanted {
            Rank::Output
        } else {
            Rank::Bulk
        };
        keys.push((rank, is_wanted, Reverse(grown)));
    }
    let mut keyed = Vec::from_iter(keys.into_iter().zip(files));
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|((rank, ..), file)| Ranked { rank, file }).collect()
}

/// Offers files to `free` until the disk has enough room. A promise may not be kept, so it saves none of the bulk.
pub fn free_enough<'a>(
    order: &'a [Ranked],
    measure: Measure,
    level: Level,
    mut free: impl FnMut(&'a RecentFile) -> Room,
) {
    let mut freed = 0;
    let mut promised = 0;
    let mut is_past_bulk = false;
    for Ranked { rank, file } in order {
        let is_enough = match rank {
            Rank::Bulk => freed >= level.excess(),
            _ if is_past_bulk => freed + promised >= level.lack(),
            _ => level.is_cured_by(freed + promised),
        };
        if is_enough {
            return;
        }
        is_past_bulk = *rank != Rank::Bulk;
        match free(file) {
            Room::Freed => freed += measure.of(file.bytes),
            Room::Promised if *rank != Rank::Finished => promised += measure.of(file.bytes),
            Room::Promised | Room::Taken => {}
        }
    }
}

/// What would go if no file were in use.
pub fn chosen(order: &[Ranked], measure: Measure, level: Level) -> Vec<&RecentFile> {
    let mut chosen = Vec::new();
    free_enough(order, measure, level, |file| {
        chosen.push(file);
        Room::Freed
    });
    chosen
}

/// What shows that one job has made files that are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// They are older than the job, are shown to be others', or are larger than all that it has written.
    None,
    Possible,
    /// What it has written matches the largest of them, or is most of what the owner has.
    Likely,
    /// It is writing them, has them in its folder or is charged for them.
    Shown,
}

impl Part {
    /// `written` is in bytes, and None where it says nothing.
    pub fn of_job(order: &[Ranked], chosen: &[&RecentFile], written: Option<u64>) -> Self {
        if chosen.iter().any(|file| file.holder == Holder::Job) {
            return Self::Shown;
        }
        let size = |file: &RecentFile| (file.holder == Holder::Unknown).then_some(file.least_written);
        let sizes = Vec::from_iter(chosen.iter().copied().filter_map(size));
        let Some(largest) = sizes.iter().copied().max() else { return Self::None };
        let Some(written) = written else { return Self::Likely };
        let all: u64 = order.iter().filter_map(|ranked| size(&ranked.file)).sum();
        if written >= largest && (written / 2 <= largest || written >= all / 2) {
            Self::Likely
        } else if sizes.iter().any(|size| *size <= written) {
            Self::Possible
        } else {
            Self::None
        }
    }

    /// How long the disk must have been full before the shepherd of a running job acts. Better evidence goes first, and
    /// then the younger job, since its start lies closer to the making of the files.
    pub fn delay(self, age: Duration) -> Duration {
        let for_age = u64::from(age.as_secs().max(1).ilog2());
        Duration::from_secs(match self {
            Self::Shown => 0,
            Self::Likely => 2 + for_age,
            Self::Possible => 7 + for_age,
            Self::None => 12 + for_age,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::open_files::FileId;
    use super::*;
    use crate::shared_memory::look_at;
    use rustix::fs::{AtFlags, CWD};

    const MB: u64 = 1 << 20;
    const DISK: Level = Level { total: 40 * MB, free: 0, most_free: 40 * MB, least: 2 * MB };
    const INODES: Level = Level { total: 2000, free: 0, most_free: 2000, least: 32 };

    /// It is written from one millisecond to another.
    fn file(path: &str, bytes: u64, from: u64, to: u64) -> RecentFile {
        let at = |ms| SystemTime::UNIX_EPOCH + Duration::from_millis(ms);
        RecentFile {
            links: vec![Link { top: 0, path: path.into() }],
            id: FileId::of(&look_at(CWD, "/".as_ref(), AtFlags::empty()).unwrap()),
            bytes,
            born: at(from),
            written: at(to),
            holder: Holder::Unknown,
            least_written: bytes,
        }
    }

    /// One after another, from the 100th millisecond.
    fn series(prefix: &str, count: u64, bytes: u64) -> Vec<RecentFile> {
        (0..count).map(|n| file(&format!("{prefix}{n}"), bytes, 100 + n, 101 + n)).collect()
    }

    fn with(mut files: Vec<RecentFile>, other: RecentFile) -> Vec<RecentFile> {
        files.push(other);
        files
    }

    fn gone(files: Vec<RecentFile>, measure: Measure) -> Vec<String> {
        let level = if measure == Measure::Bytes { DISK } else { INODES };
        let order = in_order(files, measure, level, &[Path::new("/linked/job.o7")]);
        let mut gone = Vec::new();
        free_enough(&order, measure, level, |file| {
            if file.holder == Holder::Other {
                return Room::Promised;
            }
            gone.push(file.links[0].path.display().to_string());
            Room::Freed
        });
        gone
    }

    #[test]
    fn a_larger_file_that_was_finished_first_stays() {
        for prefix in ["p/", "flat", "work/"] {
            let files = with(series(prefix, 32, MB), file("work/result", 8 * MB, 90, 100));
            assert_eq!(gone(files, Measure::Bytes), [31, 30, 29, 28, 27].map(|n| format!("{prefix}{n}")));
        }
        let files = with(series("p/", 3, MB), file("input", 37 * MB, 0, 100));
        assert_eq!(gone(files, Measure::Bytes), ["p/2", "p/1", "p/0"]);
        let files = vec![file("result", MB, 0, 10), file("dump", 3 * MB, 5000, 5010)];
        assert_eq!(gone(files, Measure::Bytes), ["dump"]);
    }

    #[test]
    fn finished_files_and_output_go_only_if_the_disk_would_stay_full() {
        let files = vec![file("first", 20 * MB, 0, 10), file("second", 19 * MB, 10, 20), file("last", MB, 9000, 9010)];
        assert_eq!(gone(files, Measure::Bytes), ["second"]);
        let files = vec![file("job.o7", 37 * MB, 0, 30), file("dump", 3 * MB, 10, 20), file("ticket", 4096, 25, 25)];
        assert_eq!(gone(files, Measure::Bytes), ["dump"]);
        let files = vec![file("result", 8 * MB, 0, 10), file("job.o7", 32 * MB, 0, 9000)];
        assert_eq!(gone(files, Measure::Bytes), ["job.o7"]);
    }

    #[test]
    fn of_names_that_grew_together_the_fastest_loses_files() {
        let files = vec![file("log", 3 * MB, 0, 510), file("dump", 37 * MB, 100, 500)];
        assert_eq!(gone(files, Measure::Bytes), ["dump"]);

        let mut files = series("p/", 1950, 4096);
        files.extend((0..50).map(|n| file(&format!("src/{n}.c"), 4096, 2000 + n, 2000 + n)));
        let gone = gone(files, Measure::Inodes);
        assert_eq!(gone.len(), 250);
        assert!(gone.iter().all(|path| path.starts_with("p/")));
    }

    #[test]
    fn nothing_finished_goes_in_place_of_a_file_that_is_in_use() {
        let held = RecentFile { holder: Holder::Other, ..file("dump", 32 * MB, 20, 30) };
        assert!(gone(vec![file("result", 8 * MB, 0, 10), held], Measure::Bytes).is_empty());
    }

    #[test]
    fn a_job_is_spared_by_what_it_has_written() {
        let part = |files, written| {
            let order = in_order(files, Measure::Bytes, DISK, &[]);
            Part::of_job(&order, &chosen(&order, Measure::Bytes, DISK), Some(written))
        };
        let many = || with(series("p/", 32, MB), file("result", 8 * MB, 0, 10));
        let parts = [32 * MB, 8 * MB, 4096].map(|written| part(many(), written));
        assert_eq!(parts, [Part::Likely, Part::Possible, Part::None]);
        assert_eq!(part(series("element", 4, 10 * MB), 10 * MB), Part::Likely);
        let held = |holder| vec![RecentFile { holder, ..file("dump", 40 * MB, 0, 10) }];
        assert_eq!([part(held(Holder::Job), 0), part(held(Holder::Other), 40 * MB)], [Part::Shown, Part::None]);
    }
}
