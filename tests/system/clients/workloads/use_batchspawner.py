"""Runs as root, as JupyterHub does. A script stands in for the notebook, and reports its port as that would."""

import asyncio
import os
from pathlib import Path
from types import SimpleNamespace

from batchspawner import PBSSpawner, TorqueSpawner
from jupyterhub.objects import Hub, Server

Spawner = {"openpbs": PBSSpawner, "torque": TorqueSpawner}[os.environ["PBS_DIALECT"]]
user = SimpleNamespace(name="pbsuser1", escaped_name="pbsuser1", url="/user/pbsuser1/")
database = SimpleNamespace(commit=lambda: None)
seen = Path("token").absolute()


def spawner(command):
    made = Spawner(db=database, user=user, hub=Hub(), api_token="secret", batchspawner_singleuser_cmd=command)
    made.req_memory, made.req_nprocs, made.req_runtime, made.req_host = "500mb", "2", "00:05:00", "head"
    made.exec_prefix = f"sudo -E -u {{username}} env PATH={os.environ['PATH']} PBS_HOME={os.environ['PBS_HOME']}"
    made.server, made.startup_poll_interval = Server(), 0.2
    return made


async def main():
    notebook = spawner(f"echo $JUPYTERHUB_API_TOKEN >{seen}; sleep 300;")
    start = asyncio.create_task(notebook.start())
    while not (seen.exists() and seen.read_text()) and not start.done():
        await asyncio.sleep(0.1)
    notebook.port = 8888
    print(await start, seen.read_text().strip(), await notebook.poll())
    await notebook.stop()
    print(await notebook.poll())

    # If it sees the job run, it waits for a port, and only a later poll finds the job gone.
    failing = spawner("exit 3;")
    start = asyncio.create_task(failing.start())
    while not start.done():
        await asyncio.sleep(0.1)
        failing.port = 8888
    while start.exception() is None and await failing.poll() is None:
        await asyncio.sleep(0.1)
    print("refused:", start.exception() is None or "job has disappeared" in repr(start.exception()))


asyncio.run(main())
