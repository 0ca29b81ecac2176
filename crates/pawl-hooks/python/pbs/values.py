"""The types of attribute values. Each prints as the text that the server reads."""

from __future__ import annotations

import decimal
import functools
import math
import re
from typing import Any


class BadAttributeValueError(Exception):
    pass


class BadAttributeValueTypeError(Exception):
    pass


class BadResourceValueError(Exception):
    pass


class BadResourceValueTypeError(Exception):
    pass


class EventIncompatibleError(AttributeError):
    pass


class UnsetAttributeNameError(Exception):
    pass


class UnsetResourceNameError(Exception):
    pass


_UNITS = ["", "k", "m", "g", "t", "p"]


@functools.total_ordering
class size:
    def __init__(self, value: Any) -> None:
        found = re.fullmatch(r"(\d+(?:\.\d+)?)([kmgtp]?)([bw]?)", str(value).lower())
        if not found:
            raise BadResourceValueError(f"{value!r} is not a size")
        number = float(found[1]) if "." in found[1] else int(found[1])
        self._bytes = int(number * 1024 ** _UNITS.index(found[2]) * (8 if found[3] == "w" else 1))
        self._text = f"{found[1]}{found[2]}{found[3] or 'b'}"

    @classmethod
    def _of(cls, count: int) -> size:
        if count < 0:
            raise ArithmeticError("a size cannot be negative")
        return cls(f"{count}b" if count % 1024 else f"{count // 1024}kb")

    def __repr__(self) -> str:
        return self._text

    def __int__(self) -> int:
        return self._bytes

    def __bool__(self) -> bool:
        return self._bytes > 0

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (size, int)) and self._bytes == int(other)

    def __lt__(self, other: Any) -> bool:
        return self._bytes < int(size(other))

    def __add__(self, other: Any) -> size:
        return self._of(self._bytes + int(size(other)))

    def __sub__(self, other: Any) -> size:
        return self._of(self._bytes - int(size(other)))

    __radd__ = __add__


def size_to_kbytes(value: size) -> int:
    return -(-int(value) // 1024)


class duration(int):
    def __new__(cls, value: Any) -> Any:
        if isinstance(value, (int, float)):
            return super().__new__(cls, value)
        if not re.fullmatch(r"(\d+:){0,2}\d+(\.\d*)?", str(value)):
            raise BadResourceValueError(f"{value!r} is not a duration")
        parts = reversed(str(value).split(":"))
        return super().__new__(cls, sum(float(part) * 60**place for place, part in enumerate(parts)))

    def __repr__(self) -> str:
        return f"{self // 3600:02}:{self // 60 % 60:02}:{self % 60:02}"

    __str__ = __repr__


class pbs_bool(int):
    def __new__(cls, value: Any) -> Any:
        return super().__new__(cls, str(value).lower() in ("true", "t", "y", "1"))

    def __repr__(self) -> str:
        return str(bool(self))

    __str__ = __repr__


class text(str):
    """Hooks take `repr` of these for their text."""

    def __repr__(self) -> str:
        return str.__str__(self)


class pbs_env(dict):  # type: ignore[type-arg]
    """Variables. Their text is NAME=VALUE pairs joined by commas, with a backslash before each comma of a value."""

    def __init__(self, value: Any = (), generic: bool = False) -> None:
        if isinstance(value, str):
            pairs = re.findall(r"([^,=]+)=((?:\\,|[^,])*)", value)
            value = {name: said.replace("\\,", ",") for name, said in pairs}
        super().__init__(value)

    def __str__(self) -> str:
        return ",".join(f"{name}={said}".replace(",", "\\,") for name, said in self.items() if said is not None)


def as_text(value: Any) -> str:
    """The server reads no exponents."""
    return format(decimal.Decimal(str(value)), "f") if isinstance(value, float) else str(value)


class select(text):
    def increment_chunks(self, increment: Any) -> select:
        """Adds a number or a percentage to each chunk's count, leaving the job's first chunk aside."""
        chunks = []
        for position, chunk in enumerate(self.split("+")):
            head, _, rest = chunk.partition(":")
            count, terms = (int(head), rest) if head.isdigit() else (1, chunk)
            more = str(increment.get(position, 0) if isinstance(increment, dict) else increment)
            others = count - (position == 0)
            if others:
                count += math.ceil(others * float(more[:-1]) / 100) if more.endswith("%") else int(more)
            chunks.append(f"{count}:{terms}".rstrip(":"))
        return select("+".join(chunks))


class place(text):
    def __init__(self, value: Any) -> None:
        word = "free|pack|scatter|vscatter|excl|exclhost|shared|group=[^:]+"
        if not re.fullmatch(f"({word})(:({word}))*", self, re.IGNORECASE):
            raise BadResourceValueError(f"{value!r} is not a place")


class vchunk:
    def __init__(self, spec: str) -> None:
        self.vnode_name, *terms = spec.strip("()").split(":")
        pairs = (term.split("=", 1) for term in terms)
        self.chunk_resources = {name: resource(name, value) for name, value in pairs}


class exec_vnode(text):
    @property
    def chunks(self) -> list[vchunk]:
        return [vchunk(spec) for spec in self.split("+")]


def _each(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


# The worker adds those of the site.
RESOURCES = {
    **_each(int, "ncpus ngpus mpiprocs ompthreads nodect naccelerators procs procct gpus nice cpupercent gpupercent"),
    **_each(size, "mem vmem pmem pvmem file hbmem accelerator_memory gpu_mem"),
    **_each(duration, "walltime cput pcput soft_walltime min_walltime max_walltime"),
    **_each(pbs_bool, "accelerator wd"),
    **_each(text, "place nodes arch host vnode vntype software site other feature gpu_model prologue epilogue"),
    "select": select,
}


def resource(name: str, value: Any) -> Any:
    return None if value is None else RESOURCES.get(name, text)(value)
