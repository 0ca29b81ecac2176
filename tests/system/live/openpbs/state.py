"""Reads the state of a cluster from its long listings, as root."""

import re

import shell
from model import State
from normalise import Names, unfold

# For each kind of object, its listing and the line that opens an object there.
LISTINGS = {
    "job": ("qstat -x -t -f", r"Job Id: (\S+)"),
    "node": ("pbsnodes -av", r"(\S+)"),
    "queue": ("qstat -Q -f", r"Queue: (\S+)"),
    "reservation": ("pbs_rstat -f", r"Resv ID: (\S+)"),
}
# These depend on timing, or on the machine.
NOISE = r"resources_used\.\w+|mtime|eligible_time|estimated\.\w+|last_state_change_time|last_used_time|pcpus"
# Only whether these are set.
PRESENCE = r"session_id|jobdir"
# OpenPBS says why a job waits only after a cycle, and most scenarios have none.
WAITING = r"Not Running: |Can Never Run: "


def read(kinds: list[str], names: Names) -> State:
    state = {}
    for kind in kinds:
        command, opening = LISTINGS[kind]
        result = shell.run(command.split())
        if result.returncode != 0:
            raise ConnectionError(f"{command}: {result.stderr.strip()}")
        name = ""
        for line in names.hide(unfold(result.stdout)).splitlines():
            attribute, is_set, value = line.strip().partition(" = ")
            if found := re.fullmatch(opening, line):
                name = f"{kind} {found[1]}"
            elif is_set and not re.fullmatch(NOISE, attribute) and not re.match(WAITING, value):
                state[f"{name} {attribute}"] = steady(attribute, value)
    return state | places(state)


def places(state: State) -> State:
    """Only the order of the ranks has a meaning."""
    ranks = {key: int(value) for key, value in state.items() if key.endswith(" queue_rank")}
    order = sorted(set(ranks.values()))
    return {key: str(order.index(rank)) for key, rank in ranks.items()}


def steady(attribute: str, value: str) -> str:
    if re.fullmatch(PRESENCE, attribute):
        return "SET"
    if attribute == "Submit_arguments":
        return " ".join(value.split())
    if attribute == "Variable_List":
        # The PATH leads to each system's own commands.
        return ",".join(sorted(each for each in value.split(",") if not each.startswith("PBS_O_PATH=")))
    return value


def is_settled(state: State) -> bool:
    for key, value in state.items():
        name, _, attribute = key.rpartition(" ")
        if attribute == "job_state" and (value in "ET" or (value == "R" and f"{name} session_id" not in state)):
            return False
        if attribute == "reserve_state" and re.search("UNCONFIRMED|BEING|DELETING|TIME_TO_RUN", value):
            return False
    return True


def quiet(text: str) -> str:
    """A command's output without the noise."""
    text = re.sub(rf"(?m)^ *(?:{NOISE}|Variable_List|queue_rank) = .*\n", "", text)
    text = re.sub(rf"(?m)^ *comment = (?:{WAITING}).*\n", "", text)
    text = re.sub(rf"(?m)^   (?:{WAITING}).*", "    -- ", text)
    text = re.sub(rf"(?m)^( *(?:{PRESENCE}) = ).*", r"\1SET", text)
    # In the rows of jobs: the time used, and the session.
    text = re.sub(r"(?m)^(<J.*) (?:0|00:00:\d\d) ([A-Z] )", r"\1 TIME \2", text)
    text = re.sub(r"(?m)^(<J.* [A-Z]) (?:--|00:00(?::\d\d)?)(?= |$)", r"\1 TIME", text)
    return re.sub(r"(?m)^(<J\S+ \S+ \S+ \S+) \d+ ", r"\1 SESSION ", text)
