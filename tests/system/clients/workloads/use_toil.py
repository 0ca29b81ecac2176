import os
import sys
import time

from toil.common import Toil
from toil.exceptions import FailedJobsException
from toil.job import Job

SMALL = dict(cores=1, memory="900M", disk="1M")


def square(number):
    return number**2, os.environ["PBS_JOBID"].endswith(".head")


def fail():
    os._exit(3)


def linger():
    time.sleep(300)


if __name__ == "__main__":
    options = Job.Runner.getDefaultArgumentParser().parse_args(sys.argv[2:])
    root = {"square": Job.wrapFn(square, 7, **SMALL), "fail": Job.wrapFn(fail, **SMALL), "linger": Job.wrapFn(linger, **SMALL)}
    try:
        with Toil(options) as toil:
            print(toil.start(root[sys.argv[1]]))
    except FailedJobsException:
        print("failed")
