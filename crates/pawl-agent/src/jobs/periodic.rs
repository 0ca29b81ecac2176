//! What an agent does by the clock: the health check, periodic hooks and `$restrict_user`.

use crate::state::{Agent, Event};
use pawl_host::account::Account;
use pawl_model::Name;
use pawl_model::message::Report;
use pawl_model::site::NodePolicy;
use pawl_protocol::Node;
use std::time::{Duration, Instant};

/// The uid that daemons use to be nobody in particular.
const NOBODY: u32 = 65_534;

impl Agent {
    pub(super) fn is_due(&self, name: &str, period: Duration) -> bool {
        self.periodic.ended.get(name).is_none_or(|ended| ended.is_some_and(|ended| ended.elapsed() >= period))
    }

    /// Starts `work` on a thread, unless it is running or ended less than `period` ago. Returns whether it did.
    pub(super) fn every<T: Send + 'static>(
        &mut self,
        name: String,
        period: Duration,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) -> bool {
        if !self.is_due(&name, period) {
            return false;
        }
        self.periodic.ended.insert(name.clone(), None);
        let handle = self.handle.clone();
        tokio::task::spawn_blocking(move || {
            let result = work();
            handle.send(Event::Call(Box::new(|agent| {
                agent.periodic.ended.insert(name, Some(Instant::now()));
                then(agent, result);
            })));
        });
        true
    }

    /// Called once a second.
    pub(crate) fn run_periodic_checks(&mut self) {
        self.dismiss_idle_shepherds();
        self.secure_ends();
        self.check_self();
        self.clear_spare_folders();
        self.divide_memory_if_due();
        self.review_left_memory();
        self.review_overuse();
        // A node that has failed its check starts and ends no job, so only the clock can bring it back.
        let period =
            self.config.health_period.filter(|period| *period != Duration::MAX || self.periodic.failed_check.is_none());
        self.check_health(period.unwrap_or(crate::config::HEALTH_UNIT));
        self.run_periodic_hooks();
    }

    pub(crate) fn check_health(&mut self, period: Duration) {
        let site = self.config.site.clone();
        if site.health_check.is_some() || self.periodic.failed_check.is_some() {
            self.every(
                "health".into(),
                period,
                move || pawl_shepherd::check_health(&site),
                |agent, failure| {
                    let before = agent.health();
                    agent.periodic.failed_check = failure;
                    agent.report_health_change(before);
                },
            );
        }
    }

    pub(crate) fn report_health_change(&mut self, before: Option<String>) {
        let now = self.health();
        if now != before {
            self.log_node(now.as_deref().unwrap_or("healthy again"));
            self.tell(Report::Health(now));
        }
    }

    pub(crate) fn on_policy(&mut self, NodePolicy { hooks, confinement, offline_gpus }: NodePolicy) {
        self.machine.gpus.offline = offline_gpus;
        self.set_hooks(hooks);
        if confinement != self.machine.confinement {
            let health = self.health();
            self.machine.confine(confinement);
            self.memory.at = None;
            self.report_health_change(health);
            self.tell(Report::Facts(self.machine.facts(&self.name)));
        }
    }

    pub(crate) fn restrict_users(&mut self) {
        if !self.config.restricts_users || !nix::unistd::geteuid().is_root() {
            return;
        }
        let users = Vec::from_iter(self.runs.users().cloned());
        let exempt = self.config.exempt_users.clone();
        let look_up = move || {
            let names = users.iter().map(Name::as_ref).chain(exempt.iter().map(String::as_str));
            let uids = names.map(|name| Ok(Account::by_name(name)?.uid.as_raw())).collect::<anyhow::Result<Vec<_>>>();
            (users, uids)
        };
        self.every("restriction".into(), Duration::ZERO, look_up, |agent, (users, uids)| {
            // If an account cannot be looked up, or its job has only just come, nobody is known to be an intruder.
            let Some(welcome) = uids.ok().filter(|_| agent.runs.users().all(|user| users.contains(user))) else {
                return;
            };
            let last_system = agent.config.last_system_uid.unwrap_or(999);
            let is_intruder = |uid| uid > last_system && uid != NOBODY && !welcome.contains(&uid);
            for (pid, uid) in pawl_shepherd::kill_intruders(is_intruder) {
                agent.log_node(&format!("$restrict_user: killed process {pid} of uid {uid}, who has no job here"));
            }
        });
    }
}
