//! How the command of a session is started. As for a script, the login shell's standard input is a start file, which a
//! shell that a profile starts would read. The command then takes its own standard input back.

use super::shell::{self, Syntax};
use super::start_code::{StartCode, bourne_shell};
use super::{Code, log_in, restore_path, start_file, syntax_of, words_of};
use pawl_model::Bytes;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};

const FROM_ERRORS: &str = "<&2";

#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// A program and its arguments. With none, it is the shell.
    Command(&'a [Bytes]),
    /// The login shell reads it itself, so it has the functions and aliases of the profiles.
    Line(&'a Bytes),
}

impl Work<'_> {
    /// The program that does it, with its arguments.
    fn words(self, shell: &Path) -> Vec<OsString> {
        match self {
            Self::Command([]) => vec![shell.into()],
            Self::Command(arguments) => words_of(arguments),
            Self::Line(line) => {
                let mut words: Vec<OsString> = vec![shell.into()];
                words.extend(shell::no_profiles(shell).map(OsString::from));
                words.push("-c".into());
                words.extend(words_of(std::slice::from_ref(line)));
                words
            }
        }
    }

    /// `input` is the redirection that gives it its standard input, or is empty.
    fn code(self, shell: &Path, before: &str, input: &str) -> Code {
        let syntax = syntax_of(shell);
        let Self::Line(line) = self else {
            let mut words = self.words(shell);
            let mut after = format!(" {input}");
            if syntax != Syntax::Bourne {
                let code = format!(r#"exec "$@"{}"#, std::mem::take(&mut after));
                words = [[bourne_shell(), "-c", code.as_str(), "sh"].map(OsString::from).to_vec(), words].concat();
            }
            return Code { before: format!("{before}exec "), words, after };
        };
        let (lead, after) = match syntax {
            Syntax::Bourne => (format!("exec {input}; eval "), String::new()),
            // A C shell cannot name a descriptor, and redirects what `eval` runs only in a subshell.
            Syntax::C => ("(eval ".into(), format!(") {}", if input == FROM_ERRORS { "</dev/tty" } else { input })),
            Syntax::Fish => ("eval ".into(), format!(" {input}")),
        };
        Code { before: format!("{before}{lead}"), words: words_of(std::slice::from_ref(line)), after }
    }
}

/// The login shell, with its standard input. This process must be the one that starts it. `folder` is for this session's
/// files, and does not exist yet. With no `pipe`, the command reads the terminal that is its standard error. If the files
/// cannot be written, as on a full disk, there is no start file, and the login shell has the input of the command.
pub fn command(shell: &Path, work: Work, folder: &Path, pipe: Option<&HeldPipe>) -> (Command, Option<File>) {
    let input = pipe.map_or(FROM_ERRORS.into(), |pipe| format!("</proc/{}/fd/2", pipe.holder.id()));
    let path = folder.join(start_file::NAME);
    let start = StartCode::new(&path, &folder.join(start_file::STATUS));
    let is_child = format!("$PPID != {}", std::process::id());
    let line = start.for_another_shell("set --; ", &work.words(shell), &input, &is_child);
    let syntax = syntax_of(shell);
    let written = fs::create_dir(folder).and_then(|()| fs::write(&path, start_file::contents(&line)));
    let Ok(file) = written.and_then(|()| File::open(&path)) else {
        let _ = fs::remove_file(&path);
        return (log_in(shell, work.code(shell, restore_path(syntax), ""), shell), None);
    };
    let before = format!("{}{}{}", start.unless_begun(syntax), start.mark_begun(syntax), restore_path(syntax));
    (log_in(shell, work.code(shell, &before, &input), shell), Some(file))
}

/// Whether a login shell was started and the command was not.
pub fn has_not_begun(folder: &Path) -> bool {
    File::open(folder).is_ok_and(|folder| start_file::is_unused(&folder))
}

/// A pipe that a command can open by name, since a C shell closes the descriptors that it inherits. It is the standard
/// error of a process that only waits: this one's own descriptors are closed to the job. A FIFO would not do, as a
/// command that opens `/dev/stdin` after the end of its input would wait for ever.
pub struct HeldPipe {
    holder: Child,
}

impl HeldPipe {
    pub fn new() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let mut holder = Command::new("/bin/sh");
        holder.args(["-c", "echo; read line"]).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(reader);
        let mut pipe = Self { holder: holder.spawn()? };
        // Its descriptors are open to the job only once its program runs.
        if let Some(mut output) = pipe.holder.stdout.take() {
            output.read_exact(&mut [0])?;
        }
        Ok((pipe, writer))
    }
}

impl Drop for HeldPipe {
    fn drop(&mut self) {
        let _ = self.holder.kill();
        let _ = self.holder.wait();
    }
}
