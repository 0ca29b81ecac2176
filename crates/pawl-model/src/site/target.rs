//! `fairshare_targets`: the part of all usage that a user, a group or an account should have.

use crate::Name;
use crate::attribute::{SchedulerKey, Settings};
use crate::fault::Fault;
use crate::value::Entity;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bound {
    Both,
    /// Only usage below it counts.
    Floor,
    /// Only usage above it counts.
    Ceiling,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    /// Of all usage.
    pub fraction: f64,
    bound: Bound,
}

impl Target {
    /// How far a fraction of all usage is below the target: from -1 to 1.
    pub fn shortfall(self, used: f64) -> f64 {
        let difference = self.fraction - used.clamp(0.0, 1.0);
        match self.bound {
            Bound::Both => difference,
            Bound::Floor => difference.max(0.0),
            Bound::Ceiling => difference.min(0.0),
        }
    }
}

/// With no name for the target of all members that are not named.
#[derive(Debug, Default, PartialEq)]
pub struct Targets(BTreeMap<(Entity, Option<Name>), Target>);

/// `[u:anna=10]`, `[g:lab=25+]` or `[a:PBS_GENERIC=5-]`
fn parse(entry: &str) -> Option<((Entity, Option<Name>), Target)> {
    let (letter, rest) = entry.trim().strip_prefix('[')?.strip_suffix(']')?.split_once(':')?;
    let (name, value) = rest.split_once('=').filter(|(name, _)| !name.is_empty())?;
    let entity = match letter {
        "u" => Entity::User,
        "g" => Entity::Group,
        "a" => Entity::Account,
        _ => return None,
    };
    let (percent, bound) = match (value.strip_suffix('+'), value.strip_suffix('-')) {
        (Some(percent), _) => (percent, Bound::Floor),
        (_, Some(percent)) => (percent, Bound::Ceiling),
        _ => (value, Bound::Both),
    };
    let percent = percent.parse::<f64>().ok().filter(|percent| (0.0..=100.0).contains(percent))?;
    let member = (name != "PBS_GENERIC").then(|| Name::from(name));
    Some(((entity, member), Target { fraction: percent / 100.0, bound }))
}

impl Targets {
    pub const ENTITIES: [Entity; 3] = [Entity::User, Entity::Group, Entity::Account];

    /// Of two entries for one member, the later holds.
    pub fn of(scheduler: &Settings) -> Result<Self, Fault> {
        let mut targets = BTreeMap::new();
        for entry in scheduler.get(SchedulerKey::FAIRSHARE_TARGETS) {
            let expected = "percentages such as [u:anna=10],[g:lab=25+],[a:PBS_GENERIC=5-]";
            let (member, target) =
                parse(entry).ok_or_else(|| Fault::bad_value(SchedulerKey::FAIRSHARE_TARGETS.name, entry, expected))?;
            targets.insert(member, target);
        }
        Ok(Self(targets))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A job that names no account has no target for one.
    pub fn get(&self, entity: Entity, member: &Name) -> Option<Target> {
        if member.is_empty() {
            return None;
        }
        self.0.get(&(entity, Some(member.clone()))).or_else(|| self.0.get(&(entity, None))).copied()
    }
}
