/* Uses the calls that only libtorque has. Of two nodes with four processors, n2 has the property big. */
#include <assert.h>
#include <pbs_error.h>
#include <pbs_ifl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int server;

static char *attribute(char *job, char *name) {
    struct attrl wanted = {NULL, name, NULL, NULL, SET};
    struct batch_status *status = pbs_statjob(server, job, &wanted, NULL);
    assert(status);
    return status->attribs ? status->attribs->value : "(unset)";
}

static void count_nodes(void) {
    char *queries[] = {"nodes", "nodes=big", "nodes=2:ppn=2"};
    int available[3], allocated[3], reserved[3], down[3];
    assert(!pbs_rescquery(server, queries, 3, available, allocated, reserved, down));
    for (int i = 0; i < 3; i++) printf("%s: %d %d %d %d\n", queries[i], available[i], allocated[i], reserved[i], down[i]);
    int all = totpool(server, 1);
    printf("%d of %d in use; ", usepool(server, 0), all);
    printf("%s %s %s\n", avail(server, "nodes=1+big"), avail(server, "nodes=3"), avail(server, "mem=1gb"));
}

static void refusals(char *job) {
    char *requests[] = {"nodes=1"}, *id, *message;
    resource_t reservation = RESOURCE_T_NULL;
    struct sockaddr address;
    assert(pbs_rescreserve(server, requests, 1, &reservation) == PBSE_NOSUP && pbs_rescrelease(server, 1) == PBSE_NOSUP);
    assert(pbs_gpumode(server, "n1", "0", 1) == PBSE_NOSUP && pbs_stagein(server, job, "n1", NULL) == PBSE_NOSUP);
    assert(pbs_submit_hash_ext(server, NULL, NULL, "endless.sh", NULL, NULL, &id, &message) == PBSE_NOSUP && !id && *message);
    assert(trq_set_preferred_network_interface("lo", &address) == PBSE_NOSUP);
    pbs_errno = 0;
    assert(!trq_get_if_name() && pbs_errno == PBSE_NOSUP);
    assert(pbs_rescquery(server, NULL, 1, NULL, NULL, NULL, NULL) == PBSE_IVALREQ && totpool(-7, 1) == -1);
}

int main(int count, char **words) {
    server = pbs_connect_ext(NULL, true);
    assert(server > 0);
    count_nodes();
    if (count > 1) return 0;
    struct attropl nodes = {NULL, ATTR_l, "nodes", "1:big:ppn=4", SET};
    char *job = pbs_submit(server, &nodes, "endless.sh", NULL, NULL);
    assert(job);
    while (access("begun", F_OK)) usleep(20000);
    count_nodes();
    struct attrl name = {NULL, ATTR_N, NULL, "renamed", SET};
    assert(!pbs_alterjob_async(server, job, &name, NULL));
    /* The server knows the job, and that it was not submitted for checkpoints. */
    assert(pbs_checkpointjob(server, job, NULL) && strstr(pbs_geterrmsg(server), "cannot be checkpointed"));
    assert(pbs_checkpointjob(server, "999", NULL) == PBSE_UNKJOBID);
    refusals(job);
    assert(!pbs_sigjobasync(server, job, "SIGKILL", NULL));
    while (*attribute(job, ATTR_state) != 'C') usleep(20000);
    printf("%s ended with %s\n", attribute(job, ATTR_N), attribute(job, ATTR_exitstat));
    return pbs_disconnect(server);
}
