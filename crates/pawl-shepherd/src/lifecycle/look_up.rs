//! Finding a job's owner, where the name service may never answer.
//!
//! The look-up has a thread of its own, which is joined before the shepherd forks. If it is given up, the job does not
//! start, and the shepherd exits without forking again.

use super::reporter::Reporter;
use crate::process::owner::Owner;
use crate::record::Spec;
use nix::sys::signal::Signal::SIGCHLD;
use nix::sys::signalfd::SignalFd;
use pawl_host::account::FRESH;
use pawl_model::Name;
use pawl_model::job::{Blame, Failure, Outcome, Symptom};
use pawl_model::message::Control;
use std::cell::{Cell, RefCell};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// Longer than sssd and nslcd take to go on to their next server.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const BETWEEN_CHECKS: Duration = Duration::from_millis(200);

#[derive(Clone, PartialEq, Eq)]
struct Question {
    user: Name,
    group: Name,
    is_root: bool,
}

struct Answer {
    question: Question,
    at: Instant,
    owner: Owner,
}

thread_local! {
    /// Jobs that follow each other closely share one look-up.
    static LAST: RefCell<Option<Answer>> = const { RefCell::new(None) };
    static IS_STUCK: Cell<bool> = const { Cell::new(false) };
}

pub fn is_stuck() -> bool {
    IS_STUCK.get()
}

pub fn owner(spec: &Spec, reporter: &mut Reporter, signals: &SignalFd) -> Result<Owner, Failure> {
    let launch = &spec.launch;
    let question = Question { user: launch.user.clone(), group: launch.group.clone(), is_root: launch.is_root };
    let is_usable = |answer: &Answer| answer.question == question && answer.at.elapsed() < FRESH;
    let answer = match LAST.take().filter(is_usable) {
        Some(answer) => answer,
        None => Answer { owner: ask(question.clone(), spec, reporter, signals)?, question, at: Instant::now() },
    };
    let owner = answer.owner.clone();
    LAST.set(Some(answer));
    Ok(owner)
}

fn ask(question: Question, spec: &Spec, reporter: &mut Reporter, signals: &SignalFd) -> Result<Owner, Failure> {
    let (sender, receiver) = mpsc::channel();
    let look_up = move || sender.send(Owner::named(&question.user, Some(&question.group), question.is_root)).is_ok();
    let thread = std::thread::Builder::new().spawn(look_up).map_err(super::blame::of_setup)?;
    let began = Instant::now();
    let failure = loop {
        if let Ok(found) = receiver.recv_timeout(BETWEEN_CHECKS) {
            let _ = thread.join();
            return found.map_err(|error| Failure::temporary(Symptom::Account, format!("{error:#}")));
        }
        let orders = reporter.read_ahead();
        let is_signalled = signals.read_signal().ok().flatten().is_some_and(|got| got.ssi_signo != SIGCHLD as u32);
        if is_signalled || orders.contains(&Control::Abandon) {
            break Failure {
                outcome: Outcome::Postponed(format!("node {} was taken down", spec.host())),
                blame: Blame::Node,
            };
        }
        if began.elapsed() > LONGEST_WAIT || orders.iter().any(|order| matches!(order, Control::Stop { .. })) {
            let why = format!("the name service of {} does not answer about {}", spec.host(), spec.launch.user);
            break Failure::temporary(Symptom::Account, why);
        }
    };
    IS_STUCK.set(true);
    Err(failure)
}
