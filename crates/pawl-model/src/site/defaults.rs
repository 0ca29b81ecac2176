//! What each dialect decides for a whole site: the settings of a new home, and some rules.

use super::{Queue, Server};
use crate::attribute::{Edit, Object, Settings};
use crate::{Dialect, Name, Time};

/// The rules in which the originals differ, so that the core need not know a dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SiteConventions {
    /// A job that leaves out a limit gets the `resources_max` of it.
    pub maximum_is_default: bool,
    /// A queue's `acl_groups` looks at all the owner's groups, and not only at the job's.
    pub acl_counts_all_groups: bool,
    /// `max_running = 0` and its kin stop every job, as in OpenPBS. Maui takes them for no limit.
    pub zero_limits_running_jobs: bool,
    /// A queue's `acl_hosts`, while it is not enabled, lists the nodes for its jobs, as under Maui.
    pub acl_hosts_name_nodes: bool,
    /// A job's name may have a `/`. Root's prologues and hooks get the name, so this is not for a job to choose.
    pub names_may_have_slashes: bool,
    /// Unless the server has `owner_purge`.
    pub purge_needs_operator: bool,
    /// Unless `job_history_enable` says otherwise.
    pub keeps_history: bool,
    /// The default scheduler keeps off a partition even if no other has it. Under Maui, any job may use its nodes.
    pub partitions_need_schedulers: bool,
    /// `qrun` without nodes makes room for its job.
    pub qrun_preempts: bool,
    /// Unsetting one of the server's main settings brings back its default.
    unset_restores_default: bool,
}

impl SiteConventions {
    pub(super) fn of(dialect: Dialect) -> Self {
        Self {
            maximum_is_default: dialect.pick(true, false),
            acl_counts_all_groups: dialect.pick(true, false),
            zero_limits_running_jobs: dialect.pick(true, false),
            acl_hosts_name_nodes: dialect.pick(false, true),
            names_may_have_slashes: dialect.pick(false, true),
            purge_needs_operator: dialect.pick(false, true),
            keeps_history: dialect.pick(false, true),
            partitions_need_schedulers: dialect.pick(true, false),
            qrun_preempts: dialect.pick(true, false),
            unset_restores_default: dialect.pick(true, false),
        }
    }
}

const BOTH: &str = "scheduling=true mail_from=adm query_other_jobs=true";
const OPENPBS: &str = "default_queue=workq log_events=511 mailer=/usr/sbin/sendmail resources_default.ncpus=1 \
    default_chunk.ncpus=1 scheduler_iteration=600 flatuid=true resv_enable=true node_fail_requeue=310 \
    max_array_size=10000 eligible_time_enable=false job_history_enable=true max_concurrent_provision=5 \
    max_job_sequence_id=9999999";
const TORQUE: &str = "dialect=torque default_queue=batch log_events=2047 keep_completed=300 node_check_rate=150 \
    tcp_timeout=300 job_stat_rate=300 poll_jobs=true down_on_error=true mom_job_sync=true moab_array_compatible=true \
    nppcu=1 timeout_for_job_delete=120 timeout_for_job_requeue=120 note_append_on_error=true";

/// Those that OpenPBS never leaves unset.
const RESTORED: &str = "scheduling=true mail_from=adm query_other_jobs=true log_events=511 mailer=/usr/sbin/sendmail \
    scheduler_iteration=600 resv_enable=true max_array_size=10000 eligible_time_enable=false max_concurrent_provision=5";

impl Settings {
    /// From `name=value` words that Pawl itself has written.
    pub(super) fn of_words(object: Object, words: &str) -> Self {
        let mut settings = Self::default();
        for (name, value) in words.split_whitespace().filter_map(|word| word.split_once('=')) {
            let edit = Edit::set(name, value);
            let attribute = object.attribute(&edit.attribute).expect("the attribute is in the table");
            settings.apply(attribute, &edit, &Default::default()).expect("the value is valid");
        }
        settings
    }
}

impl Server {
    /// As a new installation of the original has it.
    pub fn initial(name: Name, dialect: Dialect, is_run_by_root: bool) -> Self {
        let roots = if is_run_by_root { "acl_roots=root" } else { "" };
        let own = dialect.pick(OPENPBS.into(), format!("{TORQUE} acl_hosts={name}"));
        Self {
            name,
            settings: Settings::of_words(Object::Server, &format!("{BOTH} {own} {roots}")),
            scheduler: Settings::of_words(Object::Scheduler, "preempt_queue_prio=150"),
            qos: Vec::new(),
            schedulers: Vec::new(),
            restored_below: 0,
        }
    }

    /// Gives their defaults to the attributes that were set `before` and may not be left unset.
    pub fn restore_defaults(&mut self, before: &Settings) {
        if !self.conventions().unset_restores_default {
            return;
        }
        for (name, value) in Settings::of_words(Object::Server, RESTORED).iter() {
            if before.by_name(name).is_some() && self.settings.by_name(name).is_none() {
                self.settings.set_by_name(name, value.clone());
            }
        }
    }
}

impl Queue {
    /// The one queue of a new home.
    pub fn initial(dialect: Dialect, now: Time) -> Self {
        Self {
            name: dialect.pick("workq", "batch").into(),
            position: 0,
            settings: Settings::of_words(Object::Queue, "queue_type=execution enabled=true started=true"),
            modified: now,
            reservation: None,
        }
    }
}
