"""Reading the cluster through its commands. Hooks run outside the server, so it is free to answer."""

from __future__ import annotations

import json
import os
import re
import subprocess
from typing import Any

from . import values

_TYPES = {"long": int, "float": float, "size": values.size, "boolean": values.pbs_bool}
# Each listing, while a hook with `debug=true` runs.
reads: list[tuple[str, dict[str, Any]]] | None = None


def run(command: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    program = os.path.join(os.environ["PBS_HOME"], "bin", command)
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def _output(command: str, *arguments: str) -> str:
    return run(command, *arguments).stdout


def listed(kind: str, command: str, *arguments: str) -> dict[str, Any]:
    found: dict[str, Any] = json.loads(_output(command, "-F", "json", *arguments) or "{}").get(kind, {})
    if reads is not None:
        reads.append((kind, found))
    return found


def reservations() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for block in _output("pbs_rstat", "-f").split("Resv ID: ")[1:]:
        name, *lines = block.replace("\n\t", "").splitlines()
        attributes = found[name.strip()] = {}
        for key, _, value in (line.partition(" = ") for line in lines if line):
            group, _, member = key.rpartition(".")
            (attributes.setdefault(group, {}) if group else attributes)[member] = value
    return found


def learn_resource(name: str) -> None:
    if name not in values.RESOURCES:
        for own, kind in re.findall(r"^Resource (\S+)\n\s+type = (\S+)", _output("qmgr", "-c", "list resource"), re.MULTILINE):
            values.RESOURCES[own] = _TYPES.get(kind, values.text)
