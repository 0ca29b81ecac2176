"""What the generator, the player and the comparison share.

A command line names a job or a reservation by the order in which its scenario made it: `<J1>` stands for the first
job's number, and `<R1>` for the first reservation's letter and number.
"""

import re
from dataclasses import dataclass, field

OWNER, OTHER, ROOT = "pbsuser1", "pbsuser2", "root"

# Maps "OBJECT ATTRIBUTE" to a value.
State = dict[str, str]


@dataclass
class Step:
    user: str
    line: str
    # The kind of target, for reports and for the listed differences.
    kind: str = ""
    # If the command succeeds, the jobs whose ids match this pattern stop running, perhaps after it has returned.
    stops: str = ""
    # The same for jobs that stop being suspended.
    resumes: str = ""

    def __str__(self) -> str:
        return f"{self.kind} | {self.user} | {self.line}"


@dataclass
class Scenario:
    """A few commands on an empty cluster. Only `steps` are compared."""

    # The kinds of object that make up the state.
    watches: list[str]
    setup: list[Step]
    steps: list[Step]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    # What differs from the state before the command. An attribute that has gone is None.
    changes: dict[str, str | None]


@dataclass
class Played:
    scenario: Scenario
    # The state after the set-up.
    start: State = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    # Why there are fewer outcomes than steps.
    failure: str = ""


@dataclass(frozen=True)
class Target:
    """A kind of object, how to make one, and the ways to name it."""

    kind: str
    setup: tuple[Step, ...]
    names: tuple[str, ...]
    # A pattern for the ids of the running or suspended jobs that those names cover.
    runs: str = ""


@dataclass(frozen=True)
class Family:
    """Commands to cross with targets. In a form, `{}` is the target and `{a|b}` is a choice."""

    watches: tuple[str, ...]
    targets: tuple[Target, ...]
    # For each command, its forms.
    commands: tuple[tuple[str, ...], ...]
    users: tuple[str, ...]
    # Its share of the scenarios.
    weight: int
    steps: int = 4


@dataclass(frozen=True)
class Listed:
    """A difference that docs/compatibility.md gives a reason for."""

    # The first cell of its row there.
    topic: str
    # A pattern for "KIND | USER | LINE".
    step: str
    # A pattern for the "OBJECT ATTRIBUTE" that may differ. With none, the whole command is left aside.
    attributes: str = ""
    # Patterns for how "STATUS STDERR" begins, on the original and on Pawl.
    theirs: str = ""
    ours: str = ""

    def covers(self, step: Step, theirs: Outcome, ours: Outcome) -> bool:
        return bool(
            re.search(self.step, str(step))
            and re.match(self.theirs, f"{theirs.status} {theirs.stderr}")
            and re.match(self.ours, f"{ours.status} {ours.stderr}")
        )
