//! The shepherd's two ways to report: the record on disk, and the socket to whichever agent is running.

use crate::record::{self, Entry, Writer};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use pawl_model::Name;
use pawl_model::attribute::Edit;
use pawl_model::job::{Ending, Process, RunId};
use pawl_model::message::{Control, Report};
use pawl_wire::frame;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

// An agent that is slower than this is dropped: it must never hold up a limit.
const WRITE_TIME: Duration = Duration::from_millis(100);
const READ_TIME: Duration = Duration::from_millis(750);

pub struct Reporter {
    run: RunId,
    record: Writer,
    listener: UnixListener,
    agent: Option<UnixStream>,
    /// The script's session and files, which even a start that then fails may have.
    process: Option<Process>,
    /// Each agent that connects is told so.
    has_started: bool,
    /// Orders that have been read, and not yet obeyed.
    early_orders: Vec<Control>,
    /// The last edit of each member of `resources_used`.
    used_by_hooks: Vec<Edit>,
}

/// An end that has been reported once.
pub struct ReportedEnd {
    entry: Entry,
    report: Report,
    is_recorded: bool,
}

impl Reporter {
    pub fn new(run: RunId, record: Writer, listener: UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let mut reporter = Self {
            run,
            record,
            listener,
            agent: None,
            process: None,
            has_started: false,
            early_orders: Vec::new(),
            used_by_hooks: Vec::new(),
        };
        reporter.accept_agent();
        Ok(reporter)
    }

    pub fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    pub fn is_record_removed(&self) -> bool {
        self.record.is_forgotten()
    }

    pub fn listener(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    pub fn agent(&self) -> Option<BorrowedFd<'_>> {
        self.agent.as_ref().map(AsFd::as_fd)
    }

    pub fn accept_agent(&mut self) {
        let Ok((agent, _)) = self.listener.accept() else { return };
        let has_timeouts =
            agent.set_write_timeout(Some(WRITE_TIME)).is_ok() && agent.set_read_timeout(Some(READ_TIME)).is_ok();
        self.agent = has_timeouts.then_some(agent);
        if let Some(process) = self.process.clone().filter(|_| self.has_started) {
            self.tell(&Report::Started(self.run, process));
        }
    }

    /// None if the agent has gone.
    pub fn read_order(&mut self) -> Option<Control> {
        let order = frame::read(self.agent.as_mut()?, frame::ANY).ok();
        if order.is_none() {
            self.agent = None;
        }
        order
    }

    /// All the orders that have come so far. It does not wait for any.
    pub fn read_ahead(&mut self) -> &[Control] {
        self.accept_agent();
        while let Some(agent) = self.agent()
            && poll(&mut [PollFd::new(agent, PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
            && let Some(order) = self.read_order()
        {
            self.early_orders.push(order);
        }
        &self.early_orders
    }

    pub fn take_early_orders(&mut self) -> Vec<Control> {
        std::mem::take(&mut self.early_orders)
    }

    pub fn tell(&mut self, report: &Report) {
        if let Some(agent) = &mut self.agent
            && frame::write(agent, report).is_err()
        {
            self.agent = None;
        }
    }

    /// For what comes of running hooks.
    pub fn pass_on(&mut self, report: Report) {
        match report {
            Report::UsedByHooks(_, edits) => self.note_hook_usage(edits),
            other => self.tell(&other),
        }
    }

    pub fn used_by_hooks(&self) -> &[Edit] {
        &self.used_by_hooks
    }

    pub fn note_hook_usage(&mut self, edits: Vec<Edit>) {
        for edit in edits {
            self.used_by_hooks.retain(|earlier| earlier.resource != edit.resource);
            self.used_by_hooks.push(edit);
        }
        self.tell_hook_usage();
    }

    /// Neither the agent nor the server stores it before the end, so it is repeated.
    pub fn tell_hook_usage(&mut self) {
        if !self.used_by_hooks.is_empty() {
            self.tell(&Report::UsedByHooks(self.run, self.used_by_hooks.clone()));
        }
    }

    /// For the agent's log. The line must not quote the job's script, variables or arguments.
    pub fn log(&mut self, line: String) {
        self.tell(&Report::Noted(self.run, line));
    }

    pub fn report_start(&mut self, process: Process) {
        let _ = self.record.append(&Entry::Started(process.clone()));
        self.tell(&Report::Started(self.run, process.clone()));
        self.process = Some(process);
        self.has_started = true;
    }

    /// For a start that failed after the job's files were opened. The server must not take it for one that worked.
    pub fn note_files(&mut self, process: Process) {
        self.process = Some(process);
    }

    /// For the next agent, which tells a server that was restored from a backup.
    pub fn record_release(&mut self, hosts: Vec<Name>) {
        let _ = self.record.append(&Entry::Released(hosts));
    }

    pub fn report_end(&mut self, ending: Ending) -> ReportedEnd {
        let entry = Entry::Ended(ending.clone(), pawl_host::now());
        let mut end = ReportedEnd { entry, report: Report::Ended(self.run, ending), is_recorded: false };
        self.try_to_report(&mut end);
        end
    }

    /// Returns once the end cannot be lost with this process.
    pub fn secure(mut self, mut end: ReportedEnd, path: &Path) -> anyhow::Result<()> {
        // While the disk is full, only this process knows for certain how the job ended.
        while !end.is_recorded && !self.record.is_forgotten() {
            std::thread::sleep(Duration::from_millis(200));
            self.try_to_report(&mut end);
        }
        if self.agent.is_none() && !self.record.is_forgotten() {
            record::sync(path)?;
        }
        Ok(())
    }

    fn try_to_report(&mut self, end: &mut ReportedEnd) {
        end.is_recorded = self.record.append(&end.entry).is_ok();
        if self.agent.is_none() {
            self.accept_agent();
        }
        self.tell(&end.report);
    }
}
