//! `mom_priv/config`.

use pawl_host::legacy;
use pawl_host::log::Retention;
use pawl_model::value::parse_flag;
use pawl_shepherd::record::Mount;
use std::path::PathBuf;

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
    /// The lines that have no effect.
    pub unread: Vec<String>,
}

impl Config {
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut config = Self::default();
        for line in paths.iter().flat_map(|path| legacy::lines(path)) {
            if config.apply(&line.split_whitespace().collect::<Vec<_>>()).is_none() {
                config.unread.push(line);
            }
        }
        config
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
            ["$restrict_user", flag] => self.restricts_users = parse_flag(flag)?,
            ["$restrict_user_maxsysid", uid] => self.last_system_uid = Some(uid.parse().ok()?),
            ["$restrict_user_exceptions", ref lists @ ..] => self.exempt_users.extend(
                lists.iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty()).map(String::from),
            ),
            _ => return None,
        }
        Some(())
    }
}
