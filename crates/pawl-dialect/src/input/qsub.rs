//! From `qsub`'s options and a script to a submission.

pub mod attributes;
pub mod directives;
mod inherited;
pub mod script;
mod tasks;
pub mod torque_cfg;
pub mod words;

use crate::manuals::QSUB;
use crate::options::{Arguments, Given};
use crate::refusal::{Complaint, complain};
use attributes::Reader;
use pawl_model::access::Rank;
use pawl_model::attribute::Edit;
use pawl_model::fault::{Cause, Fault};
use pawl_model::index_set::{IndexError, IndexSet};
use pawl_model::job::{Conventions, Payload, Program};
use pawl_model::message::Submission;
use pawl_model::{Bytes, Dialect, Name, Time};
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// What `qsub` knows of the place and the cluster that it is run in.
pub struct SubmitContext<'a> {
    pub dialect: Dialect,
    pub rank: Rank,
    pub now: Time,
    pub folder: &'a str,
    pub variables: &'a [(OsString, OsString)],
    pub default_arguments: &'a str,
    /// Those of the [`attributes::SYNONYMS`] that the site has defined.
    pub redefined: &'a [Name],
    /// The full path of a folder, if it is one.
    pub find_folder: &'a dyn Fn(&str) -> Option<String>,
}

pub struct Script {
    /// None for standard input.
    pub name: Option<String>,
    pub contents: Vec<u8>,
}

/// A submission with all that was found wrong in it.
#[derive(Default)]
pub struct Draft {
    pub submission: Submission,
    /// The job may be submitted only if there are none.
    pub errors: Vec<Complaint>,
    pub is_silent: bool,
    pub forwards_x: bool,
    /// Its `select` was made from `-L`.
    pub has_tasks: bool,
    /// The program that lists X cookies, if the host names one.
    pub xauth: Option<String>,
    /// What `-I -x` has the job's login shell run.
    pub shell_line: Option<String>,
    /// The line of the script that last set an attribute or a resource, or `queue`.
    pub lines: HashMap<String, usize>,
}

impl Draft {
    pub fn is_on(&self, name: &str) -> bool {
        self.value(name).and_then(pawl_model::value::parse_flag) == Some(true)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.submission.edits.iter().find(|edit| edit.name() == name).map(|edit| edit.value.as_str())
    }

    /// The server's refusal, with the line of the script that caused it.
    pub fn refusal(&self, dialect: Dialect, fault: &Fault) -> Complaint {
        let (list, name) = fault.subject.split_once('.').unwrap_or(("", &fault.subject));
        let by_cause = match fault.cause {
            Cause::UnknownQueue | Cause::QueueDisabled | Cause::NotOnList | Cause::RouteOnly => "queue",
            Cause::Unplaceable => "nodes",
            Cause::BadDependency => "depend",
            Cause::BadGroup => "group_list",
            _ => "",
        };
        let line = [by_cause, list, name].into_iter().find_map(|key| self.lines.get(key));
        let reworded = tasks::reword(fault).filter(|_| self.has_tasks);
        let mut complaint = complain(dialect, "qsub", "", reworded.as_ref().unwrap_or(fault));
        let lacks_proxy = fault.cause == Cause::BadUser && self.submission.proxy.as_deref() == Some(&*fault.subject);
        if lacks_proxy && dialect == Dialect::Torque {
            let detail = format!("User {} does not exist in server password file", crate::printable(&fault.subject));
            complaint.text = format!("qsub: submit error (Bad UID for job execution MSG={detail}\n)");
        }
        on_line(complaint, line.copied())
    }
}

fn on_line(complaint: Complaint, line: Option<usize>) -> Complaint {
    let Some(line) = line else { return complaint };
    let hint = format!("line {line}: {}", complaint.cause());
    complaint.hint(hint)
}

struct Builder<'a> {
    context: &'a SubmitContext<'a>,
    draft: Draft,
    /// The line of the script that is being applied, if one is.
    line: Option<usize>,
    /// Those given with `-v`.
    variables: Vec<(Vec<u8>, Vec<u8>)>,
    exports_all: bool,
    arguments: Vec<Bytes>,
    /// What `-L` has asked for so far.
    chunks: Vec<String>,
}

/// Applies the site's default options, then the script's, then the command line's.
pub fn draft(context: &SubmitContext, typed: &[OsString], arguments: &Arguments, script: Option<Script>) -> Draft {
    let mut builder = Builder {
        context,
        draft: Draft::default(),
        line: None,
        variables: Vec::new(),
        exports_all: false,
        arguments: Vec::new(),
        chunks: Vec::new(),
    };
    let is_torque = context.dialect == Dialect::Torque;
    builder.draft.submission.conventions = Conventions {
        dashed_elements: false,
        folder_output_by_name: is_torque,
        rank_per_cpu: is_torque,
        refuse_unplaceable: is_torque,
        delete_grace: context.dialect.pick(10, 2),
    };
    let mut options = Vec::new();
    match directives::options(context.default_arguments, context.dialect, &mut Vec::new()) {
        Ok(defaults) => options.extend(defaults.into_iter().map(|given| (None, given))),
        Err(complaint) => {
            builder.draft.errors.push(complaint.hint("the server's default_qsub_arguments cannot be read"))
        }
    }
    let name = script.as_ref().and_then(|script| script.name.as_deref()).map_or("STDIN".into(), default_name);
    let script = script.map(|script| builder.read_script(script.contents, arguments, &mut options));
    options.extend(arguments.given.iter().filter(|given| given.option.is_some()).map(|given| (None, given.clone())));

    // Paths start from the job's folder, so that is settled first.
    builder.draft.submission.folder = context.folder.into();
    options.sort_by_key(|(_, given)| ["d", "w"].iter().position(|key| *key == given.key()).unwrap_or(2));
    builder.set(Edit::set("Job_Name", name));
    for (line, given) in options {
        builder.line = line;
        if let Err(complaint) = builder.apply(&given) {
            builder.draft.errors.push(on_line(complaint, line));
        }
    }
    builder.finish(typed, script, &arguments.rest)
}

fn default_name(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path).replace(|c: char| c.is_whitespace() || c.is_control(), "_");
    name.char_indices().take_while(|(position, _)| *position < 230).map(|(_, c)| c).collect()
}

impl Builder<'_> {
    fn variable(&self, name: &[u8]) -> Option<&[u8]> {
        self.context.variables.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, value)| value.as_bytes())
    }

    fn warn(&mut self, warning: String) {
        let warnings = &mut self.draft.submission.warnings;
        // A generated script can repeat one mistake on thousands of lines.
        if warnings.len() < 50 {
            let warning: String = warning.chars().take(500).collect();
            warnings.push(self.line.map_or(warning.clone(), |line| format!("line {line}: {warning}")));
        }
    }

    fn read_script(
        &mut self,
        contents: Vec<u8>,
        arguments: &Arguments,
        options: &mut Vec<(Option<usize>, Given)>,
    ) -> Bytes {
        let mut notes = Vec::new();
        let contents = script::clean(contents, &mut notes).unwrap_or_else(|why| {
            self.draft.errors.push(Complaint::new(format!("qsub: {why}"), 1));
            Vec::new()
        });
        for note in notes.drain(..) {
            self.warn(note);
        }
        let inherited = self.variable(b"PBS_DPREFIX").map(|prefix| String::from_utf8_lossy(prefix).into_owned());
        let prefix = arguments.value("C").or(inherited).unwrap_or("#PBS".into());
        for directive in script::directives(&contents, &prefix) {
            self.line = Some(directive.line);
            if directive.is_late {
                self.warn("this directive follows the first command, so it is ignored".into());
                continue;
            }
            match directives::options(&directive.text, self.context.dialect, &mut notes) {
                Ok(found) => options.extend(found.into_iter().map(|given| (self.line, given))),
                Err(complaint) => self.draft.errors.push(on_line(complaint, self.line)),
            }
            for note in notes.drain(..) {
                self.warn(note);
            }
            if let Err(fault) =
                pawl_model::bounds::check("the number of directives", options.len(), pawl_model::bounds::EDITS)
            {
                self.draft.errors.push(complain(self.context.dialect, "qsub", "", &fault));
                options.clear();
                break;
            }
        }
        self.line = None;
        contents.into()
    }

    /// Notes where something is set. Returns the earlier line of the script that set it, if this one does too.
    fn note_line(&mut self, key: &str) -> Option<usize> {
        match self.line {
            Some(line) => self.draft.lines.insert(key.into(), line),
            None => {
                self.draft.lines.remove(key);
                None
            }
        }
    }

    fn set(&mut self, edit: Edit) {
        let key = edit.resource.clone().unwrap_or(edit.attribute.clone());
        let earlier = self.note_line(&key);
        let edits = &mut self.draft.submission.edits;
        let Some(old) =
            edits.iter_mut().find(|old| (&old.attribute, &old.resource) == (&edit.attribute, &edit.resource))
        else {
            edits.push(edit);
            return;
        };
        let keeps_first = earlier.is_some() && edit.resource.is_some() && self.context.dialect == Dialect::OpenPbs;
        let differs = old.value != edit.value;
        if !keeps_first {
            *old = edit;
        }
        if let Some(earlier) = earlier.filter(|_| differs) {
            let warning = format!("{key} was already given on line {earlier}; {} counts", old.value);
            self.warn(warning);
        }
        if keeps_first && let Some(line) = earlier {
            self.draft.lines.insert(key, line);
        }
    }

    /// Repeated lists add up. In the OpenPBS dialect, those of the command line take the place of the script's.
    fn add_staging(&mut self, edit: Edit) {
        let is_after_script = self.line.is_none() && self.draft.lines.contains_key(edit.attribute.as_str());
        self.note_line(&edit.attribute);
        let replaces = is_after_script && self.context.dialect == Dialect::OpenPbs;
        let edits = &mut self.draft.submission.edits;
        match edits.iter_mut().find(|old| old.attribute == edit.attribute) {
            None => edits.push(edit),
            Some(old) if replaces || old.value.is_empty() || edit.value.is_empty() => *old = edit,
            Some(old) => old.value = format!("{},{}", old.value, edit.value),
        }
    }

    /// Each `-L` adds to the request, but those of the command line take the place of the script's.
    fn add_chunk(&mut self, chunk: String) {
        let was_in_script = self.draft.lines.remove("select").is_some();
        if was_in_script && self.line.is_none() {
            self.chunks.clear();
        }
        self.chunks.push(chunk);
        self.set(Edit::set("Resource_List.select", self.chunks.join("+")));
    }

    /// Beside Moab's `minwclimit`, `walltime` is the most that a job which shrinks to fit can use.
    fn settle_minwclimit(&mut self) {
        let is_redefined = self.context.redefined.iter().any(|name| &**name == "minwclimit");
        if is_redefined || self.draft.value("Resource_List.minwclimit").is_none() {
            return;
        }
        for name in self.draft.submission.edits.iter_mut().filter_map(|edit| edit.resource.as_mut()) {
            match name.as_str() {
                "minwclimit" => *name = "min_walltime".into(),
                "walltime" => *name = "max_walltime".into(),
                _ => {}
            }
        }
    }

    fn apply(&mut self, given: &Given) -> Result<(), Complaint> {
        let key = given.key();
        let text = given.text();
        let dialect = self.context.dialect;
        let illegal =
            |expected: &str| QSUB.illegal(dialect, given.option.map_or(key, |option| option.flag), &text, expected);
        if self.line.is_some() && text.contains('$') && !matches!(key, "o" | "e") {
            self.warn(format!("directives are not shell, so {text} is taken as it stands"));
        }
        match key {
            "b" if self.line.is_some() => return Err(illegal("nodes to be asked for with -l select, as -b is NQSV's")),
            "b" => self.warn("-b has no effect: a server that is restarting is always tried for 30 seconds".into()),
            "i" => self.warn("-i has no effect: an element of an array costs nothing until it starts".into()),
            "C" if self.line.is_some() => self.warn("-C has no effect in a script: give it on the command line".into()),
            "C" | "E" | "x" => {}
            "I" => self.set(Edit::set("interactive", "true")),
            "X" => self.draft.forwards_x = true,
            "d" | "w" => {
                let folder = (self.context.find_folder)(&text).ok_or_else(|| illegal("a folder that exists"))?;
                if key == "d" {
                    self.set(Edit::set("init_work_dir", folder.as_str()));
                }
                self.draft.submission.folder = folder;
            }
            "F" => {
                let words = words::split(&text, false).map_err(|why| illegal(&format!("arguments, but {why}")))?;
                self.arguments = words.into_iter().map(Bytes::from).collect();
                self.set(Edit::set("job_arguments", crate::printable(&text)));
            }
            "fault_tolerant" => self.set(Edit::set(key, "true")),
            "h" => self.set(Edit::set("Hold_Types", "u")),
            "J" | "t" => self.set_array(given)?,
            "L" => self.add_chunk(tasks::chunk(&text).map_err(|expected| illegal(&expected))?),
            "n" => self.set(Edit::set("node_exclusive", "true")),
            // In a script, -P is a project even for a manager: workflow tools write it for both systems.
            "proxy" if self.context.rank == Rank::Manager && self.line.is_none() => {
                let (user, group) = text.split_once(':').map_or((&*text, None), |(user, group)| (user, Some(group)));
                self.draft.submission.proxy = Some(user.into());
                if let Some(group) = group {
                    self.set(Edit::set("group_list", group));
                }
            }
            "q" => {
                self.note_line("queue");
                self.draft.submission.queue = Some(text);
            }
            "v" => self.add_variables(given.value.as_bytes()).ok_or_else(|| {
                let complaint = illegal("NAME or NAME=VALUE, separated by commas, with matching quotes");
                match dialect {
                    Dialect::OpenPbs => {
                        Complaint::new("qsub: cannot send environment with the job", 1).hint(complaint.hint)
                    }
                    Dialect::Torque => complaint,
                }
            })?,
            "V" => self.exports_all = true,
            "z" => self.draft.is_silent = true,
            _ => {
                let folder = self.draft.submission.folder.clone();
                let mut reader = Reader::new(&QSUB, dialect, &folder, self.context.now, self.context.redefined);
                let read = reader.read(given);
                for warning in reader.warnings {
                    self.warn(warning);
                }
                for edit in read? {
                    match edit.attribute.as_str() {
                        attributes::RESERVATION => self.draft.submission.queue = Some(edit.value),
                        "stagein" | "stageout" => self.add_staging(edit),
                        "max_run_subjobs" => self.set_cap(&edit.value)?,
                        _ => self.set(edit),
                    }
                }
            }
        }
        Ok(())
    }

    fn set_array(&mut self, given: &Given) -> Result<(), Complaint> {
        let text = given.text();
        let dialect = self.context.dialect;
        let (indices, cap) = text.split_once('%').map_or((&*text, None), |(indices, cap)| (indices, Some(cap)));
        let is_cap = |cap: &str| cap.parse::<u32>().is_ok_and(|cap| cap > 0);
        let parsed = if cap.is_none_or(is_cap) { IndexSet::parse(indices) } else { Err(IndexError::Malformed) };
        self.draft.submission.array = Some(parsed.map_err(|error| {
            let cause = if error == IndexError::TooMany { Cause::ArrayTooLarge } else { Cause::BadArray };
            let fault = Fault::new(cause, format!("-{} cannot be {text:.80}: {error}", given.key()));
            match (dialect, error) {
                (Dialect::OpenPbs, IndexError::Malformed) => {
                    QSUB.illegal(dialect, given.key(), &text, "").hint(fault.hint)
                }
                (_, IndexError::TooMany) => complain(dialect, "qsub", "", &fault).past_limit(error.to_string()),
                _ => complain(dialect, "qsub", "", &fault),
            }
        })?);
        self.draft.submission.conventions.dashed_elements = given.key() == "t";
        cap.map_or(Ok(()), |cap| self.set_cap(cap))
    }

    /// The command line overrides the script. In the OpenPBS dialect, neither may contradict itself.
    fn set_cap(&mut self, cap: &str) -> Result<(), Complaint> {
        let name = "max_run_subjobs";
        let dialect = self.context.dialect;
        let is_from_same_place = self.draft.lines.contains_key(name) == self.line.is_some();
        if dialect == Dialect::OpenPbs && is_from_same_place && self.draft.value(name).is_some_and(|old| old != cap) {
            let complaint = QSUB.misuse(dialect, "multiple max_run_subjobs values found");
            return Err(complaint.hint("give the limit once, with % after -J or with -W max_run_subjobs"));
        }
        self.set(Edit::set(name, cap));
        Ok(())
    }

    fn add_variables(&mut self, list: &[u8]) -> Option<()> {
        for item in words::split_list(list)? {
            let mut halves = item.splitn(2, |byte| *byte == b'=');
            let name = halves.next().map(<[u8]>::trim_ascii).filter(|name| !name.is_empty())?;
            match halves.next().or(self.variable(name)) {
                Some(value) => self.variables.push((name.into(), value.into())),
                None => self.warn(format!("-v names {}, which is not set here", String::from_utf8_lossy(name))),
            }
        }
        Some(())
    }

    fn all_variables(&mut self) -> Vec<(Bytes, Bytes)> {
        let mut all: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
        for name in ["HOME", "LANG", "LOGNAME", "PATH", "MAIL", "SHELL", "TZ"] {
            if let Some(value) = self.variable(name.as_bytes()) {
                all.push((format!("PBS_O_{name}").into(), value.into()));
            }
        }
        all.push(("PBS_O_WORKDIR".into(), self.draft.submission.folder.as_str().into()));
        all.push(("PBS_O_SYSTEM".into(), "Linux".into()));
        let is_in_job = self.context.variables.iter().any(|(name, _)| name == "PBS_JOBID");
        let exported = self
            .context
            .variables
            .iter()
            .filter(|(name, _)| self.exports_all && !inherited::describes_a_job(name.as_bytes()))
            .filter(|(name, _)| !(is_in_job && inherited::places_ranks(name.as_bytes())));
        all.extend(exported.map(|(name, value)| (name.clone().into_vec(), value.clone().into_vec())));
        all.append(&mut self.variables);
        let mut seen = HashSet::new();
        let mut last_of_each: Vec<_> = all.into_iter().rev().filter(|(name, _)| seen.insert(name.clone())).collect();
        last_of_each.reverse();
        last_of_each.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    fn check_conflicts(&mut self) {
        let draft = &mut self.draft;
        let dialect = self.context.dialect;
        if draft.is_on("interactive") && draft.submission.array.is_some() {
            draft.errors.push(QSUB.misuse(dialect, "interactive job can not be array job"));
        } else if draft.forwards_x && !draft.is_on("interactive") {
            draft.errors.push(QSUB.misuse(dialect, "X11 Forwarding possible only for interactive jobs"));
        }
        let is_dotted_array = draft.submission.array.is_some() && !draft.submission.conventions.dashed_elements;
        if dialect == Dialect::OpenPbs && is_dotted_array && draft.value("Rerunable") == Some("false") {
            draft.errors.push(QSUB.misuse(dialect, " cannot submit non-rerunable Array Job").hint("leave out -r n"));
        }
        if dialect == Dialect::Torque
            && draft.value("Resource_List.nodes").and(draft.value("Resource_List.ncpus")).is_some()
        {
            let complaint = Complaint::new("qsub: Jobs may not mix -l nodes with -l size or -l ncpus", 4);
            draft.errors.push(on_line(
                complaint.hint("give the cores in nodes, as in nodes=1:ppn=4"),
                draft.lines.get("ncpus").copied(),
            ));
        }
    }

    fn warn_of_unknown_variables(&mut self, variables: &[(Bytes, Bytes)]) {
        for attribute in ["Output_Path", "Error_Path"] {
            self.line = self.draft.lines.get(attribute).copied();
            let path = self.draft.value(attribute).unwrap_or_default().replacen(&self.draft.submission.folder, "", 1);
            for piece in path.split('$').skip(1) {
                let name = piece
                    .trim_start_matches('{')
                    .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .next()
                    .unwrap_or_default();
                let is_known = ["HOME", "USER", "LOGNAME", "TMPDIR"].contains(&name)
                    || inherited::describes_a_job(name.as_bytes())
                    || variables.iter().any(|(known, _)| **known == name.as_bytes());
                if !is_known {
                    self.warn(format!(
                        "the job has no variable {name}, so ${name} stays in the file's name; pass it with -v"
                    ));
                }
            }
        }
    }

    fn finish(mut self, typed: &[OsString], script: Option<Bytes>, command: &[OsString]) -> Draft {
        self.check_conflicts();
        self.settle_minwclimit();
        self.draft.has_tasks =
            !self.chunks.is_empty() && self.draft.value("Resource_List.select") == Some(self.chunks.join("+").as_str());
        let script = script.filter(|_| !self.draft.is_on("interactive")).map(Into::into);
        let variables = self.all_variables();
        self.warn_of_unknown_variables(&variables);
        let mut arguments: Vec<Bytes> = command.iter().map(|word| Bytes::from(word.as_bytes())).collect();
        arguments.append(&mut self.arguments);
        let submit_arguments = typed.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        self.draft.submission.payload =
            Payload { program: Program { script, arguments }, variables, submit_arguments }.into();
        self.draft
    }
}
