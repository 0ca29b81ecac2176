//! The commands that run a job's script, or its interactive session, in a login shell. The user's words are always quoted.

pub mod at_terminal;
mod interpreter;
pub mod script;
pub mod shell;
mod start_code;
pub mod start_file;

use super::environment::Variables;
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

/// A C shell that logs in by itself ignores SIGTERM, and its `$0` cannot be the script. So it is told what to read.
const C_SHELL_PROFILES: &str = "set loginsh; if (-r /etc/csh.cshrc) source /etc/csh.cshrc; \
    if (-r /etc/csh.login) source /etc/csh.login; \
    if ($?tcsh && -r ~/.tcshrc) source ~/.tcshrc; if (! ($?tcsh && -r ~/.tcshrc) && -r ~/.cshrc) source ~/.cshrc; \
    if (-r ~/.login) source ~/.login; unset loginsh; ";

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
        code.before.insert_str(0, C_SHELL_PROFILES);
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

fn executing(shell: &Path, words: Vec<OsString>) -> Code {
    Code { before: format!("{}exec ", restore_path(syntax_of(shell))), words, after: String::new() }
}

/// For a session that names a command, and has no terminal.
pub fn command(shell: &Path, arguments: &[Bytes]) -> Command {
    log_in(shell, executing(shell, words_of(arguments)), shell)
}

/// For a session that names none. At a terminal that is the login shell itself, since a second shell would lack the profiles'
/// aliases and functions. Most shells have some way to run code after their profiles, and that restores `PATH`.
pub fn session(shell: &Path, has_terminal: bool, variables: &mut Variables) -> Command {
    if !has_terminal {
        return log_in(shell, executing(shell, vec![shell.into()]), shell);
    }
    let restore = restore_path(syntax_of(shell));
    let mut command = with_dash(shell);
    // `sh` is a link to one of the others.
    let program = shell.canonicalize().unwrap_or_else(|_| shell.into());
    match shell::name(&program) {
        Some("bash") => {
            let mut once = OsString::from(format!("{restore}unset PAWL_ONCE; "));
            let mut hook = OsString::from(r#"eval "${PAWL_ONCE-}""#);
            match variables.get(OsStr::new("PROMPT_COMMAND")) {
                Some(own) => hook = [own.as_os_str(), hook.as_os_str()].join(OsStr::new("\n")),
                None => once.push("export -n PROMPT_COMMAND"),
            }
            variables.extend([("PAWL_ONCE".into(), once), ("PROMPT_COMMAND".into(), hook)]);
        }
        Some("dash") => {
            command.args(["-i", "-s", "-c", restore]);
        }
        Some("ksh" | "mksh") => {
            // It expands this after its profiles, and the braces run in the shell itself.
            let own_file =
                || format!("${{ {restore}unset ENV; }}$HOME/.{}rc", shell::name(&program).unwrap_or_default());
            variables.entry("ENV".into()).or_insert_with(|| own_file().into());
        }
        Some("fish") => {
            command.args(["-l", "-C", restore]);
        }
        _ => {}
    }
    command
}
