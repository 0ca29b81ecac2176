//! How a command is started at a terminal. As for a script, the login shell's standard input is a start file, which a
//! shell that a profile starts would read. The command takes the terminal back from its standard error.

use super::shell::Syntax;
use super::start_code::{StartCode, bourne_shell};
use super::{executing, log_in, start_file, syntax_of, words_of};
use pawl_model::Bytes;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct CommandStart {
    start_file: PathBuf,
    status_file: PathBuf,
}

impl CommandStart {
    pub fn new(folder: &Path, task: usize) -> Self {
        let path = |name: &str| folder.join(format!("{name}.{task}"));
        Self { start_file: path(start_file::NAME), status_file: path(start_file::STATUS) }
    }

    /// The login shell, with its standard input. This process must be the one that starts it.
    pub fn command(&self, shell: &Path, arguments: &[Bytes]) -> io::Result<(Command, File)> {
        let start = StartCode::new(&self.start_file, &self.status_file);
        let mut words = words_of(arguments);
        let line = start.for_another_shell("set --; ", &words, "<&2", &format!("$PPID != {}", std::process::id()));
        fs::write(&self.start_file, [start_file::EMPTY_LINES, line.as_slice(), b"\n".as_slice()].concat())?;
        let syntax = syntax_of(shell);
        if syntax != Syntax::Bourne {
            words = [[bourne_shell(), "-c", r#"exec "$@" <&2"#, "sh"].map(OsString::from).to_vec(), words].concat();
        }
        let mut code = executing(shell, words);
        code.before.insert_str(0, &(start.unless_begun(syntax) + &start.mark_begun(syntax)));
        if syntax == Syntax::Bourne {
            code.after = " <&2".into();
        }
        Ok((log_in(shell, code, shell), File::open(&self.start_file)?))
    }

    /// Whether a login shell was started and the command was not.
    pub fn is_unused(&self) -> bool {
        fs::metadata(&self.start_file).is_ok_and(|found| found.len() > 0)
    }
}

impl Drop for CommandStart {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.start_file);
        let _ = fs::remove_file(&self.status_file);
    }
}
