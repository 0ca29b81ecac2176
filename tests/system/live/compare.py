"""Judges each command of a replay against the original's recording."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from model import Listed, Outcome, Played, State, Step


class Verdict(Enum):
    STATE = "differ in state"
    STATUS = "differ in exit status alone"
    TEXT = "differ in text alone"
    SAME = "are the same"
    LISTED = "differ as listed"
    UNJUDGED = "follow a difference in state"


@dataclass
class Finding:
    step: Step
    verdict: Verdict
    details: list[str]


def judge(original: Played, replay: Played, listed: tuple[Listed, ...]) -> Iterator[Finding]:
    """One finding for each command that the original answered. Once the states have parted, the rest are not judged."""
    theirs, ours = original.start, replay.start
    has_parted = False
    for index, (step, expected) in enumerate(zip(original.scenario.steps, original.outcomes)):
        if has_parted:
            yield Finding(step, Verdict.UNJUDGED, [])
            continue
        if index >= len(replay.outcomes):
            has_parted = True
            yield Finding(step, Verdict.STATE, [f"not played: {replay.failure}"])
            continue
        got = replay.outcomes[index]
        theirs, ours = changed(theirs, expected), changed(ours, got)
        rules = [rule for rule in listed if rule.covers(step, expected, got)]
        excused = [rule.attributes for rule in rules if rule.attributes]
        # What already differed is charged to the command that made it so, and not to each one after it.
        keys = [key for key in expected.changes | got.changes if theirs.get(key) != ours.get(key)]
        keys = [key for key in keys if not any(re.fullmatch(pattern, key) for pattern in excused)]
        has_parted = any(not is_prose(key) for key in keys)
        details = [f"{key}: {theirs.get(key)!r} there, {ours.get(key)!r} here" for key in keys]
        if expected.status != got.status:
            details.append(f"exit status: {expected.status} there, {got.status} here")
        details += text_differences(expected.stdout, got.stdout, "out")
        details += text_differences(expected.stderr, got.stderr, "err")
        if not details:
            verdict = Verdict.SAME
        elif any(not rule.attributes for rule in rules):
            verdict = Verdict.LISTED
        elif has_parted:
            verdict = Verdict.STATE
        elif expected.status != got.status:
            verdict = Verdict.STATUS
        else:
            verdict = Verdict.TEXT
        yield Finding(step, verdict, details)


def changed(state: State, outcome: Outcome) -> State:
    return {key: value for key, value in (state | outcome.changes).items() if value is not None}


def is_prose(key: str) -> bool:
    """A job's comment is the system's own wording, so it counts as text."""
    return key.startswith("job ") and key.endswith(" comment")


def text_differences(theirs: str, ours: str, stream: str) -> list[str]:
    lines = list(difflib.unified_diff(theirs.split("\n"), ours.split("\n"), n=0))[2:]
    return [f"{stream} {line[0]} {line[1:]!r}" for line in lines if line[0] in "+-"]
