//! The commands that run a job's script, or its interactive session, in a login shell. The user's words are always quoted.

pub mod command;
mod interpreter;
mod profiles;
pub mod script;
pub mod session;
pub mod shell;
mod start_code;
pub mod start_file;

use pawl_model::Bytes;
use shell::Syntax;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// Words are quoted into the code, since profiles would see the shell's own arguments, and could change them. But the
/// kernel takes no argument of more than 128 KB, and the code is one.
const MOST_QUOTED_BYTES: usize = 100_000;

/// Many profiles replace `PATH`, so `PAWL_PATH` is put back in front if they have dropped it.
fn restore_path(syntax: Syntax) -> &'static str {
    match syntax {
        Syntax::Bourne => {
            r#"case :$PATH: in *:"${PAWL_PATH:-$PATH}":*) ;; *) PATH=$PAWL_PATH:$PATH ;; esac; unset PAWL_PATH; "#
        }
        Syntax::C => {
            r#"if (":${PATH}:" !~ *":${PAWL_PATH}:"*) setenv PATH "${PAWL_PATH}:${PATH}"; unsetenv PAWL_PATH; "#
        }
        Syntax::Fish => {
            r#"string match -q -- "*:$PAWL_PATH:*" ":$PATH:"; or set -x PATH $PAWL_PATH $PATH; set -e PAWL_PATH; "#
        }
    }
}

fn words_of(arguments: &[Bytes]) -> Vec<OsString> {
    arguments.iter().map(|argument| OsStr::from_bytes(argument).to_owned()).collect()
}

/// What a login shell does once it has read its profiles: `before`, then `words` in quotes, then `after`.
struct Code {
    before: String,
    words: Vec<OsString>,
    after: String,
}

impl Code {
    /// The shell's arguments from `-c` on. `name` becomes a Bourne shell's `$0`.
    fn into_arguments(self, syntax: Syntax, name: &Path) -> Vec<OsString> {
        let mut quoted = syntax.quote(&self.words);
        let mut passed = Vec::new();
        if quoted.len() > MOST_QUOTED_BYTES {
            passed = self.words;
            quoted = match syntax {
                Syntax::Bourne => r#""$@""#.into(),
                Syntax::C => "$argv:q".into(),
                Syntax::Fish => "$argv".into(),
            };
        }
        let code = [self.before.as_bytes(), &quoted, self.after.as_bytes()].concat();
        let mut arguments = vec!["-c".into(), OsString::from_vec(code)];
        match syntax {
            Syntax::Bourne => arguments.push(name.into()),
            Syntax::C => arguments.push("-b".into()),
            Syntax::Fish => arguments.push("--".into()),
        }
        arguments.extend(passed);
        arguments
    }
}

/// A command for `shell` whose name begins with a dash, as at a login.
fn with_dash(shell: &Path) -> Command {
    let mut command = Command::new(shell);
    command.arg0([OsStr::new("-"), shell.file_name().unwrap_or_default()].join(OsStr::new("")));
    command
}

/// `name` becomes `$0`.
fn log_in(shell: &Path, mut code: Code, name: &Path) -> Command {
    let syntax = syntax_of(shell);
    let mut command = with_dash(shell);
    if syntax == Syntax::C {
        // A C shell that logs in by itself ignores SIGTERM, and its `$0` cannot be the script.
        code.before.insert_str(0, &format!("set loginsh; {}{}unset loginsh; ", profiles::C_FIRST, profiles::C_LAST));
        command.arg0(name).arg("-f");
    } else {
        command.arg("-l");
    }
    command.args(code.into_arguments(syntax, name));
    command
}

fn syntax_of(shell: &Path) -> Syntax {
    Syntax::of(shell).unwrap_or(Syntax::Bourne)
}
