//! `mom_priv/config` and `pbs_environment`.

mod job_limit;
mod restrictions;
pub mod vnodes;

use pawl_host::home::Home;
use pawl_host::log::Retention;
use pawl_host::{legacy, trust};
use pawl_model::value::parse_flag;
use pawl_shepherd::config::{Mount, SiteConfig};
use std::path::PathBuf;
use std::time::Duration;

/// What TORQUE's `$node_check_interval` counts in.
pub const HEALTH_UNIT: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config {
    /// `$pbsserver`, then `$clienthost`: where a host that has not joined looks for its server.
    pub servers: Vec<String>,
    pub usecp: Vec<Mount>,
    pub retention: Retention,
    pub log_suffix: String,
    /// Kill the processes of ordinary accounts that have no job here.
    pub restricts_users: bool,
    pub last_system_uid: Option<u32>,
    pub exempt_users: Vec<String>,
    pub site: SiteConfig,
    pub health_period: Option<Duration>,
    pub checks_at_end: bool,
    /// Where jobs' folders are made.
    pub scratch: Option<PathBuf>,
    /// The lines that have no effect.
    pub unread: Vec<String>,
    /// Why each line that restricts or protects cannot take effect. While there is one, the node takes no new jobs.
    pub refused: Vec<String>,
}

impl Config {
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut config = Self::default();
        for path in paths {
            if let Err(error) = std::fs::read(path)
                && error.kind() != std::io::ErrorKind::NotFound
            {
                config.refused.push(format!("cannot read {}: {error}", path.display()));
            }
            for line in legacy::lines(path) {
                config.read_line(line);
            }
        }
        config
    }

    /// The variables that the home's `pbs_environment` gives to the jobs on this host. The error says why it is unsafe.
    pub fn read_environment(&mut self, home: &Home) -> Result<(), String> {
        let path = home.0.join(legacy::ENVIRONMENT);
        if !path.exists() {
            return Ok(());
        }
        trust::require_if_root(&path)?;
        let lines = legacy::lines(&path);
        let pairs = lines.iter().filter(|line| !line.contains('\0')).filter_map(|line| legacy::assignment(line));
        self.site.variables = pairs.filter(|(name, _)| !name.is_empty()).collect();
        Ok(())
    }

    fn read_line(&mut self, line: String) {
        let mut words: Vec<&str> = line.split_whitespace().collect();
        let Some(key) = words.first().map(|key| key.to_ascii_lowercase()) else { return };
        words[0] = &key;
        if self.apply(&words).is_some() {
            return;
        }
        match restrictions::why_refused(&words) {
            Some(why) => self.refused.push(format!("`{line}` cannot take effect: {why}")),
            None => self.unread.push(line),
        }
    }

    pub fn understands(words: &[&str]) -> bool {
        Self::default().apply(words).is_some()
    }

    fn apply(&mut self, words: &[&str]) -> Option<()> {
        match *words {
            ["$pbsserver", server] => self.servers.insert(0, server.into()),
            ["$clienthost", server] => self.servers.push(server.into()),
            ["$usecp", source, here] => {
                let (hosts, there) = source.split_once(':')?;
                self.usecp.push(Mount {
                    hosts: hosts.split(',').map(Into::into).collect(),
                    there: there.into(),
                    here: here.into(),
                });
            }
            ["$log_keep_days", days] => self.retention.keep_days = Some(days.parse().ok()?),
            ["$log_file_max_size", kilobytes] => self.retention.most_kilobytes = Some(kilobytes.parse().ok()?),
            ["$log_file_roll_depth", depth] => self.retention.depth = Some(depth.parse().ok()?),
            ["$log_file_suffix", suffix] if !suffix.contains('/') => {
                self.log_suffix = format!(".{}", suffix.replace("%h", &pawl_host::short_host_name()))
            }
            ["$restrict_user", flag] => self.restricts_users = parse_switch(flag)?,
            ["$restrict_user_maxsysid", uid] => self.last_system_uid = Some(uid.parse().ok()?),
            ["$restrict_user_exceptions", ref lists @ ..] => self.exempt_users.extend(
                lists.iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty()).map(String::from),
            ),
            // A vnode that is no longer defined always becomes stale.
            ["$vnodedef_additive", flag] if parse_switch(flag) == Some(false) => {}
            ["$tmpdir", folder] if folder.starts_with('/') => self.scratch = Some(folder.into()),
            ["$job_limit", name, value] => self.site.limits.push(job_limit::parse(name, value)?),
            ["$prologalarm", seconds] => self.site.alarm = Some(seconds.parse().ok()?),
            ["$node_check_script", path] => self.site.health_check = Some(path.into()),
            ["$node_check_interval", ref lists @ ..] => self.set_health_times(&lists.join(","))?,
            ["$checkpoint_script", path] => {
                self.site.checkpoint = Some(command(path, "%sid %jobid %login %group %path image %signal 1"))
            }
            ["$restart_script", path] => {
                self.site.restart = Some(command(path, "%sid %jobid %login %group %path image"))
            }
            ["$action", event, _seconds, path, ref arguments @ ..] => {
                let action = match event {
                    "checkpoint" => &mut self.site.checkpoint,
                    "checkpoint_abort" => &mut self.site.checkpoint_and_stop,
                    "restart" => &mut self.site.restart,
                    _ => return None,
                };
                *action = Some(command(path.strip_prefix('!')?, &arguments.join(" ")));
            }
            _ => return None,
        }
        Some(())
    }

    /// A count of periods or, with `s`, of seconds; `jobstart`; `jobend`. With a count of zero the clock starts no check.
    fn set_health_times(&mut self, list: &str) -> Option<()> {
        self.health_period = Some(Duration::MAX);
        for item in list.split(',').filter(|item| !item.is_empty()) {
            match (item, item.strip_suffix('s')) {
                ("jobstart", _) => self.site.checks_at_start = true,
                ("jobend", _) => self.checks_at_end = true,
                ("0", _) => {}
                (_, Some(seconds)) => self.health_period = Some(Duration::from_secs(seconds.parse().ok()?)),
                (count, None) => self.health_period = Some(HEALTH_UNIT.checked_mul(count.parse().ok()?)?),
            }
        }
        Some(())
    }
}

/// This file takes `on` and `off` besides the words that `qmgr` takes.
fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" => Some(true),
        "off" => Some(false),
        other => parse_flag(other),
    }
}

fn command(program: &str, arguments: &str) -> Vec<String> {
    [program].into_iter().chain(arguments.split_whitespace()).map(String::from).collect()
}
