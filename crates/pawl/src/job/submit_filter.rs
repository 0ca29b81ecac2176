//! TORQUE's submit filter: a site's program that rewrites or refuses a script. It runs as whoever submits.

use crate::console::reason;
use pawl_dialect::qsub::script::clean;
use pawl_dialect::refusal::Complaint;
use pawl_model::bounds;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};

/// The exit code by which a filter says that the job is against the site's rules.
const REJECTED: i32 = 255;
/// The exit code of a shell that does not find a program, such as one whose name ends in a carriage return.
const NOT_FOUND: i32 = 127;

/// What the filter prints for this script, up to one byte more than a script may have.
pub fn apply(filter: &str, arguments: &[OsString], script: &[u8]) -> Result<Vec<u8>, Complaint> {
    if !Path::new(filter).is_file() {
        let complaint = Complaint::new(format!("qsub: invalid submit filter: \"{filter}\""), 1);
        return Err(complaint.hint("SUBMITFILTER in torque.cfg names no file that this account can reach"));
    }
    let unusable = |why: &str| Complaint::new(format!("qsub: cannot use the submit filter {filter}: {why}"), 1);
    let (status, filtered) = run(filter, arguments, script).map_err(|error| unusable(&reason(&error)))?;
    let text = match status.code() {
        Some(0) if filtered.trim_ascii().is_empty() && !script.trim_ascii().is_empty() => {
            return Err(unusable("it printed no script, so the job would run nothing"));
        }
        Some(0) => return Ok(filtered),
        Some(NOT_FOUND) if needs_cleaning(filter) => {
            return Err(unusable("it has CRLF line ends or a byte-order mark; save it as UTF-8 with LF"));
        }
        Some(REJECTED) => concat!(
            "qsub: Your job has been administratively rejected by the queueing system.\n",
            "qsub: There may be a more detailed explanation prior to this notice."
        ),
        _ => "qsub: submit filter returned an error code, aborting job submission.",
    };
    Err(Complaint::new(text, 1).hint(format!("the submit filter {filter} has refused the job ({status})")))
}

fn needs_cleaning(filter: &str) -> bool {
    std::fs::read(filter).is_ok_and(|saved| clean(saved.clone(), &mut Vec::new()) != Ok(saved))
}

/// Both streams are files. With pipes, a process that the filter leaves behind would hold up `qsub`.
fn run(filter: &str, arguments: &[OsString], script: &[u8]) -> io::Result<(ExitStatus, Vec<u8>)> {
    let mut input = unnamed_file()?;
    input.write_all(script)?;
    input.rewind()?;
    let mut output = unnamed_file()?;
    // The shell runs a filter that has no `#!` line. It gets the arguments as words, and so does not interpret them.
    let status = Command::new("/bin/sh")
        .args(["-c", r#"exec "$0" "$@""#, filter])
        .args(arguments)
        .stdin(input)
        .stdout(output.try_clone()?)
        .status()?;
    output.rewind()?;
    let mut filtered = Vec::new();
    output.take(bounds::SCRIPT_BYTES as u64 + 1).read_to_end(&mut filtered)?;
    Ok((status, filtered))
}

/// `TMPDIR` is often left over from a job that has ended.
fn unnamed_file() -> io::Result<File> {
    tempfile::tempfile().or_else(|_| tempfile::tempfile_in("/tmp"))
}
