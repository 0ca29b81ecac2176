#!/usr/bin/python3
"""Runs a command at a terminal. Usage: at_terminal COMMAND... <STEPS

Each line of input is a step: `type KEYS`, `expect PATTERN`, which prints what matched,
`size ROWS COLUMNS`, or `touch FILE` and `await FILE` to keep in step with the case.
At the end it prints the command's last line and its status.
"""

import fcntl
import os
import pty
import re
import signal
import struct
import sys
import termios
import time
from pathlib import Path


def read(terminal: int) -> str:
    try:
        return os.read(terminal, 65536).decode(errors="replace").replace("\r", "")
    except OSError:
        return ""


def main() -> None:
    steps = [line.rstrip("\n").partition(" ") for line in sys.stdin]
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(sys.argv[1], sys.argv[1:])
    seen = ""
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"timed out after {seen[-2000:]!r}"))
    for verb, _, rest in steps:
        signal.alarm(90)
        if verb == "type":
            os.write(terminal, rest.encode().decode("unicode_escape").encode())
        elif verb == "size":
            fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", *map(int, rest.split()), 0, 0))
        elif verb == "touch":
            Path(rest).touch()
        elif verb == "await":
            while not Path(rest).exists():
                time.sleep(0.05)
        else:
            while not (found := re.search(rest, seen)):
                seen += read(terminal) or sys.exit(f"it ended after {seen[-2000:]!r}")
            print(found.group(), flush=True)
            seen = seen[found.end() :]
    while more := read(terminal):
        seen += more
    print(*seen.strip().splitlines()[-1:], f"[{os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])}]")


main()
