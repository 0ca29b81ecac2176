"""Usage: interrupt.py COMMAND...    Presses Ctrl-C on the command once a job is running."""

import signal
import subprocess
import sys

from waiting import until

command = subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL)
until(lambda: subprocess.check_output(["qselect", "-s", "R"]))
command.send_signal(signal.SIGINT)
command.wait()
