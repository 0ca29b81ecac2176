"""Waiting for a condition, for $PATIENCE seconds at most."""

import os
import time


def until(condition):
    deadline = time.monotonic() + int(os.environ["PATIENCE"])
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return found
