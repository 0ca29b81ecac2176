"""Jobs, queues, nodes and the server. Each wraps its attributes as `qstat -F json` has them, and notes each change."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Iterator
from typing import IO, Any

import pbs

from . import cluster, pruning, values
from .constants import JOB_STATES, NODE_STATES, NUMBERS, RESERVATION_STATES, REVERSED, SERVER_STATES, SHARING

_TIMES = "ctime mtime qtime etime stime obittime Execution_Time reserve_start reserve_end"
_FLAGS = "Rerunable interactive block enabled started scheduling resv_enable from_route_only hasnodes array"
_NUMBERS = "Priority Exit_status run_count session_id substate reserve_duration max_run_subjobs"
_NUMBERS += " reserve_substate reserve_index reserve_count"
_READ_ONLY = "ctime mtime qtime etime stime obittime job_state substate session_id Job_Owner euser egroup"
_READ_ONLY += " Reserve_Owner reserve_state reserve_substate resv_nodes"
_RESOURCE_LISTS = "Resource_List resources_used resources_available resources_assigned resources_default"
_RESOURCE_LISTS += " resources_max resources_min default_chunk"
_MOST_BYTES_FOR_JOB = 1 << 20


class Record:
    _raw: dict[str, Any]
    _edits: list[dict[str, Any]]
    _is_writable: bool
    _named_by = "name"

    def __init__(self, name: str, raw: dict[str, Any], is_writable: bool = False) -> None:
        self.__dict__.update(name=name, _raw=raw, _edits=[], _is_writable=is_writable)

    def __repr__(self) -> str:
        return str(self.__dict__["name"])

    def _edit(self, attribute: str, resource: str | None, value: Any) -> None:
        if not self._is_writable:
            raise values.BadAttributeValueError(f"attribute '{attribute}' is part of a readonly object")
        if attribute in _READ_ONLY.split():
            raise values.BadAttributeValueError(f"attribute '{attribute}' is readonly")
        holder = self._raw.setdefault(attribute, {}) if resource else self._raw
        holder.pop(resource or attribute, None)
        operation, said = ("Unset", "") if value is None else ("Set", values.as_text(value))
        if value is not None:
            holder[resource or attribute] = said
        self._edits.append({"attribute": attribute, "resource": resource, "operation": operation, "value": said})

    def __setattr__(self, name: str, value: Any) -> None:
        self._edit(name, None, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "attributes":
            return {key: None for key in [self._named_by, *self._raw] if not key.startswith("_")}
        if name in _RESOURCE_LISTS.split():
            return Resources(self, name)
        value = self._raw.get(name)
        if value is None or not isinstance(value, str):
            return value
        if name in _TIMES.split():
            return int(value) if value.isdigit() else int(time.mktime(time.strptime(value)))
        if name in _NUMBERS.split():
            return int(value)
        if name in _FLAGS.split():
            return values.pbs_bool(value)
        return {"exec_vnode": values.exec_vnode, "schedselect": values.select}.get(name, values.text)(value)


class Resources:
    """A resource that is not set reads as None."""

    _owner: Record
    _attribute: str

    def __init__(self, owner: Record, attribute: str) -> None:
        self.__dict__.update(_owner=owner, _attribute=attribute)

    def _all(self) -> dict[str, Any]:
        found: dict[str, Any] = self._owner._raw.get(self._attribute, {})
        return found

    def __getitem__(self, name: str) -> Any:
        if name not in self._all():
            return None
        cluster.learn_resource(name)
        return values.resource(name, self._all()[name])

    def __setitem__(self, name: str, value: Any) -> None:
        self._owner._edit(self._attribute, name, value)

    def __delitem__(self, name: str) -> None:
        self[name] = None

    def __getattr__(self, name: str) -> Any:
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __contains__(self, name: str) -> bool:
        return name in self._all()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __repr__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self._all().items())

    def keys(self) -> list[str]:
        return list(self._all())

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name in self._all()]

    def get(self, name: str, default: Any = None) -> Any:
        found = self[name]
        return default if found is None else found


class Job(Record):
    _named_by = "id"

    def __getattr__(self, name: str) -> Any:
        if name == "Variable_List":
            if not isinstance(self._raw.get(name), values.pbs_env):
                self._raw[name] = values.pbs_env(self._raw.get(name) or {})
            return self._raw[name]
        if name == "job_state":
            return JOB_STATES.get(self._raw.get(name, ""))
        if name == "queue":
            return Queue(self._raw[name], {}) if self._raw.get(name) else ""
        if name == "resv":
            queue = self._raw.get("queue") or ""
            return _reservation(queue) if re.fullmatch(r"[RSM]\d+", queue) else None
        return (self.name or None) if name == "id" else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "Variable_List":
            self._raw[name] = values.pbs_env(value)
        else:
            super().__setattr__(name, value)

    def rerun(self) -> None:
        self._ask_for("rerun", "wants_rerun")

    def delete(self) -> None:
        self._ask_for("delete", "wants_deletion")

    def _ask_for(self, call: str, wish: str) -> None:
        if not (pbs.event().type & NUMBERS["MOM_EVENTS"] and self._is_writable):
            raise NotImplementedError(f"{call}() is only for the jobs of an event on a node")
        self.__dict__[wish] = True

    def release_nodes(self, keep_select: Any) -> Job | None:
        """Returns the job with the nodes that it keeps, or None if it cannot be pruned to that."""
        # The job's owner could make such a hook say anything, so the shepherd takes no nodes from it.
        if pbs.event().user == "pbsuser":
            raise NotImplementedError("release_nodes() is not for a hook with user=pbsuser")
        if pbs.event().type not in (NUMBERS["EXECJOB_PROLOGUE"], NUMBERS["EXECJOB_LAUNCH"]) or not self.in_ms_mom():
            return None
        if self.tolerate_node_failures not in ("job_start", "all"):
            pbs.logjobmsg(self.name, "no nodes are released, since the job does not tolerate node failures")
            return self
        # The hook that has pruned the job runs again for each task.
        if not self._raw.get("_is_before_script"):
            return self
        return self if pruning.prune(self._raw, str(keep_select)) else None

    def in_ms_mom(self) -> bool:
        return bool(self._raw.get("_is_first"))

    def is_checkpointed(self) -> bool:
        return bool(self._raw.get("_is_resumed"))

    def stdout_file(self) -> str | None:
        return self._stand_in("output")

    def stderr_file(self) -> str | None:
        return self._stand_in("errors")

    def _stand_in(self, stream: str) -> str | None:
        """A job's owner could point its files anywhere, so root never opens them. The shepherd adds this one's text."""
        if not self._raw.get("_has_files"):
            return None
        files: dict[str, IO[bytes]] = self.__dict__.setdefault("_files", {})
        if stream not in files:
            files[stream] = tempfile.TemporaryFile()  # noqa: SIM115
        return f"/proc/{os.getpid()}/fd/{files[stream].fileno()}"

    def _take_written(self) -> dict[str, str]:
        written = {}
        for stream, file in self.__dict__.pop("_files", {}).items():
            with file:
                written[stream] = file.read(_MOST_BYTES_FOR_JOB).decode(errors="replace")
        return written


class Reservation(Record):
    _named_by = "resvid"

    def __getattr__(self, name: str) -> Any:
        if name == "reserve_state":
            return RESERVATION_STATES.get(self._raw.get(name, ""))
        return (self.name or None) if name == "resvid" else super().__getattr__(name)


def _reservation(name: str) -> Reservation | None:
    found = (pair for pair in cluster.reservations().items() if pair[0].partition(".")[0] == name.partition(".")[0])
    return next((Reservation(*pair) for pair in found), None)


class Node(Record):
    def __getattr__(self, name: str) -> Any:
        if name == "state":
            return sum(NODE_STATES.get(word, 0) for word in str(self._raw.get(name)).split(","))
        if name == "ntype":
            return NUMBERS["ND_PBS"]
        value = super().__getattr__(name)
        if name == "sharing":
            return SHARING.get(value)
        return Queue(value, {}) if name == "queue" and value else value

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "state":
            value = "offline" if value & NODE_STATES["offline"] else "free"
        elif name == "sharing":
            value = next((word for word, number in SHARING.items() if number == value), value)
        super().__setattr__(name, value)

    def extract_state_ints(self) -> list[int]:
        return [mask for mask in sorted(REVERSED["REVERSE_NODE_STATE"]) if mask & self.state] or [0]

    def extract_state_strs(self) -> list[str]:
        return [REVERSED["REVERSE_NODE_STATE"][mask] for mask in self.extract_state_ints()]


def _jobs(*arguments: str) -> list[Job]:
    return [Job(name, raw) for name, raw in cluster.listed("Jobs", "qstat", "-f", *arguments).items()]


class Queue(Record):
    """Its attributes are fetched when the first is read."""

    def __getattr__(self, name: str) -> Any:
        if not self._raw and not name.startswith("_"):
            self._raw.update(*cluster.listed("Queue", "qstat", "-Qf", self.name).values())
        if name == "queue_type":
            return 2 if self._raw.get(name) == "Route" else 1
        return super().__getattr__(name)

    def jobs(self) -> Iterator[Job]:
        return iter(_jobs(self.name))

    def job(self, name: str) -> Job | None:
        return next((job for job in _jobs(name) if job.queue.name == self.name), None)


class Server(Record):
    """With a list for its `edits`, its `resources_available` can be set."""

    def __init__(self, edits: list[dict[str, Any]] | None = None) -> None:
        name, raw = next(iter(cluster.listed("Server", "qstat", "-Bf").items()))
        super().__init__(name, raw, edits is not None)
        if edits is not None:
            self.__dict__["_edits"] = edits

    def _edit(self, attribute: str, resource: str | None, value: Any) -> None:
        if attribute != "resources_available" or resource is None:
            raise values.BadAttributeValueError(f"attribute '{attribute}' is part of a readonly object")
        # A count that has not changed would otherwise cost a commit and a line of the log at each run.
        is_same = str(self._raw.get(attribute, {}).get(resource)) == str(value)
        if self._edits or not is_same or not self._is_writable:
            super()._edit(attribute, resource, value)

    def __getattr__(self, name: str) -> Any:
        value = super().__getattr__(name)
        if name == "server_state":
            return SERVER_STATES.get(value)
        return self.queue(value) if name == "default_queue" and value else value

    def queues(self) -> Iterator[Queue]:
        return (Queue(*pair) for pair in cluster.listed("Queue", "qstat", "-Qf").items())

    def queue(self, name: Any) -> Queue | None:
        return next((queue for queue in self.queues() if queue.name == str(name).partition("@")[0]), None)

    def jobs(self) -> Iterator[Job]:
        return iter(_jobs())

    def job(self, name: str) -> Job | None:
        # A server that keeps no history refuses -x.
        return next(iter(_jobs(name) or _jobs("-x", name)), None) if name[:1].isdigit() else None

    def vnodes(self) -> Iterator[Node]:
        return (Node(*pair) for pair in cluster.listed("nodes", "pbsnodes", "-av").items())

    def vnode(self, name: str) -> Node | None:
        found = {} if name.startswith("-") else cluster.listed("nodes", "pbsnodes", "-v", name)
        return next((Node(*pair) for pair in found.items()), None)

    def resvs(self) -> Iterator[Reservation]:
        return (Reservation(*pair) for pair in cluster.reservations().items())

    def resv(self, name: str) -> Reservation | None:
        return _reservation(name)

    def scheduler_restart_cycle(self) -> None:
        """The scheduler sees each change as it is made."""
