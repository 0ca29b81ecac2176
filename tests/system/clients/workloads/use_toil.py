import os
import sys
import time

from toil.common import Toil
from toil.exceptions import FailedJobsException
from toil.job import Job

SMALL = {"cores": 1, "memory": "900M", "disk": "1M"}


def square(number):
    return number**2, os.environ["PBS_JOBID"].endswith(".head")


def fail():
    os._exit(3)


def linger():
    time.sleep(300)


if __name__ == "__main__":
    options = Job.Runner.getDefaultArgumentParser().parse_args(sys.argv[2:])
    work = {"square": [square, 7], "fail": [fail], "linger": [linger]}[sys.argv[1]]
    try:
        with Toil(options) as toil:
            print(toil.start(Job.wrapFn(*work, **SMALL)))
    except FailedJobsException:
        print("failed")
