"""The module that hooks import, as in OpenPBS."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn, cast

from . import cluster, constants, objects
from .management import Management
from .values import (
    BadAttributeValueError,
    BadAttributeValueTypeError,
    BadResourceValueError,
    BadResourceValueTypeError,
    EventIncompatibleError,
    UnsetAttributeNameError,
    UnsetResourceNameError,
    duration,
    exec_vnode,
    pbs_bool,
    pbs_env,
    place,
    select,
    size,
    size_to_kbytes,
    text,
    vchunk,
)

__all__ = [
    "BadAttributeValueError", "BadAttributeValueTypeError", "BadResourceValueError", "BadResourceValueTypeError",
    "EventIncompatibleError", "UnsetAttributeNameError", "UnsetResourceNameError", "duration", "event", "exec_vnode",
    "logjobmsg", "logmsg", "pbs_bool", "pbs_env", "place", "reboot", "select", "server", "size", "size_to_kbytes",
    "vchunk", "vnode",
]  # fmt: skip

acl = args = checkpoint = depend = email_list = exec_host = group_list = hold_types = join_path = keep_files = text
mail_points = path_list = project = sandbox = software = staging_list = user_list = version = pbs_str = text
job_sort_formula = license_count = node_group_key = path = pbs_list = route_destinations = state_count = text
pbs_int = job_state = priority = queue_type = server_state = vnode_ntype = vnode_sharing = vnode_state = int
pbs_float = float
globals().update(name=text, range=text)

globals().update(constants.NUMBERS, **constants.REVERSED)
_TOO_DETAILED = constants.NUMBERS["EVENT_DEBUG3"] | constants.NUMBERS["EVENT_DEBUG4"]
# These come after the fact, so their hooks can change nothing.
_READ_ONLY_EVENTS = ("jobobit", "resv_confirm", "resv_begin", "resv_end", "modifyvnode")
_SUBJECTS = {"job": objects.Job, "resv": objects.Reservation, "vnode": objects.Node}

# OpenPBS defines its types in these, and hooks name them by that path.
v1 = _base_types = _exc_types = _svr_types = sys.modules["pbs.v1"] = sys.modules[__name__]

# The worker adds PBS_SERVER.
pbs_conf = dict.fromkeys(("PBS_HOME", "PBS_EXEC", "PBS_MOM_HOME"), os.environ.get("PBS_HOME", ""))
hook_config_filename: str | None = None


class Event:
    """`raw` is changed in place, and is what the next hook of the same event sees."""

    def __init__(self, name: str, settings: dict[str, str], node: str, raw: dict[str, Any]) -> None:
        self.hook_name, self.hook_type, self.user, self._node, self._raw = name, "site", settings["user"], node, raw
        self.alarm, self.freq = int(settings["alarm"]), int(settings.get("freq", 120))
        self.debug = bool(pbs_bool(settings.get("debug")))
        self.type = constants.EVENTS[raw["type"].upper()]
        self.requestor, self.requestor_host = raw.get("requestor", "pbs_mom"), raw.get("requestor_host", node)
        self._refusal: str | None = None
        self._reboot: str | None = None
        self._server_edits: list[dict[str, Any]] = []
        for subject, kind in _SUBJECTS.items():
            for key in raw.keys() & {subject, f"{subject}_o"}:
                is_writable = key == subject and raw["type"] not in _READ_ONLY_EVENTS
                setattr(self, key, kind(raw.get("id", ""), raw[key], is_writable))
        if "management" in raw:
            self.management = Management(raw["management"])
        if "src_queue" in raw:
            self.src_queue = objects.Queue(raw["src_queue"], {})
        self.__dict__.update({key: raw[key] for key in ("argv", "progname", "pid") if key in raw})
        if "env" in raw:
            self.env = pbs_env(raw["env"])

    def _is_own(self, node: dict[str, Any]) -> bool:
        return self._node in (node.get("Mom"), node["resources_available"].get("host"))

    def __getattr__(self, name: str) -> Any:
        on_node = self._raw["type"].startswith("exec")
        if name == "vnode_list" and (on_node or self._raw["type"] == "periodic"):
            nodes = cluster.listed("nodes", "pbsnodes", "-av")
            own = {key: raw for key, raw in nodes.items() if self._is_own(raw)}
            of_job = self._raw.get("job", {}).get("exec_vnode", "")
            names = {chunk.strip("()").partition(":")[0] for chunk in of_job.split("+")}
            own.update({key: raw for key, raw in nodes.items() if key in names})
            chosen = {self._node: {}, **own} if on_node else nodes
            self.__dict__[name] = {key: objects.Node(key, raw, True) for key, raw in chosen.items()}
        elif name == "vnode_list_fail" and self._raw["type"] in ("execjob_prologue", "execjob_launch"):
            failed = self._raw["job"].get("_failed_nodes", []) if self._raw["job"].get("_is_before_script") else []
            nodes = cluster.listed("nodes", "pbsnodes", "-v", *failed) if failed else {}
            self.__dict__[name] = {key: objects.Node(key, nodes.get(key, {}), True) for key in failed}
        elif name == "job_list" and self._raw["type"] == "exechost_periodic":
            # The server has the sum over all hosts, and a hook reads and sets the part of this one.
            used = self._raw.get("used", {})
            found = cluster.listed("Jobs", "qstat", "-f", *used) if used else {}
            jobs = {key: {**found.get(key, {}), "resources_used": own} for key, own in used.items()}
            self.__dict__[name] = {key: objects.Job(key, raw, True) for key, raw in jobs.items()}
        else:
            raise EventIncompatibleError(f'"{name}" not found in self._param')
        return self.__dict__[name]

    def accept(self, ecode: int = 0) -> None:
        raise SystemExit(ecode)

    def reject(self, emsg: Any = "", ecode: int = 255) -> None:
        self._refusal = str(emsg) or f"{self._raw['type']} request rejected by '{self.hook_name}'"
        raise SystemExit(ecode)


# The worker sets these.
_event: Any = None
_log: Callable[[list[str]], None] = print


def event() -> Event:
    return cast(Event, _event)


def server() -> objects.Server:
    is_writable = _event is not None and _event._raw["type"] == "periodic"
    return objects.Server(_event._server_edits if is_writable else None)


def reboot(reboot_cmd: str = "") -> NoReturn:
    """Ends the hook. The worker then runs the command."""
    if not _event.type & constants.EVENTS["MOM_EVENTS"]:
        raise NotImplementedError("only a hook on a node can reboot its host")
    _event._reboot = reboot_cmd or "/sbin/shutdown -r now"
    raise SystemExit


def vnode(name: str) -> objects.Node:
    return objects.Node(name, {}, True)


def logmsg(level: int, message: str) -> None:
    if not level & _TOO_DETAILED:
        logjobmsg(_event.hook_name, message)


def logjobmsg(job: str, message: str) -> None:
    _log([str(job), str(message)])


def get_local_nodename() -> str:
    return str(_event._node)


def get_pbs_server_name() -> str:
    return pbs_conf["PBS_SERVER"]


def in_python_mode() -> bool:
    return True


def in_site_hook() -> bool:
    return True


def get_hook_config_file() -> str | None:
    return hook_config_filename


def get_pbs_conf() -> dict[str, str]:
    return pbs_conf
