//! How the script of a batch job is started.
//!
//! The login shell gets its code with `-c`, so a profile may read all its standard input. For a profile that starts
//! another shell, the start file has a second way to start the script.

use super::interpreter::Interpreter;
use super::shell::{self, Syntax};
use super::start_code::{StartCode, quote_path};
use super::{Code, log_in, restore_path, start_file, syntax_of, words_of};
use crate::record::Spec;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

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

    pub fn command(&self) -> Command {
        let syntax = syntax_of(self.shell);
        let mut before = self.code.unless_begun(syntax) + restore_path(syntax);
        let code = match &self.interpreter {
            Interpreter::LoginShell => self.reading(syntax, before),
            Interpreter::Program(words) => {
                before += &self.code.mark_begun(syntax);
                Code { before: before + "exec ", words: self.with_script(words), after: " </dev/null".into() }
            }
            Interpreter::SecondLogin(words) => {
                Code { before: before + "exec ", words: self.second_login(words), after: String::new() }
            }
        };
        log_in(self.shell, code, &self.script)
    }

    /// Its profiles may drop Pawl's commands from `PATH` once more, or never return.
    fn second_login(&self, words: &[OsString]) -> Vec<OsString> {
        let syntax = Syntax::Bourne;
        let commands = quote_path(&self.spec.home.join("bin"));
        let before = format!("{}PAWL_PATH={commands}; {}", self.code.unless_begun(syntax), restore_path(syntax));
        [words, &["-l".into()], &self.reading(syntax, before).into_arguments(syntax, &self.script)].concat()
    }

    /// Has the shell read the script itself.
    fn reading(&self, syntax: Syntax, before: String) -> Code {
        let before = before + &self.code.mark_begun(syntax);
        let script = quote_path(&self.script);
        let words = words_of(&self.spec.launch.program.arguments);
        match syntax {
            Syntax::Bourne => {
                Code { before: before + "set -- ", words, after: format!("; exec </dev/null; . {script}") }
            }
            // Its standard input stays the start file, which is empty by then.
            Syntax::C => Code { before: before + "set argv = (", words, after: format!("); source {script}") },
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
    pub fn command_for_another_shell(&self, leader: u32) -> Vec<u8> {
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
        // These read a profile for every script, and that may be the one that replaces them.
        let no_profiles = match syntax {
            Syntax::Fish => "--no-config",
            _ if syntax == Syntax::C || shell::is_zsh(self.shell) => "-f",
            _ => "",
        };
        let own = format!("set -- {} {no_profiles}", quote_path(self.shell));
        if self.spec.launch.shell.is_some() || script.starts_with(b"#!") {
            return format!("{own}; ");
        }
        let otherwise = if syntax == Syntax::Bourne { own.as_str() } else { "set -- /bin/sh" };
        let for_c_shell = if script.starts_with(b"#") { r#"set -- "${0#-}""# } else { otherwise };
        format!(r#"case $0 in *bash|*ksh) set -- "${{0#-}}" ;; *csh) {for_c_shell} ;; *) {otherwise} ;; esac; "#)
    }
}
