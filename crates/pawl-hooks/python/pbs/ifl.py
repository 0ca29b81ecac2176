"""The module `pbs_ifl`: the batch library's calls that list objects and act on jobs, carried out by the commands."""

from __future__ import annotations

import types
from typing import Any

import pbs

from . import cluster, constants, values

_ERRORS = {"PBSE_NONE": 0, "PBSE_UNKJOBID": 15001, "PBSE_UNKQUE": 15018, "PBSE_NOSERVER": 15034, "PBSE_UNKNODE": 15062}
globals().update(_ERRORS)
globals().update({name: number for name, number in constants.NUMBERS.items() if name.startswith("MGR_")})
# The commands exit with the low byte of the error's number.
_FIRST_ERROR = 15001
_last = types.SimpleNamespace(number=0, message=None)


class attrl:
    def __init__(self) -> None:
        self.name = self.resource = self.value = self.next = None


class batch_status:
    def __init__(self) -> None:
        self.name = self.attribs = self.text = self.next = None


def _linked(kind: type, members: list[dict[str, Any]]) -> Any:
    head = None
    for own in reversed(members):
        item = kind()
        vars(item).update(own, next=head)
        head = item
    return head


def _unlinked(item: Any) -> list[Any]:
    items = []
    while item is not None:
        items.append(item)
        item = item.next
    return items


def _attributes(raw: dict[str, Any], wanted: list[attrl]) -> list[dict[str, Any]]:
    found = []
    for name, value in raw.items():
        if name == "Variable_List":
            value = values.pbs_env(value)
        parts = value.items() if type(value) is dict else [(None, value)]
        for resource, own in parts:
            if not wanted or any(one.name == name and one.resource in (None, "", resource) for one in wanted):
                said = ", ".join(own) if isinstance(own, list) else values.as_text(own)
                found.append({"name": name, "resource": resource, "value": said})
    return found


def _statuses(found: dict[str, Any], attributes: attrl | None, error: int = 0) -> Any:
    _last.number, _last.message = 0 if found else error, None
    wanted = _unlinked(attributes)
    members = [{"name": name, "attribs": _linked(attrl, _attributes(raw, wanted))} for name, raw in found.items()]
    return _linked(batch_status, members)


def _operands(name: str | None) -> list[str]:
    return ["--", name] if name else []


def _act(*words: str) -> int:
    done = cluster.run(*words)
    _last.number = done.returncode and _FIRST_ERROR + (done.returncode - _FIRST_ERROR) % 256
    _last.message = done.stderr.strip() or None
    return int(_last.number)


def pbs_default() -> str:
    return pbs.get_pbs_server_name()


def pbs_connect(server: str | None) -> int:
    """A hook reaches only its own server."""
    own = ("", "localhost", pbs_default().partition(".")[0])
    _last.number = 0 if (server or "").partition(":")[0].partition(".")[0] in own else _ERRORS["PBSE_NOSERVER"]
    return -1 if _last.number else 1


def pbs_disconnect(connection: int) -> int:
    return 0


def pbs_statfree(status: batch_status | None) -> None:
    """Python frees it."""


def get_pbs_errno() -> int:
    return int(_last.number)


def pbs_geterrmsg(connection: int) -> Any:
    return _last.message


def pbs_statserver(connection: int, attributes: attrl | None, extend: str | None) -> Any:
    return _statuses(cluster.listed("Server", "qstat", "-Bf"), attributes)


def pbs_statque(connection: int, name: str | None, attributes: attrl | None, extend: str | None) -> Any:
    found = cluster.listed("Queue", "qstat", "-Qf", *_operands(name))
    return _statuses(found, attributes, _ERRORS["PBSE_UNKQUE"] if name else 0)


def pbs_statjob(connection: int, name: str | None, attributes: attrl | None, extend: str | None) -> Any:
    options = [f"-{letter}" for letter in "tx" if letter in (extend or "")]
    found = cluster.listed("Jobs", "qstat", "-f", *options, *_operands(name))
    return _statuses(found, attributes, _ERRORS["PBSE_UNKJOBID"] if (name or "")[:1].isdigit() else 0)


def pbs_statvnode(connection: int, name: str | None, attributes: attrl | None, extend: str | None) -> Any:
    found = cluster.listed("nodes", "pbsnodes", "-v", *(_operands(name) or ["-a"]))
    return _statuses(found, attributes, _ERRORS["PBSE_UNKNODE"] if name else 0)


pbs_statnode = pbs_statvnode


def pbs_deljob(connection: int, job: str, extend: str | None) -> int:
    return _act("qdel", *["-Wforce"] * ("force" in (extend or "")), "--", job)


def pbs_rerunjob(connection: int, job: str, extend: str | None) -> int:
    return _act("qrerun", *["-Wforce"] * ("force" in (extend or "")), "--", job)


def pbs_holdjob(connection: int, job: str, holds: str | None, extend: str | None) -> int:
    return _act("qhold", "-h", holds or "u", "--", job)


def pbs_rlsjob(connection: int, job: str, holds: str | None, extend: str | None) -> int:
    return _act("qrls", "-h", holds or "u", "--", job)


def pbs_sigjob(connection: int, job: str, signal: str, extend: str | None) -> int:
    return _act("qsig", "-s", signal, "--", job)


def pbs_movejob(connection: int, job: str, queue: str, extend: str | None) -> int:
    return _act("qmove", "--", queue, job)
