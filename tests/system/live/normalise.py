"""Takes out of output and state whatever two runs on one system would not share."""

import re

# Commands name only times in this year. Any other time comes from the clock.
YEAR = 2037
DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
CLOCK = [
    (rf"{DAY} [A-Z][a-z]{{2}} +\d+ [\d:]{{8}} (?!{YEAR})\d{{4}}", "DATE"),
    (rf"{DAY} [A-Z][a-z]{{2}} +\d+ at [\d:]{{5}}", "DATE"),
    (rf"(?:Today|{DAY}) \d\d:\d\d", "DATE"),
    (r"\b1[789]\d{8}\b|\b20\d{8}\b", "SECONDS"),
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
        return NAME.sub(lambda found: real[found[0]], word)


def unfold(text: str) -> str:
    return text.replace("\n\t", "")


def squeeze(text: str) -> str:
    """The padding of a row depends on the width of the numbers that were hidden in it."""
    return "\n".join(re.sub(r"(?<=\S) +", " ", line) if NAME.search(line) else line for line in text.split("\n"))


def without_usage(text: str) -> str:
    """Each system lists its own options."""
    return re.sub(r"(?ims)^\s*usage:.*", "usage\n", text)
