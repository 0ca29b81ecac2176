"""Runs one command of the cluster as an account, always in the same folder and environment."""

import os
import pwd
import subprocess
from pathlib import Path

from model import OWNER, ROOT

FOLDER = Path("/home", OWNER, "live")
PATIENCE = int(os.environ.get("PATIENCE", "20"))
INHERITED = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith(("PBS_", "PAWL_"))}


def run(words: list[str], user: str = ROOT) -> subprocess.CompletedProcess[str]:
    account = pwd.getpwnam(user)
    own = {"HOME": account.pw_dir, "USER": user, "LOGNAME": user, "SHELL": "/bin/bash", "TZ": "UTC", "PBS_TZID": "UTC"}
    identity = {} if user == ROOT else {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return subprocess.run(
        words,
        cwd=FOLDER,
        env=INHERITED | own,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=3 * PATIENCE,
        check=False,
        **identity,
    )
