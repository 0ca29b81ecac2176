//! The types of attribute and resource values, and how each is read and shown.

mod limit;
mod pairs;
mod resources;
mod staging;

pub use limit::{Breach, Entity, Limit, scope_in_words, scope_of_qos};
pub(crate) use pairs::Pairs;
pub use resources::{Amounts, Resources};
pub use staging::{Staging, split_host};

use crate::{Name, bounds};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Value {
    Flag(bool),
    Integer(i64),
    /// In millionths, so that sums of them are exact.
    Decimal(i64),
    Size(Size),
    Duration(u64),
    Text(Name),
    List(Vec<Name>),
    Limits(Box<[Limit]>),
    Resources(Resources),
}

/// An amount of memory with the unit that it is shown in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Size {
    pub bytes: u64,
    /// A power of 1024 that divides `bytes`.
    unit: u8,
}

const UNITS: [&str; 6] = ["b", "kb", "mb", "gb", "tb", "pb"];
const MILLION: u128 = 1_000_000;

impl Size {
    pub fn in_bytes(bytes: u64) -> Self {
        Self { bytes, unit: 0 }
    }

    /// Rounded up to whole kilobytes.
    pub fn in_kb(bytes: u64) -> Self {
        Self { bytes: bytes.div_ceil(1024).min(u64::MAX >> 10) << 10, unit: 1 }
    }

    /// In the largest unit that loses nothing.
    pub fn exact(bytes: u64) -> Self {
        Self::at_most(bytes, if bytes == 0 { 1 } else { 5 })
    }

    fn at_most(bytes: u64, unit: u8) -> Self {
        Self { bytes, unit: unit.min((bytes.trailing_zeros() / 10) as u8) }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let suffix = suffix.to_ascii_lowercase();
        let word_bytes = if suffix.ends_with('w') { 8 } else { 1 };
        let prefix = suffix.strip_suffix(['b', 'w']).unwrap_or(&suffix);
        let unit = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)? as u8;
        let bytes = millionths(number)?.checked_mul(word_bytes << (10 * unit))?.div_ceil(MILLION);
        let bytes = u64::try_from(i64::try_from(bytes).ok()?).ok()?;
        // A fraction such as 1.3gb is no whole number of any unit; bytes would be unreadable.
        let bytes = if unit > 0 { bytes.next_multiple_of(1024) } else { bytes };
        Some(Self::at_most(bytes, unit))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let unit = usize::from(self.unit).min(UNITS.len() - 1);
        write!(f, "{}{}", self.bytes >> (10 * unit), UNITS[unit])
    }
}

/// An unsigned decimal number, with digits past the sixth place dropped.
fn millionths(text: &str) -> Option<u128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    format!("{whole}{fraction:0<6.6}").parse().ok()
}

/// `[[[DD:]HH:]MM:]SS[.fraction]`, or `DD-HH[:MM[:SS]]`, as whole seconds.
pub fn parse_duration(text: &str) -> Option<u64> {
    let fields: Vec<&str> = match text.split_once('-') {
        Some((days, clock)) if clock.split(':').count() <= 3 => {
            [days].into_iter().chain(clock.split(':')).chain(["0", "0"]).take(4).collect()
        }
        _ => text.split(':').collect(),
    };
    if fields.len() > 4 || fields.iter().rev().skip(1).any(|field| field.contains('.')) {
        return None;
    }
    let mut total: u128 = MILLION / 2;
    for (field, seconds) in fields.iter().rev().zip([1, 60, 3600, 86_400]) {
        total = total.checked_add(millionths(field)?.checked_mul(seconds)?)?;
    }
    // Leaves room to add any duration to any time.
    u64::try_from(total / MILLION).ok().filter(|seconds| *seconds < 1 << 40)
}

pub fn show_duration(seconds: u64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

impl Value {
    pub fn text(text: impl Into<Name>) -> Self {
        Self::Text(text.into())
    }

    pub fn count(count: u64) -> Self {
        Self::Integer(i64::try_from(count).unwrap_or(i64::MAX))
    }

    /// A quantity in its smallest unit.
    pub fn amount(&self) -> Option<u64> {
        match self {
            Self::Integer(number) | Self::Decimal(number) => u64::try_from(*number).ok(),
            Self::Size(size) => Some(size.bytes),
            Self::Duration(seconds) => Some(*seconds),
            _ => None,
        }
    }

    /// Another amount of the same type, shown in the same unit where that is exact.
    pub fn with_amount(&self, amount: u64) -> Self {
        match self {
            Self::Decimal(_) => Self::Decimal(i64::try_from(amount).unwrap_or(i64::MAX)),
            Self::Size(size) => Self::Size(Size::at_most(amount, size.unit)),
            Self::Duration(_) => Self::Duration(amount),
            _ => Self::count(amount),
        }
    }

    /// Sizes in kilobytes, as PBS shows what it has assigned.
    pub fn in_kb(&self) -> Self {
        match self {
            Self::Size(size) => Self::Size(Size::in_kb(size.bytes)),
            other => other.clone(),
        }
    }

    /// The bytes of text in it.
    pub fn text_size(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            Self::List(items) => items.iter().map(|item| item.len() as u64 + 1).sum(),
            Self::Resources(resources) => resources.iter().map(|(_, value)| value.text_size()).sum(),
            _ => 0,
        }
    }

    pub fn as_text(&self) -> Option<&Name> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flag(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Decimal(millionths) => write!(f, "{}", *millionths as f64 / MILLION as f64),
            Self::Size(size) => write!(f, "{size}"),
            Self::Duration(seconds) => f.write_str(&show_duration(*seconds)),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.join(",")),
            Self::Limits(limits) => f.write_str(&limits.iter().map(Limit::to_string).collect::<Vec<_>>().join(",")),
            Self::Resources(resources) => f.write_str(&resources.joined(",")),
        }
    }
}

/// The syntax of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flag,
    /// A whole number, zero or more.
    Count,
    Integer,
    Between(i64, i64),
    Decimal,
    Size,
    Duration,
    /// A moment, as seconds since the epoch.
    Date,
    /// One line of text.
    Text,
    /// Text without blanks.
    Word,
    JobName,
    /// As a job's name, but without slashes.
    ReservationName,
    /// Words separated by commas.
    List,
    Addresses,
    Stagings,
    /// One of these words, or its unique beginning, in any case.
    OneOf(&'static [&'static str]),
    /// Some of these letters, or `n` for none.
    Letters(&'static str),
    /// A file mode mask, which is shown without leading zeros.
    Octal,
    /// `[u:NAME=N],...`
    Limits,
    /// The same for users, groups, accounts and projects.
    Shares,
    /// As shares, but they may be negative.
    Priorities,
    /// A value for each resource, typed by that resource.
    Resources,
    /// A list of limits for each resource.
    ResourceLimits,
    /// A command for each resource.
    ResourceCommands,
}

impl Kind {
    pub fn is_per_resource(self) -> bool {
        matches!(self, Self::Resources | Self::ResourceLimits | Self::ResourceCommands)
    }

    pub fn parse(self, text: &str) -> Option<Value> {
        if text.chars().any(char::is_control) {
            return None;
        }
        let is_word = |word: &str| !word.is_empty() && !word.contains(char::is_whitespace);
        let items = || text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let as_text_if = |valid: bool| valid.then(|| Value::text(text));
        match self {
            Self::Flag => parse_flag(text).map(Value::Flag),
            Self::Count | Self::Date => Self::Between(0, i64::MAX).parse(text),
            Self::Integer => text.parse().ok().map(Value::Integer),
            Self::Between(low, high) => {
                text.parse().ok().filter(|number| (low..=high).contains(number)).map(Value::Integer)
            }
            Self::Decimal => i64::try_from(millionths(text)?).ok().map(Value::Decimal),
            Self::Size => Size::parse(text).map(Value::Size),
            Self::Duration => parse_duration(text).map(Value::Duration),
            Self::Text => as_text_if(!text.is_empty()),
            Self::Word => as_text_if(is_word(text)),
            Self::JobName => as_text_if(is_word(text) && text.len() <= bounds::NAME_BYTES),
            Self::ReservationName => Self::JobName.parse(text).filter(|_| !text.contains('/')),
            Self::List => items().next().map(|_| Value::List(items().map(Name::from).collect())),
            Self::Addresses => Self::List.parse(text).filter(|_| items().all(is_mail_address)),
            Self::Stagings => Self::List.parse(text).filter(|_| items().all(|item| Staging::parse(item).is_some())),
            Self::OneOf(words) => {
                let typed = text.to_ascii_lowercase();
                let begun: Vec<_> = words.iter().filter(|word| word.to_ascii_lowercase().starts_with(&typed)).collect();
                let exact = begun.iter().find(|word| word.len() == typed.len());
                exact
                    .or(begun.first().filter(|_| begun.len() == 1 && !typed.is_empty()))
                    .map(|word| Value::text(**word))
            }
            Self::Letters(letters) => {
                as_text_if(text == "n" || (is_word(text) && text.chars().all(|c| letters.contains(c))))
            }
            Self::Octal => {
                let mask = u32::from_str_radix(text, 8).ok().filter(|mask| *mask <= 0o777 && !text.starts_with('+'))?;
                Some(Value::text(format!("{mask:o}")))
            }
            Self::Limits => Limit::parse_list(text, Self::Count).map(Value::Limits),
            Self::Shares | Self::Priorities => {
                let number = if self == Self::Shares { Self::Count } else { Self::Integer };
                Limit::parse_among(text, number, [Entity::User, Entity::Group, Entity::Account, Entity::Project])
                    .map(Value::Limits)
            }
            Self::Resources | Self::ResourceLimits | Self::ResourceCommands => None,
        }
    }

    /// Why `parse` does not take this text as the value of `name`. Past a stated limit, the fault names the limit.
    pub fn refusal(self, name: &str, text: &str) -> crate::fault::Fault {
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let size = match self {
            Self::JobName | Self::ReservationName => {
                bounds::check(&format!("the length of {name} in bytes"), text.len(), bounds::NAME_BYTES)
            }
            Self::Between(_, most) if most == bounds::SLOTS as i64 && is_number => {
                bounds::check(name, text.parse().unwrap_or(u64::MAX), bounds::SLOTS)
            }
            _ => Ok(()),
        };
        match size {
            Ok(()) => crate::fault::Fault::bad_value(name, text, &self.expected()),
            Err(fault) => fault.about(name),
        }
    }

    /// What a valid value looks like, for error messages.
    pub fn expected(self) -> String {
        match self {
            Self::Flag => "true or false".into(),
            Self::Count => "a whole number, 0 or more".into(),
            Self::Integer => "a whole number".into(),
            Self::Between(low, high) => format!("a whole number from {low} to {high}"),
            Self::Decimal => "a number such as 2.5".into(),
            Self::Size => "a size such as 512mb or 4gb".into(),
            Self::Duration => "a time as [[[DD:]HH:]MM:]SS".into(),
            Self::Date => "a date as [[[[CC]YY]MM]DD]hhmm[.SS]".into(),
            Self::Text => "one line of text".into(),
            Self::Word => "a word without blanks".into(),
            Self::JobName => format!("up to {} characters, without blanks", bounds::NAME_BYTES),
            Self::ReservationName => format!("up to {} characters, without blanks or slashes", bounds::NAME_BYTES),
            Self::List => "names separated by commas".into(),
            Self::Addresses => "mail addresses separated by commas".into(),
            Self::Stagings => "LOCAL@HOST:REMOTE, separated by commas".into(),
            Self::OneOf(words) => format!("one of {}", words.join(", ")),
            Self::Letters(letters) => format!("n, or some of the letters {letters}"),
            Self::Octal => "an octal mask such as 022".into(),
            Self::Limits | Self::ResourceLimits => "limits such as [u:PBS_GENERIC=4],[g:lab=16],[o:PBS_ALL=64]".into(),
            Self::Shares | Self::Priorities => {
                "numbers such as [u:anna=3],[g:lab=10],[a:grant=2],[p:PBS_GENERIC=1]".into()
            }
            Self::Resources => "a resource after the name, as in resources_max.walltime".into(),
            Self::ResourceCommands => {
                "a resource after the name, and a command that begins with an absolute path".into()
            }
        }
    }
}

/// Mailers read a leading dash as an option, a leading slash as a file and a bar as a command.
pub fn is_mail_address(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || "_$".contains(c))
        && text.chars().all(|c| c.is_alphanumeric() || r"@._+-=%'${}\".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(kind: Kind, text: &str) -> Option<String> {
        kind.parse(text).map(|value| value.to_string())
    }

    #[test]
    fn sizes_keep_their_unit_unless_fractional() {
        for (typed, expected) in [
            ("16GB", "16gb"),
            ("200Gb", "200gb"),
            ("1000m", "1000mb"),
            ("100", "100b"),
            ("1.5gb", "1536mb"),
            ("2kw", "16kb"),
            ("0gb", "0gb"),
        ] {
            assert_eq!(shown(Kind::Size, typed).as_deref(), Some(expected));
        }
        for typed in ["", "gb", "2gbb", "-1", "1e3", "99999999pb", "1 gb", "."] {
            assert_eq!(shown(Kind::Size, typed), None, "{typed}");
        }
    }

    #[test]
    fn durations_are_read_from_the_right() {
        for (typed, expected) in [
            ("05:00", "00:05:00"),
            ("30547", "08:29:07"),
            ("24:0:0", "24:00:00"),
            ("1:00:00:00", "24:00:00"),
            ("1-00:00:00", "24:00:00"),
            ("2-12", "60:00:00"),
            ("1.6", "00:00:02"),
        ] {
            assert_eq!(shown(Kind::Duration, typed).as_deref(), Some(expected));
        }
        for typed in ["", "soon", "1::2", "-5", "1:2:3:4:5", "1.5:00", "1-1:2:3:4", "99999999999999999999"] {
            assert_eq!(shown(Kind::Duration, typed), None, "{typed}");
        }
    }

    #[test]
    fn addresses_cannot_reach_a_mailer_as_anything_else() {
        for typed in ["-oQ/tmp", "/etc/passwd", "|sh", "a@b\nBcc: c", "a b", "a;b", "`id`"] {
            assert_eq!(shown(Kind::Addresses, typed), None, "{typed}");
        }
        assert_eq!(shown(Kind::Addresses, "a@b.org, c").as_deref(), Some("a@b.org,c"));
    }
}
