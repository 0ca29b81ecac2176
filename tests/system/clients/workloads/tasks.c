/* Uses the TM calls as an MPI launcher does, inside a job with one line of the node file for each of two nodes. */
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <tm.h>

static void finish(tm_event_t expected) {
    tm_event_t event;
    int error;
    assert(tm_poll(TM_NULL_EVENT, &event, 1, &error) == TM_SUCCESS && event == expected && !error);
}

static tm_task_id spawn(char *script, tm_node_id node) {
    char *words[] = {"/bin/sh", "-c", script}, *variables[] = {"GREETING=hello", NULL};
    tm_task_id task;
    tm_event_t event;
    assert(tm_spawn(3, words, variables, node, &task, &event) == TM_SUCCESS);
    finish(event);
    return task;
}

int main(void) {
    struct tm_roots roots;
    tm_node_id *nodes;
    tm_event_t end, killing, none;
    int count, status, error;
    setvbuf(stdout, NULL, _IONBF, 0);
    if ((error = tm_init(NULL, &roots))) return printf("tm_init: %d\n", error) < 0;
    assert(tm_nodeinfo(&nodes, &count) == TM_SUCCESS && count == roots.tm_nnodes);
    for (int line = 0; line < count; line++) {
        assert(tm_obit(spawn("echo $GREETING from $PAWL_NODE; exit 3", nodes[line]), &status, &end) == TM_SUCCESS);
        finish(end);
        printf("ended with %d\n", status);
    }
    char resources[1000], cut[8];
    assert(tm_rescinfo(nodes[1], resources, sizeof resources, &end) == TM_SUCCESS);
    finish(end);
    assert(tm_rescinfo(nodes[1], cut, sizeof cut, &end) == TM_SUCCESS);
    finish(end);
    assert(tm_rescinfo(count, cut, sizeof cut, &end) == TM_ENOTFOUND && tm_rescinfo(0, NULL, 8, &end) == TM_EBADENVIRONMENT);
    printf("%.8s, cut to %s, with %.8s\n", resources, cut, strstr(strchr(resources, ':'), "nodect="));
    tm_task_id endless = spawn("exec sleep 300", nodes[1]);
    assert(tm_obit(endless, &status, &end) == TM_SUCCESS);
    assert(tm_poll(TM_NULL_EVENT, &none, 0, &error) == TM_SUCCESS && none == TM_NULL_EVENT);
    assert(tm_kill(endless, SIGKILL, &killing) == TM_SUCCESS);
    finish(killing);
    finish(end);
    printf("ended with %d\n", status);
    assert(tm_spawn(0, NULL, NULL, 9, &endless, &end) != TM_SUCCESS && tm_obit(77, &status, &end) != TM_SUCCESS);
    return tm_finalize();
}
