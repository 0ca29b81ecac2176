//! Where directives come from: `-c`, a script on standard input, or a prompt.

use pawl_dialect::refusal::Complaint;
use pawl_model::bounds;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use std::io::{self, BufRead, IsTerminal, Read};

/// Twice what one request may hold, which leaves room for quotes and blanks.
const LINE_BYTES: usize = 2 * bounds::VALUE_BYTES;

pub enum Input {
    Script(Box<dyn BufRead>),
    Prompt(Box<DefaultEditor>),
}

fn unreadable(error: impl std::fmt::Display) -> Complaint {
    Complaint::new(format!("qmgr: cannot read the directives: {error}"), 1)
}

impl Input {
    pub fn open(given: Vec<String>) -> Result<Self, Complaint> {
        Ok(if !given.is_empty() {
            Self::Script(Box::new(io::Cursor::new(given.join("\n"))))
        } else if io::stdin().is_terminal() {
            Self::Prompt(Box::new(DefaultEditor::new().map_err(unreadable)?))
        } else {
            Self::Script(Box::new(io::stdin().lock()))
        })
    }

    /// A line with its continuations, or None at the end.
    pub fn next_line(&mut self) -> Result<Option<String>, Complaint> {
        let mut whole = String::new();
        while let Some(line) = self.read(if whole.is_empty() { "Qmgr: " } else { "Qmgr< " })? {
            bounds::check("the size of a line in bytes", whole.len() + line.len(), LINE_BYTES).map_err(unreadable)?;
            let line = line.trim_start_matches('\u{feff}').trim_end();
            // Read as one line, a file that begins with a comment would do nothing, and succeed.
            if line.trim_start().contains('\r') {
                return Err(unreadable("lines end in a carriage return alone; save the file with LF or CRLF"));
            }
            match line.strip_suffix('\\').filter(|_| !line.trim_start().starts_with('#')) {
                Some(start) => whole += start,
                None => return Ok(Some(whole + line)),
            }
        }
        Ok(Some(whole).filter(|whole| !whole.is_empty()))
    }

    pub fn read(&mut self, prompt: &str) -> Result<Option<String>, Complaint> {
        match self {
            Self::Script(script) => {
                let mut line = Vec::new();
                let length = script.take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).map_err(unreadable)?;
                Ok((length > 0).then(|| String::from_utf8_lossy(&line).into_owned()))
            }
            Self::Prompt(editor) => match editor.readline(prompt) {
                Ok(line) => editor.add_history_entry(&line).map(|_| Some(line)).map_err(unreadable),
                Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
                Err(ReadlineError::Eof) => Ok(None),
                Err(error) => Err(unreadable(error)),
            },
        }
    }
}
