"""Plays scenarios on the cluster whose commands are on the PATH."""

import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType

import shell
from model import Outcome, Played, Scenario, State, Step
from normalise import Names, squeeze, unfold, without_usage


class Spoiled(Exception):
    """The rest of a scenario cannot be played."""


def play_all(dialect: ModuleType, scenarios: Iterable[Scenario]) -> Iterator[Played]:
    shell.FOLDER.mkdir(exist_ok=True)
    shell.FOLDER.chmod(0o777)
    for name, text in dialect.FILES.items():
        (shell.FOLDER / name).write_text(text)
    cluster = dialect.Cluster()
    for scenario in scenarios:
        played = Played(scenario)
        try:
            Player(dialect, scenario.watches).play(played)
        except (Spoiled, ConnectionError, subprocess.TimeoutExpired) as error:
            played.failure = str(error)
        cluster.reset(scenario)
        yield played


class Player:
    def __init__(self, dialect: ModuleType, watches: list[str]) -> None:
        self.dialect = dialect
        self.watches = watches
        self.names = Names()
        self.last: Step | None = None

    def play(self, played: Played) -> None:
        state = None
        for step in played.scenario.setup:
            state = self.set_up(step)
        played.start = state = state or self.settled(lambda state: True)
        for step in played.scenario.steps:
            status, stdout, stderr = self.run(step)
            before = state
            state = self.settled(lambda state, step=step, status=status: status != 0 or self.has_acted(step, state))
            changes = {key: state.get(key) for key in before | state if before.get(key) != state.get(key)}
            played.outcomes.append(Outcome(status, stdout, stderr, changes))

    def set_up(self, step: Step) -> State | None:
        """Returns the state, if it had to be read."""
        status, _, stderr = self.run(step)
        if status != 0:
            raise Spoiled(f"{step.line}: {stderr.strip()}")
        if re.search(self.dialect.SLOW, step.line):
            return self.settled(lambda state: self.has_acted(step, state))
        return None

    def run(self, step: Step) -> tuple[int, str, str]:
        self.last = step
        result = shell.run([self.names.reveal(word) for word in shlex.split(step.line)], step.user)
        stdout = self.names.hide(unfold(result.stdout))
        stderr = self.names.hide_last_words(self.names.hide(without_usage(result.stderr)))
        if re.search(self.dialect.BARE_NUMBERS, step.line):
            stdout = self.names.hide_last_words(stdout)
        return result.returncode, self.dialect.quiet(squeeze(without_usage(stdout))), stderr

    def has_acted(self, step: Step, state: State) -> bool:
        def any_in(pattern: str, letters: str) -> bool:
            key = re.compile(f"job (?:{pattern}) job_state")
            return bool(pattern) and any(key.fullmatch(name) and value in letters for name, value in state.items())

        return not any_in(step.stops, "RS") and not any_in(step.resumes, "S")

    def settled(self, is_done: Callable[[State], bool]) -> State:
        """The state once nothing is under way. If that takes too long, the state as it is then."""
        deadline = time.monotonic() + shell.PATIENCE
        while True:
            state = self.dialect.read(self.watches[:1], self.names)
            if is_done(state) and self.dialect.is_settled(state):
                break
            if time.monotonic() > deadline:
                print(f"not settled after {self.last}", file=sys.stderr)
                break
            time.sleep(0.03)
        # The other kinds of object follow the first, so they are read only once.
        return state | self.dialect.read(self.watches[1:], self.names)
