//! One table per command, from which its arguments are parsed and its help and manual page written.

use crate::refusal::Complaint;
use lexopt::Arg;
use pawl_model::Dialect;
use roff::{Roff, bold, italic, roman};
use std::ffi::OsString;

#[derive(Debug)]
pub struct Opt {
    /// A letter, or a word that takes two dashes.
    pub flag: &'static str,
    /// What the code calls it: its flag, unless the dialects give that flag two meanings.
    pub key: &'static str,
    /// The name of its value; empty if it takes none.
    pub value: &'static str,
    pub help: &'static str,
    /// For a flag with two meanings, the dialect in which this one holds.
    pub only: Option<Dialect>,
    /// For an option of one original that both dialects take, the dialect whose usage line has it.
    pub origin: Option<Dialect>,
    /// The option is refused, and `help` is the reason.
    pub is_refused: bool,
}

pub const fn opt(flag: &'static str, value: &'static str, help: &'static str) -> Opt {
    Opt { flag, key: flag, value, help, only: None, origin: None, is_refused: false }
}

impl Opt {
    pub const fn only(self, dialect: Dialect, key: &'static str) -> Self {
        Self { only: Some(dialect), key, ..self }
    }

    pub const fn origin(self, dialect: Dialect) -> Self {
        Self { origin: Some(dialect), ..self }
    }

    pub const fn refused(self) -> Self {
        Self { is_refused: true, ..self }
    }

    fn dashed(&self) -> String {
        format!("{}{}", if self.flag.len() == 1 { "-" } else { "--" }, self.flag)
    }

    fn synopsis(&self) -> String {
        format!("{} {}", self.dashed(), self.value).trim_end().into()
    }

    fn explanation(&self) -> String {
        let dialect = self.only.map_or("", |dialect| dialect.pick("(OpenPBS) ", "(TORQUE) "));
        format!("{dialect}{}{}", if self.is_refused { "Refused: " } else { "" }, self.help)
    }
}

#[derive(Debug)]
pub struct Manual {
    pub name: &'static str,
    pub summary: &'static str,
    pub operands: &'static str,
    pub description: &'static str,
    pub options: &'static [&'static [Opt]],
    /// The exit status when it is called wrongly.
    pub misuse_status: i32,
    /// After so many operands, the rest is another command, as if `--` came first.
    pub command_at: Option<usize>,
}

/// One option or operand, as it was typed.
#[derive(Clone, Debug)]
pub struct Given {
    /// None for an operand.
    pub option: Option<&'static Opt>,
    pub value: OsString,
}

impl Given {
    pub fn key(&self) -> &'static str {
        self.option.map_or("", |option| option.key)
    }

    pub fn text(&self) -> String {
        self.value.to_string_lossy().into_owned()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// Options and operands, in the order typed.
    pub given: Vec<Given>,
    /// What follows `--`.
    pub rest: Vec<OsString>,
}

impl Arguments {
    pub fn has(&self, key: &str) -> bool {
        self.given.iter().any(|given| given.key() == key)
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    pub fn values(&self, key: &str) -> Vec<String> {
        self.given.iter().filter(|given| given.key() == key).map(Given::text).collect()
    }

    /// The last one counts.
    pub fn value(&self, key: &str) -> Option<String> {
        self.values(key).pop()
    }

    pub fn operands(&self) -> Vec<String> {
        let rest = self.rest.iter().map(|word| word.to_string_lossy().into_owned());
        self.values("").into_iter().chain(rest).collect()
    }
}

impl Manual {
    pub fn options(&self) -> impl Iterator<Item = &'static Opt> {
        self.options.iter().copied().flatten()
    }

    /// As GNU getopt does it: values may be glued on, and options may follow operands.
    pub fn parse(&self, dialect: Dialect, words: impl IntoIterator<Item = OsString>) -> Result<Arguments, Complaint> {
        let mut parser = lexopt::Parser::from_args(words);
        let mut arguments = Arguments::default();
        parser.set_short_equals(false);
        loop {
            if let Some(mut raw) = parser.try_raw_args()
                && raw.next_if(|word| word == "--").is_some()
            {
                arguments.rest = raw.collect();
                return Ok(arguments);
            }
            let flag = match parser.next().map_err(|error| self.misuse(dialect, &error.to_string()))? {
                None => return Ok(arguments),
                Some(Arg::Short(letter)) => letter.to_string(),
                Some(Arg::Long(word)) => word.to_owned(),
                Some(Arg::Value(value)) if self.command_at.is_some_and(|count| arguments.values("").len() == count) => {
                    arguments.rest = [value].into_iter().chain(parser.try_raw_args().into_iter().flatten()).collect();
                    return Ok(arguments);
                }
                Some(Arg::Value(value)) => {
                    arguments.given.push(Given { option: None, value });
                    continue;
                }
            };
            let option =
                self.options().find(|option| option.flag == flag && option.only.is_none_or(|only| only == dialect));
            let option = option.ok_or_else(|| self.misuse(dialect, &format!("invalid option -- '{flag}'")))?;
            if option.is_refused {
                let text = format!("{}: {} is not supported: {}", self.name, option.dashed(), option.help);
                return Err(Complaint::new(text, self.misuse_status));
            }
            let missing = |_| {
                let complaint = self.misuse(dialect, &format!("option requires an argument -- '{flag}'"));
                complaint.hint(format!("give it as {}", option.synopsis()))
            };
            let value = if option.value.is_empty() { OsString::new() } else { parser.value().map_err(missing)? };
            arguments.given.push(Given { option: Some(option), value });
        }
    }

    /// The error for a wrong call: the problem, if one is given, and then the usage.
    pub fn misuse(&self, dialect: Dialect, problem: &str) -> Complaint {
        let name = self.name;
        let problem = crate::printable(problem);
        let head = match dialect {
            _ if problem.is_empty() => String::new(),
            Dialect::Torque if name == "qsub" => format!("[{name}: {problem}]\n\n"),
            _ => format!("{name}: {problem}\n"),
        };
        Complaint::new(head + &self.usage(dialect), self.misuse_status)
    }

    pub fn illegal(&self, dialect: Dialect, flag: &str, value: &str, expected: &str) -> Complaint {
        let shown: String = value.chars().take(80).collect();
        self.misuse(dialect, &format!("illegal -{flag} value"))
            .hint(format!("-{flag} cannot be {shown:?}: expected {expected}"))
    }

    fn usage(&self, dialect: Dialect) -> String {
        let offered = self
            .options()
            .filter(|option| !option.is_refused && option.only.or(option.origin).is_none_or(|own| own == dialect));
        let mut lines = match (dialect, self.name) {
            (Dialect::Torque, "qstat") => vec!["usage: ".to_owned(), "       qstat".to_owned()],
            (_, name) => vec![format!("usage: {name}")],
        };
        for piece in offered.map(|option| format!("[{}]", option.synopsis())).chain([self.operands.into()]) {
            match lines.last_mut().filter(|line| line.len() + piece.len() < 79) {
                Some(line) => *line = format!("{line} {piece}").trim_end().into(),
                None => lines.push(format!("       {piece}")),
            }
        }
        lines.join("\n")
    }

    pub fn help(&self) -> String {
        let Self { name, summary, operands, description, .. } = self;
        let mut text =
            format!("{name}: {summary}\n\nusage: {name} [options] {operands}\n\n{description}\n\noptions:\n");
        let options = self.options().map(|option| (option.synopsis(), option.explanation()));
        let common = [("--help", "Print this text."), ("--version", "Print the version.")];
        for (synopsis, explanation) in options.chain(common.map(|(flag, help)| (flag.into(), help.into()))) {
            text += &format!("  {synopsis:<20} {explanation}\n");
        }
        text
    }

    pub fn man_page(&self) -> String {
        let mut page = Roff::new();
        let source = concat!("Pawl ", env!("CARGO_PKG_VERSION"));
        page.control("TH", [&*self.name.to_uppercase(), "1", " ", source]);
        page.control("SH", ["NAME"]).text([roman(format!("{} - {}", self.name, self.summary))]);
        page.control("SH", ["SYNOPSIS"]).text([bold(self.name), roman(format!(" [options] {}", self.operands))]);
        page.control("SH", ["DESCRIPTION"]);
        for paragraph in self.description.split("\n\n") {
            page.text([roman(paragraph)]).control("PP", []);
        }
        if self.options().next().is_some() {
            page.control("SH", ["OPTIONS"]);
        }
        for option in self.options() {
            page.control("TP", []).text([bold(option.dashed()), roman(" "), italic(option.value)]);
            page.text([roman(option.explanation())]);
        }
        page.control("SH", ["ENVIRONMENT"]);
        for (name, meaning) in [
            ("PBS_HOME", "The home folder of the cluster to use."),
            (
                "PBS_DIALECT",
                "openpbs or torque: the system to follow where the two differ. The default is the server's.",
            ),
        ] {
            page.control("TP", []).text([bold(name)]).text([roman(meaning)]);
        }
        page.control("SH", ["SEE ALSO"]).text([bold("pawl"), roman("(1)")]);
        page.render()
    }
}

#[cfg(test)]
mod tests {
    use crate::manuals;
    use pawl_model::Dialect;

    #[test]
    fn every_flag_has_exactly_one_meaning_in_each_dialect() {
        for manual in manuals::ALL {
            for (option, dialect) in
                manual.options().flat_map(|option| [(option, Dialect::OpenPbs), (option, Dialect::Torque)])
            {
                let meanings = manual
                    .options()
                    .filter(|other| other.flag == option.flag && other.only.is_none_or(|only| only == dialect));
                assert_eq!(meanings.count(), 1, "{} -{} in {dialect:?}", manual.name, option.flag);
            }
        }
    }

    #[test]
    fn values_may_be_glued_and_options_may_trail() {
        let words = ["-hlnodes=2", "job.sh", "-N", "--", "-A=x", "--", "-N", "y"].map(Into::into);
        let arguments = manuals::QSUB.parse(Dialect::Torque, words).unwrap();
        let given: Vec<_> = arguments.given.iter().map(|given| format!("{} {}", given.key(), given.text())).collect();
        assert_eq!(given, ["h ", "l nodes=2", " job.sh", "N --", "A =x"]);
        assert_eq!(arguments.rest, ["-N", "y"]);
    }
}
