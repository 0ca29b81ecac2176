//! Getting a job's output to where it belongs: in place if the node has that folder, else through a
//! spool that is copied as it grows or once the job has ended.

use crate::files::output;
use crate::files::server::{FileClient, FileRequest};
use crate::files::transfer::{Transfer, answered};
use crate::files::tree::{self, Copied, Existing};
use pawl_host::file_system;
use pawl_model::Name;
use pawl_model::job::{Delivery, Process};
use pawl_model::message::{OutputFile, Sink};
use pawl_wire::channel::PIECE_BYTES;
use pawl_wire::frame;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const LOOK: Duration = Duration::from_millis(250);
/// In the job's folder, for the output and the errors.
const SPOOLS: [&str; 2] = ["stdout", "stderr"];
/// The same for a spool that this node itself adds to a file that elements share.
const ADDITIONS: [&str; 2] = ["stdout.added", "stderr.added"];

pub struct Opened {
    pub file: File,
    pub path: PathBuf,
    pub delivery: Option<Delivery>,
}

/// One of a job's two streams, unless it is joined to the other.
struct JobStream<'a> {
    host: Option<&'a Name>,
    target: OutputFile,
    /// The path that it would have on this node.
    here: PathBuf,
    remove_on_success: bool,
}

impl JobStream<'_> {
    /// Whether writing in place could cost other elements of the array their lines. This one's are then added at its end.
    fn endangers_other_elements(&self) -> bool {
        let has_own_name = self.here.file_name() == Some(self.target.name_in_folder.as_ref());
        self.target.is_shared && !has_own_name && (self.remove_on_success || file_system::may_lose_appends(&self.here))
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl<'a> Transfer<'a> {
    fn stream(&self, which: usize) -> Option<JobStream<'a>> {
        let launch = &self.spec.launch;
        let variables = &self.environment.variables;
        let Sink::File { host, target, remove_on_success } = [&launch.output, &launch.error][which] else {
            return None;
        };
        let mut host = host.as_ref();
        let mut target = target.clone();
        let folder = Path::new(&*launch.submit_folder);
        if let Some(mounted) = self.mounted(host, &folder.join(output::expand(&target.path, variables))) {
            let slash = if target.path.is_empty() || target.path.ends_with('/') { "/" } else { "" };
            host = None;
            target.path = format!("{}{slash}", mounted.display());
        }
        Some(JobStream {
            host,
            here: output::locate(&target, folder, variables),
            target,
            remove_on_success: *remove_on_success,
        })
    }

    fn locate(&self, stream: &JobStream) -> FileRequest {
        FileRequest::Locate(stream.target.clone(), self.spec.launch.submit_folder.to_string())
    }

    /// The paths that the output and the errors would have on this node.
    pub fn stream_paths(&self) -> Vec<PathBuf> {
        (0..2).filter_map(|which| self.stream(which)).map(|stream| stream.here).collect()
    }

    /// The output (0) or the errors (1).
    pub fn open(&mut self, which: usize) -> anyhow::Result<Option<Opened>> {
        let Some(stream) = self.stream(which) else { return Ok(None) };
        let launch = &self.spec.launch;
        let spec = self.spec;
        let in_spool = |names: [&str; 2], delivery: Delivery| -> anyhow::Result<Option<Opened>> {
            let path = spec.scratch.join(names[which]);
            Ok(Some(Opened { file: output::open(&path, true)?, path, delivery: Some(delivery) }))
        };
        let in_place = || {
            let file = output::open(&stream.here, stream.target.truncate)?;
            if stream.endangers_other_elements() && file.metadata()?.is_file() {
                return in_spool(
                    ADDITIONS,
                    Delivery { path: Some(stream.here.to_string_lossy().into()), is_live: false },
                );
            }
            Ok(Some(Opened { file, path: stream.here.clone(), delivery: None }))
        };
        if output::is_device(&stream.here) || (stream.host.is_none() && !launch.holds_output) {
            return in_place();
        }
        let request = self.locate(&stream);
        let found = self.with(stream.host, |remote| {
            let there = PathBuf::from(answered!(remote.ask(&request)).0);
            let is_shared = !launch.holds_output
                && stream.here.file_name() == there.file_name()
                && remote.shares(parent(&stream.here), parent(&there))?;
            Ok(Ok((there, is_shared)))
        });
        // A host that cannot be asked now gets another chance at the end.
        let there = match found {
            Ok((_, true)) => return in_place(),
            found => found.ok().map(|(there, _)| there),
        };
        let is_live = there.is_some() && stream.target.truncate && !launch.holds_output && !stream.remove_on_success;
        if let Some(path) = there.clone().filter(|_| is_live) {
            let request = FileRequest::Create { path: path.into(), mode: 0o666 & !launch.umask };
            self.with(stream.host, |remote| remote.ask(&request)).map_err(anyhow::Error::msg)?;
        }
        in_spool(SPOOLS, Delivery { path: there.map(|path| path.to_string_lossy().into()), is_live })
    }

    fn spools<'p>(&self, process: &'p Process) -> Vec<(JobStream<'a>, &'p Path, &'p Delivery)> {
        let spool = |which: usize| {
            Some((
                self.stream(which)?,
                [&process.output, &process.error][which].as_ref(),
                process.deliveries[which].as_ref()?,
            ))
        };
        (0..2).filter_map(spool).collect()
    }

    /// Copies the spools that are live as they grow, until this process is killed.
    pub fn follow(&mut self, process: &Process) -> ! {
        let mut live: Vec<_> = self
            .spools(process)
            .into_iter()
            .filter(|(.., delivery)| delivery.is_live)
            .map(|spool| (spool, 0))
            .collect();
        loop {
            for ((stream, spool, delivery), sent) in &mut live {
                if spool.metadata().is_ok_and(|found| found.len() != *sent) {
                    match self.with(stream.host, |remote| {
                        catch_up(remote, spool, delivery.path.clone().unwrap_or_default().into())
                    }) {
                        Ok(size) => *sent = size,
                        Err(_) => self.forget_links(),
                    }
                }
            }
            std::thread::sleep(LOOK);
        }
    }

    /// Once the job has ended. Returns what went wrong.
    pub fn deliver(&mut self, process: &Process, has_succeeded: bool) -> Vec<String> {
        let mut troubles = Vec::new();
        let mut written = Vec::new();
        for (stream, spool, delivery) in
            self.spools(process).into_iter().filter(|(stream, ..)| !(stream.remove_on_success && has_succeeded))
        {
            if ADDITIONS.iter().any(|name| spool.ends_with(name)) {
                let mode = 0o666 & !self.spec.launch.umask;
                if let Err(error) = File::open(spool).and_then(|mut lines| tree::extend(&stream.here, mode, &mut lines))
                {
                    troubles.push(format!("cannot write {}: {error}", stream.here.display()));
                }
                continue;
            }
            let locate = self.locate(&stream);
            let delivered = self.with(stream.host, |remote| {
                let there = answered!(remote.ask(&locate)).0;
                if delivery.is_live {
                    answered!(catch_up(remote, spool, there.clone()));
                    return Ok(remote.ask(&FileRequest::Sync(there))?.map(|(there, _)| there));
                }
                let existing = if stream.target.truncate && !written.contains(&there) {
                    Existing::Overwritten
                } else {
                    Existing::Extended
                };
                Ok(put(remote, spool, there.clone(), existing)?.map(|()| there))
            });
            match delivered {
                Ok(there) => written.push(there),
                Err(why) => troubles.push(why),
            }
        }
        troubles
    }
}

pub fn put(remote: &mut FileClient, source: &Path, destination: OsString, existing: Existing) -> Copied<()> {
    put_tree(remote, destination, existing, |out| tree::send(out, Ok(vec![source.into()])))
}

pub fn put_contents(remote: &mut FileClient, folder: &Path, destination: OsString, existing: Existing) -> Copied<()> {
    put_tree(remote, destination, existing, |out| tree::send_contents(out, folder))
}

fn put_tree(
    remote: &mut FileClient,
    destination: OsString,
    existing: Existing,
    send: impl FnOnce(&mut std::os::unix::net::UnixStream) -> Copied<()>,
) -> Copied<()> {
    frame::write(&mut remote.0, &FileRequest::Put(destination, existing))?;
    let sent = send(&mut remote.0)?;
    let answer: crate::files::server::Answer = frame::read(&mut remote.0, frame::MEDIUM)?;
    Ok(sent.and(answer).map(drop))
}

/// Sends what the other file lacks. Each byte has its place, so sending one twice does no harm.
fn catch_up(remote: &mut FileClient, spool: &Path, path: OsString) -> Copied<u64> {
    let (file, size) = match File::open(spool).and_then(|file| Ok((file.metadata()?.len(), file))) {
        Ok((size, file)) => (file, size),
        Err(error) => return Ok(Err(format!("cannot read {}: {error}", spool.display()))),
    };
    let mut offset = answered!(remote.ask(&FileRequest::Look(path.clone()))).1.unwrap_or(0);
    let mut buffer = vec![0; 8 * PIECE_BYTES];
    // A job that writes to /dev/stderr with `>` empties its spool.
    if offset > size {
        answered!(remote.ask(&FileRequest::Create { path: path.clone(), mode: 0o600 }));
        offset = 0;
    }
    while let count @ 1.. = file.read_at(&mut buffer, offset)? {
        answered!(remote.ask(&FileRequest::Write {
            path: path.clone(),
            offset,
            bytes: buffer[..count].to_vec().into()
        }));
        offset += count as u64;
    }
    Ok(Ok(offset))
}
