//! The members of the fair share tree that have eligible jobs. Each has a claim to a share even if it has used nothing.

use crate::policy::ShareRules;
use imbl::OrdMap;
use pawl_model::Name;
use pawl_model::job::Payer;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct WaitingMember {
    subqueues: usize,
    pub shares_of_children: u128,
    pub children: OrdMap<Name, WaitingMember>,
}

/// `level` is that of the member's children, so 0 for the root.
impl WaitingMember {
    pub fn add_subqueue(&mut self, rules: &ShareRules, level: usize, payer: &Payer) {
        self.subqueues += 1;
        let Some(name) = rules.levels.get(level).map(|entity| payer.member(*entity)) else { return };
        let child = self.children.entry(name.clone()).or_default();
        if child.subqueues == 0 {
            self.shares_of_children += u128::from(rules.shares(level, name));
        }
        child.add_subqueue(rules, level + 1, payer);
    }

    pub fn remove_subqueue(&mut self, rules: &ShareRules, level: usize, payer: &Payer) {
        self.subqueues -= 1;
        let Some(name) = rules.levels.get(level).map(|entity| payer.member(*entity)) else { return };
        let Some(child) = self.children.get_mut(name) else { return };
        child.remove_subqueue(rules, level + 1, payer);
        if child.subqueues == 0 {
            self.children.remove(name);
            self.shares_of_children -= u128::from(rules.shares(level, name));
        }
    }
}
