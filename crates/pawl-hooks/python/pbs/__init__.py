"""The module that hooks import, as in OpenPBS."""

from __future__ import annotations

import os
from typing import Any, cast

from . import cluster, objects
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

_EVENTS = {
    "queuejob": 0x1, "modifyjob": 0x2, "resvsub": 0x4, "movejob": 0x8, "runjob": 0x10, "provision": 0x20,
    "execjob_begin": 0x40, "execjob_prologue": 0x80, "execjob_epilogue": 0x100, "execjob_end": 0x200,
    "execjob_preterm": 0x400, "execjob_launch": 0x800, "exechost_periodic": 0x1000, "exechost_startup": 0x2000,
    "execjob_attach": 0x4000, "periodic": 0x8000, "resv_end": 0x10000, "execjob_resize": 0x20000,
    "execjob_abort": 0x40000, "execjob_postsuspend": 0x80000, "execjob_preresume": 0x100000,
    "modifyresv": 0x4000000,
}  # fmt: skip
_STATES = "TRANSIT QUEUED HELD WAITING RUNNING EXITING EXPIRED BEGUN MOVED FINISHED SUSPEND"
_LOG_CLASSES = "ERROR SYSTEM ADMIN JOB JOB_USAGE SECURITY SCHED DEBUG DEBUG2 RESV DEBUG3 DEBUG4"
globals().update({prefix + name.upper(): bit for name, bit in _EVENTS.items() for prefix in ("", "HOOK_EVENT_")})
globals().update({f"JOB_STATE_{name}": state for name, state in zip(_STATES.split(), objects.JOB_STATES.values())})
globals().update({f"ND_{name.upper().replace('-', '_')}": bit for name, bit in objects.NODE_STATES.items()})
globals().update({f"EVENT_{name}": 1 << place for place, name in enumerate(_LOG_CLASSES.split())})
LOG_DEBUG = LOG_WARNING = LOG_ERROR = 0x4
ND_JOBBUSY, QTYPE_EXECUTION, QTYPE_ROUTE = 256, 1, 2
_TOO_DETAILED = 0x400 | 0x800

pbs_conf = {"PBS_HOME": os.environ.get("PBS_HOME", ""), "PBS_EXEC": os.environ.get("PBS_HOME", "")}
hook_config_filename: str | None = None


class Event:
    """`raw` is changed in place, and is what the next hook of the same event sees."""

    def __init__(self, name: str, settings: dict[str, str], node: str, raw: dict[str, Any]) -> None:
        self.hook_name, self.hook_type, self.user, self._node, self._raw = name, "site", settings["user"], node, raw
        self.alarm, self.freq, self.debug = int(settings["alarm"]), int(settings.get("freq", 120)), False
        self.type = _EVENTS[raw["type"]]
        self.requestor, self.requestor_host = raw.get("requestor", "pbs_mom"), raw.get("requestor_host", node)
        self._refusal: str | None = None
        self._log: list[tuple[str, str]] = []
        for key in raw.keys() & {"job", "job_o", "resv", "resv_o"}:
            kind = objects.Job if key.startswith("job") else objects.Reservation
            setattr(self, key, kind(raw.get("id", ""), raw[key], not key.endswith("_o")))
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


_event: Any = None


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
    _event._log.append((str(job), str(message)))


def get_local_nodename() -> str:
    return str(_event._node)


def get_hook_config_file() -> str | None:
    return hook_config_filename


def get_pbs_conf() -> dict[str, str]:
    return pbs_conf
