"""A command of `qmgr`, as a `management` hook sees it."""

from __future__ import annotations

from typing import Any

from .constants import NUMBERS, REVERSED
from .values import BadAttributeValueError


class _ReadOnly:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise BadAttributeValueError(f"attribute '{name}' is part of a readonly object")


class ServerAttribute(_ReadOnly):
    """One assignment of the command. Flags belong to stored attributes, so it has none."""

    def __init__(self, raw: dict[str, Any]) -> None:
        self.__dict__.update(raw, op=NUMBERS[raw["op"]], flags=0, sisters=[])

    def tup(self) -> tuple[Any, ...]:
        return self.name, self.resource, self.value, self.op, self.flags, self.sisters

    def __str__(self) -> str:
        return "name={}:resource={}:value={}:op={}:flags={}:sisters={}".format(*self.tup())

    def extract_flags_str(self) -> list[str]:
        return []

    def extract_flags_int(self) -> list[int]:
        return []


class Management(_ReadOnly):
    def __init__(self, raw: dict[str, Any]) -> None:
        self.__dict__.update(raw, reply_auxcode=0, attribs=[ServerAttribute(one) for one in raw["attribs"]])
        self.__dict__.update({key: NUMBERS[raw[key]] for key in ("cmd", "objtype", "reply_choice")})

    def __str__(self) -> str:
        return f"{REVERSED['REVERSE_MGR_CMDS'][self.cmd]}:{REVERSED['REVERSE_MGR_OBJS'][self.objtype]}:{self.objname}"
