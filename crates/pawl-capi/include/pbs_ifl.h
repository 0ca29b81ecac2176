/* The batch calls of Pawl's libpbs or, through torque/pbs_ifl.h, of its libtorque. */
#ifndef PAWL_PBS_IFL_H
#define PAWL_PBS_IFL_H
#ifdef PAWL_TORQUE
#include <stdbool.h>
#include <sys/socket.h>
#endif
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
#define ATTR_resv_duration "reserve_duration"
#define ATTR_resv_name "Reserve_Name"
#define ATTR_resv_owner "Reserve_Owner"
#define ATTR_resv_job "reserve_job"
#define ATTR_resv_standing "reserve_standing"
#define ATTR_resv_rrule "reserve_rrule"
#define ATTR_resv_timezone "reserve_timezone"
#define ATTR_resv_count "reserve_count"
#define ATTR_convert "qmove"
#define ATTR_auth_u "Authorized_Users"
#define ATTR_auth_g "Authorized_Groups"
#define ATTR_auth_h "Authorized_Hosts"
#define ATTR_del_idle_time "delete_idle_time"
#define ATTR_resv_state "reserve_state"
#define ATTR_resv_nodes "resv_nodes"
#define ATTR_NODE_Mom "Mom"
#define ATTR_NODE_pcpus "pcpus"
#define FORCE "force"
#define NOMAIL "nomail"
#define DELETEHISTORY "deletehist"
#define SITE_HOOK "hook"
#define PBS_HOOK "pbshook"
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
int pbs_connect_ext(const char *server, bool silent);
int pbs_checkpointjob(int connection, const char *job, const char *extend); /* It returns once that is ordered. */

/* The same as the calls without "async". */
int pbs_alterjob_async(int connection, const char *job, struct attrl *attributes, const char *extend);
int pbs_sigjobasync(int connection, const char *job, const char *signal, const char *extend);

/* For "nodes" or "nodes=PROPERTY:ppn=N", the nodes in each state. For a request with counts, as in "nodes=2:ppn=4+big",
   available is how many nodes it would get now, 0 if it would wait, or -1 if the cluster is too small for it. */
int pbs_rescquery(int connection, char **queries, int count, int *available, int *allocated, int *reserved, int *down);
char *avail(int connection, const char *query); /* "yes", "no", "never", or "?" for an error. */
/* All nodes, and those that are not available. Without update, as the last call with it found them. -1 for an error. */
int totpool(int connection, int update);
int usepool(int connection, int update);

/* These fail with PBSE_NOSUP. */
typedef int resource_t;
#define RESOURCE_T_NULL ((resource_t)0)
#define RESOURCE_T_ALL ((resource_t)-1)
int pbs_rescreserve(int connection, char **requests, int count, resource_t *reservation);
int pbs_rescrelease(int connection, resource_t reservation);
int pbs_gpumode(int connection, const char *node, const char *gpu, int mode);
int pbs_stagein(int connection, const char *job, const char *nodes, const char *extend);
int pbs_submit_hash_ext(int connection, void *attributes, void *resources, const char *script, const char *queue,
                        const char *extend, char **job, char **message);
char *trq_get_if_name(void);
int trq_set_preferred_network_interface(const char *name, struct sockaddr *address);
#else
int *__pbs_errno_location(void);
char *__pbs_server_location(void);
#define pbs_errno (*__pbs_errno_location())
#define pbs_server (__pbs_server_location())
int pbs_loadconf(int again); /* 1 if this host has a cluster, else 0. Each pbs_connect() reads the settings anew. */
int pbs_connect_extend(const char *server, const char *extend);

/* The same as pbs_alterjob() and pbs_runjob(). */
int pbs_asyalterjob(int connection, const char *job, struct attrl *attributes, const char *extend);
int pbs_asyrunjob_ack(int connection, const char *job, const char *nodes, const char *extend);

/* The jobs that were not deleted, each with its error number. Null for none, and if pbs_errno is set. */
struct batch_deljob_status { struct batch_deljob_status *next; char *name; int code; };
struct batch_deljob_status *pbs_deljoblist(int connection, char **jobs, int count, const char *extend);
void pbs_delstatfree(struct batch_deljob_status *list);

/* The attribute for which the last call that set some was refused, or null. The result is the library's, and lasts
   until this thread asks again. pbs_errno is left as it is. */
struct ecl_attrerr { struct attropl *ecl_attribute; int ecl_errcode; char *ecl_errmsg; };
struct ecl_attribute_errors { int ecl_numerrors; struct ecl_attrerr *ecl_attrerr; };
struct ecl_attribute_errors *pbs_get_attributes_in_error(int connection);

/* The reservation's id and a verdict, as pbs_rsub and pbs_ralter print them. The caller frees it with free().
   Times are seconds since 1970. The extension "m" reserves the hosts of select for maintenance. */
char *pbs_submit_resv(int connection, struct attropl *attributes, const char *extend);
char *pbs_modify_resv(int connection, const char *reservation, struct attropl *attributes, const char *extend);
int pbs_delresv(int connection, const char *reservation, const char *extend);

/* These fail with PBSE_NOSUP. */
enum preempt_method {
    PREEMPT_METHOD_LOW, PREEMPT_METHOD_SUSPEND, PREEMPT_METHOD_CHECKPOINT, PREEMPT_METHOD_REQUEUE, PREEMPT_METHOD_DELETE,
    PREEMPT_METHOD_HIGH
};
typedef struct preempt_job_info { char job_id[PBS_MAXSVRJOBID + 1]; char order[PREEMPT_METHOD_HIGH + 1]; } preempt_job_info;
preempt_job_info *pbs_preempt_jobs(int connection, char **jobs);
int pbs_confirmresv(int connection, const char *reservation, const char *nodes, unsigned long start, const char *extend);

struct batch_status *pbs_stathook(int connection, const char *hook, struct attrl *wanted, const char *extend);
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
