#!/usr/bin/python3 -B
"""Compares Pawl with an original on generated commands. See README.md."""

import argparse
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

import recording
import report
from compare import Verdict, judge
from generate import scenarios
from play import play_all

COMPATIBILITY = Path(__file__).resolve().parents[3] / "docs/compatibility.md"


def record(dialect: ModuleType, options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    for seed in options.seeds:
        played = list(play_all(dialect, scenarios(dialect, seed, options.commands)))
        recording.write(options.folder / f"{seed}.jsonl.gz", played)
        for number, each in enumerate(played):
            if each.failure:
                print(f"{seed}:{number} was cut short: {each.failure}", file=sys.stderr)


def replay(dialect: ModuleType, options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    for path in options.recordings:
        originals = recording.read(path)
        # A command that the original did not survive has nothing to be compared with.
        for played in originals:
            del played.scenario.steps[len(played.outcomes) :]
        recording.write(options.folder / path.name, play_all(dialect, (played.scenario for played in originals)))


def compare(dialect: ModuleType, options: argparse.Namespace) -> None:
    documented = COMPATIBILITY.read_text()
    for rule in dialect.LISTED:
        if f"\n| {rule.topic} |" not in documented:
            sys.exit(f"{COMPATIBILITY} has no row for {rule.topic}")
    findings = {}
    for path in options.recordings:
        pairs = zip(recording.read(path), recording.read(options.folder / path.name), strict=True)
        for number, (original, replayed) in enumerate(pairs):
            for index, finding in enumerate(judge(original, replayed, dialect.LISTED)):
                findings[f"{path.name.split('.')[0]}:{number}:{index}"] = finding
    if options.known:
        known = {line.split()[0] for line in options.known.read_text().splitlines() if not line.startswith("#")}
        new = {place: finding for place, finding in findings.items() if place.rpartition(":")[0] not in known}
        report.show(new, report.BEHAVIOUR)
        sys.exit(any(finding.verdict in report.BEHAVIOUR for finding in new.values()))
    report.show(findings, (*report.BEHAVIOUR, Verdict.TEXT))
    report.summarise(findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(required=True)
    verb = verbs.add_parser("record", help="play seeds on the cluster at hand, and write FOLDER/SEED.jsonl.gz")
    verb.add_argument("--commands", type=int, default=400, help="for each seed")
    verb.add_argument("folder", type=Path)
    verb.add_argument("seeds", type=int, nargs="+")
    verb.set_defaults(act=record)
    verb = verbs.add_parser("replay", help="play recordings on the cluster at hand, and write the replays to FOLDER")
    verb.add_argument("folder", type=Path)
    verb.add_argument("recordings", type=Path, nargs="+")
    verb.set_defaults(act=replay)
    verb = verbs.add_parser("compare", help="compare recordings with their replays in FOLDER")
    verb.add_argument("--known", type=Path, help="fail if state or status differs in a scenario that it does not name")
    verb.add_argument("folder", type=Path)
    verb.add_argument("recordings", type=Path, nargs="+")
    verb.set_defaults(act=compare)
    options = parser.parse_args()
    options.act(importlib.import_module(os.environ.get("PBS_DIALECT", "openpbs")), options)


if __name__ == "__main__":
    main()
