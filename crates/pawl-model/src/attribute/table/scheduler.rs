//! The attributes of a scheduler.

use super::*;

attributes! {
    SCHEDULER, SchedulerKey:
    SCHED_HOST = manager("sched_host", Word).kept(NO_PART);
    SCHED_CYCLE_LENGTH = operator("sched_cycle_length", Duration).kept(NO_POLLING);
    DO_NOT_SPAN_PSETS = operator("do_not_span_psets", Flag);
    ONLY_EXPLICIT_PSETS = operator("only_explicit_psets", Flag).kept("a node without the resource is in no set");
    SCHED_PREEMPT_ENFORCE_RESUMPTION = operator("sched_preempt_enforce_resumption", Flag)
        .kept("only jobs that may preempt ever get what a preempted job needs to go on");
    PREEMPT_TARGETS_ENABLE = operator("preempt_targets_enable", Flag);
    JOB_SORT_FORMULA_THRESHOLD = operator("job_sort_formula_threshold", Decimal);
    THROUGHPUT_MODE = manager("throughput_mode", Flag).kept(NO_PART);
    JOB_RUN_WAIT = manager("job_run_wait", Word).kept(NO_PART);
    OPT_BACKFILL_FUZZY = manager("opt_backfill_fuzzy", Word).kept(NO_PART);
    PARTITION = manager("partition", Word);
    SCHED_PRIV = manager("sched_priv", Text).kept(NO_PART);
    SCHED_LOG = manager("sched_log", Text).kept(NO_PART);
    SCHEDULING = operator("scheduling", Flag);
    SCHEDULER_ITERATION = operator("scheduler_iteration", Count).kept(NO_POLLING);
    SCHED_USER = manager("sched_user", Word).kept(NO_PART);
    COMMENT = operator("comment", Text);
    STATE = shown("state", Text);
    PREEMPT_QUEUE_PRIO = manager("preempt_queue_prio", Integer);
    PREEMPT_PRIO = manager("preempt_prio", Text);
    PREEMPT_ORDER = manager("preempt_order", Text);
    PREEMPT_SORT = manager("preempt_sort", Text).kept("the fewest victims are chosen, and among equals the youngest");
    LOG_EVENTS = operator("log_events", Integer).kept(LOGS);
    JOB_SORT_FORMULA = manager("job_sort_formula", Text);
    SERVER_DYN_RES = manager("server_dyn_res", ResourceCommands);
    SERVER_DYN_RES_ALARM = manager("server_dyn_res_alarm", Count);
    SERVER_DYN_RES_CHECKOUT = manager("server_dyn_res_checkout", Duration);
    ATTR_UPDATE_PERIOD = manager("attr_update_period", Count).kept(NO_POLLING);
    POLICY = manager("policy", OneOf(&["easy", "learned", "fcfs"]));
    BACKFILL_DEPTH = operator("backfill_depth", Count);
    JOB_SORT_KEY = manager("job_sort_key", List);
    QUEUETIMEWEIGHT = manager("queuetimeweight", Integer);
    XFACTORWEIGHT = manager("xfactorweight", Integer);
    PROCWEIGHT = manager("procweight", Integer);
    NODEWEIGHT = manager("nodeweight", Integer);
    MEMWEIGHT = manager("memweight", Integer);
    WALLTIMEWEIGHT = manager("walltimeweight", Integer);
    CLASSWEIGHT = manager("classweight", Integer);
    QOSWEIGHT = manager("qosweight", Integer);
    FSWEIGHT = manager("fsweight", Integer);
    FSUSERWEIGHT = manager("fsuserweight", Integer);
    FSGROUPWEIGHT = manager("fsgroupweight", Integer);
    FSACCOUNTWEIGHT = manager("fsaccountweight", Integer);
    USERWEIGHT = manager("userweight", Integer);
    GROUPWEIGHT = manager("groupweight", Integer);
    ACCOUNTWEIGHT = manager("accountweight", Integer);
    CREDENTIAL_PRIORITY = manager("credential_priority", Priorities);
    FAIR_SHARE = manager("fair_share", Flag);
    FAIRSHARE_ENTITY = manager("fairshare_entity", List);
    FAIRSHARE_SHARES = manager("fairshare_shares", Shares);
    FAIRSHARE_TARGETS = manager("fairshare_targets", List);
    FAIRSHARE_USAGE_RES = manager("fairshare_usage_res", Text);
    FAIRSHARE_DECAY_TIME = manager("fairshare_decay_time", Duration);
    FAIRSHARE_DECAY_FACTOR = manager("fairshare_decay_factor", Decimal);
    PREEMPT_GRACE = manager("preempt_grace", Duration);
    NODE_ALLOCATION = manager("node_allocation", OneOf(&["first", "pack", "spread"]));
    DEDICATED_TIME = manager("dedicated_time", List);
    DEDICATED_PREFIX = manager("dedicated_prefix", Word);
    PRIME_TIME = manager("prime_time", List);
    HOLIDAYS = manager("holidays", List);
    PRIMETIME_PREFIX = manager("primetime_prefix", Word);
    NONPRIMETIME_PREFIX = manager("nonprimetime_prefix", Word);
    BACKFILL_PRIME = manager("backfill_prime", Flag);
    PRIME_SPILL = manager("prime_spill", Duration);
}
