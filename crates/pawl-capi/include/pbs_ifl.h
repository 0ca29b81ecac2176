/* The batch calls of Pawl's libpbs or, through torque/pbs_ifl.h, of its libtorque. */
#ifndef PAWL_PBS_IFL_H
#define PAWL_PBS_IFL_H
#ifdef __cplusplus
extern "C" {
#endif

#define ATTR_a "Execution_Time"
#define ATTR_c "Checkpoint"
#define ATTR_e "Error_Path"
#define ATTR_g "group_list"
#define ATTR_h "Hold_Types"
#define ATTR_j "Join_Path"
#define ATTR_k "Keep_Files"
#define ATTR_l "Resource_List"
#define ATTR_m "Mail_Points"
#define ATTR_o "Output_Path"
#define ATTR_p "Priority"
#define ATTR_q "destination"
#define ATTR_r "Rerunable"
#define ATTR_u "User_List"
#define ATTR_v "Variable_List"
#define ATTR_A "Account_Name"
#define ATTR_M "Mail_Users"
#define ATTR_N "Job_Name"
#define ATTR_S "Shell_Path_List"
#define ATTR_depend "depend"
#define ATTR_inter "interactive"
#define ATTR_stagein "stagein"
#define ATTR_stageout "stageout"
#define ATTR_umask "umask"
#define ATTR_name "Job_Name"
#define ATTR_owner "Job_Owner"
#define ATTR_state "job_state"
#define ATTR_substate "substate"
#define ATTR_queue "queue"
#define ATTR_server "server"
#define ATTR_used "resources_used"
#define ATTR_ctime "ctime"
#define ATTR_etime "etime"
#define ATTR_mtime "mtime"
#define ATTR_qtime "qtime"
#define ATTR_exechost "exec_host"
#define ATTR_session "session_id"
#define ATTR_euser "euser"
#define ATTR_egroup "egroup"
#define ATTR_hashname "hashname"
#define ATTR_qrank "queue_rank"
#define ATTR_comment "comment"
#define ATTR_total "total_jobs"
#define ATTR_count "state_count"
#define ATTR_maxrun "max_running"
#define ATTR_enable "enabled"
#define ATTR_start "started"
#define ATTR_qtype "queue_type"
#define ATTR_status "server_state"
#define ATTR_scheduling "scheduling"
#define ATTR_dfltque "default_queue"
#define ATTR_version "pbs_version"
#define ATTR_rescavail "resources_available"
#define ATTR_rescassn "resources_assigned"
#define ATTR_rescdflt "resources_default"
#define ATTR_rescmax "resources_max"
#define ATTR_rescmin "resources_min"
#define ATTR_NODE_state "state"
#define ATTR_NODE_jobs "jobs"
#define ATTR_NODE_ntype "ntype"

#ifdef PAWL_TORQUE
#define ATTR_t "job_array_request"
#define ATTR_f "fault_tolerant"
#define ATTR_x "x"
#define ATTR_args "job_arguments"
#define ATTR_array_id "job_array_id"
#define ATTR_exitstat "exit_status"
#define ATTR_init_work_dir "init_work_dir"
#define ATTR_submit_host "submit_host"
#define ATTR_submit_args "submit_args"
#define ATTR_start_time "start_time"
#define ATTR_start_count "start_count"
#define ATTR_comp_time "comp_time"
#define ATTR_exec_gpus "exec_gpus"
#define ATTR_NODE_np "np"
#define ATTR_NODE_properties "properties"
#define ATTR_NODE_status "status"
#define ATTR_NODE_note "note"
#define ATTR_NODE_gpus "gpus"
#define DELDELAY "deldelay="
#define DELPURGE "delpurge="
#else
#define ATTR_J "array_indices_submitted"
#define ATTR_R "Remove_Files"
#define ATTR_project "project"
#define ATTR_sandbox "sandbox"
#define ATTR_block "block"
#define ATTR_exit_status "Exit_status"
#define ATTR_execvnode "exec_vnode"
#define ATTR_stime "stime"
#define ATTR_estimated "estimated"
#define ATTR_array "array"
#define ATTR_array_id "array_id"
#define ATTR_array_index "array_index"
#define ATTR_runcount "run_count"
#define ATTR_resv_start "reserve_start"
#define ATTR_resv_end "reserve_end"
#define ATTR_resv_state "reserve_state"
#define ATTR_resv_nodes "resv_nodes"
#define ATTR_NODE_Mom "Mom"
#define ATTR_NODE_pcpus "pcpus"
#define FORCE "force"
#define NOMAIL "nomail"
#define DELETEHISTORY "deletehist"
#endif

#define USER_HOLD "u"
#define OTHER_HOLD "o"
#define SYSTEM_HOLD "s"
#define NO_HOLD "n"
#define ND_free "free"
#define ND_offline "offline"
#define ND_down "down"
#define ND_job_exclusive "job-exclusive"
#define MSG_OUT 1
#define MSG_ERR 2
#define SHUT_IMMEDIATE 0
#define SHUT_DELAY 1
#define SHUT_QUICK 2
#define PBS_MAXHOSTNAME 255
#define PBS_MAXSERVERNAME 255
#define PBS_MAXQUEUENAME 64
#define PBS_MAXUSER 256
#define PBS_MAXSVRJOBID 1024
#define PBS_MAXCLTJOBID 2048
#define PBS_MAXDEST 1024

enum batch_op { SET, UNSET, INCR, DECR, EQ, NE, GE, GT, LE, LT, DFLT };
enum mgr_cmd { MGR_CMD_CREATE, MGR_CMD_DELETE, MGR_CMD_SET, MGR_CMD_UNSET };
enum mgr_obj { MGR_OBJ_SERVER, MGR_OBJ_QUEUE, MGR_OBJ_JOB, MGR_OBJ_NODE, MGR_OBJ_RESV, MGR_OBJ_RSC, MGR_OBJ_SCHED, MGR_OBJ_HOST };

struct attrl { struct attrl *next; char *name; char *resource; char *value; enum batch_op op; };
struct attropl { struct attropl *next; char *name; char *resource; char *value; enum batch_op op; };
struct batch_status { struct batch_status *next; char *name; struct attrl *attribs; char *text; };

/* Every call on a connection sets pbs_errno, to 0 if it succeeds. A null string is an empty one. */
int pbs_connect(const char *server);
int pbs_disconnect(int connection);
char *pbs_default(void);
int pbs_query_max_connections(void);
char *pbs_geterrmsg(int connection);

/* The caller frees the result with free(). The script's #PBS lines are not read. */
char *pbs_submit(int connection, struct attropl *attributes, const char *script, const char *queue, const char *extend);
char *pbs_locjob(int connection, const char *job, const char *extend);
char **pbs_selectjob(int connection, struct attropl *conditions, const char *extend);

/* These return the error number. */
int pbs_alterjob(int connection, const char *job, struct attrl *attributes, const char *extend);
int pbs_asyrunjob(int connection, const char *job, const char *nodes, const char *extend);
int pbs_deljob(int connection, const char *job, const char *extend);
int pbs_holdjob(int connection, const char *job, const char *holds, const char *extend);
int pbs_manager(int connection, int command, int object, const char *name, struct attropl *attributes, const char *extend);
int pbs_movejob(int connection, const char *job, const char *queue, const char *extend);
int pbs_msgjob(int connection, const char *job, int streams, const char *message, const char *extend);
int pbs_orderjob(int connection, const char *job, const char *other, const char *extend);
int pbs_relnodesjob(int connection, const char *job, const char *nodes, const char *keep);
int pbs_rerunjob(int connection, const char *job, const char *extend);
int pbs_rlsjob(int connection, const char *job, const char *holds, const char *extend);
int pbs_runjob(int connection, const char *job, const char *nodes, const char *extend);
int pbs_sigjob(int connection, const char *job, const char *signal, const char *extend);
int pbs_terminate(int connection, int manner, const char *extend);

/* Null for nothing, and for an error. The caller frees the result with pbs_statfree(). */
struct batch_status *pbs_statjob(int connection, const char *job, struct attrl *wanted, const char *extend);
struct batch_status *pbs_statnode(int connection, const char *node, struct attrl *wanted, const char *extend);
struct batch_status *pbs_statque(int connection, const char *queue, struct attrl *wanted, const char *extend);
struct batch_status *pbs_statserver(int connection, struct attrl *wanted, const char *extend);
void pbs_statfree(struct batch_status *list);

#ifdef PAWL_TORQUE
extern int pbs_errno;
extern char *pbs_server;
char *pbs_fbserver(void);
char *pbs_get_server_list(void);
struct batch_status *pbs_selstat(int connection, struct attropl *conditions, const char *extend);
#else
int *__pbs_errno_location(void);
char *__pbs_server_location(void);
#define pbs_errno (*__pbs_errno_location())
#define pbs_server (__pbs_server_location())
int pbs_delresv(int connection, const char *reservation, const char *extend);
struct batch_status *pbs_selstat(int connection, struct attropl *conditions, struct attrl *wanted, const char *extend);
struct batch_status *pbs_stathost(int connection, const char *node, struct attrl *wanted, const char *extend);
struct batch_status *pbs_statresv(int connection, const char *reservation, struct attrl *wanted, const char *extend);
struct batch_status *pbs_statrsc(int connection, const char *resource, struct attrl *wanted, const char *extend);
struct batch_status *pbs_statsched(int connection, struct attrl *wanted, const char *extend);
struct batch_status *pbs_statvnode(int connection, const char *node, struct attrl *wanted, const char *extend);
#endif

#ifdef __cplusplus
}
#endif
#endif
