//! What runs a job's script, by its `#!` line and by `-S`.

use super::shell::{self, Syntax};
use pawl_model::job::Program;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug, PartialEq, Eq)]
pub enum Interpreter {
    /// The login shell reads the script itself, so the script has the functions and aliases of the profiles.
    LoginShell,
    /// These words come before the script's path. A binary or a command has none.
    Program(Vec<OsString>),
    /// The `#!` line asks for a login of its own, as `#!/bin/bash -l` does. These are its words without that option.
    SecondLogin(Vec<OsString>),
}

impl Interpreter {
    /// `chosen` is the job's `-S`. If that is a shell, it is only the one to log in with.
    pub fn of(program: &Program, chosen: Option<&str>, login_shell: &Path) -> Self {
        let Some(script) = &program.script else { return Self::Program(Vec::new()) };
        if let Some(chosen) = chosen.filter(|chosen| Path::new(chosen) != login_shell) {
            return Self::Program(vec![chosen.into()]);
        }
        if script.starts_with(b"\x7fELF") {
            return Self::Program(Vec::new());
        }
        let words = first_line(script);
        if words.is_empty() || is_same_c_shell(&words, login_shell) {
            return Self::LoginShell;
        }
        match without_login_option(&words).filter(|words| reads_bash_env(words) || !may_ask_if_sourced(script)) {
            Some(words) => Self::SecondLogin(words),
            None => Self::Program(words),
        }
    }
}

/// The interpreter and its one argument, as the kernel reads them from a `#!` line. Pawl starts them itself, so that the
/// job's folder may be on a file system that is mounted `noexec`.
fn first_line(script: &[u8]) -> Vec<OsString> {
    let Some(rest) = script.strip_prefix(b"#!") else { return Vec::new() };
    let line = rest.split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
    let words = line.splitn(2, u8::is_ascii_whitespace).map(<[u8]>::trim_ascii).filter(|word| !word.is_empty());
    words.map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

/// For the words of a second login. An interactive bash does not.
pub fn reads_bash_env(words: &[OsString]) -> bool {
    shell::name(Path::new(&words[0])) == Some("bash") && !words.contains(&"-i".into())
}

/// Any other second login reads the script with `.`, and a script that finds that out may skip its work. Shells offer these
/// ways to ask.
fn may_ask_if_sourced(script: &[u8]) -> bool {
    String::from_utf8_lossy(script).lines().any(|line| {
        let tries_return = line.contains("return") && (line.contains("2>") || line.contains("&>"));
        tries_return || ["FUNCNAME", "caller", "EVAL_CONTEXT", "eval_context"].iter().any(|word| line.contains(word))
    })
}

/// A C shell cannot export an alias, and `module` is one. A second C shell would lack it.
fn is_same_c_shell(words: &[OsString], login_shell: &Path) -> bool {
    let [named] = words else { return false };
    Syntax::of(login_shell) == Some(Syntax::C)
        && Path::new(named).canonicalize().is_ok_and(|named| login_shell.canonicalize().is_ok_and(|own| own == named))
}

/// None unless the words are a Bourne shell with a login option, and with no other that changes where it reads its code.
fn without_login_option(words: &[OsString]) -> Option<Vec<OsString>> {
    let [program, argument] = words else { return None };
    let argument = argument.to_str()?;
    let is_env = Path::new(program).ends_with("env");
    let words: Vec<&str> = match argument.strip_prefix("-S") {
        Some(line) if is_env => line.split_whitespace().collect(),
        _ => vec![program.to_str()?, argument],
    };
    let (shell, options) = words.split_first()?;
    let mut letters = String::new();
    for option in options {
        letters += if *option == "--login" { "l" } else { option.strip_prefix('-')? };
    }
    let is_plain_login = letters.contains('l') && letters.chars().all(|letter| "eiluvx".contains(letter));
    if !is_plain_login || Syntax::of(Path::new(shell)) != Some(Syntax::Bourne) {
        return None;
    }
    let others = letters.chars().filter(|letter| *letter != 'l').map(|letter| format!("-{letter}").into());
    Some([OsString::from(shell)].into_iter().chain(others).collect())
}
