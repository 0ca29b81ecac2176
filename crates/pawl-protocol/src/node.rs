//! The agent's side: an attempt, from the order to start until the server has stored its end.
//!
//! An attempt is recorded before any shepherd hears of it, and a shepherd notes that it launches before it does. So
//! within one boot the records say exactly what has run, whenever an agent or a shepherd is killed.

use pawl_model::Time;
use pawl_model::job::{Blame, Ending, Failure, Outcome, Process, RunId, Symptom, Usage};
use pawl_model::message::Report;
use std::collections::BTreeMap;

pub type Attempts<Own> = BTreeMap<RunId, Attempt<Own>>;

#[derive(Default)]
pub struct Attempt<Own> {
    pub process: Option<Process>,
    pub usage: Usage,
    pub is_staging_out: bool,
    pub end: Option<End>,
    /// What the node keeps for its other work.
    pub own: Own,
}

pub struct End {
    ending: Ending,
    at: Time,
    is_synced: bool,
    /// It was spared a sync once. A clock that is set back must not spare it again.
    was_spared: bool,
}

/// What can be found of an attempt to whose shepherd there is no connection.
pub enum Remains {
    /// More will be heard: the shepherd answers, or what it left is being killed.
    Unsettled,
    End(Box<Ending>, Time),
    /// The record is of this boot, and no shepherd took it up.
    Unlaunched,
    /// It was launched in this boot, and what was left of it has been killed.
    Orphans,
    /// A power cut may have lost any part of such a record.
    OfEarlierBoot,
    /// The record does not even say what the job is, and a shepherd may have taken it up.
    Damaged,
}

/// The required methods are what a node can do, and the provided ones are the protocol.
pub trait Node {
    type Own;

    fn attempts(&mut self) -> &mut Attempts<Self::Own>;
    fn name(&self) -> &str;
    fn now(&self) -> Time;
    fn has_server(&self) -> bool;
    /// The latest that it has met.
    fn epoch(&self) -> u64;
    fn keep_epoch(&mut self, epoch: u64);
    /// To the server, if there is one.
    fn tell(&mut self, report: Report);
    fn examine(&mut self, id: RunId) -> Remains;
    /// Makes a record outlast a power cut. False if that failed.
    fn sync(&mut self, id: RunId) -> bool;
    fn erase(&mut self, id: RunId);
    /// Each end that the node comes to know, once, before the server is told.
    fn notice_end(&mut self, id: RunId, ending: &Ending);

    /// The node takes no jobs, and tells the server so, until it has passed its checks again.
    fn fail_check(&mut self, why: &str);

    /// `launch` records the attempt and hands it to a shepherd. If it fails, nothing was launched.
    fn start(&mut self, id: RunId, attempt: Attempt<Self::Own>, launch: impl FnOnce(&mut Self) -> Result<(), Failure>) {
        if self.attempts().contains_key(&id) {
            return;
        }
        self.attempts().insert(id, attempt);
        if let Err(failure) = launch(self) {
            end_unattended(self, id, failure.into());
        }
    }

    /// Takes over a record that an earlier agent left. The server orders again what was never launched.
    fn recover(&mut self, id: RunId, attempt: Attempt<Self::Own>) {
        self.attempts().insert(id, attempt);
        match self.examine(id) {
            Remains::Unlaunched => {
                self.attempts().remove(&id);
                self.erase(id);
            }
            remains => conclude(self, id, remains),
        }
    }

    /// Whether to take orders from a server. One that was deposed may not know it yet.
    fn follows(&mut self, epoch: u64) -> bool {
        if epoch > self.epoch() {
            self.keep_epoch(epoch);
        }
        epoch >= self.epoch()
    }

    /// Tells a server that has just been reached all that it may have missed. `present` makes the first report.
    fn greet(&mut self, present: impl FnOnce(Vec<RunId>) -> Report) {
        let now = self.now();
        let attempts = self.attempts();
        let news = attempts.iter().filter_map(|(id, attempt)| match &attempt.end {
            Some(End { ending, at, .. }) => Some(Report::Ended(*id, aged(ending.clone(), *at, now))),
            None => Some(Report::Started(*id, attempt.process.clone()?)),
        });
        let staging = attempts.iter().filter(|(_, attempt)| attempt.is_staging_out && attempt.end.is_none());
        let news = news.chain(staging.map(|(id, _)| Report::StagingOut(*id)));
        let reports: Vec<Report> = [present(attempts.keys().copied().collect())].into_iter().chain(news).collect();
        for report in reports {
            self.tell(report);
        }
    }

    /// A shepherd's report on an attempt.
    fn hear(&mut self, id: RunId, report: Report) {
        let now = self.now();
        let has_server = self.has_server();
        let Some(attempt) = self.attempts().get_mut(&id).filter(|attempt| attempt.end.is_none()) else { return };
        match &report {
            Report::Started(_, process) => attempt.process = Some(process.clone()),
            Report::Used(_, usage) => attempt.usage = *usage,
            Report::StagingOut(_) => attempt.is_staging_out = true,
            Report::Ended(_, ending) => {
                let at = now.saturating_sub_unsigned(ending.age);
                attempt.end = Some(End { ending: ending.clone(), at, is_synced: false, was_spared: false });
                self.notice_end(id, ending);
                // The server must hear this first, or it would send the job straight back.
                if let Some(why) = ending.outcome.failed_start().filter(|_| ending.blame == Blame::Node) {
                    self.fail_check(why);
                }
                if !has_server {
                    self.secure_ends();
                }
            }
            _ => {}
        }
        self.tell(report);
    }

    fn lose_shepherd(&mut self, id: RunId) {
        if self.attempts().get(&id).is_some_and(|attempt| attempt.end.is_none()) {
            let remains = self.examine(id);
            conclude(self, id, remains);
        }
    }

    /// An end that is not on the server's disk must survive a power cut here, or the job would run again. Call this
    /// once a second, and when the server is lost. The server stores nearly every end sooner, which spares the sync.
    fn secure_ends(&mut self) {
        let now = self.now();
        let has_server = self.has_server();
        let mut due = Vec::new();
        for (id, attempt) in self.attempts() {
            let Some(end) = &mut attempt.end else { continue };
            let may_wait = has_server && !end.was_spared && (now - 1..=now).contains(&end.at);
            end.was_spared = true;
            if !end.is_synced && !may_wait {
                due.push(*id);
            }
        }
        for id in due {
            let is_synced = self.sync(id);
            if let Some(end) = self.attempts().get_mut(&id).and_then(|attempt| attempt.end.as_mut()) {
                end.is_synced = is_synced;
            }
        }
    }

    /// The server has stored this attempt's end.
    fn forget(&mut self, id: RunId) {
        if self.attempts().get(&id).is_some_and(|attempt| attempt.end.is_some()) {
            self.attempts().remove(&id);
            self.erase(id);
        }
    }
}

fn aged(ending: Ending, at: Time, now: Time) -> Ending {
    Ending { age: now.saturating_sub(at).max(0) as u64, ..ending }
}

fn conclude(node: &mut (impl Node + ?Sized), id: RunId, remains: Remains) {
    let name = node.name();
    let blame = if matches!(remains, Remains::Orphans) { Blame::Unknown(Symptom::Shepherd) } else { Blame::default() };
    let outcome = match remains {
        Remains::Unsettled => return,
        Remains::End(ending, at) => return node.hear(id, Report::Ended(id, aged(*ending, at, node.now()))),
        Remains::Unlaunched => Outcome::Postponed(format!("its shepherd on node {name} could not begin")),
        Remains::Orphans => Outcome::Lost(format!("its shepherd on node {name} died")),
        Remains::OfEarlierBoot => Outcome::Lost(format!("node {name} restarted")),
        Remains::Damaged => Outcome::Lost(format!("its record on node {name} is damaged")),
    };
    end_unattended(node, id, Failure { outcome, blame }.into());
}

fn end_unattended(node: &mut (impl Node + ?Sized), id: RunId, ending: Ending) {
    let Some(attempt) = node.attempts().get(&id) else { return };
    let ending = Ending { usage: attempt.usage, process: attempt.process.clone(), ..ending };
    node.hear(id, Report::Ended(id, ending));
}
