"""Prints the findings of a comparison."""

from collections import Counter

from compare import Finding, Verdict

# By "RECORDING:SCENARIO:STEP".
Findings = dict[str, Finding]
BEHAVIOUR = (Verdict.STATE, Verdict.STATUS)


def show(findings: Findings, verdicts: tuple[Verdict, ...]) -> None:
    """The commands with those verdicts, the gravest first, and like beside like."""
    for verdict in verdicts:
        chosen = [(place, finding) for place, finding in findings.items() if finding.verdict == verdict]
        for place, finding in sorted(chosen, key=lambda pair: pair[1].step.line):
            print(f"{verdict.name.lower()} {place} {finding.step}")
            for detail in finding.details:
                print(f"    {detail}")


def summarise(findings: Findings) -> None:
    counts = Counter(finding.verdict for finding in findings.values())
    for verdict in Verdict:
        print(f"{counts[verdict]:6} {verdict.value}")
    judged = len(findings) - counts[Verdict.LISTED] - counts[Verdict.UNJUDGED]
    behaviour = sum(counts[verdict] for verdict in BEHAVIOUR)
    print(f"Of {judged} commands, {behaviour / judged:.1%} differ in state or exit status,", end=" ")
    print(f"and {counts[Verdict.TEXT] / judged:.1%} more in text.")
