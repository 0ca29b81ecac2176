//! Who is asking, and the lists that say what they may do.

use crate::Name;
use crate::id::same_host;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rank {
    User,
    Operator,
    Manager,
}

impl Rank {
    /// Who has at least this rank, for a message.
    pub fn holders(self) -> &'static str {
        match self {
            Self::User => "a user",
            Self::Operator => "an operator or a manager",
            Self::Manager => "a manager",
        }
    }
}

/// An account on a host, as the kernel and the user database name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub user: Name,
    pub host: Name,
    /// The login group first.
    pub groups: Vec<Name>,
    pub is_root: bool,
}

impl Identity {
    pub fn is_in_group(&self, group: &str) -> bool {
        self.groups.iter().any(|own| **own == *group)
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}@{}", self.user, self.host)
    }
}

/// The first entry that matches decides: `-name` denies, `name` and `+name` allow.
/// A bare `+` or `-` matches everyone, after all other entries. With no match the answer is no.
fn allows(list: &[Name], matches: impl Fn(&str) -> bool) -> bool {
    let pattern = |entry: &'_ Name| entry.strip_prefix(['+', '-']).unwrap_or(entry).to_owned();
    let named = list.iter().find(|entry| matches(&pattern(entry)));
    named.or_else(|| list.iter().find(|entry| pattern(entry).is_empty())).is_some_and(|entry| !entry.starts_with('-'))
}

fn host_matches(pattern: &str, host: &str) -> bool {
    match pattern.split_once('*') {
        Some((head, tail)) => {
            let host = host.to_ascii_lowercase();
            host.strip_prefix(&head.to_ascii_lowercase()).is_some_and(|rest| rest.ends_with(&tail.to_ascii_lowercase()))
        }
        None => same_host(pattern, host),
    }
}

/// Entries are `USER` or `USER@HOST`, and a user's name may itself hold an `@`.
pub fn allows_user(list: &[Name], who: &Identity) -> bool {
    allows_user_among_hosts(list, who, |_| false)
}

/// The same, but an entry that ends in a host of the cluster never admits by a whole name. Otherwise root on any host
/// could make an account named `anna@head`, and have what a list gives to anna only there.
pub fn allows_user_among_hosts(list: &[Name], who: &Identity, is_host: impl Fn(&str) -> bool) -> bool {
    let is_denied = || list.iter().any(|entry| entry.strip_prefix('-') == Some(&who.user));
    allows(list, |pattern| {
        let Some((user, host)) = pattern.rsplit_once('@') else { return pattern == &*who.user || pattern == "*" };
        let is_whole_name = pattern == &*who.user && (is_denied() || !(host.contains('*') || is_host(host)));
        is_whole_name || ((user == &*who.user || user == "*") && host_matches(host, &who.host))
    })
}

/// The name in an entry `NAME[@HOST]`. If `is_known` says that the whole entry is a name, it has no host.
pub fn without_host(entry: &str, is_known: impl Fn(&str) -> bool) -> &str {
    entry.rsplit_once('@').filter(|_| !is_known(entry)).map_or(entry, |(name, _)| name)
}

pub fn allows_host(list: &[Name], host: &str) -> bool {
    allows(list, |pattern| host_matches(pattern, host))
}

pub fn allows_name(list: &[Name], name: &str) -> bool {
    allows(list, |pattern| pattern == name)
}

pub fn allows_group(list: &[Name], groups: &[Name]) -> bool {
    allows(list, |pattern| groups.iter().any(|group| **group == *pattern))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_entry_decides() {
        let anna = Identity { user: "anna".into(), host: "login1.example.org".into(), groups: vec![], is_root: false };
        for (list, expected) in [
            ("anna", true),
            ("bert", false),
            ("anna@login1", true),
            ("anna@*.example.org", true),
            ("anna@*.example.com", false),
            ("-anna,anna", false),
            ("+,-anna", false),
            ("+,-bert", true),
            ("*@login*", true),
        ] {
            let entries: Vec<Name> = list.split(',').map(Name::from).collect();
            assert_eq!(allows_user(&entries, &anna), expected, "{list}");
        }
    }

    #[test]
    fn a_name_may_hold_a_domain() {
        let allows = |entry: &str, user: &str| {
            let who = Identity { user: user.into(), host: "login".into(), ..Identity::default() };
            allows_user_among_hosts(&Vec::from_iter(entry.split(',').map(Name::from)), &who, |host| host == "head")
        };
        for entry in ["a@ad.example.org", "a@ad.example.org@login", "a@ad.example.org@*", "*", "*@login"] {
            assert!(allows(entry, "a@ad.example.org"), "{entry}");
        }
        for entry in ["a", "a@*", "a@ad.example.org@head", "a@other.example.org"] {
            assert!(!allows(entry, "a@ad.example.org"), "{entry}");
        }
        assert!(!allows("a@ad.example.org", "a") && !allows("a@head", "a@head") && !allows("a@h*", "a@h*"));
        assert!(allows("a@head@*", "a@head") && !allows("-a@head,*", "a@head"));
    }
}
