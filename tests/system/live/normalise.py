"""Takes out of output and state whatever two runs on one system would not share."""

import re
import time

# Commands name times in a coming year, so that a recording never expires. OpenPBS repeats reservations for three years.
YEAR = "<YEAR>"
REAL_YEAR = str(time.gmtime().tm_year + 2)
DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
MONTH_AND_DAY = r"[A-Z][a-z]{2} +\d+"
CLOCK = [
    (rf"{DAY} ({MONTH_AND_DAY}(?: [\d:]{{8}})?) {REAL_YEAR}", rf"\1 {YEAR}"),
    (rf"\b{REAL_YEAR}(?=\d{{8}}\b)", YEAR),
    (rf"{DAY} ({MONTH_AND_DAY} \d\d:\d\d)(?!:)", r"\1"),
    (rf"{DAY} {MONTH_AND_DAY} (?:[\d:]{{8}} \d{{4}}|at [\d:]{{5}})|(?:Today|{DAY}) \d\d:\d\d", "DATE"),
    (r"\b[12]\d{9}\b", "SECONDS"),
]
JOB = re.compile(r"(?<![\w.<])(\d{1,6})(?=\.head|\[)|(?<=\.[oe])(\d{1,6})\b")
RESERVATION = re.compile(r"\b[RSM]\d{1,6}\b(?!>)")
NAME = re.compile(r"<[JRSM]\d+>")


class Names:
    """The jobs and reservations of one scenario, in the order in which they were first seen."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def name(self, letter: str, real: str) -> str:
        if real not in self.names:
            count = sum(name[1] == letter for name in self.names.values())
            self.names[real] = f"<{letter}{count + 1}>"
        return self.names[real]

    def hide(self, text: str) -> str:
        text = RESERVATION.sub(lambda found: self.name(found[0][0], found[0]), text)
        text = JOB.sub(lambda found: self.name("J", found[0]), text)
        for pattern, word in CLOCK:
            text = re.sub(pattern, word, text)
        return text

    def hide_last_words(self, text: str) -> str:
        """For text whose lines may end with a job's bare number."""
        return re.sub(r"(?m)(?<=[ ,])\d+(?=(,\d+)* *$)", lambda found: self.names.get(found[0], found[0]), text)

    def reveal(self, word: str) -> str:
        real = {name: real for real, name in self.names.items()}
        return NAME.sub(lambda found: real[found[0]], word.replace(YEAR, REAL_YEAR))


def unfold(text: str) -> str:
    return text.replace("\n\t", "")


def squeeze(text: str) -> str:
    """The padding of a row depends on the width of the numbers that were hidden in it."""
    return "\n".join(re.sub(r"(?<=\S) +", " ", line) if NAME.search(line) else line for line in text.split("\n"))


def without_usage(text: str) -> str:
    """Each system lists its own options."""
    return re.sub(r"(?ims)^\s*usage:.*", "usage\n", text)
