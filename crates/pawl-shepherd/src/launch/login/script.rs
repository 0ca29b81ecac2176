//! How the script of a batch job is started.
//!
//! The login shell gets its code with `-c`, so a profile may read all its standard input. For a profile that starts
//! another shell, the start file has a second way to start the script.

use super::interpreter::{Interpreter, reads_bash_env};
use super::profiles::{self, FILE, SAVED};
use super::shell::{self, Syntax};
use super::start_code::{StartCode, quote_path};
use super::{Code, log_in, restore_path, start_file, syntax_of, words_of};
use crate::record::Spec;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const BASH_ENV_FILE: &str = "bash_env";

pub struct ScriptStart<'a> {
    spec: &'a Spec,
    shell: &'a Path,
    interpreter: Interpreter,
    script: PathBuf,
    code: StartCode,
}

impl<'a> ScriptStart<'a> {
    pub fn new(spec: &'a Spec, shell: &'a Path) -> Self {
        Self {
            spec,
            shell,
            interpreter: Interpreter::of(&spec.launch.program, spec.launch.shell.as_deref(), shell),
            script: spec.scratch.join("script"),
            code: StartCode::new(&spec.scratch.join(start_file::NAME), &spec.scratch.join(start_file::STATUS)),
        }
    }

    /// As the owner, in the process that becomes the login shell. Returns the start file, open for reading.
    pub fn write_files(&self) -> io::Result<File> {
        let start_command = self.command_for_another_shell(std::process::id());
        if let Interpreter::SecondLogin(words) = &self.interpreter
            && reads_bash_env(words)
        {
            std::fs::write(self.spec.scratch.join(BASH_ENV_FILE), self.bash_env(words, &start_command))?;
        }
        start_file::write(&self.spec.scratch, &start_command)
    }

    pub fn command(&self) -> Command {
        let syntax = syntax_of(self.shell);
        let after_profiles = self.code.unless_begun(syntax) + restore_path(syntax);
        let before = after_profiles.clone() + &self.code.mark_begun(syntax);
        let executing = |words: &[OsString]| Code {
            before: format!("{before}exec "),
            words: self.with_script(words),
            after: " </dev/null".into(),
        };
        let code = match &self.interpreter {
            Interpreter::LoginShell => self.reading(syntax, &before),
            Interpreter::Program(words) => executing(words),
            Interpreter::SecondLogin(words) if reads_bash_env(words) => {
                let mut path = OsString::from(format!("{FILE}="));
                path.push(self.spec.scratch.join(BASH_ENV_FILE));
                let env = ["/usr/bin/env".into(), path, format!("BASH_ENV=${FILE}").into()];
                let bash = [&env[..], &words[..1], &["--noprofile".into(), "-l".into()], &words[1..]].concat();
                Code { before: format!("{before}{}exec ", save_bash_env(syntax)), ..executing(&bash) }
            }
            Interpreter::SecondLogin(words) => {
                Code { before: after_profiles + "exec ", words: self.second_login(words), after: String::new() }
            }
        };
        log_in(self.shell, code, &self.script)
    }

    /// Its profiles may drop Pawl's commands from `PATH` once more, or never return.
    fn second_login(&self, words: &[OsString]) -> Vec<OsString> {
        let syntax = Syntax::Bourne;
        let commands = quote_path(&self.spec.home.join("bin"));
        let before = format!(
            "{}PAWL_PATH={commands}; {}{}",
            self.code.unless_begun(syntax),
            restore_path(syntax),
            self.code.mark_begun(syntax)
        );
        [words, &["-l".into()], &self.reading(syntax, &before).into_arguments(syntax, &self.script)].concat()
    }

    /// What a second bash runs in place of its profiles, which may drop Pawl's commands from `PATH` once more, or never
    /// return. It fills the start file again while it reads them. So if bash ignores this, as it does under
    /// `POSIXLY_CORRECT`, the script still counts as begun.
    fn bash_env(&self, words: &[OsString], start_command: &[u8]) -> Vec<u8> {
        let syntax = Syntax::Bourne;
        let start_file = quote_path(&self.spec.scratch.join(start_file::NAME));
        let commands = quote_path(&self.spec.home.join("bin"));
        let contents = syntax.quote(&[OsString::from_vec(start_file::contents(start_command))]);
        let options = if words.contains(&"-u".into()) { "set +T -u" } else { "set +T" };
        let begin = format!("{options}; {}{}", restore_path(syntax), self.code.mark_begun(syntax));
        // After an error such as that of `${X?}`, bash drops the rest of this file and runs the script all the same. The
        // trap then comes before the script's first command, under `-T` even in a subshell.
        let trap = format!(r#"{{ [[ ${{BASH_SOURCE-}} != "$0" ]] || {{ trap - DEBUG; {begin}}}; }} 2>/dev/null"#);
        let rest = [
            format!(" >|{start_file}; exec <{start_file}; export PAWL_PATH={commands}\n"),
            format!("set -T +u; trap {} DEBUG\n", String::from_utf8_lossy(&syntax.quote(&[trap]))),
            profiles::BASH.into(),
            profiles::read_named("${BASH_ENV-}", "."),
            "[[ $(trap -p DEBUG) != *PAWL_PATH* ]] || trap - DEBUG\n".into(),
            self.code.unless_begun(syntax),
            begin,
            "exec </dev/null\n".into(),
        ];
        [(profiles::put_back("BASH_ENV") + "printf %s ").into_bytes(), contents, rest.concat().into_bytes()].concat()
    }

    /// Has the shell read the script itself.
    fn reading(&self, syntax: Syntax, before: &str) -> Code {
        let script = quote_path(&self.script);
        let words = words_of(&self.spec.launch.program.arguments);
        match syntax {
            Syntax::Bourne => {
                Code { before: format!("{before}set -- "), words, after: format!("; exec </dev/null; . {script}") }
            }
            // Its standard input stays the start file, which is empty by then.
            Syntax::C => Code { before: format!("{before}set argv = ("), words, after: format!("); source {script}") },
            Syntax::Fish => Code { before: format!("{before}source {script} "), words, after: " </dev/null".into() },
        }
    }

    fn with_script(&self, interpreter: &[OsString]) -> Vec<OsString> {
        let program = &self.spec.launch.program;
        let mut words = interpreter.to_vec();
        if program.script.is_some() {
            words.push(self.script.clone().into());
        }
        words.extend(words_of(&program.arguments));
        words
    }

    /// The start file's command. `leader` is the process of the login shell.
    fn command_for_another_shell(&self, leader: u32) -> Vec<u8> {
        let (choice, interpreter) = match &self.interpreter {
            Interpreter::LoginShell => (self.choose_shell(), &[][..]),
            // A second login would run into the same profile.
            Interpreter::Program(words) | Interpreter::SecondLogin(words) => ("set --; ".into(), &words[..]),
        };
        self.code.for_another_shell(&choice, &self.with_script(interpreter), "</dev/null", &format!("$$ != {leader}"))
    }

    /// Code that sets `$@` to the shell for a script that the login shell would have read. With no `#!` line and no `-S`,
    /// that is the choice of the shell in `$0`: bash and ksh take any script, and a C shell one that begins with `#`.
    fn choose_shell(&self) -> String {
        let script = self.spec.launch.program.script.as_ref().map_or(&[][..], |script| script.as_slice());
        let syntax = syntax_of(self.shell);
        let no_profiles = shell::no_profiles(self.shell).unwrap_or_default();
        let own = format!("set -- {} {no_profiles}", quote_path(self.shell));
        if self.spec.launch.shell.is_some() || script.starts_with(b"#!") {
            return format!("{own}; ");
        }
        let otherwise = if syntax == Syntax::Bourne { own.as_str() } else { "set -- /bin/sh" };
        let for_c_shell = if script.starts_with(b"#") { r#"set -- "${0#-}""# } else { otherwise };
        format!(r#"case $0 in *bash|*ksh) set -- "${{0#-}}" ;; *csh) {for_c_shell} ;; *) {otherwise} ;; esac; "#)
    }
}

/// The first login's profiles may have set it, as Lmod's does.
fn save_bash_env(syntax: Syntax) -> String {
    match syntax {
        Syntax::Bourne => format!(r#"export {SAVED}="${{BASH_ENV-}}"; "#),
        Syntax::C => format!("if (! $?BASH_ENV) setenv BASH_ENV; setenv {SAVED} $BASH_ENV:q; "),
        Syntax::Fish => format!(r#"set -x {SAVED} "$BASH_ENV"; "#),
    }
}
