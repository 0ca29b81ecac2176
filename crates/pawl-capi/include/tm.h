/* Starting tasks on the nodes of the job that the caller runs in. It is the same in libpbs and libtorque. */
#ifndef PAWL_TM_H
#define PAWL_TM_H
#ifdef __cplusplus
extern "C" {
#endif

typedef int tm_node_id; /* A line of $PBS_NODEFILE, from 0. */
typedef int tm_event_t;
typedef unsigned int tm_task_id;

struct tm_roots {
    tm_task_id tm_me;
    tm_task_id tm_parent;
    int tm_nnodes;
    int tm_ntasks;
    int tm_taskpoolid;
    tm_task_id *tm_tasklist;
};

#define TM_ERROR_NODE ((tm_node_id)-1)
#define TM_NULL_EVENT ((tm_event_t)0)
#define TM_ERROR_EVENT ((tm_event_t)-1)
#define TM_NULL_TASK ((tm_task_id)0)

#define TM_SUCCESS 0
#define TM_ESYSTEM 17000
#define TM_ENOEVENT 17001
#define TM_ENOTCONNECTED 17002
#define TM_EUNKNOWNCMD 17003
#define TM_ENOTIMPLEMENTED 17004
#define TM_EBADENVIRONMENT 17005
#define TM_ENOTFOUND 17006
#define TM_BADINIT 17007

int tm_init(void *unused, struct tm_roots *roots);
int tm_finalize(void);
int tm_nodeinfo(tm_node_id **list, int *count);
int tm_atnode(tm_task_id task, tm_node_id *node);
int tm_notify(int signal); /* Always TM_ENOTIMPLEMENTED, as in the originals. */

/* Each of these is done when tm_poll() returns its event. Only tasks that the caller has spawned are known. */
int tm_spawn(int argc, char *argv[], char *envp[], tm_node_id node, tm_task_id *task, tm_event_t *event);
int tm_kill(tm_task_id task, int signal, tm_event_t *event);
int tm_obit(tm_task_id task, int *status, tm_event_t *event); /* An exit code, or 256 plus a signal. */
int tm_taskinfo(tm_node_id node, tm_task_id *list, int room, int *count, tm_event_t *event);
/* "UNAME:NAME=VALUE,...": the node's system and the job's Resource_List, cut to fit with its null. It needs the server. */
int tm_rescinfo(tm_node_id node, char *buffer, int room, tm_event_t *event);
int tm_poll(tm_event_t any, tm_event_t *event, int wait, int *error);

#ifdef __cplusplus
}
#endif
#endif
