//! Becoming the job's owner. Nothing that a user named is touched before this.

use anyhow::{Context, ensure};
use nix::unistd::{self, Gid, Uid};
use pawl_host::account::{Account, group_name};
use pawl_model::message::Launch;
use std::path::Path;

#[derive(Clone)]
pub struct Owner {
    pub account: Account,
    pub group: Gid,
    groups: Vec<Gid>,
}

impl Owner {
    /// With its login group unless another is named. Only a job of root's may turn out to have uid 0.
    pub fn named(user: &str, group: Option<&str>, is_root: bool) -> anyhow::Result<Self> {
        let account = Account::by_name(user)?;
        ensure!(
            is_root || !account.uid.is_root(),
            "the account {user} is root on this host, and was not where the job came from"
        );
        let groups = account.groups()?;
        let found = groups.iter().copied().find(|gid| group.is_none_or(|name| group_name(*gid) == name));
        let group =
            found.with_context(|| format!("{user} is not a member of the group {}", group.unwrap_or_default()))?;
        Ok(Self { account, group, groups })
    }

    pub fn of(launch: &Launch) -> anyhow::Result<Self> {
        Self::named(&launch.user, Some(&launch.group), launch.is_root)
    }

    /// Sites lock an account by giving it a shell that refuses every login. A job's `-S` does not get around that.
    pub fn require_login_shell(&self) -> anyhow::Result<()> {
        let shell = &self.account.shell;
        let refuses = |path: &Path| path.file_name().is_some_and(|name| name == "nologin" || name == "false");
        ensure!(
            !refuses(shell) && !shell.canonicalize().is_ok_and(|target| refuses(&target)),
            "the account {} may not run jobs: its login shell is {}",
            self.account.name,
            shell.display()
        );
        Ok(())
    }

    /// Whether this node would ever run a job as this owner.
    pub fn require_usable(&self) -> anyhow::Result<()> {
        self.require_login_shell()?;
        self.require_rights()
    }

    fn require_rights(&self) -> anyhow::Result<()> {
        if !unistd::geteuid().is_root() {
            ensure!(
                unistd::geteuid() == self.account.uid,
                "an agent that is not root runs only its own account's jobs"
            );
            ensure!(self.group == self.account.gid, "an agent that is not root cannot change a job's group");
        }
        Ok(())
    }

    /// The one place where privilege is dropped: groups, group, user, and then proof that it held.
    pub fn become_owner(&self) -> anyhow::Result<()> {
        let uid = self.account.uid;
        let gid = self.group;
        if !unistd::geteuid().is_root() {
            return self.require_rights();
        }
        unistd::setgroups(&self.groups).context("cannot set the job's groups")?;
        unistd::setresgid(gid, gid, gid).context("cannot set the job's group")?;
        unistd::setresuid(uid, uid, uid).context("cannot become the job's owner")?;
        let uids = unistd::getresuid()?;
        let gids = unistd::getresgid()?;
        ensure!([uids.real, uids.effective, uids.saved] == [uid; 3], "the change of user did not hold");
        ensure!([gids.real, gids.effective, gids.saved] == [gid; 3], "the change of group did not hold");
        ensure!(uid.is_root() || unistd::setuid(Uid::from_raw(0)).is_err(), "root's rights were not given up");
        Ok(())
    }
}
