"""`pbs_python --hook`: runs a hook on an event that a file describes, and prints what would come of it."""

from __future__ import annotations

import argparse
import os
import re
import socket
import sys
from collections.abc import Iterable
from typing import Any

import pbs

from . import constants, objects, values, worker
from .event_files import EVENT, report

# One step of a path: `.name`, `["name"]` or `[name]`. A resource's name may have its type after a comma.
_STEP = r'\.(\w+)|\["([^"]*)"\]|\[([^],"]+)(?:,\w+)?\]'


def _read_event(lines: Iterable[str]) -> dict[str, Any]:
    raw: dict[str, Any] = {}
    for line in (line.strip() for line in lines):
        if not line or line.startswith("#"):
            continue
        if line.startswith("pbs.get_local_nodename()="):
            raw["node"] = line.partition("=")[2]
            continue
        found = re.fullmatch(rf"{re.escape(EVENT)}(?P<path>(?:{_STEP})+)\s*=\s*(?P<value>.*)", line)
        if not found:
            raise ValueError(f"expected a line such as {EVENT}.job.Job_Name=test, and not: {line}")
        *holders, last = ("".join(step) for step in re.findall(_STEP, found["path"]))
        holder = raw
        for name in holders:
            holder = holder.setdefault(name, {})
            if not isinstance(holder, dict):
                raise ValueError(f"{name} already has a value of its own: {line}")  # noqa: TRY004
        holder[last] = re.sub(r'^"""(.*)"""$', r"\1", found["value"])
    if str(raw.get("type")).upper() not in constants.EVENTS:
        raise ValueError(f"the event needs a line such as {EVENT}.type=queuejob")
    return raw


def _shape(raw: dict[str, Any]) -> None:
    """Gives the event the form that the daemons give theirs."""
    kind = raw["type"] = raw["type"].lower()
    if "job" in kind:
        raw.setdefault("job", {})
    if "resv" in kind:
        raw.setdefault("resv", {})
    raw["id"] = raw.get("job", {}).pop("id", "") or raw.get("resv", {}).pop("resvid", "")
    if "job" in raw:
        raw["job"].update(_is_first=raw["job"].get("_msmom") != "False", _has_files=kind.startswith("execjob"))
        raw["job"].update(_is_before_script=True)
    if kind == "execjob_launch":
        raw.update(env=raw.get("env", ""), progname=raw.get("progname", ""), argv=list(raw.get("argv", {}).values()))
    if "pid" in raw:
        raw["pid"] = int(raw["pid"])


def _try(script: str, raw: dict[str, Any]) -> list[str]:
    _shape(raw)
    variables = dict(values.pbs_env(raw.get("job", {}).get("Variable_List", {})))
    config = os.environ.get("PBS_HOOK_CONFIG_FILE")
    with open(script, "rb") as code, open(config or os.devnull, "rb") as settings:
        request = {
            "name": raw.get("hook_name", os.path.basename(script)),
            "settings": {"user": raw.get("user", "pbsadmin"), "alarm": raw.get("alarm", "30"), "fail_action": "none"},
            "node": raw.get("node", socket.gethostname().partition(".")[0]),
            "event": raw,
            "script": code.read(),
            "config": settings.read(),
            "extension": os.path.splitext(config or "")[1][1:],
        }
    kinds = {"vnode_list": objects.Node, "job_list": objects.Job}
    given = kinds.keys() & raw.keys()
    lists = {name: {key: kinds[name](key, own, True) for key, own in raw[name].items()} for name in given}
    pbs._log = lambda parts: print(";".join(parts), file=sys.stderr)
    result, after = worker.run(request, lists)
    return list(report(result, after, variables))


def main() -> None:
    parser = argparse.ArgumentParser("pbs_python", add_help=False)
    parser.add_argument("--hook", action="store_true")
    parser.add_argument("-i", metavar="FILE", default="/dev/stdin")
    parser.add_argument("-o", metavar="FILE")
    parser.add_argument("script")
    asked = parser.parse_args()
    # The worker leaves the folder that the command was run in.
    path = asked.o and os.path.abspath(asked.o)
    try:
        with open(asked.i, encoding="utf-8") as lines:
            raw = _read_event(lines)
        report = "".join(line + "\n" for line in _try(asked.script, raw))
        if path:
            with open(path, "w", encoding="utf-8") as output:
                output.write(report)
        else:
            sys.stdout.write(report)
    except (OSError, ValueError) as error:
        sys.exit(f"pbs_python: {error}")
