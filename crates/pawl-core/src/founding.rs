//! The settings of a new home: those that a new installation of each original has.

use crate::{InitialState, Output};
use pawl_model::Time;
use pawl_model::attribute::{Catalog, Edit, Object, Settings};
use pawl_model::message::{Change, Saved};
use pawl_model::site::{Queue, Server};
use std::sync::Arc;

const BOTH: &str = "scheduling=true mail_from=adm query_other_jobs=true";
const OPENPBS: &str = "default_queue=workq log_events=511 mailer=/usr/sbin/sendmail resources_default.ncpus=1 \
    default_chunk.ncpus=1 scheduler_iteration=600 flatuid=true resv_enable=true node_fail_requeue=310 \
    max_array_size=10000 eligible_time_enable=false job_history_enable=true max_concurrent_provision=5 \
    max_job_sequence_id=9999999";
const TORQUE: &str = "dialect=torque default_queue=batch log_events=2047 keep_completed=300 node_check_rate=150 \
    tcp_timeout=300 job_stat_rate=300 poll_jobs=true down_on_error=true mom_job_sync=true moab_array_compatible=true \
    nppcu=1 timeout_for_job_delete=120 timeout_for_job_requeue=120 note_append_on_error=true";

fn settings(object: Object, pairs: &str) -> Settings {
    let mut settings = Settings::default();
    for edit in
        pairs.split_whitespace().filter_map(|pair| pair.split_once('=')).map(|(name, value)| Edit::set(name, value))
    {
        let applied =
            object.attribute(&edit.attribute).and_then(|known| settings.apply(known, &edit, &Catalog::default()));
        applied.expect("the founding settings are valid");
    }
    settings
}

impl InitialState {
    pub(crate) fn furnish(&self, saved: &mut Saved, now: Time, out: &mut Output) {
        let roots = if self.by_root { "acl_roots=root" } else { "" };
        let own = self.dialect.pick(OPENPBS.into(), format!("{TORQUE} acl_hosts={}", self.name));
        let server = Server {
            name: self.name.clone(),
            settings: settings(Object::Server, &format!("{BOTH} {own} {roots}")),
            scheduler: settings(Object::Scheduler, "preempt_queue_prio=150"),
            qos: Vec::new(),
        };
        let queue = Queue {
            name: self.dialect.pick("workq", "batch").into(),
            position: 0,
            settings: settings(Object::Queue, "queue_type=execution enabled=true started=true"),
            modified: now,
            reservation: None,
        };
        out.changes.push(Change::Server(Arc::new(server.clone())));
        out.changes.push(Change::Queue(queue.name.clone(), Some(Arc::new(queue.clone()))));
        out.changes.push(Change::NextNumber(1));
        *saved = Saved { server: Some(server), queues: vec![queue], next_number: 1, ..Saved::default() };
    }
}
