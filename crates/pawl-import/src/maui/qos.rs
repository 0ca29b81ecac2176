//! Who may use each of Maui's QoS. It takes the whole file to tell, since a QoS is closed unless some line gives it.

use super::credentials::{Credential, terms};
use super::entry;
use crate::{ConfigLine, Mapping, carried_over, set};
use pawl_model::id::is_object_name;
use std::collections::{BTreeMap, BTreeSet};

/// Each kind of credential, with the access list that names its members.
const LISTS: [(&str, &str); 4] =
    [("USER", "acl_users"), ("GROUP", "acl_groups"), ("ACCOUNT", "acl_accounts"), ("CLASS", "acl_queues")];

pub fn names(list: &str) -> Result<Vec<&str>, String> {
    let names = Vec::from_iter(list.split([':', ',']).map(|name| name.trim_matches(['&', '^'])));
    if names.iter().all(|name| is_object_name(name)) {
        Ok(names)
    } else {
        Err(format!("{list} is not a list of names"))
    }
}

#[derive(Default)]
pub struct Access {
    all: BTreeSet<String>,
    /// What `QLIST` and `QDEF` give, by kind and member. The member is None for `DEFAULT`.
    given: BTreeMap<(String, Option<String>), BTreeSet<String>>,
    /// Those of `SYSCFG`, and the server's default, without which no job would get in.
    open: BTreeSet<String>,
    /// The kinds whose `DEFAULT` has a `QDEF`.
    with_default: BTreeSet<String>,
}

impl Access {
    /// Lines that cannot be read are passed over here, and reported in their turn.
    pub fn of(lines: &[ConfigLine]) -> Self {
        let mut access = Self::default();
        for (parameter, index, text) in lines.iter().filter_map(entry) {
            let Ok(Some(credential)) = Credential::new(&parameter, index) else { continue };
            if credential.kind == "QOS" && !credential.is_default() {
                access.all.insert(credential.name.into());
            }
            for (key, value) in terms(text).unwrap_or_default() {
                let key = key.to_ascii_uppercase();
                if key == "QLIST" || key == "QDEF" {
                    access.give(&credential, &value, key == "QDEF");
                }
            }
        }
        access
    }

    fn give(&mut self, to: &Credential, list: &str, as_default: bool) {
        let listed = Vec::from_iter(names(list).unwrap_or_default().into_iter().map(String::from));
        let is_for_every_job = as_default && to.is_default() && to.kind != "ACCOUNT";
        if is_for_every_job {
            self.with_default.insert(to.kind.into());
        }
        if is_for_every_job || to.kind == "SYS" {
            self.open.extend(listed.clone());
        }
        self.all.extend(listed.clone());
        let member = (!to.is_default()).then(|| to.name.to_owned());
        self.given.entry((to.kind.into(), member)).or_default().extend(listed);
    }

    /// Whether every job gets its QoS from a kind that Maui asks before this one.
    pub fn has_default_before(&self, kind: &str) -> bool {
        ["USER", "GROUP", "CLASS"].iter().take_while(|own| **own != kind).any(|own| self.with_default.contains(*own))
    }

    /// A member with a list of its own does not get that of `DEFAULT`.
    fn list(&self, qos: &str, kind: &str) -> Vec<String> {
        let is_for_others = self.given.get(&(kind.to_owned(), None)).is_some_and(|given| given.contains(qos));
        let mut entries = Vec::from_iter(is_for_others.then(|| "+".to_owned()));
        for ((_, member), given) in self.given.iter().filter(|((own, _), _)| own == kind) {
            match member {
                Some(member) if is_for_others && !given.contains(qos) => entries.push(format!("-{member}")),
                Some(member) if !is_for_others && given.contains(qos) => entries.push(member.clone()),
                _ => {}
            }
        }
        entries
    }

    fn mapping(&self, qos: &str) -> Mapping {
        let mut lists = LISTS.map(|(kind, attribute)| (attribute, self.list(qos, kind)));
        if self.open.contains(qos) {
            lists[0].1 = vec!["+".into()];
        } else if lists.iter().all(|(_, entries)| entries.is_empty()) {
            lists[0].1 = vec!["-".into()];
        }
        let mut directives = vec![format!("create qos {qos}")];
        for (attribute, entries) in lists.iter().filter(|(_, entries)| !entries.is_empty()) {
            directives.extend(set(&format!("qos {qos} {attribute} ="), entries.join(",")).qmgr);
        }
        carried_over(directives)
    }

    pub fn implied(&self) -> Vec<(String, Mapping)> {
        let rule = |qos: &String| (format!("Maui opens QoS {qos} only by a QLIST or a QDEF"), self.mapping(qos));
        self.all.iter().map(rule).collect()
    }
}
