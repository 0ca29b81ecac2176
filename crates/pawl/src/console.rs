//! The two output streams. Scripts get the dialect's text and any limit that was passed; a terminal also gets hints.

pub mod table;

use pawl_dialect::printable;
use pawl_dialect::refusal::Complaint;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

/// What a shell reports for a command that SIGPIPE ended.
const CLOSED_PIPE: i32 = 141;

pub struct Console {
    pub out: BufWriter<Stdout>,
    /// The exit status: that of the last failure.
    pub status: i32,
    /// Failures change the status but are not shown.
    pub is_quiet: bool,
}

impl Console {
    pub fn new() -> Self {
        Self { out: BufWriter::with_capacity(1 << 16, io::stdout()), status: 0, is_quiet: false }
    }

    pub fn print(&mut self, text: &str) -> Result<(), Complaint> {
        self.out.write_all(text.as_bytes()).map_err(unwritable)
    }

    pub fn flush(&mut self) -> Result<(), Complaint> {
        self.out.flush().map_err(unwritable)
    }

    /// Reports a failure that need not end the command.
    pub fn fail(&mut self, complaint: Complaint) {
        // The streams keep their order where they share a file. If this flush fails, the one in `finish` reports it.
        let _ = self.out.flush();
        self.status = complaint.status;
        if !self.is_quiet && !complaint.text.is_empty() {
            let (first, usage) = complaint.text.split_once('\n').unwrap_or((&complaint.text, ""));
            say(first);
            let is_new = !first.contains(complaint.hint.lines().next().unwrap_or_default());
            if is_new && (complaint.names_limit || io::stderr().is_terminal()) {
                say(&format!("  {}", complaint.hint));
            }
            for line in usage.lines() {
                say(line);
            }
        }
    }

    pub fn finish(mut self, result: Result<(), Complaint>) -> i32 {
        if let Err(complaint) = result.and_then(|()| self.flush()) {
            self.fail(complaint);
        }
        self.status
    }
}

pub fn unwritable(error: io::Error) -> Complaint {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Complaint::new("", CLOSED_PIPE),
        _ => Complaint::new(format!("pawl: cannot write the output: {error}"), 1),
    }
}

/// One line on standard error.
pub fn say(line: &str) {
    let columns: Vec<_> = line.split('\t').map(printable).collect();
    let _ = io::stderr().write_all((columns.join("\t") + "\n").as_bytes());
}

/// One line on standard error, only if that is a terminal.
pub fn advise(line: &str) {
    if io::stderr().is_terminal() {
        say(line);
    }
}

/// The text of `strerror`, without the number that Rust appends.
pub fn reason(error: &io::Error) -> String {
    error.raw_os_error().map_or(error.to_string(), |number| nix::errno::Errno::from_raw(number).desc().into())
}

/// Prints the error of one of Pawl's own verbs, if it failed, and returns its exit status.
pub fn exit_status_of(result: anyhow::Result<i32>) -> i32 {
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return CLOSED_PIPE;
        }
        for line in format!("pawl: {error:#}").lines() {
            say(line);
        }
        1
    })
}
