//! The command line that runs a job in a login shell. No text of the user's is ever part of shell code.

use pawl_model::job::Program;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Bourne,
    C,
    Fish,
}

fn syntax(shell: &Path) -> Option<Syntax> {
    match shell.file_name()?.to_str()? {
        "sh" | "bash" | "dash" | "ash" | "ksh" | "ksh93" | "mksh" | "zsh" | "yash" => Some(Syntax::Bourne),
        "csh" | "tcsh" | "bsd-csh" => Some(Syntax::C),
        "fish" => Some(Syntax::Fish),
        _ => None,
    }
}

/// The shell to log in with: the job's choice, else the owner's, else `/bin/sh`.
pub fn login_shell(chosen: Option<&str>, owners: &Path) -> PathBuf {
    chosen
        .map(Path::new)
        .into_iter()
        .chain([owners])
        .find(|shell| syntax(shell).is_some())
        .unwrap_or(Path::new("/bin/sh"))
        .into()
}

/// The interpreter and its one argument, as the kernel reads them from a `#!` line.
fn interpreter(script: &[u8]) -> Option<Vec<OsString>> {
    let line = script.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?.trim_ascii();
    let words = line.splitn(2, u8::is_ascii_whitespace).map(<[u8]>::trim_ascii).filter(|word| !word.is_empty());
    Some(words.map(|word| OsStr::from_bytes(word).to_owned()).collect()).filter(|words: &Vec<_>| !words.is_empty())
}

/// Many login profiles replace `PATH`, so `PAWL_PATH` is put back in front once they have run.
pub fn command(shell: &Path, chosen: Option<&str>, program: &Program, script_path: &Path) -> Command {
    let runner = match (&program.script, chosen) {
        (None, _) => Some(Vec::new()),
        (Some(_), Some(chosen)) if Path::new(chosen) == shell => None,
        (Some(_), Some(chosen)) => Some(vec![chosen.into()]),
        (Some(script), None) if script.starts_with(b"\x7fELF") => Some(Vec::new()),
        (Some(script), None) => interpreter(script),
    };
    let syntax = syntax(shell).unwrap_or(Syntax::Bourne);
    let (restore_path, execute, read) = match syntax {
        Syntax::Bourne => (
            r#"case :$PATH: in *:"$PAWL_PATH":*) ;; *) PATH=$PAWL_PATH:$PATH ;; esac; unset PAWL_PATH; "#,
            r#"exec "$0" "$@""#,
            r#". "$0""#,
        ),
        Syntax::C => {
            (r#"setenv PATH "${PAWL_PATH}:${PATH}"; unsetenv PAWL_PATH; "#, "exec $argv:q", "exec $SHELL:q $argv:q")
        }
        Syntax::Fish => ("set -x PATH $PAWL_PATH $PATH; set -e PAWL_PATH; ", "exec $argv", "source $argv"),
    };
    let mut command = Command::new(shell);
    command.arg0([OsStr::new("-"), shell.file_name().unwrap_or_default()].join(OsStr::new("")));
    // A C shell takes -l only as its sole option; the dash in its name does the same.
    if syntax != Syntax::C {
        command.arg("-l");
    }
    command.arg("-c").arg([restore_path, if runner.is_some() { execute } else { read }].concat());
    command.args(runner.unwrap_or_default()).args(program.script.as_ref().map(|_| script_path));
    command.args(program.arguments.iter().map(|argument| OsStr::from_bytes(argument)));
    command
}
