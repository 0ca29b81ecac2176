//! Making commands safe to repeat.

use crate::state::{Now, Transaction};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::message::{Caller, Change, RECEIPT_SECONDS, Receipt, Reply, Token};
use pawl_model::{Name, Time, bounds};
use std::collections::{BTreeMap, HashMap, VecDeque};

/// How many seconds' replies are forgotten together.
const GENERATION: u64 = 120;

/// The faults that a receipt has room for.
const MOST_FAULTS: usize = bounds::PAGE;

/// What a repeat of a command is told of its refusals: the first so many, and a count of the others.
pub(crate) fn abridge(failures: &[(usize, Fault)], most: usize) -> Vec<(usize, Fault)> {
    let Some((kept, rest @ [(position, _), _, ..])) = failures.split_at_checked(most) else {
        return failures.to_vec();
    };
    let hint = format!("this job and {} later ones were refused; the reply that said why was lost", rest.len() - 1);
    [kept, &[(*position, Fault::new(Cause::System, hint))]].concat()
}

enum Kept {
    /// The usual reply, which there may be millions of.
    Submitted(u64),
    Other(Box<Reply>),
}

impl Kept {
    fn of(reply: &Reply) -> Self {
        match reply {
            Reply::Submitted { id, full_id, warnings } if warnings.is_empty() && !full_id.contains('[') => {
                Self::Submitted(id.number)
            }
            other => Self::Other(Box::new(other.clone())),
        }
    }
}

/// Keyed by user too, so that nobody can read another's reply by guessing a token.
type Replies = BTreeMap<Name, BTreeMap<TokenKey, Kept>>;
type TokenKey = (u64, u64);

struct Generation {
    /// The uptime before which all of it was made.
    closes: u64,
    /// The time on its last receipt, which those of the next generation all exceed.
    latest: Time,
    replies: Replies,
}

/// They age by the server's uptime, so that no change of the clock makes one go early.
#[derive(Default)]
pub struct Receipts {
    /// The oldest first.
    generations: VecDeque<Generation>,
    latest: Time,
}

/// The receipts on disk, as they are read. Sorting them at the end is far quicker than searching for the place of each.
#[derive(Default)]
pub struct StoredReceipts {
    replies: HashMap<Name, Vec<(TokenKey, Kept)>>,
    latest: Time,
}

impl StoredReceipts {
    pub fn add(&mut self, Receipt { token, user, at, reply }: Receipt) {
        self.latest = self.latest.max(at);
        self.replies.entry(user).or_default().push(((token.0, token.1), Kept::of(&reply)));
    }
}

impl From<StoredReceipts> for Receipts {
    fn from(StoredReceipts { replies, latest }: StoredReceipts) -> Self {
        let replies: Replies = replies.into_iter().map(|(user, own)| (user, own.into_iter().collect())).collect();
        let generation = (!replies.is_empty()).then_some(Generation { closes: GENERATION, latest, replies });
        Self { generations: generation.into_iter().collect(), latest }
    }
}

impl Receipts {
    /// The time for a new receipt.
    fn stamp(&mut self, now: Now) -> Time {
        if self.generations.back().is_none_or(|last| now.uptime >= last.closes) {
            self.latest += 1;
            let closes = now.uptime + GENERATION;
            self.generations.push_back(Generation { closes, latest: self.latest, replies: Replies::new() });
        }
        self.latest.max(now.unix)
    }

    /// Remembers and stores the reply to a command that was carried out.
    pub(crate) fn keep(&mut self, tx: &mut Transaction, caller: &Caller, token: Token, reply: Reply) -> Reply {
        let user = caller.identity.user.clone();
        let kept = match &reply {
            Reply::Acted(failures) => Reply::Acted(abridge(failures, MOST_FAULTS)),
            other => other.clone(),
        };
        self.latest = self.stamp(tx.now);
        if let Some(last) = self.generations.back_mut() {
            last.latest = self.latest;
            last.replies.entry(user.clone()).or_default().insert((token.0, token.1), Kept::of(&kept));
        }
        tx.store(Change::Receipt(Receipt { token, user, at: self.latest, reply: kept }));
        reply
    }

    pub(crate) fn expire(&mut self, tx: &mut Transaction) {
        let is_expired = |some: &&Generation| some.closes + RECEIPT_SECONDS as u64 <= tx.now.uptime;
        let expired = self.generations.iter().take_while(is_expired).count();
        if let Some(last) = self.generations.drain(..expired).next_back() {
            tx.store(Change::ExpireReceipts(last.latest + 1));
        }
    }

    pub(crate) fn forget(&mut self, user: &str, token: Token) {
        self.generations.iter_mut().rev().find_map(|some| some.replies.get_mut(user)?.remove(&(token.0, token.1)));
    }

    /// The latest, since a command leaves one after each of its steps.
    pub(crate) fn reply(&self, caller: &Caller, token: Token, server: &str) -> Option<Reply> {
        Some(
            match self
                .generations
                .iter()
                .rev()
                .find_map(|some| some.replies.get(&caller.identity.user)?.get(&(token.0, token.1)))?
            {
                Kept::Submitted(number) => Reply::Submitted {
                    id: JobId::whole(*number),
                    full_id: format!("{number}.{server}"),
                    warnings: Vec::new(),
                },
                Kept::Other(reply) => Reply::clone(reply),
            },
        )
    }
}
