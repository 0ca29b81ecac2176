"""`job.release_nodes()`: choosing the nodes that a job keeps. A node stays or goes with all the job's chunks on it."""

from __future__ import annotations

import re
from typing import Any

from . import cluster, values


def _parts(select: str) -> list[tuple[int, dict[str, str]]]:
    parts = []
    for part in select.split("+"):
        terms = part.split(":")
        count = int(terms.pop(0)) if terms[0].isdigit() else 1
        if not all("=" in term for term in terms):
            raise values.BadResourceValueError(f"{select!r} is not a select")
        parts.append((count, dict(term.split("=", 1) for term in terms)))
    return parts


def _serves(own: dict[str, str], wanted: dict[str, str]) -> bool:
    for name, said in wanted.items():
        cluster.learn_resource(name)
        need = values.resource(name, said)
        if isinstance(need, (str, values.pbs_bool)):
            if values.resource(name, own.get(name)) != need:
                return False
        elif values.resource(name, own.get(name, 0)) < need:
            return False
    return True


def _candidates(chunks: list[dict[str, str]], wanted: dict[str, str]) -> list[int]:
    """Those that have just what is wanted come before larger ones."""

    def differs(at: int) -> bool:
        own = chunks[at]
        return any(values.resource(name, own.get(name)) != values.resource(name, wanted[name]) for name in wanted)

    return sorted((at for at, own in enumerate(chunks) if _serves(own, wanted)), key=differs)


def _choose(chunks: list[dict[str, str]], wanted: list[tuple[int, dict[str, str]]]) -> set[int] | None:
    """The first chunk serves the first that is wanted. Then the parts that the fewest would serve choose first."""
    (count, first), *others = wanted
    if not _serves(chunks[0], first):
        return None
    taken = {0}
    parts = [(max(count - 1, 0), first), *others]
    choices = [(count, _candidates(chunks, part)) for count, part in parts]
    for count, candidates in sorted(choices, key=lambda choice: len(choice[1])):
        free = [at for at in candidates if at not in taken]
        if len(free) < count:
            return None
        taken.update(free[:count])
    return taken


def prune(job: dict[str, Any], keep_select: str) -> bool:
    """Takes the spare hosts out of the job's attributes, and lists them for the shepherd. False if too few are left."""
    asked = [terms for count, terms in _parts(job["schedselect"]) for _ in range(count)]
    slots, vnodes = job["exec_host"].split("+"), re.findall(r"\(.*?\)", job["exec_vnode"])
    hosts = [slot.partition("/")[0] for slot in slots]
    places = zip(asked, hosts, vnodes)
    chunks = [{"host": host, "vnode": vnode.strip("()").partition(":")[0], **own} for own, host, vnode in places]
    chosen = _choose(chunks, _parts(keep_select))
    if chosen is None:
        return False
    kept_hosts = {hosts[at] for at in chosen}
    kept = [at for at, host in enumerate(hosts) if host in kept_hosts]
    job.setdefault("_spare_hosts", []).extend(sorted(set(hosts) - kept_hosts))
    job["exec_host"], job["exec_vnode"] = ("+".join(whole[at] for at in kept) for whole in (slots, vnodes))
    select = "+".join(":".join(["1", *map("=".join, asked[at].items())]) for at in kept)
    job["schedselect"] = job["Resource_List"]["select"] = select
    return True
