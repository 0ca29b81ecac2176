//! How the shell of an interactive session is started at a terminal. It is the shell that has read the profiles, since a
//! second one would lack their aliases and functions. Each kind has its own way to restore `PATH` after them.

use super::profiles::{self, FILE, SAVED};
use super::shell::{self, Syntax};
use super::{restore_path, syntax_of, with_dash};
use crate::launch::environment::Variables;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

/// What a C shell prints when it has taken the line that Pawl types. The line has quotes in the middle of this.
const TAKEN: &[u8] = b"pawl-login\r\n";

/// `folder` is for this session's files, and does not exist yet. If they cannot be written, as on a full disk, it is a plain
/// login shell, with which the user can clear up.
pub fn command(shell: &Path, folder: &Path, variables: &mut Variables) -> Command {
    restoring_path(shell, folder, variables).unwrap_or_else(|_| with_dash(shell))
}

/// After a failure the variables are as they were.
fn restoring_path(shell: &Path, folder: &Path, variables: &mut Variables) -> io::Result<Command> {
    let restore = restore_path(syntax_of(shell));
    let mut command = with_dash(shell);
    // `sh` is a link to one of the others.
    let program = shell.canonicalize().unwrap_or_else(|_| shell.into());
    match (shell::name(shell), shell::name(&program)) {
        (Some("bash"), _) => {
            // In this mode it reads nothing but `ENV`. The mode also changes two defaults.
            command.arg("--posix");
            let usual = "set +o posix; shopt -u inherit_errexit; [ \"${HISTFILE-}\" != ~/.sh_history ] || HISTFILE=~/.bash_history\n";
            let mut code = usual.as_bytes().to_vec();
            for (variable, body) in variables.iter() {
                let Some(name) = function_beyond_posix(variable) else { continue };
                let definition = OsString::from_vec([name.as_bytes(), b" ".as_slice(), body.as_bytes()].concat());
                code.extend_from_slice(b"eval ");
                code.extend(Syntax::Bourne.quote(&[definition]));
                code.extend_from_slice(format!("; export -f -- {name}\n").as_bytes());
            }
            code.extend_from_slice([profiles::BASH, restore].concat().as_bytes());
            through_env(&code, folder, variables)?;
            variables.retain(|variable, _| function_beyond_posix(variable).is_none());
        }
        (Some("zsh"), _) => {
            // What `sched` holds runs before the first prompt.
            let own = r#""${ZDOTDIR:-$HOME}/.zshenv""#;
            let code = format!("sched +0 '{restore}'; [ ! -r {own} ] || . {own}");
            fs::create_dir(folder)?;
            fs::write(folder.join(".zshenv"), profiles::put_back("ZDOTDIR") + &code)?;
            divert("ZDOTDIR", folder.into(), variables);
        }
        (Some("fish"), _) => {
            command.args(["-l", "-C", restore]);
        }
        _ if syntax_of(shell) == Syntax::C => {
            command.arg("-f");
        }
        (_, Some("dash")) => {
            command.args(["-i", "-s", "-c", restore]);
        }
        (_, Some(name @ ("bash" | "ksh" | "mksh" | "lksh" | "busybox"))) => {
            // With a dash in its name it would read the profiles first, and they may set `ENV`.
            command = Command::new(shell);
            let default = match name {
                "ksh" => "$HOME/.kshrc",
                "mksh" | "lksh" => "$HOME/.mkshrc",
                _ => "",
            };
            let own = profiles::read_named(&format!("${{ENV-{default}}}"), "command .");
            through_env([profiles::POSIX, own.as_str(), restore].concat().as_bytes(), folder, variables)?;
            // These two do not expand it.
            if matches!(name, "mksh" | "lksh") {
                variables.insert("ENV".into(), variables[OsStr::new(FILE)].clone());
            }
        }
        _ => {}
    }
    Ok(command)
}

/// The name of the exported function in this variable, if it is like `a-b`, which bash does not import under `--posix`.
fn function_beyond_posix(variable: &OsStr) -> Option<&str> {
    let name = variable.to_str()?.strip_prefix("BASH_FUNC_")?.strip_suffix("%%")?;
    let is_sign = |letter: char| "-.:+@".contains(letter);
    let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_' || is_sign(letter));
    (is_word && name.contains(is_sign)).then_some(name)
}

/// Has an interactive shell run `code` in place of the file that `ENV` names.
fn through_env(code: &[u8], folder: &Path, variables: &mut Variables) -> io::Result<()> {
    let file = folder.join("env");
    fs::create_dir(folder)?;
    fs::write(&file, [profiles::put_back("ENV").as_bytes(), code].concat())?;
    variables.insert(FILE.into(), file.into());
    divert("ENV", format!("${FILE}").into(), variables);
    Ok(())
}

fn divert(name: &str, value: OsString, variables: &mut Variables) {
    let own = variables.insert(name.into(), value);
    variables.insert(SAVED.into(), own.unwrap_or_default());
}

/// For the shell of `command`, once it runs. A C shell takes code only from its terminal, so this types a line there, and
/// drops the echo of that. The shell has read no profile yet, so none can take the line for an answer.
pub fn log_in_at(shell: &Path, mut terminal: &File) -> io::Result<()> {
    if syntax_of(shell) != Syntax::C {
        return Ok(());
    }
    let line = [
        // With `-f`, tcsh neither loads its history nor saves it at the end. It runs `periodic` before each prompt.
        "echo pawl-''login; if ($?tcsh) history -c; if ($?tcsh) alias periodic 'if ($?savehist) history -S'; ",
        profiles::C_FIRST,
        "if ($?tcsh) history -L; ",
        profiles::C_LAST,
        restore_path(Syntax::C),
        "\n",
    ];
    terminal.write_all(line.concat().as_bytes())?;
    let mut shown = Vec::new();
    while !shown.ends_with(TAKEN) {
        let mut byte = [0];
        terminal.read_exact(&mut byte)?;
        shown.extend(byte);
    }
    Ok(())
}
