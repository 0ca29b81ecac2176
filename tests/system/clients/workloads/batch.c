/* Uses the batch calls of libpbs or libtorque as a portal does. */
#include <assert.h>
#include <dirent.h>
#include <pbs_error.h>
#include <pbs_ifl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int server;

static char *attribute(char *job, char *name, char *resource) {
    struct attrl wanted = {NULL, name, resource, NULL, SET};
    struct batch_status *status = pbs_statjob(server, job, &wanted, "x");
    assert(status && !status->next && !strcmp(status->name, job));
    char *value = strdup(status->attribs ? status->attribs->value : "(unset)");
    pbs_statfree(status);
    return value;
}

static void await(char *job, char *states) {
    while (!strchr(states, *attribute(job, ATTR_state, NULL))) usleep(20000);
}

static void list(char *what, struct batch_status *all) {
    printf("%s:", what);
    for (struct batch_status *one = all; one; one = one->next) printf(" %s", one->name);
    puts("");
    pbs_statfree(all);
}

static int count_threads(void) {
    int entries = 0;
    for (DIR *tasks = opendir("/proc/self/task"); readdir(tasks);) entries++;
    return entries - 2;
}

int main(void) {
    assert(pbs_connect("no such host") < 0 && pbs_errno);
    server = pbs_connect(NULL);
    assert(server > 0 && !pbs_errno);
    printf("default: %s\n", pbs_default());
    list("servers", pbs_statserver(server, NULL, NULL));
    list("nodes", pbs_statnode(server, "", NULL, NULL));

    struct attropl walltime = {NULL, ATTR_l, "walltime", "300", SET}, hold = {&walltime, ATTR_h, NULL, USER_HOLD, SET};
    struct attropl name = {&hold, ATTR_N, NULL, "first", SET};
    char *job = pbs_submit(server, &name, "failing.sh", NULL, NULL), *other = pbs_submit(server, &walltime, "endless.sh", "", "");
    assert(job && other);
    printf("%s %s %s\n", job, attribute(job, ATTR_state, NULL), attribute(job, ATTR_l, "walltime"));
    struct attropl is_held = {NULL, ATTR_state, NULL, "H", EQ};
    char **held = pbs_selectjob(server, &is_held, NULL);
    assert(held && !strcmp(held[0], job) && !held[1]);
    free(held);
#ifdef PAWL_TORQUE
    list("held", pbs_selstat(server, &is_held, NULL));
    char *exit_status = ATTR_exitstat;
#else
    list("held", pbs_selstat(server, &is_held, NULL, NULL));
    char *exit_status = ATTR_exit_status;
#endif
    struct attrl rename = {NULL, ATTR_N, NULL, "second", SET};
    assert(!pbs_alterjob(server, job, &rename, NULL) && !pbs_rlsjob(server, job, USER_HOLD, NULL));
    await(job, "FC");
    printf("%s ended with %s\n", attribute(job, ATTR_N, NULL), attribute(job, exit_status, NULL));
    await(other, "R");
    assert(!pbs_deljob(server, other, NULL));
    await(other, "FC");

    assert(!pbs_statjob(server, "999", NULL, NULL) && pbs_errno == PBSE_UNKJOBID);
    printf("unknown job: %d\n", pbs_errno);
    assert(!pbs_submit(server, NULL, "failing.sh", "nowhere", NULL) && pbs_errno == PBSE_UNKQUE);
    printf("unknown queue: %d\n", pbs_errno);
    assert(strlen(pbs_geterrmsg(server)) > 5 && strlen(pbse_to_txt(PBSE_UNKQUE)) > 5);
    walltime.value = "soon";
    assert(!pbs_submit(server, &walltime, "failing.sh", NULL, NULL));
    printf("bad value: %d\n", pbs_errno);
    struct attropl comment = {NULL, ATTR_comment, NULL, "mine", SET};
    printf("not a manager: %d\n", pbs_manager(server, MGR_CMD_SET, MGR_OBJ_SERVER, "", &comment, NULL));

    struct attropl nameless = {NULL, NULL, NULL, "\xff", (enum batch_op)99};
    assert(!pbs_submit(server, &nameless, "failing.sh", NULL, NULL) && !pbs_submit(server, NULL, "missing.sh", NULL, NULL));
    assert(pbs_deljob(server, NULL, NULL) && pbs_deljob(-7, job, NULL) && pbs_manager(server, 77, 77, NULL, NULL, NULL));
    printf("threads: %d\n", count_threads());
    assert(!pbs_disconnect(server) && !pbs_statserver(server, NULL, NULL) && pbs_errno);
    return 0;
}
