//! Keeping one user's jobs from filling a disk of the node's temporary folders, or the node's memory with files in them.
//! Otherwise one array could take every node out.
//!
//! The work goes by owner. Every shepherd that finds a disk full through its job's owner removes that owner's recent
//! files until it is well, whichever job wrote them. It leaves only what another job has, whose shepherd does the same.
//! A job that takes the last of the room looks after it has done so, and so no disk stays full for lack of a shepherd.
//! Which job made a file decides only which job is stopped.
//!
//! This holds on sisters, and with no agent running. Until something is full, it costs a look at the free space.
//!
//! Root searches and removes as `shared_memory` does: from one open folder to the next, following no link, staying in
//! the file system, and reading no data. One shepherd of a node acts at a time, so that the rest do nothing if that
//! cures it.

mod choice;
mod disks;
mod incidents;
mod open_files;
mod removal;
mod survey;
mod verdict;

use crate::cgroup::Folder;
use crate::record::{LaunchTimes, NodeMemory, Spec};
use crate::self_check::{LEAST_INODES, least_bytes};
use crate::shared_memory;
use crate::shared_memory::charge::Charges;
use choice::{Part, Ranked};
use disks::Disk;
use nix::unistd::Uid;
use open_files::{FileId, OpenFiles};
use pawl_host::disk::Space;
use pawl_model::job::{FullDisk, Process};
use removal::Removed;
use rustix::fs::FlockOperation;
use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use survey::{Cgroups, Evidence, Holder, Measure, RecentFile, Survey, Top};
use verdict::Level;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// A search is followed by a pause of so many times its length.
const PAUSE_FACTOR: u32 = 20;
/// How long the end of a job waits while another job is dealt with.
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(30);
/// How long the end of a job leaves the removal to the owner's running job that seems to have made the files.
const LONGEST_WAIT_FOR_MAKER: Duration = Duration::from_secs(5);
/// What was written so long before a disk was last seen with room is still part of what has filled it.
const LATELY: Duration = Duration::from_secs(60);
/// Some file systems free a file's room only after it has been removed.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
/// A job that leaves less in memory is spared the cost of measuring the node's.
const LEAST_LEFT_IN_MEMORY: u64 = 1 << 20;
/// So many removals are named in a job's comment, and in the log. A flood of them would fill the disk again.
const MOST_IN_COMMENT: usize = 3;
const MOST_IN_LOG: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lack {
    Disk,
    Inodes,
    Memory,
}

/// Something that is full.
struct Shortage {
    lack: Lack,
    tops: Vec<Top>,
    level: Level,
    last_well: SystemTime,
}

impl Shortage {
    fn id(&self) -> (Lack, FileId) {
        (self.lack, FileId::of(&self.tops[0].found))
    }

    fn measure(&self) -> Measure {
        if self.lack == Lack::Inodes { Measure::Inodes } else { Measure::Bytes }
    }
}

/// A shortage that the job's owner has caused.
struct Finding {
    shortage: Shortage,
    order: Vec<Ranked>,
    part: Part,
    /// Another job or a login has some of what should go.
    is_held_by_other: bool,
}

impl Finding {
    /// The temporary folder of what goes first.
    fn folder(&self) -> String {
        let link = self.order.first().and_then(|ranked| ranked.file.links.first());
        self.shortage.tops[link.map_or(0, |link| link.top)].path.display().to_string()
    }

    fn describe(&self, spec: &Spec) -> String {
        let what = match self.shortage.lack {
            Lack::Disk => "disk",
            Lack::Inodes => "inodes",
            Lack::Memory => "memory",
        };
        format!("it filled the {what} of node {} with files in {}", spec.host(), self.folder())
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
    was_stopped: bool,
    /// The lock on the folder of records, while this shepherd is the one that acts.
    turn: Option<File>,
    /// The folder that the owner's files were seen to fill.
    filled_by_owner: Option<String>,
    /// One that was seen full, with nothing to suggest that the job had filled it.
    filled_by_others: Option<String>,
    /// Lines for the agent's log, which the caller takes.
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
            was_stopped: false,
            turn: None,
            filled_by_owner: None,
            filled_by_others: None,
            log: Vec::new(),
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
        let age = self.began.elapsed();
        let is_due = |finding: &Finding| full_for >= finding.part.delay(age);
        let evidence = self.evidence(spec, false, &[]);
        self.find(spec, shortages, &evidence, &[]).filter(is_due)?;
        if !self.take_turn(spec) {
            return None;
        }
        // The shepherd that had the turn may have changed everything.
        let shortages = self.shortages_of_disks();
        let evidence = self.evidence(spec, false, &[]);
        match self.find(spec, shortages, &evidence, &[]).filter(is_due) {
            Some(finding) if finding.part > Part::None => {
                self.open_at_stop = evidence.open.of_job;
                self.was_stopped = true;
                return Some(finding.describe(spec));
            }
            Some(finding) => {
                self.remove(spec, &finding, |file| matches!(file.holder, Holder::Job | Holder::Other));
                self.full_since = None;
            }
            None => {}
        }
        self.turn = None;
        None
    }

    /// For a job whose processes are gone, and whose folder still shows what it has written. If it seems to be the cause,
    /// no other is stopped while its files are copied.
    pub fn notice_end(&mut self, spec: &Spec) {
        if self.turn.is_some() {
            return;
        }
        let shortages = self.shortages_of_disks();
        if shortages.is_empty() {
            return;
        }
        let evidence = self.evidence(spec, false, &[]);
        if self.find(spec, shortages, &evidence, &[]).is_some_and(|finding| finding.part >= Part::Likely) {
            self.take_turn(spec);
        }
    }

    /// For a job whose folder and shared memory have been cleared, and whose cgroup still exists. Whatever is in
    /// `uncopied` stays. Returns the job's comment, if files that it seems to have made were removed.
    pub fn clear(&mut self, spec: &Spec, process: Option<&Process>, uncopied: &[PathBuf]) -> Option<String> {
        let outputs = Vec::from_iter(process.into_iter().flat_map(Process::destinations).map(Path::new));
        let began = Instant::now();
        // What removal has not cured, more of it will not.
        let mut dealt_with = Vec::new();
        let mut why = None;
        let mut removed = Vec::new();
        let mut may_act = self.turn.is_some();
        loop {
            let mut shortages = self.shortages(spec);
            shortages.retain(|shortage| !dealt_with.contains(&shortage.id()));
            if shortages.is_empty() {
                break;
            }
            let evidence = self.evidence(spec, true, uncopied);
            let Some(finding) = self.find(spec, shortages, &evidence, &outputs) else { break };
            if !may_act {
                wait_until(LONGEST_WAIT_FOR_TURN, || self.take_turn(spec));
                may_act = true;
                continue;
            }
            let is_maker = self.was_stopped || finding.part >= Part::Likely;
            if (finding.is_held_by_other || !is_maker)
                && began.elapsed() < LONGEST_WAIT_FOR_MAKER
                && shared_memory::other_jobs(spec).any(|other| other.launch.user == spec.launch.user)
            {
                self.turn = None;
                may_act = false;
                std::thread::sleep(SHORTEST_PAUSE / 2);
                continue;
            }
            dealt_with.push(finding.shortage.id());
            let gone = self.remove(spec, &finding, |file| file.holder == Holder::Other);
            if is_maker && !gone.is_empty() {
                why.get_or_insert_with(|| finding.describe(spec));
                removed.extend(gone);
            }
        }
        self.turn = None;
        // For jobs that have begun since the last note.
        if let Some(folder) = self.filled_by_owner.as_ref().filter(|_| self.was_stopped) {
            incidents::note(spec, self.owner, folder);
        }
        Some(format!("{}, so these were removed: {}", why?, first_of(&removed, MOST_IN_COMMENT).join(", ")))
    }

    /// Whether a disk was full while the job ran. One that has succeeded is told only of its owner's doing.
    pub fn full_disk(&self, spec: &Spec, has_failed: bool) -> Option<FullDisk> {
        if self.disks.is_empty() {
            return None;
        }
        let node = spec.host();
        let launched = self.times.launched;
        if let Some(folder) = self.filled_by_owner.clone().or_else(|| incidents::filled_by(spec, self.owner, launched))
        {
            let why = format!(
                "its owner's files filled {folder} on node {node} while it ran, and the newest may have been removed"
            );
            return Some(FullDisk { why, is_owners_doing: true });
        }
        if !has_failed {
            return None;
        }
        let folder = incidents::filled_by_anyone(spec, launched).or_else(|| self.filled_by_others.clone())?;
        Some(FullDisk { why: format!("{folder} on node {node} was full while it ran"), is_owners_doing: false })
    }

    /// Of the shortages that the owner has caused, the one in which the job has the clearest part.
    fn find(
        &mut self,
        spec: &Spec,
        shortages: Vec<Shortage>,
        evidence: &Evidence,
        outputs: &[&Path],
    ) -> Option<Finding> {
        let findings = shortages.into_iter().filter_map(|shortage| self.examine(spec, shortage, evidence, outputs));
        findings.max_by_key(|finding| finding.part)
    }

    fn examine(&mut self, spec: &Spec, shortage: Shortage, evidence: &Evidence, outputs: &[&Path]) -> Option<Finding> {
        let level = shortage.level;
        let measure = shortage.measure();
        let is_disk = shortage.lack != Lack::Memory;
        let written = evidence.written.filter(|_| measure == Measure::Bytes);
        let Survey { shares, mut files } = survey::take(evidence, &shortage.tops, measure, shortage.last_well - LATELY);
        if !verdict::is_owners_doing(level, shares) {
            // It may have written to an older file, or outside the temporary folders.
            let is_suspect = level.most_free >= level.least && written.is_some_and(|bytes| level.has_grown_by(bytes));
            if is_disk && !is_suspect {
                self.filled_by_others = Some(shortage.tops[0].path.display().to_string());
            }
            return None;
        }
        // The level of the memory leaves out what running jobs have.
        files.retain(|file| is_disk || file.holder != Holder::Other);
        let order = choice::in_order(files, measure, level, outputs);
        let chosen = choice::chosen(&order, measure, level);
        let part = Part::of_job(&order, &chosen, written);
        let is_held_by_other = chosen.iter().any(|file| file.holder == Holder::Other);
        let finding = Finding { shortage, order, part, is_held_by_other };
        if is_disk {
            incidents::note(spec, self.owner, self.filled_by_owner.insert(finding.folder()));
        }
        Some(finding)
    }

    fn remove(&mut self, spec: &Spec, finding: &Finding, is_in_use: impl Fn(&RecentFile) -> bool) -> Vec<Removed> {
        let Finding { shortage, order, .. } = finding;
        let gone = removal::remove(&shortage.tops, order, self.owner, shortage.measure(), shortage.level, is_in_use);
        if gone.is_empty() {
            return gone;
        }
        self.log.extend(first_of(&gone, MOST_IN_LOG).iter().map(|what| format!("removed {what}")));
        // A spool on the same disk may have had no room for the first note.
        if shortage.lack != Lack::Memory {
            incidents::note(spec, self.owner, &finding.folder());
        }
        wait_until(LONGEST_WAIT_FOR_ROOM, || self.shortages(spec).iter().all(|now| now.id() != shortage.id()));
        gone
    }

    fn take_turn(&mut self, spec: &Spec) -> bool {
        let records = spec.record.parent().and_then(|folder| File::open(folder).ok());
        self.turn =
            records.filter(|folder| rustix::fs::flock(folder, FlockOperation::NonBlockingLockExclusive).is_ok());
        self.turn.is_some()
    }

    fn evidence(&self, spec: &Spec, is_cleared_up: bool, uncopied: &[PathBuf]) -> Evidence {
        let mut kept = shared_memory::kept_results(spec);
        kept.extend(uncopied.iter().cloned());
        kept.extend(self.local_scratch.clone());
        // The search meets no path with a link in it.
        kept.insert(spec.home.canonicalize().unwrap_or_else(|_| spec.home.clone()));
        let mut open = OpenFiles::find(spec, self.owner);
        open.of_job.extend(&self.open_at_stop);
        let written = self.written_before.map(|before| open.written_by_job.saturating_sub(before));
        let own_folder = spec.scratch.file_name().unwrap_or_default().into();
        Evidence {
            owner: self.owner,
            times: self.times,
            own_folder,
            is_cleared_up,
            kept,
            open,
            written,
            cgroups: cgroups(spec),
        }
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
            if !bytes.is_full() && !inodes.is_full() {
                disk.last_well = SystemTime::now();
            }
            for (lack, level) in [(Lack::Disk, bytes), (Lack::Inodes, inodes)] {
                if level.is_full() {
                    shortages.push(Shortage { lack, tops: disk.tops.clone(), level, last_well: disk.last_well });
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
        level.is_full().then_some(Shortage { lack: Lack::Memory, tops, level, last_well: self.times.launched })
    }
}
