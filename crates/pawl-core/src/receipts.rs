//! Making commands safe to repeat.

use crate::Turn;
use pawl_model::access::Caller;
use pawl_model::change::{Change, Receipt};
use pawl_model::request::{Command, RECEIPT_SECONDS, Reply, Token};
use pawl_model::{Name, Time};
use std::collections::{HashMap, VecDeque};

/// Keyed by user too, so that nobody can read another's reply by guessing a token.
#[derive(Default)]
pub(crate) struct Receipts {
    replies: HashMap<(Token, Name), Reply>,
    by_age: VecDeque<(Time, Token, Name)>,
}

impl Receipts {
    pub fn keep(&mut self, receipt: Receipt) {
        self.by_age.push_back((receipt.at, receipt.token, receipt.user.clone()));
        self.replies.insert((receipt.token, receipt.user), receipt.reply);
    }

    pub fn reply(&self, caller: &Caller, token: Token) -> Option<&Reply> {
        self.replies.get(&(token, caller.identity.user.clone()))
    }
}

impl Turn<'_> {
    pub(crate) fn once(&mut self, caller: &Caller, token: Token, command: Command) -> Reply {
        if let Some(reply) = self.memory.receipts.reply(caller, token) {
            return reply.clone();
        }
        match self.obey(caller, command) {
            Ok(reply) => {
                let user = caller.identity.user.clone();
                let receipt = Receipt { token, user, at: self.now.unix, reply: reply.clone() };
                self.out.changes.push(Change::Receipt(receipt.clone()));
                self.memory.receipts.keep(receipt);
                reply
            }
            Err(fault) => Reply::Refused(fault),
        }
    }

    pub(crate) fn expire_receipts(&mut self) {
        let (receipts, cutoff) = (&mut self.memory.receipts, self.now.unix - RECEIPT_SECONDS);
        let expired = receipts.by_age.iter().take_while(|(at, ..)| *at < cutoff).count();
        for (_, token, user) in receipts.by_age.drain(..expired) {
            receipts.replies.remove(&(token, user));
        }
        if expired > 0 {
            self.out.changes.push(Change::ExpireReceipts(cutoff));
        }
    }
}
