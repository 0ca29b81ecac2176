//! `torque.cfg`, in which a host sets up its `qsub`.

use super::{script, words};
use pawl_model::job::{CHECKPOINT_FORMS, CheckpointPolicy};
use pawl_model::value::parse_flag;
use std::collections::HashSet;
use std::fmt;

/// For how long every command tries a server that is restarting.
const RETRY_SECONDS: u64 = 30;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct TorqueCfg {
    pub submit_filter: Option<String>,
    pub xauth: Option<String>,
    pub sleep_seconds: u64,
    /// Options of `qsub`, each with a blank after it. All that are given elsewhere win over them.
    pub default_options: String,
    pub sends_uid: bool,
    pub sends_group: bool,
    /// The folder of `-d` or `-w` need not exist on this host.
    pub takes_any_folder: bool,
    pub refusals: Vec<RefusedLine>,
}

/// A line that has no effect.
#[derive(Debug, PartialEq, Eq)]
pub struct RefusedLine {
    pub number: usize,
    pub parameter: String,
    pub why: String,
}

impl fmt::Display for RefusedLine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {:.80} is refused: {}", self.number, self.parameter, self.why)
    }
}

impl TorqueCfg {
    /// Fails only where the site's filter might otherwise be passed over.
    pub fn parse(contents: Vec<u8>) -> Result<Self, String> {
        let contents =
            script::clean(contents, &mut Vec::new()).map_err(|_| "it is saved as UTF-16; save it as UTF-8")?;
        let mut config = Self::default();
        let mut seen = HashSet::new();
        let is_separator = |c: char| c.is_whitespace() || c == '=';
        for (line, number) in String::from_utf8_lossy(&contents).lines().map(str::trim).zip(1usize..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (name, rest) = line.split_once(is_separator).unwrap_or((line, ""));
            let name = name.to_ascii_uppercase();
            if !seen.insert(name.clone()) {
                config.refusals.push(RefusedLine { number, parameter: name, why: "an earlier line gives it".into() });
                continue;
            }
            let applied = words::split(rest.trim_start_matches(is_separator), true)
                .and_then(|words| config.set(&name, words.first().map_or("", String::as_str)));
            if let Err(why) = applied {
                let refusal = RefusedLine { number, parameter: name, why };
                if refusal.parameter == "SUBMITFILTER" {
                    return Err(refusal.to_string());
                }
                config.refusals.push(refusal);
            }
        }
        Ok(config)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let flag = || parse_flag(value).ok_or("expected true or false");
        let seconds = || value.parse::<u64>().map_err(|_| "expected a number of seconds");
        match name {
            "SUBMITFILTER" | "XAUTHPATH" if value.is_empty() => return Err("expected the path of a program".into()),
            "SUBMITFILTER" => self.submit_filter = Some(value.into()),
            "XAUTHPATH" => self.xauth = Some(value.into()),
            "QSUBSLEEP" => self.sleep_seconds = seconds()?,
            "DEFAULTCKPT" => {
                CheckpointPolicy::parse(value).ok_or_else(|| format!("expected {CHECKPOINT_FORMS}"))?;
                self.default_options += &format!("-c {value} ");
            }
            "RERUNNABLEBYDEFAULT" => self.default_options += if flag()? { "" } else { "-r n " },
            "FAULT_TOLERANT_BY_DEFAULT" => {
                self.default_options += if flag()? { "-W fault_tolerant=true " } else { "" };
            }
            "QSUBSENDUID" => self.sends_uid = parse_flag(value) != Some(false),
            "QSUBSENDGROUPLIST" => self.sends_group = parse_flag(value) != Some(false),
            "VALIDATEPATH" => self.takes_any_folder = !flag()?,
            "CLIENTRETRY" if seconds()? > RETRY_SECONDS => {
                return Err(format!("a server that is restarting is tried for {RETRY_SECONDS} seconds"));
            }
            // What these ask for always holds: the server checks a job's group, and `qsub -I` listens on no port.
            "CLIENTRETRY" | "VALIDATEGROUP" | "INTERACTIVE_PORT_RANGE" => {}
            "SERVERHOST" => return Err("PBS_HOME or PBS_DEFAULT chooses the server".into()),
            "QSUBHOST" | "HOST_NAME_SUFFIX" => {
                return Err("the server knows a host by the name that it joined with".into());
            }
            "TRQ_IFNAME" => return Err("the host's routes choose the interface".into()),
            _ => return Err("TORQUE has no such parameter".into()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<TorqueCfg, String> {
        TorqueCfg::parse(text.into())
    }

    #[test]
    fn the_file_is_read_however_it_was_saved() {
        for text in [
            "SUBMITFILTER /opt/filter",
            "\u{feff}SUBMITFILTER\t/opt/filter\r\n",
            "# the site's filter\r\rSUBMITFILTER=/opt/filter\r",
            "#SUBMITFILTER /opt/old\n  submitfilter = \"/opt/filter\"  # it's new\n",
        ] {
            let expected = TorqueCfg { submit_filter: Some("/opt/filter".into()), ..TorqueCfg::default() };
            assert_eq!(parse(text), Ok(expected), "{text:?}");
        }
    }

    #[test]
    fn a_filter_is_never_passed_over() {
        assert!(parse("SUBMITFILTER\n").is_err());
        assert!(parse("SUBMITFILTER \"/opt/filter\n").is_err());
        assert!(TorqueCfg::parse(b"\xff\xfeS\0".to_vec()).is_err());
    }

    #[test]
    fn each_line_without_effect_is_named() {
        let text = "CLIENTRETRY 10\nQSUBHOST a\nDEFAULTCKPT often\nQSUBSLEEP 1\nQSUBSLEEP 2\nQSUBNAP 1\n";
        let config = parse(text).unwrap();
        let lines = Vec::from_iter(config.refusals.iter().map(|refusal| refusal.number));
        assert_eq!(lines, [2, 3, 5, 6]);
        assert_eq!(config.sleep_seconds, 1);
        assert_eq!(config.default_options, "");
    }
}
