//! This process's time: the wall clock's in a command, and a [`SteadyClock`]'s in a daemon.

use nix::time::ClockId;
use pawl_model::Time;
use pawl_model::clock::{Clocks, Reading, SETTLING_SECONDS, SteadyClock};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// How often a daemon notes the time on disk.
const NOTING_SECONDS: Time = 60;

static STEADY: OnceLock<Mutex<SteadyClock>> = OnceLock::new();

fn steady() -> Option<MutexGuard<'static, SteadyClock>> {
    Some(STEADY.get()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// It counts the time for which the machine sleeps, so that waking up is no jump.
fn monotonic() -> i64 {
    ClockId::CLOCK_BOOTTIME.now().map_or(0, |time| Duration::from(time).as_millis() as i64)
}

fn clocks() -> Clocks {
    loop {
        let before = monotonic();
        let wall = jiff::Timestamp::now().as_millisecond();
        // A pause between the two readings would look like a jump.
        if monotonic() - before < 100 {
            return Clocks { wall, monotonic: before };
        }
    }
}

pub fn read() -> Reading {
    match steady() {
        Some(mut clock) => clock.read(clocks()),
        None => Reading { unix: jiff::Timestamp::now().as_second(), ..Reading::default() },
    }
}

/// The latest time that is known to have come. Whatever is removed for its age goes by this.
pub fn proven() -> Time {
    let reading = read();
    reading.unix - reading.unproven
}

/// How long ago the present second began.
pub fn part_of_second() -> Duration {
    let of_wall = || jiff::Timestamp::now().subsec_millisecond().unsigned_abs().into();
    Duration::from_millis(steady().map_or_else(of_wall, |clock| clock.milliseconds(monotonic())))
}

/// From now on this process's time does not jump with the wall clock. It is noted in `file` for the next start.
pub fn keep_steady(file: PathBuf, mut log: impl FnMut(String) + Send + 'static) {
    let last_known = std::fs::read_to_string(&file).ok().and_then(|text| text.trim().parse().ok());
    STEADY.get_or_init(|| Mutex::new(SteadyClock::start(clocks(), last_known)));
    let mut noted = proven();
    note(&file, noted);
    // A jump has lasted from when it is first seen, so the clock is read even while nothing else happens.
    std::thread::spawn(move || {
        let mut before = Reading::default();
        let mut lead_before = 0;
        loop {
            let now = read();
            let lead = steady().map_or(0, |clock| clock.wall_lead());
            if let Some(news) = news(before, lead_before, now, lead) {
                log(news);
            }
            if (proven() - noted).abs() >= NOTING_SECONDS {
                noted = proven();
                note(&file, noted);
            }
            before = now;
            lead_before = lead;
            std::thread::sleep(Duration::from_secs(1));
        }
    });
}

/// It is written in place, which a full disk allows too. With no note, the next start believes the wall clock.
fn note(file: &Path, time: Time) {
    let opened = std::fs::File::options().write(true).create(true).truncate(false).mode(0o600).open(file);
    let _ = opened.and_then(|file| file.write_all_at(format!("{time:20}\n").as_bytes(), 0));
}

/// What the log says of the change between two readings, each with the wall clock's lead.
fn news(before: Reading, lead_before: Time, now: Reading, lead: Time) -> Option<String> {
    let wait = format!("until the new time has lasted {SETTLING_SECONDS} s");
    if now.stepped != before.stepped {
        Some(format!("following the clock, which has jumped by {:+} s", now.stepped - before.stepped))
    } else if (lead - lead_before).abs() > 1 && lead != 0 {
        Some(format!("the clock has jumped by {lead:+} s; the old time is kept {wait}"))
    } else if lead == 0 && lead_before != 0 {
        Some("the clock is back at the old time".into())
    } else if now.unproven > before.unproven {
        Some(format!("the clock is {} s past the last run of this daemon; nothing expires {wait}", now.unproven))
    } else {
        None
    }
}
