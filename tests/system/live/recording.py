"""A recording: gzipped JSON, a line for each scenario. It has the commands, so the generator may change."""

import gzip
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from model import Outcome, Played, Scenario, Step


def write(path: Path, recording: Iterable[Played]) -> None:
    text = "".join(json.dumps(asdict(played), separators=(",", ":")) + "\n" for played in recording)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def read(path: Path) -> list[Played]:
    return [parse(json.loads(line)) for line in gzip.decompress(path.read_bytes()).splitlines()]


def parse(played: dict) -> Played:
    scenario = played["scenario"]
    setup = [Step(**step) for step in scenario["setup"]]
    steps = [Step(**step) for step in scenario["steps"]]
    outcomes = [Outcome(**outcome) for outcome in played["outcomes"]]
    return Played(Scenario(scenario["watches"], setup, steps), played["start"], outcomes, played["failure"])
