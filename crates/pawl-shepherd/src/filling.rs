//! A job that fills a disk of the node's temporary folders, or the node's memory with files in them, is stopped, and its
//! new files there are removed. Otherwise one array could take every node out.
//!
//! Each shepherd watches for its own job, so this holds on sisters, with no agent running, and for a job that exits as
//! soon as the disk is full. Until something is full, that costs a look at the free space.
//!
//! Root searches and removes as `shared_memory` does: from one open folder to the next, following no link, staying in
//! the file system, and reading no data. One job of a node is dealt with at a time, so that the rest are spared if that
//! cures it.

mod disks;
mod open_files;
mod removal;
mod survey;
mod verdict;

use crate::cgroup::Folder;
use crate::record::{LaunchTimes, NodeMemory, Spec};
use crate::self_check::{LEAST_INODES, least_bytes};
use crate::shared_memory;
use crate::shared_memory::charge::Charges;
use disks::Disk;
use nix::unistd::Uid;
use open_files::{FileId, OpenFiles};
use pawl_host::disk::Space;
use pawl_model::job::Process;
use removal::Removed;
use rustix::fs::FlockOperation;
use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use survey::{Cgroups, Evidence, Measure, Survey, Top};
use verdict::{Level, Verdict};

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// A search is followed by a pause of so many times its length.
const PAUSE_FACTOR: u32 = 20;
/// How long the end of a job waits while another job is dealt with.
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(30);
/// Some file systems free a file's room only after it has been removed.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
/// A job that leaves less in memory is spared the cost of measuring the node's.
const LEAST_LEFT_IN_MEMORY: u64 = 1 << 20;
/// So many removals are named in a job's comment, and in the log. A flood of them would fill the disk again.
const MOST_IN_COMMENT: usize = 3;
const MOST_IN_LOG: usize = 1000;

/// Something that is full.
struct Shortage {
    what: &'static str,
    tops: Vec<Top>,
    measure: Measure,
    level: Level,
}

impl Shortage {
    fn describe(&self, spec: &Spec, survey: &Survey) -> String {
        let folder = self.tops[survey.main_top].path.display();
        format!("it filled the {} of node {} with files in {folder}", self.what, spec.host())
    }
}

pub struct Watch {
    owner: u32,
    times: LaunchTimes,
    /// Empty if the job is not watched.
    disks: Vec<Disk>,
    /// Where the job sees its local scratch.
    local_scratch: Option<PathBuf>,
    /// The bytes that the shepherd and its earlier jobs have written, if the kernel says.
    written_before: Option<u64>,
    began: Instant,
    next_look: Instant,
    full_since: Option<Instant>,
    /// What the job was writing when it was stopped.
    open_at_stop: HashSet<FileId>,
    /// The lock on the folder of records, while this job is the one that is dealt with.
    turn: Option<File>,
}

/// What was done about a job that has ended.
pub struct Clearance {
    /// For the job's comment.
    pub why: String,
    pub log: Vec<String>,
}

fn cgroups(spec: &Spec) -> Option<Cgroups> {
    let inode = |cgroup: &Folder| Some(cgroup.open().memory_folder()?.metadata().ok()?.ino());
    let all = &spec.node_memory.as_ref()?.all;
    Some(Cgroups {
        charges: Charges::open()?,
        of_job: inode(spec.cgroup.as_ref()?)?,
        of_ended_jobs: [all, &all.pool()].into_iter().filter_map(inode).collect(),
    })
}

fn wait_until(longest: Duration, mut is_over: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_over() && began.elapsed() < longest {
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn first_of(removed: &[Removed], most: usize) -> Vec<String> {
    let mut named = Vec::from_iter(removed.iter().take(most).map(Removed::to_string));
    if removed.len() > most {
        named.push(format!("{} more files or folders", removed.len() - most));
    }
    named
}

impl Watch {
    /// Before the job's first process. An agent that is not root runs only its own account's jobs, and so has nobody
    /// to protect. Root's files cannot be told from the system's.
    pub fn begin(spec: &Spec, owner: Uid, local_scratch: Option<PathBuf>) -> Self {
        let is_watched = spec.can_mount && spec.times.is_some() && !owner.is_root();
        let launched = SystemTime::now();
        let began = Instant::now();
        Self {
            owner: owner.as_raw(),
            times: spec.times.unwrap_or(LaunchTimes { launched, owner_busy_since: launched }),
            disks: if is_watched { disks::find(spec, owner, local_scratch.as_deref()) } else { Vec::new() },
            local_scratch,
            written_before: if is_watched { open_files::written_by(std::process::id() as i32) } else { None },
            began,
            next_look: began + SHORTEST_PAUSE,
            full_since: None,
            open_at_stop: HashSet::new(),
            turn: None,
        }
    }

    /// For a running job. Returns why it must be stopped.
    pub fn look(&mut self, spec: &Spec) -> Option<String> {
        let now = Instant::now();
        if now < self.next_look {
            return None;
        }
        let why = self.judge_running_job(spec, now);
        self.next_look = Instant::now() + (now.elapsed() * PAUSE_FACTOR).max(SHORTEST_PAUSE);
        why
    }

    fn judge_running_job(&mut self, spec: &Spec, now: Instant) -> Option<String> {
        let shortages = self.shortages_of_disks();
        if shortages.is_empty() {
            self.full_since = None;
            return None;
        }
        let full_for = now - *self.full_since.get_or_insert(now);
        let evidence = self.evidence(spec, spec.scratch.file_name().map(PathBuf::from), &[]);
        let why = shortages.iter().find_map(|shortage| {
            let survey = survey::take(&evidence, &shortage.tops, shortage.measure);
            let must_stop = verdict::judge(shortage.level, survey.shares).stops_job(full_for, self.began.elapsed());
            must_stop.then(|| shortage.describe(spec, &survey))
        })?;
        // The job that had the turn may have cured the node during the search.
        if !self.take_turn(spec) || self.shortages_of_disks().is_empty() {
            self.turn = None;
            return None;
        }
        self.open_at_stop = evidence.open.of_job;
        Some(why)
    }

    /// For a job whose processes are gone. If it may be the cause, no other is stopped while its files are copied.
    pub fn notice_end(&mut self, spec: &Spec) {
        if self.turn.is_some() {
            return;
        }
        let shortages = self.shortages_of_disks();
        if self.is_blamed(spec, &shortages, &[]) {
            self.take_turn(spec);
        }
    }

    /// For a job whose folder and shared memory have been cleared, and whose cgroup still exists. Whatever is in
    /// `uncopied` stays. None if nothing was removed.
    pub fn clear(&mut self, spec: &Spec, process: Option<&Process>, uncopied: &[PathBuf]) -> Option<Clearance> {
        if self.turn.is_none() {
            let shortages = self.shortages(spec);
            if !self.is_blamed(spec, &shortages, uncopied) {
                return None;
            }
            wait_until(LONGEST_WAIT_FOR_TURN, || self.take_turn(spec));
        }
        let mut why = None;
        let mut removed = Vec::new();
        let mut shortages = self.shortages(spec);
        let evidence = self.evidence(spec, None, uncopied);
        let outputs = Vec::from_iter(process.into_iter().flat_map(Process::destinations).map(Path::new));
        // One removal can cure several, so each is measured anew.
        while let Some((shortage, survey)) = find_caused(&evidence, &shortages) {
            let said = shortage.describe(spec, &survey);
            let Shortage { what, measure, level, .. } = *shortage;
            let gone = removal::remove(&shortage.tops, survey.files, self.owner, measure, level, &outputs);
            if gone.is_empty() {
                break;
            }
            let place = FileId::of(&shortage.tops[0].found);
            let is_same = |other: &Shortage| other.what == what && FileId::of(&other.tops[0].found) == place;
            why.get_or_insert(said);
            removed.extend(gone);
            wait_until(LONGEST_WAIT_FOR_ROOM, || !self.shortages(spec).iter().any(is_same));
            shortages = self.shortages(spec);
            // What removal has not cured, more of it will not.
            if shortages.iter().any(is_same) {
                break;
            }
        }
        self.turn = None;
        Some(Clearance {
            why: format!("{}, so these were removed: {}", why?, first_of(&removed, MOST_IN_COMMENT).join(", ")),
            log: first_of(&removed, MOST_IN_LOG).iter().map(|what| format!("removed {what}")).collect(),
        })
    }

    fn is_blamed(&self, spec: &Spec, shortages: &[Shortage], uncopied: &[PathBuf]) -> bool {
        !shortages.is_empty() && find_caused(&self.evidence(spec, None, uncopied), shortages).is_some()
    }

    fn take_turn(&mut self, spec: &Spec) -> bool {
        let records = spec.record.parent().and_then(|folder| File::open(folder).ok());
        self.turn =
            records.filter(|folder| rustix::fs::flock(folder, FlockOperation::NonBlockingLockExclusive).is_ok());
        self.turn.is_some()
    }

    fn evidence(&self, spec: &Spec, own_folder: Option<PathBuf>, uncopied: &[PathBuf]) -> Evidence {
        let mut kept = shared_memory::kept_results(spec);
        kept.extend(uncopied.iter().cloned());
        kept.extend(self.local_scratch.clone());
        // The search meets no path with a link in it.
        kept.insert(spec.home.canonicalize().unwrap_or_else(|_| spec.home.clone()));
        let mut open = OpenFiles::find(spec, self.owner);
        open.of_job.extend(&self.open_at_stop);
        let written = self.written_before.map(|before| open.written_by_job.saturating_sub(before));
        Evidence { owner: self.owner, times: self.times, own_folder, kept, open, written, cgroups: cgroups(spec) }
    }

    fn shortages(&mut self, spec: &Spec) -> Vec<Shortage> {
        let mut shortages = self.shortages_of_disks();
        shortages.extend(self.shortage_of_memory(spec));
        shortages
    }

    fn shortages_of_disks(&mut self) -> Vec<Shortage> {
        let mut shortages = Vec::new();
        for disk in &mut self.disks {
            let Ok(space) = Space::at(&disk.tops[0].path) else { continue };
            disk.most_free_bytes = disk.most_free_bytes.max(space.free_bytes);
            disk.most_free_inodes = disk.most_free_inodes.max(space.free_inodes);
            let bytes = Level {
                total: space.total_bytes,
                free: space.free_bytes,
                most_free: disk.most_free_bytes,
                least: least_bytes(space),
            };
            let inodes = Level {
                total: space.total_inodes,
                free: space.free_inodes,
                most_free: disk.most_free_inodes,
                least: LEAST_INODES,
            };
            for (what, measure, level) in [("disk", Measure::Bytes, bytes), ("inodes", Measure::Inodes, inodes)] {
                if level.is_full() {
                    shortages.push(Shortage { what, tops: disk.tops.clone(), measure, level });
                }
            }
        }
        shortages
    }

    /// With this job counted as ended. While it runs, the limits on memory hold it.
    fn shortage_of_memory(&self, spec: &Spec) -> Option<Shortage> {
        let NodeMemory { all, total, left_behind } = spec.node_memory.as_ref()?;
        let in_memory = || self.disks.iter().filter(|disk| disk.tops[0].is_in_memory);
        let has_grown = |disk: &Disk| {
            let free = Space::at(&disk.tops[0].path).map_or(u64::MAX, |space| space.free_bytes);
            // A tmpfs with no size does not say.
            disk.most_free_bytes == u64::MAX || disk.most_free_bytes.saturating_sub(free) >= LEAST_LEFT_IN_MEMORY
        };
        if !in_memory().any(has_grown) {
            return None;
        }
        let shared = |cgroup: &Folder| cgroup.open().memory().map_or(0, |counts| counts.shared);
        let level = |left: u64| Level {
            total: *total,
            free: total.saturating_sub(left),
            most_free: total.saturating_sub(*left_behind),
            least: total / 20,
        };
        let of_all = shared(all);
        if !level(of_all).is_full() {
            return None;
        }
        let of_running: u64 = shared_memory::other_jobs(spec).filter_map(|job| job.cgroup.as_ref().map(shared)).sum();
        let level = level(of_all.min(shared(all)).saturating_sub(of_running));
        let tops = in_memory().flat_map(|disk| disk.tops.clone()).collect();
        level.is_full().then_some(Shortage { what: "memory", tops, measure: Measure::Bytes, level })
    }
}

/// The first that the job may have caused.
fn find_caused<'a>(evidence: &Evidence, shortages: &'a [Shortage]) -> Option<(&'a Shortage, Survey)> {
    shortages.iter().find_map(|shortage| {
        let survey = survey::take(evidence, &shortage.tops, shortage.measure);
        (verdict::judge(shortage.level, survey.shares) != Verdict::Cleared).then_some((shortage, survey))
    })
}
