"""Runs one PTL test against a new Pawl cluster, and prints its verdict."""

import importlib
import inspect
import logging
import os
import re
import signal
import sys
import time
import traceback
import unittest

from checks import patch_checks
from common import CAP, HEAD, HOME, HOSTS, NOTES, SRC, Unmappable, log, sh
from daemons import patch_daemons, pid_of
from machine import load_framework, make_cluster, make_machine


class TooLong(BaseException):
    pass


def patch_suite(lib, suite, hosts):
    def set_up_class(cls):
        cls.conf, cls.use_cur_setup, cls._testMethodName = {"moms": ":".join(hosts)}, False, "setUpClass"
        for step in cls.init_servers, cls.init_schedulers, cls.init_moms, cls.init_comms:
            step()
        cls.server.ctime -= 1
        cls.server.update_special_attr(lib.SERVER, id=HEAD)
        cls.server.update_special_attr(lib.SCHED)
        cls.server.update_special_attr(lib.NODE, id=hosts[0])

    suite.PBSTestSuite.setUpClass = classmethod(set_up_class)
    suite.PBSTestSuite.setUp = suite.PBSTestSuite.tearDown = lambda self: None
    suite.PBSTestSuite.is_server_licensed = classmethod(lambda cls, server: True)
    lib.PtlConfig()


def run(name):
    file, group, test = re.split("[:.]", name)
    load_framework()
    make_machine()
    from ptl.lib import pbs_testlib as lib
    from ptl.utils import pbs_testsuite as suite

    place = "tests.functional." if os.path.exists(f"{SRC}/test/tests/functional/{file}.py") else "tests."
    case = getattr(importlib.import_module(place + file), group)(test)
    method = getattr(case, test)
    for item in case, method:
        if getattr(item, "__unittest_skip__", False):
            raise unittest.SkipTest("skipped upstream")
    case.requirements = needs = {**suite.default_requirements}
    for item in case, method:
        needs |= getattr(item, suite.REQUIREMENTS_KEY, {})
    if needs["num_servers"] > 1 or needs["num_comms"] > 1 or needs["no_comm_on_server"]:
        raise Unmappable("needs several servers or pbs_comm daemons")
    asked = re.findall(r"len\(self\.moms\) (?:!=|<) (\d)", inspect.getsource(case.setUp) + inspect.getsource(method))
    hosts = HOSTS[needs["no_mom_on_server"] :][: max([needs["num_moms"], *map(int, asked)])]
    make_cluster(hosts)
    patch_daemons(lib, hosts)
    patch_checks(lib)
    patch_suite(lib, suite, hosts)
    case.setUpClass()
    log.info("adapter: the test starts")
    signal.alarm(CAP)
    case.setUp()
    method()


def show_cluster():
    if pid_of(None):
        for command in "qstat -ft", "qstat -Hft", "pbsnodes -av", "pbs_rstat -f", "qmgr -c 'p s'":
            print("====", command, "\n" + sh("timeout", "3", "sh", "-c", command).stdout[:9000])
    print(
        sh(
            "sh", "-c", f"tail -n 40 {HOME}/server_logs/* {HOME}/server_priv/accounting/* {HOME}/nodes/*/mom_logs/*"
        ).stdout[:30000]
    )


def main(name):
    def ring(*_):
        raise TooLong

    logging.basicConfig(level=19, stream=sys.stdout, format="%(asctime)s %(message).1500s", datefmt="%M:%S")
    signal.signal(signal.SIGALRM, ring)
    began, verdict, why = time.time(), "pass", ""
    try:
        run(name)
    except unittest.SkipTest as skip:
        verdict, why = "skip", str(skip)
    except (Exception, SystemExit, TooLong, Unmappable) as error:  # noqa: BLE001 - any error is a verdict
        signal.alarm(0)
        traceback.print_exc(file=sys.stdout, limit=12)
        frames = traceback.extract_tb(error.__traceback__)
        inside = [frame for frame in frames if "/test/tests/" in frame.filename and frame.name != "<module>"]
        verdict = "timeout" if isinstance(error, TooLong) else "fail"
        if isinstance(error, Unmappable) or not inside:
            verdict = "harness"
        why = f"{inside[-1].name}:{inside[-1].lineno} " * bool(inside) if inside else ""
        why += f"{type(error).__name__}: {getattr(error, 'msg', None) or error}"
    signal.alarm(0)
    seconds = time.time() - began
    if verdict not in ("pass", "skip"):
        show_cluster()
    print(
        f"\nVERDICT\t{verdict}\t{name}\t{seconds:.0f}\t{','.join(NOTES) or '-'}\t{' '.join(why.split())[:400]}",
        flush=True,
    )
    os._exit(0)


main(sys.argv[1])
