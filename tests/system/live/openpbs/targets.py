"""The kinds of job, queue, node and reservation that commands are aimed at."""

from model import OTHER, OWNER, ROOT, Step, Target
from normalise import YEAR

# The commands of a set-up that must have taken effect before the next.
SLOW = r"^(qrun|qsig|pbs_rsub|qdel)"


def owner(line: str) -> Step:
    return Step(OWNER, line)


def root(line: str) -> Step:
    return Step(ROOT, line)


def sleeper(options: str = "", user: str = OWNER) -> Step:
    """It is one process, so that a signal has one possible outcome."""
    return Step(user, f"qsub -N target {options} -- /bin/sleep 900")


def start(job: str = "<J1>.head") -> Step:
    return root(f"qrun -H (n1:ncpus=1) {job}")


def queue(name: str, settings: str = "queue_type=execution,enabled=true,started=true") -> Step:
    return root(f"qmgr -c 'create queue {name} {settings}'")


SCHEDULE = root("qmgr -c 'set server scheduling=true'")
STOP_SCHEDULING = root("qmgr -c 'set server scheduling=false'")
SUSPEND = root("qsig -s suspend <J1>.head")
RESERVE = owner(f"pbs_rsub -I 20 -R {YEAR}06011200 -D 3600 -l select=2:ncpus=1")
JOB = ("<J1>.head", "<J1>.head", "<J1>", "<J1>.head@head")
FIRST = r"<J1>\.head"
ARRAY = sleeper("-J 1-4")
BEGUN = (ARRAY, start("<J1>[1].head"))
FIRST_SUBJOB = r"<J1>\[1\]\.head"
RUNNING = Target("running", (sleeper("-l walltime=1:00:00"), start()), JOB, FIRST)
SUSPENDED = Target("suspended", (*RUNNING.setup, SUSPEND), JOB, FIRST)

JOBS = (
    Target("queued", (sleeper(),), JOB),
    Target("queued", (sleeper("-l select=2:ncpus=1:mem=1gb -l walltime=1:00:00 -r n"),), JOB),
    Target("held", (sleeper("-h"),), JOB),
    Target("held by the system", (sleeper(), root("qhold -h s <J1>.head")), JOB),
    Target("waiting", (sleeper(f"-a {YEAR}01011200"),), JOB),
    Target("dependent", (sleeper(), sleeper("-W depend=afterok:<J1>.head")), ("<J2>.head",)),
    Target("depended on", (sleeper(), sleeper("-W depend=afterok:<J1>.head")), JOB),
    RUNNING,
    Target("running", (sleeper("-r n"), start()), JOB, FIRST),
    SUSPENDED,
    Target("ended", (owner("qsub -- /bin/true"), Step(ROOT, start().line, stops=FIRST)), JOB),
    Target("deleted", (sleeper(), owner("qdel <J1>.head")), JOB),
    Target("array", (ARRAY,), ("<J1>[].head", "<J1>[]")),
    Target("held array", (sleeper("-h -J 1-4"),), ("<J1>[].head",)),
    Target("begun array", BEGUN, ("<J1>[].head",), FIRST_SUBJOB),
    Target("queued subjob", (ARRAY,), ("<J1>[2].head", "<J1>[2]")),
    Target("running subjob", BEGUN, ("<J1>[1].head",), FIRST_SUBJOB),
    Target("ended subjob", (ARRAY, owner("qdel <J1>[2].head")), ("<J1>[2].head",)),
    Target("unknown subjob", (ARRAY,), ("<J1>[9].head",)),
    Target("range", (ARRAY,), ("<J1>[2-3].head", "<J1>[1-4:2].head")),
    Target("begun range", BEGUN, ("<J1>[1-2].head",), FIRST_SUBJOB),
    Target("unknown", (), ("9999999.head", "9999999", "9999999[].head", "9999999[1].head")),
    Target("malformed", (), ("x-y", "''", "9999999[", "9999999..head")),
    Target("another user's", (sleeper(user=OTHER),), JOB),
    Target("in a reservation", (SCHEDULE, RESERVE, STOP_SCHEDULING, sleeper("-q <R1> -l walltime=600")), JOB),
)
# With a second queue to move them to, and a second job to order them against.
JOBS_WITH_OTHERS = tuple(
    Target(target.kind, (queue("other"), *target.setup, sleeper("-h")), target.names, target.runs)
    for target in JOBS
    if target.kind not in ("dependent", "depended on", "unknown", "malformed")
)
# OpenPBS leaves these to its scheduler. The jobs are running or suspended, so it has nothing else to do.
SCHEDULED = tuple(Target(job.kind, (*job.setup, SCHEDULE), job.names, job.runs) for job in (RUNNING, SUSPENDED))

SUBMISSIONS = (Target("new", (queue("other"), sleeper("-h")), ("job.sh", "job.sh", "-- /bin/true", "directives.sh")),)

QUEUES = (
    Target("execution queue", (queue("q"),), ("q",)),
    Target("closed queue", (queue("q", "queue_type=execution"),), ("q",)),
    Target("queue with a job", (queue("q"), sleeper("-q q")), ("q",)),
    Target("routing queue", (queue("q", "queue_type=route,route_destinations=workq,enabled=true"),), ("q",)),
    Target("unknown queue", (), ("nowhere",)),
)

NODES = (
    Target("free node", (), ("n1",)),
    Target("two nodes", (), ("n1,n2",)),
    Target("busy node", (sleeper(), start()), ("n1",)),
    Target("offline node", (root("pbsnodes -o -C broken n1"),), ("n1",)),
    Target("unknown node", (), ("nowhere",)),
)

RESERVATION = ("<R1>.head", "<R1>")
RESERVATIONS = (
    Target("confirmed", (SCHEDULE, RESERVE), RESERVATION),
    Target("reservation with a job", (SCHEDULE, RESERVE, sleeper("-q <R1> -l walltime=600")), RESERVATION),
    Target("standing", (SCHEDULE, owner(f"{RESERVE.line} -r 'FREQ=DAILY;COUNT=3'")), ("<S1>.head", "<S1>")),
    Target("another user's reservation", (SCHEDULE, Step(OTHER, RESERVE.line)), RESERVATION),
    Target("unknown reservation", (SCHEDULE,), ("R9999999.head", "R9999999", "x-y")),
)
NEW_RESERVATIONS = (Target("new reservation", (SCHEDULE,), (f"-R {YEAR}06011200",)),)
