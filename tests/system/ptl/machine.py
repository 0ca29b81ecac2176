"""Loads PTL without its installer, and makes the accounts and the cluster that it expects."""

import collections
import collections.abc
import os
import shutil
import sys
import types
import unittest

from common import EXEC, HEAD, HOME, HOSTS, PAWL, SRC, qmgr, read, sh, write


def module(name, **members):
    made = sys.modules[name] = types.ModuleType(name)
    vars(made).update(members)
    return made


def load_framework():
    collections.Callable = collections.abc.Callable
    module("ptl", __path__=[f"{SRC}/test/fw/ptl"], __version__="23.06.06")
    module("nose", __path__=[])
    module("nose.plugins", __path__=[])
    module("nose.plugins.skip", SkipTest=unittest.SkipTest)
    module("pkg_resources")
    sys.modules["psycopg2"] = None
    module("ptl.utils.plugins.ptl_test_tags", tags=lambda *a, **k: lambda item: item)
    sys.path.insert(0, f"{SRC}/test")


def make_machine():
    from ptl.utils import pbs_testusers as accounts

    people = {user.name: user for user in accounts.PBS_ALL_USERS if user.name != "root"}
    groups = {group.name: group for group in accounts.PBS_GROUPS}
    for path in "/etc/passwd", "/etc/group":
        kept = [line for line in read(path).splitlines(keepends=True) if line.split(":")[0] not in {**people, **groups}]
        write(path, "".join(line for line in kept if not 900 <= int(line.split(":")[2]) < 65000))
    for name, group in groups.items():
        write("/etc/group", f"{name}:x:{group.gid}:{','.join(user.name for user in group.users)}\n", "a")
    for name, user in people.items():
        user.home, user.gid, user.shell = f"/home/{name}", user.groups[0].gid, "/bin/bash"
        write("/etc/passwd", f"{name}:x:{user.uid}:{user.gid}::{user.home}:/bin/bash\n", "a")
        write("/etc/shadow", f"{name}:*:19000:0:99999:7:::\n", "a")
        os.mkdir(user.home)
        os.chown(user.home, user.uid, user.gid)
    write("/etc/hosts", "127.0.0.1 localhost\n" + "".join(f"127.0.1.{n + 1} {host}\n" for n, host in enumerate(HOSTS)))
    write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
    write("/etc/sudoers", "Defaults !pam_session,!syslog,!fqdn,!use_pty\nroot ALL=(ALL:ALL) NOPASSWD:SETENV: ALL\n")
    shutil.rmtree("/etc/profile.d")
    os.mkdir("/etc/profile.d")
    write("/etc/profile.d/pbs.sh", f"PATH=$PATH:{EXEC}/bin\n")
    settings = {"PBS_SERVER": HEAD, "PBS_HOME": HOME, "PBS_EXEC": EXEC}
    settings |= {f"PBS_START_{part}": 1 for part in ("SERVER", "SCHED", "COMM", "MOM")}
    write("/etc/pbs.conf", "".join(f"{key}={value}\n" for key, value in settings.items()))


def make_cluster(hosts):
    sh(
        PAWL,
        "up",
        "--home",
        HOME,
        "--name",
        HEAD,
        "--detach",
        *(f"--node={h}:ncpus=2:mem=8gb" for h in hosts),
        check=True,
    )
    for folder in f"{EXEC}/bin", f"{EXEC}/etc", f"{HOME}/sched_priv", f"{HOME}/sched_logs":
        os.makedirs(folder)
    for name in os.listdir(f"{HOME}/bin"):
        os.symlink(f"{HOME}/bin/{name}", f"{EXEC}/bin/{name}")
    os.symlink("bin", f"{EXEC}/sbin")
    if not os.path.exists(f"{EXEC}/bin/pbs_python"):  # PTL's jobs that burn CPU name it as their shell.
        os.symlink("/usr/bin/python3", f"{EXEC}/bin/pbs_python")
    os.symlink("/bin/sleep", f"{EXEC}/bin/pbs_sleep")
    os.symlink(f"{HOME}/share", f"{EXEC}/share")
    os.makedirs(f"{EXEC}/lib/python")
    os.symlink(f"{HOME}/lib/python", f"{EXEC}/lib/python/altair")
    for folder in "mom_priv", "mom_logs":
        os.symlink(f"nodes/{hosts[0]}/{folder}", f"{HOME}/{folder}")
    for host in hosts:
        write(f"{HOME}/nodes/{host}/mom_priv/config", "", "a")
    files = {"sched_config": "", "holidays": "", "resource_group": "", "dedicated": "_time"}
    for name, ending in files.items():
        shutil.copy(f"{SRC}/src/scheduler/pbs_{name}", f"{EXEC}/etc")
        shutil.copy(f"{SRC}/src/scheduler/pbs_{name}", f"{HOME}/sched_priv/{name}{ending}")
    # What PTL sets up before each test. OpenPBS keeps no history unless told to.
    qmgr('set server managers = "root@*,pbsmgr@*", operators = "pbsoper@*", flatuid = true, acl_roots = root')
    qmgr("set server job_history_enable = false, node_fail_requeue = 310, default_chunk.ncpus = 1")
