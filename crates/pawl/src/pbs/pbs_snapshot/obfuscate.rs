//! A copy of a snapshot without the site's names. Every word that is not known to be Pawl's own is replaced, so a new
//! attribute is hidden without being listed here. Tables cut names short and logs are free text, so neither is copied.

use super::bundle::{ACCOUNTING, Bundle, LOG, MAKER, OF_HOST};
use anyhow::Context;
use pawl_host::home::replace_file;
use pawl_model::attribute::{Object, Resource, canonical};
use pawl_model::value::Kind;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

/// Their lines are `NAME = VALUE`, or words.
const LISTINGS: [&str; 12] = [
    "pbs.conf",
    "mom_priv/config",
    "server_priv/resourcedef",
    "server/qstat_Bf.out",
    "server/qstat_Qf.out",
    "scheduler/qmgr_lsched.out",
    "hook/qmgr_lhook.out",
    "node/pbsnodes_va.out",
    "reservation/pbs_rstat_f.out",
    "job/qstat_f.out",
    "job/qstat_tf.out",
    "job/qstat_xf.out",
];
const WITHOUT_NAMES: [&str; 2] = ["ctime", "system/os_info"];

/// Attributes that are paths or free text.
const DROPPED: &str = "comment note Output_Path Error_Path jobdir init_work_dir Shell_Path_List Variable_List stagein \
    stageout mail_from mailer";
/// Attributes and accounting keys whose every word is a name, even a number or a word of Pawl's. So are access lists.
const NAMES: &str = "Job_Name Job_Owner euser egroup Account_Name project User_List group_list Reserve_Name \
    Reserve_Owner Authorized_Accounts managers operators acl_roots user group account jobname owner requestor name";
/// The words of Pawl's output, other than the names of attributes and resources and the values that the tables list.
const WORDS: &str = "Job Id Server Queue Sched Hook Resv ID PBS PBS_SERVER PBS_HOME True False true false Mon Tue Wed \
    Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Transit Queued Held Waiting Running Exiting Begun \
    Expired Active Idle Terminating idle default free busy job exclusive down offline unknown maintenance pack scatter \
    vscatter excl exclhost shared ppn linux nh nq nhq ab ae be abe eo oe uo us os uos RESV_CONFIRMED RESV_RUNNING \
    RESV_DEGRADED group account jobname owner requestor name start end duration session count array_indices \
    resource_assigned total_execution_slots unique_node_count recurrence_rrule timezone Interactive FREQ HOURLY DAILY \
    WEEKLY COUNT UNTIL INTERVAL BYDAY BYHOUR";
/// They stand where names do.
const PLACEHOLDERS: [&str; 4] = ["PBS_GENERIC", "PBS_ALL", "_pbs_project_default", "NULL"];

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn holds_names(key: &str) -> bool {
    is_among(NAMES, key) || ["_users", "_groups", "_hosts"].iter().any(|end| key.to_ascii_lowercase().ends_with(end))
}

/// A number, a size or a reservation's name.
fn is_numeric(word: &str) -> bool {
    let digits = word.strip_prefix(['R', 'S', 'M']).unwrap_or(word);
    let unit = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    unit.len() < digits.len() && (unit.is_empty() || is_among("b kb mb gb tb pb w kw mw gw tw pw", unit))
}

struct Obfuscator {
    /// The parts of the server's name, which is in every id, and the placeholders.
    kept: HashSet<String>,
    vocabulary: HashSet<&'static str>,
    aliases: BTreeMap<String, String>,
}

impl Obfuscator {
    fn new(server: &str) -> Self {
        let mut vocabulary: HashSet<&'static str> = WORDS.split_whitespace().collect();
        for attribute in Object::ALL.iter().flat_map(|object| object.attributes()) {
            if let Kind::OneOf(values) = attribute.kind {
                vocabulary.extend(values.iter().copied());
            }
        }
        let kept = server.split(|c| !is_letter(c)).chain(PLACEHOLDERS).map(String::from).collect();
        Self { kept, vocabulary, aliases: BTreeMap::new() }
    }

    fn is_pawls(&self, word: &str) -> bool {
        word.len() == 1
            || is_numeric(word)
            || self.vocabulary.contains(word)
            || canonical(word).is_some()
            || Resource::named(word).is_some()
    }

    /// The same word gets the same alias throughout.
    fn text(&mut self, text: &str, is_names: bool) -> String {
        let mut result = String::new();
        let mut rest = text;
        while let Some(start) = rest.find(is_letter) {
            result += &rest[..start];
            rest = &rest[start..];
            let dotted = rest.split(|c| !is_letter(c) && c != '.').next().unwrap_or(rest);
            let is_address = dotted.parse::<Ipv4Addr>().is_ok();
            let word = if is_address { dotted } else { rest.split(|c| !is_letter(c)).next().unwrap_or(rest) };
            let is_limited = ["[u:", "[g:", "[p:", "[a:"].iter().any(|entity| result.ends_with(entity));
            let is_name = is_names || is_address || is_limited;
            if self.kept.contains(word) || (!is_name && self.is_pawls(word)) {
                result += word;
            } else {
                let number = self.aliases.len() + 1;
                result += self.aliases.entry(word.into()).or_insert_with(|| format!("anon{number}")).as_str();
            }
            rest = &rest[word.len()..];
        }
        result + rest
    }

    /// None for an attribute that is dropped.
    fn pair(&mut self, key: &str, sign: &str, value: &str) -> Option<String> {
        if is_among(DROPPED, key.trim()) {
            return None;
        }
        Some(format!("{}{sign}{}", self.text(key, false), self.text(value, holds_names(key.trim()))))
    }

    fn listing_line(&mut self, line: &str) -> Option<String> {
        if let Some((key, value)) = line.split_once(" = ") {
            return self.pair(key, " = ", value);
        }
        // A directive of `mom_priv/config` keeps its name.
        match line.split_once(' ').filter(|_| line.starts_with('$')) {
            Some((directive, rest)) => Some(format!("{directive} {}", self.text(rest, false))),
            None => Some(self.text(line, false)),
        }
    }

    /// None for a damaged record, in which a name could stand anywhere.
    fn accounting_record(&mut self, line: &str) -> Option<String> {
        let fields = Vec::from_iter(line.splitn(4, ';'));
        let [stamp, kind, id, pairs] = fields[..] else { return None };
        let pairs: Vec<(&str, &str)> =
            pairs.split_whitespace().map(|pair| pair.split_once('=')).collect::<Option<_>>()?;
        let start = self.text(&format!("{stamp};{kind};{id};"), false);
        let pairs = Vec::from_iter(pairs.into_iter().filter_map(|(key, value)| self.pair(key, "=", value)));
        Some(start + &pairs.join(" "))
    }

    fn copy(&mut self, from: &Path, name: &str, target: &Path) -> anyhow::Result<()> {
        anyhow::ensure!(is_plain(&from.join(LOG)), "{} has no {LOG} of its own", from.display());
        let parent = target.with_file_name("");
        let mut bundle = Bundle::new(&parent)?;
        bundle.log = fs::read_to_string(from.join(LOG))?;
        for file in WITHOUT_NAMES.into_iter().filter(|file| is_plain(&from.join(file))) {
            bundle.copy(file, File::open(from.join(file))?, |line| Some(line.into()))?;
        }
        for file in LISTINGS.into_iter().filter(|file| is_plain(&from.join(file))) {
            bundle.copy(file, File::open(from.join(file))?, |line| self.listing_line(line))?;
        }
        for day in files_in(&from.join(ACCOUNTING)) {
            let file = format!("{ACCOUNTING}/{day}");
            bundle.copy(&file, File::open(from.join(&file))?, |line| self.accounting_record(line))?;
        }
        for file in files_in(from).into_iter().filter(|file| file.ends_with(OF_HOST)) {
            let (_unpacked, folder) = Bundle::unpack(&from.join(&file), &parent)?;
            self.copy(&folder, name, &bundle.path(&file))?;
        }
        bundle.pack(name, target)
    }
}

/// A link in a snapshot is not followed.
fn is_plain(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

fn files_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| is_plain(&entry.path()));
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// `from` is a snapshot's folder or its archive. The map of the aliases stays outside the new archive.
pub fn pack(from: &Path, name: &str, target: &Path, map: Option<PathBuf>) -> anyhow::Result<()> {
    let unpacked = if from.is_dir() { None } else { Some(Bundle::unpack(from, &target.with_file_name(""))?) };
    let folder = unpacked.as_ref().map_or(from, |(_, folder)| folder.as_path());
    let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap_or_default();
    anyhow::ensure!(read(LOG).starts_with(MAKER), "{} is not a snapshot of Pawl", from.display());
    let settings = read("pbs.conf");
    let server = settings.lines().find_map(|line| line.strip_prefix("PBS_SERVER=")).unwrap_or_default();
    let mut obfuscator = Obfuscator::new(server);
    obfuscator.copy(folder, name, target)?;
    let map = map.unwrap_or_else(|| target.with_file_name("obfuscate.map"));
    let lines: String = obfuscator.aliases.iter().map(|(word, alias)| format!("{alias} {word}\n")).collect();
    replace_file(&map, lines.as_bytes(), 0o600).with_context(|| format!("cannot write {}", map.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_replaced_alike_everywhere_and_amounts_stay() {
        let mut obfuscator = Obfuscator::new("head");
        for (line, wanted) in [
            ("Job Id: 12[3].head", Some("Job Id: 12[3].head")),
            ("    Job_Owner = anna@login.example", Some("    Job_Owner = anon1@anon2.anon3")),
            ("    Account_Name = 4711", Some("    Account_Name = anon4")),
            ("    exec_vnode = (login:mem=4gb:tape=2)", Some("    exec_vnode = (anon2:mem=4gb:anon5=2)")),
            ("    max_run = [u:4711=3]", Some("    max_run = [u:anon4=3]")),
            ("    Mom = 10.1.2.3", Some("    Mom = anon6")),
            ("    Output_Path = head:/home/anna/out", None),
        ] {
            assert_eq!(obfuscator.listing_line(line).as_deref(), wanted);
        }
        let start = "01/02/2026 03:04:05;E;12.head;";
        let record = obfuscator.accounting_record(&format!("{start}user=anna end=5 "));
        assert_eq!(record, Some(format!("{start}user=anon1 end=5")));
        assert_eq!(obfuscator.accounting_record(&format!("{start}user=anna 4711")), None);
    }
}
