//! Caps on how much one user, group or project may queue or run.

use crate::Name;
use crate::value::{Kind, Value};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Whom a limit, a share or a priority is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Entity {
    Everyone,
    User,
    Group,
    Project,
    /// It has shares and priorities, but no limits.
    Account,
}

impl Entity {
    pub const ALL: [Self; 4] = [Self::Everyone, Self::User, Self::Group, Self::Project];

    fn letter(self) -> &'static str {
        ["o", "u", "g", "p", "a"][self as usize]
    }

    pub fn word(self) -> &'static str {
        ["everyone", "user", "group", "project", "account"][self as usize]
    }
}

/// One `[u:anna=4]`. A limit without a name holds for each member that has none of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Limit {
    #[serde(rename = "party")]
    pub entity: Entity,
    pub name: Option<Name>,
    pub most: Value,
}

impl Limit {
    pub fn parse_list(text: &str, kind: Kind) -> Option<Box<[Self]>> {
        Self::parse_among(text, kind, Entity::ALL)
    }

    pub fn parse_among(text: &str, kind: Kind, entities: [Entity; 4]) -> Option<Box<[Self]>> {
        let mut limits: Vec<Self> = Vec::new();
        for item in text.split(',') {
            let inside = item.trim().strip_prefix('[')?.strip_suffix(']')?;
            let (letter, rest) = inside.split_once(':')?;
            let (name, most) = rest.split_once('=')?;
            let entity = entities.into_iter().find(|entity| entity.letter() == letter.trim())?;
            let name = match (entity, name.trim().trim_matches(['"', '\''])) {
                (Entity::Everyone, "PBS_ALL") => None,
                (Entity::Everyone, _) | (_, "" | "PBS_ALL") => return None,
                (_, "PBS_GENERIC") => None,
                // It would pass for the name of an account, and so limit nobody.
                (_, name) if ["PBS_GENERIC", "PBS_ALL"].iter().any(|word| word.eq_ignore_ascii_case(name)) => {
                    return None;
                }
                (_, name) => Some(name.into()),
            };
            let most = kind.parse(most.trim()).filter(|most| most.amount().is_some() || kind == Kind::Integer)?;
            limits.push(Self { entity, name, most });
        }
        Some(limits.into())
    }

    pub fn is_for_same(&self, other: &Self) -> bool {
        self.entity == other.entity && self.name == other.name
    }

    /// The limit that binds one member of an entity.
    pub fn binding<'a>(limits: &'a [Self], entity: Entity, member: &str) -> Option<&'a Self> {
        let find =
            |name: Option<&str>| limits.iter().find(|limit| limit.entity == entity && limit.name.as_deref() == name);
        find(Some(member)).or_else(|| find(None))
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let anyone = if self.entity == Entity::Everyone { "PBS_ALL" } else { "PBS_GENERIC" };
        write!(f, "[{}:{}={}]", self.entity.letter(), self.name.as_deref().unwrap_or(anyone), self.most)
    }
}

/// A limit that one more job would pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breach {
    pub attribute: String,
    /// None for a limit of the server, and `qos NAME` for one of a QoS.
    pub queue: Option<Name>,
    /// None for a limit on the number of jobs.
    pub resource: Option<Name>,
    pub limit: Limit,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let resource = self.resource.as_ref().map(|name| format!(".{name}")).unwrap_or_default();
        let owner = self.queue.as_ref().map_or("the server".into(), |scope| scope_in_words(scope));
        write!(f, "{owner} has {}{resource} = {}", self.attribute, self.limit)
    }
}

/// No queue's name has a blank in it.
pub fn scope_of_qos(name: &str) -> Name {
    format!("qos {name}").into()
}

pub fn scope_in_words(scope: &str) -> String {
    if scope.contains(' ') { scope.into() } else { format!("queue {scope}") }
}
