"""Runs one hook for each line of JSON on standard input, and sends what it logs and then its result on the same socket."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from typing import Any

import pbs

from . import cluster, event_files, ifl, values

sys.modules["pbs_ifl"] = ifl


def _plain(variables: Any) -> dict[str, str]:
    return {str(name): str(value) for name, value in values.pbs_env(variables).items() if value is not None}


def _execute(request: dict[str, Any], event: pbs.Event) -> bool:
    """Returns whether the hook failed."""
    environment, resources = dict(os.environ), dict(values.RESOURCES)
    with tempfile.NamedTemporaryFile(suffix="." + request["extension"]) as config:
        config.write(bytes(request["config"]))
        config.flush()
        pbs.hook_config_filename = config.name if request["config"] else None
        os.environ.update({"PBS_HOOK_CONFIG_FILE": config.name} if request["config"] else {})
        try:
            code = compile(bytes(request["script"]), request["name"], "exec")
            exec(code, {"__name__": "builtins"})  # noqa: S102
        except SystemExit:
            pass
        except BaseException:  # noqa: BLE001
            pbs.logjobmsg(request["name"], traceback.format_exc())
            return True
        finally:
            os.chdir("/")
            for kept, before in ((os.environ, environment), (values.RESOURCES, resources)):
                kept.clear()
                kept.update(before)
    return False


def run(request: dict[str, Any], given: dict[str, Any] | None = None) -> list[Any]:
    """`given` has members of the event that would otherwise be read from the cluster."""
    raw, name = request["event"], request["name"]
    if raw["type"] == "import":
        try:
            compile(bytes(request["script"]), name, "exec")
        except (SyntaxError, ValueError) as error:
            return [{"refusal": f"does not compile: {error}"}, raw]
        return [{}, raw]
    event = pbs._event = pbs.Event(name, request["settings"], request["node"], raw)
    vars(event).update(given or {})
    pbs.pbs_conf["PBS_SERVER"] = raw.get("server") or raw.get("job", {}).get("server") or request["node"]
    has_failed = _execute(request, event)
    written = event.job._take_written() if "job" in raw else {}
    if has_failed:
        refusal = f"request rejected as filter hook '{name}' encountered an exception. Please inform Admin"
        return [{"refusal": refusal, "has_failed": True, **written}, {"type": raw["type"]}]
    if raw["type"] == "exechost_startup" and "clear_vnodes_upon_recovery" in request["settings"]["fail_action"]:
        for node in event.vnode_list.values():
            if str(node.comment).startswith("offlined by hook") and event._refusal is None:
                node.state, node.comment = 0, None
    own = vars(event)
    subject = vars(own.get("job") or own.get("resv") or pbs.vnode(""))
    if "Variable_List" in raw.get("job", {}):
        raw["job"]["Variable_List"] = _plain(raw["job"]["Variable_List"])
    if "env" in own:
        raw.update(env=_plain(event.env), argv=[str(word) for word in event.argv], progname=str(event.progname))
    nodes = [pair for kind in ("vnode_list", "vnode_list_fail") for pair in own.get(kind, {}).items()]
    result = {
        "refusal": event._refusal,
        "edits": subject["_edits"],
        "nodes": [(key, node._edits) for key, node in nodes if node._edits],
        "jobs": [(key, job._edits) for key, job in own.get("job_list", {}).items() if job._edits],
        "deletions": [key for key, job in own.get("job_list", {}).items() if "wants_deletion" in vars(job)],
        "reruns": [key for key, job in own.get("job_list", {}).items() if "wants_rerun" in vars(job)],
        "server": event._server_edits,
        "reboot": event._reboot,
        **written,
        "wants_rerun": "wants_rerun" in subject,
        "wants_deletion": "wants_deletion" in subject,
    }
    return [result, raw]


def _run_and_keep(request: dict[str, Any]) -> list[Any]:
    kind, given = request["event"]["type"], event_files.describe(request)
    variables = dict(values.pbs_env(request["event"].get("job", {}).get("Variable_List", {})))
    reads = cluster.reads = []
    result, after = run(request)
    cluster.reads = None
    report, data = event_files.report(result, after, variables), event_files.describe_reads(reads)
    try:
        event_files.keep(request, kind, {"in": given, "out": report, "data": data})
    except OSError as error:
        pbs.logjobmsg(request["name"], f"its debug files cannot be written: {error}")
    return [result, after]


def _reboot(hook: str, command: str) -> None:
    pbs.logjobmsg(hook, f"rebooting this host with: {command}")
    ran = subprocess.run(command, shell=True, capture_output=True, text=True, errors="replace", check=False)
    if ran.returncode:
        pbs.logjobmsg(hook, f"the reboot has failed with status {ran.returncode}: {ran.stderr.strip()}")


def _take_lifeline() -> int | None:
    """Standard error is the reading end of a pipe that only the worker's starter holds. A shepherd of Pawl 0.1 gives none."""
    if not stat.S_ISFIFO(os.fstat(2).st_mode) or fcntl.fcntl(2, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
        return None
    lifeline = os.dup(2)
    os.dup2(1, 2)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    return lifeline


@contextlib.contextmanager
def _tied_to(lifeline: int | None) -> Iterator[None]:
    """Meanwhile, the kernel kills this process group when the pipe closes.

    A thread could not, if the hook hangs with the interpreter's lock. A parent-death signal would spare the hook's
    children, and follows the starter's thread and not its process. Between hooks the tie is off, so that what a
    finished hook has started in the background can stay.
    """
    if lifeline is None:
        yield
        return
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        os._exit(0)
    yield
    fcntl.fcntl(lifeline, fcntl.F_SETFL, 0)


def serve() -> None:
    try:
        _answer_requests(_take_lifeline())
    finally:
        # An ordinary exit would wait for the threads that hooks have left.
        os._exit(0)


def _answer_requests(lifeline: int | None) -> None:
    # What a hook starts must neither read the requests nor keep the socket open.
    link = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    own = os.getpid()
    lock = threading.Lock()

    def say(parts: list[Any]) -> None:
        # A child that a hook has forked would mix its lines with these.
        if os.getpid() == own:
            with lock:
                link.sendall(json.dumps(parts, ensure_ascii=False).encode(errors="replace") + b"\n")

    # A shepherd of Pawl 0.1 outlives an upgrade of this package. It reads one line, with the log in the result.
    kept: list[list[str]] = []
    for line in link.makefile(encoding="utf-8", errors="replace"):
        request = json.loads(line)
        pbs._log = say if request.get("streams") else kept.append
        with _tied_to(lifeline):
            is_debugged = values.pbs_bool(request["settings"].get("debug"))
            result, event = _run_and_keep(request) if is_debugged else run(request)
            if os.getpid() != own:
                os._exit(0)
            if result.get("reboot"):
                _reboot(request["name"], result["reboot"])
        say([{**result, "log": kept}, event])
        kept.clear()
