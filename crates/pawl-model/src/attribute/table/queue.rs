//! The attributes of queues and of QoS.

use super::*;

attributes! {
    QUEUE, QueueKey:
    QUEUE_TYPE = operator("queue_type", OneOf(&["Execution", "Route"]));
    PRIORITY = operator("Priority", Integer);
    HOSTLIST = operator("hostlist", List);
    RESTARTABLE = operator("restartable", Flag).kept(NO_PART);
    MAX_QUEUABLE = operator("max_queuable", Count);
    MAX_USER_QUEUABLE = operator("max_user_queuable", Count);
    TOTAL_JOBS = shown("total_jobs", Count);
    STATE_COUNT = shown("state_count", Text);
    MAX_REPORT = operator("max_report", Count).kept(NO_PART);
    MAX_RUNNING = operator("max_running", Count);
    MAX_QUEUED = operator("max_queued", Limits);
    MAX_QUEUED_RES = operator("max_queued_res", ResourceLimits);
    ACL_HOST_ENABLE = operator("acl_host_enable", Flag);
    ACL_HOSTS = operator("acl_hosts", List);
    ACL_USER_ENABLE = operator("acl_user_enable", Flag);
    ACL_USERS = operator("acl_users", List);
    FROM_ROUTE_ONLY = manager("from_route_only", Flag);
    RESOURCES_MAX = operator("resources_max", Resources);
    RESOURCES_MIN = operator("resources_min", Resources);
    RESOURCES_DEFAULT = operator("resources_default", Resources);
    REQUIRE_CRED_ENABLE = manager("require_cred_enable", Flag).only("false", CREDENTIALS);
    REQUIRE_CRED = manager("require_cred", Text).kept(CREDENTIALS);
    MAX_ARRAY_SIZE = operator("max_array_size", Count);
    COMMENT = operator("comment", Text);
    ACL_GROUP_ENABLE = operator("acl_group_enable", Flag);
    ACL_GROUPS = operator("acl_groups", List);
    ACL_LOGIC_OR = operator("acl_logic_or", Flag);
    ACL_GROUP_SLOPPY = operator("acl_group_sloppy", Flag);
    MTIME = shown("mtime", Date);
    DISALLOWED_TYPES = operator("disallowed_types", List);
    CHECKPOINT_DIR = operator("checkpoint_dir", Text).kept(CHECKPOINT);
    CHECKPOINT_MIN = operator("checkpoint_min", Count);
    CHECKPOINT_DEFAULTS = operator("checkpoint_defaults", Text).kept(CHECKPOINT);
    RENDEZVOUS_RETRY = operator("rendezvous_retry", Count).kept(NO_PART);
    RESERVED_EXPEDITE = operator("reserved_expedite", Count).kept(NO_PART);
    RESERVED_SYNC = operator("reserved_sync", Count).kept(NO_PART);
    DEFAULT_CHUNK = operator("default_chunk", Resources);
    RESOURCES_AVAILABLE = operator("resources_available", Resources);
    RESOURCES_ASSIGNED = shown("resources_assigned", Resources);
    KILL_DELAY = operator("kill_delay", Count);
    MAX_USER_RUN = operator("max_user_run", Count);
    MAX_GROUP_RUN = operator("max_group_run", Count);
    MAX_RUN = operator("max_run", Limits);
    MAX_RUN_RES = operator("max_run_res", ResourceLimits);
    MAX_RUN_SOFT = operator("max_run_soft", Limits);
    MAX_RUN_RES_SOFT = operator("max_run_res_soft", ResourceLimits);
    HASNODES = shown("hasnodes", Flag);
    MAX_USER_RES = operator("max_user_res", Resources);
    MAX_GROUP_RES = operator("max_group_res", Resources);
    MAX_USER_RUN_SOFT = operator("max_user_run_soft", Count);
    MAX_GROUP_RUN_SOFT = operator("max_group_run_soft", Count);
    MAX_USER_RES_SOFT = operator("max_user_res_soft", Resources);
    MAX_GROUP_RES_SOFT = operator("max_group_res_soft", Resources);
    KEEP_COMPLETED = operator("keep_completed", Count);
    IS_TRANSIT = operator("is_transit", Flag).kept(NO_PART);
    NODE_GROUP_KEY = operator("node_group_key", List);
    BACKFILL_DEPTH = operator("backfill_depth", Count);
    ROUTE_DESTINATIONS = manager("route_destinations", List);
    ALT_ROUTER = manager("alt_router", Flag).kept(NO_PART);
    ROUTE_HELD_JOBS = operator("route_held_jobs", Flag);
    ROUTE_WAITING_JOBS = operator("route_waiting_jobs", Flag);
    ROUTE_RETRY_TIME = operator("route_retry_time", Count).kept(NO_POLLING);
    ROUTE_LIFETIME = operator("route_lifetime", Count);
    ENABLED = operator("enabled", Flag);
    STARTED = operator("started", Flag);
    QUEUED_JOBS_THRESHOLD = operator("queued_jobs_threshold", Limits);
    QUEUED_JOBS_THRESHOLD_RES = operator("queued_jobs_threshold_res", ResourceLimits);
    PARTITION = manager("partition", Word);
    FEATURES_REQUIRED = operator("features_required", List);
    REQUIRED_LOGIN_PROPERTY = operator("required_login_property", Text)
        .refused("jobs have no login node; use features_required");
    REQ_INFORMATION_MAX = operator("req_information_max", Text).refused(PER_TASK);
    REQ_INFORMATION_MIN = operator("req_information_min", Text).refused(PER_TASK);
    REQ_INFORMATION_DEFAULT = operator("req_information_default", Text).kept(NO_PART);
    GHOST_QUEUE = operator("ghost_queue", Flag)
        .only("false", "close a queue to new jobs with qdisable");
}

attributes! {
    QOS, QosKey:
    PRIORITY = operator("Priority", Integer);
    PREEMPTOR = manager("preemptor", Flag);
    PREEMPTEE = manager("preemptee", Flag);
    USAGE_FACTOR = manager("usage_factor", Decimal);
    ACL_USERS = operator("acl_users", List);
    ACL_GROUPS = operator("acl_groups", List);
    ACL_ACCOUNTS = operator("acl_accounts", List);
    ACL_QUEUES = operator("acl_queues", List);
    RESOURCES_MAX = operator("resources_max", Resources);
    MAX_RUN = operator("max_run", Limits);
    MAX_RUN_RES = operator("max_run_res", ResourceLimits);
    MAX_RUN_SOFT = operator("max_run_soft", Limits);
    MAX_RUN_RES_SOFT = operator("max_run_res_soft", ResourceLimits);
    COMMENT = operator("comment", Text);
}
