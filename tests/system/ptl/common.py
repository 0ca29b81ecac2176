"""What the parts of the adapter share. It refuses to load outside `sandbox`, since the adapter rewrites /etc."""

import logging
import os
import socket
import subprocess
import sys
from pathlib import Path

HOME, EXEC, SRC, HEAD = "/var/spool/pawl", "/opt/pbs", "/mnt/src", "head"
HOSTS = [HEAD, "n2", "n3", "n4", "n5", "n6"]
PAWL, CAP, PATIENCE = os.environ["PAWL"], int(os.environ["CAP"]), int(os.environ["PATIENCE"])
NOTES = {}  # What the adapter stood in for, in order.
log = logging.getLogger("adapter")

if not (__file__.startswith("/mnt/adapter/") and os.getppid() == 1 and socket.gethostname() == HEAD):
    sys.exit("start this through `run`")


class Unmappable(BaseException):
    """The adapter has no way to give the test what it needs."""


def note(word):
    NOTES[word] = None


def sh(*words, check=False):
    done = subprocess.run(
        words, check=False, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    log.info("adapter: %s -> %d %s", " ".join(words), done.returncode, done.stderr.strip())
    if check and done.returncode:
        raise Unmappable(f"{' '.join(words)}: {done.stderr}")
    return done


def qmgr(line, check=True):
    return sh("qmgr", "-c", line, check=check)


def read(path):
    return Path(path).read_text()


def write(path, text, mode="w"):
    with open(path, mode) as file:
        file.write(text)


def patch(*owners):
    """Replaces the method of the same name. The replacement gets the former one as its first argument."""

    def replace(owner, new):
        old = getattr(owner, new.__name__)
        setattr(owner, new.__name__, lambda *a, **k: new(old, *a, **k))

    def apply(new):
        for owner in owners:
            replace(owner, new)

    return apply
