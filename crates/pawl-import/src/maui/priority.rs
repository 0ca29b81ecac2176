//! Maui's weights and its fair share.

use super::{Config, flag, seconds};
use crate::{Mapping, carried_over, not_needed, set, unsupported};

/// Each weight is multiplied by that of its component, which is 1 unless it is given.
const COMPONENTS: [(&str, &[&str]); 4] = [
    ("SERVICEWEIGHT", &["QUEUETIMEWEIGHT", "XFACTORWEIGHT"]),
    ("RESWEIGHT", &["PROCWEIGHT", "NODEWEIGHT", "MEMWEIGHT", "WALLTIMEWEIGHT"]),
    ("CREDWEIGHT", &["USERWEIGHT", "GROUPWEIGHT", "ACCOUNTWEIGHT", "CLASSWEIGHT", "QOSWEIGHT"]),
    ("FSWEIGHT", &["FSACCOUNTWEIGHT", "FSGROUPWEIGHT", "FSUSERWEIGHT"]),
];
pub const NO_USAGE_BY_QUEUE: &str = "usage is counted for users, groups, accounts and projects, and not for queues";
const SHARES_ARE_OFF: &str = "no FSPOLICY that Maui knows turned fair share on";

impl Config<'_> {
    fn keeps_usage(&self) -> bool {
        let policy = self.values.get("FSPOLICY").map_or("", |policy| policy.trim_end_matches('%'));
        flag(policy) == Some(true)
            || ["DEDICATEDPS", "DEDICATEDPES", "UTILIZEDPS"].iter().any(|known| known.eq_ignore_ascii_case(policy))
    }

    /// Times that of its component. None for a weight that Pawl lacks.
    fn whole_weight(&self, name: &str) -> Option<i64> {
        let (component, _) = COMPONENTS.iter().find(|(_, members)| members.contains(&name))?;
        let own = self.number(name).unwrap_or(i64::from(name == "QUEUETIMEWEIGHT"));
        Some(own * self.number(component).unwrap_or(1))
    }

    /// Whether a queue's `FSTARGET` changed the order of jobs.
    pub(super) fn weighs_class_targets(&self) -> bool {
        let weight = self.number("FSCLASSWEIGHT").unwrap_or(0) * self.number("FSWEIGHT").unwrap_or(1);
        self.keeps_usage() && self.has_class_target && weight != 0
    }

    pub(super) fn weight(&self, name: &str, given: i64) -> Mapping {
        match self.whole_weight(name) {
            _ if name.starts_with("FS") && !self.keeps_usage() => not_needed(SHARES_ARE_OFF),
            Some(weight) => set(&format!("sched {} =", name.to_ascii_lowercase()), weight),
            None if COMPONENTS.iter().any(|(component, _)| *component == name) => {
                carried_over([]).because("it multiplies the weights of its kind")
            }
            None if given == 0 => not_needed("it counts for nothing"),
            None if name == "FSCLASSWEIGHT" && self.weighs_class_targets() => unsupported(NO_USAGE_BY_QUEUE),
            None if name == "FSCLASSWEIGHT" => not_needed("it weighed no queue's FSTARGET"),
            None if name == "SERVWEIGHT" => not_needed("Maui ignores it; its name there is SERVICEWEIGHT"),
            None => unsupported("write it into job_sort_formula"),
        }
    }

    /// None if usage counts in full until it leaves the last window.
    fn decay(&self) -> Option<&str> {
        self.values.get("FSDECAY").copied().filter(|factor| factor.parse::<f64>() != Ok(1.0))
    }

    /// `FSPOLICY`, `FSINTERVAL`, `FSDECAY` or `FSDEPTH`.
    pub(super) fn usage(&self, name: &str, value: &str) -> Result<Mapping, String> {
        Ok(match (name, value.to_ascii_uppercase().as_str()) {
            _ if !self.keeps_usage() => not_needed(SHARES_ARE_OFF),
            ("FSPOLICY", policy) if policy.ends_with('%') => {
                unsupported("priority goes by the difference between usage and its target, and not by their ratio")
            }
            ("FSPOLICY", "DEDICATEDPES") => not_needed("usage counts CPUs, memory and GPUs, by fairshare_usage_res"),
            ("FSPOLICY", "UTILIZEDPS") => unsupported("usage is what a job holds, by fairshare_usage_res"),
            ("FSPOLICY", _) => set("sched fairshare_usage_res =", "ncpus"),
            ("FSINTERVAL", _) => {
                set("sched fairshare_decay_time =", seconds(value).ok_or("expected [[[DD:]HH:]MM:]SS")?)
            }
            _ if self.decay().is_none() => carried_over([]).because("as a decay, below"),
            ("FSDECAY", _) => set("sched fairshare_decay_factor =", value),
            _ => unsupported("older usage goes on decaying, and never drops out at once"),
        })
    }

    /// Maui's defaults for the order of jobs, where they are not Pawl's.
    pub(super) fn implied_order(&self) -> Vec<(String, Mapping)> {
        let mut all = Vec::new();
        let mut add = |rule: &str, mapping| all.push((rule.to_owned(), mapping));
        if !self.values.contains_key("QUEUETIMEWEIGHT") {
            let weight = self.whole_weight("QUEUETIMEWEIGHT").unwrap_or(1);
            add("Maui counts the time in the queue", set("sched queuetimeweight =", weight));
        }
        // A priority that the formula names counts only there.
        let unweighted = Vec::from_iter(
            [("CLASSWEIGHT", "0 * queue_priority"), ("QOSWEIGHT", "0 * qos_priority")]
                .into_iter()
                .filter(|(weight, _)| self.whole_weight(weight) == Some(0))
                .map(|(_, term)| term),
        );
        let rule = "Maui counts the priority of a queue only with CLASSWEIGHT, and of a QoS only with QOSWEIGHT";
        if self.values.get("REJECTNEGPRIOJOBS").and_then(|value| flag(value)) == Some(true) {
            // Maui dropped a priority's fraction before it compared that with 0, and a threshold cannot be -1.
            let formula = [&unweighted[..], &["1"]].concat().join(" + ");
            add(
                rule,
                set("sched job_sort_formula =", formula).because("with the 1, only priorities below 0 are barred"),
            );
        } else if !unweighted.is_empty() {
            add(rule, set("sched job_sort_formula =", unweighted.join(" + ")));
        }
        if !self.keeps_usage() {
            return all;
        }
        let levels = Vec::from_iter(["account", "group", "user"].into_iter().filter(|level| {
            self.whole_weight(&format!("FS{}WEIGHT", level.to_ascii_uppercase())).is_some_and(|weight| weight != 0)
        }));
        if !levels.is_empty() {
            add("diagnose -f shows the usage that has a weight", set("sched fairshare_entity =", levels.join(",")));
        }
        if !self.values.contains_key("FSINTERVAL") {
            add("Maui's FSINTERVAL is 12 hours", set("sched fairshare_decay_time =", 43_200));
        }
        if self.decay().is_none() {
            let windows = self.number("FSDEPTH").unwrap_or(8).max(1) as f64;
            add(
                "Maui counts usage in full for FSDEPTH windows",
                set("sched fairshare_decay_factor =", format!("{:.3}", windows / (windows + 2.0)))
                    .because("usage fades instead, so that what counts is about as old on average"),
            );
        }
        all
    }
}
