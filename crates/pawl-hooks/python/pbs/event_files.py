"""An event and its result as lines of text, for `pbs_python --hook` and for hooks that have `debug=true`."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

from . import cluster, objects, values

EVENT = "pbs.event()"
_KEPT_SECONDS = 20 * 60
# Any user can cause runs, and choose the size of their events.
_KEPT_RUNS = 100
_KEPT_BYTES = 64 << 20


def _assignments(path: str, members: dict[str, Any]) -> Iterator[str]:
    for name, value in members.items():
        if name.startswith("_") or value is None:
            continue
        if name in ("Variable_List", "env"):
            yield f'{path}.{name}="""{values.pbs_env(value)}"""'
        elif isinstance(value, (dict, list)):
            pairs = value.items() if isinstance(value, dict) else enumerate(value)
            yield from (f"{path}.{name}[{key}]={own}" for key, own in pairs)
        else:
            yield f"{path}.{name}={value}"


def describe(request: dict[str, Any]) -> list[str]:
    raw: dict[str, Any] = dict(request["event"], hook_name=request["name"], used=None, id=None)
    lines = [f"pbs.get_local_nodename()={request['node']}"]
    for subject in ("job", "job_o", "resv", "resv_o", "vnode", "vnode_o", "management"):
        if subject not in raw:
            continue
        members = dict(raw.pop(subject))
        if subject in ("job", "resv"):
            members["id" if subject == "job" else "resvid"] = request["event"].get("id")
        if raw["type"] == "queuejob" and not members.get("queue"):
            server: dict[str, Any] = next(iter(cluster.listed("Server", "qstat", "-Bf").values()), {})
            members["queue"] = server.get("default_queue")
        lines += _assignments(f"{EVENT}.{subject}", members)
        if "_is_first" in members:
            lines.append(f"{EVENT}.job._msmom={members['_is_first']}")
    return [*_assignments(EVENT, raw), *lines]


def describe_reads(reads: list[tuple[str, dict[str, Any]]]) -> Iterator[str]:
    """What a hook has read through `pbs.server()`."""
    for kind, found in reads:
        for name, members in found.items():
            if kind == "nodes":
                node = objects.Node(name, members)
                members = {**members, "state": node.state, "ntype": node.ntype, "sharing": node.sharing}
            call = {"Jobs": "job", "Queue": "queue", "nodes": "vnode"}.get(kind)
            yield from _assignments(f"pbs.server().{call}({name})" if call else "pbs.server()", members)


def _edits(path: str, edits: list[dict[str, Any]]) -> Iterator[str]:
    for edit in edits:
        resource = f"[{edit['resource']}]" if edit["resource"] else ""
        yield f"{path}.{edit['attribute']}{resource}={edit['value']}"


def report(result: dict[str, Any], after: dict[str, Any], variables: dict[str, str]) -> Iterator[str]:
    is_accepted = result["refusal"] is None
    yield f"{EVENT}.accept={is_accepted}"
    yield f"{EVENT}.reject={not is_accepted}"
    if not is_accepted:
        yield f"{EVENT}.reject_msg={result['refusal']}"
    if result.get("has_failed"):
        return
    yield from _edits(f"{EVENT}.{'job' if 'job' in after else 'resv'}", result["edits"])
    if after.get("job", {}).get("Variable_List", {}) != variables:
        yield f"{EVENT}.job.Variable_List={values.pbs_env(after['job']['Variable_List'])}"
    for kind, name in (("nodes", "vnode_list"), ("jobs", "job_list")):
        for key, edits in result[kind]:
            yield from _edits(f'{EVENT}.{name}["{key}"]', edits)
    yield from _edits("pbs.server()", result["server"])
    if "env" in after:
        yield f"{EVENT}.progname={after['progname']}"
        yield from (f"{EVENT}.argv[{place}]={word}" for place, word in enumerate(after["argv"]))
        yield f'{EVENT}.env="""{values.pbs_env(after["env"])}"""'
    for key, flag in (("wants_rerun", "_rerun"), ("wants_deletion", "_delete")):
        if result[key]:
            yield f"{EVENT}.job.{flag}=True"
    for kind, flag in (("reruns", "_rerun"), ("deletions", "_delete")):
        yield from (f'{EVENT}.job_list["{key}"].{flag}=True' for key in result[kind])
    if result["reboot"]:
        yield "pbs.reboot=True"
        yield f"pbs.reboot_cmd={result['reboot']}"


def _make_room(folder: str) -> None:
    """Removes the oldest runs, each with all its files, until there is room for one more."""
    runs: dict[str, dict[str, os.stat_result]] = {}
    for entry in os.scandir(folder):
        # Another worker may be removing it.
        with contextlib.suppress(FileNotFoundError):
            if entry.name.startswith("hook_"):
                status = entry.stat()
                runs.setdefault(entry.name.rpartition(".")[0], {})[entry.path] = status
    written = {stem: max(status.st_mtime for status in files.values()) for stem, files in runs.items()}
    size = 0
    for count, stem in enumerate(sorted(runs, key=lambda stem: written[stem], reverse=True), 1):
        size += sum(status.st_size for status in runs[stem].values())
        if count >= _KEPT_RUNS or size > _KEPT_BYTES or written[stem] < time.time() - _KEPT_SECONDS:
            for path in runs[stem]:
                with contextlib.suppress(FileNotFoundError):
                    os.remove(path)


def keep(request: dict[str, Any], kind: str, files: dict[str, Iterable[str]]) -> None:
    """Writes one file for each extension. They have jobs' variables, so only the daemon's account may read them."""
    private = os.path.join("nodes", request["node"], "mom_priv") if kind.startswith("exec") else "server_priv"
    folder = os.path.join(os.environ["PBS_HOME"], private, "hooks", "tmp")
    os.makedirs(folder, 0o700, exist_ok=True)
    _make_room(folder)
    stem = os.path.join(folder, f"hook_{kind}_{request['name']}_{time.time_ns()}")
    for extension, lines in files.items():
        descriptor = os.open(f"{stem}.{extension}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "w", encoding="utf-8", errors="replace") as file:
            file.writelines(line.replace("\n", "\\n") + "\n" for line in lines)
