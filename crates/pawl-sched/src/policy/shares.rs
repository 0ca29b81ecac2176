//! `fairshare_entity` and `fairshare_shares`: the levels of the fair share tree, and each member's shares.

use pawl_model::Name;
use pawl_model::attribute::{SchedulerKey, Settings};
use pawl_model::fault::Fault;
use pawl_model::site::Targets;
use pawl_model::value::{Entity, Limit};
use std::collections::BTreeMap;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct ShareRules {
    /// From the top down.
    pub levels: Vec<Entity>,
    /// With no name for those of all members that are not named.
    given: BTreeMap<(Entity, Option<Name>), u64>,
    pub targets: Targets,
}

fn levels(settings: &Settings) -> Result<Vec<Entity>, Fault> {
    let mut levels = Vec::new();
    for word in settings.get(SchedulerKey::FAIRSHARE_ENTITY).iter().flat_map(|words| words.split(':')) {
        let entity = match word.to_ascii_lowercase().as_str() {
            "user" | "euser" => Some(Entity::User),
            "group" | "egroup" => Some(Entity::Group),
            "account" | "account_name" => Some(Entity::Account),
            "project" => Some(Entity::Project),
            _ => None,
        };
        let bad = || {
            Fault::bad_value(
                SchedulerKey::FAIRSHARE_ENTITY.name,
                word,
                "some of account, project, group and user, each once, from the top down",
            )
        };
        levels.push(entity.filter(|entity| !levels.contains(entity)).ok_or_else(bad)?);
    }
    Ok(if levels.is_empty() { vec![Entity::User] } else { levels })
}

impl ShareRules {
    pub fn of(settings: &Settings) -> Result<Self, Fault> {
        let entry = |limit: &Limit| ((limit.entity, limit.name.clone()), limit.most.amount().unwrap_or(0));
        let given = settings.get(SchedulerKey::FAIRSHARE_SHARES).iter().map(entry).collect();
        Ok(Self { levels: levels(settings)?, given, targets: Targets::of(settings)? })
    }

    pub fn shares(&self, level: usize, member: &Name) -> u64 {
        let given = |name| self.given.get(&(self.levels[level], name)).copied();
        given(Some(member.clone())).or_else(|| given(None)).unwrap_or(1)
    }

    /// The members of the top level that are given shares by name.
    pub fn named_at_top(&self) -> impl Iterator<Item = &Name> {
        let at_top = self.given.keys().filter(|(entity, _)| Some(entity) == self.levels.first());
        at_top.filter_map(|(_, name)| name.as_ref())
    }
}
