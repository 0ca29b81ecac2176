//! The attributes that have been set on one object, and edits to them.

use crate::attribute::key::{self, ValueType};
use crate::attribute::{Attribute, AttributeKey, Catalog, JobKey, Object, QueueKey, Resource, canonical};
use crate::fault::{Cause, Fault};
use crate::value::{Kind, Limit, Pairs, Resources, Value};
use crate::{Name, bounds};
use serde::{Deserialize, Serialize};

/// One change to one attribute, with its value still as typed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub attribute: String,
    pub resource: Option<String>,
    pub operation: Operation,
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Set,
    Add,
    Remove,
    Unset,
}

impl Edit {
    /// `name` is an attribute, or `attribute.resource`.
    pub fn new(name: &str, operation: Operation, value: impl Into<String>) -> Self {
        let (attribute, resource) =
            name.split_once('.').map_or((name, None), |(list, resource)| (list, Some(resource.into())));
        Self { attribute: attribute.into(), resource, operation, value: value.into() }
    }

    pub fn set(name: &str, value: impl Into<String>) -> Self {
        Self::new(name, Operation::Set, value)
    }

    pub fn unset(name: &str) -> Self {
        Self::new(name, Operation::Unset, "")
    }

    pub fn name(&self) -> String {
        match &self.resource {
            Some(resource) => format!("{}.{resource}", self.attribute),
            None => self.attribute.clone(),
        }
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.attribute.len() + self.value.len() + self.resource.as_ref().map_or(0, String::len)
    }

    pub fn is_of<T>(&self, key: AttributeKey<T>) -> bool {
        self.attribute.eq_ignore_ascii_case(key.name)
    }

    pub fn is_of_resource(&self, resource: Resource) -> bool {
        self.resource.as_deref() == Some(resource.name())
    }

    pub fn check_bounds(edits: &[Self]) -> Result<(), Fault> {
        bounds::check("the number of attributes", edits.len(), bounds::EDITS)?;
        bounds::check("the size of the attributes in bytes", edits.iter().map(Self::size).sum(), bounds::VALUE_BYTES)
    }
}

/// Keys are the table's own names.
#[derive(Clone, Debug, Default, Eq)]
pub struct Settings {
    /// What other objects may have too. No name is in both.
    common: Pairs<&'static str>,
    own: Pairs<&'static str>,
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        self.iter().count() == other.iter().count()
            && self.iter().all(|(name, value)| other.by_name(name) == Some(value))
    }
}

impl Serialize for Settings {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.common.iter().chain(self.own.iter()))
    }
}

/// Reads as the table's own copy of a name, with no allocation. A later version's attribute reads as None.
struct Key(Option<&'static str>);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Self(None))
    }
}

impl serde::de::Visitor<'_> for Key {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the name of an attribute")
    }

    fn visit_str<E: serde::de::Error>(self, name: &str) -> Result<Self, E> {
        Ok(Self(canonical(name)))
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pairs = Vec::deserialize(deserializer)?;
        let own = pairs.into_iter().filter_map(|(Key(name), value)| Some((name?, value))).collect();
        Ok(Self { own, common: Pairs::NONE })
    }
}

impl Settings {
    pub fn get<T: ValueType>(&self, key: AttributeKey<T>) -> T::Read<'_> {
        T::read(self.value(key))
    }

    pub fn is_on(&self, key: AttributeKey<key::Flag>) -> bool {
        self.get(key) == Some(true)
    }

    pub fn has<T>(&self, key: AttributeKey<T>) -> bool {
        self.value(key).is_some()
    }

    pub fn value<T>(&self, key: AttributeKey<T>) -> Option<&Value> {
        self.by_name(key.name)
    }

    pub fn set<T: ValueType>(&mut self, key: AttributeKey<T>, given: T::Given) {
        self.set_by_name(key.name, T::write(given));
    }

    pub fn remove<T>(&mut self, key: AttributeKey<T>) -> Option<Value> {
        self.remove_by_name(key.name)
    }

    /// For code that goes through a whole table, as printing does.
    pub fn by_name(&self, name: &str) -> Option<&Value> {
        self.own.get(name).or_else(|| self.common.get(name))
    }

    pub fn set_by_name(&mut self, name: &'static str, value: Value) {
        self.common.remove(name);
        self.own.set(name, value);
    }

    fn remove_by_name(&mut self, name: &str) -> Option<Value> {
        self.own.remove(name).or_else(|| self.common.remove(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.common.iter().chain(self.own.iter()).map(|(name, value)| (*name, value))
    }

    pub(crate) fn resources_mut(&mut self, key: AttributeKey<key::Resources>) -> Option<&mut Resources> {
        self.own.iter_mut().find_map(|(own, value)| match value {
            Value::Resources(resources) if *own == key.name => Some(resources),
            _ => None,
        })
    }

    pub(crate) fn share(
        &mut self,
        is_own: impl Fn(&str, &Value) -> bool,
        share: impl FnOnce(&mut Pairs<&'static str>),
    ) {
        if self.common.is_empty() && self.own.iter().all(|(name, value)| is_own(name, value)) {
            return;
        }
        let part = |wanted| {
            self.iter()
                .filter(|(name, value)| is_own(name, value) == wanted)
                .map(|(name, value)| (name, value.clone()))
                .collect()
        };
        *self = Self { common: part(false), own: part(true) };
        share(&mut self.common);
    }

    fn resources_by_name(&self, name: &str) -> &Resources {
        key::Resources::read(self.by_name(name))
    }

    /// The bytes of text in its values.
    pub fn size(&self) -> u64 {
        self.iter().map(|(_, value)| value.text_size()).sum()
    }

    pub fn hide_resources(&mut self, hidden: &[Name]) {
        for (name, value) in self.clone().iter() {
            if let Value::Resources(resources) = value {
                let mut visible = resources.clone();
                visible.hide(hidden);
                self.set_by_name(name, Value::Resources(visible));
            }
        }
    }

    /// These settings without any value for a resource, or None if they have none.
    pub fn without_resource(&self, resource: &str) -> Option<Self> {
        let mut rest = self.clone();
        for (name, _) in self.iter().filter(|(name, _)| self.resources_by_name(name).has(resource)) {
            let mut others = self.resources_by_name(name).clone();
            others.remove(resource);
            if others.is_empty() {
                rest.remove_by_name(name);
            } else {
                rest.set_by_name(name, Value::Resources(others));
            }
        }
        (rest != *self).then_some(rest)
    }

    /// These settings of an object after all the edits.
    pub fn edited(&self, object: Object, edits: &[Edit], catalog: &Catalog) -> Result<Self, Fault> {
        let mut settings = self.clone();
        for edit in edits {
            settings.apply(object.attribute(&edit.attribute)?, edit, catalog)?;
        }
        Ok(settings)
    }

    /// Applies an edit of `attribute`, or changes nothing.
    pub fn apply(&mut self, attribute: &'static Attribute, edit: &Edit, catalog: &Catalog) -> Result<(), Fault> {
        let name = attribute.name;
        let kind = attribute.kind;
        let new = match &edit.resource {
            None if edit.operation == Operation::Unset => None,
            None if matches!(kind, Kind::Limits | Kind::Shares | Kind::Priorities) => {
                edited(self.by_name(name), edit, kind.parse(&limits_of(edit)))
                    .map_err(|()| kind.refusal(name, &edit.value))?
            }
            None => edited(self.by_name(name), edit, kind.parse(&edit.value))
                .map_err(|()| kind.refusal(name, &edit.value))?,
            Some(_) if !kind.is_per_resource() => {
                return Err(Fault::bad_value(name, &edit.name(), "no resource after its name"));
            }
            Some(resource) => {
                let mut resources = self.resources_by_name(name).clone();
                edit_resource(&mut resources, attribute, resource, edit, catalog)?;
                (!resources.is_empty()).then_some(Value::Resources(resources))
            }
        };
        if let Some(value) = new {
            self.set_by_name(name, value);
        } else {
            self.remove_by_name(name);
        }
        Ok(())
    }
}

fn edit_resource(
    resources: &mut Resources,
    attribute: &Attribute,
    resource: &str,
    edit: &Edit,
    catalog: &Catalog,
) -> Result<(), Fault> {
    let kind = catalog.kind(attribute.name, resource)?;
    if attribute.is(QueueKey::DEFAULT_CHUNK)
        && edit.operation != Operation::Unset
        && !catalog.role(resource).is_in_chunk()
    {
        let hint = format!("{resource} belongs to the whole job; set resources_default.{resource}");
        return Err(Fault::new(Cause::BesideSelect, hint).about(resource));
    }
    let (parsed, expected) = match attribute.kind {
        Kind::ResourceLimits => (Limit::parse_list(&limits_of(edit), kind).map(Value::Limits), attribute.kind),
        Kind::ResourceCommands => (Kind::Text.parse(&edit.value), attribute.kind),
        // Only one chunk or node is held to a number of slots; a whole queue is not.
        _ if matches!(kind, Kind::Between(0, _))
            && !attribute.is(JobKey::RESOURCE_LIST)
            && !attribute.is(QueueKey::DEFAULT_CHUNK) =>
        {
            (Kind::Count.parse(&edit.value), Kind::Count)
        }
        _ => (kind.parse(&edit.value), kind),
    };
    let bad = |()| expected.refusal(resource, &edit.value).about(format!("{}.{resource}", attribute.name));
    if let Some(value) = edited(resources.get(resource), edit, parsed).map_err(bad)? {
        resources.set(resource, value);
    } else {
        resources.remove(resource);
    }
    Ok(())
}

/// A limit is removed by whom it is for, so `-=` may leave its amount out.
fn limits_of(edit: &Edit) -> String {
    let complete = |item: &str| match item.trim_end().strip_suffix(']') {
        Some(open) if edit.operation == Operation::Remove && !open.contains('=') => format!("{open}=0]"),
        _ => item.to_owned(),
    };
    Vec::from_iter(edit.value.split(',').map(complete)).join(",")
}

/// The value after an edit; None leaves the attribute unset.
fn edited(old: Option<&Value>, edit: &Edit, given: Option<Value>) -> Result<Option<Value>, ()> {
    let adding = match edit.operation {
        Operation::Unset => return Ok(None),
        Operation::Set => return merged(None, given.ok_or(())?, true),
        Operation::Add => true,
        Operation::Remove => false,
    };
    merged(old, given.ok_or(())?, adding)
}

fn merged(old: Option<&Value>, given: Value, adding: bool) -> Result<Option<Value>, ()> {
    Ok(match (old, given) {
        (old, Value::List(given)) => {
            let old = if let Some(Value::List(items)) = old { items.as_slice() } else { &[] };
            let mut seen: std::collections::HashSet<&Name> =
                if adding { Default::default() } else { given.iter().collect() };
            let items: Vec<Name> = old.iter().chain(&given).filter(|item| seen.insert(item)).cloned().collect();
            (!items.is_empty()).then_some(Value::List(items))
        }
        (old, Value::Limits(given)) => {
            let mut limits = if let Some(Value::Limits(limits)) = old { limits.to_vec() } else { Vec::new() };
            for limit in given {
                limits.retain(|known| !known.is_for_same(&limit));
                if adding {
                    limits.push(limit);
                }
            }
            (!limits.is_empty()).then(|| Value::Limits(limits.into()))
        }
        (None, given) => adding.then_some(given),
        (Some(Value::Flag(old)), Value::Flag(given)) => {
            Some(Value::Flag(if adding { *old || given } else { *old && !given }))
        }
        (Some(Value::Text(old)), Value::Text(given)) => {
            let text = if adding { format!("{old}{given}") } else { old.replacen(&*given, "", 1) };
            (!text.is_empty()).then(|| Value::text(text))
        }
        (Some(old), given) => {
            let before = old.amount().ok_or(())?;
            let change = given.amount().ok_or(())?;
            Some(
                old.with_amount(
                    if adding { before.checked_add(change) } else { before.checked_sub(change) }.ok_or(())?,
                ),
            )
        }
    })
}
