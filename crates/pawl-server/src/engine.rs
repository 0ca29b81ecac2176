//! The one thread that applies inputs to the core.

pub mod committer;
mod hook_backlog;
pub mod mailer;
pub mod notifications;
mod pace;
pub mod resource_scripts;

use crate::database::disk_space::DiskSpace;
use crate::database::history::Overlay;
use crate::engine::committer::{Batch, Work};
use crate::engine::pace::Pace;
use crate::launch::dispatch::{AgentLink, Delivery, Outgoing};
use pawl_core::{Core, Effect, Input, LocalZone, Now, Output, Steps};
use pawl_dialect::accounting;
use pawl_model::Name;
use pawl_model::fault::Fault;
use pawl_model::message::{Caller, Command, Event, Reply, Report, Token};
use pawl_protocol::Links;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// The most inputs that are applied between two scheduling passes.
const BURST: usize = 256;
/// How often the engine looks whether a step that it waits for is committed.
const STEP_POLL: Duration = Duration::from_millis(1);

/// The tokens of changes whose replies have reached their commands. They do not wake the engine, which takes them with
/// its next batch.
pub type Acknowledged = Arc<Mutex<Vec<(Name, Token)>>>;

pub enum Message {
    Command(Caller, Token, Command, oneshot::Sender<Reply>),
    /// The next step of a command on jobs. Its connection asks for each once the last is committed.
    Step(Arc<Mutex<Steps>>, oneshot::Sender<Reply>),
    /// An input that is no command and has a reply, as when a host asks to join.
    Awaited(Input, oneshot::Sender<Reply>),
    Report(AgentLink, Report),
    /// To the command with this token, if that has been carried out or begun.
    EarlierReply(Caller, Token, oneshot::Sender<Option<Reply>>),
    /// An input that has no reply.
    Input(Input),
    Disconnected(AgentLink),
    Stop,
}

#[derive(Clone, Copy)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(self) -> Now {
        Now::new(pawl_host::clock::read(), self.0.elapsed().as_secs())
    }
}

pub struct Engine {
    core: Core,
    history: Overlay,
    clock: Clock,
    disk_space: Arc<DiskSpace>,
    committer: Sender<Work>,
    acknowledged: Acknowledged,
    links: Links<AgentLink>,
    batch: Batch,
    /// The disk has been seen to have room for all that this batch could bring.
    has_room: bool,
}

impl Engine {
    pub fn new(
        core: Core,
        history: Overlay,
        clock: Clock,
        disk_space: Arc<DiskSpace>,
        committer: Sender<Work>,
        acknowledged: Acknowledged,
    ) -> Self {
        Self {
            core,
            history,
            clock,
            disk_space,
            committer,
            acknowledged,
            links: Links::default(),
            batch: Batch::default(),
            has_room: false,
        }
    }

    pub fn run(mut self, inbox: &Receiver<Message>) -> anyhow::Result<()> {
        // The batch with the core's last step of a large change. Steps that piled up would make one long commit.
        let mut step = None;
        let mut pace = Pace::new(Instant::now());
        loop {
            step.take_if(|batch| self.history.is_committed(*batch));
            let mut out = Output::default();
            let now = self.clock.now();
            self.core.set_time_zone(LocalZone(jiff::tz::TimeZone::system()));
            for (user, token) in std::mem::take(&mut *self.acknowledged.lock().unwrap_or_else(PoisonError::into_inner))
            {
                self.core.handle(Input::Heard(user, token), &self.history, now, &mut out);
            }
            let began = Instant::now();
            let rest = pace.rest(began);
            let pause =
                if step.is_some() || rest.is_some() { 0 } else { self.core.advance(&self.history, now, &mut out) };
            // A pass that stopped short has spent its time on starts, and the next goes on with them.
            if pause > 0 {
                pace.note_pass(began, Instant::now());
            }
            if out.effects.iter().any(|effect| matches!(effect, Effect::Start(..))) {
                self.batch.passes.push(began.elapsed());
            }
            self.gather(out);
            self.history.check_reads()?;
            self.has_room = false;
            let batch = Batch { number: self.history.close_batch(), ..std::mem::take(&mut self.batch) };
            step = step.or(self.core.is_between_steps().then_some(batch.number));
            // If the committer is gone, it has already said why, and a `Stop` is on its way here.
            let _ = self.committer.send(Work::Batch(Box::new(batch), Box::new(self.core.cluster().clone())));
            let received = match (step, rest) {
                (Some(batch), _) => self.await_message_or_commit(inbox, batch),
                (None, Some(rest)) => inbox.recv_timeout(rest),
                (None, None) => self.await_message(inbox, now, pause),
            };
            let first = match received {
                Ok(message) => Some(message),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            for message in first.into_iter().chain(inbox.try_iter().take(BURST)) {
                match message {
                    Message::Stop => return Ok(()),
                    Message::Command(caller, token, command, asker) => {
                        let reply = match self.refuse_if_disk_is_full(&caller, token, &command) {
                            Some(fault) => Some(Reply::Refused(fault)),
                            None => self.handle(Input::Command(caller, token, command)),
                        };
                        if let Some(reply) = reply {
                            self.batch.replies.push((asker, reply));
                        }
                    }
                    Message::Step(steps, asker) => {
                        let mut out = Output::default();
                        let mut steps = steps.lock().unwrap_or_else(PoisonError::into_inner);
                        let reply = self.core.step(&mut steps, &self.history, self.clock.now(), &mut out);
                        self.gather(out);
                        self.batch.replies.push((asker, reply));
                    }
                    Message::Awaited(input, asker) => {
                        if let Some(reply) = self.handle(input) {
                            self.batch.replies.push((asker, reply));
                        }
                    }
                    Message::Report(link, report) => {
                        if self.links.hears(&link.node, link.number, &link, &report) {
                            self.handle(Input::Report(link.node, report));
                        }
                    }
                    Message::Disconnected(link) => {
                        if self.links.close(&link.node, link.number) {
                            self.handle(Input::Disconnected(link.node));
                        }
                    }
                    Message::EarlierReply(caller, token, asker) => {
                        let _ = asker.send(self.core.earlier_reply(&caller, token));
                    }
                    Message::Input(input) => {
                        self.handle(input);
                    }
                }
            }
        }
    }

    /// Waits for up to `pause` seconds. The core reckoned them at `then`, so a step of the clock ends the wait.
    fn await_message(&self, inbox: &Receiver<Message>, then: Now, pause: u64) -> Result<Message, RecvTimeoutError> {
        for _ in 1..pause {
            match inbox.recv_timeout(until_whole_second(1)) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received,
            }
            let now = self.clock.now();
            let has_stepped = now.stepped != then.stepped || now.unproven != then.unproven;
            if has_stepped || now.unix.abs_diff(then.unix) >= pause {
                return Err(RecvTimeoutError::Timeout);
            }
        }
        inbox.recv_timeout(until_whole_second(pause.min(1)))
    }

    fn await_message_or_commit(&self, inbox: &Receiver<Message>, batch: u64) -> Result<Message, RecvTimeoutError> {
        loop {
            match inbox.recv_timeout(STEP_POLL) {
                Err(RecvTimeoutError::Timeout) if !self.history.is_committed(batch) => {}
                received => return received,
            }
        }
    }

    fn refuse_if_disk_is_full(&mut self, caller: &Caller, token: Token, command: &Command) -> Option<Fault> {
        if !matches!(command, Command::Submit(_)) || self.has_room || self.core.has_answered(caller, token) {
            return None;
        }
        let room = self.disk_space.room_for_jobs();
        self.has_room = room.as_ref().is_ok_and(|room| room.free > (BURST * pawl_wire::frame::REQUEST) as u64);
        room.err()
    }

    fn handle(&mut self, input: Input) -> Option<Reply> {
        let mut out = Output::default();
        let reply = self.core.handle(input, &self.history, self.clock.now(), &mut out);
        self.gather(out);
        reply
    }

    fn gather(&mut self, out: Output) {
        self.history.note(&out.changes);
        self.batch.changes.extend(out.changes);
        let server = &self.core.cluster().server;
        let account = |event: &Event| Some((event.at, accounting::line(event, server.dialect(), &server.name)?));
        self.batch.accounting_lines.extend(out.events.iter().filter_map(account));
        self.batch.journal.extend(out.journal);
        self.batch.events.extend(out.events);
        for effect in out.effects {
            let link = |node: &Name| self.links.current(node);
            let delivery = match effect {
                Effect::Start(node, job) => link(&node).map(|link| Delivery::Start(link, job)),
                Effect::Order(node, order) => link(&node).map(|link| Delivery::Ready(Outgoing::Order(link, order))),
                Effect::AskRunjobHooks(job) => Some(Delivery::Ready(Outgoing::RunjobHooks(job))),
                Effect::RunScript(script) => Some(Delivery::Ready(Outgoing::Script(script))),
                Effect::Exit => Some(Delivery::Ready(Outgoing::Exit)),
            };
            // An order for a node that is not connected is dropped. The two compare their runs when it connects.
            if let Some(delivery) = delivery {
                self.batch.deliveries.push(delivery);
            }
        }
    }
}

/// The core counts in whole seconds, so a wait ends just as the clock reaches one.
fn until_whole_second(seconds: u64) -> Duration {
    Duration::from_secs(seconds).saturating_sub(pawl_host::clock::part_of_second())
}
