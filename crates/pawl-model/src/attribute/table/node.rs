//! The attributes of nodes.

use super::*;

attributes! {
    NODE, NodeKey:
    MOM = manager("Mom", Word);
    PORT = manager("Port", Count).kept(KEYS);
    PBS_VERSION = shown("pbs_version", Text);
    NTYPE = manager("ntype", Word).kept(NO_PART);
    STATE = operator("state", List);
    POWER_STATE = manager("power_state", Word).only("Running", PROVISION);
    NP = operator("np", Count);
    PCPUS = shown("pcpus", Count);
    PRIORITY = operator("Priority", Integer);
    PROPERTIES = operator("properties", List);
    JOBS = shown("jobs", Text);
    MAINTENANCE_JOBS = shown("maintenance_jobs", Text);
    STATUS = shown("status", Text);
    NOTE = operator("note", Text);
    MAX_RUNNING = operator("max_running", Count);
    MAX_USER_RUN = operator("max_user_run", Count);
    MAX_GROUP_RUN = operator("max_group_run", Count);
    NO_TASKS = operator("no_tasks", Flag)
        .only("false", "keep jobs off a node with pbsnodes -o");
    PNAMES = manager("pnames", List).kept(NO_PART);
    RESV = shown("resv", Text);
    RESOURCES_AVAILABLE = operator("resources_available", Resources);
    RESOURCES_ASSIGNED = shown("resources_assigned", Resources);
    QUEUE = manager("queue", Word);
    COMMENT = operator("comment", Text);
    RESV_ENABLE = manager("resv_enable", Flag);
    NO_MULTINODE_JOBS = manager("no_multinode_jobs", Flag);
    SHARING = manager("sharing", OneOf(&[
        "default_shared", "default_excl", "default_exclhost", "ignore_excl", "force_excl", "force_exclhost"
    ]));
    PROVISION_ENABLE = manager("provision_enable", Flag).kept(PROVISION);
    CURRENT_AOE = manager("current_aoe", Text).kept(PROVISION);
    POWER_PROVISIONING = manager("power_provisioning", Flag).kept(PROVISION);
    CURRENT_EOE = manager("current_eoe", Text).kept(PROVISION);
    POWEROFF_ELIGIBLE = manager("poweroff_eligible", Flag).kept(PROVISION);
    VNODE_POOL = manager("vnode_pool", Count).kept(NO_PART);
    PARTITION = manager("partition", Word);
    TTL = manager("TTL", Text)
        .refused("keep jobs off a node from some time on with a maintenance reservation");
    ACL = manager("acl", List)
        .refused("tie the node to a queue, and give that acl_users or acl_groups");
    REQUESTID = manager("requestid", Text).kept(NO_PART);
    NUM_NODE_BOARDS = manager("num_node_boards", Count);
    NUMA_BOARD_STR = manager("numa_board_str", Text).kept(NO_PART);
    NUMA_GPU_NODE_STR = manager("numa_gpu_node_str", Text).kept(NO_PART);
    MICS = manager("mics", Count).kept(NO_PART);
    MOM_SERVICE_PORT = manager("mom_service_port", Count).kept(KEYS);
    MOM_MANAGER_PORT = manager("mom_manager_port", Count).kept(KEYS);
    GPUS = operator("gpus", Count);
    OFFLINE_GPUS = operator("offline_gpus", List);
    GPU_DISCOVERY = shown("gpu_discovery", Text);
    HELD_MEMORY = shown("held_memory", Text);
    UNENFORCED = shown("unenforced", Text);
    LICENSE = shown("license", Text);
    LAST_STATE_CHANGE_TIME = shown("last_state_change_time", Date);
    LAST_USED_TIME = shown("last_used_time", Date);
}
