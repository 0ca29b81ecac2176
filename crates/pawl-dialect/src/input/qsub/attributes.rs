//! The options that set a job's attributes, which `qsub` and `qalter` share.

use super::words;
use crate::clock;
use crate::options::{Given, Manual};
use crate::refusal::{Complaint, complain};
use pawl_model::attribute::{Edit, JobKey, Object};
use pawl_model::fault::Cause;
use pawl_model::job::{CHECKPOINT_FORMS, CheckpointPolicy};
use pawl_model::value::{Kind, parse_flag};
use pawl_model::{Dialect, Name, Time};

/// Not an attribute: Maui's way to name the reservation, and so the queue, that a job goes to.
pub const RESERVATION: &str = "advres";
/// Maui's words that stand for other requests, unless the site has defined a resource of that name.
pub const SYNONYMS: [&str; 4] = ["depend", "dmem", "jobflags", "minwclimit"];

/// Turns options into edits of attributes.
pub struct Reader<'a> {
    manual: &'a Manual,
    dialect: Dialect,
    /// What relative paths start from.
    folder: &'a str,
    now: Time,
    /// Those of the [`SYNONYMS`] that the site has defined.
    redefined: &'a [Name],
    pub warnings: Vec<String>,
}

/// `NAME=VALUE` items. One without a name of its own is more of the last, as in `depend=after:1,afterok:2`.
pub fn pairs(text: &str, is_name: impl Fn(&str) -> bool) -> Option<Vec<(String, Option<String>)>> {
    let mut pairs: Vec<(String, Option<String>)> = Vec::new();
    for item in words::split_list(text.as_bytes())? {
        let item = String::from_utf8_lossy(&item);
        match (item.split_once('='), pairs.last_mut()) {
            (Some((name, value)), _) => pairs.push((name.trim().into(), Some(value.trim().into()))),
            (None, Some((_, Some(value)))) if !is_name(&item) => *value += &format!(",{item}"),
            (None, _) => pairs.push((item.trim().into(), None)),
        }
    }
    Some(pairs).filter(|pairs| !pairs.is_empty() && pairs.iter().all(|(name, _)| !name.is_empty()))
}

/// `-l`. A resource without a value is a flag that is set.
pub fn resources(text: &str, redefined: &[Name]) -> Option<Vec<Edit>> {
    let pairs = pairs(text, |item| item.starts_with(char::is_alphabetic) && !item.contains(':'))?;
    let edits =
        |(name, value): (String, Option<String>)| extension(&name, value.as_deref().unwrap_or("true"), redefined);
    Some(pairs.into_iter().flat_map(edits).collect())
}

/// `qalter -v`. A name alone has the value that `inherited` gives it, and is left out if there is none.
pub fn variables(list: &str, mut inherited: impl FnMut(&str) -> Option<String>) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    for item in words::split_list(list.as_bytes())? {
        let item = String::from_utf8_lossy(&item);
        let (name, value) = item.split_once('=').map_or((&*item, None), |(name, value)| (name, Some(value)));
        let name = name.trim();
        if name.is_empty() {
            return None;
        }
        if let Some(value) = value.map(String::from).or_else(|| inherited(name)) {
            edits.push(Edit::set("Variable_List", format!("{name}={value}")));
        }
    }
    Some(edits)
}

impl<'a> Reader<'a> {
    pub fn new(manual: &'a Manual, dialect: Dialect, folder: &'a str, now: Time, redefined: &'a [Name]) -> Self {
        Self { manual, dialect, folder, now, redefined, warnings: Vec::new() }
    }

    pub fn read(&mut self, given: &Given) -> Result<Vec<Edit>, Complaint> {
        let flag = given.option.map_or("", |option| option.flag);
        let text = given.text();
        let manual = self.manual;
        let dialect = self.dialect;
        let illegal = |expected: &str| manual.illegal(dialect, flag, &text, expected);
        if given.value.to_str().is_none() {
            return Err(illegal("text in UTF-8"));
        }
        let (attribute, value) = match flag {
            "l" => {
                return resources(&text, self.redefined)
                    .ok_or_else(|| illegal("NAME=VALUE, separated by commas, with matching quotes"));
            }
            "W" => return self.named(&text),
            "a" => (
                "Execution_Time",
                clock::parse(&text, self.now).ok_or_else(|| illegal(&Kind::Date.expected()))?.max(0).to_string(),
            ),
            // Scripts pass a variable that may be empty.
            "A" if text.is_empty() && dialect == Dialect::OpenPbs => return Ok(vec![Edit::unset("Account_Name")]),
            "P" if text.is_empty() && dialect == Dialect::OpenPbs => return Ok(vec![Edit::unset("project")]),
            "e" | "o" if text.is_empty() => return Err(illegal("a path")),
            "e" => ("Error_Path", self.path(&text)),
            "o" => ("Output_Path", self.path(&text)),
            "r" | "n" => {
                let wanted = parse_flag(&text).ok_or_else(|| {
                    let problem = format!("illegal -{flag} value{}", dialect.pick("", " (y/n)"));
                    manual.misuse(dialect, &problem).hint(illegal("y or n").hint)
                })?;
                (if flag == "r" { "Rerunable" } else { "node_exclusive" }, wanted.to_string())
            }
            "N" if text.len() > pawl_model::bounds::NAME_BYTES => {
                let problem = dialect.pick("Job name is too long ", "illegal -N value");
                return Err(manual.misuse(dialect, problem).past_limit(Kind::JobName.refusal("the name", &text).hint));
            }
            "N" if dialect == Dialect::OpenPbs
                && !text.chars().all(|c| c.is_ascii_alphanumeric() || "-_+.".contains(c)) =>
            {
                let shell =
                    if text.contains('$') { "; directives are not shell, so give -N on the command line" } else { "" };
                return Err(illegal(&format!("letters, digits and -_+.{shell}")));
            }
            "c" if CheckpointPolicy::parse(&text).is_none() => return Err(illegal(CHECKPOINT_FORMS)),
            // People write the letters as a list.
            "m" => ("Mail_Points", text.replace(',', "")),
            _ => (attribute_of(flag).ok_or_else(|| illegal("it only when the job is submitted"))?, text.clone()),
        };
        let kind = Object::Job.attribute(attribute).map_err(|fault| complain(dialect, manual.name, "", &fault))?.kind;
        kind.parse(&value).ok_or_else(|| illegal(&kind.expected()))?;
        Ok(vec![Edit::set(attribute, value)])
    }

    /// Made absolute, unless it names a host or starts with something that the job will expand.
    fn path(&mut self, typed: &str) -> String {
        if let Some(placeholder) =
            ["%j", "%J", "%A", "%a", "%x", "%I", "$JOB_ID"].into_iter().find(|mark| typed.contains(mark))
        {
            self.warnings.push(format!(
                "{placeholder} is another system's placeholder and stays in the file's name; use $PBS_JOBID"
            ));
        }
        let has_host = pawl_model::value::split_host(typed).0.is_some();
        let is_anchored = typed.starts_with(['/', '$']) || typed == "~" || typed.starts_with("~/");
        if has_host || is_anchored {
            return typed.into();
        }
        let relative = if typed == "." { "" } else { typed.strip_prefix("./").unwrap_or(typed) };
        format!("{}/{relative}", self.folder.trim_end_matches('/'))
    }

    /// `-W`
    fn named(&mut self, text: &str) -> Result<Vec<Edit>, Complaint> {
        let manual = self.manual;
        let dialect = self.dialect;
        let illegal = |expected: &str| manual.illegal(dialect, "W", text, expected);
        let mut edits = Vec::new();
        for (name, value) in pairs(text, |_| false).ok_or_else(|| illegal("NAME=VALUE, with matching quotes"))? {
            let value = value.ok_or_else(|| illegal("NAME=VALUE"))?;
            let refuse = |fault| complain(dialect, manual.name, "", &fault);
            let attribute = Object::Job.attribute(name.split('.').next().unwrap_or(&name)).map_err(refuse)?;
            match attribute.name {
                "x" => edits.extend(value.split(';').flat_map(|text| {
                    let (name, value) = text.split_once([':', '=']).unwrap_or((text, "true"));
                    extension(&name.to_ascii_lowercase(), value, self.redefined)
                })),
                "depend" => match pawl_model::job::parse_dependencies(&value) {
                    Ok(_) => edits.push(Edit::set("depend", value)),
                    Err(fault) if fault.cause == Cause::TooLarge => return Err(refuse(fault)),
                    Err(fault) => {
                        let problem =
                            dialect.pick("illegal -W value".into(), format!("illegal -W dependency value: '{value}'"));
                        return Err(manual.misuse(dialect, &problem).hint(fault.hint));
                    }
                },
                _ if attribute.kind.is_per_resource() => edits.push(Edit::set(&name, value)),
                _ if attribute.kind.parse(&value).is_none() => {
                    let fault = attribute.kind.refusal(&name, &value);
                    if fault.cause == Cause::TooLarge {
                        return Err(illegal("").past_limit(fault.hint));
                    }
                    // OpenPBS leaves these to its server.
                    let is_for_server = attribute.is(JobKey::MAX_RUN_SUBJOBS)
                        || attribute.is(JobKey::TOLERATE_NODE_FAILURES)
                        || (attribute.is(JobKey::RELEASE_NODES_ON_STAGEOUT) && manual.name == "qalter");
                    if is_for_server && dialect == Dialect::OpenPbs {
                        return Err(refuse(fault));
                    }
                    return Err(illegal(&format!("{} for {name}", attribute.kind.expected())));
                }
                _ => edits.push(Edit::set(attribute.name, value)),
            }
        }
        Ok(edits)
    }
}

/// A resource, or one of Maui's `-W x=NAME:VALUE`. Those are asked for as resources, so one that is not honoured is named.
fn extension(name: &str, value: &str, redefined: &[Name]) -> Vec<Edit> {
    let resource = |name: &str, value: &str| Edit::set(&format!("Resource_List.{name}"), value);
    match (name, value.split_once([':', ',']).unwrap_or((value, ""))) {
        _ if redefined.iter().any(|own| **own == *name) => vec![resource(name, value)],
        (RESERVATION, _) => vec![Edit::set(RESERVATION, value.split('.').next().unwrap_or(value))],
        ("depend", _) => vec![Edit::set("depend", value)],
        // The memory of each task, in megabytes unless it has a unit.
        ("dmem", _) if value.parse::<u64>().is_ok() => vec![resource("pmem", &format!("{value}mb"))],
        ("dmem", _) => vec![resource("pmem", value)],
        ("jobflags", _) => extension("flags", value, redefined),
        ("flags", (flag, name)) if flag.eq_ignore_ascii_case(RESERVATION) && !name.is_empty() => {
            extension(RESERVATION, name, redefined)
        }
        ("flags", (flag, rest)) => {
            let own = if flag.eq_ignore_ascii_case("restartable") {
                Edit::set("Rerunable", "true")
            } else {
                resource(name, flag)
            };
            let mut edits = vec![own];
            if !rest.is_empty() {
                edits.extend(extension(name, rest, redefined));
            }
            edits
        }
        ("gres", _) => value
            .split(['%', ','])
            .map(|item| {
                item.split_once(['+', ':']).map_or_else(|| resource(item, "1"), |(name, count)| resource(name, count))
            })
            .collect(),
        _ => vec![resource(name, value)],
    }
}

fn attribute_of(flag: &str) -> Option<&'static str> {
    Some(match flag {
        "A" => "Account_Name",
        "c" => "Checkpoint",
        "h" => "Hold_Types",
        "j" => "Join_Path",
        "k" => "Keep_Files",
        "K" => "kill_delay",
        "M" => "Mail_Users",
        "N" => "Job_Name",
        "p" => "Priority",
        "P" => "project",
        "R" => "Remove_Files",
        "S" => "Shell_Path_List",
        "u" => "User_List",
        _ => return None,
    })
}
