#!/usr/bin/env python3
"""Keeps what one build stores and sends, for later builds to be tested on. Usage: make.py PAWL NEW_FOLDER

Run it as an ordinary account for each release, and never change a folder that it has made.
"""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

pawl, kept = (Path(word).absolute() for word in sys.argv[1:])
show = (Path(__file__).parent / "show").read_text()
(kept / "frames").mkdir(parents=True)
os.chdir(tempfile.mkdtemp())
home = Path("home").absolute()
variables = {"PBS_HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin", "TZ": "UTC", "HOME": os.getcwd()}


def sh(script):
    return subprocess.run(["sh", "-ec", script], env=variables, check=True, stdout=subprocess.PIPE).stdout


def copy(source, sink, path):
    with path.open("wb", buffering=0) as file:
        while piece := source.recv(1 << 16):
            file.write(piece)
            sink.sendall(piece)
    sink.shutdown(socket.SHUT_WR)


def listen_in(door):
    for number in itertools.count():
        caller, server = door.accept()[0], socket.socket(socket.AF_UNIX)
        server.connect("home/behind")
        for ends, name in [((caller, server), "sent"), ((server, caller), "answered")]:
            threading.Thread(target=copy, args=(*ends, kept / f"frames/{number}.{name}"), daemon=True).start()


sh(f"{pawl} up --detach --name head --node n1:ncpus=4:mem=8gb; mv home/socket home/behind")
door = socket.create_server("home/socket", family=socket.AF_UNIX)
threading.Thread(target=listen_in, args=[door], daemon=True).start()
sh(f"""
    xargs kill -9 <home/nodes/n1/mom_priv/mom.lock; {pawl} up --detach
    qmgr -c 'create resource licence type=long, flag=q; create qos high Priority=5; set sched fair_share=true
        set server job_history_duration=876000:00:00, resources_available.licence=2, max_run="[u:PBS_GENERIC=9]"
        create queue long queue_type=execution, enabled=true, started=true, resources_max.walltime=48:00:00'
    echo 'exit $((PBS_ARRAY_INDEX % 2))' | qsub -J 1-3 -N ended; pawl wait 1[] || true
    echo 'echo kept' | qsub -h -N held -q long -l licence=1,select=1:ncpus=2:mem=1gb -v A=b
    echo true | qsub -J 1-9:4 -W depend=afterok:2
    pbs_rsub -R 209901011200 -D 3600 -l select=1:ncpus=1
    echo 'cd $PBS_O_WORKDIR; touch up; until [ -e go ]; do sleep 0.1; done' | qsub
    until [ -e up ]; do sleep 0.1; done; qstat -f
""")
shutil.copy(next(path for path in (home / "nodes/n1/mom_priv/jobs").iterdir() if path.is_file()), kept / "record")
sh(f"touch go; pawl wait 5; pawl backup {kept}/backup")
(kept / "shown").write_bytes(sh(show))
sh("pawl down")
with tarfile.open(kept / "home.tar.gz", "w:gz") as archive:
    archive.add("home", filter=lambda entry: None if entry.name in ["home/bin", "home/share", "home/lib"] else entry)
