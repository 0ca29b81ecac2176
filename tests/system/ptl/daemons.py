"""Starts, stops and signals Pawl's daemons where a test means OpenPBS's."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from typing import ClassVar

from common import EXEC, HEAD, HOME, PAWL, Unmappable, log, note, patch, qmgr, read, sh


def lock_of(host):
    return f"{HOME}/nodes/{host}/mom_priv/mom.lock" if host else f"{HOME}/server_priv/server.lock"


def pid_of(host):
    """Of a host's agent or, for None, of the server."""
    try:
        pid = int(read(lock_of(host)).split()[0])
        return pid if "pawl" in read(f"/proc/{pid}/cmdline") else None
    except (OSError, IndexError, ValueError):
        return None


def stop(host):
    if pid := pid_of(host):
        os.kill(pid, signal.SIGTERM)
    while pid_of(host):
        time.sleep(0.05)


def start(host):
    if not pid_of(host):
        time.sleep(0.1)
        part = ("agent", host) if host else ("server",)
        was_deleted = host and pid_of(None) and sh("pbsnodes", "-v", host).returncode
        # A daemon closes its standard error once it is up.
        subprocess.run(
            ["setsid", "-f", PAWL, *part, "--home", HOME],
            check=False,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        if was_deleted:  # An agent beside the server makes its node as it starts, and the test is about to.
            qmgr(f"delete node {host}", check=False)


class Policy:
    """Stands for one scheduler's daemon: its files go through `pawl import` whenever it would have read them."""

    by_name: ClassVar = {}

    def __init__(self, name):
        self.name, self.folder = name, f"{HOME}/sched_priv"
        self.is_up, self.was_scheduling, self.imported = name == "default", False, set()

    @classmethod
    def of(cls, scheduler=None):
        name = getattr(scheduler, "sc_name", "default")
        policy = cls.by_name.setdefault(name, cls(name))
        if name != "default":
            policy.folder = scheduler.attributes.get("sched_priv", f"{HOME}/sched_priv_{name}")
        return policy

    def is_scheduling(self):
        return "scheduling = True" in qmgr(f"list sched {self.name} scheduling").stdout

    def set_scheduling(self, is_on):
        qmgr(f"set sched {self.name} scheduling = {is_on}")

    def load(self):
        note("sched_config")
        for attribute in self.imported:
            qmgr(f"unset {attribute}", check=False)
        done = sh("pawl", "import", "--yes", "--json", "--sched", self.name, self.folder)
        if done.returncode:
            note("import-refused")
            return False
        for item in json.loads(done.stdout)["settings"]:
            fate = item.get("fate", item)
            self.imported |= {found[1] for line in fate["qmgr"] if (found := re.match(r"set (.*?) \+?=", line))}
            if "unsupported" in fate["verdict"].lower():
                note("unsupported:" + re.split(r"[:\s]", item["setting"])[0])
        return True

    def stop(self):
        if self.is_up and pid_of(None):
            note("sched-stopped")
            self.was_scheduling = self.is_scheduling()
            self.set_scheduling(False)
        self.is_up = False

    def start(self):
        if pid_of(None):
            self.load()
            if not self.is_up and self.was_scheduling:
                self.set_scheduling(True)
        self.is_up = True


def patch_further_schedulers(lib):
    """PTL looks for their folders in attributes that Pawl shows only if they were set. What it lists stays as it is."""

    @patch(lib.Scheduler)
    def __init__(old, self, *a, **k):
        if k.get("id", "default") != "default":
            k["sched_priv"] = k.get("sched_priv") or f"{HOME}/sched_priv_{k['id']}"
        old(self, *a, **k)

    @patch(lib.Server)
    def update_attributes(old, self, *a, **k):
        old(self, *a, **k)
        for name, scheduler in self.schedulers.items():
            if name != "default":
                scheduler.attributes.setdefault("sched_priv", f"{HOME}/sched_priv_{name}")
                scheduler.attributes.setdefault("sched_log", f"{HOME}/sched_logs_{name}")

    @patch(lib.Scheduler)
    def start(old, self, *a, **k):
        if self.sc_name == "default":
            return old(self, *a, **k)
        note("further-sched")
        has_folders = all(os.path.isdir(self.attributes[key]) for key in ("sched_priv", "sched_log"))
        if has_folders:
            Policy.of(self).start()
        return {"rc": int(not has_folders), "out": [], "err": []}

    @patch(lib.Scheduler)
    def stop(old, self, *a, **k):
        if self.sc_name == "default":
            return old(self, *a, **k)
        Policy.of(self).stop()
        return True


def patch_process_lists():
    """All the hosts share one table of processes, so a host's list must leave out the jobs of the others."""
    from ptl.utils.pbs_procutils import ProcUtils

    def is_elsewhere(process, host):
        try:
            with open(f"/proc/{process.pid}/environ", errors="replace") as variables:
                node = re.search(r"(?:^|\0)PAWL_NODE=([^\0]*)", variables.read())
        except OSError:
            return False
        return bool(node) and node[1] != host

    @patch(ProcUtils)
    def get_proc_info(old, self, hostname=None, *a, **k):
        old(self, hostname, *a, **k)
        for name, found in list(self.processes.items()) if hostname else []:
            found[:] = [process for process in found if not is_elsewhere(process, hostname)]
            if not found:
                del self.processes[name]
        return self.processes


def patch_daemons(lib, hosts):
    fine = {"rc": 0, "out": [], "err": []}
    patch_further_schedulers(lib)
    patch_process_lists()

    def host_of(daemon):
        return daemon.shortname if isinstance(daemon, lib.MoM) else None

    @patch(lib.PBSInitServices)
    def _unix_initd(_, self, hostname, op, conf_file, init_script, daemon):
        if conf_file not in (None, "/etc/pbs.conf"):
            raise Unmappable("a second daemon on one host, by a pbs.conf of its own")
        parts = [None] * (daemon in ("all", "server") and hostname == HEAD)
        parts += [hostname] * (daemon in ("all", "mom") and hostname in hosts)
        note(f"{op}-{daemon}")
        if op in ("stop", "restart"):
            if daemon == "sched":
                Policy.of().stop()
            for part in parts:
                stop(part)
        if op in ("start", "restart"):
            for part in parts:
                start(part)
            if daemon == "sched":
                Policy.of().start()
        return fine

    @patch(lib.PBSService)
    def _get_pid(_, self):
        pid = pid_of(host_of(self))
        return str(pid) if pid and (not isinstance(self, lib.Scheduler) or Policy.of(self).is_up) else None

    @patch(lib.PBSService)
    def _all_instance_pids(_, self):
        return [pid] if (pid := self._get_pid()) else None

    @patch(lib.PBSService)
    def _signal(old, self, sig, procname=None):
        if isinstance(self, lib.Scheduler):
            Policy.of(self).load() if "HUP" in sig else Policy.of(self).stop()
        elif not isinstance(self, lib.Comm):
            note(f"signal{sig}-{'mom' if host_of(self) else 'server'}")
            return old(self, sig)
        return fine

    @patch(lib.PBSService)
    def _start(_, self, inst=None, args=None, cmd_map=None, launcher=None):
        note("start-with:" + "".join(args or []))
        Policy.of(self).start() if isinstance(self, lib.Scheduler) else start(host_of(self))
        return True

    @patch(lib.Server, lib.MoM, lib.Scheduler, lib.Comm)
    def isUp(old, self, max_attempts=None):
        return bool(self._get_pid()) and old(self, 3)

    @patch(lib.Scheduler)
    def apply_config(old, self, config=None, validate=True, path=None):
        old(self, config, False, path)
        if validate and not Policy.of(self).load():
            raise lib.PbsSchedConfigError(rc=1, rv=False, msg="pawl import refused the file")
        return True

    @patch(lib.Scheduler)
    def run_scheduling_cycle(_, self):
        policy = Policy.of(self)
        was_on = policy.is_scheduling()
        policy.set_scheduling(True)
        time.sleep(0.3)
        if not was_on:
            policy.set_scheduling(False)

    @patch(lib.Scheduler)
    def cycles(_, self, *a, **k):
        raise Unmappable("reads the order of a cycle from the scheduler's log")

    @patch(lib.Scheduler)
    def job_formula(_, self, *a, **k):
        raise Unmappable("reads a formula's value from the scheduler's log")

    @patch(lib.MoM)
    def is_proc_suspended(old, self, pid=None):
        group = re.search(r":freezer:(.*)", read(f"/proc/{pid}/cgroup"))
        return (
            group and "FROZEN" in sh("cat", f"/sys/fs/cgroup/freezer{group[1]}/freezer.state").stdout or old(self, pid)
        )

    @patch(lib.MoM)
    def __init__(old, self, *a, **k):
        old(self, *a, **k)
        if self.shortname in hosts[1:]:
            self.pbs_conf = {**self.pbs_conf, "PBS_HOME": f"{HOME}/nodes/{self.shortname}"}

    @patch(lib.DshUtils)
    def run_cmd(old, self, hosts=None, cmd=None, *a, **k):
        if isinstance(cmd, list) and cmd[0].endswith("/pbs_mom") and cmd[1:2] == ["-s"]:
            cmd = [*cmd, "-H", hosts]  # All the hosts are agents of one home.
        if k.get("runas") is None and not a:
            k["sudo"] = False  # This is root already.
        done = old(self, hosts, cmd, *a, **k)
        if done["rc"] and done["err"] and EXEC in str(cmd):
            log.info("adapter: exit %s: %s", done["rc"], done["err"])
        return done

    lib.MoM.is_cray = lib.MoM.is_cpuset_mom = lambda self: False
    lib.DshUtils.is_localhost = lambda self, host=None: True
    lib.DshUtils.which = lambda self, hostname=None, exe=None, **k: shutil.which(os.path.basename(exe)) or exe
    lib.DshUtils.get_platform = lambda self, *a, **k: "linux"
