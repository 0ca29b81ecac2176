#!/usr/bin/python3
"""One user's floods of the server. Usage: flood connections|submissions|reads|lists|frames

It prints a line once the flood is at its height, and keeps it up until it is killed.
"""

import contextlib
import itertools
import resource
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable

SOCKET = "/var/spool/pawl/socket"
HELLO = b"\0\0\0\x17\x82\xa7version\x02\xa4role\xa7Command"
LARGEST = 32 << 20


def dial(greeting: bytes = HELLO) -> socket.socket:
    link = socket.socket(socket.AF_UNIX)
    link.connect(SOCKET)
    with contextlib.suppress(OSError):
        link.sendall(greeting)
    return link


def recorded(command: str) -> bytes:
    """The request that a command sends, which is all that it writes after its greeting."""
    trace = ["strace", "-o", "/dev/stderr", "-e", "trace=sendto", "-xx", "-s", "99999", *command.split()]
    calls = subprocess.run(trace, capture_output=True, text=True, check=True).stderr.splitlines()
    return bytes.fromhex(calls[1].split('"')[1].replace("\\x", ""))


def in_threads(count: int, work: Callable[[int, threading.Semaphore], None]) -> None:
    begun = threading.Semaphore(0)
    for number in range(count):
        threading.Thread(target=work, args=(number, begun), daemon=True).start()
    for _ in range(count):
        begun.acquire()


def submit_for_ever(request: bytes, number: int, begun: threading.Semaphore) -> None:
    link, token = dial(), request.index(b"Change") + 10
    for count in itertools.count():
        link.sendall(request[:token] + bytes([number]) + count.to_bytes(4) + request[token + 5 :])
        link.recv(65536)
        if count == 40:
            begun.release()


def send_huge_frames(_: int, begun: threading.Semaphore) -> None:
    begun.release()
    while True:
        with contextlib.suppress(OSError), dial() as link:
            link.sendall(HUGE)
            while link.recv(65536):
                pass


most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
match sys.argv[1]:
    case "connections":
        held = [dial(HELLO * (number % 2)) for number in range(min(most_files - 50, 10_000))]
    case "submissions":
        submission = recorded("qsub -h -- true")
        in_threads(200, lambda number, begun: submit_for_ever(submission, number, begun))
    case "reads":
        listing = recorded("qstat -f")
        held = [dial(HELLO + listing) for _ in range(500)]
    case "lists":
        # Each request is small enough to be read at once, and takes over a megabyte once it is decoded.
        listing = recorded("qstat -f")
        body = listing[4:].replace(b"\xa5users\x90", b"\xa5users\xdc\xea\x60" + b"\xa0" * 60_000)
        assert len(body) > 60_000
        # Listings that nobody reads hold all of this user's permits, so the requests after them wait.
        stalled = [dial(HELLO + listing) for _ in range(50)]
        held = [dial(HELLO + len(body).to_bytes(4) + body) for _ in range(1000)]
        held[-1].recv(1)
    case "frames":
        # A list of thirty million values of one byte each.
        HUGE = LARGEST.to_bytes(4) + b"\xdd" + (LARGEST - 5).to_bytes(4) + bytes(LARGEST - 5)
        in_threads(100, send_huge_frames)
print("flooding", flush=True)
signal.pause()
