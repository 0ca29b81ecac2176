//! What every Pawl process needs of its machine: the home folder, locks, logs and accounts.

pub mod account;
pub mod clock;
pub mod daemon;
pub mod disk;
pub mod file_system;
pub mod home;
pub mod legacy;
pub mod log;
#[cfg(feature = "tokio")]
pub mod lookups;
pub mod munge;
pub mod network;
pub mod nvml;
pub mod oom;
pub mod outage;
#[cfg(feature = "tokio")]
pub mod permits;
pub mod quota;
pub mod smtp_credentials;
pub mod socket;
pub mod trace;
pub mod trust;

use pawl_model::Time;

/// For what runs with the rights of a daemon.
pub const SAFE_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub fn now() -> Time {
    clock::read().unix
}

/// This machine's name up to the first dot.
pub fn short_host_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    name.to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}

/// Random numbers that cannot be guessed.
pub fn random() -> std::io::Result<u128> {
    let mut bytes = [0; 16];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u128::from_ne_bytes(bytes))
}

/// The name of the time zone that dates are shown in, if it has one.
pub fn time_zone() -> Option<String> {
    jiff::tz::TimeZone::system().iana_name().map(String::from)
}
