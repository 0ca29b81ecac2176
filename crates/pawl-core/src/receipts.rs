//! Making commands safe to repeat.

use crate::Turn;
use pawl_model::access::Caller;
use pawl_model::change::{Change, Receipt};
use pawl_model::id::JobId;
use pawl_model::request::{Command, RECEIPT_SECONDS, Reply, Token};
use pawl_model::{Name, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many seconds' replies are forgotten together.
const GENERATION: Time = 120;

enum Kept {
    /// The usual reply, which there may be millions of.
    Submitted(u64),
    Other(Box<Reply>),
}

/// Keyed by user too, so that nobody can read another's reply by guessing a token.
type Replies = BTreeMap<Name, BTreeMap<(u64, u64), Kept>>;

/// Each generation with the time before which all of it was made, the oldest first.
#[derive(Default)]
pub(crate) struct Receipts(VecDeque<(Time, Replies)>);

impl Receipts {
    pub fn keep(&mut self, Receipt { token, user, at, reply }: &Receipt) {
        if self.0.back().is_none_or(|(end, _)| at >= end) {
            self.0.push_back((at + GENERATION, Replies::new()));
        }
        let kept = match reply {
            Reply::Submitted { id, full_id, warnings } if warnings.is_empty() && !full_id.contains('[') => {
                Kept::Submitted(id.number)
            }
            other => Kept::Other(Box::new(other.clone())),
        };
        self.0.back_mut().map(|(_, replies)| replies.entry(user.clone()).or_default().insert((token.0, token.1), kept));
    }

    pub fn reply(&self, caller: &Caller, token: Token, server: &str) -> Option<Reply> {
        Some(
            match self.0.iter().find_map(|(_, replies)| replies.get(&caller.identity.user)?.get(&(token.0, token.1)))? {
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

impl Turn<'_> {
    pub(crate) fn once(&mut self, caller: &Caller, token: Token, command: Command) -> Reply {
        if let Some(reply) = self.memory.receipts.reply(caller, token, &self.cluster.server.name) {
            return reply;
        }
        match self.obey(caller, command) {
            Ok(reply) => {
                let receipt =
                    Receipt { token, user: caller.identity.user.clone(), at: self.now.unix, reply: reply.clone() };
                self.memory.receipts.keep(&receipt);
                self.out.changes.push(Change::Receipt(receipt));
                reply
            }
            Err(fault) => Reply::Refused(fault),
        }
    }

    pub(crate) fn expire_receipts(&mut self) {
        let (generations, cutoff) = (&mut self.memory.receipts.0, self.now.unix - RECEIPT_SECONDS);
        let expired = generations.iter().take_while(|(end, _)| *end <= cutoff).count();
        generations.drain(..expired);
        self.out.changes.extend((expired > 0).then_some(Change::ExpireReceipts(cutoff)));
    }
}
