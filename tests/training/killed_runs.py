"""Runs one command several times, each ended by SIGKILL just as it would give a file a certain name.

    python killed_runs.py PATTERN,PATTERN,... COMMAND...

It prints each run's exit code. The runs are forked, so that TensorFlow is imported once.
"""

import os
import re
import signal
import sys

import easyinput.training.jobs  # noqa: F401
from easyinput.cli import main


def run_until(pattern, command):
    def kill_at_rename(event, args):
        if event == "os.rename" and re.search(pattern, os.fspath(args[1])):
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            sys.addaudithook(kill_at_rename)
            main(command)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    print(*[run_until(pattern, sys.argv[2:]) for pattern in sys.argv[1].split(",")])
