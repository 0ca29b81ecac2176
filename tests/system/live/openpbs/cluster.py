"""Keeps a cluster empty between scenarios, with scheduling off so that a job changes only when a command says so."""

import re
import time

import shell
from model import Scenario
from normalise import Names

from .state import read


def qmgr(directive: str) -> str:
    return shell.run(["qmgr", "-c", directive]).stdout


class Cluster:
    def __init__(self) -> None:
        qmgr("set server scheduling=false,job_history_enable=true,flatuid=true,mailer=/bin/true")
        self.nodes = read(["node"], Names())

    def reset(self, scenario: Scenario) -> None:
        deadline = time.monotonic() + 6 * shell.PATIENCE
        while not self.is_reset(scenario):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the cluster cannot be emptied after {scenario}")

    def is_reset(self, scenario: Scenario) -> bool:
        """Takes one step towards the empty cluster, if any is left."""
        lines = " ".join(step.line for step in scenario.setup + scenario.steps)
        if "scheduling=true" in lines:
            qmgr("set server scheduling=false")
        jobs = shell.run(["qselect", "-x"])
        if jobs.stdout:
            shell.run(["qdel", "-x", "-W", "force", *jobs.stdout.split()])
        if jobs.stdout or jobs.returncode != 0:
            return False
        if "pbs_rsub" in lines and (names := re.findall(r"Resv ID: *(\S+)", shell.run(["pbs_rstat", "-B"]).stdout)):
            shell.run(["pbs_rdel", *names])
            return False
        if "node" in scenario.watches and not self.are_nodes_reset():
            return False
        if "create queue" in lines and (names := set(re.findall(r"(?m)^Queue: (\S+)", queues())) - {"workq"}):
            qmgr(f"delete queue {','.join(sorted(names))}")
            return False
        return True

    def are_nodes_reset(self) -> bool:
        nodes = read(["node"], Names())
        keys = [key for key in self.nodes | nodes if self.nodes.get(key) != nodes.get(key)]
        keys = [key for key in keys if not re.search(r" (resources_assigned\.\w+|license)$", key)]
        for key in keys:
            _, node, attribute = key.split()
            if attribute == "state":
                qmgr(f"set node {node} state=free")
            elif key in self.nodes:
                qmgr(f"set node {node} {attribute}={self.nodes[key]}")
            else:
                qmgr(f"unset node {node} {attribute}")
        return not keys


def queues() -> str:
    return shell.run(["qstat", "-Q", "-f"]).stdout
