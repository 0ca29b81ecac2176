"""Starts, stops and signals Pawl's daemons where a test means OpenPBS's."""

import json
import os
import re
import shutil
import signal
import subprocess
import time

from common import HEAD, HOME, PAWL, Unmappable, note, patch, qmgr, read, sh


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
        # A daemon closes its standard error once it is up.
        subprocess.run(
            ["setsid", "-f", PAWL, *part, "--home", HOME],
            check=False,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )


class Policy:
    """Stands for the scheduler's daemon: its files go through `pawl import` whenever it would have read them."""

    is_up, was_scheduling, imported = True, False, set()

    @classmethod
    def load(cls):
        note("sched_config")
        for attribute in cls.imported:
            qmgr(f"unset {attribute}", check=False)
        done = sh("pawl", "import", "--yes", "--json", f"{HOME}/sched_priv")
        if done.returncode:
            note("import-refused")
            return False
        for item in json.loads(done.stdout)["settings"]:
            fate = item.get("fate", item)
            cls.imported |= {" ".join(line.split()[1:3]) for line in fate["qmgr"]}
            if "unsupported" in fate["verdict"].lower():
                note("unsupported:" + re.split(r"[:\s]", item["setting"])[0])
        return True

    @classmethod
    def stop(cls):
        if cls.is_up and pid_of(None):
            note("sched-stopped")
            cls.was_scheduling = "scheduling = True" in qmgr("list server scheduling").stdout
            qmgr("set server scheduling = false")
        cls.is_up = False

    @classmethod
    def start(cls):
        if pid_of(None):
            cls.load()
            if not cls.is_up and cls.was_scheduling:
                qmgr("set server scheduling = true")
        cls.is_up = True


def patch_daemons(lib, hosts):
    fine = {"rc": 0, "out": [], "err": []}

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
                Policy.stop()
            for part in parts:
                stop(part)
        if op in ("start", "restart"):
            for part in parts:
                start(part)
            if daemon == "sched":
                Policy.start()
        return fine

    @patch(lib.PBSService)
    def _get_pid(_, self):
        pid = pid_of(host_of(self))
        return str(pid) if pid and (Policy.is_up or not isinstance(self, lib.Scheduler)) else None

    @patch(lib.PBSService)
    def _all_instance_pids(_, self):
        return [pid] if (pid := self._get_pid()) else None

    @patch(lib.PBSService)
    def _signal(old, self, sig, procname=None):
        if isinstance(self, lib.Scheduler):
            Policy.load() if "HUP" in sig else Policy.stop()
        elif not isinstance(self, lib.Comm):
            note(f"signal{sig}-{'mom' if host_of(self) else 'server'}")
            return old(self, sig)
        return fine

    @patch(lib.PBSService)
    def _start(_, self, inst=None, args=None, cmd_map=None, launcher=None):
        note("start-with:" + "".join(args or []))
        Policy.start() if isinstance(self, lib.Scheduler) else start(host_of(self))
        return True

    @patch(lib.Server, lib.MoM, lib.Scheduler, lib.Comm)
    def isUp(old, self, max_attempts=None):
        return bool(self._get_pid()) and old(self, 3)

    @patch(lib.Scheduler)
    def apply_config(old, self, config=None, validate=True, path=None):
        old(self, config, False, path)
        if validate and not Policy.load():
            raise lib.PbsSchedConfigError(rc=1, rv=False, msg="pawl import refused the file")
        return True

    @patch(lib.Scheduler)
    def run_scheduling_cycle(_, self):
        was_off = "scheduling = False" in qmgr("list server scheduling").stdout
        qmgr("set server scheduling = true")
        time.sleep(0.3)
        if was_off:
            qmgr("set server scheduling = false")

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

    lib.MoM.is_cray = lib.MoM.is_cpuset_mom = lambda self: False
    lib.DshUtils.is_localhost = lambda self, host=None: True
    lib.DshUtils.which = lambda self, hostname=None, exe=None, **k: shutil.which(os.path.basename(exe)) or exe
    lib.DshUtils.get_platform = lambda self, *a, **k: "linux"
