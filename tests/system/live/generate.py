"""Turns a seed into scenarios."""

import random
import re
from collections.abc import Iterator
from types import ModuleType

from model import Family, Scenario, Step, Target

CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")


def scenarios(dialect: ModuleType, seed: int, commands: int) -> Iterator[Scenario]:
    chance = random.Random(seed)
    weights = [family.weight for family in dialect.FAMILIES]
    while commands > 0:
        [family] = chance.choices(dialect.FAMILIES, weights)
        target = chance.choice(family.targets)
        drawn = (step(dialect, chance, family, target) for _ in range(min(family.steps, commands)))
        steps = [each for each in drawn if not re.search(dialect.FATAL, str(each))]
        commands -= len(steps)
        yield Scenario(list(family.watches), list(target.setup), steps)


def step(dialect: ModuleType, chance: random.Random, family: Family, target: Target) -> Step:
    # A command with many forms is drawn more often, but does not crowd out the others.
    [forms] = chance.choices(family.commands, [len(forms) ** 0.5 for forms in family.commands])
    line = chance.choice(forms).replace("{}", chance.choice(target.names))
    while CHOICE.search(line):
        line = CHOICE.sub(lambda choice: chance.choice(choice[1].split("|")), line)
    return Step(
        chance.choice(family.users),
        line.strip(),
        target.kind,
        stops=target.runs if re.search(dialect.STOPS, line) else "",
        resumes=target.runs if re.search(dialect.RESUMES, line) else "",
    )
