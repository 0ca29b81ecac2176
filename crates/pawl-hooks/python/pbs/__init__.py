"""The module that hooks import, as in OpenPBS."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, cast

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
    select,
    size,
    size_to_kbytes,
    text,
    vchunk,
)

__all__ = [
    "BadAttributeValueError", "BadAttributeValueTypeError", "BadResourceValueError", "BadResourceValueTypeError",
    "EventIncompatibleError", "UnsetAttributeNameError", "UnsetResourceNameError", "duration", "event", "exec_vnode",
    "logjobmsg", "logmsg", "pbs_bool", "select", "server", "size", "size_to_kbytes", "vchunk", "vnode",
]  # fmt: skip

acl = args = checkpoint = depend = email_list = exec_host = group_list = hold_types = join_path = keep_files = text
mail_points = path_list = place = project = sandbox = software = staging_list = user_list = version = pbs_str = text
pbs_int, pbs_float = int, float

globals().update(constants.NUMBERS, **constants.REVERSED)
_TOO_DETAILED = constants.NUMBERS["EVENT_DEBUG3"] | constants.NUMBERS["EVENT_DEBUG4"]
# These come after the fact, so their hooks can change nothing.
_READ_ONLY_EVENTS = ("jobobit", "resv_confirm", "resv_begin", "resv_end", "modifyvnode")
_SUBJECTS = {"job": objects.Job, "resv": objects.Reservation, "vnode": objects.Node}

# OpenPBS defines its types in these, and hooks name them by that path.
v1 = _base_types = _exc_types = _svr_types = sys.modules["pbs.v1"] = sys.modules[__name__]

pbs_conf = {"PBS_HOME": os.environ.get("PBS_HOME", ""), "PBS_EXEC": os.environ.get("PBS_HOME", "")}
hook_config_filename: str | None = None


class Event:
    """`raw` is changed in place, and is what the next hook of the same event sees."""

    def __init__(self, name: str, settings: dict[str, str], node: str, raw: dict[str, Any]) -> None:
        self.hook_name, self.hook_type, self.user, self._node, self._raw = name, "site", settings["user"], node, raw
        self.alarm, self.freq, self.debug = int(settings["alarm"]), int(settings.get("freq", 120)), False
        self.type = constants.EVENTS[raw["type"].upper()]
        self.requestor, self.requestor_host = raw.get("requestor", "pbs_mom"), raw.get("requestor_host", node)
        self._refusal: str | None = None
        for subject, kind in _SUBJECTS.items():
            for key in raw.keys() & {subject, f"{subject}_o"}:
                is_writable = key == subject and raw["type"] not in _READ_ONLY_EVENTS
                setattr(self, key, kind(raw.get("id", ""), raw[key], is_writable))
        if "management" in raw:
            self.management = Management(raw["management"])
        if "src_queue" in raw:
            self.src_queue = objects.Queue(raw["src_queue"], {})
        self.__dict__.update({key: raw[key] for key in ("env", "argv", "progname") if key in raw})

    def __getattr__(self, name: str) -> Any:
        on_node = self._raw["type"].startswith("exec")
        if name == "vnode_list" and (on_node or self._raw["type"] == "periodic"):
            nodes = cluster.listed("nodes", "pbsnodes", "-a")
            own = {key: raw for key, raw in nodes.items() if raw["resources_available"].get("host") == self._node}
            chosen = {self._node: {}, **own} if on_node else nodes
            self.__dict__[name] = {key: objects.Node(key, raw, True) for key, raw in chosen.items()}
        elif name == "job_list" and self._raw["type"] == "exechost_periodic":
            here = [job for node in self.vnode_list.values() for job in node.jobs or []]
            found = cluster.listed("Jobs", "qstat", "-f", *here) if here else {}
            self.__dict__[name] = {key: objects.Job(key, raw) for key, raw in found.items()}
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
    return objects.Server()


def vnode(name: str) -> objects.Node:
    return objects.Node(name, {}, True)


def logmsg(level: int, message: str) -> None:
    if not level & _TOO_DETAILED:
        logjobmsg(_event.hook_name, message)


def logjobmsg(job: str, message: str) -> None:
    _log([str(job), str(message)])


def get_local_nodename() -> str:
    return str(_event._node)


def get_hook_config_file() -> str | None:
    return hook_config_filename


def get_pbs_conf() -> dict[str, str]:
    return pbs_conf
