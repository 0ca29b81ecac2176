//! The parts of a job's priority, as `pawl why` and `diagnose -p` show them.

use crate::index::Subqueue;
use crate::job::{system_priority, waited};
use crate::limits::is_over_soft_limit;
use crate::pass::PassPreview;
use crate::policy::PreemptRole;
use crate::priority::Ranker;
use crate::view::View;
use pawl_model::job::Job;
use pawl_model::message::JobPriority;
use pawl_model::value::show_duration;

fn rounded(number: f64) -> String {
    // Adding zero turns -0 into 0.
    ((number * 1000.0).round() / 1000.0 + 0.0).to_string()
}

impl Ranker {
    pub fn job_priority(&self, view: &View, job: &Job, preview: &PassPreview) -> JobPriority {
        let policy = view.policy;
        let own = self.credentials(view, &Subqueue::of(job));
        let of = |name: &str| Self::variable(view, &own, job, name);
        let waited = waited(job, view.now);
        let mut parts = Vec::new();
        let mut add = |name: &str, value: String| parts.push((name.to_owned(), value));
        if system_priority(job) > 0 {
            add("system priority", system_priority(job).to_string());
        }
        if own.is_express {
            add("express", "yes".into());
        }
        match view.preempt_role(&job.spec.demand) {
            PreemptRole::Preemptee => add("class", "preemptee".into()),
            PreemptRole::Preemptor => add("class", "preemptor".into()),
            PreemptRole::Neither => {}
        }
        if self.has_soft_limits && is_over_soft_limit(view, job, 1) {
            add("over a soft limit", "yes".into());
        }
        if own.queue == 0 || !policy.formula_mentions("queue_priority") {
            add("queue priority", own.queue.to_string());
        }
        if own.qos != 0 && !policy.formula_mentions("qos_priority") {
            add("QoS priority", own.qos.to_string());
        }
        if let Some(formula) = &policy.formula {
            for (term, value) in formula.parts(&of) {
                add(term, rounded(value));
            }
        }
        if policy.sorts_by_share {
            let used = own.fair_share.used * 100.0;
            let due = own.fair_share.due * 100.0;
            add("fair share", format!("{used:.1}% of the usage, with {due:.1}% due"));
        }
        for key in &policy.keys {
            add(&key.name, rounded(of(&key.name)));
        }
        if let Some(prediction) = Self::predict(view, job) {
            add("likely run time", show_duration(prediction.seconds as u64));
        }
        if job.spec.scheduling.priority != 0 && !policy.reorders() {
            add("own priority", job.spec.scheduling.priority.to_string());
        }
        add("waited", show_duration(waited as u64));
        let priority = policy.formula.as_ref().map_or(waited / 60, |formula| formula.value(&of).round() as i64);
        JobPriority { job: job.id, is_reserved: preview.is_reserved(job.id), priority, parts }
    }
}
