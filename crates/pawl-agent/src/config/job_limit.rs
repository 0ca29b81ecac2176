//! `$job_limit NAME SOFT[:HARD]`, with the names that `limits.conf` has.

use pawl_model::value::Size;
use pawl_shepherd::config::{NamedLimit, NamedResource};

pub const FORM: &str = "it takes nofile or nproc and a count, or stack, core or memlock and a size with its unit, as in \
    `$job_limit stack 64mb`; the value may be `unlimited`, or SOFT:HARD with the lower first; \
    nofile is at least 32 and stack at least 256kb";

/// With less, a login shell may not get through its profiles, and every job on the node would fail.
const FEWEST_OPEN_FILES: u64 = 32;
const SMALLEST_STACK: u64 = 256 * 1024;

pub fn parse(name: &str, value: &str) -> Option<NamedLimit> {
    let resource = match name.to_ascii_lowercase().as_str() {
        "core" => NamedResource::Core,
        "memlock" => NamedResource::LockedMemory,
        "nofile" => NamedResource::OpenFiles,
        "nproc" => NamedResource::Processes,
        "stack" => NamedResource::Stack,
        _ => return None,
    };
    let (soft, hard) = value.split_once(':').unwrap_or((value, value));
    let soft = amount(resource, soft)?;
    let hard = amount(resource, hard)?;
    let least = match resource {
        NamedResource::OpenFiles => FEWEST_OPEN_FILES,
        NamedResource::Stack => SMALLEST_STACK,
        NamedResource::Processes => 1,
        NamedResource::Core | NamedResource::LockedMemory => 0,
    };
    (least..=hard).contains(&soft).then_some(NamedLimit { resource, soft, hard })
}

fn amount(resource: NamedResource, text: &str) -> Option<u64> {
    if ["unlimited", "infinity"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Some(u64::MAX);
    }
    match resource {
        NamedResource::OpenFiles | NamedResource::Processes => text.parse().ok(),
        NamedResource::Core | NamedResource::LockedMemory if text == "0" => Some(0),
        // A bare number is bytes to PBS, and kilobytes to `ulimit`.
        _ if !text.ends_with(char::is_alphabetic) => None,
        _ => Size::parse(text).map(|size| size.bytes),
    }
}
