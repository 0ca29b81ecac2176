import os
import subprocess

from dask.distributed import Client
from dask_jobqueue import PBSCluster
from waiting import until

local = {"host": "127.0.0.1", "dashboard_address": None}
common = {"cores": 1, "memory": "900MB", "walltime": "00:05:00", "log_directory": "logs", "nanny": False}

with PBSCluster(n_workers=2, scheduler_options=local, **common) as cluster, Client(cluster) as client:
    client.wait_for_workers(2)
    print(sum(client.gather(client.map(lambda number: number**2, range(10)))))
    print(sorted(client.run(lambda: os.environ["PBS_JOBID"]).values()))

with PBSCluster(n_workers=1, scheduler_options=local, job_script_prologue=["exit 3"], **common):
    until(lambda: b"failed (3)" in subprocess.check_output(["pawl", "history"]))
