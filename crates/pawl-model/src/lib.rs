//! Pawl's nouns, the syntax of their values, and the one table of attributes. No I/O.
//!
//! The types here are also what is stored and sent, by field name. Renaming a field or a variant
//! changes both formats, and so does changing the default of a field that is left out when it has that. A new field
//! needs `#[serde(default)]`.

pub mod access;
pub mod attribute;
pub mod bounds;
pub mod clock;
pub mod fault;
pub mod id;
pub mod index_set;
pub mod job;
pub mod message;
pub mod node;
pub mod request;
pub mod reservation;
pub mod site;
pub mod value;

/// A shared, immutable piece of text: names repeat across a million jobs.
pub type Name = std::sync::Arc<str>;

/// Seconds since the Unix epoch.
pub type Time = i64;

/// Arbitrary bytes: scripts, environments and arguments need not be text.
pub type Bytes = serde_bytes::ByteBuf;

/// Which original system the commands imitate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Dialect {
    #[default]
    OpenPbs,
    Torque,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        self.pick("openpbs", "torque")
    }

    pub fn pick<T>(self, openpbs: T, torque: T) -> T {
        match self {
            Self::OpenPbs => openpbs,
            Self::Torque => torque,
        }
    }
}

impl std::str::FromStr for Dialect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::OpenPbs, Self::Torque]
            .into_iter()
            .find(|dialect| text.eq_ignore_ascii_case(dialect.name()))
            .ok_or_else(|| format!("{text:?} is not a dialect: use openpbs or torque"))
    }
}

/// A job leaves out the fields that most jobs do not use, since a restart decodes every name of every job.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Quicker than decoding the text, since every control character begins with one of these bytes.
pub fn may_have_controls(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | matches!(byte, ..0x20 | 0x7f | 0xc2))
}

/// The known name that a mistyped one most resembles, if any is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= 1 + name.len() / 4)
        .min()
        .map(|(_, name)| name)
}
