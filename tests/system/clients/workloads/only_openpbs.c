/* Uses the calls that only libpbs has, as a manager. With an argument it lists hooks, which only root may. */
#include <assert.h>
#include <pbs_error.h>
#include <pbs_ifl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int server;

static char *value(struct batch_status *status, char *name) {
    assert(status);
    for (struct attrl *one = status->attribs; one; one = one->next)
        if (!strcmp(one->name, name)) return one->value;
    return "(unset)";
}
static char *of_job(char *job, char *name) { return value(pbs_statjob(server, job, NULL, "x"), name); }
static char *of_reservation(char *id, char *name) { return value(pbs_statresv(server, id, NULL, NULL), name); }

static char *in_hours(int hours) {
    char *text = malloc(24);
    sprintf(text, "%ld", (long)time(NULL) + 3600L * hours);
    return text;
}

/* Prints the answer, and returns the id in it. */
static char *answered(char *answer) {
    assert(answer);
    puts(answer);
    return strtok(answer, " ");
}

static void jobs(void) {
    struct attropl hold = {NULL, ATTR_h, NULL, USER_HOLD, SET};
    char *held = pbs_submit(server, &hold, "endless.sh", NULL, NULL), *other = pbs_submit(server, NULL, "endless.sh", NULL, NULL);
    assert(held && other);
    struct attrl walltime = {NULL, ATTR_l, "walltime", "soon", SET}, name = {&walltime, ATTR_N, NULL, "renamed", SET};
    assert(pbs_asyalterjob(server, held, &name, NULL) == PBSE_BADATVAL);
    struct ecl_attribute_errors *errors = pbs_get_attributes_in_error(server);
    assert(errors && errors->ecl_numerrors == 1 && pbs_errno == PBSE_BADATVAL && *errors->ecl_attrerr->ecl_errmsg);
    struct attropl *refused = errors->ecl_attrerr->ecl_attribute;
    printf("refused: %s %s %s %d\n", refused->name, refused->resource, refused->value, errors->ecl_attrerr->ecl_errcode);
    walltime.value = "60";
    assert(!pbs_asyalterjob(server, held, &name, NULL) && !pbs_get_attributes_in_error(server));
    puts(of_job(held, ATTR_N));

    assert(!pbs_asyrunjob_ack(server, other, "n2", NULL));
    printf("runs on %s\n", of_job(other, ATTR_exechost));
    char *victims[] = {other, NULL};
    assert(!pbs_preempt_jobs(server, victims) && pbs_errno == PBSE_NOSUP);

    char *ids[] = {held, "nonsense", "999", other, held};
    struct batch_deljob_status *failures = pbs_deljoblist(server, ids, 5, NULL);
    for (struct batch_deljob_status *one = failures; one; one = one->next) printf("not deleted: %s %d\n", one->name, one->code);
    pbs_delstatfree(failures);
    while (*of_job(held, ATTR_state) != 'F' || *of_job(other, ATTR_state) != 'F') usleep(20000);
    assert(!pbs_deljoblist(server, NULL, 3, NULL) && pbs_errno == PBSE_IVALREQ);
}

static void reservations(void) {
    struct attropl select = {NULL, ATTR_l, "select", "1:ncpus=2", SET}, length = {&select, ATTR_resv_duration, NULL, "600", SET};
    struct attropl start = {&length, ATTR_resv_start, NULL, in_hours(1), SET}, waits = {&start, ATTR_inter, NULL, "10", SET};
    char *id = answered(pbs_submit_resv(server, &start, NULL));
    assert(!strcmp(of_reservation(id, ATTR_resv_start), start.value));
    struct attropl longer = {NULL, ATTR_resv_duration, NULL, "00:20:00", SET};
    answered(pbs_modify_resv(server, id, &longer, NULL));
    printf("lasts %s\n", of_reservation(id, ATTR_resv_duration));
    assert(pbs_confirmresv(server, id, "(n1:ncpus=2)", 0, NULL) == PBSE_NOSUP && !pbs_delresv(server, id, NULL));
    assert(!pbs_modify_resv(server, id, &longer, NULL) && pbs_errno == PBSE_UNKRESVID);

    struct attropl zone = {&waits, ATTR_resv_timezone, NULL, "UTC", SET};
    struct attropl rule = {&zone, ATTR_resv_rrule, NULL, "FREQ=DAILY;COUNT=3", SET};
    printf("occurs %s times\n", of_reservation(answered(pbs_submit_resv(server, &rule, NULL)), ATTR_resv_count));
    rule.value = "FREQ=DAILY";
    assert(!pbs_submit_resv(server, &rule, NULL) && pbs_errno == PBSE_BADATVAL);
    assert(!pbs_submit_resv(server, &length, NULL) && pbs_errno == PBSE_BADTSPEC);

    start.value = in_hours(5);
    select.value = "host=n2:ncpus=4";
    printf("holds %.4s\n", of_reservation(answered(pbs_submit_resv(server, &start, "m")), ATTR_resv_nodes));
    select.value = "1:ncpus=64";
    answered(pbs_submit_resv(server, &waits, NULL));
}

static void hooks(void) {
    int count = 0;
    for (struct batch_status *one = pbs_stathook(server, NULL, NULL, SITE_HOOK); one; one = one->next) count++;
    printf("%d hooks; idle is for %s\n", count, value(pbs_stathook(server, "idle", NULL, NULL), "event"));
    assert(!pbs_stathook(server, "missing", NULL, NULL) && pbs_errno);
    assert(!pbs_stathook(server, NULL, NULL, PBS_HOOK) && !pbs_errno);
}

int main(int count, char **words) {
    if (!pbs_loadconf(0)) return puts("no cluster") < 0;
    server = pbs_connect_extend(NULL, NULL);
    assert(server > 0);
    if (count > 1) {
        hooks();
    } else {
        jobs();
        reservations();
        assert(!pbs_stathook(server, NULL, NULL, NULL) && pbs_errno);
    }
    return pbs_disconnect(server);
}
