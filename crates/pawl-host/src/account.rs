//! Accounts, from the system's user database.

use anyhow::Context;
use nix::unistd::{Gid, Group, Uid, User, getegid, geteuid, getgrouplist};
use pawl_model::Name;
use pawl_model::access::Identity;
use std::ffi::CString;
use std::path::PathBuf;

/// How long a daemon may go on using what it has looked up.
pub const FRESH: std::time::Duration = std::time::Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Account {
    pub name: String,
    pub uid: Uid,
    pub gid: Gid,
    pub home: PathBuf,
    pub shell: PathBuf,
}

impl From<User> for Account {
    fn from(user: User) -> Self {
        Self { name: user.name, uid: user.uid, gid: user.gid, home: user.dir, shell: user.shell }
    }
}

impl Account {
    /// Containers often run a process under a number with no entry; it may still run its own cluster.
    fn nameless_self() -> Self {
        let home = std::env::var_os("HOME").map_or("/".into(), PathBuf::from);
        Self { name: geteuid().to_string(), uid: geteuid(), gid: getegid(), home, shell: "/bin/sh".into() }
    }

    pub fn by_uid(uid: u32) -> anyhow::Result<Self> {
        let found = User::from_uid(uid.into()).with_context(|| format!("cannot look up uid {uid}"))?;
        let own = || (uid == geteuid().as_raw()).then(Self::nameless_self);
        found.map(Self::from).or_else(own).with_context(|| format!("no account has uid {uid}"))
    }

    pub fn by_name(name: &str) -> anyhow::Result<Self> {
        let found = User::from_name(name).with_context(|| format!("cannot look up the account {name}"))?;
        let own = || Some(Self::nameless_self()).filter(|own| own.name == name);
        found.map(Self::from).or_else(own).with_context(|| format!("there is no account named {name}"))
    }

    /// The groups of a fresh login, its own first.
    pub fn groups(&self) -> anyhow::Result<Vec<Gid>> {
        let all = getgrouplist(&CString::new(self.name.as_str())?, self.gid)
            .with_context(|| format!("cannot list the groups of {}", self.name))?;
        Ok([self.gid].into_iter().chain(all.into_iter().filter(|gid| *gid != self.gid)).collect())
    }

    /// Without its groups, which cost a search of the whole database.
    pub fn bare_identity(&self, host: &Name) -> Identity {
        Identity {
            user: self.name.as_str().into(),
            host: host.clone(),
            groups: Vec::new(),
            is_root: self.uid.is_root(),
        }
    }

    pub fn identity(&self, host: &Name) -> anyhow::Result<Identity> {
        let groups = self.groups()?.into_iter().map(|gid| group_name(gid).into()).collect();
        Ok(Identity { groups, ..self.bare_identity(host) })
    }
}

/// A group with no name goes by its number.
pub fn group_name(gid: Gid) -> String {
    Group::from_gid(gid).ok().flatten().map_or_else(|| gid.to_string(), |group| group.name)
}
