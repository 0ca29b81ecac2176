#!/usr/bin/python3
"""Runs jobs through real daemons that are killed at random. Usage: soak JOBS KILLS POSTGRES_BIN

The first half runs on SQLite and meets a full disk. Then the cluster moves to PostgreSQL, which crashes twice.
Meanwhile the node that is filled first turns bad in one way after another.
It prints each thing that is wrong, and its figures to standard error.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

JOBS, KILLS, POSTGRES = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
HOME, RAN, MAIL = Path("/var/spool/pawl"), Path("/srv/ran"), Path("/srv/mail")
LOCKS = [HOME / "server_priv/server.lock"] * 2 + [HOME / f"nodes/{node}/mom_priv/mom.lock" for node in ("n2", "n3", "n4")]
BAD_NODE, TEMPORARY = HOME / "nodes/n1/mom_priv", Path("/srv/temporary")
SEED = int(os.environ.get("SOAK_SEED", random.getrandbits(32)))
ELEMENTS = 20

acknowledged: list[str] = []
prerequisites: dict[str, str] = {}
wants_mail: set[str] = set()
refusals: list[str] = []
added: list[str] = []
drawing = threading.Lock()
left = JOBS


def run(line: str, user: str = "root", script: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(line.split(), user=user, group=user, input=script, capture_output=True, text=True, check=False)


def must(line: str, user: str = "root") -> str:
    done = run(line, user)
    assert done.returncode == 0, done
    return done.stdout


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 180
    while not holds():
        assert time.monotonic() < deadline, f"timed out until {what}:\n{run('qstat -s').stdout[:3000]}"
        time.sleep(0.02)


def progress() -> int:
    return RAN.read_bytes().count(b"\n")


def submit(options: str) -> str:
    line = f"qsub -S /bin/sh -o /dev/null -e /dev/null {options}"
    while "nearly full" in (done := run(line, "anna", f'echo "$PBS_JOBID" >>{RAN}')).stderr:
        refusals.append(done.stderr)
        time.sleep(0.1)
    assert done.returncode == 0, done
    return done.stdout.strip()


def keep_submitting(rng: random.Random) -> None:
    global left
    last = submit("-h")
    must(f"qdel {last}", "anna")
    while True:
        wait_until("the queue is shorter", lambda taken=JOBS - left: taken < progress() + 200)
        with drawing:
            size = min(left, ELEMENTS if rng.random() < 0.05 else 1)
            left -= size
        if size == 0:
            return
        if size > 1:
            array = submit(f"-J 1-{size}")
            acknowledged.extend(array.replace("[]", f"[{index}]") for index in range(1, size + 1))
            continue
        depends, mails = last in acknowledged and rng.random() < 0.3, rng.random() < 0.02
        job = submit(f"-r {rng.choice('yn')} -m {'ae' if mails else 'a'}" + f" -W depend=afterok:{last}" * depends)
        prerequisites.update({job: last} if depends else {})
        wants_mail.update([job] * mails)
        acknowledged.append(last := job)


def postgres(action: str) -> None:
    must(f"{POSTGRES}/pg_ctl {action} -D /home/bert/data -l /home/bert/log -m immediate -o --port=5432", "bert")


@contextlib.contextmanager
def full(folder: Path) -> Iterator[None]:
    ballast = folder / "ballast"
    with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    yield
    ballast.unlink()


def fill_disk() -> None:
    before = len(refusals)
    logs = HOME / "server_logs"
    with full(HOME.parent):
        wait_until("the full disk is felt", lambda: len(refusals) > before + 20 or run(f"grep -r disk.is.full {logs}").stdout)


def use_temporary_folder(folder: Path) -> None:
    (BAD_NODE / "config").write_text(f"$tmpdir {folder}\n")
    os.kill(int((BAD_NODE / "mom.lock").read_text()), signal.SIGHUP)


@contextlib.contextmanager
def missing_folder() -> Iterator[None]:
    use_temporary_folder(TEMPORARY / "missing")
    yield
    use_temporary_folder(TEMPORARY)


@contextlib.contextmanager
def read_only_folder() -> Iterator[None]:
    wait_until("no file is being written", lambda: run(f"mount -o remount,ro {TEMPORARY}").returncode == 0)
    yield
    must(f"mount -o remount,rw {TEMPORARY}")


@contextlib.contextmanager
def failing_prologue(code: int) -> Iterator[None]:
    draft = BAD_NODE / "draft"
    draft.write_text(f"#!/bin/sh\nexit {code}\n")
    draft.chmod(0o700)
    draft.rename(BAD_NODE / "prologue")
    yield
    (BAD_NODE / "prologue").unlink()


@contextlib.contextmanager
def failing_hook() -> Iterator[None]:
    Path("/srv/hook.py").write_text('import pbs\nassert pbs.get_local_nodename() != "n1"\n')
    for line in "create hook bad event=execjob_begin", "import hook bad application/x-python default /srv/hook.py":
        assert run("qmgr", script=line).returncode == 0
    yield
    assert run("qmgr", script="delete hook bad").returncode == 0


@contextlib.contextmanager
def missing_account() -> Iterator[None]:
    accounts = Path("/etc/passwd").read_text().splitlines(keepends=True)
    Path("/srv/passwd").write_text("".join(line for line in accounts if not line.startswith("anna:")))
    Path("/srv/restart").write_text("mount --bind /srv/passwd /etc/passwd && pawl up --detach")
    kill(BAD_NODE / "mom.lock")
    must("unshare --mount sh /srv/restart")
    yield
    kill(BAD_NODE / "mom.lock")
    must("pawl up --detach")


def turn_bad(fault: contextlib.AbstractContextManager[None], sign: str) -> None:
    """The fault lasts until the node is out for it. Meanwhile the submitters wait, so that jobs are left for later events."""

    def is_out() -> bool:
        if not must("qselect"):
            added.append(submit("-r n"))
        return sign in must("pbsnodes n1")

    with drawing:
        with fault:
            wait_until(f"n1 says `{sign}`", is_out)
        must("pbsnodes -r n1")
        wait_until("n1 is back", lambda: sign not in must("pbsnodes n1"))


def move_to_postgres() -> None:
    must(f"{POSTGRES}/initdb --no-sync --auth=trust --locale=C /home/bert/data", "bert")
    Path("/home/bert/data/postgresql.auto.conf").write_text("unix_socket_directories = '/srv'\n")
    postgres("start")
    must("pawl database postgresql://bert@127.0.0.1/postgres")


def kill(lock: Path) -> None:
    process = int(lock.read_text())
    os.kill(process, signal.SIGKILL)
    wait_until("the daemon is gone", lambda: not Path(f"/proc/{process}/exe").exists())


def kill_one(rng: random.Random) -> None:
    kill(rng.choice(LOCKS))
    must("pawl up --detach")


def accounted(kind: str) -> list[list[str]]:
    lines = [line for day in (HOME / "server_priv/accounting").iterdir() for line in day.read_text().splitlines()]
    return [fields for line in lines if (fields := line.split(";"))[1] == kind and "[]" not in fields[2]]


def mailed() -> set[str]:
    return {line.split()[-1] for line in MAIL.read_text().splitlines() if line.startswith("Subject:")}


def require_once(what: str, ids: list[str]) -> None:
    counts = Counter(ids)
    counts.subtract(set(acknowledged))
    for job, extra in counts.items():
        if extra:
            print(f"{job} {what} {extra + (job in acknowledged)} times")


def main() -> None:
    rng, began = random.Random(SEED), time.monotonic()
    print(f"seed {SEED}", file=sys.stderr)
    for file in RAN, MAIL:
        file.touch()
        file.chmod(0o666)
    events = [(rng.randrange(JOBS), lambda: kill_one(rng)) for _ in range(KILLS)]
    events += [(JOBS // 4, fill_disk), (JOBS // 2, move_to_postgres)]
    events += [(JOBS * eighths // 8, lambda: postgres("restart")) for eighths in (5, 7)]
    TEMPORARY.mkdir()
    must(f"mount -t tmpfs -o size=8m,mode=1777 tmpfs {TEMPORARY}")
    must(f"mount -t tmpfs -o size=8m,mode=700 tmpfs {BAD_NODE}/jobs")
    use_temporary_folder(TEMPORARY)
    faults = [
        (read_only_folder(), "cannot be written"),
        (missing_folder(), "does not exist"),
        (full(TEMPORARY), f"{TEMPORARY} is full"),
        (full(BAD_NODE / "jobs"), "jobs is full"),
        (failing_prologue(1), "the prologue failed"),
        (failing_prologue(2), "the prologue failed"),
        (failing_hook(), "a hook failed"),
        (missing_account(), "was not found"),
    ]
    events += [(rng.randrange(JOBS), lambda fault=fault: turn_bad(*fault)) for fault in faults]
    with ThreadPoolExecutor() as pool:
        submitters = [pool.submit(keep_submitting, random.Random(rng.random())) for _ in range(3)]
        for due, event in sorted(events, key=lambda pair: pair[0]):
            wait_until("the jobs move on", lambda due=due: progress() >= due)
            event()
        for submitter in submitters:
            submitter.result()
    acknowledged.extend(added)
    wait_until("the queue is empty", lambda: not must("qselect"))
    wait_until("the accounting log and the mail are out", lambda: len(accounted("E")) >= JOBS + len(added) and mailed() >= wants_mail)

    ran = RAN.read_text().split()
    require_once("was acknowledged", acknowledged)
    require_once("ran", ran)
    require_once("ended well", [job for _, _, job, rest in accounted("E") if " Exit_status=0 " in rest])
    require_once("has an end record", [job for _, _, job, _ in accounted("E")])
    place = {job: position for position, job in enumerate(ran)}
    for job in (job for job, prerequisite in prerequisites.items() if place[job] < place[prerequisite]):
        print(f"{job} ran too early")
    for job in mailed() - wants_mail:
        print(f"{job} sent stray mail")
    print(f"{len(acknowledged)} jobs, {len(prerequisites)} of them dependent, {KILLS} kills,", end=" ", file=sys.stderr)
    print(f"{len(refusals)} refusals for a full disk, {time.monotonic() - began:.0f} s", file=sys.stderr)
    print("done" if len(acknowledged) == JOBS + len(added) and refusals else "the soak fell short")


main()
